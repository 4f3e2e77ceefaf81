//! One instruction, with a destination and up to three sources.
//!
//! The roles are those of three-address code. Where the encoding has one operand for the destination and the first
//! source, the two must be one register by the time it is encoded.

use std::fmt;

use crate::{Op, Reg, Role, Traits};

/// The size of the operands, or the length of the vectors.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(u8)]
pub enum Size {
    Byte = 1,
    Word = 2,
    Dword = 4,
    Qword = 8,
    Xmm = 16,
    Ymm = 32,
}

impl Size {
    pub const ALL: [Self; 6] = [Self::Byte, Self::Word, Self::Dword, Self::Qword, Self::Xmm, Self::Ymm];

    #[inline]
    pub const fn bytes(self) -> u8 {
        self as u8
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        8 * self as u32
    }

    /// The least size that holds this many bytes, up to 32.
    #[inline]
    pub const fn holding(bytes: u32) -> Self {
        Self::ALL[bytes.next_power_of_two().trailing_zeros() as usize]
    }

    pub const fn is_vector(self) -> bool {
        self as u8 >= 16
    }
}

/// A condition on the flags, by its number in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Cond {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
}

impl Cond {
    pub const ALL: [Self; 16] = {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G]
    };

    #[inline]
    pub const fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The condition that says the same after a comparison with its operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::B => Self::A,
            Self::Ae => Self::Be,
            Self::Be => Self::Ae,
            Self::A => Self::B,
            Self::L => Self::G,
            Self::Ge => Self::Le,
            Self::Le => Self::Ge,
            Self::G => Self::L,
            other => other,
        }
    }

    pub const fn name(self) -> &'static str {
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let direct = match name {
            "c" => Some(Self::B),
            "z" => Some(Self::E),
            "pe" => Some(Self::P),
            "po" => Some(Self::Np),
            _ => Self::ALL.into_iter().find(|cond| cond.name() == name),
        };
        direct.or_else(|| {
            Self::from_name(name.strip_prefix('n').filter(|rest| !rest.starts_with('n'))?).map(Self::inverse)
        })
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Prefixes: u8 {
        const LOCK = 1;
        const REP = 1 << 1;
        const REPNE = 1 << 2;
        const NOTRACK = 1 << 3;
        const FS = 1 << 4;
        const GS = 1 << 5;
        /// Use the VEX twin, if there is one.
        const VEX = 1 << 6;
        /// The linker fills in the immediate, so it needs its full width.
        const SYMBOLIC_IMMEDIATE = 1 << 7;
    }
}

/// Something whose address is added to a displacement later, such as a symbol. What it means is up to the caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Anchor(pub u32);

impl Anchor {
    pub const NONE: Self = Self(0);
}

/// `base + index * scale + displacement + anchor`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Address {
    pub base: Reg,
    pub index: Reg,
    pub displacement: i32,
    pub anchor: Anchor,
    pub scale: Size,
}

impl Address {
    pub const ZERO: Self = Self::at(Reg::NONE, 0);

    #[inline]
    pub const fn at(base: Reg, displacement: i32) -> Self {
        Self { base, index: Reg::NONE, displacement, anchor: Anchor::NONE, scale: Size::Byte }
    }

