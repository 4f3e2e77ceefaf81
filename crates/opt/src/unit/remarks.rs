//! Why a pass left something undone. Only a run with an observer collects these, and no other builds their text.

use std::cell::RefCell;

use phinery_ir::Inst;

use crate::owners::Refusal;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Topic {
    Inlining,
    Check,
    Float,
    Copying,
    Memory,
    Loop,
    Vector,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Inlining => "Calls that were not inlined",
            Self::Check => "Checks that stayed in loops",
            Self::Float => "Floating-point operations that stayed",
            Self::Copying => "Code that was not copied",
            Self::Memory => "Loads, stores and copies that stayed",
            Self::Loop => "Loops that stayed as they were",
            Self::Vector => "Loops that were not vectorized",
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
    /// Those that have been made since the last time.
    pub fn take(self) -> Vec<Remark> {
        self.0.map(RefCell::take).unwrap_or_default()
    }

    /// Notes that an owner has refused to let something be done with `inst`.
    #[inline]
    pub fn refuse(self, topic: Topic, inst: Inst, refusal: Refusal) {
        self.note(topic, inst, || refusal.sentence());
    }

    /// The permit in an owner's answer about `inst`. A refusal is noted.
    #[inline]
    pub fn heed<T>(self, topic: Topic, inst: Inst, answer: Result<T, Refusal>) -> Option<T> {
        answer.map_err(|refusal| self.refuse(topic, inst, refusal)).ok()
    }

    #[inline]
    pub fn note<T: Into<String>>(self, topic: Topic, inst: Inst, reason: impl FnOnce() -> T) {
        if let Some(remarks) = self.0 {
            remarks.borrow_mut().push(Remark { topic, inst, reason: reason().into() });
        }
    }
}
