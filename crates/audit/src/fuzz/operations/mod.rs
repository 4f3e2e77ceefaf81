//! Writes programs of short functions, each a few random expressions over arguments of mixed types.
//!
//! An instruction selector goes wrong at the edge of a pattern: at an odd width, with a constant at a limit, with one value
//! in two operands, or with an operand that is in memory. So those are common here, and so are the idioms that it looks for.
//!
//! An expression is written from its root down: `value` is asked for a type, and picks an operation that gives it. Each
//! operation guards its own operands, so every value is defined and is not poison. Only the sign and the payload of a NaN
//! are left open, and `settle_nan` fixes them wherever they could show.

mod builder;
mod conditions;
mod constants;
mod control;
mod driver;
mod floats;
mod integers;
mod memory;
mod types;
mod vectors;

use fastrand::Rng;

use self::builder::{Builder, Value, list};
use self::types::{Lane, Palette, Type};

/// Six integers and eight floats go in registers.
const MAX_PARAMETERS: usize = 14;
/// How deep the operations of an expression nest.
const MAX_DEPTH: u32 = 3;

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(12..=24);
    let functions: Vec<Function> = (0..count).map(|index| Writer::new(rng.fork()).function(index)).collect();
    driver::module(&mut rng, &functions)
}

/// A function's text, and what its caller must know.
struct Function {
    name: String,
    definition: String,
    parameters: Vec<Parameter>,
    result: Type,
    /// How many bytes of `@memory` it may touch.
    extent: u32,
}

