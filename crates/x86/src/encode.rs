//! The encoder, after chapter 2 of volume 2 of Intel's manual. It takes the shortest encoding of each form.

use crate::form::Map;
use crate::{Access, Address, Anchor, Cond, Field, Form, Immediate, Inst, Prefixes, Reg, Size, Traits};

const OPERAND_SIZE_PREFIX: u8 = 0x66;

/// The REX prefix. `W` asks for 64 bits, and the others are the fourth bits of ModRM.reg, of the index, and of the base or
/// ModRM.rm. VEX has the same bits, all but `W` inverted.
mod rex {
    pub const PREFIX: u8 = 0x40;
    pub const W: u8 = 8;
    pub const R: u8 = 4;
    pub const X: u8 = 2;
    pub const B: u8 = 1;
}

/// The top two bits of ModRM: how long an address's displacement is, or that the operand is a register.
mod mode {
    pub const NO_DISPLACEMENT: u8 = 0x00;
    pub const DISPLACEMENT_8: u8 = 0x40;
    pub const DISPLACEMENT_32: u8 = 0x80;
    pub const REGISTER: u8 = 0xc0;
}

/// The opcodes with an immediate that have a shorter form, and those forms.
mod opcode {
    /// `add`, `or`, `adc`, `sbb`, `and`, `sub`, `xor` and `cmp`, which ModRM.reg tells apart.
    pub const ARITHMETIC: u8 = 0x81;
    pub const PUSH: u8 = 0x68;
    pub const IMUL: u8 = 0x69;
    pub const TEST: u8 = 0xf7;
    pub const SHIFT: u8 = 0xc1;

    /// The bit by which the first three take one byte, and extend its sign.
    pub const BYTE_IMMEDIATE: u8 = 2;
    /// With the operation in bits 3 to 5.
    pub const ARITHMETIC_ON_ACCUMULATOR: u8 = 0x05;
    pub const TEST_ACCUMULATOR: u8 = 0xa9;
    pub const SHIFT_BY_ONE: u8 = 0xd1;
}

/// Where an encoded instruction has the fields that a linker may fill in, as offsets into the buffer.
#[derive(Clone, Copy, Default, Debug)]
pub struct Fixups {
    /// Four bytes long, if the address has an anchor.
    pub displacement: usize,
    /// It ends the instruction.
    pub immediate: usize,
    pub has_rex: bool,
}

/// The registers, by the field that holds each.
struct Fields {
    reg: u8,
    rm: u8,
    vvvv: u8,
    in_immediate: Option<u8>,
    in_opcode: Option<u8>,
    /// `spl`, `bpl`, `sil` and `dil` exist only with a REX prefix.
    needs_rex: bool,
}

impl Fields {
    #[inline]
    fn of(inst: &Inst, form: &Form) -> Self {
        let reg = form.encoding.digit.unwrap_or(0);
        let mut fields = Self { reg, rm: 0, vvvv: 0, in_immediate: None, in_opcode: None, needs_rex: false };
        for (operand, &role) in form.operands.iter().zip(&form.roles) {
            let register = inst.register(role);
            let mut number = register.number();
            debug_assert!(register.as_virtual().is_none(), "{inst:?} is not allocated");
            if operand.access == Access::Modify && inst.uses_vex_twin() {
                // The twin has VEX.vvvv for one of the two: the destination if ModRM.reg is an opcode.
                fields.vvvv = inst.src[0].number();
                if operand.field == Field::Rm {
                    std::mem::swap(&mut fields.vvvv, &mut number);
                }
            }
            fields.needs_rex |= register.is_general() && number >= 4 && operand.register.bytes(inst.size) == Some(1);
            match operand.field {
                Field::Reg => fields.reg = number,
                Field::Rm => fields.rm = number,
                Field::Vvvv => fields.vvvv = number,
                Field::Opcode => fields.in_opcode = Some(number),
                Field::InImmediate => fields.in_immediate = Some(number),
                Field::Fixed(_) | Field::Immediate(_) => {}
            }
        }
        fields
    }
}

