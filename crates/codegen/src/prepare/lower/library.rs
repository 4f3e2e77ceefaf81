//! Calls that the code generator makes to the C library and the compiler's runtime, and calls to the library that it
//! expands itself.

use phinery_ir::{Attr, FloatFormat, FloatPredicate, Inst, IntPredicate, Opcode, Type};
use phinery_x86::Size;
use smallvec::SmallVec;

use super::calls::{Argument, Request, Target};
use super::types::float_ty;
use super::vector::Lane;
use super::{Kind, Lowering, Operation, Typed};
use crate::anchor::Symbol;
use crate::low::{Op, Ty, Value};

macro_rules! in_four_formats {
    ($($name:literal $function:literal,)*) => {
        &[$(($name, [concat!($function, "f"), $function, concat!($function, "l"), concat!($function, "f128")])),*]
    };
}

/// LLVM's name for an operation, and the functions for `float`, `double`, `x86_fp80` and `fp128`.
const MATHS: &[(&str, [&str; 4])] = in_four_formats! {
    "frem" "fmod", "sqrt" "sqrt", "fma" "fma", "minnum" "fmin", "maxnum" "fmax", "minimum" "fminimum", "maximum" "fmaximum",
    "minimumnum" "fminimum_num", "maximumnum" "fmaximum_num", "floor" "floor", "ceil" "ceil", "trunc" "trunc",
    "round" "round", "roundeven" "roundeven", "rint" "rint", "nearbyint" "nearbyint", "lround" "lround",
    "llround" "llround", "lrint" "lrint", "llrint" "llrint", "pow" "pow", "exp" "exp", "exp2" "exp2", "exp10" "exp10",
    "log" "log", "log2" "log2", "log10" "log10", "sin" "sin", "cos" "cos", "tan" "tan", "asin" "asin", "acos" "acos",
    "atan" "atan", "atan2" "atan2", "sinh" "sinh", "cosh" "cosh", "tanh" "tanh", "ldexp" "ldexp", "frexp" "frexp",
    "modf" "modf",
};

const RUNTIME: &[(&str, [&str; 4])] = &[
    ("fadd", ["__addtf3"; 4]),
    ("fsub", ["__subtf3"; 4]),
    ("fmul", ["__multf3"; 4]),
    ("fdiv", ["__divtf3"; 4]),
    ("powi", ["__powisf2", "__powidf2", "__powixf2", "__powitf2"]),
];

/// A comparison of memory that needs more pairs of loads than this stays a call.
const MAX_COMPARED_PARTS: u64 = 4;

pub fn is_maths(name: &str) -> bool {
    MATHS.iter().any(|(known, _)| *known == name)
}

/// Is it one of the C library's functions that an operation may become?
pub fn is_maths_function(name: &str) -> bool {
    MATHS.iter().any(|(_, functions)| functions.contains(&name))
}

