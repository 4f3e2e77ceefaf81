//! Calls and returns. Frames live on the heap, so a deep recursion costs no native stack.

use std::rc::Rc;

use phinery_ir::{GlobalId, Type};

use super::code::{Call, Code, Step};
use super::exclusion::Footprints;
use super::execute::Flow;
use super::library::{self, Native};
use super::memory::{Kind, Pointer};
use super::outcome::Stop;
use super::slots::{Place, Slot};
use super::translate::translate;
use super::{FaultKind, Machine};

const MAX_FRAMES: usize = 1 << 20;
const MAX_REGISTERS: usize = 1 << 25;
/// How deep library functions that call back, such as `qsort`, may nest. Each takes native stack.
const MAX_CALLBACKS: usize = 32;

pub struct Callee {
    id: GlobalId,
    signature: Type,
    implementation: Implementation,
}

enum Implementation {
    Defined(Rc<Code>),
    Library(Native),
}

pub struct Frame {
    pub code: Rc<Code>,
    pub base: usize,
    pub caller_pc: usize,
    /// Where its objects start among the stack's.
    pub first_object: usize,
    /// The variadic arguments, laid out as on a stack.
    pub variadic: Pointer,
    /// Tells this call from the others at the same depth.
    pub serial: u64,
    /// Whether it returns to the interpreter instead of a step.
    pub is_callback: bool,
    pub footprints: Footprints,
}

