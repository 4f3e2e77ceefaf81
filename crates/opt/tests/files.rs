//! Runs each `files/*/*.ll` through the passes that its first line names, or `-O2`, and compares with the `.out` beside it.
//!
//! Every step is also verified and handed to the refinement checker, LLVM must accept the result, and a `main` must
//! return what it did before. `UPDATE_EXPECT=1` rewrites the expected output.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};
use phinery_check::{Function, Verdict};
use phinery_ir::{Body, GlobalId, Module};
use phinery_opt::{Level, Observer, Options, Pipeline};
use phinery_semantics::interpreter::{Ending, Interpreter};

struct Prover;

impl Observer for Prover {
    fn after_function(
        &self,
        _: &str,
        module: &Module,
        id: GlobalId,
        before: &Body,
        after: &Body,
    ) -> Result<(), String> {
        let options = phinery_check::Options { timeout: Duration::from_secs(2), ..Default::default() };
        match phinery_check::check(
            Function { module, id, body: before },
            Function { module, id, body: after },
            &options,
        ) {
            Ok(verdict @ Verdict::Refuted(_)) => Err(verdict.to_string()),
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    }
}

fn result_of_main(module: &Module) -> Option<String> {
    Some(match Interpreter::new(module).call(module.find("main")?, &[]).ending {
        Ok(Ending::Returned { value, .. }) => value[0].to_string(),
        _ => panic!("`main` does not return"),
    })
}

fn llvm_accepts(text: &[u8]) -> Result<(), Failed> {
    let mut llvm =
        Command::new("llvm-as-22").arg("--disable-output").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    llvm.stdin.take().ok_or("no pipe to llvm-as-22")?.write_all(text)?;
    let complaints = llvm.wait_with_output()?.stderr;
    if complaints.is_empty() { Ok(()) } else { Err(String::from_utf8_lossy(&complaints).into()) }
}

fn run(path: &Path) -> Result<(), Failed> {
    let source = fs::read_to_string(path)?;
    let passes = source.lines().next().and_then(|line| line.strip_prefix("; passes: ")).ok_or("no `; passes:` line")?;
    let mut module = phinery_text::parse(source.as_bytes()).map_err(|error| format!("{error:?}"))?;
    phinery_analysis::verify(&module)?;
    let pipeline = if passes == "-O2" { Pipeline::for_level(Level::O2) } else { Pipeline::parse(passes)? };
    let before = result_of_main(&module);
    phinery_opt::run(
        &mut module,
        &pipeline,
        Options { verify_each: true, observer: Some(&Prover), ..Options::default() },
    )?;
    assert_eq!(result_of_main(&module), before);
    let text = phinery_text::print(&module);
    llvm_accepts(&text)?;
    expect_test::expect_file![path.with_extension("out")].assert_eq(String::from_utf8(text)?.trim_start());
    Ok(())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .expect("a folder of tests")
        .map(|entry| entry.expect("a readable folder").path())
        .collect();
    paths.sort();
    paths
}

fn main() -> std::process::ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let files = entries(&root)
        .into_iter()
        .flat_map(|folder| entries(&folder))
        .filter(|path| path.extension() == Some("ll".as_ref()));
    let trial = |path: PathBuf| {
        Trial::test(path.strip_prefix(&root).unwrap_or(&path).display().to_string(), move || run(&path))
    };
    libtest_mimic::run(&Arguments::from_args(), files.map(trial).collect()).exit_code()
}
