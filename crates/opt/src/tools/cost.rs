//! What an instruction costs, in the units that every limit on copied code is stated in.

use phinery_ir::{Body, Context, Inst, Intrinsic, Opcode, Type, Value};

pub(crate) const INSTRUCTION: i32 = 5;
pub(crate) const CALL: i32 = 25;

/// Roughly five for each machine instruction.
#[inline(always)]
pub(crate) fn cost_of(cx: &Context, body: &Body, inst: Inst) -> i32 {
    let row = &body[inst];
    let operands = body.operands(inst);
    match row.op {
        Opcode::Forward | Opcode::Removed | Opcode::Phi | Opcode::Alloca | Opcode::Freeze | Opcode::ExtractValue => 0,
        Opcode::Jump
        | Opcode::Ret
        | Opcode::Unreachable
        | Opcode::BitCast
        | Opcode::PtrToInt
        | Opcode::IntToPtr
        | Opcode::Trunc => 0,
        Opcode::ZExt | Opcode::SExt if body.op(operands[0]) == Opcode::Load => 0,
        Opcode::ZExt if body.ty(operands[0]) == Type::I32 => 0,
        Opcode::Gep if operands[1..].iter().all(|&index| body.is_constant(index)) => 0,
        Opcode::Gep if operands.len() == 2 && row.element_type().is_int() => 0,
        Opcode::Switch => INSTRUCTION * (2 * (operands.len() as i32 - 1)).min(operands.len() as i32 + 3),
        op if op.is_call() => match row.intrinsic() {
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume | Intrinsic::NoAliasScopeDecl => 0,
            Intrinsic::Expect | Intrinsic::IsConstant | Intrinsic::ObjectSize => 0,
            Intrinsic::None if !is_inline_asm(cx, body, operands[0]) => CALL + INSTRUCTION * operands.len() as i32,
            _ => INSTRUCTION,
        },
        _ => INSTRUCTION,
    }
}

fn is_inline_asm(cx: &Context, body: &Body, callee: Value) -> bool {
    body[callee]
        .as_const()
        .is_some_and(|callee| matches!(cx.constant(callee).kind, phinery_ir::ConstKind::InlineAsm(_)))
}
