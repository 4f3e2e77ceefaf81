//! Turns `while` into a guarded `do`: the edges into a loop get their own copy of its header.
//!
//! The old header then ends the iteration, and the rest of the body is sure to run once the loop is entered.

use phinery_ir::{Block, Body, Edge, EntityRef, Opcode, Value};

use crate::tools::{Copies, can_duplicate, cost_of};
use crate::unit::{Level, Unit};

/// The most that a header may cost, in the inliner's units.
const MAX_HEADER_COST: i32 = 90;

pub(crate) fn rotate(unit: &mut Unit<'_>) -> bool {
    if unit.goal() == Level::Oz || !unit.has_cycle() {
        return false;
    }
    let (loops, program, cx) = (unit.loops(), unit.program, unit.cx());
    let (is_cold, body) = (unit.cold_blocks(), &mut *unit.body);
    let (forest, mut copies) = (loops.snapshot(body), Copies::default());
    let known_blocks = body.block_bound();
    // Outer loops come first, so a new block that leads to a header is always outside that loop.
    for id in forest.iter() {
        let header = forest.header(id);
        let is_inside = |block: Block| block.index() < known_blocks && forest.contains(id, block);
        let (&[first, second], Opcode::Branch) = (body.succs(header), body.op(body.terminator(header))) else {
            continue;
        };
        let (back, entries): (Vec<Edge>, Vec<Edge>) = body.preds(header).iter().partition(|edge| is_inside(edge.from));
        let ends_loop = |edge: &Edge| {
            body.succs(edge.from).iter().any(|&next| !is_inside(next) && is_cold.get(next.index()) != Some(&true))
        };
        let is_cheap =
            || body.insts(header).iter().map(|&inst| cost_of(cx, body, inst)).sum::<i32>() <= MAX_HEADER_COST;
        let is_wanted = is_inside(first) != is_inside(second)
            && first != header
            && second != header
            && !back.iter().any(ends_loop)
            && !is_cold[header.index()];
        if !is_wanted
            || !is_cheap()
            || !can_duplicate(program, body, header)
            || !entries.iter().all(|&edge| body.can_split(edge))
        {
            continue;
        }
        // The next block becomes the header, and must not be an inner loop's too.
        let onward = Edge::new(header, usize::from(is_inside(second)));
        if body.preds(body.target(onward)).len() > 1 {
            body.split_edge(onward);
        }
        if let &[entry] = &entries[..] {
            hoist_invariants(body, header, entry.from, is_inside);
        }
        copies.duplicate(cx, body, &[header], Some(header));
        entries.into_iter().for_each(|edge| copies.enter(body, edge));
    }
    let changed = !copies.is_empty();
    if changed {
        unit.repair(copies);
    }
    changed
}

/// Moves the header's invariant addresses ahead of the loop. With a copy, each would become a phi that hides what it is.
fn hoist_invariants(body: &mut Body, header: Block, ahead: Block, is_inside: impl Fn(Block) -> bool) {
    for position in body.phi_prefix(header)..body.insts(header).len() - 1 {
        let inst = body.insts(header)[position];
        let is_ready =
            |&operand: &Value| !body.op(operand).is_terminator() && !body.home(operand).is_some_and(&is_inside);
        if matches!(body.op(inst), Opcode::Gep | Opcode::PtrToInt) && body.operands(inst).iter().all(is_ready) {
            body.unplace(header, position);
            body.place_before_terminator(ahead, inst);
        }
    }
}
