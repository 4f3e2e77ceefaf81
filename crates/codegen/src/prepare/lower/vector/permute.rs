//! Permutes the bytes of two registers of 128 bits, or of both halves of two registers of 256 bits alike.
//!
//! Each instruction that may do it is tried by what it would make of the bytes' numbers. If none does, the job is split.

use phinery_x86::{self as x86, Features, Size};

use super::super::{Kind, Lowering, Operation};
use super::Lane;
use crate::low::{Ty, Value};

/// For each byte of the result, a byte of the first source, 16 more than one of the second, `ANY` or `ZERO`.
pub type Bytes = [i8; 16];
pub const ANY: i8 = -1;
pub const ZERO: i8 = -2;

fn is_done_by(bytes: &Bytes, instruction: impl Fn(i8) -> i8) -> bool {
    bytes.iter().zip(0..).all(|(&wanted, index)| wanted == ANY || wanted == instruction(index))
}

/// The same permutation in `N` larger units, if it moves those whole and clears none.
fn in_units<const N: usize>(bytes: &Bytes) -> Option<[i8; N]> {
    let size = 16 / N as i8;
    let units: [i8; N] = std::array::from_fn(|unit| {
        bytes[unit * size as usize..][..size as usize].iter().find(|&&byte| byte >= 0).map_or(ANY, |byte| byte / size)
    });
    (!bytes.contains(&ZERO) && is_done_by(bytes, |index| units[(index / size) as usize] * size + index % size))
        .then_some(units)
}

fn of_units<const N: usize>(units: [i8; N]) -> Bytes {
    let size = 16 / N;
    std::array::from_fn(|index| {
        if units[index / size] < 0 { ANY } else { units[index / size] * size as i8 + (index % size) as i8 }
    })
}

/// The immediate that picks these four units, each from among four. One that may be anything stays where it is.
fn selector(units: &[i8]) -> i64 {
    units
        .iter()
        .zip(0..)
        .fold(0, |bits, (&unit, index)| bits | if unit < 0 { index } else { i64::from(unit % 4) } << (2 * index))
}

fn zipped(unit: i8, is_high: bool) -> impl Fn(i8) -> i8 {
    move |index| index / unit % 2 * 16 + index / unit / 2 * unit + index % unit + if is_high { 8 } else { 0 }
}

