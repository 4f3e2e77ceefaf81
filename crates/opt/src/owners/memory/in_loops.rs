//! The questions about accesses that leave a loop.

use phinery_analysis::{Bytes, Dominators, Extent, Loops};
use phinery_ir::{Attachments, Body, Edge, Inst, MdKind, ModRef, Opcode};
use smallvec::SmallVec;

use super::accesses::Memory;
use super::lifetimes::Point;
use super::permits::{LoadPermit, Location, StorePermit};
use crate::owners::control::{FirstIteration, always_continues};
use crate::owners::loops::LoopShape;
use crate::owners::refusal::{Refusal, require};
use crate::owners::{metadata, values};

/// How many alias questions one loop may ask.
const MAX_QUESTIONS: usize = 8192;

/// An instruction that reads or writes memory.
#[derive(Clone, Copy)]
struct Touch {
    inst: Inst,
    /// Whether the first iteration is sure to reach it.
    is_sure: bool,
}

/// What it takes to keep a location in a register while a loop runs.
pub struct Promotion {
    /// The loop's loads and stores of the location, which are all that may write it there.
    pub accesses: SmallVec<[Inst; 4]>,
    /// For the preheader.
    pub first_load: LoadPermit,
    /// For each exit, in place of the stores in the loop.
    pub last_store: Result<StorePermit, Refusal>,
}

/// The owner, for one loop.
pub struct LoopMemory<'a> {
    memory: &'a Memory<'a>,
    dominators: &'a Dominators,
    loops: &'a Loops,
    shape: &'a LoopShape,
    pub first_iteration: FirstIteration,
    /// In reverse postorder.
    pub writes: Vec<Inst>,
    /// Listed when they are first needed, in reverse postorder.
    touches: Option<Vec<Touch>>,
    always_continues: bool,
    questions: usize,
}

impl<'a> LoopMemory<'a> {
    pub fn new(
        memory: &'a Memory<'a>,
        body: &Body,
        dominators: &'a Dominators,
        loops: &'a Loops,
        shape: &'a LoopShape,
    ) -> Self {
        let program = memory.program;
        Self {
            memory,
            dominators,
            loops,
            shape,
            first_iteration: FirstIteration::of(program, body, loops, shape),
            writes: shape.insts(body).filter(|&inst| program.mod_ref(body, inst).contains(ModRef::WRITE)).collect(),
            touches: None,
            always_continues: false,
            questions: 0,
        }
    }

    fn ask(&mut self, count: usize) -> Result<(), Refusal> {
        self.questions += count;
        require(self.questions <= MAX_QUESTIONS, Refusal::TooManyQuestions)
    }

    /// Does no write of the loop reach `bytes`, but for those that are excused?
    fn is_unwritten(&mut self, body: &Body, bytes: &Bytes, is_excused: impl Fn(Inst) -> bool) -> Result<(), Refusal> {
        let mut affordable = self.writes.iter().take(MAX_QUESTIONS.saturating_sub(self.questions));
        let clobber =
            affordable.position(|&write| !is_excused(write) && self.memory.aliases.may_write(body, write, bytes));
        self.ask(clobber.map_or(self.writes.len(), |position| position + 1))?;
        require(clobber.is_none(), Refusal::MayBeWritten)
    }

    /// May a load from an invariant address be made once, in the preheader?
    pub fn may_hoist(&mut self, body: &Body, load: Inst, is_sure: bool) -> Result<LoadPermit, Refusal> {
        let memory = self.memory;
        let cx = memory.program.cx();
        let location = Location::of(body, load);
        let bytes = memory.aliases.accessed(body, load);
        require(body[load].is_plain_access(), Refusal::Ordered)?;
        // Most loads that may not run fail this, which is cheaper than what follows.
        let is_within_object = || {
            matches!(bytes.extent, Extent::Exactly(size)
                if memory.aliases.is_within_object(body, location.pointer, size, location.align))
        };
        require(is_sure || is_within_object(), Refusal::MayBeOutOfBounds)?;
        // A slot may stand for a `byval` parameter. The promise then held only for each call's own copy.
        let is_fixed = metadata::is_invariant_load(cx, body, load) && bytes.object.as_alloca(body).is_none();
        if !is_fixed && !memory.aliases.is_unchanging(body, bytes.object) {
            self.is_unwritten(body, &bytes, |_| false)?;
        }
        if is_sure {
            return Ok(LoadPermit { location, attachments: metadata::moved(cx, body, load), is_speculative: false });
        }
        memory.may_load_at(body, Point::End(self.shape.preheader), location, load)
    }

    /// May a load that the first iteration is sure to make be made in the preheader too, though the loop's stores may
    /// come first? It has no metadata, since such a store may be what makes the real load's promises true.
    pub fn may_preload(&self, body: &Body, load: Inst, is_sure: bool) -> Result<LoadPermit, Refusal> {
        require(body[load].is_plain_access(), Refusal::Ordered)?;
        require(is_sure, Refusal::MayBeOutOfBounds)?;
        Ok(LoadPermit { location: Location::of(body, load), attachments: Attachments::EMPTY, is_speculative: true })
    }

    fn list_touches(&mut self, body: &Body) -> Vec<Touch> {
        let program = self.memory.program;
        let mut touches = Vec::new();
        for &block in &self.shape.blocks {
            for (position, &inst) in body.insts(block).iter().enumerate() {
                if !program.mod_ref(body, inst).is_empty() {
                    touches.push(Touch { inst, is_sure: self.first_iteration.reaches(block, position) });
                }
            }
        }
        self.always_continues = self.shape.insts(body).all(|inst| always_continues(program, body, inst));
        touches
    }

