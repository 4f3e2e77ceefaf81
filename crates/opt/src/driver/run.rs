//! Runs a pipeline, and gives every pass timing, dumps, verification and bisection.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use phinery_analysis::{Analyses, Program, Target};
use phinery_ir::{Attr, AttrMask, Body, Definition, GlobalId, Module, catch_panic};
use rayon::prelude::*;

use super::catalog::{Action, PASSES, Pass, Traits, UNMARK};
use super::invariants;
use super::pipeline::Pipeline;
use super::steps::{Stage, Step, inlines_freely};
use crate::owners::control;
use crate::owners::environment::Survey;
use crate::owners::loops::hints;
use crate::owners::metadata::scopes;
use crate::passes::{cfg, coroutines, float, inline};
use crate::tools::{Mentions, References};
use crate::unit::{Done, Finished, Level, Remark, Remarks, Schedule, Scratch, Unit, Walked};

/// Watches a run. With one present, the functions of a stage are taken one at a time, in a fixed order.
pub trait Observer: Sync {
    /// May this pass run, on this function or on the module?
    fn allows(&self, _pass: &str, _module: &Module, _function: Option<GlobalId>) -> bool {
        true
    }

    /// A function pass has run. The module's own bodies are out of it meanwhile. An error stops the run.
    fn after_function(
        &self,
        _pass: &str,
        _module: &Module,
        _function: GlobalId,
        _before: &Body,
        _after: &Body,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Why a function pass left things undone in `before`, which is the body that it was given.
    fn hear_remarks(&self, _pass: &str, _module: &Module, _function: GlobalId, _before: &Body, _remarks: &[Remark]) {}

    fn after_module(&self, _pass: &str, _module: &Module) -> Result<(), String> {
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub verify_each: bool,
    pub time_passes: bool,
    /// A constrained operation that is not `strict` may hand a signalling NaN back unchanged, as a plain one may.
    pub ignores_signalling_nans: bool,
    /// A loop is vectorized only if its hints ask for that.
    pub vectorizes_only_on_request: bool,
    /// `pack-lanes` does not run.
    pub packs_no_lanes: bool,
    pub observer: Option<&'a dyn Observer>,
}

#[derive(Clone, Debug)]
pub enum Error {
    /// The module is valid, but needs something that phinery lacks.
    Unsupported(String),
    /// A fault of phinery's, or an observer's objection.
    Pass { pass: &'static str, function: Option<String>, message: String },
}

impl Error {
    fn in_function(pass: &'static str, module: &Module, id: GlobalId, message: String) -> Self {
        Self::Pass { pass, function: Some(String::from_utf8_lossy(module.name(id)).into_owned()), message }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsupported(message) => f.write_str(message),
            Self::Pass { pass, function: Some(function), message } => {
                write!(f, "pass `{pass}` failed on `@{function}`: {message}")
            }
            Self::Pass { pass, function: None, message } => write!(f, "pass `{pass}` failed: {message}"),
        }
    }
}

impl std::error::Error for Error {}

/// With `time_passes`, the time that each pass took on all threads together, longest first.
pub type Timings = Vec<(&'static str, Duration)>;

struct Driver<'a> {
    pipeline: &'a Pipeline,
    options: Options<'a>,
    nanoseconds: Vec<AtomicU64>,
    /// Only module passes are still to come.
    is_last_stage: bool,
    target: Target,
    floats: Survey,
    /// No function pass has run yet.
    is_first_stage: bool,
}

/// Runs `pipeline` on the current thread pool. After an error the module is of no further use.
pub fn run(module: &mut Module, pipeline: &Pipeline, options: Options<'_>) -> Result<Timings, Error> {
    if pipeline.is_level || pipeline.level == Level::O0 {
        let lowered = catch_panic(|| coroutines::lower(module));
        let fault = |message| Error::Pass { pass: "lower-coroutines", function: None, message };
        lowered.map_err(fault)?.map_err(Error::Unsupported)?;
    }
    if !pipeline.stages.is_empty() {
        control::mark_second_returns(module);
    }
    let has_strict_code = !pipeline.stages.is_empty() && float::prepare(module);
    let floats = Survey::new(module, options.ignores_signalling_nans);
    let mut driver = Driver {
        pipeline,
        options,
        nanoseconds: PASSES.iter().map(|_| AtomicU64::new(0)).collect(),
        is_first_stage: true,
        is_last_stage: false,
        target: Target::of(module),
        floats,
    };

    let references = &mut References::new(module);
    for (position, stage) in pipeline.stages.iter().enumerate() {
        driver.is_last_stage = pipeline.stages[position + 1..].iter().all(|later| matches!(later, Stage::Module(_)));
        if !matches!(stage, Stage::Module(_)) {
            module.cx.settle();
            if has_strict_code {
                driver.floats.infer_uses(module);
            }
        }
        match stage {
            Stage::Module(pass) => driver.run_on_module(module, references, pass)?,
            Stage::Functions(steps) => driver.run_on_functions(module, references, steps)?,
            Stage::BottomUp(steps) => driver.run_bottom_up(module, references, steps)?,
        }
        driver.is_first_stage &= matches!(stage, Stage::Module(_));
        module.settle();
    }
    if has_strict_code {
        float::finish(module);
    }
    let times = driver.nanoseconds.iter().map(|time| Duration::from_nanos(time.load(Ordering::Relaxed)));
    let mut timings: Timings =
        PASSES.iter().map(|pass| pass.name).zip(times).filter(|(_, time)| !time.is_zero()).collect();
    timings.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    Ok(timings)
}

impl Driver<'_> {
    #[inline]
    fn timed<T>(&self, pass: &Pass, work: impl FnOnce() -> T) -> Result<T, String> {
        let start = self.options.time_passes.then(Instant::now);
        let result = catch_panic(work);
        if let Some(start) = start
            && let Some(index) = PASSES.iter().position(|each| each.name == pass.name)
        {
            self.nanoseconds[index].fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }

    fn run_on_module(
        &self,
        module: &mut Module,
        references: &mut References,
        pass: &'static Pass,
    ) -> Result<(), Error> {
        let (Action::Module(action), observer) = (pass.action, self.options.observer) else {
            unreachable!("a module stage has a module pass")
        };
        // Marks that were left on would be believed of a module that has changed since.
        if observer.is_some_and(|observer| !observer.allows(pass.name, module, None)) && pass.name != UNMARK.name {
            return Ok(());
        }
        let outcome = self.timed(pass, || action(module, references)).and_then(|()| {
            if self.options.verify_each {
                phinery_analysis::verify(module).map_err(|error| error.to_string())?;
            }
            observer.map_or(Ok(()), |observer| observer.after_module(pass.name, module))
        });
        outcome.map_err(|message| Error::Pass { pass: pass.name, function: None, message })
    }

    fn run_on_functions(&self, module: &mut Module, references: &mut References, steps: &[Step]) -> Result<(), Error> {
        let ids: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
        let bodies: Vec<_> = ids.into_iter().filter_map(|id| Some((id, module.lend_body(id)?))).collect();
        let shared = &*module;
        let task = |scratch: &mut Scratch, (id, body)| self.run_task(shared, id, body, None, steps, scratch);
        let results: Vec<Result<Done, Error>> = if self.options.observer.is_some() || rayon::current_num_threads() == 1
        {
            let mut scratch = Scratch::default();
            let mut failed = false;
            let results = bodies.into_iter().map(|each| task(&mut scratch, each));
            results.take_while(|result| !std::mem::replace(&mut failed, result.is_err())).collect()
        } else {
            bodies.into_par_iter().map_init(Scratch::default, task).collect()
        };
        results.into_iter().try_for_each(|done| done.map(|done| give_back(module, references, done)))
    }

    fn run_bottom_up(&self, module: &mut Module, references: &mut References, steps: &[Step]) -> Result<(), Error> {
        let schedule = Schedule::new(module, references);
        let bodies: Vec<_> = schedule.order.iter().map(|&id| Mutex::new(module.lend_body(id))).collect();
        let next = AtomicUsize::new(0);
        let errors = Mutex::new(Vec::new());
        let shared = &*module;
        let work = || {
            let mut scratch = Scratch::default();
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(body) =
                    bodies.get(position).and_then(|body| body.lock().unwrap_or_else(PoisonError::into_inner).take())
                else {
                    break;
                };
                let finished = Finished { schedule: &schedule, position };
                let result = self.run_task(shared, schedule.order[position], body, Some(finished), steps, &mut scratch);
                let done = result.map_err(|error| {
                    errors.lock().unwrap_or_else(PoisonError::into_inner).push((position, error));
                    next.store(bodies.len(), Ordering::Relaxed);
                });
                schedule.results[position].get_or_init(|| done.ok());
            }
        };
        if self.options.observer.is_some() {
            work()
        } else {
            drop(rayon::broadcast(|_| work()))
        }
        let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, error)) = errors.into_iter().min_by_key(|&(position, _)| position) {
            return Err(error);
        }
        schedule
            .results
            .into_iter()
            .filter_map(|result| result.into_inner()?)
            .for_each(|done| give_back(module, references, done));
        // The bodies that have not come back were inlined at their last calls.
        module.retain_globals(|_, global| {
            !global.as_function().is_some_and(|function| matches!(function.definition, Definition::Lent))
        });
        Ok(())
    }

    /// No panic leaves a task, since other threads may be waiting for its result.
    fn run_task(
        &self,
        module: &Module,
        id: GlobalId,
        body: Box<Body>,
        finished: Option<Finished<'_>>,
        steps: &[Step],
        scratch: &mut Scratch,
    ) -> Result<Done, Error> {
        catch_panic(|| self.optimize(module, id, body, finished, steps, scratch))
            .unwrap_or_else(|message| Err(Error::in_function("driver", module, id, message)))
    }

    fn optimize(
        &self,
        module: &Module,
        id: GlobalId,
        mut body: Box<Body>,
        finished: Option<Finished<'_>>,
        steps: &[Step],
        scratch: &mut Scratch,
    ) -> Result<Done, Error> {
        let program = Program { module, inferred: finished.as_ref().map(|finished| finished as _) };
        let remarks = std::cell::RefCell::default();
        let mut unit = Unit::new(program, &self.target, id, &mut body, self.pipeline.level, scratch);
        unit.finished = finished;
        unit.floats = &self.floats;
        unit.is_level = self.pipeline.is_level;
        unit.vectorizes_only_on_request = self.options.vectorizes_only_on_request;
        unit.packs_no_lanes = self.options.packs_no_lanes;
        unit.remarks = Remarks(self.options.observer.and(Some(&remarks)));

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
        self.run_steps(&mut unit, steps, is_exempt)?;
        hints::release(unit.cx(), unit.body, &mut unit.analyses);
        if self.is_last_stage {
            scopes::drop_own_scopes(unit.cx(), unit.body);
        }
        let attrs = unit.attrs;
        let personality = unit.personality;

        let may_be_inlined =
            finished.is_some_and(|finished| finished.is_forced(id) || !is_exempt && inlines_freely(steps));
        if may_be_inlined || !is_exempt && self.pipeline.is_level {
            cfg::lay_out(&mut unit);
            // A dense body is quicker for the stages that follow, and the inliner relies on the order.
            if !self.is_last_stage || may_be_inlined {
                unit.body.compact();
            }
        }
        let mentions = (!unit.is_merging).then(|| Mentions::of(&module.cx, unit.body));
        let summary = may_be_inlined.then(|| unit.summary());
        Ok(Done { id, body: Mutex::new(Some(body.into())), attrs, personality, summary, mentions })
    }

    fn run_steps(&self, unit: &mut Unit<'_>, steps: &[Step], is_exempt: bool) -> Result<(), Error> {
        for &step in steps {
            let (pass, then, rounds) = match step {
                Step::Run { pass, then, rounds }
                    if (pass.traits.contains(Traits::REQUIRED) || !is_exempt) && !self.pipeline.leaves_out(pass) =>
                {
                    (pass, then, rounds)
                }
                Step::Only(when, steps) if when.holds(unit) => {
                    self.run_steps(unit, steps, is_exempt)?;
                    continue;
                }
                _ => continue,
            };
            for _ in 0..rounds {
                match self.run_pass(unit, pass) {
                    Ok(true) => {
                        if pass.traits.contains(Traits::BRINGS_LOOPS) && !is_exempt {
                            hints::anchor(unit.cx(), unit.body, &mut unit.analyses);
                        }
                        self.run_steps(unit, then, is_exempt)?;
                    }
                    Ok(false) => break,
                    Err(message) => return Err(Error::in_function(pass.name, unit.program.module, unit.id, message)),
                }
            }
        }
        Ok(())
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

fn give_back(module: &mut Module, references: &mut References, mut done: Done) {
    let Some(body) = done.take_body() else { return };
    module.set_body(done.id, body);
    references.set(done.id, done.mentions);
    if let Some(function) = module.global_mut(done.id).as_function_mut() {
        function.attrs = done.attrs;
        function.personality = done.personality;
    }
}

#[test]
fn a_panic_names_its_pass_and_its_function() {
    const BROKEN: Pass =
        Pass { name: "broken", summary: "", action: Action::BottomUp(|_| panic!("oops")), traits: Traits::empty() };
    let mut module = phinery_text::parse(b"define void @f() { ret void }").unwrap();
    let stages = vec![Stage::BottomUp(vec![Step::Run { pass: &BROKEN, then: &[], rounds: 1 }])];
    let error = run(&mut module, &Pipeline { stages, ..Pipeline::parse("").unwrap() }, Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "pass `broken` failed on `@f`: oops");
}
