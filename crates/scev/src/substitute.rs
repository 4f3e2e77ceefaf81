//! Rebuilds an expression with other operands: what it is in one iteration, or where a predicate holds.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode};
use smallvec::SmallVec;

use crate::expr::{Expr, Exprs, Node, Recurrence};

impl Exprs<'_> {
    /// The same operation on what `change` makes of each operand. Flags survive only if nothing changes.
    fn rebuild(&mut self, expr: Expr, mut change: impl FnMut(&mut Self, Expr) -> Option<Expr>) -> Option<Expr> {
        let node = self.node(self.plain(expr)).clone();
        let width = self.width(expr);
        let old = node.operands();
        let new = old.iter().map(|&operand| change(self, operand)).collect::<Option<SmallVec<[Expr; 3]>>>()?;
        Some(match node {
            _ if new == old => expr,
            Node::Constant(_) | Node::Unknown(..) | Node::Flagged { .. } => expr,
            Node::Cast(Opcode::Trunc, _) => self.trunc(new[0], width),
            Node::Cast(op, _) => self.extend(op, new[0], width),
            Node::Sum(constant, mut terms) => {
                terms.iter_mut().zip(new).for_each(|(term, operand)| term.1 = operand);
                self.sum(width, constant, &terms)
            }
            Node::Product(..) => self.mul(new[0], new[1]),
            Node::Xor(..) => self.intern(Node::Xor(new[0], new[1]), width),
            Node::Quotient(..) => self.div(new[0], new[1]),
            Node::Remainder(..) => self.rem(new[0], new[1]),
            Node::Extreme(kind, ..) => self.extreme(kind, new[0], new[1]),
            Node::SequentialMin(..) => self.sequential_min(new[0], new[1]),
            Node::BitCount(kind, _) => self.bit_count(kind, new[0]),
            Node::Compare(predicate, ..) => self.compare(predicate, new[0], new[1]),
            Node::Select(..) => self.select(new[0], new[1], new[2]),
            Node::Recurrence { id, .. } => self.recurrence(id, new[0], new[1]),
        })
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
