//! The ranges and the known bits of integers.

use std::collections::HashMap;

use phinery_analysis as analysis;
use phinery_ir as ir;

use crate::{Block, Function, Value};

/// What is known of each integer of up to 64 bits, where it is defined and wherever a branch or an assumption adds to that.
///
/// ```
/// let module = phinery::Module::parse("define i32 @f(i32 %x) { %low = and i32 %x, 12  ret i32 %low }")?;
/// let function = module.functions().next().unwrap();
/// let low = function.all_insts().next().unwrap().value();
/// assert_eq!(function.ranges().of(low, function.entry()).unwrap().unsigned, 0..=12);
/// # Ok::<(), phinery::Error>(())
/// ```
pub struct Ranges<'m> {
    function: Function<'m>,
    dominators: analysis::Dominators,
    facts: HashMap<(ir::Value, ir::Block), analysis::Facts>,
}

/// What holds of an integer, unless it is poison.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// The bits that are sure to be zero.
    pub zeros: u64,
    /// Those that are sure to be one.
    pub ones: u64,
    /// Its bounds as an unsigned number.
    pub unsigned: std::ops::RangeInclusive<u64>,
    /// Its bounds as a signed one.
    pub signed: std::ops::RangeInclusive<i64>,
}

impl<'m> Function<'m> {
    /// The ranges of the function as the module has it. Within a builder that has changed it, nothing is known.
    pub fn ranges(self) -> Ranges<'m> {
        let is_in_module = self.scope.module.body(self.id).is_some_and(|body| std::ptr::eq(body, self.body));
        let known = if is_in_module { phinery_opt::value_facts(self.scope.module, self.id) } else { Vec::new() };
        let facts = known.into_iter().map(|known| ((known.value, known.block), known.facts)).collect();
        Ranges { function: self, dominators: analysis::Dominators::new(self.body), facts }
    }
}

impl Ranges<'_> {
    /// What holds of a value at the end of a block, if it is an integer of up to 64 bits.
    #[track_caller]
    pub fn of(&self, value: Value, block: Block) -> Option<Facts> {
        let Function { body, locals, .. } = self.function;
        let value = locals.expect(value);
        let width = body.ty(value).int_width().filter(|&width| width <= analysis::Facts::MAX_WIDTH)?;
        let mut above = std::iter::successors(Some(locals.expect(block)), |&block| self.dominators.idom(body, block));
        let facts = match body.as_int(value) {
            Some(bits) => analysis::Facts::constant(width, bits as u64),
            None => above
                .find_map(|block| self.facts.get(&(value, block)).copied())
                .unwrap_or(analysis::Facts::unknown(width)),
        };
        let range = facts.range;
        Some(Facts {
            zeros: facts.zeros,
            ones: facts.ones,
            unsigned: range.umin()..=range.umax(),
            signed: range.smin()..=range.smax(),
        })
    }
}
