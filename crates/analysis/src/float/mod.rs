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
    const fn exact(classes: Classes) -> Self {
        Self { classes, may_signal: false }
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
        let [a, b, c] = seen.map(|classes| classes & NUMBERS);
        let all = seen[0] | seen[1] | seen[2];
        // An operand that can be in no class is poison.
        if seen[..operands.len().min(3)].contains(&NONE) {
            return FloatOutcome::exact(NONE);
        }
        let finite = a & FINITE_NON_ZERO;
        let signs = signs_of(finite);
        let numbers = match (row.op, row.intrinsic()) {
            (Opcode::FNeg, _) => return self.moved(row, seen[0].negated()),
            (_, FAbs) => return self.moved(row, magnitudes(seen[0])),
            (_, CopySign) => {
                let signs = if seen[1].intersects(Classes::NAN) { NUMBERS } else { signs_of(b) };
                return self.moved(row, (seen[0] | seen[0].negated()) & (signs | Classes::NAN));
            }
            (Opcode::FAdd, _) => self.sum(a, b),
            (Opcode::FSub, _) => self.sum(a, b.negated()),
            (Opcode::FMul, _) => product(a, b),
            (Opcode::FDiv, _) => quotient(a, b),
            (Opcode::FRem, _) => FloatOutcome::exact(remainder(a, b)),
            (_, Fma | FMulAdd) => {
                let product = product(a, b);
                let may_be_finite = !finite.is_empty() && b.intersects(FINITE_NON_ZERO);
                let sum = self.sum(product.classes & NUMBERS, c);
                // Fused, a product that is too large or too small to be a float still counts.
                let reach = when(may_be_finite && !c.is_empty(), product.classes | signs_of(c));
                let classes = sum.classes | reach | product.classes & Classes::NAN;
                FloatOutcome { classes, may_signal: product.may_signal || sum.may_signal }
            }
            (_, Sqrt) => FloatOutcome {
                classes: a & (Classes::ZERO | Classes::PINF)
                    | when(a.intersects(Classes::PSUB | Classes::PNORM), Classes::PNORM)
                    | when(a.intersects(Classes::NEGATIVE - Classes::NZERO), Classes::QNAN),
                may_signal: a.intersects(Classes::PSUB | Classes::PNORM),
            },
            (Opcode::FpExt, _) => FloatOutcome::exact(a | signs_of(a & Classes::SUB) & Classes::NORM),
            (Opcode::FpTrunc, _) => FloatOutcome { classes: a | signs, may_signal: !finite.is_empty() },
            (_, Floor | Ceil | Trunc | Round | RoundEven | NearbyInt | Rint) => FloatOutcome {
                classes: (a - Classes::SUB) | signs & (Classes::ZERO | Classes::NORM),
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
            _ => FloatOutcome { classes: NUMBERS | Classes::QNAN, may_signal: true },
        };
        let nans = when(all.intersects(Classes::NAN), Classes::QNAN) | when(!self.quiets, all & Classes::SNAN);
        // A NaN that is made of numbers is an invalid operation, unless `nnan` rules it out.
        let is_invalid = (numbers.classes - Classes::forbidden_by(row.flags)).contains(Classes::QNAN);
        let is_flushed = self.flushes && numbers.classes.intersects(Classes::SUB);
        FloatOutcome {
            may_signal: numbers.may_signal || is_invalid || is_flushed || all.intersects(Classes::SNAN),
            ..self.moved(row, numbers.classes | nans)
        }
    }

    /// A result goes through the same flags and the same flushing as an operand.
    fn moved(self, row: &Row, classes: Classes) -> FloatOutcome {
        FloatOutcome::exact(self.operand(row.flags, classes))
    }

    /// This and the other operations on numbers leave it to the caller that a NaN result signals.
    fn sum(self, a: Classes, b: Classes) -> FloatOutcome {
        let zero_in = |&mode: &Rounding| if mode == Rounding::Downward { Classes::NZERO } else { Classes::PZERO };
        let opposed = a & b.negated();
        let alike = a & b;
        let left = a & FINITE_NON_ZERO;
        let right = b & FINITE_NON_ZERO;
        let may_cancel = signs_of(left).intersects(signs_of(right).negated());
        let unchanged = |own: Classes, other: Classes| {
            when(other.intersects(Classes::ZERO), own - Classes::ZERO)
                | when(other.intersects(FINITE_NON_ZERO), own & Classes::INF)
        };
        let classes = unchanged(a, b)
            | unchanged(b, a)
            | alike & (Classes::ZERO | Classes::INF)
            | ((signs_of(left) & signs_of(right)) - Classes::ZERO)
            | when(may_cancel, FINITE_NON_ZERO)
            | when(may_cancel || opposed.intersects(Classes::ZERO), self.modes.iter().map(zero_in).collect())
            | when(opposed.intersects(Classes::INF), Classes::QNAN);
        FloatOutcome { classes, may_signal: !left.is_empty() && !right.is_empty() && (a | b).intersects(Classes::NORM) }
    }

    /// The ways in which values of these classes may compare, as a predicate.
    pub fn comparisons(self, flags: Flags, a: Classes, b: Classes) -> FloatPredicate {
        let [a, b] = [a, b].map(|classes| self.operand(flags, classes));
        // One bit for each rank that the operand may have.
        let [left, right] = [a, b].map(|classes| {
            (0..).zip(RANKS).map(|(rank, each)| u32::from(classes.intersects(each)) << rank).sum::<u32>()
        });
        let share_a_range = (a & b).intersects(FINITE_NON_ZERO);
        let may_be_below = |low: u32, high: u32| share_a_range || high != 0 && low.trailing_zeros() < high.ilog2();
        // Equal, greater, less and unordered, as the bits of a predicate.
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
    when(classes.intersects(Classes::NEGATIVE), Classes::NEGATIVE)
        | when(classes.intersects(Classes::POSITIVE), Classes::POSITIVE)
}

/// All the numbers that have the sign of a product.
fn product_signs(a: Classes, b: Classes) -> Classes {
    when(a.intersects(Classes::POSITIVE), signs_of(b)) | when(a.intersects(Classes::NEGATIVE), signs_of(b).negated())
}

fn product(a: Classes, b: Classes) -> FloatOutcome {
    let absorbed = |own: Classes, other: Classes| {
        product_signs(own & Classes::ZERO, other - Classes::INF) & Classes::ZERO
            | product_signs(own & Classes::INF, other - Classes::ZERO) & Classes::INF
            | when(own.intersects(Classes::ZERO) && other.intersects(Classes::INF), Classes::QNAN)
    };
    let rounded = product_signs(a & FINITE_NON_ZERO, b & FINITE_NON_ZERO);
    FloatOutcome { classes: rounded | absorbed(a, b) | absorbed(b, a), may_signal: !rounded.is_empty() }
}

/// As far as classes go, dividing is multiplying by the reciprocal.
fn quotient(a: Classes, b: Classes) -> FloatOutcome {
    let reciprocals =
        b & FINITE_NON_ZERO | signs_of(b & Classes::ZERO) & Classes::INF | signs_of(b & Classes::INF) & Classes::ZERO;
    let outcome = product(a, reciprocals);
    FloatOutcome {
        may_signal: outcome.may_signal || a.intersects(FINITE_NON_ZERO) && b.intersects(Classes::ZERO),
        ..outcome
    }
}

fn remainder(a: Classes, b: Classes) -> Classes {
    let is_invalid = a.intersects(Classes::INF) && !b.is_empty() || !a.is_empty() && b.intersects(Classes::ZERO);
    when(!Classes::ZERO.contains(b), a & Classes::ZERO | (signs_of(a & FINITE_NON_ZERO) - Classes::INF))
        | when(is_invalid, Classes::QNAN)
}
