//! Puts the moves of a likely critical edge before the branch, which saves the block and the jump that they would need.
//!
//! They then run on the way to the other successor too. That is harmless if they write no memory, and no register that the
//! branch reads, that the other edge's moves read, or that the other successor expects to find unchanged.

use crate::assign::Assignment;
use crate::{Allocation, Edit, Function, Location};

/// What the jump back from an edge's own block costs, beside a move.
const JUMP_COST: f32 = 1.5;

/// Edits, each with the number of its edge.
type Edits = [(u32, Edit)];

pub fn hoist_edge_moves(function: &Function, assignment: &Assignment, allocation: &mut Allocation) {
    let source_of = |&(edge, _): &(u32, Edit)| function.edges[edge as usize].from;
    let mut kept = Vec::with_capacity(allocation.on_edges.len());
    let count = allocation.before_insts.len();
    for of_block in allocation.on_edges.chunk_by(|a, b| source_of(a) == source_of(b)) {
        let terminator = function.block(source_of(&of_block[0])).insts.end - 1;
        let hoisted = by_edge(of_block)
            .find(|edits| may_hoist(function, assignment, &allocation.locations, edits, of_block))
            .unwrap_or_default();
        let hoisted_edge = hoisted.first().map(|&(edge, _)| edge);
        allocation.before_insts.extend(hoisted.iter().map(|&(_, edit)| (terminator, edit)));
        kept.extend(of_block.iter().filter(|&&(edge, _)| Some(edge) != hoisted_edge));
    }
    allocation.on_edges = kept;
    // The sort is stable, so these edits follow those that the terminator had.
    if allocation.before_insts.len() > count {
        allocation.before_insts.sort_by_key(|&(inst, _)| inst);
    }
}

fn by_edge(edits: &Edits) -> impl Iterator<Item = &Edits> {
    edits.chunk_by(|a, b| a.0 == b.0)
}

/// `edits` are those of one edge, and `of_block` those of all the edges that leave its block.
fn may_hoist(
    function: &Function,
    assignment: &Assignment,
    locations: &[Location],
    edits: &Edits,
    of_block: &Edits,
) -> bool {
    let (index, _) = edits[0];
    let edge = &function.edges[index as usize];
    let block = function.block(edge.from);
    let terminator = block.insts.end - 1;
    let count = edits.len() as f32;
    let is_worthwhile = function.is_critical(edge) && edge.frequency * (count + JUMP_COST) >= block.frequency * count;
    if !is_worthwhile || block.out_edges.len() != 2 || function.insts[terminator as usize].clobbers != 0 {
        return false;
    }
    let first = block.out_edges.start;
    let other = if index == first { first + 1 } else { first };
    let of_other = Registers::of(by_edge(of_block).find(|edits| edits[0].0 == other).unwrap_or_default());
    let tested = function.first_operand(terminator)..function.edges[first as usize].first_argument as usize;
    let read_by_branch = locations[tested].iter().fold(0, |set, location| set | location.as_set());
    let expected_by_other = assignment.taken_at(function.block(function.edges[other as usize].to).start());
    let needed = read_by_branch | of_other.read | expected_by_other & !of_other.written.unwrap_or(0);
    Registers::of(edits).written.is_some_and(|written| written & needed == 0)
}

/// The registers that some edits touch.
struct Registers {
    read: u32,
    /// `None` if they write memory too.
    written: Option<u32>,
}

impl Registers {
    fn of(edits: &Edits) -> Self {
        let mut registers = Self { read: 0, written: Some(0) };
        for &(_, edit) in edits {
            let (from, to) = match edit {
                Edit::Move { from, to, .. } => (from.as_set(), to.as_set()),
                Edit::Swap(first, second) => (1 << first | 1 << second, 1 << first | 1 << second),
            };
            registers.read |= from;
            registers.written = registers.written.filter(|_| to != 0).map(|written| written | to);
        }
        registers
    }
}
