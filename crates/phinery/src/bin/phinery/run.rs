//! `phinery run`: interprets a program, or one function.

use std::fmt::Write as _;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phinery_ir::{GlobalId, Module, Type};
use phinery_semantics::interpreter::{
    DEFAULT_STEP_LIMIT, Ending, Fault, FaultKind, Interpreter, Origin, Scalar, Site, Streams,
};
use phinery_semantics::meaning::Shape;
use phinery_text::type_name;
use phinery_text::write::{Labels, print_instruction};

use crate::failure::{Failure, Outcome, warn};
use crate::{input, output};

/// Interpret a program, or call one function and print its result
#[derive(clap::Args)]
pub struct Arguments {
    /// The module, or `-` for standard input
    input: PathBuf,
    /// Call this function instead of running `main` as a program
    #[arg(long, value_name = "NAME")]
    call: Option<String>,
    /// Stop after this many steps
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEP_LIMIT)]
    steps: u64,
    /// The program's arguments; or the function's, each as `VALUE` or `NAME=VALUE`, with commas between lanes
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    arguments: Vec<String>,
}

/// How many calls of a long stack are shown.
const CALLS_SHOWN: usize = 20;

fn wrong_call(message: String) -> Failure {
    Failure::new(message).with_code(2)
}

pub fn run(arguments: Arguments) -> Outcome {
    let module = input::Source::read(&arguments.input)?.module_as_written()?;
    let function = choose_function(&module, arguments.call.as_deref())?;
    let is_program = arguments.call.is_none() && module.name(function) == b"main" && takes_argv(&module, function);

    let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
    let (mut input, mut output) = (io::stdin().lock(), BufWriter::with_capacity(capacity, io::stdout().lock()));
    let streams = Streams { input: &mut input, output: &mut output, errors: &mut io::stderr() };
    let interpreter = Interpreter::new(&module).step_limit(arguments.steps).streams(streams);
    let outcome = if is_program {
        let words = arguments.arguments.iter().map(String::as_bytes);
        interpreter.run_main(function, &[&module.identifier[..]].into_iter().chain(words).collect::<Vec<_>>())
    } else {
        interpreter.call(function, &bind(&module, function, &arguments.arguments)?)
    };
    output::write(None, |_| output.flush())?;

    match outcome.ending.map_err(|fault| Failure::new(describe(&module, &fault)))? {
        Ending::Exited(status) => return Ok(ExitCode::from(status as u8)),
        Ending::Returned { value, .. } if value.is_empty() => {}
        Ending::Returned { value, poison } => {
            let lanes: Vec<_> = value.iter().map(Scalar::to_string).collect();
            output::write(None, |out| writeln!(out, "{}", lanes.join(", ")))?;
            poison.into_iter().for_each(|origin| warn(describe_origin(&module, origin)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The named function, or else `main`, or else the only one.
fn choose_function(module: &Module, name: Option<&str>) -> Outcome<GlobalId> {
    let defined = |name: &str| module.find(name).filter(|&id| module.body(id).is_some());
    if let Some(name) = name {
        let missing = || wrong_call(format!("the module defines no function `{name}`"));
        return defined(name.strip_prefix('@').unwrap_or(name)).ok_or_else(missing);
    }
    let mut bodies = module.bodies();
    let only = bodies.next().filter(|_| bodies.next().is_none()).map(|(id, _)| id);
    defined("main").or(only).ok_or_else(|| wrong_call("the module has no `main`; name a function with `--call`".into()))
}

/// Is this C's `main`, and not just a function of that name?
fn takes_argv(module: &Module, main: GlobalId) -> bool {
    let signature = module.cx.signature(module.global(main).value_type);
    let params = matches!(*signature.params, [] | [Type::I32, Type::PTR] | [Type::I32, Type::PTR, Type::PTR]);
    params && matches!(signature.result, Type::I32 | Type::VOID)
}

/// The lanes of the function's arguments. Words without a name go to the parameters that are left, in order.
fn bind(module: &Module, function: GlobalId, words: &[String]) -> Outcome<Vec<Scalar>> {
    let body = module.body(function).expect("the function is defined");
    let mut labels = Labels::default();
    labels.assign(body);
    let names: Vec<_> = body.args().map(|arg| String::from_utf8_lossy(&labels.value(arg)[1..])).collect();
    let mut texts = vec![None; names.len()];
    for (name, text) in words.iter().filter_map(|word| word.rsplit_once('=')) {
        let position = names.iter().position(|known| known == name.trim_start_matches('%'));
        let position = position.ok_or_else(|| wrong_call(format!("the function has no parameter `{name}`")))?;
        if texts[position].replace(text).is_some() {
            return Err(wrong_call(format!("the parameter `{name}` is given twice")));
        }
    }
    let (mut unnamed, mut lanes) = (words.iter().map(String::as_str).filter(|word| !word.contains('=')), Vec::new());
    for ((arg, name), text) in body.args().zip(&names).zip(texts) {
        let ty = type_name(&module.cx, body.ty(arg));
        let missing =
            || wrong_call(format!("the parameter `{name}` needs a value of type {ty}: give it as `{name}=…`"));
        let text = text.or_else(|| unnamed.next()).ok_or_else(missing)?;
        let unfit = || wrong_call(format!("`{text}` is no value of type {ty}, which the parameter `{name}` has"));
        let shape = Shape::of(&module.cx, body.ty(arg));
        let shape = shape.filter(|shape| shape.lane_count() == text.split(',').count()).ok_or_else(unfit)?;
        for (ty, text) in shape.lanes().zip(text.split(',')) {
            lanes.push(Scalar::parse(ty, text.trim()).ok_or_else(unfit)?);
        }
    }
    match unnamed.next() {
        Some(extra) => Err(wrong_call(format!("the function has no parameter left for `{extra}`"))),
        None => Ok(lanes),
    }
}

fn describe(module: &Module, fault: &Fault) -> String {
    let mut text = fault.to_string();
    if fault.kind == FaultKind::LimitReached && fault.message.contains("step limit") {
        text += ", which `--steps` sets";
    }
    for (depth, &site) in fault.stack.iter().enumerate().take(CALLS_SHOWN) {
        _ = write!(text, "\n{} {}", if depth == 0 { "at" } else { "called from" }, describe_site(module, site));
    }
    if fault.stack.len() > CALLS_SHOWN {
        _ = write!(text, "\nand {} more calls", fault.stack.len() - CALLS_SHOWN);
    }
    fault.poison.into_iter().fold(text, |text, origin| text + "\n" + &describe_origin(module, origin))
}

fn describe_origin(module: &Module, origin: Origin) -> String {
    match origin {
        Origin::Instruction(site) => format!("the poison comes from {}", describe_site(module, site)),
        Origin::Constant => "the poison comes from a constant".into(),
        Origin::Argument => "the poison comes from an argument".into(),
    }
}

fn describe_site(module: &Module, Site { function, inst }: Site) -> String {
    let body = module.body(function).expect("only definitions run");
    let mut labels = Labels::default();
    labels.assign(body);
    let instruction = print_instruction(module, function, body, inst);
    let [name, block] = [module.name(function), labels.block(body.block_of(inst))].map(String::from_utf8_lossy);
    format!("@{name}, block {block}: {}", instruction.split_whitespace().collect::<Vec<_>>().join(" "))
}
