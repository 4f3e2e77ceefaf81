//! `phinery explain`: one page that shows what each pass did to a function, and why some things were left undone.
//!
//! The page holds the record as JSON, and its script puts every string into the document as text.

mod listing;
mod recorder;

use std::path::PathBuf;
use std::process::ExitCode;

use phinery_opt::{Level, Options, Pipeline};

use self::recorder::Recorder;
use crate::failure::{Failure, Outcome};
use crate::{choice, front_end, input, output};

/// Write a page that shows what each pass does to a function
#[derive(clap::Args)]
#[command(after_help = "Example:\n  phinery explain program.ll --function main -o main.html")]
pub struct Arguments {
    /// The module, a C, C++ or Rust source, or `-` for standard input
    input: PathBuf,
    /// The function to follow [default: the only one, or `main`]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Where to write the page [default: standard output]
    #[arg(short)]
    output: Option<PathBuf>,
    /// The level: -O0 to -O3, -Os or -Oz [default: -O2]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"], hide_possible_values = true, conflicts_with = "passes")]
    level: Option<String>,
    /// The passes to run, with commas between
    #[arg(long, value_name = "NAMES")]
    passes: Option<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let level = arguments.level.as_deref().unwrap_or("2");
    let (pipeline, recipe) = match &arguments.passes {
        Some(list) => (Pipeline::parse(list).map_err(Failure::wrong_call)?, format!("-passes={list}")),
        None => (Pipeline::for_level(Level::from_name(level).expect("it was checked")), format!("-O{level}")),
    };
    output::refuse_to_overwrite(&arguments.input, arguments.output.as_deref())?;
    let mut module = front_end::load(&arguments.input)?;
    input::hint_if_unoptimizable(&module);
    module.name_values_after_variables();
    let chosen = choice::one(&module, arguments.function.as_deref())?.as_internal().0;
    let mut module = module.into_internal();
    let recorder = Recorder::new(&module, chosen);
    phinery_opt::run(&mut module, &pipeline, Options { observer: Some(&recorder), ..Options::default() })
        .map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
    let mut record = recorder.finish(&module);
    record["file"] = arguments.input.display().to_string().into();
    record["recipe"] = recipe.into();
    // Only `<` could end the element that holds the record.
    let record = record.to_string().replace('<', "\\u003c");
    output::write(arguments.output.as_deref(), |out| {
        let style = include_str!("page.css");
        let graph = include_str!("graph.js");
        let page = include_str!("page.js");
        out.write_all(
            format!(include_str!("page.html"), style = style, record = record, graph = graph, page = page).as_bytes(),
        )
    })?;
    Ok(ExitCode::SUCCESS)
}
