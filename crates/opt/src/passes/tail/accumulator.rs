//! Recursion that returns `x + f(…)`, or another operation that is associative and commutative.
//!
//! The operands can then be combined on the way down instead of on the way back. That may overflow where the program
//! does not, so the operation loses its flags.

use phinery_ir::{Block, Body, Context, Flags, Inst, Opcode, Value};

use crate::tools::Emitter;

fn identity(op: Opcode) -> Option<u128> {
    match op {
        Opcode::Add | Opcode::Or | Opcode::Xor => Some(0),
        Opcode::Mul => Some(1),
        Opcode::And => Some(u128::MAX),
        _ => None,
    }
}

/// The operation that gives `result`, if it is such a one and the only use of `call` in that call's block.
pub(super) fn combination(body: &Body, call: Inst, result: Value) -> Option<Inst> {
    let block = body.block_of(call);
    let operation = body.as_inst(result).filter(|&operation| body.block_of(operation) == block)?;
    let later = body.insts(block).iter().rev().take_while(|&&inst| inst != call);
    let uses = later.flat_map(|&inst| body.operands(inst)).filter(|&&operand| operand == call.value());
    let is_only_use = uses.count() == 1 && body.operands(operation).contains(&call.value());
    let is_number = body.ty(result).int_width().is_some_and(|width| width <= 128);
    (is_only_use && is_number && identity(body.op(operation)).is_some()).then_some(operation)
}

/// What the rounds so far have combined.
pub(super) struct Accumulator {
    op: Opcode,
    phi: Inst,
}

impl Accumulator {
    /// The header must have no edge but that from the entry. The new phi is its first.
    pub fn new(body: &mut Body, header: Block, like: Inst) -> Self {
        let op = body.op(like);
        let ty = body.ty(like);
        let start = body.int(ty, identity(op).expect("an operation that accumulates"));
        Self { op, phi: body.insert_phi(header, ty, &[start]) }
    }

    /// What the next round gets, in place of the call whose result went into `combination`.
    pub fn pass_on(&self, body: &mut Body, call: Inst, combination: Option<Inst>) -> Value {
        let Some(operation) = combination else { return self.phi.value() };
        body[operation].flags = Flags::NONE;
        for operand in body.operands_mut(operation).iter_mut().filter(|operand| **operand == call.value()) {
            *operand = self.phi.value();
        }
        // The records that name it would now show what no variable ever had.
        let next = body.insert_before_terminator(body.block_of(call), body[operation]);
        body.set_location(next, body.location(operation));
        body.remove(operation);
        next.value()
    }

    /// Combines it with what each `ret` that is left returns.
    pub fn finish(&self, cx: &Context, body: &mut Body) {
        let ends: Vec<Inst> = body.blocks().iter().map(|&block| body.terminator(block)).collect();
        for ret in ends {
            if body.op(ret) == Opcode::Ret {
                let block = body.block_of(ret);
                let last = body[ret].first();
                let mut emitter = Emitter::like(cx, body, ret);
                let total = emitter.binary(self.op, self.phi.value(), last);
                emitter.place_before_terminator(block);
                body.operands_mut(ret)[0] = total;
            }
        }
    }
}
