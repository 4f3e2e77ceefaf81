//! Gives the globals that stay their names and ids in the merged module, and then their contents.

use phinery_ir::{
    Comdat, ComdatId, ComdatKind, Const, DllStorage, EntityRef, Function, Global, GlobalId, GlobalKind, Linkage,
    Module, Type, TypeKind, Variable, Visibility,
};
use rustc_hash::FxHashMap;

use crate::appending::AppendedList;
use crate::flags::NamedLists;
use crate::import::{Importer, Structs};
use crate::resolve::{Resolution, Strength, Symbol, aliasees, base_object};

pub struct Placement<'a> {
    resolution: &'a Resolution,
    /// By module and global: what a reference to it now means.
    ids: Vec<Vec<Option<GlobalId>>>,
    /// By module: for an object that has lost its name to a rival, the private copy which its aliases keep.
    copies: Vec<FxHashMap<GlobalId, GlobalId>>,
    lists: Vec<AppendedList>,
}

/// The field of an entry of `llvm.global_ctors` or `llvm.global_dtors` that names the variable which it belongs to.
const CONSTRUCTOR_OWNER: u64 = 2;

/// Adds a global that stands in until its module is imported. A local one gets a number if its name is taken.
fn reserve(merged: &mut Module, name: &[u8], address_space: u32, clashes: &mut usize) -> GlobalId {
    let mut unique = name.to_vec();
    while !name.is_empty() && merged.find(&unique).is_some() {
        *clashes += 1;
        unique = [name, format!(".{clashes}").as_bytes()].concat();
    }
    let global = Global::new(merged.cx.symbol(unique), Type::I8, GlobalKind::Variable(Variable::default()));
    merged.add_global(Global { address_space, ..global })
}

/// Puts `global` in the place that was reserved for it, under the name that it was given there.
fn fill_in(merged: &mut Module, id: GlobalId, mut global: Global) {
    global.name = merged.global(id).name;
    global.dso_local |= global.is_implicitly_dso_local();
    if global.linkage.is_local() {
        global.dll_storage = DllStorage::None;
    }
    merged.set_global(id, global);
}

impl<'a> Placement<'a> {
    pub fn new(merged: &mut Module, modules: &[Module], resolution: &'a Resolution) -> Self {
        let mut clashes = 0;
        let mut reserve =
            |module: &Module, id| reserve(merged, module.name(id), module.global(id).address_space, &mut clashes);
        // These come first, since their names must not change.
        let shared: Vec<GlobalId> =
            resolution.symbols.iter().map(|symbol| reserve(&modules[symbol.module], symbol.id)).collect();
        let mut placement = Self { resolution, ids: Vec::new(), copies: Vec::new(), lists: Vec::new() };
        for (index, module) in modules.iter().enumerate() {
            let mut ids = vec![None; module.global_bound()];
            let mut copies = FxHashMap::default();
            for &id in module.globals() {
                let symbol = resolution.symbol_of[index][id.index()];
                ids[id.index()] = Some(symbol.map_or_else(|| reserve(module, id), |symbol| shared[symbol]));
                if placement.keeps_definition(index, id) {
                    for loser in aliasees(module, id).filter(|&target| !placement.keeps_definition(index, target)) {
                        copies.entry(loser).or_insert_with(|| reserve(module, loser));
                    }
                }
            }
            placement.ids.push(ids);
            placement.copies.push(copies);
        }
        placement
    }

