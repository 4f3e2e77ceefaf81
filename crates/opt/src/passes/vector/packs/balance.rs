//! Decides which trees are worth their vectors.
//!
//! Trees that share bundles stand or fall together. An instruction goes away only if nothing else needs it. If something
//! does, it is taken out of its vector when that comes early enough, and otherwise it stays, with all that it needs.

use phinery_analysis::Users;
use phinery_ir::{Inst, Opcode, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bundles::Forest;
use super::leaves::Leaf;
use super::trees::{Purpose, Tree};
use crate::passes::vector::lanes::{Id, Kind, Narrower, node_cost, scalar_cost};

/// Scalar code folds its loads into its arithmetic more often, so vectors must save one part in so many.
const MARGIN: i64 = 5;

/// An instruction that is replaced by a lane of a vector.
pub struct Extraction {
    pub inst: Inst,
    pub vector: Id,
    pub lane: u32,
    pub lanes: u32,
    pub anchor: Inst,
}

/// What is to be done.
#[derive(Default)]
pub struct Verdict {
    pub trees: Vec<Tree>,
    pub extractions: Vec<Extraction>,
    /// The instructions that nothing needs afterwards.
    pub dead: Vec<Inst>,
}

/// A value that new code reads, after the instruction `at`.
#[derive(Clone, Copy)]
struct Read {
    value: Value,
    at: Inst,
}

pub fn judge(forest: &mut Forest<'_>, users: &Users, mut trees: Vec<Tree>) -> Verdict {
    let mut narrower = Narrower::default();
    for tree in &mut trees {
        tree.top = narrower.whole(&mut forest.graph, tree.top);
    }
    for leaf in &mut forest.leaves {
        if let Leaf::Phi { inputs, .. } = leaf {
            inputs.iter_mut().for_each(|input| *input = narrower.whole(&mut forest.graph, *input));
        }
    }
    // What one group reads must outlive the others, whichever of them are kept.
    let mut reads = FxHashMap::<Value, Vec<Inst>>::default();
    reads_of(forest, &trees).into_iter().for_each(|read| reads.entry(read.value).or_default().push(read.at));
    let mut verdict = Verdict::default();
    for group in groups(forest, trees) {
        let mut balance = Balance::new(forest, users, &reads, &group);
        let Some((dead, extracted)) = balance.settle() else { continue };
        let extractions: Vec<Extraction> =
            extracted.into_iter().map(|inst| extraction(forest, &mut narrower, inst)).collect();
        let saved = dead.iter().chain(extractions.iter().map(|each| &each.inst));
        let saved: i64 =
            saved.map(|&inst| forest.places.weight(inst) * i64::from(scalar_cost(forest.body, inst))).sum();
        let saved = saved + group.iter().map(|tree| tree.gain).sum::<i64>();
        if price(forest, &group, &extractions).is_some_and(|cost| cost + cost / MARGIN < saved) {
            verdict.trees.extend(group);
            verdict.extractions.extend(extractions);
            verdict.dead.extend(dead);
        }
    }
    verdict
}

fn extraction(forest: &mut Forest<'_>, narrower: &mut Narrower, inst: Inst) -> Extraction {
    let (number, lane) = forest.homes[&inst];
    let bundle = &forest.bundles[number];
    let vector = narrower.whole(&mut forest.graph, bundle.node);
    Extraction { inst, vector, lane, lanes: bundle.values.len() as u32, anchor: bundle.anchor }
}

/// The trees, in sets that share no bundle.
fn groups(forest: &Forest<'_>, trees: Vec<Tree>) -> Vec<Vec<Tree>> {
    let mut leaders: Vec<usize> = (0..trees.len()).collect();
    let find = |leaders: &[usize], start: usize| {
        std::iter::successors(Some(start), |&tree| Some(leaders[tree]).filter(|&next| next != tree))
            .last()
            .unwrap_or(start)
    };
    for (number, tree) in trees.iter().enumerate() {
        for &bundle in &forest.reused[tree.reused.clone()] {
            let owner = trees.partition_point(|each| each.bundles.end <= bundle);
            let pair = [find(&leaders, owner), find(&leaders, number)];
            leaders[pair[0].max(pair[1])] = pair[0].min(pair[1]);
        }
    }
    let mut groups: Vec<Vec<Tree>> = trees.iter().map(|_| Vec::new()).collect();
    trees.into_iter().enumerate().for_each(|(number, tree)| groups[find(&leaders, number)].push(tree));
    groups.retain(|group| !group.is_empty());
    groups
}

/// Every node that the `tops` need, with its number of lanes.
fn reached(forest: &Forest<'_>, tops: impl Iterator<Item = (Id, u32)>) -> Vec<(Id, u32)> {
    let mut pending: Vec<(Id, u32)> = tops.collect();
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    while let Some((id, lanes)) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        found.push((id, lanes));
        let node = &forest.graph[id];
        let leaf = if let Kind::Input(leaf) = node.kind { Some(&forest.leaves[leaf]) } else { None };
        let operand_lanes = leaf.and_then(Leaf::operand_lanes).unwrap_or(lanes);
        pending.extend(node.operands.iter().map(|&operand| (operand, operand_lanes)));
        if let Some(Leaf::Phi { inputs, .. }) = leaf {
            pending.extend(inputs.iter().map(|&input| (input, lanes)));
        }
    }
    found
}

