//! Finds the operation that an instruction of a function performs.

use phinery_ir::{Body, Constrained, Context, Inst, Module, Value};

use super::{LaneOp, Operand, Operation};

impl Operation {
    /// The operation and its operands, if the instruction is a function of those alone.
    pub fn of<'a>(module: &Module, body: &'a Body, inst: Inst) -> Option<(Operation, &'a [Value])> {
        let cx = &module.cx;
        let row = &body[inst];
        let operands = if row.op.is_call() { body.call_args(cx, inst) } else { body.operands(inst) };
        let describe = |&value: &Value| Operand { ty: body.ty(value), constant: body.to_const(cx, value) };
        Some((Operation::decode(cx, row, &operands.iter().map(describe).collect::<Vec<_>>())?, operands))
    }
}

impl LaneOp {
    /// What a constrained operation does to each lane, once it is given the mode in which it runs.
    pub fn of_constrained(cx: &Context, body: &Body, operation: &Constrained) -> LaneOp {
        let mut op = LaneOp::new(operation.row, cx.lane_type(body.ty(operation.row.first())));
        op.row.ty = cx.lane_type(op.row.ty);
        op
    }
}
