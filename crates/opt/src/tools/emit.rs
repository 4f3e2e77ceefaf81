//! Builds runs of new instructions, for a pass to place when they are complete.

use phinery_analysis::global_offset;
use phinery_ir::{
    Block, Body, ConstExpr, ConstKind, Context, Edge, Flags, Inst, IntPredicate, Md, Opcode, Row, Type, Value,
};

use crate::owners::memory::{LoadPermit, StorePermit};
use crate::owners::metadata;
use crate::owners::values::reinterpret_steps;

pub struct Emitter<'a> {
    pub cx: &'a Context,
    pub body: &'a mut Body,
    pub location: Option<Md>,
    pub emitted: Vec<Inst>,
}

/// The number whose every byte is `byte`.
pub fn repeated_byte(byte: u128) -> u128 {
    u128::MAX / 0xff * byte
}

/// A constant `offset` bytes past a constant pointer into a global.
pub fn constant_address(cx: &Context, body: &mut Body, pointer: Value, offset: i64, flags: Flags) -> Option<Value> {
    let ty = body.ty(pointer);
    let (global, lead) =
        body[pointer].as_global().map(|id| (id, 0)).or_else(|| global_offset(cx, body[pointer].as_const()?))?;
    let total = lead.wrapping_add(offset);
    if total == 0 {
        return Some(body.global(global, ty));
    }
    let base = cx.intern_const(ty, ConstKind::Global(global));
    let operands = [base, cx.int_const(cx.index_type(ty), total as u128)].into();
    let flags = if lead == 0 { flags } else { Flags::NONE };
    let gep = ConstExpr { op: Opcode::Gep, flags, operands, source_type: Type::I8, in_range: None };
    Some(body.constant(cx, cx.intern_const(ty, ConstKind::Expr(Box::new(gep)))))
}

impl<'a> Emitter<'a> {
    /// New instructions get the location of `origin`.
    pub fn like(cx: &'a Context, body: &'a mut Body, origin: Inst) -> Self {
        Self { cx, location: body.location(origin), body, emitted: Vec::new() }
    }

    pub fn inst(&mut self, row: Row) -> Inst {
        let inst = self.body.create(row);
        self.body.set_location(inst, self.location);
        self.emitted.push(inst);
        inst
    }

    pub fn value(&mut self, row: Row) -> Value {
        self.inst(row).value()
    }

    pub fn load(&mut self, permit: &LoadPermit) -> Inst {
        let location = permit.location();
        let load = self.inst(Row::load(location.ty, location.pointer, location.align));
        self.body.set_attachments(load, permit.attachments());
        if permit.is_speculative() {
            metadata::prepare_to_speculate(self.cx, self.body, load);
        }
        load
    }

    pub fn store(&mut self, permit: &StorePermit, value: Value) -> Inst {
        let location = permit.location();
        debug_assert!(self.body.ty(value) == location.ty);
        let store = self.inst(Row::store(location.pointer, value, location.align));
        self.body.set_attachments(store, permit.attachments());
        store
    }

    pub fn binary(&mut self, op: Opcode, left: Value, right: Value) -> Value {
        self.value(Row::new(op, self.body.ty(left), &[left, right]))
    }

    pub fn with_constant(&mut self, op: Opcode, left: Value, right: u128) -> Value {
        let right = self.body.int(self.body.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.value(Row::new(Opcode::Freeze, self.body.ty(value), &[value]))
    }

    pub fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.value(Row::icmp(predicate, Type::I1, left, right))
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.with_constant(Opcode::Xor, condition, 1)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        if if_true == if_false {
            return if_true;
        }
        self.value(Row::new(Opcode::Select, self.body.ty(if_true), &[condition, if_true, if_false]))
    }

