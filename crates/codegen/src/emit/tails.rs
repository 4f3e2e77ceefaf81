//! Cross-jumping: blocks that end alike share one copy of their end.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::empty_blocks::skip_empty_blocks;
use crate::low::Callee;
use crate::machine::{Block, Edge, Exit, Function, Inst, Kind};
use crate::settings::Settings;

/// How many blocks with the same last instruction each one is compared with.
const MAX_CANDIDATES: usize = 12;

/// How often, for each call of the function, a jump may run to save one instruction.
const JUMPS_PER_INST: f32 = 0.02;

/// A block that jumps into the end of another.
struct Join {
    block: u32,
    host: u32,
    /// In instructions, counting the exit's.
    length: usize,
}

/// A place at which a block is cut in two. The cuts of a block sort from its end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cut {
    block: u32,
    /// Of what follows the cut.
    length: usize,
    /// Whether another block's end runs in place of that.
    is_dropped: bool,
}

pub fn merge_tails(function: &mut Function, settings: &Settings<'_>) {
    if settings.optimizes && !function.low.keeps_calls_apart && function.blocks.len() > 2 {
        merge_equal_blocks(function);
        let joins = find_joins(function, settings);
        join(function, &joins);
    }
}

/// Whether the frame exists after these first instructions of a block.
fn is_framed_after(block: &Block, count: usize) -> bool {
    let last_change =
        block.insts[..count].iter().rev().find(|inst| matches!(inst.kind, Kind::Prologue | Kind::Epilogue));
    last_change.map_or(block.is_framed, |inst| matches!(inst.kind, Kind::Prologue))
}

/// Equal for blocks that end alike. `None` for one that is to stay as it is.
fn key(function: &Function, block: &Block) -> Option<u64> {
    if block.succs.len() > 2 || matches!(block.exit, Exit::Table(_) | Exit::Indirect) {
        return None;
    }
    let last = match &block.insts.iter().rev().find(|inst| !matches!(inst.kind, Kind::Exit))?.kind {
        Kind::Plain(inst) => FxBuildHasher.hash_one((inst.op as u32, inst.dst, inst.src[0], inst.imm, inst.memory)),
        Kind::Call { call, .. } if let Callee::Direct(anchor) = function.low.calls[*call as usize].callee => {
            anchor.0.into()
        }
        _ => 0,
    };
    Some(block.succs.iter().fold(last, |hash, edge| FxBuildHasher.hash_one((hash, edge.to))))
}

/// How many instructions at their ends two blocks have in common, if they then go on in the same way.
fn common_length(function: &Function, first: &Block, second: &Block) -> usize {
    let are_same = |(first, second): &(&Inst, &Inst)| match (&first.kind, &second.kind) {
        (Kind::Plain(first), Kind::Plain(second)) => first == second,
        (Kind::Exit, Kind::Exit) | (Kind::Epilogue, Kind::Epilogue) => true,
        (Kind::Call { call: first, target, .. }, Kind::Call { call: second, target: other_target, .. }) => {
            let [first, second] = [first, second].map(|&call| &function.low.calls[call as usize]);
            let is_same_callee = match (&first.callee, &second.callee) {
                (Callee::Direct(first), Callee::Direct(second)) => first == second,
                (Callee::Indirect, Callee::Indirect) | (Callee::Caller, Callee::Caller) => target == other_target,
                _ => false,
            };
            is_same_callee && !first.returns_twice && !second.returns_twice
        }
        _ => false,
    };
    let [targets, other_targets] = [first, second].map(|block| block.succs.iter().map(|edge| edge.to));
    if first.exit != second.exit || first.inherits_flags != second.inherits_flags || !targets.eq(other_targets) {
        return 0;
    }
    let length = first.insts.iter().rev().zip(second.insts.iter().rev()).take_while(are_same).count();
    let [is_framed, is_other_framed] = [first, second].map(|block| is_framed_after(block, block.insts.len() - length));
    if is_framed == is_other_framed { length } else { 0 }
}

/// Moves the weight of a block to the one that runs in its place, and that no longer says where in the source it is.
fn hand_over(function: &mut Function, from: u32, to: u32) {
    let [from, to] = function.blocks.get_disjoint_mut([from as usize, to as usize]).expect("two blocks");
    for inst in &mut to.insts {
        inst.is_shared = true;
        inst.notes = 0..0;
    }
    to.frequency += from.frequency;
    to.succs.iter_mut().zip(&from.succs).for_each(|(edge, other)| edge.frequency += other.frequency);
}

