//! `phinery run`: runs a program or one function, in the interpreter or on the processor.

mod arguments;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[expect(unsafe_code, reason = "it calls the user's program")]
mod native;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phinery::{AsWritten, Ending, Error, ErrorKind, Function, Global, Interpreter, Lane, Level, Module, Type};

use crate::failure::{Failure, Outcome, note, warn};
use crate::front_end::{self, Language};
use crate::{choice, opt, output};

/// Run a program, or call one function and print its result
#[derive(clap::Args)]
pub struct Arguments {
    /// The module, a C, C++ or Rust source, or `-` for standard input
    input: PathBuf,
    /// Call this function instead of running `main` as a program
    #[arg(long, visible_alias = "call", value_name = "NAME")]
    function: Option<String>,
    /// Stop the interpreter after this many steps
    #[arg(long, value_name = "N", default_value_t = Interpreter::DEFAULT_STEP_LIMIT, conflicts_with = "jit")]
    steps: u64,
    /// Compile into memory and run on the processor, which does not stop at undefined behaviour
    #[arg(long)]
    jit: bool,
    /// The level for --jit: -O0 to -O3, -Os or -Oz
    #[arg(short = 'O', value_name = "LEVEL", value_parser = opt::level, default_value = "2", requires = "jit")]
    level: Level,
    /// The program's arguments; or the function's, each as `VALUE` or `NAME=VALUE`, with commas between lanes
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    arguments: Vec<String>,
}

enum Call {
    /// C's `main`, with its `argv`.
    Program(Vec<String>),
    Function(Vec<Lane>),
}

pub fn run(arguments: Arguments) -> Outcome {
    let source = front_end::read(&arguments.input)?;
    let mut module = source.module()?;
    module.name_values_after_variables();
    // In Rust this is not the source's `main`, but what calls that.
    let start = module.find("main").and_then(|main| module.function(main)).filter(|_| arguments.function.is_none());
    let function = start.map_or_else(|| choice::one(&module, arguments.function.as_deref()), Ok)?;
    let call = if arguments.function.is_none() && is_c_main(function) {
        Call::Program([module.identifier().into_owned()].into_iter().chain(arguments.arguments).collect())
    } else {
        Call::Function(arguments::bind(&module, function, &arguments.arguments)?)
    };
    let function = function.global();
    let language = Language::of(&arguments.input);
    let lacking = language.filter(|_| !arguments.jit && matches!(call, Call::Program(_)));
    let lacking = lacking.and_then(|language| lacking_library(&module, language));
    if let Some(library) = lacking {
        note(format!("the interpreter lacks {library}, so the program runs as with `--jit`"));
    }
    let ending = if arguments.jit || lacking.is_some() {
        native::run(module, function, &call, arguments.level)?
    } else {
        let written = AsWritten::parse(&source.text).map_err(Failure::new)?;
        interpret(&module, written.as_ref(), function, &call, arguments.steps)?
    };
    match ending {
        Ending::Exited(status) => return Ok(ExitCode::from(status as u8)),
        Ending::Returned { lanes, .. } if lanes.is_empty() => {}
        Ending::Returned { lanes, poison } => {
            let lanes: Vec<_> = lanes.iter().map(Lane::to_string).collect();
            output::write(None, |out| writeln!(out, "{}", lanes.join(", ")))?;
            poison.into_iter().for_each(warn);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Is this C's `main`, and not just a function of that name?
fn is_c_main(function: Function<'_>) -> bool {
    let params: Vec<Type> = function.arguments().map(|argument| function.type_of(argument)).collect();
    function.name() == "main"
        && [Type::I32, Type::PTR, Type::PTR].starts_with(&params)
        && params.len() != 1
        && [Type::I32, Type::VOID].contains(&function.result_type())
}

fn lacking_library(module: &Module, language: Language) -> Option<&'static str> {
    let is_of_library = |name: &str| {
        ["_ZSt", "_ZNSt", "_ZNKSt"].iter().any(|start| name.starts_with(start))
            && !name.contains("__throw_")
            && !name.contains("terminate")
    };
    let mut declared = module.globals().filter(|&global| module.function(global).is_none());
    match language {
        Language::Rust => Some("Rust's standard library"),
        _ => declared.any(|global| is_of_library(&module.name(global))).then_some("C++'s standard library"),
    }
}

fn interpret(
    module: &Module,
    written: Option<&AsWritten>,
    function: Global,
    call: &Call,
    steps: u64,
) -> Outcome<Ending> {
    const BUFFER_SIZE: usize = 64 << 10;
    let capacity = if io::stdout().is_terminal() { 0 } else { BUFFER_SIZE };
    let mut input = io::stdin().lock();
    let mut output = BufWriter::with_capacity(capacity, io::stdout().lock());
    let mut errors = io::stderr();
    let interpreter = written.map_or_else(|| module.interpreter(), AsWritten::interpreter);
    let mut twins = module.globals().zip(written.into_iter().flat_map(AsWritten::globals));
    let function = twins.find(|&(own, _)| own == function).map_or(function, |(_, twin)| twin);
    let interpreter = interpreter.step_limit(steps).streams(&mut input, &mut output, &mut errors);
    let ending = match call {
        Call::Program(words) => interpreter.run_main(function, &words.iter().map(String::as_bytes).collect::<Vec<_>>()),
        Call::Function(lanes) => interpreter.call(function, lanes),
    };
    output::write(None, |_| output.flush())?;
    ending.map_err(with_advice)
}

fn with_advice(error: Error) -> Failure {
    let (cause, stack) = error.message().split_at(error.message().find('\n').unwrap_or(error.message().len()));
    let advice = match error.kind() {
        ErrorKind::Stopped if cause.contains("step limit") => ", which `--steps` sets",
        ErrorKind::Unsupported => "; try `--jit`",
        _ => "",
    };
    Failure::new(format!("{cause}{advice}{stack}"))
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod native {
    use super::{Call, Ending, Failure, Global, Level, Module, Outcome};

    pub(super) fn run(_: Module, _: Global, _: &Call, _: Level) -> Outcome<Ending> {
        Err(Failure::new("phinery generates code only for x86-64 Linux"))
    }
}
