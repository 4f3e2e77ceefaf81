//! Reads an address as a place in an array, so that neighbours can be found.

use phinery_analysis::{Address, Index};
use phinery_ir::{Body, Context, Flags, Inst, Opcode, Row};

/// The addresses that differ only in their constant offsets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Array {
    /// It has no offset.
    address: Address,
    /// How a narrow index is extended.
    is_signed: bool,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub array: Array,
    pub offset: i64,
}

impl Element {
    /// What a load or a store accesses. `a[i + 1]` is next to `a[i]` even if `i` is narrow, provided that the sum cannot wrap.
    pub fn of(cx: &Context, body: &Body, access: Inst) -> Self {
        let mut address = Address::of(cx, body, body[access].address());
        let mut is_signed = true;
        if let Some(Index { value, stride }) = address.index
            && let extension @ &Row { op: Opcode::ZExt | Opcode::SExt, .. } = &body[value]
        {
            is_signed = extension.op == Opcode::SExt || extension.flags.contains(Flags::NNEG);
            let sum = &body[extension.first()];
            let cannot_wrap = match sum.op {
                Opcode::Add => sum.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW }),
                op => op == Opcode::Or && sum.flags.contains(Flags::DISJOINT),
            };
            let added =
                cannot_wrap.then(|| body.as_signed(sum.second())).flatten().filter(|&added| is_signed || added >= 0);
            address.index =
                Some(Index { value: if added.is_some() { sum.first() } else { extension.first() }, stride });
            address.offset = address.offset.wrapping_add(stride.wrapping_mul(added.unwrap_or(0) as i64));
        }
        Self { array: Array { address: Address { offset: 0, ..address }, is_signed }, offset: address.offset }
    }

    /// How many bytes further on `other` is.
    pub fn distance_to(self, other: Self) -> Option<i64> {
        other.offset.checked_sub(self.offset).filter(|_| self.array == other.array)
    }
}
