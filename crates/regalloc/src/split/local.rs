//! Splits within blocks. Mentions that lie close together form a bundle, and the web is at home between those.

use std::ops::Range;

use smallvec::smallvec;

use crate::Constraint;
use crate::assign::Assigner;
use crate::bundle::Stage;
use crate::liveness::Segment;
use crate::webs::Mention;

impl Assigner<'_> {
    /// Makes a bundle of the mentions in each stretch of one block.
    pub fn split_by_block(&mut self, id: u32) {
        let function = self.function;
        let segments = self.bundles[id as usize].segments.clone();
        let mut next_segment = 0;
        self.split_between(id, |earlier, later| {
            while segments[next_segment].end <= earlier.point {
                next_segment += 1;
            }
            function.block_at(earlier.point) != function.block_at(later.point)
                || segments[next_segment].end <= later.point
        });
    }

    /// Cuts a bundle within a block at its long gaps. Each round at least halves the longest gap, so there are few rounds.
    pub fn split_at_gaps(&mut self, id: u32) {
        let bundle = &self.bundles[id as usize];
        let mentions = bundle.mentions(&self.mentions);
        let (Some(first), Some(last)) = (mentions.first(), mentions.last()) else { return };
        // An end without a mention goes first.
        if bundle.hull().start / 2 < first.inst() || (bundle.hull().end - 1) / 2 > last.inst() {
            return self.split_between(id, |_, _| false);
        }

        // No eviction helps with a gap in which the instructions take every free register, as a call may.
        let class = self.web(id).class;
        let matrix = &self.matrices[class as usize];
        let registers = class.part_of(self.machine.allocatable & !self.machine.callee_saved);
        let crosses_call = |pair: &[Mention]| {
            let gap = Segment { start: pair[0].point, end: pair[1].point + 1 };
            pair[0].inst() < pair[1].inst() && matrix.unfixed(registers, &[gap]) == 0
        };
        let mut calls: Vec<u32> =
            mentions.windows(2).filter(|pair| crosses_call(pair)).map(|pair| pair[1].inst()).collect();
        if !calls.is_empty() {
            calls.reverse();
            return self.split_between(id, |_, later| calls.pop_if(|&mut inst| inst == later.inst()).is_some());
        }
        let longest = mentions.windows(2).map(|pair| pair[1].inst() - pair[0].inst()).max().unwrap_or(0);
        self.split_between(id, |earlier, later| 2 * (later.inst() - earlier.inst()) > longest);
    }

    /// Cuts between the mentions of different instructions for which `is_cut` holds.
    fn split_between(&mut self, id: u32, mut is_cut: impl FnMut(&Mention, &Mention) -> bool) {
        let all = self.bundles[id as usize].mentions.clone();
        let mut start = all.start;
        for next in all.start + 1..all.end {
            let [earlier, later] = [next - 1, next].map(|index| &self.mentions[index as usize]);
            if earlier.inst() != later.inst() && is_cut(earlier, later) {
                self.add_cluster(id, start..next);
                start = next;
            }
        }
        if !all.is_empty() {
            self.add_cluster(id, start..all.end);
        }
    }

    /// Queues a bundle for some mentions in one block, if they are worth the load that starts it.
    fn add_cluster(&mut self, parent: u32, cluster: Range<u32>) {
        let mentions = &self.mentions[cluster.start as usize..cluster.end as usize];
        let first = mentions[0];
        let cost: f32 = mentions.iter().map(|mention| mention.cost).sum();
        let is_single = first.inst() == mentions[mentions.len() - 1].inst();
        // The margin keeps rounding from making one load seem dearer than another.
        let is_worthwhile = cost > 1.01 * self.function.frequency_at(first.point);
        if !is_single && is_worthwhile && mentions.iter().all(|mention| mention.constraint != Constraint::Memory) {
            let id = self.add_bundle(parent, smallvec![hull(mentions.iter())], Stage::Local);
            return self.enqueue(id);
        }
        let mut start = cluster.start;
        while start < cluster.end {
            let inst = self.mentions[start as usize].inst();
            let end =
                (start..cluster.end).find(|&index| self.mentions[index as usize].inst() != inst).unwrap_or(cluster.end);
            self.serve_instruction(parent, start..end);
            start = end;
        }
    }

    /// Lets one instruction reach the web at home if it can, and else queues the least bundle that it needs.
    fn serve_instruction(&mut self, parent: u32, mentions: Range<u32>) {
        let mentions = &self.mentions[mentions.start as usize..mentions.end as usize];
        let inst = mentions[0].inst() as usize;
        let may_fold =
            |mention: &&Mention| matches!(mention.constraint, Constraint::Foldable(_) | Constraint::InPlace(_));
        let in_place = mentions.iter().find(|mention| matches!(mention.constraint, Constraint::InPlace(_)));
        let foldable = in_place.or(mentions.iter().find(may_fold)).filter(|_| !self.has_folded[inst]);
        // An update in place takes the operand before it into memory too.
        let folded =
            foldable.map_or(0..0, |mention| mention.operand - u32::from(in_place.is_some())..mention.operand + 1);
        let needs_register = |mention: &&Mention| {
            !matches!(mention.constraint, Constraint::Anywhere | Constraint::Memory)
                && !folded.contains(&mention.operand)
        };
        if !mentions.iter().any(|mention| needs_register(&mention)) {
            self.has_folded[inst] |= foldable.is_some();
            return;
        }
        let segment = hull(mentions.iter().filter(|mention| needs_register(mention) || may_fold(mention)));
        let id = self.add_bundle(parent, smallvec![segment], Stage::Minimal);
        self.enqueue(id);
    }
}

/// The least segment that serves some mentions. A use needs the value from the instruction's start, and a result lasts to
/// its end.
fn hull<'a>(mentions: impl Iterator<Item = &'a Mention>) -> Segment {
    mentions.fold(Segment { start: u32::MAX, end: 0 }, |hull, mention| {
        let start = if mention.is_def { mention.point } else { mention.point & !1 };
        let last = if mention.is_def { mention.point | 1 } else { mention.point };
        Segment { start: hull.start.min(start), end: hull.end.max(last + 1) }
    })
}
