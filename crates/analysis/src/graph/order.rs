//! A depth-first search from one entry.

use cranelift_entity::EntityRef;

use super::Graph;

/// The nodes that an entry reaches, and where their cycles close.
pub struct Order<N> {
    pub postorder: Vec<N>,
    /// By node: does an edge from further on lead back to it?
    pub is_header: Vec<bool>,
    pub has_cycle: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Open,
    Closed,
}

impl<N: EntityRef> Order<N> {
    /// Successors are taken last to first, so that the reverse order keeps the first one first.
    pub fn new(graph: &impl Graph<Node = N>, entry: N) -> Self {
        let count = graph.node_count();
        let mut order = Self { postorder: Vec::with_capacity(count), is_header: vec![false; count], has_cycle: false };
        let mut states = vec![State::New; count];
        let mut path = Vec::with_capacity(count);
        let mut node = entry;
        let mut successors = graph.successors(entry);
        states[entry.index()] = State::Open;
        loop {
            let Some(next) = successors.next_back() else {
                states[node.index()] = State::Closed;
                order.postorder.push(node);
                let Some(parent) = path.pop() else { return order };
                (node, successors) = parent;
                continue;
            };
            match states[next.index()] {
                State::New => {
                    states[next.index()] = State::Open;
                    path.push((node, successors));
                    node = next;
                    successors = graph.successors(next);
                }
                State::Open => (order.is_header[next.index()], order.has_cycle) = (true, true),
                State::Closed => {}
            }
        }
    }
}
