//! Builds pruned SSA for one variable at a time: the tool behind promotion and behind every repair.
//!
//! The variable's value changes only in the blocks that define it and in their iterated dominance frontier. Any other
//! block sees what the nearest of those above it leaves. A phi is made only when something asks for it.
//!
//! Either the frontier or the live range can be as large as the function while the other is small. So once the frontier
//! is large, the two searches take turns, and if the live range is done first it cuts the frontier short.
//!
//! Many variables that each cross many joins would need phis in proportion to the product. So a variable has a share of
//! phi inputs for each definition and use, and draws any more from the function's budget.

use phinery_analysis::Dominators;
use phinery_analysis::graph::{Frontiers, Tree};
use phinery_ir::{Block, Body, EntityRef, Inst, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use crate::owners::{Budget, Refusal};

/// The phi inputs that a variable may have without the budget, for each block that defines it and each use.
const OWN_SHARE: usize = 16;
/// A search may take so many steps however little is left of the budget.
const MIN_STEPS: usize = 256;
/// Once the live range is known, the search for joins within it gets so many times its last turn.
const LAST_TURN: usize = 4;
/// How many steps each search gets at its first turn. Tests have small functions, and should see both searches win.
const FIRST_TURN: usize = if cfg!(debug_assertions) { 4 } else { MIN_STEPS };

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// The variable that the rest of this is about.
    generation: u32,
    /// Different definitions meet at its start.
    is_join: bool,
    is_live_in: bool,
    phi: Option<Inst>,
    defined_at_end: Option<Value>,
}

#[derive(Default)]
struct States {
    blocks: Vec<BlockState>,
    generation: u32,
}

impl States {
    #[inline]
    fn of(&mut self, block: Block) -> &mut BlockState {
        let state = &mut self.blocks[block.index()];
        if state.generation != self.generation {
            *state = BlockState { generation: self.generation, ..BlockState::default() };
        }
        state
    }
}

#[derive(Default)]
pub struct SsaBuilder {
    states: States,
    /// The blocks in which the value changes.
    sources: Vec<Block>,
    /// The blocks at whose start the variable is live, which `walk_live_range` has yet to visit.
    wanted: Vec<Block>,
    /// Those that it has visited.
    live: Vec<Block>,
    /// The deepest block that dominates all that will be asked about.
    around_uses: Option<Block>,
    /// Runs of the dominator tree's preorder: where each starts, and the nearest source that dominates it.
    runs: Vec<(u32, Option<Block>)>,
    /// The sources that dominate the place up to which `runs` is listed.
    open: Vec<Block>,
    /// The phis made so far, which `finish` places.
    phis: Vec<(Block, Inst)>,
    first_phi_of_variable: usize,
    first_unfilled_phi: usize,
    /// For the current variable: the phi inputs that it may have for nothing, and those that it has.
    own_share: usize,
    inputs: usize,
}

impl SsaBuilder {
    /// Starts on a new variable.
    pub fn start(&mut self, body: &Body) {
        if self.states.blocks.len() < body.block_bound() {
            self.states.blocks.resize(body.block_bound(), BlockState::default());
        }
        self.states.generation += 1;
        self.sources.clear();
        self.wanted.clear();
        self.live.clear();
        self.around_uses = None;
        self.first_phi_of_variable = self.phis.len();
        self.first_unfilled_phi = self.phis.len();
        self.inputs = 0;
    }

    /// The variable holds `value` at the end of `block`, unless a later call says otherwise.
    #[inline]
    pub fn define(&mut self, block: Block, value: Value) {
        if self.states.of(block).defined_at_end.replace(value).is_none() {
            self.sources.push(block);
        }
    }

    #[inline]
    pub fn defined_in(&mut self, block: Block) -> Option<Value> {
        self.states.of(block).defined_at_end
    }

    /// The variable's value at the start of `block` will be asked for.
    #[inline]
    pub fn need(&mut self, tree: &Tree<Block>, block: Block) {
        self.wanted.push(block);
        self.around_uses = self.around_uses.map_or(Some(block), |others| tree.nearest_common_dominator(others, block));
    }

