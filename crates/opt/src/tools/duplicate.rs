//! Copies blocks within a function, and then repairs SSA.
//!
//! A value and its copies are definitions of one variable. Each use outside the block that defines what it names
//! reads that variable, so a pass may rewire edges freely and leave the rest to one `repair`.

use phinery_analysis::{Analyses, Program};
use phinery_ir::{Attr, Block, Body, Context, Edge, EntityRef, Inst, MdKind, Opcode, Sieve, Type, Use, Value};
use smallvec::SmallVec;

use super::ssa::SsaBuilder;
use crate::owners::{debug, metadata};

/// May a second copy of this block exist?
pub fn can_duplicate(program: Program<'_>, body: &Body, block: Block) -> bool {
    let allows = |&inst: &Inst| match body[inst].op {
        _ if body.ty(inst) == Type::TOKEN => false,
        Opcode::Alloca | Opcode::IndirectBr | Opcode::CallBr => false,
        op if op.is_call() => {
            let call = program.call(body, inst);
            call.intrinsic != phinery_ir::Intrinsic::NoAliasScopeDecl
                && !call.has(Attr::NoDuplicate)
                && !call.has(Attr::Convergent)
        }
        _ => true,
    };
    body.address_label(block).is_none() && body.insts(block).iter().all(allows)
}

#[derive(Default)]
pub struct Copies {
    /// Each copied instruction that has a value, with its copy.
    pairs: Vec<(Inst, Inst)>,
    /// The newest copy of each value, and of each block.
    values: Vec<Option<Value>>,
    blocks: Vec<Option<Block>>,
    /// The first value of the newest copy.
    newest_start: usize,
}

impl Copies {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The newest copy of a block.
    pub fn block(&self, original: Block) -> Block {
        self.blocks[original.index()].expect("a copied block")
    }

    /// Copies blocks that are not themselves copies. Edges among them go among the copies, unless they lead to
    /// `kept_target`. The copies of their phis have no input from outside until an edge is `enter`ed there.
    pub fn duplicate(&mut self, cx: &Context, body: &mut Body, region: &[Block], kept_target: Option<Block>) {
        let first_block = body.block_bound();
        self.copy_insts(cx, body, region);
        for &block in region {
            for edge in body.out_edges(block) {
                let target = body.target(edge);
                let copied = self.blocks.get(target.index()).copied().flatten();
                let inside = copied.filter(|copy| copy.index() >= first_block && Some(target) != kept_target);
                self.copy_edge(body, edge, inside.unwrap_or(target));
            }
        }
    }

    /// Copies the block that `edge` leaves, with a jump along that edge in place of its branch.
    pub fn duplicate_along(&mut self, cx: &Context, body: &mut Body, edge: Edge) {
        self.copy_insts(cx, body, &[edge.from]);
        let copy = self.block(edge.from);
        body.reset_terminator(copy, phinery_ir::Row::new(Opcode::Jump, Type::VOID, &[]));
        self.copy_edge(body, edge, body.target(edge));
    }

    /// Lets `value` stand for `original` on the paths through `block`, which has one predecessor.
    pub fn stand_in(&mut self, body: &mut Body, block: Block, original: Inst, value: Value) {
        let copy = body.insert_phi(block, body.ty(original), &[value]);
        self.pairs.push((original, copy));
    }

    /// What stands for `value` in the newest copy.
    pub fn value(&self, body: &Body, value: Value) -> Value {
        let value = body.resolve(value);
        self.values
            .get(value.index())
            .copied()
            .flatten()
            .filter(|copy| copy.index() >= self.newest_start)
            .unwrap_or(value)
    }

    fn copy_edge(&self, body: &mut Body, edge: Edge, to: Block) {
        let args: SmallVec<[Value; 8]> = body.edge_args(edge).iter().map(|&arg| self.value(body, arg)).collect();
        body.add_edge(self.block(edge.from), to, &args);
    }

