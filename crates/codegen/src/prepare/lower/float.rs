//! Arithmetic and comparisons on floats of every format.
//!
//! `float` and `double` have patterns. `x86_fp80` goes through the x87 stack, which is empty again after each operation.
//! `fp128` goes to the compiler's runtime. `half` and `bfloat` are computed as `float` and rounded back: that has more than
//! twice their precision, so the second rounding changes nothing (Figueroa, "When is double rounding innocuous?", 1995).

use phinery_ir::{FloatClasses, FloatFormat, FloatPredicate, Inst, IntPredicate, Opcode, Type};
use phinery_x86::{self as x86, Cond, Size};

use super::types::float_ty;
use super::{Kind, Lowering, Operation, Typed, Values};
use crate::low::{Node, Op, Ty, Value};

/// The fields of a format's bits.
#[derive(Clone, Copy)]
pub struct Layout {
    pub exponent_bits: u32,
    /// The bits below the exponent, with x87's explicit integer bit.
    pub significand_bits: u32,
    pub precision: u32,
}

impl Layout {
    pub fn of(format: FloatFormat) -> Self {
        let exponent_bits = [5, 8, 8, 11, 15, 15, 11][format as usize];
        let significand_bits = format.bits() - 1 - exponent_bits;
        Self { exponent_bits, significand_bits, precision: significand_bits + u32::from(format != FloatFormat::X87) }
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of `magnitude * 2^exponent`, rounded towards zero. It must not be subnormal.
    pub fn bits_of(self, is_negative: bool, magnitude: u128, exponent: i32) -> u128 {
        let sign = u128::from(is_negative) << (self.exponent_bits + self.significand_bits);
        let Some(log) = magnitude.checked_ilog2() else { return sign };
        let fraction_mask = (1 << self.significand_bits) - 1;
        if log as i32 + exponent > self.bias() {
            return sign | (2 * self.bias() as u128) << self.significand_bits | fraction_mask;
        }
        let significand = magnitude << (127 - log) >> (128 - self.precision);
        sign | ((log as i32 + exponent + self.bias()) as u128) << self.significand_bits | significand & fraction_mask
    }
}

pub fn is_short(format: FloatFormat) -> bool {
    matches!(format, FloatFormat::Half | FloatFormat::BFloat)
}

impl Lowering<'_> {
    /// A constant that the format holds exactly.
    pub fn real(&mut self, format: FloatFormat, real: f64) -> Value {
        let significand = if real == 0.0 { 0 } else { u128::from(real.to_bits() & ((1 << 52) - 1) | 1 << 52) };
        let exponent = (real.to_bits() >> 52 & 0x7ff) as i32 - 1075;
        self.float_constant(format, Layout::of(format).bits_of(real.is_sign_negative(), significand, exponent))
    }

    pub fn float_to_bits(&mut self, value: Value, format: FloatFormat) -> Value {
        match float_ty(format) {
            Ty::I32 => value,
            Ty::V128 => {
                let words = [0, 1].map(|index| self.extract_lane(value, super::vector::Lane::I64, index));
                self.low.tuple(&words)
            }
            _ => self.extract_lane(value, super::vector::Lane::of_bits(format.bits()), 0),
        }
    }

    pub fn float_of_bits(&mut self, bits: Value, format: FloatFormat) -> Value {
        match (float_ty(format), self.low.constant(bits)) {
            (Ty::I32, _) => bits,
            (Ty::V128, _) => self.build_register(super::vector::Lane::I64, &self.low.untuple(bits)),
            (_, Some(constant)) => self.float_constant(format, constant.into()),
            (ty, None) => self.low.machine_as(
                ty,
                if ty == Ty::F32 { x86::Op::Movd } else { x86::Op::Movq },
                Size::Xmm,
                &[bits],
                0,
            ),
        }
    }

    /// An x87 instruction that takes `operand` from memory, if there is one.
    pub fn x87(&mut self, op: x86::Op, operand: Option<Value>) {
        self.low.append(Node::new(Op::X87(op), Ty::Void, operand.as_slice()));
    }

    /// An x87 instruction that pops its result into memory.
    pub fn x87_result(&mut self, op: x86::Op, ty: Ty) -> Value {
        self.low.append(Node::new(Op::X87(op), ty, &[]))
    }

    /// `a * b + c` for short floats as doubles, rounded to odd so that rounding it again is right (Boldo and Melquiond, 2008).
    /// The product is exact, and Knuth's two-sum gives the error of the sum.
    fn fused_to_odd(&mut self, operands: &[Value]) -> Value {
        use Operation::{Fadd, Fmul, Fsub};
        let mut op = |operation, left, right| self.op(operation, Kind::Float(FloatFormat::Double), &[left, right]);
        let product = op(Fmul, operands[0], operands[1]);
        let sum = op(Fadd, product, operands[2]);
        let from_addend = op(Fsub, sum, product);
        let from_product = op(Fsub, sum, from_addend);
        let errors = [op(Fsub, product, from_product), op(Fsub, operands[2], from_addend)];
        let error = op(Fadd, errors[0], errors[1]);
        let zero = self.low.zero(Ty::F64);
        let is_inexact = self.float_compare(FloatPredicate::One, Typed::new(Type::DOUBLE, error), zero, false);
        let [bits, error] = [sum, error].map(|value| self.float_to_bits(value, FloatFormat::Double));
        let signs = self.binary(Op::Xor, 64, bits, error);
        let step_towards_zero = self.binary_with(Op::AShr, 64, signs, 63);
        let truncated = self.binary(Op::Add, 64, bits, step_towards_zero);
        let odd = self.binary_with(Op::Or, 64, truncated, 1);
        let bits = self.low.select(Ty::I64, is_inexact, odd, bits);
        self.float_of_bits(bits, FloatFormat::Double)
    }

