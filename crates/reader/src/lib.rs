//! Internal to phinery: what the readers of text and of bitcode share.
//!
//! The two formats spell the same things. Metadata refers forwards ([`drafts`]), a phi names its predecessors ([`phis`]),
//! older versions wrote other forms ([`upgrade`]), and what was read must be verified ([`accept()`]).

mod accept;
mod data_layout;
pub mod drafts;
pub mod phis;
pub mod upgrade;

pub use accept::{Diagnostic, Loaded, accept, drop_outdated_debug_info};
pub use data_layout::set_data_layout;
