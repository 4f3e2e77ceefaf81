//! One object in memory: its symbols resolved, its relocations applied, and its tables made known.

use cranelift_entity::SecondaryMap;
use object::elf;
use phinery_codegen::model::{
    Binding, Object, Place, Relocation, RelocationKind, Section, SectionId, SectionKind, SymbolId, SymbolKind,
};
use rustc_hash::FxHashMap;

use crate::layout::Layout;
use crate::libraries::Libraries;
use crate::mapping::{Mapping, Writable};
use crate::per_thread::{self, Template};
use crate::tools::{DebuggerEntry, Frames};
use crate::{Definition, Error};

type Symbols = FxHashMap<Vec<u8>, Definition>;
type Exports = Vec<(Vec<u8>, Definition)>;

/// The fields are dropped in this order, so the mapping outlives all that points into it.
pub struct Image {
    constructors: Vec<usize>,
    destructors: Vec<usize>,
    /// The address by which the C library knows this image's exit handlers.
    handle: usize,
    /// It can have code run when a thread ends, and the C library has no way to take that back.
    pub hooks_threads: bool,
    _frames: Vec<Frames>,
    _debugger: DebuggerEntry,
    _template: Box<Template>,
    _mapping: Mapping,
}

unsafe extern "C" {
    fn __cxa_atexit(handler: usize, argument: usize, handle: usize) -> i32;
    fn __cxa_finalize(handle: usize);
}

/// The entries that the object's references go through.
struct Tables {
    addresses: SectionId,
    stubs: SectionId,
    /// For a symbol: the offset of its address, that of its pair for `__tls_get_addr`, and that of its stub.
    address_of: FxHashMap<SymbolId, u64>,
    pair_of: FxHashMap<Option<SymbolId>, u64>,
    stub_of: FxHashMap<SymbolId, u64>,
}

impl Image {
    /// Also returns what the object adds to `known`.
    pub fn load(object: &mut Object, known: &Symbols, libraries: &Libraries) -> Result<(Self, Exports), Error> {
        let handle = define_library_parts(object);
        let tables = Tables::add_to(object);
        // The unwinder reads on until it finds a length of zero.
        let is_frame_table = |section: &Section| section.name == b".eh_frame";
        object
            .sections
            .values_mut()
            .filter(|section| is_frame_table(section))
            .for_each(|section| _ = section.append(&[0; 4], 4));

        let layout = Layout::of(object)?;
        let no_memory = |error| Error::Unsupported(format!("the code ({error})"));
        let mut memory = Writable::new(layout.size + layout.align).map_err(no_memory)?;
        let start = memory.start().next_multiple_of(layout.align);
        let in_memory = |range: &std::ops::Range<usize>| start + range.start..start + range.end;
        for section in object.sections.values_mut().filter(|section| section.kind.has(elf::SHF_ALLOC)) {
            section.address += start as u64;
            memory.at(section.address as usize)[..section.data.len()].copy_from_slice(&section.data);
        }
        let alignments =
            object.sections.values().filter(|section| section.kind.has(elf::SHF_TLS)).map(|section| section.align);
        let template = Box::new(Template::new(in_memory(&layout.per_thread), alignments.max().unwrap_or(1) as usize));

        let mut linker = Linker { object, tables, template: &template, definitions: SecondaryMap::new() };
        let exports = linker.resolve(known, libraries)?;
        linker.fill_tables(&mut memory)?;
        for section in object.sections.values().filter(|section| section.kind.has(elf::SHF_ALLOC)) {
            section.relocations.iter().try_for_each(|relocation| linker.apply(&mut memory, section, relocation))?;
        }
        let constructors = listed_functions(object, &mut memory, elf::SHT_INIT_ARRAY);
        let destructors = listed_functions(object, &mut memory, elf::SHT_FINI_ARRAY);
        let mapping = memory.seal(in_memory(&layout.code), in_memory(&layout.constants)).map_err(no_memory)?;

        let frame_tables = object.sections.values().filter(|section| is_frame_table(section));
        // SAFETY: Each is a relocated table that ends with a zero, and the image drops it before the mapping.
        let frames = frame_tables.map(|section| unsafe { Frames::register(section.address as usize) }).collect();
        let handle = object.sections[handle].address as usize;
        let is_hook = |name: &[u8]| name.starts_with(b"__cxa_thread_atexit") || name == b"pthread_key_create";
        let image = Self {
            constructors,
            destructors,
            handle,
            hooks_threads: object.symbols.values().any(|symbol| is_hook(&symbol.name)),
            _frames: frames,
            _debugger: DebuggerEntry::register(object.to_bytes()),
            _template: template,
            _mapping: mapping,
        };
        Ok((image, exports))
    }

