//! The values that are used after a loop, for when the vector loop has run its last iteration.

use phinery_analysis::{Dominators, SparseUsers};
use phinery_ir::{Block, Body, Inst, Opcode};
use phinery_scev::Expr;

use super::candidate::Candidate;
use super::exits::End;
use super::flatten::Flattener;
use crate::passes::loops::Start;
use crate::passes::vector::lanes::{Id, Sources};

#[derive(Clone, Copy)]
pub enum Output {
    Number(Expr),
    Pointer(Start),
    /// What this variable would be in a next iteration.
    Variable(usize),
    LastLane(Id),
}

impl Output {
    pub fn node_mut(&mut self) -> Option<&mut Id> {
        if let Self::LastLane(id) = self { Some(id) } else { None }
    }
}

/// `None` if only the scalar loop can give one of them. The lanes of the `partial` variables are of no use.
pub fn outputs(
    flattener: &mut Flattener<'_, '_, '_>,
    dominators: &Dominators,
    users: &SparseUsers,
    end: End,
    partial: Sources,
) -> Option<Vec<(Inst, Output)>> {
    let body = flattener.body;
    let candidate = flattener.candidate;
    let is_used = |&inst: &Inst| users.of(inst).any(|user| may_follow(body, dominators, candidate, end, inst, user));
    let used = candidate.shape.insts(body).filter(is_used);
    used.map(|inst| Some((inst, output(flattener, end, partial, inst)?))).collect()
}

fn output(flattener: &mut Flattener<'_, '_, '_>, end: End, partial: Sources, inst: Inst) -> Option<Output> {
    let body = flattener.body;
    let candidate = flattener.candidate;
    if let Some(number) = flattener.carried.iter().position(|&phi| body.incoming(phi, candidate.back) == inst.value()) {
        return Some(Output::Variable(number));
    }
    let evolution = &mut *flattener.evolution;
    let last = evolution.exprs.offset(end.trips, -1);
    let closed =
        evolution.of(inst.value()).and_then(|expr| evolution.exprs.at_iteration(expr, candidate.shape.id, last));
    match closed.filter(|&expr| evolution.exprs.cost(expr).is_some()) {
        Some(address) if body.ty(inst).is_pointer() => {
            Start::of(evolution, &candidate.shape, inst.value(), address).map(Output::Pointer)
        }
        Some(number) => Some(Output::Number(number)),
        None => flattener
            .node(inst.value())
            .ok()
            .filter(|&id| !flattener.graph[id].sources.meet(partial))
            .map(Output::LastLane),
    }
}

/// May `user` read what `inst` was when the loop was left by its end?
fn may_follow(body: &Body, dominators: &Dominators, candidate: &Candidate, end: End, inst: Inst, user: Inst) -> bool {
    let is_after_other_exit = |block: Block| {
        candidate.exits(body).filter(|&edge| edge != end.edge).any(|edge| {
            body.only_pred(body.target(edge)).is_some() && dominators.block_dominates(body, body.target(edge), block)
        })
    };
    let follows = |block: Block| !candidate.contains(block) && !is_after_other_exit(block);
    let home = body.block_of(user);
    if body.op(user) != Opcode::Phi {
        return follows(home);
    }
    let mut inputs = body.preds(home).iter().filter(|&&edge| body.incoming(user, edge) == inst.value());
    inputs.any(|&edge| edge == end.edge || follows(edge.from))
}
