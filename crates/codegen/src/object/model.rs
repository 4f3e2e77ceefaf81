//! An object file in memory: sections, symbols and relocations, in ELF's terms.

use cranelift_entity::{PrimaryMap, entity_impl};
use object::elf::{self, RelocationType, SectionFlags, SectionType, SymbolVisibility};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(u32);
entity_impl!(SectionId, "section");

impl SectionId {
    pub const FIRST: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

#[derive(Default)]
pub struct Object {
    pub file_name: Vec<u8>,
    pub sections: PrimaryMap<SectionId, Section>,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    /// The undefined symbols that are listed although no relocation names them.
    pub(crate) wanted: Vec<SymbolId>,
    /// What assembly has asked for, and is yet to be done.
    pub(crate) demands: Vec<crate::assembly::Demand>,
}

/// What a section holds, and how it is loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SectionKind {
    pub ty: SectionType,
    pub flags: SectionFlags,
    /// The size of the pieces that the linker may merge.
    pub entry_size: u64,
}

impl SectionKind {
    pub const TEXT: Self = Self::new(elf::SHT_PROGBITS, elf::SHF_ALLOC.0 | elf::SHF_EXECINSTR.0);
    pub const READ_ONLY: Self = Self::new(elf::SHT_PROGBITS, elf::SHF_ALLOC.0);
    pub const DATA: Self = Self::new(elf::SHT_PROGBITS, elf::SHF_ALLOC.0 | elf::SHF_WRITE.0);
    pub const ZEROS: Self = Self { ty: elf::SHT_NOBITS, ..Self::DATA };
    pub const THREAD_DATA: Self = Self::DATA.with(elf::SHF_TLS);
    pub const THREAD_ZEROS: Self = Self::ZEROS.with(elf::SHF_TLS);
    pub const UNLOADED: Self = Self::new(elf::SHT_PROGBITS, 0);
    pub const UNLOADED_STRINGS: Self =
        Self { entry_size: 1, ..Self::UNLOADED.with(elf::SHF_MERGE).with(elf::SHF_STRINGS) };

    const fn new(ty: SectionType, flags: u64) -> Self {
        Self { ty, flags: SectionFlags(flags), entry_size: 0 }
    }

    pub const fn with(self, flags: SectionFlags) -> Self {
        Self { flags: SectionFlags(self.flags.0 | flags.0), ..self }
    }

    pub const fn has(self, flags: SectionFlags) -> bool {
        self.flags.0 & flags.0 != 0
    }

    /// What the conventions of ELF say of a section with this name.
    pub fn by_name(name: &[u8]) -> Option<Self> {
        let is_of =
            |stem: &str| name.strip_prefix(stem.as_bytes()).is_some_and(|rest| rest.is_empty() || rest[0] == b'.');
        let known = [
            (".text", Self::TEXT),
            (".rodata", Self::READ_ONLY),
            (".data", Self::DATA),
            (".bss", Self::ZEROS),
            (".tdata", Self::THREAD_DATA),
            (".tbss", Self::THREAD_ZEROS),
            (".init_array", Self { ty: elf::SHT_INIT_ARRAY, ..Self::DATA }),
            (".fini_array", Self { ty: elf::SHT_FINI_ARRAY, ..Self::DATA }),
            (".preinit_array", Self { ty: elf::SHT_PREINIT_ARRAY, ..Self::DATA }),
            (".note", Self { ty: elf::SHT_NOTE, ..Self::UNLOADED }),
        ];
        known.into_iter().find(|(stem, _)| is_of(stem)).map(|(_, kind)| kind)
    }
}

pub struct Section {
    pub name: Vec<u8>,
    pub kind: SectionKind,
    pub align: u64,
    /// Where it is in memory, once a JIT has loaded it.
    pub address: u64,
    /// Empty in a section of zeros.
    pub data: Vec<u8>,
    zeros: u64,
    pub relocations: Vec<Relocation>,
    pub group: Option<Group>,
    /// It is kept only if the section of this symbol is.
    pub companion: Option<SymbolId>,
}

/// Sections that the linker keeps or drops together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Group {
    pub signature: SymbolId,
    /// Whether the linker keeps only one group of its name.
    pub is_comdat: bool,
}

impl Section {
    pub fn new(name: impl Into<Vec<u8>>, kind: SectionKind) -> Self {
        Self {
            name: name.into(),
            kind,
            align: 1,
            address: 0,
            data: Vec::new(),
            zeros: 0,
            relocations: Vec::new(),
            group: None,
            companion: None,
        }
    }

    pub fn size(&self) -> u64 {
        self.data.len() as u64 + self.zeros
    }

    /// Makes room at the end, and gives its offset. Between functions the padding traps.
    pub fn reserve(&mut self, size: u64, align: u64) -> u64 {
        const TRAP: u8 = 0xcc;
        self.align = self.align.max(align);
        let offset = self.size().next_multiple_of(align);
        if self.kind.ty == elf::SHT_NOBITS {
            self.zeros = offset + size;
        } else {
            self.data.resize(offset as usize, if self.kind.has(elf::SHF_EXECINSTR) { TRAP } else { 0 });
            self.data.resize((offset + size) as usize, 0);
        }
        offset
    }

