//! Infers a function's attributes from its body and from those of its callees.
//!
//! Only the very body that will run can be relied on. Another copy of an inline function, optimized less, may
//! still do what this one no longer does.

use phinery_analysis::{Aliases, Base, Escapes, Program, is_ordered};
use phinery_ir::{
    Attr, AttrList, AttrMask, AttrPlace, Body, CaptureParts, Captures, GlobalId, Inst, MemoryEffects, MemoryKind,
    ModRef, Opcode, TailKind, Value,
};

use crate::owners::control::has_guard;
use crate::unit::Unit;

/// What a pointer of unknown origin may reach.
const ANYWHERE: &[MemoryKind] = &[MemoryKind::Argument, MemoryKind::Other, MemoryKind::Errno];

#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub program: Program<'a>,
    pub id: GlobalId,
    pub attrs: AttrList,
    pub body: &'a Body,
    pub has_cycle: bool,
}

struct Behaviour<'a> {
    aliases: Aliases<'a>,
    memory: MemoryEffects,
    /// By parameter: is it a pointer whose uses are all in sight, and none so far a write?
    may_be_read_only: Vec<bool>,
    may_unwind: bool,
    may_hang: bool,
    returns: bool,
}

pub(crate) fn infer(unit: &mut Unit<'_>) -> bool {
    if !unit.program.module.has_exact_definition(unit.id) || unit.is_reentrant {
        return false;
    }
    let has_cycle = unit.has_cycle();
    let subject = Subject { program: unit.program, id: unit.id, attrs: unit.attrs, body: unit.body, has_cycle };
    let attrs = inferred(&subject, unit.aliases());
    std::mem::replace(&mut unit.attrs, attrs) != attrs
}

/// The attributes of a function with an exact definition, given those that the program shows for its callees.
pub(super) fn inferred(subject: &Subject<'_>, aliases: Aliases<'_>) -> AttrList {
    let body = subject.body;
    let cx = subject.program.cx();
    let is_traced = |arg| body.ty(arg).is_pointer() && !aliases.captures(body, arg).contains(CaptureParts::PROVENANCE);
    let is_guarded = has_guard(subject.program.module, body);
    let mut seen = Behaviour {
        may_be_read_only: body.args().map(is_traced).collect(),
        aliases,
        memory: MemoryEffects::NONE,
        may_unwind: false,
        may_hang: false,
        returns: is_guarded,
    };
    body.all_insts().for_each(|inst| seen.note(subject, inst));
    let memory = cx.attributes.function(subject.attrs).memory() & seen.memory;
    let mut list = with_function_attrs(subject, &seen, memory);
    list = with_param_attrs(subject, &seen, memory, list);
    if !is_guarded && returns_fresh_memory(subject, &seen.aliases) {
        list = cx.attributes.edit(list, AttrPlace::Return, |attrs| attrs.add(Attr::NoAlias));
    }
    list
}

/// The subject's attributes, with what it does to control, and to `memory`.
fn with_function_attrs(subject: &Subject<'_>, seen: &Behaviour<'_>, memory: MemoryEffects) -> AttrList {
    let Subject { body, has_cycle, attrs: mut list, .. } = *subject;
    let cx = subject.program.cx();
    let own = cx.attributes.function(list);
    let will_return = own.has(Attr::MustProgress) && !memory.may_write()
        || !seen.may_hang && !has_cycle && body.preds(body.entry()).is_empty();
    let gained = [
        (Attr::NoUnwind, !seen.may_unwind),
        (Attr::WillReturn, will_return && seen.returns),
        (Attr::NoReturn, !seen.returns),
    ];
    if memory != own.memory() || gained.iter().any(|&(attr, holds)| holds && !own.has(attr)) {
        list = cx.attributes.edit(list, AttrPlace::Function, |attrs| {
            gained.into_iter().filter(|&(_, holds)| holds).for_each(|(attr, _)| attrs.add(attr));
            if memory != MemoryEffects::ANY {
                attrs.set_memory(memory);
            }
        });
    }
    list
}

/// `list`, with what the subject does through each pointer parameter.
fn with_param_attrs(
    subject: &Subject<'_>,
    seen: &Behaviour<'_>,
    memory: MemoryEffects,
    mut list: AttrList,
) -> AttrList {
    let body = subject.body;
    let cx = subject.program.cx();
    for (index, arg) in body.args().enumerate().filter(|&(_, arg)| body.ty(arg).is_pointer()) {
        let own = cx.attributes.param(list, index);
        let parts = seen.aliases.captures(body, arg);
        let is_read_only = seen.may_be_read_only[index]
            && !own.has_any(AttrMask::of(&[Attr::InAlloca, Attr::Preallocated]))
            && !own.has_any(AttrMask::of(&[Attr::ReadOnly, Attr::ReadNone, Attr::WriteOnly]));
        let captures = Captures { ret: own.captures().ret & parts, other: own.captures().other & parts };
        let is_never_written = is_read_only || !memory.get(MemoryKind::Argument).contains(ModRef::WRITE);
        if is_read_only || captures != own.captures() || is_never_written && own.has(Attr::Writable) {
            list = cx.attributes.edit(list, AttrPlace::Param(index), |attrs| {
                if captures != Captures::ALL {
                    attrs.set_captures(captures);
                }
                if is_never_written {
                    attrs.remove(AttrMask::of(&[Attr::Writable, Attr::Initializes]));
                }
                if is_read_only {
                    attrs.add(Attr::ReadOnly);
                }
            });
        }
    }
    list
}

