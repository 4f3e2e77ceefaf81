//! The fast domain and the general one compute the same.

use phinery_ir::{CallSite, Flags, FloatFormat, Intrinsic, Opcode, Row, Type};
use phinery_semantics::domain::{Concrete, Narrow, Wide};
use phinery_semantics::meaning::{Lane, LaneOp};

fn outcome<D: Concrete>(op: LaneOp, width: u32, values: &[u128]) -> Option<Result<Option<u128>, &'static str>> {
    let d = D::default();
    let lanes: Vec<_> = values.iter().map(|&value| Lane::defined(&d, d.constant(width, value))).collect();
    let result = op.apply(&d, &lanes)?;
    Some(d.undefined().map_or(Ok((!result.poison).then(|| d.digit(result.bits, 0))), Err))
}

#[test]
fn narrow_and_wide_numbers_agree() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut compared = 0;
    for _ in 0..40_000 {
        let width = rng.choice([1, 2, 3, 7, 16, 33, 64, 65, 127, 128]).unwrap();
        let ty = Type::int(width);
        let flags = Flags::from_bits_truncate(rng.u16(..) & rng.u16(..)) & Flags::POISONING;
        let op = *rng.choice(Opcode::ALL).unwrap();
        let intrinsic = *rng.choice(Intrinsic::ALL).unwrap();
        let float = Type::float(FloatFormat::ALL[rng.usize(..6)]);
        let (row, arity) = match op {
            Opcode::SiToFp | Opcode::UiToFp => (Row::new(op, float, &[]), 1),
            _ if op.is_binary() => (Row::new(op, ty, &[]), 2),
            _ => (Row::call(Opcode::Call, ty, CallSite::from_u32(0), intrinsic), 3),
        };
        let mut value = || [rng.u128(..), rng.u128(..4), !rng.u128(..4), 1 << rng.u32(..width)][rng.usize(..4)];
        let op = LaneOp::new(row.with_flags(flags), ty);
        let values = [value(), value(), value()];
        let expected = outcome::<Wide>(op, width, &values[..arity]);
        assert_eq!(
            outcome::<Narrow>(op, width, &values[..arity]),
            expected,
            "{row:?} {intrinsic:?} {flags:?} {values:?}"
        );
        compared += usize::from(expected.is_some());
    }
    assert!(compared > 10_000);
}

#[test]
fn flags_make_poison_exactly_when_the_true_result_does_not_fit() {
    let signed = |value: u128| (value as i128) << 124 >> 124;
    for (a, b) in (0..16).flat_map(|a| (0..16).map(move |b| (a, b))) {
        let exact = |op, a: i128, b: i128| match op {
            Opcode::Add => a + b,
            Opcode::Sub => a - b,
            _ => a * b,
        };
        for op in [Opcode::Add, Opcode::Sub, Opcode::Mul] {
            let fold = |flags| {
                phinery_semantics::evaluate_int(&Row::new(op, Type::int(4), &[]).with_flags(flags), &[(4, a), (4, b)])
            };
            assert_eq!(fold(Flags::NUW).is_some(), (0..16).contains(&exact(op, a as i128, b as i128)));
            assert_eq!(fold(Flags::NSW).is_some(), (-8..8).contains(&exact(op, signed(a), signed(b))));
        }
    }
}
