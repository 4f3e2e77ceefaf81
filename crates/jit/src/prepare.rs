//! Makes a module's code assume no more than a shared library's may.

use phinery_ir::{Linkage, Module, ThreadLocal, Visibility};

pub fn prepare(module: &mut Module) {
    for id in module.globals().to_vec() {
        let global = module.global_mut(id);
        if !global.linkage.is_local() {
            // What another module defines, or may override, can be further away than 32 bits reach.
            global.dso_local = global.linkage == Linkage::External && !global.is_declaration();
            global.visibility = Visibility::Default;
        }
        // The other models count on room in the threads' own blocks, which is all taken once the program has started.
        if global.thread_local != ThreadLocal::None {
            global.thread_local = ThreadLocal::GeneralDynamic;
        }
    }
    let store = &module.cx.metadata;
    let is_for_executable = |flag| store.operand(flag, 1).and_then(|key| store.as_string(key)) == Some(b"PIE Level");
    for list in module.named_metadata.iter_mut().filter(|list| module.cx.text(list.name) == b"llvm.module.flags") {
        list.operands.retain(|&flag| !is_for_executable(flag));
    }
}
