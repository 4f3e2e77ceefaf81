//! Lowers C++20 coroutines, by the "switched-resume" scheme of LLVM's `Coroutines.rst`.
//!
//! A coroutine becomes three functions. The *ramp* keeps its name, and runs until the first suspension. `.resume` and
//! `.destroy` take the *frame*, and go on from the suspension that it names. The frame starts with the addresses of those
//! two, and then has the promise, so code from any compiler can work its handle.
//!
//! This comes before every other pass, none of which need know that a function can be left and entered in the middle.

mod frame;
mod handles;
mod intrinsics;
mod resumption;
mod scopes;
mod slots;
mod split;

use phinery_analysis::{Program, Target};
use phinery_ir::{Attr, AttrPlace, GlobalId, Module};

use self::intrinsics::Intrinsics;
use crate::unit::{Level, Unit};

/// An error says what is not of C++'s kind of coroutine.
pub(crate) fn lower(module: &mut Module) -> Result<(), String> {
    let intrinsics = Intrinsics::of(module);
    if intrinsics.is_empty() {
        return Ok(());
    }
    let target = Target::of(module);
    let users: Vec<GlobalId> =
        module.bodies().filter(|(_, body)| intrinsics.are_used_by(body)).map(|(id, _)| id).collect();
    for id in users {
        let mut body = module.lend_body(id).expect("it has a body");
        if intrinsics.begins_in(&body) {
            // What is left in slots goes to the frame, and the front end's own slots are read after that is freed.
            let program = Program { module, inferred: None };
            let mut unit = Unit::new(program, &target, id, &mut body, Level::O0);
            unit.prune();
            unit.body.tidy();
            super::slots::promote_only(&mut unit);
        }
        let lowered = handles::lower(module, &intrinsics, &mut body)
            .and_then(|transfers| split::split(module, &intrinsics, id, &mut body, &transfers));
        module.set_body(id, body);
        lowered.map_err(|feature| format!("cannot lower {feature}, in `@{}`", module.name(id).escape_ascii()))?;

        let attrs = module.global(id).as_function().expect("a function").attrs;
        let attrs =
            module.cx.attributes.edit(attrs, AttrPlace::Function, |attrs| attrs.remove(Attr::PresplitCoroutine));
        module.global_mut(id).as_function_mut().expect("a function").attrs = attrs;
    }
    module.retain_globals(|id, _| !intrinsics.contains(id));
    Ok(())
}
