//! Keeps a function's control-flow analyses for as long as its control flow stays the same.

use std::rc::Rc;

use phinery_ir::Body;

use crate::{Dominators, Loops, PostDominators};

/// The version of the control flow that an analysis describes.
#[derive(Clone, Copy)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub(crate) fn of(body: &Body) -> Self {
        Self(body.cfg_version())
    }

    #[inline]
    #[track_caller]
    pub(crate) fn check(self, body: &Body) {
        assert!(self.0 == body.cfg_version(), "the control flow has changed since this analysis was made");
    }
}

/// Computes each analysis when it is first asked for, and again once blocks or edges have changed.
///
/// Nobody invalidates anything: the body's version tells. The results do not borrow the body, so a
/// pass may edit instructions while it holds one.
#[derive(Default)]
pub struct Analyses {
    version: u64,
    dominators: Option<Rc<Dominators>>,
    post_dominators: Option<Rc<PostDominators>>,
    loops: Option<Rc<Loops>>,
}

impl Analyses {
    fn current(&mut self, body: &Body) -> &mut Self {
        if self.version != body.cfg_version() {
            *self = Self { version: body.cfg_version(), ..Self::default() };
        }
        self
    }

    pub fn dominators(&mut self, body: &Body) -> Rc<Dominators> {
        self.current(body).dominators.get_or_insert_with(|| Rc::new(Dominators::new(body))).clone()
    }

    /// The dominator tree, once the blocks that nothing reaches are gone. The body is left to be tidied.
    pub fn prune(&mut self, body: &mut Body) -> Rc<Dominators> {
        let tree = self.dominators(body);
        if tree.rpo(body).len() == body.blocks().len() {
            return tree;
        }
        *self = Self::default();
        let mut tree = Rc::try_unwrap(tree).unwrap_or_else(|_| Dominators::new(body));
        tree.remove_unreachable(body);
        self.current(body).dominators.insert(Rc::new(tree)).clone()
    }

    pub fn post_dominators(&mut self, body: &Body) -> Rc<PostDominators> {
        self.current(body).post_dominators.get_or_insert_with(|| Rc::new(PostDominators::new(body))).clone()
    }

    pub fn loops(&mut self, body: &Body) -> Rc<Loops> {
        let dominators = self.dominators(body);
        self.loops.get_or_insert_with(|| Rc::new(Loops::new(body, &dominators))).clone()
    }
}
