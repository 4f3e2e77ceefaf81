//! Finds what function bodies use of the module's tables.
//!
//! Each list is in the order of first use, and stays so when the surveys of successive runs of functions are joined. So
//! the result does not depend on how the functions were shared out.

use phinery_ir::{
    Attachments, Body, CallSite, Const, Context, DebugOperand, DebugRecord, EntityRef, GlobalId, Md, NodeMap, Opcode,
    Symbol, SyncScope, Type, Value,
};

use super::Definition;
use super::numbering::Numbering;

#[derive(Default)]
pub(super) struct Survey {
    pub types: Numbering<Type>,
    pub constants: Numbering<Const>,
    pub call_sites: Numbering<CallSite>,
    pub attachments: Numbering<Attachments>,
    pub sync_scopes: Numbering<SyncScope>,
    /// It may list one twice.
    pub metadata: Vec<Md>,
    is_listed: NodeMap<bool>,
    /// The index of each block whose address is taken.
    pub labels: Vec<((GlobalId, Symbol), u64)>,
    /// The constants and the metadata that each body uses.
    pub leaves: Vec<(GlobalId, Vec<Value>)>,
    /// For the body at hand: the values that have been met, and the leaves among them.
    is_seen: Vec<bool>,
    seen_leaves: Vec<Value>,
}

impl Survey {
    pub fn of(cx: &Context, definitions: &[Definition]) -> Self {
        let mut survey = Self::default();
        definitions.iter().for_each(|&(id, body)| survey.body(cx, id, body));
        survey
    }

    pub fn followed_by(mut self, mut later: Self) -> Self {
        self.types.extend(later.types.items().iter().copied());
        self.constants.extend(later.constants.items().iter().copied());
        self.call_sites.extend(later.call_sites.items().iter().copied());
        self.attachments.extend(later.attachments.items().iter().copied());
        self.sync_scopes.extend(later.sync_scopes.items().iter().copied());
        self.metadata.append(&mut later.metadata);
        self.labels.append(&mut later.labels);
        self.leaves.append(&mut later.leaves);
        self
    }

    fn body(&mut self, cx: &Context, id: GlobalId, body: &Body) {
        body.prefetch();
        let mut last_location = None;
        self.is_seen.clear();
        self.is_seen.resize(body.value_bound(), false);
        self.is_seen[..body.args().len()].fill(true);
        for (index, &block) in (0..).zip(body.blocks()) {
            self.labels.extend(body.address_label(block).map(|label| ((id, label), index)));
            for &inst in body.insts(block) {
                let row = &body[inst];
                self.ty(row.ty);
                if body.any_operand(inst, |operand| !self.is_seen[operand.index()]) {
                    body.operands_of(row).iter().for_each(|&operand| self.value(body, operand));
                }
                self.is_seen[inst.index()] = true;
                if matches!(row.op, Opcode::Alloca | Opcode::Gep) {
                    self.ty(row.element_type());
                } else if row.op.is_call() {
                    self.call_sites.add(row.call_site());
                } else if row.op.is_access() && !row.is_plain_access() {
                    self.sync_scopes.add(row.access().scope);
                }
                if !body.attachments(inst).is_empty() {
                    self.attachments.add(body.attachments(inst));
                }
                // A location is written out with its instruction, so only what it names needs a number.
                if body.location(inst) != last_location {
                    last_location = body.location(inst);
                    if let Some(location) = last_location.and_then(|md| cx.metadata.as_location(md)) {
                        self.metadata(location.scope);
                        if let Some(call) = location.inlined_at.expand() {
                            self.metadata(call);
                        }
                    }
                }
                if body.has_records() {
                    body.records(inst).for_each(|record| self.record(body, record));
                }
            }
        }
        self.leaves.push((id, self.seen_leaves.drain(..).collect()));
    }

    #[inline(always)]
    fn ty(&mut self, ty: Type) {
        // The plan has these in any case.
        if (ty != Type::PTR) & (ty != Type::I32) & (ty != Type::I64) & (ty != Type::I1) & !ty.is_void() {
            self.types.add(ty);
        }
    }

    #[inline(always)]
    fn value(&mut self, body: &Body, value: Value) {
        // An instruction's type is found at the instruction, and an argument's in the signature.
        if !std::mem::replace(&mut self.is_seen[value.index()], true) & body.op(value).is_leaf() {
            self.leaf(body, value);
        }
    }

    #[inline]
    fn leaf(&mut self, body: &Body, leaf: Value) {
        let row = &body[leaf];
        self.seen_leaves.push(leaf);
        self.ty(row.ty);
        if let Some(constant) = row.as_const() {
            self.constants.add(constant);
        } else if let Some(md) = row.as_metadata() {
            self.metadata(md);
        } else if row.op == Opcode::LocalMetadata {
            self.wrapped(body, row.first());
        }
    }

    /// Keeps the recursion out of `value` and `leaf`, so that they can be inlined.
    #[cold]
    fn wrapped(&mut self, body: &Body, value: Value) {
        self.value(body, value);
    }

    fn metadata(&mut self, md: Md) {
        if !md.is_node() || !std::mem::replace(self.is_listed.entry(md), true) {
            self.metadata.push(md);
        }
    }

    fn record(&mut self, body: &Body, record: &DebugRecord) {
        record.values().for_each(|value| self.value(body, value));
        [record.location, record.variable].into_iter().chain(record.expression).for_each(|md| self.metadata(md));
        if let Some(link) = &record.link {
            self.metadata(link.id);
            self.metadata(link.address_expression);
        }
        for operand in record.operands() {
            if let DebugOperand::Node(md) = operand {
                self.metadata(*md);
            }
        }
    }
}
