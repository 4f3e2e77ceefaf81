//! What the walk knows at its current place: facts about single values, and relations between two.
//!
//! What a definition implies holds wherever the value is available. What a branch or an assumption adds goes on an
//! undo log, and is forgotten when the walk leaves the region that it dominates.

use phinery_analysis::Facts;
use phinery_ir::{Body, EntityRef, Flags, IntPredicate, Intrinsic, Opcode, Row, Type, Value};

/// How many of a value's newest relations are searched.
const MAX_RELATIONS: usize = 8;
/// How many steps a proof of order may take.
const MAX_ORDER_DEPTH: u32 = 2;
/// How deep a condition is taken apart.
const MAX_CONDITION_DEPTH: u32 = 6;

/// The ways in which two numbers may compare, as a set: equal, or one of four pairs of unsigned and signed order.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Outcomes(u8);

impl Outcomes {
    const EQUAL: u8 = 1;
    const ULT_SLT: u8 = 2;
    const ULT_SGT: u8 = 4;
    const UGT_SLT: u8 = 8;
    const UGT_SGT: u8 = 16;

    const ANY: Self = Self(Self::EQUAL | Self::ULT_SLT | Self::ULT_SGT | Self::UGT_SLT | Self::UGT_SGT);
    /// The two orders agree on numbers of one sign.
    const SAME_SIGN: Self = Self(Self::EQUAL | Self::ULT_SLT | Self::UGT_SGT);

    #[inline]
    fn of(predicate: IntPredicate) -> Self {
        Self(match predicate {
            IntPredicate::Eq => Self::EQUAL,
            IntPredicate::Ne => Self::ANY.0 & !Self::EQUAL,
            IntPredicate::Ugt => Self::UGT_SLT | Self::UGT_SGT,
            IntPredicate::Uge => Self::UGT_SLT | Self::UGT_SGT | Self::EQUAL,
            IntPredicate::Ult => Self::ULT_SLT | Self::ULT_SGT,
            IntPredicate::Ule => Self::ULT_SLT | Self::ULT_SGT | Self::EQUAL,
            IntPredicate::Sgt => Self::ULT_SGT | Self::UGT_SGT,
            IntPredicate::Sge => Self::ULT_SGT | Self::UGT_SGT | Self::EQUAL,
            IntPredicate::Slt => Self::ULT_SLT | Self::UGT_SLT,
            IntPredicate::Sle => Self::ULT_SLT | Self::UGT_SLT | Self::EQUAL,
        })
    }

    fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn imply(self, predicate: IntPredicate) -> bool {
        self.and(Self::of(predicate)) == self
    }
}

#[derive(Clone, Copy)]
struct Relation {
    other: Value,
    outcomes: Outcomes,
    /// The subject's relation before this one.
    older: Slot,
}

/// An index plus one; zero for nothing.
type Slot = u32;
/// In a slot for facts: they are those of one number.
const IS_NUMBER: Slot = 1 << 31;

#[derive(Clone, Copy, Default)]
struct Entry {
    at_definition: Slot,
    here: Slot,
    newest_relation: Slot,
    /// For a phi, what holds on the edges taken so far.
    gathered: Slot,
    /// Its facts came from flags that a merge has since dropped.
    is_distrusted: bool,
}

enum Undo {
    Facts(Value, Slot),
    Relation(Value),
}

#[derive(Default)]
pub struct Knowledge {
    entries: Vec<Entry>,
    facts: Vec<Facts>,
    relations: Vec<Relation>,
    log: Vec<Undo>,
    /// The width of a pointer of address space 0, unless it is too wide for facts.
    pointer_width: Option<u32>,
}