impl Lowering<'_> {
    pub fn call_library(&mut self, name: &'static str, result: Type, operands: &[Typed]) -> Value {
        self.call_library_at(name, result, operands, false)
    }

    pub fn call_library_at(&mut self, name: &'static str, result: Type, operands: &[Typed], is_tail: bool) -> Value {
        let arguments = operands.iter().map(|&value| Argument::plain(value)).collect();
        let request = Request { is_tail, ..Request::new(Target::Symbol(Symbol::Library(name)), result, arguments) };
        // Whatever moves the arguments is no constrained operation.
        let was_strict = std::mem::take(&mut self.low.is_strict);
        let value = self.call(request);
        self.low.is_strict = was_strict;
        value
    }

    pub fn call_maths(&mut self, name: &str, format: FloatFormat, operands: &[Value]) -> Value {
        let ty = Type::float(format);
        let operands: SmallVec<[Typed; 3]> = operands.iter().map(|&operand| Typed::new(ty, operand)).collect();
        self.call_maths_with(name, format, ty, &operands)
    }

    pub fn call_maths_with(&mut self, name: &str, format: FloatFormat, result: Type, operands: &[Typed]) -> Value {
        let (_, functions) =
            MATHS.iter().chain(RUNTIME).find(|(known, _)| *known == name).expect("a function of the library");
        self.call_library(functions[format as usize - FloatFormat::Single as usize], result, operands)
    }

    /// The value of a call to a function of the C library that a few instructions can stand for.
    pub fn expand_library_call(&mut self, inst: Inst, call: &phinery_analysis::Call<'_>) -> Option<Value> {
        let callee = call.callee.filter(|&callee| self.module.global(callee).is_declaration())?;
        let name = self.module.name(callee);
        if !matches!(name, b"memcmp" | b"bcmp" | b"sqrt" | b"sqrtf")
            || call.has(Attr::NoBuiltin)
            || call.has(Attr::StrictFp)
        {
            return None;
        }
        if !self.settings.optimizes || self.settings.forbids_builtin(name) {
            return None;
        }
        let signature = self.cx.signature(call.site.signature);
        match (name, &*signature.params, signature.result) {
            (b"sqrt", [Type::DOUBLE], Type::DOUBLE) | (b"sqrtf", [Type::FLOAT], Type::FLOAT) => {
                Some(self.square_root(inst))
            }
            (b"bcmp", [Type::PTR, Type::PTR, Type::I64], Type::I32) => self.memory_differs(inst),
            (b"memcmp", [Type::PTR, Type::PTR, Type::I64], Type::I32) if self.is_only_tested(inst) => {
                self.memory_differs(inst)
            }
            _ => None,
        }
    }

    /// The library is needed only to set `errno`, for a negative number.
    fn square_root(&mut self, call: Inst) -> Value {
        let operand = self.typed(self.body.call_args(self.cx, call)[0]);
        let format = operand.ty.float_format().expect("a float");
        let zero = self.real(format, 0.0);
        let root = self.op(Operation::Sqrt, Kind::Float(format), &[operand.value]);
        let is_negative = self.float_compare(FloatPredicate::Ult, operand, zero, false);
        let slow = |lowering: &mut Self| smallvec::smallvec![lowering.call_maths("sqrt", format, &[operand.value])];
        self.when(is_negative, 0.001, &[(float_ty(format), root)], slow)[0]
    }

    /// Is the result only compared with zero for equality, and at once?
    fn is_only_tested(&self, call: Inst) -> bool {
        let next = &self.body[self.body.insts(self.block)[self.position + 1]];
        let tests = next.op == Opcode::ICmp && next.int_predicate().is_equality() && next.first() == call.value();
        tests && self.body.as_int(next.second()) == Some(0) && self.has_one_use(call)
    }

    /// 1 if the memory that a call compares differs, and else 0.
    fn memory_differs(&mut self, call: Inst) -> Option<Value> {
        let &[left, right, length] = self.body.call_args(self.cx, call) else { return None };
        let length = u64::try_from(self.body.as_int(length)?).ok().filter(|&length| length > 0)?;
        let widest = if self.settings.avoids_vectors { Size::Qword } else { Size::Xmm };
        let part = (1_u64 << length.ilog2()).min(widest.bytes().into());
        if length > part * MAX_COMPARED_PARTS {
            return None;
        }
        let size = Size::holding(part as u32);
        let kind = if size.is_vector() { Kind::Lanes(Lane::I8, size) } else { Kind::Int(size.bits()) };
        let places = [left, right].map(|pointer| self.place_of(pointer));
        // The last part overlaps the one before it.
        let offsets = (0..length.div_ceil(part)).map(|index| (index * part).min(length - part));
        let pairs: SmallVec<[[Value; 2]; 4]> = offsets
            .map(|offset| places.map(|place| self.low.load(Ty::of_size(size), size, place.plus(offset))))
            .collect();
        let (each, all) =
            if size.is_vector() { (Operation::Eq, Operation::And) } else { (Operation::Xor, Operation::Or) };
        let differs = match pairs[..] {
            [[left, right]] if !size.is_vector() => self.compare(IntPredicate::Ne, size.bits(), left, right),
            _ => {
                let parts: SmallVec<[Value; 4]> = pairs.iter().map(|pair| self.op(each, kind, pair)).collect();
                let whole = parts.into_iter().reduce(|whole, part| self.op(all, kind, &[whole, part]))?;
                if size.is_vector() {
                    let equal_bytes = self.op(Operation::SignBits, kind, &[whole]);
                    self.compare_with(IntPredicate::Ne, 32, equal_bytes, 0xffff)
                } else {
                    self.compare_with(IntPredicate::Ne, size.bits(), whole, 0)
                }
            }
        };
        Some(self.low.with_constant(Op::And, Ty::I32, differs, 1))
    }
}
