//! The table of passes.

use phinery_ir::Module;

use crate::passes::{
    attributes, cfg, constants, expectations, float, hints, inline, loops, memory, module, simplify, sink, sizes,
    slots, sweep, tail, thread, vector,
};
use crate::tools::References;
use crate::unit::Unit;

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
        /// It neither merges, splits nor brings in objects in memory, or it calls `forget_escapes` when it does.
        const SAME_OBJECTS = 2;
        /// Besides, it leaves nothing new for `simplify` to do.
        const TIDIES = 4 | Self::SAME_OBJECTS.bits();
        /// It gives old instructions other old operands, so the next walk must see them all.
        const FORWARDS = 8;
        /// It brings in the loops of other functions, with their hints on their latches.
        const BRINGS_LOOPS = 16;
    }
}

macro_rules! passes {
    ($($id:ident $name:literal $kind:ident($action:expr) [$($traits:ident)*] $summary:literal,)*) => {
        $(pub(super) const $id: &Pass = &Pass {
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
    HINTS "lower-hints" Function(expectations::lower_hints) [] "Turns `llvm.expect` into branch weights, takes over alias scopes, and describes `new` and `delete`",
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
    CLOSED_FORMS "replace-loops" Function(loops::replace_loops) [SAME_OBJECTS] "Replaces a loop with its exit values, its last iteration, a `memset` or a `memcpy`",
    FILLS "extract-fills" Function(loops::extract_fills) [SAME_OBJECTS] "Takes the stores that fill or copy memory out of a loop that does more",
    COUNTERS "simplify-counters" Function(loops::simplify_counters) [SAME_OBJECTS] "Widens and merges induction variables, and simplifies exit tests",
    STEPS "simplify-steps" Function(loops::simplify_steps) [SAME_OBJECTS FORWARDS] "Simplifies what a back edge passes, by the condition under which it is taken",
    HINTED_UNROLL "unroll-hinted" Function(loops::unroll_hinted) [SAME_OBJECTS] "Unrolls the loops whose hints ask for it, fully or by their count",
    UNROLL "unroll" Function(loops::unroll) [SAME_OBJECTS] "Unrolls loops fully, and peels them",
    PARTIAL_UNROLL "unroll-partly" Function(loops::unroll_partly) [SAME_OBJECTS] "Runs several iterations of a small loop between its tests",
    VECTORIZE "vectorize-loops" Function(vector::vectorize_loops) [SAME_OBJECTS] "Runs several iterations of a loop at once, in the lanes of vectors",
    PACK "pack-lanes" Function(vector::pack_lanes) [SAME_OBJECTS] "Packs like instructions of straight code into vectors",
    TRIP_COUNTS "check-trip-counts" Module(loops::check_trip_counts) [] "Makes the program check each exact trip count as it runs",
    TAIL "tail-calls" Function(tail::mark_tail_calls) [] "Marks tail calls",
    RECURSION "tail-recursion" Function(tail::loop_tail_recursion) [] "Turns tail recursion into a loop, also through a sum or a product",
    ALWAYS_INLINE "always-inline" BottomUp(inline::inline_always) [REQUIRED BRINGS_LOOPS] "Inlines `alwaysinline` callees",
    INLINE "inline" BottomUp(inline::inline) [REQUIRED BRINGS_LOOPS] "Inlines the calls that the cost model approves",
    ATTRIBUTES "infer-attributes" BottomUp(attributes::infer) [] "Infers what a function does to memory, to its arguments and to control",
    CYCLES "infer-cycles" Module(module::infer_cycles) [] "`infer-attributes` for functions that call each other",
    CONSTRUCTORS "run-constructors" Module(module::run_constructors) [] "Runs simple static constructors, and keeps what they store",
    LIBRARY "describe-library" Module(module::describe_library) [] "Gives the C library's declarations their attributes",
    FAILURE_PATHS "mark-failure-paths" Module(module::mark_failure_paths) [] "Marks as `cold` and `minsize` the functions that only a panic or its like leads to",
    VARIABLES "constant-globals" Module(module::freeze_variables) [] "Knows each field of a local variable by what is stored in it, and drops stores that nothing reads",
    UNMARK "unmark-globals" Module(module::unmark_variables) [] "Takes off the marks that `constant-globals` leaves for other passes",
    SIGNATURES "specialize-signatures" Module(module::specialize_signatures) [] "Propagates constants and ranges into and out of local functions, and drops dead arguments",
    BORROWED_BODIES "drop-borrowed-bodies" Module(module::drop_borrowed_bodies) [] "Makes declarations of the `available_externally` functions",
    BORROWED "drop-borrowed" Module(module::drop_borrowed_definitions) [] "The same for variables too",
    PRUNE_GLOBALS "prune-globals" Module(module::prune_globals) [] "A quicker `dead-globals`, which keeps all that a live body has ever named",
    DEAD_GLOBALS "dead-globals" Module(module::remove_dead_globals) [] "Removes the globals that nothing uses",
}