    pub fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        let offset = self.reserve(0, align);
        self.data.extend_from_slice(bytes);
        offset
    }

    pub fn relocate(&mut self, offset: u64, kind: RelocationKind, symbol: SymbolId, addend: i64) {
        self.relocations.push(Relocation { offset, kind, symbol, addend });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Place {
    Undefined,
    At(SectionId, u64),
    /// With its alignment.
    Common(u64),
    Absolute(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Binding {
    /// It is left out of the file, unless a relocation cannot do without it.
    Temporary,
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SymbolKind {
    Unknown,
    Function,
    Data,
    ThreadLocal,
    Resolver,
}

pub struct Symbol {
    pub name: Vec<u8>,
    pub place: Place,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: SymbolVisibility,
    /// Although it is global, this object's references are to this very definition.
    pub binds_locally: bool,
}

impl Symbol {
    pub fn new(name: impl Into<Vec<u8>>, binding: Binding, place: Place) -> Self {
        Self {
            name: name.into(),
            place,
            size: 0,
            kind: SymbolKind::Unknown,
            binding,
            visibility: elf::STV_DEFAULT,
            binds_locally: false,
        }
    }

    pub(super) fn define(&mut self, place: Place, size: u64) -> Result<(), String> {
        if self.place != Place::Undefined {
            return Err(format!("a second definition of the symbol `{}`", self.name.escape_ascii()));
        }
        self.place = place;
        self.size = size;
        Ok(())
    }

    /// Where a reference to it from this object leads, if that is sure.
    pub fn local_place(&self) -> Option<(SectionId, u64)> {
        let is_local = self.binds_locally || matches!(self.binding, Binding::Temporary | Binding::Local);
        if let Place::At(section, offset) = self.place
            && is_local
            && self.kind != SymbolKind::Resolver
        {
            Some((section, offset))
        } else {
            None
        }
    }
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RelocationKind(pub RelocationType);

#[expect(non_upper_case_globals, reason = "they read as the variants of an enum that is open to all of ELF's")]
impl RelocationKind {
    pub const Absolute64: Self = Self(elf::R_X86_64_64);
    pub const Unsigned32: Self = Self(elf::R_X86_64_32);
    pub const Signed32: Self = Self(elf::R_X86_64_32S);
    pub const Relative32: Self = Self(elf::R_X86_64_PC32);
    pub const Relative64: Self = Self(elf::R_X86_64_PC64);
    pub const Plt32: Self = Self(elf::R_X86_64_PLT32);
    pub const Got: Self = Self(elf::R_X86_64_GOTPCREL);
    pub const RelaxableGot: Self = Self(elf::R_X86_64_GOTPCRELX);
    pub const RelaxableGotWithRex: Self = Self(elf::R_X86_64_REX_GOTPCRELX);
    pub const ThreadOffset32: Self = Self(elf::R_X86_64_TPOFF32);
    pub const GotThreadOffset: Self = Self(elf::R_X86_64_GOTTPOFF);
    pub const ModuleOffset32: Self = Self(elf::R_X86_64_DTPOFF32);
    pub const ModuleOffset64: Self = Self(elf::R_X86_64_DTPOFF64);
    pub const GeneralDynamic: Self = Self(elf::R_X86_64_TLSGD);
    pub const LocalDynamic: Self = Self(elf::R_X86_64_TLSLD);

    /// Has its field eight bytes, and not four?
    pub fn is_wide(self) -> bool {
        [Self::Absolute64, Self::Relative64, Self::ModuleOffset64].contains(&self)
    }

    /// Is it the distance to its symbol's entry in the global offset table?
    pub fn goes_through_got(self) -> bool {
        [Self::Got, Self::RelaxableGot, Self::RelaxableGotWithRex].contains(&self)
    }

    /// Does it depend on nothing of its symbol but the address?
    pub fn needs_only_address(self) -> bool {
        [Self::Absolute64, Self::Unsigned32, Self::Signed32, Self::Relative32, Self::Relative64, Self::Plt32]
            .contains(&self)
    }
}

impl Object {
    /// A symbol with no name.
    pub fn add_mark(&mut self, section: SectionId, offset: u64) -> SymbolId {
        self.symbols.push(Symbol::new([], Binding::Temporary, Place::At(section, offset)))
    }

    /// Fills in the distances within one section, which leaves the linker less to do.
    pub fn resolve_local_references(&mut self) {
        for (id, section) in &mut self.sections {
            section.relocations.retain(|relocation| {
                let Symbol { place, binding, .. } = self.symbols[relocation.symbol];
                let is_number = [RelocationKind::Unsigned32, RelocationKind::Signed32].contains(&relocation.kind);
                if let (Place::Absolute(number), Binding::Local, true) = (place, binding, is_number)
                    && let Ok(number) = i32::try_from(number as i64 + relocation.addend)
                {
                    section.data[relocation.offset as usize..][..4].copy_from_slice(&number.to_le_bytes());
                    return false;
                }
                let is_relative = [RelocationKind::Relative32, RelocationKind::Plt32].contains(&relocation.kind);
                let Some((_, target)) =
                    self.symbols[relocation.symbol].local_place().filter(|place| is_relative && place.0 == id)
                else {
                    return true;
                };
                let distance = (target as i64 + relocation.addend - relocation.offset as i64) as i32;
                section.data[relocation.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
                false
            });
        }
    }
}
