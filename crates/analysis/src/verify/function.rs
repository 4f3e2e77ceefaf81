//! A function's body: the shape of its blocks, and that every use is dominated.
//!
//! Blocks take turns, counted from 1 in layout order. A value is plainly available for the rest of its own block's turn, and
//! in every turn if the entry defines it. Only the other uses ask for dominators.

use std::cell::OnceCell;

use phinery_ir::{
    Attr, Block, Body, ConstKind, EntityRef, Flags, Function, GlobalId, Inst, Md, MdKind, Module, Opcode, Row, Type,
    Use, Value,
};

use super::attachments::has_own_weight_count;
use super::fault::{Blame, Check, Fault, OrFault, ensure, fault};
use super::types::holds_floats;
use super::{Checker, Place};
use crate::Dominators;

/// Later than the turn of any block.
const EVERYWHERE: u32 = u32::MAX;

/// The function that is being checked.
pub(super) struct Subject<'b> {
    pub id: GlobalId,
    pub function: &'b Function,
    pub signature: Type,
    pub body: &'b Body,
    pub subprogram: Option<Md>,
    dominators: OnceCell<Dominators>,
}

impl<'b> Subject<'b> {
    pub fn new(module: &'b Module, id: GlobalId, body: &'b Body) -> Check<Self> {
        let global = module.global(id);
        let function = global.as_function().or_fault("only a function can have a body")?;
        let subprogram = global.attachment(MdKind::DBG);
        Ok(Self { id, function, signature: global.value_type, body, subprogram, dominators: OnceCell::new() })
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(self.body))
    }

    pub fn place(&self, inst: Inst) -> Place {
        Place::Inst { function: self.id, inst }
    }

    /// The instructions after `inst` in its block.
    pub fn after(&self, inst: Inst) -> &[Inst] {
        let insts = self.body.insts(self.body.block_of(inst));
        &insts[insts.iter().rposition(|&other| other == inst).map_or(insts.len(), |at| at + 1)..]
    }
}

impl Checker<'_> {
    pub(super) fn body(&mut self, id: GlobalId, body: &Body) -> Check {
        let subject = Subject::new(self.module, id, body)?;
        let params = self.cx.signature(subject.signature).params.iter().copied();
        ensure!(
            body.args().map(|arg| body.ty(arg)).eq(params),
            "the body's arguments are not the function's parameters"
        );
        ensure!(!body.blocks().is_empty(), "a body needs a block");
        // Dominance can be asked only once every block is whole.
        body.blocks().iter().try_for_each(|&block| block_shape(&subject, block))?;

        self.available_until.clear();
        self.available_until.resize(body.value_bound(), 0);
        self.available_until[..body.args().len()].fill(EVERYWHERE);
        let mut has_funclets = false;
        let mut has_swifterror = false;
        for (turn, &block) in (1..).zip(body.blocks()) {
            let reach = if turn == 1 { EVERYWHERE } else { turn };
            for &inst in body.insts(block) {
                let row = &body[inst];
                self.instruction(&subject, block, turn, inst, row).at(subject.place(inst))?;
                match row.op {
                    // These are not plainly available after their definitions, so each use is looked at.
                    Opcode::Invoke | Opcode::CallBr | Opcode::Mutable => continue,
                    Opcode::CatchPad | Opcode::CleanupPad | Opcode::CatchSwitch => has_funclets = true,
                    Opcode::Alloca => has_swifterror |= row.stack_slot().swifterror,
                    _ => {}
                }
                self.available_until[inst.index()] = if row.ty.is_void() { 0 } else { reach };
            }
        }
        self.pads(&subject, has_funclets)?;
        self.once_per_function(&subject)?;
        let store = &self.cx.attributes;
        if has_swifterror
            || store.param_sets(subject.function.attrs).iter().any(|&set| store.get(set).has(Attr::SwiftError))
        {
            body.all_insts().try_for_each(|inst| self.swifterror_uses(&subject, inst).at(subject.place(inst)))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, subject: &Subject, block: Block, turn: u32, inst: Inst, row: &Row) -> Check {
        let body = subject.body;
        let operands = body.operands_of(row);
        // Most operands were met earlier in this block or in the entry, or are constants that were checked before.
        let needed = if row.op == Opcode::Phi { EVERYWHERE } else { turn };
        if body.any_operand(inst, |operand| self.available_until[operand.index()] < needed) {
            for (index, &operand) in (0..).zip(operands) {
                if self.available_until[operand.index()] < needed {
                    self.operand(subject, Use { user: inst, index }, operand)?;
                }
            }
        }
        if !row.flags.is_empty() {
            ensure!(row.op.allowed_flags().contains(row.flags), "`{}` cannot have these flags", row.op.name());
            let has_floats = || row.op == Opcode::FCmp || holds_floats(self.cx, row.ty);
            ensure!(!row.flags.intersects(Flags::FAST) || has_floats(), "fast-math flags need a floating-point result");
        }
        if !is_plain_scalar_access(body, row, operands) {
            self.operation(subject, block, inst, row, operands)?;
        }
        let attachments = body.attachments(inst);
        let recent = attachments.index() % self.recent_attachments.len();
        let way = usize::from(row.op == Opcode::Store);
        if !attachments.is_empty() && self.recent_attachments[recent][way] != (attachments, row.op, row.ty) {
            self.attached(subject, inst)?;
            if !has_own_weight_count(row.op) {
                self.recent_attachments[recent][way] = (attachments, row.op, row.ty);
            }
        }
        if let Some(location) = body.location(inst) {
            self.location(subject, inst, location).in_debug_info()?;
        }
        if body.has_records() {
            body.records(inst).try_for_each(|record| self.record(subject, inst, record))?;
        }
        Ok(())
    }

    fn operand(&mut self, subject: &Subject, at: Use, operand: Value) -> Check {
        let body = subject.body;
        let user = subject.body.op(at.user);
        let Some(definition) = body.as_inst(operand) else { return self.leaf(subject, at, operand) };
        let is_present =
            body.home(operand).is_some_and(|home| !body.is_removed(home)) && !body.op(definition).is_gone();
        ensure!(is_present && !body.ty(operand).is_void(), "an operand is not a value of this function");
        let names_register = matches!(user, Opcode::Assign | Opcode::Read) && at.index == 0;
        ensure!(
            names_register == (body.op(definition) == Opcode::Mutable),
            "only a mutable register can be assigned or read"
        );
        let is_input = user != Opcode::Phi || (at.index as usize) < body.preds(body.block_of(at.user)).len();
        ensure!(is_input, "a phi needs one input for each edge");
        if user == Opcode::Latest || subject.dominators().dominates(body, operand, at) {
            return Ok(());
        }
        Err(unavailable(subject, at, definition))
    }

    fn leaf(&mut self, subject: &Subject, at: Use, leaf: Value) -> Check {
        let cx = self.cx;
        let row = &subject.body[leaf];
        let is_callee = subject.body.op(at.user).is_call() && at.index == 0;
        if let Some(id) = row.as_global() {
            ensure!(row.ty == self.module.global(id).pointer_type(), "a global's address has the wrong type");
            if is_callee || self.is_attached_call(subject.body, at) {
                ensure!(!self.module.is_removed(id), "the callee was removed, or is called with the wrong signature");
                return Ok(());
            }
            self.address_taken(id)?;
        } else if let Some(constant) = row.as_const() {
            if let ConstKind::InlineAsm(_) = cx.constant(constant).kind {
                ensure!(is_callee, "inline assembly can only be called");
                return Ok(());
            }
            self.constant(constant)?;
        } else if let Some(md) = row.as_metadata() {
            self.uses(md, subject.place(at.user));
        }
        self.available_until[leaf.index()] = EVERYWHERE;
        Ok(())
    }
}

