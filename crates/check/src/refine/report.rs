//! Puts a counterexample into words, and has the interpreter confirm it where that can run it.

use std::fmt;

use num_bigint::BigUint;
use phinery_semantics::interpreter::{Ending, FaultKind, Interpreter, Scalar};
use phinery_semantics::meaning::{ADDRESS_WIDTH, EXCEPTIONS};
use rustc_hash::FxHashMap;

use super::Problem;
use super::differences::{IN_EXCEPTIONS, IN_MEMORY};
use crate::Function;
use crate::encode::{Execution, Typed};
use crate::memory::{BLOCK_WIDTH, Chunk};
use crate::smt::Term;

/// The steps that the interpreter gets for each function.
const STEP_LIMIT: u64 = 1_000_000;

/// An input on which the target does what the source cannot.
#[derive(Clone, Debug, PartialEq)]
pub struct Counterexample {
    pub difference: &'static str,
    /// Each argument's name and value.
    pub inputs: Vec<(String, String)>,
    /// What the source does. If it has choices, this is one of the things that it may do.
    pub source: String,
    pub target: String,
    /// Whether the interpreter ran both functions and saw them differ.
    pub is_confirmed: bool,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.difference)?;
        self.inputs.iter().try_for_each(|(name, value)| write!(f, "\n  {name} = {value}"))?;
        write!(f, "\n  source: {}\n  target: {}", self.source, self.target)?;
        if self.is_confirmed { f.write_str("\n  confirmed by the interpreter") } else { Ok(()) }
    }
}

/// The terms whose values a counterexample shows.
pub struct Report<'p, 'a> {
    problem: &'p Problem<'a>,
    /// As the functions have them, and with the source's choices made.
    terms: Vec<Term>,
    asked: Vec<Term>,
}

type Model<'m> = FxHashMap<Term, &'m BigUint>;

impl<'p, 'a> Report<'p, 'a> {
    pub(super) fn new(problem: &'p Problem<'a>) -> Self {
        let t = problem.t;
        let differences = &problem.differences;
        let mut terms = vec![differences.at.block, differences.at.address];
        let lanes = problem
            .inputs
            .iter()
            .flat_map(|input| &input.lanes)
            .chain(&problem.source.result)
            .chain(&problem.target.result);
        terms.extend(lanes.flat_map(|(_, lane)| [lane.bits, lane.poison]));
        terms.extend(problem.inputs.iter().map(|input| input.is_undef));
        terms.extend(differences.list.iter().chain(&problem.target.undefined).map(|entry| entry.0));
        terms.extend(differences.last_bytes.iter().flat_map(|byte| [byte.bits, byte.poison]));
        terms.extend(
            [&problem.source, &problem.target].iter().flat_map(|side| [side.returns, side.unwinds, side.call_count]),
        );
        let environments = [&problem.source, &problem.target].into_iter().filter_map(|side| side.environment);
        terms.extend(environments.flat_map(|each| [each.raised.owed, each.raised.allowed]));
        terms.sort_unstable();
        terms.dedup();
        let mut asked = terms.clone();
        t.substitute(&mut asked, &problem.shared_addresses());
        t.substitute(
            &mut asked,
            &problem.source_choices.iter().map(|choice| (choice.variable, choice.usual)).collect(),
        );
        Report { problem, terms, asked }
    }

    pub fn asked(&self) -> &[Term] {
        &self.asked
    }

    pub fn counterexample(&self, values: &[BigUint]) -> Counterexample {
        let problem = self.problem;
        let model: Model = self.terms.iter().copied().zip(values).collect();
        let holds = |term: Term| model[&term].bits() > 0;
        let differences = &problem.differences;
        let difference = differences.list.iter().find(|entry| holds(entry.0)).map_or("the two differ", |entry| entry.1);
        let body = problem.functions[0].body;
        let mut unnamed = 0..;
        let inputs = body.args().zip(&problem.inputs).map(|(arg, input)| {
            let name = body
                .name(arg)
                .map_or_else(|| unnamed.next().unwrap_or(0).to_string(), |name| String::from_utf8_lossy(name).into());
            (
                format!("%{name}"),
                if holds(input.is_undef) { "undef".into() } else { describe_value(&model, &input.lanes) },
            )
        });
        let describe = |side: &Execution, byte| self.describe_behaviour(&model, difference, side, byte);
        let inputs = inputs.chain(problem.mode.map(|mode| ("the rounding mode".into(), mode.name().into())));
        let undefined = problem.target.undefined.iter().find(|entry| holds(entry.0));
        Counterexample {
            difference,
            inputs: inputs.collect(),
            source: describe(&problem.source, differences.last_bytes[0]),
            target: undefined.map_or_else(
                || describe(&problem.target, differences.last_bytes[1]),
                |entry| format!("undefined behaviour: {}", entry.1),
            ),
            is_confirmed: self.is_confirmed(&model),
        }
    }

