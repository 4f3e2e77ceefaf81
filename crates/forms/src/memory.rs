//! Between mutable registers and stack slots, which differ only in how they are spelled.

use phinery_analysis::may_be_on_stack;
use phinery_ir::{Body, Flags, Inst, Module, Opcode, Row, StackSlot, Type, Value};
use rustc_hash::FxHashSet;

use crate::{unwrapped, uses};

/// Makes a register of each slot that the notation declared as a variable and that is only loaded and stored whole. A
/// slot written as LLVM writes it is part of the program, not of its form, and stays.
pub fn slots_to_registers(body: &mut Body) {
    let is_variable = |row: &Row| {
        row.op == Opcode::Alloca && row.flags.contains(Flags::VARIABLE) && body.as_int(row.first()) == Some(1)
    };
    let mut slots: FxHashSet<Value> =
        body.all_insts().map(Inst::value).filter(|&value| is_variable(&body[value])).collect();
    if slots.is_empty() {
        return;
    }
    for inst in body.all_insts() {
        let row = &body[inst];
        let accessed = match row.op {
            Opcode::Load if row.is_plain_access() => Some(row.ty),
            Opcode::Store if row.is_plain_access() => Some(body.ty(row.stored_value())),
            _ => None,
        };
        for (index, operand) in uses(body, inst).map(|value| unwrapped(body, value)).enumerate() {
            let is_address = index == 0;
            if slots.contains(&operand) && (!is_address || accessed != Some(body[operand].element_type())) {
                slots.remove(&operand);
            }
        }
    }
    for inst in body.all_insts().collect::<Vec<_>>() {
        let row = body[inst];
        body[inst] = match row.op {
            Opcode::Alloca if slots.contains(&inst.value()) => Row::new(Opcode::Mutable, row.element_type(), &[]),
            Opcode::Load if slots.contains(&row.address()) => Row::new(Opcode::Read, row.ty, &[row.address()]),
            Opcode::Store if slots.contains(&row.address()) => {
                Row::new(Opcode::Assign, row.ty, &[row.address(), row.stored_value()])
            }
            _ => continue,
        };
    }
}

/// Makes a slot of each register. It cannot if a `catchswitch`, which must be alone in its block, shares that with one,
/// or if one's type cannot be on the stack.
pub fn registers_to_slots(module: &Module, body: &mut Body) -> bool {
    let cx = &module.cx;
    let insts: Vec<Inst> = body.all_insts().filter(|&inst| body.op(inst).is_notation()).collect();
    if insts.iter().any(|&inst| body.op(body.terminator(body.block_of(inst))) == Opcode::CatchSwitch) {
        return false;
    }
    let registers = insts.iter().filter(|&&inst| body.op(inst) == Opcode::Mutable);
    if !may_be_on_stack(module, registers.map(|&register| body.ty(register))) {
        return false;
    }
    let pointer = Type::pointer(cx.layout.alloca_address_space());
    for inst in insts {
        let row = body[inst];
        body[inst] = match row.op {
            Opcode::Mutable => {
                let one = body.int(Type::I32, 1);
                let slot = StackSlot::aligned(cx.preferred_align(row.ty));
                Row::alloca(pointer, row.ty, one, slot).with_flags(Flags::VARIABLE)
            }
            Opcode::Read => Row::load(row.ty, row.first(), cx.abi_align(row.ty)),
            _ => Row::store(row.first(), row.second(), cx.abi_align(body.ty(row.second()))),
        };
    }
    true
}
