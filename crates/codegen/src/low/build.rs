//! Builds low IR. Each operation is folded if it can be, and reuses an equal one that is available.

use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut, Range};

use phinery_x86::{self as x86, Anchor, Bank, Cond, Features, Size};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Access, Block, BlockData, Edge, Function, Node, Op, Origin, Place, Ty, Value, Weight, above, signed};
use crate::anchor::{MAX_SYMBOL_OFFSET, Referent, Symbol};

/// The table of recent nodes forgets on a collision, which costs only a repeated instruction.
const MAX_REMEMBERED: usize = 1 << 13;

pub struct Builder {
    pub function: Function,
    pub features: Features,
    pub block: Block,
    pub origin: Origin,
    /// Whether floating-point instructions keep their order and their number.
    pub is_strict: bool,
    /// For each block, a range of numbers that includes the starts of the ranges of only such blocks as it dominates.
    reaches: Vec<Range<u32>>,
    remembered: Vec<Value>,
}

impl Deref for Builder {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl DerefMut for Builder {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        &mut self.function
    }
}

impl Builder {
    /// A builder at the entry of a function of about `size` instructions.
    pub fn new(features: Features, size: usize) -> Self {
        let mut function = Function::default();
        function.nodes.reserve(2 * size);
        function.zeros.reserve(2 * size);
        function.homes.reserve(2 * size);
        function.origins.reserve(2 * size);
        function.add_node(Node::new(Op::Absent, Ty::Void, &[]), None, None.into());
        let remembered = vec![Value::NONE; (4 * size).next_power_of_two().clamp(64, MAX_REMEMBERED)];
        let mut builder = Self {
            function,
            features,
            block: Block::ENTRY,
            origin: None.into(),
            is_strict: false,
            reaches: Vec::new(),
            remembered,
        };
        builder.add_block(0..u32::MAX);
        builder
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// A new block. `reach` is its interval in a preorder walk of the dominator tree.
    pub fn add_block(&mut self, reach: Range<u32>) -> Block {
        self.function.blocks.push(BlockData::default());
        self.reaches.push(reach);
        Block(self.blocks.len() as u32 - 1)
    }

    /// A new block within the expansion of one instruction. What the current block may reuse, it may too.
    pub fn add_inner_block(&mut self) -> Block {
        let start = self.reaches[self.block.index()].start;
        let block = self.add_block(start..start);
        self[block].heat = self[self.block].heat;
        self[block].start = self.origin;
        block
    }

    /// Goes on in a block that all paths from `earlier` reach, and that stands for the rest of it.
    pub fn continue_in(&mut self, block: Block, earlier: Block) {
        self.reaches[block.index()] = self.reaches[earlier.index()].clone();
        self.block = block;
    }

    pub fn param(&mut self, block: Block, ty: Ty) -> Value {
        let param = self.function.add_node(Node::new(Op::Param, ty, &[]), Some(block), self.origin);
        self[block].params.push(param);
        param
    }

    /// What is in a register when the current block starts.
    pub fn arrival(&mut self, ty: Ty, register: x86::Reg) -> Value {
        let block = self.block;
        let value = self.function.add_node(Node::new(Op::Param, ty, &[]), Some(block), self.origin);
        self[block].arrivals.push((value, register));
        value
    }

    pub fn store_list(&mut self, values: &[Value]) -> Range<u32> {
        let start = self.lists.len() as u32;
        self.lists.extend_from_slice(values);
        start..self.lists.len() as u32
    }

    /// Adds a node at the end of the current block.
    #[inline]
    pub fn append(&mut self, node: Node) -> Value {
        let block = self.block;
        let value = self.function.add_node(node, Some(block), self.origin);
        self[block].nodes.push(value);
        value
    }

    /// Finds or adds a node that has no effect.
    #[inline]
    pub fn pure(&mut self, node: Node) -> Value {
        let [first, second, third, _] = node.args.map(|arg| arg.index() as u64);
        let hash = FxBuildHasher.hash_one((node.op, first << 40 ^ second << 20 ^ third, node.imm));
        let slot = hash as usize & (self.remembered.len() - 1);
        let known = self.remembered[slot];
        if self[known] == node && self.is_available(known) {
            return known;
        }
        let value = if node.is_leaf() { self.function.add_node(node, None, None.into()) } else { self.append(node) };
        self.remembered[slot] = value;
        value
    }

    #[inline]
    fn is_available(&self, value: Value) -> bool {
        let here = self.reaches[self.block.index()].start;
        self.homes[value.index()].is_none_or(|home| home == self.block || self.reaches[home.index()].contains(&here))
    }

    /// Adds the results of the node that was added last.
    pub fn add_results(&mut self, producer: Value, types: &[Ty]) {
        for &ty in types {
            self.append(Node::new(Op::Result, ty, &[producer]));
        }
    }

    /// The two results of a `WideMul` or a `DivRem`.
    pub fn pair(&mut self, op: Op, ty: Ty, left: Value, right: Value) -> [Value; 2] {
        let producer = self.pure(Node::new(op, ty, &[left, right]));
        // One that has been reused is followed by its results already.
        if producer.index() + 1 == self.nodes.len() {
            self.add_results(producer, &[ty, ty]);
        }
        [producer.result(0), producer.result(1)]
    }

    pub fn tuple(&mut self, values: &[Value]) -> Value {
        let list = self.store_list(values);
        self.function.add_node(Node::listing(Op::Tuple, Ty::Void, list), None, None.into())
    }

    /// The values of a tuple, or any other value alone.
    pub fn untuple(&self, value: Value) -> SmallVec<[Value; 4]> {
        if self[value].op == Op::Tuple { self.operands(value).into() } else { smallvec::smallvec![value] }
    }

    #[inline]
    pub fn int(&mut self, bits: u64) -> Value {
        self.pure(Node::new(Op::Const, if bits >> 32 == 0 { Ty::I32 } else { Ty::I64 }, &[]).with_imm(bits as i64))
    }

    pub fn undefined(&mut self, ty: Ty) -> Value {
        self.pure(Node::new(Op::Undefined, ty, &[]))
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        if ty.is_integer() { self.int(0) } else { self.pure(Node::new(Op::Const, ty, &[])) }
    }

    /// A constant for a vector register, with as many bytes as its type.
    pub fn bytes(&mut self, ty: Ty, bytes: &[u8]) -> Value {
        let ones_are_cheap = ty == Ty::V128 || ty == Ty::V256 && self.has(Features::AVX2);
        if bytes.iter().all(|&byte| byte == 0) {
            self.zero(ty)
        } else if ones_are_cheap && bytes.iter().all(|&byte| byte == 0xff) {
            self.pure(Node::new(Op::Const, ty, &[]).with_imm(-1))
        } else {
            let place = Place::anchored(self.anchors.of_bytes(bytes));
            self.fetch(ty, place)
        }
    }

    /// The bytes of a constant in a vector register, with zeros after them.
    pub fn as_bytes(&self, value: Value) -> Option<[u8; 32]> {
        let node = &self[value];
        let mut bytes = [0; 32];
        match node.op {
            Op::Const if !node.ty.is_integer() => bytes[..node.ty.size().bytes().into()].fill(node.imm as u8),
            Op::Fetch(_) => {
                let Referent::Symbol(Symbol::Pool(index), _) = self.anchors.get(node.place().anchor)? else {
                    return None;
                };
                let pooled = &self.anchors.pool[index as usize];
                bytes[..pooled.len()].copy_from_slice(pooled);
            }
            _ => return None,
        }
        Some(bytes)
    }

    pub fn address(&mut self, anchor: Anchor, displacement: i32) -> Value {
        self.pure(Node::accessing(Op::Address, Ty::I64, Place { displacement, ..Place::anchored(anchor) }, &[]))
    }

    pub fn fetch(&mut self, ty: Ty, place: Place) -> Value {
        self.pure(Node::accessing(Op::Fetch(ty.size()), ty, place, &[]))
    }

    /// Are these bits of the register known to be zero?
    #[inline]
    pub fn are_zero(&self, value: Value, bits: u64) -> bool {
        bits & !self.zeros[value.index()] == 0
    }

    /// One of the integer operations from `Add` to `AShr`. Only an `And` is sure to clear the high half for `I32`.
    pub fn binary(&mut self, op: Op, ty: Ty, left: Value, right: Value) -> Value {
        let commutes = matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor);
        match (self.constant(left), self.constant(right)) {
            (Some(left), Some(right)) => self.int(fold(op, ty, left, right)),
            (Some(constant), None) if commutes => self.with_constant(op, ty, right, constant),
            (None, Some(constant)) => self.with_constant(op, ty, left, constant),
            _ if matches!(op, Op::Shl | Op::LShr | Op::AShr) => {
                let count = self.shift_count(right, ty.size().bits());
                self.pure(Node::new(op, ty, &[left, count]))
            }
            _ => self.pure(Node::new(op, ty, &[left, right])),
        }
    }

