//! Turns numbered metadata, which may refer forwards and in circles, into nodes of the store.
//!
//! Each node is first read as a draft, with placeholders for the nodes that it names. A node can be uniqued only once its
//! operands are, so drafts are finished in post-order. Distinct nodes get their ids beforehand, which breaks nearly
//! every cycle; a uniqued node that is met again while it is being finished gets its id then.

use phinery_ir::{Location, Md, MdOperand, MetadataStore, Node};

pub enum Draft {
    Node(Node),
    Location {
        location: Location,
        distinct: bool,
    },
    Finished(Md),
    /// The place of something that `finish_all` has nothing to do for.
    Elsewhere,
}

impl Draft {
    fn operand(&self, index: usize) -> Option<MdOperand> {
        match self {
            Self::Node(node) => node.operands.get(index).copied(),
            Self::Location { location, .. } => [location.scope.into(), location.inlined_at].get(index).copied(),
            Self::Finished(_) | Self::Elsewhere => None,
        }
    }

    fn map_operands(&mut self, map: impl Fn(Md) -> Md) {
        match self {
            Self::Node(node) => node.operands.iter_mut().for_each(|operand| *operand = operand.map(&map).into()),
            Self::Location { location, .. } => {
                location.scope = map(location.scope);
                location.inlined_at = location.inlined_at.map(&map).into();
            }
            Self::Finished(_) | Self::Elsewhere => {}
        }
    }

    /// Adds a draft that has no placeholders to the store.
    pub fn finish(self, store: &MetadataStore) -> Md {
        match self {
            Self::Node(node) => store.add(node),
            Self::Location { location, distinct: true } => store.distinct_location(location),
            Self::Location { location, distinct: false } => store.location(location),
            Self::Finished(md) => md,
            Self::Elsewhere => unreachable!("nothing waits for such a place"),
        }
    }
}

/// Finishes the drafts, whose placeholders are indices of drafts, and puts their nodes in `nodes`. That already has the
/// ids of the distinct nodes. Fails with a draft that leads to a location that contains itself.
pub fn finish_all(drafts: &mut [Draft], nodes: &mut [MdOperand], store: &MetadataStore) -> Result<(), usize> {
    let mut is_started: Vec<bool> = drafts.iter().map(|draft| matches!(draft, Draft::Elsewhere)).collect();
    let mut stack = Vec::new();
    for root in 0..drafts.len() {
        if !std::mem::replace(&mut is_started[root], true) {
            stack.push((root, 0));
        }
        while let Some((slot, next)) = stack.last_mut() {
            let Some(operand) = drafts[*slot].operand(*next) else {
                let slot = *slot;
                stack.pop();
                finish_one(std::mem::replace(&mut drafts[slot], Draft::Elsewhere), slot, nodes, store);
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
                // A location cannot be reserved.
                return Err(root);
            }
        }
    }
    Ok(())
}

/// Makes the node for `slot` from its draft, whose operands all have their ids.
#[inline]
fn finish_one(mut draft: Draft, slot: usize, nodes: &mut [MdOperand], store: &MetadataStore) {
    draft.map_operands(|md| md.as_placeholder().map_or(md, |slot| nodes[slot as usize].unwrap()));
    match (nodes[slot].expand(), draft) {
        (Some(reserved), Draft::Node(mut node)) => {
            // LLVM cannot unique a node that is its own operand.
            node.distinct |= node.operands.contains(&reserved.into());
            store.define(reserved, node);
        }
        (_, draft) => nodes[slot] = draft.finish(store).into(),
    }
}
