//! Compresses the debug sections, as `-gz` asks.

use object::elf;

use super::Object;

/// The level that LLVM and binutils use.
const LEVEL: u8 = 6;

impl Object {
    /// Relocations and symbols keep their offsets, which count in the sections' contents.
    pub(super) fn compress_debug_sections(&mut self) {
        const ZLIB: u64 = 1;
        for section in self.sections.values_mut().filter(|section| section.name.starts_with(b".debug_")) {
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
