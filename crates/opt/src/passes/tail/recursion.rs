//! Turns a call of the function itself, with which it ends, into a jump to its start.
//!
//! All rounds then share one frame, so none may hand the next a pointer into it. A `byval` argument is no such pointer,
//! since the call copies what it points to: each gets a slot, and the jump makes that copy.

use phinery_ir::{Align, Attr, Block, Body, Inst, Intrinsic, Opcode, Row, StackSlot, TailKind, Type, Value};
use smallvec::SmallVec;

use super::accumulator::{self, Accumulator};
use super::frame::PrivateFrame;
use super::position::{Path, last_call};
use crate::owners::control::{escapes_frame, may_deoptimize};
use crate::owners::metadata::{self, scopes};
use crate::tools::{Emitter, Insertions, param_align};
use crate::unit::Unit;

/// A `byval` parameter.
struct Copied {
    index: usize,
    size: Value,
    align: Align,
    /// It stands for the parameter.
    current: Inst,
    /// It holds the next round's value until all arguments have been read, since one may point into `current`.
    next: Inst,
}

/// A call that can become a jump.
struct Site {
    call: Inst,
    /// The operation that its result goes through on the way to the `ret`.
    combination: Option<Inst>,
}

impl Site {
    fn of(unit: &Unit<'_>, block: Block) -> Option<Self> {
        let body = &*unit.body;
        let inst = last_call(body, block).filter(|&call| body.direct_callee(call) == Some(unit.id))?;
        let call = unit.program.call(body, inst);
        let convention = unit.program.module.global(unit.id).as_function()?.convention;
        let is_ordinary = call.site.bundles.is_empty() && call.site.tail != TailKind::NoTail;
        if call.callee.is_none() || call.site.convention != convention || !is_ordinary {
            return None;
        }
        let path = Path::from(body, inst)?;
        // What follows the call in its block will run before the next round, which may never come back.
        let mut later = body.insts(block).iter().rev().skip(1).take_while(|&&later| later != inst);
        if !later.all(|&later| unit.program.is_speculatable(body, later) || body[later].intrinsic().is_lifetime()) {
            return None;
        }
        // What has come through the only `ret` is frozen already, wherever that freezes it.
        let rets =
            || body.blocks().iter().filter(|&&block| body.op(body.terminator(block)) == Opcode::Ret).take(2).count();
        if path.returns_call() || path.rejoins_call(unit.cx()) && rets() == 1 {
            return Some(Self { call: inst, combination: None });
        }
        Some(Self { call: inst, combination: Some(accumulator::combination(body, inst, path.result()?)?) })
    }
}

pub(crate) fn loop_tail_recursion(unit: &mut Unit<'_>) -> bool {
    let body = &*unit.body;
    let mut sites: Vec<Site> = body.blocks().iter().filter_map(|&block| Site::of(unit, block)).collect();
    // The call may reach another definition.
    if sites.is_empty() || unit.program.module.is_interposable(unit.id) {
        return false;
    }
    // The entry is about to become the loop's header.
    if escapes_frame(body) {
        return false;
    }
    let Some(frame) = PrivateFrame::of(unit) else { return false };
    let passes_frame = |call: Inst| {
        let mut args = body.args().zip(&body.operands(call)[1..]);
        args.any(|(param, &arg)| !frame.copies.contains(&param) && frame.may_hold(body, arg))
    };
    sites.retain(|site| !passes_frame(site.call) && !frame.is_missed_at(body, site.call));
    // A `musttail` call must stay just before its `ret`, where the accumulator would have to go.
    let is_must_tail =
        |inst: Inst| body.op(inst) == Opcode::Call && unit.program.call(body, inst).site.tail == TailKind::MustTail;
    // What a deoptimization returns would miss the accumulator too.
    let returns_at_once = |inst: Inst| is_must_tail(inst) || may_deoptimize(unit.program.module, body, inst);
    let combination = sites.iter().find_map(|site| site.combination).filter(|_| !body.all_insts().any(returns_at_once));
    let accumulates = |operation: Inst| combination.is_some_and(|first| body.op(first) == body.op(operation));
    sites.retain(|site| site.combination.is_none_or(accumulates));
    // Any other slot would be made anew in each round.
    let is_fixed = |&slot: &Inst| body.block_of(slot) == body.entry() && body.as_int(body[slot].first()).is_some();
    if sites.is_empty() || !frame.slots.iter().all(is_fixed) {
        return false;
    }

    let mut slots = frame.slots;
    let copied: Vec<Copied> = (0..body.args().len()).filter_map(|index| Copied::of(unit, index)).collect();
    slots.extend(copied.iter().flat_map(|param| [param.current, param.next]));
    unit.has_copies |= !copied.is_empty();
    // A scope holds for one call, which becomes one round.
    for inst in unit.body.all_insts().collect::<Vec<_>>() {
        if !copied.is_empty() {
            metadata::drop_invariance(unit.cx(), unit.body, inst);
        }
        scopes::drop_scopes(unit.cx(), unit.body, inst);
    }
    unit.body.tidy();
    let header = unit.body.entry();
    let entry = add_entry(unit.body, &slots);
    rename_parameters(unit.body, header, &copied);
    let mut insertions = Insertions::default();
    for param in &copied {
        let stated = unit.cx().attributes.param(unit.attrs, param.index).int(Attr::Align);
        let source = (unit.body.arg(param.index), stated.and_then(Align::new).unwrap_or(Align::ONE));
        let jump = unit.body.terminator(entry);
        param.copy(unit, &mut insertions, jump, param.current, source);
    }
    let accumulator = combination.map(|like| Accumulator::new(unit.body, header, like));
    for Site { call, combination } in sites {
        let total = accumulator.as_ref().map(|accumulator| accumulator.pass_on(unit.body, call, combination));
        let mut args = copy_arguments(unit, &mut insertions, call, &copied);
        args.insert_many(0, total);
        let block = unit.body.block_of(call);
        unit.body.reset_terminator(block, Row::new(Opcode::Jump, Type::VOID, &[]));
        unit.body.add_edge(block, header, &args);
        unit.body.remove(call);
    }
    accumulator.iter().for_each(|accumulator| accumulator.finish(unit.cx(), unit.body));
    insertions.apply(unit.body);
    unit.prune();
    unit.body.tidy();
    true
}

