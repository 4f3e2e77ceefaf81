//! Infers a function's attributes from its body and from those of its callees.
//!
//! Only the very body that will run can be relied on. Another copy of an inline function, optimized less, may
//! still do what this one no longer does.

use phinery_analysis::{Aliases, Base, is_ordered};
use phinery_ir::{
    Attr, AttrMask, AttrPlace, Body, CaptureParts, Captures, Inst, MemoryEffects, MemoryKind, ModRef, Opcode, Value,
};

use crate::unit::Unit;

/// What a pointer of unknown origin may reach.
const ANYWHERE: &[MemoryKind] = &[MemoryKind::Argument, MemoryKind::Other, MemoryKind::Errno];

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
    let cx = unit.cx();
    let body = &*unit.body;
    let old = unit.attrs;
    let aliases = unit.aliases();
    let is_traced = |arg| body.ty(arg).is_pointer() && !aliases.captures(body, arg).contains(CaptureParts::PROVENANCE);
    let mut seen = Behaviour {
        may_be_read_only: body.args().map(is_traced).collect(),
        aliases,
        memory: MemoryEffects::NONE,
        may_unwind: false,
        may_hang: false,
        returns: false,
    };
    body.all_insts().for_each(|inst| seen.note(unit, inst));
    let own = unit.function_attrs();
    let memory = own.memory() & seen.memory;
    let will_return = own.has(Attr::MustProgress) && !memory.may_write()
        || !seen.may_hang && !has_cycle && body.preds(body.entry()).is_empty();
    let gained = [
        (Attr::NoUnwind, !seen.may_unwind),
        (Attr::WillReturn, will_return && seen.returns),
        (Attr::NoReturn, !seen.returns),
    ];
    if memory != own.memory() || gained.iter().any(|&(attr, holds)| holds && !own.has(attr)) {
        unit.attrs = cx.attributes.edit(unit.attrs, AttrPlace::Function, |attrs| {
            gained.into_iter().filter(|&(_, holds)| holds).for_each(|(attr, _)| attrs.add(attr));
            if memory != MemoryEffects::ANY {
                attrs.set_memory(memory);
            }
        });
    }
    for (index, arg) in body.args().enumerate().filter(|&(_, arg)| body.ty(arg).is_pointer()) {
        let own = cx.attributes.param(unit.attrs, index);
        let parts = seen.aliases.captures(body, arg);
        let is_read_only = seen.may_be_read_only[index]
            && !own.has_any(AttrMask::of(&[Attr::InAlloca, Attr::Preallocated]))
            && !own.has_any(AttrMask::of(&[Attr::ReadOnly, Attr::ReadNone, Attr::WriteOnly]));
        let captures = Captures { ret: own.captures().ret & parts, other: own.captures().other & parts };
        let is_never_written = is_read_only || !memory.get(MemoryKind::Argument).contains(ModRef::WRITE);
        if is_read_only || captures != own.captures() || is_never_written && own.has(Attr::Writable) {
            unit.attrs = cx.attributes.edit(unit.attrs, AttrPlace::Param(index), |attrs| {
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
    unit.attrs != old
}

impl Behaviour<'_> {
    fn note(&mut self, unit: &Unit<'_>, inst: Inst) {
        let body = &*unit.body;
        let row = &unit.body[inst];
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
                self.touch(unit, body, row.address(), unit.program.mod_ref(body, inst));
            }
            op if op.is_call() && !row.intrinsic().is_lifetime() => {
                let call = unit.program.call(body, inst);
                self.may_unwind |= call.may_unwind() && call.callee != Some(unit.id);
                self.may_hang |= !call.will_return();
                let mut memory = call.memory();
                if call.may_use_float_environment() {
                    memory = memory.with(MemoryKind::Inaccessible, ModRef::all());
                }
                // What the callee reaches through escaped pointers may be one of this function's arguments.
                self.memory = self.memory
                    | memory.without(MemoryKind::Argument)
                    | MemoryEffects::only(MemoryKind::Argument, memory.get(MemoryKind::Other));
                for (index, &arg) in body.operands(inst)[1..].iter().enumerate() {
                    if unit.cx().lane_type(body.ty(arg)).is_pointer() {
                        self.touch(unit, body, arg, call.param_access(index, memory));
                    }
                }
            }
            _ => {}
        }
    }

    fn touch(&mut self, unit: &Unit<'_>, body: &Body, pointer: Value, access: ModRef) {
        let is_news = ANYWHERE.iter().any(|&kind| !self.memory.get(kind).contains(access));
        let may_spoil_an_argument = access.contains(ModRef::WRITE) && self.may_be_read_only.contains(&true);
        if !is_news && !may_spoil_an_argument {
            return;
        }
        for object in self.aliases.candidates(body, Base::under(unit.cx(), body, pointer)) {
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
