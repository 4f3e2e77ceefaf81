//! `phinery analyze`: shows an analysis, for a person or as JSON.

mod dot;
mod evolution;
mod rows;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phinery_ir::{Body, GlobalId, Module};
use serde_json::{Value as Json, json};

pub use self::rows::Subject;
use crate::failure::Outcome;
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

pub fn run(arguments: Arguments) -> Outcome {
    let module = front_end::load_with_values(&arguments.input)?;
    let chosen = match &arguments.function {
        Some(name) => choice::named(&module, name)?,
        None => module.functions().collect(),
    };
    let bodies: Vec<_> = chosen.into_iter().map(phinery::Function::as_internal).collect();
    let format = match (arguments.json, arguments.dot) {
        (true, _) => Format::Json,
        (_, true) => Format::Graph,
        _ => Format::Text,
    };
    let view = View { analysis: arguments.analysis, format, with_compares: arguments.compares };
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
    let view = View { analysis, format: Format::Text, with_compares: false };
    let mut text = Vec::new();
    show(&mut text, module, &module.bodies().collect::<Vec<_>>(), view).expect("a vector takes any write");
    text
}

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
    Graph,
}

#[derive(Clone, Copy)]
struct View {
    analysis: Analysis,
    format: Format,
    with_compares: bool,
}

/// What an analysis has found. That of loops has a second list for irreducible regions, and scalar evolution for values.
#[derive(Default)]
struct Rows {
    first: Vec<Json>,
    second: Vec<Json>,
}

impl Rows {
    fn add(&mut self, subject: &Subject<'_>, view: View) {
        match view.analysis {
            Analysis::Dominators => self.first.extend(subject.dominators()),
            Analysis::Loops => subject.loops(&mut self.first, &mut self.second),
            Analysis::Ranges => self.first.extend(subject.ranges()),
            Analysis::Memory => self.first.extend(subject.memory()),
            Analysis::Scev => subject.evolution(view.with_compares, &mut self.first, &mut self.second),
        }
    }

    fn take_all(&mut self) -> Vec<Json> {
        self.first.drain(..).chain(self.second.drain(..)).collect()
    }

    fn into_json(self, analysis: Analysis) -> Json {
        let Self { first, second } = self;
        match analysis {
            Analysis::Dominators => json!({ "blocks": first }),
            Analysis::Loops => json!({ "loops": first, "irreducible": second }),
            Analysis::Scev => json!({ "loops": first, "values": second }),
            Analysis::Ranges => json!({ "values": first }),
            Analysis::Memory => json!({ "accesses": first }),
        }
    }
}

/// Text and graphs are written function by function, and JSON at the end.
fn show(out: &mut impl Write, module: &Module, bodies: &[(GlobalId, &Body)], view: View) -> io::Result<()> {
    let mut rows = Rows::default();
    for &(id, body) in bodies {
        let subject = Subject::new(module, id, body);
        rows.add(&subject, view);
        match view.format {
            Format::Text => write_function(out, &subject, &rows.take_all())?,
            Format::Graph => subject.draw(matches!(view.analysis, Analysis::Dominators), &rows.take_all(), out)?,
            Format::Json => {}
        }
    }
    match view.format {
        Format::Json => writeln!(out, "{:#}", rows.into_json(view.analysis)),
        Format::Text | Format::Graph => Ok(()),
    }
}

fn write_function(out: &mut impl Write, subject: &Subject<'_>, rows: &[Json]) -> io::Result<()> {
    let Subject { module, id, .. } = *subject;
    let other_name = phinery_forms::source_name(module, id).filter(|&name| name != module.name(id));
    let other_name = other_name.map(|name| format!("  ; {}", String::from_utf8_lossy(name)));
    writeln!(out, "@{}{}", subject.name, other_name.unwrap_or_default())?;
    rows.iter().try_for_each(|row| write_row(out, row))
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
