//! Where each load and store of a loop goes from one iteration to the next, and so how a vector of them is made.

use phinery_analysis::VectorUnit;
use phinery_ir::{Align, Body, Inst, Opcode, Type, Value};
use phinery_scev::{Evolution, Expr};

use super::candidate::Candidate;
use super::exits::Exits;
use super::paths::{Paths, Runs};
use super::reason::{Reason, ensure};
use crate::owners::memory::{Location, Memory};
use crate::passes::loops::Start;

/// The most bytes that a stream moves in an iteration, and that its accesses lie apart.
const MAX_DISTANCE: i128 = 1 << 20;
/// The most elements that a group's stride may have.
const MAX_FACTOR: i64 = 8;
const MAX_ACCESSES: usize = 64;

/// An address that moves by a constant, with the accesses at constant distances from it.
pub struct Stream {
    /// The pointer from before the loop that it is derived from.
    pub base: Value,
    /// In the first iteration, as a number and as a pointer.
    pub start: Expr,
    pub pointer: Start,
    pub step: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// It stays at one address. A load is made before the vector loops, and a store after them.
    Uniform,
    /// It moves up or down by its own size.
    Consecutive,
    /// It is one of the fields of a record that starts at the offset `first`. All are loaded or stored as one vector.
    Interleaved { first: i64, factor: u32 },
    /// Each lane has an access of its own.
    Scattered,
}

pub struct Access {
    pub inst: Inst,
    pub is_store: bool,
    pub ty: Type,
    pub size: i64,
    pub align: Align,
    pub stream: usize,
    pub offset: i64,
    /// When the program makes it.
    pub runs: Runs,
    /// When the vector loop must make it. A load that is harmless anywhere is always made.
    pub needed: Runs,
    pub pattern: Pattern,
    /// A later store to the same place, on other paths, which stores this one's value too.
    pub merged_into: Option<usize>,
}

impl Access {
    fn is_at(&self, other: &Self) -> bool {
        self.stream == other.stream && self.offset == other.offset && self.size == other.size
    }

    pub fn is_in_group_of(&self, other: &Self) -> bool {
        matches!(self.pattern, Pattern::Interleaved { .. })
            && (self.pattern, self.stream, self.is_store, self.ty)
                == (other.pattern, other.stream, other.is_store, other.ty)
    }
}

/// In the program's order.
pub struct Accesses {
    pub streams: Vec<Stream>,
    pub all: Vec<Access>,
}

impl Accesses {
    /// What must hold for the addresses to move as is said here is added to the predicate of `exits`.
    pub fn of(
        body: &Body,
        target: &VectorUnit,
        evolution: &mut Evolution<'_, '_>,
        candidate: &Candidate,
        paths: &Paths,
        exits: &mut Exits,
    ) -> Result<Self, Reason> {
        let mut accesses = Self { streams: Vec::new(), all: Vec::new() };
        for inst in candidate.shape.insts(body).filter(|&inst| body.op(inst).is_access()) {
            ensure(accesses.all.len() < MAX_ACCESSES, Reason::TooLarge)?;
            let Location { ty, align, .. } = Location::of(body, inst);
            let size = i64::from(target.lane_bits(ty).ok_or(Reason::Type)? / 8);
            let (stream, offset) =
                accesses.locate(body, evolution, candidate, exits, inst).ok_or(Reason::IrregularAddress)?;
            let is_store = body.op(inst) == Opcode::Store;
            let pattern = match accesses.streams[stream].step {
                0 => Pattern::Uniform,
                step if step.abs() == size => Pattern::Consecutive,
                _ => Pattern::Scattered,
            };
            let runs = paths.of_block(body.block_of(inst));
            let merged_into = None;
            accesses.all.push(Access {
                inst,
                is_store,
                ty,
                size,
                align,
                stream,
                offset,
                runs,
                needed: runs,
                pattern,
                merged_into,
            });
        }
        accesses.merge_stores();
        accesses.unmask_repeated_loads();
        Ok(accesses)
    }

    pub fn step_of(&self, access: &Access) -> i64 {
        self.streams[access.stream].step
    }

    /// The stream of an access, and its offset there.
    fn locate(
        &mut self,
        body: &Body,
        evolution: &mut Evolution<'_, '_>,
        candidate: &Candidate,
        exits: &mut Exits,
        inst: Inst,
    ) -> Option<(usize, i64)> {
        let id = candidate.shape.id;
        let pointer = body[inst].address();
        let address = evolution.of_in(pointer, body.block_of(inst))?;
        let exprs = &mut evolution.exprs;
        let mut affine = exprs.as_affine(address, id, exits.trips)?;
        exits.predicate = exprs.and(exits.predicate, affine.predicate);
        // A stride that is not known is most often one.
        if exprs.as_constant(affine.step).is_none() {
            let recurrence = exprs.recurrence(id, affine.start, affine.step);
            let is_unit = exprs.unit_stride(recurrence, id)?;
            affine.step = exprs.given(affine.step, is_unit);
            affine.start = exprs.given(affine.start, is_unit);
            exits.predicate = exprs.and(exits.predicate, is_unit);
        }
        let is_near = |distance: &i128| distance.abs() <= MAX_DISTANCE;
        let step = exprs.as_signed(affine.step).filter(is_near)? as i64;
        let base = evolution.base_outside(pointer, id)?;
        for (number, stream) in
            self.streams.iter().enumerate().filter(|(_, each)| each.base == base && each.step == step)
        {
            let distance = evolution.exprs.sub(affine.start, stream.start);
            if let Some(offset) = evolution.exprs.as_signed(distance).filter(is_near) {
                return Some((number, offset as i64));
            }
        }
        let pointer = Start::of(evolution, &candidate.shape, pointer, affine.start)?;
        self.streams.push(Stream { base, start: affine.start, pointer, step });
        Some((self.streams.len() - 1, 0))
    }

