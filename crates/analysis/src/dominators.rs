//! Dominance between a function's blocks, edges and values.
//!
//! For a value, "dominates" means "is available at": the value could be written there without
//! breaking SSA. Arguments, constants and globals count as defined in the virtual entry, above every
//! block. Whatever cannot be reached is dominated by everything, and dominates nothing reachable.
//!
//! Every query takes the body, and panics if its blocks or edges have changed since the analysis was
//! made. Adding, moving and removing instructions is fine.

use std::cell::{OnceCell, RefCell};

use phinery_ir::{Block, Body, Edge, EntityRef, Inst, Opcode, Use, Value};

use crate::cache::Stamp;
use crate::graph::{self, Frontiers, Graph, Order, Reversed, Tree};

impl Graph for Body {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.block_bound()
    }

    #[inline]
    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.succs(block).iter().copied()
    }

    #[inline]
    fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.preds(block).iter().map(|edge| edge.from)
    }
}

/// A function's dominator tree. Queries take constant time unless they say otherwise.
pub struct Dominators {
    stamp: Stamp,
    tree: Tree<Block>,
    frontiers: OnceCell<Frontiers<Block>>,
    /// For each block, the edge along which it is always first entered, if there is one.
    sole_entries: OnceCell<Vec<Option<Edge>>>,
    /// Where each instruction was last seen in its block. A position is checked before it is believed.
    positions: RefCell<Vec<u32>>,
}

impl Dominators {
    pub fn new(body: &Body) -> Self {
        Self::along(body, &Order::new(body, body.entry()))
    }

    pub(crate) fn along(body: &Body, order: &Order<Block>) -> Self {
        Self::of_tree(body, Tree::along(body, order))
    }

    /// The tree of the paths that start at any of `entries`. With one entry, this re-roots the tree.
    pub fn with_entries(body: &Body, entries: &[Block]) -> Self {
        Self::of_tree(body, Tree::new(body, entries))
    }

    fn of_tree(body: &Body, tree: Tree<Block>) -> Self {
        Self {
            stamp: Stamp::of(body),
            tree,
            frontiers: OnceCell::new(),
            sole_entries: OnceCell::new(),
            positions: RefCell::default(),
        }
    }

    /// The tree as a bare graph. It borrows the body, so it cannot go stale.
    #[inline]
    #[track_caller]
    pub fn snapshot<'a>(&'a self, body: &'a Body) -> &'a Tree<Block> {
        self.across_edits(body)
    }

    /// The bare tree, for a pass that edits while it reads. Its own queries check nothing, so the pass ends with
    /// [`Self::assert_current`], unless it only removes edges: what dominated then still does.
    #[inline]
    #[track_caller]
    pub fn across_edits(&self, body: &Body) -> &Tree<Block> {
        self.assert_current(body);
        &self.tree
    }

    /// Panics if a block or an edge has changed since the tree was made.
    #[inline]
    #[track_caller]
    pub fn assert_current(&self, body: &Body) {
        self.stamp.check(body);
    }

    /// The reachable blocks in reverse postorder.
    #[inline]
    pub fn rpo(&self, body: &Body) -> &[Block] {
        self.across_edits(body).rpo()
    }

    /// The block's position in [`rpo`](Self::rpo); `u32::MAX` if it is unreachable.
    #[inline]
    pub fn rpo_number(&self, body: &Body, block: Block) -> u32 {
        self.snapshot(body).rpo_number(block)
    }

    #[inline]
    pub fn is_reachable(&self, body: &Body, block: Block) -> bool {
        self.snapshot(body).is_reachable(block)
    }

