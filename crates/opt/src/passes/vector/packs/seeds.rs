//! Finds where straight code ends in something that one vector could do: adjacent stores, a vector that is built lane by
//! lane, a long sum, or sums that run side by side.

use phinery_analysis::{Program, UseCounts, VectorUnit};
use phinery_ir::{Block, Body, Inst, Opcode, Row, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::elements::Element;
use crate::passes::vector::lanes::{Operation, Scalar};

/// The fewest and the most terms that a reduction may have.
const MIN_TERMS: usize = 4;
const MAX_TERMS: usize = 128;

pub enum Seed {
    /// Stores of one type to adjacent places, from the lowest up.
    Stores(Vec<Inst>),
    /// The insertions that make a vector, from the last back, and the value of each lane.
    Build { insertions: Vec<Inst>, lanes: Vec<Value> },
    /// Phis of one block and one type, which one edge passes like operations.
    Phis(Vec<Value>),
    /// A tree of one associative operation, with its root first.
    Reduction { operation: Operation, tree: Vec<Inst>, terms: Vec<Value> },
}

impl Seed {
    /// The instructions that its vectors would replace.
    pub fn insts(&self) -> &[Inst] {
        match self {
            Self::Phis(_) => &[],
            Self::Stores(insts) | Self::Build { insertions: insts, .. } | Self::Reduction { tree: insts, .. } => insts,
        }
    }
}

/// The runs of stores and the built vectors of a block, by the places of their ends.
pub fn stores_and_builds(program: Program<'_>, body: &Body, target: &VectorUnit, block: Block) -> Vec<Seed> {
    let mut stores = Vec::new();
    let mut seeds = Vec::new();
    for (position, &inst) in body.insts(block).iter().enumerate() {
        let row = &body[inst];
        match row.op {
            Opcode::Store if row.is_plain_access() && target.lane_bits(body.ty(row.stored_value())).is_some() => {
                stores.push((position, inst));
            }
            Opcode::InsertElement => seeds.extend(build(program, body, target, inst).map(|seed| (position, seed))),
            _ => {}
        }
    }
    if stores.len() >= 2 {
        seeds.extend(runs(program, body, target, &stores));
    }
    seeds.sort_by_key(|&(position, _)| position);
    seeds.into_iter().map(|(_, seed)| seed).collect()
}

/// Sorts by the array, then by how often the place has been stored to before, then by the place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    array: usize,
    generation: u32,
    offset: i64,
    position: usize,
    store: Inst,
}

fn runs(program: Program<'_>, body: &Body, target: &VectorUnit, stores: &[(usize, Inst)]) -> Vec<(usize, Seed)> {
    let stored_type = |store: Inst| body.ty(body[store].stored_value());
    let mut arrays = FxHashMap::default();
    let mut slots = Vec::with_capacity(stores.len());
    for &(position, store) in stores {
        let element = Element::of(program.cx(), body, store);
        let count = arrays.len();
        let array = *arrays.entry((element.array, stored_type(store))).or_insert(count);
        slots.push(Slot { array, generation: 0, offset: element.offset, position, store });
    }
    slots.sort_unstable();
    for same_place in slots.chunk_by_mut(|a, b| (a.array, a.offset) == (b.array, b.offset)) {
        same_place.iter_mut().zip(0..).for_each(|(slot, generation)| slot.generation = generation);
    }
    slots.sort_unstable();
    let are_adjacent = |a: &Slot, b: &Slot| {
        let size = target.lane_bits(stored_type(a.store)).map(|bits| i64::from(bits / 8));
        (a.array, a.generation) == (b.array, b.generation) && b.offset.checked_sub(a.offset) == size
    };
    let seed = |run: &[Slot]| {
        let end = run.iter().map(|slot| slot.position).max().filter(|_| run.len() >= 2)?;
        Some((end, Seed::Stores(run.iter().map(|slot| slot.store).collect())))
    };
    slots.chunk_by(are_adjacent).filter_map(seed).collect()
}

