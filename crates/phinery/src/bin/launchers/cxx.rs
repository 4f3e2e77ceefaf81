//! `phinery c++` as one word. Cargo cannot give a program a name with `+` in it.

mod launch;

fn main() -> std::process::ExitCode {
    launch::phinery("c++", std::env::args_os().skip(1))
}
