//! What a thread keeps from one function to the next.

use std::any::Any;

use phinery_analysis::TypeAnswers;

use crate::owners::inlining::Pairings;
use crate::tools::{Intrinsics, SsaBuilder};

#[derive(Default)]
pub(crate) struct Scratch {
    pub intrinsics: Intrinsics,
    pub ssa: SsaBuilder,
    pub pairings: Pairings,
    pub(super) type_answers: TypeAnswers,
    /// The passes' own buffers. Their types belong to the passes, which stand above this file.
    buffers: Vec<Box<dyn Any>>,
}

impl Scratch {
    /// The buffers of this type that were last put back, or new ones.
    pub fn take<T: Any + Default>(&mut self) -> Box<T> {
        let position = self.buffers.iter().position(|buffers| buffers.is::<T>());
        position.and_then(|position| self.buffers.swap_remove(position).downcast().ok()).unwrap_or_default()
    }

    pub fn put_back<T: Any>(&mut self, buffers: Box<T>) {
        self.buffers.push(buffers);
    }
}
