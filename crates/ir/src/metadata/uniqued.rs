//! Gives equal nodes one index, mostly without a hash table.
//!
//! Nodes are made after their operands, and most are the first to use the newest of those. Equal nodes have the same newest
//! operand, so that operand keeps its first user, and only its later users go to the table. The operand is still in the
//! cache, where a place in a large table is not.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::{Md, NEIGHBOURHOODS, Node, table};
use crate::Interner;

struct Entry {
    node: Node,
    /// The first node whose newest operand this is.
    first_user: OnceLock<u32>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.node.hash(state);
    }
}

#[derive(Default)]
pub(super) struct UniquedNodes(Interner<Entry, NEIGHBOURHOODS>);

impl UniquedNodes {
    pub fn intern(&self, node: Node) -> u32 {
        let newest = newest_uniqued(&node);
        let mut unadded = Some(Entry { node, first_user: OnceLock::new() });
        if let Some(newest) = newest {
            let add = || self.0.push_distinct(unadded.take().expect("it is added once"));
            let first_user = *self.0[newest].first_user.get_or_init(add);
            if unadded.as_ref().is_none_or(|entry| self.0[first_user] == *entry) {
                return first_user;
            }
        }
        let entry = unadded.expect("only a first user has been added");
        self.0.intern_near(newest_distinct(&entry.node).map(Md::neighbourhood), entry)
    }

    #[inline]
    pub fn get(&self, index: u32) -> &Node {
        &self.0[index].node
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        (0..self.0.len() as u32).map(|index| self.get(index))
    }
}

fn newest_uniqued(node: &Node) -> Option<u32> {
    let operands = node.operands.iter().filter_map(|operand| operand.expand()).map(Md::split);
    operands.filter(|&(table, _)| table == table::UNIQUED_NODE).map(|(_, index)| index).max()
}

fn newest_distinct(node: &Node) -> Option<Md> {
    node.operands.iter().filter_map(|operand| operand.expand()).filter(|md| md.split().0 == table::RESERVED_NODE).max()
}
