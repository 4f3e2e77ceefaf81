//! Text comes back as LLVM prints it, and old spellings as LLVM upgrades them.

use std::io::Write;
use std::process::{Command, Stdio};

use phinery_ir::{Context, IntrinsicSignature, Module, Pattern};
use phinery_text::{load, print};

/// One of each construct, as LLVM 22 prints it.
const EVERYTHING: &str = include_str!("everything.ll");

fn read(text: &str) -> Module {
    load(text.as_bytes())
        .unwrap_or_else(|error| panic!("{error} at {:?} in\n{text}", error.span.clone().map(|span| &text[span])))
        .module
}

fn reprinted(text: &str) -> String {
    String::from_utf8(print(&read(text))).unwrap()
}

/// What `opt` prints, after its lines about the file's name; `None` if it refuses the text.
fn by_llvm(text: &[u8]) -> Option<String> {
    let mut opt = Command::new("opt-22")
        .arg("-S")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("opt-22 is installed");
    opt.stdin.take().unwrap().write_all(text).unwrap();
    let output = opt.wait_with_output().unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).splitn(3, '\n').last().unwrap().trim_start().to_owned())
}

fn agrees_with_llvm(text: &str) {
    // LLVM's upgrade of a lifetime marker leaves this behind, unused and ill-typed.
    let stray = "declare void @llvm.lifetime.start.i64(i64)\n\n";
    assert_eq!(reprinted(text), by_llvm(text.as_bytes()).expect("LLVM accepts the text").replace(stray, ""));
}

#[test]
fn every_construct_is_printed_as_llvm_prints_it() {
    let lines =
        |text: &str| text.lines().map(|line| line.split("; preds").next().unwrap().to_owned()).collect::<Vec<_>>();
    for (ours, llvm) in lines(&reprinted(EVERYTHING)).into_iter().zip(lines(EVERYTHING)) {
        assert_eq!(ours, llvm);
    }
    assert_eq!(by_llvm(reprinted(EVERYTHING).as_bytes()), by_llvm(EVERYTHING.as_bytes()));
}

