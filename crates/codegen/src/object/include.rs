//! Takes in the object that some assembly has become. Its symbols join the module's by their names.

use cranelift_entity::SecondaryMap;
use object::elf;

use super::{Binding, Group, Linker, Object, Place, Relocation, SectionId, Symbol, SymbolId, SymbolKind};
use crate::assembly::{Demand, LABEL_PREFIX, TEXT};

/// Where the code of a statement within a function is.
pub struct Host {
    pub section: SectionId,
    pub offset: u64,
    /// The offsets of the blocks that it may jump to.
    pub labels: Vec<u64>,
}

impl Linker<'_> {
    pub fn include(&mut self, object: Object, host: Option<Host>) -> Result<(), String> {
        self.object.demands.extend_from_slice(&object.demands);
        let mut symbols: SecondaryMap<SymbolId, Option<SymbolId>> = SecondaryMap::new();
        for (id, symbol) in &object.symbols {
            let label = symbol
                .name
                .strip_prefix(LABEL_PREFIX.as_bytes())
                .and_then(|number| std::str::from_utf8(number).ok()?.parse::<usize>().ok());
            symbols[id] = Some(
                match label
                    .zip(host.as_ref())
                    .and_then(|(number, host)| Some((host.section, *host.labels.get(number)?)))
                {
                    Some((section, offset)) => self.object.add_mark(section, offset),
                    None if symbol.name.is_empty() => {
                        self.object.symbols.push(Symbol::new([], Binding::Temporary, Place::Undefined))
                    }
                    None => self.symbol_named(&symbol.name),
                },
            );
        }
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
                    let target = self.section(section.name.clone(), kind, group);
                    let host = &mut self.object.sections[target];
                    let offset = host.reserve(section.size(), section.align);
                    host.data.iter_mut().skip(offset as usize).zip(&section.data).for_each(|(byte, own)| *byte = *own);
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
            let own = &mut self.object.symbols[symbol_of(id)];
            let place = match symbol.place {
                Place::At(section, offset) => {
                    places[section].map_or(Place::Undefined, |(section, start)| Place::At(section, start + offset))
                }
                other => other,
            };
            // Each statement is assembled alone, so one that defines a weak symbol only once does so each time.
            let is_repeated =
                own.place != Place::Undefined && own.binding == Binding::Weak && symbol.binding == Binding::Weak;
            if place != Place::Undefined && !is_repeated {
                if std::mem::replace(&mut own.place, place) != Place::Undefined {
                    return Err(format!("a second definition of the symbol `{}`", own.name.escape_ascii()));
                }
                own.size = symbol.size;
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
        }
        Ok(())
    }

    /// Once every symbol has its place.
    pub fn meet_demands(&mut self) -> Result<(), String> {
        let mut demands = std::mem::take(&mut self.object.demands);
        demands.sort_by_key(|demand| match demand {
            Demand::Alias { .. } => 0,
            Demand::Global(_) => 1,
            Demand::Version { .. } => 2,
        });
        for demand in demands {
            let (Demand::Global(target) | Demand::Alias { target, .. } | Demand::Version { target, .. }) = &demand;
            let id = self.symbol_named(target.as_bytes());
            let Symbol { place, size, kind, binding, visibility, .. } = self.object.symbols[id];
            match &demand {
                Demand::Global(_) if binding == Binding::Weak => {}
                Demand::Global(_) => self.object.symbols[id].binding = Binding::Global,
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
                    (alias.place, alias.size, alias.kind) = (place, size, kind);
                    if alias.binding != Binding::Weak {
                        alias.binding = Binding::Local;
                    }
                }
            }
        }
        Ok(())
    }
}
