//! What the generated matchers may ask and do. Each question is one condition or one form of the rule language.

use phinery_analysis::Facts;
use phinery_ir::{
    Constraint, Flags, FloatFormat, FloatPredicate, IntPredicate, Intrinsic, Opcode, Row, Type, Value, low_bits,
};
use phinery_rules::Operation;

use super::walk::Simplifier;

pub(super) mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

/// How many operations are looked through for the bits of a value that is too wide for facts.
const MAX_WIDE_DEPTH: u32 = 3;

/// What a condition speaks of.
#[derive(Clone, Copy)]
enum Subject {
    Value(Value),
    Number(u128),
}

/// The low half of an operand that is a number, for a quick first test against literals.
#[derive(Clone, Copy)]
struct LowBits {
    bits: u64,
    mask: u64,
}

impl LowBits {
    #[inline(always)]
    fn may_be(self, literal: i128) -> bool {
        literal as u64 & self.mask == self.bits
    }
}

/// The walk, and the root's constraint if it has one.
pub(super) struct Matcher<'s, 'a>(pub &'s mut Simplifier<'a>, pub Option<Constraint>);

impl Simplifier<'_> {
    #[inline]
    pub(super) fn apply_rules(&mut self, row: &Row) -> Option<Value> {
        let mut matcher = Matcher(self, None);
        let operands = matcher.operands_of(row)?;
        generated::rewrite(&mut matcher, row, operands)
    }
}

#[inline]
fn padded(operands: &[Value], filler: Value) -> [Value; 3] {
    let at = |index: usize| operands.get(index).copied().unwrap_or(filler);
    [at(0), at(1), at(2)]
}

#[inline]
fn is_narrow_int(ty: Type) -> bool {
    ty.int_width().is_some_and(|width| width <= 128)
}

/// A pointer counts as 64 bits: it is only ever compared with zero.
#[inline]
fn bits(ty: Type) -> u32 {
    ty.int_width().or(ty.float_format().map(FloatFormat::bits)).unwrap_or(64)
}

#[inline]
fn literal(ty: Type, number: i128) -> u128 {
    number as u128 & low_bits(bits(ty))
}

#[inline]
fn signed_min(ty: Type) -> u128 {
    1 << (bits(ty) - 1)
}

#[inline]
fn width_as(of: Type, ty: Type) -> Option<u128> {
    Some(bits(of).into()).filter(|&width| width <= low_bits(bits(ty)))
}

#[inline(never)]
fn compute(operation: Operation, flags: Flags, ty: Type, operands: &[(Type, u128)]) -> Option<u128> {
    let mut numbers = [(0, 0); 3];
    numbers.iter_mut().zip(operands).for_each(|(number, &(ty, value))| *number = (bits(ty), value));
    phinery_semantics::evaluate_int(&operation.row(ty).with_flags(flags), &numbers[..operands.len()])
}

impl Matcher<'_, '_> {
    #[inline]
    fn op(&self, value: Value) -> Opcode {
        match self.0.body.op(value) {
            Opcode::Call if self.1.is_some() => self.constrained_op(value),
            op => op,
        }
    }

    #[inline(never)]
    fn ty(&self, value: Value) -> Type {
        self.0.body.ty(value)
    }

    #[inline]
    pub(super) fn operation(&self, row: &Row) -> Operation {
        match row.op {
            Opcode::ICmp => Operation::ICmp(row.int_predicate()),
            Opcode::FCmp => Operation::FCmp(row.float_predicate()),
            Opcode::Call => Operation::Call(row.intrinsic()),
            Opcode::Gep
                if row.element_type() == Type::I8 && row.inline_operands().is_some_and(|all| all.len() == 2) =>
            {
                Operation::PtrAdd
            }
            Opcode::ExtractValue => match (self.0.body[row.first()].intrinsic(), row.single_index()) {
                (intrinsic, Some(0)) => Operation::Wrapped(intrinsic),
                (intrinsic, _) => Operation::Overflows(intrinsic),
            },
            op => Operation::Plain(op),
        }
    }

    /// The operands as the rule language sees them.
    #[inline]
    fn operands_of(&self, row: &Row) -> Option<[Value; 3]> {
        let body = &*self.0.body;
        let call = if row.op == Opcode::ExtractValue { &body[row.first()] } else { row };
        let operands = match call.op {
            // Under `strictfp` an intrinsic keeps its attributes, and is not the operation that rules speak of.
            Opcode::Call if call.intrinsic().is_pure() && self.0.is_plain_call(call) => &body.operands_of(call)[1..],
            Opcode::Call => return None,
            _ => row.inline_operands()?,
        };
        let first = *operands.first()?;
        Some(padded(operands, first))
    }

    #[inline(never)]
    fn operands(&self, value: Value, operation: Operation, flags: Flags) -> Option<[Value; 3]> {
        let row = &self.0.body[value];
        match operation {
            Operation::Plain(op) if row.op == op && row.flags.contains(flags) => {
                let operands = row.inline_operands()?;
                Some(padded(operands, value))
            }
            _ if self.1.is_some() && row.intrinsic() == Intrinsic::Unknown => {
                self.constrained_operands(value, operation, flags)
            }
            Operation::Plain(_) => None,
            _ => self.other_operands(row, operation, flags),
        }
    }

