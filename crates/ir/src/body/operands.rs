//! Looks at an instruction's operands without a branch on how many there are, which a processor cannot predict.

use cranelift_entity::EntityRef;

use super::Body;
use crate::{Inst, Value};

impl Body {
    /// Calls `visit` on each operand, and on some of them again.
    #[inline(always)]
    pub fn visit_operands_with_repeats(&self, user: impl Into<Value>, mut visit: impl FnMut(Value)) {
        let row = &self[user];
        match row.padded_operands() {
            Some([first, second, third]) => {
                visit(first);
                visit(second);
                visit(third);
            }
            None => self.operands_of(row).iter().copied().for_each(visit),
        }
    }

    #[inline(always)]
    pub fn any_operand(&self, inst: Inst, holds: impl Fn(Value) -> bool) -> bool {
        let mut any = false;
        self.visit_operands_with_repeats(inst, |operand| any |= holds(operand));
        any
    }

    /// For each value, how many operands name it.
    pub fn count_uses(&self, counts: &mut Vec<u32>) {
        counts.clear();
        counts.resize(self.value_bound(), 0);
        let counts = &mut counts[..];
        self.all_insts().for_each(|inst| match (self[inst].padded_operands(), self[inst].inline_operands()) {
            (Some(padded), Some(real)) => {
                // The padding counts as zero, so that the loop has a fixed length.
                for (index, operand) in padded.into_iter().enumerate() {
                    counts[operand.index()] += u32::from(index < real.len());
                }
            }
            _ => self.operands(inst).iter().for_each(|operand| counts[operand.index()] += 1),
        });
    }
}
