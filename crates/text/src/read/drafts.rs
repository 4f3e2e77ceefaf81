//! Turns numbered metadata, which may refer forwards and in circles, into nodes of the store.
//!
//! Each node is first read as a draft, with placeholders for the nodes that it names. A node can be uniqued only once its
//! operands are, so drafts are finished in post-order. Distinct nodes get their ids beforehand, which breaks nearly
//! every cycle; a uniqued node that is met again while it is being finished gets its id then.

use std::sync::{Mutex, PoisonError};

use phinery_ir::{Location, Md, MdOperand, MetadataStore, Node};
use rustc_hash::FxHashMap;

pub(super) enum Draft {
    Node(Node),
    Location { location: Location, distinct: bool },
    Finished(Md),
}

impl Draft {
    fn operand(&self, index: usize) -> Option<MdOperand> {
        match self {
            Self::Node(node) => node.operands.get(index).copied(),
            Self::Location { location, .. } => [location.scope.into(), location.inlined_at].get(index).copied(),
            Self::Finished(_) => None,
        }
    }

    fn map_operands(&mut self, map: impl Fn(Md) -> Md) {
        match self {
            Self::Node(node) => node.operands.iter_mut().for_each(|operand| *operand = operand.map(&map).into()),
            Self::Location { location, .. } => {
                (location.scope, location.inlined_at) = (map(location.scope), location.inlined_at.map(&map).into());
            }
            Self::Finished(_) => {}
        }
    }

    /// Adds a draft that has no placeholders to the store.
    pub fn finish(self, store: &MetadataStore) -> Md {
        match self {
            Self::Node(node) => store.add(node),
            Self::Location { location, distinct: true } => store.distinct_location(location),
            Self::Location { location, distinct: false } => store.location(location),
            Self::Finished(md) => md,
        }
    }
}

/// What each `!N` stands for. Slots are numbered in the order of their definitions.
#[derive(Default)]
pub(super) struct Slots {
    count: u32,
    /// The numbers that are not their slot's, which compilers never print.
    renumbered: FxHashMap<u32, u32>,
    /// The slots below this have their own numbers.
    in_order: u32,
    /// Empty until the drafts are finished.
    nodes: Vec<MdOperand>,
    is_finished: bool,
    /// The nodes written inside others, which get the slots after the numbered ones.
    inline_drafts: Mutex<Vec<Draft>>,
}

impl Slots {
    /// Gives `number` the next slot, unless it has one.
    pub fn declare(&mut self, number: u32) -> bool {
        if self.slot(number).is_some() {
            return false;
        }
        if number == self.count && self.in_order == self.count {
            self.in_order += 1;
        } else {
            self.renumbered.insert(number, self.count);
        }
        self.count += 1;
        true
    }

    #[inline]
    fn slot(&self, number: u32) -> Option<u32> {
        if number < self.in_order { Some(number) } else { self.renumbered.get(&number).copied() }
    }

    /// The node `!number`, or its placeholder.
    #[inline]
    pub fn get(&self, number: u32) -> Option<Md> {
        let slot = self.slot(number)?;
        if self.is_finished { self.nodes[slot as usize].expand() } else { Some(Md::placeholder(slot)) }
    }

    /// The node for a draft that has no number, or its placeholder.
    pub fn add_inline(&self, draft: Draft, store: &MetadataStore) -> Md {
        if self.is_finished || matches!(draft, Draft::Finished(_)) {
            return draft.finish(store);
        }
        let mut drafts = self.inline_drafts.lock().unwrap_or_else(PoisonError::into_inner);
        drafts.push(draft);
        Md::placeholder(self.count + drafts.len() as u32 - 1)
    }

    /// The nodes of the numbered slots.
    pub fn nodes(&self) -> impl Iterator<Item = Md> {
        self.nodes[..self.count as usize].iter().filter_map(|node| node.expand())
    }

    /// Finishes one draft for each numbered slot. Fails with a slot that leads to a location that contains itself.
    pub fn finish(&mut self, mut drafts: Vec<Draft>, store: &MetadataStore) -> Result<(), usize> {
        drafts.append(self.inline_drafts.get_mut().unwrap_or_else(PoisonError::into_inner));
        let reserve =
            |draft: &Draft| matches!(draft, Draft::Node(Node { distinct: true, .. })).then(|| store.reserve());
        let mut nodes: Vec<MdOperand> = drafts.iter().map(|draft| reserve(draft).into()).collect();
        let mut is_started = vec![false; drafts.len()];
        let mut stack = Vec::new();
        for root in 0..drafts.len() {
            if !std::mem::replace(&mut is_started[root], true) {
                stack.push((root, 0));
            }
            while let Some((slot, next)) = stack.last_mut() {
                let Some(operand) = drafts[*slot].operand(*next) else {
                    let slot = *slot;
                    stack.pop();
                    let mut draft = std::mem::replace(&mut drafts[slot], Draft::Finished(Md::placeholder(0)));
                    draft.map_operands(|md| md.as_placeholder().map_or(md, |slot| nodes[slot as usize].unwrap()));
                    match (nodes[slot].expand(), draft) {
                        (Some(reserved), Draft::Node(mut node)) => {
                            // LLVM cannot unique a node that is its own operand.
                            node.distinct |= node.operands.contains(&reserved.into());
                            store.define(reserved, node);
                        }
                        (_, draft) => nodes[slot] = draft.finish(store).into(),
                    }
                    continue;
                };
                *next += 1;
                let waiting = operand.expand().and_then(Md::as_placeholder).map(|slot| slot as usize);
                let Some(operand) = waiting.filter(|&slot| nodes[slot].is_none()) else { continue };
                if !std::mem::replace(&mut is_started[operand], true) {
                    stack.push((operand, 0));
                } else if let Draft::Node(_) = drafts[operand] {
                    nodes[operand] = store.reserve().into();
                } else {
                    return Err(root.min(self.count as usize - 1));
                }
            }
        }
        (self.nodes, self.is_finished) = (nodes, true);
        Ok(())
    }
}
