//! The number and the types of each instruction's operands. `operations` has the rules that constant expressions share.

use phinery_ir::{Block, Body, ConstKind, Inst, Opcode, Ordering, RmwOp, Row, Type, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Checker;
use super::fault::{Check, OrFault, ensure, fault};
use super::function::Subject;
use super::operations;
use super::types::{TypeTraits, is_first_class, same_shape};

impl Checker<'_> {
    #[inline]
    pub(super) fn operation(
        &mut self,
        subject: &Subject,
        block: Block,
        inst: Inst,
        row: &Row,
        operands: &[Value],
    ) -> Check {
        use Opcode::*;
        let cx = self.cx;
        let body = subject.body;
        let name = row.op.name();
        let ty = |value: Value| body.ty(value);
        match (row.op, operands) {
            (Load, &[address]) => self.access(row, ty(address), row.ty)?,
            (Store | AtomicRmw, &[address, value]) => self.access(row, ty(address), ty(value))?,
            (Call | Invoke | CallBr, [_, ..]) => self.call(subject, inst)?,
            (Gep, &[base, ref indices @ ..]) => self.gep(body, row, base, indices)?,
            (Jump | Unreachable | Mutable, []) => {}
            (Branch, &[condition]) => ensure!(ty(condition) == Type::I1, "a branch's condition must be an `i1`"),
            (Alloca, &[count]) => self.alloca(body, row, count)?,
            (ICmp | FCmp, &[left, right]) => {
                let lane = cx.lane_type(ty(left));
                ensure!(row.op == FCmp || lane.is_int() || lane.is_pointer(), "`icmp` takes integers or pointers");
                ensure!(row.op == ICmp || lane.is_float(), "`fcmp` takes floats");
                ensure!(ty(left) == ty(right), "the operands of `{name}` must have one type");
                ensure!(row.ty == cx.with_lane_type(ty(left), Type::I1), "`{name}` gives an `i1` for each lane");
            }
            (op, &[left, right]) if op.is_binary() => operations::binary(cx, op, row.ty, ty(left), ty(right))?,
            (op, &[source]) if op.is_cast() => operations::cast(cx, op, ty(source), row.ty)?,
            (FNeg, &[value]) => operations::binary(cx, FNeg, row.ty, ty(value), ty(value))?,
            (Phi | Latest, _) => {
                ensure!(
                    row.op == Latest || operands.len() == body.preds(block).len(),
                    "a phi needs one input for each edge"
                );
                ensure!(operands.iter().all(|&input| ty(input) == row.ty), "a phi's inputs must have its type");
                ensure!(
                    is_first_class(row.ty) && row.ty != Type::TOKEN && row.ty != Type::METADATA,
                    "a phi cannot have this type"
                );
            }
            (Select, &[condition, first, second]) => {
                ensure!(ty(first) == row.ty && ty(second) == row.ty, "both values of a `select` must have one type");
                ensure!(row.ty != Type::TOKEN, "a `select` cannot choose between tokens");
                let fits = !ty(condition).is_vector() || same_shape(cx, ty(condition), row.ty);
                ensure!(
                    cx.lane_type(ty(condition)) == Type::I1 && fits,
                    "the condition must be an `i1`, or one for each lane"
                );
            }
            (Freeze | Read | Copy, &[value]) => ensure!(ty(value) == row.ty, "`{name}` keeps its operand's type"),
            (Assign, &[register, value]) if body.op(register) == Mutable => {
                ensure!(ty(register) == ty(value), "the value does not have the register's type")
            }
            (ExtractValue, &[aggregate]) => {
                ensure!(self.member(row, ty(aggregate))? == row.ty, "the result does not have the member's type")
            }
            (InsertValue, &[aggregate, value]) => {
                let fits = self.member(row, ty(aggregate))? == ty(value) && row.ty == ty(aggregate);
                ensure!(fits, "the value does not have the type of the member that it replaces");
            }
            (ExtractElement | InsertElement | ShuffleVector, &[.., last]) => {
                let types: SmallVec<[Type; 3]> = operands.iter().copied().map(ty).collect();
                operations::lanes(cx, row.op, row.ty, &types, || body.to_const(cx, last))?;
            }
            (CmpXchg, &[address, expected, new]) => {
                ensure!(ty(expected) == ty(new), "the expected and the new value must have one type");
                self.access(row, ty(address), ty(new))?;
            }
            (Fence, []) => {
                let is_weak =
                    matches!(row.access().ordering, Ordering::NotAtomic | Ordering::Unordered | Ordering::Monotonic);
                ensure!(!is_weak, "a fence must be `acquire`, `release`, `acq_rel` or `seq_cst`");
            }
            (VaArg, [_]) => {
                ensure!(is_first_class(row.ty) && row.ty != Type::METADATA, "`va_arg` cannot give this type")
            }
            (Ret, [] | [_]) => {
                let returned = operands.first().map_or(Type::VOID, |&value| ty(value));
                ensure!(
                    returned == cx.signature(subject.signature).result,
                    "this is not the type that the function returns"
                );
            }
            (Switch, &[condition, ref cases @ ..]) => self.switch(body, condition, cases)?,
            (IndirectBr, &[address]) => ensure!(ty(address).is_pointer(), "`indirectbr` takes a pointer"),
            (LandingPad, _)
            | (Resume | CatchSwitch | CatchRet | CleanupRet, [_])
            | (CatchPad | CleanupPad, [_, ..]) => {
                self.unwinding(subject, block, inst)?;
            }
            _ => return Err(fault(format_args!("`{name}` cannot stand here, or has the wrong number of operands"))),
        }
        Ok(())
    }

    #[inline]
    fn gep(&mut self, body: &Body, row: &Row, base: Value, indices: &[Value]) -> Check {
        let cx = self.cx;
        let element = row.element_type();
        let constant = |index: Value| match body.as_int(index) {
            None if body.ty(index).is_vector() => operations::uniform_int(cx, body.to_const(cx, index)?),
            scalar => scalar,
        };
        let indices = indices.iter().map(|&index| (body.ty(index), constant(index)));
        operations::gep(cx, row.ty, element, body.ty(base), indices)?;
        let is_scalable = element.is_struct() && self.traits(element).contains(TypeTraits::SCALABLE);
        ensure!(!is_scalable, "`getelementptr` cannot index a struct that holds a scalable vector");
        Ok(())
    }

    #[inline]
    fn alloca(&mut self, body: &Body, row: &Row, count: Value) -> Check {
        let element = row.element_type();
        ensure!(self.is_sized(element), "`alloca` needs a type that has a size");
        let is_barred = self.traits(element).contains(TypeTraits::BARRED_FROM_STACK);
        ensure!(!is_barred, "this target type cannot be on the stack");
        ensure!(body.ty(count).is_int() && row.ty.is_pointer(), "the count of an `alloca` must be an integer");
        let is_one_pointer = || element.is_pointer() && body.as_int(count) == Some(1);
        ensure!(!row.stack_slot().swifterror || is_one_pointer(), "a `swifterror` slot holds one pointer");
        Ok(())
    }

    fn switch(&self, body: &Body, condition: Value, cases: &[Value]) -> Check {
        let ty = body.ty(condition);
        ensure!(ty.is_int(), "a switch's condition must be an integer");
        let is_wide = |constant| matches!(self.cx.constant(constant).kind, ConstKind::WideInt(_));
        let is_number = |case: Value| body.op(case) == Opcode::Int || body[case].as_const().is_some_and(is_wide);
        let fit = cases.iter().all(|&case| is_number(case) && body.ty(case) == ty);
        ensure!(fit, "a case must be a constant of the condition's type");
        // Equal constants are equal values.
        let distinct: FxHashSet<Value> = cases.iter().copied().collect();
        ensure!(distinct.len() == cases.len(), "the switch has two cases for one value");
        Ok(())
    }

    fn member(&self, row: &Row, aggregate: Type) -> Check<Type> {
        let step = |outer: Type, &index: &u32| {
            self.cx.member_count(outer).filter(|&count| outer.is_aggregate() && u64::from(index) < count)?;
            self.cx.member_type(outer, index.into())
        };
        row.indices(self.cx).iter().try_fold(aggregate, step).or_fault("the aggregate has no such member")
    }

    /// An access to a value of type `ty`.
    #[inline]
    fn access(&mut self, row: &Row, address: Type, ty: Type) -> Check {
        ensure!(address.is_pointer(), "the address of a `{}` must be a pointer", row.op.name());
        ensure!(self.is_sized(ty), "`{}` needs a type that has a size", row.op.name());
        if row.is_plain_access() && matches!(row.op, Opcode::Load | Opcode::Store) {
            Ok(())
        } else {
            self.atomic(row, ty)
        }
    }

    fn atomic(&self, row: &Row, ty: Type) -> Check {
        use {Ordering::*, RmwOp::*};
        let access = row.access();
        let name = row.op.name();
        let lane = self.cx.lane_type(ty);
        let (fits, barred): (bool, &[Ordering]) = match (row.op, access.rmw) {
            (Opcode::Load | Opcode::Store, _) if access.ordering == NotAtomic => return Ok(()),
            (Opcode::Load, _) => (lane.is_scalar(), &[Release, AcqRel]),
            (Opcode::Store, _) => (lane.is_scalar(), &[Acquire, AcqRel]),
            (Opcode::CmpXchg, _) => (ty.is_int() || ty.is_pointer(), &[NotAtomic, Unordered]),
            (_, Xchg) => (ty.is_scalar(), &[NotAtomic, Unordered]),
            (_, FAdd | FSub | FMax | FMin | FMaximum | FMinimum) => (lane.is_float(), &[NotAtomic, Unordered]),
            _ => (ty.is_int(), &[NotAtomic, Unordered]),
        };
        ensure!(fits, "this atomic `{name}` cannot work on this type");
        ensure!(!barred.contains(&access.ordering), "`{name}` cannot be `{}`", access.ordering.name());
        let can_fail = row.op != Opcode::CmpXchg || matches!(access.failure_ordering, Monotonic | Acquire | SeqCst);
        ensure!(can_fail, "a failed `cmpxchg` only reads, so it is `monotonic`, `acquire` or `seq_cst`");
        let is_whole = self.cx.size_in_bits(ty).is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        ensure!(is_whole, "an atomic access must cover a power of two of bytes");
        Ok(())
    }
}
