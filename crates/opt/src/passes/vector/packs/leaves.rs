//! The vectors at which a tree of operations stops: how each is made, and what that costs.

use phinery_analysis::VectorUnit;
use phinery_ir::{Align, Body, ConstKind, Inst, Opcode, Type, Value};

use crate::passes::vector::lanes::{Builder, Id};

/// Where the lanes of a `Leaf::Picked` come from.
#[derive(Clone)]
pub enum Source {
    /// So many elements, from `lead` bytes past `pointer`.
    Memory { pointer: Value, lead: i64, len: u32, align: Align },
    /// Vectors of the function, all of one type.
    Vectors(Vec<Value>),
    /// A number, from its lowest bits up.
    Number(Value),
    /// The node's operands, each of which has so many lanes.
    Operands(u32),
}

#[derive(Clone)]
pub enum Leaf {
    /// Each lane is inserted by itself.
    Gathered(Vec<Value>),
    Numbers(Vec<u128>),
    Picked {
        source: Source,
        picks: Vec<u32>,
    },
    /// A phi in the block of this one, with a node for each edge.
    Phi {
        like: Inst,
        inputs: Vec<Id>,
    },
}

impl Leaf {
    /// The values of the function that it reads.
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Gathered(values) | Self::Picked { source: Source::Vectors(values), .. } => values,
            Self::Picked { source: Source::Memory { pointer: value, .. } | Source::Number(value), .. } => {
                std::slice::from_ref(value)
            }
            _ => &[],
        }
    }

    /// How many lanes its operands have, if that differs from its own.
    pub fn operand_lanes(&self) -> Option<u32> {
        if let Self::Picked { source: Source::Operands(lanes), .. } = *self { Some(lanes) } else { None }
    }

    /// Its lanes have `bits` each.
    pub fn cost(&self, body: &Body, target: &VectorUnit, bits: u32) -> u32 {
        let (source, picks) = match self {
            Self::Gathered(values) => return gather_cost(body, target, values, bits),
            Self::Picked { source, picks } => (source, picks),
            Self::Numbers(_) => return 1,
            Self::Phi { .. } => return 0,
        };
        let lanes = picks.len() as u32;
        let per_register = match *source {
            Source::Operands(lanes) => lanes.min(target.bits / bits),
            _ => target.bits / bits,
        };
        let mut registers: Vec<u32> = picks.iter().map(|pick| pick / per_register).collect();
        registers.sort_unstable();
        registers.dedup();
        let registers = registers.len() as u32;
        let is_in_order = picks[0] % per_register == 0 && picks.iter().copied().eq(picks[0]..picks[0] + lanes);
        let shuffles = match is_in_order {
            true => registers - target.registers(bits, lanes).min(registers),
            false => target.shuffle_cost(bits, lanes, registers),
        };
        match source {
            Source::Memory { .. } => shuffles + registers,
            Source::Number(number) => shuffles + u32::from(body.op(*number) != Opcode::Load),
            _ => shuffles,
        }
    }

    /// It must not be a phi.
    pub fn emit(&self, builder: &mut Builder<'_, '_>, lane: Type, operands: &[Value]) -> Value {
        match self {
            Self::Gathered(values) => gather(builder, lane, values),
            Self::Numbers(numbers) => builder.ints(lane, numbers.iter().copied()),
            Self::Picked { source, picks } => {
                let sources = match *source {
                    Source::Memory { pointer, lead, len, align } => {
                        let address = builder.offset_by(pointer, lead);
                        vec![builder.load(builder.vector_type(lane, len), address, align, None)]
                    }
                    Source::Vectors(ref vectors) => vectors.clone(),
                    Source::Number(number) => {
                        let [whole, part] = [builder.ty(number), lane].map(|ty| ty.int_width().expect("an integer"));
                        vec![builder.reinterpret(number, builder.vector_type(lane, whole / part))]
                    }
                    Source::Operands(_) => operands.to_vec(),
                };
                builder.pick(&sources, picks.iter().copied())
            }
            Self::Phi { .. } => unreachable!("a phi is made before its inputs"),
        }
    }
}

pub fn gather_cost(body: &Body, target: &VectorUnit, values: &[Value], bits: u32) -> u32 {
    let each = if body.ty(values[0]).is_float() { 1 } else { target.transfer_cost(bits) };
    let unknown = values.iter().filter(|&&value| !body.is_constant(value)).count() as u32;
    // An address is computed in a register first.
    let addresses =
        values.iter().filter(|&&value| matches!(body.op(value), Opcode::Global | Opcode::Const)).count() as u32;
    (each * unknown + (1 + each) * addresses).max(1)
}

fn gather(builder: &mut Builder<'_, '_>, lane: Type, values: &[Value]) -> Value {
    let cx = builder.cx();
    let body = builder.body();
    let is_number = |value: Value| matches!(body.op(value), Opcode::Int | Opcode::Float | Opcode::Null | Opcode::Undef);
    let known: Vec<_> = values.iter().map(|&value| body.to_const(cx, value).filter(|_| is_number(value))).collect();
    let nothing = cx.intern_const(lane, ConstKind::Poison);
    let members: Vec<_> = known.iter().map(|constant| constant.unwrap_or(nothing)).collect();
    let start = builder.constants(lane, &members);
    let unknown = values.iter().zip(0..).filter(|&(_, position)| known[position as usize].is_none());
    unknown.fold(start, |vector, (&value, position)| builder.insert(vector, value, position))
}
