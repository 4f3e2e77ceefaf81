//! Puts a function's code in its section, and its tables and constants in theirs.

use object::elf;
use phinery_ir::{GlobalId, MdKind};

use super::sections::merged_constants;
use super::{Linker, Place, RelocationKind, SectionKind, SymbolId, SymbolKind};
use crate::anchor::Symbol;
use crate::emit::{Code, ExceptionTable};

impl Linker<'_> {
    pub fn add_function(&mut self, mut code: Code) -> Result<(), String> {
        let cx = &self.module.cx;
        let global = self.module.global(code.id);
        let function = global.as_function().expect("a function");
        for (kind, name) in [
            (MdKind::FUNC_SANITIZE, "func_sanitize"),
            (MdKind::KCFI_TYPE, "kcfi_type"),
            (MdKind::PCSECTIONS, "pcsections"),
        ] {
            if global.attachment(kind).is_some() {
                return Err(format!("a function with `!{name}`"));
            }
        }
        if function.prologue.is_some() {
            return Err("prologue data".into());
        }
        let pragma = cx.attributes.function(function.attrs).string(b"implicit-section-name");
        let section = self.home_of(code.id, ".text", SectionKind::TEXT, pragma)?;
        if self.object.sections[section].kind.ty == elf::SHT_NOBITS {
            return Err("a function in a section of zeros".into());
        }
        if let Some(prefix) = function.prefix {
            let size = cx
                .alloc_size(cx.constant(prefix).ty)
                .filter(|&size| size < 1 << 30)
                .ok_or("prefix data of no usable size")?;
            let padded = size.next_multiple_of(code.align);
            let offset = self.object.sections[section].reserve(padded, code.align);
            self.write_constant(section, offset + padded - size, prefix)?;
        }
        let start = self.object.sections[section].append(&code.bytes, code.align);
        self.define(code.id, Place::At(section, start), code.bytes.len() as u64, SymbolKind::Function)?;
        let mark = self.object.add_mark(section, start);
        for &(label, offset) in &code.labels {
            let symbol = self.label(code.id, label);
            self.object.symbols[symbol].place = Place::At(section, start + u64::from(offset));
        }

        let tables: Vec<SymbolId> = code
            .jump_tables
            .iter()
            .map(|targets| self.add_jump_table(code.id, mark, targets))
            .collect::<Result<_, _>>()?;
        for reference in &code.references {
            let symbol = match reference.symbol {
                Symbol::Global(id) => self.symbol_of(id),
                Symbol::Library(name) => self.library_symbol(name),
                Symbol::Pool(index) => self.pooled(&code.pool[index as usize]),
                Symbol::JumpTable(index) => tables[index as usize],
                Symbol::Label(function, label) => self.label(function, label),
            };
            self.object.sections[section].relocate(
                start + u64::from(reference.offset),
                reference.kind,
                symbol,
                reference.addend,
            );
        }
        for inclusion in std::mem::take(&mut code.inclusions) {
            let labels = inclusion.labels.iter().map(|&offset| start + u64::from(offset)).collect();
            self.include(
                inclusion.object,
                Some(super::include::Host { section, offset: start + u64::from(inclusion.offset), labels }),
            )?;
        }
        let exception_table =
            code.exception_table.take().map(|table| self.add_exception_table(code.id, table)).transpose()?;
        self.described
            .extend(code.description.take().map(|description| super::dwarf::Described { start: mark, description }));
        self.describe_frame(code, mark, exception_table)
    }

    fn library_symbol(&mut self, name: &str) -> SymbolId {
        self.named.get(name.as_bytes()).copied().unwrap_or_else(|| {
            let symbol = self.symbol_named(name.as_bytes());
            *self.named.entry(name.into()).or_insert(symbol)
        })
    }

    fn pooled(&mut self, bytes: &[u8]) -> SymbolId {
        if let Some(&known) = self.pooled.get(bytes) {
            return known;
        }
        let size = bytes.len() as u64;
        let (name, kind) = merged_constants(size);
        let section = self.section(name, kind, None);
        let offset = self.object.sections[section].append(bytes, size);
        let symbol = self.object.add_mark(section, offset);
        *self.pooled.entry(bytes.into()).or_insert(symbol)
    }

    fn add_jump_table(&mut self, function: GlobalId, start: SymbolId, targets: &[u32]) -> Result<SymbolId, String> {
        let id = self.section_for(function, ".rodata", SectionKind::READ_ONLY)?;
        let section = &mut self.object.sections[id];
        let is_relative = self.unit.is_position_independent;
        let (size, kind) = if is_relative { (4, RelocationKind::Relative32) } else { (8, RelocationKind::Absolute64) };
        let table = section.reserve(size * targets.len() as u64, size);
        // A relative entry counts from the table's start, but its relocation from the entry itself.
        for (&target, entry) in targets.iter().zip((0..).step_by(size as usize)) {
            section.relocate(
                table + entry,
                kind,
                start,
                i64::from(target) + if is_relative { entry as i64 } else { 0 },
            );
        }
        Ok(self.object.add_mark(id, table))
    }

    fn add_exception_table(&mut self, function: GlobalId, table: ExceptionTable) -> Result<SymbolId, String> {
        let section = self.section_for(function, ".gcc_except_table", SectionKind::READ_ONLY)?;
        let start = self.object.sections[section].append(&table.bytes, 4);
        for (offset, info) in table.types {
            let pointer = self.pointer_to(info);
            self.object.sections[section].relocate(start + u64::from(offset), RelocationKind::Relative32, pointer, 0);
        }
        Ok(self.object.add_mark(section, start))
    }

    /// A pointer that the loader fills in, through which a table that it does not write can name any global.
    pub fn pointer_to(&mut self, id: GlobalId) -> SymbolId {
        if let Some(&known) = self.pointers.get(&id) {
            return known;
        }
        let target = self.symbol_of(id);
        let section = self.section(".data.rel.ro", SectionKind::DATA, None);
        let offset = self.object.sections[section].reserve(8, 8);
        self.object.sections[section].relocate(offset, RelocationKind::Absolute64, target, 0);
        let pointer = self.object.add_mark(section, offset);
        *self.pointers.entry(id).or_insert(pointer)
    }
}
