//! Writes an object as a relocatable ELF file.

use std::io;

use cranelift_entity::{EntityRef, SecondaryMap};
use object::write::StreamingBuffer;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, LittleEndian, elf};
use rustc_hash::FxHashMap;

use super::TYPES;
use crate::object::{
    Binding, Group, Object, Place, Relocation, RelocationKind, Section, SectionId, SectionKind, Symbol, SymbolId,
    SymbolKind,
};

/// What a relocation in the file refers to.
enum Referent {
    Section(SectionId, u64),
    Symbol(SymbolId),
}

/// What goes in the table of symbols, in its order: local ones first.
struct Listed {
    sections: Vec<SectionId>,
    symbols: Vec<SymbolId>,
    local_count: usize,
}

impl Object {
    /// In a section whose pieces the linker merges, only a symbol says which piece is meant. Debug info is different: its
    /// addend is always the start of a string.
    fn referent(&self, relocation: &Relocation) -> Referent {
        let symbol = &self.symbols[relocation.symbol];
        // An address in data may name a symbol that others can override, and then all modules agree on it.
        let is_in_data = relocation.kind == RelocationKind::Absolute64 && symbol.binds_locally;
        let is_merged = |kind: SectionKind| kind.has(elf::SHF_MERGE) && kind.has(elf::SHF_ALLOC);
        match symbol.local_place().filter(|_| relocation.kind.needs_only_address() && !is_in_data) {
            Some((section, offset)) if !is_merged(self.sections[section].kind) || relocation.addend == 0 => {
                Referent::Section(section, offset)
            }
            _ => Referent::Symbol(relocation.symbol),
        }
    }

    fn listed(&self) -> Listed {
        let mut named_sections = vec![false; self.sections.len()];
        let mut named_symbols = vec![false; self.symbols.len()];
        self.wanted.iter().for_each(|symbol| named_symbols[symbol.index()] = true);
        for section in self.sections.values() {
            section.group.iter().for_each(|group| named_symbols[group.signature.index()] = true);
            for relocation in &section.relocations {
                match self.referent(relocation) {
                    Referent::Section(section, _) => named_sections[section.index()] = true,
                    Referent::Symbol(symbol) => named_symbols[symbol.index()] = true,
                }
            }
        }
        let is_listed = |(id, symbol): &(SymbolId, &Symbol)| {
            named_symbols[id.index()] || symbol.binding != Binding::Temporary && symbol.place != Place::Undefined
        };
        let is_local = |id: &SymbolId| {
            matches!(self.symbols[*id].binding, Binding::Temporary | Binding::Local)
                && self.symbols[*id].place != Place::Undefined
        };
        let (mut symbols, global): (Vec<_>, Vec<_>) =
            self.symbols.iter().filter(is_listed).map(|(id, _)| id).partition(is_local);
        let local_count = symbols.len();
        symbols.extend(global);
        Listed {
            sections: self.sections.keys().filter(|id| named_sections[id.index()]).collect(),
            symbols,
            local_count,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).expect("memory can be written");
        bytes
    }

    pub fn write_to(&self, out: impl io::Write) -> io::Result<()> {
        let mut buffer = StreamingBuffer::new(io::BufWriter::with_capacity(1 << 16, out));
        let relocation_names: Vec<Vec<u8>> = self
            .sections
            .values()
            .map(
                |section| {
                    if section.relocations.is_empty() { Vec::new() } else { [b".rela", &section.name[..]].concat() }
                },
            )
            .collect();
        let mut writer = Writer::new(Endianness::Little, true, &mut buffer);
        let layout = Layout::reserve(self, &relocation_names, &mut writer).map_err(io::Error::other)?;
        layout.write_contents(&mut writer).map_err(io::Error::other)?;
        layout.write_headers(&mut writer);
        buffer.result()?;
        io::Write::flush(&mut buffer.into_inner())
    }
}

#[derive(Clone)]
struct SectionLayout {
    index: SectionIndex,
    name: object::write::StringId,
    offset: u64,
    symbol: SymbolIndex,
    relocations: Option<RelocationsLayout>,
}

/// The section that holds another's relocations.
#[derive(Clone, Copy)]
struct RelocationsLayout {
    index: SectionIndex,
    name: object::write::StringId,
    offset: u64,
}

struct GroupLayout {
    group: Group,
    members: Vec<SectionId>,
    offset: u64,
    entries: usize,
}

