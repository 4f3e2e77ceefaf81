//! The owner of debug records: what they become when code goes.
//!
//! A record stays in force until the next one about its variable. So a record that is dropped leaves an older value on
//! show, and each must be salvaged, or else become *unknown*. Nothing here may influence which instructions a function
//! has.

mod bypass;
mod locations;
mod operations;
mod salvage;
mod slots;
mod stale_memory;
mod unknown;

pub use bypass::{bypass, bypass_ahead, cross, pass_on, remove_bypassed, remove_unreached, repeat, replay};
pub use locations::blur_location;
pub use salvage::{follow_phis, forget_unavailable, salvage};
pub use slots::{Declaration, assignment, piece_declaration, take_declarations};
pub use stale_memory::{Residents, StaleMemory};
