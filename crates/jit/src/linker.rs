//! Resolves an object's symbols, and applies its relocations.

use cranelift_entity::SecondaryMap;
use object::elf;
use phinery_codegen::model::{
    Binding, Object, Place, Relocation, RelocationKind, Section, SectionId, SectionKind, SymbolId, SymbolKind,
};
use rustc_hash::FxHashMap;

use crate::libraries::Libraries;
use crate::mapping::Writable;
use crate::per_thread::{self, Template};
use crate::{Definition, Error};

pub type Symbols = FxHashMap<Vec<u8>, Definition>;
pub type Exports = Vec<(Vec<u8>, Definition)>;

/// The entries that the object's references go through.
pub struct Tables {
    addresses: SectionId,
    stubs: SectionId,
    /// By symbol, the offset of its address.
    address_of: FxHashMap<SymbolId, u64>,
    /// The same for its argument for `__tls_get_addr`. `None` stands for the start of this object's variables.
    pair_of: FxHashMap<Option<SymbolId>, u64>,
    /// The same for the stub that jumps to it.
    stub_of: FxHashMap<SymbolId, u64>,
}

impl Tables {
    pub fn add_to(object: &mut Object) -> Self {
        let mut addresses = Section::new(".got", SectionKind::READ_ONLY);
        let mut stubs = Section::new(".plt", SectionKind::TEXT);
        let mut address_of = FxHashMap::default();
        let mut pair_of = FxHashMap::default();
        let mut stub_of = FxHashMap::default();
        let loaded = object.sections.values().filter(|section| section.kind.has(elf::SHF_ALLOC));
        for &Relocation { kind, symbol, .. } in loaded.flat_map(|section| &section.relocations) {
            // Whether a callee is within reach is not known until the object has its place.
            let needs_stub = kind == RelocationKind::Plt32 && object.symbols[symbol].local_place().is_none();
            if needs_stub {
                stub_of.entry(symbol).or_insert_with(|| stubs.reserve(8, 8));
            }
            if needs_stub || kind.goes_through_got() {
                address_of.entry(symbol).or_insert_with(|| addresses.reserve(8, 8));
            }
            if kind == RelocationKind::GeneralDynamic || kind == RelocationKind::LocalDynamic {
                let variable = (kind == RelocationKind::GeneralDynamic).then_some(symbol);
                pair_of.entry(variable).or_insert_with(|| addresses.reserve(16, 8));
            }
        }
        let addresses = object.sections.push(addresses);
        let stubs = object.sections.push(stubs);
        Self { addresses, stubs, address_of, pair_of, stub_of }
    }
}

pub struct Linker<'a> {
    object: &'a Object,
    tables: Tables,
    template: &'a Template,
    definitions: SecondaryMap<SymbolId, Option<Definition>>,
}

impl<'a> Linker<'a> {
    pub fn new(object: &'a Object, tables: Tables, template: &'a Template) -> Self {
        Self { object, tables, template, definitions: SecondaryMap::new() }
    }

    /// Returns the definitions that later objects can use. One that is missing is an error only if something refers to it.
    pub fn resolve(&mut self, known: &Symbols, libraries: &Libraries) -> Result<Exports, Error> {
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

    /// The key of the template or the library, and the offset.
    fn pair(&self, symbol: SymbolId) -> Result<[usize; 2], Error> {
        match self.definition(symbol)? {
            Definition::PerThread { template, offset } => Ok([template, offset]),
            Definition::Address(address) => per_thread::pair_in_library(address)
                .ok_or_else(|| Error::Unsupported(format!("a thread-local use of the shared `{}`", self.name(symbol)))),
        }
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.object.symbols[symbol].name.escape_ascii().to_string()
    }

    fn entry(&self, table: SectionId, offset: u64) -> usize {
        (self.object.sections[table].address + offset) as usize
    }

    pub fn fill_tables(&self, memory: &mut Writable) -> Result<(), Error> {
        /// `jmp [rip + distance]`, before its distance.
        const JUMP_THROUGH: [u8; 2] = [0xff, 0x25];
        const STUB_LENGTH: usize = JUMP_THROUGH.len() + 4;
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
            let distance = (self.entry(*addresses, address_of[symbol]) - (stub + STUB_LENGTH)) as u32;
            memory.at(stub)[..STUB_LENGTH].copy_from_slice(&[&JUMP_THROUGH[..], &distance.to_le_bytes()].concat());
        }
        Ok(())
    }

    pub fn apply(&self, memory: &mut Writable, section: &Section, relocation: &Relocation) -> Result<(), Error> {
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
            _ if kind.goes_through_got() => (self.entry(tables.addresses, tables.address_of[&symbol]), place),
            _ => {
                return Err(Error::Unsupported(format!(
                    "a reference to `{}` that needs a fixed address",
                    self.name(symbol)
                )));
            }
        };
        let value = (target as i64).wrapping_add(addend).wrapping_sub(origin as i64);
        if kind.is_wide() {
            memory.at(place)[..8].copy_from_slice(&value.to_le_bytes());
            return Ok(());
        }
        let too_far = |_| Error::Unsupported(format!("a reference to `{}` that has only 32 bits", self.name(symbol)));
        memory.at(place)[..4].copy_from_slice(&i32::try_from(value).map_err(too_far)?.to_le_bytes());
        Ok(())
    }
}
