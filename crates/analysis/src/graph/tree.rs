//! A dominator tree with constant-time queries, and its frontiers.
//!
//! A virtual entry stands above the real ones, so the tree is a forest whose roots are the nodes
//! that nothing else dominates. Each node owns an interval of preorder numbers that holds exactly
//! the nodes it dominates.

use cranelift_entity::EntityRef;

use super::lengauer_tarjan::immediate_dominators;
use super::{Graph, NONE, Order};

#[derive(Clone, Copy)]
struct Place {
    idom: u32,
    /// An ancestor, chosen so that any ancestor is reached in logarithmically many steps
    /// (Myers, "An applicative random-access stack", 1983).
    jump: u32,
    rpo_number: u32,
    depth: u32,
    preorder: u32,
    subtree_size: u32,
    first_child: u32,
    child_count: u32,
}

const UNREACHABLE: Place = Place {
    idom: NONE,
    jump: NONE,
    rpo_number: NONE,
    depth: 0,
    preorder: NONE,
    subtree_size: 0,
    first_child: 0,
    child_count: 0,
};

/// The dominator tree of a graph.
pub struct Tree<N> {
    places: Vec<Place>,
    /// The reachable nodes twice: in reverse postorder, then grouped by parent, roots first.
    nodes: Vec<N>,
    root_count: usize,
}

impl<N: EntityRef> Tree<N> {
    /// The tree of the paths that start at any of `entries`.
    pub fn new(graph: &impl Graph<Node = N>, entries: &[N]) -> Self {
        let mut tree = Self::empty(graph);
        immediate_dominators(graph, entries, |node, idom| tree.attach(node, idom));
        tree.number();
        tree
    }

    /// The same for the one entry of `order`, and usually faster.
    ///
    /// Without the edges that close cycles, a node's dominator is where those of its predecessors meet. Putting such
    /// an edge back changes nothing if its target's dominator is above its source, as in every natural loop.
    pub fn along(graph: &impl Graph<Node = N>, order: &Order<N>) -> Self {
        let mut tree = Self::empty(graph);
        for &node in order.postorder.iter().rev() {
            let earlier = graph.predecessors(node).filter(|&source| tree.is_reachable(source));
            tree.attach(node, earlier.reduce(|a, b| tree.meet(a, b)));
        }
        tree.number();
        let is_right = |&header: &N| {
            tree.idom(header).is_none_or(|idom| graph.predecessors(header).all(|source| tree.dominates(idom, source)))
        };
        let mut headers = tree.rpo().iter().filter(|node| order.is_header[node.index()]);
        if !order.has_cycle || headers.all(is_right) { tree } else { Self::new(graph, &tree.rpo()[..1]) }
    }

    fn empty(graph: &impl Graph<Node = N>) -> Self {
        let count = graph.node_count();
        Self { places: vec![UNREACHABLE; count], nodes: Vec::with_capacity(2 * count), root_count: 0 }
    }

    /// Adds the next node in reverse postorder.
    #[inline(always)]
    fn attach(&mut self, node: N, idom: Option<N>) {
        let places = &mut self.places[..];
        let jump = node.index() as u32;
        let mut place = Place { jump, rpo_number: self.nodes.len() as u32, subtree_size: 1, ..UNREACHABLE };
        if let Some(idom) = idom {
            places[idom.index()].child_count += 1;
            let parent = &places[idom.index()];
            let hop = &places[parent.jump as usize];
            let equal_hops = parent.depth - hop.depth == hop.depth - places[hop.jump as usize].depth;
            place.idom = idom.index() as u32;
            place.jump = std::hint::select_unpredictable(equal_hops, hop.jump, place.idom);
            place.depth = parent.depth + 1;
        } else {
            self.root_count += 1;
        }
        places[node.index()] = place;
        self.nodes.push(node);
    }

    /// The nearest common ancestor of two nodes under one root, before there are intervals to tell.
    #[inline]
    fn meet(&self, a: N, b: N) -> N {
        let place = |node: u32| &self.places[node as usize];
        let mut a = a.index() as u32;
        let mut b = b.index() as u32;
        while a != b {
            (a, b) = if place(a).depth < place(b).depth { (a, b) } else { (b, a) };
            let high = place(a);
            let low = place(b);
            (a, b) = match high.depth == low.depth {
                true if high.jump != low.jump => (high.jump, low.jump),
                true => (high.idom, low.idom),
                false if place(low.jump).depth >= high.depth => (a, low.jump),
                false => (a, low.idom),
            };
        }
        N::new(a as usize)
    }

