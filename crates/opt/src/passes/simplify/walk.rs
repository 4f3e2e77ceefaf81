//! One walk in dominator order that folds, rewrites, numbers values, forwards loads and follows branches.
//!
//! Every operand has been simplified, and its facts stored, before its user is visited, so nothing is recomputed
//! recursively. An instruction that a rewrite builds goes through the same steps before it is placed.
//!
//! The walk only removes edges, which never takes a dominator away, so the tree that it started with stays safe.
//! A block that is left with one predecessor is visited right after that one, with all that is known there.

use phinery_analysis::graph::Tree;
use phinery_analysis::{Facts, Program};
use phinery_ir::{
    Attr, AttrList, Block, Body, Const, Context, Edge, EntityRef, GlobalId, Inst, Opcode, Row, Type, Use, Value,
};

use super::contents::{self, Contents};
use super::float::state::Floats;
use super::focus::{Attention, Focus};
use super::knowledge::{Knowledge, Mark};
use super::value_table::ValueTable;
use crate::owners::memory::Memory;
use crate::owners::values;
use crate::tools::Intrinsics;
use crate::unit::{Unit, Walked};

/// How many levels of operands below an instruction that goes are taken off the use counts, if they die with it.
const MAX_RELEASE_DEPTH: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Simplify,
    /// Also notes the edges along which a later branch is decided.
    FindThreads,
    /// Adds flags, and changes nothing else.
    InferFlags,
    /// Also lists what is known.
    Report,
}

impl Mode {
    pub fn only_annotates(self) -> bool {
        matches!(self, Self::InferFlags | Self::Report)
    }
}

/// Something that is known of a value in a block and in all that the block dominates.
#[derive(Clone, Copy, Debug)]
pub struct ValueFacts {
    pub block: Block,
    pub value: Value,
    pub facts: Facts,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub changed: bool,
    /// Edges into a block, each with the successor that the block then takes.
    pub threads: Vec<(Edge, Block)>,
    pub(super) report: Vec<ValueFacts>,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Progress {
    #[default]
    Unvisited,
    /// It dominates the walk's place.
    Open,
    Closed,
}

/// An edge on which a phi receives what the comparison `test` would give.
pub(super) struct Agreement {
    pub phi: Inst,
    pub edge: Edge,
    pub test: Row,
}

enum Step {
    Enter(Block),
    Leave(Block, Mark, contents::Mark),
}

#[derive(Default)]
struct Buffers {
    known: Knowledge,
    numbers: ValueTable,
    contents: Contents,
    uses: Vec<u32>,
    progress: Vec<Progress>,
    steps: Vec<Step>,
    insts: Vec<Inst>,
}

pub(super) struct Simplifier<'a> {
    pub program: Program<'a>,
    pub cx: &'a Context,
    pub id: GlobalId,
    pub attrs: AttrList,
    pub personality: Option<Const>,
    pub null_is_valid: bool,
    /// That of the usual address space.
    pub index_type: Type,
    pub mode: Mode,
    pub body: &'a mut Body,
    pub tree: &'a Tree<Block>,
    pub is_header: &'a [bool],
    pub memory: Memory<'a>,
    pub floats: Floats<'a>,
    pub intrinsics: &'a mut Intrinsics,
    pub known: &'a mut Knowledge,
    pub numbers: &'a mut ValueTable,
    pub contents: &'a mut Contents,
    /// Estimates, good for choosing rewrites and nothing else.
    pub uses: &'a mut Vec<u32>,
    pub progress: &'a mut Vec<Progress>,
    pub block: Block,
    /// The instructions of `block` so far. New ones wait at the end of its own list until `seal`.
    pub insts: &'a mut Vec<Inst>,
    pub has_new_insts: bool,
    pub current: Inst,
    /// Execution cannot get past the current instruction.
    pub is_dead_end: bool,
    /// How many rewrites are under way.
    pub depth: u32,
    pub has_dropped_flags: bool,
    /// What the landing pads so far give.
    pub exception_type: Option<Type>,
    pub exhaustive_switches: Vec<Block>,
    pub agreements: Vec<Agreement>,
    pub outcome: Outcome,
}

