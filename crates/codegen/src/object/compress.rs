//! Compresses the debug sections, as `-gz` asks.

use object::elf;

use super::{Object, Section};

/// The level that LLVM and binutils use.
const LEVEL: u8 = 6;

impl Object {
    /// Relocations and symbols keep their offsets, which count in the sections' contents.
    pub(super) fn compress_debug_sections(&mut self) {
        const ZLIB: u64 = 1;
        // ELF forbids it for a section that is loaded, such as `.debug_gdb_scripts`.
        let may_compress =
            |section: &Section| section.name.starts_with(b".debug_") && !section.kind.has(elf::SHF_ALLOC);
        for section in self.sections.values_mut().filter(|section| may_compress(section)) {
            // `Elf64_Chdr`, whose first word is the type and 32 reserved bits.
            let mut packed = [ZLIB, section.size(), section.align].map(u64::to_le_bytes).concat();
            packed.extend(miniz_oxide::deflate::compress_to_vec_zlib(&section.data, LEVEL));
            if packed.len() < section.data.len() {
                section.data = packed;
                section.align = 8;
                section.kind = section.kind.with(elf::SHF_COMPRESSED);
            }
        }
    }
}
