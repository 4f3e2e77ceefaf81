//! Builds pruned SSA for one variable at a time: the tool behind promotion and behind every repair.
//!
//! Phis go where the iterated dominance frontier of the definitions meets the blocks in which the variable is live.
//! Any other block sees what its immediate dominator leaves. The cost is that of the variable's live range.

use phinery_analysis::{Dominators, IteratedFrontier};
use phinery_ir::{Block, Body, EntityRef, Inst, Opcode, Row, Type, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// The variable that the rest of this is about.
    generation: u32,
    is_live_in: bool,
    at_start: Option<Value>,
    defined_at_end: Option<Value>,
}

#[derive(Default)]
pub struct SsaBuilder {
    blocks: Vec<BlockState>,
    generation: u32,
    definitions: Vec<Block>,
    pending: Vec<Block>,
    frontier: IteratedFrontier,
    /// The phis made so far, which `finish` places.
    phis: Vec<(Block, Inst)>,
    first_phi_of_variable: usize,
}

impl SsaBuilder {
    /// Starts on a new variable.
    pub fn start(&mut self, body: &Body) {
        if self.blocks.len() < body.block_bound() {
            self.blocks.resize(body.block_bound(), BlockState::default());
        }
        self.generation += 1;
        self.definitions.clear();
        self.pending.clear();
        self.first_phi_of_variable = self.phis.len();
    }

    #[inline]
    fn state(&mut self, block: Block) -> &mut BlockState {
        let state = &mut self.blocks[block.index()];
        if state.generation != self.generation {
            *state = BlockState { generation: self.generation, ..BlockState::default() };
        }
        state
    }

    /// The variable holds `value` at the end of `block`, unless a later call says otherwise.
    #[inline]
    pub fn define(&mut self, block: Block, value: Value) {
        if self.state(block).defined_at_end.replace(value).is_none() {
            self.definitions.push(block);
        }
    }

    #[inline]
    pub fn defined_in(&mut self, block: Block) -> Option<Value> {
        self.state(block).defined_at_end
    }

    /// The variable's value at the start of `block` will be asked for.
    #[inline]
    pub fn need(&mut self, block: Block) {
        if !std::mem::replace(&mut self.state(block).is_live_in, true) {
            self.pending.push(block);
        }
    }

    /// Makes the phis. Every block must be reachable.
    pub fn solve(&mut self, body: &mut Body, dominators: &Dominators, ty: Type) {
        if self.pending.is_empty() || self.one_definition_reaches_all(body, dominators) {
            return;
        }
        while let Some(block) = self.pending.pop() {
            for edge in body.preds(block) {
                if self.defined_in(edge.from).is_none() {
                    self.need(edge.from);
                }
            }
        }
        let (blocks, generation) = (&self.blocks, self.generation);
        let is_live_in =
            |block: Block| blocks[block.index()].generation == generation && blocks[block.index()].is_live_in;
        for &block in self.frontier.of(body, dominators, self.definitions.iter().copied(), is_live_in) {
            let phi = body.create(Row::new(Opcode::Phi, ty, &[]));
            self.phis.push((block, phi));
        }
        for index in self.first_phi_of_variable..self.phis.len() {
            let (block, phi) = self.phis[index];
            self.state(block).at_start = Some(phi.value());
        }
        let mut inputs = SmallVec::<[Value; 8]>::new();
        for index in self.first_phi_of_variable..self.phis.len() {
            let (block, phi) = self.phis[index];
            inputs.clear();
            for pred in 0..body.preds(block).len() {
                inputs.push(self.at_end(body, dominators, body.preds(block)[pred].from, ty));
            }
            body.set_operands(phi, &inputs);
        }
    }

    /// The usual case, which needs no walk over the live range.
    fn one_definition_reaches_all(&mut self, body: &Body, dominators: &Dominators) -> bool {
        let &[definition] = &self.definitions[..] else { return false };
        let tree = dominators.snapshot(body);
        if !self.pending.iter().all(|&block| tree.strictly_dominates(definition, block)) {
            return false;
        }
        let value = self.defined_in(definition);
        while let Some(block) = self.pending.pop() {
            self.state(block).at_start = value;
        }
        true
    }

    /// The value at the start of a block that was `need`ed: `undef` if nothing defines it.
    pub fn at_start(&mut self, body: &mut Body, dominators: &Dominators, block: Block, ty: Type) -> Value {
        let mut at = block;
        let value = loop {
            if let Some(value) = self.state(at).at_start {
                break value;
            }
            self.pending.push(at);
            let Some(above) = dominators.idom(body, at) else { break body.undef(ty) };
            if let Some(value) = self.defined_in(above) {
                break value;
            }
            at = above;
        };
        while let Some(passed) = self.pending.pop() {
            self.state(passed).at_start = Some(value);
        }
        value
    }

    pub fn at_end(&mut self, body: &mut Body, dominators: &Dominators, block: Block, ty: Type) -> Value {
        self.defined_in(block).unwrap_or_else(|| self.at_start(body, dominators, block, ty))
    }

    /// The phis of the current variable.
    pub fn phis(&self) -> &[(Block, Inst)] {
        &self.phis[self.first_phi_of_variable..]
    }

    /// Puts the phis of all the variables in their blocks.
    pub fn finish(&mut self, body: &mut Body) {
        self.phis.sort_by_key(|&(block, _)| block);
        for run in self.phis.chunk_by(|a, b| a.0 == b.0) {
            body.place_at(run[0].0, 0, &run.iter().map(|&(_, phi)| phi).collect::<SmallVec<[Inst; 8]>>());
        }
        self.phis.clear();
    }
}