    fn copy_insts(&mut self, cx: &Context, body: &mut Body, region: &[Block]) {
        self.values.resize(self.values.len().max(body.value_bound()), None);
        self.blocks.resize(self.blocks.len().max(body.block_bound()), None);
        self.newest_start = body.value_bound();
        for &block in region {
            let copy = body.add_block();
            self.blocks[block.index()] = Some(copy);
            for position in 0..body.insts(block).len() {
                let inst = body.insts(block)[position];
                if !body.op(inst).is_gone() {
                    let twin = body.append(copy, body[inst]);
                    self.values[inst.index()] = Some(twin.value());
                    if !body.ty(inst).is_void() {
                        self.pairs.push((inst, twin));
                    }
                }
            }
        }
        let mut operands = SmallVec::<[Value; 8]>::new();
        for &block in region {
            for position in 0..body.insts(block).len() {
                let inst = body.insts(block)[position];
                let Some(twin) = body.as_inst(self.value(body, inst.value())).filter(|_| !body.op(inst).is_gone())
                else {
                    continue;
                };
                operands.clear();
                if body.op(inst) != Opcode::Phi {
                    operands.extend(body.operands(inst).iter().map(|&operand| self.value(body, operand)));
                }
                body.set_operands(twin, &operands);
                metadata::copy(body, inst, twin);
                if body.has_records() {
                    body.set_attachments(twin, cx.metadata.without(body.attachments(twin), MdKind::DI_ASSIGN_ID));
                    for mut record in body.records(inst).cloned().collect::<Vec<_>>() {
                        record.values_mut().for_each(|value| *value = self.value(body, *value));
                        body.add_record(twin, record);
                    }
                }
            }
        }
    }

    /// Leads an edge to the newest copy of its target.
    pub fn enter(&self, body: &mut Body, edge: Edge) {
        body.redirect(edge, self.block(body.target(edge)), &body.edge_args(edge));
    }

    /// Gives every use the copy that reaches it.
    pub(crate) fn repair(mut self, body: &mut Body, analyses: &mut Analyses, ssa: &mut SsaBuilder) {
        // A use in a block that stays may name an original whose block is now unreachable, so uses are noted first.
        let mut variable_of = vec![None; body.value_bound()];
        for &(original, copy) in &self.pairs {
            variable_of[original.index()] = Some(original);
            variable_of[copy.index()] = Some(original);
        }
        let types: Vec<Type> = self.pairs.iter().map(|&(original, _)| body.ty(original)).collect();
        let mut typed: Vec<_> = std::mem::take(&mut self.pairs).into_iter().zip(types).collect();
        typed.sort_by_key(|&((original, _), _)| original);
        analyses.prune(body);
        let (dominators, mut uses) = (analyses.dominators(body), Vec::new());
        let mut may_vary = Sieve::of_stale_values(body);
        typed.iter().flat_map(|&((original, copy), _)| [original, copy]).for_each(|value| may_vary.insert(value));
        for &block in body.blocks().iter().filter(|&&block| !body.is_removed(block)) {
            for &user in
                body.insts(block).iter().filter(|&&user| may_vary.catches(body, user) && !body.op(user).is_gone())
            {
                for (index, &operand) in body.operands(user).iter().enumerate() {
                    let operand = body.resolve(operand);
                    if let Some(&Some(variable)) = variable_of.get(operand.index()) {
                        let from = if body.op(user) == Opcode::Phi { body.preds(block)[index].from } else { block };
                        if body.home(operand) != Some(from) {
                            uses.push((variable, Use { user, index: index as u32 }, from));
                        }
                    }
                }
            }
        }
        uses.sort_by_key(|&(variable, ..)| variable);
        body.tidy();
        let tree = dominators.snapshot(body);
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let variable = uses[0].0;
            let start = typed.partition_point(|&((original, _), _)| original < variable);
            let copies = typed[start..].iter().take_while(|&&((original, _), _)| original == variable);
            let ty = typed[start].1;
            ssa.start(body);
            for definition in copies.map(|&((_, copy), _)| copy).chain([variable]) {
                if body.op(definition) != Opcode::Removed && !body.is_removed(body.block_of(definition)) {
                    ssa.define(body.block_of(definition), body.resolve(definition.value()));
                }
            }
            for &(_, at, from) in uses {
                if body.op(at.user) != Opcode::Phi || ssa.defined_in(from).is_none() {
                    ssa.need(tree, from);
                }
            }
            ssa.solve(body, &dominators);
            for &(_, at, from) in uses {
                body.operands_mut(at.user)[at.index as usize] = match body.op(at.user) {
                    Opcode::Phi => ssa.at_end(body, tree, from, ty),
                    _ => ssa.at_start(body, tree, from, ty),
                };
            }
        }
        ssa.finish(body);
        debug::forget_unavailable(body, &dominators);
    }
}
