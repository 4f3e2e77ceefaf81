//! The operations that have no effect, on operands of any type.

use phinery_ir::{Flags, Inst, IntPredicate, Opcode, Row, Type};
use smallvec::SmallVec;

use super::types::{Tys, scalar_kind, single_ty};
use super::{Kind, Lowered, Lowering, Operation, Typed, Values};
use crate::low::{Op, Ty, Value};

/// The operation of a binary opcode or of `fneg`, if the machine may have it.
pub fn operation_of(op: Opcode) -> Option<Operation> {
    Some(match op {
        Opcode::Add => Operation::Add,
        Opcode::Sub => Operation::Sub,
        Opcode::Mul => Operation::Mul,
        Opcode::Shl => Operation::Shl,
        Opcode::LShr => Operation::Lshr,
        Opcode::AShr => Operation::Ashr,
        Opcode::And => Operation::And,
        Opcode::Or => Operation::Or,
        Opcode::Xor => Operation::Xor,
        Opcode::FAdd => Operation::Fadd,
        Opcode::FSub => Operation::Fsub,
        Opcode::FMul => Operation::Fmul,
        Opcode::FDiv => Operation::Fdiv,
        Opcode::FNeg => Operation::Fneg,
        _ => return None,
    })
}

pub fn comparison_of(predicate: IntPredicate) -> Operation {
    use Operation::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][predicate as usize]
}

