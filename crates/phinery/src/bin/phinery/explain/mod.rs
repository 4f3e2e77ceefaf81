//! `phinery explain`: one page that shows what each pass did to a function, and why some things were left undone.
//!
//! The page holds the record as JSON, and its script puts every string into the document as text.

mod listing;
mod recorder;

use std::path::PathBuf;
use std::process::ExitCode;

use phinery_opt::{Level, Options, Pipeline, Request};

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
    /// The passes to run, by phinery's names or LLVM's, with commas between
    #[arg(long, value_name = "NAMES")]
    passes: Option<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let level = arguments.level.as_deref().unwrap_or("2");
    let (requests, recipe) = match &arguments.passes {
        Some(list) => (requests_in(list)?, format!("-passes={list}")),
        None => {
            let pipeline = Pipeline::for_level(Level::from_name(level).expect("it was checked"));
            (vec![Request::Run(pipeline)], format!("-O{level}"))
        }
    };
    output::refuse_to_overwrite(&arguments.input, arguments.output.as_deref())?;
    let mut module = front_end::load(&arguments.input)?;
    input::hint_if_unoptimizable(&module);
    module.name_values_after_variables();
    let chosen = choice::one(&module, arguments.function.as_deref())?.as_internal().0;
    let mut module = module.into_internal();
    let recorder = Recorder::new(&module, chosen);
    for request in requests {
        match request {
            Request::Run(pipeline) => {
                let options = Options { observer: Some(&recorder), ..Options::default() };
                phinery_opt::run(&mut module, &pipeline, options)
                    .map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
            }
            Request::StripDebugInfo => _ = module.strip_debug_info(),
            Request::Print(_) => unreachable!("it was refused"),
        }
    }
    let mut record = recorder.finish(&module);
    record["file"] = arguments.input.display().to_string().into();
    record["recipe"] = recipe.into();
    output::write(arguments.output.as_deref(), |out| out.write_all(page_of(&record).as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

fn requests_in(list: &str) -> Outcome<Vec<Request>> {
    let requests = phinery_opt::parse_requests(list).map_err(Failure::wrong_call)?;
    if requests.iter().any(|request| matches!(request, Request::Print(_))) {
        return Err(Failure::wrong_call("`explain` prints no analysis: `phinery analyze` does"));
    }
    Ok(requests)
}

fn page_of(record: &serde_json::Value) -> String {
    // Only `<` could end the element that holds the record.
    let record = record.to_string().replace('<', "\\u003c");
    let style = include_str!("page.css");
    let graph = include_str!("graph.js");
    let page = include_str!("page.js");
    format!(include_str!("page.html"), style = style, record = record, graph = graph, page = page)
}
