//! Is an object alive at a point?
//!
//! A slot with lifetime markers is dead until its start and after its end, and the code generator then gives its memory
//! to others. What an argument points to is `dereferenceable` when the function is entered, and stays so until
//! something frees it. The search goes back from the point, and each path must reach the beginning before any end.

use std::cell::OnceCell;

use phinery_analysis::{Aliases, Base, Extent, Program, Transfer, is_ordered};
use phinery_ir::{Attr, Block, Body, Inst, Intrinsic, Opcode, Value};
use rustc_hash::FxHashSet;

use crate::owners::refusal::{Refusal, require};

/// How many instructions one search looks at.
const MAX_STEPS: usize = 2_000;

#[derive(Clone, Copy)]
pub enum Point {
    Before(Inst),
    /// Just before the block's terminator.
    End(Block),
}

/// What an instruction means for the life of one object.
enum Event {
    Nothing,
    Begins,
    MayEnd,
}

#[derive(Default)]
pub(super) struct Lifetimes {
    /// The slots that have a `lifetime.start` or a `lifetime.end`.
    marked: OnceCell<FxHashSet<Value>>,
    /// Those that have a `lifetime.start`.
    started: OnceCell<FxHashSet<Value>>,
}

impl Lifetimes {
    pub fn is_alive(
        &self,
        program: Program<'_>,
        aliases: &Aliases<'_>,
        body: &Body,
        object: Base,
        point: Point,
    ) -> Result<(), Refusal> {
        let Base::Value(value) = object else { return Ok(()) };
        if let Some(slot) = object.as_alloca(body) {
            return self.is_slot_alive(body, slot, point);
        }
        let attrs = aliases.arg_attrs(body, value).ok_or(Refusal::MayBeFreed)?;
        // Freeing counts as writing, and the copy that `byval` makes belongs to this frame. A parameter's `nofree` does not
        // keep another pointer from freeing its object.
        if attrs.has(Attr::ByVal) || aliases.is_unchanging(body, object) {
            return Ok(());
        }
        let bytes = aliases.bytes(body, value, Extent::Anywhere);
        let event = |inst: Inst| match may_free(program, body, inst) && aliases.may_write(body, inst, &bytes) {
            true => Event::MayEnd,
            false => Event::Nothing,
        };
        search_back(body, point, event, Ok(()), Refusal::MayBeFreed)
    }

    /// Is the slot sure to be outside its lifetime? This is the same search, for a death that no start has followed.
    pub fn is_dead(&self, body: &Body, slot: Value, point: Point) -> bool {
        let started = self.started.get_or_init(|| {
            let starts = body.all_insts().filter(|&inst| body[inst].intrinsic() == Intrinsic::LifetimeStart);
            starts.map(|start| marked_slot(body, start)).collect()
        });
        let event = |inst: Inst| match body[inst].intrinsic() {
            Intrinsic::LifetimeEnd if marked_slot(body, inst) == slot => Event::Begins,
            Intrinsic::LifetimeStart if marked_slot(body, inst) == slot => Event::MayEnd,
            _ => Event::Nothing,
        };
        started.contains(&slot) && search_back(body, point, event, Ok(()), Refusal::MayBeRead).is_ok()
    }

    fn is_slot_alive(&self, body: &Body, slot: Inst, point: Point) -> Result<(), Refusal> {
        let is_marked = self.marked.get_or_init(|| marked_slots(body)).contains(&slot.value());
        let is_fixed = body.block_of(slot) == body.entry();
        if is_fixed && !is_marked {
            return Ok(());
        }
        let event = |inst: Inst| match body[inst].intrinsic() {
            Intrinsic::LifetimeStart if marked_slot(body, inst) == slot.value() => Event::Begins,
            Intrinsic::LifetimeEnd if marked_slot(body, inst) == slot.value() => Event::MayEnd,
            Intrinsic::StackRestore if !is_fixed => Event::MayEnd,
            _ if inst == slot && !is_marked => Event::Begins,
            _ if inst == slot => Event::MayEnd,
            _ => Event::Nothing,
        };
        search_back(body, point, event, Err(Refusal::MayBeDead), Refusal::MayBeDead)
    }
}

pub(super) fn marked_slot(body: &Body, marker: Inst) -> Value {
    body.resolve(body.operands(marker)[1])
}

fn marked_slots(body: &Body) -> FxHashSet<Value> {
    body.all_insts().filter(|&inst| body[inst].intrinsic().is_lifetime()).map(|inst| marked_slot(body, inst)).collect()
}

/// May it free memory, or let another thread know that it may?
fn may_free(program: Program<'_>, body: &Body, inst: Inst) -> bool {
    let row = &body[inst];
    match row.op {
        _ if row.intrinsic().is_lifetime() || Transfer::of(body, inst).is_some() => false,
        op if op.is_call() => {
            let call = program.call(body, inst);
            !call.has(Attr::NoFree) || !call.has(Attr::NoSync)
        }
        Opcode::Fence => true,
        op => op.is_access() && is_ordered(row),
    }
}

/// `at_entry` is the answer for a path that reaches the function's entry without an event.
fn search_back(
    body: &Body,
    point: Point,
    event: impl Fn(Inst) -> Event,
    at_entry: Result<(), Refusal>,
    when_ended: Refusal,
) -> Result<(), Refusal> {
    let (start, first_end) = match point {
        Point::End(block) => (block, body.insts(block).len() - 1),
        Point::Before(inst) => {
            let block = body.block_of(inst);
            let position = body.insts(block).iter().take(MAX_STEPS).position(|&each| each == inst);
            (block, position.ok_or(Refusal::TooManyQuestions)?)
        }
    };
    let mut pending = vec![(start, first_end)];
    let mut seen = FxHashSet::default();
    let mut steps = 0;
    'paths: while let Some((block, end)) = pending.pop() {
        for &inst in body.insts(block)[..end].iter().rev() {
            steps += 1;
            require(steps <= MAX_STEPS, Refusal::TooManyQuestions)?;
            match event(inst) {
                Event::Nothing => {}
                Event::Begins => continue 'paths,
                Event::MayEnd => return Err(when_ended),
            }
        }
        if block == body.entry() {
            at_entry?;
        }
        steps += body.preds(block).len();
        require(steps <= MAX_STEPS, Refusal::TooManyQuestions)?;
        for edge in body.preds(block).iter().filter(|edge| seen.insert(edge.from)) {
            pending.push((edge.from, body.insts(edge.from).len()));
        }
    }
    Ok(())
}
