//! The ways in which the target can be seen to differ from the source.
//!
//! Memory is compared at one byte, which the solver picks: if any byte differs, it finds that one.

use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::ADDRESS_WIDTH;

use crate::encode::{Execution, Typed, is_refined_by};
use crate::memory::{BLOCK_WIDTH, Chunk, Location, Moment, Outside, Reach, VISIBLE_BLOCK_WIDTH};
use crate::smt::{Sort, Term, Terms};

/// The byte that is compared, as one function has it at one moment.
#[derive(Clone, Copy)]
pub struct Sample {
    pub byte: Chunk,
    is_alive: Term,
}

/// A function's samples at each of its calls, and at its end.
pub struct Observed {
    at: Location,
    at_calls: Vec<Sample>,
    at_end: Sample,
}

pub fn observe(t: &Terms, execution: &Execution) -> Observed {
    // No private stack slot is ever seen.
    let block = t.extend(t.input(Sort::Bits(VISIBLE_BLOCK_WIDTH)), BLOCK_WIDTH, false);
    observe_at(Location { block, address: t.input(Sort::Bits(ADDRESS_WIDTH)) }, execution)
}

fn observe_at(at: Location, execution: &Execution) -> Observed {
    let memory = &execution.memory;
    // What a constant holds is the same for both, however little of it is spelled out.
    let caveats = memory.caveats.take();
    let sample = |moment: &Moment| Sample {
        byte: memory.read(moment, at, 1, true),
        is_alive: memory.is_alive(moment, at.block),
    };
    let observed = Observed {
        at,
        at_calls: execution.calls.iter().map(|call| sample(&call.moment)).collect(),
        at_end: sample(&memory.now(&[])),
    };
    memory.caveats.replace(caveats);
    observed
}

pub struct Differences {
    /// Each way to differ, and the words for it.
    pub list: Vec<(Term, &'static str)>,
    /// Whether memory differs.
    pub in_memory: Term,
    /// The variables that pick the byte.
    pub byte: Vec<Term>,
    /// The byte at the end, in the source and in the target.
    pub last_bytes: [Chunk; 2],
    pub at: Location,
    /// Terms of the source, each with the target's term that it should equal.
    pub goals: Vec<(Term, Term)>,
}

pub const IN_MEMORY: &str = "the target leaves something else in memory";
pub const IN_EXCEPTIONS: &str = "the target loses or adds a floating-point exception";

impl Differences {
    pub fn between<'a>(outside: &Outside, source: &Execution<'a>, target: &Execution<'a>, new: Observed) -> Self {
        let t = outside.t;
        let at = new.at;
        let old = observe_at(at, source);
        let mut this = Differences {
            list: vec![(
                t.any(target.undefined.iter().map(|undefined| undefined.0)),
                "the target has undefined behaviour where the source has none",
            )],
            in_memory: Term::FALSE,
            byte: vec![t.extract(at.block, 0, VISIBLE_BLOCK_WIDTH), at.address],
            last_bytes: [old.at_end.byte, new.at_end.byte],
            at,
            goals: Vec::new(),
        };
        let (calls_differ, environments_differ) = this.compare_calls(t, [source, target], [&old, &new]);
        let ends_differ = t.either(t.ne(source.returns, target.returns), t.ne(source.unwinds, target.unwinds));
        this.list
            .extend([(calls_differ, "the target makes other calls"), (ends_differ, "only one of the two returns")]);

        let both_return = t.both(source.returns, target.returns);
        let pairs = source.result.iter().zip(&target.result);
        let more_poison = t.any(pairs.clone().map(|(old, new)| t.both(t.not(old.1.poison), new.1.poison)));
        let unrefined = t.any(pairs.map(|(&old, &new)| t.not(is_refined_by(t, old, new))));
        this.list.push((t.both(both_return, more_poison), "the target returns poison where the source does not"));
        this.list.push((t.both(both_return, unrefined), "the target returns another value"));
        this.aim(&source.result, &target.result);

        this.list.push((environments_differ, "a call finds another rounding mode or other floating-point exceptions"));
        if let Some((old, new)) = source.environment.zip(target.environment) {
            let ends = t.either(source.returns, source.unwinds);
            this.list.push((t.both(ends, t.ne(old.mode, new.mode)), "the target leaves another rounding mode"));
            this.list.push((t.both(ends, t.not(old.raised.are_refined_by(t, new.raised))), IN_EXCEPTIONS));
        }

        let same_shape = source.exception.iter().map(|lane| lane.0).eq(target.exception.iter().map(|lane| lane.0));
        let exceptions = source.exception.iter().zip(&target.exception).filter(|_| same_shape);
        let unrefined = t.any(exceptions.map(|(&old, &new)| t.not(is_refined_by(t, old, new))));
        this.list.push((t.both(source.unwinds, unrefined), "the target throws another exception"));

        let is_heap = |block| source.memory.locals.borrow().iter().any(|local| local.block == block && local.is_heap);
        let escaped = source.memory.escaped().into_iter().filter(|&(block, _)| is_heap(block)).collect();
        let of_caller = Reach { arguments: Vec::new(), everything: Term::TRUE, escaped };
        let left = this.memory_differs(t, source, &of_caller, old.at_end, new.at_end);
        this.list.push((t.both(t.either(source.returns, source.unwinds), left), IN_MEMORY));

