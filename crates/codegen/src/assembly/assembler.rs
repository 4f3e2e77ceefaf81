//! The assembler's statements, labels and instructions. It makes one pass, so a jump forward is always a long one.

use object::elf;
use phinery_x86::{self as x86, Anchor, Cond, Parsed, Reg, Size, Syntax, Term};
use rustc_hash::FxHashMap;

use super::TEXT;
use super::expression::{self, is_in_name};
use crate::object::{Binding, Object, Place, RelocationKind, Section, SectionId, SectionKind, Symbol, SymbolId};

pub struct Assembler {
    pub object: Object,
    pub section: SectionId,
    /// What `.popsection` goes back to.
    pub pushed: Vec<SectionId>,
    pub syntax: Syntax,
    named: FxHashMap<String, SymbolId>,
    /// The labels `1b` and `1f`, by those names.
    numbered: FxHashMap<String, SymbolId>,
    /// For each anchor, the symbol and the relocation that its suffix asks for.
    anchors: Vec<(SymbolId, Option<RelocationKind>)>,
}

/// The error is the first statement that is not understood.
pub fn assemble(text: &str) -> Result<Object, String> {
    let mut assembler = Assembler {
        object: Object::default(),
        section: TEXT,
        pushed: Vec::new(),
        syntax: Syntax::Att,
        named: FxHashMap::default(),
        numbered: FxHashMap::default(),
        anchors: Vec::new(),
    };
    assembler.object.sections.push(Section::new(".text", SectionKind::TEXT));
    for statement in statements(text) {
        assembler.statement(&statement).ok_or_else(|| statement.trim().to_owned())?;
    }
    // What is left ahead was never defined. The least is named, since the map has no order.
    if let Some(label) = assembler.numbered.keys().filter(|label| label.ends_with('f')).min() {
        return Err(label.clone());
    }
    for symbol in assembler
        .object
        .symbols
        .values_mut()
        .filter(|symbol| symbol.place == Place::Undefined && symbol.binding != Binding::Weak)
    {
        symbol.binding = Binding::Global;
    }
    Ok(assembler.object)
}

/// Without their comments.
pub fn statements(text: &str) -> Vec<String> {
    let mut statements = vec![String::new()];
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(letter) = rest.chars().next() {
        let is_comment = letter == '#' || rest.starts_with("//");
        let mut length = letter.len_utf8();
        match letter {
            // An escape, or a character as a number.
            '\\' | '\'' if is_quoted == (letter == '\\') => {
                length = rest.char_indices().nth(2).map_or(rest.len(), |(end, _)| end);
                length += usize::from(!is_quoted && rest[length..].starts_with('\''));
                statements.last_mut().expect("a statement").push_str(&rest[..length]);
            }
            '/' if !is_quoted && rest.starts_with("/*") => {
                length = rest[2..].find("*/").map_or(rest.len(), |end| end + 4)
            }
            _ if !is_quoted && is_comment => length = rest.find('\n').unwrap_or(rest.len()),
            '\n' | ';' if !is_quoted => statements.push(String::new()),
            _ => statements.last_mut().expect("a statement").push(letter),
        }
        is_quoted ^= letter == '"';
        rest = &rest[length..];
    }
    statements
}

impl Assembler {
    pub fn current(&mut self) -> &mut Section {
        &mut self.object.sections[self.section]
    }

