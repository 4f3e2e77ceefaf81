//! Brings what older versions of LLVM wrote up to date, as LLVM 22 does when it reads.

mod attributes;
mod intrinsics;
mod metadata;

use phinery_ir::Module;

pub use attributes::OldAttr;
pub use intrinsics::declare_intrinsic;
pub use metadata::{attachment, dereferenced, record_kind};

/// The last step of reading, once every global and every body is there.
pub fn module(module: &mut Module) {
    module.read_flags();
    intrinsics::all(module);
}
