//! The Values owner: may one value stand for another, and does a type hold any bits?

mod bits;
mod poison;
mod provenance;

pub use bits::{can_reinterpret, holds_any_bits, may_read_as, reinterpret_steps};
pub use poison::{is_defined, is_defined_unless};
pub use provenance::{may_become_null, may_use_null};
