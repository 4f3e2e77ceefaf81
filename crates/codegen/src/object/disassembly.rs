//! An object as text in AT&T's syntax, for reading. It is decoded from the very bytes that the object has.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use iced_x86::{
    Decoder, DecoderOptions, FormatterOutput, FormatterTextKind, GasFormatter, Instruction, NumberKind, OpKind,
};
use object::elf;

use super::{Binding, Object, Place, Relocation, RelocationKind, Section, SectionId, SymbolId};

/// By section and offset.
type Labels = BTreeMap<(SectionId, u64), Vec<SymbolId>>;

const BYTES_PER_LINE: u64 = 32;

impl Object {
    pub fn write_assembly(&self, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        let mut labels = Labels::new();
        for (id, symbol) in &self.symbols {
            match symbol.place {
                Place::At(section, offset) => labels.entry((section, offset)).or_default().push(id),
                Place::Common(align) => writeln!(out, "\t.comm {},{},{align}", self.label_text(id), symbol.size)?,
                _ => {}
            }
        }
        // Frame tables and debug info say nothing to a reader.
        for (id, section) in self.sections.iter().filter(|(_, section)| {
            section.size() > 0 && section.name != b".eh_frame" && !section.name.starts_with(b".debug_")
        }) {
            writeln!(out, "\t.section {}\n\t.balign {}", section.name.escape_ascii(), section.align)?;
            let relocations = section.relocations.iter().map(|relocation| (relocation.offset, relocation)).collect();
            let listing = Listing { object: self, labels: &labels, id, section, relocations };
            if section.kind.has(elf::SHF_EXECINSTR) { listing.code(&mut out)? } else { listing.data(&mut out)? }
        }
        out.flush()
    }

    fn label_text(&self, id: SymbolId) -> String {
        let name = &self.symbols[id].name;
        if name.is_empty() { format!(".L{id}") } else { name.escape_ascii().to_string() }
    }
}

struct Listing<'a> {
    object: &'a Object,
    labels: &'a Labels,
    id: SectionId,
    section: &'a Section,
    relocations: BTreeMap<u64, &'a Relocation>,
}

/// An instruction's text, with names in place of some of its numbers.
#[derive(Default)]
struct Line {
    text: String,
    names: Vec<(u32, String)>,
}

impl FormatterOutput for Line {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text += text;
    }

    fn write_number(
        &mut self,
        _: &Instruction,
        _: u32,
        operand: Option<u32>,
        text: &str,
        _: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        match self.names.iter().position(|(named, _)| Some(*named) == operand) {
            Some(index) => self.text += &self.names.swap_remove(index).1,
            None => self.text += text,
        }
    }
}

