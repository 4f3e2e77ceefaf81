//! Blocks, edges, and the terminators that need no file of their own.

use phinery_ir::{self as ir, EntityRef, FloatPredicate, Inst, IntPredicate, MdKind, Opcode};
use smallvec::SmallVec;

use super::{Lowered, Lowering, Values};
use crate::anchor::Symbol;
use crate::low::{Block, Heat, Node, Op, Ty, Value, Weight};

/// How deep a tree of `and` and `or` is taken apart into branches.
const MAX_SPLIT_DEPTH: u32 = 3;

/// An edge that is yet to be added.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Destination {
    pub block: Block,
    pub args: Values,
}

impl Destination {
    pub fn plain(block: Block) -> Self {
        Self { block, args: Values::new() }
    }
}

impl Lowering<'_> {
    /// Where a block of the source starts. Its phis become parameters.
    fn start_of(&mut self, block: ir::Block) -> Lowered<Block> {
        if let Some(known) = self.blocks[block.index()] {
            return Ok(known);
        }
        let start = self.low.add_block(self.dominators.interval(block));
        self.blocks[block.index()] = Some(start);
        for phi in self.body.phis(block) {
            self.check_type(self.body.ty(phi))?;
            self.values[phi.index()] =
                self.assemble(self.body.ty(phi), &mut |lowering, ty| lowering.low.param(start, ty));
        }
        Ok(start)
    }

    /// One of the current block's edges. Its arguments are computed here.
    pub fn destination(&mut self, index: usize) -> Lowered<Destination> {
        let edge = ir::Edge::new(self.block, index);
        let target = self.body.target(edge);
        let mut destination = Destination::plain(self.start_of(target)?);
        for phi in self.body.phis(target) {
            let input = self.typed(self.body.incoming(phi, edge));
            self.push_parts(input, &mut destination.args);
        }
        Ok(destination)
    }

    pub fn jump_to(&mut self, destination: &Destination) {
        self.low.jump(destination.block, &destination.args);
    }

    /// A new block that is entered only from the current one, and that runs as seldom as its successor will.
    pub fn add_successor(&mut self, weight: Weight) -> Block {
        let block = self.low.add_inner_block();
        self.low.add_edge(block, &[], weight);
        block
    }

    pub fn terminator(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        match row.op {
            Opcode::Ret => {
                let result = self.body.operands(inst).first().map(|&result| self.typed(result));
                if self.refusal.is_none() {
                    self.leave(result);
                }
            }
            Opcode::Jump => self.follow(0)?,
            Opcode::Branch => {
                let condition = self.value(row.first());
                let destinations = [self.destination(0)?, self.destination(1)?];
                let weight = match self.stated_weights(inst).as_deref() {
                    Some(&[taken, other]) if taken + other > 0.0 => Weight::Stated(taken / (taken + other)),
                    _ => Weight::Guessed(self.guess(row.first())),
                };
                self.branch_on(
                    condition,
                    weight,
                    destinations.each_ref(),
                    if self.settings.optimizes { MAX_SPLIT_DEPTH } else { 0 },
                );
            }
            Opcode::Switch => self.switch(inst)?,
            Opcode::IndirectBr => self.indirect_jump(inst)?,
            Opcode::Invoke => self.invoke(inst)?,
            Opcode::CallBr => return self.call_instruction(inst),
            Opcode::Resume => self.resume(inst),
            Opcode::Unreachable => self.end_unreachably(),
            op => return Err(format!("`{}`", op.name())),
        }
        Ok(Value::NONE)
    }

    /// Ends the current block with a jump along one of the source's edges.
    pub fn follow(&mut self, index: usize) -> Lowered<()> {
        let destination = self.destination(index)?;
        self.jump_to(&destination);
        Ok(())
    }

    pub fn end_unreachably(&mut self) {
        let block = self.low.block;
        self.low[block].heat = Heat::Exceptional;
        self.low.append(Node::new(Op::Unreachable, Ty::Void, &[]));
    }

    /// The weights of a terminator's successors, if it has `!prof`.
    pub fn stated_weights(&self, inst: Inst) -> Option<SmallVec<[f32; 2]>> {
        let metadata = &self.cx.metadata;
        let operands = metadata.as_tuple(metadata.attachment(self.body.attachments(inst), MdKind::PROF)?)?;
        // Among the numbers stand strings, which say what they are and where they come from.
        let numbers = operands.iter().filter_map(|operand| self.cx.int_in_metadata(operand.expand()?));
        let weights: SmallVec<[f32; 2]> = numbers.map(|weight| weight as f32).collect();
        let is_weights = metadata.as_string(operands.first()?.expand()?) == Some(b"branch_weights");
        (is_weights && weights.len() == self.body.succs(self.block).len()).then_some(weights)
    }

    /// How likely a condition is, by the rules of Ball and Larus, "Branch prediction for free" (1993): pointers and floats
    /// are seldom equal, and numbers seldom zero or negative.
    fn guess(&self, condition: ir::Value) -> f32 {
        const SELDOM: f32 = 0.375;
        const ALMOST_NEVER: f32 = 0.001;
        let row = &self.body[condition];
        let is_flag_test = || {
            self.defined_by(row.first(), Opcode::And)
                .and_then(|and| self.body.as_int(and.second()))
                .is_some_and(u128::is_power_of_two)
        };
        match row.op {
            Opcode::FCmp => match row.float_predicate() {
                FloatPredicate::Uno => ALMOST_NEVER,
                FloatPredicate::Ord => 1.0 - ALMOST_NEVER,
                FloatPredicate::Oeq | FloatPredicate::Ueq => SELDOM,
                FloatPredicate::One | FloatPredicate::Une => 1.0 - SELDOM,
                _ => 0.5,
            },
            Opcode::ICmp if !is_flag_test() => {
                let against = if self.body.ty(row.first()).is_pointer() {
                    row.int_predicate().is_equality().then_some(0)
                } else {
                    self.body.as_signed(row.second())
                };
                match (row.int_predicate(), against) {
                    (IntPredicate::Eq, Some(0 | -1)) | (IntPredicate::Slt, Some(0 | 1)) => SELDOM,
                    (IntPredicate::Ne | IntPredicate::Sgt, Some(0 | -1)) => 1.0 - SELDOM,
                    _ => 0.5,
                }
            }
            _ => 0.5,
        }
    }

    /// Ends the current block. A conjunction or a disjunction of conditions becomes a branch for each.
    pub fn branch_on(&mut self, condition: Value, weight: Weight, [if_true, if_false]: [&Destination; 2], depth: u32) {
        let node = self.low[condition];
        let probability = weight.amount();
        if node.op == Op::Xor && self.low.constant(node.args[1]) == Some(1) {
            return self.branch_on(node.args[0], weight.with(1.0 - probability), [if_false, if_true], depth);
        }
        if self.is_worth_splitting(condition, depth) {
            let second = Destination::plain(self.low.add_inner_block());
            // Each operand decides the branch in half of the cases in which one alone can.
            let (first_chance, targets, second_chance) = match node.op {
                Op::And => (0.5 + probability / 2.0, [&second, if_false], 2.0 * probability / (1.0 + probability)),
                _ => (probability / 2.0, [if_true, &second], probability / (2.0 - probability)),
            };
            self.branch_on(node.args[0], weight.with(first_chance), targets, depth - 1);
            self.low.block = second.block;
            return self.branch_on(node.args[1], weight.with(second_chance), [if_true, if_false], depth - 1);
        }
        self.low.append(Node::new(Op::Branch, Ty::Void, &[condition]));
        self.low.add_edge(if_true.block, &if_true.args, weight);
        self.low.add_edge(if_false.block, &if_false.args, weight.with(1.0 - probability));
    }

    fn is_worth_splitting(&self, condition: Value, depth: u32) -> bool {
        let node = &self.low[condition];
        let is_here =
            self.low.origins[condition.index()].expand().is_some_and(|origin| self.body.block_of(origin) == self.block);
        let has_condition = || {
            node.args[..2]
                .iter()
                .any(|&operand| self.low[operand].is_condition() || self.is_worth_splitting(operand, depth - 1))
        };
        depth > 0
            && matches!(node.op, Op::And | Op::Or)
            && self.low.constant(node.args[1]).is_none()
            && is_here
            && has_condition()
    }

    /// Each label leads to a block of its own, in which moves can stand.
    fn indirect_jump(&mut self, inst: Inst) -> Lowered<()> {
        let address = self.value(self.body[inst].first());
        let mut targets = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        for (index, &target) in self.body.succs(self.block).iter().enumerate() {
            if let Some(label) = self.body.address_label(target).filter(|_| seen.insert(target)) {
                targets.push((label, self.destination(index)?));
            }
        }
        if targets.is_empty() {
            self.end_unreachably();
        } else if self.has_several_indirect_jumps() {
            self.jump_by_comparing(address, &targets);
        } else {
            self.low.append(Node::new(Op::IndirectJump, Ty::Void, &[address]));
            let entrances: Vec<Block> = targets.iter().map(|_| self.add_successor(Weight::Guessed(1.0))).collect();
            for (entrance, (label, destination)) in entrances.into_iter().zip(&targets) {
                self.low.labels.push(*label);
                self.low.block = entrance;
                self.jump_to(destination);
            }
        }
        Ok(())
    }

    fn has_several_indirect_jumps(&mut self) -> bool {
        let body = self.body;
        let count =
            || body.blocks().iter().filter(|&&block| body.op(body.terminator(block)) == Opcode::IndirectBr).count();
        *self.indirect_jumps.get_or_insert_with(count) > 1
    }

    /// A label cannot lead to the moves of two jumps. Clang writes one jump for a function; where there are more, the
    /// labels are only distinct numbers.
    fn jump_by_comparing(&mut self, address: Value, targets: &[(ir::Symbol, Destination)]) {
        let (last, others) = targets.split_last().expect("a target");
        for (label, destination) in others {
            let candidate = self.relative_address(Symbol::Label(self.id, *label));
            let is_it = self.compare(IntPredicate::Eq, 64, address, candidate);
            let next = Destination::plain(self.low.add_inner_block());
            self.branch_on(is_it, Weight::Guessed(0.5), [destination, &next], 0);
            self.low.block = next.block;
        }
        self.jump_to(&last.1);
    }
}
