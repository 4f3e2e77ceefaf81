//! Copies the part of a callee that is live under one call's arguments.
//!
//! What the arguments decide is folded on the way, so a branch on it takes one edge, and the rest is never seen. Under an
//! `invoke`, whatever in the copy may unwind goes to the caller's pad.

use phinery_analysis::{Address, Base, gep_offset};
use phinery_ir::{
    Block, CallSiteData, ConstKind, DebugKind, DebugRecord, Edge, Flags, Inst, Intrinsic, Opcode, Row, TailKind, Type,
    Value,
};

use super::splice::{Splice, Values};
use crate::owners::loops::hints;
use crate::owners::memory::constant_at;
use crate::owners::metadata::{self, scopes};
use crate::owners::{control, inlining};
use crate::tools::constant_address;
use crate::unit::Position;

impl Splice<'_> {
    /// The callee's entry goes at the end of `block`.
    pub fn copy_body(&mut self, block: Block) {
        let entry = self.kept.walk.start(self.source);
        self.copy_block(entry, block);
        while let Some(original) = self.kept.walk.next_block() {
            self.copy_block(original, self.kept.blocks.get(original).expect("an edge has led here"));
        }
        while let Some(phi) = self.kept.open_phis.pop() {
            let inputs = self.inputs_of(phi);
            let copy = self.kept.values.get(phi.value()).and_then(|copy| self.body.as_inst(copy));
            self.body.set_operands(copy.expect("the phi was copied"), &inputs);
        }
    }

    #[inline]
    fn value(&mut self, value: Value) -> Value {
        self.kept.values.get(value).unwrap_or_else(|| self.first_use(value))
    }

    fn first_use(&mut self, value: Value) -> Value {
        let row = self.source[value];
        let copy = match row.op {
            Opcode::LocalMetadata => {
                let inner = self.value(row.first());
                self.body.local_metadata(inner)
            }
            op if op.is_leaf() => self.body.leaf(row),
            // Only a debug record can name what is not copied yet.
            _ => return self.body.poison(row.ty),
        };
        self.kept.values.set(value, copy);
        copy
    }

    /// What a phi of the callee receives along the edges that have been copied, in their order.
    fn inputs_of(&mut self, phi: Inst) -> Values {
        let edges = self.kept.walk.arrivals(self.source.block_of(phi));
        let mut inputs: Values = edges.map(|edge| self.source.incoming(phi, edge)).collect();
        inputs.reverse();
        inputs.iter_mut().for_each(|input| *input = self.value(*input));
        inputs
    }

    fn copy_block(&mut self, original: Block, mut block: Block) {
        let source = self.source;
        let insts = source.insts(original);
        self.outcome.size += insts.len();
        self.body.reserve_insts(block, insts.len());
        for &inst in insts {
            let mut row = source[inst];
            match row.op {
                Opcode::Phi => {
                    self.copy_phi(inst, block);
                    continue;
                }
                Opcode::Alloca if self.move_static_slot(inst, block) => continue,
                Opcode::Branch | Opcode::Switch | Opcode::Ret | Opcode::Resume if self.jump_instead(inst, block) => {
                    return;
                }
                _ => {}
            }
            let needs_adapting = row.op.is_call() || row.op == Opcode::LandingPad;
            match row.inline_operands_mut() {
                Some(operands) if !needs_adapting => {
                    operands.iter_mut().for_each(|operand| *operand = self.value(*operand));
                }
                _ => row = self.adapted_row(inst),
            }
            let copy = self.append_copy(inst, row, block);
            if row.op.is_pure() || row.op == Opcode::Load {
                if let Some(value) = self.fold(&row) {
                    self.kept.values.set(inst.value(), value);
                    self.body.replace(copy, value);
                }
            } else if row.op.is_call() && (row.intrinsic() == Intrinsic::None || self.throws_to_caller(copy)) {
                block = self.settle_call(inst, copy, block);
            }
        }
        source.out_edges(original).for_each(|edge| self.copy_edge(edge, block));
    }

    /// The caller's row for an instruction whose copy may need other changes than its operands' numbers.
    fn adapted_row(&mut self, inst: Inst) -> Row {
        let mut row = self.source[inst];
        let mut operands = Values::from_slice(self.source.operands(inst));
        operands.iter_mut().for_each(|operand| *operand = self.value(*operand));
        if row.op.is_call() {
            self.adapt_call(&mut row, &mut operands);
        } else if let (Opcode::LandingPad, Some(unwind)) = (row.op, &self.unwind) {
            // What this pad resumes goes on to the caller's, so it must stop for all that the caller's does.
            let outer = self.body.leader(unwind.pad);
            operands.extend_from_slice(self.body.operands(outer));
            row = Row::landing_pad(row.ty, row.is_cleanup() || self.body[outer].is_cleanup());
        }
        self.body.with_operands(row, &operands)
    }

    /// May the load read a slot that stands for a `byval` parameter? An earlier run may have made any slot for that.
    fn may_read_copy(&self, load: &Row) -> bool {
        self.outcome.has_copies || Base::under(self.cx, self.body, load.first()).as_alloca(self.body).is_some()
    }

    #[inline(always)]
    fn append_copy(&mut self, original: Inst, row: Row, block: Block) -> Inst {
        let copy = self.body.append(block, row);
        self.kept.values.set(original.value(), copy.value());
        let mut attachments = self.source.attachments(original);
        if let Some(scoping) = self.scoping {
            attachments = self.kept.scoper.of_copy(self.cx, scoping, original, attachments);
        }
        self.body.set_attachments(copy, attachments);
        if row.op == Opcode::Load && metadata::is_invariant_load(self.cx, self.body, copy) && self.may_read_copy(&row) {
            metadata::drop_invariance(self.cx, self.body, copy);
        }
        self.copy_debug_info(original, copy);
        if self.scoping.is_none() && self.summary.contents.has_scopes || scopes::is_declaration(self.body, copy) {
            scopes::drop_scopes(self.cx, self.body, copy);
        }
        copy
    }

    fn copy_phi(&mut self, phi: Inst, block: Block) {
        let row = self.source[phi];
        // Within a cycle, more edges may yet arrive.
        if self.summary.position(self.source.block_of(phi)) != Position::Outside {
            let empty = self.body.with_operands(row, &[]);
            self.append_copy(phi, empty, block);
            self.kept.open_phis.push(phi);
            return;
        }
        let inputs = self.inputs_of(phi);
        if inputs.iter().all(|&input| input == inputs[0]) {
            self.kept.values.set(phi.value(), inputs[0]);
        } else {
            let filled = self.body.with_operands(row, &inputs);
            self.append_copy(phi, filled, block);
        }
    }

    /// Returns whether the `alloca` is one that belongs in the caller's entry.
    fn move_static_slot(&mut self, alloca: Inst, block: Block) -> bool {
        let Some(slot) = self.summary.contents.slot(alloca) else { return false };
        let count = self.value(self.source[alloca].first());
        let row = self.body.with_operands(self.source[alloca], &[count]);
        let copy = self.body.create(row);
        self.body.set_attachments(copy, self.source.attachments(alloca));
        self.kept.values.set(alloca.value(), copy.value());
        self.kept.slots.push(copy);
        // Such a slot is no memory, and takes no markers.
        if row.stack_slot().swifterror {
            return true;
        }
        self.moved.push(copy.value());
        if !slot.has_start {
            self.start_lifetime(block, copy.value());
        }
        if !slot.has_start || !slot.has_end {
            self.unended.push(copy.value());
        }
        true
    }

    /// Ends `block` with a jump if that is what the terminator `end` comes to here, and returns whether it has.
    fn jump_instead(&mut self, end: Inst, block: Block) -> bool {
        let original = self.source.block_of(end);
        let operand = self.source.operands(end).first().map(|&operand| self.value(operand));
        let jump = match self.source.op(end) {
            Opcode::Ret => {
                let Some(after) = self.after else { return false };
                self.results.extend(operand);
                self.body.append_jump(block, after, &[])
            }
            Opcode::Resume => {
                let Some(unwind) = &self.unwind else { return false };
                let args: Values = unwind.args.iter().copied().chain(operand).collect();
                self.body.append_jump(block, self.kept.handlers[&unwind.pad], &args)
            }
            _ => {
                let Some(number) = operand.and_then(|condition| self.body.as_int(condition)) else { return false };
                let jump = self.body.append(block, Row::new(Opcode::Jump, Type::VOID, &[]));
                let edge = Edge::new(original, self.summary.edge_for(self.source, original, number));
                self.body.set_attachments(jump, hints::for_jump_along(self.cx, self.source, edge));
                self.copy_edge(edge, block);
                jump
            }
        };
        self.copy_debug_info(end, jump);
        true
    }

    /// What a load or a pure instruction comes to, as far as the estimate of its callee has counted on that.
    #[inline]
    fn fold(&mut self, row: &Row) -> Option<Value> {
        let operands = self.body.operands_of(row);
        let first = *operands.first()?;
        match (row.op, self.body.op(first), operands.get(1).map(|&second| self.body.op(second))) {
            (Opcode::Select, Opcode::Int, _) => Some(operands[if self.body.as_int(first) == Some(0) { 2 } else { 1 }]),
            (Opcode::Load, Opcode::Global | Opcode::Const, _) if row.is_plain_access() => {
                let constant = constant_at(self.program.module, Address::of(self.cx, self.body, first), row.ty)?;
                Some(self.body.constant(self.cx, constant))
            }
            (Opcode::Gep, Opcode::Global | Opcode::Const, Some(Opcode::Int)) => {
                let flags = if row.flags.contains(Flags::INBOUNDS) { row.flags } else { Flags::NONE };
                constant_address(self.cx, self.body, first, gep_offset(self.cx, self.body, row)?, flags)
            }
            (_, Opcode::Int, None | Some(Opcode::Int))
            | (Opcode::ICmp, Opcode::Global | Opcode::Null, Some(Opcode::Null)) => {
                phinery_semantics::fold(self.program.module, self.body, row)
            }
            (Opcode::ICmp, Opcode::Alloca | Opcode::Gep, Some(Opcode::Null))
                if row.int_predicate().is_equality() && self.is_within_slot(first) =>
            {
                Some(self.body.bool(!row.int_predicate().holds_when_equal()))
            }
            _ => None,
        }
    }

    /// Does it point into a stack slot, where null is not?
    fn is_within_slot(&self, pointer: Value) -> bool {
        if self.null_is_valid || self.body.ty(pointer) != Type::PTR {
            return false;
        }
        let address = Address::of(self.cx, self.body, pointer);
        let slot =
            address.stem.as_alloca(self.body).filter(|&slot| self.body.as_int(self.body[slot].first()) == Some(1));
        let size = slot.and_then(|slot| self.cx.alloc_size(self.body[slot].element_type()));
        address.index.is_none()
            && size.is_some_and(|size| u64::try_from(address.offset).is_ok_and(|offset| offset < size))
    }

    #[inline]
    fn adapt_call(&mut self, row: &mut Row, operands: &mut Values) {
        let site = self.cx.call_site(row.call_site());
        let tail = match site.tail {
            TailKind::MustTail if self.after.is_none() => TailKind::MustTail,
            // The inlined call has promised the same of the caller's frame, and the program counts on a jump.
            TailKind::Tail | TailKind::MustTail if self.is_tail && control::guarantees_tail_calls(site.convention) => {
                TailKind::Tail
            }
            // Both promise not to touch the frame, which now includes the caller's.
            TailKind::Tail | TailKind::MustTail => TailKind::None,
            other => other,
        };
        // A call in a funclet must say so, or the code generator takes it for unreachable.
        let funclet = self.funclet.filter(|_| row.intrinsic() == Intrinsic::None);
        if tail != site.tail || funclet.is_some() {
            let bundles = site.bundles.iter().copied().chain(funclet.map(|funclet| funclet.bundle)).collect();
            row.set_call_site(self.cx.intern_call_site(CallSiteData { tail, bundles, ..*site }));
            operands.extend(funclet.map(|funclet| funclet.pad));
        }
    }

    /// Reports a copied call, and lets it unwind to the caller's pad. Returns the block in which the copy goes on.
    fn settle_call(&mut self, original: Inst, copy: Inst, block: Block) -> Block {
        let is_devirtualized = self.source.direct_callee(original).is_none() && self.body.direct_callee(copy).is_some();
        self.outcome.has_devirtualized |= is_devirtualized;
        if (is_devirtualized || self.summary.contents.has_forced_calls)
            && inlining::is_forced(&self.program.call(self.body, copy))
        {
            self.outcome.forced_calls.push(copy);
        }
        let Some(unwind) = self.unwind.as_ref().filter(|_| self.body.op(copy) == Opcode::Call && self.may_unwind(copy))
        else {
            return block;
        };
        let next = self.body.add_block();
        self.body[copy].op = Opcode::Invoke;
        self.body.add_edge(block, next, &[]);
        self.body.add_edge(block, unwind.pad, &unwind.args);
        // A call has one count, where an `invoke` would need a weight for each edge.
        metadata::drop_call_weights(self.cx, self.body, copy);
        next
    }

    /// Is it an intrinsic whose exception the caller's pad must get?
    #[inline]
    fn throws_to_caller(&self, call: Inst) -> bool {
        self.unwind.is_some() && control::is_throwing_intrinsic(self.program.module, self.body, call)
    }

    fn may_unwind(&self, call: Inst) -> bool {
        let constant = self.body[self.body.callee(call)].as_const().map(|callee| &self.cx.constant(callee).kind);
        let is_quiet_assembly = matches!(constant, Some(ConstKind::InlineAsm(assembly)) if !assembly.unwinds);
        self.program.call(self.body, call).may_unwind() && !is_quiet_assembly
    }

    fn copy_edge(&mut self, edge: Edge, from: Block) {
        let target = self.source.target(edge);
        let to = self.kept.blocks.get(target).unwrap_or_else(|| self.body.add_block());
        self.kept.blocks.set(target, to);
        self.body.add_bare_edge(from, to);
        self.kept.walk.take(self.source, edge);
    }

    #[inline]
    fn copy_debug_info(&mut self, original: Inst, copy: Inst) {
        let cx = self.cx;
        let relocation = &mut self.kept.relocation;
        if relocation.call().is_none() && self.source.location(original).is_none() {
            return;
        }
        let location = self.source.location(original).and_then(|location| relocation.of_code(cx, location));
        self.body.set_location(copy, location.or(relocation.call().filter(|_| self.body.op(copy) != Opcode::Phi)));
        metadata::relocate(cx, self.body, copy, |id| relocation.loop_hints(cx, id));
        for record in self.source.records(original) {
            let Some(location) = self.kept.relocation.of_record(cx, record.location) else { continue };
            let kind = if record.kind == DebugKind::Assign { DebugKind::Value } else { record.kind };
            let mut record = DebugRecord { kind, location, link: None, operand: record.operand.clone(), ..*record };
            record.values_mut().for_each(|value| *value = self.value(*value));
            self.body.add_record(copy, record);
        }
    }
}