    /// Lists the children and hands out the intervals. A node follows its dominator in reverse
    /// postorder, so one sweep in each direction is enough.
    fn number(&mut self) {
        self.nodes.extend_from_within(..);
        let count = self.nodes.len() / 2;
        let places = &mut self.places[..];
        let (rpo, children) = self.nodes.split_at_mut(count);
        for node in rpo.iter().rev() {
            let Place { idom, subtree_size, .. } = places[node.index()];
            if idom != NONE {
                places[idom as usize].subtree_size += subtree_size;
            }
        }
        let mut roots = 0;
        let mut free = self.root_count as u32;
        for &node in rpo.iter() {
            let (first_sibling, earlier_siblings, first_number) = match places[node.index()].idom {
                NONE => (0, &mut roots, 0),
                idom => {
                    let parent = &mut places[idom as usize];
                    (parent.first_child, &mut parent.child_count, parent.preorder + 1)
                }
            };
            let slot = (first_sibling + *earlier_siblings) as usize;
            let is_first = *earlier_siblings == 0;
            *earlier_siblings += 1;
            children[slot] = node;
            let preorder = if is_first {
                first_number
            } else {
                let sibling = &places[children[slot - 1].index()];
                sibling.preorder + sibling.subtree_size
            };
            let place = &mut places[node.index()];
            place.preorder = preorder;
            place.first_child = free;
            free += std::mem::take(&mut place.child_count);
        }
    }

    #[inline]
    fn place(&self, node: N) -> &Place {
        self.places.get(node.index()).unwrap_or(&UNREACHABLE)
    }

    /// Whether a path leads from an entry to `node`.
    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.place(node).rpo_number != NONE
    }

    /// The reachable nodes in reverse postorder.
    #[inline]
    pub fn rpo(&self) -> &[N] {
        &self.nodes[..self.nodes.len() / 2]
    }

    /// The position of `node` in [`rpo`](Self::rpo); `u32::MAX` if it is unreachable.
    #[inline]
    pub fn rpo_number(&self, node: N) -> u32 {
        self.place(node).rpo_number
    }

    /// The position of `node` in a preorder walk of the tree; `u32::MAX` if it is unreachable.
    #[inline]
    pub fn preorder_number(&self, node: N) -> u32 {
        self.place(node).preorder
    }

    /// The preorder numbers of the nodes that `node` dominates.
    #[inline]
    pub fn interval(&self, node: N) -> std::ops::Range<u32> {
        let place = self.place(node);
        place.preorder..place.preorder + place.subtree_size
    }

    /// The nodes that only the virtual entry dominates.
    pub fn roots(&self) -> &[N] {
        &self.nodes[self.nodes.len() / 2..][..self.root_count]
    }

    /// The immediate dominator. Roots and unreachable nodes have none.
    #[inline]
    pub fn idom(&self, node: N) -> Option<N> {
        let idom = self.place(node).idom;
        (idom != NONE).then(|| N::new(idom as usize))
    }

    /// The nodes that `node` immediately dominates, in reverse postorder.
    #[inline]
    pub fn children(&self, node: N) -> &[N] {
        let place = self.place(node);
        &self.nodes[self.nodes.len() / 2 + place.first_child as usize..][..place.child_count as usize]
    }

    /// How many nodes strictly dominate `node`; 0 if it is unreachable.
    #[inline]
    pub fn depth(&self, node: N) -> u32 {
        self.place(node).depth
    }

    /// Whether every path from an entry to `below` passes `above`. That holds if they are the same
    /// node, and if there is no such path.
    #[inline]
    pub fn dominates(&self, above: N, below: N) -> bool {
        let above = self.place(above);
        let below = self.place(below);
        below.preorder.wrapping_sub(above.preorder) < above.subtree_size || below.preorder == NONE
    }

    /// Whether `above` dominates `below` and is another node.
    #[inline]
    pub fn strictly_dominates(&self, above: N, below: N) -> bool {
        above != below && self.dominates(above, below)
    }

    /// The deepest node that dominates both, in logarithmic time. There is none if only the
    /// virtual entry does.
    pub fn nearest_common_dominator(&self, a: N, b: N) -> Option<N> {
        if self.dominates(b, a) {
            return Some(b);
        }
        let mut candidate = a;
        while !self.dominates(candidate, b) {
            let parent = self.idom(candidate)?;
            let jump = N::new(self.place(candidate).jump as usize);
            candidate = if self.dominates(jump, b) { parent } else { jump };
        }
        Some(candidate)
    }

    /// For each node, by index, where its dominance ends: the nodes that it does not strictly
    /// dominate, though it dominates one of their predecessors. Each list is in reverse postorder.
    pub fn frontiers(&self, graph: &impl Graph<Node = N>) -> Vec<Vec<N>> {
        let mut frontiers = vec![Vec::new(); self.places.len()];
        for &join in self.rpo() {
            for predecessor in graph.predecessors(join).filter(|&node| self.is_reachable(node)) {
                for node in std::iter::successors(Some(predecessor), |&node| self.idom(node)) {
                    if Some(node) == self.idom(join) || frontiers[node.index()].last() == Some(&join) {
                        break;
                    }
                    frontiers[node.index()].push(join);
                }
            }
        }
        frontiers
    }
}
