//! What changes no meaning, and is checked and dropped: the orders of use lists, and ThinLTO's summaries.

use super::Parser;
use crate::Result;

impl Parser<'_, '_> {
    /// An item at the top level.
    pub(super) fn hint(&mut self) -> Result<()> {
        if self.eat_word("uselistorder") {
            self.typed_constant()?;
        } else if self.eat_word("uselistorder_bb") {
            self.global()?;
            self.expect(b',')?;
            self.name(b'%')?;
        } else {
            return self.summary_entry();
        }
        self.use_list_order()
    }

    /// `, { 1, 0 }`. Phinery has no use lists, so it checks the permutation and forgets it.
    pub(super) fn use_list_order(&mut self) -> Result<()> {
        self.expect(b',')?;
        let start = self.offset();
        let mut order = Vec::<u32>::new();
        self.expect(b'{')?;
        self.list(b'}', |parser| parser.number().map(|index| order.push(index)))?;
        let changes_nothing = order.is_sorted();
        order.sort_unstable();
        if changes_nothing || !order.into_iter().zip(0..).all(|(index, expected)| index == expected) {
            return Err(self.error_at(start, "these indices are not a new order of the uses"));
        }
        Ok(())
    }

    fn summary_entry(&mut self) -> Result<()> {
        self.name(b'^')?;
        self.expect(b'=')?;
        self.skip_token();
        self.expect(b':')?;
        self.skip_group();
        Ok(())
    }
}
