//! Packs like instructions of straight code into vectors: superword-level parallelism.
//!
//! | Step | File |
//! |---|---|
//! | Find where to start | `seeds`, `elements` |
//! | Follow the operands down, for as long as they are alike | `trees`, `bundles`, `matching`, `sources`, `leaves` |
//! | Weigh what is saved against what is added | `balance` |
//! | Write the vectors | `emit` |

mod balance;
mod bundles;
mod elements;
mod emit;
mod leaves;
mod matching;
mod places;
mod seeds;
mod sources;
mod trees;

use phinery_analysis::{UseCounts, Users, VectorUnit};
use phinery_ir::Inst;
use rustc_hash::{FxHashMap, FxHashSet};

use self::bundles::Forest;
use self::places::Places;
use self::seeds::Seed;
use crate::owners::debug;
use crate::passes::sweep::sweep;
use crate::passes::vector::lanes::Graph;
use crate::unit::{Level, Unit};

/// How many lanes may be looked at for each instruction of the function.
const FUEL_PER_INSTRUCTION: usize = 8;

pub(crate) fn pack_lanes(unit: &mut Unit<'_>) -> bool {
    let Some(target) =
        unit.target.vector_unit(unit.cx(), unit.attrs).filter(|_| unit.goal() != Level::Oz && !unit.packs_no_lanes)
    else {
        return false;
    };
    let mut seeds = Vec::new();
    let mut sums = Vec::new();
    for &block in unit.body.blocks() {
        seeds.extend(seeds::stores_and_builds(unit.program, unit.body, &target, block));
        sums.extend(unit.body.insts(block).iter().filter(|&&inst| seeds::may_end_reduction(unit.body, inst)));
    }
    if unit.has_cycle() {
        // From the last block back, so that what a loop hands on is packed with the loop.
        seeds.extend(
            unit.body.blocks().iter().rev().filter_map(|&block| seeds::accumulators(unit.body, &target, block)),
        );
    }
    let changed = pack_seeds(unit, &target, seeds);
    // Sums that stand side by side do better as lanes, so the stores have had the first choice.
    let reductions = reductions(unit, &sums);
    pack_seeds(unit, &target, reductions) || changed
}

/// The largest trees that end at any of `ends`, which are in the order of their blocks.
fn reductions(unit: &Unit<'_>, ends: &[Inst]) -> Vec<Seed> {
    if ends.is_empty() {
        return Vec::new();
    }
    let uses = UseCounts::new(unit.body);
    let mut taken = FxHashSet::default();
    let mut found = Vec::new();
    for &end in ends.iter().rev().filter(|&&end| !unit.body.op(end).is_gone()) {
        if !taken.contains(&end) {
            found.extend(seeds::reduction(unit.program, unit.body, &uses, end, &mut taken));
        }
    }
    found.reverse();
    found
}

fn pack_seeds(unit: &mut Unit<'_>, target: &VectorUnit, seeds: Vec<Seed>) -> bool {
    if seeds.is_empty() {
        return false;
    }
    let loops = unit.has_cycle().then(|| unit.loops());
    let memory = unit.memory();
    let body = &*unit.body;
    let places = Places::new(body, loops.as_deref());
    let mut forest = Forest {
        body,
        memory: &memory,
        target,
        places: &places,
        roots: seeds.iter().flat_map(Seed::insts).copied().collect(),
        graph: Graph::new(body.terminator(body.entry())),
        leaves: Vec::new(),
        bundles: Vec::new(),
        reused: Vec::new(),
        homes: FxHashMap::default(),
        fuel: FUEL_PER_INSTRUCTION * body.inst_count(),
    };
    let mut trees = Vec::new();
    seeds.into_iter().for_each(|seed| trees::grow(&mut forest, seed, &mut trees));
    if trees.is_empty() {
        return false;
    }
    let verdict = balance::judge(&mut forest, &Users::new(body), trees);
    let Forest { graph, leaves, roots, .. } = forest;
    if verdict.trees.is_empty() {
        return false;
    }
    emit::apply(unit, &graph, &leaves, &roots, &verdict);
    // What has gone may still name an extraction that comes after it, and so may a debug record.
    sweep(unit);
    if unit.body.has_records() && !verdict.extractions.is_empty() {
        let dominators = unit.dominators();
        debug::forget_unavailable(unit.body, &dominators);
    }
    true
}
