//! Puts a callee's body in place of a call: opens the caller there, passes the arguments, and joins the results.
//!
//! The callee's frame ends when it returns, and so must the memory that stands for it, or else the caller's frame would be
//! the sum of all its callees'. Static slots and the copies of `byval` arguments move to the caller's entry and get
//! lifetime markers, by which the code generator lets them share their room. Dynamic slots stay where they are, between
//! `llvm.stacksave` and `llvm.stackrestore`, of which one is on the way out by an exception too.

use phinery_analysis::Program;
use phinery_ir::{
    Align, Attr, Block, Body, Bundle, Context, Edge, Inst, Intrinsic, Location, MdKind, Opcode, Row, StackSlot,
    TailKind, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::callee::Callee;
use super::locations::Relocation;
use super::scopes::{Scoper, Scoping};
use super::walk::{Table, Walk};
use crate::owners::inlining::wants_inline_line_tables;
use crate::owners::metadata;
use crate::tools::{Intrinsics, param_align};
use crate::unit::{Summary, Unit};

pub type Values = SmallVec<[Value; 8]>;

/// What lasts from one call of a function to the next, and the buffers that last longer.
#[derive(Default)]
pub struct Splicer {
    pub(super) walk: Walk,
    /// The copy of each value and block of the callee.
    pub(super) values: Table<Value>,
    pub(super) blocks: Table<Block>,
    /// The callee's phis whose copies wait for their inputs.
    pub(super) open_phis: Vec<Inst>,
    pub(super) relocation: Relocation,
    pub(super) scoper: Scoper,
    /// They wait to go into the entry block all at once.
    pub(super) slots: Vec<Inst>,
    /// For each landing pad that was split, the block with all that followed the `landingpad`.
    pub(super) handlers: FxHashMap<Block, Block>,
}

#[derive(Default)]
pub struct Outcome {
    /// The instructions that were copied.
    pub size: usize,
    /// A call through a pointer has become direct.
    pub has_devirtualized: bool,
    /// In the order of the code.
    pub forced_calls: Vec<Inst>,
    /// As in the caller's `Unit`.
    pub has_copies: bool,
}

/// Where the call that is being inlined unwinds to.
pub struct Unwind {
    pub pad: Block,
    pub args: Values,
    /// A block that every exception from this callee passes, and no other.
    own_handler: Option<Block>,
}

/// The funclet that the call stands in, as its operand bundle names it.
#[derive(Clone, Copy)]
pub struct Funclet {
    pub bundle: Bundle,
    pub pad: Value,
}

/// The inlining of one call.
pub struct Splice<'a> {
    pub program: Program<'a>,
    pub cx: &'a Context,
    pub body: &'a mut Body,
    pub source: &'a Body,
    pub summary: &'a Summary,
    pub kept: &'a mut Splicer,
    intrinsics: &'a mut Intrinsics,
    pub null_is_valid: bool,
    /// The call promises to leave the caller's frame alone.
    pub is_tail: bool,
    pub scoping: Option<Scoping<'a>>,
    /// The block in which the caller goes on. There is none after `musttail`: the callee then returns for the caller.
    pub after: Option<Block>,
    pub unwind: Option<Unwind>,
    pub funclet: Option<Funclet>,
    /// What each copied `ret` returns.
    pub results: Values,
    /// The callee's static slots and the copies of its arguments, and those of them that its own markers do not end.
    pub moved: Values,
    pub unended: Values,
    pub outcome: Outcome,
}

impl Splicer {
    pub(super) fn splice(
        &mut self,
        unit: &mut Unit<'_>,
        call: Inst,
        callee: &Callee<'_>,
        scoping: Option<Scoping<'_>>,
    ) -> Outcome {
        let cx = unit.cx();
        let attrs = unit.function_attrs();
        // In a function with debug info, inlined code must have a call to hang from, even if that has lost its line.
        let subprogram = unit.program.module.global(unit.id).attachment(MdKind::DBG);
        let location = subprogram.map(|scope| {
            unit.body.location(call).unwrap_or_else(|| cx.metadata.location(Location::new(0, 0, scope, None)))
        });
        self.relocation.start(location, location.is_some() && wants_inline_line_tables(attrs));
        if let Some(scoping) = scoping {
            self.scoper.start(cx, scoping);
        }
        self.values.reset(callee.body.value_bound(), call.value());
        self.blocks.reset(callee.body.block_bound(), unit.body.entry());

        let site = cx.call_site(unit.body[call].call_site());
        let last_operand = *unit.body.operands(call).last().expect("a call has a callee");
        let splice = Splice {
            program: unit.program,
            cx,
            source: &callee.body,
            summary: callee.summary,
            kept: self,
            intrinsics: &mut unit.scratch.intrinsics,
            null_is_valid: attrs.has(Attr::NullPointerIsValid),
            is_tail: matches!(site.tail, TailKind::Tail | TailKind::MustTail),
            scoping,
            after: None,
            unwind: None,
            // The owner admits no other bundle.
            funclet: site.bundles.first().map(|&bundle| Funclet { bundle, pad: unit.body.resolve(last_operand) }),
            results: Values::new(),
            moved: Values::new(),
            unended: Values::new(),
            outcome: Outcome { has_copies: unit.has_copies, ..Outcome::default() },
            body: unit.body,
        };
        let outcome = splice.run(call, site.tail == TailKind::MustTail);
        unit.has_copies = outcome.has_copies || callee.summary.has_copies;
        outcome
    }

