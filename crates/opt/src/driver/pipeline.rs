//! The pipelines, with the reason for the place of each step.

use super::catalog::*;
use super::steps::Step::{self, Only};
use super::steps::When::{
    Asking, Expiring, Failing, Filling, Kept, Looping, Nesting, Promising, Small, Straight, Undecided, Usual,
};
use super::steps::{Stage, repeat, run};
use crate::unit::Level;

/// Dead code goes first, so that the blocks which held only that are empty.
const TIDY: &[Step] = &[run(SWEEP), run(CLEAN)];

/// Simplifying may have made the offsets into a slot constant, and its promotion gives more to simplify.
const PROMOTE: Step = repeat(1, SROA, &[run(SIMPLIFY)]);

/// One of each cheap pass, in the order in which each feeds the next.
const QUICK: &[Step] = &[run(ALWAYS_INLINE), run(SROA), run(HINTS), run(SIMPLIFY), run(SWEEP), run(SELECTS)];

/// Shows the module passes and the inliner what each function really does. `simplify` can wait until calls are inlined.
const EARLY: &[Step] = &[
    // Nothing else sees through a front end's slots, and this halves the code.
    run(SROA),
    // An expectation must reach its branch before any pass moves either.
    run(HINTS),
    // The inliner is to see the rare call of the library as rare.
    run(ROOTS),
    // Threading would copy these branches for good, and fewer blocks make all that follows quicker.
    run(PLAIN_SELECTS),
];

/// Folds what the arguments of the inlined calls decide. It is worth its time only if more may be inlined then.
const SETTLE: Step = Only(Promising, &[run(THREAD), PROMOTE, run(SWEEP), run(CLEAN)]);

const AFTER_INLINING: &[Step] = &[
    // Each inlined call leaves two jumps behind.
    run(CLEAN),
    // A question about a slot's size makes the slot escape until it is answered.
    run(KNOWN_SIZES),
    // The slots that were passed by address no longer escape.
    run(SROA),
    SETTLE,
    // Calls through pointers may have become direct.
    Only(Undecided, &[repeat(1, INLINE, &[run(CLEAN), run(SROA), SETTLE])]),
];

/// What callers profit from. Loops keep their shape here, which shows their bounds best.
const BOTTOM_UP: &[Step] = &[
    repeat(1, INLINE, &[Only(Kept, AFTER_INLINING)]),
    Only(Usual, FOR_CALLERS),
    // This comes last, so that callers get the most that is true.
    Only(Kept, &[run(ATTRIBUTES)]),
];

const FOR_CALLERS: &[Step] = &[
    // The slots of a copy are still whole, and those that are left may split once it is gone.
    Only(Kept, &[repeat(1, COPIES, &[PROMOTE])]),
    // What a small function saves here, every caller that copies it saves too.
    Only(Small, &[run(LOADS), repeat(1, THREAD, TIDY)]),
    // A call in a loop gets no alias scopes.
    Only(Expiring, &[run(LOADS)]),
    // A function that no longer calls itself can be inlined. A struct that it passed by value is now in a slot.
    repeat(1, RECURSION, &[PROMOTE]),
    // The inliner is to judge the function by what will be left of it.
    Only(Small, &[run(STORES), run(SELECTS), run(SWEEP)]),
];

/// Folds the copies' tests, and promotes the arrays whose indices have become constants.
const AFTER_UNROLLING: &[Step] = &[run(CLEAN), run(SIMPLIFY), PROMOTE, run(SWEEP), run(CLEAN)];

/// Each run of `unroll-hinted` takes one layer of a nest.
const MAX_HINTED_NESTING: u32 = 16;

