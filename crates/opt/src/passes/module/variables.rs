//! A local variable that nothing writes is a constant, and the stores to one that nothing reads are dead.

use phinery_analysis::{Base, Program, Transfer};
use phinery_ir::{Attr, Body, Captures, EntityRef, GlobalId, Inst, ModRef, Module, Opcode};
use rayon::prelude::*;

use crate::tools::references::{self, References};

/// What a function does to one variable.
enum Touch {
    Read,
    /// A write that could be removed.
    Write(Inst),
    Other,
}

pub(crate) fn freeze_variables(module: &mut Module, references: &mut References) {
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
        references::in_constant(&module.cx, constant, &mut |found| is_candidate[found.index()] = false);
    }
    if !is_candidate.contains(&true) {
        return;
    }
    let names_one =
        |id| references.of(module, id).is_some_and(|mentions| mentions.globals().any(|id| is_candidate[id.index()]));
    let bodies: Vec<_> = module.bodies().filter(|&(id, _)| names_one(id)).collect();
    let touches: Vec<_> =
        bodies.par_iter().map(|&(id, body)| (id, touches(Program::new(module), body, &is_candidate))).collect();
    let mut access = vec![ModRef::empty(); is_candidate.len()];
    for (function, touches) in &touches {
        let is_exempt = module
            .global(*function)
            .as_function()
            .is_some_and(|each| module.cx.attributes.function(each.attrs).has(Attr::OptNone));
        for (variable, touch) in touches {
            access[variable.index()] |= match touch {
                Touch::Read => ModRef::READ,
                Touch::Write(_) if !is_exempt => ModRef::WRITE,
                _ => ModRef::all(),
            };
        }
    }
    for (function, touches) in touches {
        let Some(body) = module.global_mut(function).body_mut() else { continue };
        for (variable, touch) in touches {
            if let (Touch::Write(write), ModRef::WRITE) = (touch, access[variable.index()]) {
                body.remove(write);
                references.set(function, None);
            }
        }
        body.tidy();
    }
    for id in (0..access.len()).filter(|&index| access[index] == ModRef::READ).map(GlobalId::new) {
        module.global_mut(id).as_variable_mut().into_iter().for_each(|variable| variable.is_constant = true);
    }
}

fn touches(program: Program<'_>, body: &Body, is_candidate: &[bool]) -> Vec<(GlobalId, Touch)> {
    let cx = program.cx();
    let mut found = Vec::new();
    for inst in body.all_insts() {
        for (index, &operand) in body
            .operands(inst)
            .iter()
            .enumerate()
            .filter(|&(_, &operand)| matches!(body.op(operand), Opcode::Global | Opcode::Const | Opcode::Gep))
        {
            match (Base::under(cx, body, operand), body[operand].as_const()) {
                (Base::Global(id), _) if is_candidate[id.index()] => {
                    found.extend(classify(program, body, inst, index, id).map(|touch| (id, touch)))
                }
                (Base::Value(_), Some(constant)) => {
                    references::in_constant(cx, constant, &mut |id| {
                        found.extend(is_candidate[id.index()].then_some((id, Touch::Other)))
                    });
                }
                _ => {}
            }
        }
    }
    found
}

/// `None` for address arithmetic whose own uses will be seen.
fn classify(program: Program<'_>, body: &Body, inst: Inst, index: usize, variable: GlobalId) -> Option<Touch> {
    let row = &body[inst];
    Some(match (row.op, index) {
        (Opcode::Gep, 0)
            if row.ty.is_pointer() && Base::under(program.cx(), body, inst.value()) == Base::Global(variable) =>
        {
            return None;
        }
        (Opcode::Load, _) if row.is_plain_access() => Touch::Read,
        (Opcode::ICmp, _) => Touch::Read,
        (Opcode::Store, 0) if row.is_plain_access() => Touch::Write(inst),
        (Opcode::Call, 1) if Transfer::of(body, inst).is_some() => Touch::Write(inst),
        (Opcode::Call | Opcode::Invoke, 1..) => {
            let call = program.call(body, inst);
            let only_reads = call.captures(index - 1) == Captures::NONE
                && !call.param_access(index - 1, call.memory()).contains(ModRef::WRITE);
            if only_reads && call.site.bundles.is_empty() { Touch::Read } else { Touch::Other }
        }
        _ => Touch::Other,
    })
}
