//! `phinery analyze`: shows an analysis, for a person or as JSON.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phinery_analysis::{Dominators, Loops, MemoryDef, MemorySsa, MemoryState, PostDominators, Program};
use phinery_ir::{Block, Body, EntityRef, GlobalId, Module};
use phinery_text::write::Labels;
use serde_json::{Value as Json, json};

use crate::failure::Outcome;
use crate::place::{line_of, line_of_block};
use crate::{choice, front_end, output};

/// Show an analysis
#[derive(clap::Args)]
pub struct Arguments {
    analysis: Analysis,
    /// The module, a C, C++ or Rust source, or `-` for standard input
    input: PathBuf,
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Write a graph for Graphviz for each function
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Show only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// With `scev`, show every `icmp` too
    #[arg(long)]
    compares: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Analysis {
    /// The dominator tree, with frontiers and post-dominators
    Dominators,
    /// Natural loops and irreducible regions
    Loops,
    /// The ranges and known bits of integers, block by block
    Ranges,
    /// Memory SSA: the version of memory that each access sees and makes
    Memory,
    /// Scalar evolution: trip counts, and each value's expression
    Scev,
}

/// Deeper levels of a tree are indented no further, or a chain of blocks would print as a square.
const MAX_INDENT: usize = 24;

struct Function<'a> {
    name: String,
    module: &'a Module,
    id: GlobalId,
    body: &'a Body,
    labels: Labels,
}

