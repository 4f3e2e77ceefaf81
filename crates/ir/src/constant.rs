//! Constants, shared by the whole module.
//!
//! Each constant has one representation, so equal constants have equal ids: the constructors turn an
//! aggregate of zeros into `Null`, a vector of equal lanes into `Splat`, and an array of numbers into `Data`.

use cranelift_entity::entity_impl;
use num_bigint::{BigInt, BigUint, Sign};

use crate::intern::hash_of;
use crate::{Context, Flags, GlobalId, Md, Opcode, Symbol, Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Const(u32);
entity_impl!(Const, "const");

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ConstData {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum ConstKind {
    /// An integer of at most 128 bits, zero-extended.
    Int(u128),
    /// An integer of a wider type.
    WideInt(BigUint),
    /// A float's bits, as `bitcast` to an integer gives them.
    Float(u128),
    /// `null`, `none` or `zeroinitializer`. Never of an integer or float type.
    Null,
    Undef,
    Poison,
    Global(GlobalId),
    /// The members of a struct, an array or a vector.
    Aggregate(Box<[Const]>),
    /// An array of numbers of 8, 16, 32 or 64 bits, each little-endian.
    Data(Box<[u8]>),
    /// A vector with this value in every lane.
    Splat(Const),
    Expr(Box<ConstExpr>),
    /// The block of `function` that has this `address_label`. If it is gone, the address is 1.
    BlockAddress {
        function: GlobalId,
        label: Symbol,
    },
    DsoLocalEquivalent(GlobalId),
    NoCfi(GlobalId),
    /// The pointer, the key, the discriminator, the address discriminator and the deactivation symbol.
    PtrAuth(Box<[Const; 5]>),
    InlineAsm(Box<InlineAsm>),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ConstExpr {
    pub op: Opcode,
    pub flags: Flags,
    pub operands: Box<[Const]>,
    /// What a `getelementptr` indexes into; `void` for the other operations.
    pub source_type: Type,
    /// The `inrange` bounds of a `getelementptr`.
    pub in_range: Option<(i128, i128)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub signature: Type,
    pub template: Symbol,
    pub constraints: Symbol,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub unwinds: bool,
}

/// A mask of the low `width` bits, for widths from 1 to 128.
#[inline]
pub const fn low_bits(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

/// The largest signed or unsigned number of `width` bits, for widths from 1 to 128.
#[inline]
pub const fn max_value(width: u32, signed: bool) -> u128 {
    low_bits(width) >> signed as u32
}

/// The greatest common divisor. That of a number and zero is the number.
#[inline]
pub const fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// The low `width` bits read as a signed number, for widths from 1 to 128.
#[inline]
pub const fn sign_extend(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

/// `value` modulo `2^width`.
pub fn wrap_to_width(value: BigInt, width: u32) -> BigUint {
    if value.sign() != Sign::Minus && value.bits() <= width.into() {
        return value.into_parts().1;
    }
    (value & ((BigInt::from(1) << width) - 1_u8)).into_parts().1
}

/// `sign_extend` for any width.
pub fn sign_extend_wide(bits: BigUint, width: u32) -> BigInt {
    let is_negative = bits.bits() == width.into();
    let value = BigInt::from(bits);
    if is_negative { value - (BigInt::from(1) << width) } else { value }
}

/// The size of `element` in a `Data` constant, if arrays of it are stored so.
pub fn data_element_size(element: Type) -> Option<usize> {
    let bits = element.int_width().or(element.float_format().map(|format| format.bits()))?;
    matches!(bits, 8 | 16 | 32 | 64).then_some(bits as usize / 8)
}

impl ConstKind {
    /// The constants that this one is directly made of.
    pub fn parts(&self) -> &[Const] {
        match self {
            Self::Aggregate(members) => members,
            Self::Splat(lane) => std::slice::from_ref(lane),
            Self::Expr(expr) => &expr.operands,
            Self::PtrAuth(operands) => &operands[..],
            _ => &[],
        }
    }

    /// The global that this constant itself names.
    pub fn global(&self) -> Option<GlobalId> {
        match *self {
            Self::Global(id) | Self::DsoLocalEquivalent(id) | Self::NoCfi(id) => Some(id),
            Self::BlockAddress { function, .. } => Some(function),
            _ => None,
        }
    }

    pub fn is_zero(&self) -> bool {
        match self {
            Self::Int(bits) | Self::Float(bits) => *bits == 0,
            Self::WideInt(value) => value.bits() == 0,
            kind => *kind == Self::Null,
        }
    }
}

impl Context {
    #[inline]
    pub fn constant(&self, id: Const) -> &ConstData {
        &self.constants[id.0]
    }

    /// The value of metadata that wraps an integer constant of at most 128 bits, such as `i32 7`, zero-extended.
    #[inline]
    pub fn int_in_metadata(&self, md: Md) -> Option<u128> {
        match self.constant(self.metadata.as_const(md)?).kind {
            ConstKind::Int(bits) => Some(bits),
            _ => None,
        }
    }

    /// Interns `kind` as it is. Integers, zeros and aggregates go through their own constructors.
    pub fn intern_const(&self, ty: Type, kind: ConstKind) -> Const {
        /// Integers often come in runs, as in a table or a switch. This many neighbours share a line of the cache.
        const RUN: u128 = 8;
        /// One place further in the table, and another tag.
        const STEP: u64 = 1 | 1 << 25;
        let ConstKind::Int(bits) = kind else { return Const(self.constants.intern(ConstData { ty, kind })) };
        let hash = hash_of(&(ty, bits / RUN)).wrapping_add((bits % RUN) as u64 * STEP);
        let is_same = |known: &ConstData| known.ty == ty && known.kind == ConstKind::Int(bits);
        Const(self.constants.intern_with(hash, is_same, || ConstData { ty, kind }))
    }

    /// `value`, cut or zero-extended to the integer type `ty`, or in every lane of a vector of integers.
    pub fn int_const(&self, ty: Type, value: u128) -> Const {
        match ty.int_width() {
            Some(width @ ..=128) => self.intern_const(ty, ConstKind::Int(value & low_bits(width))),
            Some(_) => self.intern_const(ty, ConstKind::WideInt(value.into())),
            None => {
                let vector = self.as_vector(ty).expect("an integer or a vector of integers");
                self.splat_const(ty, self.int_const(vector.element, value))
            }
        }
    }

    /// `value`, cut to the integer type `ty`.
    pub fn big_int_const(&self, ty: Type, value: BigUint) -> Const {
        let width = ty.int_width().expect("an integer type");
        let value = wrap_to_width(value.into(), width);
        match u128::try_from(&value) {
            Ok(small) => self.int_const(ty, small),
            Err(_) => self.intern_const(ty, ConstKind::WideInt(value)),
        }
    }

    pub fn zero_const(&self, ty: Type) -> Const {
        match ty {
            _ if ty.is_int() => self.int_const(ty, 0),
            _ if ty.is_float() => self.intern_const(ty, ConstKind::Float(0)),
            _ => self.intern_const(ty, ConstKind::Null),
        }
    }

    pub fn splat_const(&self, ty: Type, lane: Const) -> Const {
        self.uniform_const(ty, lane).unwrap_or_else(|| self.intern_const(ty, ConstKind::Splat(lane)))
    }

    /// An array of type `ty` from the little-endian bytes of its elements.
    pub fn data_const(&self, ty: Type, bytes: Box<[u8]>) -> Const {
        let kind = if bytes.iter().all(|&byte| byte == 0) { ConstKind::Null } else { ConstKind::Data(bytes) };
        self.intern_const(ty, kind)
    }

    /// A struct, an array or a fixed vector with these members.
    pub fn aggregate_const(&self, ty: Type, members: &[Const]) -> Const {
        let kinds = || members.iter().map(|&member| &self.constant(member).kind);
        if kinds().all(ConstKind::is_zero) {
            return self.intern_const(ty, ConstKind::Null);
        }
        if let Some(kind) =
            [ConstKind::Undef, ConstKind::Poison].into_iter().find(|all| kinds().all(|kind| kind == all))
        {
            return self.intern_const(ty, kind);
        }
        if ty.is_vector() && members.iter().all(|&member| member == members[0]) {
            return self.intern_const(ty, ConstKind::Splat(members[0]));
        }
        let kind = self.pack_numbers(ty, members).map_or_else(|| ConstKind::Aggregate(members.into()), ConstKind::Data);
        self.intern_const(ty, kind)
    }

    /// One member of a struct, an array or a vector, unless the constant is an expression or has no such member.
    pub fn const_member(&self, aggregate: Const, index: u64) -> Option<Const> {
        let data = self.constant(aggregate);
        let count = self.member_count(data.ty).or(self.as_vector(data.ty).map(|vector| vector.len.into()))?;
        let ty = self.member_type(data.ty, index).filter(|_| index < count)?;
        Some(match &data.kind {
            ConstKind::Null => self.zero_const(ty),
            kind @ (ConstKind::Undef | ConstKind::Poison) => self.intern_const(ty, kind.clone()),
            ConstKind::Splat(lane) => *lane,
            ConstKind::Aggregate(members) => members[index as usize],
            ConstKind::Data(bytes) => {
                let size = data_element_size(ty)?;
                let element = &bytes[index as usize * size..][..size];
                let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                self.intern_const(ty, if ty.is_int() { ConstKind::Int(bits) } else { ConstKind::Float(bits) })
            }
            _ => return None,
        })
    }

    /// The aggregate whose members are all `member`, if it needs no list of them.
    fn uniform_const(&self, ty: Type, member: Const) -> Option<Const> {
        match &self.constant(member).kind {
            kind @ (ConstKind::Undef | ConstKind::Poison) => Some(self.intern_const(ty, kind.clone())),
            kind => kind.is_zero().then(|| self.intern_const(ty, ConstKind::Null)),
        }
    }

    /// The bytes of a `Data` constant, if this is an array that is stored so.
    fn pack_numbers(&self, ty: Type, members: &[Const]) -> Option<Box<[u8]>> {
        let TypeKind::Array { element, .. } = self.type_kind(ty) else { return None };
        let size = data_element_size(element)?;
        let mut bytes = Vec::with_capacity(size * members.len());
        for &member in members {
            let (ConstKind::Int(bits) | ConstKind::Float(bits)) = self.constant(member).kind else { return None };
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        Some(bytes.into())
    }
}
