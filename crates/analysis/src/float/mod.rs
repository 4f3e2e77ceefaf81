//! What the classes of its operands say about a floating-point operation: the classes of its result, and whether it
//! may raise an exception. Like all facts, they hold unless the result is poison.

#[cfg(test)]
mod tests;

use phinery_ir::{Flags, FloatClasses as Classes, FloatPredicate, Intrinsic, Opcode, Rounding, Row};

const NONE: Classes = Classes::empty();
const FINITE_NON_ZERO: Classes = Classes::NORM.union(Classes::SUB);
const NUMBERS: Classes = Classes::NEGATIVE.union(Classes::POSITIVE);
/// The classes of numbers in their order.
const RANKS: [Classes; 7] =
    [Classes::NINF, Classes::NNORM, Classes::NSUB, Classes::ZERO, Classes::PSUB, Classes::PNORM, Classes::PINF];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FloatOutcome {
    /// Of a result that is a float.
    pub classes: Classes,
    pub may_signal: bool,
}

impl FloatOutcome {
    pub const UNKNOWN: Self = Self { classes: Classes::all(), may_signal: true };
    const INVALID: Self = Self::rounded(Classes::QNAN);

    const fn exact(classes: Classes) -> Self {
        Self { classes, may_signal: false }
    }

    const fn rounded(classes: Classes) -> Self {
        Self { classes, may_signal: true }
    }

    fn or(self, other: Self) -> Self {
        Self { classes: self.classes | other.classes, may_signal: self.may_signal || other.may_signal }
    }
}

/// The circumstances in which an operation runs.
#[derive(Clone, Copy)]
pub struct FloatSetting {
    pub modes: &'static [Rounding],
    /// A NaN result is sure to be quiet.
    pub quiets: bool,
    /// A subnormal operand or result may count as a zero of either sign.
    pub flushes: bool,
    /// A comparison signals on a quiet NaN too.
    pub is_signalling: bool,
}

/// Each class in the set, by itself.
fn each(classes: Classes) -> impl Iterator<Item = Classes> + Clone {
    let rests = std::iter::successors(Some(classes.bits()), |&rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| Classes::from_bits_retain(rest & rest.wrapping_neg()))
}

fn when(condition: bool, classes: Classes) -> Classes {
    if condition { classes } else { NONE }
}

fn side(is_negative: bool) -> Classes {
    if is_negative { Classes::NEGATIVE } else { Classes::POSITIVE }
}

fn is_negative(class: Classes) -> bool {
    Classes::NEGATIVE.contains(class)
}

/// The classes of the absolute values.
fn magnitudes(classes: Classes) -> Classes {
    (classes | classes.negated()) - Classes::NEGATIVE
}

impl FloatSetting {
    /// An operand's classes as the operation sees them.
    fn operand(self, flags: Flags, classes: Classes) -> Classes {
        let classes = classes - Classes::forbidden_by(flags);
        let loses_sign = flags.contains(Flags::NSZ) && classes.intersects(Classes::ZERO);
        classes | when(loses_sign || self.flushes && classes.intersects(Classes::SUB), Classes::ZERO)
    }

