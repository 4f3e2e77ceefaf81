//! Proves rewrite rules, at every width from 1 to 8, at 16, 32 and 64, and in every float format.
//!
//! All the narrow types of a rule go to the solver as one query, and then each wider size as another.
//! A rule about floating-point arithmetic has such queries for each mode and behaviour in which it may fire.
//! Where the solver runs out of time, the rule is tested on edge and random values at that size and
//! at the larger ones, which would only take longer.

mod encode;
mod example;
mod ledger;
mod typings;
mod worlds;

use std::time::Duration;

use phinery_ir::{Module, Type};
use phinery_rules::Rule;
use phinery_semantics::domain::{Domain, Format};
use phinery_semantics::interpreter::Scalar;
use sha2::{Digest, Sha256};

pub use example::{constant_names, example};
pub use ledger::Ledger;
pub use typings::{Typing, typings};

use crate::memory::Outside;
use crate::smt::{Answer, Solver, SolverError, Sort, Term, Terms};
use encode::{Instance, encode};

/// The widths at which integer rules are proved.
const WIDTHS: [u32; 11] = [1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64];
/// The sets of values that are tried at each size that the solver cannot do.
const TRIALS: usize = 1000;
/// How many times the usual time a query gets if there is nothing to fall back on.
const EXTRA_PATIENCE: u32 = 20;

/// Why a rule may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Proved,
    /// Proved for the types narrower than this many bits, and tested for the others.
    TestedFrom(u32),
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Standing::Proved => f.write_str("proved"),
            Standing::TestedFrom(size) => write!(f, "proved below {size} bits, and tested from there on"),
        }
    }
}

/// Why a rule may not be used.
#[derive(Debug)]
pub enum Flaw {
    /// With the types and values that show it.
    Refuted(String),
    /// With the types for which the result is no valid instruction.
    IllTyped(String),
    /// No values meet its conditions.
    NeverFires,
    /// The solver could not even do the narrowest types.
    TooHard,
    Solver(SolverError),
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Flaw::Refuted(values) => write!(f, "refuted by {values}"),
            Flaw::IllTyped(types) => write!(f, "the result is ill-typed for {types}"),
            Flaw::NeverFires => f.write_str("its conditions can never be met"),
            Flaw::TooHard => f.write_str("the solver runs out of time on its narrowest types"),
            Flaw::Solver(error) => error.fmt(f),
        }
    }
}

impl From<SolverError> for Flaw {
    fn from(error: SolverError) -> Self {
        Flaw::Solver(error)
    }
}

/// The rule's typings by size, which is that of the widest type that the rule leaves open.
fn by_size(rule: &Rule) -> Vec<(u32, Vec<Typing>)> {
    let typings = typings(rule, &WIDTHS);
    let in_world = |world| typings.iter().map(move |typing| typing.in_world(world));
    let mut all: Vec<_> = worlds::worlds(rule).into_iter().flat_map(in_world).collect();
    let size = |typing: &Typing| typing.widest(rule).max(8);
    all.sort_by_key(size);
    all.chunk_by(|a, b| size(a) == size(b)).map(|group| (size(&group[0]), group.to_vec())).collect()
}

fn with_instances<T>(
    rule: &Rule,
    group: &[Typing],
    mut value: impl FnMut(&Terms, Type) -> Term,
    work: impl FnOnce(&Terms, &[Instance], Term) -> T,
) -> Result<T, Flaw> {
    let terms = Terms::default();
    let module = Module::default();
    let outside = Outside::new(&terms, &module, false);
    let instance = |typing| encode(&outside, &module, rule, typing, &mut value);
    let instances = group.iter().map(instance).collect::<Result<Vec<_>, _>>()?;
    Ok(work(&terms, &instances, terms.all(outside.facts())))
}

fn any_value(t: &Terms, ty: Type) -> Term {
    canonical(t, ty, t.input(Sort::Bits(typings::bits(ty))))
}

/// `bits`, with the leading bit of an x87 significand as arithmetic would have it.
fn canonical(t: &Terms, ty: Type, bits: Term) -> Term {
    if Format::of(ty) != Some(Format::Extended) {
        return bits;
    }
    let leading_bit = t.to_bit(t.not(t.is_zero(t.extract(bits, 64, 15))));
    t.concat(t.concat(t.extract(bits, 64, 16), leading_bit), t.extract(bits, 0, 63))
}

