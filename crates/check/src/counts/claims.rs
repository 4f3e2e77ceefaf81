//! The expressions of scalar evolution as terms. They are total, so none is poison.

use std::cell::RefCell;

use phinery_ir::{Intrinsic, Opcode, Value};
use phinery_scev::{Expr, Exprs, Node};
use phinery_semantics::domain::{BitOp, Domain};
use phinery_semantics::meaning::compare;
use rustc_hash::FxHashMap;

use crate::Unsupported;
use crate::smt::{Term, Terms};

pub(super) struct Claims<'a> {
    t: &'a Terms,
    exprs: &'a Exprs<'a>,
    /// The values from before the loop.
    invariants: FxHashMap<Value, Term>,
    /// By expression and iteration.
    done: RefCell<FxHashMap<(Expr, Term), Term>>,
}

impl<'a> Claims<'a> {
    pub fn new(t: &'a Terms, exprs: &'a Exprs<'a>, invariants: FxHashMap<Value, Term>) -> Self {
        Self { t, exprs, invariants, done: RefCell::default() }
    }

    pub fn invariant(&self, expr: Expr) -> Result<Term, Unsupported> {
        self.term(expr, self.t.constant(1, 0))
    }

    /// What `expr` is after `iteration` back edges.
    pub fn term(&self, expr: Expr, iteration: Term) -> Result<Term, Unsupported> {
        if let Some(&known) = self.done.borrow().get(&(expr, iteration)) {
            return Ok(known);
        }
        let term = self.term_anew(expr, iteration)?;
        self.done.borrow_mut().insert((expr, iteration), term);
        Ok(term)
    }

    fn term_anew(&self, expr: Expr, iteration: Term) -> Result<Term, Unsupported> {
        let t = self.t;
        let width = self.exprs.width(expr);
        let of = |operand| self.term(operand, iteration);
        let divisor = |operand| of(operand).map(|term| t.select(t.is_zero(term), t.like(term, 1), term));
        let extreme = |predicate, a, b| t.select(compare(t, predicate, a, b), a, b);
        Ok(match *self.exprs.node(expr) {
            Node::Constant(bits) => t.constant(width, bits),
            Node::Unknown(value, _) => {
                *self.invariants.get(&value).ok_or("a value that is not known before the loop")?
            }
            Node::Cast(op, inner) => t.resize(of(inner)?, width, op == Opcode::SExt),
            Node::Sum(constant, ref terms) => {
                let mut sum = t.constant(width, constant);
                for &(factor, term) in terms {
                    sum = t.add(sum, t.mul(of(term)?, t.constant(width, factor)));
                }
                sum
            }
            Node::Product(a, b) => t.mul(of(a)?, of(b)?),
            Node::Bitwise(op, a, b) => self.bitwise(op, of(a)?, of(b)?)?,
            Node::Quotient(a, b) => t.bit_op(BitOp::UDiv, of(a)?, divisor(b)?),
            Node::Remainder(a, b) => t.bit_op(BitOp::URem, of(a)?, divisor(b)?),
            Node::Extreme(kind, a, b) => extreme(kind.predicate(), of(a)?, of(b)?),
            Node::SequentialMin(a, b) => extreme(phinery_ir::IntPredicate::Ule, of(a)?, of(b)?),
            Node::BitCount(Intrinsic::CtPop, inner) => t.count_ones(of(inner)?),
            Node::BitCount(Intrinsic::Ctlz, inner) => t.leading_zeros(of(inner)?),
            Node::BitCount(_, inner) => t.trailing_zeros(of(inner)?),
            Node::Compare(predicate, a, b) => t.to_bit(compare(t, predicate, of(a)?, of(b)?)),
            Node::Select(condition, a, b) => t.select(t.bit(of(condition)?, 0), of(a)?, of(b)?),
            Node::Recurrence { id, start, step } if self.exprs.is_invariant(step, id) => {
                t.add(of(start)?, t.mul(of(step)?, t.resize(iteration, width, false)))
            }
            Node::Recurrence { .. } => return Err("a step that changes".into()),
            Node::Flagged { plain, .. } => of(plain)?,
        })
    }

    fn bitwise(&self, op: Opcode, a: Term, b: Term) -> Result<Term, Unsupported> {
        let t = self.t;
        let shifted = |op| t.select(t.ult(b, t.like(b, t.width(b).into())), t.bit_op(op, a, b), t.like(a, 0));
        Ok(match op {
            Opcode::And => t.bit_op(BitOp::And, a, b),
            Opcode::Xor => t.bit_op(BitOp::Xor, a, b),
            Opcode::Shl => shifted(BitOp::Shl),
            Opcode::LShr => shifted(BitOp::LShr),
            _ => return Err(Unsupported(format!("an expression with `{}`", op.name()))),
        })
    }
}
