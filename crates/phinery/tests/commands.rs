//! `opt`, `run`, `check` and `analyze`, as a user calls them.

use std::io::Write;
use std::process::{Command, Stdio};

const COUNT: &str = "
define i32 @count(i32 %from, i32 %to) {
entry:
  br label %head
head:
  %i = phi i32 [ %from, %entry ], [ %next, %head ]
  %next = add nsw i32 %i, 1
  %again = icmp ult i32 %next, %to
  br i1 %again, label %head, label %done
done:
  %low = and i32 %i, 7
  %same = add i32 %low, 0
  ret i32 %same
}";

/// The exit code, and all that was printed. Where `command` says `-`, it reads `input`.
fn phinery(command: &str, input: &str) -> (i32, String) {
    let mut child = Command::new(env!("CARGO_BIN_EXE_phinery"));
    let child = child.args(command.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = child.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect(command: &str, input: &str, code: i32, parts: &[&str]) {
    let (status, text) = phinery(command, input);
    assert!(status == code && parts.iter().all(|part| text.contains(part)), "`{command}` gave {status}:\n{text}");
}

#[test]
fn run_takes_arguments_by_position_or_name() {
    assert_eq!(phinery("run - to=6 2", COUNT), (0, "5\n".into()));
    expect("run - 1", COUNT, 2, &["`to` needs a value of type i32"]);
    expect("run - 1 many", COUNT, 2, &["`many` is no value of type i32"]);
    expect("run - 1 2 3", COUNT, 2, &["no parameter left for `3`"]);
    expect("run - --call other", COUNT, 2, &["no function `other`"]);
    expect("run - a b", "define i32 @main(i32 %count, ptr %words) { ret i32 %count }", 3, &[]);
}

#[test]
fn run_explains_a_fault() {
    let origin = "the poison comes from @count, block %head: %next = add nsw i32 %i, 1";
    expect("run - 2147483647 0", COUNT, 1, &["undefined behaviour: a branch on poison", "br i1 %again", origin]);
    expect("run - --steps 100 0 -1", COUNT, 1, &["step limit"]);
}

#[test]
fn check_has_an_exit_code_for_each_verdict() {
    let pair = |source, target| format!("define i8 @src(i8 %x) {{ {source} }} define i8 @tgt(i8 %x) {{ {target} }}");
    expect("check -", &pair("ret i8 poison", "ret i8 %x"), 0, &["@tgt: proved"]);
    expect("check -", &pair("ret i8 1", "ret i8 2"), 1, &["source: returns 1", "target: returns 2"]);
    expect("check -", "not a module", 2, &["error"]);
    expect("check -", COUNT, 2, &["must define `@src` and `@tgt`"]);
    expect("check --solver no-such-solver -", &pair("ret i8 %x", "ret i8 2"), 2, &["cannot start the solver"]);
    let endless = "br label %a a: br label %a";
    expect("check -", &pair(endless, "ret i8 2"), 3, &["unknown beyond"]);
}

#[test]
fn opt_counts_what_it_could_check() {
    expect("opt -S -passes=simplify --check -", COUNT, 0, &["0 proved, 1 unknown", "beyond 4 iterations"]);
    let simple = "define i8 @f(i8 %x) { %y = xor i8 %x, 0  ret i8 %y }";
    expect("opt -S -passes=simplify --check -", simple, 0, &["1 proved, 0 unknown"]);
}

#[test]
fn analyze_prints_text_or_json() {
    expect("analyze dominators -", COUNT, 0, &["    %head  idom: %entry  ipdom: %done  frontier: %head\n"]);
    expect(
        "analyze loops -",
        COUNT,
        0,
        &["loop %head  preheader: %entry  blocks: %head  latches: %head  exits: %done"],
    );
    expect("analyze loops --json -", COUNT, 0, &[r#""header": "head""#, r#""irreducible": []"#]);
    expect("analyze ranges -", COUNT, 0, &["in %done  %low: [0, 7]"]);
    let store = "define void @f(ptr %p) { store i8 0, ptr %p  %v = load i8, ptr %p  ret void }";
    expect("analyze memory -", store, 0, &["m1 = store sees m0", "load %v sees m1"]);
}

const SLOT: &str = "define i32 @f(i32 %x) { %p = alloca i32  store i32 %x, ptr %p  %v = load i32, ptr %p  ret i32 %v }";

#[test]
fn opt_takes_one_dash_or_two_and_the_names_of_llvm() {
    let ways = [
        "-S -O2",
        "--S --O2 --o=-",
        "-S -passes=default<O1> -",
        "-S --passes mem2reg",
        "-S -p function(sroa,loop(licm))",
    ];
    ways.iter().for_each(|way| expect(&format!("opt {way}"), SLOT, 0, &["{\n  ret i32 %x\n}"]));
    expect("opt -help", "", 0, &["Examples:", "--print-changed"]);
    expect("opt -print-passes", "", 0, &["  instcombine               simplify,sweep\n"]);
    expect("opt -passes=instcombin", "", 2, &["no pass `instcombin`; the nearest are `instcombine`"]);
    expect("opt -passes=function(gvn", "", 2, &["a `(` has no `)`"]);
    expect("completions bash", "", 0, &["--print-changed"]);
}

#[test]
fn opt_reports_without_writing_a_module() {
    assert_eq!(phinery("opt -disable-output -O2", SLOT), (0, String::new()));
    expect(
        "opt -disable-output -stats -O2",
        SLOT,
        0,
        &["         4         1  instructions\n", "1         0    load\n"],
    );
    expect("opt -disable-output -passes=print<scalar-evolution>,dce", COUNT, 0, &["@count\n", "{%from,+,1}"]);
    let (_, changes) = phinery("opt -disable-output -print-changed -passes=dce,mem2reg,globaldce,dce", SLOT);
    assert_eq!(
        changes.lines().filter(|line| line.contains("***")).collect::<Vec<_>>(),
        ["; *** after mem2reg on @f ***"]
    );
}

#[test]
fn opt_strips_debug_info_on_request() {
    let module = "define void @f() !dbg !2 { ret void, !dbg !DILocation(line: 1, scope: !2) }
        !llvm.dbg.cu = !{!0}  !llvm.module.flags = !{!3}  !3 = !{i32 2, !\"Debug Info Version\", i32 3}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)  !1 = !DIFile(filename: \"a\", directory: \"\")
        !2 = distinct !DISubprogram(unit: !0)";
    expect("opt -S", module, 0, &["ret void, !dbg"]);
    expect("opt -S -strip-debug", module, 0, &["ret void\n"]);
}

#[test]
fn opt_writes_bitcode_to_a_pipe_and_is_quiet_when_that_closes() {
    let start = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_phinery"));
        command.arg("opt").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let [mut heard, mut unheard] = [start(), start()];
    drop(unheard.stdout.take());
    for child in [&mut heard, &mut unheard] {
        child.stdin.take().unwrap().write_all(SLOT.as_bytes()).unwrap();
    }
    let [heard, unheard] = [heard, unheard].map(|child| child.wait_with_output().unwrap());
    assert!(heard.stdout.starts_with(b"BC\xc0\xde"));
    assert!(unheard.status.success() && unheard.stderr.is_empty());
}

#[test]
fn opt_escapes_the_names_of_metadata_as_llvm_does() {
    expect("opt -S", r"!a\\b = !{}  !\31\22 = !{}", 0, &[r"!a\5Cb = !{}", r"!\31\22 = !{}"]);
}

#[test]
fn explain_takes_the_passes_that_opt_takes() {
    expect("explain --passes function(mem2reg,instcombine),strip-debug -", SLOT, 0, &["-passes=function(mem2reg"]);
    expect("explain --passes print<loops> -", "", 2, &["prints no analysis"]);
}

#[test]
fn an_unknown_function_is_a_wrong_call() {
    for command in ["analyze loops", "convert", "explain", "run"] {
        expect(&format!("{command} --function other -"), COUNT, 2, &["no function `other`"]);
    }
}