    /// Finds where the definitions meet, unless their phis could cost too much. Every block must be reachable.
    pub fn solve(&mut self, body: &Body, dominators: &Dominators, budget: &mut Budget) -> Result<(), Refusal> {
        let Some(around_uses) = self.around_uses else { return Ok(()) };
        let tree = dominators.snapshot(body);
        self.own_share = OWN_SHARE * (self.sources.len() + self.wanted.len());
        // No path from a definition above all uses leads to one through a block that it does not dominate.
        let above_uses = self.sources.iter().copied().filter(|&block| tree.strictly_dominates(block, around_uses));
        let floor = above_uses.max_by_key(|&block| tree.depth(block));
        let matters = |block: Block| floor.is_none_or(|floor| tree.strictly_dominates(floor, block));
        self.sources.retain(|&block| matters(block));
        self.runs.clear();
        self.runs.push((0, floor));
        if self.sources.is_empty() {
            return Ok(());
        }
        let frontiers = dominators.sparse_frontiers(body);
        let allowance = self.own_share + budget.left();
        let inputs_at = |join: Block| body.preds(join).len();
        let mut steps = FIRST_TURN;
        let is_affordable = loop {
            let price = |join, _: &BlockState| matters(join).then(|| inputs_at(join));
            if self.find_joins(frontiers, steps, allowance, price) {
                break true;
            }
            if self.walk_live_range(body, steps) {
                let price = |join, state: &BlockState| match state.is_live_in {
                    _ if !matters(join) => None,
                    true => Some(inputs_at(join)),
                    false => frontiers.is_deputy(join).then_some(0),
                };
                let steps = LAST_TURN * steps.max(MIN_STEPS);
                break self.find_joins(frontiers, steps, allowance, price) || self.take_live_joins(body, allowance);
            }
            if steps >= allowance.max(MIN_STEPS) {
                break false;
            }
            steps *= 4;
        };
        if !is_affordable {
            // The search has cost as much, and that for the next variable must not.
            budget.spend(allowance);
            return Err(Refusal::OverBudget);
        }
        self.list_runs(tree, floor);
        Ok(())
    }

    /// Pays for the phis of the current variable, once all its values have been asked for.
    #[inline]
    pub fn pay(&self, budget: &mut Budget) {
        budget.spend(self.inputs.saturating_sub(self.own_share));
    }

    /// Adds the joins that have a `price` to the sources, unless that takes more than `steps` or they cost more than
    /// `allowance` together.
    fn find_joins(
        &mut self,
        frontiers: &Frontiers<Block>,
        steps: usize,
        allowance: usize,
        price: impl Fn(Block, &BlockState) -> Option<usize>,
    ) -> bool {
        let definitions = self.sources.len();
        let mut cost = 0;
        // Each definition takes a few steps even where it finds no new join.
        let is_in_time = frontiers.close(&mut self.sources, steps + 4 * definitions, |join| {
            let state = self.states.of(join);
            if state.is_join {
                return false;
            }
            let Some(price) = price(join, state) else { return false };
            state.is_join = true;
            cost += price;
            true
        });
        let is_done = is_in_time && cost <= allowance;
        if !is_done {
            self.sources.iter().for_each(|&block| self.states.of(block).is_join = false);
            self.sources.truncate(definitions);
        }
        is_done
    }

    /// Takes every join of the live range for a source, which is right but may give phis whose inputs are all the same.
    fn take_live_joins(&mut self, body: &Body, allowance: usize) -> bool {
        self.live.retain(|&block| body.preds(block).len() > 1);
        if self.live.iter().map(|&join| body.preds(join).len()).sum::<usize>() > allowance {
            return false;
        }
        self.live.iter().for_each(|&join| self.states.of(join).is_join = true);
        self.sources.extend_from_slice(&self.live);
        true
    }

