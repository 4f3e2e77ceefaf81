//! The symbols of globals, by their linkage and visibility, and aliases.

use object::elf;
use phinery_ir::{self as ir, Const, EntityRef, GlobalId, GlobalKind, Linkage, Module, ThreadLocal, Visibility};

use super::{Binding, Linker, Place, SectionId, Symbol, SymbolId, SymbolKind};

/// The name of a global's symbol.
pub fn symbol_name(module: &Module, id: GlobalId) -> Vec<u8> {
    let name = module.name(id);
    let prefix = if module.global(id).linkage == Linkage::Private { ".L" } else { "" };
    match name {
        // This byte asks for the rest exactly as it stands.
        [1, rest @ ..] => rest.to_vec(),
        [] => format!("{prefix}__unnamed_{}", id.index()).into(),
        _ => [prefix.as_bytes(), name].concat(),
    }
}

/// Does this object get a definition of the global?
pub(super) fn is_defined_here(module: &Module, id: GlobalId) -> bool {
    let global = module.global(id);
    !global.is_declaration() && global.linkage != Linkage::AvailableExternally
}

/// A global's symbol, not yet defined.
pub(super) fn bare_symbol(module: &Module, id: GlobalId) -> Symbol {
    let global = module.global(id);
    let binding = match global.linkage {
        Linkage::Private => Binding::Temporary,
        Linkage::Internal => Binding::Local,
        Linkage::External | Linkage::AvailableExternally | Linkage::Common | Linkage::Appending => Binding::Global,
        _ => Binding::Weak,
    };
    let mut symbol = Symbol::new(symbol_name(module, id), binding, Place::Undefined);
    symbol.visibility = match global.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    if global.thread_local != ThreadLocal::None {
        symbol.kind = SymbolKind::ThreadLocal;
    }
    symbol
}

impl Linker<'_> {
    pub fn symbol_of(&mut self, id: GlobalId) -> SymbolId {
        if let Some(known) = self.symbols[id.index()] {
            return known;
        }
        let global = self.module.global(id);
        let mut symbol = bare_symbol(self.module, id);
        // A library's code reaches such a definition directly, which a linker allows only by way of its section.
        let is_exact = global.linkage == Linkage::External && global.comdat.is_none() && !global.is_declaration();
        symbol.binds_locally =
            self.unit.may_be_shared_library && global.dso_local && is_exact && global.visibility == Visibility::Default;
        let is_renamed = symbol.name != self.module.name(id);
        let known = is_renamed.then(|| self.named.get(&symbol.name).copied()).flatten();
        let name = is_renamed.then(|| symbol.name.clone());
        let symbol = match known {
            // Assembly has used it already, and could not find a global without a name.
            Some(known) if self.module.name(id).is_empty() => {
                self.object.symbols[known] = symbol;
                known
            }
            Some(known) => known,
            None => self.object.symbols.push(symbol),
        };
        self.named.extend(name.map(|name| (name, symbol)));
        *self.symbols[id.index()].insert(symbol)
    }

    /// The symbol of this name, which is a global's if there is one.
    pub fn symbol_named(&mut self, name: &[u8]) -> SymbolId {
        let spellings =
            [Some(name.to_vec()), Some([&[1], name].concat()), name.strip_prefix(b".L").map(<[u8]>::to_vec)];
        let mut globals = spellings.into_iter().flatten().filter_map(|spelling| self.module.find(spelling));
        if let Some(id) = globals.find(|&id| symbol_name(self.module, id) == name) {
            return self.symbol_of(id);
        }
        *self
            .named
            .entry(name.to_vec())
            .or_insert_with(|| self.object.symbols.push(Symbol::new(name, Binding::Global, Place::Undefined)))
    }

    pub fn label(&mut self, function: GlobalId, label: ir::Symbol) -> SymbolId {
        // A label whose block is gone has the address 1.
        *self
            .labels
            .entry((function, label))
            .or_insert_with(|| self.object.symbols.push(Symbol::new([], Binding::Temporary, Place::Absolute(1))))
    }

    pub fn define(&mut self, id: GlobalId, place: Place, size: u64, kind: SymbolKind) -> Result<(), String> {
        let symbol = self.symbol_of(id);
        let data = &mut self.object.symbols[symbol];
        data.define(place, size)?;
        if data.kind != SymbolKind::ThreadLocal {
            data.kind = kind;
        }
        Ok(())
    }

    /// An alias or an ifunc.
    pub fn add_alias(&mut self, id: GlobalId, target: Const) -> Result<(), String> {
        let global = self.module.global(id);
        if global.linkage == Linkage::AvailableExternally {
            return Ok(());
        }
        let (section, offset, aliasee) = self.final_place(target)?;
        let kind = match () {
            () if matches!(global.kind, GlobalKind::IFunc(_))
                || matches!(self.module.global(aliasee).kind, GlobalKind::IFunc(_)) =>
            {
                SymbolKind::Resolver
            }
            () if global.value_type.is_function() => SymbolKind::Function,
            () => SymbolKind::Data,
        };
        let aliasee = self.symbol_of(aliasee);
        let size = self.module.cx.alloc_size(global.value_type).unwrap_or(self.object.symbols[aliasee].size);
        self.define(id, Place::At(section, offset), size, kind)
    }

    /// Where a constant points, through any aliases, and the function, variable or ifunc that is there.
    fn final_place(&mut self, mut target: Const) -> Result<(SectionId, u64, GlobalId), String> {
        let mut total = 0;
        let mut named = None;
        loop {
            let (id, offset) = self.global_and_offset(target).ok_or("an alias of something other than a global")?;
            total += offset;
            let kind = &self.module.global(id).kind;
            let aliasee =
                if matches!(kind, GlobalKind::Alias(_)) { named.unwrap_or(id) } else { *named.get_or_insert(id) };
            if let GlobalKind::Alias(next) | GlobalKind::IFunc(next) = *kind {
                target = next;
                continue;
            }
            let symbol = self.symbol_of(id);
            let Place::At(section, start) = self.object.symbols[symbol].place else {
                return Err("an alias of what is not defined here".into());
            };
            return Ok((section, start.wrapping_add_signed(total), aliasee));
        }
    }
}
