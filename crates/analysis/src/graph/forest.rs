//! The forest of natural loops, and the irreducible regions that it cannot describe.
//!
//! An edge whose target dominates its source is a back edge. Its target is a loop's header, and the
//! loop is whatever reaches a back edge without passing the header. Inner loops are found first and
//! then stand for all their nodes, so each edge is followed a constant number of times.
//!
//! A cycle with no back edge has several entries. Such cycles are no loops here; they are marked.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, entity_impl};

use super::{Graph, NONE, Tree};

/// A natural loop. Ids follow a preorder walk of the forest, so a loop precedes those inside it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone)]
struct LoopData<N> {
    header: N,
    parent: PackedOption<Loop>,
    depth: u32,
    /// This loop and those inside it have this many consecutive ids.
    nest_size: u32,
    /// The nest's nodes are `members[first_member..][..member_count]`.
    first_member: u32,
    member_count: u32,
    has_irreducible_region: bool,
}

/// The natural loops of a graph.
pub struct Forest<N> {
    loops: Vec<LoopData<N>>,
    /// By node index; empty if there are no loops.
    innermost: Vec<PackedOption<Loop>>,
    /// The nodes in loops, with their place in reverse postorder, grouped by innermost loop.
    members: Vec<(u32, N)>,
    /// By node index; empty if the graph is reducible.
    irreducible: Vec<bool>,
}

impl<N: EntityRef> Forest<N> {
    /// Finds the loops of `graph`, whose dominator tree is `tree`.
    pub fn new(graph: &impl Graph<Node = N>, tree: &Tree<N>) -> Self {
        let mut forest = Forest { loops: vec![], innermost: vec![], members: vec![], irreducible: vec![] };
        let mut headers = Vec::new();
        let mut reducible = true;
        for &node in tree.rpo() {
            for source in graph.predecessors(node) {
                if tree.is_reachable(source) && tree.rpo_number(source) >= tree.rpo_number(node) {
                    if !tree.dominates(node, source) {
                        reducible = false;
                    } else if headers.last() != Some(&node) {
                        headers.push(node);
                    }
                }
            }
        }
        if !headers.is_empty() {
            let parents = forest.discover(graph, tree, &headers);
            forest.arrange(&headers, &parents);
            forest.list_members(tree);
        }
        if !reducible {
            forest.mark_irreducible_regions(graph, tree);
        }
        forest
    }

    /// Fills `innermost` and returns each loop's parent, naming loops by their place in `headers`.
    fn discover(&mut self, graph: &impl Graph<Node = N>, tree: &Tree<N>, headers: &[N]) -> Vec<u32> {
        self.innermost.resize(graph.node_count(), None.into());
        let mut parents = vec![NONE; headers.len()];
        let mut outermost: Vec<usize> = (0..headers.len()).collect();
        let mut work = Vec::new();
        for (this, &header) in headers.iter().enumerate().rev() {
            self.innermost[header.index()] = Loop::new(this).into();
            work.extend(graph.predecessors(header).filter(|&source| tree.dominates(header, source)));
            while let Some(node) = work.pop() {
                if let Some(inner) = self.innermost[node.index()].expand() {
                    let inner = representative(&mut outermost, inner.index());
                    if inner != this {
                        (parents[inner], outermost[inner]) = (this as u32, this);
                        work.extend(graph.predecessors(headers[inner]));
                    }
                } else if tree.is_reachable(node) {
                    self.innermost[node.index()] = Loop::new(this).into();
                    work.extend(graph.predecessors(node));
                }
            }
        }
        parents
    }

    /// Renames the loops in preorder. A parent's header precedes its children's in `headers`.
    fn arrange(&mut self, headers: &[N], parents: &[u32]) {
        let mut sizes = vec![1; headers.len()];
        for (inner, &parent) in parents.iter().enumerate().rev().filter(|&(_, &parent)| parent != NONE) {
            sizes[parent as usize] += sizes[inner];
        }
        let blank = LoopData {
            header: headers[0],
            parent: None.into(),
            depth: 1,
            nest_size: 1,
            first_member: 0,
            member_count: 0,
            has_irreducible_region: false,
        };
        self.loops.resize(headers.len(), blank);
        let mut ids: Vec<Loop> = Vec::with_capacity(headers.len());
        let mut next_outermost = 0;
        for ((&header, &parent), &size) in headers.iter().zip(parents).zip(&sizes) {
            let parent = ids.get(parent as usize).copied();
            let (base, taken) = match parent {
                Some(parent) => (parent.0, &mut self.loops[parent.index()].nest_size),
                None => (0, &mut next_outermost),
            };
            let id = Loop(base + *taken);
            *taken += size;
            let depth = parent.map_or(1, |parent| self.depth(parent) + 1);
            let data = &mut self.loops[id.index()];
            data.header = header;
            data.parent = parent.into();
            data.depth = depth;
            ids.push(id);
        }
        for slot in &mut self.innermost {
            *slot = slot.map(|old| ids[old.index()]).into();
        }
    }

