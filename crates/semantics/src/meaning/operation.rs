//! Operations on whole values: scalars, vectors and aggregates alike.

use std::ops::Range;

use phinery_ir::{CallSite, Const, ConstKind, Context, Intrinsic, Opcode, Row, Type};
use smallvec::{SmallVec, smallvec};

use super::integer::overflows;
use super::pointer::{ADDRESS_WIDTH, address_width, with_address};
use super::{Gep, Lane, LaneOp, Shape, World};
use crate::domain::{BitOp, Domain};

/// A value.
pub type Lanes<D> = SmallVec<[Lane<D>; 2]>;

/// What is known of an operand before the operation runs.
#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: Type,
    pub constant: Option<Const>,
}

/// An instruction without side effects, with its types turned into numbers.
#[derive(Clone)]
pub enum Operation {
    Lanewise(LaneOp),
    /// The wrapped results, then whether each overflowed.
    WithOverflow {
        op: BitOp,
        signed: bool,
    },
    Reduce(LaneOp),
    /// A `bitcast` that changes the number of lanes.
    Regroup {
        lane_width: u32,
        big_endian: bool,
    },
    ExtractElement,
    InsertElement,
    /// Which lane of the two operands each lane is; poison where there is none.
    Shuffle(Box<[Option<u32>]>),
    ExtractValue(Range<usize>),
    InsertValue(Range<usize>),
    Gep(Gep),
    /// An `icmp` of addresses of this width.
    CompareAddresses(LaneOp, u32),
    PointerToInt {
        address_width: u32,
        width: u32,
        exposes: bool,
    },
    IntToPointer {
        address_width: u32,
    },
    MaskPointer,
}

/// A row that stands for a call of `intrinsic`, and belongs to no function.
#[inline]
pub fn intrinsic_row(intrinsic: Intrinsic, ty: Type) -> Row {
    Row::call(Opcode::Call, ty, CallSite::from_u32(0), intrinsic)
}

impl Operation {
    /// `None` if the row has effects, or no meaning here. A call's `operands` are its arguments.
    pub fn decode(cx: &Context, row: &Row, operands: &[Operand]) -> Option<Operation> {
        let operand = operands.first()?.ty;
        let lane = cx.lane_type(row.ty);
        let mut lanewise = LaneOp::new(*row, cx.lane_type(operand));
        lanewise.row.ty = lane;
        Some(match row.op {
            Opcode::Call => return Self::decode_intrinsic(row.intrinsic(), lanewise),
            Opcode::Gep => Self::Gep(Gep::decode(cx, row, &operands[1..])?),
            Opcode::ICmp if lanewise.operand.is_pointer() => {
                Self::CompareAddresses(lanewise, address_width(cx, operand)?)
            }
            Opcode::PtrToInt | Opcode::PtrToAddr => Self::PointerToInt {
                address_width: address_width(cx, operand)?,
                width: lane.int_width()?,
                exposes: row.op == Opcode::PtrToInt,
            },
            Opcode::IntToPtr => Self::IntToPointer { address_width: address_width(cx, row.ty)? },
            Opcode::BitCast if cx.size_in_bits(lane)? != cx.size_in_bits(lanewise.operand)? => Self::Regroup {
                lane_width: cx.size_in_bits(lane)?.try_into().ok()?,
                big_endian: cx.layout.is_big_endian(),
            },
            Opcode::ExtractElement => Self::ExtractElement,
            Opcode::InsertElement => Self::InsertElement,
            Opcode::ShuffleVector => Self::Shuffle(shuffle_mask(cx, operands.get(2)?.constant?)?),
            Opcode::ExtractValue => Self::ExtractValue(member_lanes(cx, operand, &row.indices(cx))?),
            Opcode::InsertValue => Self::InsertValue(member_lanes(cx, operand, &row.indices(cx))?),
            Opcode::Select if row.ty.is_aggregate() && !row.flags.is_empty() => {
                lanewise.row.ty = Shape::of(cx, row.ty)?.lanes().next()?;
                Self::Lanewise(lanewise)
            }
            op if op.is_pure() && op != Opcode::AddrSpaceCast => Self::Lanewise(lanewise),
            _ => return None,
        })
    }

