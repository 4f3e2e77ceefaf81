//! One function in the hands of the passes, with all that they may look at.

use std::rc::Rc;

use phinery_analysis::graph::Order;
use phinery_analysis::{Aliases, Analyses, Dominators, Loops, Program, SharedEscapes, Target};
use phinery_ir::{Attr, AttrList, Attrs, Block, Body, Context, Edge, GlobalId};
use phinery_semantics::EnvironmentUse;

use super::level::Level;
use super::remarks::{Remarks, Topic};
use super::schedule::Finished;
use super::scratch::Scratch;
use super::summary::Summary;
use crate::owners::Budget;
use crate::owners::control::{self, CopyPermit};
use crate::owners::environment::{Survey, is_strict};
use crate::owners::memory::Memory;
use crate::tools::{Copies, Repair, blocks_on_cycles, cold_blocks, edits, repair};

/// Something that is kept for as long as the control flow stays the same.
struct Cached<T>(Option<(u64, Rc<T>)>);

impl<T> Cached<T> {
    fn get(&mut self, body: &Body, compute: impl FnOnce(&Body) -> T) -> Rc<T> {
        self.0.take_if(|(version, _)| *version != body.cfg_version());
        self.0.get_or_insert_with(|| (body.cfg_version(), Rc::new(compute(body)))).1.clone()
    }
}

/// How far `simplify` has gone over the code as it now is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Walked {
    Not,
    Simplified,
    Threaded,
}

pub(crate) struct Unit<'a> {
    pub program: Program<'a>,
    pub id: GlobalId,
    pub attrs: AttrList,
    pub personality: Option<phinery_ir::Const>,
    pub body: &'a mut Body,
    pub level: Level,
    /// The callees that are done, in a bottom-up stage.
    pub finished: Option<Finished<'a>>,
    /// Whether the function calls one that returns twice, and so has edges that its blocks do not show.
    pub is_reentrant: bool,
    pub target: &'a Target,
    pub floats: &'a Survey,
    pub budget: Budget,
    pub remarks: Remarks<'a>,
    /// Whether it is all but sure to be inlined at the only call to it.
    pub is_merging: bool,
    /// Whether inlining has opened the way to more: calls may have become direct, or legal to inline.
    pub has_openings: bool,
    pub has_promoted_slots: bool,
    /// A loop has become a `memset` or a `memcpy`.
    pub has_new_transfers: bool,
    /// It may have calls through pointers, or calls that an inlined function lacked the target features for.
    pub has_undecided_calls: bool,
    /// It has calls that are left for its callers to inline.
    pub has_waiting_calls: bool,
    /// It has calls that were left to save time, and that its own arguments may make worth inlining.
    pub has_spared_calls: bool,
    /// A slot stands for a `byval` parameter, of its own or of an inlined function.
    pub has_copies: bool,
    /// As in its `Summary`.
    pub nesting: u32,
    pub walked: Walked,
    /// The values before this one have been through a walk, and no pass has since shown much more about them.
    pub first_unwalked: usize,
    /// Whether the pipeline is a standard level. A pass that is asked for by name takes no short cut.
    pub is_level: bool,
    /// These two are as in the driver's options.
    pub vectorizes_only_on_request: bool,
    pub packs_no_lanes: bool,
    /// While a pass runs, the driver puts the thread's own here.
    pub scratch: Box<Scratch>,
    pub analyses: Analyses,
    /// What escapes is a matter of what the function does, so it outlasts any pass that keeps the objects as they are.
    escapes: SharedEscapes,
    cold_blocks: Cached<Vec<bool>>,
    blocks_on_cycles: Cached<Vec<bool>>,
}

impl<'a> Unit<'a> {
    pub fn new(program: Program<'a>, target: &'a Target, id: GlobalId, body: &'a mut Body, level: Level) -> Self {
        let attrs = program.function_attrs(id);
        let is_reentrant = control::is_reentrant(program, body);
        let personality = program.module.global(id).as_function().and_then(|function| function.personality);
        Self {
            program,
            id,
            attrs,
            personality,
            target,
            budget: Budget::for_function(body.inst_count()),
            body,
            level,
            finished: None,
            is_reentrant,
            floats: Survey::NONE,
            remarks: Remarks::default(),
            is_merging: false,
            has_openings: false,
            has_promoted_slots: false,
            has_new_transfers: false,
            has_undecided_calls: false,
            has_waiting_calls: false,
            has_spared_calls: false,
            has_copies: false,
            nesting: 0,
            walked: Walked::Not,
            first_unwalked: 0,
            is_level: false,
            vectorizes_only_on_request: false,
            packs_no_lanes: false,
            escapes: SharedEscapes::default(),
            scratch: Box::default(),
            analyses: Analyses::default(),
            cold_blocks: Cached(None),
            blocks_on_cycles: Cached(None),
        }
    }