    /// Ends the work on one caller.
    pub fn finish(&mut self, body: &mut Body) {
        body.place_at(body.entry(), 0, &self.slots);
        self.slots.clear();
        self.handlers.clear();
        self.scoper.finish();
    }
}

impl Splice<'_> {
    fn run(mut self, call: Inst, is_must_tail: bool) -> Outcome {
        let block = self.body.block_of(call);
        let after = self.open(block, call);
        self.after = (!is_must_tail).then_some(after);
        self.pass_arguments(block, call);
        let saved_stack = self.summary.contents.has_dynamic_slots.then(|| {
            let pointer = Type::pointer(self.cx.layout.alloca_address_space());
            let save = self.intrinsic(Intrinsic::StackSave, pointer, &[]);
            self.body.place(block, save);
            save.value()
        });

        self.copy_body(block);

        if let Some(saved) = saved_stack {
            let restore = self.intrinsic(Intrinsic::StackRestore, Type::VOID, &[saved]);
            self.body.place_at(after, 0, &[restore]);
            if let Some(handler) = self.unwind.as_ref().and_then(|unwind| unwind.own_handler) {
                let restore = self.intrinsic(Intrinsic::StackRestore, Type::VOID, &[saved]);
                self.body.place_before_terminator(handler, restore);
            }
        }
        self.end_lifetimes(&self.unended.clone(), after, 0);
        // Even a callee with markers may unwind past them.
        if let Some(pad) = self.unwind.as_ref().map(|unwind| unwind.pad).filter(|&pad| self.may_go_on_from(pad)) {
            self.end_lifetimes(&self.moved.clone(), pad, self.body.phi_prefix(pad) + 1);
        }
        match self.results[..] {
            [] => self.body.remove(call),
            // Where nothing reaches it, a call may be passed its own result, and hand that back.
            [only] if self.body.resolve(only) == call.value() => self.body.remove(call),
            [only] => self.body.replace(call, only),
            _ => {
                let phi = self.body.insert_phi(after, self.body.ty(call), &self.results);
                self.body.replace(call, phi.value());
            }
        }
        self.outcome
    }

    /// Leaves `block` unfinished after the call, and returns the block in which the caller goes on.
    fn open(&mut self, block: Block, call: Inst) -> Block {
        if self.body.op(call) == Opcode::Call {
            let position = self.body.insts(block).iter().rposition(|&inst| inst == call).expect("it is in its block");
            return self.body.split_block(block, position + 1);
        }
        let normal = Edge::new(block, 0);
        let unwinding = Edge::new(block, 1);
        let must_release = self.summary.contents.has_dynamic_slots && self.catches(self.body.target(unwinding));
        let own_handler = must_release.then(|| self.give_own_pad(unwinding));
        if self.summary.contents.resumes && !self.kept.handlers.contains_key(&self.body.target(unwinding)) {
            self.split_landing_pad(self.body.target(unwinding));
        }
        self.unwind =
            Some(Unwind { pad: self.body.target(unwinding), args: self.body.edge_args(unwinding), own_handler });
        let after = self.body.split_edge(normal);
        self.body.remove_edge(unwinding);
        self.body.remove_edge(normal);
        after
    }

    /// Leads an unwind edge through a landing pad and a handler of its own, and returns that handler. The saved stack
    /// pointer is available there, which it need not be in a pad that other calls share.
    fn give_own_pad(&mut self, unwinding: Edge) -> Block {
        if !self.kept.handlers.contains_key(&self.body.target(unwinding)) {
            self.split_landing_pad(self.body.target(unwinding));
        }
        let shared = self.body.target(unwinding);
        let landing = self.body.leader(shared);
        let clauses = Values::from_slice(self.body.operands(landing));
        let row = self.body.with_operands(self.body[landing], &clauses);
        let own = self.body.add_block();
        let own_landing = self.body.append(own, row);
        metadata::copy(self.cx, self.body, landing, own_landing);
        let mut passed = self.body.edge_args(unwinding);
        passed.push(own_landing.value());
        self.body.append_jump(own, self.kept.handlers[&shared], &passed);
        self.body.redirect(unwinding, own, &[]);
        self.split_landing_pad(own);
        own
    }

    /// Puts a new landing pad in front, so that a `resume` can jump past it. The old instructions become phis, so their
    /// uses need no rewriting.
    fn split_landing_pad(&mut self, handler: Block) {
        let pad = self.body.add_block();
        let landing = self.body.leader(handler);
        let phis: SmallVec<[Inst; 8]> = self.body.phis(handler).collect();
        let mut passed: Values = phis
            .iter()
            .map(|&phi| self.body.append(pad, Row::new(Opcode::Phi, self.body.ty(phi), &[])).value())
            .collect();
        let new_landing = self.body.append(pad, self.body[landing]);
        metadata::copy(self.cx, self.body, landing, new_landing);
        passed.push(new_landing.value());
        while let Some(&edge) = self.body.preds(handler).last() {
            self.body.redirect(edge, pad, &self.body.edge_args(edge));
        }
        self.body[landing] = Row::new(Opcode::Phi, self.body.ty(landing), &[]);
        self.body.move_records(landing, self.body.leader(handler));
        self.body.append_jump(pad, handler, &passed);
        self.kept.handlers.insert(pad, handler);
    }

    /// Arguments beyond the parameters are dropped: a callee that reads them is not inlined.
    fn pass_arguments(&mut self, block: Block, inst: Inst) {
        let call = self.program.call(self.body, inst);
        for (index, param) in self.source.args().enumerate() {
            let mut arg = self.body.resolve(self.body.call_args(self.cx, inst)[index]);
            let attrs = call.param_attrs(index);
            if let Some(ty) = attrs.iter().find_map(|attrs| attrs.ty(Attr::ByVal)) {
                let stated = attrs.iter().filter_map(|attrs| Align::new(attrs.int(Attr::Align)?)).max();
                let align = stated.unwrap_or(Align::ONE).max(self.cx.preferred_align(ty));
                arg = self.copy_by_value(block, (arg, param_align(self.cx, self.body, inst, index)), ty, align);
            }
            self.kept.values.set(param, arg);
        }
    }

    /// A new slot that holds what `from` points to.
    fn copy_by_value(&mut self, block: Block, from: (Value, Align), ty: Type, align: Align) -> Value {
        let one = self.body.int(Type::I32, 1);
        let slot = self.body.create(Row::alloca(self.body.ty(from.0), ty, one, StackSlot::aligned(align)));
        self.kept.slots.push(slot);
        self.outcome.has_copies = true;
        self.start_lifetime(block, slot.value());
        self.moved.push(slot.value());
        self.unended.push(slot.value());
        let len = self.body.int(Type::I64, self.cx.alloc_size(ty).unwrap_or(0).into());
        let to = (slot.value(), align);
        let copy = self.intrinsics.transfer(self.program.module, self.body, Intrinsic::Memcpy, to, from, len);
        let copy = self.body.append(block, copy);
        self.body.set_location(copy, self.kept.relocation.call());
        slot.value()
    }

    /// A call at the place of the inlined one, which is in no block yet.
    fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Inst {
        let row = self.intrinsics.call(self.program.module, self.body, intrinsic, ty, args);
        let inst = self.body.create(row);
        self.body.set_location(inst, self.kept.relocation.call());
        inst
    }

    pub fn start_lifetime(&mut self, block: Block, slot: Value) {
        let start = self.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[slot]);
        self.body.place(block, start);
    }

    /// Ending a lifetime that has ended, or has not begun, does nothing. So other ways may lead to `block` too.
    fn end_lifetimes(&mut self, slots: &[Value], block: Block, position: usize) {
        if !slots.is_empty() {
            let ends: Vec<Inst> =
                slots.iter().map(|&slot| self.intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[slot])).collect();
            self.body.place_at(block, position, &ends);
        }
    }

    /// A caller that catches goes on to other calls. One that only cleans up, or terminates, needs no more room.
    fn may_go_on_from(&self, pad: Block) -> bool {
        self.catches(pad) && !self.body.succs(pad).is_empty()
    }

    fn catches(&self, pad: Block) -> bool {
        let landing = self.body.leader(pad);
        self.body.op(landing) == Opcode::LandingPad && !self.body.operands(landing).is_empty()
    }
}
