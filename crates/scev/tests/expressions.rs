//! The expression of a function's last instruction before its `ret`.

use phinery_analysis::{Dominators, Loops, Program};
use phinery_scev::{Evolution, Place};

/// Where it is defined, and with what is known there.
fn last_expression(source: &str) -> [String; 2] {
    let module = phinery_text::parse(source.as_bytes()).unwrap();
    let (id, body) = module.bodies().next().unwrap();
    let (program, dominators) = (Program::new(&module), Dominators::new(body));
    let loops = Loops::new(body, &dominators);
    let mut evolution = Evolution::new(program, program.function_attrs(id), body, &dominators, &loops);
    let last = body.all_insts().filter(|&inst| !body.op(inst).is_terminator()).last().unwrap();
    let exprs = [evolution.of(last.value()), evolution.of_at(last.value(), Place::In(body.block_of(last)))];
    let name = |value| String::from_utf8_lossy(body.name(value).unwrap()).into_owned();
    exprs.map(|expr| evolution.exprs.display(expr.unwrap(), &name, &|_| "loop".into()))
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
    let module = phinery_text::parse(source.as_bytes()).unwrap();
    let (id, body) = module.bodies().next().unwrap();
    let (program, dominators) = (Program::new(&module), Dominators::new(body));
    let loops = Loops::new(body, &dominators);
    let mut evolution = Evolution::new(program, program.function_attrs(id), body, &dominators, &loops);
    let [premise, conclusion] = [0, 2].map(|at| evolution.of(body.insts(body.entry())[at].value()).unwrap());
    let answers = body.blocks().iter().map(|&block| evolution.implies(premise, conclusion, Place::In(block)));
    assert_eq!(answers.collect::<Vec<_>>(), [false, true, false]);
}
