//! The solver confirms the term simplifier, and that both kinds of domain mean the same.

use std::time::Duration;

use phinery_semantics::domain::Domain;

use super::*;

const PATIENCE: Duration = Duration::from_secs(120);

/// A term as the simplifier builds it, and the same term untouched.
type Pair = (Term, Term);

fn random_pair(terms: &Terms, rng: &mut fastrand::Rng, leaves: &[Term], sort: Sort, depth: u32) -> Pair {
    use BitOp::*;
    let (op, sorts) = match (sort, rng.u8(..8)) {
        (Sort::Bits(width), kind) if depth == 0 || kind == 0 => {
            let leaf = match rng.u8(..3) {
                0 => terms.constant(width, rng.choice([0, 1, 2, 4, 7, u128::MAX]).unwrap()),
                _ => terms.extract(leaves[rng.usize(..2)], rng.u32(..=1) * (6 - width), width),
            };
            return (leaf, leaf);
        }
        (_, kind) if depth == 0 || kind == 0 => {
            let leaf = rng.choice([Term::TRUE, Term::FALSE, leaves[2], leaves[2], leaves[3]]).unwrap();
            return (leaf, leaf);
        }
        (_, 1) => (Op::Ite, vec![Sort::Bool, sort, sort]),
        (Sort::Bits(width @ 2..), 2) => {
            let low = rng.u32(1..width);
            (Op::Concat, vec![Sort::Bits(width - low), Sort::Bits(low)])
        }
        (Sort::Bits(width), 3) => (Op::Extract(rng.u32(..=6 - width)), vec![Sort::Bits(6)]),
        (Sort::Bits(width @ 2..), 4) if rng.bool() => (Op::SignExtend, vec![Sort::Bits(rng.u32(1..width))]),
        (Sort::Bits(_), 5 | 6) => (Op::Bits(rng.choice([Add, Add, Sub]).unwrap()), vec![sort; 2]),
        (Sort::Bits(_), _) => {
            let ops = [Mul, UDiv, URem, SDiv, SRem, And, Or, Xor, Shl, LShr, AShr];
            (Op::Bits(rng.choice(ops).unwrap()), vec![sort; 2])
        }
        (_, 2) => (Op::Not, vec![sort]),
        (_, 3 | 4) => (rng.choice([Op::And, Op::Or, Op::Eq]).unwrap(), vec![sort; 2]),
        _ => {
            let ops = [Op::Eq, Op::Eq, Op::Ult, Op::Slt, Op::MulOverflows { signed: rng.bool() }];
            (rng.choice(ops).unwrap(), vec![Sort::Bits(rng.u32(1..=6)); 2])
        }
    };
    let (simplified, untouched): (Vec<_>, Vec<_>) =
        sorts.into_iter().map(|sort| random_pair(terms, rng, leaves, sort, depth - 1)).unzip();
    (terms.make(op, sort, &simplified), terms.intern(op, sort, &untouched))
}

#[test]
fn simplified_terms_equal_the_originals() {
    for seed in 0..20 {
        let terms = Terms::default();
        let mut rng = fastrand::Rng::with_seed(seed);
        let leaves = [Sort::Bits(6), Sort::Bits(6), Sort::Bool, Sort::Bool].map(|sort| terms.input(sort));
        let differs = (0..300).fold(Term::FALSE, |so_far, _| {
            let sort = if rng.bool() { Sort::Bool } else { Sort::Bits(rng.u32(1..=6)) };
            let depth = rng.u32(1..5);
            let (simplified, untouched) = random_pair(&terms, &mut rng, &leaves, sort, depth);
            let equal = terms.intern(Op::Eq, Sort::Bool, &[simplified, untouched]);
            terms.intern(Op::Or, Sort::Bool, &[so_far, terms.intern(Op::Not, Sort::Bool, &[equal])])
        });
        let answer = Solver::default().solve(&terms, differs, &leaves, PATIENCE).unwrap();
        assert_eq!(answer, Answer::Unsatisfiable, "seed {seed}");
    }
}