/// A hash of the rule and of the formulas that the semantics makes of it. It changes whenever either
/// changes in a way that could matter to the proof.
pub fn fingerprint(rule: &Rule) -> String {
    let mut hash = Sha256::new_with_prefix(&rule.text);
    for (_, group) in by_size(rule) {
        let script = with_instances(rule, &group, any_value, |t, instances, facts| {
            t.script(t.both(facts, t.any(instances.iter().map(|instance| instance.is_wrong))), &[]).unwrap_or_default()
        });
        hash.update(script.unwrap_or_default());
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Proves a rule, giving the solver `patience` for each query.
pub fn prove(rule: &Rule, solver: &Solver, patience: Duration) -> Result<Standing, Flaw> {
    let mut standing = Standing::Proved;
    let mut can_fire = false;
    for (index, (size, group)) in by_size(rule).into_iter().enumerate() {
        // The narrowest types must be proved, so they get as long as they may need.
        let limit = if index == 0 { EXTRA_PATIENCE * patience } else { patience };
        for part in group.chunk_by(|a, b| a.world == b.world) {
            let solve = |t: &Terms, instances: &[Instance], facts| holds(t, instances, facts, solver, limit);
            if standing == Standing::Proved && !with_instances(rule, part, any_value, solve)?? {
                if index == 0 {
                    return Err(Flaw::TooHard);
                }
                standing = Standing::TestedFrom(size);
            }
        }
        if standing != Standing::Proved {
            test(rule, &group, solver, EXTRA_PATIENCE * patience)?;
        }
        can_fire = can_fire
            || with_instances(rule, &group, any_value, |t, instances, facts| {
                match t.both(facts, t.any(instances.iter().map(|instance| instance.fires))) {
                    Term::TRUE => Ok(true),
                    fires => solver.solve(t, fires, &[], limit).map(|answer| matches!(answer, Answer::Satisfiable(_))),
                }
            })??;
    }
    if can_fire { Ok(standing) } else { Err(Flaw::NeverFires) }
}

/// Whether the solver proves all the instances in time.
fn holds(t: &Terms, instances: &[Instance], facts: Term, solver: &Solver, limit: Duration) -> Result<bool, Flaw> {
    let ask = |formula, shown: &[Term]| solver.solve(t, t.both(facts, formula), shown, limit);
    // The guessed choices serve nearly always. Only an instance that they fail gets the quantifier.
    let mut open: Vec<_> = instances.iter().filter(|instance| instance.is_wrong != Term::FALSE).collect();
    while !open.is_empty() {
        let wrong: Vec<Term> = open.iter().map(|instance| instance.may_be_wrong).collect();
        let failed = match ask(t.any(wrong.iter().copied()), &wrong)? {
            Answer::Unsatisfiable => break,
            Answer::Unknown => return Ok(false),
            Answer::Satisfiable(values) => open.remove(values.iter().position(|value| value.bits() > 0).unwrap_or(0)),
        };
        let shown: Vec<Term> = failed.values.iter().flat_map(|(_, _, lane)| [lane.bits, lane.poison]).collect();
        match ask(failed.is_wrong, &shown)? {
            Answer::Unsatisfiable => {}
            Answer::Unknown => return Ok(false),
            Answer::Satisfiable(values) => {
                let describe = |((name, ty, _), value): (&(String, Type, _), &[num_bigint::BigUint])| {
                    let scalar =
                        if value[1].bits() > 0 { Scalar::poison(*ty) } else { Scalar::new(*ty, value[0].clone()) };
                    format!("{name} = {ty:?} {scalar}")
                };
                let values: Vec<_> = failed.values.iter().zip(values.chunks(2)).map(describe).collect();
                return Err(Flaw::Refuted(format!("{} ({})", values.join(", "), failed.types)));
            }
        }
    }
    Ok(true)
}

/// Tries the rule on numbers. Nearly every trial is decided as its terms are built.
fn test(rule: &Rule, group: &[Typing], solver: &Solver, limit: Duration) -> Result<(), Flaw> {
    const BATCH: usize = 250;
    let mut rng = fastrand::Rng::with_seed(0);
    let trials: Vec<Typing> = group.iter().cycle().take(TRIALS).cloned().collect();
    for batch in trials.chunks(BATCH) {
        let mut last = 0;
        let value = |t: &Terms, ty| {
            last = interesting(&mut rng, ty, last);
            canonical(t, ty, t.constant(typings::bits(ty), last))
        };
        if !with_instances(rule, batch, value, |t, instances, facts| holds(t, instances, facts, solver, limit))?? {
            return Err(Flaw::TooHard);
        }
    }
    Ok(())
}

/// A value at an edge of the type, or related to the `last` one, or random.
fn interesting(rng: &mut fastrand::Rng, ty: Type, last: u128) -> u128 {
    let width = typings::bits(ty);
    let random = rng.u128(..);
    let nudge = rng.choice([0, 0, 1, u128::MAX]).unwrap_or(0);
    let value = match (Format::of(ty), rng.u8(..8)) {
        (Some(format), 0..5) => {
            let edges = [
                0,
                format.smallest_normal(),
                format.power_of_two(rng.u32(..70)),
                format.infinity(),
                format.preferred_nan(),
            ];
            edges[rng.usize(..edges.len())].wrapping_add(nudge) ^ (random & format.sign_bit())
        }
        (None, 0 | 1) => rng.u128(..=u128::from(width)),
        (None, 2) => (1u128 << rng.u32(..width)).wrapping_add(nudge),
        (None, 3) => (u128::MAX << [0, width - 1, random as u32 % width][rng.usize(..3)]).wrapping_add(nudge),
        (None, 4) => (random & phinery_ir::low_bits(width)) >> rng.u32(..width),
        (_, 5) => last.wrapping_mul(rng.u128(1..5)).wrapping_add(nudge),
        _ => random,
    };
    value & phinery_ir::low_bits(width)
}
