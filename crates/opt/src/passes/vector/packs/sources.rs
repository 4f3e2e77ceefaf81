//! Recognizes values that are already side by side somewhere: in memory, in vectors, or in the bits of a number.

use phinery_analysis::VectorUnit;
use phinery_ir::{Body, Inst, Opcode, Type, Value};
use rustc_hash::FxHashSet;

use super::elements::{Array, Element};
use super::leaves::{Leaf, Source};
use super::places::Places;
use crate::owners::control::always_continues;
use crate::owners::memory::{MAX_SPREAD, Memory};

/// One load takes in at most so many registers, and so many elements for each that is wanted.
const MAX_REGISTERS: u32 = 4;
const MAX_STRIDE: i64 = 4;
/// How far from a load its neighbours are looked for, in instructions.
const MAX_NEIGHBOURHOOD: usize = 256;

/// A leaf, with the instructions whose work it does.
pub struct Found {
    pub leaf: Leaf,
    pub covered: Vec<Inst>,
    /// The one of them after which it is made.
    pub anchor: Inst,
}

/// Loads of one block that one load can stand for, in the place of the last or else of the first.
pub fn in_memory(
    body: &Body,
    memory: &Memory<'_>,
    target: &VectorUnit,
    places: &Places<'_>,
    loads: &[Inst],
) -> Option<Found> {
    let address_of = |load: Inst| Element::of(memory.program.cx(), body, load);
    let lane = body.ty(loads[0]);
    let size = i64::from(target.lane_bits(lane)? / 8);
    let origin = address_of(loads[0]);
    let element = |&load: &Inst| {
        let distance = origin.distance_to(address_of(load)).filter(|_| body[load].is_plain_access())?;
        (distance % size == 0).then_some(distance / size)
    };
    let elements: Vec<i64> = loads.iter().map(element).collect::<Option<_>>()?;
    let (&least, &lowest) = elements.iter().zip(loads).min_by_key(|each| each.0)?;
    let most = *elements.iter().max()?;
    let count = loads.len() as i64;
    let spread = most.checked_sub(least).filter(|&spread| spread < MAX_STRIDE * count)? + 1;
    let len =
        if spread > 2 * count && spread <= 3 * count { 3 * count } else { (spread as u64).next_power_of_two() as i64 };
    if len * size * 8 > i64::from(MAX_REGISTERS * target.bits) {
        return None;
    }
    if (least..least + len).any(|element| !elements.contains(&element)) {
        memory.may_read_between().ok()?;
    }
    let span = places.span(loads.iter().copied())?;
    let last = span[span.len() - 1];
    // A load that is wider than the lanes must start and end at places that the program loads too.
    let first = if len == spread {
        least
    } else {
        let neighbours = neighbours(body, memory, places, last, lane);
        let loaded: Vec<i64> = neighbours.iter().filter_map(element).chain([least, most]).collect();
        // The fields of one record should all choose the same load, so the lowest start wins.
        let starts =
            (most + 1 - len..=least).filter(|start| loaded.contains(start) && loaded.contains(&(start + len - 1)));
        let lowest = *loaded.iter().min()?;
        starts.min_by_key(|start| (start - lowest) % len)?
    };
    let is_early = memory.may_gather_at_last(body, loads, span).is_err();
    if is_early {
        // `a[0] += x; a[1] += y` stores to the first lane before it loads the second.
        // Two such updates of integers are an instruction each on x86, which no vector beats.
        let may_pay = len == spread && (count > 2 || lane.is_float());
        let delayed = may_pay.then(|| delayed_stores(body, memory, places, span))?;
        memory.may_gather_at_first(body, loads, span, delayed).ok()?;
    }
    let anchor = if is_early { span[0] } else { last };
    // Only its own address is sure to be ready at the first load.
    let addressed = if is_early { anchor } else { lowest };
    let align = body[lowest].align().at_offset(((first - least) * size).unsigned_abs());
    let lead = (first - element(&addressed)?) * size;
    let source = Source::Memory { pointer: body[addressed].address(), lead, len: len as u32, align };
    let picks = elements.iter().map(|element| (element - first) as u32).collect();
    Some(Found { leaf: Leaf::Picked { source, picks }, covered: loads.to_vec(), anchor })
}

