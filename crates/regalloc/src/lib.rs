//! Internal to phinery: the register allocator and its checker. It knows no instruction set.
//!
//! The input is a function in SSA form with block parameters, reduced to its operands. The steps:
//!
//! 1. `liveness` finds where each value is live.
//! 2. `webs` joins values that are copies of one another into webs, the hottest copies first.
//! 3. `assign` gives the webs registers, the longest first. One that finds none evicts those that are used less densely,
//!    or is `split` into bundles that try again. Wherever no bundle has a register, the web is at *home*: in its stack
//!    slot, or recomputed.
//! 4. `resolve` adds the moves between a web's bundles, `stores` places the spills, and `parallel` orders them all.
//!    `hoist` moves those of a likely edge before its branch.
//!
//! `check` proves an allocation right by symbolic execution, and shares no code with these steps.

mod allocation;
mod assign;
mod bundle;
mod check;
mod function;
mod hoist;
mod liveness;
mod matrix;
mod min_cut;
mod parallel;
mod resolve;
mod slots;
mod split;
mod stores;
mod webs;

pub use allocation::{Allocation, Edit, Location};
pub use check::check;
pub use function::{Class, Constraint, Function, Home, Machine, OperandId, Role, Tie, Var};

/// An instruction needs more registers at once than there are.
#[derive(Debug)]
pub struct OutOfRegisters;

pub fn allocate(function: &Function, machine: &Machine) -> Result<Allocation, OutOfRegisters> {
    let ranges = liveness::live_ranges(function);
    let webs = webs::Webs::new(function, ranges);
    let assignment = assign::assign(function, machine, &webs)?;
    Ok(resolve::resolve(function, machine, &webs, assignment))
}
