//! Metadata attached to instructions and globals, by kind.
//!
//! Many instructions have the same attachments, so each list is interned and an instruction holds only its id.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Md, MetadataStore};

/// The name under which a node is attached, such as `!tbaa`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MdKind(u32);

macro_rules! fixed_kinds {
    ($($kind:ident $name:literal $id:literal;)*) => {
        impl MdKind {
            $(pub const $kind: Self = Self($id);)*
            const FIXED: &[&str] = &[$($name),*];
        }
    };
}

fixed_kinds! {
    DBG "dbg" 0;
    TBAA "tbaa" 1;
    PROF "prof" 2;
    FPMATH "fpmath" 3;
    RANGE "range" 4;
    TBAA_STRUCT "tbaa.struct" 5;
    INVARIANT_LOAD "invariant.load" 6;
    ALIAS_SCOPE "alias.scope" 7;
    NOALIAS "noalias" 8;
    NONTEMPORAL "nontemporal" 9;
    MEM_PARALLEL_LOOP_ACCESS "llvm.mem.parallel_loop_access" 10;
    NONNULL "nonnull" 11;
    DEREFERENCEABLE "dereferenceable" 12;
    DEREFERENCEABLE_OR_NULL "dereferenceable_or_null" 13;
    MAKE_IMPLICIT "make.implicit" 14;
    UNPREDICTABLE "unpredictable" 15;
    INVARIANT_GROUP "invariant.group" 16;
    ALIGN "align" 17;
    LOOP "llvm.loop" 18;
    TYPE "type" 19;
    SECTION_PREFIX "section_prefix" 20;
    ABSOLUTE_SYMBOL "absolute_symbol" 21;
    ASSOCIATED "associated" 22;
    CALLEES "callees" 23;
    IRR_LOOP "irr_loop" 24;
    ACCESS_GROUP "llvm.access.group" 25;
    CALLBACK "callback" 26;
    PRESERVE_ACCESS_INDEX "llvm.preserve.access.index" 27;
    VCALL_VISIBILITY "vcall_visibility" 28;
    NOUNDEF "noundef" 29;
    ANNOTATION "annotation" 30;
    NOSANITIZE "nosanitize" 31;
    FUNC_SANITIZE "func_sanitize" 32;
    EXCLUDE "exclude" 33;
    MEMPROF "memprof" 34;
    CALLSITE "callsite" 35;
    KCFI_TYPE "kcfi_type" 36;
    PCSECTIONS "pcsections" 37;
    DI_ASSIGN_ID "DIAssignID" 38;
    CORO_OUTSIDE_FRAME "coro.outside.frame" 39;
    MMRA "mmra" 40;
    NOALIAS_ADDRSPACE "noalias.addrspace" 41;
    CALLEE_TYPE "callee_type" 42;
    NOFREE "nofree" 43;
    CAPTURES "captures" 44;
    ALLOC_TOKEN "alloc_token" 45;
    IMPLICIT_REF "implicit.ref" 46;
}

impl MdKind {
    /// The kind named `name`, if LLVM gives it a fixed number.
    pub fn fixed(name: &[u8]) -> Option<Self> {
        Self::FIXED.iter().position(|fixed| fixed.as_bytes() == name).map(|id| Self(id as u32))
    }

    pub fn is_fixed(self) -> bool {
        (self.0 as usize) < Self::FIXED.len()
    }

    pub fn is_alias_scope(self) -> bool {
        matches!(self, Self::ALIAS_SCOPE | Self::NOALIAS)
    }
}

/// The kinds that a module brings itself.
#[derive(Default)]
pub(super) struct CustomKinds {
    kinds: boxcar::Vec<CustomKind>,
    by_name: Mutex<FxHashMap<Box<[u8]>, usize>>,
}

struct CustomKind {
    name: Box<[u8]>,
    first_seen: AtomicUsize,
}

/// An interned list of attachments, sorted by kind. Only a global may have several of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attachments(u32);

impl Attachments {
    pub const EMPTY: Self = Self(0);

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// A dense index, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

type List = SmallVec<[(MdKind, Md); 8]>;

impl MetadataStore {
    /// The kind named `name`. Custom kinds are written in the order of the least `position` that each was given, which
    /// does not depend on which thread asked first.
    pub fn kind(&self, name: &[u8], position: usize) -> MdKind {
        MdKind::fixed(name).unwrap_or_else(|| {
            let CustomKinds { kinds, by_name } = &self.custom_kinds;
            let mut by_name = by_name.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let add = || kinds.push(CustomKind { name: name.into(), first_seen: AtomicUsize::new(position) });
            let index = *by_name.entry(name.into()).or_insert_with(add);
            kinds[index].first_seen.fetch_min(position, Ordering::Relaxed);
            MdKind((MdKind::FIXED.len() + index) as u32)
        })
    }

