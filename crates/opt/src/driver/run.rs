//! Runs the stages of a pipeline, and shares their functions among the threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use phinery_analysis::Target;
use phinery_ir::{Definition, GlobalId, Module, catch_panic};
use rayon::prelude::*;

use super::batch::{Driver, Task};
use super::catalog::{Action, PASSES, Pass, UNMARK};
use super::error::Error;
use super::options::Options;
use super::pipeline::Pipeline;
use super::steps::{Stage, Step};
use crate::owners::control;
use crate::owners::environment::Survey;
use crate::passes::{coroutines, float};
use crate::tools::References;
use crate::unit::{Done, Level, Room, Schedule, Scratch};

/// With `time_passes`, the time that each pass took on all threads together, longest first.
pub type Timings = Vec<(&'static str, Duration)>;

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
    Ok(driver.timings())
}

impl Driver<'_> {
    fn timings(&self) -> Timings {
        let times = self.nanoseconds.iter().map(|time| Duration::from_nanos(time.load(Ordering::Relaxed)));
        let mut timings: Timings =
            PASSES.iter().map(|pass| pass.name).zip(times).filter(|(_, time)| !time.is_zero()).collect();
        timings.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        timings
    }

    fn run_on_module(
        &self,
        module: &mut Module,
        references: &mut References,
        pass: &'static Pass,
    ) -> Result<(), Error> {
        let Action::Module(action) = pass.action else { unreachable!("a module stage has a module pass") };
        let observer = self.options.observer;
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
        let mut batches: Vec<Vec<Task<'_>>> = Vec::new();
        let mut room = Room::NONE;
        for id in ids {
            let Some(body) = module.lend_body(id) else { continue };
            if room.starts_anew(body.inst_count()) || self.options.observer.is_some() {
                batches.push(Vec::new());
            }
            batches.last_mut().expect("a batch has begun").push(Task { id, body, finished: None });
        }
        let shared = &*module;
        let run = |scratch: &mut Box<Scratch>, batch| self.run_batch(shared, batch, steps, scratch);
        let results: Vec<_> = if self.options.observer.is_some() || rayon::current_num_threads() == 1 {
            let mut scratch = Box::default();
            let mut failed = false;
            let results = batches.into_iter().map(|batch| run(&mut scratch, batch));
            results.take_while(|result| !std::mem::replace(&mut failed, result.is_err())).collect()
        } else {
            batches.into_par_iter().with_max_len(1).map_init(Box::default, run).collect()
        };
        for batch in results {
            batch?.into_iter().for_each(|done| give_back(module, references, done));
        }
        Ok(())
    }

    fn run_bottom_up(&self, module: &mut Module, references: &mut References, steps: &[Step]) -> Result<(), Error> {
        let schedule = Schedule::new(module, references);
        let mut task_at = |position| {
            let id = schedule.order[position];
            let body = module.lend_body(id).expect("each function in the line has a body");
            Task { id, body, finished: Some(schedule.finished_before(position)) }
        };
        // Another thread would wait for the whole batch, when it needs one callee. What each function sees stays the same.
        let is_one_by_one = self.options.observer.is_some() || rayon::current_num_threads() > 1;
        let mut batches: Vec<(Range<usize>, Vec<Task<'_>>)> = Vec::new();
        for positions in schedule.batches() {
            let length = if is_one_by_one { 1 } else { positions.len() };
            for start in positions.step_by(length) {
                batches.push((start..start + length, (start..start + length).map(&mut task_at).collect()));
            }
        }
        let pending = Mutex::new(batches.into_iter());
        let take_next = || lock(&pending).next();
        let errors = Mutex::new(Vec::new());
        let shared = &*module;
        let work = || {
            let mut scratch = Box::default();
            while let Some((positions, batch)) = take_next() {
                let result = self.run_batch(shared, batch, steps, &mut scratch).map_err(|error| {
                    lock(&errors).push((positions.start, error));
                    *lock(&pending) = Vec::new().into_iter();
                });
                // Even a batch that has failed fills its slots, since other threads may be waiting for them.
                let mut done = result.into_iter().flatten();
                for slot in &schedule.results[positions] {
                    slot.get_or_init(|| done.next());
                }
            }
        };
        if self.options.observer.is_some() {
            work()
        } else {
            drop(rayon::broadcast(|_| work()))
        }
        drop(pending);
        let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        // The first in the line is the one that a single thread would have met.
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
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
    use super::catalog::Traits;

    const BROKEN: Pass = Pass {
        name: "broken",
        summary: "",
        action: Action::BottomUp(|unit| if unit.body.args().len() == 1 { panic!("oops") } else { false }),
        traits: Traits::empty(),
    };
    // The first two share a batch, and the last waits for it.
    let text = b"define void @e() { ret void }
        define void @f(i8 %x) { ret void }
        define void @g() { call void @e() ret void }";
    let mut module = phinery_text::parse(text).unwrap();
    let stages = vec![Stage::BottomUp(vec![Step::Run { pass: &BROKEN, then: &[], rounds: 1 }])];
    let error = run(&mut module, &Pipeline { stages, ..Pipeline::parse("").unwrap() }, Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "pass `broken` failed on `@f`: oops");
}
