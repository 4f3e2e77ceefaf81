//! The one budget from which every pass pays for the instructions that it copies and the phi inputs that it makes.
//!
//! Each pass has limits for one loop or one branch, but those multiply: a thousand small copies can each need a phi at
//! a thousand joins. The budget is linear in the function's size when a stage begins, so the output is too.

use super::refusal::Refusal;

/// What any function may grow by, however small it is.
const BASE: usize = 16_000;

pub struct Budget {
    left: usize,
}

impl Budget {
    /// A function may grow by `BASE`, and by as much as it has.
    pub fn for_function(instructions: usize) -> Self {
        Self { left: BASE + instructions }
    }

    /// For growth that has no cheaper alternative, or that a hint orders.
    pub fn unlimited() -> Self {
        Self { left: usize::MAX / 2 }
    }

    /// Pays for `amount` instructions or phi inputs, unless that is more than is left.
    pub fn draw(&mut self, amount: usize) -> Result<(), Refusal> {
        self.left = self.left.checked_sub(amount).ok_or(Refusal::OverBudget)?;
        Ok(())
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Pays as much of `amount` as there is, for growth that is an order or has already happened.
    pub fn spend(&mut self, amount: usize) {
        self.left = self.left.saturating_sub(amount);
    }

    /// Adds the share of `instructions` that have come in from another function, or by an order.
    pub fn adopt(&mut self, instructions: usize) {
        self.left += instructions;
    }
}
