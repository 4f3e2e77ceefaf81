//! Why a run has stopped.

use phinery_ir::{GlobalId, Module};

#[derive(Clone, Debug)]
pub enum Error {
    /// The module is valid, but needs something that phinery lacks.
    Unsupported(String),
    /// A fault of phinery's, or an observer's objection.
    Pass { pass: &'static str, function: Option<String>, message: String },
}

impl Error {
    pub(super) fn in_function(pass: &'static str, module: &Module, id: GlobalId, message: String) -> Self {
        Self::Pass { pass, function: Some(String::from_utf8_lossy(module.name(id)).into_owned()), message }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsupported(message) => f.write_str(message),
            Self::Pass { pass, function: Some(function), message } => {
                write!(f, "pass `{pass}` failed on `@{function}`: {message}")
            }
            Self::Pass { pass, function: None, message } => write!(f, "pass `{pass}` failed: {message}"),
        }
    }
}

impl std::error::Error for Error {}