    /// May the invariant location that `store` writes be kept in a register? The loop is left along `exits`.
    pub fn may_promote(&mut self, body: &Body, store: Inst, exits: &[Edge]) -> Result<Promotion, Refusal> {
        // Most stores fail this, which the first few writes usually show.
        let location = Location::of(body, store);
        let bytes = self.memory.aliases.accessed(body, store);
        self.is_unwritten(body, &bytes, |write| is_access_to(body, write, location))?;
        let touches = self.touches.take().unwrap_or_else(|| self.list_touches(body));
        let reads = touches.len().saturating_sub(self.writes.len());
        let answer = self.ask(reads).and_then(|()| self.judge_promotion(body, store, exits, &touches));
        self.touches = Some(touches);
        answer
    }

    fn judge_promotion(
        &self,
        body: &Body,
        store: Inst,
        exits: &[Edge],
        touches: &[Touch],
    ) -> Result<Promotion, Refusal> {
        let aliases = &self.memory.aliases;
        let mut location = Location::of(body, store);
        let is_own = |touch: &&Touch| is_access_to(body, touch.inst, location);
        let own: SmallVec<[Touch; 4]> = touches.iter().filter(is_own).copied().collect();
        let mut bytes = aliases.accessed(body, store);
        if own.iter().any(|touch| aliases.accessed(body, touch.inst).tbaa != bytes.tbaa) {
            bytes = bytes.untyped();
        }
        // The location is stored to at the exits even if `store` has not run, and then its scopes promise nothing.
        if !own.iter().any(|touch| touch.inst == store && touch.is_sure) {
            bytes = bytes.unscoped();
        }
        let mut is_read_otherwise = false;
        for other in touches.iter().filter(|touch| !is_own(touch)) {
            let access = aliases.mod_ref(body, other.inst, &bytes);
            require(!access.contains(ModRef::WRITE), Refusal::MayBeWritten)?;
            is_read_otherwise |= !access.is_empty();
        }

        // No marker of the object and nothing that may free it is in the loop, for either would write it. So it is
        // alive in the preheader and at the exits if it is at one of them, or at an access that is sure to run.
        location.align = own.iter().map(|touch| body[touch.inst].align()).min().unwrap_or(location.align);
        if !own.iter().any(|touch| touch.is_sure) {
            self.memory.is_accessible(body, Point::End(self.shape.preheader), location)?;
        }
        let first_load = LoadPermit { location, attachments: Attachments::EMPTY, is_speculative: false };
        let last_store = require(!is_read_otherwise, Refusal::MayBeRead)
            .and_then(|()| self.may_store_at_exits(body, location, bytes, exits, &own, touches));
        Ok(Promotion { accesses: own.iter().map(|touch| touch.inst).collect(), first_load, last_store })
    }

    fn may_store_at_exits(
        &self,
        body: &Body,
        location: Location,
        bytes: Bytes,
        exits: &[Edge],
        own: &[Touch],
        touches: &[Touch],
    ) -> Result<StorePermit, Refusal> {
        let Memory { program, aliases, .. } = self.memory;
        let cx = program.cx();
        let stores = || own.iter().filter(|touch| body.op(touch.inst) == Opcode::Store);
        let is_sure = stores().any(|store| store.is_sure);
        // Nothing outside the function can look at its private slot, from another thread or after a `longjmp`.
        if bytes.object.as_alloca(body).is_none() || !aliases.is_private(body, bytes.object) {
            require(is_sure, Refusal::MayBeShared)?;
            require(self.always_continues, Refusal::MayNotComeBack)?;
        }
        // If no store has run, the exit writes back what the preheader found there, which may be of any type.
        require(is_sure || values::holds_any_bits(cx, self.memory.target, location.ty), Refusal::LosesBits)?;

        // An access of another type may still use these bytes, once a store has given them that type. The new store
        // must not overwrite it, so one of the location's own must follow it on every way out.
        let last_on_all_exits = stores().rfind(|store| self.precedes_all_exits(body, store.inst, exits));
        let start = last_on_all_exits.and_then(|last| touches.iter().position(|touch| touch.inst == last.inst));
        if bytes.tbaa.is_some() {
            let later = touches[start.unwrap_or(0)..].iter().map(|touch| touch.inst);
            let others = later.filter(|&inst| !is_access_to(body, inst, location));
            require(self.memory.is_spared(body, &bytes.untyped(), others), Refusal::WouldRetype)?;
        }
        // A store that may not have run must not give the memory its type.
        let tag = bytes.tbaa.filter(|_| is_sure);
        let attachments = tag.map_or(Attachments::EMPTY, |tag| cx.metadata.attachments(&[(MdKind::TBAA, tag)]));
        Ok(StorePermit { location, attachments })
    }

    /// Does the last iteration run `inst`, and after it only what comes later in reverse postorder?
    fn precedes_all_exits(&self, body: &Body, inst: Inst, exits: &[Edge]) -> bool {
        let forest = self.loops.snapshot(body);
        let block = body.block_of(inst);
        forest.innermost(block) == Some(self.shape.id)
            && !forest.has_irreducible_region(self.shape.id)
            && exits.iter().all(|exit| self.dominators.block_dominates(body, block, exit.from))
    }
}

fn is_access_to(body: &Body, inst: Inst, location: Location) -> bool {
    matches!(body.op(inst), Opcode::Load | Opcode::Store) && body[inst].is_plain_access() && {
        let own = Location::of(body, inst);
        own.pointer == location.pointer && own.ty == location.ty
    }
}
