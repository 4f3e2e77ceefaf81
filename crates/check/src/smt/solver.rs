//! Runs an SMT solver as a child process, one query to a process.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use num_bigint::BigUint;

use super::{Term, Terms};

/// A program that reads SMT-LIB on its standard input.
#[derive(Clone, Debug)]
pub struct Solver {
    program: String,
    arguments: Vec<String>,
}

/// The solver could not be used.
#[derive(Debug)]
pub enum SolverError {
    /// The named program did not start.
    Start(String, io::Error),
    /// The named program answered with this text instead of a verdict.
    Reply(String, String),
}

/// What the solver says about a formula.
#[derive(Debug, PartialEq)]
pub enum Answer {
    /// It can hold, with these values of the terms asked about. True is 1.
    Satisfiable(Vec<BigUint>),
    Unsatisfiable,
    /// The solver gave up, or ran out of time.
    Unknown,
}

impl fmt::Display for SolverError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SolverError::Start(program, error) => write!(
                f,
                "cannot start the solver `{program}`: {error}; install z3 (`apt install z3`), or name another solver \
                 with `--solver`"
            ),
            SolverError::Reply(program, reply) => {
                write!(f, "the solver `{program}` gave no verdict, but said: {reply}")
            }
        }
    }
}

impl std::error::Error for SolverError {}

impl Default for Solver {
    fn default() -> Self {
        Solver::new("z3")
    }
}

impl Solver {
    /// The solver that `command` starts: a program and its arguments, separated by spaces. A z3
    /// without arguments is told to read its standard input, and to stay within 4 GB.
    pub fn new(command: &str) -> Solver {
        let mut words = command.split_whitespace().map(String::from);
        let program = words.next().unwrap_or_default();
        let mut arguments = words.collect::<Vec<_>>();
        if arguments.is_empty() && std::path::Path::new(&program).file_stem().is_some_and(|name| name == "z3") {
            arguments = vec!["-in".into(), "-memory:4096".into()];
        }
        Solver { program, arguments }
    }

    /// Can `formula` hold? If so, the answer has the values of `shown`.
    pub fn solve(&self, terms: &Terms, formula: Term, shown: &[Term], limit: Duration) -> Result<Answer, SolverError> {
        if formula == Term::FALSE {
            return Ok(Answer::Unsatisfiable);
        }
        let script = terms.script(formula, shown).expect("writing to a string cannot fail");
        let Some(reply) = self.run(&script, limit)? else { return Ok(Answer::Unknown) };
        let (verdict, values) = reply.split_once('\n').unwrap_or((&reply, ""));
        match verdict.trim() {
            "unsat" => Ok(Answer::Unsatisfiable),
            "unknown" | "timeout" => Ok(Answer::Unknown),
            line if line.contains("out of memory") => Ok(Answer::Unknown),
            "sat" => {
                let values: Option<Vec<_>> = values.split("value").skip(1).map(last_value).collect();
                Ok(values.filter(|values| values.len() == shown.len()).map_or(Answer::Unknown, Answer::Satisfiable))
            }
            "" => Err(SolverError::Reply(self.program.clone(), "nothing".into())),
            line => Err(SolverError::Reply(self.program.clone(), line.into())),
        }
    }

    /// What the solver prints, unless it takes longer than `limit`.
    fn run(&self, script: &str, limit: Duration) -> Result<Option<String>, SolverError> {
        let failed = |error| SolverError::Start(self.program.clone(), error);
        let (mut output, output_end) = io::pipe().map_err(failed)?;
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stderr(output_end.try_clone().map_err(failed)?)
            .stdout(output_end)
            .spawn()
            .map_err(failed)?;
        let mut input = child.stdin.take().expect("the input is piped");
        let script = script.to_owned();
        let (sender, receiver) = mpsc::channel();
        // A solver that stops reading has said why, or is out of time: the reply tells which.
        thread::spawn(move || input.write_all(script.as_bytes()));
        thread::spawn(move || {
            let mut reply = Vec::new();
            sender.send(output.read_to_end(&mut reply).map(|_| String::from_utf8_lossy(&reply).into_owned()))
        });
        let reply = receiver.recv_timeout(limit).ok();
        child.kill().and_then(|()| child.wait()).map_err(failed)?;
        reply.transpose().map_err(failed)
    }
}

/// The value in `((term value))`.
fn last_value(reply: &str) -> Option<BigUint> {
    let words: Vec<_> =
        reply.split(|c: char| c.is_whitespace() || "()\"".contains(c)).filter(|w| !w.is_empty()).collect();
    let digits = |word: &str, prefix, radix| BigUint::parse_bytes(word.strip_prefix(prefix)?.as_bytes(), radix);
    match words[..] {
        [.., "true"] => Some(1u8.into()),
        [.., "false"] => Some(0u8.into()),
        [.., last] if last.starts_with('#') => digits(last, "#x", 16).or_else(|| digits(last, "#b", 2)),
        [.., "_", decimal, _] => digits(decimal, "bv", 10),
        _ => None,
    }
}