/// Appends an instruction whose registers are the machine's.
pub fn encode(inst: &Inst, out: &mut Vec<u8>) -> Fixups {
    let form = inst.op.form();
    let fields = Fields::of(inst, form);
    let mut fixups = Fixups::default();
    let shortened = Shortened::of(inst, form);

    let is_extended = |register: Reg| register.is_general() && register.number() >= 8;
    let rex_w = form.has(Traits::REXW) || inst.size == Size::Qword;
    let rex_x = inst.memory.is_some_and(|address| is_extended(address.index));
    let rex_b = match inst.memory {
        Some(address) => is_extended(address.base),
        None => fields.in_opcode.unwrap_or(fields.rm) >= 8,
    };
    let rex = (u8::from(rex_w) * rex::W)
        | ((fields.reg >> 3) * rex::R)
        | (u8::from(rex_x) * rex::X)
        | (u8::from(rex_b) * rex::B);

    if !(inst.prefixes - Prefixes::VEX).is_empty() {
        encode_prefixes(inst.prefixes, out);
    }
    if form.has(Traits::VEX) || inst.uses_vex_twin() {
        encode_vex(form, inst.size, rex, fields.vvvv, out);
    } else {
        if inst.size == Size::Word {
            out.push(OPERAND_SIZE_PREFIX);
        }
        if form.encoding.prefix != 0 {
            out.push(form.encoding.prefix);
        }
        fixups.has_rex = rex != 0 || fields.needs_rex;
        if fixups.has_rex {
            out.push(rex::PREFIX | rex);
        }
        match form.encoding.map {
            Map::Primary => {}
            Map::Escape => out.push(0x0f),
            Map::Escape38 => out.extend_from_slice(&[0x0f, 0x38]),
            Map::Escape3a => out.extend_from_slice(&[0x0f, 0x3a]),
        }
    }

    let mut opcode = shortened.opcode + fields.in_opcode.unwrap_or(0) % 8;
    if form.has(Traits::CC) {
        opcode += inst.cond as u8;
    }
    // The form for bytes is one below that for the other sizes.
    if inst.size == Size::Byte && fields.in_opcode.is_none() {
        opcode &= !1;
    }
    out.push(opcode);
    out.extend(form.encoding.tail);
    match &inst.memory {
        Some(address) => fixups.displacement = encode_address(fields.reg % 8, address, out),
        None if form.rm.is_some() && shortened.has_modrm => {
            out.push(mode::REGISTER | (fields.reg % 8) << 3 | (fields.rm % 8))
        }
        None => {}
    }
    fixups.immediate = out.len();
    out.extend(fields.in_immediate.map(|number| number << 4));
    if shortened.immediate_bytes > 0 {
        out.extend_from_slice(&inst.imm.to_le_bytes());
        out.truncate(fixups.immediate + usize::from(shortened.immediate_bytes));
    }
    fixups
}

/// The opcode that does the same in the fewest bytes.
struct Shortened {
    opcode: u8,
    has_modrm: bool,
    immediate_bytes: u8,
}

impl Shortened {
    #[inline]
    fn of(inst: &Inst, form: &Form) -> Self {
        let opcode = form.encoding.opcode;
        let immediate_bytes = match form.immediate {
            None => return Self { opcode, has_modrm: true, immediate_bytes: 0 },
            Some(Immediate::Byte) => 1,
            Some(Immediate::Word) => 2,
            Some(Immediate::Dword) => 4,
            Some(Immediate::Sized) => inst.size.bytes().min(4),
            Some(Immediate::Full) => inst.size.bytes(),
        };
        let plain = Self { opcode, has_modrm: true, immediate_bytes };
        if form.encoding.map != Map::Primary {
            return plain;
        }
        let unused_bits = 64 - 8 * u32::from(immediate_bytes);
        let value = inst.imm << unused_bits >> unused_bits;
        let is_known = !inst.prefixes.contains(Prefixes::SYMBOLIC_IMMEDIATE);
        let is_small = is_known && i8::try_from(value).is_ok() && immediate_bytes > 1;
        let is_accumulator = inst.memory.is_none() && inst.register(form.rm_role) == Reg::RAX;
        match opcode {
            opcode::ARITHMETIC | opcode::PUSH | opcode::IMUL if is_small => {
                Self { opcode: opcode | opcode::BYTE_IMMEDIATE, immediate_bytes: 1, ..plain }
            }
            opcode::ARITHMETIC if is_accumulator => {
                let operation = form.encoding.digit.unwrap_or(0);
                Self { opcode: operation << 3 | opcode::ARITHMETIC_ON_ACCUMULATOR, has_modrm: false, ..plain }
            }
            opcode::TEST if is_accumulator => Self { opcode: opcode::TEST_ACCUMULATOR, has_modrm: false, ..plain },
            opcode::SHIFT if is_known && value == 1 => {
                Self { opcode: opcode::SHIFT_BY_ONE, immediate_bytes: 0, ..plain }
            }
            _ => plain,
        }
    }
}

const PREFIX_BYTES: [(Prefixes, u8); 6] = [
    (Prefixes::FS, 0x64),
    (Prefixes::GS, 0x65),
    (Prefixes::NOTRACK, 0x3e),
    (Prefixes::LOCK, 0xf0),
    (Prefixes::REP, 0xf3),
    (Prefixes::REPNE, 0xf2),
];

