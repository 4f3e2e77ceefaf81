//! Dominance, loops and users.

use std::collections::HashMap;

use phinery_analysis as analysis;
use phinery_ir::{Body, EntityRef};

use crate::owner::Locals;
use crate::{Block, Edge, Function, Inst, Use, Value};

impl<'m> Function<'m> {
    /// The dominator tree.
    pub fn dominators(self) -> Dominators<'m> {
        Dominators { body: self.body, locals: self.locals, tree: analysis::Dominators::new(self.body) }
    }

    /// The dominator tree if control could start at any of `entries`, and nowhere else.
    pub fn dominators_from(self, entries: &[Block]) -> Dominators<'m> {
        let entries: Vec<_> = entries.iter().map(|&entry| self.locals.expect(entry)).collect();
        Dominators {
            body: self.body,
            locals: self.locals,
            tree: analysis::Dominators::with_entries(self.body, &entries),
        }
    }

    /// The post-dominator tree.
    pub fn post_dominators(self) -> PostDominators<'m> {
        PostDominators { body: self.body, locals: self.locals, tree: analysis::PostDominators::new(self.body) }
    }

    /// The natural loops.
    pub fn loops(self) -> Loops<'m> {
        Loops {
            body: self.body,
            locals: self.locals,
            forest: analysis::Loops::new(self.body, &analysis::Dominators::new(self.body)),
        }
    }

    /// An index of each value's uses, built in one walk.
    pub fn users(self) -> Users<'m> {
        let mut uses = vec![Vec::new(); self.body.value_bound()];
        for inst in self.all_insts() {
            for (index, operand) in self.operands(inst).enumerate() {
                uses[self.locals.expect(operand).index()].push(Use::new(inst, index));
            }
        }
        Users { uses, locals: self.locals, function: std::marker::PhantomData }
    }
}

/// Where each value of a function is used. Debug records are not uses.
pub struct Users<'m> {
    uses: Vec<Vec<Use>>,
    locals: Locals,
    function: std::marker::PhantomData<Function<'m>>,
}

impl Users<'_> {
    /// The uses of `value`, in the order in which they are written.
    pub fn of(&self, value: Value) -> &[Use] {
        &self.uses[self.locals.expect(value).index()]
    }
}

/// Which values are available where, and which blocks and edges lie on every path to which. Each query takes constant time.
///
/// Arguments, constants and globals are available everywhere. Everything is available in unreachable code, and nothing
/// defined there is available outside it.
///
/// The tree borrows the function, so it cannot be asked once that has changed:
///
/// ```compile_fail,E0502
/// # fn stale(module: &mut phinery::Module) {
/// let function = module.functions().next().unwrap();
/// let (tree, entry) = (function.dominators(), function.entry());
/// module.optimize(phinery::Level::O1);
/// tree.is_reachable(entry);
/// # }
/// ```
pub struct Dominators<'m> {
    body: &'m Body,
    locals: Locals,
    tree: analysis::Dominators,
}

impl Dominators<'_> {
    /// Is `def` available at this use? A phi uses its input on the edge that it arrives on, and an invoke's result exists
    /// only along its normal edge.
    ///
    /// ```
    /// # use phinery::{Dominators, Use, Value};
    /// fn ask(tree: &Dominators, def: Value, at: Use) -> bool {
    ///     tree.dominates(def, at)
    /// }
    /// ```
    ///
    /// Only an operand can be a definition, and a block is not one:
    ///
    /// ```compile_fail,E0308
    /// # use phinery::{Block, Dominators, Use};
    /// fn ask(tree: &Dominators, def: Block, at: Use) -> bool {
    ///     tree.dominates(def, at)
    /// }
    /// ```
    pub fn dominates(&self, def: Value, at: Use) -> bool {
        self.tree.dominates(self.body, self.locals.expect(def), self.locals.expect(at))
    }

    /// Is `def` available as any operand of `user`? In reachable code, no instruction is available to itself.
    ///
    /// ```compile_fail,E0308
    /// # use phinery::{Dominators, Edge, Inst};
    /// fn ask(tree: &Dominators, def: Edge, user: Inst) -> bool {
    ///     tree.dominates_inst(def, user)
    /// }
    /// ```
    pub fn dominates_inst(&self, def: Value, user: Inst) -> bool {
        self.tree.dominates_inst(self.body, self.locals.expect(def), self.locals.expect(user))
    }

    /// Is `def` available to every instruction of `block`?
    pub fn dominates_block(&self, def: Value, block: Block) -> bool {
        self.tree.dominates_block(self.body, self.locals.expect(def), self.locals.expect(block))
    }

    /// Does every path to `below` pass `above`? A block dominates itself.
    pub fn block_dominates(&self, above: Block, below: Block) -> bool {
        self.tree.block_dominates(self.body, self.locals.expect(above), self.locals.expect(below))
    }

    /// Does every path to `block` take `edge`? Never if another edge joins the same two blocks.
    pub fn edge_dominates_block(&self, edge: Edge, block: Block) -> bool {
        self.tree.edge_dominates_block(self.body, self.locals.expect(edge), self.locals.expect(block))
    }

    /// Does every path to this use take `edge`? Never if another edge joins the same two blocks.
    pub fn edge_dominates_use(&self, edge: Edge, at: Use) -> bool {
        self.tree.edge_dominates_use(self.body, self.locals.expect(edge), self.locals.expect(at))
    }

    /// Does every path that takes `below` take `above` first, or are they the same?
    pub fn edge_dominates_edge(&self, above: Edge, below: Edge) -> bool {
        self.tree.edge_dominates_edge(self.body, self.locals.expect(above), self.locals.expect(below))
    }

    /// Does a path lead from an entry to `block`?
    pub fn is_reachable(&self, block: Block) -> bool {
        self.tree.is_reachable(self.body, self.locals.expect(block))
    }

    /// The block's parent in the tree; nothing for an entry or an unreachable block.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.tree.idom(self.body, self.locals.expect(block)).map(|block| self.locals.wrap(block))
    }

    /// The blocks that `block` immediately dominates.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        self.tree.children(self.body, self.locals.expect(block)).iter().map(|&child| self.locals.wrap(child))
    }

    /// The lowest block that dominates both, if there is one. This walks up the tree.
    pub fn nearest_common_dominator(&self, a: Block, b: Block) -> Option<Block> {
        self.tree
            .nearest_common_dominator(self.body, self.locals.expect(a), self.locals.expect(b))
            .map(|block| self.locals.wrap(block))
    }

    /// The reachable blocks in reverse postorder, in which each comes after its dominators.
    pub fn reverse_postorder(&self) -> impl Iterator<Item = Block> {
        self.tree.rpo(self.body).iter().map(|&block| self.locals.wrap(block))
    }

    /// Every block's dominance frontier, computed all at once.
    pub fn frontiers(&self) -> HashMap<Block, Vec<Block>> {
        by_block(self.body, self.locals, &self.tree.frontiers(self.body))
    }
}

