//! The second stage: instruction selection, in one greedy walk backwards, as in WebKit's B3.
//!
//! A node becomes instructions only if a user has asked for its register. So a user that takes a node into its own
//! instruction, as an `add` takes a load, only has to not ask.

mod arithmetic;
mod calls;
mod conditions;
mod constants;
mod flags;
mod instructions;
mod memory;

use phinery_ir::EntityRef;
use phinery_x86::{self as x86, Features, Reg, Size, Traits};
use smallvec::SmallVec;

use crate::low::{self, Mobility, Op, Origin, Ty, Value};
use crate::machine::{self, Exit, Inst, Kind, Source, Virtual};
use crate::prepare::{Flow, Prepared, Schedule};
use crate::settings::Settings;

struct Selector<'a> {
    low: &'a low::Function,
    flow: &'a Flow,
    schedule: &'a Schedule,
    settings: &'a Settings<'a>,
    /// By value, its virtual register once that has been asked for.
    registers: Vec<Reg>,
    virtuals: Vec<Virtual>,
    moves: Vec<(Source, Reg)>,
    arguments: Vec<Source>,
    operands: Vec<Reg>,
    constants: constants::Constants,
    flags: flags::Flags,
    block: low::Block,
    epoch: u32,
    origin: Origin,
    /// Whether the instructions that are being chosen run just once for their node, and so may take its loads in.
    may_fold: bool,
    /// A node with an effect that the node after it has taken in.
    taken: Value,
    /// The instructions of the current node, in order.
    pending: Vec<Selected>,
    /// Those of the nodes after it, the last first.
    code: Vec<Selected>,
}

struct Selected {
    inst: Inst,
    /// The test that it is part of, which may turn out to be needless.
    test: Option<flags::TestId>,
}

pub fn select(prepared: Prepared, settings: &Settings<'_>) -> machine::Function {
    let Prepared { function: low, flow, schedule } = prepared;
    let mut selector = Selector {
        low: &low,
        flow: &flow,
        schedule: &schedule,
        settings,
        registers: vec![Reg::NONE; low.nodes.len()],
        virtuals: Vec::with_capacity(low.nodes.len()),
        moves: Vec::new(),
        arguments: Vec::new(),
        operands: Vec::new(),
        constants: constants::Constants::new(&low),
        flags: flags::Flags::new(low.blocks.len()),
        block: low::Block::ENTRY,
        epoch: 0,
        origin: None.into(),
        may_fold: true,
        taken: Value::NONE,
        pending: Vec::new(),
        code: Vec::with_capacity(low.nodes.len() + low.blocks.len()),
    };
    let mut selected: Vec<(machine::Block, usize)> = Vec::with_capacity(flow.order.len());
    for &block in flow.order.iter().rev() {
        let start = selector.code.len();
        selected.push((selector.select_block(block), start));
    }
    let blocks = selected
        .into_iter()
        .rev()
        .zip(&flow.order)
        .map(|((block, start), &id)| selector.finish_block(block, start, id))
        .collect();
    let as_loop = |id: phinery_analysis::Loop| machine::Loop {
        blocks: flow.loop_ranges[id.index()].clone(),
        parent: flow.forest.parent(id).map(|parent| parent.index() as u32),
        entry_frequency: entry_frequency(&low, &flow, id),
    };
    let loops = flow.forest.iter().map(as_loop).collect();
    let Selector { virtuals, moves, arguments, operands, .. } = selector;
    machine::Function {
        blocks,
        selected_blocks: flow.order.len() as u32,
        loops,
        virtuals,
        moves,
        arguments,
        operands,
        spills: Vec::new(),
        notes: Vec::new(),
        low,
    }
}

fn entry_frequency(low: &low::Function, flow: &Flow, id: phinery_analysis::Loop) -> f32 {
    let header = flow.forest.header(id);
    let outside = low[header].preds.iter().filter(|&&pred| !flow.forest.contains(id, pred));
    outside.map(|&pred| flow.frequency(pred) / low[pred].succs.len() as f32).sum()
}

