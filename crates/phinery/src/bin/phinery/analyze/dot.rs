//! Writes a function's blocks as a graph in Graphviz's language.

use std::collections::HashMap;
use std::io::{self, Write};

use phinery_analysis::Dominators;
use phinery_ir::EntityRef;
use serde_json::Value as Json;

use super::Subject;

impl Subject<'_> {
    /// The dominator tree or the control flow, with the rows in their blocks.
    pub(super) fn draw(&self, is_tree: bool, rows: &[Json], out: &mut impl Write) -> io::Result<()> {
        let body = self.body;
        let dominators = Dominators::new(body);
        let mut notes: HashMap<&str, Vec<String>> = HashMap::new();
        for row in rows {
            if let (Some(block), Some(text)) = (row["block"].as_str(), row["text"].as_str()) {
                notes.entry(block).or_default().push(text.into());
            } else if let Some(header) = row["header"].as_str() {
                notes.entry(header).or_default().push(format!("loop of depth {}", row["depth"]));
            }
        }
        let mut numbers = vec![0; body.block_bound()];
        body.blocks().iter().enumerate().for_each(|(number, block)| numbers[block.index()] = number);
        let mut graph = Graph::start(out, &format!("@{}", self.name))?;
        for &block in body.blocks() {
            let name = self.block(block);
            let number = numbers[block.index()];
            graph
                .node(number, &[vec![format!("%{name}")], notes.remove(name.as_str()).unwrap_or_default()].concat())?;
            let is_reachable = dominators.is_reachable(body, block);
            for &to in if is_tree { dominators.children(body, block) } else { body.succs(block) } {
                graph.edge(number, numbers[to.index()], is_reachable && dominators.block_dominates(body, to, block))?;
            }
        }
        graph.finish()
    }
}

/// Blocks are numbered, so that their names occur only in labels.
struct Graph<'o, W>(&'o mut W);

/// Graphviz reads escapes and HTML entities in a quoted label.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, "\u{fffd}")
}

impl<'o, W: Write> Graph<'o, W> {
    fn start(out: &'o mut W, title: &str) -> io::Result<Self> {
        writeln!(out, "digraph {{\n  label=\"{}\" labelloc=t\n  node [shape=box fontname=monospace]", escaped(title))?;
        Ok(Self(out))
    }

    fn node(&mut self, number: usize, lines: &[String]) -> io::Result<()> {
        let label: String = lines.iter().map(|line| escaped(line) + "\\l").collect();
        writeln!(self.0, "  n{number} [label=\"{label}\"]")
    }

    fn edge(&mut self, from: usize, to: usize, is_back: bool) -> io::Result<()> {
        writeln!(self.0, "  n{from} -> n{to}{}", if is_back { " [style=dashed constraint=false]" } else { "" })
    }

    fn finish(self) -> io::Result<()> {
        writeln!(self.0, "}}")
    }
}
