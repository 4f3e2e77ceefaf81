//! A module: its globals, and the context that they share.

use std::sync::{Mutex, PoisonError};

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::{
    Body, Comdat, ComdatId, Const, ConstKind, Context, Definition, Global, GlobalId, GlobalKind, Intrinsic, Linkage,
    Md, Symbol,
};

/// How the linker merges a module flag, by the language reference's numbers.
pub mod flag_behaviour {
    pub const ERROR: u128 = 1;
    pub const WARNING: u128 = 2;
    pub const REQUIRE: u128 = 3;
    pub const OVERRIDE: u128 = 4;
    pub const APPEND: u128 = 5;
    pub const APPEND_UNIQUE: u128 = 6;
    pub const MAX: u128 = 7;
    pub const MIN: u128 = 8;
}

#[derive(Clone, Debug)]
pub struct NamedMetadata {
    pub name: Symbol,
    pub operands: Vec<Md>,
}

/// Globals added while threads share the module. Their ids follow those of the others.
#[derive(Default)]
struct LateGlobals {
    globals: boxcar::Vec<Global>,
    by_name: Mutex<FxHashMap<Symbol, GlobalId>>,
}

#[derive(Default)]
pub struct Module {
    pub cx: Context,
    /// What LLVM prints as the `ModuleID`.
    pub identifier: Vec<u8>,
    pub source_filename: Option<Vec<u8>>,
    /// The text behind `cx.layout`.
    pub data_layout: String,
    pub triple: Vec<u8>,
    pub inline_asm: Vec<u8>,
    pub comdats: PrimaryMap<ComdatId, Comdat>,
    pub named_metadata: Vec<NamedMetadata>,
    /// Whether another library may replace a definition that is not `dso_local`: the `SemanticInterposition` flag.
    pub semantic_interposition: bool,
    globals: Vec<Global>,
    is_removed: Vec<bool>,
    order: Vec<GlobalId>,
    by_name: FxHashMap<Symbol, GlobalId>,
    late: LateGlobals,
}

impl Module {
    /// The globals in the order in which they were added. Writers group them by kind.
    pub fn globals(&self) -> &[GlobalId] {
        &self.order
    }

    /// Every global's index is below this, apart from those of `declare` before `settle`.
    pub fn global_bound(&self) -> usize {
        self.globals.len()
    }

    #[inline]
    pub fn global(&self, id: GlobalId) -> &Global {
        self.globals.get(id.index()).unwrap_or_else(|| &self.late.globals[id.index() - self.globals.len()])
    }

