//! Reads a relocatable ELF file as an object.

use cranelift_entity::EntityRef;
use object::read::elf::{ElfFile64, FileHeader as _, Rela as _, SectionHeader as _, Sym as _};
use object::{LittleEndian, elf};
use rustc_hash::FxHashMap;

use super::TYPES;
use crate::object::{
    Binding, Group, Object, Place, Relocation, RelocationKind, Section, SectionKind, Symbol, SymbolId, SymbolKind,
};

impl Object {
    /// Reads what an assembler has written. Its `.text` becomes the first section.
    pub fn parse(bytes: &[u8]) -> object::read::Result<Self> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        let table = file.elf_header().sections(LittleEndian, bytes)?;
        let symbol_table = table.symbols(LittleEndian, bytes, elf::SHT_SYMTAB)?;
        let mut object = Self::default();
        object.sections.push(Section::new(".text", SectionKind::TEXT));
        let mut sections = FxHashMap::default();
        for (index, header) in table.enumerate() {
            let kind = SectionKind {
                ty: header.sh_type(LittleEndian),
                flags: header.sh_flags(LittleEndian),
                entry_size: header.sh_entsize(LittleEndian),
            };
            let name = table.section_name(LittleEndian, header)?;
            let is_bookkeeping =
                [elf::SHT_NULL, elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_RELA, elf::SHT_GROUP, elf::SHT_SYMTAB_SHNDX]
                    .contains(&kind.ty);
            if is_bookkeeping || name == b".note.gnu.property" {
                continue;
            }
            let mut section = Section::new(name, kind);
            section.reserve(header.sh_size(LittleEndian), header.sh_addralign(LittleEndian).max(1));
            section.data = header.data(LittleEndian, bytes)?.to_vec();
            let id = if name == b".text" && kind == SectionKind::TEXT {
                crate::assembly::TEXT
            } else {
                object.sections.push(Section::new(name, kind))
            };
            object.sections[id] = section;
            sections.insert(index, id);
        }
        for (index, symbol) in symbol_table.enumerate() {
            let value = symbol.st_value(LittleEndian);
            let place = match symbol_table
                .symbol_section(LittleEndian, symbol, index)?
                .and_then(|index| sections.get(&index))
            {
                Some(&section) => Place::At(section, value),
                None if symbol.is_common(LittleEndian) => Place::Common(value),
                None if symbol.is_absolute(LittleEndian) => Place::Absolute(value),
                None => Place::Undefined,
            };
            let name = if [elf::STT_SECTION, elf::STT_FILE].contains(&symbol.st_type()) {
                &[]
            } else {
                symbol_table.symbol_name(LittleEndian, symbol)?
            };
            // The GNU assembler spells a numbered label, which is this object's alone, with a control character.
            let name = if name.iter().any(u8::is_ascii_control) { &[] } else { name };
            let binding = match symbol.st_bind() {
                elf::STB_LOCAL if name.is_empty() || name.starts_with(b".L") => Binding::Temporary,
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            };
            let kind =
                TYPES.iter().find(|known| known.1 == symbol.st_type()).map_or(SymbolKind::Unknown, |known| known.0);
            object.symbols.push(Symbol {
                size: symbol.st_size(LittleEndian),
                kind,
                visibility: symbol.st_visibility(),
                ..Symbol::new(name, binding, place)
            });
        }
        let is_section: Vec<bool> = symbol_table.iter().map(|symbol| symbol.st_type() == elf::STT_SECTION).collect();
        for (index, header) in table.enumerate() {
            if let Some((&section, &companion)) = sections.get(&index).zip(sections.get(&header.link(LittleEndian)))
                && object.sections[section].kind.has(elf::SHF_LINK_ORDER)
            {
                object.sections[section].companion = Some(object.add_mark(companion, 0));
            }
            let target = sections.get(&header.info_link(LittleEndian));
            if let Some(((entries, _), &section)) = header.rela(LittleEndian, bytes)?.zip(target) {
                for entry in entries {
                    let mut relocation = Relocation {
                        offset: entry.r_offset(LittleEndian),
                        kind: RelocationKind(entry.r_type(LittleEndian, false)),
                        symbol: SymbolId::new(entry.r_sym(LittleEndian, false) as usize),
                        addend: entry.r_addend(LittleEndian),
                    };
                    if is_section.get(relocation.symbol.index()) == Some(&true) {
                        object.name_merged_piece(&mut relocation);
                    }
                    object.sections[section].relocations.push(relocation);
                }
            }
            if let Some((flags, members)) = header.group(LittleEndian, bytes)? {
                let group = Group {
                    signature: SymbolId::new(header.sh_info(LittleEndian) as usize),
                    is_comdat: flags == elf::GRP_COMDAT,
                };
                for section in members
                    .iter()
                    .filter_map(|member| sections.get(&object::SectionIndex(member.get(LittleEndian) as usize)))
                {
                    object.sections[*section].group = Some(group);
                }
            }
        }
        Ok(object)
    }

    /// Beside the symbol of a section whose pieces the linker merges, the addend chooses a piece. Beside any other symbol
    /// it counts from the piece, so the piece gets a symbol of its own.
    fn name_merged_piece(&mut self, relocation: &mut Relocation) {
        if let Place::At(section, start) = self.symbols[relocation.symbol].place
            && self.sections[section].kind.has(elf::SHF_MERGE)
        {
            relocation.symbol = self.add_mark(section, start.wrapping_add_signed(relocation.addend));
            relocation.addend = 0;
        }
    }
}
