//! Keeps plain and constrained operations out of one function.
//!
//! Where they would meet, the plain ones become constrained, with a dynamic mode. That is right whether or not the
//! environment is the default one that plain code counts on, so nothing rests on a guess about which was meant.

use phinery_analysis::Program;
use phinery_ir::{
    Attr, AttrList, Body, CallSiteData, Constrained, Constraint, ExceptionBehaviour, FloatPredicate, GlobalId, Inst,
    Intrinsic, Module, Opcode,
};
use smallvec::SmallVec;

use crate::owners::environment::is_strict;
use crate::tools::constrained;
use crate::unit::Unit;

/// Makes the functions that have a constrained operation, or say `strictfp`, strict throughout. LLVM's verifier
/// accepts the ones that are not. Returns whether the module has any.
pub fn prepare(module: &mut Module) -> bool {
    let is_constrained = |&id: &GlobalId| {
        let is_intrinsic =
            module.global(id).as_function().is_some_and(|function| function.intrinsic == Intrinsic::Unknown);
        is_intrinsic && module.name(id).starts_with(Constrained::PREFIX.as_bytes())
    };
    if module.globals().iter().any(is_constrained) {
        let has_any = |body: &Body| body.all_insts().any(|inst| Constrained::of(module, body, inst).is_some());
        for id in module.bodies().filter(|(_, body)| has_any(body)).map(|(id, _)| id).collect::<Vec<_>>() {
            let attrs = constrained::with_strictfp(&module.cx, Program::new(module).function_attrs(id));
            module.global_mut(id).as_function_mut().into_iter().for_each(|function| function.attrs = attrs);
        }
    }
    let has_strict_code = module.bodies().any(|(id, _)| is_strict(&module.cx, Program::new(module).function_attrs(id)));
    if has_strict_code {
        edit_strict_bodies(module, |module, body| constrain(module, body, ExceptionBehaviour::Strict));
    }
    has_strict_code
}

/// LangRef wants `strictfp` on every call in a strict function, and so on those that the passes have made.
pub fn finish(module: &mut Module) {
    edit_strict_bodies(module, mark_calls);
}

fn edit_strict_bodies(module: &mut Module, edit: impl Fn(&Module, &mut Body)) {
    let is_edited = |&id: &GlobalId| {
        let attrs = module.cx.attributes.function(Program::new(module).function_attrs(id));
        attrs.has(Attr::StrictFp) && !attrs.has(Attr::OptNone)
    };
    for id in module.bodies().map(|(id, _)| id).filter(is_edited).collect::<Vec<_>>() {
        if let Some(mut body) = module.lend_body(id) {
            edit(module, &mut body);
            module.set_body(id, body);
        }
    }
    module.settle();
}

fn constrain(module: &Module, body: &mut Body, exceptions: ExceptionBehaviour) {
    let cx = &module.cx;
    for inst in body.all_insts().filter(|&inst| body[inst].is_float_arithmetic()).collect::<Vec<Inst>>() {
        let row = body[inst];
        if row.op == Opcode::FCmp
            && let always @ (FloatPredicate::False | FloatPredicate::True) = row.float_predicate()
        {
            let truth = cx.int_const(cx.lane_type(row.ty), (always == FloatPredicate::True).into());
            let answer = body.constant(cx, if row.ty.is_vector() { cx.splat_const(row.ty, truth) } else { truth });
            body.replace(inst, answer);
        } else if row.op != Opcode::Call || cx.call_site(row.call_site()).bundles.is_empty() {
            let operands: SmallVec<[_; 3]> = body.operands(inst)[usize::from(row.op.is_call())..].into();
            let operation =
                Constrained { row: body.with_operands(row, &operands), constraint: Constraint::dynamic(exceptions) };
            // An intrinsic with no constrained form stays, and `strictfp` holds it in its place.
            body[inst] = constrained::call(module, body, &operation).filter(|_| !row.op.is_terminator()).unwrap_or(row);
        }
    }
    body.tidy();
    mark_calls(module, body);
}

fn mark_calls(module: &Module, body: &mut Body) {
    let program = Program::new(module);
    let cx = &module.cx;
    let lacks_mark = |&inst: &Inst| body.op(inst).is_call() && !is_strict(cx, program.call(body, inst).site.attrs);
    for call in body.all_insts().filter(lacks_mark).collect::<Vec<_>>() {
        let site = cx.call_site(body[call].call_site());
        let marked = CallSiteData { attrs: constrained::with_strictfp(cx, site.attrs), ..site.clone() };
        body[call].set_call_site(cx.intern_call_site(marked));
    }
}

/// The inliner's account of one caller.
#[derive(Default)]
pub struct Mixing {
    has_arithmetic: Option<bool>,
    takes_plain_code: bool,
    becomes_strict: bool,
}

impl Mixing {
    /// May a callee with this `body` go into the caller? If so, it is taken to have gone.
    ///
    /// Strict code stays strict, since a plain caller may well have set the mode for it. That makes the caller strict,
    /// which only `alwaysinline` is worth if the caller has arithmetic of its own.
    #[inline]
    pub fn admits(&mut self, unit: &Unit<'_>, callee_attrs: AttrList, body: &Body, is_forced: bool) -> bool {
        let is_callee_strict = is_strict(unit.cx(), callee_attrs);
        self.takes_plain_code |= !is_callee_strict;
        let uses_environment =
            |inst| body.op(inst).is_call() && unit.program.call(body, inst).may_use_float_environment();
        if !is_callee_strict || is_strict(unit.cx(), unit.attrs) || !body.all_insts().any(uses_environment) {
            return true;
        }
        let has_arithmetic = || unit.body.all_insts().any(|inst| unit.body[inst].is_float_arithmetic());
        let admits = is_forced || !*self.has_arithmetic.get_or_insert_with(has_arithmetic);
        self.becomes_strict |= admits;
        admits
    }

    /// Plain code may lose its exceptions, but must add none to those that its new neighbours look at.
    #[inline]
    pub fn settle(self, unit: &mut Unit<'_>) {
        if self.becomes_strict || self.takes_plain_code && is_strict(unit.cx(), unit.attrs) {
            unit.attrs = constrained::with_strictfp(unit.cx(), unit.attrs);
            constrain(unit.program.module, unit.body, ExceptionBehaviour::MayTrap);
        }
    }
}
