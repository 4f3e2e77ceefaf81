//! Answers `llvm.objectsize`, on which `_FORTIFY_SOURCE` rests, and drops the checks that an answer makes idle.
//!
//! *Unknown* is always a right answer, and switches the check off. So an exact answer is given as soon as there is one,
//! which frees the object for other passes, and any other waits until inlining can show no more.

mod bounds;
mod dynamic;
mod origin;

use phinery_ir::{Align, Attr, Inst, Intrinsic, Opcode, Row, TailKind, Type, Value, low_bits};

use self::dynamic::Shadows;
use self::origin::Question;
use crate::owners::library;
use crate::tools::{Emitter, Insertions};
use crate::unit::Unit;

pub(crate) fn fold_known_sizes(unit: &mut Unit<'_>) -> bool {
    run(unit, false)
}

pub(crate) fn settle_sizes(unit: &mut Unit<'_>) -> bool {
    run(unit, true)
}

fn run(unit: &mut Unit<'_>, is_last_chance: bool) -> bool {
    // Few modules ask, and then no body need be searched. The code generator answers for other address spaces.
    if ["llvm.objectsize.i64.p0", "llvm.objectsize.i32.p0"].iter().all(|name| unit.program.module.find(name).is_none())
    {
        return false;
    }
    let calls: Vec<Inst> = unit.body.all_insts().filter(|&inst| unit.body.op(inst) == Opcode::Call).collect();
    let mut shadows = Shadows::default();
    let mut answers = Vec::new();
    for &call in &calls {
        if unit.body[call].intrinsic() == Intrinsic::ObjectSize {
            answers.extend(answer(unit, &mut shadows, call, is_last_chance).map(|answer| (call, answer)));
        }
    }
    shadows.insertions.apply(unit.body);
    answers.iter().for_each(|&(call, answer)| unit.body.replace(call, answer));

    let mut insertions = Insertions::default();
    let idle: Vec<_> =
        calls.into_iter().filter_map(|call| Some((call, uncheck(unit, &mut insertions, call)?))).collect();
    insertions.apply(unit.body);
    idle.iter().for_each(|&(call, result)| unit.body.replace(call, result));
    unit.body.tidy();
    !answers.is_empty() || !idle.is_empty()
}

fn answer(unit: &mut Unit<'_>, shadows: &mut Shadows, call: Inst, is_last_chance: bool) -> Option<Value> {
    let body = &mut *unit.body;
    let &[pointer, minimum, null_is_unknown, is_dynamic] = body.call_args(unit.program.cx(), call) else { return None };
    let [wants_minimum, null_is_unknown, is_dynamic] =
        [minimum, null_is_unknown, is_dynamic].map(|flag| body.as_int(flag) == Some(1));
    let question = Question { program: unit.program, attrs: unit.attrs, wants_minimum, null_is_unknown };
    let ty = body.ty(call);
    let most = low_bits(ty.int_width().filter(|&width| width <= 128)?);
    let room = bounds::room_after(&question, body, pointer).filter(|room| u128::from(room.bytes) <= most);
    if !room.as_ref().is_some_and(|room| room.is_exact) {
        if !is_last_chance {
            return None;
        }
        if is_dynamic && let Some(computed) = shadows.room_after(&question, body, call, pointer) {
            return Some(computed);
        }
    }
    let unknown = if wants_minimum { 0 } else { most };
    Some(body.int(ty, room.map_or(unknown, |room| room.bytes.into())))
}

/// Emits the plain form of a checked copy or fill whose check cannot fail, and returns what stands for its result.
fn uncheck(unit: &mut Unit<'_>, insertions: &mut Insertions, inst: Inst) -> Option<Value> {
    let module = unit.program.module;
    let body = &mut *unit.body;
    if body.op(inst) != Opcode::Call || body[inst].intrinsic() != Intrinsic::None {
        return None;
    }
    let call = unit.program.call(body, inst);
    let callee = call.callee.filter(|&callee| module.global(callee).is_declaration())?;
    let (intrinsic, source_type) = match module.name(callee) {
        b"__memcpy_chk" => (Intrinsic::Memcpy, Type::PTR),
        b"__memmove_chk" => (Intrinsic::Memmove, Type::PTR),
        b"__memset_chk" => (Intrinsic::Memset, Type::I32),
        _ => return None,
    };
    let args: [Value; 4] = body.call_args(&module.cx, inst).try_into().ok()?;
    let [dest, mut source, len, room] = args.map(|arg| body.resolve(arg));
    let size_type = module.cx.index_type(Type::PTR);
    let is_the_librarys = [inst.value(), dest, source, len, room].map(|value| body.ty(value))
        == [Type::PTR, Type::PTR, source_type, size_type, size_type];
    let is_plain = !call.has(Attr::NoBuiltin) && call.site.bundles.is_empty() && call.site.tail != TailKind::MustTail;
    let fits = len == room
        || body.as_signed(room) == Some(-1)
        || body.as_int(len).zip(body.as_int(room)).is_some_and(|(len, room)| len <= room);
    if !is_the_librarys || !is_plain || !fits || library::is_disabled_in(module, unit.attrs, callee) {
        return None;
    }
    let mut emit = Emitter::like(&module.cx, body, inst);
    if intrinsic == Intrinsic::Memset {
        source = emit.value(Row::new(Opcode::Trunc, Type::I8, &[source]));
    }
    let plain =
        unit.scratch.intrinsics.transfer(module, emit.body, intrinsic, (dest, Align::ONE), (source, Align::ONE), len);
    emit.inst(plain);
    insertions.before(inst, emit.emitted);
    Some(dest)
}
