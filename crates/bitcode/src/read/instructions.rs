//! Instructions other than calls. The reader works out each result's type; the verifier checks the operands.

use phinery_ir::{Access, Align, FloatPredicate, IntPredicate, Opcode, Ordering, RmwOp, Row, StackSlot, Type, Value};
use smallvec::SmallVec;

use super::function::FunctionReader;
use super::types::pointer_type;
use crate::codes::inst::*;
use crate::codes::{CASTS, FIRST_INT_PREDICATE, align_of, alloca, binary_of, flags_of};
use crate::error::{ensure, look_up, unknown};
use crate::stream::Fields;
use crate::{Error, Result};

/// An `icmp` or an `fcmp`, as the predicate says.
#[inline]
pub(super) fn comparison(predicate: u64, ty: Type, left: Value, right: Value) -> Result<Row> {
    Ok(match predicate.checked_sub(FIRST_INT_PREDICATE) {
        Some(index) => Row::icmp(look_up(IntPredicate::ALL, index, "predicate")?, ty, left, right),
        None => Row::fcmp(look_up(FloatPredicate::ALL, predicate, "predicate")?, ty, left, right),
    })
}

/// `row` with the flags that end its record, if any do.
#[inline]
fn with_flags(row: Row, mut fields: Fields) -> Row {
    row.with_flags(flags_of(row.op, fields.or_zero()))
}

#[inline]
fn alignment(code: u64) -> Result<Align> {
    align_of(code)?.ok_or_else(|| Error::new("an access has no alignment"))
}

fn ordering(code: u64) -> Result<Ordering> {
    ensure!(code != 0, "an atomic operation has no ordering");
    look_up(Ordering::ALL, code, "ordering")
}

