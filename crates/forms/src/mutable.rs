//! Takes phis out of SSA, into mutable registers.
//!
//! First each phi is isolated (Sreedhar's first method): its inputs are copied at the ends of the predecessors, and its
//! result just after it. The phi and those inputs then live so briefly that they can always share a register, which avoids
//! the swap and the lost-copy problems without splitting an edge. Coalescing then removes each copy that is not needed.

use phinery_analysis::Dominators;
use phinery_ir::{Attr, Block, Body, Edge, Inst, Module, Opcode, Row, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::coalesce::Classes;
use crate::{map_recorded_values, rebuild_blocks, uses};

/// Replaces every phi with a mutable register.
pub fn introduce(module: &Module, body: &mut Body) {
    if !body.blocks().iter().any(|&block| body.phis(block).next().is_some()) {
        return;
    }
    prepare(body);
    let (phis, copies) = isolate(body);
    let pinned = pinned_values(body);
    let can_move = |value: &Value| body.as_inst(*value).is_some() && !pinned.contains(value);
    let sources = copies.iter().map(|&copy| body[copy].first());
    let candidates: Vec<Value> = sources.chain(copies.iter().map(|copy| copy.value())).filter(can_move).collect();
    let mut classes = Classes::new(body, &candidates);
    for &phi in &phis {
        body.operands(phi).iter().for_each(|&input| classes.try_merge(phi.value(), input));
    }
    // `longjmp` takes a path that the graph does not show, on which a value that seemed dead is still needed.
    if !calls_setjmp(module, body) {
        copies.iter().for_each(|&copy| classes.try_merge(copy.value(), body[copy].first()));
    }
    let registers = declare_registers(body, &phis, &classes);
    rewrite(body, |value| registers.get(&classes.find(value)).copied());
}

/// Makes every use dominated, and every input one that can be copied at the end of its predecessor.
fn prepare(body: &mut Body) {
    let dominators = Dominators::new(body);
    for inst in body.all_insts().collect::<Vec<_>>() {
        map_recorded_values(body, inst, |body, value| {
            if dominators.dominates_inst(body, value, inst) { value } else { body.poison(body.ty(value)) }
        });
    }
    let unreachable: Vec<Block> =
        body.blocks().iter().copied().filter(|&block| !dominators.is_reachable(body, block)).collect();
    unreachable.into_iter().for_each(|block| body.remove_block(block));
    body.tidy();
    body.separate_twin_edges();
    // A terminator's result does not exist yet where its block's copies go.
    for block in body.blocks().to_vec() {
        let result = body.terminator(block).value();
        for edge in body.out_edges(block) {
            if !body.ty(result).is_void() && body.edge_args(edge).contains(&result) {
                body.split_edge(edge);
            }
        }
    }
}

/// Returns the new phis, and the copies: those of the results first, since a register is best named after its phi.
fn isolate(body: &mut Body) -> (Vec<Inst>, Vec<Inst>) {
    let mut phis = Vec::new();
    let mut results = Vec::new();
    let mut inputs = Vec::new();
    for block in body.blocks().to_vec() {
        let old: Vec<Inst> = body.phis(block).collect();
        let first_new = phis.len();
        for &result in &old {
            let ty = body.ty(result);
            let mut copies = FxHashMap::default();
            let mut copy = |body: &mut Body, edge: Edge| {
                *copies.entry(edge.from).or_insert_with(|| {
                    let copy = body.insert_before_terminator(
                        edge.from,
                        Row::new(Opcode::Copy, ty, &[body.incoming(result, edge)]),
                    );
                    inputs.push(copy);
                    copy.value()
                })
            };
            let operands: Vec<Value> = body.preds(block).to_vec().into_iter().map(|edge| copy(body, edge)).collect();
            let row = body.with_operands(Row::new(Opcode::Phi, ty, &[]), &operands);
            let phi = body.create(row);
            body.copy_name(result, phi);
            body[result] = Row::new(Opcode::Copy, ty, &[phi.value()]);
            body.set_attachments(result, Default::default());
            phis.push(phi);
        }
        // A pad must follow the phis directly, so the copies of their results come after it.
        let rest = &body.insts(block)[old.len()..];
        let (pad, rest) = rest.split_at(usize::from(body.op(rest[0]).is_pad() && !body.op(rest[0]).is_terminator()));
        body.set_insts(block, &[&phis[first_new..], pad, &old, rest].concat());
        results.extend(old);
    }
    results.append(&mut inputs);
    (phis, results)
}

/// The values that have to stay immutable, because of what they are or of what uses them.
fn pinned_values(body: &Body) -> FxHashSet<Value> {
    let mut pinned = FxHashSet::default();
    for inst in body.all_insts() {
        if body.op(inst) == Opcode::Alloca || body.op(inst).is_terminator() {
            pinned.insert(inst.value());
        }
        let wrapped = body.operands(inst).iter().filter(|&&operand| body.op(operand) == Opcode::LocalMetadata);
        pinned.extend(wrapped.map(|&operand| body[operand].first()));
        if body.op(inst).is_pad() {
            pinned.extend(uses(body, inst));
        }
    }
    pinned
}

fn calls_setjmp(module: &Module, body: &Body) -> bool {
    let returns_twice = |attrs| module.cx.attributes.function(attrs).has(Attr::ReturnsTwice);
    body.all_insts().filter(|&inst| body.op(inst).is_call()).any(|call| {
        let callee = body.direct_callee(call).and_then(|id| module.global(id).as_function());
        returns_twice(module.cx.call_site(body[call].call_site()).attrs)
            || callee.is_some_and(|callee| returns_twice(callee.attrs))
    })
}

/// Declares a register in the entry for each class that has a phi. Returns them by their classes.
fn declare_registers(body: &mut Body, phis: &[Inst], classes: &Classes) -> FxHashMap<Value, Value> {
    let mut registers = FxHashMap::default();
    let mut declarations = Vec::new();
    for &phi in phis {
        let register = *registers.entry(classes.find(phi.value())).or_insert_with(|| {
            let declaration = body.create(Row::new(Opcode::Mutable, body.ty(phi), &[]));
            declarations.push(declaration);
            declaration.value()
        });
        if body.name(register).is_none() {
            body.copy_name(phi, register);
        }
    }
    body.place_at(body.entry(), 0, &declarations);
    registers
}

/// Makes each definition of a value that has a register assign it, and each use read it.
fn rewrite(body: &mut Body, register_of: impl Fn(Value) -> Option<Value>) {
    rebuild_blocks(body, |body, block, inst| {
        let row = body[inst];
        let own = register_of(inst.value());
        let source = (row.op == Opcode::Copy).then(|| register_of(row.first())).flatten();
        // A phi shares its register with its inputs, and a copy within one register does nothing.
        if row.op == Opcode::Phi || own.is_some() && source == own {
            return;
        }
        if let (Some(register), None) = (source, own) {
            body[inst] = Row::new(Opcode::Read, row.ty, &[register]);
            return body.place(block, inst);
        }
        let read = |body: &mut Body, value: Value| match register_of(value) {
            Some(register) => body.append(block, Row::new(Opcode::Read, body.ty(value), &[register])).value(),
            None => value,
        };
        map_recorded_values(body, inst, read);
        for index in 0..body.operands(inst).len() {
            body.operands_mut(inst)[index] = read(body, body.operands(inst)[index]);
        }
        if row.op != Opcode::Copy {
            body.place(block, inst);
        }
        if let Some(register) = own {
            let value = if row.op == Opcode::Copy { body[inst].first() } else { inst.value() };
            body.set_name(inst, b"");
            body.append(block, Row::new(Opcode::Assign, Type::VOID, &[register, value]));
        }
    });
}
