//! Builds the operations on bits and signs. Each becomes arithmetic where it can, so that there is one form for it.

use phinery_ir::{IntPredicate, Opcode, low_bits};

use crate::expr::{Expr, Exprs, Node};

impl Exprs<'_> {
    /// `and`, `or`, `xor`, `shl` or `lshr`. A shift by the width or more gives zero.
    pub fn bitwise(&mut self, op: Opcode, a: Expr, b: Expr) -> Expr {
        let width = self.width(a);
        let is_shift = matches!(op, Opcode::Shl | Opcode::LShr);
        let (a, b) = if is_shift { (self.plain(a), self.plain(b)) } else { self.in_order(a, b) };
        match (op, self.as_constant(a), self.as_constant(b)) {
            (_, _, Some(amount)) if is_shift && amount >= width.into() => self.constant(width, 0),
            (Opcode::Shl, _, Some(amount)) => self.scale(a, 1 << amount),
            (Opcode::LShr, _, Some(amount)) => {
                let divisor = self.constant(width, 1 << amount);
                self.div(a, divisor)
            }
            (Opcode::Or, ..) => {
                let a = self.not(a);
                let b = self.not(b);
                let neither = self.bitwise(Opcode::And, a, b);
                self.not(neither)
            }
            (Opcode::And, Some(a), Some(b)) => self.constant(width, a & b),
            (Opcode::And, _, Some(0)) => b,
            (Opcode::And, _, Some(mask)) if let Some(masked) = self.masked(a, mask) => masked,
            (Opcode::Xor, Some(a), Some(b)) => self.constant(width, a ^ b),
            (Opcode::Xor, _, Some(mask)) if mask == low_bits(width) => self.not(a),
            _ => self.intern(Node::Bitwise(op, a, b), width),
        }
    }

    /// `a & mask` for one run of ones, which keeps the low bits, and of those a multiple of a power of two.
    pub(crate) fn masked(&mut self, a: Expr, mask: u128) -> Option<Expr> {
        if mask == 0 || !(mask >> mask.trailing_zeros()).wrapping_add(1).is_power_of_two() {
            return None;
        }
        let width = self.width(a);
        let low = self.trunc(a, u128::BITS - mask.leading_zeros());
        let low = self.extend(Opcode::ZExt, low, width);
        let unit = self.constant(width, 1 << mask.trailing_zeros());
        let units = self.div(low, unit);
        Some(self.mul(units, unit))
    }

    pub(crate) fn is_negative(&mut self, a: Expr) -> Expr {
        let zero = self.constant(self.width(a), 0);
        self.compare(IntPredicate::Slt, a, zero)
    }

    /// The absolute value, as an unsigned number.
    pub(crate) fn magnitude(&mut self, a: Expr) -> Expr {
        let is_negative = self.is_negative(a);
        let negated = self.negate(a);
        self.select(is_negative, negated, a)
    }

    /// `sdiv` by a positive number.
    pub(crate) fn signed_div(&mut self, a: Expr, divisor: Expr) -> Expr {
        self.mirrored(a, Self::negate, |this, a| this.div(a, divisor))
    }

    /// `ashr`, which shifts ones into a negative number as `lshr` shifts zeros into its complement.
    pub(crate) fn signed_shift(&mut self, a: Expr, amount: Expr) -> Expr {
        self.mirrored(a, Self::not, |this, a| this.bitwise(Opcode::LShr, a, amount))
    }

    /// `operation` of `a`, or for a negative `a` the mirror image of what it makes of the mirror image.
    fn mirrored(
        &mut self,
        a: Expr,
        mirror: fn(&mut Self, Expr) -> Expr,
        operation: impl Fn(&mut Self, Expr) -> Expr,
    ) -> Expr {
        let is_negative = self.is_negative(a);
        let image = mirror(self, a);
        let of_image = operation(self, image);
        let if_negative = mirror(self, of_image);
        let otherwise = operation(self, a);
        self.select(is_negative, if_negative, otherwise)
    }
}