impl Copied {
    fn of(unit: &mut Unit<'_>, index: usize) -> Option<Self> {
        let cx = unit.cx();
        let attrs = cx.attributes.param(unit.attrs, index);
        let ty = attrs.ty(Attr::ByVal)?;
        let align = attrs.int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE).max(cx.abi_align(ty));
        let body = &mut *unit.body;
        let one = body.int(Type::I32, 1);
        let size = body.int(Type::I64, cx.alloc_size(ty).unwrap_or(0).into());
        let slot = Row::alloca(body.ty(body.arg(index)), ty, one, StackSlot::aligned(align));
        Some(Self { index, size, align, current: body.create(slot), next: body.create(slot) })
    }

    fn copy(&self, unit: &mut Unit<'_>, insertions: &mut Insertions, before: Inst, slot: Inst, source: (Value, Align)) {
        let dest = (slot.value(), self.align);
        let row = unit.scratch.intrinsics.transfer(
            unit.program.module,
            unit.body,
            Intrinsic::Memcpy,
            dest,
            source,
            self.size,
        );
        let mut emitter = Emitter::like(unit.cx(), unit.body, before);
        emitter.inst(row);
        insertions.before(before, emitter.emitted);
    }
}

/// Puts a block with all the slots before the entry.
fn add_entry(body: &mut Body, slots: &[Inst]) -> Block {
    let header = body.entry();
    let entry = body.add_block();
    for position in 0..body.insts(header).len() {
        if body.op(body.insts(header)[position]) == Opcode::Alloca {
            body.unplace(header, position);
        }
    }
    body.place_at(entry, 0, slots);
    body.set_layout([entry].into_iter().chain(body.blocks().iter().copied().filter(|&block| block != entry)).collect());
    body.append_jump(entry, header, &[]);
    entry
}

/// Lets a phi in the header stand for each parameter, or its slot for one that is copied.
fn rename_parameters(body: &mut Body, header: Block, copied: &[Copied]) {
    let insts: Vec<Inst> = body.all_insts().collect();
    let mut names: SmallVec<[Value; 8]> = body.args().collect();
    // Each phi goes to the front of the block.
    for (index, name) in names.iter_mut().enumerate().rev() {
        *name = match copied.iter().find(|param| param.index == index) {
            Some(param) => param.current.value(),
            None => body.insert_phi(header, body.ty(*name), &[*name]).value(),
        };
    }
    // The arguments are the first values.
    let rename = |value: &mut Value| *value = names.get(value.as_u32() as usize).copied().unwrap_or(*value);
    for inst in insts {
        body.operands_mut(inst).iter_mut().for_each(rename);
        body.edit_records(inst, |_, record| {
            record.values_mut().for_each(rename);
            true
        });
    }
}

/// Makes the copies that `call` would, and returns its other arguments.
fn copy_arguments(
    unit: &mut Unit<'_>,
    insertions: &mut Insertions,
    call: Inst,
    copied: &[Copied],
) -> SmallVec<[Value; 8]> {
    let mut args = SmallVec::<[Value; 8]>::from_slice(&unit.body.operands(call)[1..]);
    for param in copied {
        let source = (args[param.index], param_align(unit.cx(), unit.body, call, param.index));
        param.copy(unit, insertions, call, param.next, source);
    }
    for param in copied.iter().rev() {
        param.copy(unit, insertions, call, param.current, (param.next.value(), param.align));
        args.remove(param.index);
    }
    args
}
