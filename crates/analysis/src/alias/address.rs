//! Takes a pointer apart into the object that it is based on and its offset.

use std::hash::{Hash, Hasher};

use phinery_ir::{
    Body, Const, ConstData, ConstKind, Context, Flags, GlobalId, Inst, Opcode, Row, Type, TypeKind, Value, sign_extend,
};

/// How many `getelementptr`s one question looks through.
const MAX_STEPS: usize = 12;

/// Where address arithmetic starts. A global may be named by a constant expression, and so have no value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Base {
    Value(Value),
    Global(GlobalId),
}

/// A variable part of an offset.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Index {
    pub value: Value,
    pub stride: i64,
}

/// `stem + index + offset`, modulo the size of the address space.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Address {
    pub stem: Base,
    pub index: Option<Index>,
    pub offset: i64,
}

impl Hash for Address {
    /// One word tells nearly all addresses apart.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let stem = match self.stem {
            Base::Value(value) => value.as_u32(),
            Base::Global(id) => !id.as_u32(),
        };
        let index = self.index.map_or(0, |index| u64::from(index.value.as_u32()));
        state.write_u64(u64::from(stem) << 40 ^ index << 20 ^ self.offset as u64);
    }
}

/// The offset that constant indices into `element` give. Unlike `Context::field_offset`, it lets an array's index be
/// negative, and wraps.
fn offset_of_indices(cx: &Context, element: Type, indices: impl IntoIterator<Item = Option<i128>>) -> Option<i64> {
    let mut indices = indices.into_iter();
    let Some(first) = indices.next() else { return Some(0) };
    // Most indices into arrays are zero, and need no size.
    let scaled =
        |index: i64, ty| if index == 0 { Some(0) } else { Some(index.wrapping_mul(cx.alloc_size(ty)? as i64)) };
    let mut ty = element;
    let mut offset = scaled(first? as i64, element)?;
    for index in indices {
        let index = index? as i64;
        let (member, step) = match cx.type_kind(ty) {
            TypeKind::Struct(body) => {
                let field = index as usize;
                (*body.fields.get(field)?, *cx.field_offsets(ty)?.get(field)? as i64)
            }
            TypeKind::Array { element, .. } => (element, scaled(index, element)?),
            _ => return None,
        };
        ty = member;
        offset = offset.wrapping_add(step);
    }
    Some(offset)
}

/// The offset that a `getelementptr` adds, if it is constant.
#[inline]
pub fn gep_offset(cx: &Context, body: &Body, row: &Row) -> Option<i64> {
    if !row.ty.is_pointer() {
        return None;
    }
    match *body.operands_of(row) {
        [_, index] => {
            let index = body.resolve(index);
            let index =
                if body.ty(index) == Type::I64 { body.as_int(index)? as i64 } else { body.as_signed(index)? as i64 };
            let stride = if row.element_type() == Type::I8 { 1 } else { cx.alloc_size(row.element_type())? };
            Some(index.wrapping_mul(stride as i64))
        }
        ref operands => offset_of_indices(
            cx,
            row.element_type(),
            operands[1..].iter().map(|&index| body.as_signed(body.resolve(index))),
        ),
    }
}

/// The global that a constant points into, and how far.
pub fn global_offset(cx: &Context, mut pointer: Const) -> Option<(GlobalId, i64)> {
    let signed = |&index: &Const| match cx.constant(index) {
        &ConstData { ty, kind: ConstKind::Int(bits) } => Some(sign_extend(bits, ty.int_width()?)),
        _ => None,
    };
    let mut offset = 0i64;
    loop {
        match &cx.constant(pointer).kind {
            ConstKind::Global(id) => return Some((*id, offset)),
            ConstKind::Expr(gep) if gep.op == Opcode::Gep && cx.constant(pointer).ty.is_pointer() => {
                offset =
                    offset.wrapping_add(offset_of_indices(cx, gep.source_type, gep.operands[1..].iter().map(signed))?);
                pointer = gep.operands[0];
            }
            _ => return None,
        }
    }
}