    /// A global to edit. Its name changes through `set_global` only.
    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        self.settle();
        &mut self.globals[id.index()]
    }

    pub fn name(&self, id: GlobalId) -> &[u8] {
        self.cx.text(self.global(id).name)
    }

    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<GlobalId> {
        self.find_symbol(self.cx.find_symbol(name)?)
    }

    pub fn find_symbol(&self, name: Symbol) -> Option<GlobalId> {
        self.by_name.get(&name).copied()
    }

    /// Was the global removed? Metadata may still name it, and the writers then put `null` there.
    pub fn is_removed(&self, id: GlobalId) -> bool {
        self.is_removed.get(id.index()).is_some_and(|&removed| removed)
    }

    pub fn body(&self, id: GlobalId) -> Option<&Body> {
        self.global(id).body()
    }

    /// The functions that have their bodies.
    pub fn bodies(&self) -> impl Iterator<Item = (GlobalId, &Body)> {
        self.order.iter().filter_map(|&id| Some((id, self.body(id)?)))
    }

    /// A global's address as a constant.
    pub fn address(&self, id: GlobalId) -> Const {
        self.cx.intern_const(self.global(id).pointer_type(), ConstKind::Global(id))
    }

    /// Adds a global whose name, if it has one, is new.
    pub fn add_global(&mut self, global: Global) -> GlobalId {
        self.settle();
        let id = GlobalId::new(self.globals.len());
        self.globals.push(global);
        self.is_removed.push(false);
        self.order.push(id);
        self.register(id);
        id
    }

    /// Puts `global` in the place of another.
    pub fn set_global(&mut self, id: GlobalId, global: Global) {
        let old = std::mem::replace(self.global_mut(id), global);
        self.by_name.remove(&old.name);
        self.register(id);
    }

    /// Removes the globals that `keep` refuses, which nothing that stays may use.
    pub fn retain_globals(&mut self, mut keep: impl FnMut(GlobalId, &Global) -> bool) {
        self.settle();
        self.order.retain(|&id| {
            let global = &mut self.globals[id.index()];
            let stays = keep(id, global);
            if !stays {
                self.by_name.remove(&global.name);
                self.is_removed[id.index()] = true;
                if let Some(function) = global.as_function_mut() {
                    function.definition = Definition::Declared;
                }
            }
            stays
        });
    }

    /// The global of this name, which `make` builds if there is none. Any thread may call it; the result must
    /// depend on the name alone.
    pub fn declare(&self, name: Symbol, make: impl FnOnce() -> Global) -> GlobalId {
        self.find_symbol(name).unwrap_or_else(|| {
            let mut late = self.late.by_name.lock().unwrap_or_else(PoisonError::into_inner);
            *late.entry(name).or_insert_with(|| {
                let mut global = make();
                recognize_intrinsic(&self.cx, &mut global);
                GlobalId::new(self.globals.len() + self.late.globals.push(global))
            })
        })
    }

    /// Lists the globals that `declare` added, by name, since the order of their ids is the threads' doing.
    #[inline]
    pub fn settle(&mut self) {
        if self.late.globals.is_empty() {
            return;
        }
        let late = std::mem::take(&mut self.late);
        let first = self.globals.len();
        let listed = self.order.len();
        self.globals.extend(late.globals);
        self.is_removed.resize(self.globals.len(), false);
        self.order.extend((first..self.globals.len()).map(GlobalId::new));
        self.order[listed..].sort_by_key(|id| self.cx.text(self.globals[id.index()].name));
        self.by_name.extend(late.by_name.into_inner().unwrap_or_else(PoisonError::into_inner));
    }

    /// Takes a body out, so that it can be edited while the module is shared. The function stays a definition.
    pub fn lend_body(&mut self, id: GlobalId) -> Option<Box<Body>> {
        let definition = &mut self.global_mut(id).as_function_mut()?.definition;
        match std::mem::replace(definition, Definition::Lent) {
            Definition::Present(body) => Some(body),
            other => {
                *definition = other;
                None
            }
        }
    }

    pub fn set_body(&mut self, id: GlobalId, body: Box<Body>) {
        self.global_mut(id).as_function_mut().expect("a function").definition = Definition::Present(body);
    }

    /// The operands of the named metadata `name`, if there is any.
    pub fn named_nodes(&self, name: &[u8]) -> &[Md] {
        self.named_metadata.iter().find(|list| self.cx.text(list.name) == name).map_or(&[], |list| &list.operands)
    }

    /// The value of a module flag.
    pub fn flag(&self, key: &[u8]) -> Option<Md> {
        // A flag is a behaviour, a key and a value.
        const KEY: usize = 1;
        const VALUE: usize = 2;
        let store = &self.cx.metadata;
        let has_key = |&&flag: &&Md| store.operand(flag, KEY).and_then(|name| store.as_string(name)) == Some(key);
        store.operand(*self.named_nodes(b"llvm.module.flags").iter().find(has_key)?, VALUE)
    }

    /// Notes what the module's flags mean for its definitions.
    pub fn read_flags(&mut self) {
        let flag = self.flag(b"SemanticInterposition").and_then(|value| self.cx.metadata.as_const(value));
        self.semantic_interposition = flag.is_some_and(|value| !self.cx.constant(value).kind.is_zero());
    }

    /// May the linker or the loader put in a definition that does something else?
    pub fn is_interposable(&self, id: GlobalId) -> bool {
        let global = self.global(id);
        global.linkage.is_interposable()
            || self.semantic_interposition && !global.dso_local && !global.linkage.is_local()
    }

    /// Metadata and debug records do not keep a global alive, so their constants may name one that is gone.
    pub fn names_removed_global(&self, constant: Const) -> bool {
        let kind = &self.cx.constant(constant).kind;
        kind.global().is_some_and(|id| self.is_removed(id))
            || kind.parts().iter().any(|&part| self.names_removed_global(part))
    }

    /// Is the definition here the very one that will run?
    pub fn has_exact_definition(&self, id: GlobalId) -> bool {
        let global = self.global(id);
        !global.is_declaration() && !global.linkage.is_odr() && !self.is_interposable(id)
    }

    /// What a variable holds when the program starts, if the module settles that.
    pub fn definitive_initializer(&self, id: GlobalId) -> Option<Const> {
        let global = self.global(id);
        let variable = global.as_variable()?;
        let is_open =
            variable.externally_initialized || global.linkage == Linkage::Appending || self.is_interposable(id);
        variable.initializer.filter(|_| !is_open)
    }

    fn register(&mut self, id: GlobalId) {
        let global = &mut self.globals[id.index()];
        recognize_intrinsic(&self.cx, global);
        if global.name != Symbol::EMPTY {
            self.by_name.insert(global.name, id);
        }
    }
}

fn recognize_intrinsic(cx: &Context, global: &mut Global) {
    if let GlobalKind::Function(function) = &mut global.kind {
        function.intrinsic = Intrinsic::of_name(cx.text(global.name));
    }
}
