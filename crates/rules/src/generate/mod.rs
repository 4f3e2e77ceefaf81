//! Turns rules into Rust: one function for each operation, which tries that operation's rules in order.
//!
//! The code runs against the `Matcher` of the `simplify` walk. That walk puts a constant on the right of an
//! operation that commutes, so a commuted form is added only where neither operand is one.

mod form;

use std::collections::BTreeMap;

use phinery_ir::Opcode;

use crate::{Operation, Rule, Term, TermKind, TypeClass};

/// The source of `fn rewrite(m: &mut Matcher, root: &Row, operands: [Value; 3]) -> Option<Value>`.
pub fn generate(rules: &[Rule]) -> String {
    let mut groups: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    for rule in rules {
        for pattern in commuted_forms(&rule.pattern) {
            let TermKind::Apply { operation, operands, .. } = &pattern.kind else { continue };
            let candidate = Candidate {
                first: opcode_of(&operands[0]),
                guard: guard(rule, operands),
                code: form::code(rule, &pattern),
            };
            groups.entry(operation_code(*operation)).or_default().push(candidate);
        }
    }
    let mut arms = String::new();
    let mut functions = String::new();
    for (group, (operation, candidates)) in groups.iter().enumerate() {
        arms += &format!("        {operation} => group{group}(m, root, operands),\n");
        functions += &group_function(group, candidates);
    }
    format!(
        "pub(in crate::passes::simplify) fn rewrite{SIGNATURE} {{\n    match m.operation(root) {{\n{arms}        _ => None,\n    }}\n}}\n{functions}"
    )
}

const SIGNATURE: &str = "(m: &mut Matcher<'_, '_>, root: &Row, operands: [Value; 3]) -> Option<Value>";

/// One form of one rule.
struct Candidate {
    /// The opcode that the first operand must have.
    first: Option<Opcode>,
    /// A cheap test of the second operand.
    guard: String,
    code: String,
}

fn guard(rule: &Rule, operands: &[Term]) -> String {
    let Some(second) = operands.get(1) else { return String::new() };
    match (&second.kind, opcode_of(second)) {
        (_, Some(op)) => format!("second == Opcode::{op:?} && "),
        (TermKind::Variable(_), _) if operands[0] == *second => "operands[0] == operands[1] && ".into(),
        (TermKind::Variable(_), _) => String::new(),
        (TermKind::Poison, _) => "second == Opcode::Poison && ".into(),
        _ if rule.types[second.ty] == TypeClass::Float => "second.is_constant() && ".into(),
        (TermKind::Literal(number), _) => format!("number.may_be({number}) && "),
        _ => "second == Opcode::Int && ".into(),
    }
}

/// Rules keep their order, and each run of them that wants a particular first operand becomes one `match`.
/// Each form is a function of its own, because one huge function would take minutes to compile.
fn group_function(group: usize, candidates: &[Candidate]) -> String {
    let mut code = String::new();
    let mut forms = String::new();
    let mut count = 0;
    for run in candidates.chunk_by(|a, b| a.first.is_some() == b.first.is_some()) {
        let mut arms: BTreeMap<String, String> = BTreeMap::new();
        for Candidate { first, guard, code: form } in run {
            count += 1;
            forms += &format!("\n#[inline(never)]\nfn form{group}_{count}{SIGNATURE} {{\n{form}    None\n}}\n");
            let call =
                format!("    if {guard}let Some(v) = form{group}_{count}(m, root, operands) {{ return Some(v); }}\n");
            match first {
                Some(op) => *arms.entry(format!("Opcode::{op:?}")).or_default() += &call,
                None => code += &call,
            }
        }
        if let Some((op, calls)) = arms.first_key_value().filter(|_| arms.len() == 1) {
            code += &calls.replace("    if ", &format!("    if first == {op} && "));
        } else if !arms.is_empty() {
            let arms: String = arms.iter().map(|(op, calls)| format!("    {op} => {{\n{calls}    }}\n")).collect();
            code += &format!("    match first {{\n{arms}    _ => {{}}\n    }}\n");
        }
    }
    // Only what the tests use is computed.
    let opcodes = [("first", 0), ("second", 1)].into_iter().filter(|(name, _)| code.contains(name));
    let opcodes: String = opcodes.map(|(name, index)| format!("    let {name} = m.op(operands[{index}]);\n")).collect();
    let number = if code.contains("number.") { "    let number = m.low_bits(operands[1]);\n" } else { "" };
    format!("\nfn group{group}{SIGNATURE} {{\n{opcodes}{number}{code}    None\n}}\n{forms}")
}

/// The opcode of a term that is an instruction.
fn opcode_of(term: &Term) -> Option<Opcode> {
    let TermKind::Apply { operation, .. } = term.kind else { return None };
    (!term.is_constant()).then_some(match operation {
        Operation::Plain(op) => op,
        Operation::ICmp(_) => Opcode::ICmp,
        Operation::FCmp(_) => Opcode::FCmp,
        Operation::Call(_) => Opcode::Call,
        Operation::Wrapped(_) | Operation::Overflows(_) => Opcode::ExtractValue,
        Operation::PtrAdd => Opcode::Gep,
    })
}

fn operation_code(operation: Operation) -> String {
    match operation {
        Operation::Plain(op) => format!("Operation::Plain(Opcode::{op:?})"),
        Operation::ICmp(predicate) => format!("Operation::ICmp(IntPredicate::{predicate:?})"),
        Operation::FCmp(predicate) => format!("Operation::FCmp(FloatPredicate::{predicate:?})"),
        Operation::Call(intrinsic) => format!("Operation::Call(Intrinsic::{intrinsic:?})"),
        Operation::Wrapped(intrinsic) => format!("Operation::Wrapped(Intrinsic::{intrinsic:?})"),
        Operation::Overflows(intrinsic) => format!("Operation::Overflows(Intrinsic::{intrinsic:?})"),
        Operation::PtrAdd => "Operation::PtrAdd".into(),
    }
}

/// The term as it is written, and with the operands exchanged in every way that the walk may meet.
fn commuted_forms(term: &Term) -> Vec<Term> {
    let TermKind::Apply { operation, flags, operands, binding } = &term.kind else { return vec![term.clone()] };
    if term.is_constant() {
        return vec![term.clone()];
    }
    let mut lists = vec![Vec::new()];
    for operand in operands {
        let forms = commuted_forms(operand);
        let extend = |list: &Vec<Term>| {
            forms.iter().map(|form| [&list[..], std::slice::from_ref(form)].concat()).collect::<Vec<_>>()
        };
        lists = lists.iter().flat_map(extend).collect();
    }
    let form = |operation, operands| Term {
        kind: TermKind::Apply { operation, flags: *flags, operands, binding: binding.clone() },
        ty: term.ty,
    };
    let mut forms: Vec<Term> = lists.iter().map(|list| form(*operation, list.clone())).collect();
    if let Some(commuted) = operation.commuted().filter(|_| !operands[1].is_constant() && operands[0] != operands[1]) {
        forms.extend(lists.into_iter().map(|list| form(commuted, list.into_iter().rev().collect())));
    }
    forms
}