impl FunctionReader<'_, '_> {
    /// An instruction's row, which is `Removed` for a call that has become a debug record. A terminator gets its edges.
    #[inline(always)]
    pub(super) fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        let cx = self.cx;
        Ok(match code {
            LOAD | ATOMIC_LOAD => {
                let address = self.typed_value(&mut fields)?;
                let ty = self.result_type(&mut fields)?;
                Row::memory(Opcode::Load, ty, self.access(code == ATOMIC_LOAD, fields)?, &[address])
            }
            STORE | ATOMIC_STORE => {
                let operands = [self.typed_value(&mut fields)?, self.typed_value(&mut fields)?];
                Row::memory(Opcode::Store, Type::VOID, self.access(code == ATOMIC_STORE, fields)?, &operands)
            }
            GEP => self.get_element_ptr(fields)?,
            CALL => self.call(fields)?,
            ALLOCA => self.alloca(fields)?,
            BINARY => {
                let (ty, operands) = self.operand_pair(&mut fields)?;
                with_flags(Row::new(binary_of(fields.next()?, cx.lane_type(ty))?, ty, &operands), fields)
            }
            CAST => {
                let source = self.typed_value(&mut fields)?;
                let ty = self.result_type(&mut fields)?;
                with_flags(Row::new(look_up(&CASTS, fields.next()?, "cast")?, ty, &[source]), fields)
            }
            COMPARE => {
                let (ty, [left, right]) = self.operand_pair(&mut fields)?;
                with_flags(comparison(fields.next()?, cx.with_lane_type(ty, Type::I1), left, right)?, fields)
            }
            BR => {
                self.successor(fields.next()?)?;
                let Some(if_false) = fields.optional() else { return Ok(Row::new(Opcode::Jump, Type::VOID, &[])) };
                self.successor(if_false)?;
                Row::new(Opcode::Branch, Type::VOID, &[self.value(&mut fields, Type::I1)?])
            }
            _ => self.rarer_instruction(code, fields)?,
        })
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        Ok(match code {
            PHI => self.phi(fields)?,
            SELECT => {
                let (ty, [if_true, if_false]) = self.operand_pair(&mut fields)?;
                with_flags(Row::new(Opcode::Select, ty, &[self.typed_value(&mut fields)?, if_true, if_false]), fields)
            }
            NEGATE | FREEZE => {
                let value = self.typed_value(&mut fields)?;
                ensure!(fields.or_zero() == 0, "there is no such operation");
                let op = if code == NEGATE { Opcode::FNeg } else { Opcode::Freeze };
                with_flags(Row::new(op, self.body.ty(value), &[value]), fields)
            }
            EXTRACT_VALUE | INSERT_VALUE => self.member_access(code, fields)?,
            EXTRACT_ELEMENT | INSERT_ELEMENT | SHUFFLE => self.lane_access(code, fields)?,
            CMPXCHG | ATOMIC_RMW | FENCE => self.atomic(code, fields)?,
            VA_ARG => {
                let list = self.type_and_value(&mut fields)?;
                Row::new(Opcode::VaArg, self.result_type(&mut fields)?, &[list])
            }
            RET if fields.is_empty() => Row::new(Opcode::Ret, Type::VOID, &[]),
            RET => Row::new(Opcode::Ret, Type::VOID, &[self.typed_value(&mut fields)?]),
            RESUME => Row::new(Opcode::Resume, Type::VOID, &[self.typed_value(&mut fields)?]),
            UNREACHABLE => Row::new(Opcode::Unreachable, Type::VOID, &[]),
            SWITCH => self.switch(fields)?,
            INDIRECT_BR => {
                let address = self.type_and_value(&mut fields)?;
                self.successors(fields)?;
                Row::new(Opcode::IndirectBr, Type::VOID, &[address])
            }
            INVOKE => self.invoke(fields)?,
            CALL_BR => self.call_br(fields)?,
            LANDING_PAD => self.landing_pad(fields)?,
            CATCH_PAD | CLEANUP_PAD | CATCH_SWITCH | CATCH_RET | CLEANUP_RET => self.funclet(code, fields)?,
            _ => return Err(unknown("instruction", code)),
        })
    }

    #[inline]
    fn result_type(&self, fields: &mut Fields) -> Result<Type> {
        let ty = self.tables.ty(fields)?;
        ensure!(!ty.is_void(), "only a function's result can be `void`");
        Ok(ty)
    }

    /// Two operands of one type.
    #[inline(always)]
    fn operand_pair(&mut self, fields: &mut Fields) -> Result<(Type, [Value; 2])> {
        let left = self.typed_value(fields)?;
        let ty = self.body.ty(left);
        Ok((ty, [left, self.value(fields, ty)?]))
    }

    fn type_and_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let ty = self.tables.ty(fields)?;
        self.value(fields, ty)
    }

    pub(super) fn successors(&mut self, fields: Fields) -> Result<()> {
        fields.0.iter().try_for_each(|&number| self.successor(number))
    }

    /// What follows the operands of a load or a store.
    #[inline(always)]
    fn access(&self, is_atomic: bool, mut fields: Fields) -> Result<Access> {
        let [align, volatile] = fields.array()?;
        let access = Access { volatile: volatile != 0, ..Access::plain(alignment(align)?) };
        if is_atomic { self.with_atomicity(access, &mut fields) } else { Ok(access) }
    }

    fn with_atomicity(&self, access: Access, fields: &mut Fields) -> Result<Access> {
        let [order, scope] = fields.array()?;
        let scope = look_up(&self.tables.sync_scopes, scope, "synchronization scope")?;
        Ok(Access { ordering: ordering(order)?, scope, ..access })
    }

    fn atomic(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        let mut access = Access::plain(Align::ONE);
        if code == FENCE {
            return Ok(Row::memory(Opcode::Fence, Type::VOID, self.with_atomicity(access, &mut fields)?, &[]));
        }
        let address = self.typed_value(&mut fields)?;
        let value = self.typed_value(&mut fields)?;
        let ty = self.body.ty(value);
        if code == ATOMIC_RMW {
            access.rmw = look_up(RmwOp::ALL, fields.next()?, "operation")?;
            access.volatile = fields.next()? != 0;
            access = self.with_atomicity(access, &mut fields)?;
            access.align = alignment(fields.or_zero())?;
            return Ok(Row::memory(Opcode::AtomicRmw, ty, access, &[address, value]));
        }
        let new = self.value(&mut fields, ty)?;
        access.volatile = fields.next()? != 0;
        access = self.with_atomicity(access, &mut fields)?;
        let [failure, weak, align] = fields.array()?;
        access.failure_ordering = ordering(failure)?;
        access.weak = weak != 0;
        access.align = alignment(align)?;
        ensure!(ty.is_scalar(), "`cmpxchg` cannot work on this type");
        Ok(Row::memory(Opcode::CmpXchg, self.cx.struct_type(&[ty, Type::I1], false), access, &[address, value, new]))
    }

    #[inline(always)]
    fn get_element_ptr(&mut self, mut fields: Fields) -> Result<Row> {
        let flags = flags_of(Opcode::Gep, fields.next()?);
        let element = self.tables.ty(&mut fields)?;
        let base = self.typed_value(&mut fields)?;
        let mut ty = self.body.ty(base);
        self.operands.clear();
        self.operands.push(base);
        while !fields.is_empty() {
            let index = self.typed_value(&mut fields)?;
            if self.body.ty(index).is_vector() && ty.is_pointer() {
                ty = self.cx.with_lane_type(self.body.ty(index), ty);
            }
            self.operands.push(index);
        }
        Ok(self.body.with_operands(Row::gep(ty, element, &[]).with_flags(flags), &self.operands))
    }

    #[inline]
    fn alloca(&mut self, mut fields: Fields) -> Result<Row> {
        let element = self.tables.ty(&mut fields)?;
        let count_type = self.tables.ty(&mut fields)?;
        let count = self.numbered(fields.small()?, count_type);
        let bits = fields.next()?;
        let low = bits % (1 << alloca::LOW_ALIGN_BITS);
        let high = bits >> alloca::HIGH_ALIGN_SHIFT;
        let slot = StackSlot {
            align: alignment(high << alloca::LOW_ALIGN_BITS | low)?,
            inalloca: bits & alloca::INALLOCA != 0,
            swifterror: bits & alloca::SWIFTERROR != 0,
        };
        let space = fields.optional().unwrap_or(self.cx.layout.alloca_address_space().into());
        Ok(Row::alloca(pointer_type(space)?, element, count, slot))
    }

    /// A phi without its operands, which may come later and are matched to the edges in the end.
    fn phi(&mut self, mut fields: Fields) -> Result<Row> {
        let ty = self.result_type(&mut fields)?;
        while fields.0.len() >= 2 {
            let number = self.next_number().wrapping_sub(fields.signed()? as u32);
            self.phi_inputs.push((number, self.block_named(fields.next()?)?));
        }
        Ok(with_flags(Row::new(Opcode::Phi, ty, &[]), fields))
    }

    fn member_access(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        let cx = self.cx;
        let aggregate = self.typed_value(&mut fields)?;
        let inserted = (code == INSERT_VALUE).then(|| self.typed_value(&mut fields)).transpose()?;
        let mut member = self.body.ty(aggregate);
        let mut indices = SmallVec::<[u32; 4]>::new();
        while !fields.is_empty() || indices.is_empty() {
            let index: u32 = fields.small()?;
            member = cx.member_type(member, index.into()).ok_or_else(|| unknown("member", index))?;
            indices.push(index);
        }
        Ok(match inserted {
            Some(value) => Row::member(cx, Opcode::InsertValue, self.body.ty(aggregate), &[aggregate, value], &indices),
            None => Row::member(cx, Opcode::ExtractValue, member, &[aggregate], &indices),
        })
    }

    fn lane_access(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        let vector = self.typed_value(&mut fields)?;
        let ty = self.body.ty(vector);
        let lane = self.cx.as_vector(ty).ok_or_else(|| Error::new("an operand must be a vector"))?.element;
        if code == EXTRACT_ELEMENT {
            return Ok(Row::new(Opcode::ExtractElement, lane, &[vector, self.typed_value(&mut fields)?]));
        }
        let second = self.value(&mut fields, if code == SHUFFLE { ty } else { lane })?;
        let operands = [vector, second, self.typed_value(&mut fields)?];
        Ok(match code {
            SHUFFLE => {
                Row::new(Opcode::ShuffleVector, self.cx.with_lane_type(self.body.ty(operands[2]), lane), &operands)
            }
            _ => Row::new(Opcode::InsertElement, ty, &operands),
        })
    }

    fn switch(&mut self, mut fields: Fields) -> Result<Row> {
        let condition = self.type_and_value(&mut fields)?;
        self.operands.clear();
        self.operands.push(condition);
        self.successor(fields.next()?)?;
        while !fields.is_empty() {
            let case = self.defined(fields.next()?)?;
            self.operands.push(case);
            self.successor(fields.next()?)?;
        }
        Ok(self.body.with_operands(Row::new(Opcode::Switch, Type::VOID, &[]), &self.operands))
    }

    fn landing_pad(&mut self, mut fields: Fields) -> Result<Row> {
        let row = Row::landing_pad(self.result_type(&mut fields)?, fields.next()? != 0);
        self.operands.clear();
        for _ in 0..fields.next()? {
            let is_filter = fields.next()? != 0;
            let clause = self.typed_value(&mut fields)?;
            ensure!(self.body.ty(clause).is_array() == is_filter, "a `filter` takes an array, and a `catch` does not");
            self.operands.push(clause);
        }
        Ok(self.body.with_operands(row, &self.operands))
    }

    fn funclet(&mut self, code: u32, mut fields: Fields) -> Result<Row> {
        let pad = self.value(&mut fields, Type::TOKEN)?;
        ensure!(self.body.ty(pad) == Type::TOKEN, "a pad must be a token");
        match code {
            CATCH_RET | CLEANUP_RET => {
                self.successors(fields)?;
                Ok(Row::new(if code == CATCH_RET { Opcode::CatchRet } else { Opcode::CleanupRet }, Type::VOID, &[pad]))
            }
            CATCH_SWITCH => {
                self.successors(fields.counted()?)?;
                fields.optional().map_or(Ok(Row::catch_switch(pad, false)), |unwind| {
                    self.successor(unwind).map(|()| Row::catch_switch(pad, true))
                })
            }
            _ => {
                self.operands.clear();
                self.operands.push(pad);
                for _ in 0..fields.next()? {
                    let argument = self.typed_value(&mut fields)?;
                    self.operands.push(argument);
                }
                let op = if code == CATCH_PAD { Opcode::CatchPad } else { Opcode::CleanupPad };
                Ok(self.body.with_operands(Row::new(op, Type::TOKEN, &[]), &self.operands))
            }
        }
    }
}
