//! Hoists loop-invariant instructions into the preheader.
//!
//! An instruction moves if it is safe to run when the loop would not have run it, or if the first iteration is sure
//! to reach it. In the first case it loses what may have held only under a condition inside the loop.

use phinery_analysis::graph::{Forest, Tree};
use phinery_analysis::{Aliases, Bytes, Loop, Program};
use phinery_ir::{Attr, Block, Body, Constrained, EntityRef, Inst, MdKind, ModRef, Opcode, Value};
use phinery_semantics::EnvironmentUse;

use crate::owners::environment;

use crate::owners::metadata;
use crate::unit::Unit;

/// How many alias questions one loop may ask.
const MAX_QUESTIONS: usize = 8192;

/// One loop, and what may happen in it.
pub(super) struct Scope<'a> {
    pub program: Program<'a>,
    pub aliases: &'a Aliases<'a>,
    pub tree: &'a Tree<Block>,
    pub forest: &'a Forest<Block>,
    pub id: Loop,
    pub preheader: Block,
    pub blocks: Vec<Block>,
    pub writes: Vec<Inst>,
    /// The first iteration is sure to run these blocks, the last of them up to `first_doubt`.
    sure_blocks: Vec<Block>,
    first_doubt: usize,
    questions: usize,
    may_speculate_loads: bool,
    /// What the loop may do to the floating-point environment, in a strict function.
    environment: EnvironmentUse,
}

pub(crate) fn hoist(unit: &mut Unit<'_>) -> bool {
    if unit.is_reentrant || !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, aliases) = (unit.dominators(), unit.loops(), unit.aliases());
    let (tree, forest, is_cold) = (dominators.snapshot(unit.body), loops.snapshot(unit.body), unit.cold_blocks());
    let (mut changed, mut promotions) = (false, super::promote::Promotions::default());
    for id in forest.iter().rev().filter(|&id| forest.depth(id) <= super::MAX_DEPTH) {
        let Some(preheader) = loops.preheader(unit.body, id) else { continue };
        let mut scope = Scope::new(unit, &aliases, tree, forest, id, preheader);
        changed |= scope.hoist_all(unit.body, &is_cold);
        promotions.choose(unit.body, &mut scope);
    }
    unit.body.tidy();
    promotions.apply(unit) || changed
}

impl<'a> Scope<'a> {
    pub fn new<'u: 'a>(
        unit: &Unit<'u>,
        aliases: &'a Aliases<'a>,
        tree: &'a Tree<Block>,
        forest: &'a Forest<Block>,
        id: Loop,
        preheader: Block,
    ) -> Self {
        let (program, body, blocks) = (unit.program, &*unit.body, forest.blocks(id));
        let insts = blocks.iter().flat_map(|&block| body.insts(block)).copied();
        let writes = insts.filter(|&inst| program.mod_ref(body, inst).contains(ModRef::WRITE)).collect();
        let sanitizers = [Attr::SanitizeAddress, Attr::SanitizeHwAddress, Attr::SanitizeThread];
        let may_speculate_loads = !sanitizers.into_iter().any(|attr| unit.function_attrs().has(attr));
        let environment = unit.environment_use_in(&blocks);
        let mut scope = Self {
            program,
            aliases,
            tree,
            forest,
            id,
            preheader,
            blocks,
            writes,
            sure_blocks: Vec::new(),
            first_doubt: 0,
            questions: 0,
            may_speculate_loads,
            environment,
        };
        scope.find_sure_blocks(body);
        scope
    }

    /// Follows the header's successors while there is only one, or all ways from a branch meet again.
    fn find_sure_blocks(&mut self, body: &Body) {
        let mut open = 1usize;
        for &block in &self.blocks {
            let header = block == self.forest.header(self.id);
            let entering = if header { 1 } else { body.preds(block).len() };
            let is_sure = open == entering;
            if self.forest.innermost(block) != Some(self.id) || self.forest.is_in_irreducible_region(block) {
                return;
            }
            let doubt = body.insts(block).iter().position(|&inst| {
                !self.program.always_continues(body, inst) || body.op(inst).is_terminator() && body.op(inst).is_call()
            });
            if is_sure {
                self.sure_blocks.push(block);
                self.first_doubt = doubt.unwrap_or(usize::MAX);
            }
            if doubt.is_some() {
                return;
            }
            // An edge that leaves the loop or starts it again stays open for good.
            open = open - entering + body.succs(block).len();
        }
    }