impl Lowering<'_> {
    pub fn pure_instruction(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        if !row.ty.is_scalar() || row.ty.is_float() {
            let idiom = if row.ty.is_vector() { self.vector_idiom(inst) } else { self.float_idiom(inst) };
            if let Some(value) = idiom {
                return Ok(value);
            }
        }
        let operands = self.all_typed(self.body.operands(inst));
        self.check_refusal()?;
        self.operation(row, &operands)
    }

    /// What `row` computes from these operands, whatever its own are.
    pub fn operation(&mut self, row: &Row, operands: &[Typed]) -> Lowered<Value> {
        let first = operands[0];
        Ok(match row.op {
            Opcode::Freeze => self.freeze(first),
            Opcode::BitCast => self.reinterpret(first, row.ty),
            Opcode::Select if !first.ty.is_vector() => {
                self.select(row.ty, first.value, operands[1].value, operands[2].value)
            }
            Opcode::ExtractValue => {
                row.indices(self.cx).iter().fold(first.value, |tuple, &index| self.low.operands(tuple)[index as usize])
            }
            Opcode::InsertValue => self.insert_member(first.value, &row.indices(self.cx), operands[1].value),
            _ if row.ty.is_vector() || first.ty.is_vector() => return self.vector_operation(row, operands),
            Opcode::Gep => self.offset_by_indices(row.element_type(), operands),
            Opcode::ICmp => {
                self.compare(row.int_predicate(), scalar_kind(first.ty).bits(), first.value, operands[1].value)
            }
            Opcode::FCmp => self.float_compare(row.float_predicate(), first, operands[1].value, false),
            op if op.is_cast() => self.cast(op, row.flags, first, row.ty),
            op => self.arithmetic(op, row.flags, scalar_kind(row.ty), operands),
        })
    }

    fn arithmetic(&mut self, op: Opcode, flags: Flags, kind: Kind, operands: &[Typed]) -> Value {
        let values = [operands[0].value, operands[operands.len() - 1].value];
        match (kind, operation_of(op)) {
            (Kind::Float(format), _) => {
                self.float_arithmetic(op.name(), operation_of(op), format, &values[..operands.len()])
            }
            // A sum can be part of an address.
            (Kind::Int(32 | 64), _) if flags.contains(Flags::DISJOINT) && self.low.constant(values[1]).is_some() => {
                self.op(Operation::Add, kind, &values)
            }
            (_, Some(operation)) => self.op(operation, kind, &values),
            (_, None) => self.divide(op, flags, kind, values[0], values[1]).expect("a scalar can be divided"),
        }
    }

    pub fn cast(&mut self, op: Opcode, flags: Flags, from: Typed, to: Type) -> Value {
        match (op, scalar_kind(from.ty), scalar_kind(to)) {
            (Opcode::SExt, Kind::Int(from_width), Kind::Int(to)) => self.sign_extend(from.value, from_width, to),
            (_, Kind::Int(from_width), Kind::Int(to)) => self.resize(from.value, from_width, to),
            (_, Kind::Float(format), Kind::Float(to)) => self.convert_float(from.value, format, to),
            (_, Kind::Float(format), Kind::Int(to)) => self.float_to_int(from.value, format, to, op == Opcode::FpToSi),
            (_, Kind::Int(width), Kind::Float(to)) => {
                self.int_to_float(from.value, width, op == Opcode::SiToFp || flags.contains(Flags::NNEG), to)
            }
            _ => unreachable!("a cast between scalars"),
        }
    }

    fn insert_member(&mut self, aggregate: Value, indices: &[u32], member: Value) -> Value {
        let Some((&index, rest)) = indices.split_first() else { return member };
        let mut members = self.low.untuple(aggregate);
        members[index as usize] = self.insert_member(members[index as usize], rest, member);
        self.low.tuple(&members)
    }

    pub fn select(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> Value {
        if ty == Type::I1 {
            match [if_true, if_false].map(|value| self.low.constant(value).map(|bits| bits & 1)) {
                [_, Some(0)] => return self.low.binary(Op::And, Ty::I32, condition, if_true),
                [Some(1), _] => return self.low.binary(Op::Or, Ty::I32, condition, if_false),
                _ => {}
            }
        }
        if let Some(single) = single_ty(ty) {
            return self.low.select(single, condition, if_true, if_false);
        }
        let [trues, falses] = [if_true, if_false].map(|value| {
            let mut parts = Values::new();
            self.push_parts(Typed::new(ty, value), &mut parts);
            parts
        });
        let mut pairs = trues.into_iter().zip(falses);
        self.assemble(ty, &mut |lowering, ty| {
            let (if_true, if_false) = pairs.next().expect("a part for each register");
            lowering.low.select(ty, condition, if_true, if_false)
        })
    }

    /// A `bitcast`.
    fn reinterpret(&mut self, from: Typed, to: Type) -> Value {
        if from.ty == to {
            return from.value;
        }
        if self.has_plain_lanes(from.ty) && self.has_plain_lanes(to) {
            return from.value;
        }
        if let Some(value) = self.reinterpret_in_place(from, to) {
            return value;
        }
        let bits = self.bits_of(from);
        self.of_bits(bits, to)
    }

    /// The integer that has a value's bits.
    pub fn bits_of(&mut self, value: Typed) -> Value {
        match value.ty.float_format() {
            Some(format) => self.float_to_bits(value.value, format),
            None if value.ty.is_vector() => self.vector_to_bits(value),
            None => value.value,
        }
    }

    pub fn of_bits(&mut self, bits: Value, ty: Type) -> Value {
        match ty.float_format() {
            Some(format) => self.float_of_bits(bits, format),
            None if ty.is_vector() => self.vector_of_bits(bits, ty),
            None => bits,
        }
    }

    /// The registers of a value, each with its type.
    pub fn typed_parts(&mut self, value: Typed) -> SmallVec<[(Ty, Value); 4]> {
        let mut tys = Tys::new();
        let mut parts = Values::new();
        self.push_tys(value.ty, &mut tys);
        self.push_parts(value, &mut parts);
        tys.into_iter().zip(parts).collect()
    }

    /// The value with these registers.
    pub fn of_parts(&mut self, ty: Type, parts: Values) -> Value {
        let mut parts = parts.into_iter();
        self.assemble(ty, &mut |_, _| parts.next().expect("a part for each register"))
    }
}