/// A point on the undo log.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Knowledge {
    pub fn reset(&mut self, values: usize, pointer_width: u32) {
        self.entries.clear();
        self.entries.resize(values, Entry::default());
        self.facts.clear();
        self.relations.clear();
        self.log.clear();
        self.pointer_width = (pointer_width <= Facts::MAX_WIDTH).then_some(pointer_width);
    }

    /// The width of the facts about values of this type, if there can be any.
    #[inline]
    pub fn width(&self, ty: Type) -> Option<u32> {
        if ty == Type::PTR { self.pointer_width } else { ty.int_width().filter(|&width| width <= Facts::MAX_WIDTH) }
    }

    #[inline]
    fn entry(&self, value: Value) -> Entry {
        self.entries.get(value.index()).copied().unwrap_or_default()
    }

    #[inline]
    fn entry_mut(&mut self, value: Value) -> &mut Entry {
        if value.index() >= self.entries.len() {
            self.entries.resize(value.index() + 64, Entry::default());
        }
        &mut self.entries[value.index()]
    }

    #[inline]
    fn in_slot(&self, body: &Body, value: Value, slot: impl Fn(Entry) -> Slot) -> Option<Facts> {
        let row = &body[value];
        let entry = self.entry(value);
        if slot(entry) != 0 && !entry.is_distrusted {
            return Some(self.facts[(slot(entry) & !IS_NUMBER) as usize - 1]);
        }
        let width = self.width(row.ty)?;
        Some(match row.op {
            Opcode::Int => Facts::constant(width, row.bits() as u64),
            Opcode::Null => Facts::constant(width, 0),
            _ => Facts::unknown(width),
        })
    }

    /// What is known of a value here, if its type can have facts.
    #[inline]
    pub fn of(&self, body: &Body, value: Value) -> Option<Facts> {
        self.in_slot(body, value, |entry| entry.here)
    }

    /// What is known of a value everywhere.
    pub fn everywhere(&self, body: &Body, value: Value) -> Option<Facts> {
        self.in_slot(body, value, |entry| entry.at_definition)
    }

    /// The number that a value which is no constant is known to be here.
    #[inline]
    pub fn known_number(&self, value: Value) -> Option<u64> {
        let entry = self.entry(value);
        (self.is_number(value) && !entry.is_distrusted).then(|| self.facts[(entry.here & !IS_NUMBER) as usize - 1].ones)
    }

    /// A quick test that rules out most values for `known_number`.
    #[inline(always)]
    pub fn is_number(&self, value: Value) -> bool {
        self.entries.get(value.index()).is_some_and(|entry| entry.here & IS_NUMBER != 0)
    }

    #[inline]
    fn store(&mut self, facts: Facts) -> Slot {
        self.facts.push(facts);
        self.facts.len() as Slot | if facts.as_constant().is_some() { IS_NUMBER } else { 0 }
    }

    #[inline]
    pub fn define(&mut self, value: Value, facts: Facts) {
        let slot = if facts.is_unknown() { 0 } else { self.store(facts) };
        let entry = self.entry_mut(value);
        entry.at_definition = slot;
        entry.here = slot;
    }

    /// Adds what is known of a phi on one more edge.
    pub fn gather(&mut self, phi: Value, facts: Facts) {
        match self.entry(phi).gathered {
            0 => self.entry_mut(phi).gathered = self.store(facts) & !IS_NUMBER,
            slot => self.facts[slot as usize - 1] = self.facts[slot as usize - 1].or_else(&facts),
        }
    }

    pub fn gathered(&self, phi: Value) -> Option<Facts> {
        self.facts.get((self.entry(phi).gathered as usize).wrapping_sub(1)).copied()
    }

    /// `leader` now also stands for a twin of which only `facts` are known.
    pub fn reconcile(&mut self, body: &Body, leader: Value, facts: Option<Facts>) {
        if let Some(own) = self.everywhere(body, leader)
            && facts.is_none_or(|facts| own.or_else(&facts) != own)
        {
            self.entry_mut(leader).is_distrusted = true;
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    pub fn learned_since(&self, mark: Mark) -> impl Iterator<Item = Value> {
        self.log[mark.0..].iter().filter_map(|undo| if let Undo::Facts(value, _) = undo { Some(*value) } else { None })
    }

    #[inline]
    pub fn undo_to(&mut self, mark: Mark) {
        while self.log.len() > mark.0 {
            match self.log.pop() {
                Some(Undo::Facts(value, slot)) => self.entries[value.index()].here = slot,
                Some(Undo::Relation(value)) => {
                    self.entries[value.index()].newest_relation =
                        self.relations.pop().map_or(0, |relation| relation.older);
                }
                None => {}
            }
        }
    }

    /// Adds to what is known of a value from here on, and to what follows about the values that it comes from.
    pub fn learn(&mut self, body: &Body, value: Value, facts: Facts) {
        self.learn_within(body, value, facts, MAX_CONDITION_DEPTH);
    }

    pub fn assume(&mut self, body: &Body, condition: Value, truth: bool) {
        self.learn(body, condition, Facts::constant(1, truth.into()));
    }

    fn learn_within(&mut self, body: &Body, value: Value, facts: Facts, depth: u32) {
        let (value, Some(depth)) = (body.resolve(value), depth.checked_sub(1)) else { return };
        let row = &body[value];
        let Some(old) = (!row.op.is_constant()).then(|| self.of(body, value)).flatten() else { return };
        let facts = if old.is_unknown() { facts } else { old.and_also(&facts) };
        if facts == old {
            return;
        }
        let slot = self.store(facts);
        let previous = std::mem::replace(&mut self.entry_mut(value).here, slot);
        self.log.push(Undo::Facts(value, previous));

        let any = facts.range.widened();
        let constant_right =
            || body.as_int(body.resolve(row.second())).map(|bits| Facts::constant(any.width(), bits as u64));
        let source_width = |this: &Self| this.width(body.ty(row.first()));
        match row.op {
            Opcode::ICmp => self.learn_comparison(body, row, facts.ones != 0, depth),
            Opcode::And | Opcode::Or => {
                let shared = if row.op == Opcode::And {
                    Facts::new(0, facts.ones, any)
                } else {
                    Facts::new(facts.zeros, 0, any)
                };
                let masked = constant_right()
                    .filter(|_| row.op == Opcode::And)
                    .map(|mask| Facts::new(facts.zeros & mask.ones, facts.ones, any));
                self.learn_within(body, row.first(), masked.unwrap_or(shared), depth);
                self.learn_within(body, row.second(), shared, depth);
            }
            Opcode::Select => {
                // If one arm cannot give this value, the other was chosen.
                let excludes = |arm| {
                    self.of(body, body.resolve(arm))
                        .is_some_and(|arm| arm.compare(IntPredicate::Eq, &facts) == Some(false))
                };
                let chosen = if excludes(row.third()) { Some(true) } else { excludes(row.second()).then_some(false) };
                if let Some(truth) = chosen {
                    self.learn_within(body, row.first(), Facts::constant(1, truth.into()), depth);
                    self.learn_within(body, if truth { row.second() } else { row.third() }, facts, depth);
                }
            }
            Opcode::Add | Opcode::Xor if let Some(constant) = constant_right() => {
                let inverse = if row.op == Opcode::Add { Opcode::Sub } else { Opcode::Xor };
                self.learn_within(body, row.first(), Facts::binary(inverse, Flags::NONE, &facts, &constant), depth);
            }
            Opcode::ZExt | Opcode::SExt if let Some(width) = source_width(self) => {
                self.learn_within(body, row.first(), facts.cast(Opcode::Trunc, Flags::NONE, width), depth);
            }
            Opcode::Trunc if let Some(width) = source_width(self) => {
                let source = match row.flags.contains(Flags::NUW) {
                    true => facts.cast(Opcode::ZExt, Flags::NONE, width),
                    false => Facts::new(facts.zeros, facts.ones, Facts::unknown(width).range),
                };
                self.learn_within(body, row.first(), source, depth);
            }
            Opcode::PtrToInt if source_width(self) == Some(any.width()) => {
                self.learn_within(body, row.first(), facts, depth)
            }
            _ => {}
        }
    }

    fn learn_comparison(&mut self, body: &Body, row: &Row, truth: bool, depth: u32) {
        let predicate = if truth { row.int_predicate() } else { row.int_predicate().inverse() };
        let left = body.resolve(row.first());
        let right = body.resolve(row.second());
        self.learn_of_sum(body, left, predicate, right, depth);
        self.learn_of_sum(body, right, predicate.swapped(), left, depth);
        let facts = self.of(body, left).zip(self.of(body, right));
        if let Some((a, b)) = facts {
            self.learn_within(body, left, a.given(predicate, &b), depth);
            if !body.is_constant(right) {
                self.learn_within(body, right, b.given(predicate.swapped(), &a), depth);
            }
        }
        // A range cannot leave out a number in its middle.
        let is_in_range = facts.is_some_and(|(_, b)| b.as_constant().is_some()) && predicate != IntPredicate::Ne;
        if !is_in_range {
            self.relate(left, predicate, right);
            if !body.is_constant(right) {
                self.relate(right, predicate.swapped(), left);
            }
        }
    }

    /// If `sum predicate other` is about a sum, brings its facts up to date: it may have been computed before the test
    /// that shows that it does not wrap.
    #[inline]
    fn learn_of_sum(&mut self, body: &Body, sum: Value, predicate: IntPredicate, other: Value, depth: u32) {
        let row = &body[sum];
        if row.op != Opcode::Add {
            return;
        }
        let terms = [row.first(), row.second()].map(|term| body.resolve(term));
        // A sum that wraps is below both of its terms.
        if matches!(predicate, IntPredicate::Uge | IntPredicate::Ugt) && terms.contains(&other) {
            let addend = if terms[0] == other { terms[1] } else { terms[0] };
            if let Some((old, least)) = self.of(body, sum).zip(self.of(body, addend)) {
                self.learn_within(body, sum, old.given(IntPredicate::Uge, &least), depth);
            }
            if !body.is_constant(addend) {
                self.relate(sum, IntPredicate::Uge, addend);
                self.relate(addend, IntPredicate::Ule, sum);
            }
        }
        let entry = self.entry(terms[0]);
        if entry.here != entry.at_definition
            && let Some((a, b)) = self.of(body, terms[0]).zip(self.of(body, terms[1]))
        {
            self.learn_within(body, sum, Facts::binary(Opcode::Add, Flags::NONE, &a, &b), 1);
        }
    }

    /// Notes that `subject predicate other` holds from here on.
    pub fn relate(&mut self, subject: Value, predicate: IntPredicate, other: Value) {
        let slot = self.relations.len() as Slot + 1;
        let older = std::mem::replace(&mut self.entry_mut(subject).newest_relation, slot);
        self.relations.push(Relation { other, outcomes: Outcomes::of(predicate), older });
        self.log.push(Undo::Relation(subject));
    }

    #[inline]
    fn relations_of(&self, subject: Value) -> impl Iterator<Item = &Relation> {
        let at = |slot: Slot| self.relations.get((slot as usize).wrapping_sub(1));
        std::iter::successors(at(self.entry(subject).newest_relation), move |relation| at(relation.older))
            .take(MAX_RELATIONS)
    }

    /// The answer of `left predicate right` here, if it is known.
    #[inline]
    pub fn decide(&self, body: &Body, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        if left == right && body.op(left) != Opcode::Undef {
            return Some(predicate.holds_when_equal());
        }
        let facts = self.of(body, left).zip(self.of(body, right));
        if let Some(answer) = facts.and_then(|(a, b)| a.compare(predicate, &b)) {
            return Some(answer);
        }
        let same_sign = facts.is_some_and(|(a, b)| a.is_non_negative() && b.is_non_negative());
        let outcomes = self.outcomes(left, right).and(if same_sign { Outcomes::SAME_SIGN } else { Outcomes::ANY });
        if outcomes.imply(predicate) || outcomes.imply(predicate.inverse()) {
            return Some(outcomes.imply(predicate));
        }
        if body.is_constant(right) || body.is_constant(left) {
            return None;
        }
        let holds = |predicate| self.proves(body, predicate, left, right, MAX_ORDER_DEPTH);
        let holds = |predicate: IntPredicate| holds(predicate) || same_sign && holds(predicate.other_signedness());
        match predicate {
            IntPredicate::Eq | IntPredicate::Ne => {
                (holds(IntPredicate::Ult) || holds(IntPredicate::Ugt)).then_some(predicate == IntPredicate::Ne)
            }
            _ if holds(predicate) => Some(true),
            _ => holds(predicate.inverse()).then_some(false),
        }
    }

    #[inline]
    fn outcomes(&self, left: Value, right: Value) -> Outcomes {
        let about_both = self.relations_of(left).filter(|relation| relation.other == right);
        about_both.fold(Outcomes::ANY, |outcomes, relation| outcomes.and(relation.outcomes))
    }

    /// Searches for a chain of bounds from one value to the other.
    pub fn proves(&self, body: &Body, predicate: IntPredicate, left: Value, right: Value, depth: u32) -> bool {
        use IntPredicate::*;
        let (strictly, loosely) = match predicate {
            Ult | Ule => (Ult, Ule),
            Slt | Sle => (Slt, Sle),
            Eq | Ne => return false,
            _ => return self.proves(body, predicate.swapped(), right, left, depth),
        };
        let left = body.resolve(left);
        let right = body.resolve(right);
        if left == right {
            return predicate == loosely && body.op(left) != Opcode::Undef;
        }
        if self.outcomes(left, right).imply(predicate) {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let step =
            |low, high, is_strict| self.proves(body, if is_strict { loosely } else { predicate }, low, high, depth);
        let mut upper_bounds = self.relations_of(left).filter(|relation| relation.outcomes.imply(loosely));
        if upper_bounds.any(|relation| step(relation.other, right, relation.outcomes.imply(strictly))) {
            return true;
        }
        let is_signed = predicate.is_signed();
        let no_wrap = |row: &Row| row.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
        // Whether an amount is positive, or else zero at least.
        let sign_of = |amount: Value| {
            let facts = self.of(body, body.resolve(amount))?;
            (!is_signed || facts.is_non_negative()).then(|| !facts.may_be(0))
        };
        let low = &body[left];
        let high = &body[right];
        let by_left = match low.op {
            Opcode::Sub if no_wrap(low) => {
                sign_of(low.second()).is_some_and(|is_strict| step(low.first(), right, is_strict))
            }
            Opcode::Add => match body.as_signed(body.resolve(low.second())) {
                Some(1) => predicate == loosely && self.proves(body, strictly, low.first(), right, depth),
                Some(amount @ ..=-1) => {
                    let has_room = |facts: Facts| u128::from(facts.range.umin()) >= amount.unsigned_abs();
                    let stays = if is_signed {
                        no_wrap(low)
                    } else {
                        self.of(body, body.resolve(low.first())).is_some_and(has_room)
                    };
                    stays && step(low.first(), right, true)
                }
                _ => false,
            },
            Opcode::LShr | Opcode::UDiv if !is_signed => step(low.first(), right, false),
            Opcode::And if !is_signed => step(low.first(), right, false) || step(low.second(), right, false),
            Opcode::URem if !is_signed => step(low.second(), right, true),
            Opcode::Call => match low.intrinsic() {
                Intrinsic::UMin | Intrinsic::SMin if is_signed == (low.intrinsic() == Intrinsic::SMin) => {
                    step(low.second(), right, false) || step(low.third(), right, false)
                }
                Intrinsic::USubSat if !is_signed => step(low.second(), right, false),
                _ => false,
            },
            _ => false,
        };
        by_left
            || match high.op {
                Opcode::Add if no_wrap(high) => {
                    let by = |base, amount| sign_of(amount).is_some_and(|is_strict| step(left, base, is_strict));
                    by(high.first(), high.second()) || by(high.second(), high.first())
                }
                Opcode::Call if high.intrinsic() == if is_signed { Intrinsic::SMax } else { Intrinsic::UMax } => {
                    step(left, high.second(), false) || step(left, high.third(), false)
                }
                _ => false,
            }
    }
}
