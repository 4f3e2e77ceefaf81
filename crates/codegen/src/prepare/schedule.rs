//! Moves the nodes to where they run least often, after Click's "Global code motion" (1995).
//!
//! The optimizer has placed the source's own instructions. What moves here is mostly what lowering has made of them, and
//! what is left of an address once the accesses have taken their parts.

use super::Flow;
use super::dead::drop_dead_nodes;
use crate::low::{Block, Function, Mobility, Op, Value};

/// How far up the dominator tree a better block than the latest possible one is looked for.
const MAX_CLIMB: usize = 24;

/// A node is hoisted, or sunk, only into a block that runs less than this share as often.
const HOISTING_SHARE: f32 = 0.9;
const SINKING_SHARE: f32 = 0.95;
/// The same for one that is better late, and so sinks into a block that runs just as often too.
const LATE_SHARE: f32 = 1.01;

pub struct Schedule {
    /// By value, how many operands and arguments name it.
    pub uses: Vec<u32>,
    /// By value, the epoch in which it runs. Each effect, and each merge of paths, starts a new one. So a load gives the
    /// same anywhere later in its epoch.
    pub epochs: Vec<u32>,
    /// By block, the epoch in which its terminator runs.
    pub last_epochs: Vec<u32>,
}

pub fn schedule(function: &mut Function, flow: &Flow, moves_code: bool) -> Schedule {
    let uses = drop_dead_nodes(function);
    let mut scheduler = Scheduler {
        flow,
        schedule: Schedule { uses, epochs: vec![0; function.nodes.len()], last_epochs: vec![0; function.blocks.len()] },
        first_epochs: vec![0; function.blocks.len()],
        latest: Vec::new(),
        guests: Vec::new(),
        is_waiting: vec![false; function.nodes.len()],
        function,
    };
    scheduler.find_epochs();
    if moves_code {
        scheduler.hoist();
        scheduler.sink();
    }
    scheduler.schedule
}

struct Scheduler<'a> {
    function: &'a mut Function,
    flow: &'a Flow,
    schedule: Schedule,
    first_epochs: Vec<u32>,
    /// By value, the last block that dominates all its uses so far.
    latest: Vec<Option<Block>>,
    /// By block, the nodes that have sunk into it, the last first.
    guests: Vec<Vec<Value>>,
    /// By value, whether it is to be placed when something needs it.
    is_waiting: Vec<bool>,
}

