//! Which passes run, in what order and on which threads.

mod catalog;
mod invariants;
mod pipeline;
mod requests;
mod run;
mod steps;

pub use catalog::{PASSES, Pass};
pub use pipeline::{Pipeline, UnknownPass};
pub use requests::{ALIASES, BadList, Request, parse_requests, passes_named};
pub use run::{Error, Observer, Options, Timings, run};
