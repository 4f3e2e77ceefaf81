//! The values that integer attributes encode: memory effects, captures, and their kin.
//!
//! Each has the bits that LLVM's bitcode gives it.

bitflags::bitflags! {
    /// Whether memory may be read, written, both or neither.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct ModRef: u8 {
        const READ = 1;
        const WRITE = 2;
    }

    /// What may be learned or kept of a pointer. `ADDRESS` and `PROVENANCE` each include their weaker form.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct CaptureParts: u8 {
        const ADDRESS_IS_NULL = 1;
        const ADDRESS = 3;
        const READ_PROVENANCE = 4;
        const PROVENANCE = 12;
    }

    /// The payload of `allockind`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct AllocKind: u8 {
        const ALLOC = 1;
        const REALLOC = 2;
        const FREE = 4;
        const UNINITIALIZED = 8;
        const ZEROED = 16;
        const ALIGNED = 32;
    }
}

/// The payload of `uwtable`.
pub mod unwind_table {
    /// Right at calls.
    pub const SYNC: u64 = 1;
    /// Right at every instruction. A bare `uwtable` means this.
    pub const ASYNC: u64 = 2;
}

/// The kinds of memory that `memory(…)` tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Argument,
    Inaccessible,
    Errno,
    Other,
    Target0,
    Target1,
}

impl MemoryKind {
    pub const ALL: [Self; 6] =
        [Self::Argument, Self::Inaccessible, Self::Errno, Self::Other, Self::Target0, Self::Target1];
}

/// The payload of `memory`: a [`ModRef`] for each [`MemoryKind`]. `|` joins two effects, and `&` keeps what both allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryEffects(u16);

impl MemoryEffects {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self::everywhere(ModRef::READ);
    pub const WRITE: Self = Self::everywhere(ModRef::WRITE);
    pub const ANY: Self = Self::everywhere(ModRef::all());

    pub const fn everywhere(access: ModRef) -> Self {
        Self(access.bits() as u16 * 0b01_01_01_01_01_01)
    }

    pub const fn only(kind: MemoryKind, access: ModRef) -> Self {
        Self((access.bits() as u16) << (2 * kind as u16))
    }

    pub const fn get(self, kind: MemoryKind) -> ModRef {
        ModRef::from_bits_truncate((self.0 >> (2 * kind as u16)) as u8)
    }

    pub const fn with(self, kind: MemoryKind, access: ModRef) -> Self {
        Self(self.0 & !Self::only(kind, ModRef::all()).0 | Self::only(kind, access).0)
    }

    pub const fn without(self, kind: MemoryKind) -> Self {
        self.with(kind, ModRef::empty())
    }

    pub const fn may_read(self) -> bool {
        self.0 & Self::READ.0 != 0
    }

    pub const fn may_write(self) -> bool {
        self.0 & Self::WRITE.0 != 0
    }

    /// The access to any memory at all.
    pub fn access(self) -> ModRef {
        ModRef::from_bits_truncate(u8::from(self.may_read()) | u8::from(self.may_write()) << 1)
    }

    pub const fn bits(self) -> u64 {
        self.0 as u64
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as u16 & Self::ANY.0)
    }
}

impl std::ops::BitOr for MemoryEffects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitAnd for MemoryEffects {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The payload of `captures`: what a callee keeps of a pointer by returning it, and in any other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Captures {
    pub ret: CaptureParts,
    pub other: CaptureParts,
}

impl Captures {
    pub const NONE: Self = Self { ret: CaptureParts::empty(), other: CaptureParts::empty() };
    pub const ALL: Self = Self { ret: CaptureParts::all(), other: CaptureParts::all() };

    pub const fn bits(self) -> u64 {
        (self.other.bits() << 4 | self.ret.bits()) as u64
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self {
            ret: CaptureParts::from_bits_truncate(bits as u8),
            other: CaptureParts::from_bits_truncate(bits as u8 >> 4),
        }
    }
}
