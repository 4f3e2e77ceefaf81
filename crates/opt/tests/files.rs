//! Runs each `files/*/*.ll` through the passes that its first line names, or `-O2`, and compares with the `.out` beside it.
//!
//! A pass runs as it does within `-O2`, with all its short cuts. Every step is also verified and handed to the refinement
//! checker, LLVM must accept the result, and a `main` must return what it did before. A step that the checker can neither
//! prove nor refute is listed at the top of the output, so that nobody takes it for proved.
//!
//! `UPDATE_EXPECT=1` rewrites the expected output.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};
use phinery_check::{Function, Verdict};
use phinery_ir::{Body, GlobalId, Module};
use phinery_opt::{Level, Observer, Options, Pipeline};
use phinery_semantics::interpreter::{Ending, FaultKind, Interpreter};

const OUT_OF_TIME: &str = "because the solver ran out of time";
/// A step that needs more when its output is written is listed as out of time.
const AT_MOST: Duration = Duration::from_secs(6);
/// So much more than that, that a busy machine does not change the output.
const PATIENT: Duration = Duration::from_secs(120);
/// For a step that is known to take too long. It might still be refuted.
const BRIEF: Duration = Duration::from_secs(1);

struct Prover {
    expected: String,
    /// By the start of its line: why a step was not proved.
    unknown: Mutex<BTreeMap<String, String>>,
}

impl Observer for Prover {
    fn after_function(
        &self,
        pass: &str,
        module: &Module,
        id: GlobalId,
        before: &Body,
        after: &Body,
    ) -> Result<(), String> {
        let step = format!("; `{pass}` on @{} is unknown", String::from_utf8_lossy(module.name(id)));
        // Whether the solver just makes it differs between runs, so such a line stays until somebody deletes it.
        let is_slow = self.expected.contains(&format!("{step} {OUT_OF_TIME}"));
        let timeout = match std::env::var_os("UPDATE_EXPECT") {
            _ if is_slow => BRIEF,
            Some(_) => AT_MOST,
            None => PATIENT,
        };
        let options = phinery_check::Options { timeout, ..Default::default() };
        let [source, target] = [before, after].map(|body| Function { module, id, body });
        let verdict = phinery_check::check(source, target, &options).map_err(|error| error.to_string())?;
        let mut unknown = self.unknown.lock().unwrap();
        match verdict {
            Verdict::Refuted(_) => return Err(verdict.to_string()),
            _ if is_slow => _ = unknown.insert(step, OUT_OF_TIME.into()),
            Verdict::Unknown(reason) if reason.ends_with(OUT_OF_TIME) => _ = unknown.insert(step, OUT_OF_TIME.into()),
            Verdict::Unknown(reason) => _ = unknown.entry(step).or_insert(reason),
            Verdict::Proved => {}
        }
        Ok(())
    }
}

fn result_of_main(module: &Module) -> Option<String> {
    Some(match Interpreter::new(module).call(module.find("main")?, &[]).ending {
        Ok(Ending::Returned { value, .. }) => value[0].to_string(),
        Err(fault) if fault.kind == FaultKind::Aborted => "aborted".into(),
        _ => panic!("`main` neither returns nor aborts"),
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
    let pipeline =
        if passes == "-O2" { Pipeline::for_level(Level::O2) } else { Pipeline::parse(passes)?.as_in_a_level() };
    let before = result_of_main(&module);
    let expected = path.with_extension("out");
    let prover = Prover { expected: fs::read_to_string(&expected).unwrap_or_default(), unknown: Mutex::default() };
    phinery_opt::run(
        &mut module,
        &pipeline,
        Options { verify_each: true, observer: Some(&prover), ..Options::default() },
    )?;
    assert_eq!(result_of_main(&module), before);
    let text = phinery_text::print(&module);
    llvm_accepts(&text)?;
    let mut output: String = prover.unknown.into_inner()?.iter().map(|(step, why)| format!("{step} {why}\n")).collect();
    output += String::from_utf8(text)?.trim_start();
    expect_test::expect_file![expected].assert_eq(&output);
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