#[test]
fn layout_and_line_endings_do_not_matter() {
    let expected = reprinted(EVERYTHING);
    let without_comments = EVERYTHING.lines().map(|line| line.split("; ").next().unwrap());
    assert_eq!(reprinted(&without_comments.collect::<Vec<_>>().join(" /* next */ ")), expected);
    assert_eq!(reprinted(&format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"))), expected);
    assert_eq!(
        reprinted(&EVERYTHING.replace("\n  ", "\n").replace("\n}", "\n\t}").replace("poison,", "poison\n,")),
        expected
    );
}

#[test]
fn a_line_that_was_seen_before_gives_the_same_body() {
    let function = |name: &str, a: &str, b: &str, more: &str| {
        format!(
            "define i32 @{name}(ptr %{a}, ptr %{b}) {{\n  store ptr %{a}, ptr %{b}, align 8\n  store i32 7, ptr %{a}, align 4\n  \
             %1 = getelementptr %T, ptr %{b}, i64 1, i32 0, i64 2\n  %2 = call i32 @f(ptr %1, ptr %{a})\n{more}  \
             br label %next\nnext:\n  ret i32 %2\n}}\n"
        )
    };
    let module =
        |parts: &[String]| format!("%T = type {{ [4 x i8] }}\n{}; enough room to scan the last line\n", parts.concat());
    let (first, second) = (function("f", "p", "p2", ""), function("g", "T", "q", ""));
    let rows = |text: &str| {
        let module = read(text);
        let body = module.body(module.find("g").unwrap()).unwrap();
        body.all_insts().map(|inst| (inst, body.op(inst), body.operands(inst).to_vec())).collect::<Vec<_>>()
    };
    assert_eq!(rows(&module(&[first.clone(), second.clone()])), rows(&module(&[second.clone(), first.clone()])));
    agrees_with_llvm(&module(&[first.clone(), second]));
    agrees_with_llvm(&module(&[first, function("g", "q", "p", "  nounwind\n")]));
}

#[test]
fn output_is_the_same_at_any_number_of_threads() {
    let function = |n| {
        format!(
            "define i32 @f{n}(ptr %p) {{\n  %v = load i32, ptr %p, align 4, !k{} !{{i32 {n}}}, !k9 !{{}}\n  %w = call i32 @llvm.abs.i32(i32 %v, i1 true)\n  ret i32 %w\n}}\n",
            n % 7
        )
    };
    let text: String = (0..3000).map(function).collect();
    let with =
        |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| reprinted(&text));
    assert_eq!(with(1), with(4));
}

#[test]
fn a_struct_that_only_a_vector_names_is_defined() {
    agrees_with_llvm("%T = type { i8 }\ndeclare void @f(<2 x target(\"llvm.test.vectorelement\", %T)>)");
}

#[test]
fn x32_implies_pointers_of_32_bits() {
    assert_eq!(read("target triple = \"x86_64-unknown-linux-gnux32\"").cx.layout.pointer_width(0), 32);
}

#[test]
fn old_attributes_are_upgraded() {
    agrees_with_llvm(
        "declare void @f(ptr nocapture readonly) argmemonly readonly\ndeclare void @g() #0\nattributes #0 = { readnone }",
    );
}

#[test]
fn old_intrinsics_are_upgraded() {
    agrees_with_llvm(
        "declare void @llvm.lifetime.start.p0(i64, ptr nocapture)
        declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, i32, <2 x i1>, <2 x i32>)
        declare i32 @llvm.ctlz.i32(i32)
        declare void @llvm.va_start(ptr)
        declare ptr @llvm.stacksave()
        declare i64 @llvm.objectsize.i64(ptr, i1)
        define void @f(<2 x i1> %mask, ...) {
          %slot = alloca i64
          call void @llvm.lifetime.start.p0(i64 8, ptr %slot)
          %lanes = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %slot, i32 4, <2 x i1> %mask, <2 x i32> poison)
          %zeros = call i32 @llvm.ctlz.i32(i32 1)
          call void @llvm.va_start(ptr %slot)
          %top = call ptr @llvm.stacksave()
          %size = call i64 @llvm.objectsize.i64(ptr %slot, i1 false)
          store i32 0, ptr %slot, !tbaa !{!\"int\", !{!\"root\"}}
          ret void
        }",
    );
}

#[test]
fn two_old_intrinsics_that_get_one_name_become_one() {
    let text = reprinted(
        "declare void @llvm.lifetime.start.p5(i64, ptr)
        declare void @llvm.lifetime.start.p0(i64, ptr)",
    );
    assert_eq!(text.matches("declare void @llvm.lifetime.start").count(), 1, "{text}");
}

