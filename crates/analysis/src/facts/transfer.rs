//! The facts of an operation's result, and the flags that it could carry, from the facts of its operands.

use phinery_ir::{Flags, Intrinsic, Opcode};

use super::{Facts, Range};

/// The least and the most that an operation gives if numbers never wrap.
type Bounds = (i128, i128);

fn unsigned(range: Range) -> Bounds {
    (range.umin().into(), range.umax().into())
}

fn signed(range: Range) -> Bounds {
    (range.smin().into(), range.smax().into())
}

/// The bounds of a sum, a difference or else a product.
#[inline]
fn exact_bounds(op: Opcode, (a_least, a_most): Bounds, (b_least, b_most): Bounds) -> Bounds {
    match op {
        Opcode::Add => (a_least + b_least, a_most + b_most),
        Opcode::Sub => (a_least - b_most, a_most - b_least),
        _ => {
            // A product is extreme where both factors are. One that saturates is beyond every width anyway.
            let of_least = [a_least.saturating_mul(b_least), a_least.saturating_mul(b_most)];
            let of_most = [a_most.saturating_mul(b_least), a_most.saturating_mul(b_most)];
            let least = |[first, second]: [i128; 2]| first.min(second);
            let most = |[first, second]: [i128; 2]| first.max(second);
            (least(of_least).min(least(of_most)), most(of_least).max(most(of_most)))
        }
    }
}

/// The unsigned and the signed bounds of `add`, `sub`, `mul` or `shl`.
#[inline]
fn unwrapped(op: Opcode, a: &Facts, b: &Facts) -> [Bounds; 2] {
    if op == Opcode::Shl {
        // A shift is a product with a power of two. One by the width or more is poison, and need not be covered.
        let power = |shift: u64| 1i128 << shift.min(u64::from(a.width() - 1));
        let factor = (power(b.range.umin()), power(b.range.umax()));
        return [exact_bounds(op, unsigned(a.range), factor), exact_bounds(op, signed(a.range), factor)];
    }
    [exact_bounds(op, unsigned(a.range), unsigned(b.range)), exact_bounds(op, signed(a.range), signed(b.range))]
}

/// The unsigned and the signed bounds of all numbers of this range's width.
fn limits(range: Range) -> [Bounds; 2] {
    [(0, range.mask().into()), (-i128::from(range.sign_bit()), (range.mask() >> 1).into())]
}

#[inline]
fn fits((least, most): Bounds, (floor, ceiling): Bounds) -> bool {
    least >= floor && most <= ceiling
}

/// The low `count` bits, for any count.
fn low_mask(count: u32) -> u64 {
    !u64::MAX.checked_shl(count).unwrap_or(0)
}

