//! Infers attributes for functions that call each other, and then again for their callers.
//!
//! The members of a cycle are first taken to touch nothing, to keep no pointer and not to unwind. Each is judged on that
//! assumption, and what comes out is assumed next, until it no longer changes. Then it is true: the first call to break
//! it would have to do so in its own body, after only calls that kept to it. That argument does not show that a call
//! ends, so `willreturn` is never assumed.

use phinery_analysis::{Aliases, Analyses, Inferred, Program};
use phinery_ir::{Attr, AttrList, AttrMask, AttrPlace, Captures, EntityRef, GlobalId, MemoryEffects, Module};
use rustc_hash::FxHashMap;

use crate::owners::control;
use crate::passes::attributes::{Subject, inferred};
use crate::tools::call_graph::{cycles, postorder};
use crate::tools::{References, Usage};

/// A cycle with more instructions nearly always does everything.
const MAX_SIZE: usize = 2_000;
/// One that calls something which may touch any memory has little to gain, and is judged only up to this size.
const MAX_OPEN_SIZE: usize = 60;
const MAX_ROUNDS: usize = 6;

const KEPT_AS_WRITTEN: AttrMask = AttrMask::of(&[Attr::OptNone, Attr::Naked, Attr::PresplitCoroutine]);

#[derive(Default)]
struct Assumed(FxHashMap<GlobalId, AttrList>);

impl Inferred for Assumed {
    fn attrs(&self, function: GlobalId) -> Option<AttrList> {
        self.0.get(&function).copied()
    }
}

pub(crate) fn infer_cycles(module: &mut Module, references: &mut References) {
    let usage = Usage::of(module, references);
    let functions: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
    let cycle_of = cycles(&usage, &functions, module.global_bound());
    let mut members = FxHashMap::<GlobalId, Vec<GlobalId>>::default();
    let mut has_changed = vec![false; module.global_bound()];
    for id in postorder(&functions, module.global_bound(), |id| usage.callees(id).iter().copied()) {
        let Some(last) = cycle_of[id.index()] else { continue };
        let callees = usage.callees(id);
        let is_recursive = callees.iter().any(|callee| cycle_of[callee.index()] == Some(last));
        if is_recursive || callees.iter().any(|callee| has_changed[callee.index()]) {
            members.entry(last).or_default().push(id);
        }
        let Some(group) = (id == last).then(|| members.remove(&last)).flatten() else { continue };
        for (member, attrs) in judge(module, references, &group, is_recursive).unwrap_or_default() {
            if let Some(function) = module.global_mut(member).as_function_mut() {
                has_changed[member.index()] = std::mem::replace(&mut function.attrs, attrs) != attrs;
            }
        }
    }
}

fn judge(
    module: &Module,
    references: &References,
    group: &[GlobalId],
    is_recursive: bool,
) -> Option<Vec<(GlobalId, AttrList)>> {
    let store = &module.cx.attributes;
    let size: usize = group.iter().filter_map(|&id| module.body(id)).map(|body| body.inst_count()).sum();
    let is_open = || {
        let mut calls = group.iter().filter_map(|&id| references.of(module, id)).flat_map(|mentions| &mentions.calls);
        let memory = |id: GlobalId| store.function(Program::new(module).function_attrs(id)).memory();
        calls.any(|call| memory(call.callee) == MemoryEffects::ANY && !group.contains(&call.callee))
    };
    if size > MAX_SIZE || size > MAX_OPEN_SIZE && is_open() {
        return None;
    }
    let subjects: Vec<Subject<'_>> = group.iter().filter_map(|&id| subject(module, id)).collect();
    let mut assumed = Assumed(subjects.iter().map(|subject| (subject.id, hoped_for(subject))).collect());
    for _ in 0..MAX_ROUNDS {
        let mut found = Vec::new();
        let mut is_settled = true;
        for subject in &subjects {
            let program = Program { module, inferred: Some(&assumed) };
            let attrs = inferred(&Subject { program, ..*subject }, Aliases::new(program, subject.attrs));
            // What one member does, all do.
            if store.function(attrs).memory() == MemoryEffects::ANY && attrs == subject.attrs {
                return None;
            }
            found.push((subject.id, attrs));
            let next = store.edit(attrs, AttrPlace::Function, |attrs| attrs.remove(Attr::WillReturn));
            is_settled &= assumed.0.insert(subject.id, next) == Some(next);
        }
        if is_settled || !is_recursive {
            return Some(found);
        }
    }
    None
}

fn subject(module: &Module, id: GlobalId) -> Option<Subject<'_>> {
    let program = Program::new(module);
    let attrs = program.function_attrs(id);
    let body = module.body(id)?;
    let is_exempt = module.cx.attributes.function(attrs).has_any(KEPT_AS_WRITTEN);
    (module.has_exact_definition(id) && !is_exempt && !control::is_reentrant(program, body)).then(|| Subject {
        program,
        id,
        attrs,
        body,
        has_cycle: Analyses::default().order(body).has_cycle,
    })
}

fn hoped_for(subject: &Subject<'_>) -> AttrList {
    let store = &subject.program.cx().attributes;
    let list = store.edit(subject.attrs, AttrPlace::Function, |attrs| {
        attrs.add(Attr::NoUnwind);
        attrs.set_memory(MemoryEffects::NONE);
    });
    let pointers = subject.body.args().enumerate().filter(|&(_, param)| subject.body.ty(param).is_pointer());
    pointers.fold(list, |list, (position, _)| {
        store.edit(list, AttrPlace::Param(position), |attrs| {
            attrs.add(Attr::ReadOnly);
            attrs.set_captures(Captures::NONE);
        })
    })
}
