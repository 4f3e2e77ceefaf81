//! A list of joins for each node, which is the quickest way to its frontier on the graphs that programs usually have.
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
pub(super) struct FrontierLists<N> {
    newest: Vec<u32>,
    links: Vec<Link<N>>,
    is_deputy: Vec<bool>,
}

impl<N: EntityRef> FrontierLists<N> {
    /// `None` if that takes more than `steps` steps.
    pub fn new(graph: &impl Graph<Node = N>, tree: &Tree<N>, mut steps: usize) -> Option<Self> {
        let mut frontiers = Self {
            newest: vec![NONE; graph.node_count()],
            links: Vec::with_capacity(2 * tree.rpo().len()),
            is_deputy: vec![false; graph.node_count()],
        };
        // Inner headers come first.
        for &join in tree.rpo().iter().rev() {
            for source in graph.predecessors(join).filter(|&source| tree.is_reachable(source)) {
                steps = steps.checked_sub(frontiers.climb(tree, source, join))?;
            }
        }
        Some(frontiers)
    }

    /// Puts `join` in the frontiers of `node` and its dominators, up to the first that dominates `join`. Returns how
    /// many nodes it has looked at.
    #[inline]
    fn climb(&mut self, tree: &Tree<N>, mut node: N, join: N) -> usize {
        let end = tree.idom(join);
        let is_on_the_way = |header: N| end.is_none_or(|end| tree.depth(header) > tree.depth(end));
        let mut steps = 0;
        while Some(node) != end {
            steps += 1;
            let next = self.newest[node.index()];
            let newest = self.of(node).next();
            node = match newest {
                Some(newest) if newest == join => break,
                Some(header) if tree.strictly_dominates(header, node) && is_on_the_way(header) => {
                    self.is_deputy[header.index()] = true;
                    header
                }
                _ => {
                    self.newest[node.index()] = self.links.len() as u32;
                    self.links.push(Link { join, next });
                    let Some(above) = tree.idom(node) else { break };
                    above
                }
            };
        }
        steps
    }

    #[inline]
    pub fn of(&self, node: N) -> impl Iterator<Item = N> {
        let at = |index: u32| self.links.get(index as usize);
        std::iter::successors(at(self.newest[node.index()]), move |link| at(link.next)).map(|link| link.join)
    }

    /// Is it a header through which alone some joins are found?
    pub fn is_deputy(&self, node: N) -> bool {
        self.is_deputy[node.index()]
    }
}