impl Facts {
    /// The flags that a binary operation on these operands can carry without making more poison.
    #[inline]
    pub fn implied_flags(op: Opcode, a: &Self, b: &Self) -> Flags {
        let flag_if = |holds: bool, flag| if holds { flag } else { Flags::NONE };
        match op {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                let [unsigned, signed] = unwrapped(op, a, b);
                let [all_unsigned, all_signed] = limits(a.range);
                flag_if(fits(unsigned, all_unsigned), Flags::NUW) | flag_if(fits(signed, all_signed), Flags::NSW)
            }
            Opcode::LShr | Opcode::AShr => flag_if(b.range.umax() <= a.trailing_zeros().into(), Flags::EXACT),
            Opcode::Or => flag_if(a.possible_ones() & b.possible_ones() == 0, Flags::DISJOINT),
            _ => Flags::NONE,
        }
    }

    /// The same for a cast to `width` bits.
    #[inline]
    pub fn implied_cast_flags(&self, op: Opcode, width: u32) -> Flags {
        let mut flags = Flags::NONE;
        if op == Opcode::Trunc {
            let narrow = Range::full(width);
            let [_, all_signed] = limits(narrow);
            flags.set(Flags::NUW, self.range.umax() <= narrow.mask());
            flags.set(Flags::NSW, fits(signed(self.range), all_signed));
        } else if matches!(op, Opcode::ZExt | Opcode::UiToFp) {
            flags.set(Flags::NNEG, self.is_non_negative());
        }
        flags
    }

    /// The facts of `a op b`. Division by zero is undefined behaviour, so a divisor is taken to be at least one.
    #[inline]
    pub fn binary(op: Opcode, flags: Flags, a: &Self, b: &Self) -> Self {
        let any = a.range.widened();
        match op {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => Self::arithmetic(op, flags, a, b),
            Opcode::And => {
                Self::new(a.zeros | b.zeros, a.ones & b.ones, any.between(0, a.range.umax().min(b.range.umax())))
            }
            Opcode::Or => {
                let least = any.between(a.range.umin().max(b.range.umin()), any.mask());
                Self::new(a.zeros & b.zeros, a.ones | b.ones, least)
            }
            Opcode::Xor => {
                // `!a` is `-a - 1`.
                let range = if b.ones == any.mask() { a.range.negated().plus(b.range) } else { any };
                Self::new(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, range)
            }
            Opcode::LShr | Opcode::AShr => Self::shift_right(op, flags, a, b),
            Opcode::SDiv | Opcode::SRem if !(a.is_non_negative() && b.is_non_negative()) => {
                let divisor = b.range.smin().unsigned_abs().max(b.range.smax().unsigned_abs()).max(1);
                Self::in_range(match op {
                    Opcode::SRem if a.is_non_negative() => any.between(0, divisor - 1),
                    Opcode::SRem => any.between((divisor - 1).wrapping_neg(), divisor - 1),
                    _ if b.range.smin() > 0 => {
                        let least_divisor = b.range.smin();
                        let least = (a.range.smin() / least_divisor).min(0);
                        let most = (a.range.smax() / least_divisor).max(0);
                        any.between(least as u64, most as u64)
                    }
                    _ => any,
                })
            }
            Opcode::UDiv | Opcode::SDiv => {
                let least = a.range.umin() / b.range.umax().max(1);
                let most = a.range.umax() / b.range.umin().max(1);
                Self::in_range(any.between(least, most))
            }
            Opcode::URem | Opcode::SRem => {
                Self::in_range(any.between(0, a.range.umax().min(b.range.umax().saturating_sub(1))))
            }
            _ => Self::unknown(a.width()),
        }
    }

    #[inline]
    fn arithmetic(op: Opcode, flags: Flags, a: &Self, b: &Self) -> Self {
        let (zeros, ones, mut range) = match op {
            Opcode::Add => {
                let (zeros, ones) = Self::sum_bits((a.zeros, a.ones), (b.zeros, b.ones), 0);
                (zeros, ones, a.range.plus(b.range))
            }
            Opcode::Sub => {
                // `a - b` is `a + !b + 1`.
                let (zeros, ones) = Self::sum_bits((a.zeros, a.ones), (b.ones, b.zeros), 1);
                (zeros, ones, a.range.plus(b.range.negated()))
            }
            Opcode::Mul => (low_mask(a.trailing_zeros() + b.trailing_zeros()), 0, a.range.widened()),
            _ => match b.as_constant().filter(|&shift| shift < a.width().into()) {
                Some(shift) => (a.zeros << shift | low_mask(shift as u32), a.ones << shift, a.range.widened()),
                None => (low_mask(a.trailing_zeros() + b.range.umin().min(64) as u32), 0, a.range.widened()),
            },
        };
        // A flag makes poison of whatever wraps, which leaves the exact results that fit.
        if flags.intersects(Flags::NUW | Flags::NSW) {
            let bounds = unwrapped(op, a, b);
            let limits = limits(a.range);
            for (index, flag) in [Flags::NUW, Flags::NSW].into_iter().enumerate() {
                let least = bounds[index].0.max(limits[index].0);
                let most = bounds[index].1.min(limits[index].1);
                if flags.contains(flag) && least <= most {
                    range = range.intersect(range.between(least as u64, most as u64)).unwrap_or(range);
                }
            }
        }
        Self::new(zeros, ones, range)
    }

    /// The known bits of a sum: those where both operands and the carry into them are known.
    #[inline]
    fn sum_bits((a_zeros, a_ones): (u64, u64), (b_zeros, b_ones): (u64, u64), carry: u64) -> (u64, u64) {
        // A carry that the largest sum lacks is always zero, and one that the least sum has is always one.
        let most = (!a_zeros).wrapping_add(!b_zeros).wrapping_add(carry);
        let least = a_ones.wrapping_add(b_ones).wrapping_add(carry);
        let carry_is_known = !(most ^ a_zeros ^ b_zeros) | (least ^ a_ones ^ b_ones);
        let known = (a_zeros | a_ones) & (b_zeros | b_ones) & carry_is_known;
        (!most & known, least & known)
    }

    fn shift_right(op: Opcode, flags: Flags, a: &Self, b: &Self) -> Self {
        let any = a.range.widened();
        let top = u64::from(a.width() - 1);
        let fewest = b.range.umin().min(top);
        let most = b.range.umax().min(top);
        let extend =
            |bits: u64| if op == Opcode::AShr && bits & any.sign_bit() != 0 { bits | !any.mask() } else { bits };
        let shift = |bits: u64| if op == Opcode::AShr { (extend(bits) as i64 >> most) as u64 } else { bits >> most };
        let (zeros, ones) = if fewest == most { (shift(a.zeros), shift(a.ones)) } else { (0, 0) };
        let range = if op == Opcode::AShr {
            let low = a.range.smin();
            let high = a.range.smax();
            any.between((low >> fewest).min(low >> most) as u64, (high >> fewest).max(high >> most) as u64)
        } else {
            let stays_non_zero = flags.contains(Flags::EXACT) && !a.may_be(0) && a.range.umax() >> fewest > 0;
            any.between((a.range.umin() >> most).max(stays_non_zero.into()), a.range.umax() >> fewest)
        };
        Self::new(zeros, ones, range)
    }

    /// A `trunc`, `zext` or `sext` to `width` bits.
    #[inline]
    pub fn cast(&self, op: Opcode, flags: Flags, width: u32) -> Self {
        let any = Range::full(width);
        let old = self.range;
        let high = any.mask() & !old.mask();
        match op {
            Opcode::ZExt => {
                let most = if flags.contains(Flags::NNEG) { old.umax().min(old.mask() >> 1) } else { old.umax() };
                Self::new(self.zeros | high, self.ones, any.between(old.umin().min(most), most))
            }
            Opcode::SExt => Self::new(self.zeros, self.ones, any.between(old.smin() as u64, old.smax() as u64)),
            _ => {
                let fitting = if flags.contains(Flags::NUW) { old.intersect(old.between(0, any.mask())) } else { None };
                Self::new(self.zeros, self.ones, fitting.unwrap_or(old).truncated(width))
            }
        }
    }

    /// An intrinsic whose result has `width` bits. `b` is its second argument, or the first again.
    pub fn intrinsic(intrinsic: Intrinsic, width: u32, a: &Self, b: &Self) -> Self {
        let any = Range::full(width);
        let x = a.range;
        let y = b.range;
        let either = |range| a.or_else(b).and_also(&Self::in_range(range));
        // The flag of `abs`, `ctlz` and `cttz`, by which the least number or zero gives poison.
        let is_flagged = || b.as_constant() == Some(1);
        let count_up_to = |most: u32| {
            let is_never_zero = !a.may_be(0) || is_flagged();
            Self::in_range(any.between(0, most.min(width - u32::from(is_never_zero)).into()))
        };
        match intrinsic {
            Intrinsic::UMin => either(any.between(x.umin().min(y.umin()), x.umax().min(y.umax()))),
            Intrinsic::UMax => either(any.between(x.umin().max(y.umin()), x.umax().max(y.umax()))),
            Intrinsic::SMin => either(any.between(x.smin().min(y.smin()) as u64, x.smax().min(y.smax()) as u64)),
            Intrinsic::SMax => either(any.between(x.smin().max(y.smin()) as u64, x.smax().max(y.smax()) as u64)),
            Intrinsic::USubSat => {
                Self::in_range(any.between(x.umin().saturating_sub(y.umax()), x.umax().saturating_sub(y.umin())))
            }
            Intrinsic::UAddSat => Self::in_range(any.between(x.umin().max(y.umin()), any.mask())),
            Intrinsic::Abs => {
                let limit = any.sign_bit() - u64::from(is_flagged());
                Self::in_range(any.between(0, x.smin().unsigned_abs().max(x.smax().unsigned_abs()).min(limit)))
            }
            Intrinsic::CtPop => {
                Self::in_range(any.between((!a.may_be(0)).into(), a.possible_ones().count_ones().into()))
            }
            Intrinsic::Ctlz => count_up_to(x.umin().leading_zeros() - (64 - width)),
            Intrinsic::Cttz => count_up_to(a.ones.trailing_zeros()),
            Intrinsic::SCmp | Intrinsic::UCmp => Self::in_range(any.between(u64::MAX, 1)),
            _ => Self::unknown(width),
        }
    }
}
