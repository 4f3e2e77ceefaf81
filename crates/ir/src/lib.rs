//! Internal to phinery.
