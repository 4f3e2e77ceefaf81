//! The intrinsics that compute numbers from numbers, on scalars and on vectors.

use phinery_ir::{FloatClasses, FloatFormat, IntPredicate, Type};
use phinery_x86::{self as x86, Size};
use smallvec::SmallVec;

use super::format::is_short;
use super::library::is_maths;
use super::memory::Manner;
use super::types::scalar_kind;
use super::{Kind, Lowering, Operation, Typed, Values};
use crate::low::{Op, Value};

impl Lowering<'_> {
    /// The operation that LLVM knows by this name, if this is one that can be compiled.
    pub fn numeric(&mut self, name: &str, ty: Type, operands: &[Typed]) -> Option<Value> {
        // A funnel shift of a number with itself is a rotation.
        if let ("fshl" | "fshr", &[value, other, count]) = (name, operands)
            && value.value == other.value
        {
            return self.numeric(if name == "fshl" { "rotl" } else { "rotr" }, ty, &[value, count]);
        }
        if ty.is_vector() || operands.iter().any(|operand| operand.ty.is_vector()) {
            return self.vector_numeric(name, ty, operands);
        }
        let values: Values = operands.iter().map(|operand| operand.value).collect();
        match scalar_kind(operands.first()?.ty) {
            Kind::Float(format) => self.float_numeric(name, ty, format, operands),
            kind => self.integer_numeric(name, ty, kind.bits(), &values),
        }
    }

    fn integer_numeric(&mut self, name: &str, ty: Type, width: u32, operands: &[Value]) -> Option<Value> {
        let kind = Kind::Int(width);
        let is_signed = name.starts_with('s');
        let first = operands[0];
        let second = operands.get(1).copied().unwrap_or(Value::NONE);
        Some(match name {
            "ctpop" => self.count_ones(width, first),
            "ctlz" | "cttz" => self.count_zeros(width, first, name == "ctlz", self.low.constant(second) == Some(1)),
            "bswap" => self.reverse(Operation::Bswap, width, first),
            "bitreverse" => self.reverse(Operation::Bitreverse, width, first),
            "clmul" => self.carryless_product(width, first, second),
            "scmp" | "ucmp" => self.three_way(is_signed, width, first, second, ty.int_width()?),
            "ptrmask" => self.binary(Op::And, 64, first, second),
            "convert.from.fp16" => self.convert_float(first, FloatFormat::Half, ty.float_format()?),
            "smul.with.overflow" | "umul.with.overflow" => {
                let results = self.overflowing_product(is_signed, width, first, second);
                self.low.tuple(&results)
            }
            "sadd.with.overflow" | "uadd.with.overflow" | "ssub.with.overflow" | "usub.with.overflow" => {
                let (arithmetic, overflow) = match &name[..4] {
                    "sadd" => (Op::Add, Operation::SaddOverflow),
                    "uadd" => (Op::Add, Operation::UaddOverflow),
                    "ssub" => (Op::Sub, Operation::SsubOverflow),
                    _ => (Op::Sub, Operation::UsubOverflow),
                };
                let results = [self.binary(arithmetic, width, first, second), self.op(overflow, kind, operands)];
                self.low.tuple(&results)
            }
            _ if name[1..].starts_with("mul.fix") || name[1..].starts_with("div.fix") => {
                self.fixed_point(name, width, operands)?
            }
            "abs" | "smax" | "smin" | "umax" | "umin" | "fshl" | "fshr" | "rotl" | "rotr" | "sadd.sat" | "uadd.sat"
            | "ssub.sat" | "usub.sat" | "sshl.sat" | "ushl.sat" => self.op(Operation::from_name(name)?, kind, operands),
            _ => return None,
        })
    }

    /// It is computed exactly in more than twice the width, and rounded down.
    fn fixed_point(&mut self, name: &str, width: u32, operands: &[Value]) -> Option<Value> {
        let is_signed = name.starts_with('s');
        let scale = self.low.constant(operands[2])? as i64;
        let wide = 2 * width + 2;
        let kind = Kind::Int(wide);
        let [left, right] = [operands[0], operands[1]].map(|operand| self.extend(operand, width, wide, is_signed));
        let mut result = if name[1..].starts_with("mul") {
            let product = self.binary(Op::Mul, wide, left, right);
            self.binary_with(Op::AShr, wide, product, scale)
        } else {
            let scaled = self.binary_with(Op::Shl, wide, left, scale);
            let quotient = self.divide(phinery_ir::Opcode::SDiv, phinery_ir::Flags::NONE, kind, scaled, right)?;
            let back = self.binary(Op::Mul, wide, quotient, right);
            let signs = self.binary(Op::Xor, wide, scaled, right);
            let is_inexact = self.compare(IntPredicate::Ne, wide, back, scaled);
            let is_negative = self.compare_with(IntPredicate::Slt, wide, signs, 0);
            let rounded_up = self.binary(Op::And, 1, is_inexact, is_negative);
            let correction = self.resize(rounded_up, 1, wide);
            self.binary(Op::Sub, wide, quotient, correction)
        };
        if name.ends_with(".sat") {
            let digits = width - u32::from(is_signed);
            let most = self.low_ones(wide, digits);
            let least = if is_signed { self.op(Operation::Not, kind, &[most]) } else { self.number(kind, 0) };
            result = self.op(Operation::Smin, kind, &[result, most]);
            result = self.op(Operation::Smax, kind, &[result, least]);
        }
        Some(self.resize(result, wide, width))
    }

    fn float_numeric(&mut self, name: &str, ty: Type, format: FloatFormat, operands: &[Typed]) -> Option<Value> {
        let first = operands[0].value;
        let values: Values = operands.iter().map(|operand| operand.value).collect();
        Some(match name {
            "is.fpclass" => self.is_in_classes(
                first,
                format,
                FloatClasses::from_bits_truncate(self.low.constant(values[1])? as u16),
            ),
            "fptosi.sat" | "fptoui.sat" => {
                self.saturating_float_to_int(first, format, ty.int_width()?, name == "fptosi.sat")
            }
            "convert.to.fp16" => self.convert_float(first, format, FloatFormat::Half),
            "sincos" => {
                let results = ["sin", "cos"].map(|name| self.float_arithmetic(name, None, format, &values));
                self.low.tuple(&results)
            }
            "lround" | "llround" | "lrint" | "llrint" | "powi" | "ldexp" | "frexp" | "modf" if is_short(format) => {
                self.by_way_of_float(name, ty, format, operands)?
            }
            "lrint" | "llrint" if matches!(format, FloatFormat::Single | FloatFormat::Double) => {
                let op = if format == FloatFormat::Single { x86::Op::Cvtss2si } else { x86::Op::Cvtsd2si };
                let rounded = self.low.machine(op, Size::Qword, &[first]);
                self.sign_extend(rounded, 64, ty.int_width()?)
            }
            "lround" | "llround" | "lrint" | "llrint" => {
                let rounded = self.call_maths_with(name, format, Type::I64, operands);
                self.sign_extend(rounded, 64, ty.int_width()?)
            }
            "powi" if let Some(power) = self.power_by_squaring(format, first, operands[1]) => power,
            "powi" | "ldexp" => {
                let exponent = Typed::new(Type::I32, self.clamp_to_int(operands[1]));
                self.call_maths_with(name, format, ty, &[operands[0], exponent])
            }
            "frexp" | "modf" => {
                let second_ty = self.cx.member_type(ty, 1)?;
                let stored_ty = if name == "frexp" { Type::I32 } else { second_ty };
                let place = self.scratch_slot_for(stored_ty);
                let pointer = Typed::new(Type::PTR, self.address_of(place));
                let fraction = self.call_maths_with(name, format, operands[0].ty, &[operands[0], pointer]);
                let mut second = self.load(stored_ty, place, Manner::default());
                if let Some(width) = second_ty.int_width() {
                    second = self.sign_extend(second, 32, width);
                }
                self.low.tuple(&[fraction, second])
            }
            // Against a number that is no NaN, the machine's own rule gives what is asked.
            "minnum" | "maxnum" if self.is_ordinary_constant(values[1], format) && !self.low.is_strict => self.op(
                if name == "minnum" { Operation::Less } else { Operation::Greater },
                Kind::Float(format),
                &values,
            ),
            "fadd" | "fsub" | "fmul" | "fabs" | "copysign" | "canonicalize" | "fmuladd" => {
                self.float_arithmetic(name, Operation::from_name(name), format, &values)
            }
            _ if is_maths(name) => self.float_arithmetic(name, Operation::from_name(name), format, &values),
            _ => return None,
        })
    }

    fn is_ordinary_constant(&self, value: Value, format: FloatFormat) -> bool {
        self.low.as_bytes(value).is_some_and(|bytes| match format {
            FloatFormat::Single => bytes.first_chunk().is_some_and(|&bytes| !f32::from_le_bytes(bytes).is_nan()),
            FloatFormat::Double => bytes.first_chunk().is_some_and(|&bytes| !f64::from_le_bytes(bytes).is_nan()),
            _ => false,
        })
    }

    /// The same operation on `float`, with each result of that type rounded back.
    fn by_way_of_float(&mut self, name: &str, ty: Type, format: FloatFormat, operands: &[Typed]) -> Option<Value> {
        let short = operands[0].ty;
        let widened = |ty| if ty == short { Type::FLOAT } else { ty };
        let mut wide_operands = SmallVec::<[Typed; 2]>::from_slice(operands);
        wide_operands[0] = Typed::new(Type::FLOAT, self.convert_float(operands[0].value, format, FloatFormat::Single));
        let types: SmallVec<[Type; 2]> =
            if ty.is_struct() { self.member_types(ty).collect() } else { smallvec::smallvec![ty] };
        let wide_ty = if ty.is_struct() {
            self.cx.struct_type(&[widened(types[0]), widened(types[1])], false)
        } else {
            widened(ty)
        };
        let wide = self.numeric(name, wide_ty, &wide_operands)?;
        let members = if ty.is_struct() { self.low.untuple(wide) } else { smallvec::smallvec![wide] };
        let narrow =
            |(&ty, value)| if ty == short { self.convert_float(value, FloatFormat::Single, format) } else { value };
        let members: Values = types.iter().zip(members).map(narrow).collect();
        Some(if ty.is_struct() { self.low.tuple(&members) } else { members[0] })
    }

    fn clamp_to_int(&mut self, exponent: Typed) -> Value {
        let width = scalar_kind(exponent.ty).bits();
        let mut value = exponent.value;
        if width > 32 {
            value = self.op_with(Operation::Smin, Kind::Int(width), value, i32::MAX.into());
            value = self.op_with(Operation::Smax, Kind::Int(width), value, i32::MIN.into());
        }
        self.sign_extend(value, width, 32)
    }

    /// The same products, in the same order, as the runtime's function makes.
    fn power_by_squaring(&mut self, format: FloatFormat, base: Value, exponent: Typed) -> Option<Value> {
        let exponent =
            self.low.constant(exponent.value).filter(|_| exponent.ty == Type::I32 && !self.low.is_strict)? as i32;
        let mut power = None;
        let mut square = base;
        let mut bits = exponent.unsigned_abs();
        while bits != 0 {
            let mut times = |left, right| self.float_arithmetic("fmul", Some(Operation::Fmul), format, &[left, right]);
            if bits & 1 != 0 {
                power = Some(power.map_or(square, |power| times(power, square)));
            }
            bits >>= 1;
            if bits != 0 {
                square = times(square, square);
            }
        }
        let one = self.real(format, 1.0);
        let power = power.unwrap_or(one);
        Some(if exponent < 0 {
            self.float_arithmetic("fdiv", Some(Operation::Fdiv), format, &[one, power])
        } else {
            power
        })
    }
}
