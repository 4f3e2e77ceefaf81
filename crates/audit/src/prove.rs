//! `cargo xtask prove`: proves the rewrite rules that the ledger does not have, and the solvers of trip counts.

mod counts;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, anyhow, bail};
use phinery_check::Solver;
use phinery_check::rules::{Ledger, Standing, fingerprint, prove};
use phinery_rules::Rule;

pub const PATIENCE: Duration = Duration::from_secs(2);
pub const RULES: &str = "crates/opt/rules";
pub const LEDGER: &str = "crates/opt/rules/proofs.txt";
/// The page that lists the rules that are only tested at some widths.
pub const PAGE: &str = "docs/proofs.md";

/// Every rule, named with its file.
pub fn rules(root: &Path) -> Result<Vec<Rule>> {
    let mut files =
        fs::read_dir(root.join(RULES))?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rules"));
    files.sort();
    let mut rules = Vec::new();
    for file in files {
        let parsed = phinery_rules::parse(&fs::read_to_string(&file)?)
            .map_err(|error| anyhow!("{}, {error}", file.display()))?;
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        rules.extend(parsed.into_iter().map(|rule| Rule { name: format!("{stem}/{}", rule.name), ..rule }));
    }
    Ok(rules)
}

/// The ledger of `rules`, with what `known` has taken from it, and a message for each rule that fails.
/// `save` gets all that is known after each new proof, so that an interrupted run loses nothing.
pub fn prove_all(
    rules: &[Rule],
    known: &Ledger,
    patience: Duration,
    save: impl Fn(&Ledger) + Sync,
) -> (Ledger, Vec<String>) {
    let (waiting, results) = (Mutex::new(rules.iter()), Mutex::new((Ledger::default(), Vec::new())));
    let progress = Mutex::new(known.clone());
    let work = || {
        while let Some(rule) = waiting.lock().ok().and_then(|mut waiting| waiting.next()) {
            let fingerprint = fingerprint(rule);
            let standing = known.standing(&rule.name, &fingerprint).map(Ok).unwrap_or_else(|| {
                let standing = prove(rule, &Solver::default(), patience);
                eprintln!("{}: {}", rule.name, standing.as_ref().map_or_else(ToString::to_string, ToString::to_string));
                if let (Ok(standing), Ok(mut progress)) = (&standing, progress.lock()) {
                    progress.record(&rule.name, &fingerprint, *standing);
                    save(&progress);
                }
                standing
            });
            let (ledger, failures) = &mut *results.lock().expect("no prover panics");
            match standing {
                Ok(standing) => ledger.record(&rule.name, &fingerprint, standing),
                Err(flaw) => failures.push(format!("{}, line {}: {flaw}\n    {}", rule.name, rule.line, rule.text)),
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });
    results.into_inner().expect("no prover panics")
}

pub fn page(ledger: &Ledger) -> String {
    let row = |(name, standing)| match standing {
        Standing::Proved => None,
        Standing::TestedFrom(size) => Some(format!("| `{}` | {size} |\n", str::replace(name, '|', "\\|"))),
    };
    let rows: Vec<String> = ledger.entries().filter_map(row).collect();
    format!(
        "# Rules that are not proved at every width\n\n\
         `cargo xtask prove` writes this page; [the checker](checker.md#rules) says how rules are proved.\nOf {} rules, the solver runs out of time on these {} when a type has the \
         given number of bits.\nThey are proved for all narrower types, and tested on edge and random values for the \
         others.\n\n| Rule | Tested from (bits) |\n|---|---|\n{}",
        ledger.entries().count(),
        rows.len(),
        rows.concat()
    )
}

/// Brings the ledger and its page up to date. With `all`, nothing is taken from the ledger.
pub fn run(root: &Path, all: bool, patience: Duration) -> Result<()> {
    let known = if all { String::new() } else { fs::read_to_string(root.join(LEDGER)).unwrap_or_default() };
    let rules = rules(root)?;
    let (ledger, failures) = prove_all(&rules, &Ledger::parse(&known), patience, |ledger| {
        drop(fs::write(root.join(LEDGER), ledger.to_string()))
    });
    fs::write(root.join(LEDGER), ledger.to_string())?;
    fs::write(root.join(PAGE), page(&ledger))?;
    if !failures.is_empty() {
        bail!("{} of {} rules fail:\n{}", failures.len(), rules.len(), failures.join("\n"));
    }
    println!("{} rules hold", rules.len());
    let failures = counts::run(patience)?;
    if !failures.is_empty() {
        bail!("{} trip counts fail:\n{}", failures.len(), failures.join("\n"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use phinery_check::rules::{constant_names, example, typings};
    use phinery_ir::{Module, Type};
    use phinery_opt::{Options, Pipeline};
    use phinery_semantics::interpreter::{Ending, Interpreter, Scalar};

    use super::*;
    use crate::root;

    /// How many of the ways to choose a rule's constants are tried. With two constants, that is all.
    const CONSTANT_SETS: usize = 64;
    const ARGUMENT_SETS: usize = 729;

    /// A rule that the ledger lacks is proved here, so that it can be told apart from a wrong one.
    #[test]
    fn every_rule_is_proved_and_recorded() {
        let known = Ledger::parse(&fs::read_to_string(root().join(LEDGER)).unwrap());
        let (ledger, failures) = prove_all(&rules(root()).unwrap(), &known, PATIENCE, |_| ());
        assert_eq!(failures, [""; 0]);
        let is_current = ledger == known && page(&ledger) == fs::read_to_string(root().join(PAGE)).unwrap();
        assert!(is_current, "the rules hold, but their record is out of date: run `cargo xtask prove`");
    }

    /// Every value of a narrow type, or the edges of another.
    fn values(ty: Type) -> Vec<Scalar> {
        let texts = match ty.int_width() {
            Some(width @ ..=4) => return (0..1 << width).map(|value| Scalar::new(ty, value)).collect(),
            _ if ty.is_float() => &["0", "-0", "1", "-2.5", "inf", "6e-8"][..],
            _ => &["0", "1", "2", "-1", "-8", "0x100"],
        };
        texts.iter().filter_map(|text| Scalar::parse(ty, text)).collect()
    }

    /// One value from each list, in every way, or in `most` ways if there are more.
    fn combinations(lists: &[Vec<Scalar>], most: usize) -> Vec<Vec<Scalar>> {
        let mut all = lists.iter().fold(vec![Vec::new()], |prefixes, list| {
            prefixes
                .iter()
                .flat_map(|prefix| list.iter().map(move |value| [&prefix[..], std::slice::from_ref(value)].concat()))
                .collect()
        });
        fastrand::Rng::with_seed(0).shuffle(&mut all);
        all.truncate(most);
        all
    }

    /// The result, unless there is undefined behaviour. All NaNs count as one.
    fn result(module: &Module, arguments: &[Scalar]) -> Option<String> {
        let Ending::Returned { value, .. } =
            Interpreter::new(module).call(module.find("example")?, arguments).ending.ok()?
        else {
            return None;
        };
        value[0].to_string().split(' ').next().map(String::from)
    }

    #[test]
    fn the_compiled_matcher_agrees_with_the_interpreter() {
        let (pipeline, rules, mut rewritten) = (Pipeline::parse("simplify").unwrap(), rules(root()).unwrap(), 0);
        for rule in &rules {
            let typing = [&[3][..], &[2, 3], &[1, 2, 3, 4], &[16]]
                .into_iter()
                .find_map(|widths| typings(rule, widths).pop())
                .expect(&rule.name);
            let choices: Vec<_> = constant_names(rule, &typing).into_iter().map(|(_, ty)| values(ty)).collect();
            let mut has_changed = false;
            for constants in combinations(&choices, CONSTANT_SETS) {
                let Some(text) =
                    example(rule, &typing, &constants.iter().filter_map(Scalar::to_u128).collect::<Vec<_>>())
                else {
                    continue;
                };
                let [before, mut after] = [(); 2].map(|()| {
                    phinery_text::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{}\n{text}", error.message()))
                });
                phinery_opt::run(&mut after, &pipeline, Options { verify_each: true, ..Options::default() })
                    .expect(&text);
                if phinery_text::print(&before) == phinery_text::print(&after) {
                    continue;
                }
                has_changed = true;
                let params = &before.cx.signature(before.global(before.find("example").unwrap()).value_type).params;
                let choices: Vec<_> =
                    params.iter().map(|&ty| [values(ty), vec![Scalar::poison(ty)]].concat()).collect();
                for arguments in combinations(&choices, ARGUMENT_SETS) {
                    let (Some(old), new) = (result(&before, &arguments), result(&after, &arguments)) else { continue };
                    let ignores_sign = |new: &String| {
                        text.contains("nsz") && old.trim_start_matches('-') == "0" && new.trim_start_matches('-') == "0"
                    };
                    assert!(
                        new.as_ref().is_some_and(|new| old == "poison" || *new == old || ignores_sign(new)),
                        "{}: {arguments:?} gave {old}, then {new:?}\n{text}",
                        rule.name
                    );
                }
            }
            rewritten += usize::from(has_changed);
        }
        // The others wait for facts that a bare pattern does not give.
        assert!(rewritten > rules.len() * 3 / 4, "only {rewritten} of {} patterns were rewritten", rules.len());
    }
}
