//! Runs a module, and stops at the first undefined behaviour.
//!
//! Each function is translated to a list of steps when it is first called, with its types turned into
//! numbers. The steps compute through [`meaning`](crate::meaning). Every SSA form runs by its own rule:
//! phis take their inputs on the edge, mutable registers are overwritten, and a phi without labels
//! compares the times at which its operands were assigned.
//!
//! Where LLVM allows several behaviours the interpreter takes one. In particular `undef`, and so
//! uninitialized memory, is zero.

mod accesses;
mod calls;
mod code;
mod exclusion;
mod execute;
mod globals;
mod library;
mod memory;
mod outcome;
mod slots;
mod tags;
mod translate;

use std::io::{Read, Write};
use std::rc::Rc;

use phinery_ir::{Body, Const, GlobalId, Module, Rounding, Type};
use rustc_hash::FxHashMap;

pub use outcome::{Ending, Fault, FaultKind, Origin, Outcome, Scalar, Site, VolatileBytes};

use calls::{Callee, Frame};
use globals::Symbols;
use memory::Memory;
use outcome::Stop;
use slots::Slot;
use tags::Tags;

use crate::meaning::Shape;

/// The instructions that a run may execute unless it is told otherwise.
pub const DEFAULT_STEP_LIMIT: u64 = 10_000_000_000;

/// One run of a module.
pub struct Interpreter<'a> {
    module: &'a Module,
    step_limit: u64,
    rounding: Rounding,
    streams: Option<Streams<'a>>,
    lent: Option<(GlobalId, &'a Body)>,
}

/// A program's standard streams.
pub struct Streams<'a> {
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
}

impl<'a> Interpreter<'a> {
    /// An interpreter for a valid module. The program has no input, and its output is captured.
    pub fn new(module: &'a Module) -> Self {
        Self { module, step_limit: DEFAULT_STEP_LIMIT, rounding: Rounding::default(), streams: None, lent: None }
    }

    /// Ends the run with a fault after this many steps.
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }

    /// Starts in this rounding mode.
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Connects the program to these streams, instead of capturing its output.
    pub fn streams(self, streams: Streams<'a>) -> Self {
        Self { streams: Some(streams), ..self }
    }

    /// Runs `body` as the definition of `function`, whose own may be out of the module.
    pub fn with_body(self, function: GlobalId, body: &'a Body) -> Self {
        Self { lent: Some((function, body)), ..self }
    }

    /// Calls a function. A vector or an aggregate among its parameters takes one scalar for each lane.
    pub fn call(self, function: GlobalId, arguments: &[Scalar]) -> Outcome {
        self.run(|machine| machine.call_with_scalars(function, arguments))
    }

    /// Runs the constructors, `main` with these words as its `argv`, and the exit handlers.
    pub fn run_main(self, main: GlobalId, argv: &[&[u8]]) -> Outcome {
        self.run(|machine| machine.run_program(main, argv))
    }

    fn run(self, start: impl FnOnce(&mut Machine) -> Result<Ending, Stop>) -> Outcome {
        let mut input = std::io::empty();
        let mut output = Vec::new();
        let mut errors = Vec::new();
        let streams = match self.streams {
            Some(Streams { input, output, errors }) => Streams { input, output, errors },
            None => Streams { input: &mut input, output: &mut output, errors: &mut errors },
        };
        let mut machine = Machine { lent: self.lent, ..Machine::new(self.module, streams, self.step_limit) };
        machine.library.environment.mode = self.rounding;
        let ending = machine.create_globals().and_then(|()| start(&mut machine)).or_else(|stop| machine.explain(stop));
        let steps = self.step_limit - machine.fuel;
        let exceptions = machine.library.environment.flags;
        let volatile = machine.volatile;
        Outcome { ending, output, errors, steps, exceptions, volatile }
    }
}

/// The state of a run.
struct Machine<'a> {
    module: &'a Module,
    lent: Option<(GlobalId, &'a Body)>,
    streams: Streams<'a>,
    memory: Memory,
    tags: Tags,
    volatile: VolatileBytes,
    symbols: Symbols,
    callees: FxHashMap<GlobalId, Rc<Callee>>,
    constants: Vec<Slot>,
    constant_places: FxHashMap<Const, slots::Place>,
    /// The instruction behind each translated step. Poison remembers its origin as an index into this.
    sites: Vec<Site>,
    frames: Vec<Frame>,
    /// The registers of all frames. Those of the innermost start at `base`.
    registers: Vec<Slot>,
    base: usize,
    /// The step that is running, and the `sites` index of its function's first.
    pc: usize,
    first_site: usize,
    stack_objects: Vec<memory::Pointer>,
    scratch: Vec<Slot>,
    fuel: u64,
    library: library::State,
}