/// Is every result null, or memory that a call has just allocated and of which the function keeps no other pointer?
fn returns_fresh_memory(subject: &Subject<'_>, aliases: &Aliases<'_>) -> bool {
    let Subject { program, body, .. } = *subject;
    let cx = program.cx();
    if !cx.signature(program.module.global(subject.id).value_type).result.is_pointer() {
        return false;
    }
    let mut allocations = Vec::new();
    let ends = body.blocks().iter().map(|&block| &body[body.terminator(block)]);
    for result in ends.filter(|end| end.op == Opcode::Ret).map(|end| end.first()) {
        for object in aliases.candidates(body, Base::under(cx, body, result)) {
            let Base::Value(value) = object else { return false };
            match body.as_inst(value) {
                Some(call) if body.op(call).is_call() && program.call(body, call).returns(Attr::NoAlias) => {
                    allocations.push(value);
                }
                // Where null is an address, a step from it may lead to any object.
                _ if body.op(value) == Opcode::Null && aliases.is_nowhere(body, object) => {}
                _ => return false,
            }
        }
    }
    !allocations.is_empty() && {
        let escapes = Escapes::before_returning(program, body);
        allocations.iter().all(|&allocation| !escapes.of(allocation).intersects(CaptureParts::PROVENANCE))
    }
}

impl Behaviour<'_> {
    fn note(&mut self, subject: &Subject<'_>, inst: Inst) {
        let body = subject.body;
        let row = &body[inst];
        match row.op {
            Opcode::Ret => self.returns = true,
            Opcode::Resume => self.may_unwind = true,
            Opcode::CatchSwitch
            | Opcode::CatchPad
            | Opcode::CatchRet
            | Opcode::CleanupPad
            | Opcode::CleanupRet
            | Opcode::VaArg => {
                self.memory = MemoryEffects::ANY;
                self.may_unwind = true;
                self.may_hang = true;
                self.may_be_read_only.fill(false);
            }
            Opcode::Fence => self.memory = MemoryEffects::ANY,
            op if op.is_access() => {
                if is_ordered(row) || row.access().volatile {
                    self.memory = MemoryEffects::ANY;
                    self.may_hang = self.may_hang || row.access().volatile;
                }
                self.touch(subject, row.address(), subject.program.mod_ref(body, inst));
            }
            op if op.is_call() && !row.intrinsic().is_lifetime() => {
                let call = subject.program.call(body, inst);
                self.may_unwind |= call.may_unwind() && call.callee != Some(subject.id);
                self.may_hang |= !call.will_return();
                let mut memory = call.memory();
                if call.may_use_float_environment() {
                    memory = memory.with(MemoryKind::Inaccessible, ModRef::all());
                }
                // What the callee reaches through escaped pointers may be one of this function's arguments.
                self.memory = self.memory
                    | memory.without(MemoryKind::Argument)
                    | MemoryEffects::only(MemoryKind::Argument, memory.get(MemoryKind::Other));
                // Such a call hands on the variable arguments, which are not among its operands.
                if call.site.tail == TailKind::MustTail && subject.program.cx().signature(call.site.signature).variadic
                {
                    self.memory = self.memory | memory;
                }
                for (index, &arg) in body.operands(inst)[1..].iter().enumerate() {
                    if subject.program.cx().lane_type(body.ty(arg)).is_pointer() {
                        self.touch(subject, arg, call.param_access(index, memory));
                    }
                }
            }
            _ => {}
        }
    }

    fn touch(&mut self, subject: &Subject<'_>, pointer: Value, access: ModRef) {
        let body = subject.body;
        let is_news = ANYWHERE.iter().any(|&kind| !self.memory.get(kind).contains(access));
        let may_spoil_an_argument = access.contains(ModRef::WRITE) && self.may_be_read_only.contains(&true);
        if !is_news && !may_spoil_an_argument {
            return;
        }
        for object in self.aliases.candidates(body, Base::under(subject.program.cx(), body, pointer)) {
            let kinds: &[MemoryKind] = match object.as_value().map(|value| &body[value]) {
                None if self.aliases.is_unchanging(body, object) && access == ModRef::READ => &[],
                None => &[MemoryKind::Other, MemoryKind::Errno],
                Some(row) if row.op == Opcode::Alloca => &[],
                Some(row) if let Some(index) = row.as_arg() => {
                    self.may_be_read_only[index] &= !access.contains(ModRef::WRITE);
                    &[MemoryKind::Argument]
                }
                Some(row) => {
                    if matches!(row.op, Opcode::Phi | Opcode::Select | Opcode::Gep) && access.contains(ModRef::WRITE) {
                        self.may_be_read_only.fill(false);
                    }
                    ANYWHERE
                }
            };
            self.memory = kinds.iter().fold(self.memory, |memory, &kind| memory | MemoryEffects::only(kind, access));
        }
    }
}
