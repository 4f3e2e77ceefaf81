//! Turns an expression back into instructions.
//!
//! They carry no flags, reuse no instruction of the program but the unknown values, and never divide by zero. With
//! frozen unknowns, the result may therefore be computed, and branched on, ahead of where the program would.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Intrinsic, Opcode, Row, Type, Value, sign_extend};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::expr::{Expr, Exprs, Node};

/// What a division by anything but a power of two counts as.
const DIVISION_COST: u32 = 4;
/// A recurrence needs a counter's phi and step, a product and a sum.
const RECURRENCE_COST: u32 = 4;

/// Where the instructions go.
pub trait Builder {
    fn constant(&mut self, ty: Type, bits: u128) -> Value;
    fn emit(&mut self, row: Row) -> Value;
    fn call(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value;
    /// A value or a pointer's address as an integer of type `ty` that is neither poison nor `undef`.
    fn frozen(&mut self, value: Value, ty: Type) -> Value;
    /// How many back edges of an enclosing loop have been taken.
    fn iteration(&mut self, id: Loop, ty: Type) -> Value;
}

pub struct Expander<'a, 'e, B> {
    pub exprs: &'a Exprs<'e>,
    pub builder: B,
    done: FxHashMap<Expr, Value>,
}

impl<'a, 'e, B: Builder> Expander<'a, 'e, B> {
    pub fn new(exprs: &'a Exprs<'e>, builder: B) -> Self {
        Self { exprs, builder, done: FxHashMap::default() }
    }

    /// The expression must have a `cost`.
    pub fn expand(&mut self, expr: Expr) -> Value {
        let expr = self.exprs.plain(expr);
        if let Some(&known) = self.done.get(&expr) {
            return known;
        }
        let value = self.expand_anew(expr, Type::int(self.exprs.width(expr)));
        *self.done.entry(expr).or_insert(value)
    }

    fn operation(&mut self, op: Opcode, ty: Type, operands: &[Expr]) -> Value {
        let operands: Vec<Value> = operands.iter().map(|&operand| self.expand(operand)).collect();
        self.builder.emit(Row::new(op, ty, &operands))
    }

    fn binary(&mut self, op: Opcode, ty: Type, a: Value, b: Value) -> Value {
        self.builder.emit(Row::new(op, ty, &[a, b]))
    }

    fn division(&mut self, op: Opcode, ty: Type, dividend: Expr, divisor: Expr) -> Value {
        let a = self.expand(dividend);
        let mut b = self.expand(divisor);
        if self.exprs.as_constant(divisor).is_none() {
            let one = self.builder.constant(ty, 1);
            b = self.builder.call(Intrinsic::UMax, ty, &[b, one]);
        }
        self.binary(op, ty, a, b)
    }

    /// A shift by too much is poison, which the select does not choose.
    fn shift(&mut self, op: Opcode, ty: Type, value: Expr, amount: Expr) -> Value {
        let width = self.exprs.width(value).into();
        let shifted = self.operation(op, ty, &[value, amount]);
        if self.exprs.unsigned_bounds(amount).1 < width {
            return shifted;
        }
        let amount = self.expand(amount);
        let width = self.builder.constant(ty, width);
        let zero = self.builder.constant(ty, 0);
        let is_within = self.builder.emit(Row::icmp(IntPredicate::Ult, Type::I1, amount, width));
        self.builder.emit(Row::new(Opcode::Select, ty, &[is_within, shifted, zero]))
    }

