//! The tables that all of a module's functions share. Every thread may add to them.

use cranelift_entity::entity_impl;

use crate::intern::{Interner, hash_of};
use crate::types::TypeStore;
use crate::{Attributes, CallSiteData, ConstData, DataLayout, MetadataStore, SyncScope};

/// An interned string of bytes. LLVM's names need not be UTF-8.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

impl Symbol {
    pub const EMPTY: Self = Self(0);
}

pub struct Context {
    symbols: Interner<Box<[u8]>>,
    sync_scopes: Interner<Symbol>,
    pub(crate) types: TypeStore,
    pub(crate) constants: Interner<ConstData>,
    pub(crate) call_sites: Interner<CallSiteData>,
    pub(crate) index_lists: Interner<Box<[u32]>>,
    pub attributes: Attributes,
    pub metadata: MetadataStore,
    pub layout: DataLayout,
}

impl Default for Context {
    fn default() -> Self {
        let cx = Self {
            symbols: Interner::default(),
            sync_scopes: Interner::default(),
            types: TypeStore::default(),
            constants: Interner::default(),
            call_sites: Interner::default(),
            index_lists: Interner::default(),
            attributes: Attributes::default(),
            metadata: MetadataStore::default(),
            layout: DataLayout::default(),
        };
        // In the order of their constants.
        cx.sync_scope(cx.symbol(""));
        cx.sync_scope(cx.symbol("singlethread"));
        cx
    }
}

impl Context {
    /// Makes what has been interned so far quicker to read, in the tables that are read the most.
    pub fn settle(&mut self) {
        self.types.settle();
        self.constants.settle();
        self.call_sites.settle();
        self.attributes.settle();
        self.metadata.settle();
    }

    pub fn symbol(&self, text: impl AsRef<[u8]>) -> Symbol {
        Symbol(self.symbols.intern_ref(text.as_ref()))
    }

    /// The symbol for this text, if anything in the module has used it.
    pub fn find_symbol(&self, text: impl AsRef<[u8]>) -> Option<Symbol> {
        let text = text.as_ref();
        self.symbols.find(hash_of(text), |known| **known == *text).map(Symbol)
    }

    #[inline]
    pub fn text(&self, symbol: Symbol) -> &[u8] {
        &self.symbols[symbol.0]
    }

    /// The scope with this name, unless the module already has as many scopes as LLVM can number.
    pub fn sync_scope(&self, name: Symbol) -> Option<SyncScope> {
        u8::try_from(self.sync_scopes.intern(name)).ok().map(SyncScope)
    }

    pub fn sync_scope_name(&self, scope: SyncScope) -> Symbol {
        self.sync_scopes[u32::from(scope.0)]
    }
}
