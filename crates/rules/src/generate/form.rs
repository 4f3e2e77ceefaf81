//! Writes one form of one rule: a chain of tests, and then the statements that build the result.
//!
//! A result of several instructions is built only if as many die, so no rule makes a function longer.

use std::collections::HashSet;

use phinery_ir::{Flags, Opcode};

use super::{opcode_of, operation_code};
use crate::{Condition, Rule, Term, TermKind, TypeClass, TypeVar};

/// The statement that returns the rule's result if the root has the form `pattern`.
pub(super) fn code(rule: &Rule, pattern: &Term) -> String {
    Writer::new(rule).rule(pattern)
}

fn flags_code(flags: Flags) -> String {
    format!("Flags::from_bits_retain({})", flags.bits())
}

struct Writer<'a> {
    rule: &'a Rule,
    tests: Vec<String>,
    /// The names and the types that the tests so far have bound.
    names: HashSet<String>,
    types: HashSet<TypeVar>,
    /// Operands that must equal a constant term, whose names may be bound further right.
    pending: Vec<(String, &'a Term)>,
    /// The matched instructions below the root.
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

    /// Adds the tests that the Rust expression `value` matches `term`.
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

    /// Binds a type variable where it is first met, and compares with it afterwards.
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
                let typed = |term: &Term| format!("({}, {})", self.type_code(term.ty), self.constant(term));
                let operands = operands.iter().map(typed).collect::<Vec<_>>().join(", ");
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