    #[inline]
    pub const fn indexed(base: Reg, index: Reg, scale: Size) -> Self {
        Self { index, scale, ..Self::at(base, 0) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Inst {
    pub op: Op,
    pub size: Size,
    pub cond: Cond,
    pub prefixes: Prefixes,
    pub dst: Reg,
    pub src: [Reg; 3],
    /// It takes the place of the operand in ModRM.rm, whose register is then `NONE`.
    pub memory: Option<Address>,
    pub imm: i64,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, size: Size, dst: Reg, sources: &[Reg]) -> Self {
        let source = |index: usize| sources.get(index).copied().unwrap_or(Reg::NONE);
        let src = [source(0), source(1), source(2)];
        Self { op, size, cond: Cond::O, prefixes: Prefixes::empty(), dst, src, memory: None, imm: 0 }
    }

    /// An instruction that names no register, in its only size.
    pub fn bare(op: Op) -> Self {
        Self::new(op, op.form().sizes().next().unwrap_or(Size::Dword), Reg::NONE, &[])
    }

    #[inline]
    pub fn with_imm(self, imm: i64) -> Self {
        Self { imm, ..self }
    }

    #[inline]
    pub fn with_memory(self, address: Address) -> Self {
        Self { memory: Some(address), ..self }
    }

    #[inline]
    pub fn with_cond(self, cond: Cond) -> Self {
        Self { cond, ..self }
    }

    #[inline]
    pub fn with_prefixes(self, prefixes: Prefixes) -> Self {
        Self { prefixes: self.prefixes | prefixes, ..self }
    }

    #[inline]
    pub fn register(&self, role: Role) -> Reg {
        match role {
            Role::Absent => Reg::NONE,
            Role::Destination => self.dst,
            Role::Source(index) => self.src[usize::from(index)],
        }
    }

    #[inline]
    pub fn uses_vex_twin(&self) -> bool {
        self.prefixes.contains(Prefixes::VEX) && self.op.form().has_vex_twin()
    }

    /// Must the destination be the register of the first source?
    #[inline]
    pub fn is_tied(&self) -> bool {
        self.op.form().modifies && self.dst != Reg::NONE && !self.uses_vex_twin()
    }

    /// The mnemonic as Intel spells it.
    pub fn mnemonic(&self) -> String {
        let form = self.op.form();
        let twin = if self.uses_vex_twin() { "v" } else { "" };
        let cond = if form.has(Traits::CC) { self.cond.name() } else { "" };
        format!("{twin}{}{cond}", form.mnemonic)
    }

    /// Shows it as `dst = mnemonic.size sources`. `anchor` names the anchors.
    pub fn display<'a>(&'a self, anchor: &'a dyn Fn(Anchor) -> String) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let form = self.op.form();
            let operand = |role: Role| match self.memory.filter(|_| role == form.rm_role) {
                Some(address) => self.address_text(&address, anchor),
                None => format!("{:?}", self.register(role)),
            };
            if form.destination().is_some() {
                write!(f, "{} = ", operand(Role::Destination))?;
            }
            for (name, _) in (self.prefixes & (Prefixes::LOCK | Prefixes::REP | Prefixes::NOTRACK)).iter_names() {
                write!(f, "{} ", name.to_lowercase())?;
            }
            f.write_str(&self.mnemonic())?;
            if form.sizes().count() > 1 {
                write!(f, ".{}", self.size.bits())?;
            }
            let is_in_place = form.modifies && self.memory.is_some() && form.rm_role == Role::Destination;
            let sources = (u8::from(is_in_place)..form.source_count() as u8).map(|index| operand(Role::Source(index)));
            let words: Vec<String> = sources.chain(form.immediate.map(|_| self.imm.to_string())).collect();
            if words.is_empty() { Ok(()) } else { write!(f, " {}", words.join(", ")) }
        })
    }

    fn address_text(&self, address: &Address, anchor: &dyn Fn(Anchor) -> String) -> String {
        let mut terms = Vec::new();
        if address.anchor != Anchor::NONE {
            terms.push(anchor(address.anchor));
        }
        if address.base != Reg::NONE {
            terms.push(format!("{:?}", address.base));
        }
        if address.index != Reg::NONE {
            terms.push(format!("{:?}*{}", address.index, address.scale.bytes()));
        }
        if address.displacement != 0 || terms.is_empty() {
            terms.push(address.displacement.to_string());
        }
        let segment = match self.prefixes {
            prefixes if prefixes.contains(Prefixes::FS) => "fs:",
            prefixes if prefixes.contains(Prefixes::GS) => "gs:",
            _ => "",
        };
        format!("{segment}[{}]", terms.join(" + ").replace("+ -", "- "))
    }
}
