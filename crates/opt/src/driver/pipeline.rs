//! The table of passes, and the pipelines that are made of them.

use phinery_ir::Module;

use self::Step::Only;
use self::When::{Kept, Looping, Promising, Small, Undecided};
use crate::passes::{
    attributes, cfg, constants, float, hints, inline, loops, memory, module, simplify, sink, sizes, slots, sweep, tail,
    thread,
};
use crate::tools::References;
use crate::unit::{Level, Unit};

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// It returns whether it changed the function.
    Function(fn(&mut Unit<'_>) -> bool),
    /// A function pass that wants the callees finished first.
    BottomUp(fn(&mut Unit<'_>) -> bool),
    Module(fn(&mut Module, &mut References)),
}

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub(crate) action: Action,
    pub(crate) traits: Traits,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Traits: u8 {
        /// It runs on `optnone` functions too.
        const REQUIRED = 1;
        /// It neither merges, splits nor brings in objects in memory.
        const SAME_OBJECTS = 2;
        /// Besides, it leaves nothing new for `simplify` to do.
        const TIDIES = 4 | Self::SAME_OBJECTS.bits();
        /// It gives old instructions other old operands, so the next walk must see them all.
        const FORWARDS = 8;
    }
}

macro_rules! passes {
    ($($id:ident $name:literal $kind:ident($action:path) [$($traits:ident)*] $summary:literal,)*) => {
        $(const $id: &Pass = &Pass {
            name: $name,
            summary: $summary,
            action: Action::$kind($action),
            traits: Traits::empty()$(.union(Traits::$traits))*,
        };)*

        pub const PASSES: &[&Pass] = &[$($id),*];
    };
}

passes! {
    SROA "sroa" Function(slots::replace_scalars) [FORWARDS] "Splits stack slots and promotes them to SSA values",
    MEM2REG "mem2reg" Function(slots::promote_only) [] "Promotes the stack slots that need no splitting",
    HINTS "lower-hints" Function(hints::lower_hints) [] "Turns `llvm.expect` into branch weights, and drops alias scopes",
    DROP_HINTS "drop-hints" Function(hints::drop_hints) [TIDIES] "Drops assumptions, and settles `llvm.is.constant`",
    KNOWN_SIZES "fold-sizes" Function(sizes::fold_known_sizes) [FORWARDS] "Answers `llvm.objectsize` where the size is known, and drops checks that cannot fail",
    SIZES "settle-sizes" Function(sizes::settle_sizes) [FORWARDS] "`fold-sizes`, which also answers the rest: with a bound, at run time, or as unknown",
    ROOTS "split-roots" Function(float::split_roots) [] "Computes `sqrt` in strict code, and calls the library only to set `errno`",
    SIMPLIFY "simplify" Function(simplify::simplify) [TIDIES] "Folds, applies the rules, numbers values, forwards loads and follows branches",
    INFER_FLAGS "infer-flags" Function(simplify::infer_flags) [] "Adds the flags that the facts at each place allow",
    CONSTANTS "propagate-constants" Function(constants::propagate_constants) [SAME_OBJECTS FORWARDS] "Finds what stays constant around a loop",
    SWEEP "sweep" Function(sweep::sweep) [TIDIES] "Removes dead code",
    CLEAN "simplify-cfg" Function(cfg::clean) [TIDIES] "Merges and skips blocks, and removes dead ends",
    PLAIN_SELECTS "form-plain-selects" Function(cfg::form_plain_selects) [SAME_OBJECTS] "`simplify-cfg`, which also forms range checks, and selects between unknown values that are at hand",
    SELECTS "form-selects" Function(cfg::form_selects) [SAME_OBJECTS] "`simplify-cfg`, which also forms selects, switches and range checks",
    COMMON "merge-common" Function(cfg::merge_common_code) [TIDIES] "Hoists and sinks the code that branches share",
    TABLES "switch-tables" Function(cfg::build_tables) [SAME_OBJECTS] "Turns switches that choose constants into lookups",
    THREAD "thread-jumps" Function(thread::thread_jumps) [SAME_OBJECTS] "`simplify`, which also skips a branch along the edges that decide it",
    SINK "sink" Function(sink::sink) [] "Moves a computation into the one branch that uses it",
    LOADS "forward-loads" Function(memory::forward_loads) [SAME_OBJECTS FORWARDS] "Removes redundant and partly redundant loads, on memory SSA",
    COPIES "forward-copies" Function(memory::forward_copies) [FORWARDS] "Forwards `memcpy`, and builds results in place",
    STORES "dead-stores" Function(memory::remove_dead_stores) [TIDIES] "Removes stores that nothing reads, and unused allocations",
    ROTATE "rotate-loops" Function(loops::rotate) [SAME_OBJECTS] "Moves a loop's exit test to its end",
    HOIST "hoist" Function(loops::hoist) [SAME_OBJECTS] "Hoists invariant code, and keeps invariant locations in registers",
    UNSWITCH "unswitch" Function(loops::unswitch) [SAME_OBJECTS] "Takes invariant branches out of loops",
    VERSION "version-loops" Function(loops::version_loops) [SAME_OBJECTS] "Folds the checks that cannot fail in a loop, and gives it a copy without other checks, or without loads that may alias",
    CLOSED_FORMS "replace-loops" Function(loops::replace_loops) [SAME_OBJECTS] "Replaces a loop with its exit values, a `memset` or a `memcpy`",
    COUNTERS "simplify-counters" Function(loops::simplify_counters) [SAME_OBJECTS] "Widens and merges induction variables, and simplifies exit tests",
    UNROLL "unroll" Function(loops::unroll) [SAME_OBJECTS] "Unrolls loops fully, and peels them",
    REPEAT "unroll-partly" Function(loops::unroll_partly) [SAME_OBJECTS] "Runs several iterations of a small loop between its tests",
    TRIP_COUNTS "check-trip-counts" Module(loops::check_trip_counts) [] "Makes the program check each exact trip count as it runs",
    TAIL "tail-calls" Function(tail::mark_tail_calls) [] "Marks tail calls",
    RECURSION "tail-recursion" Function(tail::loop_tail_recursion) [] "Turns tail recursion into a loop",
    ALWAYS_INLINE "always-inline" BottomUp(inline::inline_always) [REQUIRED] "Inlines `alwaysinline` callees",
    INLINE "inline" BottomUp(inline::inline) [REQUIRED] "Inlines the calls that the cost model approves",
    ATTRIBUTES "infer-attributes" BottomUp(attributes::infer) [] "Infers what a function does to memory, to its arguments and to control",
    LIBRARY "describe-library" Module(module::describe_library) [] "Gives the C library's declarations their attributes",
    VARIABLES "constant-globals" Module(module::freeze_variables) [] "Makes variables constant that nothing writes, and drops stores that nothing reads",
    SIGNATURES "specialize-signatures" Module(module::specialize_signatures) [] "Propagates constants into and out of local functions, and drops dead arguments",
    BORROWED_BODIES "drop-borrowed-bodies" Module(module::drop_borrowed_bodies) [] "Makes declarations of the `available_externally` functions",
    BORROWED "drop-borrowed" Module(module::drop_borrowed_definitions) [] "The same for variables too",
    PRUNE_GLOBALS "prune-globals" Module(module::prune_globals) [] "A quicker `dead-globals`, which keeps all that a live body has ever named",
    DEAD_GLOBALS "dead-globals" Module(module::remove_dead_globals) [] "Removes the globals that nothing uses",
}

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
    Looping,
}

impl When {
    pub fn holds(self, unit: &mut Unit<'_>) -> bool {
        match self {
            Self::Kept => !unit.is_merging,
            Self::Small => inline::is_likely_callee(unit),
            Self::Promising => inline::is_promising(unit),
            Self::Undecided => inline::deserves_second_round(unit),
            Self::Looping => unit.has_cycle(),
        }
    }
}

const fn run(pass: &'static Pass) -> Step {
    repeat(1, pass, &[])
}

const fn repeat(rounds: u32, pass: &'static Pass, then: &'static [Step]) -> Step {
    Step::Run { pass, then, rounds }
}

pub(crate) enum Stage {
    Module(&'static Pass),
    /// Every function by itself, in parallel.
    Functions(Vec<Step>),
    /// Every function after its callees, in parallel where they allow.
    BottomUp(Vec<Step>),
}

const TIDY: &[Step] = &[run(SWEEP), run(CLEAN)];

const PROMOTE: Step = repeat(1, SROA, &[run(SIMPLIFY)]);

const QUICK: &[Step] = &[run(ALWAYS_INLINE), run(SROA), run(HINTS), run(SIMPLIFY), run(SWEEP), run(SELECTS)];

/// Shows the module passes and the inliner what each function really does. `simplify` can wait until calls are inlined.
const EARLY: &[Step] = &[run(SROA), run(HINTS), run(ROOTS), run(PLAIN_SELECTS)];

const SETTLE: Step = Only(Promising, &[run(THREAD), PROMOTE, run(SWEEP), run(CLEAN)]);

const AFTER_INLINING: &[Step] = &[
    run(CLEAN),
    run(KNOWN_SIZES),
    run(SROA),
    SETTLE,
    Only(Undecided, &[repeat(1, INLINE, &[run(CLEAN), run(SROA), SETTLE])]),
];

/// What callers profit from. Loops keep their shape here, which shows their bounds best.
const BOTTOM_UP: &[Step] = &[
    repeat(1, INLINE, &[Only(Kept, AFTER_INLINING)]),
    Only(Kept, &[repeat(1, COPIES, &[PROMOTE])]),
    Only(Small, &[run(LOADS), repeat(1, THREAD, TIDY)]),
    run(RECURSION),
    Only(Small, &[run(STORES), run(SELECTS), run(SWEEP)]),
    Only(Kept, &[run(ATTRIBUTES)]),
];

/// What only the functions that are left need. `thread-jumps` is also their `simplify`.
const LATE: &[Step] = &[
    run(SROA),
    run(LOADS),
    // Loads may have hidden an object until now. The copies that lose their checks can free slots and loops.
    repeat(1, SIZES, &[run(SIMPLIFY), PROMOTE]),
    repeat(1, CONSTANTS, &[run(CLEAN)]),
    repeat(1, ROTATE, &[run(CLEAN)]),
    repeat(1, THREAD, TIDY),
    Only(Looping, &[run(SELECTS)]),
    run(HOIST),
    repeat(2, UNSWITCH, &[run(CLEAN)]),
    repeat(1, VERSION, &[run(CLEAN)]),
    repeat(2, CLOSED_FORMS, &[run(CLEAN)]),
    repeat(1, UNROLL, &[run(CLEAN), run(SIMPLIFY), PROMOTE, run(SWEEP), run(CLEAN)]),
    run(COUNTERS),
    run(REPEAT),
    run(DROP_HINTS),
    run(STORES),
    run(SWEEP),
    run(COMMON),
    run(TABLES),
    run(THREAD),
    run(SELECTS),
    run(SWEEP),
    run(SINK),
    run(TAIL),
];

/// `-O1` leaves out the passes that cost the most time or copy code.
const NOT_AT_O1: [&Pass; 4] = [VERSION, LOADS, UNSWITCH, COMMON];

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
                Stage::Module(PRUNE_GLOBALS),
                Stage::Module(LIBRARY),
                Stage::Functions(EARLY.to_vec()),
                Stage::Module(DEAD_GLOBALS),
                Stage::Module(VARIABLES),
                Stage::Module(SIGNATURES),
                Stage::BottomUp(BOTTOM_UP.to_vec()),
                Stage::Module(BORROWED_BODIES),
                Stage::Module(DEAD_GLOBALS),
                Stage::Module(VARIABLES),
                Stage::Module(SIGNATURES),
                Stage::Functions(LATE.to_vec()),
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
        Ok(Self { stages, level: Level::O2, is_level: false })
    }
}