    /// # Safety
    ///
    /// The image's code runs.
    pub unsafe fn construct(&self) {
        // SAFETY: The caller answers for it.
        self.constructors.iter().for_each(|&function| unsafe { call(function) });
    }

    /// # Safety
    ///
    /// The image's code runs.
    pub unsafe fn destruct(&self, was_constructed: bool) {
        // SAFETY: The caller answers for it. The C library forgets each handler as it runs it.
        unsafe {
            __cxa_finalize(self.handle);
            self.destructors.iter().rev().filter(|_| was_constructed).for_each(|&function| call(function));
        }
    }
}

/// # Safety
///
/// The address must be that of a constructor or a destructor that is safe to run.
unsafe fn call(function: usize) {
    // SAFETY: One that takes the program's arguments, as glibc allows, is told that there are none.
    unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(i32, usize, usize)>(function)(0, 0, 0) }
}

/// Defines what a linker would take from the C library's own objects. Returns the section whose address is the image's handle.
fn define_library_parts(object: &mut Object) -> SectionId {
    // `xor esi, esi`, `lea rdx, [rip + handle]`, `jmp [rip]`, and the address for that.
    const ATEXIT: [u8; 15] = [0x31, 0xf6, 0x48, 0x8d, 0x15, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0];
    const HANDLE_OFFSET: u64 = 5;
    let handle = object.sections.push(Section::new(".bss.handle", SectionKind::ZEROS));
    object.sections[handle].reserve(8, 8);
    let handle_symbol = object.add_mark(handle, 0);
    for symbol in object.symbols.values_mut().filter(|symbol| symbol.place == Place::Undefined) {
        let home = match &symbol.name[..] {
            b"__dso_handle" => handle,
            b"atexit" => {
                let mut code = Section::new(".text.atexit", SectionKind::TEXT);
                code.append(
                    &[&ATEXIT[..], &(__cxa_atexit as *const ()).expose_provenance().to_le_bytes()].concat(),
                    16,
                );
                code.relocate(HANDLE_OFFSET, RelocationKind::Relative32, handle_symbol, -4);
                object.sections.push(code)
            }
            _ => continue,
        };
        symbol.place = Place::At(home, 0);
        symbol.binding = Binding::Local;
    }
    handle
}

/// The functions of the sections of this type, by their priorities. A name ends with one, unless it has the last.
fn listed_functions(object: &Object, memory: &mut Writable, ty: elf::SectionType) -> Vec<usize> {
    let mut lists: Vec<&Section> = object.sections.values().filter(|section| section.kind.ty == ty).collect();
    let priority = |name: &[u8]| std::str::from_utf8(name).ok()?.rsplit('.').next()?.parse::<u32>().ok();
    lists.sort_by_key(|section| priority(&section.name).unwrap_or(u32::MAX));
    let words = |section: &Section| memory.at(section.address as usize)[..section.data.len()].as_chunks().0.to_vec();
    lists.into_iter().flat_map(words).map(usize::from_le_bytes).collect()
}