impl Machine<'_> {
    fn callee(&mut self, pointer: Pointer) -> Result<Rc<Callee>, Stop> {
        let Kind::Function(id) = self.memory.kind_at(pointer) else {
            return Err(Stop::undefined("a call through a pointer to no function"));
        };
        if let Some(known) = self.callees.get(&id) {
            return Ok(known.clone());
        }
        let global = self.module.global(id);
        let name = String::from_utf8_lossy(self.module.name(id));
        let lent = self.lent.filter(|&(function, _)| function == id).map(|(_, body)| body);
        let implementation = match lent.or(global.body()) {
            Some(body) => Implementation::Defined(Rc::new(translate(self, id, body)?)),
            None => {
                let intrinsic = global.as_function().and_then(|function| library::for_intrinsic(function.intrinsic));
                let unknown = || Stop::unsupported(format!("the external function `{name}`"));
                Implementation::Library(intrinsic.or_else(|| library::find(&name)).ok_or_else(unknown)?)
            }
        };
        let callee = Rc::new(Callee { id, signature: global.value_type, implementation });
        self.callees.insert(id, callee.clone());
        Ok(callee)
    }

    pub(super) fn call(&mut self, call: &Call) -> Result<Flow, Stop> {
        let callee = self.callee(Pointer::from_bits(self.scalar(call.callee).defined("the callee is poison")?))?;
        let code = match &callee.implementation {
            Implementation::Defined(code) => code,
            Implementation::Library(native) => return self.call_library(*native, call),
        };
        let cx = &self.module.cx;
        let mut arguments = std::mem::take(&mut self.scratch);
        let signature = cx.signature(callee.signature);
        // C lets a call go through a declaration without parameters, so the types need only fit.
        let fits = callee.signature == call.signature || {
            let result = cx.signature(call.signature).result;
            let passed = call.arguments.iter().map(|argument| argument.ty).take(signature.params.len());
            passed.eq(signature.params.iter().copied()) && (result == signature.result || result.is_void())
        };
        if !fits {
            let name = String::from_utf8_lossy(self.module.name(callee.id));
            return Err(Stop::undefined(format!("`{name}` is called as a function of another type")));
        }
        let (fixed, extra) = call.arguments.split_at(signature.params.len());
        arguments.clear();
        fixed.iter().for_each(|argument| arguments.extend_from_slice(self.read(argument.place)));
        let first_object = self.stack_objects.len();
        let variadic = if signature.variadic { self.lay_out_variadic(extra)? } else { Pointer::NULL };
        let frame = self.push_frame(code, &arguments)?;
        frame.first_object = first_object;
        frame.variadic = variadic;
        self.scratch = arguments;
        Ok(Flow::Transferred)
    }

    fn push_frame(&mut self, code: &Rc<Code>, arguments: &[Slot]) -> Result<&mut Frame, Stop> {
        let base = self.frames.last().map_or(0, |caller| caller.base + caller.code.frame_slots);
        if self.frames.len() == MAX_FRAMES || base + code.frame_slots > MAX_REGISTERS {
            return Err(Stop::fault(FaultKind::LimitReached, "the program's stack has overflowed"));
        }
        if self.registers.len() < base + code.frame_slots {
            self.registers.resize(base + code.frame_slots, Slot::default());
        }
        self.registers[base..][..code.param_slots].copy_from_slice(arguments);
        Ok(self.frames.push_mut(Frame {
            code: code.clone(),
            base,
            caller_pc: std::mem::take(&mut self.pc),
            first_object: self.stack_objects.len(),
            variadic: Pointer::NULL,
            serial: self.fuel,
            is_callback: false,
            footprints: Footprints::default(),
        }))
    }

    /// Leaves the innermost frame, for the step that called it.
    pub(super) fn pop_frame(&mut self) {
        let frame = self.frames.pop().expect("a function is running");
        self.release_stack(frame.first_object);
        self.pc = frame.caller_pc;
        if let Some(caller) = self.frames.last() {
            self.base = caller.base;
            self.first_site = caller.code.first_site;
        }
    }

    pub(super) fn return_from_call(&mut self, value: Place) -> Flow {
        let mut result = std::mem::take(&mut self.scratch);
        result.clear();
        result.extend_from_slice(self.read(value));
        let is_callback = self.frames.last().is_some_and(|frame| frame.is_callback);
        self.pop_frame();
        if !is_callback {
            self.finish_call(&result);
        }
        self.scratch = result;
        Flow::Transferred
    }

    /// Gives the running call its result, and moves on.
    pub(super) fn finish_call(&mut self, result: &[Slot]) {
        let code = self.frames.last().expect("a function is running").code.clone();
        let Step::Call(call) = &code.steps[self.pc] else { unreachable!("only a call waits for a result") };
        self.write(call.result, &result[..call.result.len as usize]);
        match &call.edges {
            Some([normal, _]) => drop(self.take(normal)),
            None => self.pc += 1,
        }
    }

    /// Runs a function of the module to its end. Arguments that it has no parameters for are dropped.
    pub(super) fn call_back(&mut self, function: Pointer, arguments: &[Slot]) -> Result<Vec<Slot>, Stop> {
        let callee = self.callee(function)?;
        let name = || String::from_utf8_lossy(self.module.name(callee.id));
        let Implementation::Defined(code) = &callee.implementation else {
            return Err(Stop::unsupported(format!(
                "the library function `{}` other than from a call instruction",
                name()
            )));
        };
        let params = self.module.cx.signature(callee.signature).params.iter();
        let expected = params.map(|&ty| self.shape(ty)).collect::<Result<Vec<_>, _>>()?;
        let widths = expected.iter().flat_map(|shape| shape.lanes()).map(super::slots::lane_width);
        let arguments = arguments
            .get(..code.param_slots)
            .filter(|slots| super::slots::lanes(slots).map(|lane| lane[0].width).eq(widths));
        let arguments = arguments
            .ok_or_else(|| Stop::undefined(format!("`{}` is called as a function of another type", name())))?;
        if self.library.callbacks == MAX_CALLBACKS {
            return Err(Stop::fault(FaultKind::LimitReached, "calls from the library are nested too deeply"));
        }
        let depth = self.frames.len();
        self.push_frame(code, arguments)?.is_callback = true;
        self.library.callbacks += 1;
        let ran = self.execute(depth);
        self.library.callbacks -= 1;
        ran.map(|()| self.scratch.clone())
    }

    pub(super) fn allocate_on_stack(&mut self, size: u64, align: u64) -> Result<Pointer, Stop> {
        let pointer = self.memory.allocate(size, align, Kind::Stack)?;
        self.stack_objects.push(pointer);
        Ok(pointer)
    }

    /// Ends all but the first `kept` stack objects.
    pub(super) fn release_stack(&mut self, kept: usize) {
        for pointer in self.stack_objects.drain(kept.min(self.stack_objects.len())..) {
            self.memory.release(pointer);
        }
    }
}
