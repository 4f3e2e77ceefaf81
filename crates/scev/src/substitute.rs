//! Rebuilds an expression with other operands: what it is in one iteration, or where a predicate holds.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode};
use smallvec::SmallVec;

use crate::expr::{Expr, Exprs, Node, Recurrence};

impl Exprs<'_> {
    /// The same operation on what `change` makes of each operand. Flags survive only if nothing changes.
    pub(crate) fn rebuild(
        &mut self,
        expr: Expr,
        mut change: impl FnMut(&mut Self, Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        let old = self.node(self.plain(expr)).operands();
        let new = old.iter().map(|&operand| change(self, operand)).collect::<Option<SmallVec<[Expr; 3]>>>()?;
        Some(self.with_operands(expr, &new))
    }

    pub(crate) fn with_operands(&mut self, expr: Expr, new: &[Expr]) -> Expr {
        let node = self.node(self.plain(expr)).clone();
        let width = self.width(expr);
        match node {
            _ if *new == *node.operands() => expr,
            Node::Constant(_) | Node::Unknown(..) | Node::Flagged { .. } => expr,
            Node::Cast(Opcode::Trunc, _) => self.trunc(new[0], width),
            Node::Cast(op, _) => self.extend(op, new[0], width),
            Node::Sum(constant, mut terms) => {
                terms.iter_mut().zip(new).for_each(|(term, &operand)| term.1 = operand);
                self.sum(width, constant, &terms)
            }
            Node::Product(..) => self.mul(new[0], new[1]),
            Node::Bitwise(op, ..) => self.bitwise(op, new[0], new[1]),
            Node::Quotient(..) => self.div(new[0], new[1]),
            Node::Remainder(..) => self.rem(new[0], new[1]),
            Node::Extreme(kind, ..) => self.extreme(kind, new[0], new[1]),
            Node::SequentialMin(..) => self.sequential_min(new[0], new[1]),
            Node::BitCount(kind, _) => self.bit_count(kind, new[0]),
            Node::Compare(predicate, ..) => self.compare(predicate, new[0], new[1]),
            Node::Select(..) => self.select(new[0], new[1], new[2]),
            Node::Recurrence { id, .. } => self.recurrence(id, new[0], new[1]),
        }
    }

    /// `expr` with the second of each pair for the first, all at once. The firsts are plain.
    pub(crate) fn bind(&mut self, expr: Expr, bindings: &[(Expr, Expr)]) -> Expr {
        let plain = self.plain(expr);
        match bindings.iter().find(|binding| binding.0 == plain) {
            Some(&(_, bound)) => bound,
            None if bindings.is_empty() => expr,
            None => self.rebuild(expr, |this, operand| Some(this.bind(operand, bindings))).unwrap_or(expr),
        }
    }

    /// The same, if that replaces all that the loop changes.
    pub(crate) fn bind_all(&mut self, expr: Expr, bindings: &[(Expr, Expr)], id: Loop) -> Option<Expr> {
        let bound: SmallVec<[Expr; 8]> = bindings.iter().map(|binding| binding.0).collect();
        self.varies_only_in(expr, &bound, id).then(|| self.bind(expr, bindings))
    }

    /// Would `expr` be invariant in the loop if these parts were?
    pub(crate) fn varies_only_in(&self, expr: Expr, parts: &[Expr], id: Loop) -> bool {
        match self.node(expr) {
            _ if parts.contains(&expr) => true,
            Node::Unknown(..) | Node::Recurrence { .. } => self.is_invariant(expr, id),
            node => node.operands().iter().all(|&operand| self.varies_only_in(operand, parts, id)),
        }
    }

    pub(crate) fn mentions(&self, expr: Expr, part: Expr) -> bool {
        expr == part || self.node(expr).operands().iter().any(|&operand| self.mentions(operand, part))
    }

    /// Does `part` occur anywhere but within `whole`?
    pub(crate) fn mentions_outside(&self, expr: Expr, part: Expr, whole: Expr) -> bool {
        let in_operand = |&operand: &Expr| self.mentions_outside(operand, part, whole);
        expr != whole && (expr == part || self.node(expr).operands().iter().any(in_operand))
    }

    /// The first part of `expr` that is wanted, outermost first.
    pub(crate) fn find(&self, expr: Expr, is_wanted: &impl Fn(&Node) -> bool) -> Option<Expr> {
        let node = self.node(expr);
        if is_wanted(node) { Some(expr) } else { node.operands().iter().find_map(|&each| self.find(each, is_wanted)) }
    }

    /// `expr` with the constant `new` for each `old`.
    fn substitute(&mut self, expr: Expr, old: Expr, new: Expr) -> Expr {
        match self.plain(expr) {
            plain if plain == self.plain(old) => new,
            plain if self.size(plain) <= self.size(self.plain(old)) => expr,
            // The operands of a recurrence speak of other iterations than this one.
            plain if matches!(*self.node(plain), Node::Recurrence { id, .. } if !self.is_invariant(old, id)) => expr,
            _ => self.rebuild(expr, |this, operand| Some(this.substitute(operand, old, new))).unwrap_or(expr),
        }
    }

    /// An expression that equals `expr` wherever `predicate` is true, and is often simpler.
    pub fn given(&mut self, expr: Expr, predicate: Expr) -> Expr {
        if self.is_true(predicate) {
            return expr;
        }
        if let Some(parts) = self.conjuncts(predicate) {
            return parts.into_iter().fold(expr, |expr, part| self.given(expr, part));
        }
        let opposite = self.not(predicate);
        let yes = self.truth(true);
        let no = self.truth(false);
        let expr = self.substitute(expr, predicate, yes);
        let expr = self.substitute(expr, opposite, no);
        match *self.node(predicate) {
            Node::Compare(IntPredicate::Eq, a, b) if self.as_constant(b).is_some() => self.substitute(expr, a, b),
            _ => expr,
        }
    }

    /// The predicate under which a recurrence whose step is a multiple of one unknown moves by just that multiple.
    pub fn unit_stride(&mut self, expr: Expr, id: Loop) -> Option<Expr> {
        let mut stride = self.as_recurrence(expr, id)?.step;
        loop {
            stride = match *self.node(stride) {
                Node::Sum(0, ref terms) if terms.len() == 1 => terms[0].1,
                Node::Cast(_, inner) => inner,
                Node::Unknown(..) => break,
                _ => return None,
            }
        }
        let one = self.constant(self.width(stride), 1);
        Some(self.compare(IntPredicate::Eq, stride, one))
    }

    /// What `expr` is in the iteration of the loop that follows `count` back edges, if that has a closed form.
    pub fn at_iteration(&mut self, expr: Expr, id: Loop, count: Expr) -> Option<Expr> {
        let width = self.width(expr);
        let expr = self.plain(expr);
        let (start, step) = match *self.node(expr) {
            _ if self.is_invariant(expr, id) => return Some(expr),
            Node::Recurrence { id: own, start, step } if own == id => (start, step),
            Node::Recurrence { .. } | Node::Unknown(..) => return None,
            _ => return self.rebuild(expr, |this, operand| this.at_iteration(operand, id, count)),
        };
        let times = self.resize(count, width);
        let Some(Recurrence { start: first_step, step: growth, .. }) = self.as_recurrence(step, id) else {
            let travelled = self.mul(step, times);
            return Some(self.add(start, travelled));
        };
        // The growth is added n (n - 1) / 2 times, which takes one more bit to get right.
        if width >= Self::MAX_WIDTH || !self.is_invariant(growth, id) {
            return None;
        }
        let n = self.resize(count, width + 1);
        let less = self.offset(n, -1);
        let two = self.constant(width + 1, 2);
        let twice = self.mul(n, less);
        let pairs = self.div(twice, two);
        let pairs = self.trunc(pairs, width);
        let parts = [(1, start), (1, self.mul(first_step, times)), (1, self.mul(growth, pairs))];
        Some(self.sum(width, 0, &parts))
    }
}
