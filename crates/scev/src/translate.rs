//! Gives a value its expression.
//!
//! A value that a loop defines is unknown outside that loop, so an expression mentions only the loops around it.

use phinery_analysis::{Facts, Loop, gep_offset};
use phinery_ir::{Block, EntityRef, Flags, Inst, IntPredicate, Intrinsic, Opcode, Row, Value, hash_of, low_bits};
use smallvec::SmallVec;

use crate::Evolution;
use crate::expr::{DESCENDS, Expr, Exprs, Extreme};

/// An expression that would be larger as a tree is an unknown value instead.
const MAX_SIZE: u32 = 96;
/// How many instructions may lie between a phi and its next value, or make up a step.
const MAX_CHAIN: u32 = 6;

/// How a phi in a loop's header changes from one iteration to the next.
struct Induction {
    id: Loop,
    start: Value,
    /// What is added: multiples of values, sign-extended, and a constant.
    addends: SmallVec<[(u128, Value); 2]>,
    constant: u128,
    flags: Flags,
}

impl<'a> Evolution<'a, '_> {
    /// The width of the expressions for values of this one's type, if it can have any.
    pub fn width_of(&self, value: Value) -> Option<u32> {
        let (layout, ty) = (&self.program.cx().layout, self.body.ty(value));
        let is_number =
            |&space: &u32| !layout.is_non_integral(space) && layout.pointer_width(space) == layout.index_width(space);
        let width = ty.int_width().or(ty.address_space().filter(is_number).map(|space| layout.pointer_width(space)));
        width.filter(|&width| width <= Exprs::MAX_WIDTH)
    }

    /// The expression of a value where it is defined.
    pub fn of(&mut self, value: Value) -> Option<Expr> {
        self.width_of(value)?;
        let mut pending = SmallVec::<[Value; 16]>::from_slice(&[value]);
        while let Some(&top) = pending.last() {
            if self.values.contains_key(&top) {
                pending.pop();
                continue;
            }
            let before = pending.len();
            pending.extend(self.inputs(top).into_iter().filter(|input| !self.values.contains_key(input)));
            if pending.len() == before {
                let built = self.build(top).filter(|&expr| self.exprs.size(expr) <= MAX_SIZE);
                let expr = built.unwrap_or_else(|| self.unknown(top));
                self.values.insert(top, expr);
            }
        }
        self.values.get(&value).copied()
    }

    /// Answers from now on as if `value` were `early`, which is in no block yet but will be at the end of `home`.
    pub fn suppose(&mut self, value: Value, early: Value, home: Block) {
        if let Some(width) = self.width_of(value) {
            let identity = self.identity(value);
            let facts = (width <= Facts::MAX_WIDTH).then(|| Facts::unknown(width));
            self.values.insert(value, self.exprs.unknown(early, Some(home), width, facts, !identity));
        }
    }

    /// The expression of a value as seen from a block.
    pub fn of_in(&mut self, value: Value, block: Block) -> Option<Expr> {
        self.width_of(value)?;
        if self.is_left_behind(value, block) { Some(self.unknown(value)) } else { self.of(value) }
    }

    /// The pointer from before the loop that `pointer` is derived from, by offsets and the loop's own phis.
    pub fn base_outside(&self, mut pointer: Value, id: Loop) -> Option<Value> {
        for _ in 0..MAX_CHAIN {
            let Some(inst) =
                self.body.as_inst(pointer).filter(|&inst| self.forest.contains(id, self.body.block_of(inst)))
            else {
                return Some(pointer);
            };
            pointer = match self.body.op(inst) {
                Opcode::Gep => self.body.operands(inst)[0],
                Opcode::Phi => self.induction(inst, true).filter(|induction| induction.id == id)?.start,
                _ => return None,
            };
        }
        None
    }

    fn is_left_behind(&self, value: Value, block: Block) -> bool {
        self.body
            .home(value)
            .and_then(|home| self.forest.innermost(home))
            .is_some_and(|id| !self.forest.contains(id, block))
    }

    pub(crate) fn unknown(&mut self, value: Value) -> Expr {
        let (body, width) = (self.body, self.width_of(value).unwrap_or(1));
        let facts = (width <= Facts::MAX_WIDTH).then(|| self.local_facts(value, width));
        let identity = self.identity(value);
        self.exprs.unknown(value, body.home(value), width, facts, identity)
    }

    /// Debug records make rows for constants, so only a place in a block is the same with and without them.
    fn identity(&mut self, value: Value) -> u64 {
        let body = self.body;
        match body.home(value) {
            Some(home) => (home.index() as u64 + 1) << 32 | u64::from(self.position(value, home)),
            None => body[value].as_arg().map_or_else(
                || body[value].as_global().map_or(0, |id| hash_of(self.program.module.name(id)) | 1 << 63),
                |arg| arg as u64 + 1,
            ),
        }
    }

    fn position(&mut self, value: Value, home: Block) -> u32 {
        self.positions.resize(self.body.value_bound(), 0);
        if self.positions[value.index()] == 0 {
            self.body.insts(home).iter().zip(1..).for_each(|(inst, position)| self.positions[inst.index()] = position);
        }
        self.positions[value.index()]
    }

    fn local_facts(&self, value: Value, width: u32) -> Facts {
        let (row, any) = (&self.body[value], Facts::unknown(width));
        match row.op {
            Opcode::And | Opcode::Or | Opcode::AShr | Opcode::SRem | Opcode::SDiv
                if let Some(bits) = self.body.as_int(row.second()) =>
            {
                Facts::binary(row.op, Flags::NONE, &any, &Facts::constant(width, bits as u64))
            }
            Opcode::Shl if self.body.as_int(row.first()) == Some(1) => {
                Facts::in_range(any.range.between(1, any.range.sign_bit()))
            }
            _ => phinery_analysis::stated_facts(self.program, self.attrs, self.body, value, width),
        }
    }

    /// The values whose expressions `build` needs.
    fn inputs(&self, value: Value) -> SmallVec<[Value; 4]> {
        let Some(inst) = self.body.as_inst(value).filter(|&inst| self.tree.is_reachable(self.body.block_of(inst)))
        else {
            return SmallVec::new();
        };
        let (row, block) = (&self.body[inst], self.body.block_of(inst));
        let mut inputs: SmallVec<[Value; 4]> = match row.op {
            Opcode::Phi => match self.induction(inst, true) {
                Some(induction) => induction.addends.iter().map(|addend| addend.1).chain([induction.start]).collect(),
                None => {
                    self.body.operands(inst).iter().copied().filter(|_| self.body.preds(block).len() == 1).collect()
                }
            },
            Opcode::ExtractValue => {
                self.checked_operation(row).map_or(SmallVec::new(), |(_, operands)| operands.into())
            }
            op if op.is_pure() && op != Opcode::Freeze || row.intrinsic().is_pure() => self.body.operands(inst).into(),
            _ => SmallVec::new(),
        };
        inputs.retain(|&mut input| self.width_of(input).is_some() && !self.is_left_behind(input, block));
        inputs
    }

    /// The operation and the operands of the `with.overflow` intrinsic whose result `row` takes a member of.
    pub(crate) fn checked_operation(&self, row: &Row) -> Option<(Opcode, &'a [Value])> {
        let call = &self.body[row.first()];
        let op = match call.intrinsic() {
            Intrinsic::UAddOverflow | Intrinsic::SAddOverflow => Opcode::Add,
            Intrinsic::USubOverflow | Intrinsic::SSubOverflow => Opcode::Sub,
            Intrinsic::UMulOverflow | Intrinsic::SMulOverflow => Opcode::Mul,
            _ => return None,
        };
        Some((op, self.body.operands_of(call).get(1..3)?))
    }

    fn build(&mut self, value: Value) -> Option<Expr> {
        let (body, width) = (self.body, self.width_of(value)?);
        let row = &body[value];
        if let Some(bits) = row.as_int().or((row.op == Opcode::Null).then_some(0)) {
            return Some(self.exprs.constant(width, bits));
        }
        let inst = body.as_inst(value).filter(|&inst| self.tree.is_reachable(body.block_of(inst)))?;
        let (block, operands) = (body.block_of(inst), body.operands(inst));
        if row.op == Opcode::Phi {
            return if let [only] = *operands { self.of_in(only, block) } else { self.build_recurrence(inst, width) };
        }
        let operands = match row.op {
            Opcode::Call if row.intrinsic().is_pure() => &operands[1..],
            Opcode::ExtractValue => self.checked_operation(row)?.1,
            op if op.is_pure() && op != Opcode::Freeze => operands,
            _ => return None,
        };
        let args =
            operands.iter().map(|&operand| self.of_in(operand, block)).collect::<Option<SmallVec<[Expr; 3]>>>()?;
        match row.op {
            Opcode::Gep => self.build_address(row, &args, width),
            Opcode::ExtractValue if row.single_index() == Some(0) => {
                Some(self.exprs.flagged(self.checked_operation(row)?.0, Flags::NONE, args[0], args[1]))
            }
            Opcode::ExtractValue => {
                self.build_overflow(body[row.first()].intrinsic(), self.checked_operation(row)?.0, args[0], args[1])
            }
            _ => build_operation(&mut self.exprs, row, &args, width),
        }
    }

    /// An operation overflows if its wide result is not its own.
    fn build_overflow(&mut self, intrinsic: Intrinsic, op: Opcode, a: Expr, b: Expr) -> Option<Expr> {
        let (exprs, is_signed) = (&mut self.exprs, intrinsic.name().starts_with('s'));
        let (narrow, cast) = (exprs.width(a), if is_signed { Opcode::SExt } else { Opcode::ZExt });
        match (op, is_signed, exprs.as_signed(b)) {
            (Opcode::Sub, false, _) => return Some(exprs.compare(IntPredicate::Ult, a, b)),
            (Opcode::Add, false, Some(_)) => {
                let room = exprs.not(b);
                return Some(exprs.compare(IntPredicate::Ugt, a, room));
            }
            (Opcode::Add | Opcode::Sub, true, Some(amount)) if narrow <= 64 => {
                let (amount, sign) = (if op == Opcode::Add { amount } else { -amount }, 1i128 << (narrow - 1));
                let (predicate, last) = if amount >= 0 {
                    (IntPredicate::Sgt, sign - 1 - amount)
                } else {
                    (IntPredicate::Slt, -sign - amount)
                };
                let last = exprs.constant(narrow, last as u128);
                return Some(exprs.compare(predicate, a, last));
            }
            _ => {}
        }
        let wide = Some(2 * narrow).filter(|&wide| wide <= Exprs::MAX_WIDTH)?;
        let (a, b) = (exprs.extend(cast, a, wide), exprs.extend(cast, b, wide));
        let exact = exprs.flagged(op, Flags::NONE, a, b);
        let (shifted, most) =
            (exprs.offset(exact, i128::from(is_signed) << (narrow - 1)), exprs.constant(wide, low_bits(narrow)));
        Some(exprs.compare(IntPredicate::Ugt, shifted, most))
    }

    fn build_address(&mut self, row: &Row, args: &[Expr], width: u32) -> Option<Expr> {
        let (cx, exprs) = (self.program.cx(), &mut self.exprs);
        let (mut parts, mut ty, mut constant) = (SmallVec::<[(u128, Expr); 3]>::new(), row.element_type(), 0u128);
        for (position, &index) in args[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = exprs.as_constant(index)? as u64;
                (constant, ty) = (constant + u128::from(cx.field_offset(ty, field)?), cx.member_type(ty, field)?);
                continue;
            }
            ty = if position > 0 { cx.member_type(ty, 0).filter(|_| ty.is_array())? } else { ty };
            let index = if exprs.width(index) > width {
                exprs.trunc(index, width)
            } else {
                exprs.extend(Opcode::SExt, index, width)
            };
            parts.push((cx.alloc_size(ty)?.into(), index));
        }
        let offset = exprs.sum(width, constant, &parts);
        let flags = address_flags(row.flags, exprs.as_signed(offset).filter(|_| args.len() == 2));
        Some(exprs.flagged(Opcode::Add, flags, args[0], offset))
    }

    fn build_recurrence(&mut self, phi: Inst, width: u32) -> Option<Expr> {
        let (induction, header) = (self.induction(phi, true)?, self.body.block_of(phi));
        let start =
            self.of_in(induction.start, header).filter(|&start| self.exprs.is_invariant(start, induction.id))?;
        let mut parts = SmallVec::<[(u128, Expr); 2]>::new();
        for &(factor, addend) in &induction.addends {
            let addend = self.of_in(addend, header)?;
            let addend = if self.exprs.width(addend) > width {
                self.exprs.trunc(addend, width)
            } else {
                self.exprs.extend(Opcode::SExt, addend, width)
            };
            parts.push((factor, addend));
        }
        let step = self.exprs.sum(width, induction.constant, &parts);
        let plain = self.exprs.recurrence(induction.id, start, step);
        if self.exprs.is_invariant(step, induction.id) {
            return Some(self.exprs.flagged_recurrence(plain, induction.flags, start, step));
        }
        self.exprs.as_recurrence(step, induction.id).map(|_| plain)
    }

    /// The loop that a phi heads, what it receives from outside, and what it receives from inside.
    pub(crate) fn loop_inputs(&self, phi: Inst) -> Option<(Loop, Value, Value)> {
        let header = self.body.block_of(phi);
        let id = self
            .forest
            .innermost(header)
            .filter(|&id| self.forest.header(id) == header && self.body.op(phi) == Opcode::Phi)?;
        let mut sides = [None, None];
        for (edge, &input) in self
            .body
            .preds(header)
            .iter()
            .zip(self.body.operands(phi))
            .filter(|(edge, _)| self.tree.is_reachable(edge.from))
        {
            (*sides[usize::from(self.forest.contains(id, edge.from))].get_or_insert(input) == input).then_some(())?;
        }
        Some((id, sides[0]?, sides[1]?))
    }

    fn induction(&self, phi: Inst, may_accelerate: bool) -> Option<Induction> {
        let (body, cx, (id, start, mut link)) = (self.body, self.program.cx(), self.loop_inputs(phi)?);
        let mut found = Induction { id, start, addends: SmallVec::new(), constant: 0, flags: Flags::NONE };
        let is_step = |value| self.is_steady(value, id, MAX_CHAIN) || may_accelerate && self.is_affine(value, id);
        for length in 0..MAX_CHAIN {
            if link == phi.value() {
                return Some(found);
            }
            let row = &body[self.chosen_on_back_edge(link, id)];
            let (op, operands) = match row.op {
                Opcode::ExtractValue if row.single_index() == Some(0) => self.checked_operation(row)?,
                op => (op, body.operands_of(row)),
            };
            (found.flags, link) = match (op, operands) {
                (Opcode::Add, &[rest, bit]) | (Opcode::Add, &[bit, rest])
                    if body.op(bit) == Opcode::ZExt && self.truth_on_back_edge(body[bit].first(), id) == Some(true) =>
                {
                    found.constant = found.constant.wrapping_add(1);
                    (row.flags, rest)
                }
                (Opcode::Add, &[a, b]) => {
                    let (rest, addend) =
                        if a == phi.value() || b != phi.value() && is_step(b) { (a, b) } else { (b, a) };
                    found.addends.push((1, addend));
                    (row.flags, rest)
                }
                (Opcode::Sub, &[rest, subtrahend]) => {
                    found.addends.push((u128::MAX, subtrahend));
                    let negates_exactly = body.as_signed(subtrahend).is_some_and(|number| number > 0);
                    (if negates_exactly { row.flags & Flags::NSW } else { Flags::NONE }, rest)
                }
                (Opcode::Gep, &[base, ..]) if let Some(offset) = gep_offset(cx, body, row) => {
                    found.constant = found.constant.wrapping_add(offset as u128);
                    (address_flags(row.flags, Some(offset.into()).filter(|_| operands.len() == 2)), base)
                }
                (Opcode::Gep, &[base, index]) => {
                    found.addends.push((cx.alloc_size(row.element_type())?.into(), index));
                    (row.flags & Flags::NUW, base)
                }
                _ => return None,
            };
            found.flags &= if length == 0 { Flags::NUW | Flags::NSW | DESCENDS } else { Flags::NONE };
            found.addends.last().is_none_or(|addend| is_step(addend.1)).then_some(())?;
        }
        None
    }

    /// What a truth value must be for the loop to go round again, if its only latch tests that value.
    fn truth_on_back_edge(&self, wanted: Value, id: Loop) -> Option<bool> {
        let body = self.body;
        let mut back_edges =
            body.preds(self.forest.header(id)).iter().filter(|edge| self.forest.contains(id, edge.from));
        let (Some(&back), None) = (back_edges.next(), back_edges.next()) else { return None };
        let back = body.only_pred(back.from).filter(|_| body.succs(back.from).len() == 1).unwrap_or(back);
        let branch = Some(&body[body.terminator(back.from)]).filter(|end| end.op == Opcode::Branch)?;
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[(branch.first(), back.index == 0)]);
        for _ in 0..MAX_CHAIN {
            let (value, truth) = pending.pop()?;
            let is = |operand, truth: bool| body.as_int(operand) == Some(truth.into());
            match (body.op(value), body.operands_of(&body[value])) {
                _ if value == wanted => return Some(truth),
                (op @ (Opcode::And | Opcode::Or), &[a, b]) if truth == (op == Opcode::And) => {
                    pending.extend([(a, truth), (b, truth)])
                }
                (Opcode::Xor, &[a, one]) if is(one, true) => pending.push((a, !truth)),
                (Opcode::Select, &[a, b, other]) if is(other, !truth) => pending.extend([(b, truth), (a, true)]),
                (Opcode::Select, &[a, other, b]) if is(other, !truth) => pending.extend([(b, truth), (a, false)]),
                _ => {}
            }
        }
        None
    }

    /// The arm that a select has chosen whenever the loop goes round again, or else the value itself.
    fn chosen_on_back_edge(&self, value: Value, id: Loop) -> Value {
        let row = &self.body[value];
        let truth = (row.op == Opcode::Select).then(|| self.truth_on_back_edge(row.first(), id)).flatten();
        truth.map_or(value, |truth| if truth { row.second() } else { row.third() })
    }

    /// Is it computed from values outside the loop alone?
    fn is_steady(&self, value: Value, id: Loop, depth: u32) -> bool {
        let row = &self.body[value];
        let is_computed = || {
            depth > 0
                && row.op.is_pure()
                && row.inline_operands().is_some_and(|all| all.iter().all(|&each| self.is_steady(each, id, depth / 2)))
        };
        self.body.home(value).is_none_or(|home| !self.forest.contains(id, home)) || is_computed()
    }

    /// Is it a counter of the loop, perhaps extended or plus something steady?
    fn is_affine(&self, value: Value, id: Loop) -> bool {
        let row = &self.body[value];
        let is_counter = |value| {
            self.body
                .as_inst(value)
                .and_then(|phi| self.induction(phi, false))
                .is_some_and(|induction| induction.id == id)
        };
        match row.op {
            Opcode::Add | Opcode::Mul | Opcode::Shl => is_counter(row.first()) && self.is_steady(row.second(), id, 0),
            Opcode::ZExt | Opcode::SExt | Opcode::Trunc => is_counter(row.first()),
            _ => is_counter(value),
        }
    }
}

