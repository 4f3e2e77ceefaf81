//! Cleans up the control flow: drops what nothing reaches, merges chains, skips empty blocks, and turns small
//! branches into selects and chains of comparisons into switches.
//!
//! It needs no dominator tree. Each sweep takes the blocks in postorder, so an inner branch is gone before the one
//! around it is looked at.

use phinery_analysis::Program;
use phinery_ir::{Attr, Block, Body, Context, Edge, EntityRef, Inst, Opcode};

use crate::owners::debug;
use crate::tools::Intrinsics;
use crate::unit::Unit;

/// More sweeps seldom find more. A standard level makes fewer still, since a later run of the pass will.
const MAX_SWEEPS: usize = 3;
/// What a standard level makes when it forms every select.
const MAX_SWEEPS_FOR_SELECTS: usize = 2;

/// Puts the blocks in reverse postorder.
pub(crate) fn lay_out(unit: &mut Unit<'_>) {
    let order = unit.prune();
    let body = &mut *unit.body;
    body.tidy();
    body.set_layout(order.postorder.iter().rev().copied().collect());
}

/// Which branches become selects, range checks or switches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Merging {
    None,
    /// Those that threading gains nothing from, and that its copies would keep for good.
    Plain,
    /// Threading has had its chance.
    All,
}

pub(super) struct Cleaner<'a> {
    pub program: Program<'a>,
    pub cx: &'a Context,
    pub body: &'a mut Body,
    pub intrinsics: &'a mut Intrinsics,
    pub is_header: Vec<bool>,
    /// By block: is it a header that the sweep has passed? Only the edges that enter its loop are then still to come.
    pub keeps_preheader: Vec<bool>,
    /// An edge has gone in this sweep that may have been the last way to some blocks. Those without successors,
    /// which are all that the other edits can cut off, do not count.
    pub may_have_orphans: bool,
    pub merging: Merging,
    pub null_is_valid: bool,
}

pub(crate) fn clean(unit: &mut Unit<'_>) -> bool {
    run(unit, Merging::None)
}

pub(crate) fn form_plain_selects(unit: &mut Unit<'_>) -> bool {
    run(unit, Merging::Plain)
}

pub(crate) fn form_selects(unit: &mut Unit<'_>) -> bool {
    run(unit, Merging::All)
}

fn run(unit: &mut Unit<'_>, merging: Merging) -> bool {
    if unit.body.blocks().len() == 1 {
        return false;
    }
    let program = unit.program;
    let version = unit.body.cfg_version();
    let null_is_valid = unit.function_attrs().has(Attr::NullPointerIsValid);
    let sweeps = match merging {
        _ if !unit.is_level => MAX_SWEEPS,
        Merging::All => MAX_SWEEPS_FOR_SELECTS,
        _ => 1,
    };
    // The loop passes would only make them again, and the debug records in them have no other true place.
    let keeps_preheaders = merging != Merging::All || unit.finished.is_some();
    for sweep in 0..=sweeps {
        let order = unit.prune();
        let mut cleaner = Cleaner {
            program,
            cx: program.cx(),
            body: unit.body,
            intrinsics: &mut unit.scratch.intrinsics,
            is_header: order.is_header.clone(),
            keeps_preheader: Vec::new(),
            may_have_orphans: false,
            merging,
            null_is_valid,
        };
        // Chains merge from the front, so that no instruction moves twice.
        order.postorder.iter().rev().for_each(|&block| cleaner.absorb_successors(block));
        cleaner.body.tidy_blocks();
        let mut needs_another = false;
        for &block in order.postorder.iter().filter(|_| sweep < sweeps) {
            while !cleaner.body.is_removed(block) && cleaner.improve(block) {
                needs_another = true;
            }
            if keeps_preheaders && cleaner.is_header[block.index()] {
                cleaner.keeps_preheader.resize(cleaner.is_header.len(), false);
                cleaner.keeps_preheader[block.index()] = true;
            }
        }
        if !needs_another {
            break;
        }
    }
    unit.body.tidy();
    unit.body.cfg_version() != version
}

impl Cleaner<'_> {
    fn improve(&mut self, block: Block) -> bool {
        if block != self.body.entry() && self.body.preds(block).is_empty() {
            debug::remove_unreached(self.body, block);
            return true;
        }
        let end = self.body.terminator(block);
        self.body.resolve_operands(end);
        match self.body.op(end) {
            Opcode::Jump => self.skip_empty(block),
            Opcode::Branch => self.drop_idle_branch(block) || self.merging != Merging::None && self.merge_branch(block),
            Opcode::Switch => self.shrink_switch(block) || self.merging == Merging::All && self.extend_chain(block),
            Opcode::Unreachable => self.avoid_dead_end(block),
            Opcode::Resume => self.drop_empty_cleanup(block),
            _ => false,
        }
    }

    fn merge_branch(&mut self, block: Block) -> bool {
        self.merging == Merging::All && self.avoid_null_access(block)
            || self.extend_chain(block)
            || self.form_select(block)
    }

    fn absorb_successors(&mut self, block: Block) {
        while let &[next] = self.body.succs(block)
            && self.body.op(self.body.terminator(block)) == Opcode::Jump
            && self.body.preds(next).len() == 1
            && next != block
            && self.body.address_label(next).is_none()
        {
            self.body.merge_into_pred(next);
        }
    }

    fn drop_idle_branch(&mut self, block: Block) -> bool {
        let taken = match self.body.as_int(self.body[self.body.terminator(block)].first()) {
            Some(truth) => {
                self.may_have_orphans = true;
                usize::from(truth == 0)
            }
            None if self.body.succs(block)[0] == self.body.succs(block)[1]
                && self.pass_the_same(Edge::new(block, 0), Edge::new(block, 1)) =>
            {
                0
            }
            None => return false,
        };
        self.body.keep_only_edge(Edge::new(block, taken));
        true
    }

    /// Do two edges into one block pass the same arguments?
    pub fn pass_the_same(&self, a: Edge, b: Edge) -> bool {
        self.body.phis(self.body.target(a)).all(|phi| self.body.incoming(phi, a) == self.body.incoming(phi, b))
    }

    /// A block's instructions between its phis and its terminator.
    pub fn middle(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + Clone {
        let insts = self.body.insts(block);
        insts[self.body.phi_prefix(block).min(insts.len() - 1)..insts.len() - 1]
            .iter()
            .copied()
            .filter(|&inst| !self.body.op(inst).is_gone())
    }
}
