//! Debug records. They stand before an instruction, follow replacement, and are neither uses nor size.

use cranelift_entity::entity_impl;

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
    /// The operand, and the address of a `#dbg_assign`.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = &DebugOperand> {
        std::iter::once(&self.operand).chain(self.link.as_deref().map(|link| &link.address))
    }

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
        let last = self.last_records.get(inst).expand();
        let first = last.map(|last| self.records[last].next);
        std::iter::successors(first, move |&id| (Some(id) != last).then(|| self.records[id].next))
            .map(|id| &self.records[id].record)
    }

    /// The instructions of a tidy body that have records before them, in no particular order.
    pub fn record_holders(&self) -> Vec<Inst> {
        let holders = self.last_records.holders().filter(|&holder| !self.op(holder).is_gone());
        holders.map(|holder| Inst(holder.as_u32())).collect()
    }

    /// Adds a record just before `inst`, after those that are there.
    pub fn add_record(&mut self, inst: Inst, record: DebugRecord) {
        let id = self.records.push(RecordNode { record, next: self.records.next_key() });
        self.append_ring(inst, id);
    }

    /// Adds records before `inst`, ahead of those that are there.
    pub fn add_records_ahead(&mut self, inst: Inst, records: impl IntoIterator<Item = DebugRecord>) {
        let later = self.last_records.take(inst).expand();
        records.into_iter().for_each(|record| self.add_record(inst, record));
        if let Some(later) = later {
            self.append_ring(inst, later);
        }
    }

    /// Puts the records of `from` ahead of those of `to`.
    #[inline]
    pub fn move_records(&mut self, from: Inst, to: Inst) {
        let Some(moved) = self.last_records.take(from).expand() else { return };
        if let Some(later) = self.replace_last_record(to, moved) {
            self.append_ring(to, later);
        }
    }

    /// Lets `edit` change each record before `inst`, and keeps those for which it returns true.
    #[inline]
    pub fn edit_records(&mut self, inst: Inst, mut edit: impl FnMut(&mut Self, &mut DebugRecord) -> bool) {
        let Some(last) = self.last_records.take(inst).expand() else { return };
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

    fn replace_last_record(&mut self, inst: Inst, last: RecordId) -> Option<RecordId> {
        let old = self.last_records.get(inst).expand();
        self.last_records.set(inst, last.into(), self.rows.capacity());
        old
    }

    /// Puts the ring of records that ends with `last` after those of `inst`.
    fn append_ring(&mut self, inst: Inst, last: RecordId) {
        if let Some(earlier) = self.replace_last_record(inst, last) {
            let first = self.records[earlier].next;
            self.records[earlier].next = std::mem::replace(&mut self.records[last].next, first);
        }
    }

    /// Passes the records of phis and of instructions that are gone to the next instruction that stays.
    pub(super) fn pass_records_on(&mut self, insts: &[Inst]) {
        for pair in insts.windows(2) {
            if self.last_records.get(pair[0]).is_some()
                && (self.op(pair[0]).is_gone() || self.op(pair[0]) == Opcode::Phi)
            {
                self.move_records(pair[0], pair[1]);
            }
        }
    }

    /// Rewrites the records' values to what now stands for them. Going by the array is far quicker than by the rings.
    pub(super) fn settle_records(&mut self) {
        let mut records = std::mem::take(&mut self.records);
        for RecordNode { record, .. } in records.values_mut() {
            let is_settled = match record.operand {
                DebugOperand::Value(value) => !self.op(value).is_gone() && record.link.is_none(),
                _ => record.values().next().is_none(),
            };
            if !is_settled {
                record.values_mut().for_each(|value| *value = self.settle(*value));
            }
        }
        self.records = records;
    }
}
