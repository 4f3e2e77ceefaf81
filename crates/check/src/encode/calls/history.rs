//! What ties the calls of the target to those of the source.
//!
//! The calls that may write form a sequence. What the n-th of them returns, writes and frees is an
//! uninterpreted function of n, shared by source and target. That is right if the target's n-th call
//! refines the source's, which is what the query checks.
//!
//! A call that cannot write may be dropped or repeated, so it is not numbered. It gives the results of
//! an earlier call that has the same inputs, and otherwise new ones.

use phinery_ir::{MemoryEffects, MemoryKind, ModRef};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::ADDRESS_WIDTH;

use super::claims::Claims;
use crate::Unsupported;
use crate::encode::{Encoder, Environment, KEY_WIDTH, Typed, is_refined_by};
use crate::memory::{BLOCK_WIDTH, Change, Location, Memory, Moment, Reach};
use crate::smt::{Sort, Term, Terms};

/// The count of calls must not wrap.
const MAX_CALLS: usize = 200;
/// A call that may write has its number for a key, which is below this.
const FIRST_PURE_KEY: u128 = 1 << 16;

/// What a callee is given.
#[derive(Clone)]
pub struct Call {
    pub guard: Term,
    /// How many calls with effects came before.
    pub number: Term,
    /// All that must be the same in another call, and is no value.
    pub kind: String,
    /// The callee, if it is a value, and the arguments.
    pub inputs: Vec<Typed>,
    pub moment: Moment,
    /// What it can see of the floating-point environment.
    pub environment: Option<Environment>,
    pub reads: Reach,
    pub effects: MemoryEffects,
    pub claims: Claims,
    pub is_tail: bool,
    /// Whether it might be moved past another call, or merged with one.
    pub is_reorderable: bool,
}

impl Call {
    pub fn has_shape_of(&self, other: &Call) -> bool {
        self.kind == other.kind && self.inputs.iter().map(|input| input.0).eq(other.inputs.iter().map(|input| input.0))
    }

    pub fn inputs_are_refined_by(&self, t: &Terms, target: &Call) -> Term {
        match self.has_shape_of(target) {
            true => t.all(self.inputs.iter().zip(&target.inputs).map(|(&old, &new)| is_refined_by(t, old, new))),
            false => Term::FALSE,
        }
    }

    /// Does it find the floating-point environment as `source` may?
    pub fn finds_environment_of(&self, t: &Terms, source: &Call) -> Term {
        source.environment.zip(self.environment).map_or(Term::TRUE, |(old, new)| old.is_refined_by(t, new))
    }

    /// Does this say anything about the callee that `source` does not?
    pub fn claims_more_than(&self, source: &Call) -> bool {
        self.effects | source.effects != self.effects
            || self.claims.go_beyond(&source.claims)
            || self.is_tail && !source.is_tail
    }
}

/// A call that cannot write, and the key to what it does.
pub struct PureCall {
    call: Call,
    key: Term,
}

impl Encoder<'_, '_> {
    /// Adds a call to the sequence, and returns the key to what it does.
    pub(super) fn effectful(&mut self, call: Call, writes: Reach, frees: Option<Reach>) -> Result<Term, Unsupported> {
        if self.out.calls.len() == MAX_CALLS {
            return Err(Unsupported(format!("more than {MAX_CALLS} calls")));
        }
        let t = self.t;
        let number = call.number;
        self.out.calls.push(call);
        self.out.memory.record(Change::Call { number, writes, frees });
        self.state.call_count = t.add(number, t.like(number, 1));
        Ok(t.extend(number, KEY_WIDTH, false))
    }

    /// The key of an earlier call, of either function, that has the same inputs; or else a new key.
    pub(super) fn pure(&mut self, call: Call, is_speculatable: bool) -> Term {
        let t = self.t;
        let own = self.out.pure_calls.iter().map(|earlier| (earlier, &self.out.memory));
        let targets =
            self.target.iter().flat_map(|target| target.pure_calls.iter().map(|earlier| (earlier, &target.memory)));
        let candidates: Vec<_> = targets.chain(own).filter(|(earlier, _)| call.has_shape_of(&earlier.call)).collect();
        let fresh = t.constant(KEY_WIDTH, FIRST_PURE_KEY + t.count() as u128);
        let key = candidates.into_iter().rfold(fresh, |otherwise, (earlier, memory)| {
            let same = self.has_same_inputs(&call, &earlier.call, memory);
            if !std::ptr::eq(memory, &self.out.memory) && earlier.call.claims_more_than(&call) {
                self.out.memory.unmodelled(
                    t.both(earlier.call.guard, same),
                    "because the target adds attributes to a call".into(),
                );
            }
            t.select(t.both(earlier.call.guard, same), earlier.key, otherwise)
        });
        self.out.memory.doubt(t.any(call.inputs.iter().map(|input| input.1.poison)), "what a callee makes of poison");
        self.out.pure_calls.push(PureCall { call, key });
        if !is_speculatable {
            self.undefined_if(t.apply("undefined", &[key], Sort::Bool), "a callee has undefined behaviour");
        }
        key
    }

    /// The solver picks the byte that is compared, and so finds one that differs if that helps it.
    fn has_same_inputs(&self, call: &Call, earlier: &Call, memory: &Memory) -> Term {
        let t = self.t;
        // The source may take a result that is more defined than its own. The target may not.
        let back = if self.target.is_some() { Term::TRUE } else { earlier.inputs_are_refined_by(t, call) };
        let arguments = t.all([call.inputs_are_refined_by(t, earlier), back, earlier.finds_environment_of(t, call)]);
        if arguments == Term::FALSE || !call.effects.may_read() {
            return arguments;
        }
        let at = Location { block: t.input(Sort::Bits(BLOCK_WIDTH)), address: t.input(Sort::Bits(ADDRESS_WIDTH)) };
        let now = self.out.memory.read(&call.moment, at, 1, true);
        let then = memory.read(&earlier.moment, at, 1, true);
        let back = if self.target.is_some() { Term::TRUE } else { then.is_refined_by(t, now) };
        let alive = self.out.memory.is_alive(&call.moment, at.block);
        let was_alive = memory.is_alive(&earlier.moment, at.block);
        let same_byte = t.all([now.is_refined_by(t, then), back, t.implies(alive, was_alive)]);
        let sees_calls = t.truth(call.effects.get(MemoryKind::Inaccessible).contains(ModRef::READ));
        let sees_byte = t.both(call.reads.contains(t, at.block), t.either(alive, t.truth(self.target.is_none())));
        t.all([arguments, t.implies(sees_byte, same_byte), t.implies(sees_calls, t.eq(call.number, earlier.number))])
    }
}