    fn other_operands(&self, row: &Row, operation: Operation, flags: Flags) -> Option<[Value; 3]> {
        if self.operation(row) == operation && row.flags.contains(flags) { self.operands_of(row) } else { None }
    }

    #[inline(never)]
    fn int(&self, value: Value) -> Option<u128> {
        self.0.body.as_int(value)
    }

    #[inline]
    fn low_bits(&self, value: Value) -> LowBits {
        let row = &self.0.body[value];
        match row.op {
            Opcode::Int => LowBits { bits: row.bits() as u64, mask: u64::MAX >> (64 - bits(row.ty).min(64)) },
            Opcode::Null => LowBits { bits: 0, mask: u64::MAX },
            _ => LowBits { bits: 1, mask: 0 },
        }
    }

    #[inline(never)]
    fn is_literal(&self, value: Value, number: i128) -> bool {
        let row = &self.0.body[value];
        row.as_int().map_or(number == 0 && row.op == Opcode::Null, |bits| bits == literal(row.ty, number))
    }

    fn has_64_bit_pointers(&self) -> bool {
        let layout = &self.0.cx.layout;
        layout.pointer_width(0) == 64 && layout.index_width(0) == 64 && !self.0.null_is_valid
    }

    fn is_legal(&self, ty: Type) -> bool {
        matches!(bits(ty), 1 | 8 | 16 | 32) || self.0.cx.layout.is_legal_int(bits(ty))
    }

    fn is_defined(&self, value: Value) -> bool {
        self.0.is_defined(value)
    }

    /// How many of these would be dead once the root is.
    #[inline(never)]
    fn dying(&self, values: &[Value]) -> usize {
        values.iter().filter(|&&value| self.0.has_one_use(value)).count()
    }

    fn facts(&self, width: u32, subject: Subject) -> Option<Facts> {
        match subject {
            Subject::Value(value) => self.0.facts(value),
            Subject::Number(number) => (width <= Facts::MAX_WIDTH).then(|| Facts::constant(width, number as u64)),
        }
    }

    #[inline(never)]
    fn knows(&self, predicate: IntPredicate, ty: Type, left: Subject, right: Subject) -> bool {
        match (left, right) {
            (Subject::Number(a), Subject::Number(b)) => {
                compute(Operation::ICmp(predicate), Flags::NONE, Type::I1, &[(ty, a), (ty, b)]) == Some(1)
            }
            (Subject::Value(a), Subject::Value(b)) => self.0.known.decide(self.0.body, predicate, a, b) == Some(true),
            _ => self.0.known.width(ty).is_some_and(|width| {
                self.facts(width, left).zip(self.facts(width, right)).and_then(|(a, b)| a.compare(predicate, &b))
                    == Some(true)
            }),
        }
    }

    /// The bits that may be set. Values too wide for facts are looked at `depth` operations deep.
    fn possible_ones(&self, subject: Subject, depth: u32) -> u128 {
        let value = match subject {
            Subject::Number(number) => return number,
            Subject::Value(value) => value,
        };
        if let Some(facts) = self.0.facts(value) {
            return facts.possible_ones().into();
        }
        let row = &self.0.body[value];
        let all = low_bits(bits(row.ty).min(128));
        let of = |operand| self.possible_ones(Subject::Value(operand), depth - 1);
        match row.op {
            Opcode::Int => row.bits(),
            _ if depth == 0 => all,
            Opcode::ZExt => of(row.first()),
            Opcode::And => of(row.first()) & of(row.second()),
            Opcode::Or => of(row.first()) | of(row.second()),
            Opcode::Shl if let Some(shift @ ..128) = self.int(row.second()) => of(row.first()) << shift & all,
            _ => all,
        }
    }

    #[inline(never)]
    fn are_disjoint(&self, a: Subject, b: Subject) -> bool {
        self.possible_ones(a, MAX_WIDE_DEPTH) & self.possible_ones(b, MAX_WIDE_DEPTH) == 0
    }

    fn is_power_of_two(&self, subject: Subject) -> bool {
        match subject {
            Subject::Number(number) => number.is_power_of_two(),
            Subject::Value(value) => {
                let row = &self.0.body[value];
                row.op == Opcode::Shl && self.is_literal(row.first(), 1)
            }
        }
    }

    #[inline(never)]
    fn number(&mut self, ty: Type, bits: u128) -> Value {
        if ty.is_int() { self.0.body.int(ty, bits) } else { self.0.body.zero(self.0.cx, ty) }
    }

    fn poison(&mut self, ty: Type) -> Value {
        self.0.body.poison(ty)
    }

    #[inline(never)]
    pub(super) fn build(&mut self, operation: Operation, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let this = &mut *self.0;
        let row = match operation {
            Operation::Call(intrinsic) => this.intrinsics.call(this.program.module, this.body, intrinsic, ty, operands),
            Operation::Wrapped(_) | Operation::Overflows(_) => {
                unreachable!("no result weighs little enough to have one")
            }
            _ => this.body.with_operands(operation.row(ty), operands),
        };
        this.emit(row.with_flags(flags))
    }
}
