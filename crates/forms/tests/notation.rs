//! The block notation: what it means, how it is printed, and what it refuses.

use phinery_forms::{Form, convert, load, to_ssa, write};
use phinery_ir::Module;
use phinery_semantics::interpreter::{Ending, Interpreter, Scalar};

fn read(text: &str) -> Module {
    load(text.as_bytes()).unwrap_or_else(|error| panic!("{error} at {:?} in\n{text}", error.span)).module
}

fn in_form(text: &str, form: Form) -> String {
    let (mut module, mut out) = (read(text), Vec::new());
    convert(&mut module, form).unwrap();
    write(&module, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn as_llvm(text: &str) -> String {
    let mut module = read(text);
    to_ssa(&mut module);
    String::from_utf8(phinery_text::print(&module)).unwrap()
}

/// What the last function returns.
fn result(text: &str, arguments: &[i64]) -> String {
    let module = read(text);
    let (id, body) = module.bodies().last().unwrap();
    let arguments: Vec<_> = body.args().zip(arguments).map(|(arg, &value)| Scalar::new(body.ty(arg), value)).collect();
    match Interpreter::new(&module).step_limit(100_000).call(id, &arguments).ending {
        Ok(Ending::Returned { value, .. }) => value[0].to_string(),
        other => panic!("{other:?} from\n{text}"),
    }
}

/// Checks the result as written, in each form, and as LLVM's text.
fn computes(text: &str, arguments: &[i64], expected: &str) {
    for spelling in Form::ALL.map(|form| in_form(text, form)).into_iter().chain([text.to_owned(), as_llvm(text)]) {
        assert_eq!(result(&spelling, arguments), expected, "{spelling}");
    }
}

const FIBONACCI: &str = "\
fn fib(n) {
  start {} [jmp loop, 0, 1, 0]
  loop(a, b, i) {} [branch i < n, step, done]
  step {
    sum ← a + b
    next ← i + 1
  } [jmp loop, b, sum, next]
  done {} [ret a]
}
";

#[test]
fn the_params_form_prints_as_it_was_written() {
    assert_eq!(in_form(FIBONACCI, Form::Params), FIBONACCI);
    assert_eq!(in_form(&in_form(FIBONACCI, Form::Phi), Form::Params), FIBONACCI);
    computes(FIBONACCI, &[10], "55");
}

#[test]
fn the_mutable_form_is_coalesced() {
    let text = in_form(FIBONACCI, Form::Mutable);
    assert!(
        text.contains("  step {\n    sum ← a + b\n    i ← i + 1\n    a ← b\n    b ← sum\n  } [jmp loop]"),
        "{text}"
    );
}

#[test]
fn the_phi_form_has_proxies_only_where_they_are_needed() {
    let text = in_form(FIBONACCI, Form::Phi);
    assert!(text.contains("a ← phi a.0, a.1\n    b ← phi b.0, sum\n    i ← phi i.0, next"), "{text}");
}

#[test]
fn each_form_chooses_a_value() {
    let branch = "[branch x=0, zero, other]";
    for text in [
        format!(
            "first {{ r ← alloca 1 }} {branch} zero {{ store r, 7 }} [jmp end] other {{ store r, 9 }} [jmp end] end {{ v ← load r }} [ret v]"
        ),
        format!(
            "first {{ r ← mutable byte }} {branch} zero {{ r ← 7 }} [jmp end] other {{ r ← 9 }} [jmp end] end {{}} [ret r]"
        ),
        format!("first {{}} {branch} zero {{}} [jmp end, 7] other {{}} [jmp end(9)] end(v) {{}} [ret v]"),
        format!(
            "first {{}} {branch} zero {{ a <- 7 }} [jmp end] other {{ b <- 9 }} [jmp end] end {{ v <- phi a, b }} [ret v]"
        ),
        "first {} [branch x=0, end(7), end(9)] end(v) {} [ret v]".to_owned(),
        "first {} [switch x, end(9), 0: end(7), 5: end(1)] end(v) {} [ret v]".to_owned(),
    ] {
        computes(&text, &[0], "7");
        computes(&text, &[1], "9");
        assert!(!in_form(&text, Form::Params).contains("alloca"));
    }
}

#[test]
fn a_phi_is_the_most_recent_operand_wherever_that_was_assigned() {
    let text = "first { a ← 1 } [branch x=0, again, join] again { b ← 2 } [jmp join] join {} [jmp end] end { r ← phi a, b } [ret r]";
    computes(text, &[0], "2");
    computes(text, &[1], "1");
}

#[test]
fn phis_take_effect_in_order() {
    // The second phi sees the first as just assigned.
    computes("first { a ← 1  b ← 2 } [jmp end] end { p ← phi a  q ← phi b, p } [ret q]", &[], "1");
}

#[test]
fn swaps_and_lost_copies_survive() {
    let swap =
        "first {} [jmp head, 3, 4, n] head(a, b, k) {} [branch k=0, done, head(b, a, k - 1)] done {} [ret a * 10 + b]";
    computes(swap, &[2], "34");
    computes(swap, &[3], "43");
    computes("first {} [jmp head, 0] head(i) { j ← i + 1 } [branch j < n, head(j), done] done {} [ret i]", &[5], "4");
}

#[test]
fn phis_are_minimal_and_pruned_in_an_irreducible_graph() {
    let text = "
        first { fixed ← mutable  dead ← mutable  k ← mutable  fixed ← 5  k ← n } [branch n=0, left, right]
        left { dead ← 1  k ← k - 1 } [branch k < 0, done, right]
        right { dead ← 2 } [jmp left]
        done {} [ret fixed + k]";
    computes(text, &[3], "4");
    assert_eq!(as_llvm(text).matches(" = phi ").count(), 2);
}

#[test]
fn types_are_inferred_across_functions() {
    let text = "fn half(x) { e {} [ret x / 2.0] }\nfn narrow(b: byte) { e {} [ret b + 200] }\nfn f(n) { e { h ← half(9)  r ← fptosi h } [ret r + n] }";
    let llvm = as_llvm(text);
    assert!(llvm.contains("define double @half(double %x)") && llvm.contains("define i8 @narrow(i8 %b)"), "{llvm}");
    computes(text, &[1], "5");
}

#[test]
fn operators_bind_as_documented() {
    computes("e { a ← 1 + 2 * 3 - -x % 4  b ← a << 1 | 0x100  c ← select a & 1 == 0, b, 0 } [ret c]", &[5], "272");
}

#[test]
fn a_hexadecimal_number_can_be_negated() {
    computes("e {} [ret -0x10]", &[], "-16");
}

#[test]
fn a_negative_zero_needs_no_point() {
    computes("e { z: double ← -0 } [ret 1.0 / z < 0.0]", &[], "1");
}

#[test]
fn llvm_spellings_mix_in_and_the_first_block_can_be_a_loop() {
    let text = "top { %wide = sext i8 %x to i64  y ← udiv wide, 2 } [br i1 false, label %top, label %end(y)] end(v) {} [ret i64 %v]";
    computes(text, &[8], "4");
}

#[test]
fn llvm_text_comes_back_unchanged() {
    let llvm = as_llvm(include_str!("../../text/tests/everything.ll"));
    // A phi's inputs have no order in the notation.
    let words = |text: &str| {
        let sorted = |line: &str| {
            let mut words: Vec<_> = line.split([' ', ',']).collect();
            if line.contains(" = phi ") {
                words.sort_unstable();
            }
            words.join(" ")
        };
        text.lines().map(sorted).collect::<Vec<_>>()
    };
    for form in [Form::Params, Form::Phi] {
        assert_eq!(words(&as_llvm(&in_form(&llvm, form))), words(&llvm), "{form:?}");
    }
    for form in [Form::Mutable, Form::Memory] {
        read(&as_llvm(&in_form(&llvm, form)));
    }
}

#[test]
fn a_value_without_a_size_has_no_memory_form() {
    let mut module = read("%T = type opaque  fn f(p: %T) { e {} [jmp a, p] a(x) {} [ret] }");
    assert!(convert(&mut module, Form::Memory).is_err());
}

#[test]
fn errors_point_at_their_cause() {
    let deep = format!("e {{}} [ret {}»(1", "(".repeat(64));
    for (text, message) in [
        ("e {} [jmp »nowhere]", "there is no block `nowhere`"),
        ("e {} [jmp »f, 1, 2] f(a) {} [ret a]", "`f` takes 1 argument, but this edge passes 2"),
        ("e { a ← 1  »a ← 2 } [ret a]", "`a` is assigned twice"),
        ("e {} [branch x=0, l, r] l { a ← 1 } [jmp r] r {} [ret »a]", "`a` is not available here"),
        ("e {} [branch x=0, l, r] l { a ← 1 } [jmp r] r {} [jmp z, »a] z(v) {} [ret v]", "`a` is not available here"),
        (
            "e {} [branch x=0, l, r] l { a ← 1 } [jmp r] r { p ← »phi a } [ret p]",
            "before any of its operands is assigned",
        ),
        ("e { a: i8 ← 1  b: i16 ← 2 } [ret a + »b]", "`b` has type `i16`, but `i8` is expected"),
        ("fn f() { e {} [ret »free] }", "`free` is not defined"),
        ("e { a ← »g(1) } [ret a]", "there is no function `g`"),
        ("e {} [ret »1e3]", "expected a number"),
        ("e {} [ret »12abc]", "expected a number"),
        ("e { a ← 1 } »ret a", "expected a terminator in brackets"),
        ("e {} [ret 0] »e {} [ret 1]", "there is already a block `e`"),
        (&deep, "nested more than 64 deep"),
    ] {
        let Err(error) = load(text.replace('»', "").as_bytes()) else { panic!("accepted {text}") };
        assert!(error.message.contains(message), "{text}: {error}");
        assert_eq!(error.span.map(|span| span.start), text.find('»'), "{text}");
    }
}

#[test]
fn damaged_text_is_read_or_refused_at_a_place() {
    let mut dice = fastrand::Rng::with_seed(3);
    let everything = include_str!("../../text/tests/everything.ll");
    let originals = Form::ALL.map(|form| [in_form(FIBONACCI, form), in_form(everything, form)]).concat();
    for _ in 0..4000 {
        let mut text = originals[dice.usize(..originals.len())].clone().into_bytes();
        let (at, from) = (dice.usize(..text.len()), dice.usize(..text.len() - 8));
        let patch = text[from..from + dice.usize(..8)].to_vec();
        text.splice(at..(at + dice.usize(..8)).min(text.len()), patch);
        match load(&text) {
            Ok(mut loaded) => {
                convert(&mut loaded.module, Form::Phi).unwrap();
                assert_eq!(phinery_analysis::verify(&loaded.module), Ok(()), "{}", String::from_utf8_lossy(&text));
            }
            Err(error) => assert!(error.span.is_none_or(|span| span.end <= text.len())),
        }
    }
}

#[test]
fn a_type_that_cannot_be_on_the_stack_has_no_memory_form() {
    for (ty, has_form) in [
        (r#"target("spirv.Padding", 4)"#, false),
        (r#"[2 x target("spirv.Padding", 4)]"#, false),
        ("{ <vscale x 2 x i32>, i32 }", false),
        (r#"target("spirv.Event")"#, true),
    ] {
        let text = format!(
            "define {ty} @f(i1 %is_second, {ty} %first, {ty} %second) {{
            entry:
              br i1 %is_second, label %other, label %join
            other:
              br label %join
            join:
              %chosen = phi {ty} [ %first, %entry ], [ %second, %other ]
              ret {ty} %chosen
            }}"
        );
        assert_eq!(convert(&mut read(&text), Form::Memory).is_ok(), has_form, "{ty}");
    }
}