    /// The outcome of `row`, whose first operands are floats of these classes. Its own operands are ignored.
    pub fn transfer(self, row: &Row, operands: &[Classes]) -> FloatOutcome {
        use Intrinsic::*;
        let seen = [0, 1, 2].map(|index| operands.get(index).map_or(NONE, |&each| self.operand(row.flags, each)));
        let ([a, b, c], all) = (seen.map(|classes| classes & NUMBERS), seen[0] | seen[1] | seen[2]);
        if seen[..operands.len().min(3)].contains(&NONE) {
            return FloatOutcome::exact(NONE);
        }
        let pairs = |b: Classes, rule: &dyn Fn(Classes, Classes) -> FloatOutcome| {
            let outcomes = each(a).flat_map(|a| each(b).map(move |b| rule(a, b)));
            outcomes.fold(FloatOutcome::exact(NONE), FloatOutcome::or)
        };
        let (finite, signs) = (a & FINITE_NON_ZERO, signs_of(a & FINITE_NON_ZERO));
        let numbers = match (row.op, row.intrinsic()) {
            (Opcode::FNeg, _) => return self.moved(row, seen[0].negated()),
            (_, FAbs) => return self.moved(row, magnitudes(seen[0])),
            (_, CopySign) => {
                let signs = if seen[1].intersects(Classes::NAN) { NUMBERS } else { signs_of(b) };
                return self.moved(row, (seen[0] | seen[0].negated()) & (signs | Classes::NAN));
            }
            (Opcode::FAdd, _) => pairs(b, &|a, b| self.sum(a, b)),
            (Opcode::FSub, _) => pairs(b.negated(), &|a, b| self.sum(a, b)),
            (Opcode::FMul, _) => pairs(b, &product),
            (Opcode::FDiv, _) => pairs(b, &quotient),
            (Opcode::FRem, _) => pairs(b, &remainder),
            // Fused, a product that is too large or too small to be a float still counts.
            (_, Fma | FMulAdd) => pairs(b, &|a, b| {
                let product = product(a, b);
                let sums =
                    each(product.classes & NUMBERS).flat_map(|product| each(c).map(move |c| self.sum(product, c)));
                let reach = when(FINITE_NON_ZERO.contains(a | b) && !c.is_empty(), product.classes | signs_of(c));
                sums.fold(FloatOutcome { classes: product.classes & Classes::NAN | reach, ..product }, FloatOutcome::or)
            }),
            (_, Sqrt) => FloatOutcome {
                classes: a & (Classes::ZERO | Classes::PINF)
                    | when(a.intersects(Classes::PSUB | Classes::PNORM), Classes::PNORM)
                    | when(a.intersects(Classes::NEGATIVE - Classes::NZERO), Classes::QNAN),
                may_signal: !(Classes::ZERO | Classes::PINF).contains(a),
            },
            (Opcode::FpExt, _) => FloatOutcome::exact(a | signs_of(a & Classes::SUB) & Classes::NORM),
            (Opcode::FpTrunc, _) => FloatOutcome { classes: a | signs, may_signal: !finite.is_empty() },
            (_, Floor | Ceil | Trunc | Round | RoundEven | NearbyInt | Rint) => FloatOutcome {
                classes: a - Classes::SUB | signs & (Classes::ZERO | Classes::NORM),
                may_signal: row.intrinsic() == Rint && !finite.is_empty(),
            },
            (_, MinNum | MaxNum | Minimum | Maximum) => {
                let classes = all | when(all.intersects(Classes::NAN), Classes::QNAN);
                return FloatOutcome { may_signal: all.intersects(Classes::NAN), ..self.moved(row, classes) };
            }
            (Opcode::FCmp, _) => {
                FloatOutcome { classes: NONE, may_signal: self.is_signalling && all.intersects(Classes::NAN) }
            }
            (Opcode::FpToSi | Opcode::FpToUi, _) => {
                FloatOutcome { classes: NONE, may_signal: !Classes::ZERO.contains(all) }
            }
            _ => FloatOutcome::rounded(NUMBERS | Classes::QNAN),
        };
        let nans = when(all.intersects(Classes::NAN), Classes::QNAN) | when(!self.quiets, all & Classes::SNAN);
        let is_flushed = self.flushes && numbers.classes.intersects(Classes::SUB);
        FloatOutcome {
            may_signal: numbers.may_signal || is_flushed || all.intersects(Classes::SNAN),
            ..self.moved(row, numbers.classes | nans)
        }
    }

    /// A result goes through the same flags and the same flushing as an operand.
    fn moved(self, row: &Row, classes: Classes) -> FloatOutcome {
        FloatOutcome::exact(self.operand(row.flags, classes))
    }

