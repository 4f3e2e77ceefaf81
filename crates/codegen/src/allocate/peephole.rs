//! Shorter forms of instructions, which write the flags and so can be chosen only where those are dead.

use phinery_x86::{self as x86, Anchor, Cond, Op, Reg, Size, Traits};

use crate::machine::{Block, Exit, Kind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Live {
    Nothing,
    AllButCarry,
    All,
}

fn read_by(cond: Cond) -> Live {
    if matches!(cond, Cond::B | Cond::Ae | Cond::Be | Cond::A) { Live::All } else { Live::AllButCarry }
}

/// A zero that is loaded just after a comparison goes before it, where the flags are dead.
fn clear_before_comparing(block: &mut Block) {
    for index in 1..block.insts.len() {
        let [Kind::Plain(test), Kind::Plain(zero)] = [index - 1, index].map(|index| &block.insts[index].kind) else {
            continue;
        };
        let is_test = matches!(test.op, Op::Cmp | Op::CmpMr | Op::CmpMi | Op::Test | Op::TestMi);
        let is_read = || {
            test.src.contains(&zero.dst)
                || test.memory.is_some_and(|address| [address.base, address.index].contains(&zero.dst))
        };
        if zero.op == Op::MovOi && zero.imm == 0 && is_test && !is_read() {
            let [test, zero] = block.insts.get_disjoint_mut([index - 1, index]).expect("two instructions");
            std::mem::swap(&mut test.kind, &mut zero.kind);
            zero.origin = test.origin;
        }
    }
}

pub fn shorten(block: &mut Block) {
    clear_before_comparing(block);
    // A successor may read more than the branch does, but never of an instruction that has a shorter form.
    let mut live = if let Exit::Branch(cond) = block.exit { read_by(cond) } else { Live::Nothing };
    for inst in block.insts.iter_mut().rev() {
        match &mut inst.kind {
            Kind::Plain(inst) => {
                if live != Live::All {
                    *inst = shorter(inst, live).unwrap_or(*inst);
                }
                let form = inst.op.form();
                if form.has(Traits::FLAGS) {
                    live = Live::Nothing;
                }
                if form.has(Traits::TESTS) {
                    live = live.max(if form.has(Traits::CC) { read_by(inst.cond) } else { Live::All });
                }
            }
            Kind::Guarded(cond, _) => live = live.max(read_by(*cond)),
            _ => {}
        }
    }
}

#[inline]
fn shorter(inst: &x86::Inst, live: Live) -> Option<x86::Inst> {
    let dst = inst.dst;
    match inst.op {
        Op::AddMi if inst.imm.abs() == 1 => {
            Some(x86::Inst { op: if inst.imm == 1 { Op::Inc } else { Op::Dec }, imm: 0, ..*inst })
        }
        Op::ShlI if inst.imm == 1 && inst.memory.is_none() => {
            Some(x86::Inst::new(Op::Add, inst.size, dst, &[dst, dst]))
        }
        _ if live != Live::Nothing => None,
        Op::MovOi if inst.imm == 0 => Some(x86::Inst::new(Op::Xor, Size::Dword, dst, &[dst, dst])),
        // A signed byte holds -128, but not 128.
        Op::AddMi if inst.imm == 128 && inst.size > Size::Byte => Some(x86::Inst { op: Op::SubMi, imm: -128, ..*inst }),
        Op::Lea => {
            let address = inst.memory.filter(|address| {
                address.anchor == Anchor::NONE && address.base == dst && address.index == Reg::NONE
            })?;
            Some(x86::Inst::new(Op::AddMi, inst.size, dst, &[dst]).with_imm(address.displacement.into()))
        }
        _ => None,
    }
}
