//! Takes mutable registers into SSA.
//!
//! This is the construction of Cytron and others. A register gets a phi in the iterated dominance frontier of its
//! assignments, which makes the phis minimal on any graph, and only where it is live, which makes them pruned. One walk
//! down the dominator tree then gives each read the value that reaches it. A declaration counts as assigning `undef`.

use phinery_analysis::Dominators;
use phinery_ir::{Block, Body, EntityRef, Inst, Opcode, Row, Value};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Register {
    assigned_in: Vec<Block>,
    /// The blocks that read it before they assign it.
    read_first_in: Vec<Block>,
}

/// The register that an instruction declares, assigns or reads.
fn register_of(body: &Body, inst: Inst) -> Option<Value> {
    match body.op(inst) {
        Opcode::Mutable => Some(inst.value()),
        Opcode::Assign | Opcode::Read => Some(body[inst].first()),
        _ => None,
    }
}

/// Replaces every mutable register and every copy with the values that they hold.
pub fn promote_registers(body: &mut Body) {
    let mut registers = FxHashMap::<Value, Register>::default();
    for inst in body.all_insts() {
        let Some(register) = register_of(body, inst) else { continue };
        let block = body.block_of(inst);
        let register = registers.entry(register).or_default();
        // The instructions of a block come together, so this says whether it has assigned the register yet.
        if register.assigned_in.last() == Some(&block) {
            continue;
        }
        match body.op(inst) {
            Opcode::Read => register.read_first_in.push(block),
            _ => register.assigned_in.push(block),
        }
    }
    if !registers.is_empty() {
        let mut registers: Vec<_> = registers.into_iter().collect();
        registers.sort_by_key(|&(register, _)| register);
        let dominators = Dominators::new(body);
        let phis = place_phis(body, &dominators, &registers);
        rename(body, &dominators, &phis);
    }
    for inst in body.all_insts().filter(|&inst| body.op(inst).is_notation()).collect::<Vec<_>>() {
        // What is left of the registers is in unreachable code, where a copy can also be its own source.
        match (body.op(inst) == Opcode::Copy).then(|| body.resolve_and_shorten(body[inst].first())) {
            Some(source) if source != inst.value() => body.replace(inst, source),
            _ => body.remove(inst),
        }
    }
    body.tidy();
}

/// Adds the phis, with poison for inputs. Returns each block's, with their registers.
fn place_phis(body: &mut Body, dominators: &Dominators, registers: &[(Value, Register)]) -> Vec<Vec<(Inst, Value)>> {
    let mut phis = vec![Vec::new(); body.block_bound()];
    // For each block, the last register that it was found to assign, to need at its start, and to join.
    let mut assigns = vec![None; body.block_bound()];
    let mut needs = vec![None; body.block_bound()];
    let mut joins = vec![None; body.block_bound()];
    for &(register, Register { ref assigned_in, ref read_first_in }) in registers {
        assigned_in.iter().for_each(|block| assigns[block.index()] = Some(register));
        let mut work = read_first_in.clone();
        while let Some(block) = work.pop() {
            if needs[block.index()].replace(register) != Some(register) {
                work.extend(
                    body.preds(block)
                        .iter()
                        .map(|edge| edge.from)
                        .filter(|from| assigns[from.index()] != Some(register)),
                );
            }
        }
        let mut found = assigned_in.clone();
        let is_new = |join: Block| joins[join.index()].replace(register) != Some(register);
        dominators.sparse_frontiers(body).close(&mut found, usize::MAX, is_new);
        for &block in found[assigned_in.len()..].iter().filter(|block| needs[block.index()] == Some(register)) {
            let inputs = vec![body.poison(body.ty(register)); body.preds(block).len()];
            let row = body.with_operands(Row::new(Opcode::Phi, body.ty(register), &[]), &inputs);
            let phi = body.create(row);
            inherit_name(body, phi, register);
            phis[block.index()].push((phi, register));
        }
    }
    for block in body.blocks().to_vec() {
        let new: Vec<Inst> = phis[block.index()].iter().map(|&(phi, _)| phi).collect();
        body.place_at(block, body.phi_prefix(block), &new);
    }
    phis
}

fn inherit_name(body: &mut Body, inst: Inst, register: Value) {
    if body.name(inst).is_none() {
        body.copy_name(register, inst);
    }
}

fn rename(body: &mut Body, dominators: &Dominators, phis: &[Vec<(Inst, Value)>]) {
    enum Step {
        Enter(Block),
        /// Gives a register back the value that it had above the subtree that has just been left.
        Restore(Value, Option<Value>),
    }
    let mut current: Vec<Option<Value>> = vec![None; body.value_bound()];
    let mut steps = vec![Step::Enter(body.entry())];
    while let Some(step) = steps.pop() {
        let block = match step {
            Step::Enter(block) => block,
            Step::Restore(register, value) => {
                current[register.index()] = value;
                continue;
            }
        };
        for &(phi, register) in &phis[block.index()] {
            steps.push(Step::Restore(register, current[register.index()].replace(phi.value())));
        }
        for inst in body.insts(block).to_vec() {
            let Some(register) = register_of(body, inst) else { continue };
            let value = match body.op(inst) {
                Opcode::Read => {
                    let value = current[register.index()].unwrap_or_else(|| body.undef(body.ty(inst)));
                    body.replace(inst, value);
                    continue;
                }
                Opcode::Assign => body.resolve(body[inst].second()),
                _ => body.undef(body.ty(inst)),
            };
            if let Some(definition) = body.as_inst(value) {
                inherit_name(body, definition, register);
            }
            steps.push(Step::Restore(register, current[register.index()].replace(value)));
        }
        for edge in body.out_edges(block) {
            for &(phi, register) in &phis[body.target(edge).index()] {
                let index = body.pred_index(edge);
                let value = current[register.index()];
                body.operands_mut(phi)[index] = value.unwrap_or_else(|| body.undef(body.ty(phi)));
            }
        }
        steps.extend(dominators.children(body, block).iter().map(|&child| Step::Enter(child)));
    }
}
