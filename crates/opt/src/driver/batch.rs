//! Takes a batch of functions through the steps of a stage, and gives every pass dumps, verification and bisection.
//!
//! Each step is run on the whole batch before the next. The passes' machine code is far larger than a processor's own
//! caches, so small functions that went through all steps one by one would each have to fetch all of it again.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use phinery_analysis::{Analyses, Program, Target};
use phinery_ir::{Attr, AttrList, AttrMask, Body, Const, GlobalId, Module, catch_panic};

use super::catalog::{Action, PASSES, Pass, Traits};
use super::error::Error;
use super::invariants;
use super::options::Options;
use super::pipeline::Pipeline;
use super::steps::{Step, inlines_freely};
use crate::owners::environment::Survey;
use crate::owners::loops::hints;
use crate::owners::metadata::scopes;
use crate::passes::{cfg, inline};
use crate::tools::Mentions;
use crate::unit::{Done, Finished, Remark, Remarks, Scratch, Summary, Unit, Walked};

pub(super) struct Driver<'a> {
    pub pipeline: &'a Pipeline,
    pub options: Options<'a>,
    /// By pass, in the order of `PASSES`.
    pub nanoseconds: Vec<AtomicU64>,
    /// Only module passes are still to come.
    pub is_last_stage: bool,
    pub target: Target,
    pub floats: Survey,
    /// No function pass has run yet.
    pub is_first_stage: bool,
}

pub(super) struct Task<'a> {
    pub id: GlobalId,
    pub body: Box<Body>,
    /// What it may see of the others, in a bottom-up stage.
    pub finished: Option<Finished<'a>>,
}

struct Member<'a> {
    unit: Unit<'a>,
    /// Only the required passes may touch it.
    is_exempt: bool,
}

/// What is kept of a unit, other than its body.
struct Findings {
    attrs: AttrList,
    personality: Option<Const>,
    summary: Option<Summary>,
    mentions: Option<Mentions>,
}

/// No panic leaves a batch, since other threads may be waiting for its results.
fn guarded<T>(module: &Module, id: GlobalId, work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_panic(work).map_err(|message| Error::in_function("driver", module, id, message))
}

