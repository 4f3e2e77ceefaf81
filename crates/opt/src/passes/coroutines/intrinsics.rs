//! The `llvm.coro.*` intrinsics that a module declares.

use phinery_ir::{Body, GlobalId, Inst, Intrinsic, Module};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Id,
    Alloc,
    Begin,
    Frame,
    Size,
    Align,
    Free,
    Save,
    Suspend,
    End,
    IsInRamp,
    /// A call of `await_suspend` that gives nothing, or a truth value.
    Await,
    /// One that gives the coroutine to go on with.
    AwaitHandle,
    Resume,
    Destroy,
    Done,
    Promise,
    Noop,
    /// It belongs to the schemes that Swift uses.
    Foreign,
}

pub struct Intrinsics(FxHashMap<GlobalId, Kind>);

fn kind_of(name: &[u8]) -> Option<Kind> {
    Some(match name.strip_prefix(b"llvm.coro.")? {
        b"id" => Kind::Id,
        b"alloc" => Kind::Alloc,
        b"begin" => Kind::Begin,
        b"frame" => Kind::Frame,
        b"size.i32" | b"size.i64" => Kind::Size,
        b"align.i32" | b"align.i64" => Kind::Align,
        b"free" => Kind::Free,
        b"save" => Kind::Save,
        b"suspend" => Kind::Suspend,
        b"end" => Kind::End,
        b"is_in_ramp" => Kind::IsInRamp,
        b"await.suspend.void" | b"await.suspend.bool" => Kind::Await,
        b"await.suspend.handle" => Kind::AwaitHandle,
        b"resume" => Kind::Resume,
        b"destroy" => Kind::Destroy,
        b"done" => Kind::Done,
        b"promise" => Kind::Promise,
        b"noop" => Kind::Noop,
        _ => Kind::Foreign,
    })
}

impl Intrinsics {
    pub fn of(module: &Module) -> Self {
        Self(module.globals().iter().filter_map(|&id| Some((id, kind_of(module.name(id))?))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, id: GlobalId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn kind(&self, body: &Body, inst: Inst) -> Option<Kind> {
        if body[inst].intrinsic() != Intrinsic::Unknown {
            return None;
        }
        self.0.get(&body.direct_callee(inst)?).copied()
    }

    /// The calls in a body, in the order of the code.
    pub fn calls(&self, body: &Body) -> Vec<(Inst, Kind)> {
        body.all_insts().filter_map(|inst| Some((inst, self.kind(body, inst)?))).collect()
    }

    pub fn are_used_by(&self, body: &Body) -> bool {
        body.leaves().filter_map(|leaf| body[leaf].as_global()).any(|id| self.contains(id))
    }

    pub fn begins_in(&self, body: &Body) -> bool {
        body.all_insts().any(|inst| self.kind(body, inst) == Some(Kind::Begin))
    }
}
