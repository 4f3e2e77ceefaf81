//! An SSA optimizer for LLVM IR, in pure Rust.
