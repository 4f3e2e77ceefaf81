//! How each global is used, as far as the module shows.

use phinery_ir::{Body, EntityRef, GlobalId, Inst, Module, Opcode, TailKind};

use crate::tools::references;

pub(crate) struct Usage {
    /// By function: the calls that name it and agree with it in type and convention, with their callers.
    calls: Vec<Vec<(GlobalId, Inst)>>,
    /// By global: is it used in any other way?
    is_mentioned: Vec<bool>,
    /// By function: the functions that it calls directly, in the order of their first calls.
    callees: Vec<Vec<GlobalId>>,
}

impl Usage {
    pub fn of(module: &Module) -> Self {
        let bound = module.global_bound();
        let mut usage =
            Self { calls: vec![Vec::new(); bound], is_mentioned: vec![false; bound], callees: vec![Vec::new(); bound] };
        for &id in module.globals() {
            for constant in module.global(id).constants() {
                references::in_constant(&module.cx, constant, &mut |found| usage.is_mentioned[found.index()] = true);
            }
            module.body(id).into_iter().for_each(|body| usage.scan(module, id, body));
        }
        usage
    }

    fn scan(&mut self, module: &Module, caller: GlobalId, body: &Body) {
        for inst in body.all_insts() {
            for (index, &operand) in body.operands(inst).iter().enumerate() {
                let row = &body[operand];
                if let Some(constant) = row.as_const() {
                    references::in_constant(&module.cx, constant, &mut |found| self.is_mentioned[found.index()] = true);
                }
                let Some(id) =
                    row.as_global().filter(|_| body[inst].intrinsic() == phinery_ir::Intrinsic::None || index > 0)
                else {
                    continue;
                };
                let is_call = index == 0 && matches!(body.op(inst), Opcode::Call | Opcode::Invoke) && {
                    let (site, global) = (module.cx.call_site(body[inst].call_site()), module.global(id));
                    let agrees = global.as_function().is_some_and(|function| function.convention == site.convention);
                    agrees && site.signature == global.value_type && site.tail != TailKind::MustTail
                };
                if !is_call {
                    self.is_mentioned[id.index()] = true;
                    continue;
                }
                if self.calls[id.index()].last().is_none_or(|last| last.0 != caller)
                    && !module.global(id).is_declaration()
                {
                    self.callees[caller.index()].push(id);
                }
                self.calls[id.index()].push((caller, inst));
            }
        }
    }

    /// Every use of a function, if it is local and all are calls.
    pub fn all_calls(&self, module: &Module, id: GlobalId) -> Option<&[(GlobalId, Inst)]> {
        (module.global(id).linkage.is_local() && !self.is_mentioned[id.index()]).then(|| &self.calls[id.index()][..])
    }

    pub fn is_forced(&self, module: &Module, id: GlobalId) -> bool {
        let at_site = |&(caller, call): &(GlobalId, Inst)| {
            Some(module.cx.call_site(module.body(caller)?[call].call_site()).attrs)
        };
        let mut lists = module
            .global(id)
            .as_function()
            .map(|function| function.attrs)
            .into_iter()
            .chain(self.calls[id.index()].iter().filter_map(at_site));
        lists.any(|list| module.cx.attributes.function(list).has(phinery_ir::Attr::AlwaysInline))
    }

    pub fn callees(&self, id: GlobalId) -> &[GlobalId] {
        &self.callees[id.index()]
    }
}
