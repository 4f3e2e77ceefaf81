//! Gives the C library's declarations the attributes that the standard promises.

use phinery_ir::{Attr, AttrList, GlobalId, Module};

use crate::owners::library::{is_disabled_in, recognize};
use crate::tools::References;

pub(crate) fn describe_library(module: &mut Module, _: &mut References) {
    let attrs_of = |id: GlobalId| module.global(id).as_function().map(|function| function.attrs);
    let mut callers: Vec<AttrList> = module.bodies().filter_map(|(id, _)| attrs_of(id)).collect();
    callers.sort_unstable_by_key(|list| list.index());
    callers.dedup();
    let is_strict = callers.iter().any(|&list| module.cx.attributes.function(list).has(Attr::StrictFp));
    let describe = |&id: &GlobalId| {
        let entry = recognize(module, id)?;
        let list = attrs_of(id)?;
        let is_disabled = module.cx.attributes.function(list).has(Attr::NoBuiltin)
            || callers.iter().any(|&caller| is_disabled_in(module, caller, id));
        (!is_disabled).then(|| (id, entry.attributes(module, list, is_strict)))
    };
    for (id, attrs) in module.globals().iter().filter_map(describe).collect::<Vec<_>>() {
        module.global_mut(id).as_function_mut().into_iter().for_each(|function| function.attrs = attrs);
    }
}
