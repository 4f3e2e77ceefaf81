//! Gives each section of an object its place in one mapping: code, then constants, then data.

use std::ops::Range;

use object::elf;
use phinery_codegen::model::{Binding, Object, Place, Section, SectionKind};

use crate::Error;
use crate::mapping::PAGE;

/// The object's own references have 32 bits.
const MAX_SIZE: u64 = 1 << 31;

/// Offsets from the start, which must be a multiple of `align`.
pub struct Layout {
    pub code: Range<usize>,
    pub constants: Range<usize>,
    /// What each thread's variables start as.
    pub per_thread: Range<usize>,
    pub size: usize,
    pub align: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Segment {
    Code,
    Constants,
    Data,
    PerThread,
}

/// Linkers mark the two ends of the sections whose name C can spell, so those of one name must lie together.
fn has_bounds(section: &Section) -> bool {
    section.name.iter().all(|&letter| letter.is_ascii_alphanumeric() || letter == b'_')
}

fn segment_of(section: &Section) -> Option<Segment> {
    let kind = section.kind;
    kind.has(elf::SHF_ALLOC).then(|| match () {
        () if kind.has(elf::SHF_TLS) => Segment::PerThread,
        () if kind.has(elf::SHF_EXECINSTR) => Segment::Code,
        // It is writable only for the sake of its relocations.
        () if section.name.starts_with(b".data.rel.ro") => Segment::Constants,
        () if kind.has(elf::SHF_WRITE) || has_bounds(section) => Segment::Data,
        () => Segment::Constants,
    })
}

impl Layout {
    /// Sets each section's address to its offset.
    pub fn of(object: &mut Object) -> Result<Self, Error> {
        define_common_symbols(object);
        let align = object.sections.values().map(|section| section.align).fold(PAGE as u64, u64::max);
        let mut end = 0_u64;
        let [code, constants, _, per_thread] = [Segment::Code, Segment::Constants, Segment::Data, Segment::PerThread]
            .map(|segment| {
                let start = end.next_multiple_of(align);
                end = start;
                let mut sections: Vec<&mut Section> =
                    object.sections.values_mut().filter(|section| segment_of(section) == Some(segment)).collect();
                sections.sort_by_cached_key(|section| has_bounds(section).then(|| section.name.clone()));
                for section in sections {
                    section.address = end.next_multiple_of(section.align);
                    end = section.address.saturating_add(section.size()).min(MAX_SIZE);
                }
                start as usize..end as usize
            });
        if end >= MAX_SIZE {
            return Err(Error::Unsupported("2 GB or more of code and data".into()));
        }
        define_bounds(object);
        let pages = |range: Range<usize>| range.start..range.end.next_multiple_of(PAGE);
        let size = (end as usize).next_multiple_of(PAGE);
        Ok(Self { code: pages(code), constants: pages(constants), per_thread, size, align: align as usize })
    }
}

fn define_common_symbols(object: &mut Object) {
    let zeros = object.sections.push(Section::new(".bss", SectionKind::ZEROS));
    for symbol in object.symbols.values_mut() {
        if let Place::Common(align) = symbol.place {
            symbol.place = Place::At(zeros, object.sections[zeros].reserve(symbol.size, align));
            // Another module may have it too.
            symbol.binding = Binding::Weak;
        }
    }
}

/// Defines `__start_NAME` and `__stop_NAME`, as a linker does for each shared library.
fn define_bounds(object: &mut Object) {
    let sections = &object.sections;
    for symbol in object.symbols.values_mut().filter(|symbol| symbol.place == Place::Undefined) {
        let named = |prefix: &[u8]| {
            let name = symbol.name.strip_prefix(prefix);
            let candidates = name.into_iter().flat_map(|name| sections.iter().filter(move |(_, it)| it.name == name));
            candidates.filter(|(_, section)| has_bounds(section) && segment_of(section).is_some())
        };
        let start = named(b"__start_").next().map(|(id, _)| Place::At(id, 0));
        let stop = named(b"__stop_").next_back().map(|(id, section)| Place::At(id, section.size()));
        if let Some(place) = start.or(stop) {
            symbol.place = place;
            symbol.binding = Binding::Local;
        }
    }
}
