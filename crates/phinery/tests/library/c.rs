//! Targets and C's calling convention agree with clang's.

use std::fmt::Write;

use phinery::{CSignature, CType, ConstantKind, Level, Module, Target, Type};

#[test]
fn each_target_has_clangs_data_layout() {
    for triple in [
        "x86_64-unknown-linux-gnu",
        "x86_64-apple-darwin",
        "x86_64-pc-windows-msvc",
        "x86_64-unknown-freebsd",
        "i686-unknown-linux-gnu",
        "aarch64-unknown-linux-gnu",
        "aarch64-apple-darwin",
        "aarch64-pc-windows-msvc",
        "armv7-unknown-linux-gnueabihf",
        "riscv64-unknown-linux-gnu",
        "wasm32-unknown-unknown",
    ] {
        let module =
            Module::parse(crate::shell(&[], &format!("clang-22 --target={triple} -xc /dev/null -emit-llvm -c -o -")));
        assert_eq!(Target::from_triple(triple).unwrap().data_layout(), module.unwrap().data_layout(), "{triple}");
    }
}

const SCALARS: [(&str, CType); 9] = [
    ("signed char", CType::I8),
    ("unsigned char", CType::U8),
    ("short", CType::I16),
    ("unsigned short", CType::U16),
    ("int", CType::I32),
    ("long", CType::I64),
    ("float", CType::F32),
    ("float", CType::F32),
    ("double", CType::F64),
];

/// A type, its name in C, and the paths to its scalars. A struct's definition is added to `text`.
fn random_type(random: &mut fastrand::Rng, depth: u32, text: &mut String) -> (CType, String, Vec<String>) {
    if depth == 0 || random.u32(..3) == 0 {
        let (name, ty) = &SCALARS[random.usize(..SCALARS.len())];
        return (ty.clone(), name.to_string(), vec![String::new()]);
    }
    let (mut fields, mut members, mut paths) = (Vec::new(), String::new(), Vec::new());
    for index in 0..random.u32(1..4) {
        let (ty, name, inner) = random_type(random, depth - 1, text);
        let len = random.u64(1..3);
        write!(members, "{name} f{index}[{len}]; ").unwrap();
        paths.extend((0..len).flat_map(|at| inner.iter().map(move |path| format!(".f{index}[{at}]{path}"))));
        fields.push((format!("f{index}"), CType::Array(ty.into(), len)));
    }
    let name = format!("S{}", text.len());
    writeln!(text, "typedef struct {{ {members}}} {name};").unwrap();
    (CType::Struct(name.clone(), fields), name, paths)
}

/// C calls a function that the builder has made, which passes everything on to C, and the result back.
#[test]
fn random_signatures_pass_their_values_both_ways() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut module = Module::with_target(&Target::host().unwrap());
    let (mut text, mut calls) = ("#include <assert.h>\n".to_owned(), String::new());
    for number in 0..120 {
        let depth = 1 + number % 2;
        let params: Vec<_> = (0..random.u32(1..12)).map(|_| random_type(&mut random, depth, &mut text)).collect();
        let signature =
            CSignature::new(params.iter().map(|param| param.0.clone()).collect::<Vec<_>>(), params[0].0.clone());
        let callee = module.declare_c(&format!("callee{number}"), &signature).unwrap();
        let relay = |builder: &mut phinery::Builder, arguments: &[_]| builder.call_c(&callee, arguments);
        module.define_c(&format!("relay{number}"), &signature, relay).unwrap();

        let mut declared = Vec::new();
        let [mut names, mut sets, mut tests, mut returned] = [const { Vec::new() }; 4];
        for (index, (_, name, paths)) in params.iter().enumerate() {
            declared.push(format!("{name} p{index}"));
            names.push(format!("p{index}"));
            for path in paths {
                // As an `int`, a small integer shows whether it was extended rightly.
                let value = format!("(int)(typeof(p{index}{path})){}", random.i8(..));
                sets.push(format!("p{index}{path} = {value};"));
                tests.push(format!("assert((int)p{index}{path} == {value});"));
                returned.extend(tests.last().filter(|_| index == 0).cloned());
            }
        }
        let (result, list) = (&params[0].1, declared.join(", "));
        writeln!(text, "{result} relay{number}({list}), callee{number}({list});").unwrap();
        writeln!(text, "{result} callee{number}({list}) {{ {} return p0; }}", tests.concat()).unwrap();
        let call = format!("p0 = relay{number}({});", names.join(", "));
        writeln!(calls, "{{ {}; {} {call} {} }}", declared.join("; "), sets.concat(), returned.concat()).unwrap();
    }
    let text = format!("{text}int main() {{ {calls} }}");
    let plain = module.to_object().unwrap();
    module.optimize(Level::O2).unwrap();
    let files = [("main.c", text.as_bytes()), ("plain.o", &plain), ("optimized.o", &module.to_object().unwrap())];
    let line =
        "clang-22 -O1 -w -c main.c && for each in plain optimized; do cc main.o $each.o && ./a.out && echo right; done";
    assert_eq!(crate::shell(&files, line), b"right\nright\n");
}

#[test]
fn a_declared_function_gets_its_body_invokes_and_returns_early() {
    let mut module = Module::with_target(&Target::host().unwrap());
    let big = CType::structure("Big", [("words", CType::Array(CType::I64.into(), 3))]);
    let signature = CSignature::new([big.clone()], big);
    let [risky, guarded] = ["risky", "guarded"].map(|name| module.declare_c(name, &signature).unwrap());
    let personality = module.declare_variadic("__gxx_personality_v0", &[], Type::I32).unwrap();
    let any_type = module.constant(Type::PTR, ConstantKind::Zero).unwrap();
    let build = |builder: &mut phinery::Builder, arguments: &[_]| {
        builder.set_personality(personality)?;
        let caught = builder.block("caught");
        let result = builder.invoke_c(&risky, arguments, (caught, &[]))?;
        builder.ret_c(&signature, result)?;
        builder.switch_to(caught);
        builder.landing_pad(&[any_type], false).map(|_| Some(arguments[0]))
    };
    module.edit_c(&guarded, build).unwrap();
    let main = r#"#include <cstdio>
        struct Big { long words[3]; };
        extern "C" Big guarded(Big);
        extern "C" Big risky(Big big) { if (big.words[0]) throw 0; big.words[2]++; return big; }
        int main() { printf("%ld %ld", guarded({{0, 0, 5}}).words[2], guarded({{1, 0, 5}}).words[2]); }"#;
    let files = [("main.cpp", main.as_bytes()), ("own.o", &module.to_object().unwrap())];
    assert_eq!(crate::shell(&files, "clang++-22 -w main.cpp own.o && ./a.out"), b"6 5");
}
