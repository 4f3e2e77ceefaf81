//! Finds all that the module does to its local variables.
//!
//! One that nothing writes is a constant. Otherwise its loads are known by what is stored, and the stores that nothing
//! reads are dead. If its address goes nowhere, it is marked so that no pointer is taken to alias it.

use phinery_analysis::reach;
use phinery_analysis::{Address, Base, Program, Transfer, UNADDRESSED};
use phinery_ir::{
    Attr, AttrList, AttrSet, Body, Captures, EntityRef, GlobalId, Inst, ModRef, Module, Opcode, Type, Value,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::fields::{Edit, Fields, Place, Site};
use super::known::{Known, evaluate};
use crate::owners::metadata;
use crate::tools::References;

/// What a function does to one variable.
enum Touch {
    Read(Place),
    /// A write that could be removed.
    Write(Place, Known),
    /// Its address is compared, or handed to a function that only reads through it.
    Lent,
    Other,
}

#[derive(Default)]
struct Uses {
    fields: Fields,
    is_lent: bool,
    is_out_of_sight: bool,
}

pub(crate) fn freeze_variables(module: &mut Module, references: &mut References) {
    unmark_variables(module, references);
    let is_candidate = candidates(module);
    if !is_candidate.contains(&true) {
        return;
    }
    let names_one =
        |id| references.of(module, id).is_some_and(|mentions| mentions.globals().any(|id| is_candidate[id.index()]));
    let bodies: Vec<_> = module.bodies().filter(|&(id, _)| names_one(id)).collect();
    let touches: Vec<_> =
        bodies.par_iter().map(|&(id, body)| Scan::new(module, id, body).touches(&is_candidate)).collect();
    let mut uses = FxHashMap::<GlobalId, Uses>::default();
    for (variable, site, touch) in touches.into_iter().flatten() {
        let uses = uses.entry(variable).or_default();
        match touch {
            Touch::Read(place) => uses.fields.read(site, place),
            Touch::Write(place, value) => uses.fields.write(module, site, place, value),
            Touch::Lent => {
                uses.is_lent = true;
                uses.fields.read(site, Place::WHOLE);
            }
            Touch::Other => uses.is_out_of_sight = true,
        }
    }

    // The frame of a coroutine holds addresses that the program has not stored.
    let may_mark = module.find("llvm.coro.begin").is_none();
    let mut edits = Vec::new();
    for id in module.globals().to_vec() {
        let Some(uses) = uses.get(&id).filter(|uses| !uses.is_out_of_sight) else { continue };
        let initializer = module.definitive_initializer(id).expect("a candidate has one");
        let is_written = uses.fields.judge(module, initializer, &mut edits);
        let old = module.global(id).as_variable().map_or(AttrSet::EMPTY, |variable| variable.attrs);
        let is_marked = is_written && may_mark && !uses.is_lent;
        let attrs = if is_marked {
            module.cx.attributes.edit_set(old, |attrs| attrs.set_string(UNADDRESSED, b""))
        } else {
            old
        };
        if let Some(variable) = module.global_mut(id).as_variable_mut() {
            variable.is_constant = !is_written;
            variable.attrs = attrs;
        }
    }
    apply(module, references, edits);
}

pub(crate) fn unmark_variables(module: &mut Module, _: &mut References) {
    let unmarked = |&id: &GlobalId| {
        let old = module.global(id).as_variable()?.attrs;
        module.cx.attributes.get(old).string(UNADDRESSED)?;
        Some((id, module.cx.attributes.edit_set(old, |attrs| attrs.remove_string(UNADDRESSED))))
    };
    for (id, attrs) in module.globals().iter().filter_map(unmarked).collect::<Vec<_>>() {
        module.global_mut(id).as_variable_mut().into_iter().for_each(|variable| variable.attrs = attrs);
    }
}

/// By global: is it a variable that only this module's instructions name?
fn candidates(module: &Module) -> Vec<bool> {
    let mut is_candidate = vec![false; module.global_bound()];
    for &id in module.globals() {
        let global = module.global(id);
        let is_mutable = global.as_variable().is_some_and(|variable| !variable.is_constant);
        is_candidate[id.index()] = is_mutable
            && global.linkage.is_local()
            && global.section.is_none()
            && module.definitive_initializer(id).is_some();
    }
    for constant in module.globals().iter().flat_map(|&id| module.global(id).constants()) {
        reach::in_constant(&module.cx, constant, &mut |found| is_candidate[found.index()] = false);
    }
    is_candidate
}

fn apply(module: &mut Module, references: &mut References, mut edits: Vec<(Site, Edit)>) {
    edits.sort_by_key(|(site, _)| (site.function.as_u32(), site.inst));
    for edits in edits.chunk_by(|(a, _), (b, _)| a.function == b.function) {
        let function = edits[0].0.function;
        let mut body = module.lend_body(function).expect("an access is in a body");
        for &(Site { inst, .. }, edit) in edits {
            match edit {
                Edit::Load(constant) => {
                    let value = body.constant(&module.cx, constant);
                    body.replace(inst, value);
                }
                Edit::LoadWithin(facts) => metadata::state_facts(&module.cx, &mut body, inst, facts),
                Edit::Remove => body.remove(inst),
            }
        }
        body.tidy();
        module.set_body(function, body);
        if edits.iter().any(|(_, edit)| !matches!(edit, Edit::LoadWithin(_))) {
            references.set(function, None);
        }
    }
}

struct Scan<'a> {
    module: &'a Module,
    function: GlobalId,
    attrs: AttrList,
    body: &'a Body,
}

