//! An index of the edges that join, which finds frontiers in time that grows with what it finds, whatever the graph.
//!
//! A node's frontier is the targets of the edges that leave the nodes which it dominates, and lead no deeper in the tree
//! than it is (Sreedhar and Gao, 1995). In the preorder of their sources those edges are one range, which a tree of the
//! targets' least depths searches.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{Graph, NONE, Tree};

pub(super) struct JoinEdges<N> {
    /// Each edge's target, in the preorder of the sources.
    targets: Vec<N>,
    /// By node: the edges that leave the nodes which it dominates, and its depth.
    subtrees: Vec<Range<u32>>,
    depths: Vec<u32>,
    /// A complete binary tree with the root at 1. A leaf has the depth of its edge's target unless that edge has been
    /// taken, and any other entry the less of its two children.
    least_depths: Vec<u32>,
    /// The entries that `take` has changed, each with what it was.
    changed: Vec<(usize, u32)>,
}

impl<N: EntityRef> JoinEdges<N> {
    pub fn new(graph: &impl Graph<Node = N>, tree: &Tree<N>) -> Self {
        let mut edges = Vec::new();
        for &source in tree.rpo() {
            let joins = graph.successors(source).filter(|&target| tree.idom(target) != Some(source));
            edges.extend(joins.map(|target| (tree.preorder_number(source), target)));
        }
        edges.sort_by_key(|&(number, _)| number);
        let first_from = |number: u32| edges.partition_point(|&(source, _)| source < number) as u32;
        let leaves = edges.len().next_power_of_two();
        let mut index = Self {
            targets: edges.iter().map(|&(_, target)| target).collect(),
            subtrees: vec![0..0; graph.node_count()],
            depths: vec![0; graph.node_count()],
            least_depths: vec![NONE; 2 * leaves],
            changed: Vec::new(),
        };
        for &node in tree.rpo() {
            let below = tree.interval(node);
            index.subtrees[node.index()] = first_from(below.start)..first_from(below.end);
            index.depths[node.index()] = tree.depth(node);
        }
        for (least, &target) in index.least_depths[leaves..].iter_mut().zip(&index.targets) {
            *least = tree.depth(target);
        }
        (1..leaves).rev().for_each(|entry| index.update(entry));
        index
    }

    /// Takes out the edges that lead to the frontier of `node`, and visits their targets until `visit` says to stop.
    pub fn take(&mut self, node: N, visit: &mut impl FnMut(N) -> Option<()>) -> Option<()> {
        let leaves = self.least_depths.len() as u32 / 2;
        let wanted = self.subtrees[node.index()].clone();
        self.take_within(1, 0..leaves, &wanted, self.depths[node.index()], visit)
    }

    /// The same for the `wanted` edges that lead no deeper than `depth`, of those that are `covered` by `entry`.
    fn take_within(
        &mut self,
        entry: usize,
        covered: Range<u32>,
        wanted: &Range<u32>,
        depth: u32,
        visit: &mut impl FnMut(N) -> Option<()>,
    ) -> Option<()> {
        let least = self.least_depths[entry];
        if least > depth || covered.end <= wanted.start || wanted.end <= covered.start {
            return Some(());
        }
        self.changed.push((entry, least));
        if covered.len() == 1 {
            self.least_depths[entry] = NONE;
            return visit(self.targets[covered.start as usize]);
        }
        let middle = covered.start.midpoint(covered.end);
        self.take_within(2 * entry, covered.start..middle, wanted, depth, visit)?;
        self.take_within(2 * entry + 1, middle..covered.end, wanted, depth, visit)?;
        self.update(entry);
        Some(())
    }

    /// Puts back all the edges that have been taken.
    pub fn put_back(&mut self) {
        while let Some((entry, least)) = self.changed.pop() {
            self.least_depths[entry] = least;
        }
    }

    fn update(&mut self, entry: usize) {
        self.least_depths[entry] = self.least_depths[2 * entry].min(self.least_depths[2 * entry + 1]);
    }
}