    pub fn symbol(&mut self, name: &str) -> Option<SymbolId> {
        if name.is_empty()
            || !name.chars().all(is_in_name)
            || name == "."
            || self.syntax == Syntax::Intel && Reg::from_name(name).is_some()
        {
            return None;
        }
        let symbols = &mut self.object.symbols;
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            if name.ends_with('f') {
                self.numbered
                    .entry(name.into())
                    .or_insert_with(|| symbols.push(Symbol::new([], Binding::Temporary, Place::Undefined)));
            }
            return self.numbered.get(name).copied();
        }
        let binding = if name.starts_with(".L") { Binding::Temporary } else { Binding::Local };
        Some(
            *self
                .named
                .entry(name.into())
                .or_insert_with(|| symbols.push(Symbol::new(name, binding, Place::Undefined))),
        )
    }

    fn statement(&mut self, mut text: &str) -> Option<()> {
        while let Some((label, rest)) = text.split_once(':').filter(|(label, _)| label.trim().chars().all(is_in_name)) {
            self.define(label.trim())?;
            text = rest;
        }
        let text = text.trim();
        if text.starts_with('.') {
            let (name, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
            return self.directive(name, arguments.trim());
        }
        if text.is_empty() { Some(()) } else { self.instruction(text) }
    }

    fn define(&mut self, label: &str) -> Option<()> {
        let symbol = if label.parse::<u32>().is_ok() {
            let symbol = self.symbol(&format!("{label}f"))?;
            self.numbered.remove(&format!("{label}f"));
            self.numbered.insert(format!("{label}b"), symbol);
            symbol
        } else {
            self.symbol(label)?
        };
        let here = Place::At(self.section, self.current().size());
        let place = &mut self.object.symbols[symbol].place;
        if *place != Place::Undefined {
            return None;
        }
        *place = here;
        Some(())
    }

    fn evaluate(&mut self, text: &str) -> Option<Term> {
        let sum = expression::evaluate(text)?;
        let Some(name) = sum.symbol else { return Some(Term { anchor: Anchor::NONE, offset: sum.offset }) };
        let (name, kind) = match name.split_once('@') {
            None => (name, None),
            Some((name, "PLT" | "plt")) => (name, Some(RelocationKind::Plt32)),
            Some((name, "GOTPCREL" | "gotpcrel")) => (name, Some(RelocationKind::Got)),
            Some(_) => return None,
        };
        let symbol = self.symbol(name)?;
        self.anchors.push((symbol, kind));
        Some(Term { anchor: Anchor(self.anchors.len() as u32), offset: sum.offset })
    }

    /// Anchors count from one, so `Anchor::NONE` gives nothing.
    fn anchored(&self, anchor: Anchor) -> Option<(SymbolId, Option<RelocationKind>)> {
        self.anchors.get((anchor.0 as usize).wrapping_sub(1)).copied()
    }

    fn instruction(&mut self, text: &str) -> Option<()> {
        const CALL: u8 = 0xe8;
        if self.current().kind.ty == elf::SHT_NOBITS {
            return None;
        }
        match x86::parse(text, self.syntax, &mut |expression| self.evaluate(expression))? {
            Parsed::Prefix(byte) => self.current().data.push(byte),
            Parsed::Plain(inst, immediate) => self.plain(inst, immediate)?,
            Parsed::Jump(cond, target) => self.jump(cond, target)?,
            Parsed::Call(target) => {
                self.current().data.extend_from_slice(&[CALL, 0, 0, 0, 0]);
                self.refer_to_target(target)?;
            }
        }
        Some(())
    }

    fn plain(&mut self, inst: x86::Inst, immediate: Anchor) -> Option<()> {
        let displacement = inst.memory.and_then(|address| Some((address, self.anchored(address.anchor)?)));
        let immediate = self.anchored(immediate);
        let section = self.current();
        let fixups = x86::encode(&inst, &mut section.data);
        let end = section.data.len();
        if let Some((address, (symbol, kind))) = displacement {
            let (kind, to_end) = match kind {
                _ if address.base == Reg::RIP => {
                    (kind.unwrap_or(RelocationKind::Relative32), end - fixups.displacement)
                }
                None => (RelocationKind::Signed32, 0),
                Some(_) => return None,
            };
            section.data[fixups.displacement..][..4].fill(0);
            section.relocate(fixups.displacement as u64, kind, symbol, i64::from(address.displacement) - to_end as i64);
        }
        if let Some((symbol, suffix)) = immediate {
            let kind = match end - fixups.immediate {
                _ if suffix.is_some() => return None,
                8 => RelocationKind::Absolute64,
                _ if inst.size == Size::Dword && inst.op.form().is_sized() => RelocationKind::Unsigned32,
                _ => RelocationKind::Signed32,
            };
            section.data[fixups.immediate..].fill(0);
            section.relocate(fixups.immediate as u64, kind, symbol, inst.imm);
        }
        Some(())
    }

    fn jump(&mut self, cond: Option<Cond>, target: Term) -> Option<()> {
        let (symbol, _) = self.anchored(target.anchor)?;
        let end = self.current().size() + u64::from(x86::jump_length(cond, true));
        let place = self.object.symbols[symbol].local_place().filter(|&(section, _)| section == self.section);
        if let Some(distance) =
            place.and_then(|(_, offset)| i8::try_from((offset as i64 - end as i64).checked_add(target.offset)?).ok())
        {
            x86::encode_jump(cond, true, distance.into(), &mut self.current().data);
            return Some(());
        }
        x86::encode_jump(cond, false, 0, &mut self.current().data);
        self.refer_to_target(target)
    }

    /// Relocates the four bytes that end a jump or a call.
    fn refer_to_target(&mut self, target: Term) -> Option<()> {
        let (symbol, _) = self.anchored(target.anchor).filter(|&(_, kind)| kind != Some(RelocationKind::Got))?;
        let section = self.current();
        section.relocate(section.size() - 4, RelocationKind::Plt32, symbol, target.offset.checked_sub(4)?);
        Some(())
    }
}