impl Base {
    /// The base and the offset of a pointer that is no `getelementptr` instruction.
    #[inline]
    fn of(cx: &Context, body: &Body, pointer: Value) -> (Self, i64) {
        let row = &body[pointer];
        let in_global = row.as_global().map(|id| (id, 0)).or_else(|| global_offset(cx, row.as_const()?));
        in_global.map_or((Self::Value(pointer), 0), |(id, offset)| (Self::Global(id), offset))
    }

    /// What is left of a pointer without its `getelementptr`s.
    #[inline]
    pub fn under(cx: &Context, body: &Body, pointer: Value) -> Self {
        let mut pointer = body.resolve(pointer);
        for _ in 0..MAX_STEPS {
            match body.as_inst(pointer) {
                Some(gep) if body.op(gep) == Opcode::Gep => pointer = body.resolve(body.operands(gep)[0]),
                _ => break,
            }
        }
        Self::of(cx, body, pointer).0
    }

    #[inline]
    pub fn as_value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn as_alloca(self, body: &Body) -> Option<Inst> {
        body.as_inst(self.as_value()?).filter(|&inst| body.op(inst) == Opcode::Alloca)
    }
}

impl Address {
    /// The address, and the flags that hold for its index: `NSW` if scaling does not overflow, and `NUW` too if
    /// the index is not negative.
    #[inline]
    pub fn with_flags(cx: &Context, body: &Body, pointer: Value) -> (Self, Flags) {
        let mut pointer = body.resolve(pointer);
        let mut offset = 0i64;
        let mut index = None;
        let mut flags = Flags::NONE;
        for _ in 0..MAX_STEPS {
            let row = &body[pointer];
            if row.op != Opcode::Gep {
                break;
            }
            let operands = body.operands_of(row);
            if let Some(step) = gep_offset(cx, body, row) {
                offset = offset.wrapping_add(step);
            } else if let (&[_, value], None) = (operands, index)
                && body.ty(value) == Type::I64
                && let Some(stride) = cx.alloc_size(row.element_type()).filter(|&stride| stride > 0)
            {
                let mut value = body.resolve(value);
                let stride = stride as i64;
                flags = row.flags;
                // `a[i + 1]` is `a[i]`, one stride on. The flags spoke of the sum, and say nothing of `i` alone.
                let sum = &body[value];
                if (sum.op == Opcode::Add || sum.flags.contains(Flags::DISJOINT))
                    && let Some(addend) = body.as_signed(body.resolve(sum.second()))
                {
                    offset = offset.wrapping_add((addend as i64).wrapping_mul(stride));
                    value = body.resolve(sum.first());
                    flags = Flags::NONE;
                }
                index = Some(Index { value, stride });
            } else {
                break;
            }
            pointer = body.resolve(operands[0]);
        }
        let (stem, lead) = Base::of(cx, body, pointer);
        let width = body.ty(pointer).address_space().map_or(64, |space| cx.layout.index_width(space)).clamp(1, 64);
        // Narrower offsets wrap at their own width, to which an index of 64 bits is cut before the flags apply.
        let offset = offset.wrapping_add(lead) << (64 - width) >> (64 - width);
        (Self { stem, index, offset }, if width == 64 { flags } else { Flags::NONE })
    }

    #[inline]
    pub fn of(cx: &Context, body: &Body, pointer: Value) -> Self {
        Self::with_flags(cx, body, pointer).0
    }

    /// How far `other` lies past this address, if that is constant.
    #[inline]
    pub fn distance_to(&self, other: &Self) -> Option<i64> {
        (self.stem == other.stem && self.index == other.index).then(|| other.offset.wrapping_sub(self.offset))
    }

    /// The values that the address is computed from.
    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.stem.as_value().into_iter().chain(self.index.map(|index| index.value))
    }
}
