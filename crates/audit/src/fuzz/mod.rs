//! `cargo xtask fuzz`: runs random programs before and after optimization, and shrinks those that change.
//!
//! The interpreter is the judge, so a run with undefined behaviour is seen and set aside, and a result
//! that was poison may become anything. A strict floating-point program is also run on the processor.

mod generate;
mod shrink;
mod strict;

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::{fmt, fs};

use phinery_ir::Module;
use phinery_opt::{Level, Options, PASSES, Pipeline};
use phinery_semantics::interpreter::{Ending, Interpreter, Outcome, Scalar};

/// Where the programs that fail are left.
pub const FAILURES: &str = "target/fuzz";
/// A program that takes longer than this before optimization is set aside.
const STEP_LIMIT: u64 = 3_000_000;
/// The sets of arguments that a generated function gets.
const INPUTS: [[i64; 3]; 4] = [[0, 1, 2], [7, -1, 100], [-128, 255, 3], [0x7fff_ffff, 5, -9]];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Source {
    /// Functions with flags, poison, memory, calls, exceptions and unstructured control flow
    Own,
    /// C programs from Csmith, compiled by clang
    Csmith,
    /// Constrained floating point, with changes of the rounding mode and reads of the flags
    Strict,
}

/// A level, or a list of passes.
#[derive(Clone)]
enum Recipe {
    Level(Level),
    Passes(String),
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Recipe::Level(level) => write!(f, "-{level:?}"),
            Recipe::Passes(passes) => write!(f, "-passes={passes}"),
        }
    }
}

/// Every level, and each pass both alone and on code that is in SSA form.
fn recipes() -> Vec<Recipe> {
    let levels = [Level::O2, Level::O1, Level::O3, Level::Os].map(Recipe::Level);
    let passes = PASSES.iter().flat_map(|pass| [pass.name.into(), format!("sroa,{}", pass.name)]);
    levels.into_iter().chain(passes.chain(["quick".into()]).map(Recipe::Passes)).collect()
}

fn read(text: &str) -> Option<Module> {
    phinery_text::parse(text.as_bytes()).ok().filter(|module| phinery_analysis::verify(module).is_ok())
}

/// What `@test` does on each input, or else what `main` does.
fn behaviour(module: &Module, step_limit: u64) -> Vec<Outcome> {
    let interpreter = || Interpreter::new(module).step_limit(step_limit);
    let defined = |name| module.find(name).filter(|&id| module.body(id).is_some());
    match defined("test") {
        Some(test) => INPUTS
            .map(|input| interpreter().call(test, &input.map(|number| Scalar::new(phinery_ir::Type::I32, number))))
            .into(),
        None => defined("main").map(|main| interpreter().run_main(main, &[b"program"])).into_iter().collect(),
    }
}

fn difference(before: &Outcome, after: &Outcome) -> Option<String> {
    let refines =
        |old: &[Scalar], new: &[Scalar]| old.iter().zip(new).all(|(old, new)| old.bits.is_none() || old == new);
    match (before.ending.as_ref().ok()?, &after.ending) {
        (_, Err(fault)) => Some(fault.to_string()),
        _ if before.output != after.output => Some("the output changes".into()),
        (Ending::Returned { value: old, .. }, Ok(Ending::Returned { value: new, .. })) if refines(old, new) => None,
        (old, Ok(new)) => (old != new).then(|| "the result changes".into()),
    }
}

/// What goes wrong when the program, which behaves as `before`, is optimized.
fn fault(text: &str, before: &[Outcome], recipe: &Recipe) -> Option<String> {
    let mut module = read(text)?;
    let pipeline = match recipe {
        Recipe::Level(level) => Pipeline::for_level(*level),
        Recipe::Passes(passes) => Pipeline::parse(passes).expect("the passes come from the table"),
    };
    if let Err(error) = phinery_opt::run(&mut module, &pipeline, Options { verify_each: true, ..Options::default() }) {
        return Some(error.to_string());
    }
    before.iter().zip(behaviour(&module, 10 * STEP_LIMIT)).find_map(|(before, after)| difference(before, &after))
}

fn output_of(command: &mut Command) -> Result<Vec<u8>, Box<dyn Error>> {
    let output =
        command.output().map_err(|error| format!("cannot run {command:?}: {error}; `cargo xtask test` installs it"))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into())
    }
}

