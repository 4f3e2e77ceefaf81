//! The interpreter prints what the same module prints after `llc -O0`. The folder and the checker
//! share its reading of LangRef, so this is what would catch a misreading.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use phinery_semantics::interpreter::{Ending, Interpreter};

fn run(command: &mut Command) -> Vec<u8> {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; `cargo xtask test` installs the tools"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// What the module prints when it is interpreted, and when it is compiled.
fn outputs(text: &str) -> [String; 2] {
    let directory = tempfile::tempdir().unwrap();
    let [source, object, program] = ["program.ll", "program.o", "program"].map(|name| directory.path().join(name));
    std::fs::write(&source, text).unwrap();
    run(Command::new("llc-22").args(["-O0", "-filetype=obj", "-relocation-model=pic", "-o"]).args([&object, &source]));
    run(Command::new("clang++-22").arg("-o").args([&program, &object]));
    let module = crate::module(text);
    let outcome = Interpreter::new(&module).run_main(module.find("main").unwrap(), &[b"program"]);
    assert_eq!(outcome.ending, Ok(Ending::Exited(0)));
    [outcome.output, run(&mut Command::new(program))].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn programs_print_the_same() {
    for name in ["library.c", "control.c", "environment.c", "exceptions.cpp"] {
        for level in ["-O0", "-O2"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name);
            let text = run(Command::new("clang-22").args([level, "-S", "-emit-llvm", "-o", "-"]).arg(path));
            let [interpreted, compiled] = outputs(&String::from_utf8(text).unwrap());
            assert_eq!(interpreted, compiled, "{name} at {level}");
        }
    }
}

/// One operation on operands that it loads from memory.
struct Case {
    operand: (&'static str, u32),
    arity: usize,
    result: (&'static str, u32),
    /// With `$0`, `$1` and `$2` for the operands.
    code: String,
}

const INTEGERS: [(&str, u32); 8] = [
    ("i8", 8),
    ("i17", 17),
    ("i32", 32),
    ("i64", 64),
    ("i128", 128),
    ("i200", 200),
    ("<4 x i16>", 64),
    ("<3 x i32>", 96),
];
const FLOATS: [(&str, u32); 5] = [("half", 16), ("float", 32), ("double", 64), ("fp128", 128), ("<2 x float>", 64)];

fn random_case(rng: &mut fastrand::Rng) -> Case {
    let int = INTEGERS[rng.usize(..INTEGERS.len())];
    let float = FLOATS[rng.usize(..FLOATS.len())];
    let scalar_int = INTEGERS[rng.usize(..6)];
    let scalar_float = FLOATS[rng.usize(..4)];
    let other_float = FLOATS[rng.usize(..4)];
    let kind = rng.u8(..14);
    let mut pick = |words: &'static str| rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
    let case = |operand, arity, result, code| Case { operand, arity, result, code };
    let call = |operand: (&'static str, u32), arity, result: (&'static str, u32), name: &str, extra: &str| {
        let args: Vec<_> = (0..arity).map(|index| format!("{} ${index}", operand.0)).collect();
        Case { operand, arity, result, code: format!("call {} @llvm.{name}({}{extra})", result.0, args.join(", ")) }
    };
    match kind {
        0 | 1 => case(int, 2, int, format!("{} {} $0, $1", pick("add sub mul and or xor"), int.0)),
        2 => call(int, 2, int, pick("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat"), ""),
        3 => call(int, 1, int, pick("ctlz cttz abs"), ", i1 false"),
        4 => call(int, 1, int, pick("ctpop bitreverse"), ""),
        // llc cannot compile these two at 200 bits.
        5 if int.1 <= 128 => call(int, 3, int, pick("fshl fshr"), ""),
        6 => case(scalar_int, 2, ("i1", 1), format!("icmp {} {} $0, $1", pick("eq ne ult ule sgt sge"), scalar_int.0)),
        7 => case(float, 2, float, format!("{} {} $0, $1", pick("fadd fsub fmul fdiv"), float.0)),
        8 => case(
            scalar_float,
            2,
            ("i1", 1),
            format!("fcmp {} {} $0, $1", pick("oeq ogt ole one ord ult uge une"), scalar_float.0),
        ),
        9 => call(float, 1, float, pick("sqrt floor ceil trunc round roundeven fabs"), ""),
        10 => call(scalar_float, 1, INTEGERS[scalar_int.1 as usize % 4], pick("fptosi.sat fptoui.sat"), ""),
        11 if scalar_int.1 <= 128 => case(
            scalar_int,
            1,
            other_float,
            format!("{} {} $0 to {}", pick("sitofp uitofp"), scalar_int.0, other_float.0),
        ),
        12 => call(scalar_float, 1, ("i1", 1), "is.fpclass", &format!(", i32 {}", pick("1 2 24 96 144 264 516 707"))),
        _ => {
            let op = pick("udiv sdiv urem srem shl lshr ashr");
            let wide = scalar_int.0;
            let mask = if op.contains("sh") { "and {} $1, 7" } else { "or {} $1, 2" }.replace("{}", wide);
            case(scalar_int, 2, scalar_int, format!("{mask}\n $even = and {wide} $r, -2\n $r2 = {op} {wide} $0, $even"))
        }
    }
}

#[test]
fn operations_give_the_same_bits() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text = String::from(
        "declare i32 @printf(ptr, ...)\n@format = constant [5 x i8] c\"%lx \\00\"\n@newline = constant [2 x i8] c\"\\0A\\00\"\n",
    );
    let mut main = String::from("define i32 @main() {\n");
    let mut codes = Vec::new();
    for index in 0..1200 {
        let Case { operand: (ty, width), arity, result: (result, result_width), code } = random_case(&mut rng);
        _ = writeln!(text, "define void @case{index}() {{\n %slot = alloca i256");
        for operand in 0..arity {
            let mut half =
                || [rng.u128(..), rng.u128(..3), !rng.u128(..3), rng.u128(..) << rng.u32(..128)][rng.usize(..4)];
            // The high bits of the number are kept, since a float's exponent is there.
            let high = half();
            let low = half();
            _ = writeln!(
                text,
                " store volatile i256 u0x{high:032x}{low:032x}, ptr %slot\n %wide{operand} = load volatile i256, ptr %slot"
            );
            _ = writeln!(
                text,
                " %top{operand} = lshr i256 %wide{operand}, {}",
                if rng.bool() { 256 - width } else { 0 }
            );
            _ = writeln!(
                text,
                " %bits{operand} = trunc i256 %top{operand} to i{width}\n %v{operand} = bitcast i{width} %bits{operand} to {ty}"
            );
        }
        let last = if code.contains("$r2") { "%vr2" } else { "%vr" };
        _ = writeln!(text, " %vr = {}", code.replace('$', "%v"));
        // Which NaN an operation returns is left open.
        let settled = if FLOATS.contains(&(result, result_width)) {
            let mask = if result.starts_with('<') { "<2 x i1>" } else { "i1" };
            format!(
                "%nan = fcmp uno {result} {last}, {last}\n %settled = select {mask} %nan, {result} zeroinitializer, {result} {last}"
            )
        } else {
            format!("%settled = bitcast {result} {last} to {result}")
        };
        _ = writeln!(
            text,
            " {settled}\n %number = bitcast {result} %settled to i{result_width}\n %all = zext i{result_width} %number to i256"
        );
        for word in 0..result_width.div_ceil(64) {
            _ = writeln!(
                text,
                " %shifted{word} = lshr i256 %all, {}\n %word{word} = trunc i256 %shifted{word} to i64",
                64 * word
            );
            _ = writeln!(text, " call i32 (ptr, ...) @printf(ptr @format, i64 %word{word})");
        }
        text += " call i32 (ptr, ...) @printf(ptr @newline)\n ret void\n}\n";
        _ = writeln!(main, " call void @case{index}()");
        codes.push(code);
    }
    let [interpreted, compiled] = outputs(&format!("{text}{main} ret i32 0\n}}"));
    assert_eq!(interpreted.lines().count(), codes.len());
    let differing = interpreted
        .lines()
        .zip(compiled.lines())
        .zip(codes.iter().enumerate())
        .filter(|((ours, theirs), _)| ours != theirs);
    assert_eq!(differing.collect::<Vec<_>>(), []);
}
