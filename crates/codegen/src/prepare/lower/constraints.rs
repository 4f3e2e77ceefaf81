//! The constraints of inline assembly, as the LangRef's "Inline Asm Constraint String" defines them for x86.

use phinery_x86::{Cond, Reg, RegSet};

use super::Lowered;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Direction {
    #[default]
    Input,
    Output,
    Label,
}

/// Where an operand may be. It may allow several places.
#[derive(Clone, Copy, Default)]
pub struct Constraint {
    pub direction: Direction,
    pub is_early: bool,
    /// The call's argument is the operand's address.
    pub is_indirect: bool,
    pub registers: RegSet,
    /// The two halves are in `rax` and `rdx`.
    pub is_pair: bool,
    pub allows_memory: bool,
    pub constants: Constants,
    /// It is an address, and the assembly is given the memory there.
    pub is_address: bool,
    pub tie: Option<usize>,
    pub flag: Option<Cond>,
}

/// The constants that an operand may be.
#[derive(Clone, Copy, Default)]
pub struct Constants {
    /// The widths of the signed and of the unsigned numbers. Zero allows none.
    signed_bits: u32,
    unsigned_bits: u32,
    /// `L`, which allows the masks that a zero extension applies.
    allows_masks: bool,
    pub allows_symbols: bool,
}

impl Constants {
    /// Adds what the letter `code` allows. `None` if that is no constant.
    fn allow(&mut self, code: char) -> Option<()> {
        let (signed_bits, unsigned_bits) = match code {
            'i' | 'n' | 'X' | 'g' => (64, 0),
            'e' => (32, 0),
            'K' => (8, 0),
            'M' => (0, 2),
            'I' => (0, 5),
            'J' => (0, 6),
            'O' => (0, 7),
            'N' => (0, 8),
            'Z' => (0, 32),
            'L' | 's' => (0, 0),
            _ => return None,
        };
        self.signed_bits = self.signed_bits.max(signed_bits);
        self.unsigned_bits = self.unsigned_bits.max(unsigned_bits);
        self.allows_masks |= code == 'L';
        self.allows_symbols |= matches!(code, 'i' | 's' | 'e' | 'X' | 'g');
        Some(())
    }

    /// The number to write for an integer that reads as `signed` or as `unsigned`, if either is allowed.
    pub fn number(self, signed: i128, unsigned: u128) -> Option<i64> {
        if self.signed_bits > 0 && matches!(signed >> (self.signed_bits - 1), 0 | -1) {
            return Some(signed as i64);
        }
        let is_mask = self.allows_masks && matches!(unsigned, 0xff | 0xffff | 0xffff_ffff);
        let fits = self.unsigned_bits > 0 && unsigned >> self.unsigned_bits == 0;
        (is_mask || fits).then_some(unsigned as i64)
    }
}

#[derive(Default)]
pub struct Constraints {
    pub operands: Vec<Constraint>,
    pub clobbers: RegSet,
}

const WITH_HIGH_BYTE: RegSet = RegSet::of(&[Reg::RAX, Reg::RBX, Reg::RCX, Reg::RDX]);
const LEGACY: RegSet = WITH_HIGH_BYTE.with(Reg::RSI).with(Reg::RDI);

pub fn parse(text: &str) -> Lowered<Constraints> {
    let mut constraints = Constraints::default();
    for part in text.split(',').filter(|part| !part.is_empty()) {
        match part.strip_prefix("~{").and_then(|name| name.strip_suffix('}')) {
            // Flags never live across assembly, x87's stack is empty, and there is no access that moves across it.
            Some(name) => {
                constraints.clobbers = named_register(name).into_iter().fold(constraints.clobbers, RegSet::with)
            }
            None => constraints
                .operands
                .push(parse_operand(part).ok_or_else(|| format!("the assembly constraint `{part}`"))?),
        }
    }
    Ok(constraints)
}

fn named_register(name: &str) -> Option<Reg> {
    let (register, _) = Reg::from_name(&name.to_ascii_lowercase().replace("zmm", "xmm"))?;
    let whole = WITH_HIGH_BYTE.iter().find(|whole| whole.high_byte() == Some(register)).unwrap_or(register);
    Some(whole).filter(|register| (register.is_general() || register.is_vector()) && *register != Reg::RSP)
}

fn parse_operand(text: &str) -> Option<Constraint> {
    let codes = text.trim_start_matches(['=', '&', '*', '%', '!']);
    let marks = &text[..text.len() - codes.len()];
    let direction = match marks.chars().next() {
        Some('=') => Direction::Output,
        Some('!') => Direction::Label,
        _ => Direction::Input,
    };
    let mut constraint = Constraint {
        direction,
        is_early: marks.contains('&'),
        is_indirect: marks.contains('*'),
        ..Constraint::default()
    };
    // Alternatives go together across the operands, so the first is as good as any.
    let codes = codes.split('|').next()?;
    // Where a register is named among other choices, it will always do.
    if let Some((_, name)) = codes.strip_suffix('}').and_then(|codes| codes.split_once('{')) {
        match name.strip_prefix("@cc") {
            Some(cond) => constraint.flag = Some(Cond::from_name(cond)?),
            // An operand is always the low part of its register, so `ah` cannot be one.
            None if name.ends_with('h') => return None,
            None => constraint.registers = RegSet::of(&[named_register(name)?]),
        }
        return Some(constraint);
    }
    if let Ok(output) = codes.parse() {
        return Some(Constraint { tie: Some(output), ..constraint });
    }
    for code in codes.replace("^Yz", "z").replace("^Ws", "s").chars() {
        let mut allow = |registers: RegSet| constraint.registers = constraint.registers.union(registers);
        match code {
            'r' | 'q' | 'l' => allow(RegSet::GENERAL),
            'Q' => allow(WITH_HIGH_BYTE),
            'R' => allow(LEGACY),
            'a' => allow(RegSet::of(&[Reg::RAX])),
            'b' => allow(RegSet::of(&[Reg::RBX])),
            'c' => allow(RegSet::of(&[Reg::RCX])),
            'd' => allow(RegSet::of(&[Reg::RDX])),
            'S' => allow(RegSet::of(&[Reg::RSI])),
            'D' => allow(RegSet::of(&[Reg::RDI])),
            'x' | 'v' => allow(RegSet::VECTOR),
            'z' => allow(RegSet::of(&[Reg::XMM0])),
            'A' => constraint.is_pair = true,
            'm' | 'o' | 'V' => constraint.allows_memory = true,
            'p' => constraint.is_address = true,
            'X' | 'g' => {
                allow(RegSet::ALL);
                constraint.constants.allow(code)?;
                constraint.allows_memory = true;
            }
            _ => constraint.constants.allow(code)?,
        }
    }
    // Few instructions take an immediate of 64 bits, so such a number goes in a register if it may.
    if !constraint.registers.is_empty() {
        constraint.constants.signed_bits = constraint.constants.signed_bits.min(32);
    }
    Some(constraint)
}
