//! The lines that instructions belong to.

use phinery_ir::{Body, Context, Inst, Location, Md};

/// Keeps the scope of an instruction that no longer belongs to one line.
pub fn blur_location(cx: &Context, body: &mut Body, inst: Inst) {
    if let Some(location) = body.location(inst) {
        body.set_location(inst, Some(without_line(cx, location)));
    }
}

pub(super) fn without_line(cx: &Context, location: Md) -> Md {
    match cx.metadata.as_location(location) {
        Some(old) if old.line != 0 => cx.metadata.location(Location::new(0, 0, old.scope, old.inlined_at.expand())),
        _ => location,
    }
}