impl Lowering<'_> {
    pub fn permute(&mut self, [first, second]: [Value; 2], bytes: &Bytes, size: Size) -> Value {
        let uses_first = bytes.iter().any(|byte| (0..16).contains(byte));
        let uses_second = bytes.iter().any(|&byte| byte >= 16);
        if first == second || !uses_first || !uses_second {
            return self.permute_one(
                if uses_first { first } else { second },
                &bytes.map(|byte| if byte >= 16 { byte - 16 } else { byte }),
                size,
            );
        }
        let exchanged = bytes.map(|byte| if byte < 0 { byte } else { byte ^ 16 });
        let single = self
            .by_one_instruction([first, second], bytes, size)
            .or_else(|| self.by_one_instruction([second, first], &exchanged, size));
        single.unwrap_or_else(|| self.permute_and_merge([first, second], bytes, size))
    }

    fn by_one_instruction(&mut self, sources: [Value; 2], bytes: &Bytes, size: Size) -> Option<Value> {
        for lane in [Lane::I64, Lane::I32, Lane::I16, Lane::I8] {
            for (zip, is_high) in [(Operation::ZipLow, false), (Operation::ZipHigh, true)] {
                if is_done_by(bytes, zipped(lane.bytes() as i8, is_high)) {
                    return Some(self.op(zip, Kind::Lanes(lane, size), &sources));
                }
            }
        }
        let is_blend = bytes.iter().zip(0..).all(|(&byte, index)| byte == ANY || byte % 16 == index && byte >= 0);
        let from_second =
            |units: &[i8]| units.iter().rev().fold(0, |bits, &unit| bits << 1 | i64::from(unit >= units.len() as i8));
        if let Some(dwords) = in_units::<4>(bytes) {
            if is_blend && self.low.has(Features::SSE4_1) {
                return Some(self.exact(x86::Op::Blendps, size, &sources, from_second(&dwords) * 0x11));
            }
            if dwords[..2].iter().all(|&dword| dword < 4) && dwords[2..].iter().all(|&dword| !(0..4).contains(&dword)) {
                return Some(self.exact(x86::Op::Shufps, size, &sources, selector(&dwords)));
            }
            if size == Size::Xmm && is_done_by(bytes, |index| if index < 4 { 16 + index } else { index }) {
                return Some(self.exact(x86::Op::MovssMerge, size, &sources, 0));
            }
        }
        if let Some(words) = in_units::<8>(bytes).filter(|_| is_blend && self.low.has(Features::SSE4_1)) {
            return Some(self.exact(x86::Op::Pblendw, size, &sources, from_second(&words)));
        }
        let shift =
            (1..16).find(|&shift| is_done_by(bytes, |index| index + shift)).filter(|_| self.has_byte_shuffles())?;
        Some(self.exact(x86::Op::Palignr, size, &[sources[1], sources[0]], shift.into()))
    }

    fn permute_and_merge(&mut self, sources: [Value; 2], bytes: &Bytes, size: Size) -> Value {
        if let Some(dwords) = in_units::<4>(bytes) {
            return self.by_two_shuffles(sources, dwords, size);
        }
        // Each source's bytes go to their places, with zeros between.
        let parts = [0, 1].map(|side| {
            let own = bytes.map(|byte| {
                if byte >= 0 && byte / 16 == side {
                    byte % 16
                } else if byte == ANY {
                    ANY
                } else {
                    ZERO
                }
            });
            self.permute_one(sources[side as usize], &own, size)
        });
        self.op(Operation::Or, Kind::Lanes(Lane::I8, size), &parts)
    }

    /// `shufps` takes two units of its first operand and two of its second.
    fn by_two_shuffles(&mut self, sources: [Value; 2], dwords: [i8; 4], size: Size) -> Value {
        let of_side =
            |side: i8| -> Vec<i8> { dwords.iter().copied().filter(|&dword| dword >= 0 && dword / 4 == side).collect() };
        let sides = [of_side(0), of_side(1)];
        if sides.iter().all(|side| side.len() <= 2) {
            let gathered = [sides[0][0], sides[0][sides[0].len() - 1], sides[1][0], sides[1][sides[1].len() - 1]];
            let both = self.exact(x86::Op::Shufps, size, &sources, selector(&gathered));
            let order =
                dwords.map(|dword| gathered.iter().position(|&each| each == dword).map_or(ANY, |place| place as i8));
            return self.permute_one(both, &of_units(order), size);
        }
        // One unit is from the other source. It first joins its neighbour.
        let minority = usize::from(sides[1].len() == 1);
        let majority = sources[1 - minority];
        let place = dwords.iter().position(|&dword| dword == sides[minority][0]).unwrap_or(0);
        let pair = self.exact(
            x86::Op::Shufps,
            size,
            &[sources[minority], majority],
            selector(&[dwords[place], ANY, dwords[place ^ 1], ANY]),
        );
        let mut order = dwords;
        order[place] = 0;
        order[place ^ 1] = 2;
        self.exact(
            x86::Op::Shufps,
            size,
            &if place < 2 { [pair, majority] } else { [majority, pair] },
            selector(&order),
        )
    }

    fn permute_one(&mut self, source: Value, bytes: &Bytes, size: Size) -> Value {
        if is_done_by(bytes, |index| index) {
            return source;
        }
        if let Some(dwords) = in_units::<4>(bytes) {
            return self.exact(x86::Op::Pshufd, size, &[source], selector(&dwords));
        }
        if let Some(shifted) = self.by_shift(source, bytes, size) {
            return shifted;
        }
        let in_place = bytes.iter().zip(0..).all(|(&byte, index)| byte < 0 || byte == index);
        if in_place {
            return self.keep(source, &bytes.map(|byte| byte != ZERO), size);
        }
        let zero = self.low.zero(Ty::of_size(size));
        for (other, stands_for) in [(source, None), (zero, Some(ZERO))] {
            for lane in [Lane::I32, Lane::I16, Lane::I8] {
                for (zip, is_high) in [(Operation::ZipLow, false), (Operation::ZipHigh, true)] {
                    let picked = zipped(lane.bytes() as i8, is_high);
                    if is_done_by(bytes, |index| {
                        stands_for.filter(|_| picked(index) >= 16).unwrap_or(picked(index) % 16)
                    }) {
                        return self.op(zip, Kind::Lanes(lane, size), &[source, other]);
                    }
                }
            }
        }
        if self.has_byte_shuffles() {
            let control: Vec<u8> = bytes
                .iter()
                .cycle()
                .take(size.bytes().into())
                .map(|&byte| if byte < 0 { 0x80 } else { byte as u8 })
                .collect();
            let control = self.low.bytes(Ty::of_size(size), &control);
            return self.exact(x86::Op::Pshufb, size, &[source, control], 0);
        }
        if bytes.contains(&ZERO) {
            let moved = self.permute_one(source, &bytes.map(|byte| byte.max(ANY)), size);
            return self.keep(moved, &bytes.map(|byte| byte != ZERO), size);
        }
        match in_units::<8>(bytes) {
            Some(words) => self.permute_words(source, words),
            None => self.permute_bytes_as_words(source, bytes),
        }
    }

    /// The register with the other bytes cleared.
    fn keep(&mut self, source: Value, kept: &[bool; 16], size: Size) -> Value {
        let mask: Vec<u8> =
            kept.iter().cycle().take(size.bytes().into()).map(|&is_kept| if is_kept { 0xff } else { 0 }).collect();
        let mask = self.low.bytes(Ty::of_size(size), &mask);
        self.op(Operation::And, Kind::Lanes(Lane::I8, size), &[source, mask])
    }

    fn by_shift(&mut self, source: Value, bytes: &Bytes, size: Size) -> Option<Value> {
        use x86::Op::*;
        let distance = bytes.iter().zip(0..).find(|(byte, _)| **byte >= 0).map(|(&byte, index)| byte - index)?;
        let shifts = [(2, PsrlwI, PsllwI), (4, PsrldI, PslldI), (8, PsrlqI, PsllqI), (16, Psrldq, Pslldq)];
        let within = |unit: i8| {
            move |index: i8| if (0..unit).contains(&(index % unit + distance)) { index + distance } else { ZERO }
        };
        let (unit, down, up) = shifts.into_iter().find(|&(unit, ..)| is_done_by(bytes, within(unit)))?;
        Some(self.exact(
            if distance > 0 { down } else { up },
            size,
            &[source],
            i64::from(distance.abs()) * if unit == 16 { 1 } else { 8 },
        ))
    }

    /// Without `pshufb`, words move freely only within each 64 bits, and pairs of them anywhere.
    fn permute_words(&mut self, source: Value, words: [i8; 8]) -> Value {
        let mut pairs = [ANY; 4];
        let mut within = [ANY; 8];
        let mut strays = Vec::new();
        for (index, &word) in words.iter().enumerate().filter(|(_, word)| **word >= 0) {
            let half = &mut pairs[index / 4 * 2..][..2];
            let own = (word / 2 % 2) as usize;
            let slot = half
                .iter()
                .position(|&pair| pair == word / 2)
                .or([own, 1 - own].into_iter().find(|&slot| half[slot] == ANY));
            match slot {
                Some(slot) => {
                    half[slot] = word / 2;
                    within[index] = 2 * slot as i8 + word % 2;
                }
                None => strays.push((index as u32, word as u32)),
            }
        }
        let mut result = self.permute_one(source, &of_units(pairs), Size::Xmm);
        for (op, half) in [(x86::Op::Pshuflw, &within[..4]), (x86::Op::Pshufhw, &within[4..])] {
            if selector(half) != selector(&[ANY; 4]) {
                result = self.exact(op, Size::Xmm, &[result], selector(half));
            }
        }
        for (index, word) in strays {
            let word = self.extract_lane(source, Lane::I16, word);
            result = self.insert_lane(result, Lane::I16, index, word);
        }
        result
    }

    /// Widens the bytes to words, permutes those, and packs them again.
    fn permute_bytes_as_words(&mut self, source: Value, bytes: &Bytes) -> Value {
        let zero = self.low.zero(Ty::V128);
        let words = [Operation::ZipLow, Operation::ZipHigh]
            .map(|zip| self.op(zip, Kind::Lanes(Lane::I8, Size::Xmm), &[source, zero]));
        let halves = [0, 8].map(|start| {
            self.permute(words, &of_units::<8>(std::array::from_fn(|index| bytes[start + index])), Size::Xmm)
        });
        self.op(Operation::PackUnsigned, Kind::Lanes(Lane::I16, Size::Xmm), &halves)
    }
}
