//! What each analysis says of a function, as rows of JSON.

use phinery_analysis::{Dominators, Loops, MemoryDef, MemorySsa, MemoryState, PostDominators, Program};
use phinery_ir::{Block, Body, EntityRef, GlobalId, Module};
use phinery_text::write::Labels;
use serde_json::{Value as Json, json};

use crate::place::{line_of, line_of_block};

/// A function, with the names that LLVM's text gives its values and blocks.
pub struct Subject<'a> {
    pub(super) name: String,
    pub(super) module: &'a Module,
    pub(super) id: GlobalId,
    pub(super) body: &'a Body,
    pub(super) labels: Labels,
}

impl<'a> Subject<'a> {
    pub fn new(module: &'a Module, id: GlobalId, body: &'a Body) -> Self {
        let mut labels = Labels::default();
        labels.assign(body);
        Self { name: String::from_utf8_lossy(module.name(id)).into_owned(), module, id, body, labels }
    }

    /// A block's name, without the `%`.
    pub fn block(&self, block: Block) -> String {
        String::from_utf8_lossy(&self.labels.block(block)[1..]).into_owned()
    }

    fn blocks(&self, blocks: impl IntoIterator<Item = Block>) -> Vec<String> {
        let mut blocks: Vec<_> = blocks.into_iter().collect();
        blocks.dedup();
        blocks.into_iter().map(|block| self.block(block)).collect()
    }

    /// The blocks in preorder of the tree, then the unreachable ones.
    pub(super) fn dominators(&self) -> Vec<Json> {
        let body = self.body;
        let dominators = Dominators::new(body);
        let post_dominators = PostDominators::new(body);
        let tree = dominators.snapshot(body);
        let frontiers = dominators.frontiers(body);
        let mut blocks = body.blocks().to_vec();
        blocks.sort_by_key(|&block| tree.preorder_number(block));
        let describe = |block: Block| {
            json!({
                "function": self.name,
                "name": self.block(block),
                "reachable": tree.is_reachable(block),
                "depth": tree.depth(block),
                "idom": tree.idom(block).map(|idom| self.block(idom)),
                "ipdom": post_dominators.ipdom(body, block).map(|ipdom| self.block(ipdom)),
                "frontier": self.blocks(frontiers[block.index()].iter().copied()),
            })
        };
        blocks.into_iter().map(describe).collect()
    }

    pub(super) fn ranges(&self) -> Vec<Json> {
        let named = phinery_opt::value_facts(self.module, self.id).into_iter();
        let named =
            named.filter(|known| known.value.index() < self.body.value_bound() && !self.body.is_constant(known.value));
        let describe = |phinery_opt::ValueFacts { block, value, facts }| {
            let name = String::from_utf8_lossy(&self.labels.value(value)[1..]);
            json!({
                "function": self.name,
                "block": self.block(block),
                "name": name,
                "line": self.body.as_inst(value).and_then(|inst| line_of(self.module, self.body, inst)),
                "first": facts.range.first(),
                "last": facts.range.last(),
                "zeros": facts.zeros,
                "ones": facts.ones,
                "text": format!("%{name}: {facts}"),
            })
        };
        named.map(describe).collect()
    }

    /// Version 0 is memory as the caller left it. An access's `position` counts from its block's start.
    pub(super) fn memory(&self) -> Vec<Json> {
        let body = self.body;
        let dominators = Dominators::new(body);
        let memory = MemorySsa::new(Program::new(self.module), body, &dominators);
        let mut written = vec![None; body.value_bound()];
        for state in memory.states() {
            if let MemoryDef::Write { inst, .. } = memory.def(state) {
                written[inst.index()] = Some(state.index());
            }
        }
        let mut rows = Vec::new();
        for &block in dominators.rpo(body) {
            let row = |position: Option<usize>, sees: Vec<usize>, makes: Option<usize>, what: &str| {
                let versions: Vec<_> = sees.iter().map(|version| format!("m{version}")).collect();
                let text = format!(
                    "{}{what} {}",
                    makes.map_or(String::new(), |version| format!("m{version} = ")),
                    versions.join(", ")
                );
                json!({
                    "function": self.name,
                    "block": self.block(block),
                    "position": position,
                    "line": position.and_then(|at| line_of(self.module, body, body.insts(block)[at])),
                    "sees": sees,
                    "makes": makes,
                    "text": text,
                })
            };
            if let Some(phi) = memory.at_start(block).filter(|&state| memory.def(state) == MemoryDef::Phi(block)) {
                let inputs = body.preds(block).iter().filter_map(|edge| memory.at_end(edge.from));
                rows.push(row(None, inputs.map(MemoryState::index).collect(), Some(phi.index()), "phi of"));
            }
            for (position, &inst) in body.insts(block).iter().enumerate() {
                let result = if body.ty(inst).is_void() { &b""[..] } else { self.labels.value(inst.value()) };
                let what = format!("{} {}", body.op(inst).name(), String::from_utf8_lossy(result));
                let what = format!("{} sees", what.trim_end());
                if let Some(seen) = memory.before(inst) {
                    rows.push(row(Some(position), vec![seen.index()], written[inst.index()], &what));
                }
            }
        }
        rows
    }

    /// Adds a row for each loop, and one for all the blocks in irreducible regions.
    pub(super) fn loops(&self, rows: &mut Vec<Json>, irreducible: &mut Vec<Json>) {
        let body = self.body;
        let loops = Loops::new(body, &Dominators::new(body));
        rows.extend(loops.all(body).map(|id| {
            json!({
                "function": self.name,
                "header": self.block(loops.header(body, id)),
                "line": line_of_block(self.module, body, loops.header(body, id)),
                "depth": loops.depth(body, id),
                "parent": loops.parent(body, id).map(|parent| self.block(loops.header(body, parent))),
                "preheader": loops.preheader(body, id).map(|block| self.block(block)),
                "blocks": self.blocks(loops.blocks(body, id)),
                "latches": self.blocks(loops.back_edges(body, id).map(|edge| edge.from)),
                "exits": self.blocks(loops.exit_edges(body, id).into_iter().map(|edge| body.target(edge))),
            })
        }));
        if !loops.is_reducible(body) {
            let blocks =
                body.blocks().iter().copied().filter(|&block| loops.snapshot(body).is_in_irreducible_region(block));
            irreducible.push(json!({ "function": self.name, "blocks": self.blocks(blocks) }));
        }
    }
}
