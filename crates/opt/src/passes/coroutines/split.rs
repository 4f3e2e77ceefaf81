//! Cuts one coroutine into its ramp and the two functions that go on with it.

use phinery_analysis::Dominators;
use phinery_ir::{
    Attr, AttrMask, AttrSet, Block, Body, CallingConvention, Context, Definition, Edge, Function, GlobalId, GlobalKind,
    Inst, MdKind, Module, Opcode, Row, TailKind, Type, UnnamedAddr, Value,
};
use rustc_hash::FxHashMap;

use super::frame::{Entry, Field, Frame};
use super::handles::add_local;
use super::intrinsics::{Intrinsics, Kind};
use super::resumption::{Resumption, SUSPENDED};
use super::scopes;
use super::slots::{self, Survey, place_of};
use crate::tools::{Emitter, Insertions};

/// What the ramp may promise of itself, but is not true of the code after a suspension.
const RAMP_ONLY: AttrMask = AttrMask::of(&[
    Attr::PresplitCoroutine,
    Attr::AlwaysInline,
    Attr::NoReturn,
    Attr::NoUnwind,
    Attr::NoRecurse,
    Attr::WillReturn,
    Attr::Memory,
    Attr::AllocSize,
    Attr::AllocKind,
]);

/// A body that is no coroutine is left as it is.
pub fn split(
    module: &mut Module,
    intrinsics: &Intrinsics,
    id: GlobalId,
    ramp: &mut Body,
    transfers: &[Inst],
) -> Result<(), String> {
    let calls = intrinsics.calls(ramp);
    let Some(begin) = find_begin(ramp, &calls)? else {
        // The front end's `llvm.coro.begin` could not be reached, and so nothing here has a frame.
        calls.iter().for_each(|&(call, _)| ramp.remove(call));
        ramp.tidy();
        return Ok(());
    };
    slots::make_static(ramp)?;
    let cx = &module.cx;
    let identity = ramp.as_inst(ramp.operands(begin)[1]).filter(|&call| intrinsics.kind(ramp, call) == Some(Kind::Id));
    let identity = ramp.call_args(cx, identity.ok_or("a coroutine without `llvm.coro.id`")?);
    let mut frame = Frame::new(cx, ramp.as_int(identity[0]).unwrap_or(0) as u64);
    let promise = identity[1];
    let objects = Survey { module, intrinsics, function: id, body: ramp }.objects(promise);
    let frees = calls.iter().filter(|&&(_, kind)| kind == Kind::Free);
    let freeing: Vec<Block> = frees.map(|&(free, _)| ramp.block_of(free)).collect();
    settle_allocation(ramp, &calls, begin);
    let addresses = slots::move_to_frame(module, ramp, &mut frame, begin, &objects, promise)?;
    let state = frame.add_field(cx, Type::I32)?;
    record_states(cx, ramp, &calls, begin.value(), state);

    let mut resumption = Resumption::new(cx, ramp.clone(), begin, &addresses);
    resumption.dispatch(&calls, state);
    resumption.leave(&calls, transfers);
    let spills = resumption.reload(&mut frame, &freeing)?;
    spill(cx, ramp, begin, begin.value(), &spills, &FxHashMap::default());
    spill(cx, &mut resumption.body, begin, resumption.frame, &spills, &resumption.copies);
    settle_size(ramp, &calls, &frame);
    settle_size(&mut resumption.body, &calls, &frame);

    let entries = [Entry::Resume, Entry::Destroy];
    let bodies = entries.map(|entry| resumption.finish(entry));
    let functions: Vec<GlobalId> =
        entries.into_iter().zip(bodies).map(|(entry, body)| add_entry(module, id, entry, body)).collect();
    finish_ramp(&module.cx, ramp, &calls, begin, &functions);
    Ok(())
}

fn find_begin(body: &Body, calls: &[(Inst, Kind)]) -> Result<Option<Inst>, String> {
    let mut begins = calls.iter().filter(|&&(_, kind)| kind == Kind::Begin).map(|&(call, _)| call);
    let begin = begins.next();
    if begins.next().is_some() {
        return Err("several coroutines in one function".into());
    }
    if begin.is_some() && body.all_insts().any(|inst| matches!(body.op(inst), Opcode::CleanupPad | Opcode::CatchSwitch))
    {
        return Err("a coroutine with Windows's kind of exceptions".into());
    }
    Ok(begin)
}

/// The frame is always on the heap. `begin` stays as a name for it.
fn settle_allocation(body: &mut Body, calls: &[(Inst, Kind)], begin: Inst) {
    for &(call, kind) in calls {
        match kind {
            Kind::Id => body.remove(call),
            Kind::Alloc => {
                let is_needed = body.bool(true);
                body.replace(call, is_needed);
            }
            Kind::Begin => body[call] = Row::new(Opcode::Freeze, Type::PTR, &[body.operands(call)[2]]),
            Kind::Frame => body.replace(call, begin.value()),
            Kind::Free => body.replace(call, body.operands(call)[2]),
            _ => {}
        }
    }
    body.tidy();
}

