//! The basic operations on integers of any width. Those of more than 64 bits go on to `wide`.
//!
//! The bits above a value's width may be anything, so an operation that would see them extends its operands first.

use phinery_ir::{Flags, IntPredicate, Opcode};
use phinery_x86::{Cond, Size};

use super::types::scalar_kind;
use super::{Kind, Lowering, Operation, Typed};
use crate::low::{Op, Ty, Value, above};

pub fn cond_of(predicate: IntPredicate) -> Cond {
    [Cond::E, Cond::Ne, Cond::A, Cond::Ae, Cond::B, Cond::Be, Cond::G, Cond::Ge, Cond::L, Cond::Le][predicate as usize]
}

impl Lowering<'_> {
    /// One of the operations that are built in.
    #[inline]
    pub fn integer_operation(&mut self, operation: Operation, width: u32, operands: &[Value]) -> Option<Value> {
        let &[left, right, ..] = operands else { return None };
        let predicate = match operation {
            Operation::Add => return Some(self.binary(Op::Add, width, left, right)),
            Operation::Sub => return Some(self.binary(Op::Sub, width, left, right)),
            Operation::Mul => return Some(self.binary(Op::Mul, width, left, right)),
            Operation::And => return Some(self.binary(Op::And, width, left, right)),
            Operation::Or => return Some(self.binary(Op::Or, width, left, right)),
            Operation::Xor => return Some(self.binary(Op::Xor, width, left, right)),
            Operation::Shl => return Some(self.binary(Op::Shl, width, left, right)),
            Operation::Lshr => return Some(self.binary(Op::LShr, width, left, right)),
            Operation::Ashr => return Some(self.binary(Op::AShr, width, left, right)),
            Operation::Urem => return self.divide(Opcode::URem, Flags::NONE, Kind::Int(width), left, right),
            Operation::Umulh | Operation::Smulh => {
                return Some(self.high_product(operation == Operation::Smulh, width, left, right));
            }
            Operation::Select => return Some(self.select(phinery_ir::Type::int(width), left, right, operands[2])),
            Operation::Eq => IntPredicate::Eq,
            Operation::Ne => IntPredicate::Ne,
            Operation::Ugt => IntPredicate::Ugt,
            Operation::Uge => IntPredicate::Uge,
            Operation::Ult => IntPredicate::Ult,
            Operation::Ule => IntPredicate::Ule,
            Operation::Sgt => IntPredicate::Sgt,
            Operation::Sge => IntPredicate::Sge,
            Operation::Slt => IntPredicate::Slt,
            Operation::Sle => IntPredicate::Sle,
            _ => return None,
        };
        Some(self.compare(predicate, width, left, right))
    }

    #[inline]
    pub fn binary(&mut self, op: Op, width: u32, mut left: Value, mut right: Value) -> Value {
        let ty = Ty::of_width(width);
        let register = ty.size().bits();
        if width > 64 {
            return self.wide_binary(op, width, left, right);
        }
        if width != register {
            match op {
                Op::LShr => left = self.low.zero_extend(left, width, register),
                Op::AShr => left = self.low.sign_extend(left, width, register),
                // A small negative constant has a short encoding.
                Op::Add | Op::Mul if self.low.constant(right).is_some() => {
                    right = self.low.sign_extend(right, width, register)
                }
                _ => {}
            }
            if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
                // The machine reads up to six bits of a count.
                right = self.low.zero_extend(right, width, 6);
            }
        }
        self.low.binary(op, ty, left, right)
    }

    pub fn binary_with(&mut self, op: Op, width: u32, value: Value, constant: i64) -> Value {
        let constant = self.integer(width, constant.into());
        self.binary(op, width, value, constant)
    }

    pub fn compare(&mut self, predicate: IntPredicate, width: u32, mut left: Value, mut right: Value) -> Value {
        if width > 64 {
            return self.wide_compare(predicate, width, left, right);
        }
        let mut size = Size::holding(width.div_ceil(8));
        if width != size.bits() {
            size = size.max(Size::Dword);
            [left, right] =
                [left, right].map(|operand| self.extend(operand, width, size.bits(), predicate.is_signed()));
        }
        self.low.compare(cond_of(predicate), size, left, right)
    }

    pub fn compare_with(&mut self, predicate: IntPredicate, width: u32, value: Value, constant: i64) -> Value {
        let constant = self.integer(width, constant.into());
        self.compare(predicate, width, value, constant)
    }

    /// Truncates, or extends with zeros.
    #[inline]
    pub fn resize(&mut self, value: Value, from: u32, to: u32) -> Value {
        self.extend(value, from, to, false)
    }

    pub fn sign_extend(&mut self, value: Value, from: u32, to: u32) -> Value {
        self.extend(value, from, to, true)
    }

    /// An integer of any width, such as a length, in 64 bits.
    pub fn unsigned_word(&mut self, number: Typed) -> Value {
        self.resize(number.value, scalar_kind(number.ty).bits(), 64)
    }

    /// The same for one with a sign, such as an index.
    pub fn signed_word(&mut self, number: Typed) -> Value {
        self.sign_extend(number.value, scalar_kind(number.ty).bits(), 64)
    }

    /// Extends or truncates.
    #[inline]
    pub fn extend(&mut self, value: Value, from: u32, to: u32, is_signed: bool) -> Value {
        match () {
            () if from > 64 || to > 64 => self.wide_extend(value, from, to, is_signed),
            () if from >= to => value,
            () if is_signed => self.low.sign_extend(value, from, to),
            () => self.low.zero_extend(value, from, to),
        }
    }

    /// The high half of a product.
    fn high_product(&mut self, is_signed: bool, width: u32, left: Value, right: Value) -> Value {
        if width == 64 {
            return self.low.pair(Op::WideMul { is_signed }, Ty::I64, left, right)[1];
        }
        let double = (2 * width).max(64);
        let [left, right] = [left, right].map(|operand| self.extend(operand, width, double, is_signed));
        let product = self.binary(Op::Mul, double, left, right);
        let high = self.binary_with(if is_signed { Op::AShr } else { Op::LShr }, double, product, width.into());
        self.resize(high, double, width)
    }

    /// The product, and whether it overflowed.
    pub fn overflowing_product(&mut self, is_signed: bool, width: u32, left: Value, right: Value) -> [Value; 2] {
        let kind = Kind::Int(width);
        if is_signed && matches!(width, 16 | 32 | 64) {
            let product = self.binary(Op::Mul, width, left, right);
            return [product, self.low.flags(phinery_x86::Op::Imul, Size::holding(width / 8), Cond::O, &[left, right])];
        }
        if !is_signed
            && let Some(factor) =
                self.low.constant(right).map(|factor| factor & !above(width)).filter(|&factor| factor != 0)
        {
            let limit = self.low.int(!above(width) / factor);
            return [self.binary(Op::Mul, width, left, right), self.compare(IntPredicate::Ugt, width, left, limit)];
        }
        let high = self.high_product(is_signed, width, left, right);
        let low = match width {
            64 => self.low.pair(Op::WideMul { is_signed }, Ty::I64, left, right)[0],
            _ => self.binary(Op::Mul, width, left, right),
        };
        let expected =
            if is_signed { self.binary_with(Op::AShr, width, low, i64::from(width) - 1) } else { self.number(kind, 0) };
        [low, self.compare(IntPredicate::Ne, width, high, expected)]
    }

    /// -1, 0 or 1, as `left` is less than, equal to or greater than `right`.
    pub fn three_way(&mut self, is_signed: bool, width: u32, left: Value, right: Value, result_width: u32) -> Value {
        let greater = if is_signed { IntPredicate::Sgt } else { IntPredicate::Ugt };
        let [greater, less] = [greater, greater.swapped()].map(|predicate| self.compare(predicate, width, left, right));
        // Only the low byte of a condition counts, and so only that of their difference.
        let difference = self.low.binary(Op::Sub, Ty::I32, greater, less);
        self.sign_extend(difference, 8, result_width)
    }
}