pub fn run(arguments: Arguments) -> Outcome {
    let module = front_end::load_with_values(&arguments.input)?;
    let chosen = match &arguments.function {
        Some(name) => choice::named(&module, name)?,
        None => module.functions().collect(),
    };
    let bodies: Vec<_> = chosen.into_iter().map(phinery::Function::as_internal).collect();
    let view = View {
        analysis: arguments.analysis,
        as_json: arguments.json,
        as_graph: arguments.dot,
        with_compares: arguments.compares,
    };
    output::write(None, |out| {
        let mut out = BufWriter::new(out);
        show(&mut out, module.as_internal(), &bodies, view).and_then(|()| out.flush())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// What `phinery analyze NAME` prints.
pub fn as_text(module: &phinery::Module, name: &str) -> Vec<u8> {
    let module = module.as_internal();
    let analysis = clap::ValueEnum::from_str(name, false).expect("the name of an analysis");
    let view = View { analysis, as_json: false, as_graph: false, with_compares: false };
    let mut text = Vec::new();
    show(&mut text, module, &module.bodies().collect::<Vec<_>>(), view).expect("a vector takes any write");
    text
}

#[derive(Clone, Copy)]
struct View {
    analysis: Analysis,
    as_json: bool,
    as_graph: bool,
    with_compares: bool,
}

fn show(out: &mut impl Write, module: &Module, bodies: &[(GlobalId, &Body)], view: View) -> io::Result<()> {
    let View { analysis, as_json, as_graph, with_compares } = view;
    let mut rows = Vec::new();
    let mut irreducible = Vec::new();
    let mut values = Vec::new();
    for &(id, body) in bodies {
        let mut labels = Labels::default();
        labels.assign(body);
        let function =
            Function { name: String::from_utf8_lossy(module.name(id)).into_owned(), module, id, body, labels };
        match analysis {
            Analysis::Dominators => rows.extend(function.dominators()),
            Analysis::Loops => function.loops(&mut rows, &mut irreducible),
            Analysis::Ranges => rows.extend(function.ranges()),
            Analysis::Memory => rows.extend(function.memory()),
            Analysis::Scev => {
                let Function { name, module, id, body, labels } = &function;
                crate::evolution::Subject { name, module, id: *id, body, labels }.describe(
                    with_compares,
                    &mut rows,
                    &mut values,
                );
            }
        }
        if as_graph {
            let rows: Vec<_> = rows.drain(..).chain(irreducible.drain(..)).chain(values.drain(..)).collect();
            function.draw(matches!(analysis, Analysis::Dominators), &rows, out)?;
        } else if !as_json {
            let other_name = phinery_forms::source_name(module, id).filter(|&name| name != module.name(id));
            let other_name = other_name.map(|name| format!("  ; {}", String::from_utf8_lossy(name)));
            writeln!(out, "@{}{}", function.name, other_name.unwrap_or_default())?;
            for row in rows.drain(..).chain(irreducible.drain(..)).chain(values.drain(..)) {
                write_row(out, &row)?;
            }
        }
    }
    match analysis {
        _ if !as_json => {}
        Analysis::Dominators => writeln!(out, "{:#}", json!({ "blocks": rows }))?,
        Analysis::Loops => writeln!(out, "{:#}", json!({ "loops": rows, "irreducible": irreducible }))?,
        Analysis::Scev => writeln!(out, "{:#}", json!({ "loops": rows, "values": values }))?,
        Analysis::Ranges => writeln!(out, "{:#}", json!({ "values": rows }))?,
        Analysis::Memory => writeln!(out, "{:#}", json!({ "accesses": rows }))?,
    }
    Ok(())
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
        let body = self.body;
        let dominators = Dominators::new(body);
        let post_dominators = PostDominators::new(body);
        let tree = dominators.snapshot(body);
        let frontiers = dominators.frontiers(body);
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

    /// The dominator tree or the control flow, with the rows in their blocks.
    fn draw(&self, is_tree: bool, rows: &[Json], out: &mut impl Write) -> io::Result<()> {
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
        let mut graph = crate::dot::Graph::start(out, &format!("@{}", self.name))?;
        for &block in body.blocks() {
            let name = self.name(block);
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

    fn ranges(&self) -> Vec<Json> {
        let named = phinery_opt::value_facts(self.module, self.id).into_iter();
        let named =
            named.filter(|known| known.value.index() < self.body.value_bound() && !self.body.is_constant(known.value));
        let describe = |phinery_opt::ValueFacts { block, value, facts }| {
            let name = String::from_utf8_lossy(&self.labels.value(value)[1..]);
            json!({
                "function": self.name,
                "block": self.name(block),
                "name": name,
                "line": self.body.as_inst(value).and_then(|inst| line_of(self.module, self.body, inst)),
                "first": facts.range.first(),
                "last": facts.range.last(),
                "zeros": facts.zeros,
                "ones": facts.ones,
                "text": format!("%{name}: {facts}"),
            })
        };
        named.map(describe).collect()
    }

    /// Version 0 is memory as the caller left it. An access's `position` counts from its block's start.
    fn memory(&self) -> Vec<Json> {
        let body = self.body;
        let dominators = Dominators::new(body);
        let memory = MemorySsa::new(Program::new(self.module), body, &dominators);
        let mut written = vec![None; body.value_bound()];
        for state in memory.states() {
            if let MemoryDef::Write { inst, .. } = memory.def(state) {
                written[inst.index()] = Some(state.index());
            }
        }
        let mut rows = Vec::new();
        for &block in dominators.rpo(body) {
            let row = |position: Option<usize>, sees: Vec<usize>, makes: Option<usize>, what: &str| {
                let versions: Vec<_> = sees.iter().map(|version| format!("m{version}")).collect();
                let text = format!(
                    "{}{what} {}",
                    makes.map_or(String::new(), |version| format!("m{version} = ")),
                    versions.join(", ")
                );
                json!({
                    "function": self.name,
                    "block": self.name(block),
                    "position": position,
                    "line": position.and_then(|at| line_of(self.module, body, body.insts(block)[at])),
                    "sees": sees,
                    "makes": makes,
                    "text": text,
                })
            };
            if let Some(phi) = memory.at_start(block).filter(|&state| memory.def(state) == MemoryDef::Phi(block)) {
                let inputs = body.preds(block).iter().filter_map(|edge| memory.at_end(edge.from));
                rows.push(row(None, inputs.map(MemoryState::index).collect(), Some(phi.index()), "phi of"));
            }
            for (position, &inst) in body.insts(block).iter().enumerate() {
                let result = if body.ty(inst).is_void() { &b""[..] } else { self.labels.value(inst.value()) };
                let what = format!("{} {}", body.op(inst).name(), String::from_utf8_lossy(result));
                let what = format!("{} sees", what.trim_end());
                rows.extend(
                    memory
                        .before(inst)
                        .map(|seen| row(Some(position), vec![seen.index()], written[inst.index()], &what)),
                );
            }
        }
        rows
    }

    fn loops(&self, rows: &mut Vec<Json>, irreducible: &mut Vec<Json>) {
        let body = self.body;
        let loops = Loops::new(body, &Dominators::new(body));
        rows.extend(loops.all(body).map(|id| {
            json!({
                "function": self.name,
                "header": self.name(loops.header(body, id)),
                "line": line_of_block(self.module, body, loops.header(body, id)),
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

/// One line with the facts of a row's JSON.
fn write_row(out: &mut impl Write, row: &Json) -> io::Result<()> {
    let line = row["line"].as_u64().map_or(String::new(), |line| format!("  ; line {line}"));
    if let (Some(block), Some(text)) = (row["block"].as_str(), row["text"].as_str()) {
        return writeln!(out, "  in %{block}  {text}{line}");
    }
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
    writeln!(out, "{line}")
}
