//! What the inliner needs to know of a finished function, so that no call to it has to look at all of its body.

use phinery_analysis::Program;
use phinery_ir::{AttrList, Block, Body, EntityRef, GlobalId, Opcode};
use rustc_hash::FxHashMap;

use crate::owners::inlining::Contents;
use crate::tools::cost_of;

/// A switch with more cases gets an index.
const MAX_SEARCHED_CASES: usize = 32;

pub(crate) struct Summary {
    pub contents: Contents,
    pub cost: i32,
    pub size: usize,
    pub is_straight: bool,
    /// How often the most travelled part of it has been copied within a large callee.
    pub nesting: u32,
    /// These three are as in its `Unit`.
    pub has_waiting_calls: bool,
    pub has_spared_calls: bool,
    pub has_copies: bool,
    /// By block. Empty if there is no cycle.
    positions: Vec<Position>,
    /// For each block that ends in a large switch, the edge of each case.
    cases: FxHashMap<Block, FxHashMap<u128, usize>>,
}

/// Where a block stands in reverse postorder, relative to the edges that lead backwards.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Position {
    Outside,
    /// Such an edge leads to it.
    Header,
    /// It lies after the target of such an edge, and no later than its source.
    Inside,
}

impl Summary {
    /// The body must be dense, with its blocks in reverse postorder.
    pub fn of(program: Program<'_>, id: GlobalId, attrs: AttrList, body: &Body) -> Self {
        let mut summary = Self {
            contents: Contents::of_declaration(program, id, attrs, body),
            cost: 0,
            size: body.inst_count(),
            is_straight: true,
            nesting: 0,
            has_waiting_calls: false,
            has_spared_calls: false,
            has_copies: false,
            positions: Vec::new(),
            cases: FxHashMap::default(),
        };
        let mut has_cycle = false;
        for &block in body.blocks() {
            for &inst in body.insts(block) {
                summary.cost = summary.cost.saturating_add(cost_of(program.cx(), body, inst));
                summary.contents.note(program, id, body, inst);
            }
            let succs = body.succs(block);
            summary.is_straight &= succs.len() < 2;
            has_cycle |= succs.iter().any(|&next| next <= block);
            if succs.len() > MAX_SEARCHED_CASES && body.op(body.terminator(block)) == Opcode::Switch {
                summary.cases.insert(block, cases(body, block).collect());
            }
        }
        if has_cycle {
            summary.positions = positions(body);
        }
        summary
    }

    pub fn has_cycle(&self) -> bool {
        !self.positions.is_empty()
    }

    #[inline]
    pub fn position(&self, block: Block) -> Position {
        self.positions.get(block.index()).copied().unwrap_or(Position::Outside)
    }

    /// The index of the edge that the branch or the switch at the end of `block` takes for `number`.
    pub fn edge_for(&self, body: &Body, block: Block, number: u128) -> usize {
        if body.op(body.terminator(block)) == Opcode::Branch {
            return usize::from(number == 0);
        }
        let case = match self.cases.get(&block) {
            Some(index) => index.get(&number).copied(),
            None => cases(body, block).find(|&(case, _)| case == number).map(|(_, edge)| edge),
        };
        case.unwrap_or(0)
    }
}

/// The constants of a switch, each with the index of its edge.
fn cases(body: &Body, block: Block) -> impl Iterator<Item = (u128, usize)> {
    let operands = body.operands(body.terminator(block)).iter().enumerate();
    operands.skip(1).filter_map(|(edge, &case)| Some((body.as_int(case)?, edge)))
}

fn positions(body: &Body) -> Vec<Position> {
    let mut last_inside = None;
    let position = |&block: &Block| {
        let last_latch = body.preds(block).iter().map(|edge| edge.from).filter(|&from| from >= block).max();
        last_inside = last_inside.max(last_latch);
        match last_latch {
            Some(_) => Position::Header,
            None if last_inside >= Some(block) => Position::Inside,
            None => Position::Outside,
        }
    };
    body.blocks().iter().map(position).collect()
}
