//! Reads a list of passes as LLVM's `opt -passes=` takes it.
//!
//! Phinery decides for itself how to walk the module, so `function(…)` and its kin only group names. LLVM's name for a pass
//! stands for the passes that do its job here, which may do more.

use std::fmt;

use super::catalog::PASSES;
use super::pipeline::Pipeline;
use crate::unit::Level;

/// One part of a list of passes.
pub enum Request {
    Run(Pipeline),
    /// With the name that `phinery analyze` has for the analysis.
    Print(&'static str),
    StripDebugInfo,
}

/// LLVM's names for passes, each with phinery's.
#[rustfmt::skip]
pub const ALIASES: &[(&str, &str)] = &[
    ("instsimplify", "simplify,sweep"), ("instcombine", "simplify,sweep"), ("aggressive-instcombine", "simplify,sweep"),
    ("early-cse", "simplify,sweep"), ("correlated-propagation", "simplify,infer-flags,sweep"),
    ("constraint-elimination", "simplify,sweep"), ("gvn", "simplify,forward-loads,sweep"),
    ("newgvn", "simplify,forward-loads,sweep"), ("sccp", "propagate-constants,simplify,sweep"),
    ("ipsccp", "specialize-signatures,propagate-constants,simplify,sweep"), ("dce", "sweep"), ("adce", "sweep"),
    ("bdce", "sweep"), ("dse", "dead-stores"), ("memcpyopt", "forward-copies"), ("simplifycfg", "form-selects"),
    ("jump-threading", "thread-jumps"), ("lower-expect", "lower-hints"), ("elim-avail-extern", "drop-borrowed"),
    ("lower-constant-intrinsics", "settle-sizes,drop-hints"),
    ("tailcallelim", "tail-recursion,tail-calls"), ("loop-rotate", "rotate-loops"), ("licm", "hoist"),
    ("simple-loop-unswitch", "unswitch"), ("indvars", "simplify-counters"), ("loop-idiom", "replace-loops"),
    ("loop-deletion", "replace-loops"), ("loop-unroll", "unroll-hinted,unroll,unroll-partly"), ("loop-unroll-full", "unroll-hinted,unroll"),
    ("loop-vectorize", "vectorize-loops,simplify-cfg,simplify,sweep"), ("slp-vectorizer", "pack-lanes"),
    ("irce", "version-loops"), ("loop-versioning", "version-loops"), ("function-attrs", "infer-attributes"),
    ("inferattrs", "describe-library"), ("globalopt", "constant-globals,dead-globals"), ("globaldce", "dead-globals"),
    ("deadargelim", "specialize-signatures"), ("strip-dead-prototypes", "dead-globals"),
    // These prepare loops for LLVM's passes, and phinery's need neither.
    ("loop-simplify", ""), ("lcssa", ""),
];

#[rustfmt::skip]
const LEVELS: [(&str, Level); 6] = [
    ("default<O0>", Level::O0), ("default<O1>", Level::O1), ("default<O2>", Level::O2), ("default<O3>", Level::O3),
    ("default<Os>", Level::Os), ("default<Oz>", Level::Oz),
];

#[rustfmt::skip]
const PRINTERS: [(&str, &str); 6] = [
    ("print<domtree>", "dominators"), ("print<postdomtree>", "dominators"), ("print<loops>", "loops"),
    ("print<lazy-value-info>", "ranges"), ("print<memoryssa>", "memory"), ("print<scalar-evolution>", "scev"),
];

const GROUPS: [&str; 5] = ["module", "cgscc", "function", "loop", "loop-mssa"];
/// These steer LLVM's caches of analyses, or check what phinery checks anyway.
const WITHOUT_EFFECT: [&str; 3] = ["require", "invalidate", "verify"];
const STRIP: &str = "strip-debug";

/// What is wrong with a list of passes.
#[derive(Clone, Debug)]
pub struct BadList(String);

impl fmt::Display for BadList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadList {}

/// A name without its `<parameters>`.
fn stem(name: &str) -> &str {
    name.split_once('<').filter(|_| name.ends_with('>')).map_or(name, |(stem, _)| stem)
}

/// The names in a list, without the groups around them.
fn flatten(list: &str) -> Result<Vec<&str>, BadList> {
    let mut names = Vec::new();
    let mut depth = 0_usize;
    for piece in list.split_inclusive([',', '(', ')']) {
        let name = piece.trim_end_matches([',', '(', ')']).trim();
        if piece.ends_with('(') {
            if !GROUPS.contains(&stem(name)) {
                return Err(BadList(format!("`{name}` takes no list of passes; {} do", GROUPS.join(", "))));
            }
            depth += 1;
            continue;
        }
        names.extend(Some(name).filter(|name| !name.is_empty()));
        depth = depth.checked_sub(piece.ends_with(')').into()).ok_or_else(|| BadList("a `)` has no `(`".into()))?;
    }
    if depth == 0 { Ok(names) } else { Err(BadList("a `(` has no `)`".into())) }
}

/// The passes that a name stands for, with commas between.
pub fn passes_named(name: &str) -> Result<&'static str, BadList> {
    let own = PASSES.iter().map(|pass| pass.name).chain(["quick"]).map(|name| (name, name));
    let ignored = WITHOUT_EFFECT.map(|name| (name, ""));
    let known = own.chain(ALIASES.iter().copied()).chain(ignored);
    if let Some((_, passes)) = known.clone().find(|&(known, _)| known == stem(name)) {
        return Ok(passes);
    }
    let others = LEVELS.iter().map(|&(name, _)| name).chain(PRINTERS.iter().map(|&(name, _)| name)).chain([STRIP]);
    let mut nearest: Vec<_> = known.map(|(name, _)| name).chain(others).collect();
    nearest.sort_by(|a, b| strsim::jaro_winkler(name, b).total_cmp(&strsim::jaro_winkler(name, a)));
    Err(BadList(format!("there is no pass `{name}`; the nearest are `{}`", nearest[..3].join("`, `"))))
}