    /// What one function does, as far as it bears on the `difference`. It leaves `byte` where memory is compared.
    fn describe_behaviour(&self, model: &Model, difference: &str, side: &Execution, byte: Chunk) -> String {
        let holds = |term: Term| model[&term].bits() > 0;
        let differences = &self.problem.differences;
        let mut text = match &side.result[..] {
            _ if holds(side.unwinds) => "unwinds".into(),
            _ if !holds(side.returns) => "does not return".into(),
            [] => "returns".into(),
            result => format!("returns {}", describe_value(model, result)),
        };
        if holds(side.call_count) {
            text += &format!(
                ", after {} call{}",
                model[&side.call_count],
                if model[&side.call_count].bits() > 1 { "s" } else { "" }
            );
        }
        if difference == IN_MEMORY {
            let value = if holds(byte.poison) { "poison".into() } else { format!("{:#04x}", model[&byte.bits]) };
            text += &format!(
                ", and leaves {value} at {:#x} in object {}",
                model[&differences.at.address], model[&differences.at.block]
            );
        }
        if let Some(environment) = side.environment.filter(|_| difference == IN_EXCEPTIONS) {
            let owed = model[&environment.raised.owed];
            let allowed = model[&environment.raised.allowed];
            text += &format!(", and raises {}", describe_exceptions(owed));
            if owed != allowed {
                text += &format!(", and may raise {}", describe_exceptions(&(allowed ^ owed)));
            }
        }
        text
    }

    /// The interpreter has no `undef` arguments, and no objects for pointer arguments to point to.
    fn is_confirmed(&self, model: &Model) -> bool {
        let inputs = &self.problem.inputs;
        let lanes = inputs.iter().flat_map(|input| &input.lanes);
        if inputs.iter().any(|input| model[&input.is_undef].bits() > 0) || lanes.clone().any(|lane| lane.0.is_pointer())
        {
            return false;
        }
        let arguments: Vec<_> = lanes.map(|&lane| scalar(model, lane)).collect();
        let run = |Function { module, id, body }| {
            Interpreter::new(module)
                .with_body(id, body)
                .rounding(self.problem.mode.unwrap_or_default())
                .step_limit(STEP_LIMIT)
                .call(id, &arguments)
        };
        let [old, new] = self.problem.functions.map(run);
        let raise_others = old.exceptions != new.exceptions;
        match [old.ending, new.ending] {
            [Ok(_), Err(fault)] => fault.kind == FaultKind::UndefinedBehaviour,
            [Ok(Ending::Returned { value: old, .. }), Ok(Ending::Returned { value: new, .. })] => {
                raise_others
                    || old.iter().zip(&new).any(|(old, new)| old.bits.is_some() && old != new && !old.ty.is_pointer())
            }
            _ => false,
        }
    }
}

fn scalar(model: &Model, (ty, lane): Typed) -> Scalar {
    if model[&lane.poison].bits() > 0 { Scalar::poison(ty) } else { Scalar::new(ty, model[&lane.bits].clone()) }
}

fn describe_exceptions(set: &BigUint) -> String {
    let names: Vec<_> = (0..).zip(EXCEPTIONS).filter(|&(bit, _)| set.bit(bit)).map(|(_, name)| name).collect();
    if names.is_empty() { "nothing".into() } else { names.join(" and ") }
}

fn describe_value(model: &Model, lanes: &[Typed]) -> String {
    let describe = |&(ty, lane): &Typed| {
        let value = scalar(model, (ty, lane));
        let block = (model[&lane.bits] >> ADDRESS_WIDTH) % (1u32 << BLOCK_WIDTH);
        if ty.is_pointer() && value.bits.is_some() && block.bits() > 0 {
            format!("{value} in object {block}")
        } else {
            value.to_string()
        }
    };
    match lanes {
        [lane] => describe(lane),
        _ => format!("<{}>", lanes.iter().map(describe).collect::<Vec<_>>().join(", ")),
    }
}
