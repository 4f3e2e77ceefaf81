//! Running a function in the interpreter.

use phinery_ir as ir;
use phinery_semantics::interpreter::{self, Ending, Interpreter};

use crate::{Error, ErrorKind, Module, Result};

/// The steps that [`Module::run`] may take.
const STEP_LIMIT: u64 = 1_000_000_000;

/// An argument or a result of an interpreted function.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// An integer, read as signed except that an `i1` is 0 or 1; or a pointer's address.
    Int(i128),
    /// A `float` or a `double`.
    Float(f64),
    /// The result of an operation that broke a promise, such as an `add nsw` that overflowed.
    Poison,
}

/// What a run gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Execution {
    /// What the function returned: nothing for `void`, and one scalar for each lane of a vector or an aggregate.
    pub result: Vec<Scalar>,
    /// The status, if the program called `exit` and so never returned.
    pub exit_status: Option<i32>,
    /// What it wrote to standard output.
    pub output: Vec<u8>,
}

impl Scalar {
    fn to_inner(self, ty: ir::Type) -> Option<interpreter::Scalar> {
        match (self, ty) {
            (Self::Int(value), _) if ty.is_int() || ty.is_pointer() => Some(interpreter::Scalar::new(ty, value)),
            (Self::Float(value), ir::Type::DOUBLE) => Some(interpreter::Scalar::new(ty, value.to_bits())),
            (Self::Float(value), ir::Type::FLOAT) => Some(interpreter::Scalar::new(ty, (value as f32).to_bits())),
            (Self::Poison, _) => Some(interpreter::Scalar::poison(ty)),
            _ => None,
        }
    }

    fn from_inner(scalar: &interpreter::Scalar) -> Option<Self> {
        if scalar.bits.is_none() {
            return Some(Self::Poison);
        }
        let bits = scalar.to_u128()?;
        match (scalar.ty, scalar.ty.int_width()) {
            (ir::Type::DOUBLE, _) => Some(Self::Float(f64::from_bits(bits as u64))),
            (ir::Type::FLOAT, _) => Some(Self::Float(f32::from_bits(bits as u32).into())),
            (_, Some(width @ 2..=128)) => Some(Self::Int(ir::sign_extend(bits, width))),
            (ty, _) => (ty == ir::Type::I1 || ty.is_pointer()).then_some(Self::Int(bits as i128)),
        }
    }
}

impl Module {
    /// Interprets a function whose parameters are scalars, for at most a billion steps.
    ///
    /// The interpreter has much of the C library. It stops with an error at undefined behaviour.
    pub fn run(&self, function: &str, arguments: &[Scalar]) -> Result<Execution> {
        self.run_with_limit(function, arguments, STEP_LIMIT)
    }

    /// The same, for at most `steps` steps.
    pub fn run_with_limit(&self, function: &str, arguments: &[Scalar], steps: u64) -> Result<Execution> {
        let found = self.find(function).and_then(|global| self.function(global));
        let found = found
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the module defines no function `@{function}`")))?;
        let typed = arguments
            .iter()
            .zip(found.arguments())
            .map(|(scalar, argument)| scalar.to_inner(found.body.ty(found.locals.expect(argument))));
        let typed = typed.collect::<Option<Vec<_>>>().filter(|_| arguments.len() == found.arguments().len());
        let typed =
            typed.ok_or_else(|| Error::invalid(format!("the arguments do not fit the parameters of `@{function}`")))?;

        let outcome = Interpreter::new(&self.inner).step_limit(steps).call(found.id, &typed);
        let (lanes, exit_status) = match outcome.ending.map_err(|fault| self.explain(&fault))? {
            Ending::Returned { value, .. } => (value, None),
            Ending::Exited(status) => (Vec::new(), Some(status)),
        };
        let result = lanes.iter().map(Scalar::from_inner).collect::<Option<_>>();
        let result =
            result.ok_or_else(|| Error::new(ErrorKind::Unsupported, "the result does not fit in a `Scalar`"))?;
        Ok(Execution { result, exit_status, output: outcome.output })
    }

    fn explain(&self, fault: &interpreter::Fault) -> Error {
        let place = fault.stack.first().and_then(|site| {
            let function = self.function(self.scope().wrap(site.function))?;
            Some(format!(", in `@{}`, at `{}`", function.name(), function.inst_text(function.locals.wrap(site.inst))))
        });
        Error::new(crate::interpreter::kind_of(fault), format!("{fault}{}", place.unwrap_or_default()))
    }
}
