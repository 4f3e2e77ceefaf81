//! Copies things from one module's context into another's. Each is translated once, and remembered by its old id.

mod body;
mod constants;
mod metadata;
mod types;

use phinery_ir::{
    Attachments, AttrList, AttrPlace, AttrSet, CallSite, CallSiteData, Const, Context, Definition, EntityRef, Function,
    Global, GlobalId, GlobalKind, Md, MdOperand, Module, NodeMap, Payload, Symbol, Type, Variable,
};
use rustc_hash::FxHashMap;

pub use self::types::Structs;

pub struct Importer<'a> {
    from: &'a Context,
    to: &'a Context,
    /// By old global. One that was removed has none.
    ids: &'a [Option<GlobalId>],
    /// For an object that has lost its name to a rival, the private copy which its aliases keep.
    copies: &'a FxHashMap<GlobalId, GlobalId>,
    structs: &'a mut Structs,
    types: FxHashMap<Type, Type>,
    constants: FxHashMap<Const, Const>,
    attribute_sets: FxHashMap<AttrSet, AttrSet>,
    call_sites: FxHashMap<CallSite, CallSite>,
    attachments: FxHashMap<Attachments, Attachments>,
    nodes: NodeMap<MdOperand>,
    is_open: NodeMap<bool>,
    /// The reserved nodes, which have their new ids, but not yet their operands.
    undefined: Vec<Md>,
}

impl<'a> Importer<'a> {
    pub fn new(
        from: &'a Module,
        to: &'a Module,
        ids: &'a [Option<GlobalId>],
        copies: &'a FxHashMap<GlobalId, GlobalId>,
        structs: &'a mut Structs,
    ) -> Self {
        Self {
            from: &from.cx,
            to: &to.cx,
            ids,
            copies,
            structs,
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            attribute_sets: FxHashMap::default(),
            call_sites: FxHashMap::default(),
            attachments: FxHashMap::default(),
            nodes: NodeMap::default(),
            is_open: NodeMap::default(),
            undefined: Vec::new(),
        }
    }

    pub fn symbol(&self, symbol: Symbol) -> Symbol {
        self.to.symbol(self.from.text(symbol))
    }

    fn id(&self, id: GlobalId) -> Option<GlobalId> {
        self.ids[id.index()]
    }

    /// The copy has no name and no comdat.
    pub fn global(&mut self, old: &Global) -> Global {
        let kind = match &old.kind {
            GlobalKind::Variable(variable) => GlobalKind::Variable(Variable {
                initializer: variable.initializer.map(|value| self.constant(value)),
                attrs: self.attribute_set(variable.attrs),
                ..*variable
            }),
            GlobalKind::Function(function) => GlobalKind::Function(Function {
                attrs: self.attribute_list(function.attrs),
                gc: function.gc.map(|name| self.symbol(name)),
                personality: function.personality.map(|value| self.constant(value)),
                prefix: function.prefix.map(|value| self.constant(value)),
                prologue: function.prologue.map(|value| self.constant(value)),
                definition: old.body().map_or(Definition::Declared, |body| Definition::Present(self.body(body).into())),
                ..*function
            }),
            GlobalKind::Alias(target) => GlobalKind::Alias(self.aliasee(*target)),
            GlobalKind::IFunc(resolver) => GlobalKind::IFunc(self.constant(*resolver)),
        };
        Global {
            name: Symbol::EMPTY,
            value_type: self.ty(old.value_type),
            section: old.section.map(|name| self.symbol(name)),
            partition: old.partition.map(|name| self.symbol(name)),
            comdat: None,
            attachments: self.attached(&old.attachments),
            kind,
            ..*old
        }
    }

    fn attribute_set(&mut self, set: AttrSet) -> AttrSet {
        if let Some(&known) = self.attribute_sets.get(&set) {
            return known;
        }
        let old = self.from.attributes.get(set);
        let mut attrs = old.clone();
        for (attr, ty) in old.known().iter().filter_map(|attr| Some((attr, old.ty(attr)?))) {
            attrs.set(attr, Payload::Type(self.ty(ty)));
        }
        *self.attribute_sets.entry(set).or_insert(self.to.attributes.intern(attrs))
    }

    fn attribute_list(&mut self, list: AttrList) -> AttrList {
        let old = &self.from.attributes;
        let function = self.attribute_set(old.set_at(list, AttrPlace::Function));
        let result = self.attribute_set(old.set_at(list, AttrPlace::Return));
        let params: Vec<AttrSet> = old.param_sets(list).iter().map(|&set| self.attribute_set(set)).collect();
        self.to.attributes.list(function, result, &params)
    }

    fn call_site(&mut self, site: CallSite) -> CallSite {
        if let Some(&known) = self.call_sites.get(&site) {
            return known;
        }
        let old = self.from.call_site(site);
        let mut bundles = old.bundles.clone();
        bundles.iter_mut().for_each(|bundle| bundle.tag = self.symbol(bundle.tag));
        let new =
            CallSiteData { signature: self.ty(old.signature), attrs: self.attribute_list(old.attrs), bundles, ..*old };
        *self.call_sites.entry(site).or_insert(self.to.intern_call_site(new))
    }
}
