//! The numbers of metadata nodes.

use std::sync::{Mutex, PoisonError};

use phinery_ir::{Md, MdOperand, MetadataStore, Node};
use phinery_reader::drafts::{self, Draft};
use rustc_hash::FxHashMap;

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
        drafts::finish_all(&mut drafts, &mut nodes, store).map_err(|root| root.min(self.count as usize - 1))?;
        self.nodes = nodes;
        self.is_finished = true;
        Ok(())
    }
}