fn reads_of(forest: &Forest<'_>, trees: &[Tree]) -> Vec<Read> {
    let mut reads = Vec::new();
    let tops = trees.iter().map(|tree| (tree.top, tree.lanes));
    for (id, _) in reached(forest, tops.chain(forest.bundles.iter().map(|bundle| (bundle.node, 0)))) {
        let node = &forest.graph[id];
        let values = match &node.kind {
            Kind::Splat(value) => std::slice::from_ref(value),
            &Kind::Input(leaf) => forest.leaves[leaf].values(),
            _ => &[],
        };
        reads.extend(values.iter().map(|&value| Read { value, at: node.origin }));
    }
    for tree in trees {
        let read = |value: Value| Read { value, at: tree.root };
        match &tree.purpose {
            Purpose::Store(lowest) => reads.push(read(forest.body[*lowest].address())),
            Purpose::Reduce(_, rest) => reads.extend(rest.iter().copied().map(read)),
            Purpose::Build | Purpose::Carry => {}
        }
    }
    reads
}

fn price(forest: &Forest<'_>, group: &[Tree], extractions: &[Extraction]) -> Option<i64> {
    let Forest { body, target, places, graph, .. } = forest;
    let tops =
        group.iter().map(|tree| (tree.top, tree.lanes)).chain(extractions.iter().map(|each| (each.vector, each.lanes)));
    let mut total = 0;
    for (id, lanes) in reached(forest, tops) {
        let node = &graph[id];
        let (cost, weight) = match node.kind {
            Kind::Splat(value) => (target.splat_cost(node.bits), places.weight_of_leaf(&[value], node.origin)),
            Kind::Input(leaf) => match &forest.leaves[leaf] {
                leaf @ (Leaf::Gathered(_) | Leaf::Numbers(_)) => {
                    (leaf.cost(body, target, node.bits), places.weight_of_leaf(leaf.values(), node.origin))
                }
                leaf => (leaf.cost(body, target, node.bits), places.weight(node.origin)),
            },
            _ => (node_cost(graph, id, target, lanes)?, places.weight(node.origin)),
        };
        total += weight * i64::from(cost);
    }
    let of_extraction =
        |each: &Extraction| places.weight(each.anchor) * i64::from(target.transfer_cost(graph[each.vector].bits));
    Some(total + extractions.iter().map(of_extraction).sum::<i64>())
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Dead,
    Extracted,
    Kept,
}

/// What becomes of the instructions that one group covers.
struct Balance<'a> {
    forest: &'a Forest<'a>,
    users: &'a Users,
    reads: &'a FxHashMap<Value, Vec<Inst>>,
    covered: Vec<Inst>,
    replaced: FxHashSet<Inst>,
    fates: FxHashMap<Inst, Fate>,
}

impl<'a> Balance<'a> {
    fn new(forest: &'a Forest<'a>, users: &'a Users, reads: &'a FxHashMap<Value, Vec<Inst>>, group: &[Tree]) -> Self {
        let bundles = group.iter().flat_map(|tree| &forest.bundles[tree.bundles.clone()]);
        let mut fates = FxHashMap::default();
        let covered = bundles
            .flat_map(|bundle| &bundle.covered)
            .copied()
            .filter(|&inst| fates.insert(inst, Fate::Dead).is_none())
            .collect();
        let mut replaced = FxHashSet::default();
        for tree in group {
            // A half-built vector that something else uses stays, with all before it.
            let goes = |&inst: &Inst| inst == tree.root || users.of(inst).len() <= 1;
            replaced.extend(tree.replaced.iter().copied().take_while(goes));
        }
        Self { forest, users, reads, covered, replaced, fates }
    }

    /// The dead instructions, and those that are extracted. `None` if a freeze would stay beside its lane, and might differ.
    fn settle(&mut self) -> Option<(Vec<Inst>, Vec<Inst>)> {
        let body = self.forest.body;
        let mut needs: Vec<(Inst, Inst)> = Vec::new();
        for &inst in &self.covered {
            let outside = self
                .users
                .of(inst)
                .iter()
                .filter(|user| !self.fates.contains_key(user) && !self.replaced.contains(user));
            needs.extend(outside.chain(self.reads.get(&inst.value()).into_iter().flatten()).map(|&user| (inst, user)));
        }
        while let Some((inst, user)) = needs.pop() {
            let fate = if self.can_extract(inst, user) { Fate::Extracted } else { Fate::Kept };
            let Some(known) = self.fates.get_mut(&inst).filter(|known| **known != Fate::Kept) else { continue };
            *known = fate;
            if fate == Fate::Kept {
                if body.op(inst) == Opcode::Freeze {
                    return None;
                }
                needs.extend(body.operands(inst).iter().filter_map(|&operand| Some((body.as_inst(operand)?, inst))));
            }
        }
        let with = |fate: Fate| self.covered.iter().copied().filter(|inst| self.fates[inst] == fate).collect();
        Some((with(Fate::Dead), with(Fate::Extracted)))
    }

    fn can_extract(&self, inst: Inst, user: Inst) -> bool {
        let Forest { body, places, bundles, homes, .. } = self.forest;
        homes.get(&inst).is_some_and(|&(number, lane)| {
            let bundle = &bundles[number];
            // To load again, or to keep an extraction, is as cheap.
            bundle.values[lane as usize] == inst.value()
                && !matches!(body.op(inst), Opcode::Load | Opcode::ExtractElement)
                && places.precedes(bundle.anchor, user)
        })
    }
}