    /// Lets the last of the arms that store to one place store for them all, if those have nothing else to do with memory.
    fn merge_stores(&mut self) {
        for later in 0..self.all.len() {
            let mut between = Runs::NEVER;
            for earlier in (0..later).rev() {
                let [first, last] = self.all.get_disjoint_mut([earlier, later]).expect("two accesses");
                let is_twin = first.is_store && last.is_store && first.is_at(last) && first.ty == last.ty;
                if is_twin && first.merged_into.is_none() && first.needed & (between | last.needed) == Runs::NEVER {
                    last.needed = last.needed | first.needed;
                    last.align = last.align.min(first.align);
                    let absorbed = self.all.iter_mut().filter(|each| each.merged_into == Some(earlier));
                    absorbed.for_each(|each| each.merged_into = Some(later));
                    self.all[earlier].merged_into = Some(later);
                } else {
                    between = between | first.needed;
                }
            }
        }
    }

    /// A place that every iteration accesses somehow can be loaded in all, since the loop frees nothing.
    fn unmask_repeated_loads(&mut self) {
        for number in 0..self.all.len() {
            let load = &self.all[number];
            if load.is_store || load.needed == Runs::ALWAYS {
                continue;
            }
            let twins = || self.all.iter().filter(|other| other.is_at(load));
            if twins().fold(Runs::NEVER, |all, twin| all | twin.runs) == Runs::ALWAYS {
                self.all[number].align = twins().map(|twin| twin.align).min().unwrap_or(Align::ONE);
                self.all[number].needed = Runs::ALWAYS;
            }
        }
    }

    /// Groups the strided accesses that every iteration makes. Returns whether a group ends in a gap, so that its vector
    /// reaches as far as the first field of the iteration after.
    pub fn interleave(&mut self, memory: &Memory<'_>, may_read_gaps: bool) -> bool {
        let may_read_gaps = may_read_gaps && memory.may_read_between().is_ok();
        let is_free = |access: &Access| {
            access.pattern == Pattern::Scattered && access.needed == Runs::ALWAYS && access.merged_into.is_none()
        };
        let mut by_offset: Vec<usize> = (0..self.all.len()).collect();
        by_offset.sort_by_key(|&number| self.all[number].offset);
        let mut ends_in_gap = false;
        for &number in &by_offset {
            let leader = &self.all[number];
            let step = self.step_of(leader);
            let size = leader.size;
            let first = leader.offset;
            let factor = step / size;
            if !is_free(leader) || step % size != 0 || !(2..=MAX_FACTOR).contains(&factor) {
                continue;
            }
            let is_member = |&other: &usize| {
                let other = &self.all[other];
                is_free(other)
                    && (other.stream, other.is_store, other.ty) == (leader.stream, leader.is_store, leader.ty)
                    && (first..first + step).contains(&other.offset)
                    && (other.offset - first) % size == 0
            };
            let members: Vec<usize> = by_offset.iter().copied().filter(is_member).collect();
            let mut offsets: Vec<i64> = members.iter().map(|&member| self.all[member].offset).collect();
            offsets.dedup();
            let is_full = offsets.len() as i64 == factor;
            let is_legal =
                if leader.is_store { is_full && members.len() == offsets.len() } else { is_full || may_read_gaps };
            if is_legal {
                ends_in_gap |= offsets.last() != Some(&(first + step - size));
                let pattern = Pattern::Interleaved { first, factor: factor as u32 };
                members.into_iter().for_each(|member| self.all[member].pattern = pattern);
            }
        }
        ends_in_gap
    }

    /// The first address and the length of the bytes from `offset` for `size` that a stream passes in `trips` iterations.
    pub fn swept(
        &self,
        evolution: &mut Evolution<'_, '_>,
        stream: usize,
        bytes: std::ops::Range<i64>,
        trips: Expr,
    ) -> (Expr, Expr) {
        let Stream { start, step, .. } = self.streams[stream];
        let exprs = &mut evolution.exprs;
        let steps = exprs.offset(trips, -1);
        let lowest = exprs.sum(64, bytes.start as u128, &[(1, start), (step.min(0) as u128, steps)]);
        (lowest, exprs.sum(64, (bytes.end - bytes.start) as u128, &[(step.unsigned_abs().into(), steps)]))
    }
}
