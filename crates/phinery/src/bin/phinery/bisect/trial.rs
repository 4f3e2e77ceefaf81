//! What one trial of `phinery bisect` asks of each compilation within it, and what those report.
//!
//! A variable names the trial's plan: a file with a line for each module that phinery is to compile. The lists are beside it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use phinery_ir::{GlobalId, Module};
use phinery_opt::{Level, Observer, Options, Pipeline};

use super::split;
use crate::archive::Member;
use crate::backend::{Backend, Lack};
use crate::failure::{Failure, Outcome};
use crate::temporary;

pub const SETTING: &str = "PHINERY_BISECT";
/// Why LLVM compiles a module, as the start of a note.
pub const CAUSE: &str = "a trial of `phinery bisect` is under way";

/// How much of a module phinery compiles. LLVM does the rest.
#[derive(Clone, Copy)]
pub enum Treatment {
    /// It runs this many passes, and generates no code.
    Passes(usize),
    /// It runs all passes, and generates the code of this many functions.
    Functions(usize),
}

/// What a trial's plan gives phinery of one module.
pub enum Share {
    Nothing,
    Part(Treatment),
    /// It is compiled as it is outside a trial.
    All,
}

#[derive(Clone, Copy, Debug)]
pub enum List {
    Files,
    Steps,
    Functions,
}

impl List {
    fn path(self, directory: &Path) -> PathBuf {
        directory.join(format!("{self:?}"))
    }

    pub fn read(self, directory: &Path) -> Vec<String> {
        fs::read_to_string(self.path(directory)).unwrap_or_default().lines().map(String::from).collect()
    }
}

/// Returns the variable's value, which differs for each trial.
pub fn prepare(directory: &Path, number: usize, files: &[String], last: Option<Treatment>) -> io::Result<PathBuf> {
    let line = |(index, file)| match last.filter(|_| index + 1 == files.len()) {
        None => format!("all 0 {file}\n"),
        Some(Treatment::Passes(count)) => format!("passes {count} {file}\n"),
        Some(Treatment::Functions(count)) => format!("functions {count} {file}\n"),
    };
    let plan = std::path::absolute(directory.join(format!("plan-{number}")))?;
    fs::write(&plan, files.iter().enumerate().map(line).collect::<String>()).map(|()| plan)
}

pub struct Trial {
    plan: PathBuf,
}

impl Trial {
    pub fn current() -> Option<Self> {
        std::env::var_os(SETTING).map(|plan| Self { plan: plan.into() })
    }

    /// The module's object, made as the plan says.
    pub fn compile(&self, backend: &Backend<'_>, mut module: Module) -> Outcome<Result<Vec<u8>, Lack>> {
        let treatment = match self.share_of(&module)? {
            Share::Nothing => return by_llvm(backend, &module).map(Ok),
            Share::Part(treatment) => treatment,
            Share::All => return backend.compile_whole(module),
        };
        self.optimize(&mut module, backend.level, Options::default(), treatment)?;
        match treatment {
            Treatment::Passes(_) => by_llvm(backend, &module).map(Ok),
            Treatment::Functions(count) => self.generate(backend, &module, count).map(Ok),
        }
    }

    /// It also adds the module to the list of files.
    pub fn share_of(&self, module: &Module) -> Outcome<Share> {
        let name = stable_name(module);
        self.report(List::Files, [name.clone()])?;
        let plan = fs::read_to_string(&self.plan).map_err(temporary::cannot_use)?;
        let mut lines = plan.lines().map(|line| line.splitn(3, ' ').collect::<Vec<_>>());
        let share = match lines.find(|words| words.last() == Some(&&*name)).as_deref() {
            Some(["passes", count, _]) => Share::Part(Treatment::Passes(count.parse().unwrap_or(0))),
            Some(["functions", count, _]) => Share::Part(Treatment::Functions(count.parse().unwrap_or(0))),
            Some(_) => Share::All,
            None => Share::Nothing,
        };
        Ok(share)
    }

    /// Runs the passes that the treatment allows.
    pub fn optimize(
        &self,
        module: &mut Module,
        level: Level,
        options: Options<'_>,
        treatment: Treatment,
    ) -> Outcome<()> {
        let passes = match treatment {
            Treatment::Passes(count) => count,
            Treatment::Functions(_) => usize::MAX,
        };
        let limit = Limit { passes, steps: Mutex::default() };
        let outcome =
            phinery_opt::run(module, &Pipeline::for_level(level), Options { observer: Some(&limit), ..options });
        // A pass that has stopped the run may be the one to find.
        self.report(List::Steps, limit.steps.into_inner().unwrap_or_else(PoisonError::into_inner))?;
        outcome.map(drop).map_err(Failure::new)
    }

    /// The object of an optimized module, with phinery's code for `count` functions.
    pub fn generate(&self, backend: &Backend<'_>, module: &Module, count: usize) -> Outcome<Vec<u8>> {
        let movable = split::movable_functions(module);
        self.report(List::Functions, movable.iter().map(|&id| module.name(id).escape_ascii().to_string()))?;
        let parts = split::split(module, &movable[..count.min(movable.len())]);
        let own = backend.generate(&parts.chosen)?.map_err(Failure::new)?;
        split::join([own, by_llvm(backend, &parts.rest)?], &parts.locals)
    }

    /// Many compilations add to the list of files at once, so each does it in one write. The other lists are one module's.
    fn report(&self, list: List, lines: impl IntoIterator<Item = String>) -> Outcome<()> {
        let is_shared = matches!(list, List::Files);
        let path = list.path(self.plan.parent().unwrap_or(Path::new("")));
        let file = File::options().create(true).write(true).append(is_shared).truncate(!is_shared).open(path);
        let text: String = lines.into_iter().map(|line| line + "\n").collect();
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(temporary::cannot_use)
    }
}

fn by_llvm(backend: &Backend<'_>, module: &Module) -> Outcome<Vec<u8>> {
    backend.llvm.take_over(&Member { name: source_of(module), bytes: phinery_bitcode::encode(module) }, CAUSE)
}

/// A build may compile one source several times with other macros, so a digest of the functions follows it. That leaves
/// out their order and all constants, which may change from one build to the next, as `__TIME__` does.
fn stable_name(module: &Module) -> String {
    let mut digest = 0_u64;
    for (id, body) in module.bodies() {
        let mut hasher = DefaultHasher::new();
        (module.name(id), body.all_insts().count()).hash(&mut hasher);
        digest ^= hasher.finish();
    }
    format!("{} {digest:x}", source_of(module))
}

/// A name from the list of files, as the user knows it.
pub fn without_digest(name: &str) -> &str {
    name.rsplit_once(' ').map_or(name, |(source, _)| source)
}

/// Objects may lie in temporary directories, so a module goes by its source, or in Rust by its crate's unit.
fn source_of(module: &Module) -> String {
    let source = String::from_utf8_lossy(module.source_filename.as_deref().unwrap_or_default());
    let path = Path::new(&*source).canonicalize().unwrap_or_else(|_| PathBuf::from(&*source));
    path.display().to_string().replace('\n', " ")
}

struct Limit {
    passes: usize,
    steps: Mutex<Vec<String>>,
}

impl Observer for Limit {
    fn allows(&self, pass: &str, module: &Module, function: Option<GlobalId>) -> bool {
        let mut steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        let subject = function.map_or("all of them".into(), |id| module.name(id).escape_ascii().to_string());
        steps.push(format!("{pass} {subject}"));
        steps.len() <= self.passes
    }
}
