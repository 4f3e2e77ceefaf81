//! Runs the patterns of `patterns/*.txt`, whose notation `integer.txt` explains.
//!
//! A pattern is tried by building it. If it fails halfway, what it has built is dead and goes with other dead code.

use phinery_ir::FloatFormat;
use phinery_x86::{self as x86, Bank, Cond, Size, Traits};
use smallvec::SmallVec;

use super::Lowering;
use super::vector::Lane;
use crate::low::{Ty, Value};

include!(concat!(env!("OUT_DIR"), "/patterns.rs"));

struct Entry {
    name: &'static str,
    operation: Operation,
    patterns: &'static [Pattern],
}

struct Pattern {
    domains: Domains,
    bindings: &'static [Expr],
    result: Expr,
}

enum Expr {
    Variable(usize),
    Number(i64),
    Real(f64),
    Min,
    Max,
    Bits,
    Operation(Operation, Option<Domains>, &'static [Expr]),
    Instruction(x86::Op, Option<Size>, Option<Cond>, &'static [Expr]),
}

bitflags::bitflags! {
    /// The bit of an integer's domain is its size in bytes, and the lanes' are in the order of `Lane::ALL`.
    #[derive(Clone, Copy, PartialEq)]
    struct Domains: u16 {
        const I8 = 1;
        const I16 = 1 << 1;
        const I32 = 1 << 2;
        const I64 = 1 << 3;
        const OTHER_WIDTH = 1 << 4;
        const F32 = 1 << 5;
        const F64 = 1 << 6;
        const V8 = 1 << 7;
        const V16 = 1 << 8;
        const V32 = 1 << 9;
        const V64 = 1 << 10;
        const VF32 = 1 << 11;
        const VF64 = 1 << 12;
        const INT = Self::I8.bits() | Self::I16.bits() | Self::I32.bits() | Self::I64.bits() | Self::OTHER_WIDTH.bits();
        const FLOAT = Self::F32.bits() | Self::F64.bits();
        const VINT = Self::V8.bits() | Self::V16.bits() | Self::V32.bits() | Self::V64.bits();
        const VFLOAT = Self::VF32.bits() | Self::VF64.bits();
        const ANY = Self::INT.bits() | Self::FLOAT.bits() | Self::VINT.bits() | Self::VFLOAT.bits();
    }
}

/// What an operation works on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Int(u32),
    Float(FloatFormat),
    /// One register of lanes.
    Lanes(Lane, Size),
}

impl Kind {
    /// Of the number, or of a lane.
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(width) => width,
            Self::Float(format) => format.bits(),
            Self::Lanes(lane, _) => lane.bits(),
        }
    }

    fn domain(self) -> Domains {
        match self {
            Self::Int(width @ (8 | 16 | 32 | 64)) => Domains::from_bits_retain(width as u16 / 8),
            Self::Int(_) => Domains::OTHER_WIDTH,
            Self::Float(FloatFormat::Single) => Domains::F32,
            Self::Float(FloatFormat::Double) => Domains::F64,
            Self::Float(_) => Domains::empty(),
            Self::Lanes(lane, _) => Domains::from_bits_retain(Domains::V8.bits() << lane as u16),
        }
    }

    /// Another domain, in a register of the same size.
    fn in_domain(self, domain: Domains) -> Self {
        let bit = domain.bits().trailing_zeros();
        match bit.checked_sub(Domains::V8.bits().trailing_zeros()) {
            Some(lane) => Self::Lanes(Lane::ALL[lane as usize], self.register_size()),
            None => Self::Int(8 << bit),
        }
    }

    fn register_size(self) -> Size {
        if let Self::Lanes(_, size) = self { size } else { Size::Xmm }
    }
}

impl Operation {
    pub fn from_name(name: &str) -> Option<Self> {
        TABLE.binary_search_by(|entry| entry.name.cmp(name)).ok().map(|index| TABLE[index].operation)
    }
}

/// The name of each operation that has patterns.
pub fn operation_names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(|entry| !entry.patterns.is_empty()).map(|entry| entry.name)
}

type Variables = SmallVec<[Value; 8]>;

