//! Gives each seed the widest trees that promise a gain.

use std::ops::Range;

use phinery_ir::{Inst, Value};

use super::bundles::{Forest, Mark};
use super::leaves::gather_cost;
use super::seeds::Seed;
use crate::passes::vector::lanes::{Id, Operation, scalar_cost};

/// No vector is stored that has fewer bits.
const MIN_STORED_BITS: u32 = 32;
/// How many lanes may be looked at in vain for each store of a run. Its stores are alike, and mostly fail alike.
const WASTE_PER_STORE: usize = 12;
const MAX_REDUCED_LANES: usize = 32;

/// What becomes of the vector at the top of a tree.
pub enum Purpose {
    /// It is stored at the address of this store.
    Store(Inst),
    /// It stands for the root.
    Build,
    /// It is a phi, which is kept for the sake of its lanes. The root only marks its block.
    Carry,
    /// Its lanes are combined, with each other and with these values, and the result stands for the root.
    Reduce(Operation, Vec<Value>),
}

pub struct Tree {
    pub purpose: Purpose,
    /// The last of the instructions that it replaces.
    pub root: Inst,
    pub replaced: Vec<Inst>,
    pub top: Id,
    pub lanes: u32,
    /// The weighted instructions that the top saves, apart from its bundles.
    pub gain: i64,
    /// The bundles that were made for it, and the entries of `Forest::reused`.
    pub bundles: Range<usize>,
    pub reused: Range<usize>,
}

/// A tree before it has been grown.
struct Sprout<'v> {
    purpose: Purpose,
    root: Inst,
    replaced: Vec<Inst>,
    values: &'v [Value],
    /// The instructions that the top saves.
    saved: i64,
}

pub fn grow(forest: &mut Forest<'_>, seed: Seed, trees: &mut Vec<Tree>) {
    match seed {
        Seed::Stores(run) => grow_stores(forest, &run, trees),
        Seed::Build { insertions, lanes } => {
            let bits = forest.target.lane_bits(forest.body.ty(lanes[0])).unwrap_or(8);
            let saved = gather_cost(forest.body, forest.target, &lanes, bits).into();
            trees.extend(try_tree(
                forest,
                Sprout { purpose: Purpose::Build, root: insertions[0], replaced: insertions, values: &lanes, saved },
            ));
        }
        Seed::Phis(phis) => {
            let root = forest.body.terminator(forest.body.home(phis[0]).expect("a phi has a block"));
            trees.extend(try_tree(
                forest,
                Sprout { purpose: Purpose::Carry, root, replaced: Vec::new(), values: &phis, saved: 0 },
            ));
        }
        Seed::Reduction { operation, tree, terms } => trees.extend(grow_reduction(forest, operation, tree, terms)),
    }
}

fn try_tree(forest: &mut Forest<'_>, sprout: Sprout<'_>) -> Option<Tree> {
    let start: Mark = forest.mark();
    let packed = forest.pack(sprout.values, sprout.root, 0);
    let gain = forest.places.weight(sprout.root) * sprout.saved;
    if gain + packed.gain <= 0 {
        forest.roll_back(start);
        return None;
    }
    let end = forest.mark();
    let Sprout { purpose, root, replaced, values, .. } = sprout;
    let bundles = start.bundles..end.bundles;
    let reused = start.reused..end.reused;
    Some(Tree { purpose, root, replaced, top: packed.node, lanes: values.len() as u32, gain, bundles, reused })
}

fn grow_stores(forest: &mut Forest<'_>, mut run: &[Inst], trees: &mut Vec<Tree>) {
    let bits = forest.target.lane_bits(forest.body.ty(forest.body[run[0]].stored_value())).unwrap_or(8);
    let least = (MIN_STORED_BITS / bits).max(2);
    let mut patience = WASTE_PER_STORE * run.len();
    while run.len() >= least as usize && patience > 0 {
        let fuel = forest.fuel;
        let most = (forest.target.bits / bits).min(run.len() as u32);
        let mut widths = (least.ilog2()..=most.ilog2()).rev().map(|log| 1 << log);
        let tree = widths.find_map(|lanes| store_tree(forest, &run[..lanes]));
        if tree.is_none() {
            patience = patience.saturating_sub(fuel - forest.fuel);
        }
        run = &run[tree.as_ref().map_or(1, |tree| tree.lanes as usize)..];
        trees.extend(tree);
    }
}

fn store_tree(forest: &mut Forest<'_>, stores: &[Inst]) -> Option<Tree> {
    let body = forest.body;
    let values: Vec<Value> = stores.iter().map(|&store| body[store].stored_value()).collect();
    // Two unlike values cannot win back what it costs to put them together.
    if values.len() == 2 && (body.op(values[0]) != body.op(values[1]) || body.as_inst(values[0]).is_none()) {
        return None;
    }
    let span = forest.places.span(stores.iter().copied())?;
    let start = forest.mark();
    let purpose = Purpose::Store(stores[0]);
    let root = span[span.len() - 1];
    let tree = try_tree(
        forest,
        Sprout { purpose, root, replaced: stores.to_vec(), values: &values, saved: stores.len() as i64 - 1 },
    )?;
    if forest.memory.may_gather_at_last(body, stores, span).is_err() {
        forest.roll_back(start);
        return None;
    }
    Some(tree)
}

/// The most terms that are alike go into one vector, in the order in which the program computes them.
fn grow_reduction(
    forest: &mut Forest<'_>,
    operation: Operation,
    tree: Vec<Inst>,
    mut terms: Vec<Value>,
) -> Option<Tree> {
    let body = forest.body;
    let root = tree[0];
    let bits = forest.target.lane_bits(body.ty(root))?;
    let is_like =
        |a: Value, b: Value| body.home(a).is_some() && body.home(a) == body.home(b) && body[a].same_operation(&body[b]);
    let alike = |term: Value| terms.iter().filter(|&&other| is_like(term, other)).count();
    let sample = terms.iter().copied().max_by_key(|&term| alike(term))?;
    let count = alike(sample).clamp(1, MAX_REDUCED_LANES);
    terms.sort_by_key(|&term| (!is_like(sample, term), body.as_inst(term).map(|inst| forest.places.position(inst))));
    (2..=count.ilog2()).rev().map(|log| 1u32 << log).take(2).find_map(|lanes| {
        let (values, rest) = terms.split_at(lanes as usize);
        let saved = i64::from((lanes - 1) * scalar_cost(body, root))
            - i64::from(forest.target.reduction_cost(operation.op, bits, lanes));
        try_tree(
            forest,
            Sprout { purpose: Purpose::Reduce(operation, rest.to_vec()), root, replaced: tree.clone(), values, saved },
        )
    })
}
