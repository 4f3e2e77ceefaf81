//! Shuffles of whole vectors: which registers each register of the result draws on, and how bytes cross between halves.

use phinery_ir::Type;
use phinery_x86::{self as x86, Features, Size};
use smallvec::SmallVec;

use super::super::{Kind, Lowering, Operation, Typed, Values};
use super::permute::{ANY, Bytes, ZERO};
use super::{Lane, Vector};
use crate::low::{Op, Ty, Value};

/// Where one byte of a result comes from.
#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Any,
    Zero,
    /// A register, and a byte of it.
    From(Value, u8),
}

/// The registers that some picks name, in the order of their first mention.
fn sources_of(picks: &[Pick]) -> Values {
    let mut sources = Values::new();
    for pick in picks {
        if let Pick::From(register, _) = pick
            && !sources.contains(register)
        {
            sources.push(*register);
        }
    }
    sources
}

/// The register and the offset of a lane, counting through the sources in turn.
fn locate(sources: &[Vector], mut index: u32) -> Option<(Value, u32)> {
    for Vector { shape, registers } in sources {
        if index < shape.len {
            let per_register = shape.lanes_per_register();
            return Some((registers[(index / per_register) as usize], index % per_register * shape.lane.bytes()));
        }
        index -= shape.len;
    }
    None
}

/// A register and a position in it, or `None` if any will do.
type Unit = Option<(Value, u8)>;

/// The picks of whole units of `unit` bytes, as a register and the unit's number, if they all are such.
fn as_units(picks: &[Pick], unit: usize) -> Option<SmallVec<[Unit; 8]>> {
    let of_unit = |picks: &[Pick]| {
        let mut start = None;
        for (offset, &pick) in picks.iter().enumerate().filter(|(_, pick)| **pick != Pick::Any) {
            let Pick::From(register, byte) = pick else { return None };
            let own = (register, byte / unit as u8);
            if usize::from(byte) % unit != offset || *start.get_or_insert(own) != own {
                return None;
            }
        }
        Some(start)
    };
    picks.chunks(unit).map(of_unit).collect()
}

