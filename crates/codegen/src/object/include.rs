//! Takes in the object that some assembly has become. Its symbols join the module's by their names.

use cranelift_entity::SecondaryMap;
use object::elf;

use super::{Binding, Group, Linker, Object, Place, Relocation, Section, SectionId, Symbol, SymbolId, SymbolKind};
use crate::assembly::{Demand, LABEL_PREFIX, TEXT};

/// Where the code of a statement within a function is.
pub struct Host {
    pub section: SectionId,
    pub offset: u64,
    /// The offsets of the blocks that it may jump to.
    pub labels: Vec<u64>,
}

impl Host {
    /// Where the block is that a symbol stands for, if it is one of those of `asm goto`.
    fn label_named(&self, name: &[u8]) -> Option<(SectionId, u64)> {
        let number: usize = std::str::from_utf8(name.strip_prefix(LABEL_PREFIX.as_bytes())?).ok()?.parse().ok()?;
        Some((self.section, *self.labels.get(number)?))
    }
}

/// Adds what the assembly says of a symbol to the module's `own`. `place` is where its definition has ended up.
fn merge_symbol(own: &mut Symbol, symbol: &Symbol, place: Place) -> Result<(), String> {
    // Each statement is assembled alone, so one that defines a weak symbol only once does so each time.
    let is_repeated = own.place != Place::Undefined && own.binding == Binding::Weak && symbol.binding == Binding::Weak;
    if place != Place::Undefined && !is_repeated {
        own.define(place, symbol.size)?;
    }
    if place != Place::Undefined || symbol.binding == Binding::Weak {
        own.binding = symbol.binding;
    }
    if symbol.kind != SymbolKind::Unknown {
        own.kind = symbol.kind;
    }
    if symbol.visibility != elf::STV_DEFAULT {
        own.visibility = symbol.visibility;
    }
    Ok(())
}

impl Linker<'_> {
    pub fn include(&mut self, object: Object, host: Option<Host>) -> Result<(), String> {
        self.object.demands.extend_from_slice(&object.demands);
        let symbols = self.look_up_symbols(&object, host.as_ref());
        let symbol_of = |id: SymbolId| symbols[id].expect("every symbol has been looked up");

        let mut places = SecondaryMap::new();
        for (id, section) in &object.sections {
            let (target, offset) = match host.as_ref().filter(|_| id == TEXT) {
                Some(host) => (host.section, host.offset),
                None => {
                    // `?` asks for the group of the code around the statement.
                    let inherited = host
                        .as_ref()
                        .and_then(|host| self.object.sections[host.section].group)
                        .filter(|_| section.kind.has(elf::SHF_GROUP));
                    let group = section
                        .group
                        .map(|group| Group { signature: symbol_of(group.signature), ..group })
                        .or(inherited);
                    let kind = super::SectionKind {
                        flags: elf::SectionFlags(section.kind.flags.0 & !elf::SHF_GROUP.0),
                        ..section.kind
                    };
                    // A section has one companion at most, so one that has any is not joined to its namesakes.
                    let target = match section.companion {
                        Some(_) => self.object.sections.push(Section::new(section.name.clone(), kind)),
                        None => self.section(section.name.clone(), kind, group),
                    };
                    let host = &mut self.object.sections[target];
                    let offset = host.reserve(section.size(), section.align);
                    host.data.iter_mut().skip(offset as usize).zip(&section.data).for_each(|(byte, own)| *byte = *own);
                    host.group = group;
                    host.companion = section.companion.map(symbol_of);
                    (target, offset)
                }
            };
            places[id] = Some((target, offset));
            let moved = |relocation: &Relocation| Relocation {
                offset: offset + relocation.offset,
                symbol: symbol_of(relocation.symbol),
                ..*relocation
            };
            self.object.sections[target].relocations.extend(section.relocations.iter().map(moved));
        }

        for (id, symbol) in &object.symbols {
            let place = match symbol.place {
                Place::At(section, offset) => {
                    places[section].map_or(Place::Undefined, |(section, start)| Place::At(section, start + offset))
                }
                other => other,
            };
            merge_symbol(&mut self.object.symbols[symbol_of(id)], symbol, place)?;
        }
        Ok(())
    }

    /// For each symbol of the assembly, the module's own.
    fn look_up_symbols(&mut self, object: &Object, host: Option<&Host>) -> SecondaryMap<SymbolId, Option<SymbolId>> {
        let mut symbols = SecondaryMap::new();
        for (id, symbol) in &object.symbols {
            symbols[id] = Some(match host.and_then(|host| host.label_named(&symbol.name)) {
                Some((section, offset)) => self.object.add_mark(section, offset),
                None if symbol.name.is_empty() => {
                    self.object.symbols.push(Symbol::new([], Binding::Temporary, Place::Undefined))
                }
                None => self.symbol_named(&symbol.name),
            });
        }
        symbols
    }

    /// Once every symbol has its place.
    pub fn meet_demands(&mut self) -> Result<(), String> {
        let mut demands = std::mem::take(&mut self.object.demands);
        // An alias is local until `.globl` says otherwise, and a version copies the binding that results.
        demands.sort_by_key(|demand| match demand {
            Demand::Alias { .. } => 0,
            Demand::Global(_) | Demand::Weak(_) => 1,
            Demand::Version { .. } => 2,
        });
        for demand in demands {
            let (Demand::Global(target)
            | Demand::Weak(target)
            | Demand::Alias { target, .. }
            | Demand::Version { target, .. }) = &demand;
            let id = self.symbol_named(target.as_bytes());
            let Symbol { place, size, kind, binding, visibility, .. } = self.object.symbols[id];
            match &demand {
                Demand::Global(_) if binding == Binding::Weak => {}
                Demand::Global(_) => {
                    self.object.symbols[id].binding = Binding::Global;
                    // One that nothing here uses still takes a member from an archive, as `<iostream>` has it do.
                    self.object.wanted.push(id);
                }
                Demand::Weak(_) => self.object.symbols[id].binding = Binding::Weak,
                Demand::Version { name, .. } if place == Place::Undefined => {
                    self.object.symbols[id].name = name.replace("@@@", "@").into()
                }
                Demand::Version { name, .. } => {
                    self.object.symbols.push(Symbol {
                        size,
                        kind,
                        visibility,
                        ..Symbol::new(name.replace("@@@", "@@"), binding, place)
                    });
                }
                Demand::Alias { name, .. } => {
                    let alias = self.symbol_named(name.as_bytes());
                    let alias = &mut self.object.symbols[alias];
                    if place == Place::Undefined || alias.place != Place::Undefined {
                        return Err(format!("`.set {name}, {target}` in assembly"));
                    }
                    alias.place = place;
                    alias.size = size;
                    alias.kind = kind;
                    if alias.binding != Binding::Weak {
                        alias.binding = Binding::Local;
                    }
                }
            }
        }
        Ok(())
    }
}
