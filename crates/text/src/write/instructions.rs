//! Instructions and blocks.

use phinery_ir::spelling::Output;
use phinery_ir::{
    Access, AttrPlace, Block, Body, ConstKind, Edge, EntityRef, Inst, Opcode, Ordering, Row, SyncScope, TailKind, Type,
    Value,
};
use smallvec::SmallVec;

use super::Printer;

/// What starts each further line of an instruction.
const CONTINUATION: &str = "\n          ";

impl Printer<'_> {
    /// The blocks between a function's braces.
    pub(super) fn blocks(&mut self, body: &Body) {
        for &block in body.blocks().iter().filter(|&&block| !body.is_removed(block)) {
            self.block_heading(body, block);
            for &inst in body.insts(block) {
                if body.has_records() {
                    body.records(inst).for_each(|record| _ = self.put("    ").record(body, record).put("\n"));
                }
                if body.op(inst).is_gone() {
                    continue;
                }
                self.put("  ");
                if !body.ty(inst).is_void() {
                    self.value(body, inst.value()).put(" = ");
                }
                self.instruction(body, inst).attachments_of(body, inst).put("\n");
            }
        }
    }

    fn block_heading(&mut self, body: &Body, block: Block) {
        const COMMENT_COLUMN: usize = 50;
        let is_entry = block == body.entry();
        if is_entry && body.block_name(block).is_none() {
            return;
        }
        let start = self.put_if(!is_entry, "\n").out.len();
        self.out.bytes(&self.labels.block(block)[1..]).put(":");
        if !is_entry {
            self.out.resize((start + COMMENT_COLUMN).max(self.out.len() + 1), b' ');
            // LLVM lists them from the last in the text to the first.
            let mut preds: SmallVec<[Block; 8]> = body.preds(block).iter().map(|edge| edge.from).collect();
            preds.sort_unstable_by_key(|pred| std::cmp::Reverse(self.labels.positions[pred.index()]));
            self.put(if preds.is_empty() { "; No predecessors!" } else { "; preds = " }).list(preds, Self::block);
        }
        self.put("\n");
    }

    fn typed_values(&mut self, body: &Body, values: &[Value]) -> &mut Self {
        self.list(values, |out, &value| out.typed_value(body, value))
    }

    fn label(&mut self, block: Block) -> &mut Self {
        self.put("label ").block(block);
        match self.edge_arguments.pop_front() {
            Some(arguments) => self.bytes(&arguments),
            None => self,
        }
    }

    fn label_list(&mut self, blocks: &[Block]) -> &mut Self {
        self.put("[").list(blocks.iter().copied(), Self::label).put("]")
    }

    /// An instruction from its keyword to its attachments.
    pub fn instruction(&mut self, body: &Body, inst: Inst) -> &mut Self {
        use Opcode::*;
        let row = &body[inst];
        let operands = body.operands(inst);
        match row.op {
            Load | Store if row.is_plain_access() => {
                match row.op {
                    Load => self.put("load ").ty(row.ty),
                    _ => self.put("store ").typed_value(body, row.stored_value()),
                };
                return self.put(", ").typed_value(body, row.address()).put(", align ").number(row.align().bytes());
            }
            Call | Invoke | CallBr => return self.call(body, inst),
            // A literal is copied without a call.
            Gep => self.put("getelementptr"),
            op => self.put(op.name()),
        };
        self.flags(row.op, row.flags);
        match row.op {
            Gep => self.put(" ").ty(row.element_type()).put(", ").typed_values(body, operands),
            Alloca => self.alloca(body, row),
            ICmp => self.put(" ").put(row.int_predicate().name()).operand_pair(body, row),
            FCmp => self.put(" ").put(row.float_predicate().name()).operand_pair(body, row),
            op if op.is_binary() => self.operand_pair(body, row),
            op if op.is_cast() => self.put(" ").typed_value(body, row.first()).put(" to ").ty(row.ty),
            op if op.is_access() => self.atomic_or_volatile(body, row, operands),
            op if op.is_terminator() => self.terminator(body, inst),
            Phi => {
                let inputs = operands.iter().zip(body.preds(body.block_of(inst)));
                self.put(" ").ty(row.ty).put(" ").list(inputs, |out, (&value, &Edge { from, .. })| {
                    out.put("[ ").value(body, value).put(", ").block(from).put(" ]")
                })
            }
            ExtractValue | InsertValue => {
                let indices = row.indices(self.cx);
                self.put(" ").typed_values(body, operands).put(", ").list(indices, Self::number)
            }
            VaArg => self.put(" ").typed_value(body, row.first()).put(", ").ty(row.ty),
            LandingPad => self.landing_pad(body, row, operands),
            CatchPad | CleanupPad => {
                self.put(" within ").value(body, operands[0]).put(" [").typed_values(body, &operands[1..]).put("]")
            }
            ShuffleVector => self.put(" ").typed_values(body, &operands[..2]).put(", ").shuffle_mask(body, row.third()),
            Mutable => self.put(" ").ty(row.ty),
            _ => self.put(" ").typed_values(body, operands),
        }
    }

    #[inline]
    fn operand_pair(&mut self, body: &Body, row: &Row) -> &mut Self {
        self.put(" ").typed_value(body, row.first()).put(", ").value(body, row.second())
    }

    /// LLVM lists a mask's lanes even if they are all the same.
    fn shuffle_mask(&mut self, body: &Body, mask: Value) -> &mut Self {
        let kind = body[mask].as_const().map(|constant| &self.cx.constant(constant).kind);
        match (kind, self.cx.member_count(body.ty(mask))) {
            (Some(&ConstKind::Splat(lane)), Some(count)) => {
                self.ty(body.ty(mask)).put(" <").list(0..count, |out, _| out.typed_constant(lane)).put(">")
            }
            _ => self.typed_value(body, mask),
        }
    }

    fn alloca(&mut self, body: &Body, row: &Row) -> &mut Self {
        let slot = row.stack_slot();
        let count = row.first();
        self.put_if(slot.inalloca, " inalloca").put_if(slot.swifterror, " swifterror").put(" ").ty(row.element_type());
        if body.ty(count) != Type::I32 || body.as_int(count) != Some(1) {
            self.put(", ").typed_value(body, count);
        }
        self.put(", align ").number(slot.align.bytes());
        match row.ty.address_space() {
            Some(space @ 1..) => self.put(", addrspace(").number(space).put(")"),
            _ => self,
        }
    }

    fn atomic_or_volatile(&mut self, body: &Body, row: &Row, operands: &[Value]) -> &mut Self {
        let Access { align, volatile, ordering, scope, failure_ordering, weak, rmw } = row.access();
        let is_atomic = ordering != Ordering::NotAtomic;
        self.put_if(is_atomic && matches!(row.op, Opcode::Load | Opcode::Store), " atomic");
        self.put_if(weak, " weak").put_if(volatile, " volatile");
        match row.op {
            Opcode::Load => self.put(" ").ty(row.ty).put(", ").typed_values(body, operands),
            Opcode::Store => self.put(" ").typed_values(body, &[row.stored_value(), row.address()]),
            Opcode::AtomicRmw => self.put(" ").put(rmw.name()).put(" ").typed_values(body, operands),
            _ => self.put_if(!operands.is_empty(), " ").typed_values(body, operands),
        };
        if scope != SyncScope::SYSTEM {
            let name = self.cx.text(self.cx.sync_scope_name(scope));
            self.put(" syncscope(").quoted(name).put(")");
        }
        self.put_if(is_atomic, " ").put(ordering.name());
        self.put_if(failure_ordering != Ordering::NotAtomic, " ").put(failure_ordering.name());
        if row.op == Opcode::Fence { self } else { self.put(", align ").number(align.bytes()) }
    }

    fn landing_pad(&mut self, body: &Body, row: &Row, clauses: &[Value]) -> &mut Self {
        self.put(" ").ty(row.ty).put_if(row.is_cleanup(), CONTINUATION).put_if(row.is_cleanup(), "cleanup");
        for &clause in clauses {
            self.put(CONTINUATION)
                .put(if body.ty(clause).is_array() { "filter " } else { "catch " })
                .typed_value(body, clause);
        }
        self
    }

    fn terminator(&mut self, body: &Body, inst: Inst) -> &mut Self {
        let row = &body[inst];
        let successors = body.succs(body.block_of(inst));
        match (row.op, body.operands(inst), successors) {
            (Opcode::Jump, _, &[target]) => self.put(" ").label(target),
            (Opcode::Ret, [], _) => self.put(" void"),
            (Opcode::Branch, &[condition], &[then, otherwise]) => {
                self.put(" ").typed_value(body, condition).put(", ").label(then).put(", ").label(otherwise)
            }
            (Opcode::Switch, &[condition, ref cases @ ..], &[default, ref targets @ ..]) => {
                self.put(" ").typed_value(body, condition).put(", ").label(default).put(" [");
                for (&case, &target) in cases.iter().zip(targets) {
                    self.put("\n    ").typed_value(body, case).put(", ").label(target);
                }
                self.put("\n  ]")
            }
            (Opcode::IndirectBr, &[address], _) => {
                self.put(" ").typed_value(body, address).put(", ").label_list(successors)
            }
            (Opcode::CatchRet, &[pad], &[target]) => self.put(" from ").value(body, pad).put(" to ").label(target),
            (Opcode::CleanupRet, &[pad], _) => self.put(" from ").value(body, pad).unwind_destination(successors),
            (Opcode::CatchSwitch, &[parent], _) => {
                let (handlers, unwind) =
                    successors.split_at(successors.len().saturating_sub(row.has_unwind_block().into()));
                self.put(" within ").value(body, parent).put(" ").label_list(handlers).unwind_destination(unwind)
            }
            (_, operands, _) => self.put_if(!operands.is_empty(), " ").typed_values(body, operands),
        }
    }

    fn unwind_destination(&mut self, destination: &[Block]) -> &mut Self {
        match *destination {
            [block] => self.put(" unwind ").label(block),
            _ => self.put(" unwind to caller"),
        }
    }

    fn call(&mut self, body: &Body, inst: Inst) -> &mut Self {
        let cx = self.cx;
        let row = &body[inst];
        let operands = body.operands(inst);
        let site = cx.call_site(row.call_site());
        let store = &cx.attributes;
        let (args, mut bundled) = site.split_operands(operands);
        self.keyword(site.tail.name());
        // A literal is copied without a call.
        if row.op == Opcode::Call { self.put("call") } else { self.put(row.op.name()) }.flags(row.op, row.flags);
        super::attributes::convention(&mut self.out, site.convention);
        self.value_attrs(store.set_at(site.attrs, AttrPlace::Return));
        self.code_address_space(body.ty(operands[0]).address_space().unwrap_or(0));
        self.put(" ").ty(if cx.signature(site.signature).variadic { site.signature } else { row.ty });

        let sets = store.param_sets(site.attrs);
        self.put(" ").value(body, operands[0]).put("(").list(args.iter().enumerate(), |out, (index, &arg)| {
            out.ty(body.ty(arg)).value_attrs(sets.get(index).copied().unwrap_or_default()).put(" ").value(body, arg)
        });
        let passes_dots = site.tail == TailKind::MustTail && self.is_variadic;
        self.dots(passes_dots, args.len()).put(")").group(store.set_at(site.attrs, AttrPlace::Function));
        if !site.bundles.is_empty() {
            self.put(" [ ").list(&site.bundles, |out, bundle| {
                let own = bundled.split_off(..bundle.len as usize).unwrap_or_default();
                out.quoted(cx.text(bundle.tag)).put("(").typed_values(body, own).put(")")
            });
            self.put(" ]");
        }
        match (row.op, body.succs(body.block_of(inst))) {
            (Opcode::Invoke, &[normal, unwind]) => {
                self.put(CONTINUATION).put("to ").label(normal).put(" unwind ").label(unwind)
            }
            (Opcode::CallBr, &[next, ref others @ ..]) => {
                self.put(CONTINUATION).put("to ").label(next).put(" ").label_list(others)
            }
            _ => self,
        }
    }

    /// The address space of a function, unless a reader would assume it with or without the data layout.
    pub(super) fn code_address_space(&mut self, space: u32) -> &mut Self {
        if space != 0 || self.cx.layout.program_address_space() != 0 {
            self.put(" addrspace(").number(space).put(")")
        } else {
            self
        }
    }
}
