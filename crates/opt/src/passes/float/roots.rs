//! Takes square roots out of the library's hands in strict code, where no code generator will.
//!
//! `sqrt` does what the constrained operation does, and also sets `errno` for an argument below zero. So the
//! operation gives the result, and the call runs only for such an argument, where it raises the same exception again.

use phinery_analysis::UseCounts;
use phinery_ir::{
    Attr, Block, CallSite, Constrained, Constraint, ExceptionBehaviour, FloatPredicate, Inst, Intrinsic, Opcode, Row,
    TailKind, Type,
};

use crate::owners::control::escapes_frame;
use crate::owners::environment::is_strict;
use crate::owners::library;
use crate::owners::metadata::weights;
use crate::tools::constrained;
use crate::unit::{Level, Unit};

/// The odds against a negative argument.
const WEIGHTS: [u64; 2] = [1, 1 << 20];

pub(crate) fn split_roots(unit: &mut Unit<'_>) -> bool {
    if !is_strict(unit.cx(), unit.attrs) || unit.goal() >= Level::Os || !unit.target.has_square_root() {
        return false;
    }
    let body = &*unit.body;
    let uses = UseCounts::new(unit.body);
    let listed =
        |&block: &Block| body.insts(block).iter().enumerate().map(move |(position, &inst)| (block, position, inst));
    let blocks = body.blocks().iter().filter(|&&block| block != body.entry() || !escapes_frame(body));
    let roots: Vec<_> =
        blocks.flat_map(listed).filter(|&(.., inst)| uses.of(inst) > 0 && is_root(unit, inst)).collect();
    // From the back, so that splitting a block leaves the earlier positions as they are.
    roots.iter().rev().for_each(|&(block, position, call)| split(unit, block, position, call));
    unit.body.tidy();
    !roots.is_empty()
}

fn is_root(unit: &Unit<'_>, inst: Inst) -> bool {
    let module = unit.program.module;
    let body = &*unit.body;
    let Some(call) = (body.op(inst) == Opcode::Call).then(|| unit.program.call(body, inst)) else { return false };
    call.callee.is_some_and(|callee| {
        let types = (module.name(callee), body.ty(inst), body.operands(inst).last().map(|&operand| body.ty(operand)));
        matches!(types, (b"sqrt", Type::DOUBLE, Some(Type::DOUBLE)) | (b"sqrtf", Type::FLOAT, Some(Type::FLOAT)))
            && library::recognize(module, callee).is_some()
            && !library::is_disabled_in(module, unit.attrs, callee)
    }) && !call.has(Attr::NoBuiltin)
        && call.site.bundles.is_empty()
        && call.site.tail != TailKind::MustTail
}

fn split(unit: &mut Unit<'_>, block: Block, position: usize, call: Inst) {
    let is_defined = unit.program.call(unit.body, call).param_has(0, Attr::NoUndef);
    let module = unit.program.module;
    let body = &mut *unit.body;
    let original = body[call];
    let argument = body.operands(call)[1];
    let root =
        body.with_operands(Row::call(Opcode::Call, original.ty, CallSite::from_u32(0), Intrinsic::Sqrt), &[argument]);
    let test = Row::fcmp(FloatPredicate::Olt, Type::I1, argument, body.float(original.ty, 0));
    let [root, test] =
        [(root, ExceptionBehaviour::Strict), (test, ExceptionBehaviour::MayTrap)].map(|(row, exceptions)| {
            let operation = Constrained { row, constraint: Constraint::dynamic(exceptions) };
            constrained::call(module, body, &operation).expect("both have a constrained form")
        });
    let rest = body.split_block(block, position + 1);
    let rare = body.add_block();
    let location = body.location(call);
    body[call] = root.with_flags(original.flags);
    let test = body.append(block, test);
    let condition =
        if is_defined { test } else { body.append(block, Row::new(Opcode::Freeze, Type::I1, &[test.value()])) };
    let branch = body.append(block, Row::new(Opcode::Branch, Type::VOID, &[condition.value()]));
    body.add_edge(block, rare, &[]);
    body.add_edge(block, rest, &[]);
    weights::set(&module.cx, body, branch, Some(&WEIGHTS));
    let added = [test, condition, branch, body.append(rare, original), body.append_jump(rare, rest, &[])];
    added.into_iter().for_each(|inst| body.set_location(inst, location));
}