    fn expand_anew(&mut self, expr: Expr, ty: Type) -> Value {
        match *self.exprs.node(expr) {
            Node::Constant(bits) => self.builder.constant(ty, bits),
            Node::Unknown(value, _) => self.builder.frozen(value, ty),
            Node::Cast(op, inner) => self.operation(op, ty, &[inner]),
            Node::Product(a, b) => self.operation(Opcode::Mul, ty, &[a, b]),
            Node::Bitwise(op @ (Opcode::Shl | Opcode::LShr), a, b) => self.shift(op, ty, a, b),
            Node::Bitwise(op, a, b) => self.operation(op, ty, &[a, b]),
            Node::Select(condition, a, b) => self.operation(Opcode::Select, ty, &[condition, a, b]),
            Node::Quotient(a, b) => self.division(Opcode::UDiv, ty, a, b),
            Node::Remainder(a, b) => self.division(Opcode::URem, ty, a, b),
            Node::Extreme(kind, a, b) => self.extreme(kind.intrinsic(), ty, a, b),
            Node::SequentialMin(a, b) => self.extreme(Intrinsic::UMin, ty, a, b),
            Node::Flagged { plain, .. } => self.expand(plain),
            Node::Compare(predicate, a, b) => {
                let a = self.expand(a);
                let b = self.expand(b);
                self.builder.emit(Row::icmp(predicate, ty, a, b))
            }
            Node::BitCount(kind, inner) => {
                let value = self.expand(inner);
                let zero_is_poison = self.builder.constant(Type::I1, 0);
                let args: &[Value] = if kind == Intrinsic::CtPop { &[value] } else { &[value, zero_is_poison] };
                self.builder.call(kind, ty, args)
            }
            Node::Sum(constant, ref terms) => self.sum(ty, self.exprs.width(expr), constant, terms),
            Node::Recurrence { id, start, step } => {
                assert!(self.exprs.is_invariant(step, id), "a recurrence whose step changes cannot be expanded");
                let times = self.builder.iteration(id, ty);
                let start = self.expand(start);
                let step = self.expand(step);
                let travelled = self.binary(Opcode::Mul, ty, times, step);
                self.binary(Opcode::Add, ty, start, travelled)
            }
        }
    }

    /// The terms with negative factors come last, and are subtracted.
    fn sum(&mut self, ty: Type, width: u32, constant: u128, terms: &[(u128, Expr)]) -> Value {
        let mut sum = self.builder.constant(ty, 0);
        let signed = terms.iter().map(|&(factor, term)| (sign_extend(factor, width), term));
        let (added, taken): (Vec<_>, Vec<_>) = signed.partition(|&(factor, _)| factor > 0);
        for (factor, term) in added.into_iter().chain(taken) {
            let term = self.expand(term);
            let times = self.builder.constant(ty, factor.unsigned_abs());
            let multiple = self.binary(Opcode::Mul, ty, term, times);
            sum = self.binary(if factor > 0 { Opcode::Add } else { Opcode::Sub }, ty, sum, multiple);
        }
        let constant = self.builder.constant(ty, constant);
        self.binary(Opcode::Add, ty, sum, constant)
    }

    fn extreme(&mut self, intrinsic: Intrinsic, ty: Type, a: Expr, b: Expr) -> Value {
        match intrinsic {
            Intrinsic::UMin | Intrinsic::UMax if ty == Type::I1 => {
                self.operation(if intrinsic == Intrinsic::UMin { Opcode::And } else { Opcode::Or }, ty, &[a, b])
            }
            _ => {
                let args = [self.expand(a), self.expand(b)];
                self.builder.call(intrinsic, ty, &args)
            }
        }
    }
}

impl Exprs<'_> {
    /// About how many instructions the expander makes of it, a division counting as several. `None` if it has a
    /// recurrence whose step changes, which the expander cannot make.
    pub fn cost(&self, expr: Expr) -> Option<u32> {
        let operands = self.node(expr).operands();
        operands.iter().try_fold(self.own_cost(expr)?, |sum, &operand| sum.checked_add(self.cost(operand)?))
    }

    /// The same for several expressions that one expander makes, so that what they share is paid for once.
    pub fn shared_cost(&self, exprs: impl IntoIterator<Item = Expr>) -> Option<u32> {
        let mut pending: Vec<Expr> = exprs.into_iter().collect();
        let mut seen = FxHashSet::default();
        let mut sum = 0;
        while let Some(expr) = pending.pop() {
            if seen.insert(expr) {
                sum += self.own_cost(expr)?;
                pending.extend(self.node(expr).operands());
            }
        }
        Some(sum)
    }

    fn own_cost(&self, expr: Expr) -> Option<u32> {
        Some(match *self.node(expr) {
            Node::Constant(_) | Node::Unknown(..) | Node::Flagged { .. } | Node::Cast(Opcode::Trunc, _) => 0,
            Node::Sum(constant, ref terms) => terms.len() as u32 - u32::from(constant == 0 && terms.len() > 1),
            Node::Quotient(_, divisor) | Node::Remainder(_, divisor)
                if !self.as_constant(divisor).is_some_and(u128::is_power_of_two) =>
            {
                DIVISION_COST
            }
            Node::Recurrence { id, step, .. } if self.is_invariant(step, id) => RECURRENCE_COST,
            Node::Recurrence { .. } => return None,
            _ => 1,
        })
    }
}
