//! Turns `while` into a guarded `do`: the edges into a loop get their own copy of its header.
//!
//! The old header then ends the iteration, and the rest of the body is sure to run once the loop is entered.

use phinery_analysis::{Dominators, Loop, Loops};
use phinery_ir::{Block, Body, Edge, EntityRef, Opcode, Value};
use smallvec::SmallVec;

use crate::owners::control::CopyPermit;
use crate::owners::loops::{MAX_DEPTH, hints};
use crate::owners::{debug, metadata};
use crate::tools::{Copies, cost_of, edits};
use crate::unit::{Level, Unit};

/// The most that a header may cost, in the inliner's units.
const MAX_HEADER_COST: i32 = 90;

struct Rotation {
    permit: CopyPermit,
    /// The header's edge into the rest of the loop.
    onward: Edge,
    /// Sorted.
    back_edges: SmallVec<[Edge; 2]>,
    /// The positions of the header's invariant addresses. With a copy, each would become a phi that hides what it is.
    invariants: SmallVec<[usize; 4]>,
}

pub(crate) fn rotate(unit: &mut Unit<'_>) -> bool {
    if unit.goal() == Level::Oz || !unit.has_cycle() {
        return false;
    }
    // With a preheader, the header's invariant addresses have one place to go.
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let is_cold = unit.cold_blocks();
    // Outer loops come first, so an edge that a rotation adds to a header which is yet to come enters that loop.
    let rotations: Vec<Rotation> =
        loops.all(unit.body).filter_map(|id| Rotation::plan(unit, &dominators, &loops, &is_cold, id)).collect();
    if rotations.is_empty() {
        return false;
    }
    let mut copies = Copies::default();
    rotations.iter().for_each(|rotation| rotation.apply(unit, &mut copies));
    unit.repair(copies);
    true
}

impl Rotation {
    fn plan(unit: &mut Unit<'_>, dominators: &Dominators, loops: &Loops, is_cold: &[bool], id: Loop) -> Option<Self> {
        let body = &*unit.body;
        let header = loops.header(body, id);
        if body.op(body.terminator(header)) != Opcode::Branch
            || is_cold[header.index()]
            || loops.depth(body, id) > MAX_DEPTH
        {
            return None;
        }
        let is_inside = |block: Block| loops.contains(body, id, block);
        let mut staying = body.out_edges(header).filter(|&edge| is_inside(body.target(edge)));
        let onward = staying.next().filter(|_| staying.next().is_none())?;
        let mut back_edges: SmallVec<[Edge; 2]> = loops.back_edges(body, id).collect();
        // A loop whose latch tests for the end is rotated already. A test that leads to cold code is a check.
        let tests_for_end =
            |back: &Edge| body.succs(back.from).iter().any(|&next| !is_inside(next) && !is_cold[next.index()]);
        if body.target(onward) == header || back_edges.iter().any(tests_for_end) {
            return None;
        }
        let cost: i32 = body.insts(header).iter().map(|&inst| cost_of(unit.cx(), body, inst)).sum();
        if cost > MAX_HEADER_COST || !loops.entry_edges(body, id).all(|edge| body.can_split(edge)) {
            return None;
        }
        back_edges.sort_unstable();
        let mut entries = loops.entry_edges(body, id);
        let invariants = match (entries.next(), entries.next()) {
            (Some(entry), None) => invariant_addresses(body, dominators, entry),
            _ => SmallVec::new(),
        };
        drop(entries);
        Some(Self { permit: unit.may_copy(&[header], 1)?, onward, back_edges, invariants })
    }

    fn apply(&self, unit: &mut Unit<'_>, copies: &mut Copies) {
        let cx = unit.cx();
        let body = &mut *unit.body;
        let header = self.onward.from;
        let is_entry = |edge: &Edge| self.back_edges.binary_search(edge).is_err();
        let entries: SmallVec<[Edge; 2]> = body.preds(header).iter().copied().filter(is_entry).collect();
        // The next block becomes the header, and must not be an inner loop's too.
        if body.preds(body.target(self.onward)).len() > 1 {
            body.split_edge(self.onward);
        }
        hints::move_to(body, header, body.target(self.onward));
        // Either the header or its copy has just run there, so its records can be about the phis that join the two.
        debug::repeat(body, header, body.target(self.onward));
        // From now on the header ends the iteration before the one that it began.
        for position in 0..body.insts(header).len() {
            metadata::change_iteration(cx, body, body.insts(header)[position]);
        }
        if let [entry] = entries[..] {
            for &position in &self.invariants {
                edits::move_to_end(body, header, position, entry.from);
            }
        }
        copies.peel(cx, body, &self.permit, &entries);
    }
}

/// The addresses in the header that could be computed before the terminator that `entry` leaves from.
fn invariant_addresses(body: &Body, dominators: &Dominators, entry: Edge) -> SmallVec<[usize; 4]> {
    let insts = body.insts(body.target(entry));
    let mut positions = SmallVec::<[usize; 4]>::new();
    for (position, &inst) in insts.iter().enumerate() {
        let is_ready = |&operand: &Value| {
            dominators.dominates_inst(body, operand, body.terminator(entry.from))
                || positions.iter().any(|&earlier| insts[earlier].value() == operand)
        };
        if matches!(body.op(inst), Opcode::Gep | Opcode::PtrToInt) && body.operands(inst).iter().all(is_ready) {
            positions.push(position);
        }
    }
    positions
}