    fn symbol(&self, index: usize, id: GlobalId) -> Option<&'a Symbol> {
        self.resolution.symbol_of[index][id.index()].map(|symbol| &self.resolution.symbols[symbol])
    }

    /// Is the global `id` of module `index` local, or the definition that prevails?
    fn keeps_definition(&self, index: usize, id: GlobalId) -> bool {
        let prevails =
            |symbol: &Symbol| symbol.module == index && symbol.id == id && symbol.strength > Strength::Borrowed;
        self.symbol(index, id).is_none_or(prevails)
    }

    /// Fills in the globals that module `index` supplies.
    pub fn import(
        &mut self,
        merged: &mut Module,
        index: usize,
        module: &Module,
        structs: &mut Structs,
        named: &mut NamedLists,
    ) {
        let comdats = self.import_comdats(merged, index, module);
        let ids = std::mem::take(&mut self.ids[index]);
        let copies = std::mem::take(&mut self.copies[index]);
        let mut importer = Importer::new(module, merged, &ids, &copies, structs);
        let mut imported = Vec::new();
        for &id in module.globals() {
            let new = ids[id.index()].expect("it was placed");
            let symbol = self.symbol(index, id);
            if module.global(id).linkage == Linkage::Appending {
                self.append(&mut importer, index, module, id, new);
            }
            if let Some(&copy) = copies.get(&id) {
                let mut global = importer.global(module.global(id));
                global.linkage = Linkage::Private;
                global.visibility = Visibility::Default;
                imported.push((copy, global));
            }
            if symbol.is_some_and(|symbol| symbol.module != index || symbol.id != id) {
                continue;
            }
            let is_dropped = symbol.is_some_and(|symbol| symbol.strength == Strength::Declared);
            let mut global = if is_dropped && !module.global(id).is_declaration() {
                declaration(&mut importer, module, id)
            } else {
                importer.global(module.global(id))
            };
            global.comdat = module.global(id).comdat.and_then(|comdat| comdats[comdat.index()]).filter(|_| !is_dropped);
            if let Some(symbol) = symbol {
                symbol.apply_to(&mut global);
            }
            imported.push((new, global));
        }
        named.add(&mut importer, module);
        importer.finish();
        imported.into_iter().for_each(|(id, global)| fill_in(merged, id, global));
    }

    /// After the last link no comdat has a rival, and without one each member can be dropped by itself.
    fn import_comdats(&self, merged: &mut Module, index: usize, module: &Module) -> Vec<Option<ComdatId>> {
        let import = |(id, comdat): (ComdatId, &Comdat)| {
            let is_kept = !self.resolution.is_final && !self.resolution.is_discarded[index][id.index()];
            let name = merged.cx.symbol(module.cx.text(comdat.name));
            // Any other kind of comdat has been discarded if its name came before.
            let may_be_known = comdat.kind == ComdatKind::NoDeduplicate;
            let known =
                may_be_known.then(|| merged.comdats.keys().find(|&id| merged.comdats[id].name == name)).flatten();
            is_kept.then(|| known.unwrap_or_else(|| merged.comdats.push(Comdat { name, ..*comdat })))
        };
        module.comdats.iter().map(import).collect()
    }

    fn append(&mut self, importer: &mut Importer<'_>, index: usize, module: &Module, id: GlobalId, new: GlobalId) {
        let cx = &module.cx;
        let global = module.global(id);
        let TypeKind::Array { element, len } = cx.type_kind(global.value_type) else { return };
        let is_of_constructors = matches!(module.name(id), b"llvm.global_ctors" | b"llvm.global_dtors");
        // A constructor that belongs to a variable goes with it, or the variable would be constructed twice.
        let stays = |&member: &Const| {
            let owner = cx.const_member(member, CONSTRUCTOR_OWNER).filter(|_| is_of_constructors);
            owner.and_then(|owner| cx.constant(owner).kind.global()).is_none_or(|id| self.keeps_definition(index, id))
        };
        let list = global.as_variable().and_then(|variable| variable.initializer);
        let members = (0..len).filter_map(|position| cx.const_member(list?, position)).filter(stays);
        let members: Vec<Const> = members.map(|member| importer.constant(member)).collect();
        match self.lists.iter_mut().find(|list| list.id == new) {
            Some(list) => list.members.extend(members),
            None => self.lists.push(AppendedList { id: new, element: importer.ty(element), members }),
        }
    }

    pub fn finish(self, merged: &mut Module) {
        self.lists.into_iter().for_each(|list| list.finish(merged));
    }
}

/// What is left of a definition that has lost to one outside the modules.
fn declaration(importer: &mut Importer<'_>, module: &Module, id: GlobalId) -> Global {
    let old = module.global(id);
    let kind = if old.value_type.is_function() {
        let convention = module.global(base_object(module, id)).as_function().map(|function| function.convention);
        let convention = convention.unwrap_or_default();
        GlobalKind::Function(Function { convention, ..Function::default() })
    } else {
        GlobalKind::Variable(Variable::default())
    };
    let global = Global::new(phinery_ir::Symbol::EMPTY, importer.ty(old.value_type), kind);
    Global { address_space: old.address_space, thread_local: old.thread_local, ..global }
}