/// Where everything goes in the file.
struct Layout<'a> {
    object: &'a Object,
    listed: Listed,
    groups: Vec<GroupLayout>,
    group_name: object::write::StringId,
    sections: Vec<SectionLayout>,
    symbols: SecondaryMap<SymbolId, SymbolIndex>,
    /// The file's name, and then those of the listed symbols.
    names: Vec<Option<object::write::StringId>>,
    symbol_table: SectionIndex,
}

impl<'a> Layout<'a> {
    fn reserve(
        object: &'a Object,
        relocation_names: &'a [Vec<u8>],
        writer: &mut Writer<'a>,
    ) -> object::write::Result<Self> {
        let mut groups: Vec<GroupLayout> = Vec::new();
        let mut numbers = FxHashMap::default();
        for (id, section, group) in
            object.sections.iter().filter_map(|(id, section)| Some((id, section, section.group?)))
        {
            let number = *numbers.entry(group).or_insert_with(|| {
                groups.push(GroupLayout { group, members: Vec::new(), offset: 0, entries: 0 });
                groups.len() - 1
            });
            groups[number].members.push(id);
            groups[number].entries += 1 + usize::from(!section.relocations.is_empty());
        }
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        for group in &mut groups {
            writer.reserve_section_index();
            group.offset = writer.reserve_comdat(group.entries);
        }
        let mut sections = Vec::with_capacity(object.sections.len());
        for (section, relocation_name) in object.sections.values().zip(relocation_names) {
            let index = writer.reserve_section_index();
            let relocations = (!relocation_name.is_empty()).then(|| RelocationsLayout {
                index: writer.reserve_section_index(),
                name: writer.add_section_name(relocation_name),
                offset: 0,
            });
            let offset = writer.reserve(section.data.len() as u64, file_align(section));
            sections.push(SectionLayout {
                index,
                name: writer.add_section_name(&section.name),
                offset,
                symbol: SymbolIndex(0),
                relocations,
            });
        }

        let listed = object.listed();
        let mut name_of = |name: &'a [u8]| (!name.is_empty() && !name.contains(&0)).then(|| writer.add_string(name));
        let file_name = object.file_name.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        // A linker drops a local symbol of this name from its output.
        let symbol_names = listed
            .symbols
            .iter()
            .map(|&id| &object.symbols[id].name[..])
            .map(|name| if name.is_empty() { &b".L"[..] } else { name });
        let names = [file_name].into_iter().chain(symbol_names).map(&mut name_of).collect();
        writer.reserve_null_symbol_index();
        writer.reserve_symbol_index(None);
        for section in &listed.sections {
            sections[section.index()].symbol = writer.reserve_symbol_index(Some(sections[section.index()].index));
        }
        let mut symbols = SecondaryMap::with_default(SymbolIndex(0));
        for &id in &listed.symbols {
            let section = if let Place::At(section, _) = object.symbols[id].place {
                Some(sections[section.index()].index)
            } else {
                None
            };
            symbols[id] = writer.reserve_symbol_index(section);
        }

        let group_name = writer.add_section_name(b".group");
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.require_strtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        for (section, layout) in object.sections.values().zip(&mut sections) {
            if let Some(relocations) = &mut layout.relocations {
                relocations.offset = writer.reserve_relocations(section.relocations.len(), true);
            }
        }
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(Self { object, listed, groups, group_name, sections, symbols, names, symbol_table })
    }

    fn write_contents(&self, writer: &mut Writer<'a>) -> object::write::Result<()> {
        let object = self.object;
        let uses_extensions = object.symbols.values().any(|symbol| symbol.kind == SymbolKind::Resolver)
            || object.sections.values().any(|section| section.kind.has(elf::SHF_GNU_RETAIN));
        let os_abi = if uses_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        writer.write_file_header(&FileHeader {
            os_abi,
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::EM_X86_64,
            e_entry: 0,
            e_flags: elf::FileFlags(0),
        })?;
        for group in &self.groups {
            writer.write_align(4);
            writer.write(&u32::from(group.group.is_comdat).to_le_bytes());
            for member in group.members.iter().map(|member| &self.sections[member.index()]) {
                writer.write_comdat_entry(member.index);
                member.relocations.iter().for_each(|relocations| writer.write_comdat_entry(relocations.index));
            }
        }
        for section in object.sections.values() {
            writer.write_align(file_align(section));
            writer.write(&section.data);
        }
        self.write_symbols(writer);
        writer.write_symtab_shndx();
        writer.write_strtab();
        for section in object.sections.values().filter(|section| !section.relocations.is_empty()) {
            writer.write_align_relocation();
            for relocation in &section.relocations {
                let (symbol, offset) = match object.referent(relocation) {
                    Referent::Section(section, offset) => (self.sections[section.index()].symbol, offset),
                    Referent::Symbol(symbol) => (self.symbols[symbol], 0),
                };
                let r_addend = relocation.addend.wrapping_add_unsigned(offset);
                writer.write_relocation(
                    true,
                    &Rel { r_offset: relocation.offset, r_sym: symbol.0, r_type: relocation.kind.0, r_addend },
                );
            }
        }
        writer.write_shstrtab();
        Ok(())
    }

