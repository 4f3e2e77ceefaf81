//! Finds the calls after which a function only computes what it returns.

use phinery_ir::{Block, Body, Context, Edge, Inst, Intrinsic, Opcode, Value, low_bits};
use smallvec::SmallVec;

/// How many jumps may lie between a call and the `ret`.
const MAX_JUMPS: usize = 3;
/// How many other instructions may in each block, and how many members a result may have that is put together anew.
const MAX_IDLE: usize = 24;
/// How many operations are looked through to show that a number is put together from its own bits.
const MAX_REJOINING: u32 = 64;

/// It makes no difference to the function's caller, unless its value is used.
fn is_idle(body: &Body, inst: Inst) -> bool {
    body.op(inst).is_pure() || body[inst].intrinsic() == Intrinsic::LifetimeEnd
}

/// The call that `block` ends with, apart from idle instructions.
#[inline]
pub(super) fn last_call(body: &Body, block: Block) -> Option<Inst> {
    let (&end, rest) = body.insts(block).split_last()?;
    if !matches!(body.op(end), Opcode::Ret | Opcode::Jump) {
        return None;
    }
    let last = rest.iter().rev().take(MAX_IDLE).copied().find(|&inst| !is_idle(body, inst))?;
    (body.op(last) == Opcode::Call).then_some(last)
}

/// The jumps from the last call of a block to a `ret`, with nothing but idle instructions on the way.
pub(super) struct Path<'a> {
    body: &'a Body,
    call: Inst,
    edges: SmallVec<[Edge; MAX_JUMPS]>,
    ret: Inst,
}

/// The bits of a number, all moved by the same distance. The others are zero.
#[derive(Clone, Copy, PartialEq)]
struct Bits {
    /// Where they are now.
    mask: u128,
    shift: i32,
}

impl<'a> Path<'a> {
    pub fn from(body: &'a Body, call: Inst) -> Option<Self> {
        let mut edges = SmallVec::new();
        let mut block = body.block_of(call);
        while body.op(body.terminator(block)) == Opcode::Jump && edges.len() < MAX_JUMPS {
            let next = body.succs(block)[0];
            let work = &body.insts(next)[body.phi_prefix(next)..body.insts(next).len() - 1];
            if work.len() > MAX_IDLE || !work.iter().all(|&inst| is_idle(body, inst)) {
                return None;
            }
            edges.push(Edge::new(block, 0));
            block = next;
        }
        let ret = body.terminator(block);
        (body.op(ret) == Opcode::Ret).then_some(Self { body, call, edges, ret })
    }

    /// What the function returns along the path.
    pub fn result(&self) -> Option<Value> {
        self.body.operands(self.ret).first().map(|&result| self.along(result))
    }

    /// Does the function return nothing, or the call's result as it is?
    pub fn returns_call(&self) -> bool {
        self.result().is_none_or(|result| result == self.call.value())
    }

    /// Front ends take a small struct apart after the call, and put it together again to return it. Does the function
    /// return the call's result so, apart from freezing it?
    pub fn rejoins_call(&self, cx: &Context) -> bool {
        let body = self.body;
        let Some(mut value) = self.result().filter(|&result| body.ty(result) == body.ty(self.call)) else {
            return false;
        };
        let is_call = |value: Value| value == self.call.value();
        if !body.ty(value).is_aggregate() {
            return self.is_rejoined(value, &is_call);
        }
        let Some(count) = cx.member_count(body.ty(value)).filter(|&count| count <= MAX_IDLE as u64) else {
            return false;
        };
        let mut missing = (1u32 << count) - 1;
        for _ in 0..count {
            let row = &body[value];
            let Some(index) = (row.op == Opcode::InsertValue).then(|| row.single_index()).flatten() else {
                return false;
            };
            let is_member = |member: Value| {
                let row = &body[member];
                row.op == Opcode::ExtractValue && row.single_index() == Some(index) && is_call(self.along(row.first()))
            };
            if !self.is_rejoined(row.second(), &is_member) {
                return false;
            }
            missing &= !(1 << index);
            value = self.along(row.first());
        }
        missing == 0
    }

    /// What `value` is along the path.
    fn along(&self, mut value: Value) -> Value {
        let body = self.body;
        for &edge in self.edges.iter().rev() {
            let is_joined = |&phi: &Inst| body.op(phi) == Opcode::Phi && body.block_of(phi) == body.target(edge);
            if let Some(phi) = body.as_inst(value).filter(is_joined) {
                value = body.incoming(phi, edge);
            }
        }
        value
    }

    /// Is `value` the source, which has its type, or all the source's bits in their places?
    fn is_rejoined(&self, value: Value, is_source: &dyn Fn(Value) -> bool) -> bool {
        let whole = self
            .body
            .ty(value)
            .int_width()
            .filter(|&width| width <= 128)
            .map(|width| Bits { mask: low_bits(width), shift: 0 });
        is_source(self.along(value)) || whole.is_some() && self.bits(value, is_source, &mut { MAX_REJOINING }) == whole
    }

    fn bits(&self, value: Value, is_source: &dyn Fn(Value) -> bool, steps: &mut u32) -> Option<Bits> {
        *steps = steps.checked_sub(1)?;
        let value = self.along(value);
        let row = &self.body[value];
        let all = low_bits(row.ty.int_width().filter(|&width| width <= 128)?);
        if is_source(value) {
            return Some(Bits { mask: all, shift: 0 });
        }
        if !matches!(row.op, Opcode::Freeze | Opcode::Trunc | Opcode::ZExt | Opcode::Shl | Opcode::LShr | Opcode::Or) {
            return None;
        }
        let Bits { mask, shift } = self.bits(row.first(), is_source, steps)?;
        let distance =
            || self.body.as_int(row.second()).filter(|&distance| distance < 128).map(|distance| distance as i32);
        Some(match row.op {
            Opcode::Shl => Bits { mask: mask << distance()? & all, shift: shift + distance()? },
            Opcode::LShr => Bits { mask: mask >> distance()?, shift: shift - distance()? },
            Opcode::Or => {
                let other = self.bits(row.second(), is_source, steps).filter(|other| other.shift == shift)?;
                Bits { mask: mask | other.mask, shift }
            }
            _ => Bits { mask: mask & all, shift },
        })
    }
}
