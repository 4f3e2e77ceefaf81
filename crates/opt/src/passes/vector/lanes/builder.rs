//! Writes vector instructions.

use phinery_analysis::LaneOp;
use phinery_ir::{
    Align, Block, Body, Const, Constrained, Context, Inst, IntPredicate, Intrinsic, Md, Opcode, Row, Type, Value,
};
use smallvec::SmallVec;

use super::graph::{Kind, Node};
use super::operation::Operation;
use crate::tools::{constrained, masked_access};
use crate::unit::Unit;

/// The instructions wait in `emitted` until they are given a place.
pub struct Builder<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    location: Option<Md>,
    pub emitted: Vec<Inst>,
}

impl<'u, 'a> Builder<'u, 'a> {
    pub fn new(unit: &'u mut Unit<'a>, origin: Inst) -> Self {
        Self { location: unit.body.location(origin), unit, emitted: Vec::new() }
    }

    /// New instructions get the location of `origin`.
    pub fn locate(&mut self, origin: Inst) {
        self.location = self.unit.body.location(origin);
    }

    pub fn cx(&self) -> &'a Context {
        self.unit.cx()
    }

    pub fn body(&mut self) -> &mut Body {
        self.unit.body
    }

    pub fn ty(&self, value: Value) -> Type {
        self.unit.body.ty(value)
    }

    pub fn vector_type(&self, lane: Type, lanes: u32) -> Type {
        self.cx().vector_type(lane, lanes, false)
    }

    pub fn lanes_of(&self, vector: Value) -> u32 {
        self.cx().as_vector(self.ty(vector)).expect("a vector").len
    }

    /// Appends all that has been emitted to an unfinished block.
    pub fn flush(&mut self, block: Block) {
        self.emitted.drain(..).for_each(|inst| self.unit.body.place(block, inst));
    }

    pub fn value(&mut self, row: Row) -> Value {
        let inst = self.unit.body.create(row);
        self.unit.body.set_location(inst, self.location);
        self.emitted.push(inst);
        inst.value()
    }

    /// A number, or that number in every lane.
    pub fn int(&mut self, ty: Type, bits: u128) -> Value {
        let cx = self.cx();
        if ty.is_vector() { self.unit.body.constant(cx, cx.int_const(ty, bits)) } else { self.unit.body.int(ty, bits) }
    }

    pub fn ints(&mut self, lane: Type, numbers: impl Iterator<Item = u128>) -> Value {
        let members: Vec<Const> = numbers.map(|bits| self.cx().int_const(lane, bits)).collect();
        self.constants(lane, &members)
    }

    pub fn constants(&mut self, lane: Type, members: &[Const]) -> Value {
        let cx = self.cx();
        let ty = self.vector_type(lane, members.len() as u32);
        self.unit.body.constant(cx, cx.aggregate_const(ty, members))
    }

    pub fn binary(&mut self, op: Opcode, left: Value, right: Value) -> Value {
        match (op, self.unit.body.as_int(left), self.unit.body.as_int(right)) {
            (Opcode::Add, Some(0), _) | (Opcode::Mul, _, Some(0)) => right,
            (Opcode::Add, _, Some(0)) | (Opcode::Mul, Some(0), _) | (Opcode::Mul, _, Some(1)) => left,
            (Opcode::Mul, Some(a), Some(b)) => self.int(self.ty(left), a.wrapping_mul(b)),
            _ => self.value(Row::new(op, self.ty(left), &[left, right])),
        }
    }

    pub fn with_constant(&mut self, op: Opcode, left: Value, right: u128) -> Value {
        let right = self.int(self.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.operate(LaneOp::ICmp(predicate).into(), Type::I1, &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.value(Row::new(Opcode::Select, self.ty(if_true), &[condition, if_true, if_false]))
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.value(Row::new(Opcode::Freeze, self.ty(value), &[value]))
    }

    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        self.value(Row::new(Opcode::BitCast, ty, &[value]))
    }

    /// Integers cut or zero-extended to `lane`.
    pub fn resize(&mut self, value: Value, lane: Type) -> Value {
        if let Some(bits) = self.unit.body.as_int(value) {
            return self.int(lane, bits);
        }
        match self.cx().lane_type(self.ty(value)).int_width().cmp(&lane.int_width()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.operate(Opcode::ZExt.into(), lane, &[value]),
            std::cmp::Ordering::Greater => self.operate(Opcode::Trunc.into(), lane, &[value]),
        }
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        match self.unit.body.as_int(bytes) {
            Some(0) => pointer,
            _ => self.value(Row::gep(self.ty(pointer), Type::I8, &[pointer, bytes])),
        }
    }

    pub fn offset_by(&mut self, pointer: Value, bytes: i64) -> Value {
        let bytes = self.int(Type::I64, bytes as u128);
        self.offset(pointer, bytes)
    }

    pub fn splat(&mut self, value: Value, lanes: u32) -> Value {
        let cx = self.cx();
        let ty = self.vector_type(self.ty(value), lanes);
        if let Some(constant) = self.unit.body.to_const(cx, value) {
            return self.unit.body.constant(cx, cx.splat_const(ty, constant));
        }
        let empty = self.unit.body.poison(ty);
        let first = self.insert(empty, value, 0);
        self.pick(&[first], (0..lanes).map(|_| 0))
    }

    pub fn insert(&mut self, vector: Value, value: Value, lane: u32) -> Value {
        let lane = self.int(Type::I64, lane.into());
        self.value(Row::new(Opcode::InsertElement, self.ty(vector), &[vector, value, lane]))
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.int(Type::I64, lane.into());
        self.extract_at(vector, lane)
    }

    pub fn extract_at(&mut self, vector: Value, lane: Value) -> Value {
        self.value(Row::new(Opcode::ExtractElement, self.cx().lane_type(self.ty(vector)), &[vector, lane]))
    }

    /// The lanes that `picks` name, counting through vectors of one type in turn.
    pub fn pick(&mut self, sources: &[Value], picks: impl Iterator<Item = u32>) -> Value {
        let picks: Vec<u32> = picks.collect();
        let ty = self.ty(sources[0]);
        let len = self.lanes_of(sources[0]);
        let nothing = self.unit.body.poison(ty);
        let pair = match *sources {
            [only] if picks.iter().copied().eq(0..len) => return only,
            [only] => [only, nothing],
            [first, second] => [first, second],
            _ => {
                let join = |pair: &[Value]| self.pick(&[pair[0], *pair.get(1).unwrap_or(&nothing)], 0..2 * len);
                let joined: Vec<Value> = sources.chunks(2).map(join).collect();
                return self.pick(&joined, picks.into_iter());
            }
        };
        let result = self.vector_type(self.cx().lane_type(ty), picks.len() as u32);
        let mask = self.ints(Type::I32, picks.into_iter().map(u128::from));
        self.value(Row::new(Opcode::ShuffleVector, result, &[pair[0], pair[1], mask]))
    }

    pub fn load(&mut self, ty: Type, pointer: Value, align: Align, mask: Option<Value>) -> Value {
        let row = match mask {
            Some(mask) => masked_access(self.unit.program.module, self.unit.body, ty, [pointer, mask], None),
            None => Row::load(ty, pointer, align),
        };
        self.value(row)
    }

    pub fn store(&mut self, value: Value, pointer: Value, align: Align, mask: Option<Value>) {
        let ty = self.ty(value);
        let row = match mask {
            Some(mask) => masked_access(self.unit.program.module, self.unit.body, ty, [pointer, mask], Some(value)),
            None => Row::store(pointer, value, align),
        };
        self.value(row);
    }

    /// A node that is no leaf of the client's own, given the values of its operands.
    pub fn node(&mut self, node: &Node, operands: &[Value], lanes: u32) -> Value {
        match node.kind {
            Kind::Int(bits) => self.int(self.vector_type(node.lane, lanes), bits),
            Kind::Float(bits) => {
                let value = self.unit.body.float(node.lane, bits);
                self.splat(value, lanes)
            }
            Kind::Splat(value) => self.splat(value, lanes),
            Kind::Apply(operation) => self.operate(operation, node.lane, operands),
            Kind::Ramp(_) | Kind::Input(_) => unreachable!("the client makes its own leaves"),
        }
    }

    /// The operation on scalars or on vectors, whichever the operands are.
    pub fn operate(&mut self, operation: Operation, lane: Type, operands: &[Value]) -> Value {
        let module = self.unit.program.module;
        let ty = self.cx().with_lane_type(self.ty(operands[0]), lane);
        let row = match operation.op {
            LaneOp::Plain(op) => Row::new(op, ty, operands),
            LaneOp::ICmp(predicate) => Row::icmp(predicate, ty, operands[0], operands[1]),
            LaneOp::FCmp(predicate) => Row::fcmp(predicate, ty, operands[0], operands[1]),
            LaneOp::Call(intrinsic) if operation.constraint.is_some() => {
                let site = constrained::bare_site(self.cx(), self.cx().function_type(ty, &[], false));
                self.unit.body.with_operands(Row::call(Opcode::Call, ty, site, intrinsic), operands)
            }
            LaneOp::Call(intrinsic) => {
                let mut args = SmallVec::<[Value; 3]>::from_slice(operands);
                args.extend((intrinsic == Intrinsic::Abs).then(|| self.unit.body.bool(false)));
                self.call(intrinsic, ty, &args)
            }
        };
        let row = row.with_flags(operation.flags);
        let row = operation.constraint.map_or(row, |constraint| {
            constrained::call(module, self.unit.body, &Constrained { row, constraint }).expect("the scalar had one")
        });
        self.value(row)
    }

    fn call(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Row {
        self.unit.scratch.intrinsics.call(self.unit.program.module, self.unit.body, intrinsic, ty, args)
    }

    /// Combines all the lanes, in any order.
    pub fn reduce(&mut self, operation: Operation, mut vector: Value) -> Value {
        let lane = self.cx().lane_type(self.ty(vector));
        if let Some(intrinsic) = reduction_intrinsic(operation.op) {
            let call = self.call(intrinsic, lane, &[vector]);
            return self.value(call);
        }
        while let half @ 2.. = self.lanes_of(vector) / 2 {
            let halves = [self.pick(&[vector], 0..half), self.pick(&[vector], half..2 * half)];
            vector = self.operate(operation, lane, &halves);
        }
        let pair = [self.extract(vector, 0), self.extract(vector, 1)];
        self.operate(operation, lane, &pair)
    }
}

fn reduction_intrinsic(op: LaneOp) -> Option<Intrinsic> {
    Some(match op {
        LaneOp::Plain(Opcode::Add) => Intrinsic::ReduceAdd,
        LaneOp::Plain(Opcode::Mul) => Intrinsic::ReduceMul,
        LaneOp::Plain(Opcode::And) => Intrinsic::ReduceAnd,
        LaneOp::Plain(Opcode::Or) => Intrinsic::ReduceOr,
        LaneOp::Plain(Opcode::Xor) => Intrinsic::ReduceXor,
        LaneOp::Call(Intrinsic::SMin) => Intrinsic::ReduceSMin,
        LaneOp::Call(Intrinsic::SMax) => Intrinsic::ReduceSMax,
        LaneOp::Call(Intrinsic::UMin) => Intrinsic::ReduceUMin,
        LaneOp::Call(Intrinsic::UMax) => Intrinsic::ReduceUMax,
        _ => return None,
    })
}
