//! The formula that says a rule is wrong at one typing.
//!
//! A name stands for a value that may be poison or `undef`. If the result uses it once, `undef` adds
//! nothing, since the pattern can see the same number at each of its own uses. If the result uses it
//! several times, each use gets a number of its own, and each of the pattern's uses may pick among those.
//!
//! Of a constrained pattern only the root goes, so what the result raises is compared with what the root did.

use phinery_ir::{Flags, FloatClasses, Intrinsic, Module, Opcode, Rounding, Type};
use phinery_rules::{Condition, Operation as Written, Rule, Term as Pattern, TermKind};
use phinery_semantics::domain::{Domain, Format};
use phinery_semantics::interpreter::Scalar;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, LaneOp, Operand, Operation, World, compare, is_in_class};
use rustc_hash::FxHashMap;

use super::typings::bits;
use super::{Flaw, Typing};
use crate::encode::{Exceptions, is_refined_by};
use crate::memory::{BLOCK_WIDTH, Location, Memory, OUTSIDE_BLOCK_WIDTH, Outside};
use crate::refine::guess::{every_guess, guesses};
use crate::smt::{Sort, Term, Terms};

/// How many ways of picking among the uses of `undef` are tried. Fewer can only lose a proof.
const MAX_PICKS: usize = 16;

pub struct Instance {
    /// The conditions hold.
    pub fires: Term,
    /// They hold, and the result does not refine the pattern.
    pub is_wrong: Term,
    /// The same for some guesses at the pattern's choices. It is implied, and has no quantifier.
    pub may_be_wrong: Term,
    pub values: Vec<(String, Type, Lane<Terms>)>,
    pub types: String,
}

struct Encoder<'a> {
    t: &'a Terms,
    memory: Memory<'a>,
    module: &'a Module,
    rule: &'a Rule,
    typing: &'a Typing,
    /// The operations of the pattern that have names.
    bindings: FxHashMap<&'a str, &'a Pattern>,
    /// What each use of a name in the result sees.
    uses: FxHashMap<&'a str, Vec<Lane<Terms>>>,
    /// The named operations that look the same to all their users.
    settled: FxHashMap<&'a str, Lane<Terms>>,
    /// Whether each named operation is poison by a flag that the pattern does not mention.
    spoiled: FxHashMap<&'a str, Term>,
    conditions: Vec<Term>,
    /// The undefined behaviour of the instructions that are there before the rule fires, and of those that it makes.
    old_undefined: Term,
    new_undefined: Term,
    /// By the pattern's root, and by the instructions that the rule makes. `None` in plain code.
    raised: Option<[Exceptions; 2]>,
    /// Picks the mode of a constrained operation below the root, which need not be the root's.
    other_mode: Option<Term>,
}

/// Picks one of the numbers for a use of a name, given how many there are.
type Pick<'p> = &'p mut dyn FnMut(&str, usize) -> usize;

