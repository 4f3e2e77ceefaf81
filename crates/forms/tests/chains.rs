//! Random programs, in a mix of all four forms, keep their results through random chains of conversions.
//!
//! The interpreter runs each form by that form's own rule, so it shares nothing with the conversions.

use std::fmt::Write;

use fastrand::Rng;
use phinery_forms::{Form, convert, load, to_ssa, write};
use phinery_ir::{Module, Type};
use phinery_semantics::interpreter::{Ending, Interpreter, Scalar};

/// A function with any graph, irreducible ones too. Each block spends fuel, so it always ends.
fn program(dice: &mut Rng) -> String {
    let count = dice.usize(2..7);
    let arity: Vec<usize> = (0..count).map(|_| dice.usize(..4)).collect();
    let mut text = String::from("start {\nfuel ← mutable\nfuel ← 30\nm0 ← mutable\nm1 ← mutable\nm0 ← x\nm1 ← 1\n");
    text += "slot ← alloca 1\nstore slot, 2\nseed ← x + 3\n} [jmp b0";
    text += &", x".repeat(arity[0]);
    text += "]\n";
    for block in 0..count {
        let params: Vec<String> = (0..arity[block]).map(|index| format!("p{block}_{index}")).collect();
        writeln!(text, "b{block}({}) {{", params.join(", ")).unwrap();
        let mut known = [params, ["x", "m0", "m1", "fuel", "7"].map(String::from).to_vec()].concat();
        let pick = |dice: &mut Rng, known: &[String]| known[dice.usize(..known.len())].clone();
        for index in 0..3 {
            let (name, a, b) = (format!("v{block}_{index}"), pick(dice, &known), pick(dice, &known));
            match dice.u8(..6) {
                0 => writeln!(text, "{name} ← load slot\nstore slot, {a}"),
                1 => writeln!(text, "{name} ← {a}\nm{} ← {b}", dice.u8(..2)),
                2 => {
                    let operand = |_| format!(", v{}_{}", dice.usize(..count), dice.u8(..3));
                    writeln!(text, "{name} ← phi seed{}", (0..2).map(operand).collect::<String>())
                }
                _ => writeln!(text, "{name} ← {a} * 3 {} {b}", ["+", "^", "-"][dice.usize(..3)]),
            }
            .unwrap();
            known.push(name);
        }
        let mut edge = || {
            let target = dice.usize(..count);
            format!("b{target}({})", (0..arity[target]).map(|_| pick(dice, &known)).collect::<Vec<_>>().join(", "))
        };
        let edges = [edge(), edge(), edge()];
        let (sum, test) = (known.join(" * 5 + "), pick(dice, &known));
        writeln!(text, "fuel ← fuel - 1\n}} [branch fuel < 0, end({sum}), c{block}]").unwrap();
        match dice.u8(..3) {
            0 => writeln!(text, "c{block} {{}} [jmp {}]", edges[0]),
            1 => writeln!(text, "c{block} {{}} [branch {test} & 2 = 0, {}, {}]", edges[0], edges[1]),
            _ => writeln!(text, "c{block} {{}} [switch {test} & 3, {}, 1: {}, 2: {}]", edges[0], edges[1], edges[2]),
        }
        .unwrap();
    }
    text + "end(result) {} [ret result]\n"
}

fn read(text: &[u8]) -> Module {
    load(text)
        .unwrap_or_else(|error| panic!("{error} at {:?} in\n{}", error.span, String::from_utf8_lossy(text)))
        .module
}

fn results(module: &Module) -> [Vec<Scalar>; 3] {
    let (id, _) = module.bodies().next().unwrap();
    [0, 1, 6].map(|x| {
        match Interpreter::new(module).step_limit(100_000).call(id, &[Scalar::new(Type::I64, x)]).ending {
            Ok(Ending::Returned { value, .. }) => value,
            other => panic!("{other:?}"),
        }
    })
}

#[test]
fn conversions_keep_results() {
    for seed in 0..600 {
        let mut dice = Rng::with_seed(seed);
        let mut text = program(&mut dice).into_bytes();
        let mut module = read(&text);
        let expected = results(&module);
        for _ in 0..4 {
            let before = std::mem::take(&mut text);
            match Form::ALL.get(dice.usize(..5)) {
                Some(&form) => {
                    convert(&mut module, form).unwrap();
                    write(&module, &mut text).unwrap();
                }
                None => {
                    to_ssa(&mut module);
                    text = phinery_text::print(&module);
                }
            }
            module = read(&text);
            let (before, after) = (String::from_utf8_lossy(&before), String::from_utf8_lossy(&text));
            assert_eq!(results(&module), expected, "seed {seed}:\n{before}\nbecame\n{after}");
        }
    }
}
