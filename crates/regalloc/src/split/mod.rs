//! Splits a bundle that finds no register into smaller ones that may.
//!
//! Invariant: a bundle starts between instructions or at a definition, since no move can run within an instruction. It
//! may end just after a use, where the web goes home.

mod local;
mod loops;
mod region;

pub use region::Regions;

use crate::assign::{Assigner, Hints};
use crate::bundle::Stage;
use crate::liveness::{Segment, Segments, append};

/// How often what is left of a bundle may be split across blocks again.
const MAX_GLOBAL_ROUNDS: u8 = 4;

/// Later bundles use a saved register for nothing, so the first is charged only this share of saving it.
const FIRST_USERS_SHARE: f32 = 0.6;

impl Assigner<'_> {
    pub fn split(&mut self, id: u32, hints: &Hints) {
        let bundle = &self.bundles[id as usize];
        if self.is_in_one_block(bundle) && bundle.segments.len() == 1 {
            return self.split_at_gaps(id);
        }
        let rounds = match bundle.stage {
            Stage::Global(rounds) if rounds < MAX_GLOBAL_ROUNDS && !self.is_in_one_block(bundle) => rounds,
            _ => return self.split_by_block(id),
        };
        let class = self.web(id).class;
        let region = self.best_region(id, class.part_of(self.machine.allocatable), hints);
        // A region has only the places that others have left. A loop's own bundle is dense enough to evict them.
        match (region, self.loops_with_mentions(id)) {
            (Some(region), Some(loops)) if region.cost <= loops.cost => self.split_off_region(id, region, rounds + 1),
            (_, Some(loops)) => self.split_off_loops(id, &loops, rounds),
            (Some(region), None) => self.split_off_region(id, region, rounds + 1),
            (None, None) => self.split_by_block(id),
        }
    }

    /// Splits a bundle, and returns true, if that is cheaper than saving one more register in the prologue.
    pub fn avoid_saving(&mut self, id: u32, hints: &Hints) -> bool {
        let bundle = &self.bundles[id as usize];
        let price = FIRST_USERS_SHARE * self.machine.save_cost;
        let rounds = match bundle.stage {
            Stage::New => 0,
            Stage::Global(rounds) if rounds < MAX_GLOBAL_ROUNDS => rounds,
            _ => return false,
        };
        if self.is_in_one_block(bundle) && bundle.cost >= price {
            return false;
        }
        let is_cheap_at_home = bundle.cost < price;
        let class = self.web(id).class;
        match self.best_region(id, class.part_of(self.machine.allocatable) & !self.unsaved(class), hints) {
            Some(region) if region.cost < price => self.split_off_region(id, region, rounds + 1),
            _ if is_cheap_at_home => self.split_by_block(id),
            _ => return false,
        }
        true
    }

    /// Queues what is left of a bundle without `taken`.
    fn enqueue_rest(&mut self, id: u32, taken: &[Segment], rounds: u8) {
        let rest = difference(&self.bundles[id as usize].segments, taken);
        if !rest.is_empty() {
            let rest = self.add_bundle(id, rest, Stage::Global(rounds));
            self.enqueue(rest);
        }
    }
}

fn difference(segments: &[Segment], mut holes: &[Segment]) -> Segments {
    let mut rest = Segments::new();
    for segment in segments {
        let mut start = segment.start;
        while let Some(hole) = holes.first().filter(|hole| hole.start < segment.end) {
            append(&mut rest, start, hole.start);
            start = start.max(hole.end);
            if hole.end > segment.end {
                break;
            }
            holes = &holes[1..];
        }
        append(&mut rest, start, segment.end);
    }
    rest
}
