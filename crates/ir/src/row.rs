//! A row: one value of a function, in 24 bytes.
//!
//! A row holds up to three operands itself, or a constant of up to 128 bits. So nearly every instruction is a
//! small `Copy` value that can be built, hashed and compared before it belongs to any function.

use std::fmt;
use std::hash::{Hash, Hasher};

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use crate::intern::hash_of;
use crate::{
    Access, Align, CallSite, Const, Context, Flags, FloatPredicate, GlobalId, IntPredicate, Intrinsic, Md, Opcode,
    StackSlot, Type,
};

/// Anything that can be an operand: an argument, a constant, or an instruction's result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// An instruction. It shares its index with the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(pub(crate) u32);
entity_impl!(Inst, "inst");

impl Inst {
    #[inline]
    pub const fn value(self) -> Value {
        Value(self.0)
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Self {
        inst.value()
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Use {
    pub user: Inst,
    pub index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Row {
    pub op: Opcode,
    /// How many of the slots are operands, or `POOLED`.
    len: u8,
    pub flags: Flags,
    pub ty: Type,
    /// What the opcode needs besides operands: a predicate, an access, a type or a call site.
    detail: u32,
    slots: [Value; Self::INLINE_OPERANDS],
}

const _: () = assert!(size_of::<Row>() == 24);

/// The operands are in the body's pool, and the slots hold their start, number and capacity.
const POOLED: u8 = u8::MAX;
/// In the detail of `extractvalue` and `insertvalue`: the rest is an interned list, not the index itself.
const INDEX_LIST: u32 = 1 << 31;
/// The detail of a call has the intrinsic in so many low bits, and the call site above them.
const INTRINSIC_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub(crate) struct PoolRange {
    pub start: usize,
    pub len: usize,
    pub capacity: usize,
}

impl Row {
    pub const INLINE_OPERANDS: usize = 3;

    /// A row with at most three operands. `Body::with_operands` takes any number.
    #[inline]
    pub fn new(op: Opcode, ty: Type, operands: &[Value]) -> Self {
        assert!(operands.len() <= Self::INLINE_OPERANDS);
        let slot = |index: usize| operands.get(index).copied().unwrap_or(Value(0));
        let slots = [slot(0), slot(1), slot(2)];
        Self { op, len: operands.len() as u8, flags: Flags::NONE, ty, detail: 0, slots }
    }

    #[inline]
    fn detailed(op: Opcode, ty: Type, detail: u32, operands: &[Value]) -> Self {
        Self { detail, ..Self::new(op, ty, operands) }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// `ty` is `i1`, or a vector of it.
    #[inline]
    pub fn icmp(predicate: IntPredicate, ty: Type, left: Value, right: Value) -> Self {
        Self::detailed(Opcode::ICmp, ty, predicate as u32, &[left, right])
    }

    pub fn fcmp(predicate: FloatPredicate, ty: Type, left: Value, right: Value) -> Self {
        Self::detailed(Opcode::FCmp, ty, predicate as u32, &[left, right])
    }

    /// A `load`, `store`, `cmpxchg`, `atomicrmw` or `fence`.
    #[inline]
    pub fn memory(op: Opcode, ty: Type, access: Access, operands: &[Value]) -> Self {
        Self::detailed(op, ty, access.pack(), operands)
    }

    pub fn load(ty: Type, address: Value, align: Align) -> Self {
        Self::memory(Opcode::Load, ty, Access::plain(align), &[address])
    }

    pub fn store(address: Value, value: Value, align: Align) -> Self {
        Self::memory(Opcode::Store, Type::VOID, Access::plain(align), &[address, value])
    }

    pub fn alloca(ty: Type, element: Type, count: Value, slot: StackSlot) -> Self {
        let mut row = Self::detailed(Opcode::Alloca, ty, element.to_bits(), &[count]);
        row.set_stack_slot(slot);
        row
    }

    /// A `getelementptr` with at most two indices. `Body::with_operands` gives it more.
    #[inline]
    pub fn gep(ty: Type, element: Type, operands: &[Value]) -> Self {
        Self::detailed(Opcode::Gep, ty, element.to_bits(), operands)
    }

    /// A `call`, `invoke` or `callbr`, to which `Body::with_operands` gives the callee and the arguments.
    /// `intrinsic` must be what the callee is.
    #[inline]
    pub fn call(op: Opcode, ty: Type, site: CallSite, intrinsic: Intrinsic) -> Self {
        assert!(site.as_u32() < 1 << (u32::BITS - INTRINSIC_BITS), "fewer than 2^24 kinds of call site");
        Self::detailed(op, ty, site.as_u32() << INTRINSIC_BITS | intrinsic as u32, &[])
    }

    /// An `extractvalue` or an `insertvalue`.
    pub fn member(cx: &Context, op: Opcode, ty: Type, operands: &[Value], indices: &[u32]) -> Self {
        let detail = match *indices {
            [index] if index < INDEX_LIST => index,
            _ => cx.index_lists.intern_ref(indices) | INDEX_LIST,
        };
        Self::detailed(op, ty, detail, operands)
    }

    /// A `landingpad`, to which `Body::with_operands` gives the clauses.
    pub fn landing_pad(ty: Type, is_cleanup: bool) -> Self {
        Self::detailed(Opcode::LandingPad, ty, is_cleanup.into(), &[])
    }

    pub fn catch_switch(parent: Value, has_unwind_block: bool) -> Self {
        Self::detailed(Opcode::CatchSwitch, Type::TOKEN, has_unwind_block.into(), &[parent])
    }

    pub(crate) fn leaf(op: Opcode, ty: Type, id: u32) -> Self {
        Self::detailed(op, ty, id, &[])
    }

    #[inline]
    pub(crate) fn number(op: Opcode, ty: Type, bits: u128) -> Self {
        let word = |index: u32| Value((bits >> (32 * index)) as u32);
        Self { op, len: 0, flags: Flags::NONE, ty, detail: word(0).0, slots: [word(1), word(2), word(3)] }
    }

    /// The first operand of a row that has at most three.
    #[inline]
    pub fn first(&self) -> Value {
        debug_assert!(matches!(self.len, 1..=3));
        self.slots[0]
    }

    #[inline]
    pub fn second(&self) -> Value {
        debug_assert!(matches!(self.len, 2..=3));
        self.slots[1]
    }

    #[inline]
    pub fn third(&self) -> Value {
        debug_assert!(self.len == 3);
        self.slots[2]
    }

    /// What a load, a store or an atomic operation accesses.
    #[inline]
    pub fn address(&self) -> Value {
        debug_assert!(self.op.is_access());
        self.first()
    }

    #[inline]
    pub fn stored_value(&self) -> Value {
        debug_assert!(self.op == Opcode::Store);
        self.second()
    }

    /// The operands, unless they are in the pool.
    #[inline]
    pub fn inline_operands(&self) -> Option<&[Value]> {
        self.slots.get(..usize::from(self.len))
    }

    /// The operands, followed by whatever else the slots hold.
    #[inline(always)]
    pub(crate) fn slots_unless_pooled(&self) -> Option<[Value; 3]> {
        (self.len != POOLED).then_some(self.slots)
    }

    /// One to three operands as three, with the first standing in for those that are missing.
    #[inline(always)]
    pub(crate) fn padded_operands(&self) -> Option<[Value; 3]> {
        let [first, second, third] = self.slots;
        let or_first = |len, operand| std::hint::select_unpredictable(self.len >= len, operand, first);
        matches!(self.len, 1..=3).then(|| [first, or_first(2, second), or_first(3, third)])
    }

    #[inline]
    pub fn inline_operands_mut(&mut self) -> Option<&mut [Value]> {
        self.slots.get_mut(..usize::from(self.len))
    }

    #[inline]
    pub(crate) fn pool_range(&self) -> PoolRange {
        let [start, len, capacity] = self.slots;
        PoolRange { start: start.0 as usize, len: len.0 as usize, capacity: capacity.0 as usize }
    }

    pub(crate) fn set_pool_range(&mut self, range: PoolRange) {
        self.len = POOLED;
        self.slots = [range.start, range.len, range.capacity].map(|word| Value(word as u32));
    }

    #[inline]
    pub(crate) fn set_inline_operands(&mut self, operands: &[Value]) {
        // An `alloca` keeps its `StackSlot` behind its one operand.
        if self.op == Opcode::Alloca {
            self.slots[0] = operands[0];
        } else {
            *self = Self { flags: self.flags, ..Self::detailed(self.op, self.ty, self.detail, operands) };
        }
    }

    /// Do the rows do the same to their operands, flags apart?
    #[inline]
    pub fn same_operation(&self, other: &Self) -> bool {
        self.op == other.op && self.ty == other.ty && self.detail == other.detail
    }

    /// The bits of an `Int` or a `Float`.
    #[inline]
    pub fn bits(&self) -> u128 {
        debug_assert!(matches!(self.op, Opcode::Int | Opcode::Float));
        let word = |index: usize| u128::from(self.slots[index].0) << (32 * (index + 1));
        u128::from(self.detail) | word(0) | word(1) | word(2)
    }

    #[inline]
    pub fn as_int(&self) -> Option<u128> {
        (self.op == Opcode::Int).then(|| self.bits())
    }

    #[inline]
    pub fn as_global(&self) -> Option<GlobalId> {
        (self.op == Opcode::Global).then(|| GlobalId::from_u32(self.detail))
    }

    /// The constant behind an `Opcode::Const`.
    #[inline]
    pub fn as_const(&self) -> Option<Const> {
        (self.op == Opcode::Const).then(|| Const::from_u32(self.detail))
    }

    pub fn as_metadata(&self) -> Option<Md> {
        (self.op == Opcode::Metadata).then(|| Md::from_u32(self.detail))
    }

    /// An argument's position.
    #[inline]
    pub fn as_arg(&self) -> Option<usize> {
        (self.op == Opcode::Arg).then_some(self.detail as usize)
    }

    #[inline]
    pub fn int_predicate(&self) -> IntPredicate {
        debug_assert!(self.op == Opcode::ICmp);
        IntPredicate::ALL[self.detail as usize]
    }

    #[inline]
    pub fn float_predicate(&self) -> FloatPredicate {
        debug_assert!(self.op == Opcode::FCmp);
        FloatPredicate::ALL[self.detail as usize]
    }

    #[inline]
    pub fn access(&self) -> Access {
        debug_assert!(self.op.is_access());
        Access::unpack(self.detail)
    }

    #[inline]
    pub fn align(&self) -> Align {
        debug_assert!(self.op.is_access());
        Align::from_log2(self.detail & Align::PACKED_MASK)
    }

    /// Is this access neither volatile nor atomic?
    #[inline]
    pub fn is_plain_access(&self) -> bool {
        debug_assert!(self.op.is_access());
        self.detail & Access::VOLATILE_OR_ATOMIC == 0
    }

    /// What an `alloca` allocates, or what a `getelementptr` indexes into.
    #[inline]
    pub fn element_type(&self) -> Type {
        debug_assert!(matches!(self.op, Opcode::Alloca | Opcode::Gep));
        Type::from_bits(self.detail)
    }

    pub fn stack_slot(&self) -> StackSlot {
        debug_assert!(self.op == Opcode::Alloca);
        StackSlot::unpack(self.slots[1].0)
    }

    pub fn set_stack_slot(&mut self, slot: StackSlot) {
        debug_assert!(self.op == Opcode::Alloca);
        self.slots[1] = Value(slot.pack());
    }

    #[inline]
    pub fn call_site(&self) -> CallSite {
        debug_assert!(self.op.is_call());
        CallSite::from_u32(self.detail >> INTRINSIC_BITS)
    }

    pub fn set_call_site(&mut self, site: CallSite) {
        self.detail = Self::call(self.op, self.ty, site, self.intrinsic()).detail;
    }

    /// The intrinsic that this row calls; `Intrinsic::None` for any other row.
    #[inline]
    pub fn intrinsic(&self) -> Intrinsic {
        if self.op.is_call() { Intrinsic::ALL[self.detail as usize % (1 << INTRINSIC_BITS)] } else { Intrinsic::None }
    }

    /// The path of an `extractvalue` or an `insertvalue`.
    pub fn indices(&self, cx: &Context) -> SmallVec<[u32; 4]> {
        match self.single_index() {
            Some(index) => smallvec::smallvec![index],
            None => cx.index_lists[self.detail & !INDEX_LIST][..].into(),
        }
    }

    #[inline]
    pub fn single_index(&self) -> Option<u32> {
        debug_assert!(matches!(self.op, Opcode::ExtractValue | Opcode::InsertValue));
        (self.detail < INDEX_LIST).then_some(self.detail)
    }

    pub fn is_cleanup(&self) -> bool {
        debug_assert!(self.op == Opcode::LandingPad);
        self.detail != 0
    }

    pub fn has_unwind_block(&self) -> bool {
        debug_assert!(self.op == Opcode::CatchSwitch);
        self.detail != 0
    }

    /// A hash of the operation and the inline operands, apart from the flags, the predicate and the operands' order.
    #[inline]
    pub fn unordered_fingerprint(&self) -> u64 {
        let [Value(first), Value(second), Value(third)] = self.slots;
        let detail = if matches!(self.op, Opcode::ICmp | Opcode::FCmp) { 0 } else { self.detail };
        let part = |operand: u32| u64::from(operand.wrapping_mul(operand)) << 32 | u64::from(operand);
        let operands = part(first).wrapping_add(part(second)).wrapping_add(part(third));
        hash_of(&(u64::from(self.ty.to_bits() ^ (self.op as u32) << 24) << 32 | u64::from(detail), operands))
    }

    /// A hash of the operation and the inline operands, flags apart.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let [Value(first), Value(second), Value(third)] = self.slots;
        hash_of(&(pair(self.op as u32 ^ third << 8, self.ty.to_bits()), pair(self.detail, first), second))
    }
}

impl Hash for Row {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} #{} {:?}", self.op, self.ty, self.detail, self.inline_operands())
    }
}
