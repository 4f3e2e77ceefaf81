//! The types at which a rule applies.

use std::fmt;

use phinery_ir::{FloatFormat, Intrinsic, Opcode, Type};
use phinery_rules::{Condition, Operation, Rule, Term, TermKind, TypeClass};
use phinery_semantics::domain::Format;

use super::worlds::World;

const FORMATS: [FloatFormat; 6] = [
    FloatFormat::Half,
    FloatFormat::BFloat,
    FloatFormat::Single,
    FloatFormat::Double,
    FloatFormat::X87,
    FloatFormat::Quad,
];

/// A type for each of a rule's type variables, and the circumstances in which it fires.
#[derive(Clone)]
pub struct Typing {
    types: Vec<Type>,
    pub(super) world: World,
}

/// The bits of a number, or of an address.
pub fn bits(ty: Type) -> u32 {
    ty.int_width().or(ty.float_format().map(FloatFormat::bits)).unwrap_or(64)
}

impl Typing {
    pub fn of(&self, term: &Term) -> Type {
        self.types[term.ty]
    }

    pub(super) fn width_of(&self, variable: usize) -> u32 {
        bits(self.types[variable])
    }

    pub(super) fn in_world(&self, world: World) -> Self {
        Self { types: self.types.clone(), world }
    }

    /// The bits of the widest type that the rule leaves open.
    pub(super) fn widest(&self, rule: &Rule) -> u32 {
        let open = self
            .types
            .iter()
            .zip(&rule.types)
            .filter(|(_, class)| !matches!(class, TypeClass::Offset | TypeClass::Pointer));
        open.map(|(&ty, _)| bits(ty)).max().unwrap_or(0)
    }

    /// Would the verifier accept each instruction of `term`?
    pub fn is_valid(&self, term: &Term) -> bool {
        term.instructions().into_iter().all(|instruction| {
            let from = bits(self.of(&instruction.operands()[0]));
            let to = bits(self.of(instruction));
            let TermKind::Apply { operation, .. } = instruction.kind else { return true };
            match operation {
                Operation::Plain(Opcode::Trunc | Opcode::FpTrunc) => from > to,
                Operation::Plain(Opcode::ZExt | Opcode::SExt | Opcode::FpExt) => from < to,
                Operation::Call(Intrinsic::BSwap) => to.is_multiple_of(16),
                Operation::Call(Intrinsic::SCmp | Intrinsic::UCmp) => to >= 2,
                _ => true,
            }
        })
    }
}

impl fmt::Display for Typing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.types.iter().map(|ty| format!("{ty:?}")).collect::<Vec<_>>().join(", "))?;
        self.world.fmt(f)
    }
}

/// Every way to type the pattern with integers of these widths and the IEEE formats. What holds for
/// integers holds for the other types that a rule only compares or passes on.
pub fn typings(rule: &Rule, widths: &[u32]) -> Vec<Typing> {
    let all = rule.types.iter().fold(vec![Vec::new()], |prefixes, class| {
        let types: Vec<Type> = match class {
            TypeClass::Bool => vec![Type::I1],
            TypeClass::Offset => vec![Type::I64],
            TypeClass::Pointer => vec![Type::PTR],
            TypeClass::Float => FORMATS.map(Type::float).into(),
            TypeClass::Int | TypeClass::IntOrPointer | TypeClass::Any => {
                widths.iter().map(|&width| Type::int(width)).collect()
            }
        };
        prefixes.iter().flat_map(|prefix| types.iter().map(move |&ty| [&prefix[..], &[ty]].concat())).collect()
    });
    let meets = |typing: &Typing, condition: &Condition| match condition {
        Condition::Narrower(a, b) => bits(typing.of(a)) < bits(typing.of(b)),
        Condition::Fits(a, b) => {
            Format::of(typing.of(b)).is_some_and(|format| bits(typing.of(a)) <= format.fraction_width() + 1)
        }
        _ => true,
    };
    let applies = |typing: &Typing| {
        typing.is_valid(&rule.pattern) && rule.conditions.iter().all(|condition| meets(typing, condition))
    };
    all.into_iter().map(|types| Typing { types, world: World::default() }).filter(applies).collect()
}
