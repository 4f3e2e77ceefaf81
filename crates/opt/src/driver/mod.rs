//! Which passes run, in what order and on which threads.

mod pipeline;
mod requests;
mod run;

pub use pipeline::{PASSES, Pass, Pipeline, UnknownPass};
pub use requests::{ALIASES, BadList, Request, parse_requests, passes_named};
pub use run::{Error, Observer, Options, Timings, run};
