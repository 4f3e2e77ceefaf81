//! The loop passes. Each plans with the analyses, and only then edits the control flow, from plain data.

mod audit;
mod checks;
mod closed_forms;
mod copying;
mod counters;
mod exit_tests;
mod expansion;
mod final_values;
mod hinted_unroll;
mod hoist;
mod idioms;
mod induction;
mod last_iteration;
mod overlap;
mod partial_unroll;
mod promote;
mod rotate;
mod steps;
mod trip_counts;
mod unroll;
mod unswitch;
mod version;
mod widen;

pub(crate) use audit::check_trip_counts;
pub(crate) use closed_forms::replace_loops;
pub(crate) use counters::simplify_counters;
pub(crate) use expansion::{Site, Start};
pub(crate) use hinted_unroll::unroll_hinted;
pub(crate) use hoist::hoist;
pub(crate) use idioms::extraction::extract_fills;
pub(crate) use partial_unroll::unroll_partly;
pub(crate) use rotate::rotate;
pub(crate) use steps::simplify_steps;
pub(crate) use unroll::unroll;
pub(crate) use unswitch::unswitch;
pub(crate) use version::version_loops;
