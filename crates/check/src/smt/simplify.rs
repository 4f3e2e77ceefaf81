//! Simplifies terms as they are built.
//!
//! The rewrites serve one end: a value that goes through memory or across a join should come back as
//! the term it was, and addresses at known distances should compare without the solver. Each looks
//! a bounded distance into its operands. The tests have the solver confirm them on random terms.

use phinery_semantics::domain::{BitOp, Domain, FloatOp, Narrow, Word};
use smallvec::SmallVec;

use super::{Op, Sort, Term, Terms};

/// How many addends of a sum are looked at.
const MAX_ADDENDS: usize = 8;

impl Terms {
    pub(super) fn make(&self, op: Op, sort: Sort, operands: &[Term]) -> Term {
        let mut operands: SmallVec<[Term; 3]> = operands.into();
        let commutes = matches!(
            op,
            Op::And
                | Op::Or
                | Op::Eq
                | Op::Bits(BitOp::Add | BitOp::Mul | BitOp::And | BitOp::Or | BitOp::Xor)
                | Op::Float(FloatOp::Add | FloatOp::Mul, _)
        );
        if commutes {
            operands.sort_by_key(|&operand| (matches!(self.op(operand), Op::Constant(_) | Op::Truth(_)), operand));
        }
        let simpler = self.fold(op, sort, &operands).or_else(|| match (op, sort, &operands[..]) {
            (Op::Not, _, &[a]) => self.simplify_not(a),
            (Op::And, _, &[a, b]) => self.simplify_connective(Op::And, Term::FALSE, a, b),
            (Op::Or, _, &[a, b]) => self.simplify_connective(Op::Or, Term::TRUE, a, b),
            (Op::Eq, _, &[a, b]) => self.simplify_eq(a, b),
            (Op::Ult, _, &[a, b]) if a == b || self.value(b) == Some(0) => Some(Term::FALSE),
            (Op::Ite, _, &[condition, then, otherwise]) => self.simplify_ite(condition, then, otherwise),
            (Op::Bits(op), _, &[a, b]) => self.simplify_bits(op, a, b),
            (Op::Extract(low), Sort::Bits(width), &[a]) => self.simplify_extract(a, low, width),
            (Op::Concat, _, &[high, low]) => self.simplify_concat(high, low),
            (Op::MulOverflows { .. }, _, &[a, b]) if self.width(a) > 1 => {
                [a, b].iter().any(|&factor| matches!(self.value(factor), Some(0 | 1))).then_some(Term::FALSE)
            }
            (Op::Decode, _, &[bits]) => self.simplify_decode(sort, bits),
            _ => None,
        });
        simpler.unwrap_or_else(|| self.intern(op, sort, &operands))
    }

    fn fold(&self, op: Op, sort: Sort, operands: &[Term]) -> Option<Term> {
        let words: SmallVec<[Word; 3]> = operands.iter().map(|&operand| self.word(operand)).collect::<Option<_>>()?;
        let numbers = Narrow::default();
        let number = |width, word: Word| Some(self.constant(width, word.unsigned()));
        match (op, sort, &words[..]) {
            (Op::Eq, _, &[a, b]) => Some(self.truth(a == b)),
            (Op::Ult, _, &[a, b]) => Some(self.truth(numbers.ult(a, b))),
            (Op::Slt, _, &[a, b]) => Some(self.truth(numbers.slt(a, b))),
            (Op::MulOverflows { signed }, _, &[a, b]) => Some(self.truth(numbers.mul_overflows(a, b, signed))),
            (Op::Bits(op), Sort::Bits(width), &[a, b]) => number(width, numbers.bit_op(op, a, b)),
            (Op::Concat, Sort::Bits(width @ ..=128), &[a, b]) => number(width, numbers.concat(a, b)),
            (Op::SignExtend, Sort::Bits(width @ ..=128), &[a]) => number(width, numbers.extend(a, width, true)),
            _ => None,
        }
    }

    /// The operands of `term`, if its operation is `op`.
    pub(super) fn operands_of<const N: usize>(&self, term: Term, op: Op) -> Option<[Term; N]> {
        (self.op(term) == op).then(|| std::array::from_fn(|index| self.operand(term, index)))
    }

    fn are_opposite(&self, a: Term, b: Term) -> bool {
        self.operands_of(a, Op::Not) == Some([b]) || self.operands_of(b, Op::Not) == Some([a])
    }

    fn simplify_not(&self, a: Term) -> Option<Term> {
        match self.op(a) {
            Op::Truth(value) => Some(self.truth(!value)),
            Op::Not => Some(self.operand(a, 0)),
            _ => None,
        }
    }