/// What a list asks for. Passes that follow each other share one pipeline.
pub fn parse_requests(list: &str) -> Result<Vec<Request>, BadList> {
    let special = |name: &str| {
        let level =
            LEVELS.iter().find(|(known, _)| *known == name).map(|&(_, level)| Request::Run(Pipeline::for_level(level)));
        let printer = PRINTERS.iter().find(|(known, _)| *known == name).map(|&(_, analysis)| Request::Print(analysis));
        level.or(printer).or((name == STRIP).then_some(Request::StripDebugInfo))
    };
    let mut requests = Vec::new();
    for run in flatten(list)?.split_inclusive(|name| special(name).is_some()) {
        let last = run.last().and_then(|name| special(name));
        let plain = run[..run.len() - usize::from(last.is_some())].iter().map(|name| passes_named(name));
        let pipeline = Pipeline::parse(&plain.collect::<Result<Vec<_>, _>>()?.join(","));
        requests.push(Request::Run(pipeline.map_err(|unknown| BadList(unknown.to_string()))?));
        requests.extend(last);
    }
    Ok(requests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alias_names_passes_that_exist() {
        for (name, _) in ALIASES {
            assert!(parse_requests(name).is_ok() && PASSES.iter().all(|pass| pass.name != *name), "{name}");
        }
    }

    #[test]
    fn groups_are_flattened_and_must_be_closed() {
        let names = flatten("function<eager-inv>(sroa<modify-cfg>, loop-mssa(licm),gvn),globaldce").unwrap();
        assert_eq!(names, ["sroa<modify-cfg>", "licm", "gvn", "globaldce"]);
        for (list, message) in [("function(dce", "no `)`"), ("dce)", "no `(`"), ("dce(gvn)", "takes no list")] {
            assert!(flatten(list).unwrap_err().0.contains(message));
        }
    }
}
