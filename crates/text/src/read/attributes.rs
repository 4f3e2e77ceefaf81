//! Attributes, with the spellings that LLVM has since replaced.

use std::sync::LazyLock;

use phinery_ir::{
    AllocKind, Attr, AttrRange, AttrSet, AttrShape, Attrs, CallingConvention, CaptureParts, Captures, FloatClasses,
    MemoryEffects, Module, Payload, Places, unwind_table, wrap_to_width,
};
use phinery_reader::upgrade::OldAttr;
use rustc_hash::FxHashMap;

use super::{Cursor, Parser, Symbols};
use crate::Result;
use crate::keywords::{
    ALLOC_KINDS, CALLING_CONVENTIONS, CAPTURE_PARTS, FLOAT_CLASSES, MEMORY_KINDS, MOD_REFS, RISCV_VLS_CONVENTIONS,
    value_of,
};

static BY_NAME: LazyLock<FxHashMap<&[u8], Attr>> =
    LazyLock::new(|| Attr::ALL.iter().map(|&attr| (attr.name().as_bytes(), attr)).collect());

/// How far to look for the end of a set before parsing it.
const LONGEST_CACHED: usize = 128;

/// The sets that one thread has already interned, by their text.
#[derive(Default)]
pub(super) struct AttrCache<'a> {
    by_text: FxHashMap<&'a [u8], AttrSet>,
    scratch: Attrs,
}

fn old_attribute(word: &[u8]) -> Option<OldAttr> {
    Some(match word {
        b"readnone" => OldAttr::ReadNone,
        b"readonly" => OldAttr::ReadOnly,
        b"writeonly" => OldAttr::WriteOnly,
        b"argmemonly" => OldAttr::ArgMemOnly,
        b"inaccessiblememonly" => OldAttr::InaccessibleMemOnly,
        b"inaccessiblemem_or_argmemonly" => OldAttr::InaccessibleMemOrArgMemOnly,
        b"nocapture" => OldAttr::NoCapture,
        _ => return None,
    })
}

/// Reads a text that is nothing but attributes, of a function or else of a parameter. Any type in them means nothing.
pub fn parse_attributes(text: &[u8]) -> Result<Attrs> {
    let module = Module::default();
    let symbols = Symbols::default();
    let read = |place| {
        let mut parser = Parser::new(Cursor::new(text, 0), &module, &symbols);
        let mut attrs = Attrs::default();
        while parser.attribute(place, &mut attrs)? {}
        if parser.rest().is_empty() { Ok(attrs) } else { Err(parser.expected("an attribute")) }
    };
    read(Places::PARAM).or_else(|error| read(Places::FUNCTION).map_err(|_| error))
}

impl Parser<'_, '_> {
    /// The attributes of a parameter or a result, if any are next.
    #[inline]
    pub(super) fn value_attrs(&mut self, place: Places) -> Result<AttrSet> {
        if matches!(self.peek(), b'a'..=b'z' | b'"') { self.some_value_attrs(place) } else { Ok(AttrSet::EMPTY) }
    }

    fn some_value_attrs(&mut self, place: Places) -> Result<AttrSet> {
        let start = self.offset();
        let rest = self.rest();
        // Attributes cannot go on past a name, so if all the text up to the next one was a set before, it is that set again.
        let nearby = &rest[..rest.len().min(LONGEST_CACHED)];
        if let Some(length) = memchr::memchr2(b'%', b'@', nearby).filter(|_| place == Places::PARAM)
            && let Some(&set) = self.attr_cache.by_text.get(&rest[..length])
        {
            self.advance(length);
            return Ok(set);
        }
        let mut attrs = std::mem::take(&mut self.attr_cache.scratch);
        attrs.clear();
        while self.attribute(place, &mut attrs)? {}
        let text = &self.text()[start..self.offset()];
        let store = &self.cx.attributes;
        let set = match text {
            [] => AttrSet::EMPTY,
            _ => *self.attr_cache.by_text.entry(text).or_insert_with(|| store.intern(attrs.clone())),
        };
        self.attr_cache.scratch = attrs;
        Ok(set)
    }

    /// The attributes of a function or a call: any written out, and references to groups.
    #[inline]
    pub(super) fn function_attrs(&mut self) -> Result<AttrSet> {
        let store = &self.cx.attributes;
        let mut set = AttrSet::EMPTY;
        let mut written = Attrs::default();
        loop {
            if self.peek() == b'#' && self.peek_at(1).is_ascii_digit() {
                self.skip_sigil();
                // As in LLVM, a group that is not defined is empty.
                let group = self.symbols.attribute_groups.get(&self.number()?).copied().unwrap_or_default();
                set =
                    if set == AttrSet::EMPTY { group } else { store.edit_set(set, |all| all.merge(store.get(group))) };
            } else if !self.attribute(Places::FUNCTION, &mut written)? {
                break;
            }
        }
        if written.is_empty() {
            return Ok(set);
        }
        written.merge(store.get(set));
        Ok(store.intern(written))
    }

