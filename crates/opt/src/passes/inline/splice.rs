//! Copies a callee's body in place of a call.
//!
//! Branches on constants fold as the blocks are copied in reverse postorder, so what this call never runs is never
//! copied. Under an `invoke`, whatever in the copy may unwind goes to the caller's landing pad.

use phinery_analysis::Program;
use phinery_ir::{
    Align, Attr, Block, Body, CallSiteData, Context, DebugKind, Edge, EntityRef, Inst, Intrinsic, Location, Md, MdKind,
    Opcode, Row, StackSlot, TailKind, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::locations::Relocation;
use crate::owners::metadata;
use crate::passes::hints;
use crate::tools::{Intrinsics, param_align};
use crate::unit::{Done, Unit};

type Values = SmallVec<[Value; 8]>;

/// Where the call that is being inlined unwinds to.
struct Unwind {
    pad: Block,
    args: Values,
}

pub struct Splicer<'a> {
    program: Program<'a>,
    cx: &'a Context,
    body: &'a mut Body,
    intrinsics: &'a mut Intrinsics,
    /// For calls without a location, in a function that has debug info.
    default_location: Option<Md>,
    relocation: Relocation,
    values: Vec<Option<Value>>,
    blocks: Vec<Option<Block>>,
    /// The edges of the copy, each with the callee's edge that it stands for.
    edges: Vec<(Edge, Edge)>,
    slots: Vec<Inst>,
    /// For each landing pad that was split, the block with all that followed the `landingpad`.
    handlers: FxHashMap<Block, Block>,
    has_devirtualized: bool,
}

impl<'a> Splicer<'a> {
    pub fn new(unit: &'a mut Unit<'_>) -> Self {
        let (cx, subprogram) = (unit.cx(), unit.program.module.global(unit.id).attachment(MdKind::DBG));
        Self {
            program: unit.program,
            cx,
            body: unit.body,
            intrinsics: &mut unit.scratch.intrinsics,
            default_location: subprogram.map(|scope| cx.metadata.location(Location::new(0, 0, scope, None))),
            relocation: Relocation::default(),
            values: Vec::new(),
            blocks: Vec::new(),
            edges: Vec::new(),
            slots: Vec::new(),
            handlers: FxHashMap::default(),
            has_devirtualized: false,
        }
    }

    /// Returns whether a call through a pointer has become direct.
    pub fn finish(self) -> bool {
        self.body.place_at(self.body.entry(), 0, &self.slots);
        self.has_devirtualized
    }

    pub fn splice(&mut self, block: Block, position: usize, callee: &Done) {
        let (call, source) = (self.body.insts(block)[position], &*callee.body);
        self.relocation.start(self.default_location.and(self.body.location(call)).or(self.default_location));
        let (after, unwind) =
            self.open(block, position, callee.summary.as_ref().is_some_and(|summary| summary.resumes));
        self.values.clear();
        self.values.resize(source.value_bound(), None);
        self.blocks.clear();
        self.blocks.resize(source.block_bound(), None);
        self.pass_arguments(block, call, source);

        self.blocks[source.entry().index()] = Some(block);
        let mut results = Values::new();
        // A folded branch can leave an irreducible loop to be entered at a later block, so those passed over wait.
        let (mut waiting, mut before) = (SmallVec::<[Block; 16]>::from_slice(source.blocks()), usize::MAX);
        while waiting.len() < before {
            before = waiting.len();
            waiting.retain(|&mut original| {
                let Some(copy) = self.blocks[original.index()] else { return true };
                self.copy_block(source, original, copy, after, unwind.as_ref(), &mut results);
                false
            });
        }
        self.fill_phis(source);
        match results[..] {
            [] => self.body.remove(call),
            [only] => self.body.replace(call, only),
            _ => {
                let phi = self.body.insert_phi(after, self.body.ty(call), &results);
                self.body.replace(call, phi.value());
            }
        }
    }

    /// Leaves `block` unfinished after the call, and returns the block in which the caller goes on.
    fn open(&mut self, block: Block, position: usize, resumes: bool) -> (Block, Option<Unwind>) {
        let call = self.body.insts(block)[position];
        if self.body.op(call) == Opcode::Call {
            return (self.body.split_block(block, position + 1), None);
        }
        let (normal, unwinding) = (Edge::new(block, 0), Edge::new(block, 1));
        if resumes && !self.handlers.contains_key(&self.body.target(unwinding)) {
            self.split_landing_pad(self.body.target(unwinding));
        }
        let unwind = Unwind { pad: self.body.target(unwinding), args: self.body.edge_args(unwinding) };
        let after = self.body.split_edge(normal);
        self.body.remove_edge(unwinding);
        self.body.remove_edge(normal);
        (after, Some(unwind))
    }

