//! Internal to phinery: the rewrite-rule language and its matcher generator.
//!
//! A rule is `name: pattern => result if conditions`. [`parse`] reads a file of them into typed [`Rule`]s, and
//! refuses any whose result does not cost less than its pattern, so rewriting ends. [`generate`] turns rules into
//! the Rust that `simplify` runs. The prover reads the same `Rule`s.

mod cost;
mod expand;
mod generate;
mod lex;
mod parse;
mod rule;
mod typing;

use expand::Instance;
pub use generate::generate;
pub use rule::*;

/// Why a file of rules was refused.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct RuleError {
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for RuleError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for RuleError {}

/// The rules of one file, with each `for` expanded.
pub fn parse(source: &str) -> Result<Vec<Rule>, RuleError> {
    let read_at_line = |instance: &Instance| {
        let at_line = |message| RuleError { line: instance.line, message: format!("{}: {message}", instance.name) };
        read(instance).map_err(at_line)
    };
    expand::instances(source)?.iter().map(read_at_line).collect()
}

fn read(instance: &Instance) -> Result<Rule, String> {
    let mut rule = parse::rule(instance)?;
    typing::infer(&mut rule)?;
    cost::check(&rule)?;
    Ok(rule)
}