/// The flags of the addition in a `getelementptr` that adds `offset`, if that is constant.
fn address_flags(flags: Flags, offset: Option<i128>) -> Flags {
    let climbs = flags.contains(Flags::NUW) || flags.contains(Flags::NSW) && offset >= Some(0);
    let descends = flags.contains(Flags::NSW) && offset.is_some_and(|offset| offset < 0);
    if climbs {
        Flags::NUW
    } else if descends {
        DESCENDS
    } else {
        Flags::NONE
    }
}

fn build_operation(exprs: &mut Exprs<'_>, row: &Row, args: &[Expr], width: u32) -> Option<Expr> {
    let (a, b) = (*args.first()?, *args.get(1).or(args.first())?);
    let power = exprs.as_constant(b).filter(|&shift| shift < width.into()).map(|shift| 1u128 << shift);
    let mask = exprs.as_constant(b).filter(|_| args.len() == 2);
    Some(match (row.op, row.intrinsic()) {
        (Opcode::Add | Opcode::Sub | Opcode::Mul, _) => exprs.flagged(row.op, row.flags, a, b),
        (Opcode::Or, _) if row.flags.contains(Flags::DISJOINT) => {
            exprs.flagged(Opcode::Add, Flags::NUW | Flags::NSW, a, b)
        }
        (Opcode::Shl, _) => {
            let factor = exprs.constant(width, power?);
            exprs.flagged(
                Opcode::Mul,
                if power? == 1 << (width - 1) { row.flags - Flags::NSW } else { row.flags },
                a,
                factor,
            )
        }
        (Opcode::LShr, _) => {
            let divisor = exprs.constant(width, power?);
            exprs.div(a, divisor)
        }
        (Opcode::AShr, _)
            if let Some(shift @ 1..) = power.map(u128::ilog2)
                && let Some(low) = exact_part(exprs, a, shift) =>
        {
            exprs.extend(Opcode::SExt, low, width)
        }
        (Opcode::UDiv, _) => exprs.div(a, b),
        (Opcode::URem, _) => exprs.rem(a, b),
        (Opcode::And, _) if width == 1 => exprs.and(a, b),
        (Opcode::Or, _) if width == 1 => exprs.or(a, b),
        (Opcode::Xor, _) if mask == Some(low_bits(width)) => exprs.not(a),
        (Opcode::Xor, _) if width == 1 || mask == Some(1 << (width - 1)) => exprs.add(a, b),
        // One run of ones keeps the low bits, and of those a multiple of a power of two.
        (Opcode::And, _)
            if let Some(mask @ 1..) = mask
                && (mask >> mask.trailing_zeros()).wrapping_add(1).is_power_of_two() =>
        {
            let low = exprs.trunc(a, 128 - mask.leading_zeros());
            let (low, unit) =
                (exprs.extend(Opcode::ZExt, low, width), exprs.constant(width, 1 << mask.trailing_zeros()));
            let units = exprs.div(low, unit);
            exprs.mul(units, unit)
        }
        (Opcode::Trunc | Opcode::PtrToInt | Opcode::IntToPtr, _) => exprs.resize(a, width),
        (Opcode::ZExt, _)
            if row.flags.contains(Flags::NNEG)
                && matches!(exprs.node(a), crate::Node::Flagged { flags: Flags::NSW, .. }) =>
        {
            exprs.extend(Opcode::SExt, a, width)
        }
        (Opcode::ZExt | Opcode::SExt, _) => exprs.extend(row.op, a, width),
        (Opcode::ICmp, _) => exprs.compare(row.int_predicate(), a, b),
        (Opcode::Select, _) => exprs.select(a, b, args[2]),
        (_, Intrinsic::UMin) => exprs.extreme(Extreme::UMin, a, b),
        (_, Intrinsic::UMax) => exprs.extreme(Extreme::UMax, a, b),
        (_, Intrinsic::SMin) => exprs.extreme(Extreme::SMin, a, b),
        (_, Intrinsic::SMax) => exprs.extreme(Extreme::SMax, a, b),
        (_, Intrinsic::USubSat) => {
            let larger = exprs.extreme(Extreme::UMax, a, b);
            exprs.sub(larger, b)
        }
        (_, kind @ (Intrinsic::CtPop | Intrinsic::Ctlz | Intrinsic::Cttz)) => exprs.bit_count(kind, a),
        _ => return None,
    })
}

/// `a` without its low `shift` bits, as a narrower number, if its form shows that those are zero.
fn exact_part(exprs: &mut Exprs<'_>, a: Expr, shift: u32) -> Option<Expr> {
    let (a, width) = (exprs.plain(a), exprs.width(a) - shift);
    let part = |bits: u128| (bits.trailing_zeros() >= shift).then_some(bits >> shift);
    match exprs.node(a).clone() {
        crate::Node::Constant(bits) => Some(exprs.constant(width, part(bits)?)),
        crate::Node::Sum(constant, mut terms) => {
            terms
                .iter_mut()
                .try_for_each(|term| part(term.0).map(|factor| *term = (factor, exprs.trunc(term.1, width))))?;
            Some(exprs.sum(width, part(constant)?, &terms))
        }
        crate::Node::Recurrence { id, start, step } => {
            let (start, step) = (exact_part(exprs, start, shift)?, exact_part(exprs, step, shift)?);
            Some(exprs.recurrence(id, start, step))
        }
        _ => None,
    }
}
