//! The operations that move lanes, and those that see the same bits as other lanes.

use super::builder::Value;
use super::constants;
use super::types::{Format, Lane, Type};
use super::{Operation, Writer};

pub const TO_VECTOR: &[Operation] = &[
    Writer::shuffle,
    Writer::shuffle,
    Writer::shuffle,
    Writer::insertion,
    Writer::broadcast,
    Writer::vector_of_scalars,
    Writer::reinterpretation,
];
pub const TO_SCALAR: &[Operation] = &[Writer::extraction, Writer::reduction, Writer::reinterpretation];

const INDEX: Type = Type::int(32);

impl Writer {
    fn lane_index(&mut self, vector: Type) -> Value {
        let length = vector.lane_count();
        if !self.one_in(3) {
            return constants::integer(INDEX, self.rng.u32(..length));
        }
        let width = self.pick(&[8, 32, 64]);
        let number = self.value(Type::int(width));
        self.code.with_number("urem", &number, length)
    }

    fn extraction(&mut self, ty: Type) -> Value {
        let source = self.palette.vector_of(&mut self.rng, ty);
        let vector = self.value(source);
        let index = self.lane_index(source);
        self.code.define(ty, format!("extractelement {vector}, {index}"))
    }

    fn reduction(&mut self, ty: Type) -> Value {
        // The interpreter reduces no floats.
        if ty.lane.is_float() {
            return self.extraction(ty);
        }
        let name = self.pick(&["add", "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
        let source = self.palette.vector_of(&mut self.rng, ty);
        let vector = self.value(source);
        self.code.intrinsic(&format!("vector.reduce.{name}"), ty, &[&vector])
    }

    fn insertion(&mut self, ty: Type) -> Value {
        let vector = self.value_or_constant(ty);
        let lane = self.value_or_constant(ty.scalar());
        let index = self.lane_index(ty);
        self.code.insert(&vector, &lane, &index)
    }

    fn broadcast(&mut self, ty: Type) -> Value {
        let lane = self.value(ty.scalar());
        self.code.splat(&lane, ty)
    }

    fn vector_of_scalars(&mut self, ty: Type) -> Value {
        (0..ty.lane_count()).fold(Value::poison(ty), |vector, index| {
            let lane = if self.one_in(4) { self.constant(ty.scalar()) } else { self.leaf(ty.scalar()) };
            self.code.insert(&vector, &lane, &constants::integer(INDEX, index))
        })
    }

    fn shuffle(&mut self, ty: Type) -> Value {
        let source = if self.rng.bool() { ty } else { self.palette.vector_of(&mut self.rng, ty) };
        let [first, second] = self.operands(source);
        let second = if self.one_in(6) { constants::zero(source) } else { second };
        let length = ty.lane_count();
        let has_holes = self.one_in(4);
        let mask = self.mask(length, source.lane_count());
        let mask: Vec<_> = mask.into_iter().map(|lane| Some(lane).filter(|_| !has_holes || self.rng.bool())).collect();
        let shuffled = self.code.shuffle(&first, &second, &mask);
        if !has_holes {
            return shuffled;
        }
        // A second shuffle replaces the lanes that are poison.
        let filling = self.leaf(ty);
        let blend: Vec<_> =
            (0..).zip(mask).map(|(index, lane)| Some(if lane.is_some() { index } else { length + index })).collect();
        self.code.shuffle(&shuffled, &filling, &blend)
    }

    /// Picks `length` lanes out of two vectors, mostly in a pattern for which there is an instruction.
    fn mask(&mut self, length: u32, source_length: u32) -> Vec<u32> {
        let choices = 2 * source_length;
        let start = self.rng.u32(..choices);
        let parity = self.rng.u32(..2);
        let group = self.pick(&[2, 4, 8]);
        let random: Vec<u32> = (0..length).map(|_| self.rng.u32(..choices)).collect();
        let random = |index: u32| random[index as usize];

        let slide = |index| start + index;
        let stride = |index| parity + group * index;
        let interleave = |index| index / 2 + index % 2 * source_length + parity * (source_length / 2);
        let blend = |index| index + random(index) % 2 * source_length;
        let whole_groups = |index| random(index / group) * group + index % group;
        let reversed_groups = |index| index ^ (group - 1);
        let alike_in_groups = |index| index / group * group + random(index % group) % group;
        let pattern = self.pick::<&dyn Fn(u32) -> u32>(&[
            &random,
            &slide,
            &stride,
            &interleave,
            &blend,
            &whole_groups,
            &reversed_groups,
            &alike_in_groups,
        ]);
        (0..length).map(|index| pattern(index) % choices).collect()
    }

    /// A `bitcast`, from any type of the same size.
    pub(super) fn reinterpretation(&mut self, ty: Type) -> Value {
        const MAX_LENGTH: u32 = 32;
        const MAX_WIDTH: u32 = 192;
        let bits = ty.bits();
        let integers = [1, 8, 16, 32, 64, bits].map(Lane::Int);
        let floats = [Format::Half, Format::Single, Format::Double, Format::Quad].map(Lane::Float);
        let sources: Vec<Type> = (integers.into_iter().chain(floats))
            .filter(|lane| bits.is_multiple_of(lane.width()) && lane.width() <= MAX_WIDTH)
            .map(|lane| Type { lane, length: Some(bits / lane.width()).filter(|&length| length > 1) })
            .filter(|&source| source != ty && source.lane_count() <= MAX_LENGTH && source.fits())
            .collect();
        // Not all bits are a number to the x87.
        let Some(source) = self.rng.choice(sources).filter(|_| ty.lane != Lane::Float(Format::X87)) else {
            return self.leaf(ty);
        };
        let value = self.value(source);
        let settled = self.code.settle_nan(&value);
        self.code.cast("bitcast", &settled, ty)
    }
}
