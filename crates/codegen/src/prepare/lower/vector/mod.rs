//! Vectors.
//!
//! A vector fills registers from the first, and the lanes beyond its length hold anything. It takes registers of 256
//! bits if it has more than 128 and the function has AVX.
//!
//! A vector of `i1` is a *mask*: each lane is all ones or all zeros, and as wide as whatever made it found convenient. Its
//! tuple says how wide. Across an edge it has the width at which it fills 128 bits. Only a lane that is poison holds anything.
//!
//! An operation that has no pattern is done lane by lane, so every operation works on every vector.

mod casts;
mod idioms;
mod lanes;
mod memory;
mod permute;
mod rearrange;
mod reduce;
mod registers;
mod shuffle;
mod sums;

use phinery_ir::{Constrained, FloatFormat, FloatPredicate, Opcode, Row, Type};
use phinery_x86::{Features, Size};
use smallvec::SmallVec;

use super::operation::{comparison_of, operation_of};
use super::{Kind, Lowered, Lowering, Operation, Typed, Values};
use crate::low::{Ty, Value};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub const ALL: [Self; 6] = [Self::I8, Self::I16, Self::I32, Self::I64, Self::F32, Self::F64];

    /// The integer lane of 8, 16, 32 or 64 bits.
    pub fn of_bits(bits: u32) -> Self {
        Self::ALL[(bits / 8).ilog2() as usize]
    }

    fn of_type(ty: Type) -> Option<Self> {
        match (ty.int_width(), ty.float_format()) {
            (Some(width @ (8 | 16 | 32 | 64)), _) => Some(Self::of_bits(width)),
            (_, Some(FloatFormat::Half | FloatFormat::BFloat)) => Some(Self::I16),
            (_, Some(FloatFormat::Single)) => Some(Self::F32),
            (_, Some(FloatFormat::Double)) => Some(Self::F64),
            _ => ty.is_pointer().then_some(Self::I64),
        }
    }

    pub const fn bytes(self) -> u32 {
        [1, 2, 4, 8, 4, 8][self as usize]
    }

    pub const fn bits(self) -> u32 {
        8 * self.bytes()
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn as_integer(self) -> Self {
        Self::of_bits(self.bits())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Shape {
    pub lane: Lane,
    pub len: u32,
    /// Of each register.
    pub size: Size,
}

impl Shape {
    pub fn bytes(self) -> u32 {
        self.len * self.lane.bytes()
    }

    pub fn lanes_per_register(self) -> u32 {
        u32::from(self.size.bytes()) / self.lane.bytes()
    }

    pub fn registers(self) -> usize {
        self.len.div_ceil(self.lanes_per_register()) as usize
    }

    pub fn is_full(self) -> bool {
        self.len.is_multiple_of(self.lanes_per_register())
    }

    pub fn ty(self) -> Ty {
        Ty::of_size(self.size)
    }

    pub fn kind(self) -> Kind {
        Kind::Lanes(self.lane, self.size)
    }
}

#[derive(Clone)]
pub struct Vector {
    pub shape: Shape,
    pub registers: Values,
}

impl Lowering<'_> {
    pub fn shape_of(&self, lane: Lane, len: u32) -> Shape {
        let is_wide = len * lane.bytes() > 16 && self.low.has(Features::AVX);
        Shape { lane, len, size: if is_wide { Size::Ymm } else { Size::Xmm } }
    }

    /// The shape of a vector whose lanes the machine has.
    pub fn shape(&self, ty: Type) -> Option<Shape> {
        let vector = self.cx.as_vector(ty)?;
        let of_mask = || Lane::of_bits((128 / vector.len.next_power_of_two()).clamp(8, 64));
        Some(
            self.shape_of(
                if vector.element == Type::I1 { of_mask() } else { Lane::of_type(vector.element)? },
                vector.len,
            ),
        )
    }

    pub fn is_mask(&self, ty: Type) -> bool {
        ty.is_vector() && self.cx.lane_type(ty) == Type::I1
    }

    /// Is it a vector whose registers hold just its bits?
    pub fn has_plain_lanes(&self, ty: Type) -> bool {
        self.shape(ty).is_some() && !self.is_mask(ty)
    }

    /// The shape of a vector that the patterns can compute on. Lanes of `half` only hold bits, and lanes beyond the length
    /// could raise flags.
    fn arithmetic_shape(&self, ty: Type) -> Option<Shape> {
        let shape = self.shape(ty).filter(|_| !self.is_mask(ty))?;
        (shape.lane.is_float() == self.cx.lane_type(ty).is_float() && (shape.is_full() || !self.low.is_strict))
            .then_some(shape)
    }

    /// The registers of a value whose type has a shape.
    pub fn vector(&self, Typed { ty, value }: Typed) -> Vector {
        let mut shape = self.shape(ty).expect("a vector of the machine's lanes");
        if self.is_mask(ty) {
            shape = self.shape_of(Lane::of_bits(self.low[value].imm as u32), shape.len);
        }
        Vector { shape, registers: self.low.untuple(value) }
    }

    pub fn vector_value(&mut self, ty: Type, vector: Vector) -> Value {
        if !self.is_mask(ty) {
            return self.of_words(&vector.registers);
        }
        let mask = self.low.tuple(&vector.registers);
        self.low[mask].imm = vector.shape.lane.bits().into();
        mask
    }

    /// Makes each register of the result from those of the operands at the same place. All have one shape.
    fn map_registers(
        &mut self,
        operands: &[&Vector],
        mut each: impl FnMut(&mut Self, &[Value]) -> Option<Value>,
    ) -> Option<Vector> {
        let shape = operands[0].shape;
        let register = |index| each(self, &operands.iter().map(|operand| operand.registers[index]).collect::<Values>());
        Some(Vector { shape, registers: (0..shape.registers()).map(register).collect::<Option<_>>()? })
    }

    fn try_vector_op(&mut self, operation: Operation, operands: &[&Vector]) -> Option<Vector> {
        let kind = operands[0].shape.kind();
        self.map_registers(operands, |lowering, registers| lowering.try_op(operation, kind, registers))
    }

    fn vector_op(&mut self, operation: Operation, operands: &[&Vector]) -> Vector {
        self.try_vector_op(operation, operands).unwrap_or_else(|| panic!("no pattern for {operation:?}"))
    }

    /// Does a scalar operation on each lane. An operand that is no vector serves them all. The result may be a vector, or a
    /// struct of vectors; or a scalar, if no operand is a vector.
    pub fn lanewise(
        &mut self,
        ty: Type,
        operands: &[Typed],
        mut each: impl FnMut(&mut Self, Type, &[Typed]) -> Option<Value>,
    ) -> Option<Value> {
        let Some(len) =
            operands.iter().find_map(|operand| self.cx.as_vector(operand.ty)).map(|vector| vector.len as usize)
        else {
            return each(self, ty, operands);
        };
        let members: SmallVec<[Type; 2]> =
            if ty.is_struct() { self.member_types(ty).collect() } else { SmallVec::new() };
        let lane_types: SmallVec<[Type; 2]> = members.iter().map(|&member| self.cx.lane_type(member)).collect();
        let lane_ty = if ty.is_struct() { self.cx.struct_type(&lane_types, false) } else { self.cx.lane_type(ty) };
        let columns: Vec<Values> = operands
            .iter()
            .map(
                |&operand| {
                    if operand.ty.is_vector() { self.lanes(operand) } else { smallvec::smallvec![operand.value; len] }
                },
            )
            .collect();
        let mut results = Values::new();
        for index in 0..len {
            let lane = |(operand, column): (&Typed, &Values)| Typed::new(self.cx.lane_type(operand.ty), column[index]);
            let lanes: SmallVec<[Typed; 4]> = operands.iter().zip(&columns).map(lane).collect();
            results.push(each(self, lane_ty, &lanes)?);
        }
        if !ty.is_struct() {
            return Some(self.vector_of(ty, &results));
        }
        let member = |(index, &member): (usize, &Type)| {
            let lanes: Values = results.iter().map(|&result| self.low.operands(result)[index]).collect();
            self.vector_of(member, &lanes)
        };
        let vectors: Values = members.iter().enumerate().map(member).collect();
        Some(self.low.tuple(&vectors))
    }

    pub fn vector_operation(&mut self, row: &Row, operands: &[Typed]) -> Lowered<Value> {
        let whole = match row.op {
            Opcode::ExtractElement => return Ok(self.extract_element(operands[0], operands[1])),
            Opcode::InsertElement => return Ok(self.insert_element(operands[0], operands[1].value, operands[2])),
            Opcode::ShuffleVector => unreachable!("an idiom takes every shuffle"),
            _ if operands.iter().any(|operand| self.shape(operand.ty).is_none()) || self.shape(row.ty).is_none() => {
                None
            }
            Opcode::Select => Some(self.vector_select(operands)),
            Opcode::Gep => None,
            op if op.is_cast() => self.vector_cast(row, operands[0]),
            _ if self.is_mask(operands[0].ty) => self.mask_operation(row, operands),
            _ => self.lane_operation(row, operands),
        };
        if let Some(vector) = whole {
            return Ok(self.vector_value(row.ty, vector));
        }
        let mut scalar_row = *row;
        let each = |lowering: &mut Self, ty, lanes: &[Typed]| {
            scalar_row.ty = ty;
            lowering.operation(&scalar_row, lanes).ok()
        };
        self.lanewise(row.ty, operands, each).ok_or_else(|| format!("`{}` on this vector", row.op.name()))
    }

    fn lane_operation(&mut self, row: &Row, operands: &[Typed]) -> Option<Vector> {
        let kind = self.arithmetic_shape(operands[0].ty)?.kind();
        let vectors: SmallVec<[Vector; 2]> = operands.iter().map(|&operand| self.vector(operand)).collect();
        let vectors: SmallVec<[&Vector; 2]> = vectors.iter().collect();
        match row.op {
            Opcode::ICmp => self.try_vector_op(comparison_of(row.int_predicate()), &vectors),
            Opcode::FCmp => self.map_registers(&vectors, |lowering, pair| {
                Some(lowering.float_mask(row.float_predicate(), kind, pair[0], pair[1]))
            }),
            op if op.is_division() => {
                self.map_registers(&vectors, |lowering, pair| lowering.divide(op, row.flags, kind, pair[0], pair[1]))
            }
            op => self.try_vector_op(operation_of(op)?, &vectors),
        }
    }

    /// Two masks, at the width of the first unless that is a constant.
    fn agreeing_masks(&mut self, left: Typed, right: Typed) -> [Vector; 2] {
        let masks = [left, right].map(|mask| self.vector(mask));
        let lane = masks[usize::from(self.low[masks[0].registers[0]].is_leaf())].shape.lane;
        masks.map(|mask| self.resize_mask(mask, lane))
    }

    fn mask_operation(&mut self, row: &Row, operands: &[Typed]) -> Option<Vector> {
        let operation = match row.op {
            Opcode::Add | Opcode::Sub | Opcode::Xor => Operation::Xor,
            Opcode::Mul | Opcode::And => Operation::And,
            Opcode::Or => Operation::Or,
            // A set bit is -1, which is the lesser as a signed number and the greater as an unsigned one, at any width.
            Opcode::ICmp => comparison_of(row.int_predicate()),
            _ => return None,
        };
        let masks = self.agreeing_masks(operands[0], operands[1]);
        self.try_vector_op(operation, &masks.each_ref())
    }

    fn vector_select(&mut self, operands: &[Typed]) -> Vector {
        let (condition, arms) = if self.is_mask(operands[1].ty) {
            let condition = self.vector(operands[0]);
            let lane = condition.shape.lane;
            (condition, [operands[1], operands[2]].map(|arm| self.resize_mask(self.vector(arm), lane)))
        } else {
            let arms = [operands[1], operands[2]].map(|arm| self.vector(arm));
            (self.resize_mask(self.vector(operands[0]), arms[0].shape.lane), arms)
        };
        let condition = Vector { shape: arms[0].shape, ..condition };
        self.vector_op(Operation::Select, &[&condition, &arms[0], &arms[1]])
    }

    /// With AVX every predicate comes in a quiet and a signalling kind. Without, equality is quiet and order signals.
    pub fn constrained_mask(&mut self, operation: &Constrained, operands: &[Typed]) -> Option<Value> {
        use FloatPredicate::*;
        const OTHER_KIND: u64 = 16;
        let kind = self.arithmetic_shape(operands[0].ty)?.kind();
        let mut vectors = [operands[0], operands[1]].map(|operand| self.vector(operand));
        let mut predicate = operation.row.float_predicate();
        if matches!(predicate, Ogt | Oge | Ult | Ule) {
            predicate = predicate.swapped();
            vectors.reverse();
        }
        // In the order of the machine's numbers. `False` stands for those that are not used here.
        let mut code = [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord, Ueq, False, False, False, One]
            .iter()
            .position(|&known| known == predicate)? as u64;
        if matches!(predicate, Olt | Ole | Uge | Ugt) != operation.constraint.is_signalling {
            code += OTHER_KIND;
        }
        if code >= 8 && !self.low.has(Features::AVX) || predicate == False {
            return None;
        }
        let code = self.low.int(code);
        let mask = self.map_registers(&vectors.each_ref(), |lowering, pair| {
            lowering.try_op(Operation::Fcmp, kind, &[pair[0], pair[1], code])
        })?;
        Some(self.vector_value(operation.row.ty, mask))
    }

    /// An intrinsic that takes or gives a vector.
    pub fn vector_numeric(&mut self, name: &str, ty: Type, operands: &[Typed]) -> Option<Value> {
        if let Some(reduction) = name.strip_prefix("vector.reduce.") {
            return self.reduce(reduction, operands);
        }
        if name.starts_with("vector.")
            || name.starts_with("experimental.")
            || matches!(name, "stepvector" | "get.active.lane.mask")
        {
            return self.rearrange(name, ty, operands);
        }
        if let Some(vector) = self.numeric_by_pattern(name, ty, operands) {
            return Some(self.vector_value(ty, vector));
        }
        operands.first().filter(|first| first.ty.is_vector())?;
        self.lanewise(ty, operands, |lowering, ty, lanes| lowering.numeric(name, ty, lanes))
    }

    fn numeric_by_pattern(&mut self, name: &str, ty: Type, operands: &[Typed]) -> Option<Vector> {
        let shape = self.arithmetic_shape(ty)?;
        let raises_other_flags = self.low.is_strict
            && !matches!(name, "sqrt" | "fma" | "fmuladd" | "floor" | "ceil" | "trunc" | "rint" | "nearbyint");
        let operand_shape = self.arithmetic_shape(operands.first()?.ty)?;
        if raises_other_flags || operand_shape.lane.bits() != shape.lane.bits() {
            return None;
        }
        if matches!(name, "bswap" | "bitreverse") {
            let swapped = self.reverse_bytes(self.vector(operands[0]));
            let bytes = Vector { shape: self.shape_of(Lane::I8, shape.bytes()), ..swapped };
            let reversed = if name == "bswap" { bytes } else { self.vector_op(Operation::ReverseInBytes, &[&bytes]) };
            return Some(Vector { shape, ..reversed });
        }
        let vectors: SmallVec<[Vector; 3]> =
            operands.iter().filter(|operand| operand.ty.is_vector()).map(|&operand| self.vector(operand)).collect();
        let result =
            self.try_vector_op(Operation::from_name(name)?, &vectors.iter().collect::<SmallVec<[&Vector; 3]>>())?;
        Some(Vector { shape, ..result })
    }
}
