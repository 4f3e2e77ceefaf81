//! What one trial of `phinery bisect` asks of each compilation within it, and what those report.
//!
//! A variable names the trial's plan: a file with a line for each module that phinery is to compile. The lists are beside it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use phinery_ir::{GlobalId, Module};
use phinery_opt::{Observer, Options, Pipeline};

use super::split;
use crate::archive::Member;
use crate::backend::{Backend, Lack};
use crate::failure::{Failure, Outcome};
use crate::temporary;

pub const SETTING: &str = "PHINERY_BISECT";

/// How much of a module phinery compiles. LLVM does the rest.
#[derive(Clone, Copy)]
pub enum Treatment {
    /// It runs this many passes, and generates no code.
    Passes(usize),
    /// It runs all passes, and generates the code of this many functions.
    Functions(usize),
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
        let name = stable_name(&module);
        self.report(List::Files, [name.clone()])?;
        let plan = fs::read_to_string(&self.plan).map_err(temporary::cannot_use)?;
        let mut lines = plan.lines().map(|line| line.splitn(3, ' ').collect::<Vec<_>>());
        let by_llvm = |module: &Module| {
            let member = Member { name: name.clone(), bytes: phinery_bitcode::encode(module) };
            backend.llvm.take_over(&member, "a trial of `phinery bisect` is under way")
        };
        let (passes, functions) = match lines.find(|words| words.last() == Some(&&*name)).as_deref() {
            Some(["passes", count, _]) => (count.parse().unwrap_or(0), None),
            Some(["functions", count, _]) => (usize::MAX, count.parse::<usize>().ok()),
            Some(_) => return backend.compile_whole(module),
            None => return by_llvm(&module).map(Ok),
        };
        let limit = Limit { passes, steps: Mutex::default() };
        let options = Options { observer: Some(&limit), ..Options::default() };
        phinery_opt::run(&mut module, &Pipeline::for_level(backend.level), options).map_err(Failure::new)?;
        self.report(List::Steps, limit.steps.into_inner().unwrap_or_else(PoisonError::into_inner))?;
        let Some(count) = functions else { return by_llvm(&module).map(Ok) };

        let movable = split::movable_functions(&module);
        self.report(List::Functions, movable.iter().map(|&id| module.name(id).escape_ascii().to_string()))?;
        let parts = split::split(&module, &movable[..count.min(movable.len())]);
        let own = backend.generate(&parts.chosen)?.map_err(Failure::new)?;
        split::join([own, by_llvm(&parts.rest)?], &parts.locals).map(Ok)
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

/// Objects may lie in temporary directories, so a module goes by its source, or in Rust by its crate's unit.
fn stable_name(module: &Module) -> String {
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