impl Selector<'_> {
    fn select_block(&mut self, block: low::Block) -> machine::Block {
        let data = &self.low[block];
        let (&terminator, nodes) = data.nodes.split_last().expect("a terminator");
        self.block = block;
        self.epoch = self.schedule.last_epochs[block.index()];
        self.origin = self.low.origins[terminator.index()];
        self.constants.forget();
        self.start_block_flags();

        let succs = (0..data.succs.len()).map(|index| self.edge(index)).collect();
        self.define_hoisted_constants();
        let exit = self.terminator(terminator);
        self.flush();
        for &value in nodes.iter().rev() {
            let node = &self.low[value];
            // A `WideMul` or a `DivRem` is never asked for itself, but only for its results.
            if node.mobility() == Mobility::Pinned {
                self.epoch = self.schedule.epochs[value.index()];
            } else if !self.is_needed(value) && !matches!(node.op, Op::WideMul { .. } | Op::DivRem { .. }) {
                continue;
            }
            self.origin = self.low.origins[value.index()];
            self.select_node(value);
            self.flush();
        }
        self.origin = None.into();
        let arrivals = data.arrivals.iter().filter(|(value, _)| self.is_needed(*value));
        let arrivals: SmallVec<[_; 6]> =
            arrivals.map(|&(value, register)| (Source::Register(register), self.registers[value.index()])).collect();
        self.push_moves(arrivals);
        self.flush();
        self.end_block_flags();

        let params = data
            .params
            .iter()
            .filter(|param| self.schedule.uses[param.index()] > 0)
            .map(|&param| self.destination(param))
            .collect();
        let innermost_loop = self.flow.forest.innermost(block).map(|id| id.index() as u32);
        machine::Block {
            params,
            insts: Vec::new(),
            exit,
            succs,
            frequency: self.flow.frequency(block),
            innermost_loop,
            inherits_flags: false,
            is_framed: false,
            start: data.start,
        }
    }

    /// Takes a block's instructions from the end of `code`, without those that have turned out to be needless.
    fn finish_block(&mut self, mut block: machine::Block, start: usize, id: low::Block) -> machine::Block {
        block.insts.reserve_exact(self.code.len() - start + 1);
        for Selected { inst, test } in self.code.drain(start..).rev() {
            let is_repeated =
                matches!(inst.kind, Kind::Define(register) if !self.constants.is_first_definition(register));
            if !is_repeated && !test.is_some_and(|test| self.flags.is_needless(test)) {
                block.insts.push(inst);
            }
        }
        block.inherits_flags = self.flags.are_inherited_by(id);
        block
    }

    fn edge(&mut self, index: usize) -> machine::Edge {
        let edge = &self.low[self.block].succs[index];
        let start = self.arguments.len() as u32;
        for &argument in self.low.list(&edge.args).iter().filter(|&&argument| argument != Value::NONE) {
            let source = self.source(argument);
            self.arguments.push(source);
        }
        let frequency = self.flow.edge_frequency(self.block, index);
        machine::Edge { to: self.flow.position(edge.to), frequency, arguments: start..self.arguments.len() as u32 }
    }

    fn terminator(&mut self, value: Value) -> Exit {
        let node = &self.low[value];
        let exit = match node.op {
            Op::Jump => Exit::Jump,
            Op::Unreachable => Exit::Unreachable,
            Op::Branch => Exit::Branch(self.branch_condition(node.args[0])),
            Op::JumpTable => return self.jump_through_table(node),
            Op::IndirectJump => {
                let jump = self.with_operand(x86::Inst::new(x86::Op::Jmp, Size::Dword, Reg::NONE, &[]), node.args[0]);
                self.push(jump);
                return Exit::Indirect;
            }
            _ => return self.final_call(value),
        };
        self.push_kind(Kind::Exit);
        exit
    }

    fn select_node(&mut self, value: Value) {
        let node = &self.low[value];
        match node.op {
            Op::Add => self.add(value),
            Op::Sub => self.subtract(value),
            Op::Mul => self.multiply(value),
            Op::And => self.and(value),
            Op::Or | Op::Xor => self.or(value),
            Op::Shl | Op::LShr | Op::AShr => self.shift(value),
            Op::SignExtend(from) => self.sign_extend(value, from),
            Op::AddWithCarry | Op::SubWithBorrow => self.with_carry(value),
            Op::WideMul { .. } | Op::DivRem { .. } => self.double_word(value),
            Op::Select => self.choose(value),
            Op::Compare(..) | Op::Flags(..) => self.condition_as_value(value),
            Op::Machine(op, size) => self.instruction(value, op, size),
            Op::X87(op) => self.on_x87_stack(value, op),
            Op::Load(access) => self.load(value, access),
            Op::Store(access) => self.store(value, access),
            Op::Memory(op, size) | Op::Atomic(op, size) => self.on_memory(value, op, size),
            Op::CompareExchange(size) => self.compare_exchange(value, size),
            Op::ThreadPointer => {
                let load = machine::load(self.destination(value), true, Size::Qword, x86::Address::ZERO);
                self.push(load.with_prefixes(x86::Prefixes::FS));
            }
            Op::ReadStackPointer | Op::ReadFramePointer => {
                let register = if node.op == Op::ReadStackPointer { Reg::RSP } else { Reg::RBP };
                let dst = self.destination(value);
                self.push_moves([(Source::Register(register), dst)]);
            }
            Op::WriteStackPointer => self.move_to(Reg::RSP, node.args[0]),
            Op::Call => self.call(value),
            Op::Result | Op::Barrier => {}
            op => unreachable!("{op:?} is in no block's list"),
        }
    }

    /// Moves the current node's instructions to the code.
    #[inline]
    fn flush(&mut self) {
        self.reuse_flags();
        self.code.extend(self.pending.drain(..).rev());
    }

    #[inline]
    fn has(&self, features: Features) -> bool {
        self.settings.features.contains(features)
    }

    #[inline]
    fn is_needed(&self, value: Value) -> bool {
        self.registers[value.index()] != Reg::NONE
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.schedule.uses[value.index()] == 1
    }

    /// The node behind a value, if it does this and can be taken into its one user without running more often.
    #[inline]
    fn own(&self, value: Value, op: Op) -> Option<&low::Node> {
        let node = &self.low[value];
        (node.op == op && self.has_one_use(value) && self.low.homes[value.index()] == Some(self.block)).then_some(node)
    }

    fn temporary(&mut self, ty: Ty) -> Reg {
        self.virtuals.push(Virtual { ty, constant: Value::NONE, value: Value::NONE });
        Reg::from_virtual(self.virtuals.len() as u32 - 1)
    }

    /// The register that a node writes.
    #[inline]
    fn destination(&mut self, value: Value) -> Reg {
        if !self.is_needed(value) {
            self.registers[value.index()] = Reg::from_virtual(self.virtuals.len() as u32);
            self.virtuals.push(Virtual { ty: self.low[value].ty, constant: Value::NONE, value });
        }
        self.registers[value.index()]
    }

    /// Asks for a value in a register.
    #[inline]
    fn register(&mut self, value: Value) -> Reg {
        match value {
            Value::NONE => Reg::NONE,
            _ if self.low[value].is_leaf() => self.constant_register(value),
            _ => self.destination(value),
        }
    }

    /// Asks for a value as what a move reads.
    #[inline]
    fn source(&mut self, value: Value) -> Source {
        match self.low[value].op {
            Op::Undefined => Source::Undefined,
            _ if self.low[value].is_leaf() => Source::Constant(value),
            _ => Source::Register(self.destination(value)),
        }
    }

    #[inline]
    fn push(&mut self, mut inst: x86::Inst) {
        inst.prefixes |= self.settings.prefixes();
        if inst.op.form().has(Traits::FLAGS) {
            self.note_flags_written();
        }
        let test = self.flags.current.filter(|_| inst.op.form().has(Traits::FLAGS));
        self.pending.push(Selected { inst: Inst::new(Kind::Plain(inst), self.origin), test });
    }

    fn push_kind(&mut self, kind: Kind) {
        if matches!(kind, Kind::Call { .. }) {
            self.note_flags_written();
        }
        self.pending.push(Selected { inst: Inst::new(kind, self.origin), test: None });
    }

    /// Copies a value into a register that the instruction after it names.
    fn move_to(&mut self, register: Reg, value: Value) {
        let source = self.source(value);
        self.push_moves([(source, register)]);
    }

    /// Copies those results of a node that are needed out of the named registers in which it has left them.
    fn take_results(&mut self, producer: Value, registers: &[Reg]) {
        let results = registers.iter().copied().zip(producer.results(registers.len()));
        let moves: SmallVec<[_; 2]> = results
            .filter(|&(register, result)| register != Reg::NONE && self.is_needed(result))
            .map(|(register, result)| (Source::Register(register), self.registers[result.index()]))
            .collect();
        self.push_moves(moves);
    }

    fn push_moves(&mut self, moves: impl IntoIterator<Item = (Source, Reg)>) {
        let start = self.moves.len() as u32;
        self.moves.extend(moves);
        if self.moves.len() as u32 > start {
            self.push_kind(Kind::Moves(start..self.moves.len() as u32));
        }
    }
}