        note_caveats(outside, source, target, calls_differ);
        this
    }

    /// Whether the calls of source and target differ, and whether any two with one number find different environments.
    fn compare_calls<'a>(
        &mut self,
        t: &Terms,
        [source, target]: [&Execution<'a>; 2],
        [old, new]: [&Observed; 2],
    ) -> (Term, Term) {
        let mut environments_differ = Term::FALSE;
        let mut calls_differ = t.ne(source.call_count, target.call_count);
        for (call, &before) in source.calls.iter().zip(&old.at_calls) {
            for (twin, &after) in target.calls.iter().zip(&new.at_calls) {
                let are_twins = t.all([t.eq(call.number, twin.number), call.guard, twin.guard]);
                if are_twins == Term::FALSE {
                    continue;
                }
                let finds_another = t.both(are_twins, t.not(twin.finds_environment_of(t, call)));
                environments_differ = t.either(environments_differ, finds_another);
                let mut differs = t.not(call.inputs_are_refined_by(t, twin));
                if differs != Term::TRUE {
                    self.aim(&call.inputs, &twin.inputs);
                    differs = t.either(differs, self.memory_differs(t, source, &call.reads, before, after));
                    if twin.claims_more_than(call) {
                        source.memory.unmodelled(
                            t.both(are_twins, t.not(differs)),
                            "because the target adds attributes to a call".into(),
                        );
                    }
                }
                calls_differ = t.either(calls_differ, t.both(are_twins, differs));
            }
        }
        (calls_differ, environments_differ)
    }

    fn aim(&mut self, old: &[Typed], new: &[Typed]) {
        self.goals.extend(old.iter().zip(new).map(|(old, new)| (old.1.bits, new.1.bits)));
    }

    fn memory_differs(&mut self, t: &Terms, source: &Execution, visible: &Reach, old: Sample, new: Sample) -> Term {
        let refined = t.both(
            old.byte.is_refined_by(t, new.byte),
            if old.is_alive == new.is_alive { Term::TRUE } else { new.is_alive },
        );
        if refined == Term::TRUE {
            return Term::FALSE;
        }
        let exists = t.both(old.is_alive, source.memory.fits(self.at, t.constant(ADDRESS_WIDTH, 1)));
        let differs = t.all([
            visible.contains(t, self.at.block),
            exists,
            source.memory.is_writable(self.at.block),
            t.not(refined),
        ]);
        let keeps_bits = t.all([t.eq(old.byte.bits, new.byte.bits), t.not(new.byte.poison), new.is_alive]);
        source.memory.doubt(
            t.all([differs, keeps_bits, t.not(new.byte.is_pointer)]),
            "whether an integer keeps a pointer's provenance",
        );
        self.goals.push((old.byte.bits, new.byte.bits));
        self.in_memory = t.either(self.in_memory, differs);
        differs
    }
}

/// The limits that show only when both functions are known.
fn note_caveats<'a>(outside: &Outside, source: &Execution<'a>, target: &Execution<'a>, calls_differ: Term) {
    let t = outside.t;
    let memory = &source.memory;
    let both = [source, target];
    if both.iter().flat_map(|execution| &execution.calls).any(|call| call.is_reorderable) {
        memory.doubt(calls_differ, "whether calls with limited effects may be reordered or merged");
    }
    let newly_lent = t.both(target.memory.lends_restricted.get(), t.not(memory.lends_restricted.get()));
    memory.unmodelled(
        newly_lent,
        "because only the target passes on a parameter whose attributes may forbid that".into(),
    );
    let shared = |execution: &Execution| {
        execution
            .memory
            .locals
            .borrow()
            .iter()
            .filter(|local| !local.is_private)
            .map(|local| local.block)
            .collect::<Vec<_>>()
    };
    let old = shared(source);
    let new = shared(target);
    if old.len().max(new.len()) > 1 || old.len() == new.len() && old != new {
        let escapes = both.iter().flat_map(|execution| execution.memory.escaped()).map(|(_, escaped)| escaped);
        let is_lent = both.iter().any(|execution| !execution.calls.is_empty() || !execution.pure_calls.is_empty());
        memory.doubt(
            t.either(t.any(escapes), t.truth(is_lent)),
            "which local object of the target is which of the source",
        );
    }
    if outside.addresses_matter() && both.iter().any(|execution| execution.may_reuse_addresses) {
        memory.unmodelled(Term::TRUE, "because objects that may share an address have their addresses compared".into());
    }
    memory.doubt(t.truth(outside.may_overlap()), "where very many objects lie");
    memory.doubt(t.truth(outside.has_unmatched_globals()), "which private global of the target is which of the source");
    memory.doubt(t.truth(outside.has_unaddressed_globals()), "which pointers can reach a static");
    if let Some(operation) = t.approximated() {
        memory.doubt(Term::TRUE, &format!("the value of `{operation}`"));
    }
}
