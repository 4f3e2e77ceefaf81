//! Branch weights: one number for each successor of a terminator.

use phinery_ir::{Block, Body, Context, Edge, Inst, MdKind, Type};
use smallvec::SmallVec;

pub type Weights = SmallVec<[u64; 4]>;

/// What `llvm.expect` stands for, as in LLVM.
pub const LIKELY: u64 = 2000;
pub const UNLIKELY: u64 = 1;

pub fn get(cx: &Context, body: &Body, inst: Inst) -> Option<Weights> {
    let operands = cx.metadata.as_tuple(cx.metadata.attachment(body.attachments(inst), MdKind::PROF)?)?;
    if cx.metadata.as_string(operands.first()?.expand()?)? != b"branch_weights" {
        return None;
    }
    let numbers = operands.iter().filter_map(|operand| cx.int_in_metadata(operand.expand()?));
    Some(numbers.map(|weight| weight as u64).collect())
}

pub fn set(cx: &Context, body: &mut Body, inst: Inst, weights: Option<&[u64]>) {
    let attachments = match weights {
        Some(weights) => {
            // A weight has 32 bits, so all are scaled down alike until the largest fits.
            let excess = weights.iter().max().map_or(0, |most| u32::BITS.saturating_sub(most.leading_zeros()));
            let numbers =
                weights.iter().map(|weight| cx.metadata.constant(cx.int_const(Type::I32, (weight >> excess).into())));
            let node = cx.metadata.tuple(std::iter::once(cx.metadata.string(b"branch_weights")).chain(numbers));
            cx.metadata.with(body.attachments(inst), MdKind::PROF, node)
        }
        None => cx.metadata.without(body.attachments(inst), MdKind::PROF),
    };
    body.set_attachments(inst, attachments);
}

/// The weights of a block's successors.
pub fn of_block(cx: &Context, body: &Body, block: Block) -> Option<Weights> {
    get(cx, body, body.terminator(block)).filter(|weights| weights.len() == body.succs(block).len())
}

/// Is the edge taken less than once in a hundred times?
pub fn is_rare(cx: &Context, body: &Body, edge: Edge) -> bool {
    of_block(cx, body, edge.from).is_some_and(|weights| 100 * weights[edge.index as usize] < weights.iter().sum())
}

/// Exchanges the successors of a conditional branch, with their weights.
pub fn swap_branch(cx: &Context, body: &mut Body, block: Block) {
    if let Some(weights) = of_block(cx, body, block) {
        set(cx, body, body.terminator(block), Some(&[weights[1], weights[0]]));
    }
    body.swap_successors(block, 0, 1);
}

/// Removes the cases of a switch for which `remove` holds, and adds their weights to the default's.
pub fn remove_cases(cx: &Context, body: &mut Body, block: Block, mut remove: impl FnMut(&Body, Edge) -> bool) -> bool {
    let mut weights = None;
    let before = body.succs(block).len();
    for edge in body.out_edges(block).skip(1).rev() {
        if remove(body, edge) {
            if let Some(weights) = weights.get_or_insert_with(|| of_block(cx, body, block)) {
                let removed = weights.swap_remove(edge.index as usize);
                weights[0] += removed;
            }
            body.remove_case(edge);
        }
    }
    if let Some(weights) = weights {
        set(cx, body, body.terminator(block), weights.as_deref());
    }
    body.succs(block).len() != before
}
