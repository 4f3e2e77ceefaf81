//! Makes of a coroutine's body the function that goes on from any of its suspensions.
//!
//! A new entry leads to the place after each suspension. A value whose definition then still dominates a use is computed
//! on every way there. Any other may come from before the suspension, and is read from the frame. One that is used when the
//! frame may have been freed is copied to the stack at the entry.

use phinery_analysis::{Analyses, Dominators};
use phinery_ir::{Block, Body, Context, Edge, Inst, Opcode, Row, TailKind, Type, Use, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{Entry, Field, Frame};
use super::intrinsics::Kind;
use super::slots::{place_of, static_slots};
use crate::tools::{Emitter, Insertions, edits};

/// What `llvm.coro.suspend` gives when the coroutine has just been suspended. For an `Entry` it gives that one's number.
pub const SUSPENDED: u128 = 0xff;

pub struct Resumption<'a> {
    cx: &'a Context,
    pub body: Body,
    /// It stands for the function's argument, and is in no block.
    parameter: Value,
    pub frame: Value,
    /// Which `Entry` this is.
    outcome: Inst,
    entry: Block,
    /// The slot of each value that outlives the frame. Whatever stores the value in the frame must store it here too.
    pub copies: FxHashMap<Value, Value>,
}

impl<'a> Resumption<'a> {
    /// `addresses` compute the places of the objects in the frame from `begin`.
    pub fn new(cx: &'a Context, mut body: Body, begin: Inst, addresses: &[Inst]) -> Self {
        let entry = body.add_block();
        let null = body.zero(cx, Type::PTR);
        let zero = body.int(Type::I8, 0);
        let parameter = body.create(Row::new(Opcode::Freeze, Type::PTR, &[null])).value();
        let frame = body.append(entry, Row::new(Opcode::Freeze, Type::PTR, &[null])).value();
        let outcome = body.append(entry, Row::new(Opcode::Freeze, Type::I8, &[zero]));

        // Each function has slots of its own for what is not in the frame.
        let mut is_moved = vec![false; body.value_bound()];
        static_slots(&body).chain(addresses.iter().copied()).for_each(|inst| is_moved[inst.as_u32() as usize] = true);
        for block in [body.entry(), body.block_of(begin)] {
            for position in 0..body.insts(block).len() {
                if is_moved.get(body.insts(block)[position].as_u32() as usize) == Some(&true) {
                    let inst = body.unplace(block, position);
                    body.place(entry, inst);
                }
            }
        }
        for inst in body.all_insts().collect::<Vec<_>>() {
            body.operands_mut(inst)
                .iter_mut()
                .filter(|operand| **operand == begin.value())
                .for_each(|each| *each = frame);
        }
        let others = body.blocks().iter().copied().filter(|&block| block != entry);
        body.set_layout([entry].into_iter().chain(others).collect());
        Self { cx, body, parameter, frame, outcome, entry, copies: FxHashMap::default() }
    }

    /// Ends the entry with a switch on the frame's `state`.
    pub fn dispatch(&mut self, calls: &[(Inst, Kind)], state: Field) {
        let body = &mut self.body;
        let mut emitter = Emitter::like(self.cx, body, self.outcome);
        let number = state.load(&mut emitter, self.frame);
        emitter.inst(Row::new(Opcode::Switch, Type::VOID, &[number]));
        emitter.emitted.into_iter().for_each(|inst| body.place(self.entry, inst));
        let never = body.add_block();
        body.append(never, Row::new(Opcode::Unreachable, Type::VOID, &[]));
        body.add_edge(self.entry, never, &[]);

        let suspensions = calls.iter().filter(|&&(_, kind)| kind == Kind::Suspend);
        for (number, &(suspension, _)) in suspensions.enumerate() {
            let (block, position) = place_of(body, suspension);
            let rest = body.split_block(block, position);
            body[suspension] = Row::new(Opcode::Phi, Type::I8, &[]);
            body.move_records(suspension, body.leader(rest));
            let suspended = body.int(Type::I8, SUSPENDED);
            let jump = body.append_jump(block, rest, &[suspended]);
            body.set_location(jump, body.location(suspension));
            let case = body.int(state.ty, number as u128);
            body.add_case(self.entry, case, rest, &[self.outcome.value()]);
        }
    }

    /// Returns where the ramp would go on to make its result, and after each symmetric transfer.
    pub fn leave(&mut self, calls: &[(Inst, Kind)], transfers: &[Inst]) {
        for &(call, kind) in calls {
            match kind {
                Kind::IsInRamp => self.answer(call, false),
                Kind::End => {
                    if self.body.as_int(self.body.operands(call)[2]) != Some(1) {
                        self.return_after(call);
                    }
                    self.answer(call, true);
                }
                _ => {}
            }
        }
        // A chain of coroutines that resume each other must take no more stack than one.
        for &transfer in transfers {
            self.body[transfer].set_call_site(self.cx.intern_call_site(Entry::call_site(self.cx, TailKind::MustTail)));
            self.return_after(transfer);
        }
        self.body.tidy();
        // The cleanups behind these tests are the ramp's, and would read the frame as they free it.
        for block in self.body.blocks().to_vec() {
            let end = self.body[self.body.terminator(block)];
            if let Some(truth) = (end.op == Opcode::Branch).then(|| self.body.as_int(end.first())).flatten() {
                self.body.keep_only_edge(Edge::new(block, usize::from(truth == 0)));
            }
        }
    }

    fn answer(&mut self, call: Inst, truth: bool) {
        if self.body.ty(call).is_void() {
            return self.body.remove(call);
        }
        let truth = self.body.bool(truth);
        self.body.replace(call, truth);
    }

