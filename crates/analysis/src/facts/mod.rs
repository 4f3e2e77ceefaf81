//! What is known of an integer or an address of at most 64 bits: some of its bits, and a range.
//!
//! Facts hold unless the value is poison, and for every choice of an `undef`.

mod range;
mod stated;
#[cfg(test)]
mod tests;
mod transfer;

use std::fmt;

use phinery_ir::IntPredicate;
pub use range::Range;
pub use stated::stated_facts;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Facts {
    /// The bits that are known to be clear.
    pub zeros: u64,
    /// The bits that are known to be set.
    pub ones: u64,
    pub range: Range,
}

impl Facts {
    pub const MAX_WIDTH: u32 = 64;

    #[inline]
    pub fn unknown(width: u32) -> Self {
        Self { zeros: 0, ones: 0, range: Range::full(width) }
    }

    #[inline]
    pub fn constant(width: u32, bits: u64) -> Self {
        let full = Range::full(width);
        Self { zeros: !bits & full.mask(), ones: bits & full.mask(), range: full.between(bits, bits) }
    }

    #[inline]
    pub fn in_range(range: Range) -> Self {
        Self::new(0, 0, range)
    }

    /// Lets the bits and the range tighten each other. If they contradict, the value is poison, and any facts hold.
    #[inline]
    pub fn new(zeros: u64, ones: u64, mut range: Range) -> Self {
        let mask = range.mask();
        let ones = ones & mask;
        let zeros = zeros & !ones & mask;
        if zeros | ones != 0 {
            let by_bits = range.between(ones, !zeros & mask);
            range = range.intersect(by_bits).unwrap_or(by_bits);
        }
        let low = range.umin();
        let high = range.umax();
        // Every number between the two has the leading bits that they share.
        let prefix = !u64::MAX.checked_shr((low ^ high).leading_zeros()).unwrap_or(0) & mask;
        Self { zeros: zeros & !prefix | !low & prefix, ones: ones & !prefix | low & prefix, range }
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.range.width()
    }

    #[inline]
    pub fn is_unknown(&self) -> bool {
        self.zeros | self.ones == 0 && self.range.is_full()
    }

    #[inline]
    pub fn as_constant(&self) -> Option<u64> {
        (self.zeros | self.ones == self.range.mask()).then_some(self.ones)
    }

    #[inline]
    pub fn is_non_negative(&self) -> bool {
        self.zeros & self.range.sign_bit() != 0
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        self.ones & self.range.sign_bit() != 0
    }

    #[inline]
    pub fn may_be(&self, number: u64) -> bool {
        self.range.contains(number) && number & self.zeros == 0 && !number & self.ones == 0
    }

    /// The bits that may be set.
    #[inline]
    pub fn possible_ones(&self) -> u64 {
        !self.zeros & self.range.mask()
    }

    #[inline]
    pub fn trailing_zeros(&self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// What is known when both hold.
    #[inline]
    pub fn and_also(&self, other: &Self) -> Self {
        let range = self.range.intersect(other.range).unwrap_or(self.range);
        Self::new(self.zeros | other.zeros, self.ones | other.ones, range)
    }

    /// What is known when either holds.
    #[inline]
    pub fn or_else(&self, other: &Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, range: self.range.union(other.range) }
    }

    /// What is known of `x` when `x predicate other` holds too.
    #[inline]
    pub fn given(&self, predicate: IntPredicate, other: &Self) -> Self {
        match other.range.allowed(predicate) {
            _ if predicate == IntPredicate::Eq => self.and_also(other),
            Some(allowed) => Self::new(self.zeros, self.ones, self.range.intersect(allowed).unwrap_or(allowed)),
            None => *self,
        }
    }

    /// The answer of a comparison, if the facts settle it.
    #[inline]
    pub fn compare(&self, predicate: IntPredicate, other: &Self) -> Option<bool> {
        if predicate.is_equality() && (self.zeros & other.ones | self.ones & other.zeros) != 0 {
            return Some(predicate == IntPredicate::Ne);
        }
        self.range.compare(predicate, other.range)
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = self.range;
        if range.contains(range.mask()) && range.smax().abs_diff(range.smin()) == range.span() && !range.is_full() {
            write!(f, "[{}, {}]", range.smin(), range.smax())?;
        } else {
            write!(f, "[{}, {}]", range.first(), range.last())?;
        }
        let implied = Self::in_range(range);
        for (name, bits) in [("zeros", self.zeros & !implied.zeros), ("ones", self.ones & !implied.ones)] {
            if bits != 0 {
                write!(f, " {name} {bits:#x}")?;
            }
        }
        Ok(())
    }
}
