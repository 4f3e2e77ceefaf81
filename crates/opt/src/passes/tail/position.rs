//! Finds the calls after which a function does nothing but return their result.

use phinery_ir::{Block, Body, Context, Edge, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

/// How many jumps may lie between a call and the `ret`.
const MAX_JUMPS: usize = 3;
/// How many other instructions may in each block, and how many members a result may have that is put together anew.
const MAX_IDLE: usize = 16;

/// It makes no difference to the function's caller, unless its value is used.
fn is_idle(body: &Body, inst: Inst) -> bool {
    let row = &body[inst];
    row.intrinsic() == Intrinsic::LifetimeEnd || matches!(row.op, Opcode::ExtractValue | Opcode::InsertValue)
}

/// The call that `block` ends with, apart from idle instructions.
#[inline]
pub(super) fn last_call(body: &Body, block: Block) -> Option<Inst> {
    let (&end, rest) = body.insts(block).split_last()?;
    if !matches!(body.op(end), Opcode::Ret | Opcode::Jump) {
        return None;
    }
    rest.iter().rev().copied().find(|&inst| !is_idle(body, inst)).filter(|&call| body.op(call) == Opcode::Call)
}

/// Does the function return after the last call of a block, with nothing or with what that call gives?
pub(super) fn is_returned(cx: &Context, body: &Body, call: Inst) -> bool {
    let mut path = Path { body, edges: SmallVec::new() };
    let mut block = body.block_of(call);
    while body.op(body.terminator(block)) == Opcode::Jump && path.edges.len() < MAX_JUMPS {
        let next = body.succs(block)[0];
        let work = &body.insts(next)[body.phi_prefix(next)..body.insts(next).len() - 1];
        if work.len() > MAX_IDLE || !work.iter().all(|&inst| is_idle(body, inst)) {
            return false;
        }
        path.edges.push(Edge::new(block, 0));
        block = next;
    }
    let end = body.terminator(block);
    body.op(end) == Opcode::Ret && body.operands(end).first().is_none_or(|&result| path.is_result(cx, result, call))
}

/// The jumps from a call to the `ret`.
struct Path<'a> {
    body: &'a Body,
    edges: SmallVec<[Edge; MAX_JUMPS]>,
}

impl Path<'_> {
    /// What `value` is along the path.
    fn along(&self, mut value: Value) -> Value {
        for &edge in self.edges.iter().rev() {
            let is_joined =
                |&phi: &Inst| self.body.op(phi) == Opcode::Phi && self.body.block_of(phi) == self.body.target(edge);
            if let Some(phi) = self.body.as_inst(value).filter(is_joined) {
                value = self.body.incoming(phi, edge);
            }
        }
        value
    }

    /// Front ends take a small struct apart after the call, and put it together again to return it.
    fn is_result(&self, cx: &Context, value: Value, call: Inst) -> bool {
        let body = self.body;
        let mut value = self.along(value);
        if value == call.value() {
            return true;
        }
        let is_same_aggregate = body.ty(value) == body.ty(call) && body.ty(call).is_aggregate();
        let count = is_same_aggregate.then(|| cx.member_count(body.ty(call))).flatten();
        let Some(count) = count.filter(|&count| count <= MAX_IDLE as u64) else { return false };
        let mut missing = (1u32 << count) - 1;
        for _ in 0..count {
            let row = &body[value];
            let Some(index) = (row.op == Opcode::InsertValue).then(|| row.single_index()).flatten() else {
                return false;
            };
            let member = &body[self.along(row.second())];
            let is_same_member = member.op == Opcode::ExtractValue && member.single_index() == Some(index);
            if !is_same_member || self.along(member.first()) != call.value() {
                return false;
            }
            missing &= !(1 << index);
            value = self.along(row.first());
        }
        missing == 0
    }
}