pub fn encode<'a>(
    outside: &'a Outside<'a>,
    module: &'a Module,
    rule: &'a Rule,
    typing: &'a Typing,
    value: &mut impl FnMut(&Terms, Type) -> Term,
) -> Result<Instance, Flaw> {
    let t = outside.t;
    let bound = |term: &'a Pattern| match &term.kind {
        TermKind::Apply { binding: Some(name), .. } => Some((name.as_str(), term)),
        _ => None,
    };
    let mut encoder = Encoder {
        t,
        memory: Memory::new(outside, module),
        module,
        rule,
        typing,
        bindings: rule.pattern.walk().into_iter().filter_map(bound).collect(),
        uses: FxHashMap::default(),
        settled: FxHashMap::default(),
        spoiled: FxHashMap::default(),
        conditions: Vec::new(),
        old_undefined: Term::FALSE,
        new_undefined: Term::FALSE,
        raised: typing.world.constraint.map(|_| [Exceptions::none(t); 2]),
        other_mode: None,
    };
    let values = encoder.name_values(rule, value);
    let first_choice = t.choices().len();

    let mut seen: FxHashMap<String, usize> = FxHashMap::default();
    let mut in_turn =
        |name: &str, count: usize| (*seen.entry(name.into()).and_modify(|turn| *turn += 1).or_default()).min(count - 1);
    let result = encoder.evaluate(&rule.result, true, &mut in_turn)?;
    for turn in 0..encoder.uses.values().map(Vec::len).max().unwrap_or(1) {
        for condition in &rule.conditions {
            let holds = encoder.condition(condition, &mut |_, count| turn.min(count - 1))?;
            encoder.conditions.push(holds);
        }
    }
    let target_choices = t.choices().split_off(first_choice);
    let shared_undefined = encoder.old_undefined;

    let mut differs = Vec::new();
    let mut goals = Vec::new();
    let mut ways = 1;
    while differs.len() < ways.min(MAX_PICKS) {
        // The digits of a number in mixed radix are the picks.
        let mut digits = differs.len();
        ways = 1;
        encoder.old_undefined = shared_undefined;
        let pattern = encoder.evaluate(&rule.pattern, false, &mut |_, count| {
            let digit = digits % count;
            ways = ways.saturating_mul(count);
            digits /= count;
            digit
        })?;
        differs.push(encoder.differs(pattern, result));
        goals.push((pattern.bits, result.bits));
    }
    let fires = t.all(encoder.conditions);
    let differs = t.all(differs);
    let source_choices = t.choices().split_off(first_choice + target_choices.len());
    let variables = t.occurring(&source_choices.iter().map(|choice| choice.variable).collect::<Vec<_>>(), differs);
    let (guesses, differs_always) = match every_guess(t, &variables) {
        Some(all) => (all, Term::TRUE),
        None => (guesses(t, &source_choices, &target_choices, &goals, &[]), t.for_all(&variables, differs)),
    };
    let guessed = guesses.into_iter().map(|guess| {
        let mut instance = [differs];
        t.substitute(&mut instance, &guess);
        instance[0]
    });
    let may_be_wrong = t.both(fires, t.all(guessed));
    let is_wrong = match typing.is_valid(&rule.result) {
        true => t.both(may_be_wrong, differs_always),
        false if fires == Term::FALSE => Term::FALSE,
        false => return Err(Flaw::IllTyped(typing.to_string())),
    };
    Ok(Instance { fires, is_wrong, may_be_wrong, values, types: typing.to_string() })
}

impl<'a> Encoder<'a> {
    /// Gives each name of the pattern its numbers, and returns them for a counterexample.
    fn name_values(
        &mut self,
        rule: &'a Rule,
        value: &mut impl FnMut(&Terms, Type) -> Term,
    ) -> Vec<(String, Type, Lane<Terms>)> {
        let t = self.t;
        let mut values = Vec::new();
        for term in rule.pattern.walk() {
            let (TermKind::Variable(name) | TermKind::Constant(name)) = &term.kind else { continue };
            if self.bindings.contains_key(name.as_str()) || self.uses.contains_key(name.as_str()) {
                continue;
            }
            let is_well_defined = term.is_constant() || rule.conditions.contains(&Condition::NotPoison(term.clone()));
            let ty = self.typing.of(term);
            let count = if is_well_defined { 1 } else { self.use_count(&rule.result, name).max(1) };
            let mut numbers: Vec<Term> = (0..count).map(|_| value(t, ty)).collect();
            // A trial on numbers leaves poison to the proofs at the narrow types.
            let poison =
                if is_well_defined || t.value(numbers[0]).is_some() { Term::FALSE } else { t.input(Sort::Bool) };
            if ty.is_pointer() {
                let block = t.extend(t.input(Sort::Bits(OUTSIDE_BLOCK_WIDTH)), BLOCK_WIDTH, false);
                numbers.iter_mut().for_each(|address| *address = Location { block, address: *address }.pointer(t, []));
            }
            let lanes: Vec<_> = numbers.into_iter().map(|bits| Lane { bits, poison }).collect();
            values.extend(
                lanes.iter().enumerate().map(|(index, &lane)| (format!("{name}{}", "'".repeat(index)), ty, lane)),
            );
            self.uses.insert(name, lanes);
        }
        values
    }

    /// Is the pattern, as it was last evaluated, defined and not refined by the result?
    fn differs(&self, pattern: Lane<Terms>, result: Lane<Terms>) -> Term {
        let t = self.t;
        let ty = self.typing.of(&self.rule.pattern);
        let is_defined = t.not(self.old_undefined);
        let mut is_wrong = t.not(is_refined_by(t, (ty, pattern), (ty, result)));
        if let Some([old, new]) = self.raised {
            if let Some(format) = Format::of(ty).filter(|_| self.typing.world.ignores_signalling_nans()) {
                let are_nans =
                    t.all([t.is_nan(format, pattern.bits), t.is_nan(format, result.bits), t.not(result.poison)]);
                is_wrong = t.both(is_wrong, t.not(are_nans));
            }
            is_wrong = t.either(is_wrong, t.not(old.are_refined_by(t, new)));
        }
        t.both(is_defined, t.either(self.new_undefined, is_wrong))
    }

