//! The sections that tell the linker and the loader about the object as a whole.

use object::elf;

use super::{Linker, SectionKind};

/// The properties of x86, and their bits for indirect branch tracking and for shadow stacks.
const X86_FEATURES: u32 = 0xc000_0002;
const GNU_PROPERTIES: u32 = 5;

impl Linker<'_> {
    pub fn add_notes(&mut self) -> Result<(), String> {
        if !self.module.named_nodes(b"llvm.linker.options").is_empty() {
            return Err("options for the linker".into());
        }
        let own = concat!("phinery ", env!("CARGO_PKG_VERSION"));
        self.add_strings(".comment", SectionKind::UNLOADED_STRINGS, b"llvm.ident", Some(own));
        self.add_strings(".GCC.command.line", SectionKind::UNLOADED_STRINGS, b"llvm.commandline", None);
        let libraries = SectionKind { ty: elf::SHT_LLVM_DEPENDENT_LIBRARIES, ..SectionKind::UNLOADED_STRINGS };
        self.add_strings(".deplibs", libraries, b"llvm.dependent-libraries", None);

        // Without this section the linker would make the stack executable.
        if !self.object.sections.values().any(|section| section.name == b".note.GNU-stack") {
            self.section(".note.GNU-stack", SectionKind::UNLOADED, None);
        }
        let features = u32::from(self.unit.protects_branches) | u32::from(self.unit.protects_returns) << 1;
        if features != 0 {
            // A note's two sizes, its type and its owner; then one property, with its size and its padding.
            let words = [4, 16, GNU_PROPERTIES, u32::from_le_bytes(*b"GNU\0"), X86_FEATURES, 4, features, 0];
            let section =
                self.section(".note.gnu.property", SectionKind { ty: elf::SHT_NOTE, ..SectionKind::READ_ONLY }, None);
            self.object.sections[section].append(words.map(u32::to_le_bytes).as_flattened(), 8);
        }
        Ok(())
    }

    /// A section of the strings of some named metadata, each once.
    fn add_strings(&mut self, name: &str, kind: SectionKind, list: &[u8], last: Option<&str>) {
        let metadata = &self.module.cx.metadata;
        let texts =
            self.module.named_nodes(list).iter().filter_map(|&node| metadata.as_string(metadata.operand(node, 0)?));
        let mut seen = rustc_hash::FxHashSet::default();
        for text in texts.chain(last.map(str::as_bytes)).filter(|&text| seen.insert(text)) {
            let section = self.section(name, kind, None);
            self.object.sections[section].append(&[text, &[0]].concat(), 1);
        }
    }
}