impl<'a> Machine<'a> {
    fn new(module: &'a Module, streams: Streams<'a>, fuel: u64) -> Self {
        Machine {
            module,
            lent: None,
            streams,
            memory: Memory::new(module.cx.layout.is_big_endian()),
            tags: Tags::default(),
            volatile: VolatileBytes::default(),
            symbols: Symbols::default(),
            callees: FxHashMap::default(),
            constants: Vec::new(),
            constant_places: FxHashMap::default(),
            sites: Vec::new(),
            frames: Vec::new(),
            registers: Vec::new(),
            base: 0,
            pc: 0,
            first_site: 0,
            stack_objects: Vec::new(),
            scratch: Vec::new(),
            fuel,
            library: library::State::default(),
        }
    }

    fn shape(&self, ty: Type) -> Result<Shape, Stop> {
        Shape::of(&self.module.cx, ty).ok_or_else(|| Stop::unsupported("a value of a scalable, opaque or huge type"))
    }

    fn call_with_scalars(&mut self, function: GlobalId, arguments: &[Scalar]) -> Result<Ending, Stop> {
        let signature = self.module.cx.signature(self.module.global(function).value_type);
        let mut slots = Vec::new();
        let mut scalars = arguments.iter();
        let mismatch = || Stop::fault(FaultKind::BadCall, "the arguments do not fit the function's parameters");
        for &param in &signature.params {
            for ty in self.shape(param)?.lanes() {
                slots.extend(scalars.next().and_then(|scalar| scalar.to_slots(ty)).ok_or_else(mismatch)?);
            }
        }
        if scalars.next().is_some() {
            return Err(mismatch());
        }
        let result = self.call_back(self.symbols.address(function), &slots)?;
        let lanes = self.shape(signature.result)?;
        let scalars = lanes.lanes().zip(slots::lanes(&result)).map(|(ty, lane)| Scalar::from_slots(ty, lane));
        let origin = result.iter().find_map(|slot| self.origin(slot.poison));
        Ok(Ending::Returned { value: scalars.collect(), poison: origin })
    }

    fn run_program(&mut self, main: GlobalId, words: &[&[u8]]) -> Result<Ending, Stop> {
        let ran = self.run_listed("llvm.global_ctors").and_then(|()| {
            let words = words.iter().map(|word| self.new_string(word)).collect::<Result<Vec<_>, _>>()?;
            let argv = self.memory.allocate(8 * (words.len() as u64 + 1), 8, memory::Kind::Global)?;
            for (index, &word) in (0..).zip(&words) {
                self.memory.write_pointer(argv.plus(8 * index), word)?;
            }
            let environment = argv.plus(8 * words.len() as u64);
            let arguments = [Slot::new(32, words.len() as u128), argv.into(), environment.into()];
            self.call_back(self.symbols.address(main), &arguments)
        });
        let status = match ran {
            Ok(result) => result.first().map_or(Ok(0), |status| status.defined("`main` returns poison"))? as i32,
            Err(Stop::Exit(status)) => status,
            Err(stop) => return Err(stop),
        };
        while let Some((handler, argument)) = self.library.exit_handlers.pop() {
            self.call_back(handler, &[argument.into()])?;
        }
        self.run_listed("llvm.global_dtors")?;
        Ok(Ending::Exited(status))
    }

    fn origin(&self, poison: u32) -> Option<Origin> {
        match poison {
            slots::NOT_POISON => None,
            slots::POISON_CONSTANT => Some(Origin::Constant),
            slots::POISON_ARGUMENT => Some(Origin::Argument),
            site => Some(Origin::Instruction(self.sites[(site - slots::FIRST_SITE) as usize])),
        }
    }

    /// The origin of poison that the running step makes.
    #[inline]
    fn here(&self) -> u32 {
        slots::FIRST_SITE + (self.first_site + self.pc) as u32
    }

    fn explain(&self, stop: Stop) -> Result<Ending, Fault> {
        let problem = match stop {
            Stop::Exit(status) | Stop::ExitAtOnce(status) => return Ok(Ending::Exited(status)),
            Stop::Fault(problem) => problem,
        };
        let mut pc = self.pc;
        let site = |frame: &Frame| self.sites[frame.code.first_site + std::mem::replace(&mut pc, frame.caller_pc)];
        let stack = self.frames.iter().rev().map(site).collect();
        Err(Fault { kind: problem.kind, message: problem.message, stack, poison: self.origin(problem.poison) })
    }
}