    fn decode_intrinsic(intrinsic: Intrinsic, lanewise: LaneOp) -> Option<Operation> {
        use Intrinsic::*;
        let ty = lanewise.operand;
        let reduce = |op| Self::Reduce(LaneOp::new(Row::new(op, ty, &[]), ty));
        let reduce_by = |intrinsic| Self::Reduce(LaneOp::new(intrinsic_row(intrinsic, ty), ty));
        Some(match intrinsic {
            SAddOverflow | UAddOverflow => Self::WithOverflow { op: BitOp::Add, signed: intrinsic == SAddOverflow },
            SSubOverflow | USubOverflow => Self::WithOverflow { op: BitOp::Sub, signed: intrinsic == SSubOverflow },
            SMulOverflow | UMulOverflow => Self::WithOverflow { op: BitOp::Mul, signed: intrinsic == SMulOverflow },
            ReduceAdd => reduce(Opcode::Add),
            ReduceMul => reduce(Opcode::Mul),
            ReduceAnd => reduce(Opcode::And),
            ReduceOr => reduce(Opcode::Or),
            ReduceXor => reduce(Opcode::Xor),
            ReduceSMax => reduce_by(SMax),
            ReduceSMin => reduce_by(SMin),
            ReduceUMax => reduce_by(UMax),
            ReduceUMin => reduce_by(UMin),
            PtrMask => Self::MaskPointer,
            Expect | ExpectWithProbability => Self::Lanewise(lanewise),
            _ => return intrinsic.is_pure().then_some(Self::Lanewise(lanewise)),
        })
    }

    /// The result, or `None` if the operation has no meaning here.
    pub fn apply<D: Domain>(&self, d: &D, world: &impl World<D>, operands: &[&[Lane<D>]]) -> Option<Lanes<D>> {
        let first = operands[0];
        match self {
            Self::Gep(gep) => {
                by_lane(operands, |lanes| Some(gep.apply(d, world, lanes[0], lanes[1..].iter().copied())))
            }
            &Self::CompareAddresses(op, width) => by_lane(operands, |lanes| {
                op.apply(d, &[lanes[0], lanes[1]].map(|lane| Lane { bits: d.extract(lane.bits, 0, width), ..lane }))
            }),
            &Self::PointerToInt { address_width, width, exposes } => by_lane(&[first], |lanes| {
                if exposes {
                    world.expose(d, lanes[0].bits);
                }
                Some(Lane { bits: d.resize(d.extract(lanes[0].bits, 0, address_width), width, false), ..lanes[0] })
            }),
            &Self::IntToPointer { address_width } => by_lane(&[first], |lanes| {
                let address = d.extend(d.resize(lanes[0].bits, address_width, false), ADDRESS_WIDTH, false);
                Some(Lane { bits: world.pointer_to(d, address), ..lanes[0] })
            }),
            Self::MaskPointer => by_lane(operands, |lanes| {
                let &[pointer, mask] = lanes else { return None };
                let address = d.and(d.resize(pointer.bits, d.width(mask.bits), false), mask.bits);
                let address = d.resize(address, ADDRESS_WIDTH, false);
                Some(Lane { bits: with_address(d, pointer.bits, address), ..pointer }.poison_if(d, mask.poison))
            }),
            _ => self.apply_without_memory(d, operands),
        }
    }

    /// Like [`apply`](Self::apply), but `None` if the operation looks inside a pointer.
    pub fn apply_without_memory<D: Domain>(&self, d: &D, operands: &[&[Lane<D>]]) -> Option<Lanes<D>> {
        let first = operands[0];
        Some(match self {
            Self::Lanewise(op) => by_lane(operands, |lanes| op.apply(d, lanes))?,
            &Self::WithOverflow { op, signed } => {
                let pairs = first.iter().zip(*operands.get(1)?);
                let lane = |a: &Lane<D>, b: &Lane<D>, bits| Lane { bits, poison: d.either(a.poison, b.poison) };
                let results = pairs.clone().map(|(a, b)| lane(a, b, d.bit_op(op, a.bits, b.bits)));
                results
                    .chain(pairs.map(|(a, b)| lane(a, b, d.to_bit(overflows(d, op, signed, a.bits, b.bits)))))
                    .collect()
            }
            Self::Reduce(op) => smallvec![first[1..].iter().try_fold(first[0], |a, &b| op.apply(d, &[a, b]))?],
            &Self::Regroup { lane_width, big_endian } => regroup(d, first, lane_width, big_endian),
            Self::ExtractElement => {
                let index = operands[1][0];
                let missing = Lane::poison(d, d.width(first[0].bits));
                let select = |rest, (position, &lane)| Lane::select(d, is_at(d, index, position), lane, rest);
                smallvec![first.iter().enumerate().fold(missing, select).poison_if(d, index.poison)]
            }
            Self::InsertElement => {
                let new = operands[1][0];
                let index = operands[2][0];
                let is_lost = d.either(index.poison, d.not(d.any((0..first.len()).map(|at| is_at(d, index, at)))));
                let update = |(at, &old)| Lane::select(d, is_at(d, index, at), new, old).poison_if(d, is_lost);
                first.iter().enumerate().map(update).collect()
            }
            Self::Shuffle(mask) => {
                let source = |index: usize| first.get(index).or_else(|| operands[1].get(index - first.len())).copied();
                let missing = Lane::poison(d, d.width(first[0].bits));
                mask.iter().map(|index| index.and_then(|index| source(index as usize)).unwrap_or(missing)).collect()
            }
            Self::ExtractValue(member) => first[member.clone()].into(),
            Self::InsertValue(member) => {
                let mut lanes = Lanes::from_slice(first);
                lanes[member.clone()].copy_from_slice(operands[1]);
                lanes
            }
            _ => return None,
        })
    }
}

