//! What a pass is handed: one function, its analyses, and what it may see of the others.

mod function;
mod level;
mod line;
mod remarks;
mod room;
mod schedule;
mod scratch;
mod summary;

pub(crate) use function::{Unit, Walked};
pub use level::Level;
pub(crate) use remarks::Remarks;
pub use remarks::{Remark, Topic};
pub(crate) use room::Room;
pub(crate) use schedule::{Done, Finished, Schedule};
pub(crate) use scratch::Scratch;
pub(crate) use summary::{Position, Summary};
