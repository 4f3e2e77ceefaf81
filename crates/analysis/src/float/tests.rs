//! The transfer functions against the operations' meaning, on the edges of every class of `half`.

use phinery_ir::{CallSite, Type, Value};
use phinery_semantics::domain::{Domain, Format, Narrow, Word};
use phinery_semantics::meaning::{Lane, LaneOp, is_in_class};

use super::*;

const MAGNITUDES: [u128; 13] =
    [0, 1, 0x200, 0x3ff, 0x400, 0x401, 0x3555, 0x3c00, 0x4100, 0x7bff, 0x7c00, 0x7c01, 0x7e00];

fn numbers() -> impl Iterator<Item = Word> + Clone {
    MAGNITUDES.into_iter().flat_map(|bits| [bits, bits | 0x8000]).map(|bits| Word::new(16, bits))
}

fn class_of(format: Format, bits: Word) -> Classes {
    let is_in = |class: &Classes| is_in_class(&Narrow::default(), format, bits, Word::new(16, class.bits().into()));
    each(Classes::all()).find(is_in).unwrap()
}

fn setting(mode: Rounding) -> FloatSetting {
    FloatSetting {
        modes: &Rounding::ALL[mode as usize..=mode as usize],
        quiets: true,
        flushes: false,
        is_signalling: false,
    }
}

fn assert_covered(row: Row, operand: Type, operands: &[Word]) {
    let d = Narrow::default();
    let format = Format::of(operand).unwrap();
    let lanes: Vec<_> = operands.iter().map(|&bits| Lane::defined(&d, bits)).collect();
    let classes: Vec<_> = operands.iter().map(|&bits| class_of(format, bits)).collect();
    for &mode in Rounding::ALL {
        let op = LaneOp { row, operand, constrained: Some(mode) };
        let told = setting(mode).transfer(&row, &classes);
        let result = op.apply(&d, &lanes).unwrap();
        let is_listed = Format::of(row.ty).is_none_or(|format| told.classes.contains(class_of(format, result.bits)));
        let signals =
            op.raised(&d, false, &lanes).is_some_and(|raised| !raised.is_excused && !d.is_zero(raised.allowed(&d)));
        assert!(
            (result.poison || is_listed) && (told.may_signal || !signals),
            "{row:?} {mode:?} {operands:x?}: {told:?}"
        );
    }
}

fn call(intrinsic: Intrinsic) -> Row {
    Row::call(Opcode::Call, Type::float(phinery_ir::FloatFormat::Half), CallSite::from_u32(0), intrinsic)
}

#[test]
fn every_result_and_every_exception_is_foreseen() {
    use Intrinsic::*;
    let half = call(Sqrt).ty;
    let plain = |op| Row::new(op, half, &[]);
    let casts =
        [Row::new(Opcode::FpExt, Type::FLOAT, &[]), Row::new(Opcode::FpToSi, Type::I8, &[]), plain(Opcode::FNeg)];
    let unary = [Sqrt, FAbs, Floor, Ceil, Trunc, Round, RoundEven, Rint, NearbyInt].map(call);
    let arithmetic = [Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv, Opcode::FRem].map(plain);
    let binary = [CopySign, MinNum, MaxNum, Minimum, Maximum].map(call);
    for a in numbers() {
        casts.iter().chain(&unary).for_each(|&row| assert_covered(row, half, &[a]));
        assert_covered(plain(Opcode::FpTrunc), Type::FLOAT, &[Word::new(32, a.unsigned() << 16 | a.unsigned() & 1)]);
        for b in numbers() {
            for flags in [Flags::NONE, Flags::NNAN, Flags::NINF] {
                arithmetic.iter().chain(&binary).for_each(|row| assert_covered(row.with_flags(flags), half, &[a, b]));
            }
            numbers()
                .for_each(|c| [Fma, FMulAdd].into_iter().for_each(|op| assert_covered(call(op), half, &[a, b, c])));
        }
    }
}

#[test]
fn comparisons_are_foreseen_and_teach_the_truth() {
    let d = Narrow::default();
    let unset = Value::from_u32(0);
    let setting = setting(Rounding::NearestEven);
    for (a, b) in numbers().flat_map(|a| numbers().map(move |b| (a, b))) {
        let [left, right] = [a, b].map(|bits| class_of(Format::Half, bits));
        for &predicate in FloatPredicate::ALL {
            let op = LaneOp::new(Row::fcmp(predicate, Type::I1, unset, unset), call(Intrinsic::Sqrt).ty);
            if d.bit(op.apply(&d, &[a, b].map(|bits| Lane::defined(&d, bits))).unwrap().bits, 0) {
                assert_ne!(setting.comparisons(Flags::NONE, left, right) as u8 & predicate as u8, 0);
                assert!(setting.given(predicate, right).contains(left));
            }
        }
    }
    assert_eq!(setting.given(FloatPredicate::Ogt, Classes::PZERO), Classes::POSITIVE - Classes::PZERO);
}

/// With the test above, which gives each operand one class, this covers every set.
#[test]
fn knowing_less_of_an_operand_rules_nothing_out() {
    let mut rng = fastrand::Rng::with_seed(1);
    let opcodes =
        [Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv, Opcode::FRem, Opcode::FpTrunc, Opcode::FpExt];
    let intrinsics = [Intrinsic::Fma, Intrinsic::Sqrt, Intrinsic::Rint, Intrinsic::CopySign, Intrinsic::MaxNum];
    for row in opcodes.map(|op| Row::new(op, Type::FLOAT, &[])).into_iter().chain(intrinsics.map(call)) {
        for _ in 0..5000 {
            let few = [(); 3].map(|()| Classes::from_bits_truncate(1 << rng.u32(..10)));
            let more = few.map(|class| class | Classes::from_bits_truncate(rng.u16(..) & rng.u16(..)));
            let [narrow, wide] = [few, more].map(|operands| setting(Rounding::Downward).transfer(&row, &operands));
            assert!(
                wide.classes.contains(narrow.classes) && wide.may_signal >= narrow.may_signal,
                "{row:?} {few:?} {more:?}"
            );
        }
    }
}
