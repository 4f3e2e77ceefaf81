//! Iterated dominance frontiers: where a variable needs phis.
//!
//! The frontiers of a nest of loops grow with the square of its depth, since a node has every header around it in
//! its own. Only their closure matters here, so a node leaves to its header all that the header has too.

use cranelift_entity::EntityRef;

use super::{Graph, NONE, Tree};

#[derive(Clone, Copy)]
struct Link<N> {
    join: N,
    next: u32,
}

/// For each node a part of its dominance frontier, which has the same closure.
pub struct Frontiers<N> {
    newest: Vec<u32>,
    links: Vec<Link<N>>,
    is_deputy: Vec<bool>,
}

impl<N: EntityRef> Frontiers<N> {
    pub fn new(graph: &impl Graph<Node = N>, tree: &Tree<N>) -> Self {
        let mut frontiers = Self {
            newest: vec![NONE; graph.node_count()],
            links: Vec::with_capacity(2 * tree.rpo().len()),
            is_deputy: vec![false; graph.node_count()],
        };
        // Inner headers come first.
        for &join in tree.rpo().iter().rev() {
            for source in graph.predecessors(join).filter(|&source| tree.is_reachable(source)) {
                frontiers.climb(tree, source, join);
            }
        }
        frontiers
    }

    /// Puts `join` in the frontiers of `node` and its dominators, up to the first that dominates `join`.
    #[inline]
    fn climb(&mut self, tree: &Tree<N>, mut node: N, join: N) {
        let end = tree.idom(join);
        let is_on_the_way = |header: N| end.is_none_or(|end| tree.depth(header) > tree.depth(end));
        while Some(node) != end {
            let (next, newest) = (self.newest[node.index()], self.of(node).next());
            node = match newest {
                Some(newest) if newest == join => return,
                Some(header) if tree.strictly_dominates(header, node) && is_on_the_way(header) => {
                    self.is_deputy[header.index()] = true;
                    header
                }
                _ => {
                    self.newest[node.index()] = self.links.len() as u32;
                    self.links.push(Link { join, next });
                    let Some(above) = tree.idom(node) else { return };
                    above
                }
            };
        }
    }

    #[inline]
    fn of(&self, node: N) -> impl Iterator<Item = N> {
        let at = |index: u32| self.links.get(index as usize);
        std::iter::successors(at(self.newest[node.index()]), move |link| at(link.next)).map(|link| link.join)
    }

    /// Is it a header through which alone some joins are found?
    pub fn is_deputy(&self, node: N) -> bool {
        self.is_deputy[node.index()]
    }

    /// Appends the iterated frontier of `nodes` to them. `admit` is asked about each join that is met, and must agree
    /// the first time at most. It may keep the search strictly below a node, by refusing all others. For any other reason
    /// it must not refuse a deputy.
    #[inline]
    pub fn close(&self, nodes: &mut Vec<N>, mut admit: impl FnMut(N) -> bool) {
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            nodes.extend(self.of(node).filter(|&join| admit(join)));
            next += 1;
        }
    }
}
