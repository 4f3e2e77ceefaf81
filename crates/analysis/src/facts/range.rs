//! Intervals on the circle of `width`-bit numbers, so that one range serves signed and unsigned questions.

use phinery_ir::IntPredicate;

/// The numbers from `start` to `start + span`, wrapping around. Never empty.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Range {
    start: u64,
    span: u64,
    /// All ones, in the range's width.
    mask: u64,
}

impl Range {
    #[inline]
    pub fn full(width: u32) -> Self {
        let mask = u64::MAX >> (64 - width);
        Self { start: 0, span: mask, mask }
    }

    /// From `first` up to and including `last`, in this range's width.
    #[inline]
    pub fn between(self, first: u64, last: u64) -> Self {
        self.spanning(first, last.wrapping_sub(first) & self.mask)
    }

    #[inline]
    fn spanning(self, start: u64, span: u64) -> Self {
        if span >= self.mask { self.widened() } else { Self { start: start & self.mask, span, mask: self.mask } }
    }

    /// Every number of this range's width.
    #[inline]
    pub fn widened(self) -> Self {
        Self { start: 0, span: self.mask, mask: self.mask }
    }

    /// The numbers `x` for which `x predicate y` holds for some `y` in this range.
    #[inline]
    pub fn allowed(self, predicate: IntPredicate) -> Option<Self> {
        use IntPredicate::*;
        let least = self.sign_bit();
        let most = self.mask >> 1;
        let low = self.smin() as u64 & self.mask;
        let high = self.smax() as u64 & self.mask;
        match predicate {
            Eq => Some(self),
            Ne => Some(if self.span == 0 {
                self.spanning(self.start.wrapping_add(1), self.mask - 1)
            } else {
                self.widened()
            }),
            Ult => self.umax().checked_sub(1).map(|last| self.between(0, last)),
            Ule => Some(self.between(0, self.umax())),
            Ugt => (self.umin() != self.mask).then(|| self.between(self.umin() + 1, self.mask)),
            Uge => Some(self.between(self.umin(), self.mask)),
            Slt => (high != least).then(|| self.between(least, high.wrapping_sub(1))),
            Sle => Some(self.between(least, high)),
            Sgt => (low != most).then(|| self.between(low.wrapping_add(1), most)),
            Sge => Some(self.between(low, most)),
        }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        self.mask
    }

    #[inline]
    pub fn width(self) -> u32 {
        64 - self.mask.leading_zeros()
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        (self.mask >> 1) + 1
    }

    #[inline]
    pub fn first(self) -> u64 {
        self.start
    }

    #[inline]
    pub fn last(self) -> u64 {
        self.start.wrapping_add(self.span) & self.mask
    }

    /// One less than how many numbers it has.
    #[inline]
    pub fn span(self) -> u64 {
        self.span
    }

    #[inline]
    pub fn is_full(self) -> bool {
        self.span == self.mask
    }

    #[inline]
    pub fn contains(self, number: u64) -> bool {
        number.wrapping_sub(self.start) & self.mask <= self.span
    }

    #[inline]
    pub fn includes(self, other: Self) -> bool {
        let lead = other.start.wrapping_sub(self.start) & self.mask;
        self.is_full() || other.span <= self.span && lead <= self.span - other.span
    }

    #[inline]
    fn wraps(self) -> bool {
        self.span > self.mask - self.start
    }

    #[inline]
    pub fn umin(self) -> u64 {
        if self.wraps() { 0 } else { self.start }
    }

    #[inline]
    pub fn umax(self) -> u64 {
        if self.wraps() { self.mask } else { self.start + self.span }
    }

    /// Turned half around, so that unsigned order stands for signed.
    #[inline]
    fn biased(self) -> Self {
        Self { start: self.start ^ self.sign_bit(), ..self }
    }

    #[inline]
    pub fn smin(self) -> i64 {
        self.biased().umin().wrapping_sub(self.sign_bit()) as i64
    }

    #[inline]
    pub fn smax(self) -> i64 {
        self.biased().umax().wrapping_sub(self.sign_bit()) as i64
    }

    /// The numbers that are not in it.
    pub fn complement(self) -> Option<Self> {
        (!self.is_full()).then(|| self.between(self.last().wrapping_add(1), self.start.wrapping_sub(1)))
    }

    /// A smallest range with the numbers that are in both, unless there are none.
    #[inline]
    pub fn intersect(self, other: Self) -> Option<Self> {
        if self.includes(other) {
            return Some(other);
        }
        if other.includes(self) {
            return Some(self);
        }
        match (self.contains(other.start), other.contains(self.start)) {
            // They overlap at both ends, in two pieces that either of them covers.
            (true, true) => Some(if self.span <= other.span { self } else { other }),
            (true, false) => Some(self.between(other.start, self.last())),
            (false, true) => Some(self.between(self.start, other.last())),
            (false, false) => None,
        }
    }

    /// A smallest range with the numbers of both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        // The span from the start of one that takes in both.
        let reach = |from: Self, to: Self| {
            from.span.max((to.start.wrapping_sub(from.start) & self.mask).saturating_add(to.span))
        };
        let forward = reach(self, other);
        let backward = reach(other, self);
        if forward <= backward { self.spanning(self.start, forward) } else { self.spanning(other.start, backward) }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        self.spanning(self.start.wrapping_add(other.start), self.span.saturating_add(other.span))
    }

    #[inline]
    pub fn negated(self) -> Self {
        self.spanning(self.last().wrapping_neg(), self.span)
    }

    #[inline]
    pub fn truncated(self, width: u32) -> Self {
        Self::full(width).spanning(self.start, self.span)
    }

    /// The answer that `x predicate y` has for every `x` here and `y` in `other`.
    #[inline]
    pub fn compare(self, predicate: IntPredicate, other: Self) -> Option<bool> {
        use IntPredicate::*;
        let below =
            |a: Self, b: Self| if a.umax() < b.umin() { Some(true) } else { (a.umin() >= b.umax()).then_some(false) };
        let (a, b) = if predicate.is_signed() { (self.biased(), other.biased()) } else { (self, other) };
        match predicate {
            Eq | Ne if a.span == 0 && a == b => Some(predicate == Eq),
            Eq | Ne => (!a.contains(b.start) && !b.contains(a.start)).then_some(predicate == Ne),
            Ult | Slt => below(a, b),
            Ugt | Sgt => below(b, a),
            Uge | Sge => below(a, b).map(|answer| !answer),
            Ule | Sle => below(b, a).map(|answer| !answer),
        }
    }
}
