//! Simplifies calls, and learns from those that stay.

use phinery_analysis::{Base, Transfer};
use phinery_ir::{Align, Attr, AttrList, CallSiteData, Inst, Intrinsic, Opcode, Row, TailKind, Type, Value};
use phinery_semantics::MathsFunction;

use super::walk::Simplifier;
use crate::owners::control;
use crate::tools::{param_align, repeated_byte};

impl Simplifier<'_> {
    /// Does this call say nothing beyond its operands?
    #[inline]
    pub(super) fn is_plain_call(&self, row: &Row) -> bool {
        let site = self.cx.call_site(row.call_site());
        site.attrs == AttrList::EMPTY && site.tail == TailKind::None && site.bundles.is_empty()
    }

    pub(super) fn visit_call(&mut self, call: Inst) {
        let row = self.body[call];
        let site = self.cx.call_site(row.call_site());
        if control::must_stay_last(site) {
            return self.note_effects(call);
        }
        // The callee of a call through a pointer may have become null or undefined.
        self.is_dead_end |= self.is_invalid_pointer(self.body.callee(call)) && self.body.op(call) == Opcode::Call;
        if self.floats.is_strict() && self.visit_strict_call(call) {
            return;
        }
        if row.intrinsic().is_pure() && self.program.is_speculatable(self.body, call) {
            if let Some(function) = MathsFunction::of_intrinsic(row.intrinsic())
                && let Some(value) =
                    row.inline_operands().and_then(|operands| self.fold_maths(function, row.ty, &operands[1..]))
            {
                return self.replace(call, value);
            }
            if !self.is_plain_call(&row) {
                self.body[call].set_call_site(self.cx.intern_call_site(CallSiteData::plain(site.signature)));
            }
            return if row.intrinsic() == Intrinsic::IsFpClass {
                self.visit_float_test(call)
            } else {
                self.visit_pure(call)
            };
        }
        let first = self.body.operands(call).get(1).copied();
        let simpler = match (row.intrinsic(), first) {
            (Intrinsic::Assume, Some(condition)) => return self.visit_assume(call, condition, site.bundles.is_empty()),
            (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, Some(slot)) if self.body.op(slot) != Opcode::Alloca => {
                return self.remove(call);
            }
            (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => return self.note_effects(call),
            (Intrinsic::DoNothing, _) => return self.remove(call),
            (Intrinsic::Expect | Intrinsic::ExpectWithProbability, _) => first,
            (Intrinsic::IsConstant, Some(value)) if matches!(self.body.op(value), Opcode::Int | Opcode::Float) => {
                Some(self.body.bool(true))
            }
            (Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset, _) if self.simplify_transfer(call) => return,
            (Intrinsic::None, _) => self.simplify_library_call(call),
            _ => None,
        };
        match simpler {
            Some(value) => self.replace(call, value),
            None => self.keep_call(call),
        }
    }

    fn keep_call(&mut self, inst: Inst) {
        let call = self.program.call(self.body, inst);
        let row = self.body[inst];
        let memory = call.memory();
        let is_numbered = !memory.may_read()
            && !memory.may_write()
            && !row.ty.is_void()
            && row.ty != Type::TOKEN
            && self.body.direct_callee(inst).is_some()
            && !call.has(Attr::Convergent)
            && !call.has(Attr::StrictFp)
            && !call.returns(Attr::NoAlias)
            && self.program.mod_ref(self.body, inst).is_empty();
        if is_numbered {
            match self.find_twin(&row, self.body.attachments(inst), None) {
                Some(twin) => return self.replace(inst, twin),
                None => self.enroll(inst, None),
            }
        }
        self.learn_from_call(inst);
        self.is_dead_end |= call.has(Attr::NoReturn);
        if memory.may_write() {
            self.note_effects(inst);
        }
    }

    /// Learns what a call's attributes and metadata say of its result, or what an assumption says.
    pub(super) fn learn_from_call(&mut self, inst: Inst) {
        if self.body[inst].intrinsic() == Intrinsic::Assume {
            self.known.assume(self.body, self.body.operands(inst)[1], true);
        } else if let Some(facts) = self.stated_facts(inst) {
            self.known.define(inst.value(), facts);
        }
    }

    fn visit_assume(&mut self, call: Inst, condition: Value, has_no_bundles: bool) {
        self.is_dead_end = self.body.as_int(condition) == Some(0);
        self.known.assume(self.body, condition, true);
        if !has_no_bundles {
            let operands = self.body.operands(call);
            if let ([bundle], &[_, _, pointer]) =
                (&self.cx.call_site(self.body[call].call_site()).bundles[..], operands)
                && self.cx.text(bundle.tag) == b"nonnull"
            {
                self.note_non_null(pointer);
            }
        }
        if self.is_dead_end || has_no_bundles && self.body.is_constant(condition) {
            self.remove(call);
        }
    }

    fn param_align(&self, call: Inst, index: usize) -> Align {
        param_align(self.cx, self.body, call, index)
    }

    /// Returns whether the call is gone.
    fn simplify_transfer(&mut self, call: Inst) -> bool {
        let Some(transfer) = Transfer::of(self.body, call) else { return false };
        let size = transfer.size(self.body);
        let is_idle = size == Some(0)
            || self.body.op(transfer.source) == Opcode::Undef
            || transfer.dest == transfer.source && self.memory.may_drop_idle_copy(self.body, call).is_ok();
        if !is_idle {
            let Some(size @ (1 | 2 | 4 | 8)) = size else {
                self.strengthen_move(call, &transfer);
                return false;
            };
            let ty = Type::int(8 * size as u32);
            let value = if transfer.is_fill() {
                let Some(byte) = self.body.as_int(transfer.source) else { return false };
                self.body.int(ty, repeated_byte(byte))
            } else if let Some(constant) = self.load_constant(transfer.source, ty) {
                constant
            } else if size > 1 {
                // In a wider number, one byte of poison would spoil the others.
                self.strengthen_move(call, &transfer);
                return false;
            } else {
                let load = self.place(Row::load(ty, transfer.source, self.param_align(call, 1)));
                self.visit_load(load);
                if self.is_dead_end {
                    return false;
                }
                self.body.resolve(load.value())
            };
            let store = self.place(Row::store(transfer.dest, value, self.param_align(call, 0)));
            self.visit_store(store);
        }
        self.remove(call);
        true
    }

    /// A move between different objects is a copy.
    fn strengthen_move(&mut self, call: Inst, transfer: &Transfer) {
        if transfer.intrinsic != Intrinsic::Memmove {
            return;
        }
        let [dest, source] = [transfer.dest, transfer.source].map(|pointer| Base::under(self.cx, self.body, pointer));
        if self.memory.aliases.is_unchanging(self.body, source)
            || self.memory.aliases.objects_differ(self.body, dest, source)
        {
            let dest = (transfer.dest, self.param_align(call, 0));
            let source = (transfer.source, self.param_align(call, 1));
            self.body[call] =
                self.intrinsics.transfer(self.program.module, self.body, Intrinsic::Memcpy, dest, source, transfer.len);
            self.outcome.changed = true;
        }
    }
}
