//! Prices scalar instructions and the graph's operations in one unit: machine instructions.

use phinery_analysis::{LaneOp, LaneWork, VectorUnit};
use phinery_ir::{Body, Inst, Intrinsic, Opcode, Type};

use super::graph::{Graph, Id, Kind};

/// What an operation of the graph costs, or `None` if the target cannot do it on so many lanes at once. The client
/// prices the leaves.
pub fn node_cost(graph: &Graph, id: Id, unit: &VectorUnit, lanes: u32) -> Option<u32> {
    let node = &graph[id];
    let Kind::Apply(operation) = node.kind else { return Some(0) };
    let first = node.operands[0];
    let last = node.operands[node.operands.len() - 1];
    let mut work = LaneWork {
        op: operation.op,
        bits: node.bits,
        operand_bits: graph[first].bits,
        needs_sign: false,
        is_by_uniform: graph[last].is_uniform(),
        is_constrained: operation.constraint.is_some(),
    };
    if node.lane == Type::I1 && graph[last].lane == Type::I1 {
        // Any logic on masks is an instruction or so, once they are equally wide.
        let resize = |&operand: &Id| {
            if graph[operand].is_uniform() { 0 } else { unit.resize_cost(graph[operand].bits, node.bits, lanes) }
        };
        return Some(unit.registers(node.bits, lanes) + node.operands.iter().map(resize).sum::<u32>());
    }
    match operation.op {
        LaneOp::Plain(Opcode::Mul) => {
            let signed = graph.signed_width(first).max(graph.signed_width(last));
            let unsigned = graph.unsigned_width(first).max(graph.unsigned_width(last));
            work.operand_bits = signed.min(unsigned);
            work.needs_sign = signed < unsigned;
        }
        // With its comparison, this is one instruction.
        LaneOp::Plain(Opcode::Select) if node.lane.is_float() && graph[first].operands[..] == node.operands[1..] => {
            return Some(0);
        }
        // A choice of zero only masks the other arm.
        LaneOp::Plain(Opcode::Select) if node.operands[1..].iter().any(|&arm| graph.is_zero(arm)) => {
            return Some(unit.registers(node.bits, lanes) + unit.resize_cost(graph[first].bits, node.bits, lanes));
        }
        // A code generator turns any constant divisor into a product.
        LaneOp::Plain(op) if op.is_division() => work.is_by_uniform = true,
        _ => {}
    }
    unit.cost(work, lanes)
}

/// What an instruction costs as it is.
pub fn scalar_cost(body: &Body, inst: Inst) -> u32 {
    use Opcode::*;
    let row = &body[inst];
    match row.op {
        Phi | Jump | Gep | Freeze | Trunc | ExtractValue | PtrToInt | IntToPtr => 0,
        ZExt | SExt if body.op(row.first()) == Load => 0,
        ZExt if body.ty(row.first()) == Type::I32 => 0,
        UDiv | SDiv | URem | SRem => 4,
        Switch => 2 * (body.operands(inst).len() as u32 - 1),
        // A conversion first clears its register, and a choice between floats is a branch or a few masks.
        SiToFp | UiToFp => 2,
        Select if row.ty.is_float() => 2,
        Call => match row.intrinsic() {
            Intrinsic::Assume => 0,
            Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax | Intrinsic::FMulAdd => 2,
            Intrinsic::Abs | Intrinsic::UAddSat | Intrinsic::USubSat | Intrinsic::CopySign => 3,
            Intrinsic::SAddSat | Intrinsic::SSubSat | Intrinsic::MinNum | Intrinsic::MaxNum | Intrinsic::CtPop => 5,
            Intrinsic::FpToSiSat | Intrinsic::FpToUiSat => 5,
            _ => 1,
        },
        _ => 1,
    }
}
