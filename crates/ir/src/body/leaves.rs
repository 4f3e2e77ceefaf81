//! Constants as values of a function. Each has one row, so equal constants are equal values.

use cranelift_entity::EntityRef;

use super::Body;
use crate::{Const, ConstKind, Context, GlobalId, Md, Opcode, Row, Type, Value, low_bits, sign_extend};

impl Body {
    /// This body's value for a leaf row, which may come from another body of the module.
    #[inline]
    pub fn leaf(&mut self, row: Row) -> Value {
        debug_assert!(row.op.is_leaf() && row.op != Opcode::Arg);
        let hash = row.fingerprint();
        if let Some(&known) = self.leaves.find(hash, |known| self.rows[known.index()] == row) {
            return known;
        }
        self.add_leaf(row, hash)
    }

    pub(super) fn add_leaf(&mut self, row: Row, hash: u64) -> Value {
        /// Most functions have fewer constants than one of these gives, and so never grow the table.
        const USUAL_LEAVES: usize = 14;
        const ROWS_PER_LEAF: usize = 12;
        let value = self.push_row(row);
        self.has_wrappers |= row.op == Opcode::LocalMetadata;
        let rows = &self.rows;
        let rehash = |known: &Value| rows[known.index()].fingerprint();
        if self.leaves.capacity() == 0 {
            self.leaves.reserve(USUAL_LEAVES.max(rows.capacity() / ROWS_PER_LEAF), rehash);
        }
        self.leaves.insert_unique(hash, value, rehash);
        value
    }

    /// The constants and the metadata that the body has had as values, some of which it may no longer use.
    /// They come in no fixed order.
    pub fn leaves(&self) -> impl Iterator<Item = Value> {
        self.leaves.iter().copied()
    }

    /// The leaves that wrap a value as metadata, which few bodies have.
    pub fn wrappers(&self) -> impl Iterator<Item = Value> {
        self.leaves().take_while(|_| self.has_wrappers).filter(|&leaf| self.op(leaf) == Opcode::LocalMetadata)
    }

    /// `bits`, cut to an integer type of at most 128 bits.
    #[inline]
    pub fn int(&mut self, ty: Type, bits: u128) -> Value {
        let width = ty.int_width().filter(|&width| width <= 128).expect("a narrow integer type");
        self.leaf(Row::number(Opcode::Int, ty, bits & low_bits(width)))
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.int(Type::I1, truth.into())
    }

    pub fn float(&mut self, ty: Type, bits: u128) -> Value {
        self.leaf(Row::number(Opcode::Float, ty, bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.leaf(Row::leaf(Opcode::Undef, ty, 0))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.leaf(Row::leaf(Opcode::Poison, ty, 0))
    }

    /// The value of any type whose bits are all zero.
    pub fn zero(&mut self, cx: &Context, ty: Type) -> Value {
        match ty.int_width() {
            Some(..=128) => self.int(ty, 0),
            Some(_) => self.constant(cx, cx.zero_const(ty)),
            None if ty.is_float() => self.float(ty, 0),
            None => self.leaf(Row::leaf(Opcode::Null, ty, 0)),
        }
    }

    /// A global's address, whose pointer type is `ty`.
    #[inline]
    pub fn global(&mut self, id: GlobalId, ty: Type) -> Value {
        self.leaf(Row::leaf(Opcode::Global, ty, id.as_u32()))
    }

    pub fn metadata(&mut self, md: Md) -> Value {
        self.leaf(Row::leaf(Opcode::Metadata, Type::METADATA, md.as_u32()))
    }

    pub fn local_metadata(&mut self, value: Value) -> Value {
        self.leaf(Row::new(Opcode::LocalMetadata, Type::METADATA, &[value]))
    }

    pub fn constant(&mut self, cx: &Context, id: Const) -> Value {
        let data = cx.constant(id);
        self.leaf(match data.kind {
            ConstKind::Int(bits) => Row::number(Opcode::Int, data.ty, bits),
            ConstKind::Float(bits) => Row::number(Opcode::Float, data.ty, bits),
            ConstKind::Null => Row::leaf(Opcode::Null, data.ty, 0),
            ConstKind::Undef => Row::leaf(Opcode::Undef, data.ty, 0),
            ConstKind::Poison => Row::leaf(Opcode::Poison, data.ty, 0),
            ConstKind::Global(global) => Row::leaf(Opcode::Global, data.ty, global.as_u32()),
            _ => Row::leaf(Opcode::Const, data.ty, id.as_u32()),
        })
    }

    /// The module's constant for `value`, if it is a constant.
    pub fn to_const(&self, cx: &Context, value: Value) -> Option<Const> {
        let row = &self[value];
        let kind = match row.op {
            Opcode::Int => ConstKind::Int(row.bits()),
            Opcode::Float => ConstKind::Float(row.bits()),
            Opcode::Null => ConstKind::Null,
            Opcode::Undef => ConstKind::Undef,
            Opcode::Poison => ConstKind::Poison,
            Opcode::Global => ConstKind::Global(row.as_global()?),
            _ => return row.as_const(),
        };
        Some(cx.intern_const(row.ty, kind))
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self[value].op.is_constant()
    }

    /// An integer constant of at most 128 bits, zero-extended.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<u128> {
        self[value].as_int()
    }

    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i128> {
        Some(sign_extend(self[value].as_int()?, self[value].ty.int_width()?))
    }
}
