//! When `null` may stand for a pointer whose address is known to be zero.
//!
//! Equal pointers need not have the same provenance. A pointer can be moved to address zero and back, and still
//! point into its object afterwards. `null` points into none, however far it is moved.

use phinery_analysis::Program;
use phinery_ir::{Attr, Body, Flags, Opcode, Use, Value};

use crate::owners::refusal::{Refusal, require};

/// May `null` stand for what this operation gives in all its uses?
pub fn may_become_null(op: Opcode) -> Result<(), Refusal> {
    // The integer zero makes `null` when it is a constant, so it may here too.
    require(op == Opcode::IntToPtr, Refusal::LosesProvenance)
}

/// May `null` stand for the pointer in this one use?
pub fn may_use_null(program: Program<'_>, body: &Body, at: Use, pointer: Value) -> Result<(), Refusal> {
    let user = &body[at.user];
    let only_needs_address = match user.op {
        Opcode::ICmp | Opcode::PtrToAddr => true,
        // No object lies at zero, so a step within one gives poison there, and an access is undefined.
        Opcode::Gep => user.flags.contains(Flags::INBOUNDS),
        op => at.index == 0 && (op.is_access() || op.is_call()),
    };
    // An allocator that fails returns `null` itself.
    let is_allocation = || {
        body.as_inst(pointer)
            .is_some_and(|call| body.op(call).is_call() && program.call(body, call).returns(Attr::NoAlias))
    };
    require(only_needs_address || is_allocation(), Refusal::LosesProvenance)
}