fn by_block(body: &Body, locals: Locals, lists: &[Vec<phinery_ir::Block>]) -> HashMap<Block, Vec<Block>> {
    body.blocks()
        .iter()
        .map(|&block| (locals.wrap(block), lists[block.index()].iter().map(|&each| locals.wrap(each)).collect()))
        .collect()
}

/// Which blocks lie on every path from which to an exit. One block of each endless loop counts as an exit.
pub struct PostDominators<'m> {
    body: &'m Body,
    locals: Locals,
    tree: analysis::PostDominators,
}

impl PostDominators<'_> {
    /// Does every path from `earlier` to an exit pass `later`?
    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        self.tree.post_dominates(self.body, self.locals.expect(later), self.locals.expect(earlier))
    }

    /// The block's parent in the tree; nothing if its paths meet only beyond the exits.
    pub fn immediate_post_dominator(&self, block: Block) -> Option<Block> {
        self.tree.ipdom(self.body, self.locals.expect(block)).map(|block| self.locals.wrap(block))
    }

    /// For every block, the blocks whose branches decide whether it runs.
    pub fn frontiers(&self) -> HashMap<Block, Vec<Block>> {
        by_block(self.body, self.locals, &self.tree.frontiers(self.body))
    }
}

/// One of a function's [`Loops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    id: analysis::Loop,
    /// That of the control flow in which it was found.
    version: u64,
}

impl Loop {
    pub(super) fn new(id: analysis::Loop, body: &Body) -> Self {
        Self { id, version: body.cfg_version() }
    }

    #[track_caller]
    pub(super) fn open(self, body: &Body) -> analysis::Loop {
        assert!(
            self.version == body.cfg_version(),
            "this loop belongs to another function, or to this one before a change"
        );
        self.id
    }
}

/// A function's natural loops: the cycles that have one header, which dominates them.
pub struct Loops<'m> {
    body: &'m Body,
    locals: Locals,
    forest: analysis::Loops,
}

impl Loops<'_> {
    /// Every loop, each before those inside it.
    pub fn iter(&self) -> impl Iterator<Item = Loop> {
        self.forest.all(self.body).map(|id| Loop::new(id, self.body))
    }

    /// Is every cycle a natural loop? If not, some can be entered at several blocks, and those are not listed.
    pub fn is_reducible(&self) -> bool {
        self.forest.is_reducible(self.body)
    }

    /// The block through which a loop is entered.
    pub fn header(&self, id: Loop) -> Block {
        self.locals.wrap(self.forest.header(self.body, id.open(self.body)))
    }

    /// The loop around a loop.
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.forest.parent(self.body, id.open(self.body)).map(|id| Loop::new(id, self.body))
    }

    /// 1 for an outermost loop.
    pub fn depth(&self, id: Loop) -> u32 {
        self.forest.depth(self.body, id.open(self.body))
    }

    /// The blocks of a loop and of those inside it, the header first.
    pub fn blocks(&self, id: Loop) -> Vec<Block> {
        self.forest.blocks(self.body, id.open(self.body)).into_iter().map(|block| self.locals.wrap(block)).collect()
    }

    /// The edges that leave a loop.
    pub fn exits(&self, id: Loop) -> Vec<Edge> {
        self.forest.exit_edges(self.body, id.open(self.body)).into_iter().map(|edge| self.locals.wrap(edge)).collect()
    }

    /// The only block that enters a loop, if it leads nowhere else.
    pub fn preheader(&self, id: Loop) -> Option<Block> {
        self.forest.preheader(self.body, id.open(self.body)).map(|block| self.locals.wrap(block))
    }

    /// The smallest loop that contains `block`.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.forest.innermost(self.body, self.locals.expect(block)).map(|id| Loop::new(id, self.body))
    }
}