pub(crate) fn simplify(unit: &mut Unit<'_>) -> bool {
    walk(unit, Mode::Simplify).changed
}

pub(crate) fn infer_flags(unit: &mut Unit<'_>) -> bool {
    walk(unit, Mode::InferFlags).changed
}

pub(crate) fn find_threads(unit: &mut Unit<'_>) -> Outcome {
    walk(unit, Mode::FindThreads)
}

pub(super) fn walk(unit: &mut Unit<'_>, mode: Mode) -> Outcome {
    let dominators = unit.dominators();
    let order = unit.order();
    let memory = unit.memory();
    unit.walked = unit.walked.max(match mode {
        Mode::Simplify => Walked::Simplified,
        Mode::FindThreads => Walked::Threaded,
        Mode::InferFlags | Mode::Report => Walked::Not,
    });
    let focus = Focus::new(unit.body, dominators.snapshot(unit.body), unit.first_unwalked);
    if focus.on(unit.body.entry()) == Attention::Skip {
        return Outcome::default();
    }
    let null_is_valid = unit.function_attrs().has(Attr::NullPointerIsValid);
    let floats = Floats::new(unit);
    let mut buffers = unit.scratch.take::<Buffers>();
    let Buffers { known, numbers, contents, uses, progress, steps, insts } = &mut *buffers;
    let body = &mut *unit.body;
    let cx = unit.program.cx();
    known.reset(body.value_bound(), cx.layout.pointer_width(0));
    numbers.reset(body.value_bound());
    contents.reset(body);
    progress.clear();
    progress.resize(body.block_bound(), Progress::Unvisited);
    body.count_uses(uses);
    let mut simplifier = Simplifier {
        program: unit.program,
        cx,
        id: unit.id,
        attrs: unit.attrs,
        personality: unit.personality,
        null_is_valid,
        index_type: cx.index_type(Type::PTR),
        mode,
        tree: dominators.across_edits(body),
        is_header: &order.is_header,
        block: body.entry(),
        current: body.terminator(body.entry()),
        body,
        memory,
        floats,
        intrinsics: &mut unit.scratch.intrinsics,
        known,
        numbers,
        contents,
        uses,
        progress,
        insts,
        has_new_insts: false,
        is_dead_end: false,
        depth: 0,
        has_dropped_flags: false,
        exception_type: None,
        exhaustive_switches: Vec::new(),
        agreements: Vec::new(),
        outcome: Outcome::default(),
    };
    simplifier.run(steps, &focus);
    simplifier.close_exhaustive_switches();
    simplifier.body.tidy();
    unit.first_unwalked = if unit.is_level { simplifier.body.value_bound() } else { 0 };
    let outcome = simplifier.outcome;
    unit.scratch.put_back(buffers);
    outcome
}