    /// Puts a new landing pad in front. The old instructions become its phis, so their uses need no rewriting.
    fn split_landing_pad(&mut self, handler: Block) {
        let (pad, landing) = (self.body.add_block(), self.body.leader(handler));
        let phis: SmallVec<[Inst; 8]> = self.body.phis(handler).collect();
        let mut passed: Values = phis
            .iter()
            .map(|&phi| self.body.append(pad, Row::new(Opcode::Phi, self.body.ty(phi), &[])).value())
            .collect();
        let new_landing = self.body.append(pad, self.body[landing]);
        metadata::copy(self.body, landing, new_landing);
        passed.push(new_landing.value());
        while let Some(&edge) = self.body.preds(handler).last() {
            self.body.redirect(edge, pad, &self.body.edge_args(edge));
        }
        self.body[landing] = Row::new(Opcode::Phi, self.body.ty(landing), &[]);
        self.body.move_records(landing, self.body.leader(handler));
        self.body.append_jump(pad, handler, &passed);
        self.handlers.insert(pad, handler);
    }

    fn pass_arguments(&mut self, block: Block, inst: Inst, source: &Body) {
        let call = self.program.call(self.body, inst);
        for (index, param) in source.args().enumerate() {
            let mut arg = self.body.resolve(self.body.operands(inst)[index + 1]);
            if let Some(ty) = call.param_attrs(index).iter().find_map(|attrs| attrs.ty(Attr::ByVal)) {
                let stated =
                    call.param_attrs(index).iter().filter_map(|attrs| Align::new(attrs.int(Attr::Align)?)).max();
                let align = stated.unwrap_or(Align::ONE).max(self.cx.preferred_align(ty));
                let (one, len) =
                    (self.body.int(Type::I32, 1), self.body.int(Type::I64, self.cx.store_size(ty).unwrap_or(0).into()));
                let slot = self.body.create(Row::alloca(self.body.ty(arg), ty, one, StackSlot::aligned(align)));
                let from = (arg, param_align(self.cx, self.body, inst, index));
                let copy = self.intrinsics.transfer(
                    self.program.module,
                    self.body,
                    Intrinsic::Memcpy,
                    (slot.value(), align),
                    from,
                    len,
                );
                let copy = self.body.append(block, copy);
                self.body.set_location(copy, self.relocation.call());
                self.slots.push(slot);
                arg = slot.value();
            }
            self.values[param.index()] = Some(arg);
        }
    }

    #[inline]
    fn value(&mut self, source: &Body, value: Value) -> Value {
        if let Some(known) = self.values[value.index()] {
            return known;
        }
        let row = source[value];
        let copy = match row.op {
            Opcode::LocalMetadata => {
                let inner = self.value(source, row.first());
                self.body.local_metadata(inner)
            }
            op if op.is_leaf() => self.body.leaf(row),
            // Only a debug record can name what is not copied yet.
            _ => return self.body.poison(row.ty),
        };
        self.values[value.index()] = Some(copy);
        copy
    }