    /// `binary` with a constant on the right.
    pub fn with_constant(&mut self, op: Op, ty: Ty, value: Value, constant: u64) -> Value {
        let mut constant = constant & ty.mask();
        if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
            constant %= u64::from(ty.size().bits());
        }
        let node = self[value];
        let inner = self.constant(node.args[1]).filter(|_| node.op == op);
        match op {
            _ if self.constant(value).is_some() => return self.int(fold(op, ty, node.imm as u64, constant)),
            Op::Sub => return self.with_constant(Op::Add, ty, value, constant.wrapping_neg()),
            Op::Mul | Op::And if constant == 0 => return self.int(0),
            _ if constant == 0 => return value,
            Op::Add
                if ty == Ty::I64
                    && let Some(moved) = self.displaced(node, constant as i64) =>
            {
                return moved;
            }
            Op::Mul if constant.is_power_of_two() => {
                return self.with_constant(Op::Shl, ty, value, constant.ilog2().into());
            }
            // One `lea` does the shift and the sum.
            Op::Mul if matches!(constant, 3 | 5 | 9) => {
                let scaled = self.with_constant(Op::Mul, ty, value, constant - 1);
                return self.binary(Op::Add, ty, value, scaled);
            }
            Op::And if self.are_zero(value, !constant) => return value,
            Op::And if self.are_zero(value, constant) => return self.int(0),
            Op::And if ty == Ty::I64 && constant >> 32 == 0 => return self.with_constant(op, Ty::I32, value, constant),
            Op::And if let Some(inner) = inner => return self.with_constant(op, ty, node.args[0], constant & inner),
            Op::Xor
                if constant == 1
                    && let Some(inverse) = self.inverse(node) =>
            {
                return inverse;
            }
            // Negations are looked through by recursion, so they must form no chain.
            // A narrower one has to stay, since it has cleared the high half.
            Op::Xor if constant == 1 && inner == Some(1) && node.ty.size() >= ty.size() => return node.args[0],
            Op::LShr if ty == Ty::I64 && constant < 32 && self.are_zero(value, above(32)) => {
                return self.with_constant(op, Ty::I32, value, constant);
            }
            Op::AShr if self.are_zero(value, 1 << (ty.size().bits() - 1)) => {
                return self.with_constant(Op::LShr, ty, value, constant);
            }
            Op::Shl
                if let Some(inner) = inner
                    && node.ty == ty
                    && inner + constant < u64::from(ty.size().bits()) =>
            {
                return self.with_constant(op, ty, node.args[0], inner + constant);
            }
            _ => {}
        }
        let constant = self.int(constant);
        self.pure(Node::new(op, ty, &[value, constant]))
    }

    /// An address with a larger displacement.
    fn displaced(&mut self, node: Node, offset: i64) -> Option<Value> {
        let place = node.place();
        let displacement = i64::from(place.displacement).checked_add(offset)?;
        (node.op == Op::Address && (0..i64::from(MAX_SYMBOL_OFFSET)).contains(&displacement))
            .then(|| self.address(place.anchor, displacement as i32))
    }

    fn inverse(&mut self, node: Node) -> Option<Value> {
        let op = match node.op {
            _ if node.is_strict => return None,
            Op::Compare(cond, size) => Op::Compare(cond.inverse(), size),
            Op::Flags(op, size, cond) => Op::Flags(op, size, cond.inverse()),
            _ => return None,
        };
        Some(self.pure(Node { op, ..node }))
    }

    /// Clears the bits from `from` up to at least `to`.
    pub fn zero_extend(&mut self, value: Value, from: u32, to: u32) -> Value {
        if self.are_zero(value, above(from) & !above(to)) {
            value
        } else {
            self.with_constant(Op::And, Ty::I64, value, !above(from))
        }
    }

    /// Copies bit `from - 1` into those above it, up to at least `to`.
    pub fn sign_extend(&mut self, value: Value, from: u32, to: u32) -> Value {
        let ty = Ty::of_width(to);
        match from {
            _ if from >= to || self.are_zero(value, above(from - 1) & !above(to)) => value,
            _ if self.are_zero(value, 1 << (from - 1)) => self.zero_extend(value, from, to),
            1 => {
                let zero = self.int(0);
                let bit = self.zero_extend(value, 1, to);
                self.binary(Op::Sub, ty, zero, bit)
            }
            8 | 16 | 32 if self.constant(value).is_none() => {
                self.pure(Node::new(Op::SignExtend(Size::holding(from / 8)), ty, &[value]))
            }
            _ => {
                let spare = u64::from(ty.size().bits() - from);
                let raised = self.with_constant(Op::Shl, ty, value, spare);
                self.with_constant(Op::AShr, ty, raised, spare)
            }
        }
    }

    pub fn compare(&mut self, cond: Cond, size: Size, left: Value, right: Value) -> Value {
        match (self.constant(left), self.constant(right)) {
            (Some(left), Some(right)) => self.int(holds(cond, size, left, right).into()),
            (Some(_), None) => self.compare(cond.swapped(), size, right, left),
            _ => {
                let is_signed = matches!(cond, Cond::L | Cond::Le | Cond::G | Cond::Ge);
                let are_small =
                    [left, right].iter().all(|&operand| self.are_zero(operand, above(32 - u32::from(is_signed))));
                let size = if size == Size::Qword && are_small { Size::Dword } else { size };
                self.pure(Node::new(Op::Compare(cond, size), Ty::I32, &[left, right]))
            }
        }
    }

    pub fn compare_with(&mut self, cond: Cond, size: Size, value: Value, constant: u64) -> Value {
        let constant = self.int(constant & !above(size.bits()));
        self.compare(cond, size, value, constant)
    }

    pub fn select(&mut self, ty: Ty, condition: Value, if_true: Value, if_false: Value) -> Value {
        if let Some(truth) = self.constant(condition) {
            return if truth & 1 != 0 { if_true } else { if_false };
        }
        if if_true == if_false {
            return if_true;
        }
        let bits = ty.size().bits();
        match [if_true, if_false].map(|value| self.constant(value).map(|constant| constant & ty.mask())) {
            [Some(1), Some(0)] => self.zero_extend(condition, 1, bits),
            [Some(0), Some(1)] => {
                let inverse = self.with_constant(Op::Xor, Ty::I32, condition, 1);
                self.zero_extend(inverse, 1, bits)
            }
            [Some(ones), Some(0)] if ones == ty.mask() => self.sign_extend(condition, 1, bits),
            _ => self.pure(Node::new(Op::Select, ty, &[condition, if_true, if_false])),
        }
    }

    /// An instruction without effects, other than on the floating-point flags.
    pub fn machine_as(&mut self, ty: Ty, op: x86::Op, size: Size, operands: &[Value], imm: i64) -> Value {
        debug_assert!(op.form().is_available(size, self.features), "{op:?} in {size:?}");
        self.floating(Node::new(Op::Machine(op, size), ty, operands).with_imm(imm))
    }

    /// The same, with the type of the register that it writes.
    pub fn machine_with(&mut self, op: x86::Op, size: Size, operands: &[Value], imm: i64) -> Value {
        let destination = op.form().destination().expect("an instruction with a result");
        let bytes = destination.register.bytes(size).unwrap_or(size.bytes());
        let ty =
            Ty::of_size(Size::holding(if destination.bank == Bank::Vector { bytes.max(16) } else { bytes }.into()));
        self.machine_as(ty, op, size, operands, imm)
    }

    pub fn machine(&mut self, op: x86::Op, size: Size, operands: &[Value]) -> Value {
        self.machine_with(op, size, operands, 0)
    }

    pub fn flags(&mut self, op: x86::Op, size: Size, cond: Cond, operands: &[Value]) -> Value {
        self.floating(Node::new(Op::Flags(op, size, cond), Ty::I32, operands))
    }

    fn floating(&mut self, node: Node) -> Value {
        if self.is_strict { self.append(Node { is_strict: true, ..node }) } else { self.pure(node) }
    }

    /// An instruction that has an effect, and no operand in memory.
    pub fn effect(&mut self, op: x86::Op) {
        self.append(Node { is_strict: true, ..Node::new(Op::Machine(op, x86::Inst::bare(op).size), Ty::Void, &[]) });
    }

    pub fn load(&mut self, ty: Ty, size: Size, place: Place) -> Value {
        self.append(Node::accessing(Op::Load(Access { size, is_aligned: false }), ty, place, &[]))
    }

    pub fn store(&mut self, size: Size, place: Place, value: Value) {
        self.append(Node::accessing(Op::Store(Access { size, is_aligned: false }), Ty::Void, place, &[value]));
    }

    /// An instruction on memory that has no result.
    pub fn access(&mut self, op: x86::Op, place: Place) {
        self.append(Node::accessing(Op::Memory(op, x86::Inst::bare(op).size), Ty::Void, place, &[]));
    }

    /// Gives the current block, which has its terminator, one more successor.
    pub fn add_edge(&mut self, to: Block, args: &[Value], weight: Weight) {
        let from = self.block;
        let args = self.store_list(args);
        self[from].succs.push(Edge { to, args, weight });
        self[to].preds.push(from);
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.append(Node::new(Op::Jump, Ty::Void, &[]));
        self.add_edge(to, args, Weight::Guessed(1.0));
    }

    /// Ends the current block with a branch that takes its first edge with this probability.
    pub fn branch(&mut self, condition: Value, probability: f32, targets: [(Block, &[Value]); 2]) {
        self.append(Node::new(Op::Branch, Ty::Void, &[condition]));
        self.add_edge(targets[0].0, targets[0].1, Weight::Stated(probability));
        self.add_edge(targets[1].0, targets[1].1, Weight::Stated(1.0 - probability));
    }
}

