//! The directives for sections, symbols, alignment and numbers.

use object::elf;
use phinery_x86::{Syntax, encode_nops};

use super::assembler::Assembler;
use super::expression::{evaluate, is_in_name, number};
use crate::object::{Binding, Place, RelocationKind, Section, SectionKind, Symbol, SymbolKind};

/// More padding than this is left to the system's assembler.
const MAX_PADDING: i64 = 1 << 16;

impl Assembler {
    pub fn directive(&mut self, name: &str, arguments: &str) -> Option<()> {
        let arguments: Vec<&str> = arguments.split(',').map(str::trim).collect();
        match (name, &arguments[..]) {
            (".att_syntax", ["" | "prefix"]) => self.syntax = Syntax::Att,
            (".intel_syntax", ["" | "noprefix"]) => self.syntax = Syntax::Intel,
            (".text" | ".data" | ".bss", [""]) => self.enter(&[name])?,
            (".section", _) => self.enter(&arguments)?,
            (".pushsection", _) => {
                self.pushed.push(self.section);
                self.enter(&arguments)?;
            }
            (".popsection", [""]) => self.section = self.pushed.pop()?,
            (".p2align", [log2]) => self.align(1_i64.checked_shl(number(log2)?.try_into().ok()?)?)?,
            (".balign" | ".align", [bytes]) => self.align(number(bytes)?)?,
            (".zero" | ".skip" | ".space", [bytes]) => _ = self.current().reserve(padding(number(bytes)?)?, 1),
            (".byte", _) => self.numbers(1, &arguments)?,
            (".short" | ".word" | ".2byte", _) => self.numbers(2, &arguments)?,
            (".long" | ".int" | ".4byte", _) => self.numbers(4, &arguments)?,
            (".quad" | ".8byte", _) => self.numbers(8, &arguments)?,
            (".globl" | ".global", [symbol]) => self.symbol_mut(symbol)?.binding = Binding::Global,
            (".weak", [symbol]) => self.symbol_mut(symbol)?.binding = Binding::Weak,
            (".hidden", [symbol]) => self.symbol_mut(symbol)?.visibility = elf::STV_HIDDEN,
            (".protected", [symbol]) => self.symbol_mut(symbol)?.visibility = elf::STV_PROTECTED,
            (".type", [symbol, "@function"]) => self.symbol_mut(symbol)?.kind = SymbolKind::Function,
            (".type", [symbol, "@object"]) => self.symbol_mut(symbol)?.kind = SymbolKind::Data,
            (".size", [symbol, size]) => self.set_size(symbol, size)?,
            _ => return None,
        }
        Some(())
    }

    fn symbol_mut(&mut self, name: &str) -> Option<&mut Symbol> {
        let symbol = self.symbol(name)?;
        Some(&mut self.object.symbols[symbol])
    }

    /// Goes on in the section of this name, flags and type.
    fn enter(&mut self, arguments: &[&str]) -> Option<()> {
        let name = arguments[0];
        let mut kind = SectionKind::by_name(name.as_bytes()).unwrap_or(SectionKind::UNLOADED);
        for letter in arguments.get(1).map_or(Some(""), |flags| flags.strip_prefix('"')?.strip_suffix('"'))?.chars() {
            kind = kind.with(match letter {
                'a' => elf::SHF_ALLOC,
                'w' => elf::SHF_WRITE,
                'x' => elf::SHF_EXECINSTR,
                _ => return None,
            });
        }
        match arguments.get(2..).unwrap_or_default() {
            _ if name.is_empty() || !name.chars().all(|letter| is_in_name(letter) || letter == '-') => return None,
            [] => {}
            ["@progbits"] => kind.ty = elf::SHT_PROGBITS,
            ["@nobits"] => kind.ty = elf::SHT_NOBITS,
            _ => return None,
        }
        let sections = &mut self.object.sections;
        let known = sections.keys().find(|&id| sections[id].name == name.as_bytes());
        self.section = known.unwrap_or_else(|| sections.push(Section::new(name, kind)));
        Some(())
    }

    fn align(&mut self, bytes: i64) -> Option<()> {
        let align = padding(bytes).filter(|bytes| bytes.is_power_of_two())?;
        let section = self.current();
        if section.kind.has(elf::SHF_EXECINSTR) {
            encode_nops((section.size().next_multiple_of(align) - section.size()) as usize, &mut section.data);
        }
        section.reserve(0, align);
        Some(())
    }

    fn numbers(&mut self, bytes: usize, expressions: &[&str]) -> Option<()> {
        for expression in expressions {
            let mut sum = evaluate(expression).filter(|_| self.current().kind.ty != elf::SHT_NOBITS)?;
            if let Some(name) = sum.symbol {
                let symbol = self.symbol(name).filter(|_| bytes == 8)?;
                let section = self.current();
                section.relocate(section.size(), RelocationKind::Absolute64, symbol, std::mem::take(&mut sum.offset));
            }
            self.current().data.extend_from_slice(&sum.offset.to_le_bytes()[..bytes]);
        }
        Some(())
    }

    /// A number, or the distance from the symbol to here or to a label.
    fn set_size(&mut self, name: &str, size: &str) -> Option<()> {
        let size = match size.split_once('-').filter(|(_, start)| start.trim() == name) {
            None => number(size)?.try_into().ok()?,
            Some((end, _)) => {
                let end = if end.trim() == "." {
                    Place::At(self.section, self.current().size())
                } else {
                    self.symbol_mut(end.trim())?.place
                };
                let (Place::At(section, end), Place::At(own, start)) = (end, self.symbol_mut(name)?.place) else {
                    return None;
                };
                end.checked_sub(start).filter(|_| section == own)?
            }
        };
        self.symbol_mut(name)?.size = size;
        Some(())
    }
}

fn padding(bytes: i64) -> Option<u64> {
    (0..=MAX_PADDING).contains(&bytes).then_some(bytes as u64)
}
