//! Reads one instruction in AT&T's or Intel's syntax, by finding the row of the table that its operands fit.
//!
//! Whatever is in doubt is not understood, so that the caller can hand it to a complete assembler.

mod mnemonics;
mod operands;

use smallvec::SmallVec;

use crate::encode::prefix_byte;
use crate::{Access, Address, Anchor, Bank, Cond, Field, Immediate, Inst, Op, OperandForm, Prefixes, Reg, Role, Size};
use mnemonics::Reading;
use operands::Operand;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Syntax {
    Att,
    Intel,
}

/// A number, to which an anchor's address may be added later.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Term {
    pub anchor: Anchor,
    pub offset: i64,
}

/// Gives the value of an expression.
pub type Evaluator<'a> = &'a mut dyn FnMut(&str) -> Option<Term>;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Parsed {
    /// With the anchor of its immediate.
    Plain(Inst, Anchor),
    Jump(Option<Cond>, Term),
    Call(Term),
    /// A prefix that stands alone.
    Prefix(u8),
}

const PREFIXES: [(&[&str], Prefixes); 4] = [
    (&["lock"], Prefixes::LOCK),
    (&["rep", "repe", "repz"], Prefixes::REP),
    (&["repne", "repnz"], Prefixes::REPNE),
    (&["notrack"], Prefixes::NOTRACK),
];

pub fn parse(text: &str, syntax: Syntax, evaluate: Evaluator<'_>) -> Option<Parsed> {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    let word = word.to_ascii_lowercase();
    if let Some(&(_, prefix)) = PREFIXES.iter().find(|(names, _)| names.contains(&word.as_str())) {
        if rest.is_empty() {
            return prefix_byte(prefix).map(Parsed::Prefix);
        }
        let Parsed::Plain(inst, anchor) = parse(rest, syntax, evaluate)? else { return None };
        return Some(Parsed::Plain(inst.with_prefixes(prefix), anchor));
    }
    let cond = word.strip_prefix('j').and_then(Cond::from_name);
    let is_call = matches!(word.as_str(), "call" | "callq");
    let is_branch = is_call || cond.is_some() || matches!(word.as_str(), "jmp" | "jmpq");
    let mut operands = operands::parse_list(rest, syntax, is_branch, evaluate)?;
    if let [Operand::Target(target)] = operands[..] {
        return Some(if is_call { Parsed::Call(target) } else { Parsed::Jump(cond, target) });
    }
    if syntax == Syntax::Att {
        operands.reverse();
    }
    mnemonics::readings(&word, syntax).iter().find_map(|reading| best_fit(reading, &operands))
}

/// The first form that the operands fit. If others would access memory of another size, the text is in doubt.
fn best_fit(reading: &Reading, operands: &[Operand]) -> Option<Parsed> {
    let in_each_size = |&op: &Op| op.form().sizes().map(move |size| (op, size));
    let candidates = reading.ops.iter().flat_map(in_each_size).filter(|&(op, size)| reading.allows(op, size));
    let fits: SmallVec<[(Inst, Anchor); 4]> =
        candidates.filter_map(|(op, size)| fit(reading, op, size, operands)).collect();
    let &(first, anchor) = fits.first()?;
    let accessed = |inst: &Inst| inst.memory.and(inst.op.form().memory_bytes(inst.size));
    fits.iter().all(|(other, _)| accessed(other) == accessed(&first)).then_some(Parsed::Plain(first, anchor))
}

fn fit(reading: &Reading, op: Op, size: Size, operands: &[Operand]) -> Option<(Inst, Anchor)> {
    let form = op.form();
    let mut inst = Inst::new(op, size, Reg::NONE, &[]).with_cond(reading.cond);
    inst.prefixes.set(Prefixes::VEX, reading.is_twin);
    let mut anchor = Anchor::NONE;
    let mut operands = operands.iter().copied();
    for (slot, &role) in form.operands.iter().zip(&form.roles) {
        if reading.is_twin && slot.access == Access::Modify {
            inst.dst = register_for(slot, size, operands.next()?)?;
            inst.src[0] = register_for(slot, size, operands.next()?)?;
            continue;
        }
        match (slot.field, operands.next()?) {
            (Field::Immediate(width), Operand::Immediate(term)) if holds(width, size, term) => {
                inst.imm = term.offset;
                anchor = term.anchor;
                inst.prefixes.set(Prefixes::SYMBOLIC_IMMEDIATE, anchor != Anchor::NONE);
            }
            (Field::Rm, Operand::Memory { address, bytes, segment }) => {
                let accessed = slot.memory.bytes(size)?;
                let is_right_size =
                    accessed == 0 || bytes.or(reading.source_bytes).is_none_or(|stated| stated == accessed);
                if !is_right_size || !is_encodable(&address) {
                    return None;
                }
                inst = inst.with_memory(address).with_prefixes(segment);
            }
            (_, operand) => {
                let register = register_for(slot, size, operand)?;
                if slot.field == Field::Rm
                    && reading.source_bytes.is_some_and(|stated| Some(stated) != slot.register.bytes(size))
                {
                    return None;
                }
                match role {
                    Role::Source(index) => inst.src[usize::from(index)] = register,
                    _ => inst.dst = register,
                }
                if slot.access == Access::Modify {
                    inst.src[0] = register;
                }
            }
        }
    }
    // With a REX prefix, the numbers of `ah` to `bh` mean other registers.
    let has_high_byte = inst.src.iter().chain([&inst.dst]).any(|register| register.is_high_byte());
    let is_valid = operands.next().is_none() && !(has_high_byte && crate::encode(&inst, &mut Vec::new()).has_rex);
    is_valid.then_some((inst, anchor))
}

fn register_for(slot: &OperandForm, size: Size, operand: Operand) -> Option<Reg> {
    let Operand::Register(register, bytes) = operand else { return None };
    let expected = slot.register.bytes(size)?;
    let fits = match slot.bank {
        Bank::General => (register.is_general() || register.is_high_byte()) && bytes == expected,
        Bank::Vector => register.is_vector() && bytes == expected.max(16),
        Bank::X87 => false,
    };
    let is_allowed = match slot.field {
        Field::Fixed(only) => register == only,
        Field::Immediate(_) => false,
        _ => true,
    };
    (fits && is_allowed).then_some(register)
}

/// A narrow immediate may be written as signed or as unsigned, unless the machine extends its sign to 64 bits.
fn holds(width: Immediate, size: Size, term: Term) -> bool {
    let bits = match width {
        Immediate::Byte => 8,
        Immediate::Word => 16,
        Immediate::Dword => return i32::try_from(term.offset).is_ok(),
        Immediate::Sized if size == Size::Qword => return i32::try_from(term.offset).is_ok(),
        Immediate::Sized | Immediate::Full => size.bits(),
    };
    (bits >= 32 || term.anchor == Anchor::NONE) && (-(1 << (bits - 1))..1 << bits).contains(&i128::from(term.offset))
}

fn is_encodable(address: &Address) -> bool {
    address.index != Reg::RSP && address.index != Reg::RIP && (address.base != Reg::RIP || address.index == Reg::NONE)
}
