//! Exceptions as the Itanium C++ ABI has them, and `longjmp`.
//!
//! Unwinding has one phase: it enters every landing pad on the way, and a pad that catches nothing
//! resumes. A handler catches a class that is, or singly inherits from, the one that it names.

use smallvec::smallvec;

use super::{Arguments, Native, Reply, stdlib};
use crate::interpreter::code::Step;
use crate::interpreter::execute::Flow;
use crate::interpreter::memory::{Kind, Pointer};
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::{Place, Slot};
use crate::interpreter::{FaultKind, Machine};

/// How many base classes are followed. A `type_info` is in the program's memory, and so may lead round in a circle.
const MAX_BASES: usize = 1 << 10;

struct Thrown {
    object: Pointer,
    type_info: Pointer,
    destructor: Pointer,
    is_rethrown: bool,
}

/// Where a `setjmp` ran.
#[derive(Clone, Copy)]
struct JumpTarget {
    depth: usize,
    serial: u64,
    pc: usize,
}

#[derive(Default)]
pub struct Exceptions {
    thrown: Vec<Thrown>,
    /// Those whose handlers are running, innermost last.
    caught: Vec<Pointer>,
    type_infos: Vec<Pointer>,
    /// By the address of the `jmp_buf`.
    jump_targets: rustc_hash::FxHashMap<u64, JumpTarget>,
}

impl Exceptions {
    fn position(&self, object: Pointer) -> Option<usize> {
        self.thrown.iter().rposition(|thrown| thrown.object == object)
    }
}

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "__cxa_allocate_exception" => stdlib::find("malloc")?,
        "__cxa_free_exception" => stdlib::find("free")?,
        "__cxa_throw" => |m, args| {
            let object = args.pointer(0)?;
            let type_info = args.pointer(1)?;
            let destructor = args.pointer(2)?;
            m.library.exceptions.thrown.push(Thrown { object, type_info, destructor, is_rethrown: false });
            throw(m, object)
        },
        "_Unwind_RaiseException" | "_Unwind_Resume" => |m, args| throw(m, args.pointer(0)?),
        "__cxa_get_exception_ptr" => |_, args| Ok(Reply::Slots(smallvec![args.slot(0)?])),
        "__cxa_begin_catch" => |m, args| {
            let exceptions = &mut m.library.exceptions;
            let object = args.pointer(0)?;
            exceptions.caught.push(object);
            if let Some(index) = exceptions.position(object) {
                exceptions.thrown[index].is_rethrown = false;
            }
            Ok(object.into())
        },
        "__cxa_end_catch" => |m, _| end_catch(m),
        "__cxa_rethrow" => |m, _| {
            let exceptions = &mut m.library.exceptions;
            let index =
                exceptions.caught.last().and_then(|&object| exceptions.position(object)).ok_or_else(uncaught)?;
            exceptions.thrown[index].is_rethrown = true;
            let object = exceptions.thrown[index].object;
            throw(m, object)
        },
        "setjmp" | "_setjmp" | "__sigsetjmp" => |m, args| {
            let serial = m.frames.last().map_or(0, |frame| frame.serial);
            let target = JumpTarget { depth: m.frames.len(), serial, pc: m.pc };
            m.library.exceptions.jump_targets.insert(args.pointer(0)?.address, target);
            Ok(Reply::Value(0))
        },
        "longjmp" | "_longjmp" | "siglongjmp" => long_jump,
        _ => return None,
    })
}

fn uncaught() -> Stop {
    Stop::fault(FaultKind::Aborted, "an exception was not caught")
}

fn throw(machine: &mut Machine, exception: Pointer) -> Result<Reply, Stop> {
    machine.unwind(exception).map(|_| Reply::Transferred)
}

