//! Why a pass left something undone. Only a run with an observer collects these, and no other builds their text.

use std::cell::RefCell;

use phinery_ir::Inst;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Topic {
    Inlining,
    Check,
    Float,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Inlining => "Calls that were not inlined",
            Self::Check => "Checks that stayed in loops",
            Self::Float => "Floating-point operations that stayed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub topic: Topic,
    /// An instruction that the function had when the pass began.
    pub inst: Inst,
    /// A sentence.
    pub reason: String,
}

/// Where a pass sends its remarks, if anywhere.
#[derive(Clone, Copy, Default)]
pub(crate) struct Remarks<'a>(pub Option<&'a RefCell<Vec<Remark>>>);

impl Remarks<'_> {
    #[inline]
    pub fn are_heard(self) -> bool {
        self.0.is_some()
    }

    /// Those that have been made since the last time.
    pub fn take(self) -> Vec<Remark> {
        self.0.map(RefCell::take).unwrap_or_default()
    }

    #[inline]
    pub fn note<T: Into<String>>(self, topic: Topic, inst: Inst, reason: impl FnOnce() -> T) {
        if let Some(remarks) = self.0 {
            remarks.borrow_mut().push(Remark { topic, inst, reason: reason().into() });
        }
    }
}