    fn sum(self, a: Classes, b: Classes) -> FloatOutcome {
        let (both, are_alike) = (a | b, is_negative(a) == is_negative(b));
        let zero_in = |&mode: &Rounding| if mode == Rounding::Downward { Classes::NZERO } else { Classes::PZERO };
        let cancelled = || self.modes.iter().map(zero_in).collect::<Classes>();
        if both == Classes::INF {
            FloatOutcome::INVALID
        } else if both.intersects(Classes::INF) {
            FloatOutcome::exact(both & Classes::INF)
        } else if both == Classes::ZERO {
            FloatOutcome::exact(cancelled())
        } else if both.intersects(Classes::ZERO) {
            FloatOutcome::exact(if a == b { a } else { both - Classes::ZERO })
        } else {
            let classes = if are_alike { side(is_negative(a)) - Classes::ZERO } else { FINITE_NON_ZERO | cancelled() };
            FloatOutcome { classes, may_signal: both.intersects(Classes::NORM) }
        }
    }

    /// The ways in which values of these classes may compare, as a predicate.
    pub fn comparisons(self, flags: Flags, a: Classes, b: Classes) -> FloatPredicate {
        let [a, b] = [a, b].map(|classes| self.operand(flags, classes));
        let [left, right] = [a, b].map(|classes| {
            (0..).zip(RANKS).map(|(rank, each)| u32::from(classes.intersects(each)) << rank).sum::<u32>()
        });
        let share_a_range = (a & b).intersects(FINITE_NON_ZERO);
        let may_be_below = |low: u32, high: u32| share_a_range || high != 0 && low.trailing_zeros() < high.ilog2();
        let outcomes =
            [left & right != 0, may_be_below(right, left), may_be_below(left, right), (a | b).intersects(Classes::NAN)];
        FloatPredicate::ALL[(0..).zip(outcomes).map(|(bit, may)| usize::from(may) << bit).sum::<usize>()]
    }

    /// The classes of a value of which `value predicate other` holds.
    pub fn given(self, predicate: FloatPredicate, other: Classes) -> Classes {
        each(Classes::all())
            .filter(|&class| self.comparisons(Flags::NONE, class, other) as u8 & predicate as u8 != 0)
            .collect()
    }
}

/// All the numbers that have the sign of one in `classes`.
fn signs_of(classes: Classes) -> Classes {
    [Classes::NEGATIVE, Classes::POSITIVE].into_iter().filter(|&side| classes.intersects(side)).collect()
}

fn product(a: Classes, b: Classes) -> FloatOutcome {
    let side = side(is_negative(a) != is_negative(b));
    match ((a | b).intersects(Classes::ZERO), (a | b).intersects(Classes::INF)) {
        (true, true) => FloatOutcome::INVALID,
        (true, false) => FloatOutcome::exact(side & Classes::ZERO),
        (false, true) => FloatOutcome::exact(side & Classes::INF),
        (false, false) => FloatOutcome::rounded(side),
    }
}

fn quotient(a: Classes, b: Classes) -> FloatOutcome {
    let (is_zero, is_infinite) = (Classes::ZERO.contains(b), Classes::INF.contains(b));
    let reciprocal = if is_zero {
        Classes::INF
    } else if is_infinite {
        Classes::ZERO
    } else {
        Classes::NORM
    };
    let outcome = product(a, reciprocal & side(is_negative(b)));
    FloatOutcome { may_signal: outcome.may_signal || is_zero && FINITE_NON_ZERO.contains(a), ..outcome }
}

fn remainder(a: Classes, b: Classes) -> FloatOutcome {
    if Classes::INF.contains(a) || Classes::ZERO.contains(b) {
        FloatOutcome::INVALID
    } else {
        FloatOutcome::exact(if Classes::ZERO.contains(a) { a } else { side(is_negative(a)) - Classes::INF })
    }
}
