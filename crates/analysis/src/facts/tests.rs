//! Every transfer function against the operation's meaning, on every range and set of known bits of three bits.

use phinery_ir::{CallSite, Flags, IntPredicate, Intrinsic, Opcode, Row, Type, Value};
use phinery_semantics::evaluate_int;

use super::{Facts, Range};

const WIDTH: u32 = 3;
const TYPE: Type = Type::int(WIDTH);

/// Each with the numbers that it was made to hold.
fn every_facts() -> Vec<(Facts, Vec<u64>)> {
    let full = Range::full(WIDTH);
    let numbers = 0..1 << WIDTH;
    let pairs = || numbers.clone().flat_map(|a| numbers.clone().map(move |b| (a, b)));
    let ranges = pairs().map(|(first, last)| {
        let range = full.between(first, last);
        (Facts::in_range(range), numbers.clone().filter(|&x| range.contains(x)).collect())
    });
    let bits = pairs().filter(|(zeros, ones)| zeros & ones == 0).map(|(zeros, ones)| {
        (Facts::new(zeros, ones, full), numbers.clone().filter(|x| x & zeros == 0 && !x & ones == 0).collect())
    });
    ranges.chain(bits).collect()
}

fn for_every_pair(mut check: impl FnMut(&Facts, &Facts, u64, u64)) {
    let all = every_facts();
    for (a, xs) in &all {
        for (b, ys) in &all {
            xs.iter().for_each(|&x| ys.iter().for_each(|&y| check(a, b, x, y)));
        }
    }
}

fn run(row: Row, operands: &[(u32, u64)]) -> Option<u64> {
    let operands: Vec<_> = operands.iter().map(|&(width, bits)| (width, u128::from(bits))).collect();
    evaluate_int(&row, &operands).map(|bits| bits as u64)
}

#[test]
fn binary_facts_and_flags_hold() {
    let wrapping = [Flags::NONE, Flags::NUW, Flags::NSW, Flags::NUW | Flags::NSW];
    for &op in Opcode::ALL.iter().filter(|op| op.is_binary() && !op.name().starts_with('f')) {
        let choices: &[Flags] = match op {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => &wrapping,
            Opcode::LShr | Opcode::AShr => &[Flags::NONE, Flags::EXACT],
            _ => &[Flags::NONE],
        };
        for &flags in choices {
            let row = Row::new(op, TYPE, &[]).with_flags(flags);
            for_every_pair(|a, b, x, y| {
                let operands = [(WIDTH, x), (WIDTH, y)];
                let result = run(row, &operands);
                assert!(result.is_none_or(|z| Facts::binary(op, flags, a, b).may_be(z)), "{op:?} {flags:?} {a} {b}");
                assert_eq!(run(row.with_flags(flags | Facts::implied_flags(op, a, b)), &operands), result);
            });
        }
    }
}

#[test]
fn cast_facts_and_flags_hold() {
    let casts = [(Opcode::Trunc, 2, Flags::NUW), (Opcode::ZExt, 5, Flags::NNEG), (Opcode::SExt, 64, Flags::NONE)];
    for (op, width, flag) in casts {
        for flags in [Flags::NONE, flag] {
            let row = Row::new(op, Type::int(width), &[]).with_flags(flags);
            for (facts, numbers) in every_facts() {
                for x in numbers {
                    let result = run(row, &[(WIDTH, x)]);
                    assert!(result.is_none_or(|z| facts.cast(op, flags, width).may_be(z)), "{op:?} {facts}");
                    assert_eq!(run(row.with_flags(flags | facts.implied_cast_flags(op, width)), &[(WIDTH, x)]), result);
                }
            }
        }
    }
}

#[test]
fn intrinsic_facts_hold() {
    use Intrinsic::*;
    let call = |intrinsic| Row::call(Opcode::Call, TYPE, CallSite::from_u32(0), intrinsic);
    for_every_pair(|a, b, x, y| {
        for intrinsic in [UMin, UMax, SMin, SMax, USubSat, UAddSat, SCmp, UCmp] {
            let result = run(call(intrinsic), &[(WIDTH, x), (WIDTH, y)]).unwrap();
            assert!(Facts::intrinsic(intrinsic, WIDTH, a, b).may_be(result), "{intrinsic:?} {a} {b}");
        }
        for intrinsic in [Abs, Ctlz, Cttz] {
            let result = run(call(intrinsic), &[(WIDTH, x), (1, y & 1)]);
            let facts = Facts::intrinsic(intrinsic, WIDTH, a, &Facts::constant(1, y & 1));
            assert!(result.is_none_or(|z| facts.may_be(z)), "{intrinsic:?} {a}");
        }
        assert!(Facts::intrinsic(CtPop, WIDTH, a, a).may_be(x.count_ones().into()));
    });
}

#[test]
fn comparisons_and_lattice_operations_hold() {
    let unused = Value::from_u32(0);
    for_every_pair(|a, b, x, y| {
        assert!(a.may_be(x) && a.or_else(b).may_be(x) && a.or_else(b).may_be(y));
        assert!(x != y || a.and_also(b).may_be(x));
        for &predicate in IntPredicate::ALL {
            let holds = run(Row::icmp(predicate, Type::I1, unused, unused), &[(WIDTH, x), (WIDTH, y)]) == Some(1);
            assert!(a.compare(predicate, b).is_none_or(|answer| answer == holds), "{a} {predicate:?} {b}");
            assert!(!holds || a.given(predicate, b).may_be(x), "{a} given {predicate:?} {b}");
        }
    });
}