impl Lowering<'_> {
    /// An operation that every processor can do on this kind.
    pub fn op(&mut self, operation: Operation, kind: Kind, operands: &[Value]) -> Value {
        self.try_op(operation, kind, operands).unwrap_or_else(|| panic!("no pattern for {operation:?} on {kind:?}"))
    }

    /// The same, with a constant as the second operand.
    pub fn op_with(&mut self, operation: Operation, kind: Kind, value: Value, constant: i64) -> Value {
        let constant = self.number(kind, constant);
        self.op(operation, kind, &[value, constant])
    }

    pub fn try_op(&mut self, operation: Operation, kind: Kind, operands: &[Value]) -> Option<Value> {
        let built_in = match kind {
            Kind::Int(width) => self.integer_operation(operation, width, operands),
            Kind::Lanes(lane, size) => self.simplified_lanes(operation, lane, size, operands),
            Kind::Float(_) => None,
        };
        if built_in.is_some() {
            return built_in;
        }
        if matches!(kind, Kind::Lanes(_, Size::Ymm)) && self.must_halve(operation, kind) {
            return self.in_halves(operation, kind, operands);
        }
        let mut patterns =
            TABLE[operation as usize].patterns.iter().filter(|pattern| pattern.domains.intersects(kind.domain()));
        patterns.find_map(|pattern| {
            let mut variables = Variables::from_slice(operands);
            // The operands `a` to `d` come first, and then what the pattern binds.
            variables.resize(4, Value::NONE);
            for binding in pattern.bindings {
                let value = self.evaluate(binding, kind, &variables)?;
                variables.push(value);
            }
            self.evaluate(&pattern.result, kind, &variables)
        })
    }

    /// A small number, sign-extended to the kind and in every lane. For a float it is the bits.
    pub fn number(&mut self, kind: Kind, number: i64) -> Value {
        match kind {
            Kind::Int(width) => self.integer(width, number.into()),
            Kind::Float(format) => self.uniform_lanes(Lane::of_bits(format.bits()), Size::Xmm, number as u64),
            Kind::Lanes(lane, size) => self.uniform_lanes(lane, size, number as u64),
        }
    }

    fn evaluate(&mut self, expr: &Expr, kind: Kind, variables: &Variables) -> Option<Value> {
        Some(match *expr {
            Expr::Variable(index) => variables[index],
            Expr::Number(number) => self.number(kind, number),
            Expr::Bits => self.number(kind, kind.bits().into()),
            Expr::Min | Expr::Max => {
                let top = kind.bits() - 1;
                let least = match kind {
                    Kind::Int(65..) => {
                        let one = self.number(kind, 1);
                        self.op_with(Operation::Shl, kind, one, top.into())
                    }
                    _ => self.number(kind, 1 << top),
                };
                match (expr, kind) {
                    (Expr::Min, _) => least,
                    (_, Kind::Int(65..)) => self.op(Operation::Not, kind, &[least]),
                    _ => self.number(kind, !(-1 << top)),
                }
            }
            Expr::Real(real) => match kind {
                Kind::Lanes(Lane::F32, _) => self.number(kind, (real as f32).to_bits().into()),
                Kind::Float(format) => self.real(format, real),
                _ => self.number(kind, real.to_bits() as i64),
            },
            Expr::Operation(Operation::Imm, _, &[Expr::Number(number)]) => self.low.int(number as u64),
            Expr::Operation(operation, domain, operands) => {
                let inner = domain.map_or(kind, |domain| kind.in_domain(domain));
                // A literal is of the operation's own domain.
                let kind_of = |operand: &Expr| {
                    if matches!(operand, Expr::Operation(..) | Expr::Instruction(..)) { kind } else { inner }
                };
                let operands: Option<Variables> =
                    operands.iter().map(|each| self.evaluate(each, kind_of(each), variables)).collect();
                self.try_op(operation, inner, &operands?)?
            }
            Expr::Instruction(op, size, cond, operands) => {
                self.instruction_of(op, size, cond, operands, kind, variables)?
            }
        })
    }

    fn instruction_of(
        &mut self,
        op: x86::Op,
        size: Option<Size>,
        cond: Option<Cond>,
        operands: &[Expr],
        kind: Kind,
        variables: &Variables,
    ) -> Option<Value> {
        let form = op.form();
        let size = size.unwrap_or(match kind {
            Kind::Int(width) if !form.has(Traits::SSE) => Size::holding(width / 8),
            _ => kind.register_size(),
        });
        if !form.is_available(size, self.low.features) {
            return None;
        }
        // An operation on integers must raise no flag where the function may look at those.
        let is_on_integers = matches!(kind, Kind::Lanes(lane, _) if !lane.is_float());
        if op == x86::Op::Cvttps2dq && is_on_integers && self.settings.is_strict {
            return None;
        }
        let (sources, immediate) = operands.split_at(operands.len() - usize::from(form.immediate.is_some()));
        let immediate = match *immediate {
            [Expr::Number(number)] => number,
            [Expr::Variable(index)] => self.low.constant(variables[index]).filter(|&number| number < 256)? as i64,
            _ => 0,
        };
        let sources: Variables =
            sources.iter().map(|source| self.evaluate(source, kind, variables)).collect::<Option<_>>()?;
        let is_vector = form.destination().is_some_and(|operand| operand.bank == Bank::Vector);
        Some(match (cond, kind) {
            (Some(cond), _) => self.low.flags(op, size, cond, &sources),
            (_, Kind::Float(format)) if is_vector => {
                let ty = if format == FloatFormat::Single { Ty::F32 } else { Ty::F64 };
                self.low.machine_as(ty, op, size, &sources, immediate)
            }
            _ => self.low.machine_with(op, size, &sources, immediate),
        })
    }
}
