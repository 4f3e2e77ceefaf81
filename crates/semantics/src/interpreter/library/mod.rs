//! The functions that a program finds without defining them: intrinsics, and parts of the C and C++
//! libraries. They behave as glibc's do, in the C locale, and touch nothing outside the interpreter
//! but the standard streams.

mod ctype;
mod fenv;
mod format;
mod intrinsics;
mod masked;
mod maths;
mod random;
mod scan;
mod stdio;
mod stdlib;
mod string;
mod unwind;
mod variadic;

use phinery_ir::Type;
use smallvec::SmallVec;

pub use intrinsics::for_intrinsic;

use super::Machine;
use super::code::Call;
use super::execute::Flow;
use super::memory::Pointer;
use super::outcome::Stop;
use super::slots::{Slot, lane_width};
use crate::domain::Word;

/// What the library remembers between calls.
#[derive(Default)]
pub struct State {
    /// Each is a function and its argument.
    pub exit_handlers: Vec<(Pointer, Pointer)>,
    pub callbacks: usize,
    /// What `signal` has set for `SIGSEGV`.
    pub fault_handler: Pointer,
    /// The exception that is being thrown.
    pub in_flight: Pointer,
    exceptions: unwind::Exceptions,
    pub environment: fenv::Environment,
    /// Standard input, output and error.
    files: [Pointer; 3],
    /// What has been put back into standard input, last first.
    unread: Vec<u8>,
    random: random::Generator,
    errno: Pointer,
    class_table: Pointer,
    /// For `toupper` and `tolower`.
    case_tables: [Pointer; 2],
}

pub type Native = fn(&mut Machine, &Arguments) -> Result<Reply, Stop>;

/// How a library function ends.
pub enum Reply {
    /// With this result, cut to the type that the call expects.
    Value(u128),
    Slots(SmallVec<[Slot; 2]>),
    /// Control has gone elsewhere.
    Transferred,
}

impl Reply {
    const NOTHING: Reply = Reply::Value(0);

    fn int(value: impl Into<i128>) -> Reply {
        Reply::Value(value.into() as u128)
    }

    fn size(value: usize) -> Reply {
        Reply::Value(value as u128)
    }
}

impl From<Pointer> for Reply {
    fn from(pointer: Pointer) -> Self {
        Reply::Value(pointer.bits())
    }
}

pub struct Arguments<'a> {
    call: &'a Call,
    /// The first slot of each argument.
    slots: SmallVec<[Slot; 4]>,
}

impl Arguments<'_> {
    fn slot(&self, index: usize) -> Result<Slot, Stop> {
        self.slots.get(index).copied().ok_or_else(|| Stop::undefined("a library function gets too few arguments"))
    }

    fn bits(&self, index: usize) -> Result<u128, Stop> {
        self.slot(index)?.defined("a library function gets poison")
    }

    fn unsigned(&self, index: usize) -> Result<u64, Stop> {
        Ok(self.bits(index)? as u64)
    }

    fn signed(&self, index: usize) -> Result<i64, Stop> {
        Ok(Word::new(self.slot(index)?.width.clamp(1, 64), self.bits(index)?).signed() as i64)
    }

    fn pointer(&self, index: usize) -> Result<Pointer, Stop> {
        self.bits(index).map(Pointer::from_bits)
    }

    fn ty(&self, index: usize) -> Type {
        self.call.arguments.get(index).map_or(Type::VOID, |argument| argument.ty)
    }
}

/// The library's function of this name.
pub fn find(name: &str) -> Option<Native> {
    if let Some(rest) = name.strip_prefix(phinery_ir::Constrained::PREFIX) {
        return maths::find(rest.split('.').next()?);
    }
    [
        stdlib::find,
        string::find,
        ctype::find,
        stdio::find,
        scan::find,
        random::find,
        fenv::find,
        maths::find,
        unwind::find,
        masked::find,
    ]
    .into_iter()
    .find_map(|find| find(name))
}

impl Machine<'_> {
    pub(super) fn call_library(&mut self, native: Native, call: &Call) -> Result<Flow, Stop> {
        let slots =
            call.arguments.iter().map(|argument| self.read(argument.place).first().copied().unwrap_or_default());
        let arguments = Arguments { call, slots: slots.collect() };
        let ty = self.module.cx.signature(call.signature).result;
        let result = match native(self, &arguments)? {
            Reply::Transferred => return Ok(Flow::Transferred),
            _ if call.result.len == 0 => SmallVec::new(),
            Reply::Value(bits) if ty.is_scalar() => SmallVec::from_elem(Slot::new(lane_width(ty), bits), 1),
            Reply::Value(_) => SmallVec::new(),
            Reply::Slots(slots) => slots,
        };
        let has_other_width = ty.is_scalar() && result.iter().any(|slot| slot.width != lane_width(ty));
        if result.len() != call.result.len as usize || has_other_width {
            return Err(Stop::unsupported("a library function with a result of this type"));
        }
        self.finish_call(&result);
        Ok(Flow::Jumped)
    }
}