impl Simplifier<'_> {
    fn run(&mut self, steps: &mut Vec<Step>, focus: &Focus) {
        self.define_leaves();
        steps.push(Step::Enter(self.body.entry()));
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(block)
                    if self.body.is_removed(block)
                        || self.progress[block.index()] != Progress::Unvisited
                        || focus.on(block) == Attention::Skip => {}
                Step::Enter(block) => {
                    let start = self.known.mark();
                    steps.push(Step::Leave(block, start, self.contents.mark()));
                    self.visit_block(block, focus.on(block));
                    if self.mode == Mode::Report {
                        self.report_block(start);
                    }
                    steps.extend(self.tree.children(block).iter().rev().map(|&child| Step::Enter(child)));
                    let is_adopted =
                        |&&next: &&Block| self.body.preds(next).len() == 1 && self.tree.idom(next) != Some(block);
                    steps.extend(self.body.succs(block).iter().filter(is_adopted).map(|&next| Step::Enter(next)));
                }
                Step::Leave(block, knowledge, memory) => {
                    self.progress[block.index()] = Progress::Closed;
                    self.known.undo_to(knowledge);
                    self.contents.undo_to(memory);
                }
            }
        }
    }

    fn visit_block(&mut self, block: Block, attention: Attention) {
        self.block = block;
        self.is_dead_end = false;
        let had_changed = std::mem::take(&mut self.outcome.changed);
        self.insts.clear();
        self.enter_memory();
        let phis = self.body.phi_prefix(block);
        let terminator = self.body.terminator(block);
        let len = self.body.insts(block).len();
        // On a single edge the phis take their inputs first, so that what the edge shows applies to those.
        self.visit_phis(phis);
        self.progress[block.index()] = Progress::Open;
        self.assume_entry(block);
        if phis > 0 && !self.mode.only_annotates() {
            self.postpone_operations(phis);
        }
        for position in phis..len - 1 {
            let inst = self.body.insts(block)[position];
            self.current = inst;
            if self.is_dead_end {
                self.body.remove(inst);
            } else if attention == Attention::Skim {
                self.body.resolve_operands(inst);
            } else if !self.body.op(inst).is_gone() {
                self.visit(inst);
            }
            self.insts.push(inst);
        }
        if attention == Attention::Skim {
            self.contents.writes.push(None);
        }
        self.current = terminator;
        self.visit_terminator();
        if self.outcome.changed && phis > 0 && self.mode == Mode::FindThreads {
            self.find_late_threads();
        }
        self.outcome.changed |= had_changed;
        self.contents.leave_block(block);
        self.leave_along_edges();
    }

    /// Gives the block its instructions in order, with `terminator` last.
    pub fn seal(&mut self, terminator: Inst) {
        if std::mem::take(&mut self.has_new_insts) {
            self.insts.push(terminator);
            self.body.set_insts(self.block, self.insts);
            self.insts.pop();
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst) {
        if self.mode.only_annotates() {
            return self.annotate(inst);
        }
        self.update_operands(inst);
        let row = &self.body[inst];
        match row.op {
            Opcode::Load => self.visit_load(inst),
            Opcode::Store => self.visit_store(inst),
            Opcode::Call => self.visit_call(inst),
            Opcode::Alloca => self.define_slot(inst),
            Opcode::FCmp => self.visit_float_test(inst),
            Opcode::LandingPad => self.exception_type = Some(row.ty),
            op if op.is_pure() => self.visit_pure(inst),
            _ => self.note_effects(inst),
        }
    }

    fn annotate(&mut self, inst: Inst) {
        let mut row = self.body[inst];
        if row.op.is_call() && !row.intrinsic().is_pure() {
            self.learn_from_call(inst);
        } else if let Some(facts) = if row.op == Opcode::Load { self.stated_facts(inst) } else { self.derive(&mut row) }
        {
            self.known.define(inst.value(), facts);
        }
        self.outcome.changed |= row.flags != self.body[inst].flags;
        self.body[inst].flags = row.flags;
    }

    /// Resolves the operands, and puts constants for those that are known here.
    #[inline(always)]
    pub fn update_operands(&mut self, inst: Inst) {
        if self.body.any_operand(inst, |operand| self.body.is_stale(operand) | self.known.is_number(operand)) {
            self.replace_operands(inst);
        }
    }

    #[inline(never)]
    fn replace_operands(&mut self, inst: Inst) {
        self.body.resolve_operands(inst);
        for index in 0..self.body.operands(inst).len() {
            let operand = self.body.operands(inst)[index];
            let Some(bits) = self.known.known_number(operand) else { continue };
            let ty = self.body.ty(operand);
            let at = Use { user: inst, index: index as u32 };
            let is_allowed = ty.is_int()
                || self.body.op(operand) != Opcode::Alloca
                    && values::may_use_null(self.program, self.body, at, operand).is_ok();
            if is_allowed && let Some(constant) = self.number_value(ty, bits) {
                self.set_operand(inst, index, constant);
            }
        }
    }

    /// The constant with these bits. Null is the only address that has one.
    #[inline]
    fn number_value(&mut self, ty: Type, bits: u64) -> Option<Value> {
        match ty.is_int() {
            true => Some(self.body.int(ty, bits.into())),
            false => (bits == 0 && !self.null_is_valid).then(|| self.body.zero(self.cx, ty)),
        }
    }

    /// The constant that may stand for an operation with these facts.
    #[inline]
    pub fn constant_of(&mut self, op: Opcode, ty: Type, facts: Option<Facts>) -> Option<Value> {
        let bits = facts?.as_constant().filter(|_| ty.is_int() || values::may_become_null(op).is_ok())?;
        self.number_value(ty, bits)
    }

    #[inline]
    pub fn use_count(&mut self, value: Value) -> &mut u32 {
        if value.index() >= self.uses.len() {
            self.uses.resize(value.index() + 64, 0);
        }
        &mut self.uses[value.index()]
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses.get(value.index()).is_none_or(|&count| count <= 1)
    }

    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        let old = std::mem::replace(&mut self.body.operands_mut(inst)[index], value);
        *self.use_count(old) = self.use_count(old).saturating_sub(1);
        *self.use_count(value) += 1;
        self.outcome.changed = true;
    }

    /// Takes the uses of an instruction that goes off the counts, and those of any operand that it alone kept alive.
    fn release_operands(&mut self, inst: Inst, depth: u32) {
        for index in 0..self.body.operands(inst).len() {
            let operand = self.body.operands(inst)[index];
            let count = self.use_count(operand);
            let was_last = *count == 1;
            *count = count.saturating_sub(1);
            if was_last
                && depth > 0
                && let Some(dead) = self.body.as_inst(operand).filter(|&dead| self.body.op(dead).is_pure())
            {
                self.release_operands(dead, depth - 1);
            }
        }
    }

    pub fn replace(&mut self, inst: Inst, value: Value) {
        // Only in a cycle that nothing reaches can an instruction come out as itself.
        if value != inst.value() {
            *self.use_count(value) += *self.use_count(inst.value());
            self.release_operands(inst, MAX_RELEASE_DEPTH);
            self.body.replace(inst, value);
            self.outcome.changed = true;
        }
    }

    pub fn remove(&mut self, inst: Inst) {
        self.release_operands(inst, MAX_RELEASE_DEPTH);
        self.body.remove(inst);
        self.outcome.changed = true;
    }

    /// Puts a new instruction before the current one.
    pub fn place(&mut self, row: Row) -> Inst {
        let inst = self.body.create(row);
        self.body.set_location(inst, self.body.location(self.current));
        self.adopt(inst);
        inst
    }

    /// The same for one that is in no block yet.
    #[inline]
    pub fn adopt(&mut self, inst: Inst) {
        self.body.place(self.block, inst);
        for index in 0..self.body.operands(inst).len() {
            *self.use_count(self.body.operands(inst)[index]) += 1;
        }
        self.insts.push(inst);
        self.has_new_insts = true;
        self.outcome.changed = true;
    }

    /// Is `value` defined by the time the walk gets here?
    #[inline]
    pub fn is_available(&self, value: Value) -> bool {
        self.body.home(value).is_none_or(|home| self.progress[home.index()] == Progress::Open)
    }

    /// Facts hold unless a value was poison with the flags that it had when they were found. So a flag that this walk has
    /// dropped still counts, or a `freeze` would go and its users would trust facts that rest on that flag.
    pub fn is_defined(&self, value: Value) -> bool {
        values::is_defined_unless(self.program, self.attrs, self.body, value, &|each| self.known.has_lost_flags(each))
    }
}
