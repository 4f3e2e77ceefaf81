//! Makes a program compare each exact trip count with the iterations that it runs.

use phinery_analysis::{Loop, Program, Target};
use phinery_ir::{
    Block, Body, CallSiteData, Edge, Function, Global, GlobalId, GlobalKind, IntPredicate, Intrinsic, Linkage, Module,
    Opcode, Row, Type, Value,
};
use phinery_scev::{Builder, Evolution, Expr};

use super::expansion::Site;
use crate::tools::References;
use crate::unit::{Level, Unit};

const CHECK: &str = "phinery.check_trip_count";

pub(crate) fn check_trip_counts(module: &mut Module, references: &mut References) {
    let functions: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
    let target = Target::of(module);
    let check = module.find(CHECK).unwrap_or_else(|| define_check(module));
    for id in functions {
        let Some(mut body) = module.lend_body(id) else { continue };
        instrument(&mut Unit::new(Program::new(module), &target, id, &mut body, Level::O2), check);
        module.set_body(id, body);
    }
    *references = References::new(module);
}

fn define_check(module: &mut Module) -> GlobalId {
    let cx = &module.cx;
    let mut body = Body::new(&[Type::I64; 2]);
    let name = cx.symbol("abort");
    let signature = cx.function_type(Type::VOID, &[], false);
    let abort = module.declare(name, || Global::new(name, signature, GlobalKind::Function(Function::default())));
    let [entry, fine, wrong] = [(); 3].map(|()| body.add_block());
    let agree = body.append(entry, Row::icmp(IntPredicate::Eq, Type::I1, body.arg(0), body.arg(1)));
    body.append(entry, Row::new(Opcode::Branch, Type::VOID, &[agree.value()]));
    body.add_edge(entry, fine, &[]);
    body.add_edge(entry, wrong, &[]);
    body.append(fine, Row::new(Opcode::Ret, Type::VOID, &[]));
    let call = call(module, &mut body, abort, signature, &[]);
    body.append(wrong, call);
    body.append(wrong, Row::new(Opcode::Unreachable, Type::VOID, &[]));
    let check = Global::new(
        cx.symbol(CHECK),
        cx.function_type(Type::VOID, &[Type::I64; 2], false),
        GlobalKind::Function(Function::default()),
    );
    let check = module.add_global(Global { linkage: Linkage::Internal, dso_local: true, ..check });
    module.set_body(check, Box::new(body));
    check
}

fn call(module: &Module, body: &mut Body, callee: GlobalId, signature: Type, args: &[Value]) -> Row {
    let site = module.cx.intern_call_site(CallSiteData::plain(signature));
    let callee = body.global(callee, module.global(callee).pointer_type());
    body.with_operands(Row::call(Opcode::Call, Type::VOID, site, Intrinsic::None), &[&[callee], args].concat())
}

/// A loop's exact trip count.
struct Claim {
    id: Loop,
    preheader: Block,
    count: Expr,
    exits: Vec<Edge>,
}

fn instrument(unit: &mut Unit<'_>, check: GlobalId) {
    if !unit.has_cycle() {
        return;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let module = unit.program.module;
    let mut evolution = Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops);
    let claim = |id| {
        let count = evolution.count(id).exact.filter(|&count| evolution.exprs.cost(count).is_some())?;
        let preheader = loops.preheader(unit.body, id)?;
        Some(Claim { id, preheader, count: evolution.exprs.resize(count, 64), exits: loops.exit_edges(unit.body, id) })
    };
    let claims: Vec<Claim> = loops.all(unit.body).filter_map(claim).collect();
    let exprs = evolution.into_exprs();
    let mut calls = Vec::new();
    for claim in claims {
        let mut site = Site { unit, loops: &loops, block: claim.preheader };
        let [claimed] = site.expand(&exprs, [claim.count]);
        let counted = site.iteration(claim.id, Type::I64);
        calls.extend(claim.exits.into_iter().map(|edge| (edge, [claimed, counted])));
    }
    calls.retain(|&(edge, _)| unit.body.can_split(edge));
    for (edge, args) in calls {
        let block = unit.body.split_edge(edge);
        let row = call(module, unit.body, check, module.global(check).value_type, &args);
        Site { unit, loops: &loops, block }.emit(row);
    }
}
