//! Hoists what both arms of a branch start with, and sinks what all the ways into a join end with.
//!
//! Every path still runs the same instructions in the same order, so nothing needs to be safe to speculate.

use std::cell::OnceCell;

use phinery_analysis::{Program, UseCounts};
use phinery_ir::{Attr, Block, Body, Context, Edge, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

use crate::owners::control::may_merge;
use crate::owners::{debug, metadata};
use crate::tools::edits;
use crate::unit::Unit;

/// Code sinks only into a join with at most this many predecessors.
const MAX_PREDECESSORS: usize = 16;
/// How many instructions sink into one join.
const MAX_SUNK: usize = 16;

pub(crate) fn merge_common_code(unit: &mut Unit<'_>) -> bool {
    if unit.body.blocks().len() < 3 {
        return false;
    }
    let order = &unit.prune().postorder;
    let program = unit.program;
    let body = &mut *unit.body;
    let hoisted = order.iter().map(|&block| hoist(program, body, block)).max().unwrap_or(Hoisted::Nothing);
    let mut changed = hoisted != Hoisted::Nothing;
    body.tidy();
    // Few functions get as far as needing them.
    let uses = OnceCell::new();
    for &block in order.iter().rev() {
        changed |= sink(program, body, &uses, block);
    }
    body.tidy();
    // The object that stands for two escapes wherever either did.
    if hoisted == Hoisted::Allocation {
        unit.forget_escapes();
    }
    changed
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hoisted {
    Nothing,
    Code,
    /// Among the code is a call that returns a new object.
    Allocation,
}

fn hoist(program: Program<'_>, body: &mut Body, block: Block) -> Hoisted {
    let &[left, right] = body.succs(block) else { return Hoisted::Nothing };
    if body.op(body.terminator(block)) != Opcode::Branch
        || [left, right].iter().any(|&arm| body.preds(arm).len() != 1 || arm == block)
    {
        return Hoisted::Nothing;
    }
    let live_from = |body: &Body, arm, start: usize| {
        start + body.insts(arm)[start..].iter().take_while(|&&inst| body.op(inst).is_gone()).count()
    };
    let mut at_left = 0;
    let mut at_right = 0;
    // The records up to here in each arm have been accounted for.
    let mut marked_left = 0;
    let mut marked_right = 0;
    let mut hoisted = Hoisted::Nothing;
    loop {
        at_left = live_from(body, left, at_left);
        at_right = live_from(body, right, at_right);
        let kept = body.insts(left)[at_left];
        let twin = body.insts(right)[at_right];
        body.resolve_operands(kept);
        body.resolve_operands(twin);
        if !body[kept].same_operation(&body[twin])
            || body.operands(kept) != body.operands(twin)
            || !may_merge(program, body, kept)
        {
            return hoisted;
        }
        metadata::merge(program.cx(), body, kept, twin);
        edits::move_to_end(body, left, at_left, block);
        // The records before the branch come before all that the arms do.
        body.move_records(body.terminator(block), kept);
        if body.has_records() && !body.op(kept).is_pure() {
            let crossed =
                [&body.insts(left)[marked_left..=at_left], &body.insts(right)[marked_right..=at_right]].concat();
            debug::cross(program.cx(), body, kept, &crossed);
            marked_left = at_left;
            marked_right = at_right;
        }
        body.replace(twin, kept.value());
        let allocates = body.op(kept) == Opcode::Call && program.call(body, kept).returns(Attr::NoAlias);
        hoisted = hoisted.max(if allocates { Hoisted::Allocation } else { Hoisted::Code });
    }
}

fn sink(program: Program<'_>, body: &mut Body, uses: &OnceCell<UseCounts>, join: Block) -> bool {
    let preds = SmallVec::<[Edge; 4]>::from_slice(body.preds(join));
    let jumps = |edge: &Edge| body.op(body.terminator(edge.from)) == Opcode::Jump && edge.from != join;
    if !(2..=MAX_PREDECESSORS).contains(&preds.len()) || !preds.iter().all(jumps) {
        return false;
    }
    let mut ends: SmallVec<[usize; 4]> = preds.iter().map(|edge| body.insts(edge.from).len() - 1).collect();
    let mut sunk = 0;
    while sunk < MAX_SUNK && sink_last(program, body, uses, join, &mut ends).is_some() {
        sunk += 1;
    }
    sunk > 0
}

/// Sinks the instructions before `ends`, if they differ in one operand at most.
fn sink_last(
    program: Program<'_>,
    body: &mut Body,
    uses: &OnceCell<UseCounts>,
    join: Block,
    ends: &mut [usize],
) -> Option<()> {
    let mut twins = SmallVec::<[Inst; 4]>::new();
    for (edge, end) in body.preds(join).iter().zip(ends.iter_mut()) {
        *end = body.insts(edge.from)[..*end].iter().rposition(|&inst| !body.op(inst).is_gone())?;
        twins.push(body.insts(edge.from)[*end]);
    }
    twins.iter().for_each(|&twin| body.resolve_operands(twin));
    let kept = twins[0];
    let count = body.operands(twins[0]).len();
    let is_alike = |&twin: &Inst| body[twin].same_operation(&body[kept]) && body.operands(twin).len() == count;
    // An address that is left in each arm folds into the access there.
    if !twins.iter().all(is_alike) || !may_merge(program, body, kept) || body.op(kept) == Opcode::Gep {
        return None;
    }
    let is_their_phi =
        |&phi: &Inst| body.operands(phi).iter().zip(&twins).all(|(&input, twin)| body.resolve(input) == twin.value());
    let phi = body.phis(join).find(is_their_phi);
    let uses = uses.get_or_init(|| UseCounts::new(body));
    // After the move, only that phi could still be given the value.
    if twins.iter().any(|&twin| uses.of(twin) != u32::from(phi.is_some())) {
        return None;
    }

    let column = |index: usize| twins.iter().map(|&twin| body.operands(twin)[index]).collect::<SmallVec<[Value; 4]>>();
    let mut differing = (0..count)
        .map(|index| (index, column(index)))
        .filter(|(_, column)| column.iter().any(|&each| each != column[0]));
    let varies = differing.next();
    if differing.next().is_some() {
        return None;
    }
    // In a loop, a value of the join itself would be another iteration's after the move.
    if body.operands(kept).iter().any(|&operand| body.home(operand) == Some(join)) {
        return None;
    }
    if let Some((index, inputs)) = &varies {
        if !may_vary(program.cx(), body, kept, *index, inputs) {
            return None;
        }
        body.operands_mut(kept)[*index] = body.insert_phi(join, body.ty(inputs[0]), inputs).value();
    }
    for &twin in &twins[1..] {
        metadata::merge(program.cx(), body, kept, twin);
        body.remove(twin);
    }
    body.unplace(body.block_of(kept), ends[0]);
    // The sunk copy is a new value, so that its use count is not taken for the old one's.
    let sunk = body.create(body[kept]);
    metadata::copy(program.cx(), body, kept, sunk);
    body.remove(kept);
    body.place_at(join, body.phi_prefix(join), &[sunk]);
    if body.has_records() && !body.op(sunk).is_pure() {
        let rests = body.preds(join).iter().zip(ends.iter()).map(|(edge, &end)| &body.insts(edge.from)[end + 1..]);
        let crossed: Vec<Inst> = rests.flatten().copied().collect();
        debug::cross(program.cx(), body, sunk, &crossed);
    }
    phi.into_iter().for_each(|phi| body.replace(phi, sunk.value()));
    Some(())
}

/// May a phi of `inputs` be the operand of `inst` at `index`, and is that no loss?
fn may_vary(cx: &Context, body: &Body, inst: Inst, index: usize, inputs: &[Value]) -> bool {
    let takes_phi = match body.op(inst) {
        Opcode::Store => index == 1,
        // The callee stays direct. An intrinsic or a bundle may need a constant.
        Opcode::Call => {
            index > 0
                && body[inst].intrinsic() == Intrinsic::None
                && body.call_args(cx, inst).len() == body.operands(inst).len() - 1
        }
        op => {
            op.is_cast()
                || (op.is_binary() || op == Opcode::ICmp) && inputs.iter().all(|&input| !body.is_constant(input))
        }
    };
    let ty = body.ty(inputs[0]);
    // A phi of slots would hide which of them is used.
    let may_be_merged = |&input: &Value| body.ty(input) == ty && body.op(input) != Opcode::Alloca;
    takes_phi && ty.is_scalar() && inputs.iter().all(may_be_merged)
}
