//! A minimum cut, by Dinic's blocking flows.
//!
//! The callers are right with any division of the nodes, and only better with a cheaper one. So the search may stop early.

use crate::function::NONE;

/// Each phase is linear in the graph. Control flow needs a few; the cap keeps a contrived graph linear too.
const MAX_PHASES: usize = 12;

#[derive(Clone, Copy)]
struct Node {
    /// What the source can still send it or, if negative, what it can still send the sink.
    supply: f32,
    first_arc: u32,
    /// The arcs before this one lead nowhere in this phase.
    current_arc: u32,
    level: u32,
}

/// Arcs come in pairs, each the reverse of the other.
#[derive(Clone, Copy)]
struct Arc {
    to: u32,
    next: u32,
    capacity: f32,
}

#[derive(Default)]
pub struct MinCut {
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    /// The nodes that the source can still send something.
    sources: Vec<u32>,
    /// The nodes that have a level. They are often few, so a phase looks at no others.
    queue: Vec<u32>,
    path: Vec<u32>,
}

impl MinCut {
    pub fn reset(&mut self, nodes: usize) {
        self.nodes.clear();
        self.nodes.resize(nodes, Node { supply: 0.0, first_arc: NONE, current_arc: NONE, level: NONE });
        self.arcs.clear();
        self.queue.clear();
    }

    /// It costs this much to have `node` on the sink's side.
    #[inline]
    pub fn attract(&mut self, node: u32, cost: f32) {
        self.nodes[node as usize].supply += cost;
    }

    /// It costs this much to have `node` on the source's side.
    #[inline]
    pub fn repel(&mut self, node: u32, cost: f32) {
        self.nodes[node as usize].supply -= cost;
    }

    /// It costs `forward` if only `from` is on the source's side, and `backward` if only `to` is.
    #[inline]
    pub fn link(&mut self, from: u32, to: u32, forward: f32, backward: f32) {
        for (tail, head, capacity) in [(from, to, forward), (to, from, backward)] {
            let next = std::mem::replace(&mut self.nodes[tail as usize].first_arc, self.arcs.len() as u32);
            self.arcs.push(Arc { to: head, next, capacity });
        }
    }

    /// Finds the cheapest cut with the fewest nodes on the source's side. Returns what it saves against having none there.
    pub fn solve(&mut self) -> f32 {
        self.sources.clear();
        self.sources.extend((0..).zip(&self.nodes).filter(|(_, node)| node.supply > 0.0).map(|(index, _)| index));
        let mut phases = 0;
        while self.find_levels() && phases < MAX_PHASES {
            for position in 0..self.sources.len() {
                let source = self.sources[position];
                while self.nodes[source as usize].supply > 0.0 && self.augment(source) {}
            }
            self.sources.retain(|&source| self.nodes[source as usize].supply > 0.0);
            phases += 1;
        }
        self.sources.iter().map(|&source| self.nodes[source as usize].supply).sum()
    }

    #[inline]
    pub fn is_on_source_side(&self, node: u32) -> bool {
        let node = &self.nodes[node as usize];
        node.level != NONE && node.supply >= 0.0
    }

    /// A breadth-first search from the source. Returns whether it reaches the sink.
    fn find_levels(&mut self) -> bool {
        self.queue.drain(..).for_each(|index| self.nodes[index as usize].level = NONE);
        self.queue.extend_from_slice(&self.sources);
        self.sources.iter().for_each(|&source| self.nodes[source as usize].level = 0);
        let mut reaches_sink = false;
        let mut next = 0;
        while let Some(&index) = self.queue.get(next) {
            next += 1;
            let node = self.nodes[index as usize];
            self.nodes[index as usize].current_arc = node.first_arc;
            if node.supply < 0.0 {
                reaches_sink = true;
                continue;
            }
            let mut arc = node.first_arc;
            while let Some(&Arc { to, next, capacity }) = self.arcs.get(arc as usize) {
                if capacity > 0.0 && self.nodes[to as usize].level == NONE {
                    self.nodes[to as usize].level = node.level + 1;
                    self.queue.push(to);
                }
                arc = next;
            }
        }
        reaches_sink
    }

    /// Sends flow from `start` to the sink along one path of rising levels, if there is one.
    fn augment(&mut self, start: u32) -> bool {
        self.path.clear();
        let mut at = start as usize;
        while self.nodes[at].supply >= 0.0 {
            let node = self.nodes[at];
            match self.arcs.get(node.current_arc as usize) {
                Some(arc) if arc.capacity > 0.0 && self.nodes[arc.to as usize].level == node.level + 1 => {
                    self.path.push(node.current_arc);
                    at = arc.to as usize;
                }
                Some(arc) => self.nodes[at].current_arc = arc.next,
                None => {
                    let Some(arc) = self.path.pop() else { return false };
                    at = self.arcs[arc as usize ^ 1].to as usize;
                    self.nodes[at].current_arc = self.arcs[arc as usize].next;
                }
            }
        }
        let ends = self.nodes[start as usize].supply.min(-self.nodes[at].supply);
        let flow = self.path.iter().fold(ends, |flow, &arc| flow.min(self.arcs[arc as usize].capacity));
        self.nodes[start as usize].supply -= flow;
        self.nodes[at].supply += flow;
        for &arc in &self.path {
            self.arcs[arc as usize].capacity -= flow;
            self.arcs[arc as usize ^ 1].capacity += flow;
        }
        true
    }
}

#[test]
fn cuts_a_chain_at_its_cheapest_link() {
    let mut cut = MinCut::default();
    cut.reset(4);
    cut.attract(0, 10.0);
    cut.repel(3, 10.0);
    [5.0, 2.0, 7.0].into_iter().zip(0..).for_each(|(cost, node)| cut.link(node, node + 1, cost, cost));
    assert_eq!(cut.solve(), 8.0);
    assert_eq!([0, 1, 2, 3].map(|node| cut.is_on_source_side(node)), [true, true, false, false]);
}

#[test]
fn a_later_phase_forgets_the_nodes_that_it_no_longer_reaches() {
    let mut cut = MinCut::default();
    for _ in 0..2 {
        cut.reset(4);
        cut.attract(0, 1.0);
        cut.link(0, 1, 5.0, 5.0);
        cut.repel(1, 3.0);
        cut.attract(2, 4.0);
        cut.link(2, 3, 5.0, 5.0);
        assert_eq!(cut.solve(), 4.0);
        assert_eq!([0, 1, 2, 3].map(|node| cut.is_on_source_side(node)), [false, false, true, true]);
    }
}
