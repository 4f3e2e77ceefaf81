//! Call sites: all that a call says besides its operands, interned because most calls say the same.

use cranelift_entity::entity_impl;

use crate::modifier::keyword_enum;
use crate::{AttrList, Context, Symbol, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallSite(u32);
entity_impl!(CallSite, "site");

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct CallingConvention(pub u16);

impl CallingConvention {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const COLD: Self = Self(9);
}

keyword_enum! {
    TailKind { None "", Tail "tail", MustTail "musttail", NoTail "notail", }
}

/// An operand bundle, which owns the next `len` operands after the arguments and the earlier bundles.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Bundle {
    pub tag: Symbol,
    pub len: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct CallSiteData {
    /// The function type, which need not be the callee's.
    pub signature: Type,
    pub attrs: AttrList,
    pub convention: CallingConvention,
    pub tail: TailKind,
    pub bundles: Box<[Bundle]>,
}

impl CallSiteData {
    pub fn plain(signature: Type) -> Self {
        let convention = CallingConvention::C;
        Self { signature, attrs: AttrList::EMPTY, convention, tail: TailKind::None, bundles: Box::default() }
    }

    pub fn bundle_operand_count(&self) -> usize {
        self.bundles.iter().map(|bundle| bundle.len as usize).sum()
    }

    /// The arguments among a call's operands, and the operands of its bundles. The callee comes before both.
    #[inline]
    pub fn split_operands<'a>(&self, operands: &'a [Value]) -> (&'a [Value], &'a [Value]) {
        operands[1..].split_at(operands.len() - 1 - self.bundle_operand_count())
    }
}

impl Context {
    pub fn intern_call_site(&self, site: CallSiteData) -> CallSite {
        CallSite(self.call_sites.intern(site))
    }

    #[inline]
    pub fn call_site(&self, site: CallSite) -> &CallSiteData {
        &self.call_sites[site.0]
    }
}