/// The stores before `span` that may be packed with one in it, and so be made there.
fn delayed_stores(body: &Body, memory: &Memory<'_>, places: &Places<'_>, span: &[Inst]) -> impl Iterator<Item = Inst> {
    let array_of =
        |inst: Inst| (body.op(inst) == Opcode::Store).then(|| Element::of(memory.program.cx(), body, inst).array);
    let arrays: FxHashSet<Array> = span.iter().copied().filter_map(array_of).collect();
    let earlier = body.insts(body.block_of(span[0]))[..places.position(span[0])].iter().rev().take(MAX_SPREAD);
    earlier.copied().filter(move |&inst| array_of(inst).is_some_and(|array| arrays.contains(&array)))
}

/// The loads of `lane` that run whenever `load` does, with nothing between that could free memory or bring it to life.
fn neighbours(body: &Body, memory: &Memory<'_>, places: &Places<'_>, load: Inst, lane: Type) -> Vec<Inst> {
    let (before, after) = body.insts(body.block_of(load)).split_at(places.position(load));
    let is_quiet = |&inst: &Inst| match body.op(inst) {
        Opcode::Load | Opcode::Store => body[inst].is_plain_access() && always_continues(memory.program, body, inst),
        op => op.is_pure() || body[inst].intrinsic().is_pure(),
    };
    let earlier = before.iter().rev().copied().take(MAX_NEIGHBOURHOOD).take_while(is_quiet);
    let later = after.iter().copied().take(MAX_NEIGHBOURHOOD).take_while(is_quiet);
    earlier.chain(later).filter(|&inst| body.op(inst) == Opcode::Load && body.ty(inst) == lane).collect()
}

/// Lanes of at most two vectors. `anchor` is the last of the extractions.
pub fn in_vectors(body: &Body, memory: &Memory<'_>, extractions: &[Inst], anchor: Inst) -> Option<Found> {
    let ty = body.ty(body[extractions[0]].first());
    let len = memory.program.cx().as_vector(ty).filter(|vector| !vector.scalable)?.len;
    let mut vectors = Vec::new();
    let mut picks = Vec::new();
    for &extraction in extractions {
        let row = &body[extraction];
        let lane = body.as_int(row.second()).filter(|&lane| lane < len.into() && body.ty(row.first()) == ty)?;
        if !vectors.contains(&row.first()) {
            vectors.push(row.first());
        }
        picks.push(vectors.iter().position(|&vector| vector == row.first())? as u32 * len + lane as u32);
    }
    (vectors.len() <= 2).then(|| Found {
        leaf: Leaf::Picked { source: Source::Vectors(vectors), picks },
        covered: extractions.to_vec(),
        anchor,
    })
}

/// Whole fields of one number, each cut out by a shift and a truncation. `anchor` is the last of those.
pub fn in_number(body: &Body, truncations: &[Inst], anchor: Inst) -> Option<Found> {
    let width = u128::from(body.ty(truncations[0]).int_width().filter(|&width| width >= 8)?);
    let mut covered = truncations.to_vec();
    let mut whole = None::<Value>;
    let mut picks = Vec::new();
    for &truncation in truncations {
        let mut number = body[truncation].first();
        let mut shift = 0;
        if body.op(number) == Opcode::LShr
            && let Some(amount) = body.as_int(body[number].second())
        {
            covered.extend(body.as_inst(number));
            number = body[number].first();
            shift = amount;
        }
        let bits = body.ty(number).int_width().filter(|bits| matches!(bits, 16 | 32 | 64))?;
        if *whole.get_or_insert(number) != number || shift % width != 0 || shift >= bits.into() {
            return None;
        }
        picks.push((shift / width) as u32);
    }
    Some(Found { leaf: Leaf::Picked { source: Source::Number(whole?), picks }, covered, anchor })
}
