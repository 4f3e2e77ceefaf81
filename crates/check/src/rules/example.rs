//! Writes a rule's pattern as a function, so that the compiled matcher can be run on it.

use std::fmt::Write;

use phinery_ir::{Flags, Opcode, Type, low_bits};
use phinery_rules::{Condition, Operation, Rule, Term, TermKind};
use phinery_semantics::evaluate_int;
use phinery_semantics::interpreter::Scalar;

use super::Typing;
use super::typings::bits;

/// The pattern's upper-case names, with their types.
pub fn constant_names<'a>(rule: &'a Rule, typing: &Typing) -> Vec<(&'a str, Type)> {
    let mut names = Vec::new();
    for term in rule.pattern.walk() {
        if let TermKind::Constant(name) = &term.kind
            && !names.contains(&(name.as_str(), typing.of(term)))
        {
            names.push((name.as_str(), typing.of(term)));
        }
    }
    names
}

/// LLVM text that defines `@example`, which computes the pattern from its lower-case names. `constants`
/// are the values of [`constant_names`]. There is none if a constant term is undefined for them.
pub fn example(rule: &Rule, typing: &Typing, constants: &[u128]) -> Option<String> {
    let names = constant_names(rule, typing).into_iter().map(|(name, _)| name);
    let mut writer = Writer {
        rule,
        typing,
        constants: names.zip(constants.iter().copied()).collect(),
        named: Vec::new(),
        params: Vec::new(),
        code: String::new(),
        declarations: Vec::new(),
    };
    let result = writer.operand(&rule.pattern)?;
    writer.declarations.sort();
    writer.declarations.dedup();
    let declarations = writer.declarations.concat();
    let params = writer.params.join(", ");
    let ty = spell(typing.of(&rule.pattern));
    Some(format!("{declarations}define {ty} @example({params}) {{\n{}  ret {ty} {result}\n}}\n", writer.code))
}

struct Writer<'a> {
    rule: &'a Rule,
    typing: &'a Typing,
    constants: Vec<(&'a str, u128)>,
    /// The names that have been defined.
    named: Vec<&'a str>,
    params: Vec<String>,
    code: String,
    declarations: Vec<String>,
}

fn spell(ty: Type) -> String {
    if ty.is_pointer() { "ptr".into() } else { format!("{ty:?}") }
}

/// How a type is spelled in an intrinsic's name.
fn suffix(ty: Type) -> String {
    match ty.float_format() {
        Some(phinery_ir::FloatFormat::BFloat) => "bf16".into(),
        Some(format) => format!("f{}", format.bits()),
        None => spell(ty),
    }
}

fn spell_flags(operation: Operation, flags: Flags) -> String {
    let word = |(name, flag): (&str, Flags)| match flag {
        Flags::NSW if flags.contains(Flags::INBOUNDS) => String::new(),
        Flags::NSW if operation == Operation::PtrAdd => " nusw".into(),
        _ => format!(" {}", name.to_lowercase()),
    };
    flags.iter_names().map(word).collect()
}

impl<'a> Writer<'a> {
    fn number(&self, term: &Term) -> Option<u128> {
        let ty = self.typing.of(term);
        let width = bits(self.typing.of(term));
        let value = match &term.kind {
            TermKind::Constant(name) => self.constants.iter().find(|(known, _)| known == name)?.1,
            TermKind::Literal(value) => *value as u128,
            TermKind::FloatLiteral(value) => Scalar::parse(ty, &format!("{value:?}"))?.to_u128()?,
            TermKind::SignedMin => 1 << (width - 1),
            TermKind::SignedMax => (1 << (width - 1)) - 1,
            TermKind::Width(_, of) => self.typing.width_of(*of).into(),
            TermKind::Apply { operation, flags, operands, .. } => {
                let operands =
                    operands.iter().map(|operand| Some((bits(self.typing.of(operand)), self.number(operand)?)));
                evaluate_int(&operation.row(ty).with_flags(*flags), &operands.collect::<Option<Vec<_>>>()?)?
            }
            _ => return None,
        };
        Some(value & low_bits(width))
    }

    fn operand(&mut self, term: &'a Term) -> Option<String> {
        let ty = self.typing.of(term);
        Some(match &term.kind {
            TermKind::Variable(name) => {
                if !self.named.contains(&name.as_str()) {
                    let is_defined = self.rule.conditions.contains(&Condition::NotPoison(term.clone()));
                    self.params.push(format!("{} {}%{name}", spell(ty), if is_defined { "noundef " } else { "" }));
                    self.named.push(name);
                }
                format!("%{name}")
            }
            TermKind::Poison => "poison".into(),
            TermKind::Apply { operation, flags, operands, binding } if !term.is_constant() => {
                let values = operands.iter().map(|operand| self.operand(operand)).collect::<Option<Vec<_>>>()?;
                let name = binding.clone().unwrap_or_else(|| format!("t.{}", self.code.len()));
                self.named.extend(binding.as_deref());
                self.instruction(&name, term, *operation, &spell_flags(*operation, *flags), &values);
                format!("%{name}")
            }
            _ if ty.is_float() => format!("bitcast (i{} {} to {})", bits(ty), self.number(term)?, spell(ty)),
            _ if ty.is_pointer() => "null".into(),
            _ => self.number(term)?.to_string(),
        })
    }

    fn instruction(&mut self, name: &str, term: &Term, operation: Operation, flags: &str, values: &[String]) {
        let types: Vec<Type> = term.operands().iter().map(|operand| self.typing.of(operand)).collect();
        let typed = types
            .iter()
            .zip(values)
            .map(|(&ty, value)| format!("{} {value}", spell(ty)))
            .collect::<Vec<_>>()
            .join(", ");
        let result = spell(self.typing.of(term));
        let operand = spell(types[0]);
        let plain = values.join(", ");
        let mut call = |intrinsic: phinery_ir::Intrinsic, result: &str| {
            let is_comparison = matches!(intrinsic, phinery_ir::Intrinsic::SCmp | phinery_ir::Intrinsic::UCmp);
            let callee = format!(
                "@llvm.{}.{}{}",
                intrinsic.name(),
                if is_comparison { format!("{result}.") } else { String::new() },
                suffix(types[0])
            );
            let params = types.iter().map(|&ty| spell(ty)).collect::<Vec<_>>().join(", ");
            self.declarations.push(format!("declare {result} {callee}({params})\n"));
            format!("call{flags} {result} {callee}({typed})")
        };
        let text = match operation {
            Operation::Plain(op) if op.is_cast() => format!("{}{flags} {typed} to {result}", op.name()),
            Operation::Plain(Opcode::Select) => format!("select{flags} {typed}"),
            Operation::Plain(op) => format!("{}{flags} {operand} {plain}", op.name()),
            Operation::ICmp(predicate) => format!("icmp{flags} {} {operand} {plain}", predicate.name()),
            Operation::FCmp(predicate) => format!("fcmp{flags} {} {operand} {plain}", predicate.name()),
            Operation::PtrAdd => format!("getelementptr{flags} i8, {typed}"),
            Operation::Call(intrinsic) => call(intrinsic, &result),
            Operation::Wrapped(intrinsic) | Operation::Overflows(intrinsic) => {
                let pair = format!("{{ {operand}, i1 }}");
                _ = writeln!(self.code, "  %{name}.pair = {}", call(intrinsic, &pair));
                format!("extractvalue {pair} %{name}.pair, {}", u8::from(matches!(operation, Operation::Overflows(_))))
            }
        };
        _ = writeln!(self.code, "  %{name} = {text}");
    }
}