impl Scheduler<'_> {
    fn find_epochs(&mut self) {
        let mut next = 0;
        let mut after_terminators = vec![0; self.function.blocks.len()];
        for &block in &self.flow.order {
            let data = &self.function[block];
            next += 1;
            let mut epoch = if let [pred] = data.preds[..] { after_terminators[pred.index()] } else { next };
            self.first_epochs[block.index()] = epoch;
            for &value in &data.nodes {
                let node = &self.function[value];
                self.schedule.epochs[value.index()] = epoch;
                self.schedule.last_epochs[block.index()] = epoch;
                if node.mobility() == Mobility::Pinned
                    && !matches!(node.op, Op::Jump | Op::Branch | Op::JumpTable | Op::IndirectJump)
                {
                    next += 1;
                    epoch = next;
                }
            }
            after_terminators[block.index()] = epoch;
        }
    }

    /// Takes the nodes whose operands are all invariant out of their loops. A condition is tested where it is used anyway.
    fn hoist(&mut self) {
        let flow = self.flow;
        for &block in flow.order.iter().filter(|&&block| flow.forest.innermost(block).is_some()) {
            let mut nodes = std::mem::take(&mut self.function[block].nodes);
            nodes.retain(|&value| {
                let node = self.function[value];
                if node.mobility() != Mobility::Free || node.is_condition() {
                    return true;
                }
                let Some(target) = self.outside_loops(value, block) else { return true };
                self.function.homes[value.index()] = Some(target);
                let nodes = &mut self.function[target].nodes;
                nodes.insert(nodes.len() - 1, value);
                false
            });
            self.function[block].nodes = nodes;
        }
    }

    fn outside_loops(&self, value: Value, block: Block) -> Option<Block> {
        let flow = self.flow;
        let homes = self.function[value].args.map(|operand| self.function.homes[operand.index()]);
        let loops = std::iter::successors(flow.forest.innermost(block), |&id| flow.forest.parent(id)).take(MAX_CLIMB);
        let invariant = loops.take_while(|&id| homes.iter().flatten().all(|&home| !flow.forest.contains(id, home)));
        let candidates = invariant
            .map(|id| flow.before_loop(id))
            .filter(|&before| flow.frequency(before) < HOISTING_SHARE * flow.frequency(block));
        candidates.min_by(|&a, &b| flow.frequency(a).total_cmp(&flow.frequency(b)))
    }

    /// Backwards, so that all of a node's users have their places before it chooses its own.
    fn sink(&mut self) {
        self.latest = vec![None; self.function.nodes.len()];
        self.guests = vec![Vec::new(); self.function.blocks.len()];
        for &block in self.flow.order.iter().rev() {
            for index in 0..self.function[block].succs.len() {
                for slot in self.function[block].succs[index].args.clone() {
                    self.note_use(self.function.lists[slot as usize], block);
                }
            }
            for position in (0..self.function[block].nodes.len()).rev() {
                let value = self.function[block].nodes[position];
                let target = self.best_block(value, block);
                if target != block {
                    self.function.homes[value.index()] = Some(target);
                    self.guests[target.index()].push(value);
                }
                for index in 0..self.function.operands(value).len() {
                    self.note_use(self.function.operands(value)[index], target);
                }
            }
        }
        let mut old = Vec::new();
        for &block in &self.flow.order {
            self.arrange(block, &mut old);
        }
    }

    #[inline]
    fn note_use(&mut self, value: Value, block: Block) {
        if self.function.homes[value.index()].is_some() {
            let latest = &mut self.latest[value.index()];
            if *latest != Some(block) {
                *latest = latest.map_or(Some(block), |known| self.flow.tree.nearest_common_dominator(known, block));
            }
        }
    }

    fn best_block(&self, value: Value, home: Block) -> Block {
        let flow = self.flow;
        let node = &self.function[value];
        let is_load = matches!(node.op, Op::Load(_)) && !node.is_strict;
        let Some(latest) = self.latest[value.index()]
            .filter(|&latest| latest != home && (is_load || node.mobility() == Mobility::Free))
        else {
            return home;
        };
        // A load goes only as far as its epoch, and so does the one node that it will be folded into.
        let is_own_load = |operand: &&Value| {
            matches!(self.function[**operand].op, Op::Load(_)) && self.schedule.uses[operand.index()] == 1
        };
        let load = if is_load {
            Some(value)
        } else {
            node.args.iter().find(is_own_load).copied().filter(|_| !node.is_condition())
        };
        let epoch = load
            .map(|load| self.schedule.epochs[load.index()])
            .filter(|&epoch| epoch == self.schedule.epochs[value.index()]);

        let mut best = home;
        let mut limit = flow.frequency(home)
            * if node.is_condition() || self.is_better_late(value) { LATE_SHARE } else { SINKING_SHARE };
        for block in std::iter::successors(Some(latest), |&block| flow.tree.idom(block))
            .take(MAX_CLIMB)
            .take_while(|&block| block != home)
        {
            if flow.frequency(block) < limit
                && flow.is_no_deeper(block, home)
                && epoch.is_none_or(|epoch| self.first_epochs[block.index()] == epoch)
            {
                best = block;
                limit = SINKING_SHARE * flow.frequency(block);
            }
        }
        best
    }

    /// Does it come from one value that is needed elsewhere too? Then computing it early would only take a register. And
    /// if it is the next value of a parameter, computing it late lets the two share one.
    fn is_better_late(&self, value: Value) -> bool {
        let node = &self.function[value];
        if node.mobility() != Mobility::Free {
            return false;
        }
        let is_variable = |operand: &&Value| !self.function[**operand].is_leaf();
        let mut variables = node.args.iter().filter(is_variable);
        match (variables.next(), variables.next()) {
            (Some(only), None) => self.schedule.uses[only.index()] > 1 && !self.function[*only].is_condition(),
            (Some(&first), Some(&second)) => {
                let is_step = matches!(node.op, Op::Add | Op::Sub) && self.function[first].op == Op::Param;
                is_step
                    && self.schedule.uses[first.index()] > 1
                    && self.function.homes[second.index()] != self.function.homes[first.index()]
                    && self.schedule.uses[second.index()] > 1
            }
            _ => true,
        }
    }

    /// Rewrites a block's list without the nodes that have left, and with each that waits just before its first user.
    fn arrange(&mut self, block: Block, old: &mut Vec<Value>) {
        old.clear();
        old.extend(self.guests[block.index()].iter().rev());
        let guests = old.len();
        let Function { blocks, homes, .. } = &mut *self.function;
        old.extend(blocks[block.index()].nodes.drain(..).filter(|value| homes[value.index()] == Some(block)));
        let terminator = old.pop().expect("a terminator");
        for (position, &value) in old.iter().enumerate() {
            let node = &self.function[value];
            if node.mobility() == Mobility::Free && (position < guests || node.is_condition())
                || self.is_better_late(value)
            {
                self.is_waiting[value.index()] = true;
            } else {
                self.place(block, value);
            }
        }
        // What the terminator tests goes last, so that its flags are still there.
        let tested = self.function[terminator].args[0];
        let is_last = |function: &Function, value: Value| {
            function[terminator].op == Op::Branch
                && (value == tested || function[tested].is_condition() && function[tested].args.contains(&value))
        };
        for &value in old.iter() {
            if self.is_waiting[value.index()] && !is_last(self.function, value) {
                self.place(block, value);
            }
        }
        self.place(block, terminator);
        debug_assert!(old.iter().all(|value| !self.is_waiting[value.index()]));
    }

    /// Appends a node after those of its operands that wait.
    fn place(&mut self, block: Block, value: Value) {
        let mut path = smallvec::SmallVec::<[Value; 8]>::new();
        let mut next = value;
        self.is_waiting[value.index()] = false;
        loop {
            if let Some(&operand) = self.function.operands(next).iter().find(|operand| self.is_waiting[operand.index()])
            {
                self.is_waiting[operand.index()] = false;
                path.push(std::mem::replace(&mut next, operand));
                continue;
            }
            self.function[block].nodes.push(next);
            let Some(user) = path.pop() else { return };
            next = user;
        }
    }
}
