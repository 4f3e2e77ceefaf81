//! The interpreter in full: whole programs, streams, and values of any type.

use std::fmt::{self, Write as _};
use std::io::{Read, Write};

use phinery_semantics::interpreter::{self as inner, Fault, FaultKind, Origin, Site, Streams};
use phinery_semantics::meaning::Shape;

use crate::{Error, ErrorKind, Function, Global, Module, Result, Type};

/// How many calls of a long stack are shown.
const CALLS_SHOWN: usize = 20;

/// One run of a module, with much of the C library. It stops with an error at undefined behaviour, and that tells the stack of
/// calls. [`Module::run`] is a short way for a function of scalars.
pub struct Interpreter<'a> {
    module: &'a Module,
    inner: inner::Interpreter<'a>,
}

/// A scalar of any type, or one lane of a vector or an aggregate. It is shown as `phinery run` prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lane(inner::Scalar);

/// How a run came to a proper end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The function has returned.
    Returned {
        /// What it gave, of which `void` has none.
        lanes: Vec<Lane>,
        /// If there is poison among them, where that comes from.
        poison: Option<String>,
    },
    /// The program has ended with this status.
    Exited(i32),
}

impl Lane {
    /// Reads `poison`, `true`, `false`, `null`, a decimal number that fits a scalar type, or its bits after `0x`.
    pub fn parse(ty: Type, text: &str) -> Option<Self> {
        inner::Scalar::parse(ty.as_scalar()?, text).map(Self)
    }

    /// `bits`, cut to a scalar type.
    pub fn from_bits(ty: Type, bits: u128) -> Option<Self> {
        Some(Self(inner::Scalar::new(ty.as_scalar()?, bits)))
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        Type::common(self.0.ty)
    }

    /// Its bits, unless it is poison or they do not fit.
    pub fn bits(&self) -> Option<u128> {
        self.0.to_u128()
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Module {
    /// An interpreter for one run. Unless it is given streams, the program has no input and its output is dropped.
    pub fn interpreter(&self) -> Interpreter<'_> {
        Interpreter { module: self, inner: inner::Interpreter::new(&self.inner) }
    }

    /// The types of the [`Lane`]s that make up a value, if it is not too large for the interpreter.
    pub fn lanes_of(&self, ty: Type) -> Option<Vec<Type>> {
        Some(Shape::of(&self.inner.cx, self.scope().open(ty).ok()?)?.lanes().map(Type::common).collect())
    }
}

/// A module in the block notation whose mutable registers and phis without labels are not converted to SSA, so that the
/// interpreter runs each form by its own rule. Nothing else can be done with it.
#[derive(Debug)]
pub struct AsWritten(Module);

impl AsWritten {
    /// There is none if the text has nothing that [`Module::parse`] would convert.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Option<Self>> {
        let text = text.as_ref();
        if phinery_bitcode::is_bitcode(text) {
            return Ok(None);
        }
        let module = phinery_forms::load(text).map_err(|diagnostic| Error::in_text(text, diagnostic))?.module;
        let differs = module.bodies().any(|(_, body)| body.all_insts().any(|inst| body.op(inst).is_notation()));
        Ok(differs.then(|| Self(Module::around(module))))
    }

    /// Its globals, in the same order as [`Module::globals`] gives those of the converted module.
    pub fn globals(&self) -> impl Iterator<Item = Global> {
        self.0.globals()
    }

    /// An interpreter for one run.
    pub fn interpreter(&self) -> Interpreter<'_> {
        self.0.interpreter()
    }
}

impl<'a> Interpreter<'a> {
    /// The steps that a run may take unless it is told otherwise.
    pub const DEFAULT_STEP_LIMIT: u64 = inner::DEFAULT_STEP_LIMIT;

    /// Stops the run after this many steps.
    pub fn step_limit(self, steps: u64) -> Self {
        Self { inner: self.inner.step_limit(steps), ..self }
    }

    /// Connects the program's standard streams.
    pub fn streams(self, input: &'a mut dyn Read, output: &'a mut dyn Write, errors: &'a mut dyn Write) -> Self {
        Self { inner: self.inner.streams(Streams { input, output, errors }), ..self }
    }

    /// Calls a function, with the lanes of all its arguments in a row.
    pub fn call(self, function: Global, arguments: &[Lane]) -> Result<Ending> {
        let arguments: Vec<_> = arguments.iter().map(|lane| lane.0.clone()).collect();
        let id = self.defined(function)?.id;
        conclude(self.module, self.inner.call(id, &arguments))
    }

    /// Runs the constructors, C's `main` with these words as its `argv`, and the exit handlers.
    pub fn run_main(self, main: Global, words: &[&[u8]]) -> Result<Ending> {
        let id = self.defined(main)?.id;
        conclude(self.module, self.inner.run_main(id, words))
    }

    fn defined(&self, function: Global) -> Result<Function<'a>> {
        self.module.scope().global(function)?;
        let missing = || {
            Error::new(ErrorKind::NotFound, format!("the module defines no function `@{}`", self.module.name(function)))
        };
        self.module.function(function).ok_or_else(missing)
    }
}

pub(crate) fn kind_of(fault: &Fault) -> ErrorKind {
    match fault.kind {
        FaultKind::UndefinedBehaviour => ErrorKind::UndefinedBehaviour,
        FaultKind::Aborted | FaultKind::LimitReached => ErrorKind::Stopped,
        FaultKind::Unsupported => ErrorKind::Unsupported,
        FaultKind::BadCall => ErrorKind::Invalid,
    }
}

fn conclude(module: &Module, outcome: inner::Outcome) -> Result<Ending> {
    Ok(match outcome.ending.map_err(|fault| Error::new(kind_of(&fault), describe(module, &fault)))? {
        inner::Ending::Exited(status) => Ending::Exited(status),
        inner::Ending::Returned { value, poison } => Ending::Returned {
            lanes: value.into_iter().map(Lane).collect(),
            poison: poison.map(|origin| describe_origin(module, origin)),
        },
    })
}

fn describe(module: &Module, fault: &Fault) -> String {
    let mut text = fault.to_string();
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

fn describe_site(module: &Module, site: Site) -> String {
    let function = module.function(module.scope().wrap(site.function)).expect("only definitions run");
    let inst = function.locals.wrap(site.inst);
    let block = &function.printed_names().1[&function.block_of(inst)];
    let line = function.source_position(inst).filter(|&(line, _)| line != 0).map(|(line, _)| format!(", line {line}"));
    let text = function.inst_text(inst).split_whitespace().collect::<Vec<_>>().join(" ");
    format!("@{}{}, block {block}: {text}", function.name(), line.unwrap_or_default())
}
