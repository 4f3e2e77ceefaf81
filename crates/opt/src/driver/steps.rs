//! What pipelines are made of.

use phinery_ir::{Attr, Intrinsic, Opcode};

use super::catalog::{INLINE, Pass};
use crate::passes::inline;
use crate::unit::{Level, Unit};

/// A larger function is not gone over again for the sake of one loop.
const MAX_REVISITED: usize = 400;

/// May these steps inline a function that has not asked for it?
pub(crate) fn inlines_freely(steps: &[Step]) -> bool {
    steps.iter().any(|step| matches!(step, Step::Run { pass, .. } if pass.name == INLINE.name))
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Runs a pass; if it changes something, runs `then` and tries again, up to `rounds` times in all.
    Run {
        pass: &'static Pass,
        then: &'static [Step],
        rounds: u32,
    },
    Only(When, &'static [Step]),
}

/// The functions that a step is worth its time on.
#[derive(Clone, Copy)]
pub(crate) enum When {
    /// Not one that is about to be merged into its only caller, where the steps will run anyway.
    Kept,
    /// One that callers may copy. Any other can wait for the last stage.
    Small,
    /// One whose simplification may let more be inlined.
    Promising,
    /// One with calls that the inliner may judge better a second time.
    Undecided,
    /// One that is about to lose what its `noalias` parameters promise.
    Expiring,
    Looping,
    /// One without a loop.
    Straight,
    /// One with a loop of one block that freezes a value, as the closed form of a loop inside it does.
    Nesting,
    /// A small one in which a loop has become a `memset` or a `memcpy`.
    Filling,
    /// One that runs only once the program has failed, at a level that does not ask for the least size.
    Failing,
    /// Any other.
    Usual,
    /// One that asks whether a value is constant.
    Asking,
}

impl When {
    pub fn holds(self, unit: &mut Unit<'_>) -> bool {
        match self {
            Self::Kept => !unit.is_merging,
            Self::Small => inline::is_likely_callee(unit),
            Self::Promising => inline::is_promising(unit),
            Self::Undecided => inline::deserves_second_round(unit),
            Self::Expiring => inline::has_expiring_promises(unit),
            Self::Filling => unit.has_new_transfers && unit.body.inst_count() <= MAX_REVISITED,
            Self::Nesting => {
                let body = &*unit.body;
                let mut loops = body.blocks().iter().filter(|block| body.succs(**block).contains(block));
                loops.any(|&block| body.insts(block).iter().any(|&inst| body.op(inst) == Opcode::Freeze))
            }
            Self::Failing => {
                let attrs = unit.function_attrs();
                unit.level < Level::Os && attrs.has(Attr::Cold) && attrs.has(Attr::MinSize)
            }
            Self::Usual => !Self::Failing.holds(unit),
            Self::Asking => unit.body.all_insts().any(|inst| unit.body[inst].intrinsic() == Intrinsic::IsConstant),
            Self::Looping => unit.has_cycle(),
            Self::Straight => !unit.has_cycle(),
        }
    }
}

pub(super) const fn run(pass: &'static Pass) -> Step {
    repeat(1, pass, &[])
}

pub(super) const fn repeat(rounds: u32, pass: &'static Pass, then: &'static [Step]) -> Step {
    Step::Run { pass, then, rounds }
}

pub(crate) enum Stage {
    Module(&'static Pass),
    /// Every function by itself, in parallel.
    Functions(Vec<Step>),
    /// Every function after its callees, in parallel where they allow.
    BottomUp(Vec<Step>),
}