/// Backwards, so that blocks are seen to be equal once their successors have become one.
fn merge_equal_blocks(function: &mut Function) {
    let mut stand_ins: Vec<u32> = (0..function.blocks.len() as u32).collect();
    let mut known: FxHashMap<(u64, usize), SmallVec<[u32; 2]>> = FxHashMap::default();
    for index in (1..function.blocks.len()).rev() {
        function.blocks[index].succs.iter_mut().for_each(|edge| edge.to = stand_ins[edge.to as usize]);
        let block = &function.blocks[index];
        let Some(key) = key(function, block) else { continue };
        let candidates = known.entry((key, block.insts.len())).or_default();
        let is_equal =
            |&other: &u32| common_length(function, block, &function.blocks[other as usize]) == block.insts.len();
        match candidates.iter().rev().take(MAX_CANDIDATES).copied().find(is_equal) {
            None => candidates.push(index as u32),
            Some(other) => {
                stand_ins[index] = other;
                hand_over(function, index as u32, other);
                function.blocks[index].clear();
            }
        }
    }
    function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.succs)
        .for_each(|edge| edge.to = stand_ins[edge.to as usize]);
}

/// The hotter block is the host, so that the other takes the jump.
fn find_joins(function: &Function, settings: &Settings<'_>) -> Vec<Join> {
    let blocks = &function.blocks;
    let mut keyed: Vec<(u64, u32)> =
        blocks.iter().zip(0..).skip(1).filter_map(|(block, index)| Some((key(function, block)?, index))).collect();
    // The bits of a positive float sort as it does.
    keyed.sort_unstable_by_key(|&(key, index)| (key, !blocks[index as usize].frequency.to_bits(), index));
    let mut joins = Vec::new();
    // Each with how much of its own end it has given up.
    let mut hosts: Vec<(u32, usize)> = Vec::new();
    for group in keyed.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        hosts.clear();
        for &(_, index) in group {
            let block = &blocks[index as usize];
            let candidates = hosts[..1.min(hosts.len())].iter().chain(hosts.iter().rev().take(MAX_CANDIDATES));
            let offer = |&(host, given_up): &(u32, usize)| {
                Some((common_length(function, block, &blocks[host as usize]), host)).filter(|offer| offer.0 > given_up)
            };
            let best =
                candidates.filter_map(offer).max().filter(|&(length, _)| is_worth_a_jump(block, length, settings));
            joins.extend(best.map(|(length, host)| Join { block: index, host, length }));
            let given_up = best.map_or(0, |(length, _)| length);
            if given_up < block.insts.len() {
                hosts.push((index, given_up));
            }
        }
    }
    joins
}

fn is_worth_a_jump(block: &Block, length: usize, settings: &Settings<'_>) -> bool {
    let weight = |inst: &Inst| match inst.kind {
        Kind::Exit => usize::from(block.exit != Exit::Unreachable),
        Kind::Epilogue => 3,
        _ => 1,
    };
    let saved: usize = block.insts.iter().rev().take(length).map(weight).sum();
    saved > 1 && (settings.prefers_size || (saved - 1) as f32 * JUMPS_PER_INST > block.frequency)
}

fn join(function: &mut Function, joins: &[Join]) {
    let jump = |to, frequency| Block::on_edge(Vec::new(), Edge { to, frequency, arguments: 0..0 });
    let cuts_of = |&Join { block, host, length }: &Join| {
        [Cut { block: host, length, is_dropped: false }, Cut { block, length, is_dropped: true }]
    };
    let mut cuts: Vec<Cut> = joins.iter().flat_map(cuts_of).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut tails = FxHashMap::default();
    for own in cuts.chunk_by(|a, b| a.block == b.block) {
        let index = own[0].block;
        let whole = function.blocks[index as usize].insts.len();
        for &Cut { length, is_dropped, .. } in own {
            if length == whole && !is_dropped {
                tails.insert((index, length), index);
                continue;
            }
            let tail = function.blocks.len() as u32;
            let block = &mut function.blocks[index as usize];
            let is_framed = is_framed_after(block, whole - length);
            let mut rest = Block { is_framed, inherits_flags: block.inherits_flags, ..jump(tail, block.frequency) };
            std::mem::swap(&mut rest.succs, &mut block.succs);
            std::mem::swap(&mut rest.exit, &mut block.exit);
            rest.insts = block.insts.splice(whole - length.., std::mem::take(&mut rest.insts)).collect();
            function.blocks.push(rest);
            tails.insert((index, length), tail);
        }
    }
    for join in joins {
        let [dropped, shared] = [join.block, join.host].map(|block| tails[&(block, join.length)]);
        hand_over(function, dropped, shared);
        let dropped = &mut function.blocks[dropped as usize];
        *dropped = Block { is_framed: dropped.is_framed, ..jump(shared, dropped.frequency) };
    }
    if !joins.is_empty() {
        skip_empty_blocks(function);
    }
}
