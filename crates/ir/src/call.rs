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
    pub const GHC: Self = Self(10);
    pub const HIPE: Self = Self(11);
    pub const PRESERVE_MOST: Self = Self(14);
    pub const PRESERVE_ALL: Self = Self(15);
    pub const TAIL: Self = Self(18);
    pub const SWIFT_TAIL: Self = Self(20);
    pub const PRESERVE_NONE: Self = Self(21);
    pub const PTX_KERNEL: Self = Self(71);
    pub const PTX_DEVICE: Self = Self(72);
    pub const SPIR_KERNEL: Self = Self(76);
    pub const INTEL_OCL_BI: Self = Self(77);
    pub const X86_64_SYSV: Self = Self(78);
    pub const X86_INTERRUPT: Self = Self(83);
    pub const AMDGPU_VS: Self = Self(87);
    pub const AMDGPU_GS: Self = Self(88);
    pub const AMDGPU_PS: Self = Self(89);
    pub const AMDGPU_CS: Self = Self(90);
    pub const AMDGPU_KERNEL: Self = Self(91);
    pub const AMDGPU_HS: Self = Self(93);
    pub const AMDGPU_LS: Self = Self(95);
    pub const AMDGPU_ES: Self = Self(96);
    pub const AMDGPU_CS_CHAIN: Self = Self(104);
    pub const AMDGPU_CS_CHAIN_PRESERVE: Self = Self(105);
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
