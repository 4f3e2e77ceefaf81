//! Looks through the building and the taking apart of structs and arrays.

use phinery_ir::{Opcode, Row, Value};

use super::walk::Simplifier;

/// How many insertions one search passes.
const MAX_INSERTIONS: usize = 16;

impl Simplifier<'_> {
    /// The member of `aggregate` at `index` if it is at hand, or else the oldest aggregate that holds the same.
    pub(super) fn find_member(&mut self, mut aggregate: Value, index: u32) -> Result<Value, Value> {
        for _ in 0..MAX_INSERTIONS {
            aggregate = self.body.resolve(aggregate);
            let row = self.body[aggregate];
            if row.op.is_constant() {
                let member =
                    self.body.to_const(self.cx, aggregate).and_then(|all| self.cx.const_member(all, index.into()));
                return member.map(|member| self.body.constant(self.cx, member)).ok_or(aggregate);
            }
            if row.op != Opcode::InsertValue {
                break;
            }
            match row.indices(self.cx)[..] {
                [inserted] if inserted == index => return Ok(self.body.resolve(row.second())),
                [inserted, ..] if inserted != index => aggregate = row.first(),
                _ => break,
            }
        }
        Err(self.body.resolve(aggregate))
    }

    pub(super) fn extract_member(&mut self, row: &mut Row) -> Option<Value> {
        let source = self.body[row.first()];
        if source.op == Opcode::InsertValue && source.indices(self.cx) == row.indices(self.cx) {
            return Some(source.second());
        }
        let index = row.single_index()?;
        let holder = match self.find_member(row.first(), index) {
            Ok(member) => return Some(member),
            Err(holder) => holder,
        };
        row.inline_operands_mut()?[0] = holder;
        let source = self.body[holder];
        match source.op {
            Opcode::Phi => self.member_of_phi(self.body.as_inst(holder)?, row),
            Opcode::Select => {
                let [if_true, if_false] =
                    [source.second(), source.third()].map(|arm| self.find_member(arm, index).ok());
                Some(self.emit_op(Opcode::Select, row.ty, &[source.first(), if_true?, if_false?]))
            }
            _ => None,
        }
    }

    /// The aggregate that `row` finishes putting together again, member by member.
    pub(super) fn rebuilt_aggregate(&mut self, row: &Row) -> Option<Value> {
        let source_of = |this: &Self, member: Value, index| {
            let part = &this.body[member];
            (part.op == Opcode::ExtractValue && part.single_index() == Some(index)).then(|| part.first())
        };
        let last = row.single_index()?;
        let source = source_of(self, row.second(), last).filter(|&source| self.body.ty(source) == row.ty)?;
        let count = self.cx.member_count(row.ty).filter(|&count| count <= MAX_INSERTIONS as u64)? as u32;
        let is_from_source = |index| match self.find_member(row.first(), index) {
            Ok(member) => source_of(self, member, index) == Some(source),
            Err(holder) => holder == source,
        };
        (0..count).filter(|&index| index != last).all(is_from_source).then_some(source)
    }
}