    fn write_symbols(&self, writer: &mut Writer<'a>) {
        let local = |ty| Sym {
            section: None,
            st_name: 0,
            st_info: elf::SymbolInfo::new(elf::STB_LOCAL, ty),
            st_other: elf::SymbolOther(0),
            st_shndx: elf::SHN_UNDEF,
            st_value: 0,
            st_size: 0,
        };
        writer.write_null_symbol();
        writer.write_symbol(&Sym {
            st_name: writer.string_offset(self.names[0]),
            st_shndx: elf::SHN_ABS,
            ..local(elf::STT_FILE)
        });
        for section in &self.listed.sections {
            writer.write_symbol(&Sym {
                section: Some(self.sections[section.index()].index.0),
                ..local(elf::STT_SECTION)
            });
        }
        for (position, (&id, &name)) in self.listed.symbols.iter().zip(&self.names[1..]).enumerate() {
            let symbol = &self.object.symbols[id];
            let binding = match symbol.binding {
                _ if position < self.listed.local_count => elf::STB_LOCAL,
                Binding::Weak => elf::STB_WEAK,
                _ => elf::STB_GLOBAL,
            };
            let (section, st_shndx, st_value) = match symbol.place {
                Place::Undefined => (None, elf::SHN_UNDEF, 0),
                Place::At(section, offset) => (Some(self.sections[section.index()].index.0), elf::SHN_UNDEF, offset),
                Place::Common(align) => (None, elf::SHN_COMMON, align),
                Place::Absolute(value) => (None, elf::SHN_ABS, value),
            };
            let st_info = elf::SymbolInfo::new(binding, TYPES[symbol.kind as usize].1);
            let st_other = elf::SymbolOther(0).with_visibility(symbol.visibility);
            writer.write_symbol(&Sym {
                section,
                st_name: writer.string_offset(name),
                st_info,
                st_other,
                st_shndx,
                st_value,
                st_size: symbol.size,
            });
        }
    }

    fn write_headers(&self, writer: &mut Writer<'a>) {
        writer.write_null_section_header();
        for group in &self.groups {
            writer.write_comdat_section_header(
                self.group_name,
                self.symbol_table,
                self.symbols[group.group.signature],
                group.offset,
                group.entries,
            );
        }
        for (section, layout) in self.object.sections.values().zip(&self.sections) {
            let companion = section.companion.map(|symbol| {
                if let Place::At(section, _) = self.object.symbols[symbol].place {
                    self.sections[section.index()].index.0
                } else {
                    0
                }
            });
            let membership = if section.group.is_some() { elf::SHF_GROUP.0 } else { 0 };
            let header = SectionHeader {
                sh_name: writer.section_name_offset(Some(layout.name)),
                sh_type: section.kind.ty,
                sh_flags: elf::SectionFlags(
                    section.kind.flags.0 | membership | companion.map_or(0, |_| elf::SHF_LINK_ORDER.0),
                ),
                sh_addr: section.address,
                sh_offset: layout.offset,
                sh_size: section.size(),
                sh_link: companion.unwrap_or(0),
                sh_info: 0,
                sh_addralign: section.align,
                sh_entsize: section.kind.entry_size,
            };
            writer.write_section_header(&header);
            if let Some(RelocationsLayout { name, offset, .. }) = layout.relocations {
                let entry_size = size_of::<elf::Rela64<LittleEndian>>() as u64;
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(name)),
                    sh_type: elf::SHT_RELA,
                    sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | membership),
                    sh_addr: 0,
                    sh_offset: offset,
                    sh_size: entry_size * section.relocations.len() as u64,
                    sh_link: self.symbol_table.0,
                    sh_info: layout.index.0,
                    sh_addralign: 8,
                    sh_entsize: entry_size,
                });
            }
        }
        // The null symbol and the file's stand before the other local ones.
        writer.write_symtab_section_header((2 + self.listed.sections.len() + self.listed.local_count) as u32);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

/// A section's place in the file needs no more alignment than a linker may count on for its reads.
fn file_align(section: &Section) -> u64 {
    section.align.min(64)
}