impl Lowering<'_> {
    pub(super) fn has_byte_shuffles(&self) -> bool {
        self.low.has(Features::SSSE3)
    }

    /// The lanes that `mask` names, counting through the sources in turn.
    pub(super) fn shuffle(&mut self, ty: Type, sources: &[Typed], mask: &[Option<u32>]) -> Value {
        if self.shape(ty).is_none() {
            let lanes: Vec<Value> = sources.iter().flat_map(|&source| self.low.untuple(source.value)).collect();
            let undefined = self.undefined(self.cx.lane_type(ty));
            let picked: Values = mask
                .iter()
                .map(|index| index.and_then(|index| lanes.get(index as usize).copied()).unwrap_or(undefined))
                .collect();
            return self.low.tuple(&picked);
        }
        let mut vectors: SmallVec<[Vector; 2]> = sources.iter().map(|&source| self.vector(source)).collect();
        if self.is_mask(ty) {
            let lane = vectors[0].shape.lane;
            vectors = vectors.into_iter().map(|mask| self.resize_mask(mask, lane)).collect();
        }
        let result = self.shuffle_vectors(&vectors, mask);
        self.vector_value(ty, result)
    }

    pub(super) fn shuffle_vectors(&mut self, sources: &[Vector], mask: &[Option<u32>]) -> Vector {
        let shape = self.shape_of(sources[0].shape.lane, mask.len() as u32);
        if let Some(every_other) = self.every_other_lane(sources, mask) {
            return Vector { shape, ..every_other };
        }
        if let Some(stepwise) = self.unzip_by_halves(sources, mask).or_else(|| self.zip_by_doubling(sources, mask)) {
            return stepwise;
        }
        let lane_bytes = shape.lane.bytes();
        let padded_bytes = shape.registers() * usize::from(shape.size.bytes());
        let mut picks = Vec::with_capacity(padded_bytes);
        for &index in mask {
            let located = index.and_then(|index| locate(sources, index));
            picks.extend(
                (0..lane_bytes)
                    .map(|byte| located.map_or(Pick::Any, |(register, offset)| self.pick(register, offset + byte))),
            );
        }
        picks.resize(padded_bytes, Pick::Any);
        let registers = picks.chunks(shape.size.bytes().into()).map(|picks| self.gather(picks, shape.lane)).collect();
        Vector { shape, registers }
    }

    fn pick(&self, register: Value, byte: u32) -> Pick {
        let node = &self.low[register];
        match node.op {
            Op::Undefined => Pick::Any,
            Op::Const if node.imm == 0 => Pick::Zero,
            // A narrower value stands for a register whose other bytes may be anything.
            _ if byte >= u32::from(node.ty.size().bytes()).max(16) => Pick::Any,
            _ => Pick::From(register, byte as u8),
        }
    }

    /// The even or the odd lanes of a longer vector are the halves of lanes of twice the width.
    fn every_other_lane(&mut self, sources: &[Vector], mask: &[Option<u32>]) -> Option<Vector> {
        let source = sources[0].shape;
        let first = mask[0].filter(|&first| first < 2)?;
        let is_strided =
            mask.iter().zip((first..).step_by(2)).all(|(index, expected)| index.is_none_or(|index| index == expected));
        let spans_registers = 2 * mask.len() as u32 * source.lane.bytes() > 16
            && sources.iter().all(|each| each.shape == source && source.is_full());
        if !is_strided || !spans_registers || source.lane.bits() == 64 || mask.len() < 2 {
            return None;
        }
        let shape =
            super::Shape { lane: Lane::of_bits(2 * source.lane.bits()), len: mask.len() as u32, size: source.size };
        let is_regular = self.shape_of(shape.lane, shape.len).size == source.size;
        let pairs =
            Vector { shape, registers: sources.iter().flat_map(|source| source.registers.iter().copied()).collect() };
        is_regular.then(|| self.packed(&pairs, if first == 0 { Operation::Pack } else { Operation::PackHigh }))
    }

    /// Every fourth or eighth narrow lane is every other one of every other one. The fields of a record share the first step.
    fn unzip_by_halves(&mut self, sources: &[Vector], mask: &[Option<u32>]) -> Option<Vector> {
        let source = sources[0].shape;
        let len = mask.len() as u32;
        let stride = Some(source.len / len).filter(|&stride| matches!(stride, 4 | 8) && stride * len == source.len)?;
        let first =
            mask[0].filter(|&first| first < stride && source.lane.bits() < 32 && len * source.lane.bytes() >= 8)?;
        if !mask.iter().copied().eq((first..source.len).step_by(stride as usize).map(Some)) {
            return None;
        }
        let lanes = |first: u32, step: u32, end: u32| (first..end).step_by(step as usize).map(Some).collect::<Vec<_>>();
        let half = self.shuffle_vectors(&sources[..1], &lanes(first % 2, 2, source.len));
        Some(self.shuffle_vectors(&[half], &lanes(first / 2, stride / 2, source.len / 2)))
    }

    /// Zipping the two halves of a vector twice zips its four quarters, and so on.
    fn zip_by_doubling(&mut self, sources: &[Vector], mask: &[Option<u32>]) -> Option<Vector> {
        let len = Some(mask.len() as u32).filter(|len| len.is_power_of_two())?;
        let zipped = |parts: u32| (0..len).map(move |at| Some(at % parts * (len / parts) + at / parts));
        let is_whole = sources.iter().map(|source| source.shape.len).sum::<u32>() >= len;
        let lane = sources[0].shape.lane;
        let is_long = lane.bits() < 32 && len * lane.bytes() >= 32;
        let parts = [4, 8].into_iter().find(|&parts| is_whole && is_long && mask.iter().copied().eq(zipped(parts)))?;
        let once = self.shuffle_vectors(sources, &zipped(2).collect::<Vec<_>>());
        Some(self.shuffle_vectors(&[once], &zipped(parts / 2).collect::<Vec<_>>()))
    }

    pub(super) fn reverse_bytes(&mut self, vector: Vector) -> Vector {
        let lane_bytes = vector.shape.lane.bytes();
        if lane_bytes > 1 && !self.has_byte_shuffles() {
            let words =
                Vector { shape: self.shape_of(Lane::I16, vector.shape.bytes() / 2), registers: vector.registers };
            let mask: Vec<Option<u32>> = (0..words.shape.len).map(|word| Some(word ^ (lane_bytes / 2 - 1))).collect();
            let reversed = self.shuffle_vectors(&[words], &mask);
            return self.vector_op(Operation::Bswap, &[&reversed]);
        }
        let mask: Vec<Option<u32>> = (0..vector.shape.bytes()).map(|byte| Some(byte ^ (lane_bytes - 1))).collect();
        self.shuffle_vectors(
            &[Vector { shape: self.shape_of(Lane::I8, vector.shape.bytes()), registers: vector.registers }],
            &mask,
        )
    }

    /// One register, of 16 or 32 bytes.
    fn gather(&mut self, picks: &[Pick], lane: Lane) -> Value {
        let size = Size::holding(picks.len() as u32);
        let sources = sources_of(picks);
        if sources.iter().all(|&source| self.low.as_bytes(source).is_some()) {
            let byte = |pick: &Pick| {
                if let Pick::From(source, byte) = *pick {
                    self.low.as_bytes(source).map_or(0, |bytes| bytes[usize::from(byte)])
                } else {
                    0
                }
            };
            let bytes: Vec<u8> = picks.iter().map(byte).collect();
            return if picks.iter().all(|&pick| pick == Pick::Any) {
                self.low.undefined(Ty::of_size(size))
            } else {
                self.low.bytes(Ty::of_size(size), &bytes)
            };
        }
        if let Some(units) = as_units(picks, lane.bytes() as usize) {
            let mut named = units.iter().flatten();
            if named.clone().count() > 1 && named.all(|&unit| unit == (sources[0], 0)) {
                return self.op(Operation::Broadcast, Kind::Lanes(lane, size), &[sources[0]]);
            }
        }
        if size == Size::Ymm {
            return self.gather_wide(picks, &sources, lane).unwrap_or_else(|| {
                let [low, high] = [&picks[..16], &picks[16..]].map(|half| self.gather(half, lane));
                self.join(low, high)
            });
        }
        let in_halves = |pick: &Pick| match *pick {
            Pick::From(register, byte @ 16..) => Pick::From(self.high_half(register), byte - 16),
            Pick::From(register, byte) => Pick::From(self.low_half(register), byte),
            other => other,
        };
        let picks: SmallVec<[Pick; 16]> = picks.iter().map(in_halves).collect();
        self.gather_within_halves(&picks, size)
    }

    /// The picks of one half, which for 256 bits hold for the other too. Sources are taken two at a time.
    fn gather_within_halves(&mut self, picks: &[Pick], size: Size) -> Value {
        let sources = sources_of(picks);
        let Some(&first) = sources.first() else { return self.low.zero(Ty::of_size(size)) };
        if sources.len() <= 2 {
            let code = |index: usize| match picks[index] {
                Pick::Any => ANY,
                Pick::Zero => ZERO,
                Pick::From(register, byte) => byte as i8 + if register == first { 0 } else { 16 },
            };
            let bytes: Bytes = std::array::from_fn(code);
            return self.permute([first, sources[sources.len() - 1]], &bytes, size);
        }
        let late = &sources[sources.len().div_ceil(2)..];
        let is_early = |pick: &Pick| !matches!(pick, Pick::From(register, _) if late.contains(register));
        let parts = [true, false].map(|early| {
            let own: SmallVec<[Pick; 16]> =
                picks.iter().map(|pick| if is_early(pick) == early { *pick } else { Pick::Any }).collect();
            self.gather_within_halves(&own, size)
        });
        let merged = |(index, pick): (usize, &Pick)| {
            if *pick == Pick::Any { Pick::Any } else { Pick::From(parts[usize::from(!is_early(pick))], index as u8) }
        };
        self.gather_within_halves(&picks.iter().enumerate().map(merged).collect::<SmallVec<[Pick; 16]>>(), size)
    }

    /// 256 bits in fewer instructions than their halves would take.
    fn gather_wide(&mut self, picks: &[Pick], sources: &[Value], lane: Lane) -> Option<Value> {
        if let Some(halves) = as_units(picks, 16) {
            return match halves[..] {
                [None | Some((_, 0)), None | Some((_, 1))] if sources.len() == 1 => Some(sources[0]),
                [Some((low, low_half)), Some((high, 1))] => {
                    Some(self.exact(x86::Op::Vperm2f128, Size::Ymm, &[low, high], 0x30 | i64::from(low_half)))
                }
                _ => None,
            };
        }
        if !self.low.has(Features::AVX2) {
            return None;
        }
        if let Some(shared) = repeated_in_halves(picks) {
            return Some(self.gather_within_halves(&shared, Size::Ymm));
        }
        if let [source] = *sources {
            return self.permute_wide(source, picks);
        }
        if let Some(zipped) = self.zip_across_halves(picks, sources, lane) {
            return Some(zipped);
        }
        // Each source is put in place by itself, and the results are blended.
        let dwords = as_units(picks, 4)?;
        let mut result: Option<Value> = None;
        for &source in sources {
            let own: SmallVec<[Pick; 32]> = picks
                .iter()
                .map(
                    |&pick| {
                        if matches!(pick, Pick::From(register, _) if register == source) { pick } else { Pick::Any }
                    },
                )
                .collect();
            let placed = self.gather(&own, lane);
            let chosen = dwords
                .iter()
                .enumerate()
                .fold(0, |bits, (index, unit)| bits | i64::from(unit.is_some_and(|unit| unit.0 == source)) << index);
            result = Some(
                result.map_or(placed, |earlier| self.exact(x86::Op::Vpblendd, Size::Ymm, &[earlier, placed], chosen)),
            );
        }
        result
    }

    /// The lanes of one half of two registers, in turn. Both ways of zipping are shared with the other half's result.
    fn zip_across_halves(&mut self, picks: &[Pick], sources: &[Value], lane: Lane) -> Option<Value> {
        let &[first, second] = sources else { return None };
        let units = as_units(picks, lane.bytes() as usize)?;
        let per_half = units.len() / 2;
        let fits = |half: usize| {
            units.iter().enumerate().all(|(index, unit)| {
                unit.is_none_or(|unit| unit == (sources[index % 2], (half * per_half + index / 2) as u8))
            })
        };
        let half = (0..2)
            .find(|&half| fits(half))
            .filter(|_| sources.iter().all(|&source| self.low[source].ty == Ty::V256))?;
        let zips = [Operation::ZipLow, Operation::ZipHigh]
            .map(|zip| self.op(zip, Kind::Lanes(lane, Size::Ymm), &[first, second]));
        Some(self.exact(x86::Op::Vperm2i128, Size::Ymm, &zips, [0x20, 0x31][half]))
    }

    fn permute_wide(&mut self, source: Value, picks: &[Pick]) -> Option<Value> {
        let number = |unit: &Unit| unit.map_or(0, |(_, number)| number);
        if let Some(qwords) = as_units(picks, 8) {
            let order = qwords.iter().rev().fold(0, |bits, unit| bits << 2 | i64::from(number(unit)));
            return Some(self.exact(x86::Op::Vpermq, Size::Ymm, &[source], order));
        }
        if let Some(dwords) = as_units(picks, 4) {
            let indices: Vec<u8> = dwords.iter().flat_map(|unit| [number(unit), 0, 0, 0]).collect();
            let indices = self.low.bytes(Ty::V256, &indices);
            return Some(self.exact(x86::Op::Vpermd, Size::Ymm, &[indices, source], 0));
        }
        // `pshufb` stays within each half, so the bytes that cross come from a copy with its halves exchanged.
        let mut parts = Values::new();
        for crosses in [false, true] {
            let control = |(index, pick): (usize, &Pick)| match *pick {
                Pick::From(_, byte) if (usize::from(byte) / 16 != index / 16) == crosses => byte % 16,
                _ => 0x80,
            };
            let control: Vec<u8> = picks.iter().enumerate().map(control).collect();
            if control.iter().any(|&byte| byte != 0x80) {
                let from = if crosses { self.exact(x86::Op::Vpermq, Size::Ymm, &[source], 0x4e) } else { source };
                let control = self.low.bytes(Ty::V256, &control);
                parts.push(self.exact(x86::Op::Pshufb, Size::Ymm, &[from, control], 0));
            }
        }
        parts.into_iter().reduce(|one, other| self.op(Operation::Or, Kind::Lanes(Lane::I8, Size::Ymm), &[one, other]))
    }
}

/// The picks that both halves of 256 bits make, each within itself.
fn repeated_in_halves(picks: &[Pick]) -> Option<SmallVec<[Pick; 16]>> {
    let shared = |(&low, &high): (&Pick, &Pick)| {
        let high = match high {
            Pick::From(register, byte) => Pick::From(register, byte.checked_sub(16)?),
            other => other,
        };
        match (low, high) {
            (Pick::From(_, 16..), _) => None,
            (Pick::Any, pick) | (pick, Pick::Any) => Some(pick),
            _ => (low == high).then_some(low),
        }
    };
    picks[..16].iter().zip(&picks[16..]).map(shared).collect()
}