impl Driver<'_> {
    #[inline]
    pub fn timed<T>(&self, pass: &Pass, work: impl FnOnce() -> T) -> Result<T, String> {
        let start = self.options.time_passes.then(Instant::now);
        let result = catch_panic(work);
        if let Some(start) = start
            && let Some(index) = PASSES.iter().position(|each| each.name == pass.name)
        {
            self.nanoseconds[index].fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }

    /// With an observer, a batch has one task.
    pub fn run_batch(
        &self,
        module: &Module,
        mut tasks: Vec<Task<'_>>,
        steps: &[Step],
        scratch: &mut Box<Scratch>,
    ) -> Result<Vec<Done>, Error> {
        let remarks = RefCell::default();
        let mut members = Vec::with_capacity(tasks.len());
        for task in &mut tasks {
            members.push(guarded(module, task.id, || self.begin(module, task, &remarks))?);
        }
        self.run_steps(&mut members.iter_mut().collect::<Vec<_>>(), steps, scratch)?;
        let end = |member: Member<'_>| guarded(module, member.unit.id, || self.end(member, steps));
        let findings: Vec<Findings> = members.into_iter().map(end).collect::<Result<_, _>>()?;
        let done = |(Task { id, body, .. }, Findings { attrs, personality, summary, mentions })| Done {
            id,
            body: Mutex::new(Some(body.into())),
            attrs,
            personality,
            summary,
            mentions,
        };
        Ok(tasks.into_iter().zip(findings).map(done).collect())
    }

    fn begin<'a>(
        &'a self,
        module: &'a Module,
        task: &'a mut Task<'_>,
        remarks: &'a RefCell<Vec<Remark>>,
    ) -> Member<'a> {
        task.body.prefetch();
        let program = Program { module, inferred: task.finished.as_ref().map(|finished| finished as _) };
        let mut unit = Unit::new(program, &self.target, task.id, &mut task.body, self.pipeline.level);
        unit.finished = task.finished;
        unit.floats = &self.floats;
        unit.is_level = self.pipeline.is_level;
        unit.vectorizes_only_on_request = self.options.vectorizes_only_on_request;
        unit.packs_no_lanes = self.options.packs_no_lanes;
        unit.remarks = Remarks(self.options.observer.and(Some(remarks)));

        unit.is_merging = inline::is_about_to_merge(&unit);
        let is_exempt =
            unit.function_attrs().has_any(AttrMask::of(&[Attr::OptNone, Attr::Naked, Attr::PresplitCoroutine]));
        // The block notation lets twin edges pass different values, which no pass expects.
        if self.is_first_stage && unit.body.twin_edges_differ() {
            unit.body.separate_twin_edges();
        }
        if !is_exempt {
            hints::anchor(unit.cx(), unit.body, &mut unit.analyses);
        }
        Member { unit, is_exempt }
    }

    fn end(&self, Member { mut unit, is_exempt }: Member<'_>, steps: &[Step]) -> Findings {
        hints::release(unit.cx(), unit.body, &mut unit.analyses);
        if self.is_last_stage {
            scopes::drop_own_scopes(unit.cx(), unit.body);
        }
        let may_be_inlined = unit.finished.is_some_and(|finished| {
            finished.is_forced(unit.id) || !is_exempt && finished.is_used(unit.id) && inlines_freely(steps)
        });
        if may_be_inlined || !is_exempt && self.pipeline.is_level {
            cfg::lay_out(&mut unit);
            // A dense body is quicker for the stages that follow, and the inliner relies on the order.
            if !self.is_last_stage || may_be_inlined {
                unit.body.compact();
            }
        }
        Findings {
            attrs: unit.attrs,
            personality: unit.personality,
            mentions: (!unit.is_merging).then(|| Mentions::of(unit.cx(), unit.body)),
            summary: may_be_inlined.then(|| unit.summary()),
        }
    }

    /// Leaves the members in another order.
    fn run_steps(
        &self,
        members: &mut [&mut Member<'_>],
        steps: &[Step],
        scratch: &mut Box<Scratch>,
    ) -> Result<(), Error> {
        for &step in steps {
            match step {
                Step::Only(when, steps) => {
                    let chosen = select(members, |Member { unit, .. }| {
                        guarded(unit.program.module, unit.id, || when.holds(unit))
                    })?;
                    if !chosen.is_empty() {
                        self.run_steps(chosen, steps, scratch)?;
                    }
                }
                Step::Run { pass, .. } if self.pipeline.leaves_out(pass) => {}
                Step::Run { pass, then, rounds } => {
                    let mut changed = &mut *members;
                    for _ in 0..rounds {
                        changed = select(changed, |member| self.run_on_member(member, pass, scratch))?;
                        if changed.is_empty() {
                            break;
                        }
                        self.run_steps(changed, then, scratch)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn run_on_member(&self, member: &mut Member<'_>, pass: &Pass, scratch: &mut Box<Scratch>) -> Result<bool, Error> {
        let Member { unit, is_exempt } = member;
        if *is_exempt && !pass.traits.contains(Traits::REQUIRED) {
            return Ok(false);
        }
        std::mem::swap(&mut unit.scratch, scratch);
        let outcome = catch_panic(|| {
            let changed = self.run_pass(unit, pass)?;
            if changed && pass.traits.contains(Traits::BRINGS_LOOPS) && !*is_exempt {
                hints::anchor(unit.cx(), unit.body, &mut unit.analyses);
            }
            Ok(changed)
        });
        std::mem::swap(&mut unit.scratch, scratch);
        outcome.flatten().map_err(|message| Error::in_function(pass.name, unit.program.module, unit.id, message))
    }

    fn run_pass(&self, unit: &mut Unit<'_>, pass: &Pass) -> Result<bool, String> {
        let (Action::Function(action) | Action::BottomUp(action)) = pass.action else {
            unreachable!("a step has a function pass")
        };
        let module = unit.program.module;
        let observer = self.options.observer;
        if observer.is_some_and(|observer| !observer.allows(pass.name, module, Some(unit.id))) {
            return Ok(false);
        }
        let before = observer.map(|_| as_written(unit));
        let changed = self.timed(pass, || action(unit))?;
        if changed {
            forget_stale(unit, pass);
        }
        if cfg!(debug_assertions) {
            invariants::check(unit)?;
        }
        if self.options.verify_each {
            unit.verify()?;
        }
        if let Some((observer, before)) = observer.zip(before) {
            let remarks = unit.remarks.take();
            // A pass that skips its work has not taken back what it said before.
            if changed || !remarks.is_empty() {
                observer.hear_remarks(pass.name, module, unit.id, &before, &remarks);
            }
            observer.after_function(pass.name, module, unit.id, &before, &as_written(unit))?;
        }
        Ok(changed)
    }
}

/// Moves the items that pass `test` to the front, and returns them.
fn select<T>(items: &mut [T], mut test: impl FnMut(&mut T) -> Result<bool, Error>) -> Result<&mut [T], Error> {
    let mut count = 0;
    for index in 0..items.len() {
        if test(&mut items[index])? {
            items.swap(count, index);
            count += 1;
        }
    }
    Ok(&mut items[..count])
}

/// A copy of the body for an observer, with its loops' hints where LLVM's formats have them.
fn as_written(unit: &Unit<'_>) -> Body {
    let mut body = unit.body.clone();
    hints::release(unit.cx(), &mut body, &mut Analyses::default());
    body
}

/// Forgets what a pass that changed the function has made stale.
fn forget_stale(unit: &mut Unit<'_>, pass: &Pass) {
    if !pass.traits.contains(Traits::TIDIES) {
        unit.walked = Walked::Not;
    }
    if pass.traits.contains(Traits::FORWARDS) {
        unit.first_unwalked = 0;
    }
    if !pass.traits.contains(Traits::SAME_OBJECTS) {
        unit.forget_escapes();
    }
}
