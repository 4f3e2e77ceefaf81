//! The bytes that an access touches, and whether two such stretches overlap when their addresses have one stem.

use phinery_ir::{Attachments, Flags, Md, gcd};

use super::{Address, Base};

/// Some bytes of memory.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Bytes {
    pub address: Address,
    /// What the address is based on.
    pub object: Base,
    pub extent: Extent,
    pub tbaa: Option<Md>,
    /// The metadata of the access, if it may have alias scopes. They speak only of an access that runs.
    pub(super) scopes: Attachments,
    /// As `Address::with_flags` gives them.
    pub(super) index_flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extent {
    Exactly(u64),
    /// Any number of bytes from the address on.
    Onward,
    /// Any bytes of the object.
    Anywhere,
}

impl Bytes {
    /// Are all of `other`'s bytes among these? If so, how far in they start.
    #[inline]
    pub fn covers(&self, other: &Self) -> Option<u64> {
        let (Extent::Exactly(size), Extent::Exactly(inner)) = (self.extent, other.extent) else { return None };
        let distance = u64::try_from(self.address.distance_to(&other.address)?).ok()?;
        (distance.checked_add(inner)? <= size).then_some(distance)
    }

    /// The same number of bytes, `distance` further on.
    pub fn shifted(mut self, distance: i64) -> Self {
        self.address.offset = self.address.offset.wrapping_add(distance);
        self
    }

    /// The same bytes, whatever type they have.
    pub fn untyped(self) -> Self {
        Self { tbaa: None, ..self }
    }

    /// The same bytes, whether or not the access to them runs.
    pub fn unscoped(self) -> Self {
        Self { scopes: Attachments::EMPTY, ..self }
    }

    /// The same access, to the bytes of `other`.
    pub fn moved_to(self, other: Self) -> Self {
        Self { tbaa: self.tbaa, scopes: self.scopes, ..other }
    }

    /// The same bytes, with only the promises that the access to `other` makes too.
    pub fn with_shared_promises(self, other: &Self) -> Self {
        Self {
            tbaa: self.tbaa.filter(|_| self.tbaa == other.tbaa),
            scopes: if self.scopes == other.scopes { self.scopes } else { Attachments::EMPTY },
            index_flags: self.index_flags & other.index_flags,
            ..self
        }
    }

    pub fn with_extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }
}

/// Do two extents overlap if the second starts `distance` after the first?
#[inline]
pub(super) fn overlap_at(first: Extent, second: Extent, distance: i64) -> bool {
    let earlier = if distance >= 0 { first } else { second };
    !matches!(earlier, Extent::Exactly(size) if size <= distance.unsigned_abs())
}

/// For one stem with different indices: are these different fields of an array's elements, or an array and a
/// field before it?
pub(super) fn lie_apart_whatever_the_indices(a: &Bytes, b: &Bytes) -> bool {
    let Some(distance) = b.address.offset.checked_sub(a.address.offset) else { return false };
    let only_grows = |bytes: &Bytes| bytes.index_flags.contains(Flags::NUW | Flags::NSW);
    let (earlier, later) = if distance >= 0 { (a, b) } else { (b, a) };
    // An index that cannot be negative only takes the later access further away.
    if earlier.address.index.is_none() && only_grows(later) && !overlap_at(a.extent, b.extent, distance) {
        return true;
    }
    // Where scaling may wrap, only the stride's power of two still divides the offset.
    let period = |bytes: &Bytes| match bytes.address.index {
        Some(index) if bytes.index_flags.contains(Flags::NSW) => index.stride.unsigned_abs(),
        Some(index) => 1 << index.stride.trailing_zeros(),
        None => 0,
    };
    // Whatever the indices, the distance between the two stays the same modulo this.
    let period = gcd(period(a), period(b));
    let (Extent::Exactly(first), Extent::Exactly(second)) = (a.extent, b.extent) else { return false };
    // Within one period, `b` must start past the end of `a`, and end before `a` starts again.
    let lead = i128::from(distance).rem_euclid(period.into()) as u64;
    lead >= first && period - lead >= second
}
