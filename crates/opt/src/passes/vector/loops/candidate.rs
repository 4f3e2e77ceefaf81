//! One walk over a loop, before any analysis. It turns away most of the loops that cannot be vectorized.

use phinery_analysis::{LoopHints, Program, VectorUnit, Vectorizing};
use phinery_ir::{Block, Body, Edge, Inst, Intrinsic, Opcode, Type, Value};
use rustc_hash::FxHashSet;

use super::reason::{Reason, ensure};
use crate::owners::Refusal;
use crate::owners::loops::LoopShape;
use crate::owners::memory::Location;
use crate::passes::vector::lanes::Scalar;

const MAX_INSTRUCTIONS: usize = 400;
const MAX_BLOCKS: usize = 32;

/// An innermost loop with one back edge, whose only effects are plain stores and floating-point exceptions.
pub struct Candidate {
    pub shape: LoopShape,
    pub back: Edge,
    pub hints: LoopHints,
}

impl Candidate {
    pub fn of(
        program: Program<'_>,
        body: &Body,
        target: &VectorUnit,
        shape: LoopShape,
        hints: LoopHints,
    ) -> Result<Self, Reason> {
        let back = shape.back_edge().ok_or(Reason::Shape)?;
        ensure(shape.blocks.len() <= MAX_BLOCKS, Reason::TooLarge)?;
        let candidate = Self { shape, back, hints };
        let mut loaded = FxHashSet::default();
        let mut has_counted_exit = false;
        for (position, inst) in candidate.shape.insts(body).enumerate() {
            ensure(position < MAX_INSTRUCTIONS, Reason::TooLarge)?;
            let row = &body[inst];
            let is_data = row.op == Opcode::Load || body.operands(inst).iter().any(|operand| loaded.contains(operand));
            match row.op {
                Opcode::Load | Opcode::Store => {
                    let ty = Location::of(body, inst).ty;
                    ensure(row.is_plain_access(), Refusal::Ordered.into())?;
                    ensure(target.lane_bits(ty).is_some() && body.ty(row.address()) == Type::PTR, Reason::Type)?;
                    ensure(!loaded.contains(&row.address()), Reason::IrregularAddress)?;
                    let is_fixed_store = row.op == Opcode::Store && !candidate.defines(body, row.address());
                    ensure(
                        !is_fixed_store || candidate.phi_taking(body, row.stored_value()).is_some(),
                        Reason::FixedStore,
                    )?;
                }
                Opcode::Branch if candidate.is_exiting(body, body.block_of(inst)) => {
                    has_counted_exit |= !is_data || body.op(row.first()) != Opcode::ICmp;
                }
                _ => may_be_in_lanes(program, body, inst)?,
            }
            if is_data {
                loaded.insert(inst.value());
            }
        }
        ensure(has_counted_exit, Reason::NoCount)?;
        Ok(candidate)
    }

    pub fn is_forced(&self) -> bool {
        self.hints.vectorizing == Vectorizing::Enabled
    }

    pub fn contains(&self, block: Block) -> bool {
        self.shape.blocks.contains(&block)
    }

    pub fn defines(&self, body: &Body, value: Value) -> bool {
        body.home(value).is_some_and(|home| self.contains(home))
    }

    /// The phi of the header that holds `value` in the next iteration.
    pub fn phi_taking(&self, body: &Body, value: Value) -> Option<Inst> {
        body.phis(self.shape.header()).find(|&phi| body.incoming(phi, self.back) == value)
    }

    /// The edges that leave the loop.
    pub fn exits(&self, body: &Body) -> impl Iterator<Item = Edge> {
        let edges = self.shape.blocks.iter().flat_map(|&block| body.out_edges(block));
        edges.filter(|&edge| !self.contains(body.target(edge)))
    }

    pub fn is_exiting(&self, body: &Body, block: Block) -> bool {
        body.succs(block).iter().any(|&next| !self.contains(next))
    }
}

fn may_be_in_lanes(program: Program<'_>, body: &Body, inst: Inst) -> Result<(), Reason> {
    let row = &body[inst];
    match row.op {
        Opcode::Phi | Opcode::Jump | Opcode::Branch | Opcode::Switch => Ok(()),
        // The vector loop needs no assumption, and what only an address or an exit needs is not computed there.
        Opcode::Call if row.intrinsic() == Intrinsic::Assume || row.intrinsic().is_pure() => Ok(()),
        Opcode::Call => ensure(Scalar::of(program, body, inst).is_some(), Reason::Call),
        op if op.is_call() => Err(Reason::Call),
        op => ensure(op.is_pure(), Reason::Operation),
    }
}
