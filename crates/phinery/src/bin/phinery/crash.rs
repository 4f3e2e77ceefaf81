//! Reports a panic as a fault of phinery's own, with what its maintainers need.

use std::sync::OnceLock;

use phinery_ir::catch_panic;

use crate::failure::{Failure, Outcome};

/// Where in the source the first panic was. The pipeline turns one into an ordinary error, so only this tells them apart.
static ORIGIN: OnceLock<String> = OnceLock::new();

/// Runs a command. The panic hook stays quiet from here on, unless a backtrace is asked for.
pub fn guard<T>(command: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let show = std::panic::take_hook();
    let wants_backtrace = std::env::var("RUST_BACKTRACE").is_ok_and(|how| how != "0");
    std::panic::set_hook(Box::new(move |panic| {
        ORIGIN.get_or_init(|| panic.location().map_or_else(String::new, ToString::to_string));
        if wants_backtrace {
            show(panic);
        }
    }));
    let outcome = catch_panic(command).unwrap_or_else(|message| Err(Failure::new(message)));
    outcome.map_err(|failure| match ORIGIN.get() {
        Some(origin) => failure.into_internal(origin),
        None => failure,
    })
}

pub fn has_panicked() -> bool {
    ORIGIN.get().is_some()
}

#[test]
fn a_panic_while_writing_is_explained_and_leaves_the_output_alone() {
    let directory = tempfile::tempdir().unwrap();
    let module = phinery_text::parse(b"declare void @f()").unwrap();
    let path = directory.path().join("out.bc");
    std::fs::write(&path, "old").unwrap();
    let write_half = |out: &mut dyn std::io::Write| {
        out.write_all(b"new")?;
        module.while_busy("writing", module.find("f").unwrap(), || panic!("oops"))
    };
    let outcome = guard(|| crate::output::write(Some(&path), write_half));
    drop(std::panic::take_hook());

    let report = outcome.err().map(|failure| failure.to_string()).unwrap_or_default();
    for part in ["writing `@f`: oops", "internal error", "crash.rs:", "please report it"] {
        assert!(report.contains(part), "{report}");
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), "old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