    fn list_members(&mut self, tree: &Tree<N>) {
        let innermost = &self.innermost;
        let in_loops = tree.rpo().iter().filter(|node| innermost[node.index()].is_some());
        self.members.extend(in_loops.map(|&node| (tree.rpo_number(node), node)));
        self.members.sort_unstable_by_key(|&(number, node)| (innermost[node.index()].expand(), number));
        let first_of = |id: u32| self.members.partition_point(|(_, node)| innermost[node.index()].unwrap().0 < id);
        for (id, data) in (0..).zip(&mut self.loops) {
            data.first_member = first_of(id) as u32;
            data.member_count = first_of(id + data.nest_size) as u32 - data.first_member;
        }
    }

    /// Marks the strongly connected components that remain once back edges are ignored. Reverse
    /// postorder is the first half of Kosaraju's algorithm; this is the second.
    fn mark_irreducible_regions(&mut self, graph: &impl Graph<Node = N>, tree: &Tree<N>) {
        self.irreducible.resize(graph.node_count(), false);
        let mut seen = vec![false; graph.node_count()];
        let mut work = Vec::new();
        for &first in tree.rpo() {
            if !std::mem::replace(&mut seen[first.index()], true) {
                work.push(first);
            }
            while let Some(node) = work.pop() {
                for source in graph.predecessors(node).filter(|&source| !tree.dominates(node, source)) {
                    if !std::mem::replace(&mut seen[source.index()], true) {
                        self.irreducible[first.index()] = true;
                        self.irreducible[source.index()] = true;
                        work.push(source);
                    }
                }
            }
        }
        // A loop holds a whole cycle unless its header lies on the cycle: no other node of it can
        // be entered from outside.
        for &node in tree.rpo().iter().filter(|node| self.irreducible[node.index()]) {
            let around = self.innermost(node).and_then(|id| match self.header(id) == node {
                true => self.parent(id),
                false => Some(id),
            });
            if let Some(id) = around {
                self.loops[id.index()].has_irreducible_region = true;
            }
        }
        for id in self.iter().rev() {
            if let Some(parent) = self.parent(id) {
                self.loops[parent.index()].has_irreducible_region |= self.has_irreducible_region(id);
            }
        }
    }

    /// The number of loops.
    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// Whether there are no natural loops.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Every loop, each before those inside it. Reversed, inner loops come first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<N> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// The node through which every path enters the loop.
    pub fn header(&self, id: Loop) -> N {
        self.loops[id.index()].header
    }

    /// The smallest loop around this one.
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id.index()].parent.expand()
    }

    /// The loops directly inside this one.
    pub fn children(&self, id: Loop) -> impl Iterator<Item = Loop> {
        let end = id.0 + self.loops[id.index()].nest_size;
        let within = move |next: u32| (next < end).then_some(Loop(next));
        std::iter::successors(within(id.0 + 1), move |child| within(child.0 + self.loops[child.index()].nest_size))
    }

    /// Whether no loop lies inside this one.
    pub fn is_innermost(&self, id: Loop) -> bool {
        self.loops[id.index()].nest_size == 1
    }

    /// 1 for an outermost loop, 2 for a loop inside that, and so on.
    pub fn depth(&self, id: Loop) -> u32 {
        self.loops[id.index()].depth
    }

    /// The smallest loop that contains `node`.
    #[inline]
    pub fn innermost(&self, node: N) -> Option<Loop> {
        self.innermost.get(node.index())?.expand()
    }

    /// Whether `inner` is `outer` or lies inside it.
    #[inline]
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        inner.0.wrapping_sub(outer.0) < self.loops[outer.index()].nest_size
    }

    /// Whether `node` is in the loop or in one inside it.
    #[inline]
    pub fn contains(&self, id: Loop, node: N) -> bool {
        self.innermost(node).is_some_and(|inner| self.encloses(id, inner))
    }

    /// How many nodes the loop contains.
    pub fn size(&self, id: Loop) -> usize {
        self.loops[id.index()].member_count as usize
    }

    /// The nodes that the loop contains, in reverse postorder. The header is first.
    ///
    /// The list is made on demand, since those of a deep nest add up to the square of its size.
    pub fn blocks(&self, id: Loop) -> Vec<N> {
        let mut members = self.members[self.loops[id.index()].first_member as usize..][..self.size(id)].to_vec();
        members.sort_by_key(|&(number, _)| number);
        members.into_iter().map(|(_, node)| node).collect()
    }

    /// Whether every cycle passes the header of a loop that contains it.
    pub fn is_reducible(&self) -> bool {
        self.irreducible.is_empty()
    }

    /// Whether `node` lies on a cycle that has no back edge.
    pub fn is_in_irreducible_region(&self, node: N) -> bool {
        self.irreducible.get(node.index()).is_some_and(|&marked| marked)
    }

    /// Whether a cycle with no back edge may lie inside the loop, so that one iteration can run a
    /// block many times although no inner loop says so.
    pub fn has_irreducible_region(&self, id: Loop) -> bool {
        self.loops[id.index()].has_irreducible_region
    }
}

/// The `find` of union-find, with path halving.
fn representative(links: &mut [usize], mut member: usize) -> usize {
    while links[member] != member {
        links[member] = links[links[member]];
        member = links[member];
    }
    member
}