    fn simplify_connective(&self, op: Op, absorbing: Term, a: Term, b: Term) -> Option<Term> {
        if a == absorbing || b == absorbing || self.are_opposite(a, b) {
            return Some(absorbing);
        }
        if a == b || matches!(self.op(b), Op::Truth(_)) {
            return Some(a);
        }
        if self.operands_of::<2>(b, op).is_some_and(|inner| inner.contains(&a)) {
            return Some(b);
        }
        // The two sides of a branch meet again: (p and c) or (p and not c).
        let (first, second) =
            self.operands_of(a, Op::And).zip(self.operands_of(b, Op::And)).filter(|_| op == Op::Or)?;
        let either_way = |[x, y]: [Term; 2]| [(x, y), (y, x)];
        either_way(first).into_iter().find_map(|(path, condition)| {
            let is_other_side =
                |&(same, opposite): &(Term, Term)| path == same && self.are_opposite(condition, opposite);
            either_way(second).iter().any(is_other_side).then_some(path)
        })
    }

    fn simplify_eq(&self, a: Term, b: Term) -> Option<Term> {
        if a == b {
            return Some(Term::TRUE);
        }
        match (self.op(a), self.op(b)) {
            (_, Op::Truth(value)) => Some(if value { a } else { self.not(a) }),
            (Op::Constant(_), Op::Constant(_)) => Some(Term::FALSE),
            (Op::Ite, Op::Constant(_)) => {
                let [condition, then, otherwise] = self.operands_of(a, Op::Ite)?;
                let then = self.value(then)?;
                let otherwise = self.value(otherwise)?;
                let equal = |value| self.truth(Some(value) == self.value(b));
                Some(self.select(condition, equal(then), equal(otherwise)))
            }
            (Op::Concat, Op::Constant(_)) if self.width(a) <= 128 => {
                let [high, low] = self.split_like(b, a);
                Some(self.both(self.eq(self.operand(a, 0), high), self.eq(self.operand(a, 1), low)))
            }
            (Op::Bits(BitOp::Add), _) | (_, Op::Bits(BitOp::Add)) => {
                Some(self.truth(self.value(self.cancel(a, b)?)? == 0))
            }
            _ => None,
        }
    }

    fn simplify_ite(&self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let on_same_condition = |arm| self.operands_of::<3>(arm, Op::Ite).filter(|inner| inner[0] == condition);
        Some(match (self.op(condition), then, otherwise) {
            (Op::Truth(true), ..) => then,
            (Op::Truth(false), ..) => otherwise,
            _ if then == otherwise => then,
            (Op::Not, ..) => self.select(self.operand(condition, 0), otherwise, then),
            (_, Term::TRUE, _) => self.either(condition, otherwise),
            (_, Term::FALSE, _) => self.both(self.not(condition), otherwise),
            (_, _, Term::TRUE) => self.either(self.not(condition), then),
            (_, _, Term::FALSE) => self.both(condition, then),
            _ => match (on_same_condition(then), on_same_condition(otherwise)) {
                (Some([_, then, _]), _) => self.select(condition, then, otherwise),
                (_, Some([_, _, otherwise])) => self.select(condition, then, otherwise),
                _ => return self.select_by_halves(condition, then, otherwise),
            },
        })
    }

    /// Keeps the parts of a pointer apart, so that a choice between two offsets into one object is
    /// still seen to point into that object.
    fn select_by_halves(&self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let split = |arm| Some(self.width(self.operands_of::<2>(arm, Op::Concat)?[1]));
        let joined = [then, otherwise].into_iter().find(|&arm| split(arm).is_some())?;
        let splits_alike = |arm| split(arm) == split(joined) || self.value(arm).is_some();
        (splits_alike(then) && splits_alike(otherwise)).then(|| {
            let [then_high, then_low] = self.split_like(then, joined);
            let [other_high, other_low] = self.split_like(otherwise, joined);
            self.concat(self.select(condition, then_high, other_high), self.select(condition, then_low, other_low))
        })
    }

