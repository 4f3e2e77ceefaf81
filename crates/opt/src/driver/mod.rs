//! Which passes run, in what order and on which threads.

mod batch;
mod catalog;
mod error;
mod invariants;
mod options;
mod pipeline;
mod requests;
mod run;
mod steps;

pub use catalog::{PASSES, Pass};
pub use error::Error;
pub use options::{Observer, Options};
pub use pipeline::{Pipeline, UnknownPass};
pub use requests::{ALIASES, BadList, Request, parse_requests, passes_named};
pub use run::{Timings, run};
