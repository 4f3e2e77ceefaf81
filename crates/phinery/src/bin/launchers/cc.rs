//! `phinery cc` as one word.

mod launch;

fn main() -> std::process::ExitCode {
    launch::phinery("cc", std::env::args_os().skip(1))
}