#[test]
fn symbolic_floats_agree_with_concrete_ones() {
    let mut rng = fastrand::Rng::with_seed(1);
    let roundings =
        [Rounding::NearestEven, Rounding::NearestAway, Rounding::Upward, Rounding::Downward, Rounding::TowardZero];
    for format in [Format::Half, Format::BFloat, Format::Single, Format::Double, Format::Extended, Format::Quad] {
        let terms = Terms::default();
        let width = format.width();
        let mut pinned = Term::TRUE;
        let mut differs = Term::FALSE;
        let nan = terms.constant(width, format.preferred_nan());
        let arithmetic = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div].map(|op| (op, 2));
        let others = [FloatOp::Sqrt, FloatOp::RoundToIntegral, FloatOp::FromSigned, FloatOp::FromUnsigned];
        for (op, arity) in arithmetic.into_iter().chain(others.map(|op| (op, 1))).chain([(FloatOp::Fma, 3)]) {
            for rounding in roundings {
                let mut number = || {
                    let fraction = rng.u128(..1 << format.fraction_width());
                    let sign = u128::from(rng.bool()) * format.sign_bit();
                    terms.constant(width, sign | format.power_of_two(rng.u32(..12)) | fraction)
                };
                let numbers: Vec<_> = (0..arity).map(|_| number()).collect();
                let variables: Vec<_> = numbers.iter().map(|_| terms.input(Sort::Bits(width))).collect();
                pinned = terms.both(pinned, terms.all(variables.iter().zip(&numbers).map(|(&v, &n)| terms.eq(v, n))));
                let [concrete, symbolic] =
                    [&numbers, &variables].map(|on| terms.float_op(op, format, rounding, on, nan));
                differs = terms.either(differs, terms.ne(concrete, symbolic));
            }
        }
        let answer = Solver::default().solve(&terms, pinned, &[differs], PATIENCE).unwrap();
        assert_eq!(answer, Answer::Satisfiable(vec![0u8.into()]), "{format:?}");
    }
}

#[test]
fn a_missing_solver_is_named() {
    let error = Solver::new("no-such-solver").solve(&Terms::default(), Term::TRUE, &[], PATIENCE).unwrap_err();
    assert!(error.to_string().starts_with("cannot start the solver `no-such-solver`"), "{error}");
}

#[test]
fn the_solver_sees_overflow_and_underflow_where_the_software_floats_do() {
    use phinery_semantics::domain::{FloatOp, Format, Narrow, Rounding, Word};
    for format in [Format::Half, Format::BFloat] {
        let t = Terms::default();
        let one = format.power_of_two(0);
        let least = format.smallest_normal();
        let most = format.largest();
        let half_step = format.power_of_two(format.bias() - format.fraction_width() - 1);
        let products = [(least + 1, one - 2), (least, one - 1), (most - 1, one + 1), (most, one + 1)];
        let cases = products.map(|pair| (FloatOp::Mul, pair)).into_iter().chain([(FloatOp::Add, (most, half_step))]);
        let mut differences = Vec::new();
        for ((op, (a, b)), sign) in cases.flat_map(|case| [(case, 0), (case, format.sign_bit())]) {
            let words = [a | sign, b].map(|bits| Word::new(16, bits));
            let unknown = t.input(Sort::Bits(16));
            for &mode in Rounding::ALL {
                let told = t.float_range(op, format, mode, &[unknown, t.constant(16, b)]);
                let expected = Narrow::default().float_range(op, format, mode, &words).map(|holds| t.truth(holds));
                let mut differs = [t.either(t.differ(told[0], expected[0]), t.differ(told[1], expected[1]))];
                t.substitute(&mut differs, &[(unknown, t.constant(16, a | sign))].into_iter().collect());
                differences.extend(differs);
            }
        }
        let answer = Solver::default().solve(&t, t.any(differences), &[], std::time::Duration::from_secs(120));
        assert_eq!(answer.unwrap(), Answer::Unsatisfiable, "{format:?}");
    }
}
