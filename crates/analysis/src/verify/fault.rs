//! What the verifier reports.

use std::fmt;

use phinery_ir::{GlobalId, Inst, Md, Symbol};

/// The part of a module that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Global(GlobalId),
    Inst {
        function: GlobalId,
        inst: Inst,
    },
    /// Where `user` names the result of `definition`.
    Use {
        function: GlobalId,
        user: Inst,
        definition: Inst,
    },
    Node(Md),
    NamedMetadata(Symbol),
}

/// Why a module is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    /// The reason behind the message, or nothing.
    pub note: String,
    /// From the most exact to the least, for a caller that cannot show them all.
    pub places: Vec<Place>,
    /// LLVM drops broken debug info with a warning, where it refuses any other fault.
    pub is_in_debug_info: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.message, if self.note.is_empty() { "" } else { ": " }, self.note)
    }
}

impl std::error::Error for Fault {}

pub(super) type Check<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub(super) fn fault(message: impl fmt::Display) -> Box<Fault> {
    Box::new(Fault { message: message.to_string(), note: String::new(), places: Vec::new(), is_in_debug_info: false })
}

/// Fails with the message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::verify::fault::fault(format_args!($($message)+)))
    };
}
pub(super) use refuse;

/// Fails with the message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::verify::fault::refuse!($($message)+),
        }
    };
}
pub(super) use ensure;

/// Adds to a fault on its way out.
pub(super) trait Blame: Sized {
    fn at(self, place: Place) -> Self;
    fn in_debug_info(self) -> Self;
}

impl<T> Blame for Check<T> {
    #[inline]
    fn at(mut self, place: Place) -> Self {
        if let Err(fault) = &mut self {
            fault.places.push(place);
        }
        self
    }

    #[inline]
    fn in_debug_info(mut self) -> Self {
        if let Err(fault) = &mut self {
            fault.is_in_debug_info = true;
        }
        self
    }
}

/// Turns an absence into a fault.
pub(super) trait OrFault<T> {
    fn or_fault(self, message: &str) -> Check<T>;
}

impl<T> OrFault<T> for Option<T> {
    #[inline]
    fn or_fault(self, message: &str) -> Check<T> {
        self.ok_or_else(|| fault(message))
    }
}