/// What only the functions that are left need. `thread-jumps` is also their `simplify`.
const LATE: &[Step] = &[
    // A large function has not had its slots promoted since the module passes.
    run(SROA),
    // The callees' attributes are final, and all that follows works better on values than on memory.
    run(LOADS),
    // Loads may have hidden an object until now. The copies that lose their checks can free slots and loops.
    repeat(1, SIZES, &[run(SIMPLIFY), PROMOTE]),
    // This removes whole parts of loops, which rotation would otherwise copy.
    repeat(1, CONSTANTS, &[run(CLEAN)]),
    // Every later loop pass wants a body that is sure to run.
    repeat(1, ROTATE, &[run(CLEAN)]),
    // This folds the guards that rotation has made, and must see branches before they become selects.
    repeat(1, THREAD, TIDY),
    // A loop of one block is the one that can be filled, counted and unrolled.
    Only(Looping, &[run(SELECTS)]),
    // An iterator's loop shows its exit test only once that has been threaded.
    repeat(1, ROTATE, &[run(CLEAN)]),
    // What the programmer asks for comes before any pass copies the loop, and its copies get all that follows.
    repeat(MAX_HINTED_NESTING, HINTED_UNROLL, AFTER_UNROLLING),
    // The next four need invariant conditions, bounds and addresses to be outside the loop.
    run(HOIST),
    // Each copy has fewer branches, and so may be versioned or replaced. A second round takes a second condition.
    repeat(2, UNSWITCH, &[run(CLEAN)]),
    // A loop without its checks has one exit, and so a count.
    repeat(1, VERSION, &[run(CLEAN)]),
    // A closed form beats any unrolling. Once an inner loop is gone, a second round sees the one around it, if
    // what was frozen for the first has been folded.
    repeat(2, CLOSED_FORMS, &[run(CLEAN), Only(Nesting, &[run(SIMPLIFY)])]),
    // What is left are loops that do more than one thing. Each round takes one layer of a nest.
    repeat(3, FILLS, &[run(CLOSED_FORMS), run(CLEAN)]),
    // Loads can see through the new calls, once their lengths are folded.
    Only(Filling, &[run(SIMPLIFY), run(LOADS)]),
    repeat(1, UNROLL, AFTER_UNROLLING),
    // Scalar evolution can count an inclusive range as it is, but the vectorizer needs a plain counter.
    repeat(1, STEPS, &[run(SIMPLIFY)]),
    // Short loops inside others are gone now, and the counters still have the flags that show their steps.
    repeat(1, VECTORIZE, &[run(CLEAN)]),
    // Only the loops that are left need good counters, and partial unrolling would hide their steps.
    run(COUNTERS),
    // No pass that learns from assumptions is left but the last walk, and they would keep dead code alive.
    run(DROP_HINTS),
    // The loads that read them are gone by now, and unrolling has made their addresses constant.
    run(STORES),
    // Dead code would hide the common ends of two arms, and the cases that only choose a constant.
    run(SWEEP),
    // Packing makes loops small enough to unroll. They have their selects already, and the last walk joins equal loads.
    Only(Looping, &[run(PACK), run(PARTIAL_UNROLL)]),
    // Merged code has lost its flags and its line, so it comes after all that use those.
    run(COMMON),
    // A table hides which case was taken, so it comes after the switch has had its chances to be folded.
    run(TABLES),
    // The last walk folds what the loop passes and the tables have made.
    run(THREAD),
    // Threading has had its last chance.
    run(SELECTS),
    // Sinking goes by the uses, of which dead ones would hold a value back.
    run(SWEEP),
    // In other functions only the selects have made the lanes alike.
    Only(Straight, &[repeat(1, PACK, &[run(SIMPLIFY), run(SWEEP)])]),
    // Value numbering and selects would undo it.
    run(SINK),
    // What ends a function, and which slots are left, is known only now.
    run(TAIL),
];

/// The speed of a failure does not matter, so it gets what the code generator needs, and what makes it smaller at once.
const LATE_FOR_FAILURES: &[Step] = &[
    run(SIZES),
    // Nothing may have been folded yet, and a program that counts on the answer "constant" would not link.
    Only(Asking, &[run(SROA), run(LOADS), run(SIMPLIFY), PROMOTE]),
    run(DROP_HINTS),
    run(SIMPLIFY),
    run(SWEEP),
    run(CLEAN),
];

/// `-O1` leaves out the passes that cost the most time or copy code.
const NOT_AT_O1: [&Pass; 5] = [VERSION, LOADS, UNSWITCH, COMMON, PACK];

