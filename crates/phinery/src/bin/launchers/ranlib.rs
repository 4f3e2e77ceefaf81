//! Clang's `llvm-ranlib`. CMake takes `phinery-` for the prefix of a toolchain, and looks for this name to make an archive for LTO.

mod launch;

fn main() -> std::process::ExitCode {
    launch::phinery("llvm-ranlib", std::env::args_os().skip(1))
}
