//! Finds immediate dominators in O(edges × log nodes), without recursion.
//!
//! This is the simple version in Lengauer and Tarjan, "A Fast Algorithm for Finding Dominators in a
//! Flowgraph" (1979). Vertices are named by their preorder number. Number 0 is the virtual entry,
//! which has an edge to each real one.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Graph, NONE};

/// Work lists of graphs up to this size stay on the stack.
const SMALL: usize = 32;
const VIRTUAL_ENTRY: u32 = 0;

type List<T> = SmallVec<[T; SMALL]>;

#[derive(Clone, Copy)]
struct Vertex {
    node: u32,
    /// The parent in the search tree.
    parent: u32,
    /// An ancestor in the search tree; path compression moves it upwards.
    ancestor: u32,
    /// The vertex of least semidominator on the path from `ancestor`, exclusive, to this one.
    best: u32,
    semidominator: u32,
    idom: u32,
    /// The list of vertices whose semidominator this is, linked through `next_in_bucket`.
    bucket: u32,
    next_in_bucket: u32,
}

impl Vertex {
    fn new(node: u32, number: u32, parent: u32) -> Self {
        let ancestor = parent;
        let semidominator = parent;
        let idom = parent;
        Vertex { node, parent, ancestor, best: number, semidominator, idom, bucket: NONE, next_in_bucket: NONE }
    }
}

/// Calls `found` on each node that an entry reaches, in reverse postorder, with its immediate
/// dominator. That is `None` where only the virtual entry dominates the node.
pub(super) fn immediate_dominators<G: Graph>(
    graph: &G,
    entries: &[G::Node],
    mut found: impl FnMut(G::Node, Option<G::Node>),
) {
    let mut numbers = List::from_elem(NONE, graph.node_count());
    let mut vertices = List::with_capacity(graph.node_count() + 1);
    let mut postorder = List::with_capacity(graph.node_count());
    search(graph, entries, &mut numbers, &mut vertices, &mut postorder);
    solve(graph, &numbers, &mut vertices);

    let node = |number: u32| G::Node::new(vertices[number as usize].node as usize);
    for &number in postorder.iter().rev() {
        let idom = vertices[number as usize].idom;
        found(node(number), (idom != VIRTUAL_ENTRY).then(|| node(idom)));
    }
}

/// Successors are searched last to first, which makes reverse postorder list them first to last.
fn search<G: Graph>(
    graph: &G,
    entries: &[G::Node],
    numbers: &mut [u32],
    vertices: &mut List<Vertex>,
    postorder: &mut List<u32>,
) {
    vertices.push(Vertex::new(NONE, VIRTUAL_ENTRY, VIRTUAL_ENTRY));
    let mut stack = List::new();
    for &entry in entries.iter().rev() {
        let mut next = (numbers[entry.index()] == NONE).then_some((entry, VIRTUAL_ENTRY));
        loop {
            if let Some((node, parent)) = next {
                let number = vertices.len() as u32;
                numbers[node.index()] = number;
                vertices.push(Vertex::new(node.index() as u32, number, parent));
                stack.push((number, graph.successors(node)));
            }
            let Some((number, successors)) = stack.last_mut() else { break };
            next = successors.rfind(|node| numbers[node.index()] == NONE).map(|node| (node, *number));
            if next.is_none() {
                postorder.push(*number);
                stack.pop();
            }
        }
    }
    for entry in entries {
        vertices[numbers[entry.index()] as usize].semidominator = VIRTUAL_ENTRY;
    }
}

fn solve<G: Graph>(graph: &G, numbers: &[u32], vertices: &mut [Vertex]) {
    let mut path = List::new();
    for number in (1..vertices.len() as u32).rev() {
        let Vertex { node, parent, mut semidominator, .. } = vertices[number as usize];
        for predecessor in graph.predecessors(G::Node::new(node as usize)) {
            match numbers[predecessor.index()] {
                NONE => {}
                earlier if earlier <= number => semidominator = semidominator.min(earlier),
                later => {
                    let best = least_semidominator(vertices, later, number + 1, &mut path);
                    semidominator = semidominator.min(vertices[best as usize].semidominator);
                }
            }
        }
        vertices[number as usize].semidominator = semidominator;
        // Where the parent is the semidominator it is the dominator too, as `idom` already says.
        if semidominator != parent {
            let bucket = std::mem::replace(&mut vertices[semidominator as usize].bucket, number);
            vertices[number as usize].next_in_bucket = bucket;
        }

        let mut waiting = std::mem::replace(&mut vertices[parent as usize].bucket, NONE);
        while waiting != NONE {
            let best = least_semidominator(vertices, waiting, number, &mut path);
            let idom = if vertices[best as usize].semidominator < parent { best } else { parent };
            vertices[waiting as usize].idom = idom;
            waiting = vertices[waiting as usize].next_in_bucket;
        }
    }
    for number in 1..vertices.len() {
        let Vertex { idom, semidominator, .. } = vertices[number];
        if idom != semidominator {
            vertices[number].idom = vertices[idom as usize].idom;
        }
    }
}

/// The vertex of least semidominator among `start` and its ancestors numbered `first_linked` or more.
fn least_semidominator(vertices: &mut [Vertex], start: u32, first_linked: u32, path: &mut List<u32>) -> u32 {
    let mut top = start;
    while vertices[top as usize].ancestor >= first_linked {
        path.push(top);
        top = vertices[top as usize].ancestor;
    }
    let Vertex { ancestor, mut best, .. } = vertices[top as usize];
    while let Some(below) = path.pop() {
        let own = vertices[below as usize].best;
        if vertices[own as usize].semidominator <= vertices[best as usize].semidominator {
            best = own;
        }
        vertices[below as usize].best = best;
        vertices[below as usize].ancestor = ancestor;
    }
    best
}