pub struct Pipeline {
    pub(crate) stages: Vec<Stage>,
    pub(crate) level: Level,
    /// It is one of the standard levels, whose result is meant to be ready for the code generator.
    pub(crate) is_level: bool,
}

/// A name in a list of passes that means nothing.
#[derive(Clone, Debug)]
pub struct UnknownPass(pub String);

impl std::fmt::Display for UnknownPass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
        write!(f, "there is no pass `{}`; there are quick, verify, {}", self.0, names.join(", "))
    }
}

impl std::error::Error for UnknownPass {}

impl Pipeline {
    pub(crate) fn leaves_out(&self, pass: &Pass) -> bool {
        self.level == Level::O1 && NOT_AT_O1.iter().any(|other| other.name == pass.name)
    }

    pub fn for_level(level: Level) -> Self {
        let stages = match level {
            Level::O0 => vec![Stage::BottomUp(vec![run(ALWAYS_INLINE)])],
            _ => vec![
                // Front ends emit much that nothing uses, and no time is to be spent on it.
                Stage::Module(PRUNE_GLOBALS),
                // Every function pass relies on what the library promises.
                Stage::Module(LIBRARY),
                Stage::Functions(EARLY.to_vec()),
                // Dead callers must not count. Constant variables and arguments make callees smaller before they are judged.
                Stage::Module(DEAD_GLOBALS),
                Stage::Module(VARIABLES),
                Stage::Module(SIGNATURES),
                // The inliner is to copy next to nothing into those.
                Stage::Module(FAILURE_PATHS),
                Stage::BottomUp(BOTTOM_UP.to_vec()),
                // A body that was only there to be inlined must not keep alive what it calls.
                Stage::Module(BORROWED_BODIES),
                // Inlining has made most of them straight code, and what they stored may be constant afterwards.
                Stage::Module(CONSTRUCTORS),
                // Inlining has removed calls, and has shown more of what is stored and passed.
                Stage::Module(DEAD_GLOBALS),
                Stage::Module(VARIABLES),
                Stage::Module(SIGNATURES),
                // Each member of a cycle was judged before one of its callees.
                Stage::Module(CYCLES),
                Stage::Functions(vec![Only(Usual, LATE), Only(Failing, LATE_FOR_FAILURES)]),
                // The marks are true only while nobody but the passes edits the module.
                Stage::Module(UNMARK),
                // A borrowed constant can be folded until the last walk.
                Stage::Module(BORROWED),
                Stage::Module(DEAD_GLOBALS),
            ],
        };
        Self { stages, level, is_level: level != Level::O0 }
    }

    /// The same passes, which now take the short cuts that they take in a level. Tests want to see those.
    pub fn as_in_a_level(self) -> Self {
        Self { is_level: true, ..self }
    }

    /// Reads a list of names with commas between. `verify` is no pass, since every input is verified.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        let mut stages = Vec::new();
        for name in list.split(',').map(str::trim).filter(|name| !matches!(*name, "" | "verify")) {
            if name == "quick" {
                stages.extend([Stage::BottomUp(QUICK.to_vec()), Stage::Module(DEAD_GLOBALS)]);
                continue;
            }
            let pass = *PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| UnknownPass(name.to_owned()))?;
            match (pass.action, stages.last_mut()) {
                (Action::Module(_), _) => stages.push(Stage::Module(pass)),
                (Action::Function(_), Some(Stage::Functions(steps) | Stage::BottomUp(steps)))
                | (Action::BottomUp(_), Some(Stage::BottomUp(steps))) => steps.push(run(pass)),
                (Action::Function(_), _) => stages.push(Stage::Functions(vec![run(pass)])),
                (Action::BottomUp(_), _) => stages.push(Stage::BottomUp(vec![run(pass)])),
            }
        }
        if stages.iter().any(|stage| matches!(stage, Stage::Module(pass) if pass.name == VARIABLES.name)) {
            stages.push(Stage::Module(UNMARK));
        }
        Ok(Self { stages, level: Level::O2, is_level: false })
    }
}
