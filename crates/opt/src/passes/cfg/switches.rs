//! Drops the cases of a switch that change nothing, and turns a switch with one range of cases into a test.

use phinery_ir::{Block, Body, Edge};

use super::cases::{hull, test_range};
use super::cleaner::Cleaner;
use crate::owners::metadata::weights;
use crate::tools::Emitter;
use crate::tools::edits::is_unreachable;

impl Cleaner<'_> {
    pub(super) fn shrink_switch(&mut self, block: Block) -> bool {
        let default = Edge::new(block, 0);
        let is_default = |body: &Body, edge| {
            body.target(edge) == body.target(default) && body.edge_args(edge) == body.edge_args(default)
        };
        if weights::remove_cases(self.cx, self.body, block, is_default) {
            return true;
        }
        let body = &*self.body;
        let targets = &body.succs(block)[1..];
        let Some(&last) = targets.last() else {
            self.body.keep_only_edge(default);
            return true;
        };
        // With no default to go to, one of two destinations can be it.
        let other = targets.iter().find(|&&target| target != last);
        if is_unreachable(body, body.target(default))
            && targets.iter().all(|target| *target == last || Some(target) == other)
        {
            let count = |wanted: Option<&Block>| targets.iter().filter(|&target| Some(target) == wanted).count();
            let chosen = if count(other) > count(Some(&last)) { other.copied().unwrap_or(last) } else { last };
            let case = Edge::new(block, 1 + targets.iter().position(|&target| target == chosen).unwrap_or(0));
            self.body.redirect(default, chosen, &self.body.edge_args(case));
            return true;
        }
        other.is_none() && self.switch_to_range_test(block)
    }

    /// Makes a branch of a switch whose cases all lead to one block, if they leave no gap.
    fn switch_to_range_test(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let switch = body.terminator(block);
        let subject = body.operands(switch)[0];
        let cases = body.succs(block).len() as u64 - 1;
        let Some(range) = hull(body, switch).filter(|hull| hull.span() == cases - 1 && !hull.is_full()) else {
            return false;
        };
        let weights = weights::of_block(self.cx, body, block).map(|weights| [weights[1..].iter().sum(), weights[0]]);
        for edge in self.body.out_edges(block).skip(2).rev() {
            self.body.remove_edge(edge);
        }
        self.body.swap_successors(block, 0, 1);
        weights::set(self.cx, self.body, switch, weights.as_ref().map(|weights| &weights[..]));
        test_range(Emitter::like(self.cx, self.body, switch), block, subject, range);
        true
    }
}