#[derive(Clone, Copy)]
enum Parameter {
    /// Any value. The attribute says how the caller extends it.
    Number(Type, &'static str),
    /// The position of a bit in its own type. It needs no mask, and so an instruction can take it straight from the stack.
    Position(Type),
    /// The address of `@memory`.
    Memory,
}

/// Writes some instructions that give a value of the type.
type Operation = fn(&mut Writer, Type) -> Value;

/// Writes one function.
struct Writer {
    rng: Rng,
    palette: Palette,
    code: Builder,
    /// Some of the values that dominate this point.
    known: Vec<Value>,
    /// The parameters that are positions of bits.
    positions: Vec<Value>,
    /// The ways to name `@memory`.
    bases: Vec<String>,
    /// Where in `@memory` the next observed value goes.
    extent: u32,
    /// How many operations the one that is being written is an operand of.
    depth: u32,
}

impl Writer {
    fn new(mut rng: Rng) -> Self {
        Self {
            palette: Palette::any(&mut rng),
            rng,
            code: Builder::new(),
            known: Vec::new(),
            positions: Vec::new(),
            bases: vec!["@memory".into()],
            extent: memory::SCRATCH_BYTES,
            depth: 0,
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        self.palette.any_type(&mut self.rng)
    }

    /// A type of the same length as `ty`, whose lanes will do.
    fn type_beside(&mut self, ty: Type, will_do: impl Fn(Lane) -> bool) -> Type {
        self.palette.type_of_length(&mut self.rng, ty.length, will_do)
    }

    fn function(mut self, index: usize) -> Function {
        let count = self.rng.usize(1..=MAX_PARAMETERS);
        let parameters: Vec<Parameter> = (0..count).map(|_| self.any_parameter()).collect();
        let declared = list(parameters.iter().map(|&parameter| self.declare(parameter)));
        for _ in 0..self.rng.u8(..4) {
            self.statement();
        }
        let result = self.any_type();
        let returned = self.value(result);
        self.code.line(format!("ret {returned}"));

        let name = format!("@f{index}");
        let attributes = self.pick(&["", "", "", "", "optsize", "minsize optsize", r#""frame-pointer"="all""#]);
        let definition = self.code.finish(&format!("{result} {name}({declared}) noinline {attributes}"));
        Function { name, definition, parameters, result, extent: self.extent }
    }

    fn any_parameter(&mut self) -> Parameter {
        let ty = self.any_type();
        match self.rng.u8(..8) {
            0 => Parameter::Memory,
            1 | 2 if ty.lane.is_int() => Parameter::Position(ty),
            _ if ty.is_promoted() => Parameter::Number(ty, self.pick(&["", "zeroext", "signext"])),
            _ => Parameter::Number(ty, ""),
        }
    }

    /// Makes a parameter known, and spells it for the function's head.
    fn declare(&mut self, parameter: Parameter) -> String {
        let name = self.code.fresh("%a");
        match parameter {
            Parameter::Number(ty, attribute) => {
                self.known.push(Value::new(ty, &name));
                format!("{ty} {attribute} {name}")
            }
            Parameter::Position(ty) => {
                self.known.push(Value::new(ty, &name));
                self.positions.push(Value::new(ty, &name));
                format!("{ty} {name}")
            }
            Parameter::Memory => {
                self.bases.push(name.clone());
                format!("ptr {name}")
            }
        }
    }

    fn statement(&mut self) {
        match self.rng.u8(..8) {
            0 | 1 => self.update_in_place(),
            2 => self.store_in_pieces(),
            // What lives across a call is spilled, or stays in its argument's slot.
            3 => self.code.line("call void @opaque()"),
            _ => {
                let ty = self.any_type();
                let value = self.value(ty);
                self.observe(&value);
            }
        }
    }

    fn value(&mut self, ty: Type) -> Value {
        if self.depth >= MAX_DEPTH || self.depth > 0 && self.one_in(4) {
            return self.leaf(ty);
        }
        let operation = self.operation_for(ty);
        self.depth += 1;
        let value = operation(self, ty);
        self.depth -= 1;
        // Most patterns match only a value that has one use.
        if self.one_in(3) {
            self.known.push(value.clone());
        }
        value
    }

    fn operation_for(&mut self, ty: Type) -> Operation {
        let operations = match ty.lane {
            _ if self.one_in(6) => control::OPERATIONS,
            _ if ty.is_vector() && self.one_in(3) => vectors::TO_VECTOR,
            _ if !ty.is_vector() && self.palette.has_vectors() && self.rng.bool() => vectors::TO_SCALAR,
            Lane::Int(1) if self.rng.bool() => conditions::OPERATIONS,
            Lane::Int(_) => integers::OPERATIONS,
            Lane::Float(_) => floats::OPERATIONS,
        };
        self.pick(operations)
    }

    /// A known value, as it is or in another width, or else a load.
    fn leaf(&mut self, ty: Type) -> Value {
        if let Some(same) = self.recall(|known| known == ty).filter(|_| !self.one_in(5)) {
            return same;
        }
        let can_be_resized = |known: Type| known.length == ty.length && known.lane.is_int() == ty.lane.is_int();
        match self.recall(can_be_resized) {
            Some(other) if self.rng.bool() => self.resize(&other, ty),
            _ => self.load(ty),
        }
    }

    fn recall(&mut self, will_do: impl Fn(Type) -> bool) -> Option<Value> {
        let fitting: Vec<&Value> = self.known.iter().filter(|value| will_do(value.ty)).collect();
        self.rng.choice(fitting).cloned()
    }

    fn constant(&mut self, ty: Type) -> Value {
        constants::boundary(&mut self.rng, ty)
    }

    fn value_or_constant(&mut self, ty: Type) -> Value {
        if self.one_in(3) { self.constant(ty) } else { self.value(ty) }
    }

    /// Two operands, in either order. One may be a constant, and both may be the same.
    fn operands(&mut self, ty: Type) -> [Value; 2] {
        let first = self.value(ty);
        let second = if self.one_in(12) { first.clone() } else { self.value_or_constant(ty) };
        if self.one_in(5) { [second, first] } else { [first, second] }
    }

    /// Extends or truncates integers to integers, or floats to floats.
    fn resize(&mut self, value: &Value, ty: Type) -> Value {
        let extension = self.pick(&["zext", "sext"]);
        self.code.resize(extension, value, ty)
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
