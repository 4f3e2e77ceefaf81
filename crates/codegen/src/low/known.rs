//! The bits of a register that are known to be zero.
//!
//! These are facts about what the machine computes, so unlike the optimizer's they hold for poison too.

use phinery_x86::{self as x86, Size};

use super::{Access, CONDITION_ZEROS, Function, Node, Op, Ty, above};

#[inline]
pub fn known_zeros(function: &Function, node: &Node) -> u64 {
    if !node.ty.is_integer() {
        return 0;
    }
    let unused = !node.ty.mask();
    let of = |index: usize| function.zeros[node.args[index].index()] | unused;
    let length = |index: usize| 64 - of(index).leading_ones();
    let shift = || function.constant(node.args[1]).map(|count| count as u32 % node.ty.size().bits());
    match node.op {
        Op::Const => !node.imm as u64,
        Op::Load(Access { size, .. }) | Op::Fetch(size) => above(size.bits()),
        Op::Compare(..) | Op::Flags(..) => CONDITION_ZEROS,
        Op::And => of(0) | of(1),
        Op::Or | Op::Xor => of(0) & of(1),
        Op::Select => of(1) & of(2),
        Op::Add => unused | above(length(0).max(length(1)) + 1) | !above((of(0) & of(1)).trailing_ones()),
        Op::Mul => unused | above(length(0) + length(1)) | !above(of(0).trailing_ones() + of(1).trailing_ones()),
        Op::Shl => unused | shift().map_or(0, |count| !(!of(0) << count)),
        Op::LShr => shift().map_or(above(length(0)), |count| !(!of(0) >> count)),
        Op::Sub | Op::AShr | Op::SignExtend(_) | Op::AddWithCarry | Op::SubWithBorrow => unused,
        Op::Result if matches!(function[node.args[0]].op, Op::WideMul { .. } | Op::DivRem { .. }) => unused,
        Op::Machine(op, size) => of_instruction(op, size, node.ty),
        _ => 0,
    }
}

fn of_instruction(op: x86::Op, size: Size, ty: Ty) -> u64 {
    use x86::Op::*;
    let written = op.form().destination().and_then(|operand| operand.register.bytes(size));
    match op {
        // A write of 8 or 16 bits keeps the rest.
        _ if written < Some(4) => 0,
        Popcnt | Lzcnt | Tzcnt => above(size.bits().ilog2() + 1),
        Pmovmskb => above(size.bytes().into()),
        Movmskps => above(u32::from(size.bytes()) / 4),
        Movmskpd => above(u32::from(size.bytes()) / 8),
        Pextrb => above(8),
        Pextrw => above(16),
        // For a source of zero these may leave the whole register as it was.
        Bsf | Bsr => 0,
        _ => !ty.mask(),
    }
}
