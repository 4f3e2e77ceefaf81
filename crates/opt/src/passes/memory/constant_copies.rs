//! Reads a constant itself, in place of a stack slot that is only ever a copy of it.
//!
//! The copy must fill the slot before every read. Unwritten bytes are `undef`, and the constant's might be poison.

use phinery_analysis::{Aliases, Base, Program, Transfer};
use phinery_ir::{Body, Captures, Inst, Intrinsic, ModRef, Opcode, StackSlot, Value};
use smallvec::{SmallVec, smallvec};

use crate::tools::Users;

/// A slot with more pointers into it is left alone.
const MAX_POINTERS: usize = 128;

/// If `inst` fills such a slot: the slot, and the instructions that go with it.
pub(super) fn find(
    program: Program<'_>,
    aliases: &Aliases<'_>,
    body: &Body,
    users: &Users,
    inst: Inst,
    dominates: impl Fn(Inst, Inst) -> bool,
) -> Option<(Inst, SmallVec<[Inst; 4]>)> {
    let copy = Transfer::of(body, inst)?;
    let slot = Base::Value(copy.dest).as_alloca(body).filter(|_| body.op(copy.source).is_leaf())?;
    let (size, align) = aliases.object_extent(body, Base::Value(copy.dest))?;
    (body[slot].stack_slot() == StackSlot::aligned(align)
        && copy.size(body) == Some(size)
        && body.ty(copy.source) == body.ty(slot)
        && aliases.is_unchanging(body, Base::under(program.cx(), body, copy.source))
        && aliases.is_dereferenceable(body, copy.source, size, align))
    .then_some(())?;

    let (mut pointers, mut next): (SmallVec<[Value; 16]>, _) = (smallvec![copy.dest], 0);
    let (mut going, mut comparisons) = (SmallVec::new(), SmallVec::<[Inst; 4]>::new());
    let is_same_copy =
        |other: Transfer| (other.intrinsic, other.dest, other.source) == (Intrinsic::Memcpy, copy.dest, copy.source);
    while let Some(&pointer) = pointers.get(next) {
        next += 1;
        for &user in users.of(pointer) {
            match body.op(user) {
                Opcode::Removed => {}
                Opcode::Load if body[user].is_plain_access() && dominates(inst, user) => {}
                Opcode::ICmp => comparisons.push(user),
                Opcode::Gep | Opcode::Phi | Opcode::Select
                    if body.ty(user).is_pointer() && pointers.len() < MAX_POINTERS =>
                {
                    pointers.extend(Some(user.value()).filter(|derived| !pointers.contains(derived)));
                }
                _ if body[user].intrinsic() == Intrinsic::LifetimeStart => {
                    going.push((body.block_of(user) == body.block_of(inst) && dominates(user, inst)).then_some(user)?)
                }
                _ if body[user].intrinsic().is_lifetime() || Transfer::of(body, user).is_some_and(is_same_copy) => {
                    going.push(user)
                }
                op => {
                    (op.is_call() && dominates(inst, user) && only_reads(program, body, user, pointer)).then_some(())?
                }
            }
        }
    }
    // The slot's address is about to equal the constant's, so it may be compared only with itself.
    let is_inside = |value: &Value| pointers.contains(&body.resolve(*value));
    let has_one_object = |&pointer: &Value| match body.op(pointer) {
        Opcode::Phi => body.operands_of(&body[pointer]).iter().all(is_inside),
        Opcode::Select => body.operands_of(&body[pointer])[1..].iter().all(is_inside),
        _ => true,
    };
    let stays_inside =
        |&test: &Inst| body.operands(test).iter().all(|side| is_inside(side) || body.op(*side) == Opcode::Null);
    (comparisons.is_empty() || comparisons.iter().all(stays_inside) && pointers.iter().all(has_one_object))
        .then_some((slot, going))
}

fn only_reads(program: Program<'_>, body: &Body, inst: Inst, pointer: Value) -> bool {
    let call = program.call(body, inst);
    let mut positions =
        body.operands(inst).iter().enumerate().filter(|&(_, &operand)| body.resolve(operand) == pointer);
    call.site.bundles.is_empty()
        && positions.all(|(position, _)| {
            position.checked_sub(1).is_some_and(|index| {
                call.captures(index) == Captures::NONE
                    && !call.param_access(index, call.memory()).contains(ModRef::WRITE)
            })
        })
}
