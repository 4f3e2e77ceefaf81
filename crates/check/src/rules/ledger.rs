//! The record of which rules have been proved, so that only new and changed ones go to the solver.

use std::collections::BTreeMap;
use std::fmt;

use super::Standing;

const HEADING: &str =
    "; Written by `cargo xtask prove`. Each line: a hash of a rule and its formulas, its standing, its name.";

/// Each rule's [`fingerprint`](super::fingerprint) and standing, by its name.
#[derive(Clone, Default, PartialEq)]
pub struct Ledger(BTreeMap<String, (String, Standing)>);

impl Ledger {
    /// Reads what `Display` wrote. A damaged line is a rule that is not proved.
    pub fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let mut words = line.splitn(3, ' ');
            let fingerprint = words.next()?;
            let standing = words.next()?;
            let name = words.next()?;
            let standing = match standing {
                "proved" => Standing::Proved,
                _ => Standing::TestedFrom(standing.strip_prefix("tested-from-")?.parse().ok()?),
            };
            Some((name.to_owned(), (fingerprint.to_owned(), standing)))
        };
        Ledger(text.lines().filter_map(entry).collect())
    }

    pub fn standing(&self, name: &str, fingerprint: &str) -> Option<Standing> {
        self.0.get(name).filter(|(known, _)| known == fingerprint).map(|&(_, standing)| standing)
    }

    pub fn record(&mut self, name: &str, fingerprint: &str, standing: Standing) {
        self.0.insert(name.into(), (fingerprint.into(), standing));
    }

    /// The names of the rules, in order, with their standings.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Standing)> {
        self.0.iter().map(|(name, &(_, standing))| (name.as_str(), standing))
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}")?;
        self.0.iter().try_for_each(|(name, (fingerprint, standing))| match standing {
            Standing::Proved => writeln!(f, "{fingerprint} proved {name}"),
            Standing::TestedFrom(size) => writeln!(f, "{fingerprint} tested-from-{size} {name}"),
        })
    }
}
