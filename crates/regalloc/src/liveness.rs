//! Where each value is live, by walking up from its uses to its definition (Brandner et al., "Computing liveness sets for
//! SSA-form programs", 2011).

use smallvec::{SmallVec, smallvec};

use crate::function::Point;
use crate::{Function, Var};

/// How many steps the walks may take, for each instruction of the function. Only thousands of values that are live at
/// once come near it, and nearly all of those end up in memory anyway.
const STEPS_PER_INST: usize = 400;

/// The points from `start` up to, but not including, `end`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Segment {
    pub start: Point,
    pub end: Point,
}

impl Segment {
    #[inline]
    pub fn len(self) -> u32 {
        self.end - self.start
    }

    #[inline]
    pub fn contains(self, point: Point) -> bool {
        self.start <= point && point < self.end
    }

    /// The points that both have. They must have some.
    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

/// In order, and not overlapping.
pub type Segments = SmallVec<[Segment; 2]>;

/// Appends a segment that starts after all others, and joins it to the last if they touch.
#[inline]
pub fn append(segments: &mut Segments, start: Point, end: Point) {
    match segments.last_mut() {
        _ if start >= end => {}
        Some(last) if last.end == start => last.end = end,
        _ => segments.push(Segment { start, end }),
    }
}

#[inline]
pub fn covers(segments: &[Segment], point: Point) -> bool {
    segments.get(segments.partition_point(|segment| segment.end <= point)).is_some_and(|segment| segment.start <= point)
}

#[inline]
pub fn total_length(segments: &[Segment]) -> u32 {
    segments.iter().map(|segment| segment.len()).sum()
}

#[derive(Clone, Default)]
pub struct LiveRange {
    pub segments: Segments,
    /// The budget ran out, so the value is taken to be live everywhere.
    pub is_estimate: bool,
}

/// A use in another block than the definition's.
struct FarUse {
    value: u32,
    point: Point,
}

pub fn live_ranges(function: &Function) -> Vec<LiveRange> {
    let mut ranges = vec![LiveRange::default(); function.values.len()];
    let mut far_uses = Vec::new();
    for operand in &function.operands {
        let Var::Value(value) = operand.var else { continue };
        let segments = &mut ranges[value as usize].segments;
        if operand.role.is_def() {
            // Even a result that nobody reads is written.
            segments.push(Segment { start: operand.point, end: (operand.point | 1) + 1 });
        } else if function.block_at(segments[0].start) == function.block_at(operand.point) {
            segments[0].end = segments[0].end.max(operand.point + 1);
        } else {
            far_uses.push(FarUse { value, point: operand.point });
        }
    }

    far_uses.sort_unstable_by_key(|far| far.value);
    let mut walk = Walk {
        function,
        ends: vec![0; function.blocks.len()],
        live_blocks: Vec::new(),
        budget: STEPS_PER_INST * function.insts.len(),
    };
    for uses in far_uses.chunk_by(|a, b| a.value == b.value) {
        let range = &mut ranges[uses[0].value as usize];
        if walk.budget > 0 {
            walk.extend(&mut range.segments, uses);
        } else {
            *range = LiveRange { segments: smallvec![Segment { start: 0, end: function.end() }], is_estimate: true };
        }
    }
    ranges
}

struct Walk<'a> {
    function: &'a Function,
    /// For each block into which the value is live, where it ends there; zero for the others.
    ends: Vec<Point>,
    live_blocks: Vec<u32>,
    budget: usize,
}

impl Walk<'_> {
    fn extend(&mut self, segments: &mut Segments, uses: &[FarUse]) {
        let function = self.function;
        let home = function.block_at(segments[0].start);
        for far in uses {
            self.reach(function.block_at(far.point), far.point + 1);
        }
        let mut last = home;
        let mut next = 0;
        while let Some(&block) = self.live_blocks.get(next) {
            next += 1;
            last = last.max(block);
            self.budget = self.budget.saturating_sub(function.in_edges(block).len());
            for &edge in function.in_edges(block) {
                let pred = function.edges[edge as usize].from;
                if pred != home {
                    self.reach(pred, function.block(pred).end());
                }
            }
        }

        segments[0].end = function.block(home).end();
        // Where most blocks in between are live, passing over them all is quicker than sorting.
        if (last - home) as usize <= 8 * self.live_blocks.len() {
            self.live_blocks.clear();
            self.live_blocks.extend((home + 1..=last).filter(|&block| self.ends[block as usize] != 0));
        } else {
            self.live_blocks.sort_unstable();
        }
        for block in self.live_blocks.drain(..) {
            debug_assert!(block > home, "a definition precedes its uses");
            append(segments, function.block(block).start(), std::mem::take(&mut self.ends[block as usize]));
        }
    }

    #[inline]
    fn reach(&mut self, block: u32, end: Point) {
        let known = &mut self.ends[block as usize];
        if *known == 0 {
            self.live_blocks.push(block);
        }
        *known = end.max(*known);
    }
}
