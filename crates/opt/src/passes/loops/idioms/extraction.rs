//! Takes the writes that fill or copy memory without gaps out of a loop, as one `memset` or `memcpy` before it.
//!
//! The loop may count down, may do other work, and may write each element in several pieces. A piece may be a transfer
//! itself, so a nest goes one layer at a time.

use phinery_analysis::{Base, Loop, Loops, Transfer};
use phinery_ir::{Align, Block, Body, Context, Inst, Intrinsic, Opcode, Type, Value};
use phinery_scev::{Builder, Evolution, Expr, Exprs};
use smallvec::SmallVec;

use super::{element_size, only_byte};
use crate::owners::debug::StaleMemory;
use crate::owners::library;
use crate::owners::loops::LoopShape;
use crate::owners::memory::{Location, Memory, RemovalPermit};
use crate::passes::loops::expansion::{MAX_COST, Site, Start};
use crate::tools::{edits, param_align};
use crate::unit::{Level, Topic, Unit};

/// A loop with more instructions is not looked at, since each write is compared with each access.
const MAX_SIZE: usize = 100;
/// Nor is an address or an exit test that is more operations away from the counters.
const MAX_DEPTH: u32 = 6;

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Constant(u128),
    /// An invariant `i8`.
    Byte(Value),
    CopiedFrom(Value, Align),
}

/// A write that could be a part of a transfer.
#[derive(Clone, Copy)]
struct Piece {
    write: Inst,
    dest: Value,
    align: Align,
    contents: Contents,
}

/// How a piece moves.
#[derive(Clone, Copy)]
struct Track {
    piece: Piece,
    first: Expr,
    step: Expr,
    size: Expr,
    /// How far its source lies past it, in every iteration.
    source_distance: Option<Expr>,
}

struct Plan {
    preheader: Block,
    lowest: Piece,
    dest: Start,
    source: Option<Start>,
    len: Expr,
    going: SmallVec<[RemovalPermit; 4]>,
}

pub(crate) fn extract_fills(unit: &mut Unit<'_>) -> bool {
    if unit.goal() >= Level::Os || unit.is_reentrant || !unit.has_cycle() {
        return false;
    }
    let is_worth_a_look = |block: &Block| !pieces(unit, *block).is_empty();
    let blocks: Vec<Block> = unit.body.blocks().iter().copied().filter(is_worth_a_look).collect();
    !blocks.is_empty() && extract(unit, &blocks)
}

fn extract(unit: &mut Unit<'_>, blocks: &[Block]) -> bool {
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let forest = loops.snapshot(unit.body);
    let ids: Vec<Loop> = blocks.iter().filter_map(|&block| forest.innermost(block)).collect();
    let mut evolution = Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops);
    let mut plans = Vec::new();
    for id in ids {
        let Some(shape) = LoopShape::of(unit.body, &loops, id).filter(|shape| shape.blocks.len() == 1) else {
            continue;
        };
        let Some(count) = evolution.count_by_exits(id).exact else { continue };
        Planner { unit, memory: unit.memory(), evolution: &mut evolution, shape: &shape, count }.plan(&mut plans);
    }
    let exprs = evolution.into_exprs();
    plans.iter().for_each(|plan| plan.emit(unit, &loops, &exprs));
    let mut stale = StaleMemory::default();
    for plan in &plans {
        stale.note(unit.body, Base::under(unit.cx(), unit.body, plan.lowest.dest), plan.lowest.write, None);
    }
    stale.apply(unit.cx(), unit.body);
    plans.iter().flat_map(|plan| &plan.going).for_each(|&permit| edits::remove_write(unit.body, permit));
    unit.body.tidy();
    unit.has_new_transfers |= !plans.is_empty();
    !plans.is_empty()
}

/// The pieces in a block that is a loop by itself.
fn pieces(unit: &Unit<'_>, block: Block) -> SmallVec<[Piece; 4]> {
    let body = &*unit.body;
    let end = &body[body.terminator(block)];
    let is_loop = end.op == Opcode::Branch && body.succs(block).contains(&block);
    if !is_loop || body.insts(block).len() > MAX_SIZE || !may_count(body, block, end.first(), MAX_DEPTH) {
        return SmallVec::new();
    }
    let mut pieces: SmallVec<[Piece; 4]> =
        body.insts(block).iter().filter_map(|&inst| Piece::of(unit.cx(), body, block, inst)).collect();
    pieces.retain(|piece| {
        let source = if let Contents::CopiedFrom(source, _) = piece.contents { Some(source) } else { None };
        source.into_iter().chain([piece.dest]).all(|pointer| may_count(body, block, pointer, MAX_DEPTH))
    });
    if !pieces.is_empty() {
        // Counting is dear, and can tell accesses apart only within one object.
        let memory = unit.memory();
        let object = |access: Inst| Base::under(unit.cx(), body, body[access].address());
        pieces.retain(|piece| {
            memory.may_write_at_once(body, block, &[piece.write], |a, b| object(a) == object(b)).is_ok()
        });
    }
    pieces
}

