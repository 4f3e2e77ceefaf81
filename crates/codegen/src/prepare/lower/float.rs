//! Arithmetic on floats of every format.
//!
//! `float` and `double` have patterns. `x86_fp80` goes through the x87 stack, which is empty again after each operation.
//! `fp128` goes to the compiler's runtime. `half` and `bfloat` are computed as `float` and rounded back: that has more than
//! twice their precision, so the second rounding changes nothing (Figueroa, "When is double rounding innocuous?", 1995).

use phinery_ir::{FloatClasses, FloatFormat, FloatPredicate, Type};
use phinery_x86 as x86;

use super::format::is_short;
use super::{Kind, Lowering, Operation, Typed, Values};
use crate::low::{Node, Op, Ty, Value};

impl Lowering<'_> {
    /// An x87 instruction that takes `operand` from memory, if there is one.
    pub fn x87(&mut self, op: x86::Op, operand: Option<Value>) {
        self.low.append(Node::new(Op::X87(op), Ty::Void, operand.as_slice()));
    }

    /// An x87 instruction that pops its result into memory.
    pub fn x87_result(&mut self, op: x86::Op, ty: Ty) -> Value {
        self.low.append(Node::new(Op::X87(op), ty, &[]))
    }

    /// Pushes a `float`, a `double` or an `x86_fp80`, by the type of its register.
    pub fn x87_push(&mut self, ty: Ty, value: Value) {
        let op = match ty {
            Ty::F32 => x86::Op::FldS,
            Ty::F64 => x86::Op::FldD,
            _ => x86::Op::Fld,
        };
        self.x87(op, Some(value));
    }

    /// Pops the top of the stack, rounded to one of those.
    pub fn x87_pop(&mut self, ty: Ty) -> Value {
        let op = match ty {
            Ty::F32 => x86::Op::FstpS,
            Ty::F64 => x86::Op::FstpD,
            _ => x86::Op::Fstp,
        };
        self.x87_result(op, ty)
    }

    /// `a * b + c` for short floats as doubles, rounded to odd so that rounding it again is right (Boldo and Melquiond, 2008).
    /// The product is exact, and Knuth's two-sum gives the error of the sum.
    fn fused_to_odd(&mut self, operands: &[Value]) -> Value {
        use Operation::{Fadd, Fmul, Fsub};
        let kind = Kind::Float(FloatFormat::Double);
        let product = self.op(Fmul, kind, &operands[..2]);
        let sum = self.op(Fadd, kind, &[product, operands[2]]);
        let mut minuend = sum;
        if self.low.is_strict {
            // A difference of infinities would raise the invalid flag, which a quiet NaN does not.
            let is_infinite = self.is_in_classes(sum, FloatFormat::Double, FloatClasses::INF);
            let quiet_nan = self.float_constant(FloatFormat::Double, 0x7ff8 << 48);
            minuend = self.low.select(Ty::F64, is_infinite, quiet_nan, sum);
        }
        let mut op = |operation, left, right| self.op(operation, kind, &[left, right]);
        let from_addend = op(Fsub, minuend, product);
        let from_product = op(Fsub, minuend, from_addend);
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
}
