//! Drops the nodes that no effect needs, and counts the uses of the rest.
//!
//! A parameter needs its arguments only once something needs it, so a cycle of parameters that only feed each other goes too.

use crate::low::{Function, Mobility, Value};

/// Returns, by value, how many operands and arguments still name it. A parameter that is dead loses its arguments.
pub fn drop_dead_nodes(function: &mut Function) -> Vec<u32> {
    let uses = count_uses(function);
    let Function { blocks, lists, nodes, .. } = function;
    for edge in blocks.iter().flat_map(|block| &block.succs) {
        for (param, argument) in blocks[edge.to.index()].params.iter().zip(&mut lists[edge.args.start as usize..]) {
            if uses[param.index()] == 0 {
                *argument = Value::NONE;
            }
        }
    }
    for block in blocks {
        block.nodes.retain(|value| uses[value.index()] > 0 || nodes[value.index()].mobility() == Mobility::Pinned);
    }
    uses
}

fn count_uses(function: &Function) -> Vec<u32> {
    let mut uses = vec![0_u32; function.nodes.len()];
    // For each parameter, a list of its arguments: the place in `passed` of the last, which names the one before it.
    let mut last_passed = vec![u32::MAX; function.nodes.len()];
    let mut passed: Vec<(Value, u32)> = Vec::new();
    for edge in function.blocks.iter().flat_map(|block| &block.succs) {
        for (param, &argument) in function[edge.to].params.iter().zip(function.list(&edge.args)) {
            passed.push((argument, std::mem::replace(&mut last_passed[param.index()], passed.len() as u32)));
        }
    }
    let mut pending: Vec<Value> = Vec::with_capacity(64);
    for root in
        (0..function.nodes.len()).map(Value::from_index).filter(|&value| function[value].mobility() == Mobility::Pinned)
    {
        pending.push(root);
        while let Some(user) = pending.pop() {
            let mut note = |operand: Value| {
                uses[operand.index()] += 1;
                if uses[operand.index()] == 1
                    && matches!(function[operand].mobility(), Mobility::Free | Mobility::Removable)
                {
                    pending.push(operand);
                }
            };
            function.operands(user).iter().copied().for_each(&mut note);
            let mut next = last_passed[user.index()];
            while let Some(&(argument, earlier)) = passed.get(next as usize) {
                note(argument);
                next = earlier;
            }
        }
    }
    uses
}
