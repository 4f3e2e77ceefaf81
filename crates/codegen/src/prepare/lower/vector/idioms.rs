//! Vector instructions that are lowered together with those that feed them, because the machine has one instruction for
//! what the source says in several. The feeders have been lowered already, and go as dead code if nothing else needs them.

use phinery_ir::{self as ir, ConstKind, Flags, Inst, Intrinsic, Opcode, Row};
use phinery_x86::{self as x86, Features};

use super::super::memory::Manner;
use super::super::{Lowering, Operation, Values};
use super::casts::widening;
use super::{Lane, Vector};
use crate::low::{Value, signed};

/// How many instructions back a load is looked for, to be done again in pieces.
const MAX_LOAD_DISTANCE: usize = 16;
/// How long a chain of `insertelement`s is followed.
const MAX_CHAIN: usize = 64;
/// How many instructions deep the size of a lane's number is looked into.
const MAX_DEPTH: u32 = 5;

/// A narrower vector, and how it was extended.
#[derive(Clone, Copy)]
struct Extended {
    source: ir::Value,
    lane: Lane,
    is_signed: bool,
}

impl Lowering<'_> {
    pub fn vector_idiom(&mut self, inst: Inst) -> Option<Value> {
        let row = self.body[inst];
        let vector = match row.op {
            Opcode::ShuffleVector => return Some(self.shuffle_instruction(&row)),
            Opcode::InsertElement => return self.chain_of_inserts(inst),
            _ if !self.settings.optimizes => return None,
            // A comparison writes every lane of its mask, whatever its operands are.
            Opcode::Freeze if matches!(self.body.op(row.first()), Opcode::ICmp | Opcode::FCmp) => {
                Some(self.vector_at(row.first()))
            }
            Opcode::ZExt | Opcode::SExt => self.extending_load(&row),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => self.shift_by_scalar(&row),
            Opcode::Mul => self.narrow_product(&row),
            Opcode::Add => self.count_by_mask(&row).or_else(|| self.neighbouring_products(&row)),
            Opcode::Sub => self.count_by_mask(&row),
            Opcode::Trunc => {
                self.narrow_arithmetic(&row).or_else(|| self.saturating_pack(&row)).or_else(|| self.known_pack(&row))
            }
            Opcode::Select if self.arithmetic_shape(row.ty).is_some() => {
                let (operation, arms) = self.as_extreme(inst)?;
                let arms = arms.map(|arm| self.vector_at(arm));
                self.try_vector_op(operation, &arms.each_ref())
            }
            _ => None,
        }?;
        Some(self.vector_value(row.ty, vector))
    }

    pub(super) fn vector_at(&mut self, value: ir::Value) -> Vector {
        let typed = self.typed(value);
        self.vector(typed)
    }

    pub(super) fn shuffle_mask(&self, row: &Row) -> Vec<Option<u32>> {
        let mask = self.body.to_const(self.cx, row.third()).expect("a constant mask");
        let index = |position| match self.cx.constant(self.cx.const_member(mask, position)?).kind {
            ConstKind::Int(index) => Some(index as u32),
            _ => None,
        };
        (0..self.cx.member_count(row.ty).unwrap_or(0)).map(index).collect()
    }

    fn shuffle_instruction(&mut self, row: &Row) -> Value {
        let mask = self.shuffle_mask(row);
        let sources = [row.first(), row.second()].map(|source| self.typed(source));
        if self.refusal.is_some() { Value::NONE } else { self.shuffle(row.ty, &sources, &mask) }
    }

    /// Builds a vector from all its lanes at once, if inserts into a constant or into each other give them all.
    fn chain_of_inserts(&mut self, last: Inst) -> Option<Value> {
        let ty = self.body.ty(last);
        let len = self.shape(ty).filter(|shape| shape.len as usize <= MAX_CHAIN)?.len as usize;
        let mut lanes: Vec<Option<ir::Value>> = vec![None; len];
        let mut base = last.value();
        for _ in 0..MAX_CHAIN {
            let Some(insert) = self.defined_by(base, Opcode::InsertElement) else { break };
            lanes.get_mut(usize::try_from(self.body.as_int(insert.third())?).ok()?)?.get_or_insert(insert.second());
            base = insert.first();
        }
        // The missing lanes of a mask would have to be filled with zeros.
        let may_lack_lanes = matches!(self.body.op(base), Opcode::Undef | Opcode::Poison) && !self.is_mask(ty);
        if !may_lack_lanes && lanes.contains(&None) {
            return None;
        }
        let undefined = self.undefined(self.cx.lane_type(ty));
        let lanes: Values = lanes.into_iter().map(|lane| lane.map_or(undefined, |lane| self.value(lane))).collect();
        Some(self.vector_of(ty, &lanes))
    }

    /// The number in every lane of a constant, if it fits 64 bits.
    fn splat_constant(&self, value: ir::Value) -> Option<u64> {
        if self.body.op(value) == Opcode::Null {
            return Some(0);
        }
        let ConstKind::Splat(lane) = self.cx.constant(self.body[value].as_const()?).kind else { return None };
        if let ConstKind::Int(number) = self.cx.constant(lane).kind { number.try_into().ok() } else { None }
    }

    /// The scalar in every lane, as front ends spell that.
    fn splat_scalar(&self, value: ir::Value) -> Option<ir::Value> {
        let shuffle = self
            .defined_by(value, Opcode::ShuffleVector)
            .filter(|shuffle| self.body.op(shuffle.third()) == Opcode::Null)?;
        self.defined_by(shuffle.first(), Opcode::InsertElement)
            .filter(|insert| self.body.as_int(insert.third()) == Some(0))
            .map(Row::second)
    }

    fn shift_by_scalar(&mut self, row: &Row) -> Option<Vector> {
        let lane = self.integer_lane(row.ty)?;
        let count = self.value(self.splat_scalar(row.second())?);
        let count = self.resize(count, lane.bits(), 32);
        let operation = match row.op {
            Opcode::Shl => Operation::ShlBy,
            Opcode::LShr => Operation::LshrBy,
            _ => Operation::AshrBy,
        };
        let vector = self.vector_at(row.first());
        self.map_registers(&[&vector], |lowering, register| {
            lowering.try_op(operation, vector.shape.kind(), &[register[0], count])
        })
    }

    fn as_extended(&self, value: ir::Value) -> Option<Extended> {
        let row = &self.body[value];
        let source = matches!(row.op, Opcode::ZExt | Opcode::SExt).then(|| row.first())?;
        Some(Extended { source, lane: self.integer_lane(self.body.ty(source))?, is_signed: row.op == Opcode::SExt })
    }

    /// Each register is widened straight from its part of memory.
    fn extending_load(&mut self, row: &Row) -> Option<Vector> {
        let to = self.integer_lane(row.ty).filter(|_| self.low.has(Features::SSE4_1))?;
        let from = self.integer_lane(self.body.ty(row.first()))?;
        let load = *self
            .defined_by(row.first(), Opcode::Load)
            .filter(|load| load.is_plain_access() && self.has_one_use(row.first()))?;
        let earlier = self.body.insts(self.block)[..self.position].iter().rev().take(MAX_LOAD_DISTANCE);
        let writes_nothing = |&&inst: &&Inst| {
            self.body.op(inst).is_pure() || self.body.op(inst) == Opcode::Load && self.body[inst].is_plain_access()
        };
        earlier.take_while(writes_nothing).find(|inst| inst.value() == row.first())?;
        let len = self.shape(row.ty).filter(|shape| shape.is_full())?.len;
        let place = self.place_of(load.address());
        let ratio = to.bytes() / from.bytes();
        Some(self.widened(widening(from, to, row.op == Opcode::SExt), to, len, |lowering, offset, size| {
            lowering.load_bytes(u32::from(size.bytes()) / ratio, place.plus((offset / ratio).into()), Manner::default())
        }))
    }

    /// How many low bits of each lane may be set.
    fn significant_bits(&self, value: ir::Value, depth: u32) -> u32 {
        let row = &self.body[value];
        let width = self.cx.lane_type(row.ty).int_width().unwrap_or(64);
        let of = |operand| if depth == 0 { width } else { self.significant_bits(operand, depth - 1) };
        let bits = match row.op {
            _ if let Some(number) = self.splat_constant(value) => 64 - number.leading_zeros(),
            Opcode::ZExt | Opcode::Trunc => {
                of(row.first()).min(self.cx.lane_type(self.body.ty(row.first())).int_width().unwrap_or(width))
            }
            Opcode::And => of(row.first()).min(of(row.second())),
            Opcode::Or | Opcode::Xor => of(row.first()).max(of(row.second())),
            Opcode::Add => of(row.first()).max(of(row.second())) + 1,
            Opcode::Mul => of(row.first()) + of(row.second()),
            Opcode::LShr => of(row.first()).saturating_sub(self.splat_constant(row.second()).unwrap_or(0) as u32),
            Opcode::Call if row.intrinsic() == Intrinsic::UMin => {
                self.body.operands_of(row)[1..].iter().map(|&operand| of(operand)).min().unwrap_or(width)
            }
            _ => width,
        };
        bits.min(width)
    }

    fn fits_unsigned(&self, value: ir::Value, bits: u32) -> bool {
        self.significant_bits(value, MAX_DEPTH) <= bits
    }

    fn fits_signed(&self, value: ir::Value, bits: u32) -> bool {
        let width = self.cx.lane_type(self.body.ty(value)).int_width().unwrap_or(64);
        let is_small = |number: u64| (-1_i64 << (bits - 1)..0).contains(&signed(number, width));
        let shift = self.defined_by(value, Opcode::AShr).and_then(|shift| self.splat_constant(shift.second()));
        self.as_extended(value).is_some_and(|extended| extended.is_signed && extended.lane.bits() <= bits)
            || self.fits_unsigned(value, bits - 1)
            || self.splat_constant(value).is_some_and(is_small)
            || shift.is_some_and(|shift| shift >= u64::from(width - bits))
    }

    /// A product whose factors fit in half their lanes.
    fn narrow_product(&mut self, row: &Row) -> Option<Vector> {
        let shape = self.shape(row.ty).filter(|_| self.integer_lane(row.ty).is_some())?;
        let factors = [row.first(), row.second()];
        let half = shape.lane.bits() / 2;
        let are_signed = factors.iter().all(|&factor| self.fits_signed(factor, half));
        let op = match shape.lane {
            Lane::I64 if factors.iter().all(|&factor| self.fits_unsigned(factor, half)) => x86::Op::Pmuludq,
            Lane::I64 if are_signed => x86::Op::Pmuldq,
            // The products of the high halves are added in, so one factor's must be zero.
            Lane::I32 if are_signed && factors.iter().any(|&factor| self.fits_unsigned(factor, half - 1)) => {
                x86::Op::Pmaddwd
            }
            Lane::I32 => return self.product_of_words(factors),
            _ => return None,
        };
        if !op.form().is_available(shape.size, self.low.features) {
            return None;
        }
        let factors = factors.map(|factor| self.vector_at(factor));
        self.map_registers(&factors.each_ref(), |lowering, pair| Some(lowering.low.machine(op, shape.size, pair)))
    }

    /// Both factors at the width from which they were extended alike, which a constant must fit.
    pub(super) fn narrow_operands(&mut self, operands: [ir::Value; 2], lane: Lane) -> Option<([Vector; 2], bool)> {
        let first = self.as_extended(operands[0]).filter(|extended| extended.lane.bits() <= lane.bits())?;
        let left = self.vector_at(first.source);
        let left = self.extend_lanes(left, lane, first.is_signed);
        let fits = if first.is_signed {
            self.fits_signed(operands[1], lane.bits())
        } else {
            self.fits_unsigned(operands[1], lane.bits())
        };
        let right = match (self.as_extended(operands[1]), self.splat_constant(operands[1])) {
            (Some(second), _) if fits && second.lane.bits() <= lane.bits() => {
                let right = self.vector_at(second.source);
                self.extend_lanes(right, lane, second.is_signed)
            }
            (_, Some(number)) if fits => Vector {
                registers: smallvec::smallvec![self.number(left.shape.kind(), number as i64); left.registers.len()],
                ..left
            },
            _ => return None,
        };
        Some(([left, right], first.is_signed))
    }

    /// Without a multiplication of 32-bit lanes, the halves of the products of words are zipped together.
    fn product_of_words(&mut self, factors: [ir::Value; 2]) -> Option<Vector> {
        if self.low.has(Features::SSE4_1) {
            return None;
        }
        let (words, is_signed) = self.narrow_operands(factors, Lane::I16)?;
        let low = self.vector_op(Operation::Mul, &words.each_ref());
        let high = self.vector_op(if is_signed { Operation::Smulh } else { Operation::Umulh }, &words.each_ref());
        let shape = self.shape_of(Lane::I32, low.shape.len);
        let register = |index: usize| {
            self.op(
                [Operation::ZipLow, Operation::ZipHigh][index % 2],
                low.shape.kind(),
                &[low.registers[index / 2], high.registers[index / 2]],
            )
        };
        Some(Vector { shape, registers: (0..shape.registers()).map(register).collect() })
    }

    /// Adding a mask's ones is subtracting its minus ones.
    fn count_by_mask(&mut self, row: &Row) -> Option<Vector> {
        let lane = self.integer_lane(row.ty)?;
        let is_bits =
            |value| self.defined_by(value, Opcode::ZExt).is_some_and(|bits| self.is_mask(self.body.ty(bits.first())));
        let (counter, bits) = match () {
            () if is_bits(row.second()) => (row.first(), row.second()),
            () if is_bits(row.first()) && row.op == Opcode::Add => (row.second(), row.first()),
            () => return None,
        };
        let mask = self.vector_at(self.body[bits].first());
        let operands = [self.vector_at(counter), self.resize_mask(mask, lane)];
        self.try_vector_op(if row.op == Opcode::Add { Operation::Sub } else { Operation::Add }, &operands.each_ref())
    }

    /// The high half of a product, or an average, that was computed in wider lanes.
    fn narrow_arithmetic(&mut self, truncation: &Row) -> Option<Vector> {
        let lane = self.integer_lane(truncation.ty).filter(|lane| lane.bits() <= 16)?;
        let shift = self.body[truncation.first()];
        // The machine's next lane has twice the bits, in which no product wraps. One of `i24` would.
        self.integer_lane(shift.ty)?;
        if !matches!(shift.op, Opcode::LShr | Opcode::AShr) {
            return None;
        }
        let count = self.splat_constant(shift.second())?;
        let inner = self.body[shift.first()];
        if inner.op == Opcode::Mul && count == 16 && lane == Lane::I16 {
            let (operands, is_signed) = self.narrow_operands([inner.first(), inner.second()], lane)?;
            return self
                .try_vector_op(if is_signed { Operation::Smulh } else { Operation::Umulh }, &operands.each_ref());
        }
        let addends = |sum: &Row| (sum.op == Opcode::Add).then(|| [sum.first(), sum.second()]);
        let [left, right] = addends(&inner).filter(|_| count == 1)?;
        let mut terms = addends(&self.body[left])
            .map(|[a, b]| vec![a, b, right])
            .or(addends(&self.body[right]).map(|[a, b]| vec![left, a, b]))?;
        terms.remove(terms.iter().position(|&term| self.splat_constant(term) == Some(1))?);
        let (operands, is_signed) = self.narrow_operands([terms[0], terms[1]], lane)?;
        if is_signed { None } else { self.try_vector_op(Operation::Average, &operands.each_ref()) }
    }

    /// The operand and the constant of a call to this minimum or maximum.
    fn bounded(&self, value: ir::Value, intrinsic: Intrinsic) -> Option<(ir::Value, i64)> {
        let row = Some(&self.body[value]).filter(|row| row.intrinsic() == intrinsic)?;
        let &[_, operand, bound, ..] = self.body.operands_of(row) else { return None };
        let width = self.cx.lane_type(row.ty).int_width().filter(|&width| width <= 64)?;
        Some((operand, signed(self.splat_constant(bound)?, width)))
    }

    /// A truncation of what was clamped to the narrower range, which packing does by itself.
    fn saturating_pack(&mut self, truncation: &Row) -> Option<Vector> {
        let to = self.integer_lane(truncation.ty)?;
        self.integer_lane(self.body.ty(truncation.first())).filter(|&from| from != Lane::I64)?;
        let min_first = || {
            let (inner, most) = self
                .bounded(truncation.first(), Intrinsic::SMin)
                .or_else(|| self.bounded(truncation.first(), Intrinsic::UMin))?;
            let (source, least) = self.bounded(inner, Intrinsic::SMax)?;
            (least == 0 || self.body[truncation.first()].intrinsic() == Intrinsic::SMin)
                .then_some((source, least, most))
        };
        let max_first = || {
            let (inner, least) = self.bounded(truncation.first(), Intrinsic::SMax)?;
            self.bounded(inner, Intrinsic::SMin).map(|(source, most)| (source, least, most))
        };
        let (source, least, most) = min_first().or_else(max_first)?;
        let half = 1 << (to.bits() - 1);
        let pack = match (least, most) {
            _ if (least, most) == (-half, half - 1) => Operation::PackSigned,
            (0, _) if most == 2 * half - 1 && (to == Lane::I8 || self.low.has(Features::SSE4_1)) => {
                Operation::PackUnsigned
            }
            _ => return None,
        };
        let vector = self.vector_at(source);
        Some(self.narrow_lanes(vector, to, pack))
    }

    /// A truncation of lanes that are known to fit, which need no masking.
    fn known_pack(&mut self, truncation: &Row) -> Option<Vector> {
        let to = self.integer_lane(truncation.ty).filter(|_| !truncation.flags.intersects(Flags::NUW | Flags::NSW))?;
        self.integer_lane(self.body.ty(truncation.first()))?;
        let pack = match () {
            () if self.fits_signed(truncation.first(), to.bits()) => Operation::PackSigned,
            () if self.fits_unsigned(truncation.first(), to.bits()) => Operation::PackUnsigned,
            () => return None,
        };
        let vector = self.vector_at(truncation.first());
        Some(self.narrow_lanes(vector, to, pack))
    }
}
