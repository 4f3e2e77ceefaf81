//! The expression of a function's last instruction before its `ret`.

use phinery_analysis::{Dominators, Loops, Program};
use phinery_ir::{Body, IntPredicate};
use phinery_scev::{Evolution, Place};

/// Asks about the first function of the source.
fn with_evolution<T>(source: &str, ask: impl FnOnce(&mut Evolution<'_, '_>, &Body, &Loops) -> T) -> T {
    let module = phinery_text::parse(source.as_bytes()).unwrap();
    let (id, body) = module.bodies().next().unwrap();
    let program = Program::new(&module);
    let dominators = Dominators::new(body);
    let loops = Loops::new(body, &dominators);
    ask(&mut Evolution::new(program, program.function_attrs(id), body, &dominators, &loops), body, &loops)
}

/// Where it is defined, and with what is known there.
fn last_expression(source: &str) -> [String; 2] {
    with_evolution(source, |evolution, body, _| {
        let last = body.all_insts().filter(|&inst| !body.op(inst).is_terminator()).last().unwrap();
        let exprs = [evolution.of(last.value()), evolution.of_at(last.value(), Place::In(body.block_of(last)))];
        let name = |value| String::from_utf8_lossy(body.name(value).unwrap()).into_owned();
        exprs.map(|expr| evolution.exprs.display(expr.unwrap(), &name, &|_| "loop".into()))
    })
}

fn straight(code: &str) -> String {
    let [expression, _] = last_expression(&format!("define void @f(i32 %a, i32 %b, i1 %p) {{\n{code}\nret void\n}}"));
    expression
}

#[test]
fn a_flag_belongs_to_its_own_instruction() {
    assert_eq!(straight("%x = add i32 %a, 1\n%y = add nsw i32 %a, 1"), "(a + 1)<nsw>");
    assert_eq!(straight("%y = add nsw i32 %a, 1\n%x = add i32 %a, 1"), "(a + 1)");
}

#[test]
fn subtraction_and_comparison_look_through_flags() {
    let twins = "%x = add i32 %a, %b\n%y = add nsw i32 %a, %b";
    assert_eq!(straight(&format!("{twins}\n%z = sub i32 %x, %y")), "0");
    assert_eq!(straight(&format!("{twins}\n%z = icmp eq i32 %x, %y")), "true");
}

#[test]
fn only_a_flagged_sum_is_extended_term_by_term() {
    assert_eq!(straight("%x = add nsw i32 %a, 1\n%y = sext i32 %x to i64"), "((sext i32 a to i64) + 1)<nsw>");
    assert_eq!(straight("%x = add i32 %a, 1\n%y = sext i32 %x to i64"), "(sext i32 (a + 1) to i64)");
}

#[test]
fn comparisons_simplify_as_they_are_built() {
    assert_eq!(straight("%x = icmp ugt i32 7, %a"), "(a ult 7)");
    assert_eq!(straight("%x = zext i1 %p to i32\n%y = icmp ult i32 %x, 2"), "true");
    assert_eq!(straight("%x = icmp ult i32 %a, %b\n%y = xor i1 %x, true"), "(b ule a)");
}

#[test]
fn a_guard_gives_the_flag_back() {
    let source = "define void @f(i32 %a) {
                    %small = icmp slt i32 %a, 100
                    br i1 %small, label %then, label %else
                  then:
                    %x = add i32 %a, 1
                    ret void
                  else:
                    ret void
                  }";
    assert_eq!(last_expression(source), ["(a + 1)", "(a + 1)<nsw>"]);
}

#[test]
fn implication_uses_what_is_known_at_the_place() {
    let source = "define void @f(i32 %a, i32 %b, i32 %c) {
                    %premise = icmp ult i32 %a, %b
                    %guard = icmp ule i32 %b, %c
                    %conclusion = icmp ult i32 %a, %c
                    br i1 %guard, label %then, label %else
                  then:
                    ret void
                  else:
                    ret void
                  }";
    with_evolution(source, |evolution, body, _| {
        let [premise, conclusion] = [0, 2].map(|at| evolution.of(body.insts(body.entry())[at].value()).unwrap());
        let answers = body.blocks().iter().map(|&block| evolution.implies(premise, conclusion, Place::In(block)));
        assert_eq!(answers.collect::<Vec<_>>(), [false, true, false]);
    });
}

#[test]
fn at_least_agrees_with_the_comparison_for_every_input() {
    for code in [
        "%x = zext i6 %a to i8\n%y = add i8 %x, 9",
        "%x = add i6 %a, 9\n%y = zext i6 %x to i8",
        "%x = udiv i6 %a, 5\n%y = add i6 %x, 1",
        "%x = call i6 @llvm.umax.i6(i6 %a, i6 7)\n%y = add i6 %x, -7",
        "%x = call i6 @llvm.umax.i6(i6 %a, i6 7)\n%y = add i6 %x, -8",
        "%x = icmp sgt i6 %a, 3\n%y = select i1 %x, i6 %a, i6 2",
    ] {
        let source = format!("define void @f(i6 %a) {{\n%same = add i6 %a, 0\n{code}\nret void\n}}");
        with_evolution(&source, |evolution, body, _| {
            let [input, number] = [0, 2].map(|at| evolution.of(body.insts(body.entry())[at].value()).unwrap());
            let exprs = &mut evolution.exprs;
            for (bits, least) in (0..64).flat_map(|bits| (0..80).map(move |least| (bits, least))) {
                let constant = exprs.constant(6, bits);
                let is_input = exprs.compare(IntPredicate::Eq, input, constant);
                let test = exprs.at_least(number, least);
                let known = [test, number].map(|expr| exprs.given(expr, is_input));
                let [answer, value] = known.map(|expr| exprs.as_constant(expr).unwrap());
                assert_eq!(answer == 1, value >= least, "{code}\nfor {bits}, at least {least}");
            }
        });
    }
}

/// Does a loop that goes on while `%x << i` is not zero have a count, if `i` starts at 100 and moves by `step`?
fn shifting_loop_has_count(step: i32) -> bool {
    let source = format!(
        "define void @f(i128 %x) {{
         entry:
           br label %loop
         loop:
           %i = phi i128 [ 100, %entry ], [ %next, %loop ]
           %shifted = shl i128 %x, %i
           %next = add i128 %i, {step}
           %more = icmp ne i128 %shifted, 0
           br i1 %more, label %loop, label %done
         done:
           ret void
         }}"
    );
    with_evolution(&source, |evolution, body, loops| {
        evolution.count_by_exits(loops.all(body).next().unwrap()).exact.is_some()
    })
}

#[test]
fn a_shift_by_a_falling_counter_does_not_empty_its_value() {
    assert!(shifting_loop_has_count(1));
    assert!(!shifting_loop_has_count(-1));
}
