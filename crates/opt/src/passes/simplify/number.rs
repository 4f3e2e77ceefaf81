//! Simplifies a pure operation, and gives equal operations one value.

use phinery_analysis::Facts;
use phinery_ir::{Attachments, Body, Flags, Inst, Opcode, Row, Type, Value, hash_of};

use super::value_table::Hash;
use super::walk::Simplifier;
use crate::owners::{metadata, values};

/// How many rewrites may be under way at once. Each lightens an expression, so this only bounds the stack.
const MAX_REWRITE_DEPTH: u32 = 12;

/// The row with its two operands exchanged, if an equal operation has them so.
#[inline]
fn commuted(row: &Row) -> Option<Row> {
    let mut other = *row;
    match row.op {
        Opcode::ICmp => other = Row::icmp(row.int_predicate().swapped(), row.ty, row.second(), row.first()),
        Opcode::FCmp => other = Row::fcmp(row.float_predicate().swapped(), row.ty, row.second(), row.first()),
        Opcode::Call if row.intrinsic().is_commutative() => other.inline_operands_mut()?.swap(1, 2),
        op if op.is_commutative() => other.inline_operands_mut()?.swap(0, 1),
        _ => return None,
    }
    Some(other.with_flags(row.flags))
}

/// Do the rows give the same value, flags apart?
fn are_twins(body: &Body, a: &Row, b: &Row) -> bool {
    let is_same = |a: &Row| a.same_operation(b) && body.operands_of(a) == body.operands_of(b);
    is_same(a) || a.op == b.op && commuted(a).is_some_and(|other| is_same(&other))
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn visit_pure(&mut self, inst: Inst) {
        let mut row = self.body[inst];
        let facts = if row.op == Opcode::Gep && self.is_plain_step(&row) {
            self.address_facts(&row)
        } else {
            match self.reduce(&mut row) {
                Ok(value) => return self.replace(inst, value),
                Err(facts) => facts,
            }
        };
        self.body[inst] = row;
        let hash = self.hash(&row);
        match self.twin_by_hash(hash, &row) {
            Some(twin) => {
                self.stand_in(twin, row.flags, self.body.attachments(inst), facts);
                self.replace(inst, twin.value());
            }
            None => self.enroll_by_hash(hash, inst, facts),
        }
    }

    /// The value of a pure operation here, which becomes an instruction only if it must.
    pub(super) fn emit(&mut self, mut row: Row) -> Value {
        self.reduce(&mut row).unwrap_or_else(|facts| {
            self.find_twin(&row, Attachments::EMPTY, facts).unwrap_or_else(|| {
                let inst = self.place(row);
                self.enroll(inst, facts);
                inst.value()
            })
        })
    }

    pub(super) fn emit_op(&mut self, op: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.emit(Row::new(op, ty, operands))
    }

    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        let steps = values::reinterpret_steps(self.cx, self.body.ty(value), ty);
        steps.into_iter().fold(value, |value, (op, ty)| self.emit_op(op, ty, &[value]))
    }

    /// A simpler value for the operation, or else its facts. Either way the row is left in canonical form.
    #[inline]
    fn reduce(&mut self, row: &mut Row) -> Result<Value, Option<Facts>> {
        let operands = &self.body.operands_of(row)[usize::from(row.op == Opcode::Call)..];
        if operands.first().is_some_and(|&first| self.body.is_constant(first)) {
            if !operands.iter().all(|&operand| self.body.is_constant(operand)) {
                *row = commuted(row).unwrap_or(*row);
            } else if let Some(constant) = phinery_semantics::fold(self.program.module, self.body, row) {
                return Ok(constant);
            }
        }
        if self.depth >= MAX_REWRITE_DEPTH {
            return Err(self.derive(row));
        }
        self.depth += 1;
        let outcome = self.rewrite(row);
        self.depth -= 1;
        outcome
    }

    #[inline]
    fn rewrite(&mut self, row: &mut Row) -> Result<Value, Option<Facts>> {
        let restructured = match row.op {
            Opcode::Gep => self.normalize_address(row),
            Opcode::Freeze | Opcode::ICmp | Opcode::Trunc if row.ty.is_vector() => self.look_through_mask(row),
            Opcode::Sub => self.measure_distance(row),
            Opcode::ExtractValue => self.extract_member(row),
            Opcode::InsertValue => self.rebuilt_aggregate(row),
            Opcode::ExtractElement => self.extract_lane(row),
            Opcode::InsertElement => self.reinsert_lane(row),
            Opcode::ShuffleVector => self.merge_shuffles(row),
            Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem => self.settle_float(row),
            Opcode::FCmp | Opcode::FpExt | Opcode::FpTrunc | Opcode::Call => self.settle_float(row),
            Opcode::BitCast => self.merge_bitcasts(row),
            Opcode::Select | Opcode::And | Opcode::Or if row.ty == Type::I1 => {
                self.drop_implied_condition(row).or_else(|| self.join_ranges(row))
            }
            _ => None,
        };
        if let Some(value) = restructured {
            return Ok(value);
        }
        let facts = self.derive(row);
        let simpler = self.constant_of(row.op, row.ty, facts).or_else(|| self.apply_rules(row));
        let is_comparison = row.op == Opcode::ICmp;
        let simpler = simpler
            .or_else(|| is_comparison.then(|| self.compare_element(row).or_else(|| self.compare_choices(row)))?);
        simpler.or_else(|| self.fold_into_phi(row)).ok_or(facts)
    }

    fn merge_bitcasts(&mut self, row: &mut Row) -> Option<Value> {
        let inner = self.body[row.first()];
        // The code generator must find a tile's casts as the front end made them.
        let has_tile = || [self.body.ty(inner.first()), inner.ty, row.ty].contains(&Type::X86_AMX);
        if inner.op == Opcode::BitCast && !has_tile() {
            row.inline_operands_mut()?[0] = inner.first();
        }
        (self.body.ty(row.first()) == row.ty).then(|| row.first())
    }

    /// An available instruction that does the same, and from now on promises no more than `row` does.
    #[inline]
    pub(super) fn find_twin(&mut self, row: &Row, attachments: Attachments, facts: Option<Facts>) -> Option<Value> {
        let twin = self.twin_by_hash(self.hash(row), row)?;
        self.stand_in(twin, row.flags, attachments, facts);
        Some(twin.value())
    }

    #[inline(always)]
    fn twin_by_hash(&mut self, hash: Hash, row: &Row) -> Option<Inst> {
        let body = &*self.body;
        let matches = |&(known, twin): &(Hash, Inst)| known == hash && are_twins(body, row, &body[twin]);
        let twin = self.numbers.0.find(hash.whole(), matches)?.1;
        if self.is_available(twin.value()) {
            return Some(twin);
        }
        self.numbers.0.find_entry(hash.whole(), |entry| entry.1 == twin).ok()?.remove();
        None
    }

    /// Lets `leader` stand for an instruction with these flags, this metadata and these facts.
    pub(super) fn stand_in(&mut self, leader: Inst, flags: Flags, attachments: Attachments, facts: Option<Facts>) {
        if !flags.contains(self.body[leader].flags) {
            self.has_dropped_flags = true;
            self.known.note_lost_flags(leader.value());
            self.body[leader].flags &= flags;
        }
        self.has_dropped_flags |= metadata::stand_in(self.cx, self.body, leader, attachments);
        if self.has_dropped_flags {
            self.known.reconcile(self.body, leader.value(), facts);
        }
    }

    #[inline]
    fn hash(&self, row: &Row) -> Hash {
        Hash(match row.inline_operands() {
            Some(_) => row.unordered_fingerprint(),
            None => hash_of(self.body.operands_of(row)),
        } as u32)
    }

    pub(super) fn enroll(&mut self, inst: Inst, facts: Option<Facts>) {
        self.enroll_by_hash(self.hash(&self.body[inst]), inst, facts);
    }

    #[inline(always)]
    fn enroll_by_hash(&mut self, hash: Hash, inst: Inst, facts: Option<Facts>) {
        if let Some(facts) = facts {
            self.known.define(inst.value(), facts);
        }
        self.numbers.0.insert_unique(hash.whole(), (hash, inst), |entry| entry.0.whole());
    }
}