    fn simplify_bits(&self, op: BitOp, a: Term, b: Term) -> Option<Term> {
        let narrow = self.width(a) <= 128;
        match (op, self.value(b)) {
            (BitOp::Add | BitOp::Sub | BitOp::Or | BitOp::Xor | BitOp::Shl | BitOp::LShr | BitOp::AShr, Some(0)) => {
                Some(a)
            }
            (BitOp::Mul | BitOp::And, Some(0)) => Some(b),
            (BitOp::Mul | BitOp::UDiv, Some(1)) => Some(a),
            (BitOp::Mul, Some(factor)) if factor.is_power_of_two() => {
                Some(self.shl(a, self.like(a, factor.ilog2().into())))
            }
            (BitOp::And | BitOp::Or, _) if a == b => Some(a),
            (BitOp::Sub, Some(_)) if narrow => Some(self.add(a, self.negate(b))),
            (BitOp::Sub, _) => self.cancel(a, b),
            // A sum keeps its one constant outermost.
            (BitOp::Add, constant) if narrow => match (self.with_offset(a), self.with_offset(b)) {
                (Some([base, offset]), _) if constant.is_some() => Some(self.add(base, self.add(offset, b))),
                (Some([base, offset]), _) => Some(self.add(self.add(base, b), offset)),
                (_, Some([base, offset])) => Some(self.add(self.add(a, base), offset)),
                _ => None,
            },
            _ => None,
        }
    }

    fn with_offset(&self, sum: Term) -> Option<[Term; 2]> {
        self.operands_of(sum, Op::Bits(BitOp::Add)).filter(|&[_, offset]| self.value(offset).is_some())
    }

    fn addends(&self, sum: Term) -> SmallVec<[Term; MAX_ADDENDS]> {
        let mut addends = SmallVec::from_elem(sum, 1);
        let mut index = 0;
        while index < addends.len() && addends.len() < MAX_ADDENDS {
            if let Some([a, b]) = self.operands_of(addends[index], Op::Bits(BitOp::Add)) {
                addends[index] = a;
                addends.push(b);
            } else {
                index += 1;
            }
        }
        addends
    }

    /// `a - b`, if all of `b` but a constant is among the addends of `a`.
    fn cancel(&self, a: Term, b: Term) -> Option<Term> {
        let mut left = self.addends(a);
        for addend in self.addends(b) {
            match left.iter().position(|&other| other == addend) {
                Some(index) => drop(left.remove(index)),
                None => left.push(self.word(addend).map(|_| self.negate(addend))?),
            }
        }
        Some(left.into_iter().fold(self.like(a, 0), |sum, addend| self.add(sum, addend)))
    }

    fn simplify_extract(&self, mut a: Term, mut low: u32, width: u32) -> Option<Term> {
        let whole = a;
        loop {
            match self.op(a) {
                _ if width == self.width(a) => return Some(a),
                Op::Constant(value) => return Some(self.constant(width, value.checked_shr(low).unwrap_or(0))),
                Op::Extract(base) => {
                    a = self.operand(a, 0);
                    low += base;
                }
                Op::SignExtend if low + width <= self.width(self.operand(a, 0)) => a = self.operand(a, 0),
                Op::Concat => match self.width(self.operand(a, 1)) {
                    split if low + width <= split => a = self.operand(a, 1),
                    split if low >= split => {
                        a = self.operand(a, 0);
                        low -= split;
                    }
                    _ => break,
                },
                // The low bits of an aligned address plus a constant.
                Op::Bits(BitOp::Add) if low == 0 => match self.with_offset(a) {
                    Some([base, offset]) if self.op(base) == Op::Concat => {
                        let base = self.operand(base, 1);
                        if self.value(base).is_none() || width > self.width(base) {
                            break;
                        }
                        return Some(self.add(self.extract(base, 0, width), self.extract(offset, 0, width)));
                    }
                    _ => break,
                },
                _ => break,
            }
        }
        (a != whole).then(|| self.intern(Op::Extract(low), Sort::Bits(width), &[a]))
    }

    fn simplify_concat(&self, high: Term, low: Term) -> Option<Term> {
        let (Op::Extract(upper), Op::Extract(lower)) = (self.op(high), self.op(low)) else { return None };
        let adjacent = self.operand(high, 0) == self.operand(low, 0) && upper == lower + self.width(low);
        adjacent.then(|| self.extract(self.operand(low, 0), lower, self.width(high) + self.width(low)))
    }

    /// Which NaN an operation chose makes no difference to the next one.
    fn simplify_decode(&self, sort: Sort, bits: Term) -> Option<Term> {
        let decoded =
            |bits| Some(self.operands_of::<1>(bits, Op::Encode)?[0]).filter(|&float| self.sort(float) == sort);
        decoded(bits).or_else(|| {
            let [condition, then, otherwise] = self.operands_of(bits, Op::Ite)?;
            decoded(then).or(decoded(otherwise))?;
            let decode = |arm| decoded(arm).unwrap_or_else(|| self.intern(Op::Decode, sort, &[arm]));
            Some(self.select(condition, decode(then), decode(otherwise)))
        })
    }
}
