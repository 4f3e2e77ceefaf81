//! Relocatable ELF files, out and in.

mod read;
mod write;

use object::elf;

use super::SymbolKind;

/// In the order of `SymbolKind`, by which the writer indexes it.
const TYPES: [(SymbolKind, elf::SymbolType); 5] = [
    (SymbolKind::Unknown, elf::STT_NOTYPE),
    (SymbolKind::Function, elf::STT_FUNC),
    (SymbolKind::Data, elf::STT_OBJECT),
    (SymbolKind::ThreadLocal, elf::STT_TLS),
    (SymbolKind::Resolver, elf::STT_GNU_IFUNC),
];
