//! An instruction's record.

use phinery_ir::{Access, Block, Body, EntityRef, Inst, Opcode, Ordering, Row, TailKind, Type, Value};

use super::formats;
use super::function::FunctionWriter;
use crate::codes::inst::*;
use crate::codes::{FIRST_INT_PREDICATE, align_code, alloca, call, flags_code, operation_code};
use crate::stream::fold_sign;

impl FunctionWriter<'_, '_> {
    #[inline(always)]
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.fields.push(number.into());
        self
    }

    #[inline(always)]
    fn ty(&mut self, ty: Type) -> &mut Self {
        self.number(self.plan.types.number(ty))
    }

    /// An operand whose type the record implies, as its distance back.
    #[inline(always)]
    fn value(&mut self, value: Value) -> &mut Self {
        self.number(self.next_number.wrapping_sub(self.numbers[value.index()]))
    }

    /// An operand, and its type if it is yet to come.
    #[inline(always)]
    fn typed(&mut self, body: &Body, value: Value) -> &mut Self {
        self.value(value);
        if self.numbers[value.index()] >= self.next_number { self.ty(body.ty(value)) } else { self }
    }

    #[inline(always)]
    fn all_typed(&mut self, body: &Body, values: &[Value]) -> &mut Self {
        values.iter().fold(self, |writer, &value| writer.typed(body, value))
    }

    #[inline(always)]
    fn blocks(&mut self, blocks: &[Block]) -> &mut Self {
        blocks.iter().fold(self, |writer, &block| writer.number(writer.position(block)))
    }

    /// The flags that end a record, if it has any.
    #[inline(always)]
    fn flags(&mut self, row: &Row) -> &mut Self {
        if row.flags.is_empty() { self } else { self.number(flags_code(row.op, row.flags)) }
    }

    #[inline(always)]
    fn emit(&mut self, code: u32) {
        self.out.record(code, &self.fields);
    }

    #[inline(always)]
    pub(super) fn instruction(&mut self, body: &Body, block: Block, inst: Inst) {
        if self.common_instruction(body, block, &body[inst]).is_none() {
            self.any_instruction(body, block, inst);
        }
    }

    /// The distance back to an operand, unless it is yet to come.
    #[inline(always)]
    fn earlier(&self, value: Value) -> Option<u64> {
        self.next_number.checked_sub(self.numbers[value.index()]).filter(|&distance| distance > 0).map(u64::from)
    }

    /// Most instructions have one of a few shapes, and skip the list of fields. The bytes are the same either way.
    #[inline(always)]
    fn common_instruction(&mut self, body: &Body, block: Block, row: &Row) -> Option<()> {
        let ty = |ty| self.plan.types.number(ty);
        match (row.op, row.inline_operands()?) {
            (Opcode::Load, &[address]) if row.is_plain_access() => {
                self.out.common(formats::LOAD, [self.earlier(address)?, ty(row.ty), align_code(row.align()), 0]);
            }
            (Opcode::Store, &[address, value]) if row.is_plain_access() => {
                self.out
                    .common(formats::STORE, [self.earlier(address)?, self.earlier(value)?, align_code(row.align()), 0]);
            }
            (Opcode::Gep, &[base, first, ref second @ ..]) => {
                let flags = flags_code(Opcode::Gep, row.flags);
                let element = ty(row.element_type());
                let base = self.earlier(base)?;
                let first = self.earlier(first)?;
                match *second {
                    [second] => self
                        .out
                        .common(formats::GEP_OF_TWO_INDICES, [flags, element, base, first, self.earlier(second)?]),
                    _ => self.out.common(formats::GEP_OF_ONE_INDEX, [flags, element, base, first]),
                }
            }
            (Opcode::ICmp, &[left, right]) if row.flags.is_empty() => {
                let predicate = FIRST_INT_PREDICATE + row.int_predicate() as u64;
                self.out.common(formats::COMPARE, [self.earlier(left)?, self.earlier(right)?, predicate]);
            }
            (Opcode::Jump, _) => self.out.common(formats::JUMP, [self.position(body.succs(block)[0])]),
            (Opcode::Branch, &[condition]) => {
                let [if_true, if_false] = [0, 1].map(|index| self.position(body.succs(block)[index]));
                self.out.common(formats::BRANCH, [if_true, if_false, self.earlier(condition)?]);
            }
            _ => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn any_instruction(&mut self, body: &Body, block: Block, inst: Inst) {
        use Opcode::*;
        let row = &body[inst];
        let successors = || body.succs(block);
        let operands = body.operands_of(row);
        self.fields.clear();
        match (row.op, operands) {
            (Load, &[address]) => self.typed(body, address).ty(row.ty).access(row.access(), LOAD, ATOMIC_LOAD),
            (Store, _) => self.all_typed(body, operands).access(row.access(), STORE, ATOMIC_STORE),
            (Gep, _) => {
                self.number(flags_code(Gep, row.flags)).ty(row.element_type()).all_typed(body, operands).emit(GEP)
            }
            (Call | Invoke | CallBr, _) => self.call(body, block, inst),
            (Alloca, &[count]) => self.alloca(body, row, count),
            (Phi, _) => self.phi(body, block, row, operands),
            (ICmp | FCmp, &[left, right]) => {
                let predicate = match row.op {
                    ICmp => FIRST_INT_PREDICATE + row.int_predicate() as u64,
                    _ => row.float_predicate() as u64,
                };
                self.typed(body, left).value(right).number(predicate).flags(row).emit(COMPARE);
            }
            (Branch, &[condition]) => self.blocks(successors()).value(condition).emit(BR),
            (op, &[left, right]) if op.is_binary() => {
                self.typed(body, left).value(right).number(operation_code(op)).flags(row).emit(BINARY);
            }
            (op, &[source]) if op.is_cast() => {
                self.typed(body, source).ty(row.ty).number(operation_code(op)).flags(row).emit(CAST);
            }
            _ => self.rarer_instruction(body, row, operands, successors()),
        }
    }

    fn rarer_instruction(&mut self, body: &Body, row: &Row, operands: &[Value], successors: &[Block]) {
        use Opcode::*;
        match (row.op, operands) {
            (Select, &[condition, if_true, if_false]) => {
                self.typed(body, if_true).value(if_false).typed(body, condition).flags(row).emit(SELECT);
            }
            // Negation is the unary operation with the number 0.
            (FNeg, _) => self.all_typed(body, operands).number(0_u8).flags(row).emit(NEGATE),
            (Freeze, _) => self.all_typed(body, operands).emit(FREEZE),
            (ExtractValue | InsertValue, _) => {
                let indices = row.indices(self.plan.cx);
                self.all_typed(body, operands).fields.extend(indices.into_iter().map(u64::from));
                self.emit(if row.op == ExtractValue { EXTRACT_VALUE } else { INSERT_VALUE });
            }
            (ExtractElement, _) => self.all_typed(body, operands).emit(EXTRACT_ELEMENT),
            (InsertElement | ShuffleVector, &[vector, second, third]) => {
                let code = if row.op == InsertElement { INSERT_ELEMENT } else { SHUFFLE };
                self.typed(body, vector).value(second).typed(body, third).emit(code);
            }
            (CmpXchg, &[address, expected, new]) => {
                let access = row.access();
                self.all_typed(body, &[address, expected]).value(new).number(access.volatile).atomicity(access);
                self.number(access.failure_ordering as u8)
                    .number(access.weak)
                    .number(align_code(access.align))
                    .emit(CMPXCHG);
            }
            (AtomicRmw, _) => {
                let access = row.access();
                self.all_typed(body, operands).number(access.rmw as u8).number(access.volatile).atomicity(access);
                self.number(align_code(access.align)).emit(ATOMIC_RMW);
            }
            (Fence, _) => self.atomicity(row.access()).emit(FENCE),
            (VaArg, &[list]) => self.ty(body.ty(list)).value(list).ty(row.ty).emit(VA_ARG),
            (Ret, _) => self.all_typed(body, operands).emit(RET),
            (Resume, _) => self.all_typed(body, operands).emit(RESUME),
            (Unreachable, _) => self.emit(UNREACHABLE),
            (Switch, &[condition, ref cases @ ..]) => {
                self.ty(body.ty(condition)).value(condition).blocks(&successors[..1]);
                for (case, &block) in cases.iter().zip(&successors[1..]) {
                    self.number(self.numbers[case.index()]).blocks(&[block]);
                }
                self.emit(SWITCH);
            }
            (IndirectBr, &[address]) => self.ty(body.ty(address)).value(address).blocks(successors).emit(INDIRECT_BR),
            (LandingPad, _) => {
                self.ty(row.ty).number(row.is_cleanup()).number(operands.len() as u64);
                operands.iter().for_each(|&clause| _ = self.number(body.ty(clause).is_array()).typed(body, clause));
                self.emit(LANDING_PAD);
            }
            (CatchPad | CleanupPad, &[parent, ref arguments @ ..]) => {
                let code = if row.op == CatchPad { CATCH_PAD } else { CLEANUP_PAD };
                self.value(parent).number(arguments.len() as u64).all_typed(body, arguments).emit(code);
            }
            (CatchSwitch, &[parent]) => {
                let handlers = successors.len() as u64 - u64::from(row.has_unwind_block());
                self.value(parent).number(handlers).blocks(successors).emit(CATCH_SWITCH);
            }
            (CatchRet, &[pad]) => self.value(pad).blocks(successors).emit(CATCH_RET),
            (CleanupRet, &[pad]) => self.value(pad).blocks(successors).emit(CLEANUP_RET),
            (op, _) => unreachable!("a verified body in SSA form has no such `{}`", op.name()),
        }
    }

    /// Ends the record of a load or a store, whose code says whether it is atomic.
    #[inline(always)]
    fn access(&mut self, access: Access, plain: u32, atomic: u32) {
        self.number(align_code(access.align)).number(access.volatile);
        if access.ordering == Ordering::NotAtomic { self.emit(plain) } else { self.atomicity(access).emit(atomic) }
    }

    fn atomicity(&mut self, access: Access) -> &mut Self {
        let scope = self.plan.sync_scopes.number(access.scope);
        self.number(access.ordering as u8).number(scope)
    }

    fn alloca(&mut self, body: &Body, row: &Row, count: Value) {
        let plan = self.plan;
        let slot = row.stack_slot();
        let space = row.ty.address_space().unwrap_or(0);
        let low = align_code(slot.align) % (1 << alloca::LOW_ALIGN_BITS);
        let high = align_code(slot.align) >> alloca::LOW_ALIGN_BITS;
        let marks = u64::from(slot.inalloca) * alloca::INALLOCA + u64::from(slot.swifterror) * alloca::SWIFTERROR;
        let count_number = self.numbers[count.index()];
        self.ty(row.element_type()).ty(body.ty(count)).number(count_number);
        self.number(high << alloca::HIGH_ALIGN_SHIFT | alloca::HAS_TYPE | marks | low);
        // Without a layout, the reader's would be the one of the target.
        if space != plan.cx.layout.alloca_address_space() || plan.module.data_layout.is_empty() {
            self.number(space);
        }
        self.emit(ALLOCA);
    }

    fn phi(&mut self, body: &Body, block: Block, row: &Row, inputs: &[Value]) {
        self.ty(row.ty);
        for (input, edge) in inputs.iter().zip(body.preds(block)) {
            let distance = i64::from(self.next_number) - i64::from(self.numbers[input.index()]);
            self.number(fold_sign(distance)).blocks(&[edge.from]);
        }
        self.flags(row).emit(PHI);
    }

    fn call(&mut self, body: &Body, block: Block, inst: Inst) {
        let plan = self.plan;
        let row = &body[inst];
        let site = plan.cx.call_site(row.call_site());
        let operands = body.operands_of(row);
        let (arguments, mut bundled) = site.split_operands(operands);
        for bundle in &site.bundles {
            self.number(plan.bundle_tags.number(bundle.tag));
            for &operand in bundled.split_off(..bundle.len as usize).unwrap_or_default() {
                match body.ty(operand) {
                    Type::METADATA => self.number(call::METADATA_OPERAND).metadata(body, operand),
                    _ => self.typed(body, operand),
                };
            }
            self.emit(BUNDLE);
            self.fields.clear();
        }

        self.number(plan.attribute_lists.number(site.attrs));
        let convention = u64::from(site.convention.0);
        let bits = convention << call::CONVENTION_SHIFT | call::HAS_TYPE | tail_bits(site.tail);
        let code = match (row.op, body.succs(block)) {
            (Opcode::Invoke, successors) => {
                self.number(convention | call::INVOKE_HAS_TYPE).blocks(successors);
                INVOKE
            }
            (Opcode::CallBr, [fallthrough, indirect @ ..]) => {
                self.number(bits).blocks(&[*fallthrough]).number(indirect.len() as u64).blocks(indirect);
                CALL_BR
            }
            _ => {
                self.number(if row.flags.is_empty() { bits } else { bits | call::HAS_FLAGS }).flags(row);
                CALL
            }
        };
        self.ty(site.signature).typed(body, operands[0]);
        let (fixed, others) = arguments.split_at(plan.cx.signature(site.signature).params.len());
        for &argument in fixed {
            if body.ty(argument) == Type::METADATA {
                self.metadata(body, argument)
            } else {
                self.value(argument)
            };
        }
        self.all_typed(body, others).emit(code);
    }

    /// Metadata as an operand, whose number is written as if it were a value's.
    fn metadata(&mut self, body: &Body, operand: Value) -> &mut Self {
        let row = &body[operand];
        let number = row.as_metadata().map_or_else(|| self.wrapper(row.first()), |md| self.plan.metadata.number(md));
        self.number(self.next_number.wrapping_sub(number as u32))
    }
}

fn tail_bits(tail: TailKind) -> u64 {
    match tail {
        TailKind::None => 0,
        TailKind::Tail => call::TAIL,
        TailKind::MustTail => call::TAIL | call::MUST_TAIL,
        TailKind::NoTail => call::NO_TAIL,
    }
}
