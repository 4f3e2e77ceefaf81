//! `phinery explain`: one page that shows what each pass did to a function, and why some things were left undone.
//!
//! The page holds the record as JSON, and its script puts every string into the document as text.

mod listing;
mod recorder;

use std::path::PathBuf;
use std::process::ExitCode;

use phinery_ir::{GlobalId, Module};
use phinery_opt::{Level, Options, Pipeline};

use self::recorder::Recorder;
use crate::failure::{Failure, Outcome};
use crate::{input, output};

/// How many functions an error suggests.
const MAX_SUGGESTED: usize = 8;

/// Write a page that shows what each pass does to a function
#[derive(clap::Args)]
#[command(after_help = "Example:\n  phinery explain program.ll --function main -o main.html")]
pub struct Arguments {
    /// The module, or `-` for standard input
    input: PathBuf,
    /// The function to follow [default: the only one, or `main`]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Where to write the page [default: standard output]
    #[arg(short)]
    output: Option<PathBuf>,
    /// The level: -O0 to -O3, -Os or -Oz [default: -O2]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = LEVELS.map(|(name, _)| name), hide_possible_values = true, conflicts_with = "passes")]
    level: Option<String>,
    /// The passes to run, with commas between
    #[arg(long, value_name = "NAMES")]
    passes: Option<String>,
}

const LEVELS: [(&str, Level); 6] =
    [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os), ("z", Level::Oz)];

pub fn run(arguments: Arguments) -> Outcome {
    let level = LEVELS.into_iter().find(|(name, _)| Some(*name) == arguments.level.as_deref()).unwrap_or(LEVELS[2]);
    let (pipeline, recipe) = match &arguments.passes {
        Some(list) => {
            (Pipeline::parse(list).map_err(|error| Failure::new(error).with_code(2))?, format!("-passes={list}"))
        }
        None => (Pipeline::for_level(level.1), format!("-O{}", level.0)),
    };
    output::refuse_to_overwrite(&arguments.input, arguments.output.as_deref())?;
    let mut module = input::load(&arguments.input)?;
    let recorder = Recorder::new(&module, choose(&module, arguments.function.as_deref())?);
    phinery_opt::run(&mut module, &pipeline, Options { observer: Some(&recorder), ..Options::default() })
        .map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
    let mut record = recorder.finish(&module);
    (record["file"], record["recipe"]) = (arguments.input.display().to_string().into(), recipe.into());
    // Only `<` could end the element that holds the record.
    let record = record.to_string().replace('<', "\\u003c");
    output::write(arguments.output.as_deref(), |out| {
        let (style, graph, page) = (include_str!("page.css"), include_str!("graph.js"), include_str!("page.js"));
        out.write_all(
            format!(include_str!("page.html"), style = style, record = record, graph = graph, page = page).as_bytes(),
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

fn choose(module: &Module, wanted: Option<&str>) -> Outcome<GlobalId> {
    let defined: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
    let named = |name: &str| defined.iter().copied().find(|&id| module.name(id) == name.as_bytes());
    let (found, complaint) = match (wanted, &defined[..]) {
        (_, []) => return Err(Failure::new("the module defines no function")),
        (Some(name), _) => {
            (named(name).or(name.strip_prefix('@').and_then(named)), format!("the module defines no function `{name}`"))
        }
        (None, &[only]) => return Ok(only),
        (None, _) => (named("main"), "choose a function with `--function`".into()),
    };
    found.ok_or_else(|| {
        let mut names: Vec<_> = defined.iter().map(|&id| String::from_utf8_lossy(module.name(id))).collect();
        names.sort_by_key(|name| !wanted.is_some_and(|part| name.contains(part)));
        let more = if names.len() > MAX_SUGGESTED { ", and more" } else { "" };
        names.truncate(MAX_SUGGESTED);
        Failure::new(format!("{complaint}; it has {}{more}", names.join(", "))).with_code(2)
    })
}