    #[inline]
    pub fn cx(&self) -> &'a Context {
        self.program.cx()
    }

    pub fn function_attrs(&self) -> &'a Attrs {
        self.cx().attributes.function(self.attrs)
    }

    /// The level, lowered to a size level where the function's attributes ask for one.
    pub fn goal(&self) -> Level {
        match self.function_attrs() {
            attrs if attrs.has(Attr::MinSize) => Level::Oz,
            attrs if attrs.has(Attr::OptSize) && self.level != Level::Oz => Level::Os,
            _ => self.level,
        }
    }

    /// The body must be dense, with its blocks in reverse postorder.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::of(self.program, self.id, self.attrs, self.body);
        summary.has_copies = self.has_copies;
        summary.nesting = self.nesting;
        summary.has_waiting_calls = self.has_waiting_calls;
        summary.has_spared_calls = self.has_spared_calls;
        summary
    }

    pub fn verify(&self) -> Result<(), String> {
        phinery_analysis::verify_with_personality(self.program.module, self.id, self.body, self.personality)
            .map_err(|error| error.to_string())
    }

    /// Has the function simplified now and its calls judged again, even if it is about to be merged into its caller.
    pub fn reopen_calls(&mut self) {
        self.has_openings = true;
        self.has_undecided_calls = true;
        self.is_merging = false;
    }

    /// For a pass that has merged, split or brought in objects in memory.
    pub fn forget_escapes(&mut self) {
        self.escapes = SharedEscapes::default();
    }

    /// Gives every use the copy that reaches it.
    pub fn repair(&mut self, copies: Copies) {
        let ssa = &mut self.scratch.ssa;
        if repair(self.program.cx(), self.body, &mut self.analyses, ssa, &mut self.budget, copies) == Repair::WithSlots
        {
            self.forget_escapes();
        }
    }

    /// May the blocks be copied so many times? A refusal is noted on the first one's terminator.
    pub fn may_copy(&mut self, blocks: &[Block], times: usize) -> Option<CopyPermit> {
        let answer = control::may_copy(self.program, self.body, &mut self.budget, blocks, times);
        self.remarks.heed(Topic::Copying, self.body.terminator(blocks[0]), answer)
    }

    /// Makes sure that the next walk takes place, and skips nothing.
    pub fn forget_walks(&mut self) {
        self.walked = Walked::Not;
        self.first_unwalked = 0;
    }

    pub fn aliases(&self) -> Aliases<'a> {
        let aliases =
            Aliases::remembering(self.program, self.attrs, self.scratch.type_answers.clone(), self.escapes.clone());
        if self.is_reentrant { aliases.assume_all_escape() } else { aliases }
    }

    pub fn memory(&self) -> Memory<'a> {
        Memory::new(self.program, self.target, self.attrs, self.aliases())
    }

    /// The dominator tree, once the blocks that nothing reaches are gone.
    pub fn dominators(&mut self) -> Rc<Dominators> {
        self.prune();
        self.body.tidy();
        self.analyses.dominators(self.body)
    }

    pub fn order(&mut self) -> Rc<Order<Block>> {
        self.analyses.order(self.body)
    }

    /// Removes the blocks that nothing reaches, and leaves the body to be tidied.
    pub fn prune(&mut self) -> Rc<Order<Block>> {
        self.analyses.prune(self.body)
    }

    /// Is there a cycle at all? This is far cheaper than finding the loops.
    pub fn has_cycle(&mut self) -> bool {
        self.body.blocks().len() > 1 && self.order().has_cycle
    }

    /// By block: may it run twice in one call of the function?
    pub fn repeating_blocks(&mut self) -> Rc<Vec<bool>> {
        if self.is_reentrant {
            return Rc::new(vec![true; self.body.block_bound()]);
        }
        let order = self.order();
        self.blocks_on_cycles.get(self.body, |body| blocks_on_cycles(body, &order))
    }

    /// By block: is it expected to run seldom or never?
    pub fn cold_blocks(&mut self) -> Rc<Vec<bool>> {
        let order = self.order();
        self.cold_blocks.get(self.body, |body| cold_blocks(self.program, body, &order))
    }

    /// What these blocks may do to the environment. Only a strict function is looked at.
    pub fn environment_use_in(&self, blocks: &[Block]) -> EnvironmentUse {
        if !is_strict(self.cx(), self.attrs) {
            return EnvironmentUse::all();
        }
        let insts = blocks.iter().flat_map(|&block| self.body.insts(block));
        insts.map(|&inst| self.floats.use_of(self.program, self.attrs, self.body, inst)).collect()
    }

    pub fn loops(&mut self) -> Rc<Loops> {
        self.dominators();
        self.analyses.loops(self.body)
    }

    /// The loops, once each has a preheader where its entry edges allow.
    pub fn loops_with_preheaders(&mut self) -> Rc<Loops> {
        if !self.analyses.has_loops(self.body) {
            // This finds nearly all without the loops, which would have to be found again afterwards.
            let order = self.prune();
            self.body.tidy();
            edits::add_preheaders(self.body, &order);
        }
        let loops = self.loops();
        let body = &mut *self.body;
        let lacking = loops.all(body).filter(|&id| loops.preheader(body, id).is_none());
        let entries: Vec<Vec<Edge>> = lacking.map(|id| loops.entry_edges(body, id).collect()).collect();
        for edges in entries {
            if edges.iter().all(|&edge| body.can_split(edge)) {
                edits::funnel(body, &edges);
            }
        }
        self.loops()
    }
}
