//! The phi without labels, whose value is that of whichever operand was assigned most recently.
//!
//! If each predecessor of its block defines exactly one of its operands, then the block that control came from ran last,
//! and so the phi is an ordinary one. [`introduce`] writes only such phis, adding proxies to make them so, and [`lower`]
//! recognises them, which makes the round trip lossless. Any other is a variable that each operand's definition assigns.

use phinery_ir::{Block, Body, Edge, EntityRef, Inst, Opcode, Row, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{landing_block, rebuild_blocks};

/// Can `value` stand for itself as the input of a phi of `block`, coming from `pred`? The phis of a block take effect one
/// after another, so none can be the input of another.
fn is_own_proxy(body: &Body, value: Value, pred: Block, block: Block) -> bool {
    body.home(value) == Some(pred) && !(pred == block && matches!(body.op(value), Opcode::Phi | Opcode::Latest))
}

/// Is `value` assigned when control leaves its block along `edge`? An `invoke` has a result only on its first edge.
fn is_assigned_along(body: &Body, value: Value, edge: Edge) -> bool {
    body.op(value) != Opcode::Invoke || edge.index == 0
}

/// Turns every phi into one without labels.
pub fn introduce(body: &mut Body) {
    body.separate_twin_edges();
    let values = body.args().chain(body.all_insts().map(Inst::value));
    let names = values
        .filter_map(|value| body.name(value))
        .chain(body.blocks().iter().filter_map(|&block| body.block_name(block)));
    let mut names: FxHashSet<Vec<u8>> = names.map(<[u8]>::to_vec).collect();
    for block in body.blocks().to_vec() {
        let mut seen = FxHashSet::default();
        let edges: Vec<_> = body.preds(block).iter().copied().filter(|edge| seen.insert(edge.from)).collect();
        for phi in body.phis(block).collect::<Vec<_>>() {
            let mut suffixes = 0_u32..;
            let mut operand = |body: &mut Body, edge| {
                let input = body.incoming(phi, edge);
                if is_own_proxy(body, input, edge.from, block) {
                    return input;
                }
                let proxy = body.insert_before_terminator(edge.from, Row::new(Opcode::Copy, body.ty(phi), &[input]));
                if let Some(stem) = body.name(phi) {
                    let mut candidates =
                        suffixes.by_ref().map(|suffix| [stem, format!(".{suffix}").as_bytes()].concat());
                    let name = candidates.find(|name| names.insert(name.clone()));
                    body.set_name(proxy, &name.unwrap_or_default());
                }
                proxy.value()
            };
            let operands: Vec<Value> = edges.iter().map(|&edge| operand(body, edge)).collect();
            body.set_operands(phi, &operands);
            body[phi].op = Opcode::Latest;
        }
    }
}

/// The input for each edge, if the predecessor alone settles which operand of `latest` is the most recent.
fn inputs_by_edge(body: &Body, latest: Inst) -> Option<Vec<Value>> {
    let block = body.block_of(latest);
    let operands = body.operands(latest);
    let by_home: FxHashMap<Block, Value> =
        operands.iter().filter_map(|&value| Some((body.home(value)?, value))).collect();
    let input = |edge: &Edge| {
        let &value = by_home.get(&edge.from)?;
        (is_own_proxy(body, value, edge.from, block) && is_assigned_along(body, value, *edge)).then_some(value)
    };
    let inputs: Vec<Value> = body.preds(block).iter().map(input).collect::<Option<_>>()?;
    // An operand that no edge supplies could still be the most recent.
    (block != body.entry() && inputs.iter().collect::<FxHashSet<_>>().len() == operands.len()).then_some(inputs)
}

/// Turns each phi without labels into an ordinary one, or else into the read of a mutable register.
pub fn lower(body: &mut Body) {
    let mut others = Vec::new();
    for block in body.blocks().to_vec() {
        let mut can_be_phi = true;
        for inst in body.insts(block).to_vec() {
            if body.op(inst) == Opcode::Latest {
                // Only other phis can stand before an ordinary one, and no debug record.
                can_be_phi &= body.records(inst).next().is_none();
                match can_be_phi.then(|| inputs_by_edge(body, inst)).flatten() {
                    Some(inputs) => {
                        body.set_operands(inst, &inputs);
                        body[inst].op = Opcode::Phi;
                    }
                    None => others.push(inst),
                }
            }
            can_be_phi &= body.op(inst) == Opcode::Phi;
        }
    }
    if !others.is_empty() {
        lower_to_registers(body, &others);
    }
}

fn lower_to_registers(body: &mut Body, phis: &[Inst]) {
    // What to put at the start of a block, after its phis and any pad; and what to put after an instruction.
    let mut at_start = FxHashMap::<Block, Vec<Inst>>::default();
    let mut after = FxHashMap::<Inst, Vec<Inst>>::default();
    for &latest in phis {
        let register = body.create(Row::new(Opcode::Mutable, body.ty(latest), &[]));
        body.copy_name(latest, register);
        at_start.entry(body.entry()).or_default().push(register);
        for operand in body.operands(latest).to_vec() {
            let assign =
                |body: &mut Body| body.create(Row::new(Opcode::Assign, Type::VOID, &[register.value(), operand]));
            match body.as_inst(operand) {
                None => at_start.entry(body.entry()).or_default().push(assign(body)),
                Some(call) if body.op(call).is_terminator() => {
                    for edge in body.out_edges(body.block_of(call)) {
                        if !is_assigned_along(body, operand, edge) {
                            continue;
                        }
                        at_start.entry(landing_block(body, edge)).or_default().push(assign(body));
                    }
                }
                Some(definition) => after.entry(definition).or_default().push(assign(body)),
            }
        }
        body[latest] = Row::new(Opcode::Read, body.ty(latest), &[register.value()]);
    }
    let mut waiting = Vec::new();
    rebuild_blocks(body, |body, block, inst| {
        if body.op(inst) != Opcode::Phi {
            let ahead = at_start.remove(&block).into_iter().flatten().chain(waiting.drain(..));
            ahead.for_each(|added| body.place(block, added));
        }
        body.place(block, inst);
        waiting.extend(after.remove(&inst).into_iter().flatten());
    });
}

/// The first phi without labels that a path from the entry reaches without passing a definition of any of its operands.
pub fn first_unassigned(body: &Body) -> Option<Inst> {
    let mut visited = vec![None; body.block_bound()];
    let is_unassigned = |&latest: &Inst| {
        let block = body.block_of(latest);
        let operands = body.operands(latest);
        if operands.iter().any(|&operand| body.op(operand).is_leaf()) || inputs_by_edge(body, latest).is_some() {
            return false;
        }
        let mut earlier = body.insts(block).iter().take_while(|&&inst| inst != latest);
        if earlier.any(|inst| operands.contains(&inst.value())) {
            return false;
        }
        let assigns = |edge: &Edge| {
            operands
                .iter()
                .any(|&operand| body.home(operand) == Some(edge.from) && is_assigned_along(body, operand, *edge))
        };
        let mut work = vec![block];
        while let Some(block) = work.pop() {
            if visited[block.index()].replace(latest) != Some(latest) {
                work.extend(body.preds(block).iter().filter(|edge| !assigns(edge)).map(|edge| edge.from));
            }
        }
        visited[body.entry().index()] == Some(latest)
    };
    body.all_insts().filter(|&inst| body.op(inst) == Opcode::Latest).find(is_unassigned)
}