fn end_catch(machine: &mut Machine) -> Result<Reply, Stop> {
    let exceptions = &mut machine.library.exceptions;
    let finished = exceptions.caught.pop().filter(|object| !exceptions.caught.contains(object));
    let index = finished.and_then(|object| exceptions.position(object));
    if let Some(index) = index.filter(|&index| !exceptions.thrown[index].is_rethrown) {
        let Thrown { object, destructor, .. } = exceptions.thrown.remove(index);
        if !destructor.is_null() {
            machine.call_back(destructor, &[object.into()])?;
        }
        stdlib::free(machine, object)?;
    }
    Ok(Reply::NOTHING)
}

fn long_jump(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let target = machine.library.exceptions.jump_targets.get(&args.pointer(0)?.address).copied();
    let is_live =
        |target: &JumpTarget| machine.frames.get(target.depth - 1).is_some_and(|frame| frame.serial == target.serial);
    let target = target.filter(is_live).ok_or_else(|| Stop::undefined("`longjmp` to no running function"))?;
    if machine.frames[target.depth..].iter().any(|frame| frame.is_callback) {
        return Err(Stop::unsupported("a `longjmp` out of a library function"));
    }
    let result = Slot::new(32, args.bits(1)?.max(1));
    while machine.frames.len() > target.depth {
        machine.pop_frame();
    }
    machine.pc = target.pc;
    machine.finish_call(&[result]);
    Ok(Reply::Transferred)
}

impl Machine<'_> {
    /// Makes the running step throw: leaves frames until one is at an `invoke`.
    pub(in crate::interpreter) fn unwind(&mut self, exception: Pointer) -> Result<Flow, Stop> {
        self.library.in_flight = exception;
        let mut pc = self.pc;
        for depth in (0..self.frames.len()).rev() {
            let code = self.frames[depth].code.clone();
            let frame = &self.frames[depth];
            if let Step::Call(call) = &code.steps[pc]
                && let Some([_, edge]) = &call.edges
            {
                while self.frames.len() > depth + 1 {
                    self.pop_frame();
                }
                self.take(edge);
                return Ok(Flow::Transferred);
            }
            if frame.is_callback {
                break;
            }
            pc = frame.caller_pc;
        }
        Err(uncaught())
    }

    /// The value of a `landingpad`: the exception, and the id of the first clause that catches it.
    pub(in crate::interpreter) fn land(&mut self, catches: &[Place]) -> [Slot; 2] {
        let exceptions = &self.library.exceptions;
        let exception = self.library.in_flight;
        let thrown = exceptions.position(exception).map(|index| exceptions.thrown[index].type_info);
        let classes: Vec<_> = std::iter::successors(thrown, |&class| self.base_class(class)).take(MAX_BASES).collect();
        let mut clauses = catches.iter().map(|&clause| Pointer::from_bits(self.scalar(clause).bits));
        let caught = clauses.find(|clause| clause.is_null() || classes.contains(clause));
        let selector = caught.map_or(0, |clause| self.type_id(clause));
        [exception.into(), Slot::new(32, selector as u128)]
    }

    /// A `type_info` for single inheritance is its vtable, its name and its base.
    fn base_class(&self, type_info: Pointer) -> Option<Pointer> {
        const VTABLE_HEADER: u64 = 16;
        const BASE_OFFSET: u64 = 16;
        let vtable = self.memory.read_pointer(type_info).ok()?.plus(VTABLE_HEADER.wrapping_neg());
        let Kind::External(id) = self.memory.kind_at(vtable) else { return None };
        let is_single = self.module.name(id) == b"_ZTVN10__cxxabiv120__si_class_type_infoE";
        self.memory.read_pointer(type_info.plus(BASE_OFFSET)).ok().filter(|_| is_single)
    }

    /// The selector of a class, counted from one.
    pub(super) fn type_id(&mut self, type_info: Pointer) -> usize {
        let known = &mut self.library.exceptions.type_infos;
        1 + known.iter().position(|&other| other == type_info).unwrap_or_else(|| {
            known.push(type_info);
            known.len() - 1
        })
    }
}
