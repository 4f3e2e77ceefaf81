//! Chooses where to cut each slot.
//!
//! A slot is cut wherever an access starts or ends, but not inside a pointer, a float or a vector, which would only
//! have to be put together again. A copy between two slots passes these choices on, so that it becomes one
//! assignment for each piece.

use phinery_analysis::{Target, Transfer};
use phinery_ir::{Body, Context, Type};
use smallvec::SmallVec;

use super::scan::{Kind, Slots, Touch, Usage};
use crate::owners::values::{can_reinterpret, holds_any_bits};

const MAX_CUTS: usize = 256;
/// The most scalars in an aggregate that is loaded or stored.
const MAX_LEAVES: usize = 32;
/// How often the copies are gone through, there and back, to pass cuts on.
const MAX_SWEEPS: usize = 4;
/// Bytes that are only ever copied become a number if there are at most this many.
const MAX_COPIED_NUMBER: u32 = 8;
/// A value of at most this many bytes can be taken apart and put together.
const MAX_DIVISIBLE: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        Some(Self { start: self.start.max(other.start), end: self.end.min(other.end) })
            .filter(|both| both.start < both.end)
    }
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub span: Span,
    /// `None` if it stays in memory.
    pub ty: Option<Type>,
    pub is_written: bool,
}

/// A scalar or a vector within an aggregate.
pub struct Leaf {
    pub path: SmallVec<[u32; 4]>,
    pub span: Span,
    pub ty: Type,
}

/// The leaves of a `ty` that starts at `start`, unless there are too many.
pub fn leaves(cx: &Context, ty: Type, start: u32) -> Option<SmallVec<[Leaf; 2]>> {
    let mut found = SmallVec::new();
    let mut visited = 0;
    let mut pending: SmallVec<[_; 4]> = smallvec::smallvec![(SmallVec::new(), start, ty)];
    while let Some((path, start, ty)) = pending.pop() {
        if !ty.is_aggregate() {
            found.push(Leaf { path, span: Span { start, end: start + cx.store_size(ty)? as u32 }, ty });
            continue;
        }
        let count = cx.member_count(ty)?;
        visited = count.checked_add(visited).filter(|&visited| visited <= MAX_LEAVES as u64)?;
        for index in (0..count).rev() {
            let member = cx.member_type(ty, index)?;
            let offset = if ty.is_struct() { cx.field_offset(ty, index)? } else { index * cx.alloc_size(member)? };
            pending.push((path.iter().copied().chain([index as u32]).collect(), start + offset as u32, member));
        }
    }
    Some(found)
}

#[derive(Default, Clone)]
struct Outline {
    /// Sorted.
    cuts: Vec<u32>,
    /// The values that are not to be cut.
    solids: Vec<(Span, Type)>,
}

impl Outline {
    fn cut(&mut self, at: u32) -> bool {
        self.cuts.len() <= MAX_CUTS
            && self.cuts.binary_search(&at).map_err(|position| self.cuts.insert(position, at)).is_err()
    }

    fn keep_whole(&mut self, span: Span, ty: Type) -> bool {
        let is_new = self.solids.len() <= MAX_CUTS
            && self.solids.iter().all(|solid| solid.0 != span || !solid.1.is_pointer() && ty.is_pointer());
        if is_new {
            self.solids.retain(|solid| solid.0 != span);
            self.solids.push((span, ty));
        }
        is_new
    }
}

fn span_of(touch: &Touch) -> Span {
    Span { start: touch.place.offset, end: touch.place.offset + touch.size }
}

fn is_read(kind: Kind) -> bool {
    matches!(kind, Kind::Load(_) | Kind::CopyOut)
}

fn is_divisible(cx: &Context, ty: Type, size: u32) -> bool {
    (1..=MAX_DIVISIBLE).contains(&size)
        && can_reinterpret(cx, ty, Type::int(8 * size))
        && cx.size_in_bits(ty) == Some(8 * u64::from(size))
}