/// Does the value look as if it only followed the counters of the loop that `block` is? This is a quick way to say no.
fn may_count(body: &Body, block: Block, value: Value, depth: u32) -> bool {
    let varies = |&value: &Value| body.home(value) == Some(block);
    let row = &body[value];
    let operands = body.operands_of(row);
    match row.op {
        _ if !varies(&value) => true,
        Opcode::Phi => operands.iter().filter(|input| varies(input)).all(|&next| {
            let terms = body.operands_of(&body[next]);
            matches!(body.op(next), Opcode::Add | Opcode::Sub | Opcode::Gep) && !terms[1..].iter().any(varies)
        }),
        Opcode::Select | Opcode::LShr | Opcode::UDiv | Opcode::URem => false,
        op => op.is_pure() && depth > 0 && operands.iter().all(|&operand| may_count(body, block, operand, depth - 1)),
    }
}

impl Piece {
    fn of(cx: &Context, body: &Body, block: Block, write: Inst) -> Option<Self> {
        let varies = |value: Value| body.home(value) == Some(block);
        let byte = |value: Value| match body.as_int(value) {
            Some(byte) => Some(Contents::Constant(byte)),
            None => (!varies(value) && !body.is_constant(value)).then_some(Contents::Byte(value)),
        };
        if let Some(transfer) =
            Transfer::of(body, write).filter(|transfer| varies(transfer.dest) && !varies(transfer.len))
        {
            let contents = match transfer.is_fill() {
                true => byte(transfer.source)?,
                false => Contents::CopiedFrom(transfer.source, param_align(cx, body, write, 1)),
            };
            return Some(Self { write, dest: transfer.dest, align: param_align(cx, body, write, 0), contents });
        }
        let store = Some(&body[write])
            .filter(|row| row.op == Opcode::Store && row.is_plain_access() && varies(row.address()))?;
        let value = &body[store.stored_value()];
        let size = element_size(cx, value.ty)?;
        let contents = match value.op {
            Opcode::Null => Contents::Constant(0),
            Opcode::Int | Opcode::Float if let Some(byte) = only_byte(value.bits(), size) => Contents::Constant(byte),
            Opcode::Load if value.is_plain_access() && varies(store.stored_value()) => {
                Contents::CopiedFrom(value.address(), value.align())
            }
            _ if value.ty == Type::I8 => byte(store.stored_value())?,
            _ => return None,
        };
        Some(Self { write, dest: store.address(), align: store.align(), contents })
    }
}

struct Planner<'p, 'e, 'f> {
    unit: &'p Unit<'p>,
    memory: Memory<'p>,
    evolution: &'p mut Evolution<'e, 'f>,
    shape: &'p LoopShape,
    /// How often the back edge is taken.
    count: Expr,
}

