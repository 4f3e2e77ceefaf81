//! Removes a module's debug info.

use rustc_hash::FxHashMap;

use crate::{Body, Context, Md, MdKind, Module, NodeKind};

impl Module {
    /// The version of debug info that LLVM 22 reads. It drops debug info that claims any other, or none.
    pub const DEBUG_INFO_VERSION: u128 = 3;

    pub fn debug_info_version(&self) -> Option<u128> {
        self.cx.int_in_metadata(self.flag(b"Debug Info Version")?)
    }

    /// Removes all locations, records and descriptions. Returns whether there were any.
    pub fn strip_debug_info(&mut self) -> bool {
        let cx = &self.cx;
        let lists = self.named_metadata.len();
        self.named_metadata
            .retain(|list| !cx.text(list.name).starts_with(b"llvm.dbg.") && cx.text(list.name) != b"llvm.gcov");
        let mut had_any = lists != self.named_metadata.len();
        let mut loops = FxHashMap::default();
        for id in self.globals().to_vec() {
            had_any |= self.global_mut(id).attachments.extract_if(.., |(kind, _)| *kind == MdKind::DBG).count() > 0;
            if let Some(mut body) = self.lend_body(id) {
                had_any |= strip_body(&self.cx, &mut body, &mut loops);
                self.set_body(id, body);
            }
        }
        had_any
    }
}

fn strip_body(cx: &Context, body: &mut Body, loops: &mut FxHashMap<Md, Option<Md>>) -> bool {
    let store = &cx.metadata;
    let mut had_any = body.has_records();
    for inst in body.all_insts().collect::<Vec<_>>() {
        had_any |= body.location(inst).is_some();
        body.set_location(inst, None);
        body.edit_records(inst, |_, _| false);
        let attachments = store.filter_map(body.attachments(inst), |kind, node| match kind {
            MdKind::LOOP => *loops.entry(node).or_insert_with(|| without_locations(cx, node)),
            _ => (kind != MdKind::DI_ASSIGN_ID && store.kind_name(kind) != b"heapallocsite").then_some(node),
        });
        body.set_attachments(inst, attachments);
    }
    had_any
}

/// A loop's id without the locations of the loop, unless nothing else is left.
fn without_locations(cx: &Context, id: Md) -> Option<Md> {
    let store = &cx.metadata;
    let Some([_, properties @ ..]) = store.as_tuple(id) else { return Some(id) };
    let is_location = |md| store.node_kind(md) == Some(NodeKind::Location);
    let others = properties.iter().copied().filter(|property| !property.expand().is_some_and(is_location));
    match others.collect::<Vec<_>>() {
        kept if kept.len() == properties.len() => Some(id),
        kept if kept.is_empty() => None,
        kept => Some(store.self_referential(kept)),
    }
}
