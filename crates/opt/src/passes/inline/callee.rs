//! A function that may be inlined.

use std::sync::Arc;

use phinery_ir::Body;

use crate::unit::{Done, Summary};

/// A finished function, held for as long as it is looked at.
pub(super) struct Callee<'a> {
    pub done: &'a Done,
    pub body: Arc<Body>,
    pub summary: &'a Summary,
}