    fn custom_kind(&self, kind: MdKind) -> Option<&CustomKind> {
        self.custom_kinds.kinds.get((kind.0 as usize).checked_sub(MdKind::FIXED.len())?)
    }

    pub fn kind_name(&self, kind: MdKind) -> &[u8] {
        self.custom_kind(kind).map_or_else(|| MdKind::FIXED[kind.0 as usize].as_bytes(), |custom| &custom.name)
    }

    /// The attachments in the order in which to write them.
    pub fn in_written_order(&self, attachments: &[(MdKind, Md)]) -> SmallVec<[(MdKind, Md); 8]> {
        let mut list = List::from_slice(attachments);
        list.sort_by_key(|&(kind, _)| match self.custom_kind(kind) {
            Some(custom) => (u32::MAX, custom.first_seen.load(Ordering::Relaxed), &*custom.name),
            None => (kind.0, 0, &[][..]),
        });
        list
    }

    /// Interns a list given in any order.
    pub fn attachments(&self, list: &[(MdKind, Md)]) -> Attachments {
        if list.is_empty() {
            return Attachments::EMPTY;
        }
        if list.iter().any(|&(kind, _)| kind.is_alias_scope()) {
            self.has_alias_scopes.store(true, Ordering::Relaxed);
        }
        if !self.may_have_type_tags() && list.iter().any(|&(kind, _)| kind == MdKind::TBAA) {
            self.has_type_tags.store(true, Ordering::Relaxed);
        }
        let mut sorted = List::from_slice(list);
        sorted.sort_by_key(|&(kind, _)| kind);
        Attachments(self.attachments.intern_ref(&sorted[..]) + 1)
    }

    /// Most modules have none, and then no instruction need be looked at for one.
    #[inline]
    pub fn may_have_alias_scopes(&self) -> bool {
        self.has_alias_scopes.load(Ordering::Relaxed)
    }

    /// Without any, as in Rust, memory has no type that a store could change.
    #[inline]
    pub fn may_have_type_tags(&self) -> bool {
        self.has_type_tags.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn attached(&self, attachments: Attachments) -> &[(MdKind, Md)] {
        attachments.0.checked_sub(1).map_or(&[], |index| &self.attachments[index])
    }

    /// The node attached as `kind`.
    #[inline]
    pub fn attachment(&self, attachments: Attachments, kind: MdKind) -> Option<Md> {
        if attachments == Attachments::EMPTY {
            return None;
        }
        self.attached(attachments).iter().find(|&&(other, _)| other == kind).map(|&(_, node)| node)
    }

    /// The list with `node` as its only attachment of `kind`.
    pub fn with(&self, attachments: Attachments, kind: MdKind, node: Md) -> Attachments {
        let others = self.attached(attachments).iter().copied().filter(|&(other, _)| other != kind);
        self.attachments(&others.chain([(kind, node)]).collect::<List>())
    }

    pub fn without(&self, attachments: Attachments, kind: MdKind) -> Attachments {
        self.filter(attachments, |other, _| other != kind)
    }

    pub fn filter(&self, attachments: Attachments, mut keep: impl FnMut(MdKind, Md) -> bool) -> Attachments {
        self.filter_map(attachments, |kind, node| keep(kind, node).then_some(node))
    }

    /// Replaces or drops each attachment. It takes no lock if nothing changes.
    #[inline]
    pub fn filter_map(&self, attachments: Attachments, mut map: impl FnMut(MdKind, Md) -> Option<Md>) -> Attachments {
        if attachments == Attachments::EMPTY {
            return attachments;
        }
        let old = self.attached(attachments);
        let new: List = old.iter().filter_map(|&(kind, node)| Some((kind, map(kind, node)?))).collect();
        if new[..] == *old { attachments } else { self.attachments(&new) }
    }

    /// The attachments that both lists have.
    pub fn common(&self, a: Attachments, b: Attachments) -> Attachments {
        if a == b { a } else { self.filter(a, |kind, node| self.attached(b).contains(&(kind, node))) }
    }
}
