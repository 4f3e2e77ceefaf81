//! The numbers of opcodes, flags and other small sets. Where the IR lists a set in LLVM's order, its `ALL` is the table.

use phinery_ir::{Align, DebugKind, Flags, FloatFormat, Linkage, Opcode, Type, UnnamedAddr};

use super::inst;
use crate::Result;
use crate::error::{ensure, look_up, unknown};

/// What messages call a set of things, and each of them with its number.
pub struct Table<T: 'static>(&'static str, &'static [(u32, T)]);

impl<T: Copy + PartialEq> Table<T> {
    pub fn get(&self, code: u64) -> Option<T> {
        self.1.iter().find(|&&(known, _)| u64::from(known) == code).map(|&(_, item)| item)
    }

    pub fn decode(&self, code: u64) -> Result<T> {
        self.get(code).ok_or_else(|| unknown(self.0, code))
    }

    pub fn encode(&self, item: T) -> u32 {
        self.1.iter().find(|(_, known)| *known == item).expect("the table is complete").0
    }
}

/// The types that are a code and nothing else.
#[rustfmt::skip]
pub const PLAIN_TYPES: Table<Type> = Table("kind of type", &[
    (2, Type::VOID), (3, Type::FLOAT), (4, Type::DOUBLE), (5, Type::LABEL), (10, Type::float(FloatFormat::Half)),
    (13, Type::float(FloatFormat::X87)), (14, Type::float(FloatFormat::Quad)),
    (15, Type::float(FloatFormat::PpcDoubleDouble)), (16, Type::METADATA), (22, Type::TOKEN),
    (23, Type::float(FloatFormat::BFloat)), (24, Type::X86_AMX),
]);

#[rustfmt::skip]
pub const LINKAGES: Table<Linkage> = Table("linkage", &[
    (0, Linkage::External), (2, Linkage::Appending), (3, Linkage::Internal), (7, Linkage::ExternWeak),
    (8, Linkage::Common), (9, Linkage::Private), (12, Linkage::AvailableExternally), (16, Linkage::Weak),
    (17, Linkage::WeakOdr), (18, Linkage::LinkOnce), (19, Linkage::LinkOnceOdr),
]);

pub const UNNAMED_ADDRS: Table<UnnamedAddr> =
    Table("kind of `unnamed_addr`", &[(0, UnnamedAddr::None), (1, UnnamedAddr::Global), (2, UnnamedAddr::Local)]);

#[rustfmt::skip]
pub const DEBUG_RECORDS: Table<DebugKind> = Table("debug record", &[
    (inst::DEBUG_VALUE, DebugKind::Value), (inst::DEBUG_SIMPLE_VALUE, DebugKind::Value),
    (inst::DEBUG_DECLARE, DebugKind::Declare), (inst::DEBUG_ASSIGN, DebugKind::Assign),
    (inst::DEBUG_LABEL, DebugKind::Label), (inst::DEBUG_DECLARE_VALUE, DebugKind::DeclareValue),
]);

pub const CASTS: [Opcode; 14] = {
    use Opcode::*;
    [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        BitCast,
        AddrSpaceCast,
        PtrToAddr,
    ]
};

/// An operation on floats has the number of the signed one on integers.
const INTEGER_OPERATIONS: [Opcode; 13] = {
    use Opcode::*;
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor]
};
const FLOAT_OPERATIONS: Table<Opcode> = Table(
    "operation on floats",
    &[(0, Opcode::FAdd), (1, Opcode::FSub), (2, Opcode::FMul), (4, Opcode::FDiv), (6, Opcode::FRem)],
);

/// The predicates of `icmp` come after those of `fcmp`.
pub const FIRST_INT_PREDICATE: u64 = 32;

#[inline]
pub fn binary_of(code: u64, lane: Type) -> Result<Opcode> {
    if lane.is_float() { FLOAT_OPERATIONS.decode(code) } else { look_up(&INTEGER_OPERATIONS, code, "operation") }
}

/// The number of a cast or a binary operation.
pub fn operation_code(op: Opcode) -> u64 {
    let table: &[Opcode] = if op.is_cast() { &CASTS } else { &INTEGER_OPERATIONS };
    table.iter().position(|&known| known == op).map_or_else(|| FLOAT_OPERATIONS.encode(op).into(), |code| code as u64)
}

/// What each bit of an instruction's flags means, from the lowest.
#[inline]
fn flag_bits(op: Opcode) -> &'static [Flags] {
    use Opcode::*;
    const FAST_MATH: &[Flags] =
        &[Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC];
    const GEP: &[Flags] = &[Flags::INBOUNDS.union(Flags::NSW), Flags::NSW, Flags::NUW];
    match op {
        Add | Sub | Mul | Shl | Trunc => &[Flags::NUW, Flags::NSW],
        Gep => GEP,
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UiToFp => &[Flags::NNEG],
        ICmp => &[Flags::SAMESIGN],
        _ if op.allowed_flags() == Flags::FAST => FAST_MATH,
        _ => &[],
    }
}

/// Dropping a flag is always right, so bits that mean nothing here are ignored.
#[inline]
pub fn flags_of(op: Opcode, bits: u64) -> Flags {
    if bits == 0 {
        return Flags::NONE;
    }
    flag_bits(op).iter().zip(0..).filter(|&(_, bit)| bits >> bit & 1 != 0).map(|(&flags, _)| flags).collect()
}

#[inline]
pub fn flags_code(op: Opcode, flags: Flags) -> u64 {
    flag_bits(op).iter().zip(0..).map(|(&each, bit)| u64::from(flags.contains(each)) << bit).sum()
}

#[inline]
pub fn align_of(code: u64) -> Result<Option<Align>> {
    ensure!(code <= align_code(Align::MAX), "an alignment is larger than 2^32");
    Ok(code.checked_sub(1).map(|log2| Align::from_log2(log2 as u32)))
}

/// One more than the logarithm, since zero means that there is none.
#[inline]
pub fn align_code(align: Align) -> u64 {
    u64::from(align.log2()) + 1
}