impl Listing<'_> {
    fn write_labels(&self, offset: u64, out: &mut impl Write) -> io::Result<()> {
        for &symbol in self.labels.get(&(self.id, offset)).into_iter().flatten() {
            let name = self.object.label_text(symbol);
            match self.object.symbols[symbol].binding {
                Binding::Global => writeln!(out, "\t.globl {name}")?,
                Binding::Weak => writeln!(out, "\t.weak {name}")?,
                Binding::Local | Binding::Temporary => {}
            }
            writeln!(out, "{name}:")?;
        }
        Ok(())
    }

    /// `to_end` is how far a relative reference is from where its distance counts.
    fn reference(&self, relocation: &Relocation, to_end: u64) -> String {
        let (suffix, is_relative) = match relocation.kind {
            RelocationKind::Relative32 | RelocationKind::Relative64 | RelocationKind::Plt32 => ("", true),
            kind if kind.goes_through_got() => ("@GOTPCREL", true),
            RelocationKind::GotThreadOffset => ("@GOTTPOFF", true),
            RelocationKind::GeneralDynamic => ("@TLSGD", true),
            RelocationKind::LocalDynamic => ("@TLSLD", true),
            RelocationKind::ThreadOffset32 => ("@TPOFF", false),
            RelocationKind::ModuleOffset32 | RelocationKind::ModuleOffset64 => ("@DTPOFF", false),
            _ => ("", false),
        };
        let name = self.object.label_text(relocation.symbol);
        let addend = relocation.addend + if is_relative { to_end as i64 } else { 0 };
        let origin = if is_relative && to_end == 0 { "-." } else { "" };
        if addend == 0 { format!("{name}{suffix}{origin}") } else { format!("{name}{suffix}{addend:+}{origin}") }
    }

    fn code(&self, out: &mut impl Write) -> io::Result<()> {
        use iced_x86::Formatter;
        let decoder = || Decoder::new(64, &self.section.data, DecoderOptions::NONE);
        let is_relocated = |inst: &Instruction| self.relocations.range(inst.ip()..inst.next_ip()).next().is_some();
        let local_target = |inst: &Instruction| match () {
            () if is_relocated(inst) => None,
            () if inst.op0_kind() == OpKind::NearBranch64 => Some(inst.near_branch64()),
            () => inst.is_ip_rel_memory_operand().then(|| inst.ip_rel_memory_address()),
        };
        let targets: BTreeSet<u64> = decoder().into_iter().filter_map(|inst| local_target(&inst)).collect();
        let named = |offset| self.labels.get(&(self.id, offset)).map(|symbols| self.object.label_text(symbols[0]));
        let label = |offset| named(offset).unwrap_or_else(|| format!(".L{}_{offset:x}", self.id.as_u32()));

        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_rip_relative_addresses(true);
        options.set_show_zero_displacements(true);
        options.set_space_after_operand_separator(true);
        options.set_signed_immediate_operands(true);
        options.set_number_base(iced_x86::NumberBase::Decimal);
        let mut decoder = decoder();
        while decoder.can_decode() {
            let inst = decoder.decode();
            self.write_labels(inst.ip(), out)?;
            if targets.contains(&inst.ip()) && named(inst.ip()).is_none() {
                writeln!(out, "{}:", label(inst.ip()))?;
            }
            let fields = decoder.get_constant_offsets(&inst);
            let operand = |is_in_memory: bool| {
                (0..inst.op_count()).rfind(|&index| (inst.op_kind(index) == OpKind::Memory) == is_in_memory)
            };
            let mut line = Line::default();
            line.names.extend(
                local_target(&inst)
                    .and_then(|target| operand(inst.is_ip_rel_memory_operand()).zip(Some(label(target)))),
            );
            for (&offset, relocation) in self.relocations.range(inst.ip()..inst.next_ip()) {
                let is_displacement =
                    fields.has_displacement() && offset - inst.ip() == fields.displacement_offset() as u64;
                line.names
                    .extend(operand(is_displacement).zip(Some(self.reference(relocation, inst.next_ip() - offset))));
            }
            formatter.format(&inst, &mut line);
            writeln!(out, "\t{}", line.text)?;
        }
        Ok(())
    }

    fn data(&self, out: &mut impl Write) -> io::Result<()> {
        let mut offset = 0;
        while offset < self.section.size() {
            self.write_labels(offset, out)?;
            if let Some(relocation) = self.relocations.get(&offset) {
                let is_wide = relocation.kind.is_wide();
                writeln!(out, "\t{} {}", if is_wide { ".quad" } else { ".long" }, self.reference(relocation, 0))?;
                offset += if is_wide { 8 } else { 4 };
                continue;
            }
            let next_label =
                self.labels.range((self.id, offset + 1)..(self.id, u64::MAX)).next().map(|(place, _)| place.1);
            let next_relocation = self.relocations.range(offset..).next().map(|(&offset, _)| offset);
            let mut end = next_label.into_iter().chain(next_relocation).fold(self.section.size(), u64::min);
            if self.section.data.is_empty() {
                writeln!(out, "\t.zero {}", end - offset)?;
            } else {
                end = end.min(offset + BYTES_PER_LINE);
                let bytes: Vec<String> =
                    self.section.data[offset as usize..end as usize].iter().map(u8::to_string).collect();
                writeln!(out, "\t.byte {}", bytes.join(","))?;
            }
            offset = end;
        }
        Ok(())
    }
}