    /// Is the first iteration sure to reach the instruction at this position?
    pub fn is_sure(&self, block: Block, position: usize) -> bool {
        let order = |&block: &Block| self.tree.rpo_number(block);
        self.sure_blocks.binary_search_by_key(&order(&block), order).is_ok()
            && (self.sure_blocks.last() != Some(&block) || position <= self.first_doubt)
    }

    pub fn is_invariant(&self, body: &Body, value: Value) -> bool {
        body.home(value).map_or(body.op(value) != Opcode::LocalMetadata, |home| !self.forest.contains(self.id, home))
    }

    /// Takes `count` alias questions from the budget.
    pub fn may_ask(&mut self, count: usize) -> bool {
        self.questions += count;
        self.questions <= MAX_QUESTIONS
    }

    pub fn may_load_early(&self, body: &Body, access: Inst, bytes: &Bytes) -> bool {
        let phinery_analysis::Extent::Exactly(size) = bytes.extent else { return false };
        self.may_speculate_loads
            && self.aliases.is_dereferenceable(body, body[access].address(), size, body[access].align())
    }

    fn hoist_all(&mut self, body: &mut Body, is_cold: &[bool]) -> bool {
        let mut changed = false;
        for index in 0..self.blocks.len() {
            let block = self.blocks[index];
            if self.forest.innermost(block) != Some(self.id)
                || is_cold[block.index()] && !is_cold[self.preheader.index()]
            {
                continue;
            }
            for position in body.phi_prefix(block)..body.insts(block).len() - 1 {
                let inst = body.insts(block)[position];
                if body.op(inst).is_gone()
                    || !body.operands(inst).iter().all(|&operand| self.is_invariant(body, operand))
                {
                    continue;
                }
                let is_sure = self.is_sure(block, position);
                if self.may_hoist(body, inst, is_sure) {
                    body.unplace(block, position);
                    body.place_before_terminator(self.preheader, inst);
                    if !is_sure {
                        metadata::prepare_to_speculate(self.program.cx(), body, inst);
                        crate::tools::constrained::forget_mode(self.program.module, body, inst);
                    }
                    changed = true;
                }
            }
        }
        changed
    }

    fn may_hoist(&mut self, body: &Body, inst: Inst, is_sure: bool) -> bool {
        match body.op(inst) {
            Opcode::Load if body[inst].is_plain_access() => {
                let bytes = self.aliases.accessed(body, inst);
                if !is_sure && !self.may_load_early(body, inst, &bytes) {
                    return false;
                }
                let is_fixed =
                    self.program.cx().metadata.attachment(body.attachments(inst), MdKind::INVARIANT_LOAD).is_some();
                if is_fixed || self.aliases.is_unchanging(body, bytes.object) {
                    return true;
                }
                let clobber = self
                    .writes
                    .iter()
                    .take(MAX_QUESTIONS.saturating_sub(self.questions))
                    .position(|&write| self.aliases.may_write(body, write, &bytes));
                self.may_ask(clobber.map_or(self.writes.len(), |position| position + 1)) && clobber.is_none()
            }
            Opcode::Call if let Some(operation) = Constrained::of(self.program.module, body, inst) => {
                environment::may_hoist(self.program.cx(), body, &operation, self.environment, is_sure)
            }
            Opcode::Call if !self.program.is_speculatable(body, inst) => {
                let call = self.program.call(body, inst);
                let is_steady = self.program.mod_ref(body, inst).is_empty() || self.writes.is_empty();
                is_sure
                    && is_steady
                    && self.program.is_removable(body, inst)
                    && !call.has(Attr::Convergent)
                    && !call.has(Attr::StrictFp)
                    && call.site.bundles.is_empty()
            }
            op => self.program.is_speculatable(body, inst) || op.is_pure() && is_sure,
        }
    }
}
