//! May the readers of a stack slot that is only ever a copy of a constant read the constant itself?
//!
//! The copy must fill the slot before every read. Unwritten bytes are `undef`, and the constant's might be poison.

use phinery_analysis::{Base, Program, Transfer};
use phinery_ir::{Body, Captures, Inst, Intrinsic, ModRef, Opcode, StackSlot, Value};
use smallvec::{SmallVec, smallvec};

use super::copies::{CopyMemory, FixedCopy};
use super::permits::RemovalPermit;
use crate::owners::refusal::{Refusal, require};

/// A slot with more pointers into it is left alone.
const MAX_POINTERS: usize = 128;

pub struct ConstantPermit {
    pub slot: Inst,
    pub constant: Value,
    /// The copies and the lifetime markers, which go with the slot.
    pub going: SmallVec<[RemovalPermit; 4]>,
    /// The copy took the constant's type away, so these may read it as any other.
    pub retyped: SmallVec<[Inst; 8]>,
}

impl CopyMemory<'_> {
    pub fn may_read_constant(&mut self, body: &Body, copy: &FixedCopy) -> Result<ConstantPermit, Refusal> {
        let program = self.memory.program;
        let aliases = &self.memory.aliases;
        let Transfer { dest, source, .. } = copy.transfer;
        let slot = Base::Value(dest).as_alloca(body).ok_or(Refusal::NotOwnSlot)?;
        // An instruction might not be available wherever the slot is.
        require(body.op(source).is_leaf() && aliases.is_unchanging(body, copy.source.object), Refusal::MayBeWritten)?;
        let (size, align) = aliases.object_extent(body, Base::Value(dest)).ok_or(Refusal::NotOwnSlot)?;
        require(body[slot].stack_slot() == StackSlot::aligned(align) && copy.size == size, Refusal::NotOwnSlot)?;
        require(body.ty(source) == body.ty(slot), Refusal::OtherAddressSpace)?;
        // What never changes is never freed either.
        require(aliases.is_within_object(body, source, size, align), Refusal::MayBeOutOfBounds)?;
        require(!self.changed.contains(&copy.dest.object), Refusal::TooManyQuestions)?;

        let mut permit = ConstantPermit { slot, constant: source, going: smallvec![], retyped: smallvec![] };
        let mut pointers: SmallVec<[Value; 16]> = smallvec![dest];
        let mut comparisons = SmallVec::<[Inst; 4]>::new();
        let is_same_copy =
            |other: Transfer| other.intrinsic == Intrinsic::Memcpy && other.dest == dest && other.source == source;
        // Only a store gives memory a type, and a constant global has seen none.
        let may_have_type = body.op(source) == Opcode::Arg && program.cx().metadata.may_have_type_tags();
        let mut next = 0;
        while let Some(&pointer) = pointers.get(next) {
            next += 1;
            for &user in self.users.of(pointer) {
                let row = &body[user];
                match row.op {
                    Opcode::Removed => {}
                    Opcode::ICmp => comparisons.push(user),
                    Opcode::Gep | Opcode::Phi | Opcode::Select if row.ty.is_pointer() => {
                        require(pointers.len() < MAX_POINTERS, Refusal::TooManyQuestions)?;
                        if !pointers.contains(&user.value()) {
                            pointers.push(user.value());
                        }
                    }
                    // A new lifetime empties the slot, so the copy must follow it at once.
                    _ if row.intrinsic() == Intrinsic::LifetimeStart => {
                        let is_in_block = body.block_of(user) == body.block_of(copy.inst);
                        require(is_in_block && self.precedes(body, user, copy.inst), Refusal::MayBeWritten)?;
                        permit.going.push(RemovalPermit { write: user });
                    }
                    _ if row.intrinsic().is_lifetime() || Transfer::of(body, user).is_some_and(is_same_copy) => {
                        permit.going.push(RemovalPermit { write: user });
                    }
                    op => {
                        let is_reader = op == Opcode::Load && row.is_plain_access()
                            || op.is_call() && only_reads(program, body, user, pointer);
                        require(is_reader && self.precedes(body, copy.inst, user), Refusal::MayBeWritten)?;
                        // The tags of a callee's loads are out of reach.
                        let is_own_access = op == Opcode::Load || row.intrinsic() != Intrinsic::None;
                        require(is_own_access || !may_have_type, Refusal::WouldRetype)?;
                        permit.retyped.push(user);
                    }
                }
            }
        }
        require(comparisons.is_empty() || stay_inside(body, &comparisons, &pointers), Refusal::NotOwnSlot)?;
        self.changed.insert(copy.source.object);
        Ok(permit)
    }
}

/// The slot's address is about to equal the constant's, so it may be compared only with itself and with null.
fn stay_inside(body: &Body, comparisons: &[Inst], pointers: &[Value]) -> bool {
    let is_inside = |value: &Value| pointers.contains(&body.resolve(*value));
    let has_one_object = |&pointer: &Value| match body.op(pointer) {
        Opcode::Phi => body.operands_of(&body[pointer]).iter().all(is_inside),
        Opcode::Select => body.operands_of(&body[pointer])[1..].iter().all(is_inside),
        _ => true,
    };
    let mut sides = comparisons.iter().flat_map(|&test| body.operands(test));
    sides.all(|side| is_inside(side) || body.op(*side) == Opcode::Null) && pointers.iter().all(has_one_object)
}

fn only_reads(program: Program<'_>, body: &Body, inst: Inst, pointer: Value) -> bool {
    let call = program.call(body, inst);
    let is_read = |index| {
        call.captures(index) == Captures::NONE && !call.param_access(index, call.memory()).contains(ModRef::WRITE)
    };
    let mut args = body.operands(inst)[1..].iter().enumerate();
    call.site.bundles.is_empty()
        && body.resolve(body.callee(inst)) != pointer
        && args.all(|(index, &arg)| body.resolve(arg) != pointer || is_read(index))
}
