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

/// The fewest of `count` items that one parallel task should read. A reader gets faster as it learns, so each
/// thread should need few.
pub fn least_share(count: usize) -> usize {
    const TASKS_PER_THREAD: usize = 8;
    let threads = rayon::current_num_threads();
    let tasks = if threads == 1 { 1 } else { TASKS_PER_THREAD * threads };
    (count / tasks).max(1)
}
