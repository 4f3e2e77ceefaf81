//! The graph algorithms against their definitions, on random graphs.

use cranelift_entity::{EntityRef, entity_impl};

use super::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node(u32);
entity_impl!(Node, "n");

#[derive(Debug)]
struct Lists {
    successors: Vec<Vec<Node>>,
    predecessors: Vec<Vec<Node>>,
}

impl Graph for Lists {
    type Node = Node;

    fn node_count(&self) -> usize {
        self.successors.len()
    }

    fn successors(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> {
        self.successors[node.index()].iter().copied()
    }

    fn predecessors(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> {
        self.predecessors[node.index()].iter().copied()
    }
}

impl Lists {
    fn new(count: u32, edges: impl Iterator<Item = (u32, u32)>) -> Self {
        let mut graph = Lists { successors: vec![vec![]; count as usize], predecessors: vec![vec![]; count as usize] };
        for (from, to) in edges {
            graph.successors[from as usize].push(Node(to));
            graph.predecessors[to as usize].push(Node(from));
        }
        graph
    }

    fn nodes(&self) -> impl Iterator<Item = Node> + Clone + use<> {
        (0..self.node_count()).map(Node::new)
    }

    /// What `starts` reach along the edges that are `open`.
    fn reach(&self, starts: &[Node], open: impl Fn(Node, Node) -> bool) -> Vec<bool> {
        let mut seen = vec![false; self.node_count()];
        let mut work = starts.to_vec();
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut seen[node.index()], true) {
                work.extend(self.successors(node).filter(|&next| open(node, next)));
            }
        }
        seen
    }
}

fn for_random_graphs(check: impl Fn(&Lists, &[Node], &mut fastrand::Rng)) {
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.u32(1..if seed % 10 == 0 { 45 } else { 12 });
        let entries: Vec<_> = (0..1 + seed % 3 / 2 * 2).map(|_| Node(rng.u32(..count))).collect();
        let edge_count = rng.u32(count..=2 * count);
        let graph = Lists::new(count, (0..edge_count).map(|_| (rng.u32(..count), rng.u32(..count))));
        check(&graph, &entries, &mut rng);
    }
}

#[test]
fn a_dominator_is_on_every_path() {
    for_random_graphs(|graph, entries, _| {
        let tree = Tree::new(graph, entries);
        for above in graph.nodes() {
            let others: Vec<_> = entries.iter().copied().filter(|&entry| entry != above).collect();
            let avoiding = graph.reach(&others, |_, next| next != above);
            for below in graph.nodes() {
                assert_eq!(tree.dominates(above, below), !avoiding[below.index()], "{above} {below} {graph:?}");
            }
            let children: Vec<_> = tree.rpo().iter().copied().filter(|&node| tree.idom(node) == Some(above)).collect();
            assert_eq!(tree.children(above), children);
        }
        for &a in tree.rpo() {
            assert_eq!(tree.roots().contains(&a), tree.depth(a) == 0);
            for &b in tree.rpo() {
                let common = graph.nodes().filter(|&node| tree.dominates(node, a) && tree.dominates(node, b));
                assert_eq!(tree.nearest_common_dominator(a, b), common.max_by_key(|&node| tree.depth(node)));
            }
        }
    });
}

#[test]
fn the_quick_way_gives_the_same_tree() {
    for_random_graphs(|graph, entries, _| {
        let quick = Tree::along(graph, &Order::new(graph, entries[0]));
        let general = Tree::new(graph, &entries[..1]);
        assert_eq!(quick.rpo(), general.rpo());
        assert!(graph.nodes().all(|node| quick.idom(node) == general.idom(node)), "{graph:?}");
    });
}