#[test]
fn debug_intrinsics_become_records() {
    agrees_with_llvm(
        "define void @f(i32 %x) !dbg !3 {
          call void @llvm.dbg.value(metadata i32 %x, metadata !4, metadata !DIExpression()), !dbg !DILocation(line: 1, scope: !3)
          ret void
        }
        declare void @llvm.dbg.value(metadata, metadata, metadata)
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
        !1 = !DIFile(filename: \"a.c\", directory: \"\")
        !2 = !{i32 2, !\"Debug Info Version\", i32 3}
        !3 = distinct !DISubprogram(name: \"f\", isLocal: true, isOptimized: true, unit: !0)
        !4 = !DILocalVariable(name: \"x\", scope: !3)",
    );
}

#[test]
fn intrinsics_need_no_declaration() {
    agrees_with_llvm("define i8 @f(i8 %x) {\n  %y = call i8 @llvm.umax(i8 %x, i8 1)\n  ret i8 %y\n}");
}

#[test]
fn a_target_implies_its_layout() {
    assert!(
        reprinted("target triple = \"x86_64-linux\"\ndefine void @f(ptr %p) {\n store i64 0, ptr %p\n ret void\n}")
            .contains("align 8")
    );
}

/// A type that fits a pattern of the table of intrinsics, with the overloads so far.
fn instance(pattern: Pattern, overloads: &mut Vec<String>) -> String {
    let overload = |number: u8| overloads.get(usize::from(number)).cloned();
    let new = match pattern {
        Pattern::Any | Pattern::Int => "i32",
        Pattern::Float => "float",
        Pattern::Pointer => "ptr",
        Pattern::Vector => "<840 x i32>",
        Pattern::Pointers(_) => "<840 x ptr>",
        Pattern::Exactly(ty) => return Context::default().type_name(ty),
        Pattern::Element(_) => return "i32".into(),
        Pattern::Same(number) => return overload(number).unwrap_or("<840 x i32>".into()),
        Pattern::Part(count) => return format!("<{} x i32>", 840 / u32::from(count)),
        Pattern::Mask(number) if overload(number).is_some_and(|ty| ty.starts_with('<')) => return "<840 x i1>".into(),
        Pattern::Mask(_) => return "i1".into(),
    };
    overloads.push(new.into());
    new.into()
}

#[test]
fn the_table_of_intrinsics_is_llvms() {
    let mut text = String::new();
    // LLVM drops the first kind, and takes the second for an old name of `llvm.vector.extract`.
    let is_kept = |stem: &str| !stem.starts_with("dbg.") && stem != "experimental.vector.extract.last.active";
    for known in IntrinsicSignature::all().iter().filter(|known| is_kept(known.stem)) {
        // The second time, patterns that come before their overloads have them too.
        let mut overloads = Vec::new();
        let slots = || known.results.iter().chain(known.params);
        let mut types = || slots().map(|slot| instance(slot.pattern, &mut overloads)).collect::<Vec<_>>();
        let mut types = [types(), types()][1].clone();
        types.extend(known.is_variadic.then(|| "...".into()));
        let (results, params) = types.split_at(known.results.len());
        let result = if let [only] = results { only.clone() } else { format!("{{{}}}", results.join(", ")) };
        text += &format!("declare {result} @llvm.{}({})\n", known.stem, params.join(", "));
    }
    // Each declaration gets its name and its attributes from the table, or from LLVM's own.
    let declarations = |text: &str| {
        let mut each: Vec<_> = text
            .split("\n\n")
            .filter(|part| part.contains("declare "))
            .map(|part| part.split(" #").next().unwrap().to_owned())
            .collect();
        each.sort();
        each
    };
    let (ours, llvm) = (declarations(&reprinted(&text)), declarations(&by_llvm(text.as_bytes()).unwrap()));
    assert_eq!(ours.iter().filter(|declaration| !llvm.contains(declaration)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn damaged_text_is_refused_if_llvm_refuses_it() {
    let (mut dice, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let mut text = EVERYTHING.as_bytes().to_vec();
        // `opt` also refuses a triple whose target it lacks.
        let (at, from) = (dice.usize(EVERYTHING.find("module asm").unwrap()..text.len()), dice.usize(..text.len() - 4));
        let patch = if dice.bool() { vec![dice.u8(..)] } else { text[from..from + dice.usize(..4)].to_vec() };
        text.splice(at..(at + [1, 1, 4, 40][dice.usize(..4)]).min(text.len()), patch);
        match load(&text) {
            Ok(loaded) => {
                let printed = print(&loaded.module);
                assert!(
                    by_llvm(&printed).is_some(),
                    "accepted {}",
                    text[at - 60..(at + 60).min(text.len())].escape_ascii()
                );
                accepted += 1;
            }
            Err(error) => assert!(error.span.is_none_or(|span| span.end <= text.len())),
        }
    }
    assert!(accepted > 50);
}

#[test]
fn a_removed_global_leaves_null_in_a_node_and_an_empty_node_in_a_call() {
    let mut module = read(
        "@gone = internal global i8 0
        define i1 @test(ptr %pointer) {
          %is_member = call i1 @llvm.type.test(ptr %pointer, metadata ptr @gone)
          ret i1 %is_member
        }
        !named = !{!0}
        !0 = !{ptr @gone}",
    );
    let gone = module.find("gone").unwrap();
    module.retain_globals(|id, _| id != gone);
    let printed = String::from_utf8(print(&module)).unwrap();
    assert!(printed.contains("metadata !{})") && printed.contains("!0 = !{null}"), "{printed}");
    assert!(by_llvm(printed.as_bytes()).is_some(), "{printed}");
}