    /// The operation of this name, which is LLVM's, on floats of one format.
    pub fn float_arithmetic(
        &mut self,
        name: &str,
        operation: Option<Operation>,
        format: FloatFormat,
        operands: &[Value],
    ) -> Value {
        use Operation::*;
        // The patterns of these would raise flags that the operations themselves do not.
        let is_inexact = self.low.is_strict && matches!(operation, Some(Minnum | Maxnum | Minimum | Maximum | Round));
        if !is_inexact
            && let Some(value) = operation.and_then(|operation| self.try_op(operation, Kind::Float(format), operands))
        {
            return value;
        }
        let on_stack = match operation {
            Some(operation @ (Fneg | Fabs | Copysign)) if format != FloatFormat::X87 || operation == Copysign => {
                return self.change_sign(operation, format, operands);
            }
            Some(Canonicalize) => {
                let one = self.real(format, 1.0);
                return self.float_arithmetic("fmul", Some(Fmul), format, &[operands[0], one]);
            }
            Some(Fmuladd) => {
                let product = self.float_arithmetic("fmul", Some(Fmul), format, &operands[..2]);
                return self.float_arithmetic("fadd", Some(Fadd), format, &[product, operands[2]]);
            }
            _ if is_short(format) => {
                let wider = if operation == Some(Fma) { FloatFormat::Double } else { FloatFormat::Single };
                let operands: Values =
                    operands.iter().map(|&operand| self.convert_float(operand, format, wider)).collect();
                let result = if operation == Some(Fma) {
                    self.fused_to_odd(&operands)
                } else {
                    self.float_arithmetic(name, operation, wider, &operands)
                };
                return self.convert_float(result, wider, format);
            }
            Some(Fadd) => x86::Op::Faddp,
            Some(Fsub) => x86::Op::Fsubp,
            Some(Fmul) => x86::Op::Fmulp,
            Some(Fdiv) => x86::Op::Fdivp,
            Some(Fneg) => x86::Op::Fchs,
            Some(Fabs) => x86::Op::Fabs,
            Some(Sqrt) => x86::Op::Fsqrt,
            _ => return self.call_maths(name, format, operands),
        };
        if format != FloatFormat::X87 {
            return self.call_maths(name, format, operands);
        }
        operands.iter().for_each(|&operand| self.x87(x86::Op::Fld, Some(operand)));
        self.x87(on_stack, None);
        self.x87_result(x86::Op::Fstp, Ty::V128)
    }

    fn change_sign(&mut self, operation: Operation, format: FloatFormat, operands: &[Value]) -> Value {
        let width = format.bits();
        let sign = self.integer_bits(width, 1 << (width - 1));
        let bits = self.float_to_bits(operands[0], format);
        let flips = match operation {
            Operation::Fneg => sign,
            Operation::Fabs => self.binary(Op::And, width, bits, sign),
            _ => {
                let other = self.float_to_bits(operands[1], format);
                let differences = self.binary(Op::Xor, width, bits, other);
                self.binary(Op::And, width, differences, sign)
            }
        };
        let result = self.binary(Op::Xor, width, bits, flips);
        self.float_of_bits(result, format)
    }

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
        let right = if matches!(predicate, Ord | Uno) && self.low[right].op == Op::Const { left.value } else { right };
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
        Some(match [if_true, if_false].map(|arm| self.low[arm].op == Op::Const) {
            [_, true] => self.op(Operation::And, kind, &[mask, if_true]),
            [true, _] => self.op(Operation::Andn, kind, &[mask, if_false]),
            _ => self.op(Operation::Select, kind, &[mask, if_true, if_false]),
        })
    }

    /// `llvm.is.fpclass`, from the bits alone, so that it raises nothing.
    pub fn is_in_classes(&mut self, value: Value, format: FloatFormat, classes: FloatClasses) -> Value {
        let Layout { exponent_bits, significand_bits, precision } = Layout::of(format);
        let width = format.bits();
        let sign = 1_u128 << (width - 1);
        let integer_bit = if format == FloatFormat::X87 { 1 << 63 } else { 0 };
        let infinity = ((1 << exponent_bits) - 1) << significand_bits | integer_bit;
        let quiet = infinity | 1 << (precision - 2);
        // By the number of each class's bit, the positive numbers that it has. A negative class mirrors its positive one.
        let starts = [(9, infinity), (0, infinity + 1), (1, quiet)];
        let starts =
            [(6, 0), (7, 1), (8, 1 << significand_bits)].into_iter().chain(starts).collect::<Vec<(u32, u128)>>();
        let bits = self.float_to_bits(value, format);
        let magnitude_mask = self.integer_bits(width, sign - 1);
        let magnitude = self.binary(Op::And, width, bits, magnitude_mask);

        let mut result = self.low.int(0);
        let has = |bit: u32| classes.bits() >> bit & 1 != 0;
        let signs = |bit: u32| [has(bit), has(if bit < 2 { bit } else { 11 - bit })];
        let mut first = 0;
        for run in starts.chunk_by(|a, b| signs(a.0) == signs(b.0)) {
            first += run.len();
            let (start, end) = (run[0].1, starts.get(first).map_or(sign, |next| next.1));
            let (tested, origin) = match signs(run[0].0) {
                [false, false] => continue,
                [true, true] => (magnitude, start),
                [true, false] => (bits, start),
                [false, true] => (bits, sign + start),
            };
            let [origin, length] = [origin, end - start].map(|bound| self.integer_bits(width, bound));
            let distance = self.binary(Op::Sub, width, tested, origin);
            let is_inside = self.compare(IntPredicate::Ult, width, distance, length);
            result = self.low.binary(Op::Or, Ty::I32, result, is_inside);
        }
        result
    }
}
