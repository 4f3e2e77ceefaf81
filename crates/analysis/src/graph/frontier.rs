//! Iterated dominance frontiers: where a variable needs phis.
//!
//! Lists of joins are the quickest, but on a ladder or an automaton they take the square of the graph's size to build. An
//! index of the edges serves once they have taken too long.

use std::cell::RefCell;

use cranelift_entity::EntityRef;

use super::frontier_lists::FrontierLists;
use super::join_edges::JoinEdges;
use super::{Graph, Tree};

/// How many steps the lists may take for each node.
const STEPS_PER_NODE: usize = 24;

enum Method<N> {
    Lists(FrontierLists<N>),
    Index(RefCell<JoinEdges<N>>),
}

pub struct Frontiers<N>(Method<N>);

impl<N: EntityRef> Frontiers<N> {
    pub fn new(graph: &impl Graph<Node = N>, tree: &Tree<N>) -> Self {
        Self::within(graph, tree, STEPS_PER_NODE * tree.rpo().len())
    }

    pub(super) fn within(graph: &impl Graph<Node = N>, tree: &Tree<N>, steps: usize) -> Self {
        Self(match FrontierLists::new(graph, tree, steps) {
            Some(lists) => Method::Lists(lists),
            None => Method::Index(JoinEdges::new(graph, tree).into()),
        })
    }

    /// Is it a header through which alone some joins are found?
    pub fn is_deputy(&self, node: N) -> bool {
        matches!(&self.0, Method::Lists(lists) if lists.is_deputy(node))
    }

    /// Appends the iterated frontier of `nodes` to them, and returns whether it has done so within `steps` steps.
    ///
    /// In each step `admit` is asked about a join, to which it must agree the first time at most. It may keep the search
    /// strictly below a node, by refusing all others. For any other reason it must not refuse a deputy.
    #[inline]
    pub fn close(&self, nodes: &mut Vec<N>, mut steps: usize, mut admit: impl FnMut(N) -> bool) -> bool {
        let mut visit = |nodes: &mut Vec<N>, join: N| {
            steps = steps.checked_sub(1)?;
            if admit(join) {
                nodes.push(join);
            }
            Some(())
        };
        let mut next = 0;
        let mut is_in_time = true;
        while let Some(&node) = nodes.get(next).filter(|_| is_in_time) {
            let outcome = match &self.0 {
                Method::Lists(lists) => lists.of(node).try_for_each(|join| visit(nodes, join)),
                Method::Index(edges) => edges.borrow_mut().take(node, &mut |join| visit(nodes, join)),
            };
            is_in_time = outcome.is_some();
            next += 1;
        }
        if let Method::Index(edges) = &self.0 {
            edges.borrow_mut().put_back();
        }
        is_in_time
    }
}