    /// `attributes #N = { … }`
    pub(super) fn attribute_group(&mut self) -> Result<(u32, AttrSet)> {
        self.expect_word("attributes")?;
        if self.peek() != b'#' {
            return Err(self.expected("a group's number, such as `#0`"));
        }
        self.skip_sigil();
        let number = self.number()?;
        self.expect(b'=')?;
        self.expect(b'{')?;
        let mut attrs = Attrs::default();
        while self.attribute(Places::FUNCTION, &mut attrs)? {}
        if attrs.is_empty() || !self.eat(b'}') {
            return Err(self.expected("an attribute"));
        }
        Ok((number, self.cx.attributes.intern(attrs)))
    }

    /// Adds the next attribute to `attrs`, if one is next.
    #[inline]
    fn attribute(&mut self, place: Places, attrs: &mut Attrs) -> Result<bool> {
        match self.peek() {
            b'a'..=b'z' => self.keyword_attribute(place, attrs),
            b'"' => self.string_attribute(attrs),
            _ => Ok(false),
        }
    }

    fn string_attribute(&mut self, attrs: &mut Attrs) -> Result<bool> {
        let key = self.string()?;
        let value = if self.eat(b'=') { self.string()? } else { Default::default() };
        attrs.set_string(&key, &value);
        Ok(true)
    }

    fn keyword_attribute(&mut self, place: Places, attrs: &mut Attrs) -> Result<bool> {
        let start = self.offset();
        let word = self.word();
        if old_attribute(word).is_some_and(|old| old.upgrade(place, attrs)) {
            self.advance(word.len());
            return Ok(true);
        }
        let Some(&attr) = BY_NAME.get(word) else { return Ok(false) };
        // A function's alignment is written among its attributes.
        if !attr.places().intersects(place) && (attr, place) != (Attr::Align, Places::FUNCTION) {
            let what = match place {
                Places::FUNCTION => "functions",
                Places::PARAM => "parameters",
                _ => "results",
            };
            return Err(self.error_at(start, format!("`{}` does not apply to {what}", attr.name())));
        }
        self.advance(word.len());
        match attr.shape() {
            AttrShape::Flag => attrs.add(attr),
            AttrShape::Type => attrs.set(attr, Payload::Type(self.in_parens(Self::ty)?)),
            AttrShape::Int => attrs.set_int(attr, self.int_payload(attr)?),
            AttrShape::Range => attrs.set(attr, Payload::Range(self.in_parens(Self::range)?.into())),
            AttrShape::Intervals => attrs.set(attr, self.intervals()?),
        }
        Ok(true)
    }

    fn int_payload(&mut self, attr: Attr) -> Result<u64> {
        let start = self.offset();
        match attr {
            Attr::Align | Attr::AlignStack => {
                self.eat(b'=');
                Ok(self.alignment()?.bytes())
            }
            Attr::UwTable if self.peek() != b'(' => Ok(unwind_table::ASYNC),
            Attr::UwTable => self.in_parens(|parser| {
                let kind = parser.one_of(&[("sync", unwind_table::SYNC), ("async", unwind_table::ASYNC)]);
                kind.ok_or_else(|| parser.expected("`sync` or `async`"))
            }),
            Attr::AllocSize => match self.in_parens(Self::one_or_two_numbers)? {
                (size, Some(count)) if size == count => {
                    Err(self.error_at(start, "`allocsize` names one parameter twice"))
                }
                (size, count) => Ok(u64::from(size) << 32 | u64::from(count.unwrap_or(u32::MAX))),
            },
            Attr::VScaleRange => {
                let (min, max) = self.in_parens(Self::one_or_two_numbers)?;
                Ok(u64::from(min) << 32 | u64::from(max.unwrap_or(min)))
            }
            Attr::AllocKind => self.in_parens(Self::alloc_kind),
            Attr::Captures => self.in_parens(Self::captures),
            Attr::Memory => self.in_parens(Self::memory_effects),
            Attr::NoFpClass => self.in_parens(Self::float_classes),
            _ => match self.number_in_parens()? {
                0 => Err(self.error_at(start, format!("`{}` needs at least one byte", attr.name()))),
                bytes => Ok(bytes),
            },
        }
    }

    fn one_or_two_numbers(&mut self) -> Result<(u32, Option<u32>)> {
        Ok((self.number()?, if self.eat(b',') { Some(self.number()?) } else { None }))
    }