fn fold(op: Op, ty: Ty, left: u64, right: u64) -> u64 {
    let bits = ty.size().bits();
    let count = right as u32 % bits;
    let result = match op {
        Op::Add => left.wrapping_add(right),
        Op::Sub => left.wrapping_sub(right),
        Op::Mul => left.wrapping_mul(right),
        Op::And => left & right,
        Op::Or => left | right,
        Op::Xor => left ^ right,
        Op::Shl => left << count,
        Op::LShr => (left & ty.mask()) >> count,
        Op::AShr => (signed(left, bits) >> count) as u64,
        _ => unreachable!("{op:?} is not binary"),
    };
    result & ty.mask()
}

fn holds(cond: Cond, size: Size, left: u64, right: u64) -> bool {
    let [left, right] = [left, right].map(|value| signed(value, size.bits()));
    match cond {
        Cond::E => left == right,
        Cond::L => left < right,
        Cond::G => left > right,
        // Sign extension keeps the unsigned order.
        Cond::B => (left as u64) < right as u64,
        Cond::A => left as u64 > right as u64,
        Cond::Ne | Cond::Ge | Cond::Le | Cond::Ae | Cond::Be => !holds(cond.inverse(), size, left as u64, right as u64),
        _ => unreachable!("{cond:?} is no comparison"),
    }
}
