//! Keeps alias scopes true. Only those that hold for one whole call of their function are kept, and so the copies of
//! a block share them. What would make the code of a scope run twice in one call must drop it or rename it: inlining,
//! and recursion that becomes a loop.

use phinery_analysis::{lasts_whole_call, listed_scopes, new_scope};
use phinery_ir::{Attachments, Body, Context, Inst, Intrinsic, Md, MdKind, Opcode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A pass gives one function no more scopes than this, so that the lists stay short.
const MAX_SCOPES: usize = 16;

/// A function that comes with more loses them all.
const MAX_ADOPTED: usize = 4;

type Scopes = SmallVec<[Md; 8]>;

#[inline]
pub fn has_scopes(cx: &Context, attachments: Attachments) -> bool {
    !attachments.is_empty()
        && cx.metadata.may_have_alias_scopes()
        && cx.metadata.attached(attachments).iter().any(|(kind, _)| kind.is_alias_scope())
}

#[inline]
pub fn is_declaration(body: &Body, inst: Inst) -> bool {
    body[inst].intrinsic() == Intrinsic::NoAliasScopeDecl && body.op(inst) == Opcode::Call
}

fn without_scopes(cx: &Context, attachments: Attachments) -> Attachments {
    cx.metadata.filter(attachments, |kind, _| !kind.is_alias_scope())
}

/// Drops an instruction's alias scopes, or the instruction if it declares one.
#[inline]
pub fn drop_scopes(cx: &Context, body: &mut Body, inst: Inst) {
    if is_declaration(body, inst) {
        body.remove(inst);
    } else if has_scopes(cx, body.attachments(inst)) {
        body.set_attachments(inst, without_scopes(cx, body.attachments(inst)));
    }
}

/// Only phinery knows that its scopes end with a call. If LLVM inlined the function into a loop, it would take them to hold
/// across the iterations, so none may be left in a result.
pub fn drop_own_scopes(cx: &Context, body: &mut Body) {
    if !cx.metadata.may_have_alias_scopes() {
        return;
    }
    let is_own = |attachments: Attachments| {
        let mut scopes =
            [MdKind::ALIAS_SCOPE, MdKind::NOALIAS].into_iter().flat_map(|kind| listed_scopes(cx, attachments, kind));
        !attachments.is_empty() && scopes.any(|scope| lasts_whole_call(cx, scope))
    };
    for inst in body.all_insts().filter(|&inst| is_own(body.attachments(inst))).collect::<Vec<_>>() {
        drop_scopes(cx, body, inst);
    }
}

/// Gives the scopes of one copy of some code new names.
#[derive(Default)]
pub struct Renaming {
    names: FxHashMap<Md, Option<Md>>,
    made: usize,
}

impl Renaming {
    /// Goes on to another copy in the same function.
    pub fn next_copy(&mut self) {
        self.names.clear();
    }

    pub fn fresh(&mut self, cx: &Context) -> Option<Md> {
        self.made += 1;
        (self.made <= MAX_SCOPES).then(|| new_scope(cx))
    }

    fn name(&mut self, cx: &Context, old: Md) -> Option<Md> {
        if let Some(&known) = self.names.get(&old) {
            return known;
        }
        let new = self.fresh(cx);
        self.names.insert(old, new);
        new
    }

    /// The metadata of a copy that runs at most once in a call, and that is also `inside` and `outside` these scopes.
    pub fn of_copy(&mut self, cx: &Context, old: Attachments, inside: &[Md], outside: &[Md]) -> Attachments {
        let mut list = |kind: MdKind, added: &[Md]| -> Scopes {
            let kept = listed_scopes(cx, old, kind).filter(|&scope| lasts_whole_call(cx, scope));
            kept.filter_map(|scope| self.name(cx, scope)).chain(added.iter().copied()).collect()
        };
        with_scopes(cx, old, list(MdKind::ALIAS_SCOPE, inside), list(MdKind::NOALIAS, outside))
    }
}

fn with_scopes(cx: &Context, old: Attachments, inside: Scopes, outside: Scopes) -> Attachments {
    let mut attachments = without_scopes(cx, old);
    for (kind, scopes) in [(MdKind::ALIAS_SCOPE, inside), (MdKind::NOALIAS, outside)] {
        if !scopes.is_empty() {
            attachments = cx.metadata.with(attachments, kind, cx.metadata.tuple(scopes));
        }
    }
    attachments
}

/// Takes over the scopes that a function comes with. `insts` are all that have or declare one, and `may_repeat` says
/// whether one of them, or with `None` any code of the function, may run twice in a call.
///
/// A scope holds for one run of the code after its declaration. So it holds for the whole call if it is declared once, at
/// a place that runs once. One without a declaration may belong to a run of any loop.
pub fn adopt_scopes(cx: &Context, body: &mut Body, insts: &[Inst], may_repeat: impl Fn(Option<Inst>) -> bool) {
    // So many come from an optimizer, which has had its use of them, and they are dear to rename.
    let is_long = |&inst: &Inst| listed_scopes(cx, body.attachments(inst), MdKind::NOALIAS).nth(MAX_ADOPTED).is_some();
    if insts.iter().filter(|&&inst| is_declaration(body, inst)).nth(MAX_ADOPTED).is_some() || insts.iter().any(is_long)
    {
        return insts.iter().for_each(|&inst| drop_scopes(cx, body, inst));
    }
    let mut runs_once = FxHashMap::<Md, bool>::default();
    for &inst in insts.iter().filter(|&&inst| is_declaration(body, inst)) {
        let list = body.operands(inst).get(1).and_then(|&list| cx.metadata.as_tuple(body[list].as_metadata()?));
        for scope in list.unwrap_or_default().iter().filter_map(|scope| scope.expand()) {
            runs_once.entry(scope).and_modify(|once| *once = false).or_insert(!may_repeat(Some(inst)));
        }
    }
    let holds = |scope: &Md| runs_once.get(scope).copied().unwrap_or(!may_repeat(None));
    let domain = |scope: Md| cx.metadata.operand(scope, 1);
    let mut renaming = Renaming::default();
    let mut adopted = FxHashMap::<Attachments, Attachments>::default();
    for &inst in insts {
        if is_declaration(body, inst) {
            body.remove(inst);
            continue;
        }
        let old = body.attachments(inst);
        let new = *adopted.entry(old).or_insert_with(|| {
            let own = listed_scopes(cx, old, MdKind::ALIAS_SCOPE);
            // Several scopes of one domain say only that the access is in one of them.
            let is_alone = |&scope: &Md| own.clone().all(|other| other == scope || domain(other) != domain(scope));
            let inside =
                own.clone().filter(holds).filter(is_alone).filter_map(|scope| renaming.name(cx, scope)).collect();
            let outside = listed_scopes(cx, old, MdKind::NOALIAS).filter(holds);
            with_scopes(cx, old, inside, outside.filter_map(|scope| renaming.name(cx, scope)).collect())
        });
        body.set_attachments(inst, new);
    }
}
