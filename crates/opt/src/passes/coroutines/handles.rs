//! Lowers the intrinsics that work on any coroutine's handle, and need to know only how all frames start.

use phinery_ir::{
    Align, Body, CallSiteData, CallingConvention, Context, Definition, Edge, Function, Global, GlobalId, GlobalKind,
    Inst, IntPredicate, Intrinsic, Linkage, Module, Opcode, Row, TailKind, Type, Value, Variable,
};

use super::frame::{Entry, promise_offset};
use super::intrinsics::{Intrinsics, Kind};
use crate::tools::{Emitter, Insertions};

/// Returns the symmetric transfers: the calls that resume the coroutine which `await_suspend` has named.
pub fn lower(module: &mut Module, intrinsics: &Intrinsics, body: &mut Body) -> Result<Vec<Inst>, String> {
    body.tidy();
    let calls = intrinsics.calls(body);
    if let Some(&(call, _)) = calls.iter().find(|&&(_, kind)| kind == Kind::Foreign) {
        let callee = body.direct_callee(call).expect("an intrinsic");
        return Err(format!("`@{}`, which C++ has no use for", module.name(callee).escape_ascii()));
    }
    let idle = calls.iter().any(|&(_, kind)| kind == Kind::Noop).then(|| idle_frame(module));
    let cx = &module.cx;
    let mut insertions = Insertions::default();
    let mut transfers = Vec::new();
    for (call, kind) in calls {
        let args = body.call_args(cx, call).to_vec();
        let mut emitter = Emitter::like(cx, body, call);
        match kind {
            Kind::Resume | Kind::Destroy => {
                let entry = if kind == Kind::Resume { Entry::Resume } else { Entry::Destroy };
                let function = entry.field(cx).load(&mut emitter, args[0]);
                retarget(cx, emitter.body, call, Entry::call_site(cx, TailKind::None), &[function, args[0]]);
            }
            Kind::Done => {
                let function = Entry::Resume.field(cx).load(&mut emitter, args[0]);
                let null = emitter.body.zero(cx, Type::PTR);
                let is_done = emitter.compare(IntPredicate::Eq, function, null);
                emitter.body.replace(call, is_done);
            }
            Kind::Promise => {
                let address = promise_or_handle(&mut emitter, &args)?;
                emitter.body.replace(call, address);
            }
            Kind::Noop => {
                let address = emitter.body.global(idle.expect("it was made"), Type::PTR);
                emitter.body.replace(call, address);
            }
            Kind::Await | Kind::AwaitHandle => {
                let result = if kind == Kind::Await { emitter.body.ty(call) } else { Type::PTR };
                let site = CallSiteData::plain(cx.function_type(result, &[Type::PTR; 2], false));
                retarget(cx, emitter.body, call, site, &[args[2], args[0], args[1]]);
            }
            _ => {}
        }
        insertions.before(call, emitter.emitted);
        if kind == Kind::AwaitHandle {
            transfers.push(add_transfer(cx, body, call, &mut insertions));
        }
    }
    insertions.apply(body);
    body.tidy();
    Ok(transfers)
}

/// Makes an ordinary call or invoke of an intrinsic's, with the bundles that it had.
fn retarget(cx: &Context, body: &mut Body, call: Inst, site: CallSiteData, operands: &[Value]) {
    let bundles = cx.call_site(body[call].call_site()).bundles.clone();
    let bundled = &body.operands(call)[1 + body.call_args(cx, call).len()..];
    let operands = [operands, bundled].concat();
    let result = cx.signature(site.signature).result;
    let site = cx.intern_call_site(CallSiteData { bundles, ..site });
    body[call] = body.with_operands(Row::call(body.op(call), result, site, Intrinsic::None), &operands);
}

/// The arguments are a pointer, the promise's alignment, and whether the pointer is to the promise.
fn promise_or_handle(emitter: &mut Emitter<'_>, args: &[Value]) -> Result<Value, String> {
    let align = emitter.body.as_int(args[1]).and_then(|bytes| Align::new(bytes.max(1) as u64));
    let Some((align, is_backwards)) = align.zip(emitter.body.as_int(args[2])) else {
        return Err("a promise whose alignment is no constant power of two".into());
    };
    let offset = u128::from(promise_offset(emitter.cx, align));
    let distance = if is_backwards == 0 { offset } else { offset.wrapping_neg() };
    let distance = emitter.body.int(emitter.cx.index_type(Type::PTR), distance);
    Ok(emitter.value(Row::gep(Type::PTR, Type::I8, &[args[0], distance])))
}

/// Resumes the coroutine that `call` returns.
fn add_transfer(cx: &Context, body: &mut Body, call: Inst, insertions: &mut Insertions) -> Inst {
    let block = body.block_of(call);
    let next = body.insts(block).iter().copied().skip_while(|&inst| inst != call).nth(1);
    let mut emitter = Emitter::like(cx, body, call);
    let function = Entry::Resume.field(cx).load(&mut emitter, call.value());
    let site = cx.intern_call_site(Entry::call_site(cx, TailKind::None));
    let row = Row::call(Opcode::Call, Type::VOID, site, Intrinsic::None);
    let row = emitter.body.with_operands(row, &[function, call.value()]);
    let transfer = emitter.inst(row);
    match next {
        Some(next) => insertions.before(next, emitter.emitted),
        None => insertions.on_edge(Edge::new(block, 0), emitter.emitted),
    }
    transfer
}

/// The frame of the coroutine that does nothing, and is never done.
fn idle_frame(module: &mut Module) -> GlobalId {
    const NAME: &str = "coro.noop.frame";
    if let Some(known) = module.find(NAME) {
        return known;
    }
    let mut body = Body::new(&[Type::PTR]);
    let entry = body.add_block();
    body.append(entry, Row::new(Opcode::Ret, Type::VOID, &[]));
    let definition = Definition::Present(Box::new(body));
    let function = Function { convention: CallingConvention::FAST, definition, ..Function::default() };
    let signature = Entry::call_site(&module.cx, TailKind::None).signature;
    let function = add_local(module, b"coro.noop", signature, GlobalKind::Function(function));

    let ty = module.cx.array_type(Type::PTR, 2);
    let initializer = Some(module.cx.aggregate_const(ty, &[module.address(function); 2]));
    let frame = Variable { initializer, is_constant: true, ..Variable::default() };
    add_local(module, NAME.as_bytes(), ty, GlobalKind::Variable(frame))
}

/// Adds an internal global, with a number after its name if that is taken.
pub fn add_local(module: &mut Module, name: &[u8], ty: Type, kind: GlobalKind) -> GlobalId {
    let numbered = (1..).map(|number| [name, format!(".{number}").as_bytes()].concat());
    let name = [name.to_vec()].into_iter().chain(numbered).find(|name| module.find(name).is_none());
    let global = Global::new(module.cx.symbol(name.expect("there are more numbers than names")), ty, kind);
    module.add_global(Global { linkage: Linkage::Internal, dso_local: true, ..global })
}
