//! What is wrong with a file, and where.

use std::fmt;

/// Why bitcode was refused. It is boxed, so that the reader's results fit in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    offset: Option<usize>,
    message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details { offset: None, message: message.to_string() }))
    }

    /// Places the error at a byte of the file, unless it has a place.
    #[cold]
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { offset, message } = &*self.0;
        match offset {
            Some(offset) => write!(f, "invalid bitcode at byte {offset}: {message}"),
            None => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

/// Fails with the message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::new(format_args!($($message)+))),
        }
    };
}
pub(crate) use ensure;

/// The entry of `table` that a record names by its number.
#[inline]
pub(crate) fn look_up<T: Copy>(table: &[T], number: u64, what: &str) -> Result<T> {
    usize::try_from(number).ok().and_then(|index| table.get(index)).copied().ok_or_else(|| unknown(what, number))
}

#[cold]
pub(crate) fn unknown(what: &str, number: impl Into<u64>) -> Error {
    Error::new(format_args!("there is no {what} with the number {}", number.into()))
}
