//! Splits a bundle at the borders of the loops that mention it, one level of a nest at a time.

use crate::assign::Assigner;
use crate::bundle::Stage;
use crate::function::NONE;
use crate::liveness::{Segment, Segments};

pub struct LoopSplit {
    /// The outermost loops that hold some of the bundle's mentions, but not the whole bundle.
    loops: Vec<Segment>,
    /// Of the moves around them, and of the other mentions if they stay at home.
    pub cost: f32,
}

impl Assigner<'_> {
    pub(super) fn loops_with_mentions(&self, id: u32) -> Option<LoopSplit> {
        let function = self.function;
        let bundle = &self.bundles[id as usize];
        let hull = bundle.hull();
        let mut split = LoopSplit { loops: Vec::new(), cost: 0.0 };
        for mention in bundle.mentions(&self.mentions) {
            if split.loops.last().is_some_and(|last| mention.point < last.end) {
                continue;
            }
            let mut outermost = None;
            let mut next = function.block(function.block_at(mention.point)).innermost_loop;
            while next != NONE {
                let data = &function.loops[next as usize];
                let points = Segment {
                    start: function.block(data.blocks.start).start(),
                    end: function.block(data.blocks.end - 1).end(),
                };
                if points.start <= hull.start && hull.end <= points.end {
                    break;
                }
                outermost = Some((points, data.entry_frequency));
                next = data.parent;
            }
            match outermost {
                Some((points, entry_frequency)) => {
                    split.loops.push(points);
                    split.cost += 2.0 * entry_frequency;
                }
                None => split.cost += mention.cost,
            }
        }
        (!split.loops.is_empty()).then_some(split)
    }

    pub(super) fn split_off_loops(&mut self, id: u32, split: &LoopSplit, rounds: u8) {
        for points in &split.loops {
            let segments = &self.bundles[id as usize].segments;
            let first = segments.partition_point(|segment| segment.end <= points.start);
            let overlapping = segments[first..].iter().take_while(|segment| segment.start < points.end);
            let inside: Segments = overlapping.map(|segment| segment.within(*points)).collect();
            let piece = self.add_bundle(id, inside, Stage::Global(rounds));
            self.enqueue(piece);
        }
        self.enqueue_rest(id, &split.loops, rounds);
    }
}
