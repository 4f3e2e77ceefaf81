//! Clang's `llvm-ar`. CMake takes `phinery-` for the prefix of a toolchain, and looks for this name to make an archive for LTO.

mod launch;

fn main() -> std::process::ExitCode {
    launch::phinery("llvm-ar", std::env::args_os().skip(1))
}
