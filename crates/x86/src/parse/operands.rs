//! Registers, immediates and addresses, as each syntax writes them.

use smallvec::SmallVec;

use super::{Evaluator, Syntax, Term};
use crate::{Address, Anchor, Prefixes, Reg, Size};

#[derive(Clone, Copy)]
pub enum Operand {
    /// With how many of its bytes are meant.
    Register(Reg, u8),
    Immediate(Term),
    Memory {
        address: Address,
        bytes: Option<u8>,
        segment: Prefixes,
    },
    /// Where a direct jump or call leads.
    Target(Term),
}

pub fn parse_list(
    text: &str,
    syntax: Syntax,
    is_branch: bool,
    evaluate: Evaluator<'_>,
) -> Option<SmallVec<[Operand; 4]>> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    let parse = |text: &str| match syntax {
        Syntax::Att => att(text.trim(), is_branch, evaluate),
        Syntax::Intel => intel(text.trim(), is_branch, evaluate),
    };
    if text.trim().is_empty() { Some(SmallVec::new()) } else { text.split(is_separator).map(parse).collect() }
}

fn register(name: &str) -> Option<(Reg, u8)> {
    Reg::from_name(&name.trim().to_ascii_lowercase())
}

fn address_register(name: &str) -> Option<Reg> {
    register(name).filter(|&(_, bytes)| bytes == 8).map(|(register, _)| register)
}

fn scale(text: &str) -> Option<Size> {
    ["1", "2", "4", "8"].iter().position(|&each| each == text.trim()).map(|index| Size::ALL[index])
}

fn split_segment(text: &str) -> Option<(Prefixes, &str)> {
    let Some((name, rest)) = text.split_once(':') else { return Some((Prefixes::empty(), text)) };
    match name.trim().trim_start_matches('%') {
        "fs" => Some((Prefixes::FS, rest.trim())),
        "gs" => Some((Prefixes::GS, rest.trim())),
        _ => None,
    }
}

fn displaced(address: Address, text: &str, evaluate: Evaluator<'_>) -> Option<Address> {
    let term = evaluate(if text.trim().is_empty() { "0" } else { text })?;
    Some(Address { displacement: term.offset.try_into().ok()?, anchor: term.anchor, ..address })
}

fn att(text: &str, is_branch: bool, evaluate: Evaluator<'_>) -> Option<Operand> {
    let text = match text.strip_prefix('*') {
        Some(indirect) if is_branch => indirect.trim(),
        None if is_branch => return evaluate(text).map(Operand::Target),
        _ => text,
    };
    if let Some(number) = text.strip_prefix('$') {
        return evaluate(number).map(Operand::Immediate);
    }
    if let Some((register, bytes)) = text.strip_prefix('%').and_then(register) {
        return Some(Operand::Register(register, bytes));
    }
    let (segment, text) = split_segment(text)?;
    let in_parentheses =
        text.strip_suffix(')').and_then(|text| text.rsplit_once('(')).filter(|(_, inner)| inner.contains('%'));
    let (displacement, registers) = in_parentheses.unwrap_or((text, ""));
    let mut parts = registers.splitn(3, ',').map(str::trim);
    let mut next_register = || match parts.next() {
        None | Some("") => Some(Reg::NONE),
        Some(name) => address_register(name.strip_prefix('%')?),
    };
    let address = Address::indexed(next_register()?, next_register()?, scale(parts.next().unwrap_or("1"))?);
    Some(Operand::Memory { address: displaced(address, displacement, evaluate)?, bytes: None, segment })
}

fn intel(text: &str, is_branch: bool, evaluate: Evaluator<'_>) -> Option<Operand> {
    if let Some((register, bytes)) = register(text) {
        return Some(Operand::Register(register, bytes));
    }
    let Some((before, inner)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        let term = evaluate(text)?;
        // A bare symbol means the memory there.
        return if is_branch {
            Some(Operand::Target(term))
        } else {
            (term.anchor == Anchor::NONE).then_some(Operand::Immediate(term))
        };
    };
    let before = before.to_ascii_lowercase();
    let (bytes, segment) = match before.split_once("ptr") {
        Some((name, rest)) => {
            let index = ["byte", "word", "dword", "qword", "xmmword", "ymmword"]
                .iter()
                .position(|&each| each == name.trim())?;
            (Some(Size::ALL[index].bytes()), rest)
        }
        None => (None, before.as_str()),
    };
    let (segment, _) = split_segment(segment).filter(|(_, rest)| rest.trim().is_empty())?;
    let mut address = Address::ZERO;
    let mut displacement = String::from("0");
    for term in inner.replace('-', "+-").split('+').filter(|term| !term.trim().is_empty()) {
        let product =
            |(left, right)| address_register(left).zip(scale(right)).or(address_register(right).zip(scale(left)));
        match (address_register(term), term.split_once('*').and_then(product)) {
            (Some(base), _) if address.base == Reg::NONE => address.base = base,
            (Some(index), _) if address.index == Reg::NONE => address.index = index,
            (_, Some(scaled)) if address.index == Reg::NONE => (address.index, address.scale) = scaled,
            (None, None) if register(term.trim().trim_start_matches('-')).is_none() => {
                displacement = format!("{displacement}+{term}")
            }
            _ => return None,
        }
    }
    Some(Operand::Memory { address: displaced(address, &displacement, evaluate)?, bytes, segment })
}
