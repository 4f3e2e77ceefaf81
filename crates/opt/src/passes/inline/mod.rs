//! Inlines calls to functions that are already finished.
//!
//! All of a function's calls are judged first, on the body as it came, and then the chosen ones are replaced. A callee has
//! made its own choices, so the calls that come in with it are left alone, unless they are forced.

mod callee;
mod copy;
mod cost;
mod estimate;
mod limits;
mod locations;
mod prospects;
mod reason;
mod scopes;
mod splice;
mod thrift;
mod walk;

use phinery_ir::{Attr, EntityRef, Global, GlobalId, Inst, Intrinsic, Opcode, Type};

use self::callee::Callee;
use self::cost::Growth;
use self::estimate::Estimator;
use self::limits::{MAX_CALLER_SIZE, MAX_COPIED_SIZE, MAX_FORCED_SIZE, MAX_NESTING};
pub(crate) use self::prospects::{
    deserves_second_round, has_expiring_promises, is_about_to_merge, is_likely_callee, is_promising,
};
use self::reason::Reason;
use self::scopes::Scoping;
use self::splice::Splicer;
use crate::owners::inlining::{self, Inlining, Obstacle, Party, Permit};
use crate::passes::float::Mixing;
use crate::unit::{Done, Finished, Summary, Topic, Unit};

/// How often a line of forced calls, each of which came in with the last, may lead up the schedule and not down it.
/// Only that can go on for ever, as when a function is passed to itself.
const MAX_ASCENTS: u32 = 4;

pub(crate) fn inline_always(unit: &mut Unit<'_>) -> bool {
    run(unit, true)
}

pub(crate) fn inline(unit: &mut Unit<'_>) -> bool {
    let only_forced = unit.function_attrs().has(Attr::OptNone);
    let changed = run(unit, only_forced);
    unit.is_merging = unit.is_merging && is_about_to_merge(unit);
    changed
}

fn run(unit: &mut Unit<'_>, only_forced: bool) -> bool {
    let Some(finished) = unit.finished else { return false };
    let mut inliner = Inliner {
        buffers: unit.scratch.take(),
        finished,
        mixing: Mixing::default(),
        expected_size: unit.body.inst_count(),
        exception_type: unit.personality.and_then(|_| inlining::exception_type(unit.body)),
        sites: Vec::new(),
        still_called: Vec::new(),
    };
    inliner.choose(unit, only_forced);
    let changed = !inliner.sites.is_empty();
    if changed {
        if !only_forced {
            inliner.sites.iter_mut().for_each(|site| site.scoping = Scoping::of(unit, site.call, &site.callee));
        }
        inliner.replace_calls(unit);
        unit.prune();
        unit.body.tidy();
        inliner.mixing.settle(unit);
    }
    unit.scratch.put_back(inliner.buffers);
    changed
}

/// A call that will be inlined.
struct Site<'a> {
    call: Inst,
    callee: Callee<'a>,
    /// As `MAX_ASCENTS` counts them.
    ascents: u32,
    /// As in its `Growth`.
    is_paid: bool,
    scoping: Option<Scoping<'a>>,
}

#[derive(Default)]
struct Buffers {
    estimator: Estimator,
    splicer: Splicer,
}

struct Inliner<'a> {
    finished: Finished<'a>,
    buffers: Box<Buffers>,
    mixing: Mixing,
    /// The instructions that the caller will have with the chosen callees.
    expected_size: usize,
    /// The type that its landing pads will have with them.
    exception_type: Option<Type>,
    /// In the order of the code. They are replaced from the back, so that splitting a block moves little of it.
    sites: Vec<Site<'a>>,
    /// The functions that only this one calls, and to which a call stays.
    still_called: Vec<GlobalId>,
}

impl<'a> Inliner<'a> {
    fn choose(&mut self, unit: &mut Unit<'a>, only_forced: bool) {
        let body = &*unit.body;
        let is_site = |&inst: &Inst| {
            matches!(body.op(inst), Opcode::Call | Opcode::Invoke) && body[inst].intrinsic() == Intrinsic::None
        };
        let may_be_chosen =
            |&inst: &Inst| !only_forced || body.direct_callee(inst).is_some_and(|id| self.finished.is_forced(id));
        for inst in body.all_insts().filter(is_site).filter(may_be_chosen).collect::<Vec<_>>() {
            let call = unit.program.call(unit.body, inst);
            unit.has_undecided_calls |= call.callee.is_none();
            let is_defined = |&id: &GlobalId| !unit.program.module.global(id).is_declaration();
            let Some(id) = unit.body.direct_callee(inst).filter(is_defined) else { continue };
            if only_forced && !inlining::is_forced(&call) {
                self.leave(id);
            } else if let Err(reason) = self.admit(unit, inst, 0) {
                self.leave(id);
                unit.remarks.note(Topic::Inlining, inst, || reason.sentence());
            }
        }
    }

    fn leave(&mut self, callee: GlobalId) {
        if self.finished.is_only_caller_of(callee) {
            self.still_called.push(callee);
        }
    }

