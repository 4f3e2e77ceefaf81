//! Orders the blocks so that the hot edges fall through, after Pettis and Hansen, "Profile guided code positioning"
//! (1990), and copies a short block in place of a hot jump to it.

use crate::machine::{Block, Edge, Exit, Function, Inst, Kind};
use crate::settings::Settings;

/// What falling through saves. A branch is there either way, and only costs more if it is taken.
const TAKEN_COST: f32 = 0.3;
const JUMP_COST: f32 = 1.0 + TAKEN_COST;

/// A chain that runs less often than this goes to the end.
const COLD: f32 = 0.01;

/// The most instructions of a block that is copied. An indirect jump is worth more, as each copy is predicted by itself.
const MAX_COPIED: usize = 4;
const MAX_COPIED_DISPATCH: usize = 20;
/// A jump that runs less often than this is not worth the bytes of a copy.
const MIN_COPIED_FREQUENCY: f32 = 0.1;

const NONE: u32 = u32::MAX;

pub fn lay_out(function: &mut Function, settings: &Settings<'_>) -> Vec<u32> {
    let chains = Chains::new(function);
    let mut order = chains.order(function);
    if settings.optimizes && !settings.prefers_size {
        copy_short_blocks(function, &order);
        // A block that has been copied may now be unreached. An indirect jump stays, since its copies do not list the labels.
        let roots: Vec<bool> = function
            .blocks
            .iter()
            .enumerate()
            .map(|(index, block)| index == 0 || block.exit == Exit::Indirect)
            .collect();
        let reached = function.reached_from(&roots);
        order.retain(|&block| reached[block as usize]);
    }
    order
}

struct Chains {
    next: Vec<u32>,
    previous: Vec<u32>,
}

impl Chains {
    fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut candidates: Vec<(f32, u32, u32)> = Vec::with_capacity(2 * count);
        for (block, from) in function.blocks.iter().zip(0..) {
            let (edges, cost) = match block.exit {
                Exit::Jump | Exit::Invoke(_) => (&block.succs[..1], JUMP_COST),
                Exit::Branch(_) => (&block.succs[..], TAKEN_COST),
                _ => continue,
            };
            // A loop that ends in a branch to its header is in its best shape already.
            let is_back_branch = |to: u32| {
                let is_header = || {
                    function.blocks[to as usize].innermost_loop.is_some_and(|id| {
                        function.loops[id as usize].blocks.start == to
                            && function.loops[id as usize].blocks.contains(&from)
                    })
                };
                edges.len() > 1 && is_header()
            };
            candidates.extend(
                edges.iter().filter(|edge| !is_back_branch(edge.to)).map(|edge| (cost * edge.frequency, from, edge.to)),
            );
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut chains = Self { next: vec![NONE; count], previous: vec![NONE; count] };
        // For the block at either end of a chain, the one at the other.
        let mut other_end: Vec<u32> = (0..count as u32).collect();
        for (_, from, to) in candidates {
            if chains.next[from as usize] == NONE
                && chains.previous[to as usize] == NONE
                && other_end[from as usize] != to
            {
                chains.next[from as usize] = to;
                chains.previous[to as usize] = from;
                let [head, tail] = [from, to].map(|end| other_end[end as usize]);
                other_end[head as usize] = tail;
                other_end[tail as usize] = head;
            }
        }
        chains
    }

    fn blocks_from(&self, head: u32) -> impl Iterator<Item = u32> + Clone {
        std::iter::successors(Some(head), |&block| Some(self.next[block as usize]).filter(|&next| next != NONE))
    }

    /// The chains in the order of their blocks before, which keeps loops together. One that was made for an edge stands
    /// where the edge starts.
    fn order(&self, function: &Function) -> Vec<u32> {
        let count = function.blocks.len() as u32;
        let mut ranks: Vec<u32> = (0..count).collect();
        let mut is_reached = vec![false; count as usize];
        is_reached[0] = true;
        for (block, from) in function.blocks.iter().zip(0..) {
            for edge in &block.succs {
                is_reached[edge.to as usize] = true;
                if edge.to >= function.selected_blocks {
                    ranks[edge.to as usize] = ranks[edge.to as usize].min(ranks[from]);
                }
            }
        }
        let mut heads: Vec<u32> =
            (1..count).filter(|&block| self.previous[block as usize] == NONE && is_reached[block as usize]).collect();
        heads.sort_by_cached_key(|&head| {
            let is_cold = self.blocks_from(head).all(|block| function.blocks[block as usize].frequency < COLD);
            (is_cold, ranks[head as usize])
        });
        [0].into_iter().chain(heads).flat_map(|head| self.blocks_from(head)).collect()
    }
}

fn copy_short_blocks(function: &mut Function, order: &[u32]) {
    for (position, &from) in order.iter().enumerate() {
        let block = &function.blocks[from as usize];
        if block.exit != Exit::Jump {
            continue;
        }
        let to = block.succs[0].to;
        let target = &function.blocks[to as usize];
        let falls_through = order.get(position + 1) == Some(&to);
        if to == from || falls_through || !is_worth_copying(function, block, target) {
            continue;
        }
        let share = block.frequency / target.frequency;
        let insts = target.insts.clone();
        let exit = target.exit;
        // The labels stay the first jump's successors, which would be many for each copy to list.
        let succs = if exit == Exit::Indirect { &[][..] } else { &target.succs };
        let succs = succs.iter().map(|edge| Edge { frequency: share * edge.frequency, ..edge.clone() }).collect();
        let block = &mut function.blocks[from as usize];
        block.insts.pop();
        block.insts.extend(insts.into_iter().map(|inst| Inst { is_copy: true, ..inst }));
        block.exit = exit;
        block.succs = succs;
    }
}

fn is_worth_copying(function: &Function, from: &Block, block: &Block) -> bool {
    let is_copyable = |kind: &Kind| match kind {
        Kind::Call { call, .. } => matches!(function.low.calls[*call as usize].callee, crate::low::Callee::Caller),
        Kind::Prologue => false,
        _ => true,
    };
    let limit = match block.exit {
        Exit::Indirect => MAX_COPIED_DISPATCH,
        _ if from.frequency < MIN_COPIED_FREQUENCY => return false,
        Exit::Return => MAX_COPIED - 1,
        Exit::Branch(_) if from.frequency > 1.0 || from.innermost_loop.is_some() => MAX_COPIED,
        _ => return false,
    };
    block.insts.len() <= limit && block.insts.iter().all(|inst| is_copyable(&inst.kind))
}