#[test]
fn iterated_frontiers_are_the_closure_of_frontiers() {
    for_random_graphs(|graph, entries, rng| {
        let tree = Tree::new(graph, entries);
        let frontiers = tree.frontiers(graph);
        for &node in tree.rpo() {
            let ends_at = |join: &Node| {
                !tree.strictly_dominates(node, *join)
                    && graph.predecessors(*join).any(|from| tree.is_reachable(from) && tree.dominates(node, from))
            };
            assert_eq!(frontiers[node.index()], tree.rpo().iter().copied().filter(ends_at).collect::<Vec<_>>());
        }
        let definitions: Vec<_> = graph.nodes().filter(|_| rng.u8(..4) == 0).collect();
        let mut closure = vec![];
        let mut work = definitions.clone();
        while let Some(node) = work.pop() {
            for &join in &frontiers[node.index()] {
                if !closure.contains(&join) {
                    closure.push(join);
                    work.push(join);
                }
            }
        }
        closure.sort_by_key(|&node| tree.rpo_number(node));
        // With no steps for the lists, the index of the edges serves.
        for frontiers in [0, usize::MAX].map(|steps| Frontiers::within(graph, &tree, steps)) {
            for floor in [None, Some(tree.rpo()[rng.usize(..tree.rpo().len())])] {
                let is_below = |node: Node| floor.is_none_or(|floor| tree.strictly_dominates(floor, node));
                let mut found = vec![false; graph.node_count()];
                let admit = |join: Node| is_below(join) && !std::mem::replace(&mut found[join.index()], true);
                assert!(frontiers.close(&mut definitions.clone(), usize::MAX, admit));
                let found = tree.rpo().iter().filter(|node| found[node.index()]);
                assert!(found.eq(closure.iter().filter(|&&join| is_below(join))), "{graph:?}");
            }
        }
    });
}

#[test]
fn every_node_reaches_an_exit_and_no_exit_another() {
    for_random_graphs(|graph, _, _| {
        let exits = exits(graph, graph.nodes());
        for node in graph.nodes() {
            let reached = graph.reach(&[node], |_, _| true);
            let count = exits.iter().filter(|exit| reached[exit.index()]).count();
            assert!(count == 1 || (count > 1 && !exits.contains(&node)), "{node} {graph:?}");
        }
    });
}

#[test]
fn a_loop_is_what_reaches_a_back_edge() {
    for_random_graphs(|graph, entries, _| {
        let tree = Tree::new(graph, entries);
        let forest = Forest::new(graph, &tree);
        for &header in tree.rpo() {
            let inside = |node: &Node| {
                let reached = graph.reach(&[*node], |_, next| next != header);
                tree.dominates(header, *node)
                    && graph.predecessors(header).any(|latch| reached[latch.index()] && tree.dominates(header, latch))
            };
            let blocks: Vec<_> = tree.rpo().iter().copied().filter(inside).collect();
            let id = forest.iter().find(|&id| forest.header(id) == header);
            assert_eq!(id.map_or(vec![], |id| forest.blocks(id)), blocks, "{header} {graph:?}");
            let on_headless_cycle = |allowed: &[Node]| {
                let forward = |from, to| !tree.dominates(to, from) && allowed.contains(&to);
                let next: Vec<_> = graph.successors(header).filter(|&to| forward(header, to)).collect();
                graph.reach(&next, forward)[header.index()]
            };
            assert_eq!(forest.is_in_irreducible_region(header), on_headless_cycle(tree.rpo()));
            for around in forest.iter() {
                assert!(forest.has_irreducible_region(around) || !on_headless_cycle(&forest.blocks(around)));
            }
            let Some(id) = id else { continue };
            assert!(graph.nodes().all(|node| forest.contains(id, node) == blocks.contains(&node)));
            assert_eq!(forest.depth(id) as usize, forest.iter().filter(|&id| forest.contains(id, header)).count());
            assert!(forest.children(id).eq(forest.iter().filter(|&inner| forest.parent(inner) == Some(id))));
        }
    });
}

#[test]
fn long_chains_and_deep_nests_need_no_stack() {
    let count = 300_000;
    let chain = (1..count).map(|node| (node - 1, node));
    let graph = Lists::new(count, chain.chain((0..count / 2).map(|header| (count - 1 - header, header))));
    let tree = Tree::new(&graph, &[Node(0)]);
    let forest = Forest::new(&graph, &tree);
    assert_eq!(tree.depth(Node(count - 1)), count - 1);
    assert_eq!(forest.innermost(Node(count / 2)).map(|id| forest.depth(id)), Some(count / 2));
}