    /// Lists a call for inlining, and makes the caller fit to take it.
    fn admit(&mut self, unit: &mut Unit<'a>, inst: Inst, ascents: u32) -> Result<(), Reason> {
        let call = unit.program.call(unit.body, inst);
        let is_forced = inlining::is_forced(&call);
        if call.has(Attr::NoInline) && !is_forced {
            return Err(Obstacle::NoInline.into());
        }
        let done = self.finished.get(call.callee.ok_or(Reason::OtherType)?).ok_or(Reason::Cycle)?;
        let summary = done.summary.as_ref().ok_or(Obstacle::TiedToFrame)?;
        let callee = Callee { done, body: done.body(), summary };
        let permit = self.ask_owner(unit, inst, &callee)?;

        let growth = if !is_forced {
            cost::growth(unit, &mut self.buffers.estimator, inst, &callee, self.expected_size)?
        } else if summary.nesting >= MAX_NESTING && self.finished.is_sure_to_vanish() {
            // A long chain of forced functions is thus put together once, from the top, and not once for each link.
            return Err(Reason::Postponed);
        } else {
            Growth { size: summary.size, is_paid: false }
        };
        if !self.mixing.admits(unit, done.attrs, &callee.body, is_forced) {
            return Err(Reason::WouldMixFloats);
        }
        self.expected_size += growth.size;
        self.exception_type = permit.exception_type;
        inherit(unit, inst, summary, permit);
        self.sites.push(Site { call: inst, callee, ascents, is_paid: growth.is_paid, scoping: None });
        Ok(())
    }

    fn ask_owner(&self, unit: &mut Unit<'_>, inst: Inst, callee: &Callee<'_>) -> Result<Permit, Obstacle> {
        let owner = Inlining {
            program: unit.program,
            target: unit.target,
            pairings: &unit.scratch.pairings,
            caller: Party { id: unit.id, attrs: unit.attrs, personality: unit.personality, body: unit.body },
            caller_travels: self.finished.travels(),
            exception_type: self.exception_type,
        };
        let Done { id, attrs, personality, .. } = *callee.done;
        let answer =
            owner.may_inline(inst, Party { id, attrs, personality, body: &callee.body }, &callee.summary.contents);
        unit.has_waiting_calls |= matches!(answer, Err(Obstacle::CallerTravels));
        answer
    }

    fn replace_calls(&mut self, unit: &mut Unit<'a>) {
        let mut size = unit.body.inst_count();
        let growth = (self.expected_size - size).min(MAX_CALLER_SIZE);
        // The constants take rows too.
        unit.body.reserve_values(growth + growth / 2);
        let blocks = self.sites.iter().map(|site| site.callee.body.block_bound()).sum::<usize>();
        unit.body.reserve_blocks(blocks.min(growth));
        let first_new = unit.body.value_bound();
        let mut inlined = Vec::new();
        while let Some(site) = self.sites.pop() {
            let id = site.callee.done.id;
            if size > MAX_FORCED_SIZE {
                self.leave(id);
                // A remark must be about a call that the pass was given.
                if site.call.index() < first_new {
                    unit.remarks.note(Topic::Inlining, site.call, || Reason::CallerAtLimit.sentence());
                }
                continue;
            }
            let outcome = self.buffers.splicer.splice(unit, site.call, &site.callee, site.scoping);
            size += outcome.size;
            if !site.is_paid {
                unit.budget.adopt(outcome.size);
            }
            unit.has_openings |= outcome.has_devirtualized;
            for call in outcome.forced_calls {
                self.follow(unit, call, &site);
            }
            if self.finished.is_only_caller_of(id) {
                inlined.push(site.callee.done);
            }
        }
        self.buffers.splicer.finish(unit.body);

        // A level goes on to drop what is dead, so nobody can see that these went sooner.
        if unit.is_level {
            self.still_called.sort_by_key(|id| id.as_u32());
            let is_dead =
                |done: &&Done| self.still_called.binary_search_by_key(&done.id.as_u32(), |id| id.as_u32()).is_err();
            inlined.into_iter().filter(is_dead).for_each(Done::free_body);
        }
    }

    /// Takes up a forced call that has come in with the callee of `site`.
    fn follow(&mut self, unit: &mut Unit<'a>, call: Inst, site: &Site<'_>) {
        let Some(id) = unit.body.direct_callee(call) else { return };
        let ascents = site.ascents + u32::from(!self.finished.precedes(id, site.callee.done.id));
        if ascents > MAX_ASCENTS || self.admit(unit, call, ascents).is_err() {
            self.leave(id);
        }
    }
}

/// Gives the caller what it takes over from a callee.
fn inherit(unit: &mut Unit<'_>, call: Inst, summary: &Summary, permit: Permit) {
    unit.attrs = permit.attrs;
    unit.personality = permit.personality;
    unit.nesting = unit.nesting.max(summary.nesting + u32::from(summary.size > MAX_COPIED_SIZE));
    unit.has_undecided_calls |= summary.contents.calls_indirectly;
    unit.has_openings |= summary.contents.calls_indirectly && passes_table(unit, call);
    thrift::inherit(unit, call, summary);
    // The caller's own caller may lack the features, so what they allow cannot wait for it.
    if permit.has_other_features || summary.has_waiting_calls {
        unit.reopen_calls();
    }
}

/// Is an argument of the call a constant structure, as a table of methods is?
fn passes_table(unit: &Unit<'_>, call: Inst) -> bool {
    let is_table =
        |global: &Global| global.value_type.is_struct() && global.as_variable().is_some_and(|table| table.is_constant);
    let mut globals = unit.body.call_args(unit.cx(), call).iter().filter_map(|&arg| unit.body[arg].as_global());
    globals.any(|id| is_table(unit.program.module.global(id)))
}