    fn copy_block(
        &mut self,
        source: &Body,
        original: Block,
        mut block: Block,
        after: Block,
        unwind: Option<&Unwind>,
        results: &mut Values,
    ) {
        let mut operands = Values::new();
        self.body.reserve_insts(block, source.insts(original).len());
        for &inst in source.insts(original) {
            let mut row = source[inst];
            operands.clear();
            if row.op != Opcode::Phi {
                for &operand in source.operands(inst) {
                    operands.push(self.value(source, operand));
                }
            }
            match (row.op, unwind) {
                (Opcode::Ret, _) => {
                    results.extend(operands.first().copied());
                    let jump = self.body.append_jump(block, after, &[]);
                    return self.copy_debug_info(source, inst, jump);
                }
                (Opcode::Resume, Some(unwind)) => {
                    let args: Values = unwind.args.iter().chain(&operands).copied().collect();
                    let jump = self.body.append_jump(block, self.handlers[&unwind.pad], &args);
                    return self.copy_debug_info(source, inst, jump);
                }
                (Opcode::Branch | Opcode::Switch, _) if let Some(number) = self.body.as_int(operands[0]) => {
                    let case = || operands[1..].iter().position(|&case| case == operands[0]).map_or(0, |case| case + 1);
                    let taken = if row.op == Opcode::Branch { usize::from(number == 0) } else { case() };
                    let jump = self.body.append(block, Row::new(Opcode::Jump, Type::VOID, &[]));
                    self.copy_debug_info(source, inst, jump);
                    return self.copy_edge(source, Edge::new(original, taken), block);
                }
                (Opcode::LandingPad, Some(unwind)) => {
                    let outer = self.body.leader(unwind.pad);
                    operands.extend_from_slice(self.body.operands(outer));
                    row = Row::landing_pad(row.ty, row.is_cleanup() || self.body[outer].is_cleanup());
                }
                // `tail` promises not to touch the frame, which now includes the caller's.
                (Opcode::Call, _) if self.cx.call_site(row.call_site()).tail == TailKind::Tail => {
                    let site = CallSiteData { tail: TailKind::None, ..self.cx.call_site(row.call_site()).clone() };
                    row.set_call_site(self.cx.intern_call_site(site));
                }
                _ => {}
            }
            self.has_devirtualized |=
                row.op.is_call() && source.direct_callee(inst).is_none() && self.body.op(operands[0]) == Opcode::Global;
            let row = self.body.with_operands(row, &operands);
            let copy = self.body.create(row);
            self.values[inst.index()] = Some(copy.value());
            self.body.set_attachments(copy, source.attachments(inst));
            if row.op == Opcode::Alloca {
                self.slots.push(copy);
                continue;
            }
            self.body.place(block, copy);
            self.copy_debug_info(source, inst, copy);
            hints::drop_scopes(self.cx, self.body, copy);
            if row.op.is_pure() && operands.iter().all(|&operand| self.body.op(operand) == Opcode::Int) {
                if let Some(constant) = phinery_semantics::fold(self.program.module, self.body, &row) {
                    self.values[inst.index()] = Some(constant);
                    self.body.replace(copy, constant);
                }
            } else if let Some(unwind) = unwind.filter(|_| self.body.op(copy) == Opcode::Call && self.may_unwind(copy))
            {
                let next = self.body.add_block();
                self.body[copy].op = Opcode::Invoke;
                self.body.add_edge(block, next, &[]);
                self.body.add_edge(block, unwind.pad, &unwind.args);
                self.body.set_attachments(copy, self.cx.metadata.without(self.body.attachments(copy), MdKind::PROF));
                block = next;
            }
        }
        source.out_edges(original).for_each(|edge| self.copy_edge(source, edge, block));
    }

    fn may_unwind(&self, inst: Inst) -> bool {
        let call = self.program.call(self.body, inst);
        let asm = self.body[self.body.callee(inst)].as_const().map(|callee| &self.cx.constant(callee).kind);
        let is_quiet_asm = matches!(asm, Some(phinery_ir::ConstKind::InlineAsm(asm)) if !asm.unwinds);
        call.intrinsic == Intrinsic::None && call.may_unwind() && !is_quiet_asm
    }

    fn copy_edge(&mut self, source: &Body, edge: Edge, from: Block) {
        let to = *self.blocks[source.target(edge).index()].get_or_insert_with(|| self.body.add_block());
        let copy = self.body.add_bare_edge(from, to);
        if source.phi_prefix(source.target(edge)) > 0 {
            self.edges.push((copy, edge));
        }
    }

    fn fill_phis(&mut self, source: &Body) {
        let mut edges = std::mem::take(&mut self.edges);
        // The sort is stable, so each block's edges stay in the order of its predecessors.
        edges.sort_by_key(|&(_, original)| source.target(original));
        for edges in edges.chunk_by(|a, b| source.target(a.1) == source.target(b.1)) {
            for phi in source.phis(source.target(edges[0].1)) {
                let inputs: Values =
                    edges.iter().map(|&(_, edge)| self.value(source, source.incoming(phi, edge))).collect();
                let copy =
                    self.values[phi.index()].and_then(|copy| self.body.as_inst(copy)).expect("the block was copied");
                self.body.set_operands(copy, &inputs);
            }
        }
        edges.clear();
        self.edges = edges;
    }

    #[inline]
    fn copy_debug_info(&mut self, source: &Body, original: Inst, copy: Inst) {
        let cx = self.cx;
        if self.relocation.call().is_none() && source.location(original).is_none() {
            return;
        }
        let location = source.location(original).and_then(|location| self.relocation.apply(cx, location));
        self.body.set_location(copy, location.or(self.relocation.call().filter(|_| self.body.op(copy) != Opcode::Phi)));
        let attachments = cx.metadata.filter_map(self.body.attachments(copy), |kind, node| match kind {
            MdKind::DI_ASSIGN_ID => None,
            MdKind::LOOP => Some(self.relocation.loop_hints(cx, node)),
            _ => Some(node),
        });
        self.body.set_attachments(copy, attachments);
        for record in source.records(original) {
            let Some(location) = self.relocation.apply(cx, record.location) else { continue };
            let kind = if record.kind == DebugKind::Assign { DebugKind::Value } else { record.kind };
            let mut record =
                phinery_ir::DebugRecord { kind, location, link: None, operand: record.operand.clone(), ..*record };
            record.values_mut().for_each(|value| *value = self.value(source, *value));
            self.body.add_record(copy, record);
        }
    }
}