impl Tables {
    fn add_to(object: &mut Object) -> Self {
        let mut addresses = Section::new(".got", SectionKind::READ_ONLY);
        let mut stubs = Section::new(".plt", SectionKind::TEXT);
        let (mut address_of, mut pair_of, mut stub_of) =
            <(FxHashMap<_, _>, FxHashMap<_, _>, FxHashMap<_, _>)>::default();
        let loaded = object.sections.values().filter(|section| section.kind.has(elf::SHF_ALLOC));
        for &Relocation { kind, symbol, .. } in loaded.flat_map(|section| &section.relocations) {
            let needs_stub = kind == RelocationKind::Plt32 && object.symbols[symbol].local_place().is_none();
            if needs_stub {
                stub_of.entry(symbol).or_insert_with(|| stubs.reserve(8, 8));
            }
            if needs_stub || goes_through_table(kind) {
                address_of.entry(symbol).or_insert_with(|| addresses.reserve(8, 8));
            }
            if kind == RelocationKind::GeneralDynamic || kind == RelocationKind::LocalDynamic {
                pair_of
                    .entry((kind == RelocationKind::GeneralDynamic).then_some(symbol))
                    .or_insert_with(|| addresses.reserve(16, 8));
            }
        }
        Self {
            addresses: object.sections.push(addresses),
            stubs: object.sections.push(stubs),
            address_of,
            pair_of,
            stub_of,
        }
    }
}

fn goes_through_table(kind: RelocationKind) -> bool {
    [RelocationKind::Got, RelocationKind::RelaxableGot, RelocationKind::RelaxableGotWithRex].contains(&kind)
}

struct Linker<'a> {
    object: &'a Object,
    tables: Tables,
    template: &'a Template,
    definitions: SecondaryMap<SymbolId, Option<Definition>>,
}

