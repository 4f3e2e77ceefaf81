//! What a call says about its callee, beyond the model. The target may say less than the source, but no more, and must
//! pass each value in the same way.

use phinery_ir::{Attr, AttrMask, Attrs, Captures, Payload};

use super::{Described, known};
use crate::encode::signature::Passing;

/// What a call says about a pointer argument.
const OF_ARGUMENT: AttrMask = AttrMask::of(&[
    Attr::Captures,
    Attr::ReadOnly,
    Attr::ReadNone,
    Attr::WriteOnly,
    Attr::NoFree,
    Attr::NoAlias,
    Attr::Writable,
    Attr::DeadOnReturn,
    Attr::DeadOnUnwind,
    Attr::Returned,
    Attr::AllocAlign,
    Attr::AllocPtr,
]);

/// What it says about the callee as a whole.
const OF_FUNCTION: AttrMask = AttrMask::of(&[
    Attr::NoFree,
    Attr::NoSync,
    Attr::Speculatable,
    Attr::MustProgress,
    Attr::NoCallback,
    Attr::NoRecurse,
    Attr::NoCreateUndefOrPoison,
    Attr::Builtin,
]);

#[derive(Clone, Default)]
pub struct Claims {
    function: AttrMask,
    /// The payloads of `allockind` and `allocsize`.
    allocation: [Option<u64>; 2],
    result: Passing,
    is_result_unaliased: bool,
    arguments: Vec<ArgumentClaims>,
}

#[derive(Clone)]
struct ArgumentClaims {
    attributes: AttrMask,
    passing: Passing,
    /// What the callee may keep of it.
    captures: Captures,
    /// The ranges of bytes that the callee writes before it reads them.
    initialized: Vec<(i64, i64)>,
}

impl Claims {
    pub(super) fn of(described: Described, arguments: usize) -> Self {
        let payload = |attr| described.function().iter().find_map(|attrs| attrs.int(attr));
        Self {
            function: known(described.function()).intersection(OF_FUNCTION),
            allocation: [Attr::AllocKind, Attr::AllocSize].map(payload),
            result: Passing::of(&described.result()),
            is_result_unaliased: known(described.result()).contains(Attr::NoAlias),
            arguments: (0..arguments).map(|index| ArgumentClaims::of(described.param(index))).collect(),
        }
    }

    pub fn go_beyond(&self, source: &Self) -> bool {
        !self.function.difference(source.function).is_empty()
            || self.allocation.iter().zip(&source.allocation).any(|(new, old)| new.is_some() && new != old)
            || self.result != source.result
            || self.is_result_unaliased && !source.is_result_unaliased
            || self.arguments.iter().zip(&source.arguments).any(|(new, old)| new.go_beyond(old))
    }
}

impl ArgumentClaims {
    fn of(attrs: [&Attrs; 2]) -> Self {
        let [site, callee] = attrs.map(Attrs::captures);
        let mut initialized = Vec::new();
        for attrs in attrs {
            if let Some(Payload::Intervals(ranges)) = attrs.payload(Attr::Initializes) {
                initialized.extend_from_slice(ranges);
            }
        }
        Self {
            attributes: known(attrs).intersection(OF_ARGUMENT),
            passing: Passing::of(&attrs),
            captures: Captures { ret: site.ret & callee.ret, other: site.other & callee.other },
            initialized,
        }
    }

    fn go_beyond(&self, source: &Self) -> bool {
        let keeps_as_much =
            self.captures.ret.contains(source.captures.ret) && self.captures.other.contains(source.captures.other);
        let was_initialized =
            |&(start, end): &(i64, i64)| source.initialized.iter().any(|&(from, to)| from <= start && end <= to);
        !self.attributes.difference(source.attributes).is_empty()
            || self.passing != source.passing
            || !keeps_as_much
            || !self.initialized.iter().all(was_initialized)
    }
}
