//! Debug records. They stand before an instruction, follow replacement, and are neither uses nor size.

use cranelift_entity::{EntityRef, entity_impl};

use super::Body;
use crate::modifier::keyword_enum;
use crate::{Inst, Md, Opcode, Value};

keyword_enum! {
    DebugKind {
        Value "dbg_value", Declare "dbg_declare", DeclareValue "dbg_declare_value", Assign "dbg_assign",
        Label "dbg_label",
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum DebugOperand {
    Value(Value),
    /// A `DIArgList`.
    List(Box<[Value]>),
    /// Metadata in place of a value, such as `!{}`.
    Node(Md),
    /// A label has no operand.
    None,
}

impl DebugOperand {
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Value(value) => std::slice::from_ref(value),
            Self::List(values) => values,
            Self::Node(_) | Self::None => &[],
        }
    }

    pub fn values_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Value(value) => std::slice::from_mut(value),
            Self::List(values) => values,
            Self::Node(_) | Self::None => &mut [],
        }
    }
}

/// What a `#dbg_assign` says about the store that it belongs to.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct AssignmentLink {
    pub id: Md,
    pub address: DebugOperand,
    pub address_expression: Md,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct DebugRecord {
    pub kind: DebugKind,
    pub operand: DebugOperand,
    /// The variable, or the label.
    pub variable: Md,
    /// A label has none.
    pub expression: Option<Md>,
    pub location: Md,
    pub link: Option<Box<AssignmentLink>>,
}

impl DebugRecord {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.operand.values().iter().chain(self.link.iter().flat_map(|link| link.address.values())).copied()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.operand.values_mut().iter_mut().chain(self.link.iter_mut().flat_map(|link| link.address.values_mut()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RecordId(u32);
entity_impl!(RecordId, "record");

#[derive(Clone)]
pub(super) struct RecordNode {
    record: DebugRecord,
    next: RecordId,
}

impl Body {
    /// Has the body ever had a debug record?
    #[inline]
    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// The records that stand before `inst`, in order.
    #[inline]
    pub fn records(&self, inst: Inst) -> impl Iterator<Item = &DebugRecord> {
        let last = self.notes[inst.index()].records.expand();
        let first = last.map(|last| self.records[last].next);
        std::iter::successors(first, move |&id| (Some(id) != last).then(|| self.records[id].next))
            .map(|id| &self.records[id].record)
    }

    /// Adds a record just before `inst`, after those that are there.
    pub fn add_record(&mut self, inst: Inst, record: DebugRecord) {
        let id = self.records.push(RecordNode { record, next: self.records.next_key() });
        self.append_ring(inst, id);
    }

    /// Puts the records of `from` ahead of those of `to`.
    #[inline]
    pub fn move_records(&mut self, from: Inst, to: Inst) {
        let Some(moved) = self.notes[from.index()].records.take() else { return };
        if let Some(later) = std::mem::replace(&mut self.notes[to.index()].records, moved.into()).expand() {
            self.append_ring(to, later);
        }
    }

    /// Lets `edit` change each record before `inst`, and keeps those for which it returns true.
    #[inline]
    pub fn edit_records(&mut self, inst: Inst, mut edit: impl FnMut(&mut Self, &mut DebugRecord) -> bool) {
        let Some(last) = self.notes[inst.index()].records.take() else { return };
        let mut id = self.records[last].next;
        loop {
            let node = &mut self.records[id];
            let next = std::mem::replace(&mut node.next, id);
            let operand = std::mem::replace(&mut node.record.operand, DebugOperand::None);
            let mut record = DebugRecord { operand, link: node.record.link.take(), ..node.record };
            if edit(self, &mut record) {
                self.records[id].record = record;
                self.append_ring(inst, id);
            }
            if id == last {
                return;
            }
            id = next;
        }
    }

    fn append_ring(&mut self, inst: Inst, last: RecordId) {
        if let Some(earlier) = std::mem::replace(&mut self.notes[inst.index()].records, last.into()).expand() {
            let first = self.records[earlier].next;
            self.records[earlier].next = std::mem::replace(&mut self.records[last].next, first);
        }
    }

    /// Passes the records of instructions that are gone to the next that stays, and resolves their values.
    pub(super) fn tidy_records(&mut self, insts: &[Inst]) {
        for (position, &inst) in insts.iter().enumerate() {
            if !self[inst].op.is_gone() && self[inst].op != Opcode::Phi {
                if self.records(inst).flat_map(DebugRecord::values).any(|value| self[value].op.is_gone()) {
                    self.edit_records(inst, |body, record| {
                        record.values_mut().for_each(|value| *value = body.settle(*value));
                        true
                    });
                }
            } else if let Some(&next) = insts.get(position + 1) {
                self.move_records(inst, next);
            }
        }
    }
}
