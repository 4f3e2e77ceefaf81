//! Running passes: phinery's, and the caller's own.

use phinery_opt::Request;

use crate::{Builder, Error, ErrorKind, Global, Module, Result};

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

enum Stage<'p> {
    Builtin(phinery_opt::Pipeline),
    StripDebugInfo,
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

    /// Appends passes by phinery's names or LLVM's, as `phinery opt -passes=` takes them. Those that print are refused.
    pub fn passes(mut self, names: &str) -> Result<Self> {
        for request in phinery_opt::parse_requests(names).map_err(|error| Error::new(ErrorKind::NotFound, error))? {
            self.stages.push(match request {
                Request::Run(pipeline) => Stage::Builtin(pipeline),
                Request::StripDebugInfo => Stage::StripDebugInfo,
                Request::Print(_) => return Err(Error::new(ErrorKind::Unsupported, "the library prints no analysis")),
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

    /// Runs the passes in order. Phinery's own use the threads of the current `rayon` pool, and give the same result on any
    /// number of them. After an error, the module has the changes made until then, but an
    /// [internal](ErrorKind::Internal) one leaves it empty.
    pub fn run(&mut self, module: &mut Module) -> Result<()> {
        for stage in &mut self.stages {
            match stage {
                Stage::Builtin(pipeline) => run_builtin(pipeline, self.options, module)?,
                Stage::StripDebugInfo => _ = module.inner.strip_debug_info(),
                Stage::Custom { name, pass } => {
                    for function in module.functions().map(|function| function.global()).collect::<Vec<Global>>() {
                        module.edit(function, &mut **pass).map_err(|error| {
                            Error::new(
                                ErrorKind::Pass,
                                format!("pass `{name}` failed on `@{}`: {error}", module.name(function)),
                            )
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn run_builtin(pipeline: &phinery_opt::Pipeline, options: phinery_opt::Options, module: &mut Module) -> Result<()> {
    phinery_opt::run(&mut module.inner, pipeline, options).map(drop).map_err(|error| match error {
        phinery_opt::Error::Unsupported(_) => Error::new(ErrorKind::Unsupported, error),
        phinery_opt::Error::Pass { .. } => {
            // Some bodies are lost and some half changed, and a module must be valid.
            *module = Module::new();
            Error::new(ErrorKind::Internal, error)
        }
    })
}

impl Module {
    /// Runs the passes of a level.
    pub fn optimize(&mut self, level: Level) -> Result<()> {
        Pipeline::new().level(level).run(self)
    }
}
