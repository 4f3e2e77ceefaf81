//! The prover accepts right rules, and catches each way in which a rule can be wrong.

use std::time::Duration;

use phinery_check::Solver;
use phinery_check::rules::{Flaw, Ledger, Standing, fingerprint, prove};
use phinery_rules::Rule;

fn rule(text: &str) -> Rule {
    phinery_rules::parse(&format!("rule: {text}")).unwrap_or_else(|error| panic!("{text}: {error}")).remove(0)
}

fn attempt(text: &str) -> Result<Standing, Flaw> {
    prove(&rule(text), &Solver::default(), Duration::from_secs(30))
}

#[test]
fn right_rules_are_proved() {
    for text in [
        "sub (add x, y), y => x",
        "and x, C => 0 if disjoint(x, C)",
        "icmp sgt (add nsw x, 1), x => true if narrower(true, x)",
        "freeze x => x if not_poison(x)",
        "fneg (fneg x) => x",
        "fabs (fneg x) => fabs x",
    ] {
        assert_eq!(attempt(text).map_err(|flaw| flaw.to_string()), Ok(Standing::Proved), "{text}");
    }
}

#[test]
fn wrong_rules_are_refuted() {
    for (text, why) in [
        ("sub (add x, y), x => x", "the value"),
        ("icmp sgt (add x, 1), x => true if narrower(true, x)", "wrapping"),
        ("icmp sgt (add nsw x, 1), x => true", "i1, where 1 is -1"),
        ("add (add nsw x, C), D => add nsw x, C + D", "a flag that the pattern does not earn"),
        ("select a, b, false => and a, b", "poison"),
        ("freeze x => x", "poison"),
        ("sdiv x, C => ashr x, log2(C) if is_power_of_two(C)", "negative numbers"),
        ("and x, 255 => x", "types wider than a byte"),
        ("add (shl x, 1), (and x, 0) => add x, x", "undef"),
        ("fadd x, 0.0 => x", "the sign of zero"),
        ("fsub x, x => 0.0", "NaN"),
        ("fadd x, -0.0 => x if quiet(x)", "rounding downward"),
        ("fmul x, 1.0 => x", "a signalling NaN under a constraint"),
        ("fcmp olt (fpext x), (fpext y) => fcmp olt x, y", "the exception that the extension has already raised"),
        ("fcmp ord x, x => true if never(x, qnan)", "a signalling NaN"),
        ("inttoptr (ptrtoint p) => ptradd p, 1", "the address"),
    ] {
        assert!(matches!(attempt(text), Err(Flaw::Refuted(_))), "{text} is wrong because of {why}");
    }
}

#[test]
fn a_rule_that_is_too_hard_for_the_solver_is_tested() {
    let patience = Duration::from_millis(1500);
    let attempt = |text| prove(&rule(text), &Solver::default(), patience);
    assert!(matches!(attempt("sub x, (mul (udiv x, y), y) => urem x, y"), Ok(Standing::TestedFrom(16..))));
    assert!(matches!(attempt("sub x, (mul (udiv x, y), y) => urem (and x, 4294967295), y"), Err(Flaw::Refuted(_))));
}

#[test]
fn a_rule_must_be_able_to_fire() {
    assert!(matches!(attempt("add x, C => x if C u< 0"), Err(Flaw::NeverFires)));
}

#[test]
fn a_result_must_be_well_typed() {
    assert!(matches!(attempt("trunc (zext x) => zext x"), Err(Flaw::IllTyped(_))));
}

#[test]
fn the_ledger_forgets_a_rule_that_changes() {
    let old = rule("add x, 0 => x");
    let new = rule("or x, 0 => x");
    let mut ledger = Ledger::default();
    ledger.record("a rule", &fingerprint(&old), Standing::TestedFrom(32));
    let ledger = Ledger::parse(&ledger.to_string());
    assert_eq!(ledger.standing("a rule", &fingerprint(&old)), Some(Standing::TestedFrom(32)));
    assert_eq!(ledger.standing("a rule", &fingerprint(&new)), None);
}
