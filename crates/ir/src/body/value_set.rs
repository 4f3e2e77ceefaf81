//! A quick way to pass over the instructions that use none of a set of values.

use cranelift_entity::EntityRef;

use super::Body;
use crate::{Inst, Value};

/// A set of a body's values. Its size is a power of two, so any number can be looked up in it, be it a value or not.
pub struct ValueSet(Vec<bool>);

impl ValueSet {
    pub fn empty(body: &Body) -> Self {
        Self(vec![false; body.value_bound().next_power_of_two()])
    }

    /// The values for which `Body::is_stale` holds.
    pub fn of_stale_values(body: &Body) -> Self {
        let mut set = Self::empty(body);
        set.0.iter_mut().zip(&body.rows).for_each(|(is_member, row)| *is_member = row.op.is_stale());
        set
    }

    #[inline]
    pub fn insert(&mut self, value: impl Into<Value>) {
        self.0[value.into().index()] = true;
    }

    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.0[value.index()]
    }

    /// True if an operand of `inst` is in the set, and now and then otherwise: it is quicker than
    /// `Body::any_operand` because it also looks up the slots that hold no operand.
    #[inline(always)]
    pub fn may_be_used_by(&self, body: &Body, inst: Inst) -> bool {
        let Some(mask) = self.0.len().checked_sub(1) else { return false };
        let members = &self.0[..=mask];
        let row = &body[inst];
        let has = |value: Value| members[value.index() & mask];
        match row.slots_unless_pooled() {
            Some([first, second, third]) => has(first) | has(second) | has(third),
            None => body.operands_of(row).iter().fold(false, |any, &operand| any | has(operand)),
        }
    }
}
