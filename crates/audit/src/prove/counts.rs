//! Proves by induction the trip counts of a few loops for each solver of scalar evolution.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use phinery_check::counts::{self, Outcome};
use phinery_check::{Function, Options};
use phinery_ir::Module;

/// Each function is one loop, with `iN` for its type.
const LOOPS: &str = include_str!("counts.ll");
/// Every count must be proved at this width, and so gets as long as it may need.
const NARROW: u32 = 8;
const NARROW_PATIENCE: Duration = Duration::from_secs(60);
const WIDE: u32 = 32;

fn loops(width: u32) -> Result<Module> {
    let text = LOOPS.replace("iN", &format!("i{width}"));
    phinery_text::parse(text.as_bytes()).map_err(|error| anyhow!("counts.ll: {}", error.message()))
}

/// Each loop's name, with what came of its proof.
fn outcomes(width: u32, timeout: Duration) -> Result<Vec<(String, Outcome)>> {
    let module = loops(width)?;
    let options = Options { timeout, ..Options::default() };
    let prove = |(id, _)| {
        let function = Function::of(&module, id).context("a loop has no body")?;
        Ok((String::from_utf8_lossy(module.name(id)).into_owned(), counts::prove(function, &options)?))
    };
    module.bodies().map(prove).collect()
}

/// A message for each count that is refuted, or is not proved at the narrow width.
pub fn run(patience: Duration) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    for (width, timeout) in [(NARROW, NARROW_PATIENCE), (WIDE, patience)] {
        let outcomes = outcomes(width, timeout)?;
        let proved = outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Proved).count();
        println!("{proved} of {} trip counts are proved at {width} bits", outcomes.len());
        for (name, outcome) in outcomes {
            match outcome {
                Outcome::Proved => {}
                Outcome::Unknown(reason) if width == WIDE => eprintln!("{name}: unknown at {width} bits {reason}"),
                Outcome::Unknown(reason) => failures.push(format!("{name}: unknown at {width} bits {reason}")),
                Outcome::Refuted { arguments, iteration } => failures.push(format!(
                    "{name}: the count is wrong at {width} bits, in iteration {iteration} on {}",
                    arguments.join(", ")
                )),
            }
        }
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_count_is_proved() {
        let mut outcomes = outcomes(NARROW, NARROW_PATIENCE).unwrap();
        assert!(!outcomes.is_empty());
        outcomes.retain(|(_, outcome)| *outcome != Outcome::Proved);
        assert_eq!(outcomes, []);
    }

    #[test]
    fn a_count_that_is_off_by_one_is_refuted() {
        let module = loops(NARROW).unwrap();
        let options = Options { timeout: NARROW_PATIENCE, ..Options::default() };
        for (id, _) in module.bodies() {
            for error in [-1, 1] {
                let function = Function::of(&module, id).unwrap();
                let outcome = counts::prove_restated(function, &options, |exprs, count| exprs.offset(count, error));
                let name = String::from_utf8_lossy(module.name(id));
                assert!(matches!(outcome, Ok(Outcome::Refuted { .. })), "{name}, off by {error}: {outcome:?}");
            }
        }
    }
}
