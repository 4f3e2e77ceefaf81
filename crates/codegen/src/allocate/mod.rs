//! The third stage: tells the allocator about the function, and rewrites the function with its answer.

mod describe;
mod frameless;
mod peephole;
mod rewrite;

use phinery_regalloc::{self as regalloc, Machine};
use phinery_x86::{Reg, RegSet};

use crate::machine::{FramePlan, Function};
use crate::settings::Settings;
use frameless::{entering_frequency, frameless_blocks};

/// The caller-saved ones come first. Among equals, those that need no REX prefix lead, and those that lengthen an address
/// are last.
#[rustfmt::skip]
const GENERAL_ORDER: [Reg; 16] = [
    Reg::RAX, Reg::RCX, Reg::RDX, Reg::RSI, Reg::RDI, Reg::R8, Reg::R9, Reg::R10, Reg::R11,
    Reg::RBX, Reg::R14, Reg::R15, Reg::RBP, Reg::R12, Reg::R13, Reg::RSP,
];
const VECTOR_ORDER: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// What a push and its pop cost beside a spill, which is several times as long.
const SAVE_COST: f32 = 2.0;

pub fn allocate(function: &mut Function, settings: &Settings<'_>) -> Result<FramePlan, String> {
    let plan = FramePlan::new(function, settings)?;
    let preserved = settings.preserved(function.low.frame.result_registers);
    let frameless = if plan.may_wrap && plan.has_calls { frameless_blocks(function) } else { None };
    let prologue_frequency = frameless.as_ref().map_or(1.0, |frameless| entering_frequency(function, frameless));
    let machine = Machine {
        allocatable: RegSet::ALL.without(plan.reserved).0,
        callee_saved: preserved.0,
        save_cost: SAVE_COST * prologue_frequency,
        order: [GENERAL_ORDER.map(Reg::number), VECTOR_ORDER],
    };
    // A convention that preserves nearly everything leaves too little without its callee-saved registers.
    let forbidden = if preserved.contains(Reg::RDI) { RegSet::EMPTY } else { preserved };
    let description = describe::describe(function, |block| {
        if frameless.as_ref().is_some_and(|all| all[block]) { forbidden } else { RegSet::EMPTY }
    });
    let allocation =
        regalloc::allocate(&description, &machine).map_err(|_| "assembly that needs more registers than there are")?;
    if settings.unit.options.verifies
        && let Err(fault) = regalloc::check(&description, &machine, &allocation)
    {
        panic!("the allocation is wrong: {fault}");
    }
    rewrite::rewrite(function, &description, allocation, settings);
    function.blocks.iter_mut().for_each(peephole::shorten);
    Ok(plan)
}
