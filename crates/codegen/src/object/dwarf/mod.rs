//! DWARF, in the version that the module names. Each compile unit describes for itself all that it needs, so no
//! reference leaves a unit.

mod attributes;
mod entries;
mod functions;
mod globals;

use gimli::write::{AttributeValue, Dwarf, LineProgram, LineString, RelocationTarget, Sections, Unit};
use gimli::{Encoding, Format, LineEncoding};
use phinery_ir::{EntityRef, Field, Md};
use rustc_hash::FxHashMap;

use super::frames::Recording;
use super::{Linker, RelocationKind, SectionKind, SymbolId, SymbolKind};
use crate::debug::Description;
use entries::Entries;

/// A function, and the symbol of its first byte.
pub struct Described {
    pub start: SymbolId,
    pub description: Description,
}

impl Linker<'_> {
    pub fn add_debug_info(&mut self) -> Result<(), String> {
        const NO_DEBUG: i128 = 0;
        const FULL_DEBUG: i128 = 1;
        let module = self.module;
        let metadata = &module.cx.metadata;
        let emission = |unit: Md| {
            metadata.field(unit, Field::EmissionKind).and_then(|kind| metadata.as_int(kind)).unwrap_or(NO_DEBUG)
        };
        let units: Vec<Md> =
            module.named_nodes(b"llvm.dbg.cu").iter().copied().filter(|&unit| emission(unit) != NO_DEBUG).collect();
        if units.is_empty() {
            return Ok(());
        }
        let mut functions: FxHashMap<Option<Md>, Vec<Described>> = FxHashMap::default();
        for described in std::mem::take(&mut self.described) {
            functions.entry(metadata.field(described.description.subprogram, Field::Unit)).or_default().push(described);
        }
        let addresses = self.addresses_of_variables();
        let version =
            crate::settings::flag_number(module, "Dwarf Version").map_or(4, |version| version.clamp(2, 5) as u16);
        let mut dwarf = Dwarf::new();
        for node in units {
            let functions = functions.remove(&Some(node)).unwrap_or_default();
            let unit = new_unit(&mut dwarf, self, node, version);
            let mut entries = Entries::new(module, node, unit, &mut dwarf, emission(node) == FULL_DEBUG);
            entries.add_functions(functions);
            entries.add_globals(node, &addresses);
            let unit = entries.finish();
            dwarf.units.add(unit);
        }
        let mut sections = Sections::new(Recording::default());
        dwarf.write(&mut sections).map_err(|error| format!("this debug info: {error}"))?;
        self.add_debug_sections(&sections);
        Ok(())
    }

    fn add_debug_sections(&mut self, sections: &Sections<Recording>) {
        const CONSTANT_OF_8_BYTES: u8 = gimli::DW_OP_const8u.0;
        let mut written = Vec::new();
        let mut starts = FxHashMap::default();
        _ = sections.for_each(|id, recording| {
            if !recording.bytes.slice().is_empty() {
                let has_strings = matches!(id, gimli::SectionId::DebugStr | gimli::SectionId::DebugLineStr);
                let section = self.section(
                    id.name(),
                    if has_strings { SectionKind::UNLOADED_STRINGS } else { SectionKind::UNLOADED },
                    None,
                );
                let start = self.object.sections[section].append(recording.bytes.slice(), 1);
                starts.insert(id, self.object.add_mark(section, start));
                written.push((section, start, recording));
            }
            Ok::<(), ()>(())
        });
        for (section, start, recording) in written {
            for relocation in &recording.relocations {
                let symbol = match relocation.target {
                    RelocationTarget::Symbol(symbol) => SymbolId::new(symbol),
                    RelocationTarget::Section(id) => starts[&id],
                };
                let offset = start + relocation.offset as u64;
                let section = &mut self.object.sections[section];
                let mut kind =
                    if relocation.size == 8 { RelocationKind::Absolute64 } else { RelocationKind::Unsigned32 };
                // `gimli` relocates only `DW_OP_addr`, which is as long as the operation that a thread's variable needs.
                if self.object.symbols[symbol].kind == SymbolKind::ThreadLocal {
                    section.data[offset as usize - 1] = CONSTANT_OF_8_BYTES;
                    kind = RelocationKind::ModuleOffset64;
                }
                section.relocate(offset, kind, symbol, relocation.addend);
            }
        }
    }
}

fn new_unit(dwarf: &mut Dwarf, linker: &Linker<'_>, node: Md, version: u16) -> Unit {
    let metadata = &linker.module.cx.metadata;
    let encoding = Encoding { format: Format::Dwarf32, version, address_size: 8 };
    let file = metadata.field(node, Field::File);
    let [directory, name] =
        [Field::Directory, Field::Filename].map(|field| attributes::text(metadata, file, field).unwrap_or(b"."));
    let mut line_string = |text: &[u8]| LineString::new(text, encoding, &mut dwarf.line_strings);
    let program =
        LineProgram::new(encoding, LineEncoding::default(), line_string(directory), None, line_string(name), None);
    let mut unit = Unit::new(encoding, program);
    let root = unit.root();
    let root = unit.get_mut(root);
    // `-grecord-command-line` leaves the options for after the compiler's name.
    let words = [Field::Producer, Field::Flags].map(|field| attributes::text(metadata, Some(node), field));
    let producer = words.into_iter().flatten().collect::<Vec<_>>().join(&b' ');
    let producer = Some(&producer[..]).filter(|producer| !producer.is_empty());
    for (attribute, text) in
        [(gimli::DW_AT_producer, producer), (gimli::DW_AT_name, Some(name)), (gimli::DW_AT_comp_dir, Some(directory))]
    {
        text.into_iter().for_each(|text| root.set(attribute, AttributeValue::StringRef(dwarf.strings.add(text))));
    }
    if let Some(language) = metadata.field(node, Field::Language).and_then(|language| metadata.as_int(language)) {
        root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DwLang(language as u16)));
    }
    unit
}
