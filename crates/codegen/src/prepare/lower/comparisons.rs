//! Comparisons of floats, as conditions and as masks, and the selects that need no branch because of one.

use phinery_ir::{FloatFormat, FloatPredicate, Inst, IntPredicate, Opcode, Type};
use phinery_x86::{self as x86, Cond, Size};

use super::format::is_short;
use super::{Kind, Lowering, Operation, Typed};
use crate::low::{Node, Op, Ty, Value};

impl Lowering<'_> {
    /// `is_signalling` says that a quiet NaN raises the invalid flag too.
    pub fn float_compare(
        &mut self,
        predicate: FloatPredicate,
        left: Typed,
        right: Value,
        is_signalling: bool,
    ) -> Value {
        use FloatPredicate::*;
        let format = left.ty.float_format().expect("a float");
        if is_short(format) {
            let [left, right] =
                [left.value, right].map(|operand| self.convert_float(operand, format, FloatFormat::Single));
            return self.float_compare(predicate, Typed::new(Type::FLOAT, left), right, is_signalling);
        }
        let mut both = |op, first, second| {
            let [first, second] =
                [first, second].map(|predicate| self.float_compare(predicate, left, right, is_signalling));
            self.low.binary(op, Ty::I32, first, second)
        };
        // An unordered pair sets ZF, PF and CF, and a lesser left operand CF alone.
        let cond = match predicate {
            False | True => return self.low.int((predicate == True).into()),
            Ueq if format == FloatFormat::Quad => return both(Op::Or, Oeq, Uno),
            One if format == FloatFormat::Quad => return both(Op::And, Une, Ord),
            _ if format == FloatFormat::Quad => return self.quad_compare(predicate, left, right),
            Oeq => return both(Op::And, Ueq, Ord),
            Une => return both(Op::Or, One, Uno),
            Olt | Ole | Ugt | Uge => {
                return self.float_compare(predicate.swapped(), Typed::new(left.ty, right), left.value, is_signalling);
            }
            Ogt => Cond::A,
            Oge => Cond::Ae,
            Ult => Cond::B,
            Ule => Cond::Be,
            Ueq => Cond::E,
            One => Cond::Ne,
            Uno => Cond::P,
            Ord => Cond::Np,
        };
        let op = match (format, is_signalling) {
            (FloatFormat::Single, false) => x86::Op::Ucomiss,
            (FloatFormat::Single, true) => x86::Op::Comiss,
            (FloatFormat::Double, false) => x86::Op::Ucomisd,
            (FloatFormat::Double, true) => x86::Op::Comisd,
            _ => {
                [right, left.value].into_iter().for_each(|operand| self.x87(x86::Op::Fld, Some(operand)));
                let op = if is_signalling { x86::Op::Fcomip } else { x86::Op::Fucomip };
                let condition = self
                    .low
                    .append(Node { is_strict: true, ..Node::new(Op::Flags(op, Size::Dword, cond), Ty::I32, &[]) });
                self.x87(x86::Op::FstpSt, None);
                return condition;
            }
        };
        // Whether a number is ordered with a constant that is no NaN depends on the number alone.
        let right = if matches!(predicate, Ord | Uno) && self.low.is_zero(right) { left.value } else { right };
        self.low.flags(op, Size::Xmm, cond, &[left.value, right])
    }

    /// Each of the runtime's comparisons gives a number whose relation to zero fails for an unordered pair.
    fn quad_compare(&mut self, predicate: FloatPredicate, left: Typed, right: Value) -> Value {
        use FloatPredicate::*;
        let (name, relation) = match predicate {
            Oeq => ("__eqtf2", IntPredicate::Eq),
            Ogt => ("__gttf2", IntPredicate::Sgt),
            Oge => ("__getf2", IntPredicate::Sge),
            Olt => ("__lttf2", IntPredicate::Slt),
            Ole => ("__letf2", IntPredicate::Sle),
            Ord => ("__unordtf2", IntPredicate::Eq),
            _ => {
                let inverse = self.quad_compare(predicate.inverse(), left, right);
                return self.low.with_constant(Op::Xor, Ty::I32, inverse, 1);
            }
        };
        let order = self.call_library(name, Type::I32, &[left, Typed::new(left.ty, right)]);
        self.compare_with(relation, 32, order, 0)
    }

    /// A comparison as a mask, in scalars or in lanes.
    pub fn float_mask(&mut self, predicate: FloatPredicate, kind: Kind, left: Value, right: Value) -> Value {
        use FloatPredicate::*;
        let operation = match predicate {
            False | True => return self.number(kind, -i64::from(predicate == True)),
            Ogt | Oge | Ult | Ule => return self.float_mask(predicate.swapped(), kind, right, left),
            Oeq => Operation::Oeq,
            Olt => Operation::Olt,
            Ole => Operation::Ole,
            One => Operation::One,
            Ord => Operation::Ord,
            Uno => Operation::Uno,
            Ueq => Operation::Ueq,
            Une => Operation::Une,
            Uge => Operation::UnorderedGe,
            Ugt => Operation::UnorderedGt,
        };
        self.op(operation, kind, &[left, right])
    }

    /// A select between the operands of its own comparison, as the machine's minimum or maximum and its operands.
    pub fn as_extreme(&self, select: Inst) -> Option<(Operation, [phinery_ir::Value; 2])> {
        let row = &self.body[select];
        let comparison = self.defined_by(row.first(), Opcode::FCmp)?;
        let mut arms = [row.second(), row.third()];
        let mut predicate = comparison.float_predicate();
        // The machine gives its second operand when they are unordered or equal.
        if matches!(predicate, FloatPredicate::Uge | FloatPredicate::Ule) {
            predicate = predicate.inverse();
            arms.reverse();
        }
        if [comparison.second(), comparison.first()] == arms {
            predicate = predicate.swapped();
        } else if [comparison.first(), comparison.second()] != arms {
            return None;
        }
        match predicate {
            FloatPredicate::Olt => Some((Operation::Less, arms)),
            FloatPredicate::Ogt => Some((Operation::Greater, arms)),
            _ => None,
        }
    }

    /// A select between floats that needs no branch.
    pub fn float_idiom(&mut self, inst: Inst) -> Option<Value> {
        let row = self.defined_by(inst.value(), Opcode::Select).copied()?;
        let kind = Kind::Float(
            row.ty.float_format().filter(|format| matches!(format, FloatFormat::Single | FloatFormat::Double))?,
        );
        if let Some((operation, arms)) = self.as_extreme(inst) {
            let arms = arms.map(|arm| self.value(arm));
            return Some(self.op(operation, kind, &arms));
        }
        let comparison = *self
            .defined_by(row.first(), Opcode::FCmp)
            .filter(|comparison| self.body.ty(comparison.first()) == row.ty)?;
        let [left, right, if_true, if_false] =
            [comparison.first(), comparison.second(), row.second(), row.third()].map(|value| self.value(value));
        let mask = self.float_mask(comparison.float_predicate(), kind, left, right);
        Some(match [if_true, if_false].map(|arm| self.low.is_zero(arm)) {
            [_, true] => self.op(Operation::And, kind, &[mask, if_true]),
            [true, _] => self.op(Operation::Andn, kind, &[mask, if_false]),
            _ => self.op(Operation::Select, kind, &[mask, if_true, if_false]),
        })
    }
}