fn csmith(seed: u64) -> Result<String, Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    // Reading another member of a union than was written may see `undef`, which the interpreter takes as zero.
    output_of(
        Command::new("csmith")
            .args(["--no-unions", "--seed", &seed.to_string(), "-o", "program.c"])
            .current_dir(&directory),
    )?;
    let flags = [
        "-w",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
        "-I/usr/include/csmith",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
        "program.c",
    ];
    Ok(String::from_utf8(output_of(Command::new("clang-22").args(flags).current_dir(&directory))?)?)
}

/// Does the program, compiled as it is or after `-O2`, print anything but what the interpreter saw?
fn differs_on_the_processor(text: &str, interpreted: &Outcome) -> Result<Option<&'static str>, Box<dyn Error>> {
    let (directory, mut module) = (tempfile::tempdir()?, read(text).ok_or("the program is invalid")?);
    phinery_opt::run(&mut module, &Pipeline::for_level(Level::O2), Options::default())?;
    let builds = [
        (text.into(), "-O0", "the interpreter and the processor disagree"),
        (phinery_text::print(&module), "-O2", "after -O2, the compiled program prints something else"),
    ];
    for (source, level, complaint) in builds {
        fs::write(directory.path().join("program.ll"), source)?;
        let flags = ["-w", level, "-Xclang", "-disable-llvm-passes", "program.ll", "-lm", "-o", "program"];
        output_of(Command::new("clang-22").args(flags).current_dir(&directory))?;
        if output_of(&mut Command::new(directory.path().join("program")))? != interpreted.output {
            return Ok(Some(complaint));
        }
    }
    Ok(None)
}

/// What a round of fuzzing found.
#[derive(Default)]
pub struct Report {
    /// The runs that ended properly before optimization, and so could be compared.
    pub compared: usize,
    pub failures: Vec<String>,
}

/// Tries the program of each seed. One that fails is shrunk and written into `directory`.
pub fn run(source: Source, seeds: Range<u64>, directory: &Path) -> Result<Report, Box<dyn Error>> {
    let (recipes, mut report) = (recipes(), Report::default());
    for seed in seeds {
        let text = match source {
            Source::Own => generate::program(seed),
            Source::Csmith => csmith(seed)?,
            Source::Strict => strict::program(seed),
        };
        let before = behaviour(
            &read(&text).ok_or_else(|| format!("the program of seed {seed} is invalid:\n{text}"))?,
            STEP_LIMIT,
        );
        let compared = before.iter().filter(|outcome| outcome.ending.is_ok()).count();
        report.compared += compared;
        if source == Source::Strict
            && let Some(message) = differs_on_the_processor(&text, &before[0])?
        {
            let path = directory.join(format!("seed-{seed}.ll"));
            fs::create_dir_all(directory)?;
            fs::write(&path, &text)?;
            eprintln!("{}", report.failures.push_mut(format!("seed {seed}: {message}; see {}", path.display())));
        }
        // The other programs are long, so each gets one level and a few passes that vary with the seed.
        let is_tried = |index: usize| {
            source == Source::Own || index == 0 || compared > 0 && (index as u64 + seed).is_multiple_of(16)
        };
        let mut tried = recipes.iter().enumerate().filter(|&(index, _)| is_tried(index));
        let Some((recipe, message)) = tried.find_map(|(_, recipe)| Some((recipe, fault(&text, &before, recipe)?)))
        else {
            continue;
        };
        let still_fails =
            |text: &str| read(text).and_then(|module| fault(text, &behaviour(&module, STEP_LIMIT), recipe)).is_some();
        let path = directory.join(format!("seed-{seed}.ll"));
        fs::create_dir_all(directory)?;
        fs::write(&path, format!("; phinery opt {recipe}\n{}", shrink::shrink(&text, still_fails)))?;
        eprintln!("{}", report.failures.push_mut(format!("seed {seed}, {recipe}: {message}; see {}", path.display())));
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_programs_keep_their_behaviour() {
        let directory = crate::root().join(FAILURES);
        for (source, seeds, least) in [(Source::Own, 0..30, 40), (Source::Csmith, 1..4, 1), (Source::Strict, 0..20, 20)]
        {
            let report = run(source, seeds, &directory).unwrap();
            assert_eq!(report.failures, [""; 0]);
            assert!(report.compared >= least, "only {} runs could be compared", report.compared);
        }
    }

    #[test]
    fn a_changed_result_is_noticed_unless_it_was_poison() {
        let returning = |value| {
            behaviour(&read(&format!("define i8 @test(i32, i32, i32) {{ ret i8 {value} }}")).unwrap(), 10).remove(0)
        };
        assert_eq!(difference(&returning("poison"), &returning("1")), None);
        assert!(difference(&returning("1"), &returning("poison")).is_some());
    }
}
