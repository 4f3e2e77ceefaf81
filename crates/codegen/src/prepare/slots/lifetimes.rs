//! Where each allocation is alive, by its markers. Only markers and the ends of blocks have positions.

use std::ops::Range;

use phinery_ir::{Block, Body, EntityRef, Intrinsic, Opcode};

use super::StackSlots;

/// How many blocks the walks along lifetimes may visit, for each block of the function.
const STEPS_PER_BLOCK: usize = 200;

/// The positions at which something is alive, in order. `None` if it always is.
pub type Lifetime = Option<Vec<Range<u32>>>;

#[derive(Clone, Copy)]
struct Marker {
    position: u32,
    block: Block,
    is_start: bool,
}

impl StackSlots {
    /// By allocation. `None` if a marker cannot be traced to its allocation, since it might then be about any.
    pub(super) fn lifetimes(&self, body: &Body, order: &[Block]) -> Option<Vec<Lifetime>> {
        let mut markers = vec![Vec::new(); self.by_alloca.len()];
        let mut spans = vec![0..0; body.block_bound()];
        let mut position = 0;
        for &block in order {
            let start = position;
            for &inst in body.insts(block).iter().filter(|&&inst| body[inst].intrinsic().is_lifetime()) {
                position += 1;
                let Some(pointer) = body.as_inst(*body.operands(inst).last()?) else { continue };
                if body.op(pointer) != Opcode::Alloca {
                    return None;
                }
                if let Some(index) = self.of(pointer) {
                    let is_start = body[inst].intrinsic() == Intrinsic::LifetimeStart;
                    markers[index as usize].push(Marker { position, block, is_start });
                }
            }
            position += 2;
            spans[block.index()] = start..position;
        }
        let visits = vec![u32::MAX; body.block_bound()];
        let mut walk = LifetimeWalk { body, spans, visits, budget: STEPS_PER_BLOCK * order.len() };
        Some(markers.iter().zip(0..).map(|(markers, number)| walk.lifetime(markers, number)).collect())
    }
}

pub fn are_disjoint(taken: &[Range<u32>], own: &[Range<u32>]) -> bool {
    own.iter().all(|range| {
        taken.get(taken.partition_point(|other| other.end <= range.start)).is_none_or(|other| other.start >= range.end)
    })
}

struct LifetimeWalk<'a> {
    body: &'a Body,
    /// By block, its positions.
    spans: Vec<Range<u32>>,
    /// By block, the last allocation that was found alive at its start.
    visits: Vec<u32>,
    budget: usize,
}

impl LifetimeWalk<'_> {
    /// From each start, along every path, to the first end.
    fn lifetime(&mut self, markers: &[Marker], number: u32) -> Lifetime {
        let mut pending: Vec<(Block, u32)> =
            markers.iter().filter(|marker| marker.is_start).map(|marker| (marker.block, marker.position)).collect();
        let mut ranges = Vec::new();
        while let Some((block, start)) = pending.pop() {
            self.budget = self.budget.checked_sub(1)?;
            let next = markers.get(markers.partition_point(|marker| marker.position <= start));
            // Any marker ends the walk, since a second start has one of its own.
            match next.filter(|marker| marker.block == block) {
                Some(end) => ranges.push(start..end.position),
                None => {
                    ranges.push(start..self.spans[block.index()].end);
                    let unvisited = self
                        .body
                        .succs(block)
                        .iter()
                        .filter(|next| std::mem::replace(&mut self.visits[next.index()], number) != number);
                    pending.extend(unvisited.map(|&next| (next, self.spans[next.index()].start)));
                }
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| (next.start == range.end).then(|| range.end = next.end).is_some());
        Some(ranges).filter(|ranges| !ranges.is_empty())
    }
}
