//! What the table says about an instruction. The head of `instructions.txt` explains its words.

use crate::{Features, Reg, RegSet, Size};

include!(concat!(env!("OUT_DIR"), "/forms.rs"));

impl Op {
    #[inline]
    pub fn form(self) -> &'static Form {
        &FORMS[self as usize]
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub struct Traits: u16 {
        const SSE = 1;
        const VEX = 1 << 1;
        const LEGACY = 1 << 2;
        const FLAGS = 1 << 3;
        const TESTS = 1 << 4;
        const RESULT = 1 << 5 | Self::FLAGS.bits();
        const LOGIC = 1 << 6 | Self::RESULT.bits();
        const COMMUTES = 1 << 7;
        const UNALIGNED = 1 << 8;
        const BITSTRING = 1 << 9;
        const CC = 1 << 10;
        const REXW = 1 << 11;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Access {
    Read,
    Write,
    /// The destination, which starts as the first source.
    Modify,
    /// A source that changes too. Selection uses these only on memory.
    Exchange,
}

/// Where an operand is encoded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Field {
    Reg,
    Rm,
    Vvvv,
    Opcode,
    InImmediate,
    Fixed(Reg),
    Immediate(Immediate),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Immediate {
    Byte,
    Word,
    Dword,
    /// Of the operand size, but at most 32 bits, which are sign-extended.
    Sized,
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Bank {
    General,
    Vector,
    X87,
}

/// How large an operand is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extent {
    /// The operand cannot be of this kind.
    Absent,
    /// Zero for memory whose size is not stated.
    Bytes(u8),
    /// The instruction's size divided by this.
    Fraction(u8),
}

impl Extent {
    #[inline]
    pub const fn bytes(self, size: Size) -> Option<u8> {
        match self {
            Self::Absent => None,
            Self::Bytes(bytes) => Some(bytes),
            Self::Fraction(divisor) => Some(size.bytes() >> divisor.trailing_zeros()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OperandForm {
    pub access: Access,
    pub field: Field,
    pub bank: Bank,
    pub register: Extent,
    pub memory: Extent,
}

/// Which of an [`Inst`](crate::Inst)'s registers an operand is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Absent,
    Destination,
    Source(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Map {
    Primary,
    Escape,
    Escape38,
    Escape3a,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
    pub prefix: u8,
    pub map: Map,
    pub opcode: u8,
    pub tail: Option<u8>,
    pub digit: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub mnemonic: &'static str,
    pub operands: &'static [OperandForm],
    pub traits: Traits,
    /// The registers that it reads and writes without naming them.
    pub reads: RegSet,
    pub writes: RegSet,
    /// The role of each operand.
    pub roles: [Role; 4],
    /// Whether the destination starts as the first source, at least without VEX.
    pub modifies: bool,
    /// The operand that ModRM.rm holds, which alone may be in memory.
    pub rm: Option<OperandForm>,
    pub rm_role: Role,
    pub immediate: Option<Immediate>,
    /// The source that must be in one register, and that register.
    pub fixed: Option<(u8, Reg)>,
    pub(crate) encoding: Encoding,
    sizes: u8,
    features: Features,
    wide_features: Features,
}

impl Form {
    const fn new(mnemonic: &'static str, operands: &'static [OperandForm], encoding: Encoding) -> Self {
        let mut form = Self {
            mnemonic,
            operands,
            traits: Traits::empty(),
            reads: RegSet::EMPTY,
            writes: RegSet::EMPTY,
            roles: [Role::Absent; 4],
            modifies: false,
            rm: None,
            rm_role: Role::Absent,
            immediate: None,
            fixed: None,
            encoding,
            sizes: 0,
            features: Features::empty(),
            wide_features: Features::AVX,
        };
        let mut index = 0;
        while index < operands.len() {
            form.modifies |= matches!(operands[index].access, Access::Modify);
            index += 1;
        }
        let mut sources = form.modifies as u8;
        index = 0;
        while index < operands.len() {
            let operand = operands[index];
            form.roles[index] = match (operand.field, operand.access) {
                (Field::Immediate(_), _) => Role::Absent,
                (_, Access::Write | Access::Modify) => Role::Destination,
                _ => {
                    sources += 1;
                    Role::Source(sources - 1)
                }
            };
            match operand.field {
                Field::Immediate(immediate) => form.immediate = Some(immediate),
                Field::Fixed(register) => form.fixed = Some((sources - 1, register)),
                Field::Rm => {
                    form.rm = Some(operand);
                    form.rm_role = form.roles[index];
                }
                _ => {}
            }
            index += 1;
        }
        form
    }

    const fn with(mut self, traits: Traits) -> Self {
        self.traits = self.traits.union(traits);
        self
    }

    const fn in_sizes(mut self, letters: &[u8]) -> Self {
        let mut index = 0;
        while index < letters.len() {
            let size = match letters[index] {
                b'b' => Size::Byte,
                b'w' => Size::Word,
                b'd' => Size::Dword,
                b'q' => Size::Qword,
                b'x' => Size::Xmm,
                _ => Size::Ymm,
            };
            self.sizes |= size.bytes();
            if size.is_vector() {
                self.traits = self.traits.union(Traits::SSE);
            }
            if letters[index] == b'Y' {
                self.wide_features = Features::AVX2;
            }
            index += 1;
        }
        self
    }

    const fn needing(mut self, features: Features) -> Self {
        self.features = self.features.union(features);
        self
    }

    const fn needing_when_wide(mut self, features: Features) -> Self {
        self.wide_features = self.wide_features.union(features);
        self
    }

    const fn that_reads(mut self, registers: &[Reg]) -> Self {
        self.reads = RegSet::of(registers);
        self
    }

    const fn that_writes(mut self, registers: &[Reg]) -> Self {
        self.writes = RegSet::of(registers);
        self
    }

    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.contains(traits)
    }

    /// The sizes that it comes in. A form that has none takes `Dword`, which needs no prefix.
    pub fn sizes(&self) -> impl Iterator<Item = Size> + use<'_> {
        Size::ALL.into_iter().filter(|&size| self.has_size(size))
    }

    #[inline]
    fn has_size(&self, size: Size) -> bool {
        self.sizes & size.bytes() != 0 || self.sizes == 0 && size == Size::Dword
    }

    /// Does the instruction's size say anything about it?
    pub fn is_sized(&self) -> bool {
        self.sizes != 0
    }

    /// What a processor needs to run it in this size.
    #[inline]
    pub fn features(&self, size: Size) -> Features {
        if size == Size::Ymm { self.features | self.wide_features } else { self.features }
    }

    #[inline]
    pub fn is_available(&self, size: Size, features: Features) -> bool {
        self.has_size(size) && features.contains(self.features(size))
    }

    /// Has it both a legacy encoding and one with VEX?
    #[inline]
    pub fn has_vex_twin(&self) -> bool {
        self.has(Traits::SSE) && !self.traits.intersects(Traits::VEX | Traits::LEGACY)
    }

    /// How many bytes it accesses when its ModRM.rm operand is in memory, if that can be.
    #[inline]
    pub fn memory_bytes(&self, size: Size) -> Option<u8> {
        self.rm?.memory.bytes(size)
    }

    /// The operand that it writes, of those that it names.
    pub fn destination(&self) -> Option<&OperandForm> {
        self.operands.iter().find(|operand| matches!(operand.access, Access::Write | Access::Modify))
    }

    /// How many sources it has, counting one in memory.
    pub fn source_count(&self) -> usize {
        usize::from(self.modifies) + self.roles.iter().filter(|role| matches!(role, Role::Source(_))).count()
    }
}
