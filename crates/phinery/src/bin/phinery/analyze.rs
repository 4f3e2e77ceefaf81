//! `phinery analyze`: shows an analysis, for a person or as JSON.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phinery_analysis::{Dominators, Loops, PostDominators};
use phinery_ir::{Block, Body, EntityRef};
use phinery_text::write::Labels;
use serde_json::{Value as Json, json};

use crate::failure::{Failure, Outcome};
use crate::{input, output};

/// Show an analysis
#[derive(clap::Args)]
pub struct Arguments {
    analysis: Analysis,
    /// The module, or `-` for standard input
    input: PathBuf,
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Show only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Analysis {
    /// The dominator tree, with frontiers and post-dominators
    Dominators,
    /// Natural loops and irreducible regions
    Loops,
}

/// Deeper levels of a tree are indented no further, or a chain of blocks would print as a square.
const MAX_INDENT: usize = 24;

struct Function<'a> {
    name: String,
    body: &'a Body,
    labels: Labels,
}

pub fn run(arguments: Arguments) -> Outcome {
    let module = input::load(&arguments.input)?;
    let wanted = arguments.function.as_deref().map(|name| name.strip_prefix('@').unwrap_or(name));
    let bodies = module.bodies().filter(|&(id, _)| wanted.is_none_or(|name| module.name(id) == name.as_bytes()));
    let functions = bodies.map(|(id, body)| {
        let mut labels = Labels::default();
        labels.assign(body);
        Function { name: String::from_utf8_lossy(module.name(id)).into_owned(), body, labels }
    });
    let mut functions = functions.peekable();
    if let Some(name) = wanted.filter(|_| functions.peek().is_none()) {
        return Err(Failure::new(format!("the module defines no function `{name}`")));
    }
    output::write(None, |out| {
        let mut out = BufWriter::new(out);
        let (mut blocks, mut loops, mut irreducible) = (Vec::new(), Vec::new(), Vec::new());
        for function in functions {
            match arguments.analysis {
                Analysis::Dominators => blocks.extend(function.dominators()),
                Analysis::Loops => function.loops(&mut loops, &mut irreducible),
            }
            if !arguments.json {
                writeln!(out, "@{}", function.name)?;
                for row in blocks.drain(..).chain(loops.drain(..)).chain(irreducible.drain(..)) {
                    write_row(&mut out, &row)?;
                }
            }
        }
        match arguments.analysis {
            _ if !arguments.json => {}
            Analysis::Dominators => writeln!(out, "{:#}", json!({ "blocks": blocks }))?,
            Analysis::Loops => writeln!(out, "{:#}", json!({ "loops": loops, "irreducible": irreducible }))?,
        }
        out.flush()
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Function<'_> {
    fn name(&self, block: Block) -> String {
        String::from_utf8_lossy(&self.labels.block(block)[1..]).into_owned()
    }

    fn names(&self, blocks: impl IntoIterator<Item = Block>) -> Vec<String> {
        let mut blocks: Vec<_> = blocks.into_iter().collect();
        blocks.dedup();
        blocks.into_iter().map(|block| self.name(block)).collect()
    }

    /// The blocks in preorder of the tree, then the unreachable ones.
    fn dominators(&self) -> Vec<Json> {
        let (body, dominators, post_dominators) =
            (self.body, Dominators::new(self.body), PostDominators::new(self.body));
        let (tree, frontiers) = (dominators.snapshot(body), dominators.frontiers(body));
        let mut blocks = body.blocks().to_vec();
        blocks.sort_by_key(|&block| tree.preorder_number(block));
        let describe = |block: Block| {
            json!({
                "function": self.name,
                "name": self.name(block),
                "reachable": tree.is_reachable(block),
                "depth": tree.depth(block),
                "idom": tree.idom(block).map(|idom| self.name(idom)),
                "ipdom": post_dominators.ipdom(body, block).map(|ipdom| self.name(ipdom)),
                "frontier": self.names(frontiers[block.index()].iter().copied()),
            })
        };
        blocks.into_iter().map(describe).collect()
    }

    fn loops(&self, rows: &mut Vec<Json>, irreducible: &mut Vec<Json>) {
        let (body, loops) = (self.body, Loops::new(self.body, &Dominators::new(self.body)));
        rows.extend(loops.all(body).map(|id| {
            json!({
                "function": self.name,
                "header": self.name(loops.header(body, id)),
                "depth": loops.depth(body, id),
                "parent": loops.parent(body, id).map(|parent| self.name(loops.header(body, parent))),
                "preheader": loops.preheader(body, id).map(|block| self.name(block)),
                "blocks": self.names(loops.blocks(body, id)),
                "latches": self.names(loops.back_edges(body, id).map(|edge| edge.from)),
                "exits": self.names(loops.exit_edges(body, id).into_iter().map(|edge| body.target(edge))),
            })
        }));
        if !loops.is_reducible(body) {
            let blocks =
                body.blocks().iter().copied().filter(|&block| loops.snapshot(body).is_in_irreducible_region(block));
            irreducible.push(json!({ "function": self.name, "blocks": self.names(blocks) }));
        }
    }
}

/// One line for a block, a loop or a function's irreducible regions, with the facts of its JSON.
fn write_row(out: &mut impl Write, row: &Json) -> io::Result<()> {
    let depth = row["depth"].as_u64().unwrap_or(1) as usize;
    match (row["name"].as_str(), row["header"].as_str()) {
        (Some(name), _) if row["reachable"] == false => return writeln!(out, "  %{name}  unreachable"),
        (Some(name), _) => write!(out, "{}%{name}", "  ".repeat(MAX_INDENT.min(depth + 1)))?,
        (_, Some(header)) => write!(out, "{}loop %{header}", "  ".repeat(MAX_INDENT.min(depth)))?,
        _ => write!(out, "  irreducible")?,
    }
    for fact in ["idom", "ipdom", "frontier", "preheader", "blocks", "latches", "exits"] {
        let names = row[fact].as_array().map_or(std::slice::from_ref(&row[fact]), Vec::as_slice);
        let names: Vec<_> = names.iter().filter_map(Json::as_str).collect();
        if !names.is_empty() {
            write!(out, "  {fact}: %{}", names.join(" %"))?;
        }
    }
    writeln!(out)
}
