//! Arm's Scalable Matrix Extension, whose state the code generator switches around calls and in prologues.
//!
//! Inlining removes both places, so it keeps the meaning only where there was nothing to switch.

use phinery_ir::Attrs;

/// What happens between the caller's body and the callee's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    /// The mode is switched, or the caller's storage is saved. Code that cannot tell does not need that.
    OfMode,
    /// The callee turns on storage of its own, which the functions that it calls may count on.
    NewState,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Normal,
    Streaming,
    /// Whichever its caller is in.
    Either,
}

fn has(attrs: &Attrs, key: &str) -> bool {
    attrs.string(format!("aarch64_{key}").as_bytes()).is_some()
}

fn mode_of_body(attrs: &Attrs) -> Mode {
    if has(attrs, "pstate_sm_enabled") || has(attrs, "pstate_sm_body") {
        Mode::Streaming
    } else if has(attrs, "pstate_sm_compatible") {
        Mode::Either
    } else {
        Mode::Normal
    }
}

/// Does the function work on its caller's `storage`, or at least leave it as it finds it?
fn shares(attrs: &Attrs, storage: &str) -> bool {
    has(attrs, "za_state_agnostic")
        || ["in", "out", "inout", "preserves"].iter().any(|way| has(attrs, &format!("{way}_{storage}")))
}

pub(super) fn change(caller: &Attrs, callee: &Attrs) -> Change {
    const STORAGES: [&str; 2] = ["za", "zt0"];
    if !caller.strings().chain(callee.strings()).any(|(key, _)| key.starts_with(b"aarch64_")) {
        return Change::None;
    }
    let creates = |attrs, storage: &str| has(attrs, &format!("new_{storage}"));
    if STORAGES.iter().any(|storage| creates(callee, storage)) {
        return Change::NewState;
    }
    let switches_mode = mode_of_body(callee) != Mode::Either && mode_of_body(callee) != mode_of_body(caller);
    let is_saved = |storage: &&str| (creates(caller, storage) || shares(caller, storage)) && !shares(callee, storage);
    if switches_mode || STORAGES.iter().any(is_saved) { Change::OfMode } else { Change::None }
}
