//! The known bits and the range of an expression, from those of its operands.
//!
//! Flags are not used here, so the facts hold of the number whether or not it is poison.

use phinery_analysis::Facts;
use phinery_ir::{Flags, Intrinsic, Opcode, sign_extend};

use crate::expr::{Exprs, Node};

fn binary(op: Opcode, a: Facts, b: Facts) -> Facts {
    Facts::binary(op, Flags::NONE, &a, &b)
}

/// A product has a range only where it is seen not to wrap.
fn product(a: Facts, b: Facts) -> Facts {
    Facts::binary(Opcode::Mul, Facts::implied_flags(Opcode::Mul, &a, &b), &a, &b)
}

impl Exprs<'_> {
    /// `None` if nothing is known.
    pub(crate) fn derive_facts(&self, node: &Node, width: u32) -> Option<Facts> {
        let constant = |bits: u128| Facts::constant(width, bits as u64);
        // Dividing by zero is dividing by one.
        let divisor = |expr| Some(Facts::intrinsic(Intrinsic::UMax, width, &self.facts(expr)?, &constant(1)));
        Some(match *node {
            Node::Constant(bits) => constant(bits),
            Node::Cast(op, inner) => self.facts(inner)?.cast(op, Flags::NONE, width),
            Node::Sum(start, ref terms) => terms.iter().try_fold(constant(start), |sum, &(factor, term)| {
                let facts = self.facts(term)?;
                Some(match sign_extend(factor, width) {
                    1 => binary(Opcode::Add, sum, facts),
                    -1 => binary(Opcode::Sub, sum, facts),
                    _ => binary(Opcode::Add, sum, product(facts, constant(factor))),
                })
            })?,
            Node::Product(a, b) => product(self.facts(a)?, self.facts(b)?),
            Node::Quotient(a, b) => binary(Opcode::UDiv, self.facts(a)?, divisor(b)?),
            Node::Remainder(a, b) => binary(Opcode::URem, self.facts(a)?, divisor(b)?),
            Node::Extreme(kind, a, b) => Facts::intrinsic(kind.intrinsic(), width, &self.facts(a)?, &self.facts(b)?),
            Node::SequentialMin(a, b) => Facts::intrinsic(Intrinsic::UMin, width, &self.facts(a)?, &self.facts(b)?),
            Node::BitCount(kind, a) => {
                let zero_is_poison = Facts::constant(1, 0);
                Facts::intrinsic(kind, width, &self.facts(a)?, &zero_is_poison)
            }
            Node::Select(_, a, b) => self.facts(a)?.or_else(&self.facts(b)?),
            Node::Flagged { plain, .. } => self.facts(plain)?,
            // However often it wraps, it keeps the low zeros that its start and its step share.
            Node::Recurrence { start, step, .. } => {
                let zeros = self.facts(start)?.trailing_zeros().min(self.facts(step)?.trailing_zeros());
                Facts::new(!u64::MAX.checked_shl(zeros).unwrap_or(0), 0, Facts::unknown(width).range)
            }
            Node::Unknown(..) | Node::Compare(..) | Node::Bitwise(..) => return None,
        })
    }
}
