//! Running passes: phinery's, and the caller's own.

use std::time::Duration;

use phinery_opt::Request;

use crate::observer::Relay;
use crate::{Builder, Error, ErrorKind, Global, Module, Observer, Result};

/// How hard to optimize, and for what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Only what the program demands: `alwaysinline`.
    O0,
    /// Leaves out the passes that take the most time or copy code.
    O1,
    /// The usual choice.
    O2,
    /// For speed, at some cost in size.
    O3,
    /// For size, at little cost in speed.
    Os,
    /// For size above all.
    Oz,
}

type FunctionPass<'p> = dyn FnMut(&mut Builder) -> Result<()> + 'p;
type Reporter<'p> = dyn FnMut(&str, &Module) + 'p;

enum Stage<'p> {
    Builtin(phinery_opt::Pipeline),
    StripDebugInfo,
    Report(&'static str),
    Custom { name: String, pass: Box<FunctionPass<'p>> },
}

/// A list of passes, which can be run on any number of modules.
///
/// ```
/// use phinery::{Level, Module, Pipeline};
///
/// let mut module = Module::parse("fn f(x) { start { y ← x + 0 } [ret y] }")?;
/// let mut sizes = Vec::new();
/// Pipeline::new()
///     .level(Level::O1)
///     .custom("measure", |builder| {
///         sizes.push(builder.function().all_insts().count());
///         Ok(())
///     })
///     .run(&mut module)?;
/// assert_eq!(sizes, [1]);
/// # Ok::<(), phinery::Error>(())
/// ```
#[derive(Default)]
#[must_use = "a pipeline does nothing until it is run"]
pub struct Pipeline<'p> {
    stages: Vec<Stage<'p>>,
    options: phinery_opt::Options<'static>,
    observer: Option<&'p dyn Observer>,
    reporter: Option<Box<Reporter<'p>>>,
    times: Vec<(&'static str, Duration)>,
}

impl<'p> Pipeline<'p> {
    /// A pipeline with no passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends all the passes of a level.
    pub fn level(mut self, level: Level) -> Self {
        self.stages.push(Stage::Builtin(phinery_opt::Pipeline::for_level(match level {
            Level::O0 => phinery_opt::Level::O0,
            Level::O1 => phinery_opt::Level::O1,
            Level::O2 => phinery_opt::Level::O2,
            Level::O3 => phinery_opt::Level::O3,
            Level::Os => phinery_opt::Level::Os,
            Level::Oz => phinery_opt::Level::Oz,
        })));
        self
    }

    /// Appends passes by phinery's names or LLVM's, as `phinery opt -passes=` takes them. Those that print an
    /// analysis need a [`reporter`](Self::reporter) first.
    pub fn passes(mut self, names: &str) -> Result<Self> {
        for request in phinery_opt::parse_requests(names).map_err(|error| Error::new(ErrorKind::NotFound, error))? {
            self.stages.push(match request {
                Request::Run(pipeline) => Stage::Builtin(pipeline),
                Request::StripDebugInfo => Stage::StripDebugInfo,
                Request::Print(analysis) if self.reporter.is_some() => Stage::Report(analysis),
                Request::Print(_) => return Err(Error::new(ErrorKind::Unsupported, "the pipeline has no reporter")),
            });
        }
        Ok(self)
    }

    /// Appends a pass of your own. It gets each function that has a body in turn, as in [`Module::edit`].
    pub fn custom(mut self, name: &str, pass: impl FnMut(&mut Builder) -> Result<()> + 'p) -> Self {
        self.stages.push(Stage::Custom { name: name.into(), pass: Box::new(pass) });
        self
    }

    /// Lets a constrained floating-point operation that is not `fpexcept.strict` hand a signalling NaN back unchanged,
    /// as `phinery opt --snan=ignore` does.
    pub fn ignore_signalling_nans(mut self) -> Self {
        self.options.ignores_signalling_nans = true;
        self
    }

    /// Has the verifier check each function after each of phinery's passes.
    pub fn verify_each(mut self) -> Self {
        self.options.verify_each = true;
        self
    }

    /// Has the time of each of phinery's passes taken, for [`times`](Self::times).
    pub fn time_passes(mut self) -> Self {
        self.options.time_passes = true;
        self
    }

    /// Lets `observer` watch phinery's passes, which then take the functions one at a time, in a fixed order.
    pub fn observer(mut self, observer: &'p dyn Observer) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Has `report` called for a name such as `print<loops>`, with what `phinery analyze` calls that analysis.
    pub fn reporter(mut self, report: impl FnMut(&str, &Module) + 'p) -> Self {
        self.reporter = Some(Box::new(report));
        self
    }

    /// How long each pass has taken, in all runs and on all threads together, longest first.
    pub fn times(&self) -> &[(&'static str, Duration)] {
        &self.times
    }

    /// Phinery's passes, each with a line on what it does.
    pub fn catalog() -> impl Iterator<Item = (&'static str, &'static str)> {
        phinery_opt::PASSES.iter().map(|pass| (pass.name, pass.summary))
    }

    /// LLVM's names for passes, each with those of phinery's that it stands for, with commas between.
    pub fn aliases() -> impl Iterator<Item = (&'static str, &'static str)> {
        phinery_opt::ALIASES.iter().copied()
    }

    /// The passes that one name stands for, likewise.
    pub fn passes_named(name: &str) -> Result<&'static str> {
        phinery_opt::passes_named(name).map_err(|error| Error::new(ErrorKind::NotFound, error))
    }

    /// Runs the passes in order. Phinery's own use the threads of the current `rayon` pool, and give the same result on any
    /// number of them. After an error of a custom pass, the module has the changes made until then.
    /// One within phinery's own passes leaves it empty.
    pub fn run(&mut self, module: &mut Module) -> Result<()> {
        if !module.open.is_empty() {
            return Err(Error::invalid("passes cannot run while a function of the module is being built"));
        }
        for stage in &mut self.stages {
            match stage {
                Stage::Builtin(pipeline) => {
                    let times = run_builtin(pipeline, self.options, self.observer, module)?;
                    add_times(&mut self.times, times);
                }
                Stage::Report(analysis) => self.reporter.iter_mut().for_each(|report| report(analysis, module)),
                Stage::StripDebugInfo => _ = module.inner.strip_debug_info(),
                Stage::Custom { name, pass } => run_custom(name, &mut **pass, module)?,
            }
        }
        Ok(())
    }
}

fn run_custom(name: &str, pass: &mut FunctionPass<'_>, module: &mut Module) -> Result<()> {
    let functions: Vec<Global> = module.functions().map(|function| function.global()).collect();
    for function in functions {
        if let Err(error) = module.edit(function, &mut *pass) {
            let function = module.name(function);
            return Err(Error::new(ErrorKind::Pass, format!("pass `{name}` failed on `@{function}`: {error}")));
        }
    }
    Ok(())
}

fn run_builtin(
    pipeline: &phinery_opt::Pipeline,
    options: phinery_opt::Options,
    observer: Option<&dyn Observer>,
    module: &mut Module,
) -> Result<phinery_opt::Timings> {
    module.start_epoch();
    let relay = observer.map(|observer| Relay::new(observer, module.owner));
    let options = phinery_opt::Options { observer: relay.as_ref().map(|relay| relay as _), ..options };
    phinery_opt::run(&mut module.inner, pipeline, options).map_err(|error| {
        // Some bodies are lost and some half changed, and a module must be valid.
        *module = Module::new();
        match error {
            phinery_opt::Error::Unsupported(_) => Error::new(ErrorKind::Unsupported, error),
            _ if relay.is_some_and(|relay| relay.has_objected()) => Error::new(ErrorKind::Pass, error),
            _ => Error::new(ErrorKind::Internal, error),
        }
    })
}

fn add_times(totals: &mut Vec<(&'static str, Duration)>, times: phinery_opt::Timings) {
    for (pass, time) in times {
        match totals.iter_mut().find(|(known, _)| *known == pass) {
            Some((_, total)) => *total += time,
            None => totals.push((pass, time)),
        }
    }
    totals.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
}

impl Module {
    /// Runs the passes of a level.
    pub fn optimize(&mut self, level: Level) -> Result<()> {
        Pipeline::new().level(level).run(self)
    }
}
