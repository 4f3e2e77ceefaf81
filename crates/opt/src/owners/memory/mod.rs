//! The Memory owner: may a load or a store be added here, may this store go, may this access use that address?
//!
//! Three rules of the language reference lie behind most answers:
//! - An access is defined only while its object is alive.
//! - A store also sets the type of its memory. So type tags show that a load does not see an earlier store, and never
//!   that a store may move or go.
//! - Other code sees memory when control leaves the function, which it may do at anything that need not go on.

mod accesses;
mod allocations;
mod constant_copies;
mod copies;
mod dead_writes;
mod fills;
mod in_loops;
mod in_place;
mod lanes;
mod lifetimes;
mod permits;
mod sharing;

pub use accesses::{Memory, Witness, constant_at};
pub use allocations::{Allocation, Failure};
pub use constant_copies::ConstantPermit;
pub use copies::{CopyMemory, FixedCopy, Origin};
pub use dead_writes::{Write, Writes};
pub use in_loops::{LoopMemory, Promotion};
pub use in_place::InPlacePermit;
pub use lanes::MAX_SPREAD;
pub use lifetimes::Point;
pub use permits::{LoadPermit, Location, RemovalPermit, StorePermit};
pub use sharing::SharingPermit;
