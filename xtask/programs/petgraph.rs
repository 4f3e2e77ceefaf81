include!("common.rs");
use petgraph::algo::{dijkstra, dominators, kosaraju_scc, greedy_matching, min_spanning_tree};
use petgraph::data::Element;
use petgraph::graphmap::DiGraphMap;
fn main() {
    // A node for each word with the length of the next, and an edge from each to its follower.
    let text = text(1 << 20);
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut followers = DiGraphMap::<_, _>::new();
    for (place, three) in words.windows(3).enumerate() {
        followers.add_edge((three[0], three[1].len()), (three[1], three[2].len()), 1 + place % 97);
    }
    let graph = followers.into_graph::<u32>();
    for start in graph.node_indices().take(12) {
        let distances = dijkstra(&graph, start, None, |edge| *edge.weight());
        let dominators = dominators::simple_fast(&graph, start);
        println!("{} {}", distances.values().sum::<usize>(), dominators.immediately_dominated_by(start).count());
    }
    let weight = |element| if let Element::Edge { weight, .. } = element { weight } else { 0 };
    println!("{} {}", kosaraju_scc(&graph).len(), min_spanning_tree(&graph).map(weight).sum::<usize>());
    println!("{}", greedy_matching(&graph).len());
}
