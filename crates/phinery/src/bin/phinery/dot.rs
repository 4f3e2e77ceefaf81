//! Writes a function's blocks as a graph in Graphviz's language.

use std::io::{self, Write};

/// Blocks are numbered, so that their names occur only in labels.
pub struct Graph<'o, W>(&'o mut W);

/// Graphviz reads escapes and HTML entities in a quoted label.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, "\u{fffd}")
}

impl<'o, W: Write> Graph<'o, W> {
    pub fn start(out: &'o mut W, title: &str) -> io::Result<Self> {
        writeln!(out, "digraph {{\n  label=\"{}\" labelloc=t\n  node [shape=box fontname=monospace]", escaped(title))?;
        Ok(Self(out))
    }

    pub fn node(&mut self, number: usize, lines: &[String]) -> io::Result<()> {
        let label: String = lines.iter().map(|line| escaped(line) + "\\l").collect();
        writeln!(self.0, "  n{number} [label=\"{label}\"]")
    }

    pub fn edge(&mut self, from: usize, to: usize, is_back: bool) -> io::Result<()> {
        writeln!(self.0, "  n{from} -> n{to}{}", if is_back { " [style=dashed constraint=false]" } else { "" })
    }

    pub fn finish(self) -> io::Result<()> {
        writeln!(self.0, "}}")
    }
}
