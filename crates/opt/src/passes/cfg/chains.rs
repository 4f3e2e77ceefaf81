//! Joins successive tests of one value into a switch or a range check.

use phinery_ir::{Block, Body, Edge, IntPredicate, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use super::cases::{singleton, test_range};
use super::cleaner::{Cleaner, Merging};
use crate::owners::debug;
use crate::owners::metadata::weights;
use crate::tools::Emitter;
use crate::tools::edits::move_to_end;

/// Two switches merge only if they have at most this many cases together.
const MAX_MERGED_CASES: usize = 128;

/// A test of a range joins a switch only if the range has at most this many numbers.
const MAX_RANGE_CASES: u64 = 10;

/// A terminator that sends some values of `subject` one way each, and the others along `otherwise`.
struct Dispatch {
    subject: Value,
    cases: SmallVec<[(u128, Edge); 4]>,
    otherwise: Edge,
    is_range: bool,
}

fn dispatch(body: &Body, block: Block) -> Option<Dispatch> {
    let end = body.terminator(block);
    let operands = body.operands(end);
    if body.op(end) == Opcode::Switch && operands.len() <= MAX_MERGED_CASES {
        let cases = operands[1..].iter().zip(body.out_edges(block).skip(1));
        let cases = cases.map(|(&case, edge)| Some((body.as_int(case)?, edge))).collect::<Option<_>>()?;
        return Some(Dispatch {
            subject: body.resolve(operands[0]),
            cases,
            otherwise: Edge::new(block, 0),
            is_range: false,
        });
    }
    let ConstantTest { subject, predicate, constant } = constant_test(body, block)?;
    let number = body.as_int(constant)?;
    if !predicate.is_equality() {
        return range_dispatch(body, block, subject, predicate, number as u64);
    }
    let matched = usize::from(predicate == IntPredicate::Ne);
    Some(Dispatch {
        subject,
        cases: [(number, Edge::new(block, matched))].into_iter().collect(),
        otherwise: Edge::new(block, 1 - matched),
        is_range: false,
    })
}

/// For a branch on `tested predicate bound`, if few numbers take one of its edges.
fn range_dispatch(body: &Body, block: Block, tested: Value, predicate: IntPredicate, bound: u64) -> Option<Dispatch> {
    let width = body.ty(tested).int_width().filter(|&width| width <= u64::BITS)?;
    let small_side = |(edge, predicate)| {
        let range = singleton(width, bound).allowed(predicate)?;
        (range.span() < MAX_RANGE_CASES).then_some((edge, range))
    };
    let (matched, range) = [(0, predicate), (1, predicate.inverse())].into_iter().find_map(small_side)?;
    let (subject, offset) = offset_subject(body, tested).unwrap_or((tested, 0));
    let number = |step: u64| range.first().wrapping_add(step).wrapping_sub(offset) & range.mask();
    let cases = (0..=range.span()).map(|step| (number(step).into(), Edge::new(block, matched))).collect();
    Some(Dispatch { subject, cases, otherwise: Edge::new(block, 1 - matched), is_range: true })
}

/// The two terms of a variable plus a constant.
fn offset_subject(body: &Body, sum: Value) -> Option<(Value, u64)> {
    let row = Some(&body[sum]).filter(|row| row.op == Opcode::Add)?;
    Some((body.resolve(row.first()), body.as_int(body.resolve(row.second()))? as u64))
}

/// The comparison with a constant that a block branches on.
#[derive(Clone, Copy)]
struct ConstantTest {
    subject: Value,
    predicate: IntPredicate,
    constant: Value,
}

fn constant_test(body: &Body, block: Block) -> Option<ConstantTest> {
    let branch = Some(&body[body.terminator(block)]).filter(|end| end.op == Opcode::Branch)?;
    let test = Some(&body[body.resolve(branch.first())]).filter(|test| test.op == Opcode::ICmp)?;
    let constant = Some(body.resolve(test.second())).filter(|&constant| body.op(constant) == Opcode::Int)?;
    Some(ConstantTest { subject: body.resolve(test.first()), predicate: test.int_predicate(), constant })
}

impl Cleaner<'_> {
    /// Takes in a successor that does nothing but test the same value again.
    pub(super) fn extend_chain(&mut self, block: Block) -> bool {
        let is_branch = self.body.op(self.body.terminator(block)) == Opcode::Branch;
        if is_branch && constant_test(self.body, block).is_none() {
            return false;
        }
        let candidates = self.body.out_edges(block).take(if is_branch { 2 } else { 1 });
        let only_tests = |this: &Self, edge: &Edge| {
            let body = &*this.body;
            let next = this.body.target(*edge);
            let condition = || body.operands(body.terminator(next)).first().map(|&condition| body.resolve(condition));
            body.preds(next).len() == 1
                && body.succs(next).len() > 1
                && next != block
                && body.phis(next).next().is_none()
                && body.address_label(next).is_none()
                && this.middle(next).all(|inst| match body.op(inst) {
                    Opcode::ICmp => Some(inst.value()) == condition(),
                    Opcode::Add => {
                        constant_test(body, next).is_some_and(|test| test.subject == inst.value())
                            && offset_subject(body, inst.value()).is_some()
                    }
                    _ => false,
                })
        };
        for edge in candidates {
            if only_tests(self, &edge)
                && (self.merge_ranges(edge).is_some()
                    || self.merging == Merging::All && self.merge_dispatches(edge).is_some())
            {
                return true;
            }
        }
        false
    }

    /// Moves the comparison of the block at the end of `edge`, which others may use, to the block at its start.
    fn hoist_test(&mut self, edge: Edge) {
        let next = self.body.target(edge);
        for position in 0..self.body.insts(next).len() - 1 {
            if !self.body.op(self.body.insts(next)[position]).is_gone() {
                move_to_end(self.body, next, position, edge.from);
            }
        }
    }

    fn merge_ranges(&mut self, edge: Edge) -> Option<()> {
        let body = &*self.body;
        let block = edge.from;
        let next = self.body.target(edge);
        let outer = constant_test(body, block)?;
        let inner = constant_test(body, next)?;
        let skip = Edge::new(block, 1 - edge.index as usize);
        let shared =
            body.out_edges(next).find(|&out| body.target(out) == body.target(skip) && self.pass_the_same(out, skip))?;
        let onward = Edge::new(next, 1 - shared.index as usize);
        let width =
            body.ty(outer.subject).int_width().filter(|&width| width <= u64::BITS && outer.subject == inner.subject)?;
        let range_of = |ConstantTest { predicate, constant, .. }, taken: Edge| {
            let holds = if taken.index == 0 { predicate } else { predicate.inverse() };
            singleton(width, body.as_int(constant)? as u64).allowed(holds)
        };
        let first = range_of(outer, edge)?;
        let second = range_of(inner, onward)?;
        // Two wrapped ranges may meet in two pieces, and the range around those then holds more than both.
        let both = first.intersect(second).filter(|&both| first.includes(both) && second.includes(both))?;
        let target = body.target(onward);
        let args = body.edge_args(onward);
        if target == body.target(skip) {
            return None;
        }
        self.hoist_test(edge);
        self.body.redirect(edge, target, &args);
        debug::remove_bypassed(self.cx, self.body, next, self.body.terminator(block));
        if edge.index == 1 {
            self.body.swap_successors(block, 0, 1);
        }
        let branch = self.body.terminator(block);
        weights::set(self.cx, self.body, branch, None);
        test_range(Emitter::like(self.cx, self.body, branch), block, outer.subject, both);
        Some(())
    }

    fn merge_dispatches(&mut self, edge: Edge) -> Option<()> {
        let body = &*self.body;
        let block = edge.from;
        let next = self.body.target(edge);
        let outer = dispatch(body, block).filter(|outer| outer.otherwise == edge)?;
        let inner = dispatch(body, next).filter(|inner| inner.subject == outer.subject)?;
        // A range is one test as it is. It gains from a switch only beside other numbers that lead to the same place.
        let shares_target = |range: &Dispatch, other: &Dispatch| {
            let target = body.target(range.cases[0].1);
            other.cases.iter().any(|&(_, edge)| body.target(edge) == target)
        };
        if outer.is_range && !shares_target(&outer, &inner) || inner.is_range && !shares_target(&inner, &outer) {
            return None;
        }
        let ty = body.ty(outer.subject);
        let has_weights = [block, next].into_iter().any(|each| weights::of_block(self.cx, body, each).is_some());
        let agrees = |out: Edge| self.may_add_edge(block, body.target(out), &body.edge_args(out));
        if has_weights || ty == Type::I1 || !body.out_edges(next).all(agrees) {
            return None;
        }
        self.hoist_test(edge);
        let end = self.body.terminator(block);
        if self.body.op(end) == Opcode::Branch {
            self.body.swap_successors(block, 0, edge.index as usize);
            let first = self.body.int(ty, outer.cases[0].0);
            self.body[end] = Row::new(Opcode::Switch, Type::VOID, &[outer.subject, first]);
            let matched = Edge::new(block, 1);
            for &(number, _) in &outer.cases[1..] {
                let constant = self.body.int(ty, number);
                self.body.add_case(block, constant, self.body.target(matched), &self.body.edge_args(matched));
            }
        }
        for &(number, out) in inner.cases.iter().filter(|case| outer.cases.iter().all(|earlier| earlier.0 != case.0)) {
            let constant = self.body.int(ty, number);
            self.body.add_case(block, constant, self.body.target(out), &self.body.edge_args(out));
        }
        self.body.redirect(
            Edge::new(block, 0),
            self.body.target(inner.otherwise),
            &self.body.edge_args(inner.otherwise),
        );
        debug::remove_bypassed(self.cx, self.body, next, self.body.terminator(block));
        self.may_have_orphans = true;
        Some(())
    }
}