/// Applies `op` to the operands' lanes in step. A scalar beside vectors stands in every lane.
fn by_lane<D: Domain>(operands: &[&[Lane<D>]], op: impl Fn(&[Lane<D>]) -> Option<Lane<D>>) -> Option<Lanes<D>> {
    let count = operands.iter().map(|operand| operand.len()).find(|&count| count != 1).unwrap_or(1);
    let lanes_at = |index: usize| -> Option<SmallVec<[Lane<D>; 4]>> {
        operands.iter().map(|operand| operand.get(if operand.len() == 1 { 0 } else { index }).copied()).collect()
    };
    (0..count).map(|index| op(&lanes_at(index)?)).collect()
}

fn is_at<D: Domain>(d: &D, index: Lane<D>, position: usize) -> D::Bool {
    let fits = usize::BITS - position.leading_zeros() <= d.width(index.bits);
    d.both(d.truth(fits), d.eq(index.bits, d.like(index.bits, position as u128)))
}

/// Cuts the bits of `lanes` into lanes of another width, as a store followed by a load would. A new
/// lane is poison if any of its bits comes from poison.
pub fn regroup<D: Domain>(d: &D, lanes: &[Lane<D>], width: u32, big_endian: bool) -> Lanes<D> {
    let old = u64::from(d.width(lanes[0].bits));
    let new = u64::from(width);
    let count = lanes.len() as u64 * old / new;
    // Lanes by the significance of their bits, lowest first.
    let ranked = |rank: u64| lanes[if big_endian { lanes.len() - 1 - rank as usize } else { rank as usize }];
    let build = |index: u64| {
        let start = new * if big_endian { count - 1 - index } else { index };
        let parts = (start / old..(start + new).div_ceil(old)).map(|rank| {
            let low = start.max(rank * old);
            let high = (start + new).min((rank + 1) * old);
            Lane { bits: d.extract(ranked(rank).bits, (low - rank * old) as u32, (high - low) as u32), ..ranked(rank) }
        });
        parts
            .reduce(|low, high| Lane { bits: d.concat(high.bits, low.bits), poison: d.either(low.poison, high.poison) })
    };
    (0..count).filter_map(build).collect()
}

fn shuffle_mask(cx: &Context, mask: Const) -> Option<Box<[Option<u32>]>> {
    let lane = |index| match cx.constant(cx.const_member(mask, index)?).kind {
        ConstKind::Int(lane) => Some(u32::try_from(lane).ok()),
        ConstKind::Undef | ConstKind::Poison => Some(None),
        _ => None,
    };
    (0..Shape::of(cx, cx.constant(mask).ty)?.lane_count() as u64).map(lane).collect()
}

/// The lanes of the member that `path` leads to.
fn member_lanes(cx: &Context, mut ty: Type, path: &[u32]) -> Option<Range<usize>> {
    let lane_count = |ty| Some(Shape::of(cx, ty)?.lane_count());
    let mut start = 0;
    for &index in path {
        let member = cx.member_type(ty, index.into())?;
        start += match ty.is_array() {
            true => index as usize * lane_count(member)?,
            false => {
                (0..index).map(|earlier| lane_count(cx.member_type(ty, earlier.into())?)).sum::<Option<usize>>()?
            }
        };
        ty = member;
    }
    Some(start..start + lane_count(ty)?)
}