impl<'a> Scan<'a> {
    fn new(module: &'a Module, function: GlobalId, body: &'a Body) -> Self {
        Self { module, function, attrs: Program::new(module).function_attrs(function), body }
    }

    fn touches(&self, is_candidate: &[bool]) -> Vec<(GlobalId, Site, Touch)> {
        let body = self.body;
        let cx = &self.module.cx;
        let is_exempt = cx.attributes.function(self.attrs).has(Attr::OptNone);
        let mut found = Vec::new();
        for inst in body.all_insts() {
            let site = Site { function: self.function, inst };
            let may_be_one = |&(_, &operand): &(usize, &Value)| {
                matches!(body.op(operand), Opcode::Global | Opcode::Const | Opcode::Gep)
            };
            for (index, &operand) in body.operands(inst).iter().enumerate().filter(may_be_one) {
                match (Base::under(cx, body, operand), body[operand].as_const()) {
                    (Base::Global(id), _) if is_candidate[id.index()] => {
                        let touch = self.classify(inst, index, id).map(|touch| match touch {
                            Touch::Read(_) if is_exempt => Touch::Read(Place::WHOLE),
                            Touch::Write(..) if is_exempt => Touch::Other,
                            touch => touch,
                        });
                        found.extend(touch.map(|touch| (id, site, touch)));
                    }
                    (Base::Value(_), Some(constant)) => reach::in_constant(cx, constant, &mut |id| {
                        found.extend(is_candidate[id.index()].then_some((id, site, Touch::Other)))
                    }),
                    _ => {}
                }
            }
        }
        found
    }

    fn place(&self, pointer: Value, size: Option<u64>, ty: Option<Type>) -> Place {
        let address = Address::of(&self.module.cx, self.body, pointer);
        let is_fixed = address.index.is_none() && matches!(address.stem, Base::Global(_));
        match u64::try_from(address.offset).ok().zip(size) {
            Some((start, size)) if is_fixed => Place { bytes: start..start.saturating_add(size), ty },
            _ => Place::WHOLE,
        }
    }

    /// `None` for address arithmetic whose own uses will be seen.
    fn classify(&self, inst: Inst, index: usize, variable: GlobalId) -> Option<Touch> {
        let Self { module, body, .. } = *self;
        let row = &body[inst];
        let holding = |ty: Type| self.place(row.address(), module.cx.store_size(ty), Some(ty));
        Some(match (row.op, index) {
            (Opcode::Gep, 0)
                if row.ty.is_pointer() && Base::under(&module.cx, body, inst.value()) == Base::Global(variable) =>
            {
                return None;
            }
            (Opcode::Load, _) if row.is_plain_access() => Touch::Read(holding(row.ty)),
            (Opcode::ICmp, _) => Touch::Lent,
            (Opcode::Store, 0) if row.is_plain_access() => {
                let value =
                    evaluate(module, self.attrs, body, row.stored_value(), body.block_of(inst), |_| Known::Anything);
                Touch::Write(holding(body.ty(row.stored_value())), value)
            }
            (Opcode::Call, 1 | 2) if let Some(transfer) = Transfer::of(body, inst) => {
                let place = self.place(body.operands(inst)[index], transfer.size(body), None);
                if index == 1 { Touch::Write(place, Known::Anything) } else { Touch::Read(place) }
            }
            (Opcode::Call | Opcode::Invoke, 1..) => {
                let call = Program::new(module).call(body, inst);
                let only_reads = call.captures(index - 1) == Captures::NONE
                    && !call.param_access(index - 1, call.memory()).contains(ModRef::WRITE);
                if only_reads && call.site.bundles.is_empty() { Touch::Lent } else { Touch::Other }
            }
            _ => Touch::Other,
        })
    }
}
