//! Internal to phinery: the passes and the pipeline.
//!
//! The folders are layers, and each imports only from those before it: `owners`, `tools`, `unit`, `passes`, `driver`.

mod driver;
mod owners;
mod passes;
mod tools;
mod unit;

pub use driver::{
    ALIASES, BadList, Error, Observer, Options, PASSES, Pass, Pipeline, Request, Timings, UnknownPass, parse_requests,
    passes_named, run,
};
pub use passes::simplify::{ValueFacts, value_facts};
pub use unit::{Level, Remark, Topic};