impl Planner<'_, '_, '_> {
    fn plan(mut self, plans: &mut Vec<Plan>) {
        let mut tracks: Vec<Track> =
            pieces(self.unit, self.shape.header()).into_iter().filter_map(|piece| self.track(piece)).collect();
        while let Some(&seed) = tracks.first() {
            let run = self.run_around(seed, &tracks);
            tracks.retain(|track| run.iter().all(|member| member.piece.write != track.piece.write));
            plans.extend(self.plan_run(&run));
        }
    }

    fn track(&mut self, piece: Piece) -> Option<Track> {
        let body = &*self.unit.body;
        let header = self.shape.header();
        let evolution = &mut *self.evolution;
        let address = evolution.of_in(piece.dest, header)?;
        let width = Some(evolution.exprs.width(address)).filter(|&width| width >= evolution.exprs.width(self.count))?;
        let dest = evolution.exprs.as_recurrence(address, self.shape.id)?;
        let size = match Transfer::of(body, piece.write) {
            Some(transfer) => {
                evolution.of_in(transfer.len, header).filter(|&len| evolution.exprs.width(len) == width)?
            }
            None => evolution
                .exprs
                .constant(width, self.unit.cx().store_size(body.ty(body[piece.write].stored_value()))?.into()),
        };
        let mut source_distance = None;
        if let Contents::CopiedFrom(source, _) = piece.contents {
            let source = evolution.of_in(source, header).filter(|&source| evolution.exprs.width(source) == width)?;
            let source =
                evolution.exprs.as_recurrence(source, self.shape.id).filter(|source| source.step == dest.step)?;
            source_distance = Some(evolution.exprs.sub(source.start, dest.start));
        }
        Some(Track { piece, first: dest.start, step: dest.step, size, source_distance })
    }

    /// `seed` and the pieces like it that adjoin it or each other, from the lowest up.
    fn run_around(&mut self, seed: Track, tracks: &[Track]) -> Vec<Track> {
        let exprs = &mut self.evolution.exprs;
        let is_alike = |track: &&Track| {
            let has_same_contents = seed.source_distance.is_some() || track.piece.contents == seed.piece.contents;
            track.step == seed.step && track.source_distance == seed.source_distance && has_same_contents
        };
        let mut rest: Vec<Track> = tracks[1..].iter().filter(is_alike).copied().collect();
        let mut run = vec![seed];
        let mut adjoins = |low: &Track, high: &Track| exprs.sub(high.first, low.first) == low.size;
        while let Some(next) = rest.iter().position(|track| adjoins(&run[run.len() - 1], track)) {
            run.push(rest.remove(next));
        }
        while let Some(previous) = rest.iter().position(|track| adjoins(track, &run[0])) {
            run.insert(0, rest.remove(previous));
        }
        run
    }

    fn plan_run(&mut self, run: &[Track]) -> Option<Plan> {
        let Self { unit, shape, .. } = *self;
        let body = &*unit.body;
        let evolution = &mut *self.evolution;
        let exprs = &mut evolution.exprs;
        let lowest = run[0];
        let stride = run[1..].iter().fold(lowest.size, |sum, track| exprs.add(sum, track.size));
        let count = exprs.resize(self.count, exprs.width(stride));
        let travelled = exprs.mul(stride, count);
        let len = exprs.add(travelled, stride);
        let start = match exprs.plain(lowest.step) {
            step if step == exprs.plain(stride) => lowest.first,
            step if step == exprs.negate(stride) => exprs.sub(lowest.first, travelled),
            _ => return None,
        };
        exprs.cost(len).filter(|&cost| cost <= MAX_COST)?;
        let dest = Start::of(evolution, shape, lowest.piece.dest, start)?;
        let mut source = None;
        let mut pointer_types = [body.ty(lowest.piece.dest); 2];
        if let (Contents::CopiedFrom(pointer, _), Some(distance)) = (lowest.piece.contents, lowest.source_distance) {
            let source_start = evolution.exprs.add(start, distance);
            source = Some(Start::of(evolution, shape, pointer, source_start)?);
            pointer_types[1] = body.ty(pointer);
        }

        let writes: SmallVec<[Inst; 4]> = run.iter().map(|track| track.piece.write).collect();
        let mut are_apart = |a: Inst, b: Inst| {
            let mut swept = |access: Inst| {
                let Location { pointer, ty, .. } = Location::of(body, access);
                let size = unit.cx().store_size(ty)?;
                let address = evolution.of_in(pointer, shape.header())?;
                let (range, condition) = evolution.swept(address, size, shape.id, self.count)?;
                (body.ty(pointer) == Type::PTR && evolution.exprs.is_true(condition)).then_some(range)
            };
            let Some((first, second)) = swept(a).zip(swept(b)) else { return false };
            let test = evolution.are_apart(first, second);
            evolution.exprs.is_true(test)
        };
        let answer = library::may_add_transfer(unit.program.module, unit.target, unit.id, unit.attrs, pointer_types)
            .and_then(|()| self.memory.may_write_at_once(body, shape.header(), &writes, &mut are_apart));
        let going = unit.remarks.heed(Topic::Loop, lowest.piece.write, answer)?;
        Some(Plan { preheader: shape.preheader, lowest: lowest.piece, dest, source, len, going })
    }
}

impl Plan {
    fn emit(&self, unit: &mut Unit<'_>, loops: &Loops, exprs: &Exprs<'_>) {
        let mut site = Site { unit, loops, block: self.preheader };
        let [len] = site.expand(exprs, [self.len]);
        let dest = (self.dest.expand(&mut site, exprs), self.lowest.align);
        let (intrinsic, source) = match self.lowest.contents {
            Contents::Constant(byte) => (Intrinsic::Memset, (site.constant(Type::I8, byte), Align::ONE)),
            Contents::Byte(byte) => (Intrinsic::Memset, (byte, Align::ONE)),
            Contents::CopiedFrom(_, align) => {
                (Intrinsic::Memcpy, (self.source.expect("a copy has a source").expand(&mut site, exprs), align))
            }
        };
        let unit = &mut *site.unit;
        let call = unit.scratch.intrinsics.transfer(unit.program.module, unit.body, intrinsic, dest, source, len);
        site.emit(call);
    }
}
