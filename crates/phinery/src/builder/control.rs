//! The instructions that end a block.

use phinery_ir as ir;

use super::Jump;
use crate::{Block, Builder, Error, Opcode, Operation, Result, Type, Value};

impl Builder<'_> {
    /// Ends the block by returning.
    pub fn ret(&mut self, result: Option<Value>) -> Result<()> {
        self.terminate(Opcode::Ret, result.as_slice(), &[])
    }

    /// Ends a block that control never reaches the end of.
    pub fn unreachable(&mut self) -> Result<()> {
        self.terminate(Opcode::Unreachable, &[], &[])
    }

    /// Ends the block with a jump that passes `arguments` for the target's parameters.
    pub fn jump(&mut self, target: Block, arguments: &[Value]) -> Result<()> {
        self.terminate(Opcode::Jump, &[], &[(target, arguments)])
    }

    /// Ends the block with a choice of two edges, each a target and its arguments. The targets may be the same.
    pub fn branch(&mut self, condition: Value, if_true: Jump<'_>, if_false: Jump<'_>) -> Result<()> {
        self.terminate(Opcode::Branch, &[condition], &[if_true, if_false])
    }

    /// Ends the block with a choice of edges by an integer. Each case is a number, a target and its arguments.
    pub fn switch(&mut self, value: Value, default: Jump<'_>, cases: &[(i128, Block, &[Value])]) -> Result<()> {
        let ty = self.type_of(value)?;
        let mut operands = vec![value];
        let mut edges = vec![default];
        for &(number, target, arguments) in cases {
            let fits = |width: u32| width >= 128 || number >> width == 0 || number >> (width - 1) == -1;
            if !ty.int_width().is_none_or(fits) {
                return Err(Error::invalid(format!(
                    "the case {number} does not fit an `{}`",
                    self.module.type_name(ty)
                )));
            }
            operands.push(self.int(ty, number)?);
            edges.push((target, arguments));
        }
        self.terminate(Opcode::Switch, &operands, &edges)
    }

    /// Ends the block with a jump to the [address](Self::block_address) of one of `targets`.
    pub fn indirect_jump(&mut self, address: Value, targets: &[Jump<'_>]) -> Result<()> {
        self.terminate(Opcode::IndirectBr, &[address], targets)
    }

    /// Ends the block by unwinding further, with what its [landing pad](Self::landing_pad) gave.
    pub fn resume(&mut self, exception: Value) -> Result<()> {
        self.terminate(Opcode::Resume, &[exception], &[])
    }

    fn terminate(&mut self, op: Opcode, operands: &[Value], successors: &[Jump<'_>]) -> Result<()> {
        self.instruction(&Operation::new(op, Type::VOID), operands, successors).map(drop)
    }
}

/// The readers see to this, and so the verifier does not.
pub(super) fn require_successors(row: &ir::Row, operands: usize, successors: usize) -> Result<()> {
    use ir::Opcode::*;
    let fits = match row.op {
        Jump | CatchRet => successors == 1,
        Branch | Invoke => successors == 2,
        Switch => successors == operands,
        CleanupRet => successors <= 1,
        CallBr => successors >= 1,
        CatchSwitch => successors > usize::from(row.has_unwind_block()),
        IndirectBr => true,
        _ => successors == 0,
    };
    if fits {
        Ok(())
    } else {
        Err(Error::invalid(format!("this `{}` cannot have {successors} successors", row.op.name())))
    }
}
