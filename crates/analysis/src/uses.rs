//! Throwaway indexes of who uses what. They describe the body as it was when they were built.

use phinery_ir::{Body, EntityRef, Inst, Value};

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
