//! Writes the vectors of the trees that are kept.

use phinery_ir::{Constrained, Inst, Opcode, Row, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::balance::Verdict;
use super::leaves::Leaf;
use super::trees::{Purpose, Tree};
use crate::passes::vector::lanes::{Builder, Graph, Id, Kind};
use crate::tools::Insertions;
use crate::unit::Unit;

struct Emission<'g, 'u, 'a> {
    builder: Builder<'u, 'a>,
    graph: &'g Graph,
    leaves: &'g [Leaf],
    roots: &'g FxHashSet<Inst>,
    /// For each instruction, the one before which the code that is to follow it goes.
    successors: FxHashMap<Inst, Inst>,
    values: FxHashMap<Id, Value>,
    insertions: Insertions,
    /// The new phis that still lack their inputs.
    open_phis: Vec<(Inst, &'g [Id], u32)>,
}

/// `roots` has the root of every tree, whether or not it is kept.
pub fn apply(unit: &mut Unit<'_>, graph: &Graph, leaves: &[Leaf], roots: &FxHashSet<Inst>, verdict: &Verdict) {
    let builder = Builder::new(unit, graph.origin);
    let mut emission = Emission {
        builder,
        graph,
        leaves,
        roots,
        successors: FxHashMap::default(),
        values: FxHashMap::default(),
        insertions: Insertions::default(),
        open_phis: Vec::new(),
    };
    let mut replacements = Vec::new();
    // An extraction must come before whatever else waits at its place and reads it.
    for extraction in &verdict.extractions {
        let vector = emission.node(extraction.vector, extraction.lanes);
        emission.builder.locate(extraction.inst);
        replacements.push((extraction.inst, emission.builder.extract(vector, extraction.lane)));
        emission.place(extraction.anchor);
    }
    let tops: Vec<Value> = verdict.trees.iter().map(|tree| emission.node(tree.top, tree.lanes)).collect();
    while let Some((phi, inputs, lanes)) = emission.open_phis.pop() {
        let inputs: Vec<Value> = inputs.iter().map(|&input| emission.node(input, lanes)).collect();
        emission.builder.body().set_operands(phi, &inputs);
    }
    // The stores come last, so that a load which waits at the same place still comes before them.
    for (tree, top) in verdict.trees.iter().zip(tops) {
        replacements.extend(emission.finish(tree, top).map(|value| (tree.root, value)));
    }
    emission.insertions.apply(unit.body);

    replacements.into_iter().for_each(|(inst, value)| unit.body.replace(inst, value));
    let stores = verdict.trees.iter().filter(|tree| matches!(tree.purpose, Purpose::Store(_)));
    stores.flat_map(|tree| &tree.replaced).for_each(|&store| unit.body.remove(store));
    // `sweep` takes the rest. It would keep these for their exceptions, which their vectors now raise.
    for &inst in &verdict.dead {
        if Constrained::of(unit.program.module, unit.body, inst).is_some() {
            let nothing = unit.body.poison(unit.body.ty(inst));
            unit.body.replace(inst, nothing);
        }
    }
    unit.body.tidy();
}

impl<'g> Emission<'g, '_, '_> {
    /// What has been emitted goes right after `origin`, or before it if that is a root or ends its block.
    fn place(&mut self, origin: Inst) {
        let body = &*self.builder.unit.body;
        let before = match body.op(origin) {
            op if op.is_terminator() || self.roots.contains(&origin) => origin,
            Opcode::Phi => body.leader(body.block_of(origin)),
            _ => {
                if !self.successors.contains_key(&origin) {
                    self.successors.extend(body.insts(body.block_of(origin)).windows(2).map(|pair| (pair[0], pair[1])));
                }
                self.successors[&origin]
            }
        };
        self.insertions.before(before, std::mem::take(&mut self.builder.emitted));
    }

    fn node(&mut self, id: Id, lanes: u32) -> Value {
        if let Some(&known) = self.values.get(&id) {
            return known;
        }
        let node = &self.graph[id];
        let leaf: Option<&'g Leaf> = if let Kind::Input(leaf) = node.kind { Some(&self.leaves[leaf]) } else { None };
        let operand_lanes = leaf.and_then(Leaf::operand_lanes).unwrap_or(lanes);
        let operands: Vec<Value> = node.operands.iter().map(|&operand| self.node(operand, operand_lanes)).collect();
        self.builder.locate(node.origin);
        let value = match leaf {
            Some(Leaf::Phi { like, inputs }) => {
                let ty = self.builder.vector_type(node.lane, lanes);
                let phi = self.builder.body().create(Row::new(Opcode::Phi, ty, &[]));
                self.insertions.before(*like, vec![phi]);
                self.open_phis.push((phi, inputs, lanes));
                phi.value()
            }
            Some(leaf) => leaf.emit(&mut self.builder, node.lane, &operands),
            None => self.builder.node(node, &operands, lanes),
        };
        self.place(node.origin);
        self.values.insert(id, value);
        value
    }

    /// Returns what stands for the root, if anything does.
    fn finish(&mut self, tree: &Tree, vector: Value) -> Option<Value> {
        let builder = &mut self.builder;
        builder.locate(tree.root);
        let result = match tree.purpose {
            Purpose::Store(lowest) => {
                let row = builder.body()[lowest];
                builder.store(vector, row.address(), row.align(), None);
                None
            }
            Purpose::Build => Some(vector),
            Purpose::Carry => None,
            Purpose::Reduce(operation, ref rest) => {
                let total = builder.reduce(operation, vector);
                Some(
                    rest.iter()
                        .fold(total, |total, &term| builder.operate(operation, builder.ty(term), &[total, term])),
                )
            }
        };
        self.place(tree.root);
        result
    }
}