    fn return_after(&mut self, inst: Inst) {
        let (block, position) = place_of(&self.body, inst);
        self.body.split_block(block, position + 1);
        let end = self.body.append(block, Row::new(Opcode::Ret, Type::VOID, &[]));
        self.body.set_location(end, self.body.location(inst));
    }

    /// Reads from the frame what may have been computed before a suspension. Returns those values with their places.
    /// `freeing` are the blocks that had a `llvm.coro.free`.
    pub fn reload(&mut self, frame: &mut Frame, freeing: &[Block]) -> Result<Vec<(Value, Field)>, String> {
        let frameless = self.blocks_after(freeing);
        let dominators = Dominators::new(&self.body);
        let mut spills: Vec<(Value, Field)> = Vec::new();
        let mut fields = FxHashMap::default();
        // Edges from one block must pass the same value, so they share a load.
        let mut loads = FxHashMap::default();
        let mut insertions = Insertions::default();
        for at in self.stale_uses(&dominators) {
            let value = self.body.operands(at.user)[at.index as usize];
            if let std::collections::hash_map::Entry::Vacant(entry) = fields.entry(value) {
                spills.push((value, *entry.insert(frame.add_field(self.cx, self.body.ty(value))?)));
            }
            let home = self.body.block_of(at.user);
            let block = match self.body.op(at.user) {
                Opcode::Phi => self.body.preds(home)[at.index as usize].from,
                _ => home,
            };
            // The block may free the frame before it comes to the use.
            let is_ordinary = |&inst: &Inst| self.body.op(inst) != Opcode::Phi && !self.body.op(inst).is_pad();
            let anchor = self.body.insts(block).iter().copied().find(is_ordinary).expect("a block has a terminator");
            let load = *loads.entry((value, anchor)).or_insert_with(|| {
                let field: Field = fields[&value];
                let copy = frameless.contains(&block).then(|| self.copy_to_stack(value, field, &mut insertions));
                let mut emitter = Emitter::like(self.cx, &mut self.body, anchor);
                let load = match copy {
                    Some(slot) => emitter.value(Row::load(field.ty, slot, field.align)),
                    None => field.load(&mut emitter, self.frame),
                };
                insertions.before(anchor, emitter.emitted);
                load
            });
            self.body.operands_mut(at.user)[at.index as usize] = load;
        }
        self.forget_stale_records(&dominators);
        insertions.apply(&mut self.body);
        Ok(spills)
    }

    fn blocks_after(&self, origins: &[Block]) -> FxHashSet<Block> {
        let mut seen = FxHashSet::default();
        let mut pending = origins.to_vec();
        while let Some(block) = pending.pop() {
            pending.extend(self.body.succs(block).iter().copied().filter(|&next| seen.insert(next)));
        }
        seen
    }

    /// The slot that the entry fills from the `field` of `value`.
    fn copy_to_stack(&mut self, value: Value, field: Field, insertions: &mut Insertions) -> Value {
        if let Some(&slot) = self.copies.get(&value) {
            return slot;
        }
        let dispatch = self.body.terminator(self.entry);
        let slot = edits::create_slot(self.cx, &mut self.body, field.ty, field.align);
        let mut emitter = Emitter::like(self.cx, &mut self.body, dispatch);
        emitter.emitted.push(slot);
        let saved = field.load(&mut emitter, self.frame);
        emitter.inst(Row::store(slot.value(), saved, field.align));
        insertions.before(dispatch, emitter.emitted);
        self.copies.insert(value, slot.value());
        slot.value()
    }

    fn is_stale(&self, dominators: &Dominators, value: Value, dominates: impl FnOnce() -> bool) -> bool {
        match self.body.as_inst(value) {
            Some(inst) => !dominators.is_reachable(&self.body, self.body.block_of(inst)) || !dominates(),
            None => self.body.op(value) == Opcode::Arg,
        }
    }

    fn stale_uses(&self, dominators: &Dominators) -> Vec<Use> {
        let body = &self.body;
        let mut stale = Vec::new();
        for &block in dominators.rpo(body) {
            for &user in body.insts(block) {
                for (index, &operand) in body.operands(user).iter().enumerate() {
                    let at = Use { user, index: index as u32 };
                    let runs =
                        body.op(user) != Opcode::Phi || dominators.is_reachable(body, body.preds(block)[index].from);
                    if runs && self.is_stale(dominators, operand, || dominators.dominates(body, operand, at)) {
                        stale.push(at);
                    }
                }
            }
        }
        stale
    }

    /// Nothing is kept in the frame for a debugger's sake, since debug info must not change the code.
    fn forget_stale_records(&mut self, dominators: &Dominators) {
        for holder in self.body.record_holders() {
            let is_stale =
                |value| self.is_stale(dominators, value, || dominators.dominates_inst(&self.body, value, holder));
            let stale: Vec<Value> =
                self.body.records(holder).flat_map(|record| record.values()).filter(|&value| is_stale(value)).collect();
            self.body.edit_records(holder, |body, record| {
                let values = record.values_mut().filter(|value| stale.contains(value));
                values.for_each(|value| *value = body.poison(body.ty(*value)));
                true
            });
        }
    }

    /// The body of one entry's function.
    pub fn finish(&self, entry: Entry) -> Body {
        let mut body = self.body.clone();
        super::scopes::keep_declarations(&mut body, self.entry);
        let outcome = body.int(Type::I8, entry as u128);
        body.replace(self.outcome, outcome);
        body.replace(body.as_inst(self.frame).expect("an instruction"), self.parameter);
        Analyses::default().prune(&mut body);
        body.compact_with_args(&[Type::PTR], &[Some(self.parameter)]);
        body
    }
}
