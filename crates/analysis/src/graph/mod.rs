//! Dominator trees and loop forests of any directed graph.
//!
//! Nothing here knows about instructions. Dominators, post-dominators and re-rooted trees differ
//! only in the [`Graph`] and the entries that they pass in.

mod forest;
mod frontier;
mod frontier_lists;
mod join_edges;
mod lengauer_tarjan;
mod order;
#[cfg(test)]
mod tests;
mod tree;

use cranelift_entity::EntityRef;

pub use forest::{Forest, Loop};
pub use frontier::Frontiers;
pub use order::Order;
pub use tree::Tree;

/// Marks the absence of a node, or of a node's number.
const NONE: u32 = u32::MAX;

/// A directed graph whose nodes are numbered densely. Parallel edges are allowed.
pub trait Graph {
    /// The id of a node.
    type Node: EntityRef;

    /// One more than the highest index of a node.
    fn node_count(&self) -> usize;

    /// The targets of the edges that leave `node`.
    fn successors(&self, node: Self::Node) -> impl DoubleEndedIterator<Item = Self::Node>;

    /// The sources of the edges that enter `node`.
    fn predecessors(&self, node: Self::Node) -> impl DoubleEndedIterator<Item = Self::Node>;
}

/// A graph with every edge turned around.
pub struct Reversed<'a, G>(pub &'a G);

impl<G: Graph> Graph for Reversed<'_, G> {
    type Node = G::Node;

    fn node_count(&self) -> usize {
        self.0.node_count()
    }

    fn successors(&self, node: G::Node) -> impl DoubleEndedIterator<Item = G::Node> {
        self.0.predecessors(node)
    }

    fn predecessors(&self, node: G::Node) -> impl DoubleEndedIterator<Item = G::Node> {
        self.0.successors(node)
    }
}

/// Where the paths through `nodes` end: every node without successors, then one node of each
/// endless loop. Each of `nodes` reaches one of these, and none of these reaches another.
pub fn exits<G: Graph>(graph: &G, nodes: impl Iterator<Item = G::Node> + Clone) -> Vec<G::Node> {
    let reversed = Reversed(graph);
    let mut exits: Vec<_> = nodes.clone().filter(|&node| graph.successors(node).next().is_none()).collect();
    let mut reaches_exit = vec![false; graph.node_count()];
    for &exit in &exits {
        postorder(&reversed, exit, &mut reaches_exit, |_| ());
    }

    // Kosaraju's observation: the node that finishes last in a search of the reversed graph lies
    // in a component that no edge leaves.
    let mut finished = Vec::new();
    let mut seen = reaches_exit.clone();
    for node in nodes {
        postorder(&reversed, node, &mut seen, |node| finished.push(node));
    }
    for &node in finished.iter().rev() {
        if !reaches_exit[node.index()] {
            exits.push(node);
            postorder(&reversed, node, &mut reaches_exit, |_| ());
        }
    }
    exits
}

/// Calls `finish`, in postorder, on the nodes that `start` reaches and that are not yet `seen`.
fn postorder<G: Graph>(graph: &G, start: G::Node, seen: &mut [bool], mut finish: impl FnMut(G::Node)) {
    if std::mem::replace(&mut seen[start.index()], true) {
        return;
    }
    let mut stack = vec![(start, graph.successors(start))];
    while let Some((node, successors)) = stack.last_mut() {
        if let Some(next) = successors.find(|next| !seen[next.index()]) {
            seen[next.index()] = true;
            stack.push((next, graph.successors(next)));
        } else {
            finish(*node);
            stack.pop();
        }
    }
}
