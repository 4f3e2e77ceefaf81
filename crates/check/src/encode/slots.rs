//! Stack slots. One whose address is only ever accessed through is private: no call and no caller can see it.

use phinery_analysis::Dominators;
use phinery_ir::{Body, Inst, Intrinsic, Opcode, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Encoder;
use crate::Unsupported;
use crate::memory::Change;
use crate::smt::Terms;

/// A larger stack slot may not fit the stack.
const SURE_TO_FIT: u128 = 1 << 24;

/// How the function uses its stack slots.
pub struct Slots {
    /// Those whose address is used for more than plain accesses.
    shared: FxHashSet<Value>,
    /// Those whose lifetimes are marked.
    marked: FxHashSet<Value>,
}

impl Slots {
    pub fn of(body: &Body) -> Self {
        let mut bases: FxHashMap<Value, Value> = FxHashMap::default();
        let mut slots = Slots { shared: FxHashSet::default(), marked: FxHashSet::default() };
        let dominators = Dominators::new(body);
        for &inst in dominators.rpo(body).iter().flat_map(|&block| body.insts(block)) {
            let row = &body[inst];
            if row.op == Opcode::Alloca {
                bases.insert(inst.value(), inst.value());
            }
            for (index, &operand) in body.operands(inst).iter().enumerate().filter(|_| !row.op.is_gone()) {
                let operand = body.resolve(operand);
                // A phi may come before the address that it takes, so what that is based on is sought here.
                let Some(base) = bases.get(&operand).copied().or_else(|| late_base(body, operand)) else { continue };
                if row.op == Opcode::Gep && index == 0 {
                    bases.insert(inst.value(), base);
                } else if row.intrinsic() == Intrinsic::LifetimeStart {
                    slots.marked.insert(base);
                } else if !is_only_accessed(body, inst, index) {
                    slots.shared.insert(base);
                }
            }
        }
        slots
    }
}

/// Does `inst` do no more than access memory through its operand at `index`? The source of a copy does not count.
fn is_only_accessed(body: &Body, inst: Inst, index: usize) -> bool {
    const ADDRESS: usize = 0;
    const DESTINATION: usize = 1;
    const IS_VOLATILE: usize = 4;
    let row = &body[inst];
    match (row.op, row.intrinsic()) {
        (Opcode::Load | Opcode::Store, _) => index == ADDRESS && row.is_plain_access(),
        (_, Intrinsic::LifetimeEnd) => true,
        (_, Intrinsic::Memset | Intrinsic::Memcpy | Intrinsic::Memmove) => {
            let is_volatile = body.operands(inst).get(IS_VOLATILE).and_then(|&flag| body.as_int(flag));
            index == DESTINATION && is_volatile == Some(0)
        }
        _ => false,
    }
}

/// The slot that `value` is an offset from.
fn late_base(body: &Body, value: Value) -> Option<Value> {
    let step = |&value: &Value| {
        body.as_inst(value).filter(|&inst| body.op(inst) == Opcode::Gep).map(|gep| body.resolve(body.operands(gep)[0]))
    };
    let base = std::iter::successors(Some(value), step).take(body.value_bound()).last();
    base.filter(|&base| body.op(base) == Opcode::Alloca)
}

impl Encoder<'_, '_> {
    pub(super) fn alloca(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        let stride =
            t.constant(ADDRESS_WIDTH, self.cx.alloc_size(row.element_type()).ok_or("a scalable `alloca`")?.into());
        let count = self.well_defined(row.first(), "the size of an `alloca` is poison or `undef`")?;
        let count = t.resize(count, ADDRESS_WIDTH, false);
        let size = t.mul(count, stride);
        let memory = &self.out.memory;
        let is_huge = t.either(t.ult(t.like(size, SURE_TO_FIT), size), t.ult(t.like(count, SURE_TO_FIT), count));
        memory.doubt(is_huge, "whether a huge `alloca` fits the stack");

        // A shared slot is taken to be the other function's slot of the same size.
        let by_size = format!("{:?}", t.value(size));
        let is_shared = self.slots.shared.contains(&inst.value());
        let at = memory.allocate(is_shared.then_some(by_size.as_bytes()), size, row.stack_slot().align.log2(), false);
        if self.slots.marked.contains(&inst.value()) {
            self.out.may_reuse_addresses |= self.slots.marked.intersection(&self.slots.shared).count() > 1;
        } else {
            memory.record(Change::Start { block: at.block, is_zeroed: false });
        }
        Ok(vec![Lane::defined(t, at.pointer(t, []))])
    }
}
