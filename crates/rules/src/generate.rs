//! Turns rules into Rust: one function for each operation, which tries that operation's rules in order.
//!
//! The code runs against the `Matcher` of the `simplify` walk. That walk puts a constant on the right of an
//! operation that commutes, so a commuted form is added only where neither operand is one. A result of several
//! instructions is built only if as many die, so no rule makes a function longer.

use std::collections::{BTreeMap, HashSet};

use phinery_ir::{Flags, Opcode};

use crate::{Condition, Operation, Rule, Term, TermKind, TypeClass, TypeVar};

/// The source of `fn rewrite(m: &mut Matcher, root: &Row, operands: [Value; 3]) -> Option<Value>`.
pub fn generate(rules: &[Rule]) -> String {
    let mut groups: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    for rule in rules {
        for pattern in commuted_forms(&rule.pattern) {
            let TermKind::Apply { operation, operands, .. } = &pattern.kind else { continue };
            let candidate = Candidate {
                first: opcode_of(&operands[0]),
                guard: guard(rule, operands),
                code: Writer::new(rule).rule(&pattern),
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
    let opcodes = [("first", 0), ("second", 1)].into_iter().filter(|(name, _)| code.contains(name));
    let opcodes: String = opcodes.map(|(name, index)| format!("    let {name} = m.op(operands[{index}]);\n")).collect();
    let number = if code.contains("number.") { "    let number = m.low_bits(operands[1]);\n" } else { "" };
    format!("\nfn group{group}{SIGNATURE} {{\n{opcodes}{number}{code}    None\n}}\n{forms}")
}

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

fn flags_code(flags: Flags) -> String {
    format!("Flags::from_bits_retain({})", flags.bits())
}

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

/// Writes one form of one rule as a chain of tests.
struct Writer<'a> {
    rule: &'a Rule,
    tests: Vec<String>,
    names: HashSet<String>,
    types: HashSet<TypeVar>,
    /// Operands that must equal a constant term, whose names may be bound further right.
    pending: Vec<(String, &'a Term)>,
    inner_instructions: Vec<String>,
    temporaries: usize,
}

impl<'a> Writer<'a> {
    fn new(rule: &'a Rule) -> Self {
        Self {
            rule,
            tests: Vec::new(),
            names: HashSet::new(),
            types: HashSet::new(),
            pending: Vec::new(),
            inner_instructions: Vec::new(),
            temporaries: 0,
        }
    }

    fn rule(mut self, pattern: &'a Term) -> String {
        let TermKind::Apply { flags, operands, .. } = &pattern.kind else { unreachable!("checked by typing") };
        if !flags.is_empty() {
            self.tests.push(format!("root.flags.contains({})", flags_code(*flags)));
        }
        for (index, operand) in operands.iter().enumerate() {
            self.pattern(operand, &format!("operands[{index}]"));
        }
        self.check_type(pattern.ty, "root.ty");
        self.check_operand_types(pattern, "operands");
        for (value, term) in std::mem::take(&mut self.pending) {
            let test = match term.kind {
                TermKind::FloatLiteral(number) => format!("m.is_float({value}, {number:?})"),
                _ => format!("{value} == {}", self.constant(term)),
            };
            self.tests.push(test);
        }
        for condition in &self.rule.conditions {
            self.condition(condition);
        }
        let is_arithmetic =
            |term: &&Term| matches!(term.kind, TermKind::Apply { operation, .. } if operation.is_float_arithmetic());
        if pattern.instructions().iter().any(is_arithmetic) {
            self.tests.push("m.keeps_subnormals()".into());
        }
        let created = self.rule.result.instructions().len();
        if created > 1 {
            self.tests.push(format!("m.dying(&[{}]) >= {}", self.inner_instructions.join(", "), created - 1));
        }
        let mut steps = String::new();
        let result = self.build(&self.rule.result, &mut steps);
        let name = &self.rule.name;
        let tests = self.tests.join("\n        && ");
        format!("    // {name}\n    if {tests}\n    {{\n{steps}        return Some({result});\n    }}\n")
    }

    fn temporary(&mut self, prefix: &str) -> String {
        self.temporaries += 1;
        format!("{prefix}{}", self.temporaries)
    }

    fn bind(&mut self, name: &str, value: &str) {
        let is_new = self.names.insert(name.to_owned());
        self.tests.push(if is_new { format!("let _{name} = {value}") } else { format!("_{name} == {value}") });
    }

    fn pattern(&mut self, term: &'a Term, value: &str) {
        match &term.kind {
            TermKind::Variable(name) => self.bind(name, value),
            TermKind::Constant(name) => {
                let bits = self.temporary("c");
                let kind = if self.rule.types[term.ty] == TypeClass::Float { "float_constant" } else { "int" };
                self.tests.push(format!("let Some({bits}) = m.{kind}({value})"));
                self.bind(&format!("k{}", name.to_lowercase()), &bits);
            }
            TermKind::Literal(number) => self.tests.push(format!("m.is_literal({value}, {number})")),
            TermKind::FloatLiteral(_) => self.pending.push((value.to_owned(), term)),
            TermKind::Poison => self.tests.push(format!("m.op({value}) == Opcode::Poison")),
            TermKind::Apply { operation, flags, operands, binding } if !term.is_constant() => {
                let inner = self.temporary("o");
                let operation = operation_code(*operation);
                let flags = flags_code(*flags);
                self.tests.push(format!("let Some({inner}) = m.operands({value}, {operation}, {flags})"));
                self.inner_instructions.push(value.to_owned());
                if let Some(name) = binding {
                    self.bind(name, value);
                }
                for (index, operand) in operands.iter().enumerate() {
                    self.pattern(operand, &format!("{inner}[{index}]"));
                }
                self.check_type(term.ty, &format!("m.ty({value})"));
                self.check_operand_types(term, &inner);
            }
            _ => {
                let bits = self.temporary("c");
                self.tests.push(format!("let Some({bits}) = m.int({value})"));
                self.pending.push((bits, term));
            }
        }
    }

    fn check_operand_types(&mut self, term: &Term, operands: &str) {
        let is_cast = opcode_of(term).is_some_and(Opcode::is_cast);
        let mut seen = if is_cast { vec![] } else { vec![term.ty] };
        for (index, operand) in term.operands().iter().enumerate() {
            // The IR is well typed, so the first operand of a type speaks for the others.
            if !seen.contains(&operand.ty) || index == 0 {
                self.check_type(operand.ty, &format!("m.ty({operands}[{index}])"));
                seen.push(operand.ty);
            }
        }
    }

    fn check_type(&mut self, var: TypeVar, actual: &str) {
        let class = self.rule.types[var];
        let ty = self.type_code(var);
        if ty.starts_with("Type::") || !self.types.insert(var) {
            self.tests.push(format!("{actual} == {ty}"));
            if class == TypeClass::Pointer {
                self.tests.push("m.has_64_bit_pointers()".into());
            }
            return;
        }
        self.tests.push(format!("let {ty} = {actual}"));
        self.tests.extend(match class {
            TypeClass::Int => Some(format!("is_narrow_int({ty})")),
            TypeClass::Float => Some(format!("m.has_float_lanes({ty})")),
            TypeClass::IntOrPointer => Some(format!("(is_narrow_int({ty}) || {ty}.is_pointer())")),
            _ => None,
        });
    }

    fn type_code(&self, var: TypeVar) -> String {
        match self.rule.types[var] {
            TypeClass::Bool => "Type::I1".into(),
            TypeClass::Offset => "Type::I64".into(),
            TypeClass::Pointer => "Type::PTR".into(),
            _ => format!("_t{var}"),
        }
    }

    /// An expression for a constant term's bits, after tests that it is defined.
    fn constant(&mut self, term: &Term) -> String {
        let ty = self.type_code(term.ty);
        let partial = match &term.kind {
            TermKind::Constant(name) => return format!("_k{}", name.to_lowercase()),
            TermKind::Literal(number) => return format!("literal({ty}, {number})"),
            TermKind::SignedMin => return format!("signed_min({ty})"),
            TermKind::SignedMax => return format!("(signed_min({ty}) - 1)"),
            TermKind::Reciprocal(name) => format!("m.reciprocal({ty}, _k{})", name.to_lowercase()),
            TermKind::Width(_, of) => format!("width_as({}, {ty})", self.type_code(*of)),
            TermKind::Apply { operation, flags, operands, .. } => {
                let mut operand = |term| format!("({1}, {0})", self.constant(term), self.type_code(term.ty));
                let operands = operands.iter().map(&mut operand).collect::<Vec<_>>().join(", ");
                format!("compute({}, {}, {ty}, &[{operands}])", operation_code(*operation), flags_code(*flags))
            }
            _ => unreachable!("typing allows only integers in arithmetic"),
        };
        let bits = self.temporary("c");
        self.tests.push(format!("let Some({bits}) = {partial}"));
        bits
    }

    fn subject(&mut self, term: &Term) -> String {
        match &term.kind {
            TermKind::Variable(name) => format!("Subject::Value(_{name})"),
            _ => format!("Subject::Number({})", self.constant(term)),
        }
    }

    fn condition(&mut self, condition: &Condition) {
        let ty = condition.terms().first().map_or(String::new(), |term| self.type_code(term.ty));
        let name = |term: &Term| match &term.kind {
            TermKind::Variable(name) => format!("_{name}"),
            _ => "compile_error!(\"this condition takes a value's name\")".into(),
        };
        let test = match condition {
            Condition::Compare(predicate, a, b) => {
                format!("m.knows(IntPredicate::{predicate:?}, {ty}, {}, {})", self.subject(a), self.subject(b))
            }
            Condition::Disjoint(a, b) => format!("m.are_disjoint({}, {})", self.subject(a), self.subject(b)),
            Condition::PowerOfTwo(a) => format!("m.is_power_of_two({})", self.subject(a)),
            Condition::Defined(a) => format!("let _ = {}", self.constant(a)),
            Condition::NotPoison(a) => format!("m.is_defined({})", name(a)),
            Condition::OneUse(a) => format!("m.dying(&[{}]) == 1", name(a)),
            Condition::Legal(_) => format!("m.is_legal({ty})"),
            Condition::Narrower(_, b) => format!("bits({ty}) < bits({})", self.type_code(b.ty)),
            Condition::Fits(_, b) => format!("m.fits({ty}, {})", self.type_code(b.ty)),
            Condition::Never(a, classes) => format!("m.is_never(root, {}, {})", name(a), classes.bits()),
            Condition::Quiet(a) => format!("m.is_quiet(root, {})", name(a)),
            Condition::Rounds(modes) => {
                let modes: Vec<_> = modes.iter().map(|mode| format!("phinery_ir::Rounding::{mode:?}")).collect();
                format!("m.rounds(&[{}])", modes.join(", "))
            }
            Condition::Plain => "m.is_plain()".into(),
        };
        self.tests.push(test);
    }

    /// Appends the statements that build a term of the result, and returns the name of its value.
    fn build(&mut self, term: &Term, steps: &mut String) -> String {
        let ty = self.type_code(term.ty);
        let code = match &term.kind {
            TermKind::Variable(name) => return format!("_{name}"),
            TermKind::Poison => format!("m.poison({ty})"),
            TermKind::FloatLiteral(number) => format!("m.float({ty}, {number:?})"),
            TermKind::Apply { operation, flags, operands, .. } if !term.is_constant() => {
                let operands = operands.iter().map(|operand| self.build(operand, steps)).collect::<Vec<_>>().join(", ");
                let inherits = self.rule.inherits_flags() && std::ptr::eq(term, &self.rule.result);
                let flags = flags_code(*flags) + if inherits { " | root.flags" } else { "" };
                let build = if operation.is_float_arithmetic() { "build_arithmetic" } else { "build" };
                format!("m.{build}({}, {flags}, {ty}, &[{operands}])", operation_code(*operation))
            }
            _ if self.rule.types[term.ty] == TypeClass::Float => {
                format!("m.float_of_bits({ty}, {})", self.constant(term))
            }
            _ => format!("m.number({ty}, {})", self.constant(term)),
        };
        let value = self.temporary("v");
        *steps += &format!("        let {value} = {code};\n");
        value
    }
}
