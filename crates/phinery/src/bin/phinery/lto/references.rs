//! Keeps in the link the members of archives that the bitcode has asked for.
//!
//! A member may be there only for its constructor, taken by a reference that nothing uses. Optimizing removes such a
//! reference, so an object without code states it again. It has no relocations, and so keeps no dead code alive.

use std::collections::BTreeMap;

use object::write::{Object, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf};
use phinery_ir::{Linkage, Module, ThreadLocal};

use super::trial::Findings;

/// An object that asks for the symbols which the modules declare and other objects have supplied.
pub fn object_for(modules: &[Module], findings: &Findings) -> Vec<u8> {
    let mut wanted = BTreeMap::new();
    for module in modules {
        for &id in module.globals() {
            let global = module.global(id);
            let name = module.name(id).strip_prefix(&[1]).unwrap_or(module.name(id));
            if global.is_declaration() && global.linkage != Linkage::ExternWeak && findings.is_supplied(name) {
                let is_per_thread = global.thread_local != ThreadLocal::None;
                wanted.insert(name, if is_per_thread { SymbolKind::Tls } else { SymbolKind::Data });
            }
        }
    }
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    // Without these notes the program would get an executable stack, and lose its protection of control flow.
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    let protections = elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK;
    object.add_elf_gnu_property_u32(elf::GNU_PROPERTY_X86_FEATURE_1_AND, protections);
    for (name, kind) in wanted {
        object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
    }
    object.write().expect("ELF has all of this")
}
