//! Finds the functions that run only once the program has failed, and marks them `cold` and `minsize`.
//!
//! A function that is `cold` and `noreturn` reports a failure, as Rust's panics do. What only such functions lead to can be
//! most of a small program, since it holds the code that prints a backtrace. Neither attribute is enough by itself:
//! a vector grows in a `cold` function, and a server's main loop never returns.
//!
//! The marks are hints, so no behaviour depends on them.

use phinery_analysis::reach;
use phinery_ir::{Attr, AttrPlace, EntityRef, GlobalId, Module};

use crate::tools::References;

pub(crate) fn mark_failure_paths(module: &mut Module, references: &mut References) {
    let has = |id: GlobalId, attr| {
        let function = module.global(id).as_function();
        function.is_some_and(|function| module.cx.attributes.function(function.attrs).has(attr))
    };
    let reports_failure = |id| has(id, Attr::Cold) && has(id, Attr::NoReturn);
    let reporters: Vec<GlobalId> = module.bodies().map(|(id, _)| id).filter(|&id| reports_failure(id)).collect();
    // LLVM infers both attributes for a function that does its work and then aborts. If `main` has them, so may all the
    // functions through which it does that work.
    if reporters.is_empty() || module.find("main").is_some_and(reports_failure) {
        return;
    }
    // Another module may call what is not local, and the linker may give it this module's copy.
    let is_entry = |&id: &GlobalId| !module.global(id).linkage.is_local() || has(id, Attr::Hot);
    let entries = module.globals().iter().copied().filter(is_entry).collect();
    let is_usual = reached(module, references, entries, reports_failure);
    let is_failing = reached(module, references, reporters, |id| is_usual[id.index()]);

    // `optnone` may not stand beside `minsize`.
    let is_due = |&id: &GlobalId| is_failing[id.index()] && !has(id, Attr::OptNone) && !has(id, Attr::OptDebug);
    for id in module.bodies().map(|(id, _)| id).filter(is_due).collect::<Vec<_>>() {
        let old = module.global(id).as_function().expect("it has a body").attrs;
        let new = module.cx.attributes.edit(old, AttrPlace::Function, |attrs| {
            [Attr::Cold, Attr::MinSize, Attr::OptSize].into_iter().for_each(|attr| attrs.add(attr));
        });
        module.global_mut(id).as_function_mut().expect("it has a body").attrs = new;
    }
}

/// By global: does one of `pending` lead to it, by a way on which nothing `is_barred`?
fn reached(
    module: &Module,
    references: &References,
    mut pending: Vec<GlobalId>,
    is_barred: impl Fn(GlobalId) -> bool,
) -> Vec<bool> {
    let mut is_reached = vec![false; module.global_bound()];
    while let Some(id) = pending.pop() {
        if is_reached[id.index()] || is_barred(id) {
            continue;
        }
        is_reached[id.index()] = true;
        for constant in module.global(id).constants() {
            reach::in_constant(&module.cx, constant, &mut |found| pending.push(found));
        }
        pending.extend(references.of(module, id).into_iter().flat_map(|mentions| mentions.globals()));
    }
    is_reached
}
