//! Internal to phinery: the passes and the pipeline.

mod attributes;
mod cfg;
mod constants;
mod driver;
mod float;
mod hints;
mod inline;
mod library;
mod loops;
mod memory;
mod module;
mod pipeline;
mod remarks;
mod requests;
mod schedule;
mod simplify;
mod sink;
mod slots;
mod sweep;
mod tail;
mod thread;
mod tools;
mod unit;

pub use driver::{Error, Observer, Options, Timings, run};
pub use pipeline::{Level, PASSES, Pass, Pipeline, UnknownPass};
pub use remarks::{Remark, Topic};
pub use requests::{ALIASES, BadList, Request, parse_requests, passes_named};
pub use simplify::{ValueFacts, value_facts};
