//! Metadata. A uniqued node needs its operands first. A node that was reserved in the old context is reserved in the new one
//! too, and gets its operands at the end. That cuts every cycle where it was cut before, and so never at a location, which
//! cannot be reserved.

use phinery_ir::{Attachments, Location, Md, MdData, MdKind, Node};
use smallvec::SmallVec;

use super::Importer;

impl Importer<'_> {
    pub(super) fn attached(&mut self, list: &[(MdKind, Md)]) -> Vec<(MdKind, Md)> {
        let import = |&(kind, node): &(MdKind, Md)| {
            (self.to.metadata.kind(self.from.metadata.kind_name(kind), 0), self.metadata(node))
        };
        list.iter().map(import).collect()
    }

    #[inline]
    pub(super) fn attachments(&mut self, old: Attachments) -> Attachments {
        if old.is_empty() {
            return old;
        }
        self.attachments.get(&old).copied().unwrap_or_else(|| {
            let list = self.attached(self.from.metadata.attached(old));
            *self.attachments.entry(old).or_insert(self.to.metadata.attachments(&list))
        })
    }

    #[inline]
    pub fn metadata(&mut self, md: Md) -> Md {
        if !md.is_node() {
            return self.leaf(md);
        }
        self.nodes.get(md).expand().unwrap_or_else(|| self.new_node(md))
    }

    /// Defines the reserved nodes. Until then the new metadata must not be read.
    pub fn finish(mut self) {
        while let Some(old) = self.undefined.pop() {
            let node = self.rebuild_node(self.from.metadata.as_node(old).expect("a node"));
            self.to.metadata.define(self.metadata(old), node);
        }
    }

    fn leaf(&mut self, md: Md) -> Md {
        let store = &self.to.metadata;
        match self.from.metadata.get(md) {
            MdData::Expression(words) => store.expression(words),
            MdData::String(text) => store.string(text),
            MdData::Const(constant) => store.constant(self.constant(constant)),
            MdData::BigInt(number) => store.big_int(number.clone()),
            MdData::Int(_) | MdData::Node(_) | MdData::Location(_) => md,
        }
    }

    fn new_node(&mut self, root: Md) -> Md {
        let mut pending: SmallVec<[Md; 16]> = smallvec::smallvec![root];
        while let Some(&md) = pending.last() {
            if self.is_open.get(md) {
                pending.pop();
                self.close(md);
            } else if self.nodes.get(md).is_some() {
                pending.pop();
            } else if md.was_reserved() || self.from.metadata.as_node(md).is_some_and(|node| node.distinct) {
                pending.pop();
                *self.nodes.entry(md) = self.to.metadata.reserve().into();
                self.undefined.push(md);
            } else {
                *self.is_open.entry(md) = true;
                self.push_operands(md, &mut pending);
            }
        }
        self.nodes.get(root).expect("it was just made")
    }

    fn push_operands(&self, md: Md, pending: &mut SmallVec<[Md; 16]>) {
        let of_location;
        let operands = match self.from.metadata.get(md) {
            MdData::Location(location) => {
                of_location = [location.scope.into(), location.inlined_at];
                &of_location[..]
            }
            MdData::Node(node) => &node.operands,
            _ => &[],
        };
        let nodes = operands.iter().filter_map(|operand| operand.expand()).filter(|operand| operand.is_node());
        pending.extend(nodes.filter(|&node| self.nodes.get(node).is_none()));
    }

    /// Makes a node whose operands all have their new ids.
    fn close(&mut self, md: Md) {
        *self.is_open.entry(md) = false;
        let store = &self.to.metadata;
        let new = match self.from.metadata.get(md) {
            MdData::Location(old) => {
                let inlined_at = old.inlined_at.map(|call| self.metadata(call)).into();
                let location = Location { scope: self.metadata(old.scope), inlined_at, ..*old };
                if self.from.metadata.is_distinct(md) {
                    store.distinct_location(location)
                } else {
                    store.location(location)
                }
            }
            MdData::Node(old) => store.add(self.rebuild_node(old)),
            _ => unreachable!("only a node is opened"),
        };
        *self.nodes.entry(md) = new.into();
    }

    fn rebuild_node(&mut self, old: &Node) -> Node {
        let operands = old.operands.iter().map(|operand| operand.map(|operand| self.metadata(operand)).into());
        Node { operands: operands.collect(), ..*old }
    }
}
