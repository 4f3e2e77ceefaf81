//! Why rewriting ends.
//!
//! Each operation has a positive weight, and a value weighs what its whole expression tree does. A result must weigh
//! less than its pattern and may not repeat a variable more often, so each rewrite lightens the tree whatever the
//! variables stand for. The weights also say which of two equal forms is the canonical one.

use phinery_ir::{IntPredicate, Intrinsic, Opcode};

use crate::{Operation, Rule, Term, TermKind};

fn weight(operation: Operation) -> u32 {
    use IntPredicate::*;
    match operation {
        Operation::Plain(Opcode::Trunc | Opcode::Freeze | Opcode::FNeg) => 10,
        Operation::Plain(Opcode::ZExt | Opcode::UiToFp) => 11,
        Operation::Plain(Opcode::SExt | Opcode::SiToFp) => 12,
        Operation::Plain(Opcode::And) => 13,
        Operation::Plain(Opcode::Or) => 14,
        Operation::Plain(Opcode::Xor) => 15,
        Operation::Plain(Opcode::Add | Opcode::FAdd | Opcode::Shl | Opcode::LShr) | Operation::PtrAdd => 16,
        Operation::Plain(Opcode::Sub | Opcode::FSub | Opcode::AShr) => 17,
        Operation::ICmp(Eq | Ne) | Operation::FCmp(_) => 16,
        Operation::ICmp(Ult | Ugt) => 17,
        Operation::ICmp(Slt | Sgt) => 18,
        Operation::ICmp(Ule | Uge) => 19,
        Operation::ICmp(Sle | Sge) => 20,
        Operation::Plain(Opcode::Mul | Opcode::FMul | Opcode::Select) => 22,
        Operation::Call(Intrinsic::UMin | Intrinsic::UMax | Intrinsic::FShl) => 23,
        Operation::Call(_) => 24,
        Operation::Wrapped(_) | Operation::Overflows(_) => 35,
        Operation::Plain(Opcode::UDiv | Opcode::URem | Opcode::FDiv | Opcode::FRem) => 50,
        Operation::Plain(Opcode::SDiv | Opcode::SRem) => 51,
        Operation::Plain(_) => 14,
    }
}

/// The weight of a term's operations, and its variables with repeats. A binding stands for the term that it names.
fn measure<'a>(term: &'a Term, pattern: &'a Term, variables: &mut Vec<&'a str>) -> u32 {
    match &term.kind {
        TermKind::Apply { operation, operands, .. } if !term.is_constant() => {
            weight(*operation) + operands.iter().map(|operand| measure(operand, pattern, variables)).sum::<u32>()
        }
        TermKind::Variable(name) => {
            let binds =
                |term: &&Term| matches!(&term.kind, TermKind::Apply { binding: Some(bound), .. } if bound == name);
            if let Some(bound) = pattern.walk().into_iter().find(binds) {
                return measure(bound, pattern, variables);
            }
            variables.push(name);
            0
        }
        _ => 0,
    }
}

pub fn check(rule: &Rule) -> Result<(), String> {
    let mut available = Vec::new();
    let mut used = Vec::new();
    let before = measure(&rule.pattern, &rule.pattern, &mut available);
    let after = measure(&rule.result, &rule.pattern, &mut used);
    if after >= before {
        return Err(format!("the result weighs {after}, which is no less than the pattern's {before}"));
    }
    for name in used {
        let position = available.iter().position(|each| *each == name);
        available.swap_remove(position.ok_or_else(|| format!("the result has `{name}` more often than the pattern"))?);
    }
    Ok(())
}
