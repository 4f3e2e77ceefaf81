//! Registers. One type names the machine's and the virtual ones, so an instruction keeps its shape through allocation.

use std::fmt;

/// 0 to 15 are the general registers, 16 to 31 the vector ones, and those from 32 x87's, each by its number in the encoding.
/// So the low four bits are that number, and the bits above them tell the bank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);

const NAMES: [[&str; 4]; 16] = [
    ["al", "ax", "eax", "rax"],
    ["cl", "cx", "ecx", "rcx"],
    ["dl", "dx", "edx", "rdx"],
    ["bl", "bx", "ebx", "rbx"],
    ["spl", "sp", "esp", "rsp"],
    ["bpl", "bp", "ebp", "rbp"],
    ["sil", "si", "esi", "rsi"],
    ["dil", "di", "edi", "rdi"],
    ["r8b", "r8w", "r8d", "r8"],
    ["r9b", "r9w", "r9d", "r9"],
    ["r10b", "r10w", "r10d", "r10"],
    ["r11b", "r11w", "r11d", "r11"],
    ["r12b", "r12w", "r12d", "r12"],
    ["r13b", "r13w", "r13d", "r13"],
    ["r14b", "r14w", "r14d", "r14"],
    ["r15b", "r15w", "r15d", "r15"],
];
const HIGH_BYTE_NAMES: [&str; 4] = ["ah", "ch", "dh", "bh"];

impl Reg {
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RBX: Self = Self(3);
    pub const RSP: Self = Self(4);
    pub const RBP: Self = Self(5);
    pub const RSI: Self = Self(6);
    pub const RDI: Self = Self(7);
    pub const R8: Self = Self(8);
    pub const R9: Self = Self(9);
    pub const R10: Self = Self(10);
    pub const R11: Self = Self(11);
    pub const R12: Self = Self(12);
    pub const R13: Self = Self(13);
    pub const R14: Self = Self(14);
    pub const R15: Self = Self(15);
    pub const XMM0: Self = Self(16);
    pub const ST0: Self = Self(32);
    pub const RIP: Self = Self(48);
    /// No operand; or, as an input, one whose value does not matter.
    pub const NONE: Self = Self(49);

    /// Bits 8 to 15 of the first four registers. They are encoded as 4 to 7, in an instruction without REX.
    const AH: u32 = 52;
    const FIRST_VIRTUAL: u32 = 64;

    /// A general or a vector register, by its index from 0 to 31.
    #[inline]
    pub const fn physical(index: u8) -> Self {
        debug_assert!(index < 32);
        Self(index as u32)
    }

    pub const fn xmm(number: u8) -> Self {
        Self::physical(16 + number)
    }

    pub const fn st(depth: u8) -> Self {
        Self(Self::ST0.0 + depth as u32)
    }

    /// The second byte of `rax`, `rcx`, `rdx` or `rbx`.
    pub const fn high_byte(self) -> Option<Self> {
        if self.0 < 4 { Some(Self(Self::AH + self.0)) } else { None }
    }

    #[inline]
    pub const fn from_virtual(index: u32) -> Self {
        Self(Self::FIRST_VIRTUAL + index)
    }

    #[inline]
    pub const fn as_virtual(self) -> Option<u32> {
        self.0.checked_sub(Self::FIRST_VIRTUAL)
    }

    /// The index of a general or a vector register.
    #[inline]
    pub const fn as_physical(self) -> Option<u8> {
        if self.0 < 32 { Some(self.0 as u8) } else { None }
    }

    #[inline]
    pub const fn is_general(self) -> bool {
        self.0 < 16
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> 4 == 1
    }

    pub const fn is_x87(self) -> bool {
        self.0 >> 4 == 2
    }

    #[inline]
    pub const fn is_high_byte(self) -> bool {
        self.0 >> 2 == Self::AH >> 2
    }

    /// Its four bits in the encoding.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 as u8 & 15
    }

    /// The name of its low `bytes` bytes.
    pub fn name(self, bytes: u8) -> String {
        match self {
            _ if self.is_general() => NAMES[self.0 as usize][bytes.clamp(1, 8).ilog2() as usize].into(),
            _ if self.is_vector() => format!("{}mm{}", if bytes > 16 { 'y' } else { 'x' }, self.number()),
            _ if self.is_x87() => format!("st({})", self.number()),
            _ if self.is_high_byte() => HIGH_BYTE_NAMES[(self.0 - Self::AH) as usize].into(),
            Self::RIP => "rip".into(),
            Self::NONE => "_".into(),
            _ => format!("v{}", self.0 - Self::FIRST_VIRTUAL),
        }
    }

    /// The register of this name, in lower case, and how many bytes of it the name means.
    pub fn from_name(name: &str) -> Option<(Self, u8)> {
        let numbered =
            |stem: &str, count: u8| name.strip_prefix(stem)?.parse::<u8>().ok().filter(|&number| number < count);
        for (index, names) in NAMES.iter().enumerate() {
            if let Some(log2) = names.iter().position(|&each| each == name) {
                return Some((Self(index as u32), 1 << log2));
            }
        }
        if let Some(index) = HIGH_BYTE_NAMES.iter().position(|&each| each == name) {
            return Some((Self(Self::AH + index as u32), 1));
        }
        match name {
            "rip" => Some((Self::RIP, 8)),
            "st" => Some((Self::ST0, 10)),
            _ => (numbered("xmm", 16).map(|number| (Self::xmm(number), 16)))
                .or(numbered("ymm", 16).map(|number| (Self::xmm(number), 32))),
        }
    }

    /// Its number in DWARF, by the psABI's table.
    pub const fn dwarf_number(self) -> u16 {
        const GENERAL: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        const XMM0: u16 = 17;
        if self.is_general() { GENERAL[self.0 as usize] } else { XMM0 + self.number() as u16 }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name(8))
    }
}

/// A set of general and vector registers.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegSet(pub u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    pub const GENERAL: Self = Self(0xffff);
    pub const VECTOR: Self = Self(0xffff_0000);
    pub const ALL: Self = Self(u32::MAX);

    pub const fn of(registers: &[Reg]) -> Self {
        let mut set = Self::EMPTY;
        let mut index = 0;
        while index < registers.len() {
            set = set.with(registers[index]);
            index += 1;
        }
        set
    }

    /// The set with `register` too, unless that is neither a general nor a vector register.
    #[inline]
    pub const fn with(self, register: Reg) -> Self {
        if register.0 < 32 { Self(self.0 | 1 << register.0) } else { self }
    }

    #[inline]
    pub const fn contains(self, register: Reg) -> bool {
        register.0 < 32 && self.0 >> register.0 & 1 != 0
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Reg> {
        (0..32).map(Reg).filter(move |&register| self.contains(register))
    }
}
