//! Decides which definition of each symbol prevails, as an ELF linker does.

use phinery_ir::{
    Align, ComdatKind, Const, Context, EntityRef, Global, GlobalId, GlobalKind, Linkage, Module, ThreadLocal,
    UnnamedAddr, Visibility,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::appending::have_like_elements;
use crate::{Conflict, Demand, Demands};

/// A greater one prevails, and among equals the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Declared,
    /// A copy of a definition that is elsewhere, lent for inlining.
    Borrowed,
    Weak,
    Common,
    Strong,
}

/// A name that modules share, and what they say of it together.
pub struct Symbol {
    pub module: usize,
    pub id: GlobalId,
    pub strength: Strength,
    linkage: Linkage,
    visibility: Visibility,
    unnamed_addr: UnnamedAddr,
    dso_local: bool,
    align: Option<Align>,
    is_constant: bool,
}

pub struct Resolution {
    pub symbols: Vec<Symbol>,
    /// By module and global. A local global has no symbol.
    pub symbol_of: Vec<Vec<Option<usize>>>,
    /// By module and comdat: has an earlier module a comdat of that name?
    pub is_discarded: Vec<Vec<bool>>,
    /// Whether the link is the last one, after which no comdat has a rival.
    pub is_final: bool,
}

/// The name in an object file. A leading `\01` asks that the rest of a name be left as it is, which on ELF all names are.
fn object_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(&[1]).unwrap_or(name)
}

impl Resolution {
    pub fn of(modules: &[Module], demands: Option<Demands<'_>>) -> Result<Self, Conflict> {
        let is_discarded = discarded_comdats(modules);
        let mut symbols: Vec<Symbol> = Vec::new();
        let mut by_name = FxHashMap::default();
        let mut symbol_of = Vec::new();
        for (index, module) in modules.iter().enumerate() {
            let mut own = vec![None; module.global_bound()];
            for &id in module.globals() {
                let global = module.global(id);
                if global.linkage.is_local() || module.name(id).is_empty() {
                    continue;
                }
                let is_dropped = comdat_of(module, id).is_some_and(|comdat| is_discarded[index][comdat]);
                let symbol = Symbol::new(index, id, global, is_dropped);
                let number = *by_name.entry(object_name(module.name(id))).or_insert(symbols.len());
                match symbols.get_mut(number) {
                    Some(known) => known.meet(symbol, modules)?,
                    None => symbols.push(symbol),
                }
                own[id.index()] = Some(number);
            }
            symbol_of.push(own);
        }
        if let Some(demands) = demands {
            symbols.iter_mut().for_each(|symbol| symbol.settle(&modules[symbol.module], demands));
        }
        Ok(Self { symbols, symbol_of, is_discarded, is_final: demands.is_some() })
    }
}

/// The constant that an expression starts from, such as the global to which it adds an offset.
pub fn base_of(cx: &Context, mut constant: Const) -> Const {
    while let [first, ..] = *cx.constant(constant).kind.parts() {
        constant = first;
    }
    constant
}

/// The global that an alias itself names.
fn aliasee(module: &Module, id: GlobalId) -> Option<GlobalId> {
    let GlobalKind::Alias(target) = module.global(id).kind else { return None };
    module.cx.constant(base_of(&module.cx, target)).kind.global()
}

/// The globals that an alias leads to, one through another. The verifier allows no circle of aliases.
pub fn aliasees(module: &Module, id: GlobalId) -> impl Iterator<Item = GlobalId> {
    std::iter::successors(aliasee(module, id), move |&alias| aliasee(module, alias))
}

/// The object that an alias leads to in the end, or any other global itself.
pub fn base_object(module: &Module, id: GlobalId) -> GlobalId {
    aliasees(module, id).last().unwrap_or(id)
}

fn comdat_of(module: &Module, id: GlobalId) -> Option<usize> {
    module.global(base_object(module, id)).comdat.map(|comdat| comdat.index())
}

fn discarded_comdats(modules: &[Module]) -> Vec<Vec<bool>> {
    let mut seen = FxHashSet::default();
    let mut discarded = Vec::new();
    for module in modules {
        let mut own = vec![false; module.comdats.len()];
        let mut is_used = vec![false; module.comdats.len()];
        module.globals().iter().filter_map(|&id| module.global(id).comdat).for_each(|id| is_used[id.index()] = true);
        for (id, comdat) in &module.comdats {
            let has_rivals = is_used[id.index()] && comdat.kind != ComdatKind::NoDeduplicate;
            own[id.index()] = has_rivals && !seen.insert(module.cx.text(comdat.name));
        }
        discarded.push(own);
    }
    discarded
}

impl Symbol {
    fn new(module: usize, id: GlobalId, global: &Global, is_dropped: bool) -> Self {
        let strength = match global.linkage {
            _ if is_dropped || global.is_declaration() => Strength::Declared,
            Linkage::AvailableExternally => Strength::Borrowed,
            Linkage::Common => Strength::Common,
            Linkage::External => Strength::Strong,
            // Appended lists have no rivals, so the first stands for all.
            _ => Strength::Weak,
        };
        Self {
            module,
            id,
            strength,
            linkage: if is_dropped { Linkage::External } else { global.linkage },
            visibility: global.visibility,
            unnamed_addr: global.unnamed_addr,
            dso_local: global.dso_local,
            align: global.align,
            is_constant: global.as_variable().is_some_and(|variable| variable.is_constant),
        }
    }