/// The fault of a use that its definition does not dominate.
#[cold]
fn unavailable(subject: &Subject, at: Use, definition: Inst) -> Box<Fault> {
    let body = subject.body;
    let is_phi = body.op(at.user) == Opcode::Phi;
    let home = body.block_of(definition);
    let here = body.block_of(at.user);
    let mut unavailable = fault("this value is not available here");
    unavailable.note = match body.op(definition) {
        _ if definition == at.user && !is_phi => "only a phi can use its own result",
        Opcode::Invoke if subject.dominators().block_dominates(body, home, here) => {
            "an invoke's result exists only in its normal destination"
        }
        _ if is_phi => "its definition does not dominate the edge that this input arrives on",
        _ if home == here => "it is defined later in the block",
        _ => "a path from the entry gets here without passing its definition",
    }
    .into();
    // In the block notation, a phi's input is written as an argument of the edge.
    let edge = body.preds(here).get(at.index as usize).filter(|_| is_phi);
    let users = std::iter::once(at.user).chain(edge.map(|edge| body.terminator(edge.from)));
    unavailable.places.extend(users.map(|user| Place::Use { function: subject.id, user, definition }));
    unavailable
}

/// Half of a front end's instructions are such loads and stores, and they need no further check.
#[inline(always)]
fn is_plain_scalar_access(body: &Body, row: &Row, operands: &[Value]) -> bool {
    let is_scalar = match (row.op, operands) {
        (Opcode::Load, [_]) => row.ty.is_scalar(),
        (Opcode::Store, &[_, value]) => body.ty(value).is_scalar(),
        _ => false,
    };
    is_scalar && row.is_plain_access() && body.ty(row.address()).is_pointer()
}

fn block_shape(subject: &Subject, block: Block) -> Check {
    let body = subject.body;
    let (&last, others) =
        body.insts(block).split_last().filter(|_| !body.is_removed(block)).or_fault("a block is empty")?;
    let mut may_be_phi = true;
    for &inst in others {
        let op = body.op(inst);
        if op.is_terminator() || op == Opcode::Phi && !may_be_phi || body.home(inst.value()) != Some(block) {
            let message = if op == Opcode::Phi {
                "phis must come first in their block"
            } else {
                "this instruction is out of place"
            };
            return Err(fault(message)).at(subject.place(inst));
        }
        may_be_phi &= op == Opcode::Phi;
    }
    edges(body, block, last).at(subject.place(last))
}

fn edges(body: &Body, block: Block, terminator: Inst) -> Check {
    let count = body.succs(block).len();
    let fits = match body.op(terminator) {
        Opcode::Ret | Opcode::Resume | Opcode::Unreachable => count == 0,
        Opcode::Jump | Opcode::CatchRet => count == 1,
        Opcode::Branch | Opcode::Invoke => count == 2,
        Opcode::Switch => count == body.operands(terminator).len(),
        Opcode::CallBr => count >= 1,
        Opcode::CatchSwitch => count > body[terminator].has_unwind_block().into(),
        Opcode::CleanupRet => count <= 1,
        Opcode::IndirectBr => true,
        _ => return Err(fault("a block must end with a terminator")),
    };
    ensure!(fits, "this terminator has the wrong number of successors");
    for edge in body.out_edges(block) {
        let target = body.target(edge);
        ensure!(target != body.entry(), "nothing may branch to the entry block");
        let is_listed = !body.is_removed(target) && body.preds(target).get(body.pred_index(edge)) == Some(&edge);
        ensure!(is_listed, "an edge leads to a block that does not list it");
    }
    Ok(())
}
