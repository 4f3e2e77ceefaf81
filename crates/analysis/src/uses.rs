//! Throwaway indexes of who uses what. They describe the body as it was when they were built.

use phinery_ir::{Body, EntityRef, Inst, Value, ValueSet};

use crate::Loops;

pub struct UseCounts(Vec<u32>);

impl UseCounts {
    pub fn new(body: &Body) -> Self {
        let mut counts = Vec::new();
        body.count_uses(&mut counts);
        Self(counts)
    }

    /// A value that is newer than the counts has many uses.
    #[inline]
    pub fn of(&self, value: impl Into<Value>) -> u32 {
        self.0.get(value.into().index()).copied().unwrap_or(u32::MAX)
    }
}

/// For each value, the instructions that use it, once for each use.
pub struct Users {
    ends: Vec<u32>,
    users: Vec<Inst>,
}

impl Users {
    pub fn new(body: &Body) -> Self {
        let mut ends = UseCounts::new(body).0;
        let mut total = 0;
        for count in &mut ends {
            total += std::mem::replace(count, total);
        }
        let mut users = vec![Inst::new(0); total as usize];
        for inst in body.all_insts() {
            for operand in body.operands(inst) {
                users[ends[operand.index()] as usize] = inst;
                ends[operand.index()] += 1;
            }
        }
        Self { ends, users }
    }

    pub fn of(&self, value: impl Into<Value>) -> &[Inst] {
        let index = value.into().index();
        let start = index.checked_sub(1).and_then(|previous| self.ends.get(previous)).map_or(0, |&end| end as usize);
        self.ends.get(index).map_or(&[], |&end| &self.users[start..end as usize])
    }
}

/// The same for a few values only, which takes a fraction of the time.
pub struct SparseUsers(Vec<(Value, Inst)>);

impl SparseUsers {
    /// The uses of `values` that pass `is_wanted`.
    pub fn new(body: &Body, values: &ValueSet, is_wanted: impl Fn(Value, Inst) -> bool) -> Self {
        let mut uses = Vec::new();
        body.all_insts().filter(|&inst| values.may_be_used_by(body, inst)).for_each(|user| {
            let used = body.operands(user).iter().filter(|&&value| values.contains(value) && is_wanted(value, user));
            uses.extend(used.map(|&value| (value, user)));
        });
        uses.sort_by_key(|&(value, _)| value);
        Self(uses)
    }

    /// The uses of the innermost loops' values outside those loops.
    pub fn after_innermost_loops(body: &Body, loops: &Loops) -> Self {
        let forest = loops.snapshot(body);
        let mut values = ValueSet::empty(body);
        for &block in body.blocks() {
            if forest.innermost(block).is_some_and(|id| forest.is_innermost(id)) {
                body.insts(block).iter().for_each(|&inst| values.insert(inst));
            }
        }
        let loop_of = |value: Value| forest.innermost(body.home(value)?);
        Self::new(body, &values, |value, user| loop_of(value) != loop_of(user.value()))
    }

    pub fn of(&self, value: impl Into<Value>) -> impl Iterator<Item = Inst> {
        let value = value.into();
        let first = self.0.partition_point(|each| each.0 < value);
        self.0[first..].iter().take_while(move |each| each.0 == value).map(|each| each.1)
    }
}