/// Notes in the frame which suspension comes next. That happens at its `llvm.coro.save`, since from there on another
/// thread may resume the coroutine.
fn record_states(cx: &Context, body: &mut Body, calls: &[(Inst, Kind)], frame: Value, state: Field) {
    let of_kind = |wanted| calls.iter().filter(move |&&(_, kind)| kind == wanted).map(|&(call, _)| call);
    let is_set = |body: &Body, call| body.as_int(body.operands(call)[2]) == Some(1);
    let last = of_kind(Kind::Suspend).position(|suspend| is_set(body, suspend));
    let saves = of_kind(Kind::Suspend).enumerate().map(|(number, suspend)| {
        let save = body.as_inst(body.operands(suspend)[1]).unwrap_or(suspend);
        (save, Some(number), is_set(body, suspend))
    });
    // A coroutine that an exception leaves counts as suspended at its end.
    let unwindings = of_kind(Kind::End).filter(|&end| is_set(body, end)).map(|end| (end, last, true));
    let mut insertions = Insertions::default();
    for (anchor, number, is_done) in saves.chain(unwindings).collect::<Vec<_>>() {
        let mut emitter = Emitter::like(cx, body, anchor);
        if let Some(number) = number {
            let number = emitter.body.int(state.ty, number as u128);
            state.store(&mut emitter, frame, number);
        }
        if is_done {
            let null = emitter.body.zero(cx, Type::PTR);
            Entry::Resume.field(cx).store(&mut emitter, frame, null);
        }
        insertions.before(anchor, emitter.emitted);
    }
    insertions.apply(body);
    of_kind(Kind::Save).for_each(|save| body.remove(save));
    body.tidy();
}

/// Stores each value as soon as both it and the frame exist, and in its slot too if it has one among the `copies`.
fn spill(
    cx: &Context,
    body: &mut Body,
    begin: Inst,
    frame: Value,
    spills: &[(Value, Field)],
    copies: &FxHashMap<Value, Value>,
) {
    let dominators = Dominators::new(body);
    let mut insertions = Insertions::default();
    for &(value, field) in spills {
        let is_later = |&inst: &Inst| dominators.dominates_inst(body, frame, inst);
        // A resumption never runs what the ramp did before `begin`, and the block of that store is dropped with the rest.
        let origin = body.as_inst(value).filter(is_later).unwrap_or(begin);
        let (block, position) = place_of(body, origin);
        let next = body.insts(block)[position + 1..]
            .iter()
            .copied()
            .find(|&inst| body.op(inst) != Opcode::Phi && !body.op(inst).is_pad());
        let mut emitter = Emitter::like(cx, body, origin);
        field.store(&mut emitter, frame, value);
        if let Some(&slot) = copies.get(&value) {
            emitter.inst(Row::store(slot, value, field.align));
        }
        match next {
            Some(next) => insertions.before(next, emitter.emitted),
            None => insertions.on_edge(Edge::new(block, 0), emitter.emitted),
        }
    }
    insertions.apply(body);
}

fn settle_size(body: &mut Body, calls: &[(Inst, Kind)], frame: &Frame) {
    for &(call, kind) in calls {
        let bytes = match kind {
            Kind::Size => frame.size(),
            Kind::Align => frame.align.bytes(),
            _ => continue,
        };
        let bytes = body.int(body.ty(call), bytes.into());
        body.replace(call, bytes);
    }
}

fn add_entry(module: &mut Module, ramp: GlobalId, entry: Entry, mut body: Body) -> GlobalId {
    let cx = &module.cx;
    let original = module.global(ramp);
    let function = original.as_function().expect("a function");
    let name = [module.name(ramp), if entry == Entry::Resume { &b".resume"[..] } else { b".destroy" }].concat();
    let subprogram = original.attachment(MdKind::DBG).map(|old| scopes::move_to_copy(cx, &mut body, old, &name));

    let mut attrs = cx.attributes.function(function.attrs).clone();
    attrs.remove(RAMP_ONLY);
    let of_frame = cx.attributes.edit_set(AttrSet::EMPTY, |attrs| attrs.add(Attr::NoUndef));
    let function = Function {
        attrs: cx.attributes.list(cx.attributes.intern(attrs), AttrSet::EMPTY, &[of_frame]),
        convention: CallingConvention::FAST,
        personality: function.personality,
        definition: Definition::Present(Box::new(body)),
        ..Function::default()
    };
    let section = original.section;
    let signature = Entry::call_site(cx, TailKind::None).signature;
    let id = add_local(module, &name, signature, GlobalKind::Function(function));
    let global = module.global_mut(id);
    global.section = section;
    global.unnamed_addr = UnnamedAddr::Global;
    global.attachments.extend(subprogram.map(|subprogram| (MdKind::DBG, subprogram)));
    id
}

fn finish_ramp(cx: &Context, body: &mut Body, calls: &[(Inst, Kind)], begin: Inst, functions: &[GlobalId]) {
    let mut emitter = Emitter::like(cx, body, begin);
    for (entry, &function) in [Entry::Resume, Entry::Destroy].into_iter().zip(functions) {
        let address = emitter.body.global(function, Type::PTR);
        entry.field(cx).store(&mut emitter, begin.value(), address);
    }
    let stores = emitter.emitted;
    let (block, position) = place_of(body, begin);
    body.place_at(block, position + 1, &stores);
    for &(call, kind) in calls {
        let value = match kind {
            Kind::Begin => body[call].first(),
            Kind::Suspend => body.int(Type::I8, SUSPENDED),
            Kind::IsInRamp => body.bool(true),
            Kind::End if body.ty(call).is_void() => {
                body.remove(call);
                continue;
            }
            // Before LLVM 22 it told whether this is a resumption.
            Kind::End => body.bool(false),
            _ => continue,
        };
        body.replace(call, value);
    }
    body.tidy();
}
