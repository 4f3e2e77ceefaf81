//! The data layout.
#[derive(Default)]
pub struct DataLayout {}
