//! Where control goes after an instruction.

use phinery_analysis::{Program, Transfer};
use phinery_ir::{
    Attr, AttrPlace, Body, CallSiteData, CallingConvention, Const, Context, Inst, Intrinsic, Module, Opcode, TailKind,
};

use crate::owners::refusal::{Refusal, require};

/// These return twice whether or not they say so. Rust cannot say so, and the intrinsic's declaration does not.
const SECOND_RETURNERS: [&str; 8] =
    ["llvm.eh.sjlj.setjmp", "setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "savectx", "vfork", "getcontext"];

/// The personalities of structured exception handling, which also catches the faults of loads and stores.
const FAULT_CATCHERS: [&[u8]; 3] = [b"_except_handler3", b"_except_handler4", b"__C_specific_handler"];

/// The starts of the intrinsics that throw, or that call a function which may.
const THROWERS: [&[u8]; 4] =
    [b"llvm.experimental.gc.statepoint", b"llvm.experimental.patchpoint", b"llvm.wasm.rethrow", b"llvm.wasm.throw"];

const GUARD: &[u8] = b"llvm.experimental.guard";
/// The starts of the intrinsics that can return for their caller, with a value that the runtime chooses.
const DEOPTIMIZERS: [&[u8]; 2] = [b"llvm.experimental.deoptimize", GUARD];

const TAIL_CONVENTIONS: [CallingConvention; 4] =
    [CallingConvention::GHC, CallingConvention::HIPE, CallingConvention::TAIL, CallingConvention::SWIFT_TAIL];

/// Is the instruction sure to be followed by the next, or if it is a terminator by a successor that the function chose?
#[inline]
pub fn always_continues(program: Program<'_>, body: &Body, inst: Inst) -> bool {
    let row = &body[inst];
    match row.op {
        Opcode::Call => {
            Transfer::of(body, inst).is_some() || {
                let call = program.call(body, inst);
                call.will_return() && !call.may_unwind()
            }
        }
        // An exception that the landing pad has no clause for passes it by, and `longjmp` passes any.
        Opcode::Invoke | Opcode::CallBr => false,
        Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupRet | Opcode::Ret | Opcode::Resume => false,
        // LangRef: execution need not go on after a volatile access. It can be a device's register, or fault.
        op => !op.is_access() || !row.access().volatile,
    }
}

/// Does it call an intrinsic that can unwind, and that an `invoke` may call? Others only lack `nounwind`.
pub fn is_throwing_intrinsic(module: &Module, body: &Body, call: Inst) -> bool {
    let is_thrower = |callee| THROWERS.iter().any(|start| module.name(callee).starts_with(start));
    body[call].intrinsic() == Intrinsic::Unknown && body.direct_callee(call).is_some_and(is_thrower)
}

/// Is it a call that may return for its function, past all the code that follows?
pub fn may_deoptimize(module: &Module, body: &Body, inst: Inst) -> bool {
    let is_deoptimizer = |callee| DEOPTIMIZERS.iter().any(|start| module.name(callee).starts_with(start));
    body.op(inst) == Opcode::Call && body.direct_callee(inst).is_some_and(is_deoptimizer)
}

/// May the function return, and with any value, where it has no `ret`? A guard that fails does that.
pub fn has_guard(module: &Module, body: &Body) -> bool {
    module.find(GUARD).is_some() && body.all_insts().any(|inst| may_deoptimize(module, body, inst))
}

/// Do programs count on a `tail` call with this convention to take no stack?
pub fn guarantees_tail_calls(convention: CallingConvention) -> bool {
    TAIL_CONVENTIONS.contains(&convention)
}

/// Does the program count on this call to be a jump? It must then stay just before a `ret` of its own result.
#[inline]
pub fn must_stay_last(site: &CallSiteData) -> bool {
    site.tail == TailKind::MustTail || site.tail == TailKind::Tail && guarantees_tail_calls(site.convention)
}

/// Does the entry block call `llvm.localescape`, which must stay there?
pub fn escapes_frame(body: &Body) -> bool {
    body.insts(body.entry()).iter().any(|&inst| body[inst].intrinsic() == Intrinsic::LocalEscape)
}

/// Puts `returns_twice` on the declarations that lack it, so that the attribute is all that anything need ask.
pub fn mark_second_returns(module: &mut Module) {
    for name in SECOND_RETURNERS {
        let Some(id) = module.find(name).filter(|&id| module.global(id).is_declaration()) else { continue };
        let Some(old) = module.global(id).as_function().map(|function| function.attrs) else { continue };
        let marked = module.cx.attributes.edit(old, AttrPlace::Function, |attrs| attrs.add(Attr::ReturnsTwice));
        if let Some(function) = module.global_mut(id).as_function_mut() {
            function.attrs = marked;
        }
    }
}

/// May the call return twice? Its callee's other attributes are promises, which a call of another type does not get.
pub fn returns_twice(program: Program<'_>, body: &Body, call: Inst) -> bool {
    let cx = program.cx();
    let is_marked = |callee| cx.attributes.function(program.function_attrs(callee)).has(Attr::ReturnsTwice);
    is_marked_to_return_twice(cx, body, call) || body.direct_callee(call).is_some_and(is_marked)
}

/// Does the call itself say so, whatever it calls?
pub fn is_marked_to_return_twice(cx: &Context, body: &Body, call: Inst) -> bool {
    cx.attributes.function(cx.call_site(body[call].call_site()).attrs).has(Attr::ReturnsTwice)
}

/// Does the function call one that returns twice, and so have edges that its blocks do not show?
pub fn is_reentrant(program: Program<'_>, body: &Body) -> bool {
    program.cx().attributes.may_have_returns_twice()
        && body.all_insts().any(|inst| {
            let row = &body[inst];
            row.op.is_call() && !row.intrinsic().is_lifetime() && returns_twice(program, body, inst)
        })
}

/// May an `invoke`, in a function with this personality, become a call?
pub fn may_drop_unwind_edge(
    program: Program<'_>,
    personality: Option<Const>,
    body: &Body,
    invoke: Inst,
) -> Result<(), Refusal> {
    let module = program.module;
    require(!program.call(body, invoke).may_unwind(), Refusal::MayUnwind)?;
    // `nounwind` says nothing of faults. With `/EHa` even C++ handlers catch them, and the `invoke`s mark the regions.
    let handler = personality.and_then(|personality| module.cx.constant(personality).kind.global());
    let catches_faults = handler.is_some_and(|id| FAULT_CATCHERS.contains(&module.name(id)));
    require(!catches_faults && module.flag(b"eh-asynch").is_none(), Refusal::MayUnwind)
}
