//! A function's budget keeps its growth linear, and costs a small function nothing.

use std::fmt::Write;

use phinery_opt::{Options, Pipeline};

/// An automaton whose states each set a variable of their own, and can each be entered from the one before or from the
/// last. Every variable then needs a phi in nearly every state.
fn automaton(states: usize) -> String {
    let mut text = String::from("declare i32 @next()\ndeclare void @show(i32)\ndefine void @f() {\n");
    for state in 0..states {
        writeln!(text, "%v{state} = alloca i32\nstore i32 0, ptr %v{state}").unwrap();
    }
    text += "br label %s0\n";
    for state in 0..states {
        let following = state + 1;
        writeln!(text, "s{state}:\n%old{state} = load i32, ptr %v{state}\ncall void @show(i32 %old{state})").unwrap();
        writeln!(text, "%new{state} = call i32 @next()\nstore i32 %new{state}, ptr %v{state}").unwrap();
        writeln!(text, "br label %s{following}").unwrap();
    }
    writeln!(text, "s{states}:\n%choice = call i32 @next()\nswitch i32 %choice, label %end [").unwrap();
    for state in 0..states {
        writeln!(text, "i32 {state}, label %s{state}").unwrap();
    }
    text + "]\nend:\nret void\n}"
}

fn after(passes: &str, source: &str) -> String {
    let mut module = phinery_text::parse(source.as_bytes()).unwrap();
    let options = Options { verify_each: true, ..Options::default() };
    phinery_opt::run(&mut module, &Pipeline::parse(passes).unwrap(), options).unwrap();
    String::from_utf8(phinery_text::print(&module)).unwrap()
}

#[test]
fn a_small_automaton_keeps_no_slot() {
    assert!(!after("sroa", &automaton(30)).contains("alloca"));
}

#[test]
fn a_large_automaton_keeps_the_slots_whose_phis_it_cannot_pay_for() {
    let states = 600;
    let output = after("sroa", &automaton(states));
    assert!((1..states).contains(&output.matches("alloca").count()));
    assert!(output.matches(" = phi ").count() < 40 * states);
}

/// How many of `calls` calls stay, to a callee that asks to be inlined and makes so many volatile stores.
fn calls_left(calls: usize, stores: usize) -> usize {
    let callee = "store volatile i32 1, ptr %p\n".repeat(stores);
    let caller = "call void @callee(ptr %p)\n".repeat(calls);
    let source = format!(
        "define void @callee(ptr %p) inlinehint {{\n{callee}ret void\n}}\ndefine void @f(ptr %p) {{\n{caller}ret void\n}}"
    );
    after("inline", &source).matches("call void @callee").count()
}

#[test]
fn copies_by_choice_end_with_the_budget() {
    assert_eq!(calls_left(300, 40), 0);
    assert!((500..700).contains(&calls_left(1000, 40)));
}

#[test]
fn a_trivial_callee_needs_no_budget_and_fits_any_caller() {
    assert_eq!(calls_left(15_000, 5), 0);
}
