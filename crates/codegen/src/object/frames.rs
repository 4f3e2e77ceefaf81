//! `.eh_frame`, which tells unwinders and debuggers how to get from each function to its caller.

use gimli::write::{
    Address, CallFrameInstruction, CieId, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, RelocateWriter, RelocationTarget,
};
use gimli::{DW_EH_PE_indirect, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DwEhPe, Encoding, Format, LittleEndian, X86_64};
use object::elf;
use phinery_ir::{Attr, EntityRef};
use rustc_hash::FxHashMap;

use super::{Linker, RelocationKind, SectionKind, SymbolId};
use crate::emit::Code;

const RELATIVE: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);

#[derive(Default)]
pub struct Frames {
    table: FrameTable,
    /// By the pointer to the personality routine.
    common_entries: FxHashMap<Option<SymbolId>, CieId>,
}

/// What `gimli` has written, and the relocations that it needs.
#[derive(Clone)]
pub struct Recording {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<gimli::write::Relocation>,
}

impl Default for Recording {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Recording {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

pub fn address_of(symbol: SymbolId) -> Address {
    Address::Symbol { symbol: symbol.index(), addend: 0 }
}

fn common_entry(personality: Option<SymbolId>) -> CommonInformationEntry {
    let mut entry = CommonInformationEntry::new(
        Encoding { format: Format::Dwarf32, version: 1, address_size: 8 },
        1,
        -8,
        X86_64::RA,
    );
    entry.fde_address_encoding = RELATIVE;
    entry.personality = personality.map(|pointer| (DwEhPe(DW_EH_PE_indirect.0 | RELATIVE.0), address_of(pointer)));
    entry.lsda_encoding = personality.map(|_| RELATIVE);
    entry.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    entry.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    entry
}

impl Linker<'_> {
    pub fn describe_frame(
        &mut self,
        code: Code,
        start: SymbolId,
        exception_table: Option<SymbolId>,
    ) -> Result<(), String> {
        let global = self.module.global(code.id);
        let function = global.as_function().expect("a function");
        let attrs = self.module.cx.attributes.function(function.attrs);
        let is_debugged = global.attachment(phinery_ir::MdKind::DBG).is_some();
        if attrs.has(Attr::NoUnwind) && !attrs.has(Attr::UwTable) && exception_table.is_none() && !is_debugged {
            return Ok(());
        }
        let routine =
            |constant| self.global_and_offset(constant).map(|(id, _)| id).ok_or("a personality that is no function");
        let routine = function.personality.filter(|_| exception_table.is_some()).map(routine).transpose()?;
        let personality = routine.map(|id| self.pointer_to(id));
        let Frames { table, common_entries } = &mut self.frames;
        let common = *common_entries.entry(personality).or_insert_with(|| table.add_cie(common_entry(personality)));
        let mut entry = FrameDescriptionEntry::new(address_of(start), code.bytes.len() as u32);
        entry.lsda = exception_table.map(address_of);
        for (offset, rule) in code.frame_rules.into_iter().filter(|&(offset, _)| (offset as usize) < code.bytes.len()) {
            entry.add_instruction(offset, rule);
        }
        table.add_fde(common, entry);
        Ok(())
    }

    pub fn add_frame_table(&mut self) {
        if self.frames.table.fde_count() == 0 {
            return;
        }
        let mut written = EhFrame(Recording::default());
        self.frames.table.write_eh_frame(&mut written).expect("the rules can be encoded");
        let section =
            self.section(".eh_frame", SectionKind { ty: elf::SHT_X86_64_UNWIND, ..SectionKind::READ_ONLY }, None);
        let section = &mut self.object.sections[section];
        let start = section.append(written.0.bytes.slice(), 8);
        for relocation in &written.0.relocations {
            let RelocationTarget::Symbol(symbol) = relocation.target else { unreachable!("only symbols are named") };
            section.relocate(
                start + relocation.offset as u64,
                RelocationKind::Relative32,
                SymbolId::new(symbol),
                relocation.addend,
            );
        }
    }
}