    fn alloc_kind(&mut self) -> Result<u64> {
        let start = self.offset();
        let kind = |name: &[u8]| value_of(ALLOC_KINDS, name);
        let kinds: Option<AllocKind> = self.string()?.split(|&byte| byte == b',').map(kind).collect();
        kinds.map(|kinds| kinds.bits().into()).ok_or_else(|| self.error_at(start, "this is not a kind of allocation"))
    }

    fn captures(&mut self) -> Result<u64> {
        let mut other = CaptureParts::empty();
        let mut ret = None;
        loop {
            if ret.is_none() && self.letters() == b"ret" {
                self.advance("ret".len());
                self.expect(b':')?;
                ret = Some(CaptureParts::empty());
            }
            if !self.eat_word("none") {
                *ret.as_mut().unwrap_or(&mut other) |=
                    self.one_of(CAPTURE_PARTS).ok_or_else(|| self.expected("`none`, `address` or `provenance`"))?;
            }
            if !self.eat(b',') {
                return Ok(Captures { other, ret: ret.unwrap_or(other) }.bits());
            }
        }
    }

    fn memory_effects(&mut self) -> Result<u64> {
        let mut effects = MemoryEffects::NONE;
        let mut has_kind = false;
        loop {
            let start = self.offset();
            let word = self.letters();
            let kind = value_of(MEMORY_KINDS, word);
            if kind.is_some() {
                self.advance(word.len());
                self.expect(b':')?;
            }
            let access =
                self.one_of(MOD_REFS).ok_or_else(|| self.expected("`none`, `read`, `write` or `readwrite`"))?;
            effects = match kind {
                Some(kind) => effects.with(kind, access),
                None if has_kind => return Err(self.error_at(start, "the access to all memory must come first")),
                None => MemoryEffects::everywhere(access),
            };
            has_kind = kind.is_some();
            if !self.eat(b',') {
                return Ok(effects.bits());
            }
        }
    }

    fn float_classes(&mut self) -> Result<u64> {
        let start = self.offset();
        let mask: u64 = match self.peek() {
            b'0'..=b'9' => self.number()?,
            _ => std::iter::from_fn(|| self.one_of(FLOAT_CLASSES)).collect::<FloatClasses>().bits().into(),
        };
        if mask == 0 || mask > u64::from(FloatClasses::all().bits()) {
            return Err(self.error_at(start, "expected classes of floats"));
        }
        Ok(mask)
    }

    fn range(&mut self) -> Result<AttrRange> {
        let at = self.offset();
        let bits = self.ty()?.int_width().ok_or_else(|| self.error_at(at, "a range must have an integer type"))?;
        let bound = |parser: &mut Self| match (parser.offset(), parser.big_integer()?) {
            (at, bound) if bound.bits() > bits.into() => Err(parser.error_at(at, "this does not fit the range's type")),
            (_, bound) => Ok(wrap_to_width(bound, bits)),
        };
        let start = bound(self)?;
        self.expect(b',')?;
        let range = AttrRange { bits, start, end: bound(self)? };
        if !range.is_well_formed() {
            return Err(self.error_at(at, "only the empty range, from 0 to 0, may start where it ends"));
        }
        Ok(range)
    }

    fn intervals(&mut self) -> Result<Payload> {
        let start = self.offset();
        let mut intervals = Vec::new();
        self.expect(b'(')?;
        self.list(b')', |parser| parser.interval().map(|interval| intervals.push(interval)))?;
        Payload::of_intervals(intervals.into())
            .ok_or_else(|| self.error_at(start, "the ranges must be in order, apart, and not empty"))
    }

    #[inline]
    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        const LARGEST: u16 = 1023;
        let start = self.offset();
        let word = self.letters();
        // The commonest words here are no conventions, and are spared the search.
        if matches!(word, b"" | b"void" | b"ptr" | b"noundef" | [b'i', b'0'..=b'9', ..]) {
            return Ok(CallingConvention::C);
        }
        let number = if let [b'c', b'c'] | [b'c', b'c', b'0'..=b'9', ..] = word {
            self.advance("cc".len());
            Some(self.number()?).filter(|&number| number <= LARGEST)
        } else if self.eat_word("riscv_vls_cc") {
            let bits: u64 = if self.peek() == b'(' { self.number_in_parens()? } else { 128 };
            RISCV_VLS_CONVENTIONS.zip(32_u64.ilog2()..).find(|&(_, log2)| bits == 1 << log2).map(|(number, _)| number)
        } else {
            self.one_of(CALLING_CONVENTIONS).or(Some(CallingConvention::C.0))
        };
        number.map(CallingConvention).ok_or_else(|| self.error_at(start, "there is no such calling convention"))
    }
}