    /// How often evaluating `term` looks at the value of this name.
    fn use_count(&self, term: &Pattern, wanted: &str) -> usize {
        match &term.kind {
            TermKind::Variable(name) => match self.bindings.get(name.as_str()) {
                Some(operation) => self.use_count(operation, wanted),
                None => usize::from(name == wanted),
            },
            _ => term.operands().iter().map(|operand| self.use_count(operand, wanted)).sum(),
        }
    }

    /// `is_new` says whether the term's operations are instructions that the rule makes.
    fn evaluate(&mut self, term: &'a Pattern, is_new: bool, pick: Pick) -> Result<Lane<Terms>, Flaw> {
        let t = self.t;
        let ty = self.typing.of(term);
        let width = Memory::lane_width(ty);
        let number = |bits| Ok(Lane::defined(t, bits));
        match &term.kind {
            TermKind::Variable(name) | TermKind::Constant(name) => match self.bindings.get(name.as_str()) {
                Some(operation) => self.evaluate(operation, false, pick),
                None => Ok(self.uses[name.as_str()][pick(name, self.uses[name.as_str()].len())]),
            },
            TermKind::Literal(value) => number(t.constant(width, *value as u128)),
            TermKind::FloatLiteral(value) => {
                let bits = Scalar::parse(ty, &format!("{value:?}"))
                    .and_then(|scalar| scalar.to_u128())
                    .filter(|_| Format::of(ty).is_some());
                number(t.constant(width, bits.ok_or_else(|| Flaw::IllTyped(self.typing.to_string()))?))
            }
            TermKind::Reciprocal(name) => {
                let format = Format::of(ty).ok_or_else(|| Flaw::IllTyped(self.typing.to_string()))?;
                number(self.reciprocal(format, self.uses[name.as_str()][0].bits))
            }
            TermKind::SignedMin => number(t.signed_min(width)),
            TermKind::SignedMax => number(t.complement(t.signed_min(width))),
            TermKind::Width(_, of) => {
                let value = self.typing.width_of(*of);
                self.conditions.push(t.truth(value.ilog2() < width));
                number(t.constant(width, value.into()))
            }
            TermKind::Poison => Ok(Lane::poison(t, width)),
            TermKind::Apply { binding: Some(name), .. } if self.settled.contains_key(name.as_str()) => {
                Ok(self.settled[name.as_str()])
            }
            TermKind::Apply { operation, flags, operands, binding } => {
                let lanes = operands
                    .iter()
                    .map(|operand| self.evaluate(operand, is_new, pick))
                    .collect::<Result<Vec<_>, _>>()?;
                let is_root = std::ptr::eq(term, &self.rule.pattern);
                let inherits = std::ptr::eq(term, &self.rule.result) && self.rule.inherits_flags();
                let flags = if is_root || inherits { *flags | self.root_flags() } else { *flags };
                let lane = match self.raised.is_some() && operation.is_float_arithmetic() {
                    true => self.apply_constrained(term, *operation, flags, &lanes, is_new),
                    false => self.apply(term, *operation, flags, &lanes),
                };
                let mut lane = lane.ok_or_else(|| Flaw::IllTyped(self.typing.to_string()))?;
                let undefined = t.any(t.take_undefined().into_iter().map(|(condition, _)| condition));
                if term.is_constant() {
                    self.conditions.push(t.not(t.either(lane.poison, undefined)));
                    return number(lane.bits);
                }
                let so_far = if is_new { &mut self.new_undefined } else { &mut self.old_undefined };
                *so_far = t.either(*so_far, undefined);
                if let Some(name) = binding {
                    let is_freeze = *operation == Written::Plain(Opcode::Freeze);
                    // The result reuses the instruction itself, which may have more flags than the pattern names.
                    if !is_freeze && t.value(lane.bits).is_none() {
                        lane = lane.poison_if(t, *self.spoiled.entry(name).or_insert_with(|| t.input(Sort::Bool)));
                    }
                    if is_freeze || self.uses.values().all(|numbers| numbers.len() == 1) {
                        self.settled.insert(name, lane);
                    }
                }
                Ok(lane)
            }
        }
    }

    /// One over a normal power of two. That `bits` is one becomes a condition.
    fn reciprocal(&mut self, format: Format, bits: Term) -> Term {
        let t = self.t;
        let low = format.significand_width();
        let field = t.extract(bits, low, format.exponent_width());
        let mirrored = t.sub(t.like(field, (2 * format.bias()).into()), field);
        let is_normal = t.both(t.not(t.is_zero(field)), t.ult(field, t.like(field, (2 * format.bias()).into())));
        self.conditions.push(t.both(is_normal, t.is_zero(t.extract(bits, 0, format.fraction_width()))));
        let significand = t.constant(low, format.smallest_normal());
        t.concat(t.concat(t.extract(bits, format.width() - 1, 1), mirrored), significand)
    }

