//! Follows lanes through shuffles and insertions.

use phinery_ir::{ConstKind, Opcode, Row, Type, Value};

use super::walk::Simplifier;

/// How many shuffles and insertions one search passes.
const MAX_STEPS: usize = 16;
const MAX_LANES: u32 = 64;

/// For each lane of a shuffle, its place in the two operands. `None` is poison.
type Picks = Vec<Option<u32>>;

impl Simplifier<'_> {
    fn lane_count(&self, vector: Value) -> Option<u32> {
        self.cx.as_vector(self.body.ty(vector)).filter(|ty| !ty.scalable && ty.len <= MAX_LANES).map(|ty| ty.len)
    }

    fn picks(&self, shuffle: &Row) -> Option<Picks> {
        let len = self.lane_count(shuffle.third()).filter(|_| self.lane_count(shuffle.first()).is_some())?;
        let mask = self.body.to_const(self.cx, shuffle.third())?;
        let pick = |lane: u32| match self.cx.constant(self.cx.const_member(mask, lane.into())?).kind {
            ConstKind::Int(pick) => Some(Some(pick as u32)),
            ConstKind::Poison | ConstKind::Undef => Some(None),
            _ => None,
        };
        (0..len).map(pick).collect()
    }

    /// The operand of a shuffle that `pick` names, and its lane there.
    fn picked(&self, shuffle: &Row, pick: u32) -> Option<(Value, u32)> {
        let len = self.lane_count(shuffle.first())?;
        Some((self.body.resolve(if pick < len { shuffle.first() } else { shuffle.second() }), pick % len))
    }

    pub(super) fn extract_lane(&mut self, row: &Row) -> Option<Value> {
        let mut vector = row.first();
        let mut lane = self.body.as_int(row.second())?;
        for _ in 0..MAX_STEPS {
            let source = self.body[vector];
            match source.op {
                Opcode::InsertElement if self.body.as_int(source.third())? == lane => return Some(source.second()),
                Opcode::InsertElement => vector = self.body.resolve(source.first()),
                Opcode::ShuffleVector => {
                    let pick = (*self.picks(&source)?.get(usize::try_from(lane).ok()?)?)?;
                    let (operand, place) = self.picked(&source, pick)?;
                    vector = operand;
                    lane = place.into();
                }
                _ => break,
            }
        }
        (vector != row.first()).then(|| {
            let lane = self.body.int(Type::I64, lane);
            self.emit_op(Opcode::ExtractElement, row.ty, &[vector, lane])
        })
    }

    /// A lane that is put back where it was taken from.
    pub(super) fn reinsert_lane(&mut self, row: &Row) -> Option<Value> {
        let inserted = &self.body[row.second()];
        let is_own = inserted.op == Opcode::ExtractElement && inserted.first() == row.first();
        (is_own && self.body.as_int(inserted.second())? == self.body.as_int(row.third())?).then(|| row.first())
    }

    /// Drops a shuffle that moves nothing, and merges one with the shuffles before it if all its lanes come from one
    /// vector of their type. A code generator may know two patterns and not their product, so no more are merged.
    pub(super) fn merge_shuffles(&mut self, row: &Row) -> Option<Value> {
        let mut is_merged = false;
        let mut lanes = Vec::new();
        for pick in self.picks(row)? {
            let mut lane = pick.and_then(|pick| self.picked(row, pick));
            if let Some((vector, place)) = lane
                && self.body.op(vector) == Opcode::ShuffleVector
            {
                let inner = self.body[vector];
                lane = self.picks(&inner)?[place as usize].and_then(|pick| self.picked(&inner, pick));
                is_merged = true;
            }
            lanes.push(lane.filter(|&(vector, _)| self.body.op(vector) != Opcode::Poison));
        }
        let (source, _) = *lanes.iter().flatten().next()?;
        if lanes.iter().flatten().any(|lane| lane.0 != source) {
            return None;
        }
        let ty = self.body.ty(source);
        if ty == row.ty && lanes.iter().zip(0..).all(|(lane, own)| lane.is_none_or(|lane| lane.1 == own)) {
            return Some(source);
        }
        if !is_merged || ty != row.ty {
            return None;
        }
        let cx = self.cx;
        let member = |lane: &Option<(Value, u32)>| match lane {
            Some((_, place)) => cx.int_const(Type::I32, (*place).into()),
            None => cx.intern_const(Type::I32, ConstKind::Poison),
        };
        let members: Vec<_> = lanes.iter().map(member).collect();
        let mask = self.body.constant(cx, cx.aggregate_const(self.body.ty(row.third()), &members));
        let nothing = self.body.poison(ty);
        Some(self.emit_op(Opcode::ShuffleVector, ty, &[source, nothing, mask]))
    }
}