/// The pieces of each slot, in order. A slot that is not to be split has none.
pub fn plan(cx: &Context, target: &Target, body: &Body, slots: &Slots) -> Vec<Vec<Piece>> {
    let mixed = || slots.by_slot().filter(|&(slot, _)| slots.slots[slot].usage == Usage::Mixed);
    let mut outlines: Vec<Option<Outline>> = vec![None; slots.slots.len()];
    let mut copies = Vec::new();
    for (slot, touches) in mixed() {
        outlines[slot] = outline(cx, touches);
        for touch in touches.iter().filter(|touch| touch.kind == Kind::CopyIn) {
            let source = Transfer::of(body, touch.inst).and_then(|copy| slots.place(copy.source));
            copies.extend(source.map(|source| (source, touch.place, touch.size)));
        }
    }
    for _ in 0..MAX_SWEEPS {
        let mut changed = false;
        for (from, to, size) in
            copies.iter().copied().chain(copies.iter().rev().map(|&(from, to, size)| (to, from, size)))
        {
            let Ok([Some(source), Some(dest)]) = outlines.get_disjoint_mut([from.slot as usize, to.slot as usize])
            else {
                continue;
            };
            let moved =
                |at: u32| (from.offset..=from.offset + size).contains(&at).then(|| at - from.offset + to.offset);
            changed |= source.cuts.iter().filter_map(|&cut| moved(cut)).fold(false, |any, cut| dest.cut(cut) | any);
            for &(span, ty) in source.solids.iter().filter(|(span, ty)| is_divisible(cx, *ty, span.len())) {
                changed |= moved(span.start)
                    .zip(moved(span.end))
                    .is_some_and(|(start, end)| dest.keep_whole(Span { start, end }, ty));
            }
        }
        if !changed {
            break;
        }
    }
    let mut plans = vec![Vec::new(); slots.slots.len()];
    for (slot, touches) in mixed() {
        plans[slot] =
            outlines[slot].take().and_then(|outline| pieces(cx, target, outline, touches)).unwrap_or_default();
    }
    plans
}

fn outline(cx: &Context, touches: &[Touch]) -> Option<Outline> {
    let mut outline = Outline::default();
    for touch in touches.iter().filter(|touch| touch.size > 0) {
        let (Kind::Load(ty) | Kind::Store(ty)) = touch.kind else {
            outline.cut(span_of(touch).start);
            outline.cut(span_of(touch).end);
            continue;
        };
        for Leaf { span, ty, .. } in leaves(cx, ty, touch.place.offset)? {
            outline.cut(span.start);
            outline.cut(span.end);
            if !ty.is_int() || !is_divisible(cx, ty, span.len()) {
                outline.keep_whole(span, ty);
            }
        }
    }
    Some(outline)
}

fn pieces(
    cx: &Context,
    target: &Target,
    Outline { mut cuts, solids }: Outline,
    touches: &[Touch],
) -> Option<Vec<Piece>> {
    if cuts.len() > MAX_CUTS || solids.len() > MAX_CUTS {
        return None;
    }
    cuts.retain(|&cut| solids.iter().all(|(solid, _)| cut <= solid.start || solid.end <= cut));
    let piece = |ends: &[u32]| {
        let span = Span { start: ends[0], end: ends[1] };
        let exact = solids.iter().find(|solid| solid.0 == span).map(|solid| solid.1);
        Piece {
            span,
            ty: exact.or((span.len() <= MAX_COPIED_NUMBER).then(|| Type::int(8 * span.len()))),
            is_written: false,
        }
    };
    let mut pieces: Vec<Piece> = cuts.windows(2).map(piece).collect();
    for touch in touches.iter().filter(|touch| touch.size > 0) {
        let accessed: SmallVec<[(Span, Option<Type>); 2]> = match touch.kind {
            Kind::Load(ty) | Kind::Store(ty) => {
                leaves(cx, ty, touch.place.offset)?.iter().map(|leaf| (leaf.span, Some(leaf.ty))).collect()
            }
            _ => smallvec::smallvec![(span_of(touch), None)],
        };
        for (span, ty) in accessed {
            let first = pieces.partition_point(|piece| piece.span.end <= span.start);
            for piece in pieces[first..].iter_mut().take_while(|piece| piece.span.start < span.end) {
                piece.is_written |= !is_read(touch.kind);
                if ty.is_some() && piece.ty.is_none() {
                    // A piece that is too long to be a number gets one of another size, which `divides` refuses.
                    piece.ty = Some(Type::int(8 * piece.span.len().min(2 * MAX_DIVISIBLE)));
                }
                let is_exact = ty.is_some() && ty == piece.ty && span == piece.span;
                let divides = |ty: Option<Type>, span: Span| ty.is_none_or(|ty| is_divisible(cx, ty, span.len()));
                let changes_space = ty.zip(piece.ty).is_some_and(|(a, b)| a.is_pointer() && b.is_pointer() && a != b);
                if is_exact {
                    continue;
                }
                if !divides(ty, span) || !divides(piece.ty, piece.span) || changes_space {
                    return None;
                }
                // A union's other members, and what is copied in, need not be numbers of the piece's format.
                if piece.ty.is_some_and(|ty| !holds_any_bits(cx, target, ty)) && !is_read(touch.kind) {
                    piece.ty = Some(Type::int(8 * piece.span.len()));
                }
            }
        }
    }
    // One piece in memory is the slot as it was.
    (pieces.len() > 1 || pieces.iter().all(|piece| piece.ty.is_some() || !piece.is_written)).then_some(pieces)
}