    /// An integer cut or zero-extended to `ty`.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.body.ty(value).int_width().cmp(&ty.int_width()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.value(Row::new(Opcode::ZExt, ty, &[value])),
            std::cmp::Ordering::Greater => self.value(Row::new(Opcode::Trunc, ty, &[value])),
        }
    }

    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.body.op(value) == Opcode::Null || self.body.as_int(value) == Some(0) {
            return self.body.zero(self.cx, ty);
        }
        let steps = reinterpret_steps(self.cx, self.body.ty(value), ty);
        steps.into_iter().fold(value, |value, (op, ty)| self.value(Row::new(op, ty, &[value])))
    }

    /// The `ty` that lies `offset` bytes into `whole` when that is in memory. Both have at most 128 bits.
    pub fn extract_bytes(&mut self, whole: Value, offset: u64, ty: Type) -> Value {
        let [outer, inner] = [self.body.ty(whole), ty].map(|ty| self.cx.size_in_bits(ty).unwrap_or(0));
        if outer == inner {
            return self.reinterpret(whole, ty);
        }
        if self.cx.as_vector(self.body.ty(whole)).is_some_and(|vector| vector.element == ty)
            && (8 * offset).is_multiple_of(inner)
        {
            let lane = self.body.int(Type::I64, (8 * offset / inner).into());
            return self.value(Row::new(Opcode::ExtractElement, ty, &[whole, lane]));
        }
        let mut bits = self.reinterpret(whole, Type::int(outer as u32));
        let shift = self.bit_position(outer, inner, offset);
        if shift > 0 {
            bits = self.with_constant(Opcode::LShr, bits, shift.into());
        }
        let bits = self.resize(bits, Type::int(inner as u32));
        self.reinterpret(bits, ty)
    }

    /// Where the `inner` bits at a byte offset lie within a number of `outer` bits.
    pub fn bit_position(&self, outer: u64, inner: u64, offset: u64) -> u64 {
        if self.cx.layout.is_big_endian() { outer - inner - 8 * offset } else { 8 * offset }
    }

    /// An address within the object that `pointer` is accessed in.
    pub fn offset_address(&mut self, pointer: Value, offset: u64) -> Value {
        if offset == 0 {
            return pointer;
        }
        let ty = self.body.ty(pointer);
        let offset = self.body.int(self.cx.index_type(ty), offset.into());
        self.value(Row::gep(ty, Type::I8, &[pointer, offset]).with_flags(Flags::INBOUNDS | Flags::NSW | Flags::NUW))
    }

    pub fn place_before_terminator(self, block: Block) {
        self.body.place_at(block, self.body.insts(block).len() - 1, &self.emitted);
    }
}

/// New instructions, each waiting to go before an old one or on an edge. They are merged into their blocks at once.
#[derive(Default)]
pub struct Insertions {
    before: Vec<(Inst, Inst)>,
    on_edges: Vec<(Edge, Inst)>,
}

impl Insertions {
    pub fn before(&mut self, anchor: Inst, emitted: Vec<Inst>) {
        self.before.extend(emitted.into_iter().map(|inst| (anchor, inst)));
    }

    /// The edge will be split.
    pub fn on_edge(&mut self, edge: Edge, emitted: Vec<Inst>) {
        self.on_edges.extend(emitted.into_iter().map(|inst| (edge, inst)));
    }

    pub fn apply(mut self, body: &mut Body) {
        self.before.sort_by_key(|&(anchor, _)| (body.block_of(anchor), anchor));
        let blocks: Vec<_> = self.before.chunk_by(|a, b| body.block_of(a.0) == body.block_of(b.0)).collect();
        let mut merged = Vec::new();
        for waiting in blocks {
            let block = body.block_of(waiting[0].0);
            merged.clear();
            for &old in body.insts(block) {
                let first = waiting.partition_point(|&(anchor, _)| anchor < old);
                merged.extend(waiting[first..].iter().take_while(|each| each.0 == old).map(|each| each.1));
                merged.push(old);
            }
            body.set_insts(block, &merged);
        }
        self.on_edges.sort_by_key(|&(edge, _)| edge);
        for run in self.on_edges.chunk_by(|a, b| a.0 == b.0) {
            let block = body.split_edge(run[0].0);
            body.place_at(block, 0, &run.iter().map(|&(_, inst)| inst).collect::<Vec<_>>());
        }
    }
}
