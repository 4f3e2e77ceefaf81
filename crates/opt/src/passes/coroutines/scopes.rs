//! Gives a function that was cut from a coroutine debug info of its own, since a scope belongs to one function.

use phinery_analysis::Dominators;
use phinery_ir::{Block, Body, Context, DebugKind, DebugRecord, Field, Location, Md, NodeKind};
use rustc_hash::FxHashMap;

use crate::owners::metadata;

/// A variable that the ramp has declared to be in the frame is still there.
pub fn keep_declarations(body: &mut Body, entry: Block) {
    let dominators = Dominators::new(body);
    let is_dropped = |&inst: &_| !dominators.is_reachable(body, body.block_of(inst));
    let holds = |record: &&DebugRecord| {
        record.kind == DebugKind::Declare && record.values().all(|value| body.home(value) == Some(entry))
    };
    let dropped = body.all_insts().filter(is_dropped).flat_map(|inst| body.records(inst));
    let kept: Vec<DebugRecord> = dropped.filter(holds).cloned().collect();
    body.add_records_ahead(body.terminator(entry), kept);
}

/// Moves the body's locations and variables to a copy of `subprogram`, and returns that.
pub fn move_to_copy(cx: &Context, body: &mut Body, subprogram: Md, name: &[u8]) -> Md {
    let mut node = cx.metadata.as_node(subprogram).expect("a subprogram").clone();
    node.set(Field::LinkageName, Some(cx.metadata.string(name)));
    node.set(Field::RetainedNodes, None);
    node.set(Field::Declaration, None);
    let copy = cx.metadata.add(node);
    let mut copies = Copies { cx, known: FxHashMap::from_iter([(subprogram, copy)]) };
    for inst in body.all_insts().collect::<Vec<_>>() {
        body.set_location(inst, body.location(inst).map(|location| copies.of(location)));
        metadata::relocate(cx, body, inst, |hints| copies.of_loop(hints));
        body.edit_records(inst, |_, record| {
            if cx.metadata.as_location(record.location).is_some_and(|location| location.inlined_at.is_none()) {
                record.variable = copies.of(record.variable);
            }
            record.location = copies.of(record.location);
            true
        });
    }
    copy
}

struct Copies<'a> {
    cx: &'a Context,
    known: FxHashMap<Md, Md>,
}

impl Copies<'_> {
    /// What ties a location, a variable or a scope to its function.
    fn parent(&self, md: Md) -> Option<Md> {
        match self.cx.metadata.as_location(md) {
            Some(location) => Some(location.inlined_at.expand().unwrap_or(location.scope)),
            None if self.cx.metadata.node_kind(md) == Some(NodeKind::Subprogram) => None,
            None => self.cx.metadata.field(md, Field::Scope),
        }
    }

    fn of(&mut self, md: Md) -> Md {
        let store = &self.cx.metadata;
        let mut chain = Vec::new();
        let mut link = md;
        while !self.known.contains_key(&link) {
            chain.push(link);
            let Some(parent) = self.parent(link) else { return md };
            link = parent;
        }
        let mut parent = self.known[&link];
        for link in chain.into_iter().rev() {
            parent = match store.as_location(link) {
                Some(&old) => {
                    let new = match old.inlined_at.expand() {
                        Some(_) => Location { inlined_at: parent.into(), ..old },
                        None => Location { scope: parent, ..old },
                    };
                    if store.is_distinct(link) { store.distinct_location(new) } else { store.location(new) }
                }
                None => {
                    let mut node = store.as_node(link).expect("it has a scope").clone();
                    node.set(Field::Scope, Some(parent));
                    store.add(node)
                }
            };
            self.known.insert(link, parent);
        }
        parent
    }

    fn of_loop(&mut self, hints: Md) -> Md {
        if let Some(&known) = self.known.get(&hints) {
            return known;
        }
        let operands = self.cx.metadata.as_tuple(hints).unwrap_or_default().iter().skip(1);
        let operands = operands.filter_map(|operand| operand.expand());
        let moved: Vec<Md> = operands.map(|each| if each.is_location() { self.of(each) } else { each }).collect();
        *self.known.entry(hints).or_insert(self.cx.metadata.self_referential(moved))
    }
}