/// The vector that `last` completes, if the insertions of its block give each lane once.
fn build(program: Program<'_>, body: &Body, target: &VectorUnit, last: Inst) -> Option<Seed> {
    let vector =
        program.cx().as_vector(body.ty(last)).filter(|vector| !vector.scalable && (2..=64).contains(&vector.len))?;
    target.lane_bits(vector.element).filter(|_| vector.len.is_power_of_two())?;
    let mut lanes = vec![None; vector.len as usize];
    let mut insertions = Vec::new();
    let mut current = last.value();
    while insertions.len() < lanes.len() {
        let is_own =
            |&inst: &Inst| body.op(inst) == Opcode::InsertElement && body.block_of(inst) == body.block_of(last);
        let insertion = body.as_inst(current).filter(is_own)?;
        let row = &body[insertion];
        *lanes.get_mut(usize::try_from(body.as_int(row.third())?).ok()?)? = Some(row.second());
        insertions.push(insertion);
        current = row.first();
    }
    Some(Seed::Build { insertions, lanes: lanes.into_iter().collect::<Option<_>>()? })
}

/// The phis of a block that accumulate alike: each is passed the same operation, on more than a constant.
pub fn accumulators(body: &Body, target: &VectorUnit, block: Block) -> Option<Seed> {
    let is_accumulation =
        |row: &&Row| (row.op.is_binary() && !body.is_constant(row.second())) || row.intrinsic().is_float_arithmetic();
    let accumulation = |phi: Inst| body.operands(phi).iter().map(|&input| &body[input]).find(is_accumulation);
    let mut phis = body.phis(block).filter_map(|phi| Some((phi, accumulation(phi)?)));
    // Sums of integers that run side by side are left to the loop vectorizer unless there are many.
    let (first, sample) = phis.clone().find(|each| each.1.ty.is_float()).or_else(|| phis.nth(MIN_TERMS - 1))?;
    let most = target.bits / target.lane_bits(body.ty(first))?;
    let alike = body.phis(block).filter(|&phi| accumulation(phi).is_some_and(|row| row.same_operation(sample)));
    let mut phis: Vec<Value> = alike.take(most as usize).map(Inst::value).collect();
    phis.truncate(1 << phis.len().ilog2());
    (phis.len() >= if sample.ty.is_float() { 2 } else { MIN_TERMS }).then_some(Seed::Phis(phis))
}

/// A cheap test: is `inst` at the end of a chain of three like operations?
pub fn may_end_reduction(body: &Body, inst: Inst) -> bool {
    use Opcode::*;
    let row = &body[inst];
    let is_like = |value: &&Value| body[**value].same_operation(row);
    let links = |inst: Inst| body.operands(inst).iter().filter(is_like).filter_map(|&value| body.as_inst(value));
    (matches!(row.op, Add | Mul | And | Or | Xor | FAdd | FMul) || row.intrinsic().is_commutative())
        && (links(inst).count() == 2 || links(inst).any(|link| links(link).next().is_some()))
}

/// The largest tree that ends at `root`, if at least `MIN_TERMS` of its terms are alike. Its links are added to `taken`.
pub fn reduction(
    program: Program<'_>,
    body: &Body,
    uses: &UseCounts,
    root: Inst,
    taken: &mut FxHashSet<Inst>,
) -> Option<Seed> {
    let mut operation = Scalar::of(program, body, root)?.operation.regrouped();
    let mut tree = Vec::new();
    let mut terms = Vec::new();
    let mut pending = vec![root.value()];
    while let Some(value) = pending.pop() {
        let is_inner = |&inst: &Inst| inst == root || uses.of(inst) == 1 && body.block_of(inst) == body.block_of(root);
        let inst = body.as_inst(value).filter(is_inner).filter(|_| tree.len() < MAX_TERMS);
        let link = inst.and_then(|inst| Some((inst, Scalar::of(program, body, inst)?)));
        match link.filter(|(_, link)| link.operation.op == operation.op && link.operation.is_associative()) {
            Some((inst, link)) => {
                operation.flags &= link.operation.flags;
                tree.push(inst);
                pending.extend(link.operands);
            }
            None => terms.push(value),
        }
    }
    taken.extend(&tree);
    let alike = |&term: &Value| terms.iter().filter(|&&other| body[other].same_operation(&body[term])).count();
    let commonest = terms.iter().copied().filter(|&term| body.as_inst(term).is_some()).max_by_key(alike)?;
    (alike(&commonest) >= MIN_TERMS).then_some(Seed::Reduction { operation, tree, terms })
}
