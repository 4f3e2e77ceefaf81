//! Calls that allocate and free. LangRef lets an allocation go that nothing reads, as if it had succeeded.

use phinery_analysis::Program;
use phinery_ir::{AllocKind, Attr, Body, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

use crate::owners::refusal::{Refusal, require};

#[derive(Clone, Copy)]
pub struct Allocation<'a> {
    program: Program<'a>,
    call: Inst,
    family: &'a [u8],
}

/// When an allocation that is not made has to be taken to fail.
#[derive(Clone, Copy)]
pub enum Failure {
    Never,
    /// If this size is more than half the address space, which is more than any object may have.
    IfNegative(Value),
}

/// The family of allocator that a call belongs to, if it is of this kind.
fn family<'a>(program: Program<'a>, body: &Body, inst: Inst, kind: AllocKind) -> Option<&'a [u8]> {
    if !matches!(body.op(inst), Opcode::Call | Opcode::Invoke) || body[inst].intrinsic() != Intrinsic::None {
        return None;
    }
    let call = program.call(body, inst);
    let mut attrs = call.function_attrs().into_iter();
    let attrs = attrs.find(|attrs| attrs.has(Attr::AllocKind) && attrs.alloc_kind().contains(kind))?;
    attrs.string(b"alloc-family").filter(|_| !call.has(Attr::NoBuiltin) || call.has(Attr::Builtin))
}

/// The pointer to what a call frees, which must be its first argument.
#[inline]
pub(super) fn freed_by(program: Program<'_>, body: &Body, inst: Inst) -> Option<Value> {
    let pointer =
        *body.operands(inst).get(1).filter(|&&first| body.ty(inst).is_void() && body.ty(first).is_pointer())?;
    family(program, body, inst, AllocKind::FREE)?;
    program.call(body, inst).param_has(0, Attr::AllocPtr).then_some(pointer)
}

impl<'a> Allocation<'a> {
    pub fn of(program: Program<'a>, body: &Body, call: Inst) -> Option<Self> {
        if !body.ty(call).is_pointer() {
            return None;
        }
        Some(Self { program, call, family: family(program, body, call, AllocKind::ALLOC)? })
    }

    /// Does `inst` free this allocation, through `pointer`?
    pub fn is_freed_by(&self, body: &Body, inst: Inst, pointer: Value) -> bool {
        freed_by(self.program, body, inst) == Some(pointer)
            && family(self.program, body, inst, AllocKind::FREE) == Some(self.family)
    }

    pub fn is_zeroed(&self, body: &Body) -> bool {
        family(self.program, body, self.call, AllocKind::ZEROED).is_some()
    }

    /// May the call be there in order to throw? For a bad length of an array, C++ asks `new` for the largest size there is.
    pub fn may_report_bad_length(&self, body: &Body) -> bool {
        let is_largest = |&size: &Value| body.as_signed(size) == Some(-1);
        let may_be_largest = |size: &Value| {
            let is_choice = matches!(body.op(*size), Opcode::Select | Opcode::Phi);
            is_largest(size) || is_choice && body.operands_of(&body[*size]).iter().any(is_largest)
        };
        self.program.call(body, self.call).may_unwind()
            && body.call_args(self.program.cx(), self.call).iter().any(may_be_largest)
    }

    /// May a test for null be answered without the call? An allocator is free to succeed whenever it can, but C has it
    /// return null for an alignment that is no power of two, and for a size or a product that no object can have.
    pub fn may_predict(&self, body: &Body) -> Result<Failure, Refusal> {
        let call = self.program.call(body, self.call);
        let mut factors = SmallVec::<[Value; 2]>::new();
        for (index, &arg) in body.call_args(self.program.cx(), self.call).iter().enumerate() {
            if call.param_has(index, Attr::AllocAlign) {
                require(body.as_int(arg).is_some_and(u128::is_power_of_two), Refusal::MayFail)?;
            } else if body.ty(arg).is_int() && body.as_int(arg) != Some(1) {
                factors.push(arg);
            }
        }
        if let [size] = factors[..]
            && body.as_int(size).is_none()
            && body.ty(size).int_width() <= Some(u128::BITS)
        {
            return Ok(Failure::IfNegative(size));
        }
        let product = factors.iter().try_fold(1u128, |product, &factor| product.checked_mul(body.as_int(factor)?));
        let width = self.program.cx().index_type(body.ty(self.call)).int_width().unwrap_or(64);
        require(product.is_some_and(|size| size < 1 << (width.min(128) - 1)), Refusal::MayFail)?;
        Ok(Failure::Never)
    }
}
