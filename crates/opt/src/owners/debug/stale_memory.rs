//! The records of variables that live in memory, where a write to that memory goes or moves.
//!
//! A declaration says that the memory holds the variable throughout. Once that is false somewhere, it becomes a record
//! that holds from its place on, the variable is unknown where its memory is stale, and the record is repeated after.

use phinery_analysis::Base;
use phinery_ir::dwarf::op;
use phinery_ir::{Body, Context, DebugKind, DebugOperand, DebugRecord, Inst};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::unknown::{split_fragment, unknown};

/// The stretches of code in which objects do not hold what the program has put there.
#[derive(Default)]
pub struct StaleMemory {
    starts: FxHashMap<Inst, SmallVec<[Base; 1]>>,
    ends: FxHashMap<Inst, SmallVec<[Base; 1]>>,
    objects: FxHashMap<Base, Object>,
}

#[derive(Default)]
struct Object {
    /// What says that each of its variables is in memory.
    records: Vec<DebugRecord>,
    /// How many stretches have started and not ended.
    open: usize,
    /// One of them never ends, and may reach any place.
    stays_stale: bool,
}

impl StaleMemory {
    /// `object` is stale from just before `start`, and until after `end` if that comes later in the same block.
    #[inline]
    pub fn note(&mut self, body: &Body, object: Base, start: Inst, end: Option<Inst>) {
        if body.has_records() {
            self.starts.entry(start).or_default().push(object);
            self.objects.entry(object).or_default().stays_stale |= end.is_none();
            if let Some(end) = end {
                self.ends.entry(end).or_default().push(object);
            }
        }
    }

    /// The instructions that were named must still be listed in their blocks.
    pub fn apply(mut self, cx: &Context, body: &mut Body) {
        if self.objects.is_empty() {
            return;
        }
        let insts: Vec<Inst> = body.all_insts().collect();
        for &inst in &insts {
            for record in body.records(inst).filter(|record| record.kind == DebugKind::Declare) {
                if let Some(object) = self.object_of(cx, body, record) {
                    object.records.extend(in_memory(cx, record));
                }
            }
        }
        let mut restored = Vec::new();
        for inst in insts {
            self.restate_records(cx, body, inst);
            body.add_records_ahead(inst, restored.drain(..));
            for object in self.starts.get(&inst).into_iter().flatten() {
                let Some(object) = self.objects.get_mut(object) else { continue };
                object.open += 1;
                for record in &object.records {
                    let record = unknown(cx, body, record);
                    body.add_record(inst, record);
                }
            }
            for object in self.ends.get(&inst).into_iter().flatten() {
                let Some(object) = self.objects.get_mut(object) else { continue };
                object.open -= 1;
                if object.open == 0 && !object.stays_stale {
                    restored.extend_from_slice(&object.records);
                }
            }
        }
    }

    fn object_of(&mut self, cx: &Context, body: &Body, record: &DebugRecord) -> Option<&mut Object> {
        self.objects.get_mut(&residence(cx, body, record)?)
    }

    fn restate_records(&mut self, cx: &Context, body: &mut Body, holder: Inst) {
        body.edit_records(holder, |body, record| {
            let Some(object) = self.object_of(cx, body, record) else { return true };
            // Any other record is left from an earlier time, and could end a stretch that it knows nothing of.
            let is_current = record.kind == DebugKind::Declare && object.open == 0;
            let restated = in_memory(cx, record).filter(|_| is_current);
            *record = restated.unwrap_or_else(|| unknown(cx, body, record));
            true
        });
    }
}

/// What a declaration says, from one place on.
fn in_memory(cx: &Context, declaration: &DebugRecord) -> Option<DebugRecord> {
    let (words, fragment) = split_fragment(cx, declaration)?;
    let expression = cx.metadata.expression(&[words, &[op::DEREF], fragment].concat());
    Some(DebugRecord { kind: DebugKind::Value, expression: Some(expression), ..declaration.clone() })
}

/// For each stack slot, the instructions before which a record says that a variable is in it.
#[derive(Default)]
pub struct Residents(FxHashMap<Base, SmallVec<[Inst; 1]>>);

impl Residents {
    pub fn new(cx: &Context, body: &Body) -> Self {
        let mut residents = Self::default();
        for holder in body.record_holders() {
            for object in body.records(holder).filter_map(|record| residence(cx, body, record)) {
                residents.0.entry(object).or_default().push(holder);
            }
        }
        residents
    }

    /// The slot is about to hold other things too, so its variables are unknown throughout.
    pub fn evict(&mut self, cx: &Context, body: &mut Body, slot: Inst) {
        let slot = Base::Value(slot.value());
        for holder in self.0.remove(&slot).into_iter().flatten() {
            body.edit_records(holder, |body, record| {
                if residence(cx, body, record) == Some(slot) {
                    *record = unknown(cx, body, record);
                }
                true
            });
        }
    }
}

/// The object that a record's variable is in.
fn residence(cx: &Context, body: &Body, record: &DebugRecord) -> Option<Base> {
    let DebugOperand::Value(address) = record.operand else { return None };
    let reads_memory = || split_fragment(cx, record).is_some_and(|(words, _)| words.contains(&op::DEREF));
    let is_in_memory = record.kind == DebugKind::Declare || record.kind == DebugKind::Value && reads_memory();
    (is_in_memory && body.ty(address).is_pointer()).then(|| Base::under(cx, body, address))
}
