//! Small edits that several passes make, and those that take a permit.

use phinery_analysis::graph::Order;
use phinery_ir::{Align, Block, Body, Context, Edge, EntityRef, Inst, Opcode, Row, StackSlot, Type, Value};
use smallvec::SmallVec;

use crate::owners::memory::{LoadPermit, RemovalPermit};
use crate::owners::metadata;

/// Does the block do nothing before `unreachable`?
pub fn is_unreachable(body: &Body, block: Block) -> bool {
    body.op(body.leader(block)) == Opcode::Unreachable
}

#[inline]
pub fn remove_write(body: &mut Body, permit: RemovalPermit) {
    body.remove(permit.write());
}

/// Moves the instruction at `position` in `block` to the end of `to`.
pub fn move_to_end(body: &mut Body, block: Block, position: usize, to: Block) -> Inst {
    let inst = body.unplace(block, position);
    body.place_before_terminator(to, inst);
    inst
}

/// The same for a load.
pub fn move_load_to_end(cx: &Context, body: &mut Body, permit: &LoadPermit, block: Block, position: usize, to: Block) {
    let load = move_to_end(body, block, position, to);
    body.set_attachments(load, permit.attachments());
    if permit.is_speculative() {
        metadata::prepare_to_speculate(cx, body, load);
    }
}

/// Puts `inst` as early in `block` as it may stand: after the phis, and after the pad if there is one.
pub fn place_at_start(body: &mut Body, block: Block, inst: Inst) {
    let position = body.phi_prefix(block) + usize::from(body.op(body.leader(block)).is_pad());
    body.place_at(block, position, &[inst]);
}

/// A stack slot for one `ty`, which is in no block yet.
pub fn create_slot(cx: &Context, body: &mut Body, ty: Type, align: Align) -> Inst {
    let one = body.int(Type::I32, 1);
    let pointer = Type::pointer(cx.layout.alloca_address_space());
    body.create(Row::alloca(pointer, ty, one, StackSlot::aligned(align)))
}

pub fn invoke_to_call(cx: &Context, body: &mut Body, block: Block) {
    let call = body.terminator(block);
    body.remove_edge(Edge::new(block, 1));
    body[call].op = Opcode::Call;
    metadata::drop_call_weights(cx, body, call);
    let jump = body.append(block, Row::new(Opcode::Jump, Type::VOID, &[]));
    body.set_location(jump, body.location(call));
}

/// Leads edges with one target through a new block.
pub fn funnel(body: &mut Body, edges: &[Edge]) -> Block {
    if let [only] = *edges {
        return body.split_edge(only);
    }
    let target = body.target(edges[0]);
    let funnel = body.add_block();
    let types: SmallVec<[Type; 8]> = body.phis(target).map(|phi| body.ty(phi)).collect();
    let passed: SmallVec<[Value; 8]> =
        types.into_iter().map(|ty| body.append(funnel, Row::new(Opcode::Phi, ty, &[])).value()).collect();
    for &edge in edges {
        body.redirect(edge, funnel, &body.edge_args(edge));
    }
    body.append_jump(funnel, target, &passed);
    funnel
}

/// Leads the edges that enter each cycle of a depth-first search through one block that only jumps, where they allow.
pub fn add_preheaders(body: &mut Body, order: &Order<Block>) {
    let mut is_earlier = vec![false; body.block_bound()];
    for &block in order.postorder.iter().rev() {
        if order.is_header[block.index()] {
            let entries: SmallVec<[Edge; 4]> =
                body.preds(block).iter().copied().filter(|edge| is_earlier[edge.from.index()]).collect();
            let has_preheader = matches!(entries[..], [only] if body.op(body.terminator(only.from)) == Opcode::Jump);
            if !has_preheader && entries.iter().all(|&edge| body.can_split(edge)) {
                funnel(body, &entries);
            }
        }
        is_earlier[block.index()] = true;
    }
}

/// Makes the jump that ends `block` a branch: to where it led if `condition` holds, and else to a copy of that block.
pub fn branch_to_copy(body: &mut Body, block: Block, condition: Value, copy: Block) {
    let args = body.edge_args(Edge::new(block, 0));
    branch_to(body, block, condition, copy, &args);
}

/// Makes the jump that ends `block` a branch: to where it led if `condition` holds, and else to `other`.
pub fn branch_to(body: &mut Body, block: Block, condition: Value, other: Block, args: &[Value]) {
    let jump = body.terminator(block);
    body[jump] = Row::new(Opcode::Branch, Type::VOID, &[condition]);
    body.add_edge(block, other, args);
}

/// Makes a branch take `edge`. The other edge stays until the control flow is cleaned.
pub fn settle_branch(body: &mut Body, edge: Edge) {
    let truth = body.bool(edge.index == 0);
    body.operands_mut(body.terminator(edge.from))[0] = truth;
}
