//! Internal to phinery: types, constants, attributes, metadata, functions, and the edits on them.

mod attribute;
mod body;
mod call;
mod constant;
mod context;
mod float;
mod global;
mod intern;
mod intrinsic;
mod layout;
mod metadata;
mod modifier;
mod module;
mod opcode;
mod row;
mod signature;
mod strip;
mod types;

pub use attribute::*;
pub use body::*;
pub use call::*;
pub use constant::*;
pub use context::*;
pub use cranelift_entity::EntityRef;
pub use float::*;
pub use global::*;
pub use intern::*;
pub use intrinsic::*;
pub use layout::*;
pub use metadata::*;
pub use modifier::*;
pub use module::*;
pub use opcode::*;
pub use row::*;
pub use signature::*;
pub use types::*;