    fn root_flags(&self) -> Flags {
        let TermKind::Apply { flags, .. } = self.rule.pattern.kind else { unreachable!("a pattern is an instruction") };
        flags | self.typing.world.flags
    }

    fn apply_constrained(
        &mut self,
        term: &Pattern,
        written: Written,
        flags: Flags,
        lanes: &[Lane<Terms>],
        is_new: bool,
    ) -> Option<Lane<Terms>> {
        let t = self.t;
        let world = self.typing.world;
        let op = LaneOp::new(written.row(self.typing.of(term)).with_flags(flags), self.typing.of(&term.operands()[0]));
        let in_mode = |mode| LaneOp { constrained: Some(mode), ..op };
        let result = in_mode(world.mode()).apply(t, lanes)?;
        let constraint = world.constraint?;
        if is_new || std::ptr::eq(term, &self.rule.pattern) {
            let raised =
                Exceptions::of(t, &in_mode(world.mode()).raised(t, constraint.is_signalling, lanes)?, constraint);
            let [old, new] = self.raised.as_mut()?;
            if is_new {
                *new = new.with(t, raised)
            } else {
                *old = raised
            }
            return Some(result);
        } else if written == Written::Plain(Opcode::FpExt) {
            return Some(result);
        }
        let chosen = *self.other_mode.get_or_insert_with(|| t.input(Sort::Bits(Rounding::ALL.len() as u32)));
        (0..).zip(Rounding::ALL).try_fold(result, |otherwise, (index, &mode)| {
            Some(Lane::select(t, t.bit(chosen, index), in_mode(mode).apply(t, lanes)?, otherwise))
        })
    }

    fn apply(&self, term: &Pattern, written: Written, flags: Flags, lanes: &[Lane<Terms>]) -> Option<Lane<Terms>> {
        let ty = self.typing.of(term);
        if written == Written::Call(Intrinsic::BSwap) && !bits(ty).is_multiple_of(16) && term.is_constant() {
            return Some(Lane::poison(self.t, bits(ty)));
        }
        let operands: Vec<_> =
            term.operands().iter().map(|operand| Operand { ty: self.typing.of(operand), constant: None }).collect();
        let values: Vec<_> = lanes.iter().map(std::slice::from_ref).collect();
        let result = Operation::decode(&self.module.cx, &written.row(ty).with_flags(flags), &operands)?.apply(
            self.t,
            &self.memory,
            &values,
        )?;
        result.get(usize::from(matches!(written, Written::Overflows(_)))).copied()
    }

    fn condition(&mut self, condition: &'a Condition, pick: Pick) -> Result<Term, Flaw> {
        let t = self.t;
        // The world meets these, or it would not be tried.
        if matches!(condition, Condition::Rounds(_) | Condition::Plain)
            || matches!(condition, Condition::Quiet(_)) && self.typing.world.ignores_signalling_nans()
        {
            return Ok(Term::TRUE);
        }
        let mut lanes = condition
            .terms()
            .into_iter()
            .map(|term| self.evaluate(term, false, pick))
            .collect::<Result<Vec<_>, _>>()?;
        for (lane, _) in lanes.iter_mut().zip(condition.terms()).filter(|(_, term)| self.typing.of(term).is_pointer()) {
            lane.bits = t.extract(lane.bits, 0, ADDRESS_WIDTH);
        }
        let a = lanes[0].bits;
        let b = lanes[lanes.len() - 1].bits;
        let poison = t.any(lanes.iter().map(|lane| lane.poison));
        let avoids = |classes: FloatClasses| {
            let listed = t.constant(16, (classes - FloatClasses::forbidden_by(self.root_flags())).bits().into());
            let format = Format::of(self.typing.of(condition.terms()[0]));
            format.map_or(Term::FALSE, |format| t.not(is_in_class(t, format, a, listed)))
        };
        let known = match condition {
            Condition::Never(_, classes) => avoids(*classes),
            Condition::Quiet(_) => avoids(FloatClasses::SNAN),
            Condition::Compare(predicate, ..) => compare(t, *predicate, a, b),
            Condition::Disjoint(..) => t.is_zero(t.and(a, b)),
            Condition::PowerOfTwo(_) => t.both(t.not(t.is_zero(a)), t.is_zero(t.and(a, t.sub(a, t.like(a, 1))))),
            Condition::NotPoison(_) => return Ok(t.not(poison)),
            _ => Term::TRUE,
        };
        Ok(t.either(poison, known))
    }
}