impl Linker<'_> {
    /// Returns the definitions that later objects can use. One that is missing is an error only if something refers to it.
    fn resolve(&mut self, known: &Symbols, libraries: &Libraries) -> Result<Exports, Error> {
        let mut exports = Vec::new();
        for (id, symbol) in &self.object.symbols {
            let name = || symbol.name.escape_ascii().to_string();
            let is_shared =
                matches!(symbol.binding, Binding::Global | Binding::Weak) && symbol.visibility == elf::STV_DEFAULT;
            let earlier = is_shared.then(|| known.get(&symbol.name).copied()).flatten();
            self.definitions[id] = match (symbol.place, earlier) {
                _ if symbol.kind == SymbolKind::Resolver => {
                    return Err(Error::Unsupported(format!("the ifunc `{}`", name())));
                }
                (Place::At(..), Some(_)) if symbol.binding == Binding::Global => return Err(Error::Redefined(name())),
                (_, Some(earlier)) => Some(earlier),
                (Place::At(section, offset), None) => {
                    let definition = self.own(section, offset);
                    exports.extend(is_shared.then(|| (symbol.name.clone(), definition)));
                    Some(definition)
                }
                (Place::Absolute(number), None) => Some(Definition::Address(number as usize)),
                _ if symbol.name == b"__tls_get_addr" => {
                    Some(Definition::Address((per_thread::address as *const ()).expose_provenance()))
                }
                _ => libraries
                    .find(&symbol.name)
                    .or((symbol.binding == Binding::Weak).then_some(0))
                    .map(Definition::Address),
            };
        }
        Ok(exports)
    }

    fn own(&self, section: SectionId, offset: u64) -> Definition {
        let section = &self.object.sections[section];
        let address = (section.address + offset) as usize;
        if section.kind.has(elf::SHF_TLS) { self.template.place_of(address) } else { Definition::Address(address) }
    }

    fn definition(&self, symbol: SymbolId) -> Result<Definition, Error> {
        self.definitions[symbol].ok_or_else(|| Error::Undefined(self.name(symbol)))
    }

    fn address(&self, symbol: SymbolId) -> Result<usize, Error> {
        match self.definition(symbol)? {
            Definition::Address(address) => Ok(address),
            Definition::PerThread { .. } => {
                Err(Error::Unsupported(format!("a shared use of the thread-local `{}`", self.name(symbol))))
            }
        }
    }

    /// The template's address, and the offset.
    fn pair(&self, symbol: SymbolId) -> Result<[usize; 2], Error> {
        match self.definition(symbol)? {
            Definition::PerThread { template, offset } => Ok([template, offset]),
            Definition::Address(_) => {
                Err(Error::Unsupported(format!("a use of the process's thread-local `{}`", self.name(symbol))))
            }
        }
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.object.symbols[symbol].name.escape_ascii().to_string()
    }

    fn entry(&self, table: SectionId, offset: u64) -> usize {
        (self.object.sections[table].address + offset) as usize
    }

    fn fill_tables(&self, memory: &mut Writable) -> Result<(), Error> {
        const JUMP_THROUGH: [u8; 2] = [0xff, 0x25];
        let Tables { addresses, stubs, address_of, pair_of, stub_of } = &self.tables;
        for (&symbol, &offset) in address_of {
            memory.at(self.entry(*addresses, offset))[..8].copy_from_slice(&self.address(symbol)?.to_le_bytes());
        }
        for (&symbol, &offset) in pair_of {
            let pair = symbol.map_or(Ok([self.template.key(), 0]), |symbol| self.pair(symbol))?;
            memory.at(self.entry(*addresses, offset))[..16]
                .copy_from_slice(pair.map(usize::to_le_bytes).as_flattened());
        }
        for (symbol, &offset) in stub_of {
            let stub = self.entry(*stubs, offset);
            let distance = (self.entry(*addresses, address_of[symbol]) - (stub + 6)) as u32;
            memory.at(stub)[..6].copy_from_slice(&[&JUMP_THROUGH[..], &distance.to_le_bytes()].concat());
        }
        Ok(())
    }

    fn apply(&self, memory: &mut Writable, section: &Section, relocation: &Relocation) -> Result<(), Error> {
        let &Relocation { offset, kind, symbol, addend } = relocation;
        let place = (section.address + offset) as usize;
        let tables = &self.tables;
        let reaches =
            |target: usize| i32::try_from((target as i64).wrapping_add(addend).wrapping_sub(place as i64)).is_ok();
        let (target, origin) = match kind {
            RelocationKind::Absolute64 => (self.address(symbol)?, 0),
            RelocationKind::ModuleOffset32 | RelocationKind::ModuleOffset64 => (self.pair(symbol)?[1], 0),
            RelocationKind::Plt32 if !reaches(self.address(symbol)?) => {
                (self.entry(tables.stubs, tables.stub_of[&symbol]), place)
            }
            RelocationKind::Relative32 | RelocationKind::Relative64 | RelocationKind::Plt32 => {
                (self.address(symbol)?, place)
            }
            RelocationKind::GeneralDynamic => (self.entry(tables.addresses, tables.pair_of[&Some(symbol)]), place),
            RelocationKind::LocalDynamic => (self.entry(tables.addresses, tables.pair_of[&None]), place),
            _ if goes_through_table(kind) => (self.entry(tables.addresses, tables.address_of[&symbol]), place),
            _ => {
                return Err(Error::Unsupported(format!(
                    "a reference to `{}` that needs a fixed address",
                    self.name(symbol)
                )));
            }
        };
        let value = (target as i64).wrapping_add(addend).wrapping_sub(origin as i64);
        if [RelocationKind::Absolute64, RelocationKind::Relative64, RelocationKind::ModuleOffset64].contains(&kind) {
            memory.at(place)[..8].copy_from_slice(&value.to_le_bytes());
            return Ok(());
        }
        let too_far = |_| Error::Unsupported(format!("a reference to `{}` that has only 32 bits", self.name(symbol)));
        memory.at(place)[..4].copy_from_slice(&i32::try_from(value).map_err(too_far)?.to_le_bytes());
        Ok(())
    }
}