    /// Goes back from the uses to the definitions for some more steps. Returns whether it is done.
    fn walk_live_range(&mut self, body: &Body, mut steps: usize) -> bool {
        while let Some(block) = self.wanted.pop_if(|&mut block| body.preds(block).len() <= steps) {
            if !std::mem::replace(&mut self.states.of(block).is_live_in, true) {
                self.live.push(block);
                let earlier = body.preds(block).iter().map(|edge| edge.from);
                self.wanted.extend(earlier.filter(|&from| self.states.of(from).defined_at_end.is_none()));
                steps -= body.preds(block).len();
            }
        }
        self.wanted.is_empty()
    }

    fn list_runs(&mut self, tree: &Tree<Block>, floor: Option<Block>) {
        self.sources.sort_unstable_by_key(|&block| tree.preorder_number(block));
        let mut open = std::mem::take(&mut self.open);
        for next in self.sources.iter().copied().map(Some).chain([None]) {
            while let Some(closed) = open.pop_if(|&mut last| next.is_none_or(|next| !tree.dominates(last, next))) {
                self.runs.push((tree.interval(closed).end, open.last().copied().or(floor)));
            }
            self.runs.extend(next.map(|next| (tree.interval(next).start, Some(next))));
            open.extend(next);
        }
        self.open = open;
    }

    /// The value at the start of a block that was `need`ed: `undef` if nothing defines it.
    #[inline]
    pub fn at_start(&mut self, body: &mut Body, tree: &Tree<Block>, block: Block, ty: Type) -> Value {
        let value = match tree.idom(block) {
            _ if self.states.of(block).is_join => self.phi(body, block, ty),
            Some(above) => self.left_by(body, tree, above, ty),
            None => body.undef(ty),
        };
        if self.first_unfilled_phi < self.phis.len() {
            self.fill_phis(body, tree, ty);
        }
        value
    }

    pub fn at_end(&mut self, body: &mut Body, tree: &Tree<Block>, block: Block, ty: Type) -> Value {
        self.defined_in(block).unwrap_or_else(|| self.at_start(body, tree, block, ty))
    }

    /// The value at the end of `block`, which may be a phi that is yet to be filled.
    #[inline]
    fn left_by(&mut self, body: &mut Body, tree: &Tree<Block>, block: Block, ty: Type) -> Value {
        let number = tree.preorder_number(block);
        match self.runs[self.runs.partition_point(|&(start, _)| start <= number) - 1].1 {
            Some(source) => self.defined_in(source).unwrap_or_else(|| self.phi(body, source, ty)),
            None => body.undef(ty),
        }
    }

    fn phi(&mut self, body: &mut Body, join: Block, ty: Type) -> Value {
        let make = || self.phis.push_mut((join, body.create(Row::new(Opcode::Phi, ty, &[])))).1;
        self.states.of(join).phi.get_or_insert_with(make).value()
    }

    fn fill_phis(&mut self, body: &mut Body, tree: &Tree<Block>, ty: Type) {
        let mut inputs = SmallVec::<[Value; 8]>::new();
        while let Some(&(block, phi)) = self.phis.get(self.first_unfilled_phi) {
            self.first_unfilled_phi += 1;
            inputs.clear();
            for pred in 0..body.preds(block).len() {
                inputs.push(self.left_by(body, tree, body.preds(block)[pred].from, ty));
            }
            body.set_operands(phi, &inputs);
            self.inputs += inputs.len();
        }
    }

    /// The phis of the current variable.
    pub fn phis(&self) -> &[(Block, Inst)] {
        &self.phis[self.first_phi_of_variable..]
    }

    /// Puts the phis of all the variables in their blocks.
    pub fn finish(&mut self, body: &mut Body) {
        self.phis.sort_unstable();
        for run in self.phis.chunk_by(|a, b| a.0 == b.0) {
            body.place_at(run[0].0, 0, &run.iter().map(|&(_, phi)| phi).collect::<SmallVec<[Inst; 8]>>());
        }
        self.phis.clear();
    }
}