    fn size(&self, modules: &[Module]) -> Option<u64> {
        let module = &modules[self.module];
        module.cx.alloc_size(module.global(self.id).value_type)
    }

    /// Fails unless the two can be one symbol.
    fn check_agreement(&self, later: &Self, modules: &[Module]) -> Result<(), Conflict> {
        let first = &modules[self.module];
        let second = &modules[later.module];
        let name = first.name(self.id).escape_ascii();
        if self.strength == Strength::Strong && later.strength == Strength::Strong {
            return Err(Conflict::between(first, second, format!("both define `{name}`")));
        }
        let old = first.global(self.id);
        let new = second.global(later.id);
        let is_list = |global: &Global| global.linkage == Linkage::Appending;
        let is_per_thread = |global: &Global| global.thread_local != ThreadLocal::None;
        if old.address_space != new.address_space
            || is_list(old) != is_list(new)
            || is_per_thread(old) != is_per_thread(new)
        {
            return Err(Conflict::between(first, second, format!("disagree on what kind of thing `{name}` is")));
        }
        if is_list(old) && !have_like_elements(&first.cx, old.value_type, &second.cx, new.value_type) {
            return Err(Conflict::between(first, second, format!("append elements of different types to `{name}`")));
        }
        Ok(())
    }

    /// Takes in what a later module says of the same name.
    fn meet(&mut self, mut later: Self, modules: &[Module]) -> Result<(), Conflict> {
        self.check_agreement(&later, modules)?;
        let are_common = self.strength == Strength::Common && later.strength == Strength::Common;
        if later.strength > self.strength || are_common && later.size(modules) > self.size(modules) {
            std::mem::swap(self, &mut later);
        }
        let loser = later;
        if are_common {
            self.align = self.align.max(loser.align);
        }
        self.visibility = match (self.visibility, loser.visibility) {
            (Visibility::Hidden, _) | (_, Visibility::Hidden) => Visibility::Hidden,
            (Visibility::Default, other) | (other, _) => other,
        };
        // One module that compares the address makes it significant for all.
        if (loser.unnamed_addr as u8) < self.unnamed_addr as u8 {
            self.unnamed_addr = loser.unnamed_addr;
        }
        self.linkage = match (self.linkage, loser.linkage) {
            (Linkage::ExternWeak, Linkage::External) => Linkage::External,
            // A definition that must be emitted has been dropped for this one.
            (Linkage::LinkOnce, Linkage::Weak | Linkage::WeakOdr) => Linkage::Weak,
            (Linkage::LinkOnceOdr, Linkage::Weak | Linkage::WeakOdr) => Linkage::WeakOdr,
            (own, _) => own,
        };
        // Without a definition here, it is known to be local only if every module says so.
        self.dso_local &= loser.dso_local || self.strength > Strength::Borrowed;
        // What one module may only read, another may write.
        self.is_constant &= loser.is_constant || self.strength > Strength::Declared;
        Ok(())
    }

    /// Gives the global that prevails what all the modules say of it.
    pub fn apply_to(&self, global: &mut Global) {
        global.linkage = self.linkage;
        global.visibility = self.visibility;
        global.unnamed_addr = self.unnamed_addr;
        global.dso_local = self.dso_local;
        global.align = self.align;
        if let Some(variable) = global.as_variable_mut() {
            variable.is_constant &= self.is_constant;
        }
    }

    /// Gives a definition the linkage that the rest of the program allows.
    fn settle(&mut self, module: &Module, demands: Demands<'_>) {
        if self.strength <= Strength::Borrowed || self.linkage == Linkage::Appending {
            return;
        }
        let global = module.global(self.id);
        let demand = match demands(object_name(module.name(self.id))) {
            // A program may walk a section from its start to its end, and name nothing in it.
            Demand::None if global.section.is_some() => Demand::NeededWithin,
            demand => demand,
        };
        if demand == Demand::NeededWithin {
            self.visibility = Visibility::Hidden;
        }
        match (demand, self.linkage) {
            // The last link merges a common symbol with those of other objects.
            (_, Linkage::Common) => {}
            (Demand::None, _) => {
                self.linkage = Linkage::Internal;
                self.visibility = Visibility::Default;
            }
            (Demand::Needed | Demand::NeededWithin, Linkage::LinkOnce) => self.linkage = Linkage::Weak,
            (Demand::Needed | Demand::NeededWithin, Linkage::LinkOnceOdr) => self.linkage = Linkage::WeakOdr,
            (Demand::Needed | Demand::NeededWithin, _) => {}
            (Demand::DefinedElsewhere, linkage) if linkage.is_odr() && global.as_function().is_some() => {
                self.strength = Strength::Borrowed;
                self.linkage = Linkage::AvailableExternally;
            }
            (Demand::DefinedElsewhere, _) => {
                self.strength = Strength::Declared;
                self.linkage = Linkage::External;
            }
        }
    }
}
