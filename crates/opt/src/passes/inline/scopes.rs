//! Gives the accesses of an inlined callee alias scopes: one for each `noalias` parameter, and new names for its own.
//!
//! That is only for a call that runs at most once in its caller, since the promises hold for one run of the callee.

use phinery_analysis::Base;
use phinery_ir::{Attachments, Context, EntityRef, Inst, Md, Opcode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::callee::Callee;
use crate::owners::inlining::exclusions::{Exclusions, Parameters, Role, exclusive_parameters};
use crate::owners::metadata::scopes::{Renaming, has_scopes};
use crate::unit::Unit;

/// The scopes that one call is to get.
#[derive(Clone, Copy)]
pub struct Scoping<'a> {
    params: Parameters,
    exclusions: Option<&'a Exclusions>,
}

impl<'a> Scoping<'a> {
    /// `None` if the copy is to have no scopes.
    pub(super) fn of(unit: &mut Unit<'_>, call: Inst, callee: &Callee<'a>) -> Option<Self> {
        let contents = &callee.summary.contents;
        let mut params = exclusive_parameters(unit.program, callee.done.attrs);
        let body = &*unit.body;
        for (position, &arg) in (0..Parameters::BITS).zip(body.call_args(unit.cx(), call)) {
            // The caller knows as much of its own slots and of its own `noalias` parameters.
            let is_known = || {
                let Base::Value(object) = Base::under(unit.cx(), body, arg) else { return false };
                let is_exclusive = |index| exclusive_parameters(unit.program, unit.attrs).unbounded_shr(index) & 1 != 0;
                body.op(object) == Opcode::Alloca
                    || body[object].as_arg().is_some_and(|index| is_exclusive(index as u32))
            };
            if params & 1 << position != 0 && is_known() {
                params -= 1 << position;
            }
        }
        if params == 0 && !contents.has_scopes || unit.repeating_blocks()[unit.body.block_of(call).index()] {
            return None;
        }
        let exclusions =
            (params != 0).then(|| contents.exclusions(unit.program.module, callee.done.attrs, &callee.body));
        params &= exclusions.map_or(0, |exclusions| exclusions.useful);
        (params != 0 || contents.has_scopes).then_some(Self { params, exclusions })
    }
}

/// The state for one caller.
#[derive(Default)]
pub struct Scoper {
    renaming: Renaming,
    /// Those of the current call.
    scopes: SmallVec<[(Parameters, Md); 4]>,
    copied: FxHashMap<(Attachments, Role), Attachments>,
}

impl Scoper {
    pub fn start(&mut self, cx: &Context, scoping: Scoping<'_>) {
        self.renaming.next_copy();
        self.copied.clear();
        let params = (0..Parameters::BITS).map(|position| 1 << position).filter(|bit| scoping.params & bit != 0);
        self.scopes = params.filter_map(|bit| Some((bit, self.renaming.fresh(cx)?))).collect();
    }

    pub fn finish(&mut self) {
        self.renaming = Renaming::default();
    }

    /// The metadata for the copy of `original`, which has `old`.
    pub fn of_copy(&mut self, cx: &Context, scoping: Scoping<'_>, original: Inst, old: Attachments) -> Attachments {
        let role = scoping.exclusions.map_or(Role::default(), |exclusions| exclusions.role(original, scoping.params));
        if role == Role::default() && !has_scopes(cx, old) {
            return old;
        }
        *self.copied.entry((old, role)).or_insert_with(|| {
            let among = |params: Parameters| -> SmallVec<[Md; 4]> {
                self.scopes.iter().filter(|(bit, _)| params & bit != 0).map(|&(_, scope)| scope).collect()
            };
            self.renaming.of_copy(cx, old, &among(role.based_on), &among(role.apart_from))
        })
    }
}