/// The byte of a single legacy prefix.
pub(crate) fn prefix_byte(prefix: Prefixes) -> Option<u8> {
    PREFIX_BYTES.iter().find(|&&(each, _)| each == prefix).map(|&(_, byte)| byte)
}

#[cold]
fn encode_prefixes(prefixes: Prefixes, out: &mut Vec<u8>) {
    out.extend(PREFIX_BYTES.iter().filter(|(prefix, _)| prefixes.contains(*prefix)).map(|&(_, byte)| byte));
}

fn encode_vex(form: &Form, size: Size, rex: u8, vvvv: u8, out: &mut Vec<u8>) {
    const TWO_BYTE_VEX: u8 = 0xc5;
    const THREE_BYTE_VEX: u8 = 0xc4;
    let prefix = match form.encoding.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    let last = (!vvvv & 15) << 3 | u8::from(size == Size::Ymm) << 2 | prefix;
    // The short form has room for R alone, and implies the first map.
    if rex & (rex::W | rex::X | rex::B) == 0 && form.encoding.map == Map::Escape {
        out.extend_from_slice(&[TWO_BYTE_VEX, (!rex & rex::R) << 5 | last]);
    } else {
        let extensions = !rex & (rex::R | rex::X | rex::B);
        out.extend_from_slice(&[THREE_BYTE_VEX, extensions << 5 | form.encoding.map as u8, (rex & rex::W) << 4 | last]);
    }
}

/// Appends ModRM, SIB and the displacement, and returns where the last starts.
#[inline]
fn encode_address(reg: u8, address: &Address, out: &mut Vec<u8>) -> usize {
    const SIB_FOLLOWS: u8 = 4;
    const NO_INDEX: u8 = 4;
    const NO_BASE: u8 = 5;
    debug_assert!(address.index != Reg::RSP && (address.base != Reg::RIP || address.index == Reg::NONE));
    let has_base = address.base.is_general();
    let base = if has_base { address.base.number() % 8 } else { NO_BASE };
    let (mode, length) = match address.displacement {
        // In this mode, `NO_BASE` brings a displacement of 32 bits all the same.
        _ if !has_base => (mode::NO_DISPLACEMENT, 4),
        _ if address.anchor != Anchor::NONE => (mode::DISPLACEMENT_32, 4),
        // With no displacement, the number of `rbp` and `r13` means that there is no base.
        0 if base != NO_BASE => (mode::NO_DISPLACEMENT, 0),
        -128..128 => (mode::DISPLACEMENT_8, 1),
        _ => (mode::DISPLACEMENT_32, 4),
    };
    if address.index != Reg::NONE || base == SIB_FOLLOWS || address.base == Reg::NONE {
        let index = if address.index == Reg::NONE { NO_INDEX } else { address.index.number() % 8 };
        let scale = address.scale.bytes().trailing_zeros() as u8;
        out.extend_from_slice(&[mode | reg << 3 | SIB_FOLLOWS, scale << 6 | index << 3 | base]);
    } else {
        out.push(mode | reg << 3 | base);
    }
    let start = out.len();
    out.extend_from_slice(&address.displacement.to_le_bytes());
    out.truncate(start + length);
    start
}

/// The bytes of a relative jump, with a condition or without.
#[inline]
pub const fn jump_length(cond: Option<Cond>, is_short: bool) -> u32 {
    match cond {
        _ if is_short => 2,
        None => 5,
        Some(_) => 6,
    }
}

/// Appends a jump by `distance` bytes from its own end.
pub fn encode_jump(cond: Option<Cond>, is_short: bool, distance: i32, out: &mut Vec<u8>) {
    if is_short {
        debug_assert!(i8::try_from(distance).is_ok());
        return out.extend_from_slice(&[cond.map_or(0xeb, |cond| 0x70 + cond as u8), distance as u8]);
    }
    match cond {
        Some(cond) => out.extend_from_slice(&[0x0f, 0x80 + cond as u8]),
        None => out.push(0xe9),
    }
    out.extend_from_slice(&distance.to_le_bytes());
}

/// Appends `length` bytes that do nothing, in as few instructions as decode quickly.
pub fn encode_nops(mut length: usize, out: &mut Vec<u8>) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0x00],
        &[0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    const LONGEST_INSTRUCTION: usize = 15;
    while length > 0 {
        let part = length.min(LONGEST_INSTRUCTION);
        let prefixes = part.saturating_sub(NOPS.len());
        out.extend(std::iter::repeat_n(OPERAND_SIZE_PREFIX, prefixes));
        out.extend_from_slice(NOPS[part - prefixes - 1]);
        length -= part;
    }
}
