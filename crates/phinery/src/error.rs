//! The one error type.

use std::fmt;

use phinery_reader::Diagnostic;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in plain words, and where if it is in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Box<Place>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    line: usize,
    column: usize,
    diagnostic: Diagnostic,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A text, an instruction or an edit is not valid IR.
    Invalid,
    /// No function, symbol or pass has the name that was given.
    NotFound,
    /// The module is valid, but needs something that phinery lacks.
    Unsupported,
    /// A pass of your own failed.
    Pass,
    /// One of phinery's passes failed, which is a fault of phinery's. Please report it.
    Internal,
    /// The interpreted program has undefined behaviour.
    UndefinedBehaviour,
    /// The interpreted program aborted, or ran out of steps or memory.
    Stopped,
}

impl Error {
    /// An error of your own, for a pass or a builder's closure to return.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), place: None }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn in_text(text: &[u8], diagnostic: Diagnostic) -> Self {
        let error = Self::invalid(&diagnostic);
        let Some(span) = &diagnostic.span else { return error };
        let mut lines = text[..span.start].split(|&byte| byte == b'\n');
        let column = lines.next_back().map_or(0, |line| String::from_utf8_lossy(line).chars().count());
        Self { place: Some(Box::new(Place { line: lines.count() + 1, column: column + 1, diagnostic })), ..error }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause in words, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line and the column in the text that was being parsed, both counted from 1.
    pub fn place(&self) -> Option<(usize, usize)> {
        self.place.as_ref().map(|place| (place.line, place.column))
    }

    /// For showing the place in a text: the bytes at fault, what is wrong with them, and the reason, which may be empty.
    pub fn excerpt(&self) -> Option<(std::ops::Range<usize>, &str, &str)> {
        let Diagnostic { span, message, note } = &self.place.as_ref()?.diagnostic;
        Some((span.clone()?, message, note))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some((line, column)) => write!(f, "{line}:{column}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
