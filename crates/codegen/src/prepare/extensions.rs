//! Drops the zero extensions of parameters whose arguments are all extended already.
//!
//! While a function is lowered nothing is known of a parameter, since some of its arguments are yet to come. Here each is
//! first assumed to have all the zeros that matter, and loses those that an argument lacks.

use super::Flow;
use crate::low::{Builder, Node, Op, Ty, Value, above};

/// The bits that extensions clear. Each group is known whole or not at all, so a parameter changes only a few times.
const GROUPS: [u64; 4] = [0xfe, 0xff00, 0xffff_0000, above(32)];

/// Chains of parameters settle in one round for each level of loops that they go back through.
const MAX_ROUNDS: usize = 8;

/// A header with more predecessors than this keeps its extension.
const MAX_PREDS: usize = 8;

fn whole_groups(zeros: u64) -> u64 {
    GROUPS.iter().filter(|&&group| group & !zeros == 0).sum()
}

pub fn drop_redundant_extensions(low: &mut Builder, flow: &Flow) {
    let is_extension =
        |node: &Node| node.op == Op::And && low[node.args[0]].op == Op::Param && low.constant(node.args[1]).is_some();
    let extensions: Vec<Value> =
        (0..low.nodes.len()).map(Value::from_index).filter(|&value| is_extension(&low[value])).collect();
    if extensions.is_empty() {
        return;
    }
    extend_before_loops(low, flow, &extensions);
    if !find_zeros(low, flow) {
        return;
    }
    let mut replacements = Vec::new();
    for value in extensions {
        let node = low[value];
        if low.are_zero(node.args[0], !low[node.args[1]].imm as u64) {
            replacements.resize(low.nodes.len(), Value::NONE);
            replacements[value.index()] = node.args[0];
        }
    }
    if replacements.is_empty() {
        return;
    }
    let replace = |operand: &mut Value| {
        if replacements[operand.index()] != Value::NONE {
            *operand = replacements[operand.index()];
        }
    };
    low.nodes.iter_mut().filter(|node| node.list().is_none()).flat_map(|node| &mut node.args).for_each(replace);
    low.lists.iter_mut().for_each(replace);
}

/// Where a loop widens its own 32-bit parameter, the value that enters is widened once instead.
fn extend_before_loops(low: &mut Builder, flow: &Flow, extensions: &[Value]) {
    for &extension in extensions {
        let [param, mask, ..] = low[extension].args;
        let Some(header) = low.homes[param.index()] else { continue };
        let Some(id) = flow.forest.innermost(header).filter(|&id| flow.forest.header(id) == header) else { continue };
        let is_inside = low.homes[extension.index()].is_some_and(|home| flow.forest.contains(id, home));
        if low[param].ty != Ty::I32
            || low.constant(mask) != Some(u32::MAX.into())
            || !is_inside
            || low[header].preds.len() > MAX_PREDS
        {
            continue;
        }
        let Some(position) = low[header].params.iter().position(|&each| each == param) else { continue };
        for pred in low[header].preds.clone().into_iter().filter(|&pred| !flow.forest.contains(id, pred)) {
            for edge in low[pred].succs.clone().into_iter().filter(|edge| edge.to == header) {
                let slot = edge.args.start as usize + position;
                let argument = low.lists[slot];
                if !low.are_zero(argument, above(32)) {
                    let origin = low.origins[extension.index()];
                    let extended = low.add_node(Node::new(Op::And, Ty::I32, &[argument, mask]), Some(pred), origin);
                    let nodes = &mut low[pred].nodes;
                    nodes.insert(nodes.len() - 1, extended);
                    low.lists[slot] = extended;
                }
            }
        }
    }
}

/// Returns whether the zeros of the parameters have settled. If not, nothing is claimed of them.
fn find_zeros(low: &mut Builder, flow: &Flow) -> bool {
    let crate::low::Function { blocks, zeros, lists, .. } = &mut low.function;
    let params = || blocks.iter().flat_map(|block| &block.params);
    params().for_each(|param| zeros[param.index()] = whole_groups(u64::MAX));
    for _ in 0..MAX_ROUNDS {
        let mut has_changed = false;
        for edge in flow.order.iter().flat_map(|block| &blocks[block.index()].succs) {
            for (param, argument) in blocks[edge.to.index()].params.iter().zip(&lists[edge.args.start as usize..]) {
                if zeros[param.index()] & !zeros[argument.index()] != 0 {
                    zeros[param.index()] &= whole_groups(zeros[argument.index()]);
                    has_changed = true;
                }
            }
        }
        if !has_changed {
            return true;
        }
    }
    params().for_each(|param| zeros[param.index()] = 0);
    false
}
