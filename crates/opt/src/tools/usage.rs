//! How each global is used, as far as the module shows.

use phinery_analysis::reach;
use phinery_ir::{Attr, EntityRef, GlobalId, Module, TailKind};

use super::references::{DirectCall, References};

/// A call, with the function that it is in.
pub(crate) type Caller = (GlobalId, DirectCall);

pub(crate) struct Usage {
    /// By function: the calls that name it and agree with it in type and convention.
    calls: Vec<Vec<Caller>>,
    /// By global: is it used in any other way?
    is_mentioned: Vec<bool>,
    /// By function: the functions that it calls directly, in the order of their first calls.
    callees: Vec<Vec<GlobalId>>,
}

impl Usage {
    pub fn of(module: &Module, references: &References) -> Self {
        let bound = module.global_bound();
        let mut usage =
            Self { calls: vec![Vec::new(); bound], is_mentioned: vec![false; bound], callees: vec![Vec::new(); bound] };
        for &id in module.globals() {
            for constant in module.global(id).constants() {
                reach::in_constant(&module.cx, constant, &mut |found| usage.is_mentioned[found.index()] = true);
            }
            if let Some(mentions) = references.of(module, id) {
                mentions.others.iter().for_each(|other| usage.is_mentioned[other.index()] = true);
                mentions.calls.iter().for_each(|&call| usage.note_call(module, id, call));
            }
        }
        usage
    }

    fn note_call(&mut self, module: &Module, caller: GlobalId, call: DirectCall) {
        let site = module.cx.call_site(call.site);
        let global = module.global(call.callee);
        let agrees = global.as_function().is_some_and(|function| function.convention == site.convention);
        let agrees = agrees && site.signature == global.value_type;
        // `musttail` ties the callee's signature to the caller's.
        self.is_mentioned[call.callee.index()] |= !agrees || site.tail == TailKind::MustTail;
        if agrees && !global.is_declaration() {
            let calls = &mut self.calls[call.callee.index()];
            if calls.last().is_none_or(|last| last.0 != caller) {
                self.callees[caller.index()].push(call.callee);
            }
            calls.push((caller, call));
        }
    }

    /// Every use of a function, if it is local and all are calls.
    pub fn all_calls(&self, module: &Module, id: GlobalId) -> Option<&[Caller]> {
        (module.global(id).linkage.is_local() && !self.is_mentioned[id.index()]).then(|| &self.calls[id.index()][..])
    }

    pub fn calls(&self, id: GlobalId) -> &[Caller] {
        &self.calls[id.index()]
    }

    /// Is the function only ever called, and may it go once it no longer is?
    pub fn lives_by_calls(&self, module: &Module, id: GlobalId) -> bool {
        module.global(id).linkage.is_discardable() && !self.is_mentioned[id.index()]
    }

    /// Is it used in any other way than by calls that agree with it?
    pub fn is_mentioned(&self, id: GlobalId) -> bool {
        self.is_mentioned[id.index()]
    }

    pub fn is_called(&self, id: GlobalId) -> bool {
        !self.calls[id.index()].is_empty()
    }

    /// Is one call the only use of this local function?
    pub fn is_called_once(&self, module: &Module, id: GlobalId) -> bool {
        self.all_calls(module, id).is_some_and(|calls| calls.len() == 1)
    }

    pub fn is_forced(&self, module: &Module, id: GlobalId) -> bool {
        let at_sites = self.calls[id.index()].iter().map(|(_, call)| module.cx.call_site(call.site).attrs);
        let mut lists = module.global(id).as_function().map(|function| function.attrs).into_iter().chain(at_sites);
        lists.any(|list| module.cx.attributes.function(list).has(Attr::AlwaysInline))
    }

    pub fn callees(&self, id: GlobalId) -> &[GlobalId] {
        &self.callees[id.index()]
    }
}
