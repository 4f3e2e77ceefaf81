//! Finds the operation that an instruction of a function performs.

use phinery_ir::{Body, Inst, Intrinsic, Module, Opcode, Row, Type, Value};

use super::operation::intrinsic_row;
use super::{LaneOp, Operand, Operation};
use crate::domain::Rounding;

impl Operation {
    /// The operation and its operands, if the instruction is a function of those alone.
    pub fn of<'a>(module: &Module, body: &'a Body, inst: Inst) -> Option<(Operation, &'a [Value])> {
        let (cx, row) = (&module.cx, &body[inst]);
        let operands = if row.op.is_call() { body.call_args(cx, inst) } else { body.operands(inst) };
        if row.op == Opcode::Call && row.intrinsic() == Intrinsic::Unknown {
            return constrained(module, body, inst, operands);
        }
        let describe = |&value: &Value| Operand { ty: body.ty(value), constant: body.to_const(cx, value) };
        Some((Operation::decode(cx, row, &operands.iter().map(describe).collect::<Vec<_>>())?, operands))
    }
}

/// A constrained operation that names its rounding direction and whose exceptions nobody reads.
fn constrained<'a>(module: &Module, body: &Body, call: Inst, args: &'a [Value]) -> Option<(Operation, &'a [Value])> {
    let cx = &module.cx;
    let name = module.name(body.direct_callee(call)?).strip_prefix(b"llvm.experimental.constrained.")?;
    let text = |value: Value| cx.metadata.as_string(body[value].as_metadata()?);
    let &[ref operands @ .., rounding, exceptions] = args else { return None };
    let rounding = match text(rounding).filter(|_| text(exceptions) == Some(b"fpexcept.ignore"))? {
        b"round.tonearest" => Rounding::NearestEven,
        b"round.tonearestaway" => Rounding::NearestAway,
        b"round.upward" => Rounding::Upward,
        b"round.downward" => Rounding::Downward,
        b"round.towardzero" => Rounding::TowardZero,
        _ => return None,
    };
    let (name, ty) = (name.split(|&byte| byte == b'.').next()?, cx.lane_type(body.ty(call)));
    let row = match Opcode::ALL.iter().find(|op| op.is_pure() && op.name().as_bytes() == name) {
        Some(&op) => Row::new(op, ty, &[]),
        None => intrinsic_row(Intrinsic::of_name(&[b"llvm.", name].concat()), ty),
    };
    let operand: Type = cx.lane_type(body.ty(*operands.first()?));
    let op = LaneOp { row: row.with_flags(body[call].flags), operand, constrained: Some(rounding) };
    Some((Operation::Lanewise(op), operands))
}
