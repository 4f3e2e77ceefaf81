//! The globals that each body names. A task notes them while its body is still in the cache, so that the module passes
//! need not walk every instruction again.

use std::sync::OnceLock;

use phinery_analysis::reach::in_leaf;
use phinery_ir::{Body, CallSite, Context, EntityRef, GlobalId, Inst, Intrinsic, Module, Opcode, TailKind};
use smallvec::SmallVec;

/// A `call` or an `invoke` of a global that is no intrinsic.
#[derive(Clone, Copy)]
pub(crate) struct DirectCall {
    pub inst: Inst,
    pub callee: GlobalId,
    pub site: CallSite,
    pub is_result_used: bool,
}

pub(crate) struct Mentions {
    pub calls: Vec<DirectCall>,
    /// The globals that are used in any other way, in no fixed order.
    pub others: Vec<GlobalId>,
    pub is_arg_used: SmallVec<[bool; 16]>,
    /// It has a `musttail` call, may deoptimize, or wraps a value as metadata, and so depends on its own signature.
    pub is_pinned: bool,
    pub inst_count: usize,
}

impl Mentions {
    pub fn of(cx: &Context, body: &Body) -> Self {
        let mut is_used = vec![false; body.value_bound()];
        let mut calls = Vec::new();
        let mut others = Vec::new();
        let mut is_pinned = false;
        body.all_insts().for_each(|inst| {
            let row = &body[inst];
            let is_call = matches!(row.op, Opcode::Call | Opcode::Invoke) && row.intrinsic() == Intrinsic::None;
            is_pinned |= row.op == Opcode::Call && {
                let site = cx.call_site(row.call_site());
                // `llvm.experimental.deoptimize` returns for its caller, and is one of the few intrinsics with a bundle.
                site.tail == TailKind::MustTail || !site.bundles.is_empty() && row.intrinsic() == Intrinsic::Unknown
            };
            if let Some(callee) = is_call.then(|| body.direct_callee(inst)).flatten() {
                calls.push(DirectCall { inst, callee, site: row.call_site(), is_result_used: false });
                body.operands(inst)[1..].iter().for_each(|arg| is_used[arg.index()] = true);
            } else {
                body.visit_operands_with_repeats(inst, |operand| is_used[operand.index()] = true);
            }
        });
        calls.iter_mut().for_each(|call| call.is_result_used = is_used[call.inst.index()]);
        for leaf in body.leaves().filter(|leaf| is_used[leaf.index()]) {
            in_leaf(cx, &body[leaf], &mut |id| others.push(id));
        }
        is_pinned |= body.wrappers().any(|wrapper| is_used[wrapper.index()]);
        let is_arg_used = SmallVec::from_slice(&is_used[..body.args().len()]);
        Self { calls, others, is_arg_used, is_pinned, inst_count: body.inst_count() }
    }

    pub fn globals(&self) -> impl Iterator<Item = GlobalId> {
        self.calls.iter().map(|call| call.callee).chain(self.others.iter().copied())
    }
}

/// The mentions of every body. Whoever edits a body must `set` them anew, or to `None`.
#[derive(Default)]
pub(crate) struct References(Vec<OnceLock<Mentions>>);

impl References {
    pub fn new(module: &Module) -> Self {
        Self((0..module.global_bound()).map(|_| OnceLock::new()).collect())
    }

    pub fn set(&mut self, function: GlobalId, mentions: Option<Mentions>) {
        self.0[function.index()] = mentions.map(OnceLock::from).unwrap_or_default();
    }

    /// `None` for a global without a body.
    pub fn of(&self, module: &Module, id: GlobalId) -> Option<&Mentions> {
        let body = module.body(id)?;
        Some(self.0[id.index()].get_or_init(|| {
            body.prefetch();
            Mentions::of(&module.cx, body)
        }))
    }
}