    /// The immediate dominator. Entries and unreachable blocks have none.
    #[inline]
    pub fn idom(&self, body: &Body, block: Block) -> Option<Block> {
        self.snapshot(body).idom(block)
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    #[inline]
    pub fn children(&self, body: &Body, block: Block) -> &[Block] {
        self.across_edits(body).children(block)
    }

    /// How many blocks strictly dominate `block`.
    #[inline]
    pub fn depth(&self, body: &Body, block: Block) -> u32 {
        self.snapshot(body).depth(block)
    }

    /// The deepest block that dominates both, in logarithmic time.
    pub fn nearest_common_dominator(&self, body: &Body, a: Block, b: Block) -> Option<Block> {
        self.snapshot(body).nearest_common_dominator(a, b)
    }

    /// Each block's dominance frontier, by index. Their total size can be quadratic, so phis are
    /// placed with [`sparse_frontiers`](Self::sparse_frontiers) instead.
    pub fn frontiers(&self, body: &Body) -> Vec<Vec<Block>> {
        self.snapshot(body).frontiers(body)
    }

    pub fn sparse_frontiers(&self, body: &Body) -> &Frontiers<Block> {
        let tree = self.snapshot(body);
        self.frontiers.get_or_init(|| Frontiers::new(body, tree))
    }

    /// Does every path to `below` pass `above`? A block dominates itself.
    #[inline]
    pub fn block_dominates(&self, body: &Body, above: Block, below: Block) -> bool {
        self.snapshot(body).dominates(above, below)
    }

    /// Is `def` available at this use? A phi uses its input on the edge that brings it.
    ///
    /// ```
    /// # use {phinery_analysis::Dominators, phinery_ir::*};
    /// fn ask(tree: &Dominators, body: &Body, def: Value, at: Use) -> bool {
    ///     tree.dominates(body, def, at)
    /// }
    /// ```
    ///
    /// Only an operand can be a definition. A block cannot, and neither can metadata:
    ///
    /// ```compile_fail,E0308
    /// # use {phinery_analysis::Dominators, phinery_ir::*};
    /// fn ask(tree: &Dominators, body: &Body, def: Block, at: Use) -> bool {
    ///     tree.dominates(body, def, at)
    /// }
    /// ```
    ///
    /// ```compile_fail,E0308
    /// # use {phinery_analysis::Dominators, phinery_ir::*};
    /// fn ask(tree: &Dominators, body: &Body, def: Md, at: Use) -> bool {
    ///     tree.dominates(body, def, at)
    /// }
    /// ```
    pub fn dominates(&self, body: &Body, def: Value, at: Use) -> bool {
        match phi_edge(body, at) {
            Some(edge) => self.dominates_edge(body, def, edge),
            None => self.dominates_inst(body, def, at.user),
        }
    }

    /// Is `def` available as any operand of `user`? No instruction is available to itself.
    ///
    /// ```compile_fail,E0308
    /// # use {phinery_analysis::Dominators, phinery_ir::*};
    /// fn ask(tree: &Dominators, body: &Body, def: Block, user: Inst) -> bool {
    ///     tree.dominates_inst(body, def, user)
    /// }
    /// ```
    pub fn dominates_inst(&self, body: &Body, def: Value, user: Inst) -> bool {
        let block = body.block_of(user);
        match body.as_inst(def) {
            Some(def) if body.block_of(def) == block && self.is_reachable(body, block) => {
                body.op(user) != Opcode::Phi && self.position(body, def) < self.position(body, user)
            }
            _ => self.dominates_block(body, def, block),
        }
    }

    /// Is `def` available to every instruction of `block`?
    pub fn dominates_block(&self, body: &Body, def: Value, block: Block) -> bool {
        let tree = self.snapshot(body);
        let Some(def) = body.as_inst(def).filter(|_| tree.is_reachable(block)) else { return true };
        match normal_edge(body, def) {
            Some(edge) => self.edge_dominates_block(body, edge, block),
            None => tree.strictly_dominates(body.block_of(def), block),
        }
    }

    /// Is `def` available on `edge`, as an input for the phis at its end?
    fn dominates_edge(&self, body: &Body, def: Value, edge: Edge) -> bool {
        let tree = self.snapshot(body);
        let Some(def) = body.as_inst(def).filter(|_| tree.is_reachable(edge.from)) else { return true };
        match normal_edge(body, def) {
            Some(normal) => self.edge_dominates_edge(body, normal, edge),
            None => tree.dominates(body.block_of(def), edge.from),
        }
    }

    /// Does every path to `block` take `edge`? Never if another edge joins the same two blocks.
    pub fn edge_dominates_block(&self, body: &Body, edge: Edge, block: Block) -> bool {
        let tree = self.snapshot(body);
        let target = body.target(edge);
        if !tree.is_reachable(block) {
            return !has_twin(body, edge);
        }
        tree.dominates(target, block) && self.sole_entry(body, target) == Some(edge)
    }

    /// Does every path that takes `below` take `above` first? An edge dominates itself.
    pub fn edge_dominates_edge(&self, body: &Body, above: Edge, below: Edge) -> bool {
        self.edge_dominates_block(body, above, below.from) || above == below
    }

    /// Does every path to this use take `edge`? Never if another edge joins the same two blocks.
    pub fn edge_dominates_use(&self, body: &Body, edge: Edge, at: Use) -> bool {
        match phi_edge(body, at) {
            Some(incoming) => self.edge_dominates_edge(body, edge, incoming) && !has_twin(body, edge),
            None => self.edge_dominates_block(body, edge, body.block_of(at.user)),
        }
    }

    fn sole_entry(&self, body: &Body, block: Block) -> Option<Edge> {
        let find = |block: Block| {
            let mut entries = body.preds(block).iter().filter(|edge| !self.tree.dominates(block, edge.from));
            entries.next().copied().filter(|_| entries.next().is_none() && self.tree.idom(block).is_some())
        };
        if body.preds(block).len() <= 2 {
            return find(block);
        }
        self.sole_entries.get_or_init(|| (0..body.block_bound()).map(Block::new).map(find).collect())[block.index()]
    }

    /// Renumbers the block only if it has been edited since the last query.
    fn position(&self, body: &Body, inst: Inst) -> u32 {
        let insts = body.insts(body.block_of(inst));
        let mut positions = self.positions.borrow_mut();
        if positions.len() < body.value_bound() {
            positions.resize(body.value_bound(), 0);
        }
        if insts.get(positions[inst.index()] as usize) != Some(&inst) {
            for (position, each) in (0..).zip(insts) {
                positions[each.index()] = position;
            }
        }
        positions[inst.index()]
    }
}

/// The edge on which a phi uses this input.
fn phi_edge(body: &Body, at: Use) -> Option<Edge> {
    (body.op(at.user) == Opcode::Phi).then(|| body.preds(body.block_of(at.user))[at.index as usize])
}

/// An `invoke` has a result only on this edge. That of a `callbr` reaches all its targets.
fn normal_edge(body: &Body, def: Inst) -> Option<Edge> {
    (body.op(def) == Opcode::Invoke).then(|| Edge::new(body.block_of(def), 0))
}

fn has_twin(body: &Body, edge: Edge) -> bool {
    let siblings = body.succs(edge.from);
    let target = body.target(edge);
    match body.preds(target) {
        arrivals if arrivals.len() < siblings.len() => {
            arrivals.iter().filter(|other| other.from == edge.from).count() > 1
        }
        _ => siblings.iter().filter(|&&other| other == target).count() > 1,
    }
}

/// The dominator tree of the reversed control flow.
///
/// Its entries are the exits: the blocks without successors, and one block of each endless loop.
pub struct PostDominators {
    stamp: Stamp,
    tree: Tree<Block>,
    exits: Vec<Block>,
}

impl PostDominators {
    pub fn new(body: &Body) -> Self {
        let exits = graph::exits(body, body.blocks().iter().copied().filter(|&block| !body.is_removed(block)));
        Self { stamp: Stamp::of(body), tree: Tree::new(&Reversed(body), &exits), exits }
    }

    /// The tree as a bare graph. It borrows the body, so it cannot go stale.
    #[track_caller]
    pub fn snapshot<'a>(&'a self, body: &'a Body) -> &'a Tree<Block> {
        self.stamp.check(body);
        &self.tree
    }

    pub fn exits(&self, body: &Body) -> &[Block] {
        self.stamp.check(body);
        &self.exits
    }

    /// Does every path from `earlier` to an exit pass `later`?
    pub fn post_dominates(&self, body: &Body, later: Block, earlier: Block) -> bool {
        self.snapshot(body).dominates(later, earlier)
    }

    /// The immediate post-dominator, unless the paths from `block` never meet again.
    pub fn ipdom(&self, body: &Body, block: Block) -> Option<Block> {
        self.snapshot(body).idom(block)
    }

    /// For each block, by index, the blocks whose branches decide whether it runs.
    pub fn frontiers(&self, body: &Body) -> Vec<Vec<Block>> {
        self.snapshot(body).frontiers(&Reversed(body))
    }
}
