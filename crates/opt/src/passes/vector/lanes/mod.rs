//! What both vectorizers share: a graph of operations on lanes, and its improvement, its price and its code.

mod builder;
mod cost;
mod graph;
mod idioms;
mod narrow;
mod operation;

pub(super) use builder::Builder;
pub(super) use cost::{node_cost, scalar_cost};
pub(super) use graph::{Graph, Id, Kind, Sources};
pub(super) use narrow::Narrower;
pub(super) use operation::{Operation, Scalar};
