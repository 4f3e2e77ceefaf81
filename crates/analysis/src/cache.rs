//! Keeps a function's control-flow analyses for as long as its control flow stays the same.

use std::rc::Rc;

use phinery_ir::{Block, Body, EntityRef};

use crate::graph::Order;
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
    order: Option<Rc<Order<Block>>>,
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

    pub fn order(&mut self, body: &Body) -> Rc<Order<Block>> {
        self.current(body).order.get_or_insert_with(|| Rc::new(Order::new(body, body.entry()))).clone()
    }

    /// Removes the blocks that nothing reaches, which keeps the order. The body is left to be tidied.
    pub fn prune(&mut self, body: &mut Body) -> Rc<Order<Block>> {
        let order = self.order(body);
        if order.postorder.len() != body.blocks().len() {
            let mut is_reachable = vec![false; body.block_bound()];
            order.postorder.iter().for_each(|block| is_reachable[block.index()] = true);
            for position in 0..body.blocks().len() {
                let block = body.blocks()[position];
                if !is_reachable[block.index()] && !body.is_removed(block) {
                    body.remove_block(block);
                }
            }
            self.current(body).order = Some(order.clone());
        }
        order
    }

    pub fn dominators(&mut self, body: &Body) -> Rc<Dominators> {
        let order = self.order(body);
        self.dominators.get_or_insert_with(|| Rc::new(Dominators::along(body, &order))).clone()
    }

    pub fn post_dominators(&mut self, body: &Body) -> Rc<PostDominators> {
        self.current(body).post_dominators.get_or_insert_with(|| Rc::new(PostDominators::new(body))).clone()
    }

    /// Would `loops` cost nothing?
    pub fn has_loops(&mut self, body: &Body) -> bool {
        self.current(body).loops.is_some()
    }

    pub fn loops(&mut self, body: &Body) -> Rc<Loops> {
        let dominators = self.dominators(body);
        self.loops.get_or_insert_with(|| Rc::new(Loops::new(body, &dominators))).clone()
    }
}
