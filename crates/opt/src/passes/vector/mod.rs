//! The vectorizer. `loops` makes lanes of iterations, and `packs` of like instructions in straight code.
//!
//! Both describe their work as a graph of operations on lanes, and `lanes` narrows, prices and emits that graph. No
//! instruction is made until a whole plan is known to be legal and to pay.

mod lanes;
mod loops;
mod packs;

pub(crate) use loops::vectorize_loops;
pub(crate) use packs::pack_lanes;
