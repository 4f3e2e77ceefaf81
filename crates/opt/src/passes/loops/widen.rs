//! Widens a counter that is extended in every iteration.
//!
//! A counter whose overflow is poison is the low bits of a wide one, and extending it gives that one back. Where
//! the step has no such flag, the tests that guard it may show that it could have.

use phinery_analysis::Loops;
use phinery_ir::{Body, Context, Flags, Inst, Intrinsic, Opcode, Row, Type, Value};
use phinery_scev::{Builder, Evolution, Place};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::expansion::Site;
use super::induction::Counter;
use crate::tools::edits;
use crate::unit::Unit;

#[derive(Clone, Copy, PartialEq)]
enum Extension {
    Sign,
    Zero,
}

impl Extension {
    fn cast(self) -> Opcode {
        if self == Self::Sign { Opcode::SExt } else { Opcode::ZExt }
    }

    /// What the counter must promise for the extension to commute with its step.
    fn promise(self) -> Flags {
        if self == Self::Sign { Flags::NSW } else { Flags::NUW }
    }
}

/// The extensions and comparisons in loops that read each narrow counter, before or after its step.
pub(super) struct Readers(FxHashMap<Value, SmallVec<[Inst; 4]>>);

impl Readers {
    pub fn new(body: &Body, loops: &Loops, counters: &[Counter]) -> Self {
        let narrow = counters.iter().filter(|counter| body.ty(counter.phi) == Type::I32);
        let values = narrow.flat_map(|counter| [counter.phi.value(), counter.next.value()]);
        let mut readers = Self(values.map(|value| (value, SmallVec::new())).collect());
        let blocks = if readers.0.is_empty() { &[] } else { body.blocks() };
        for &block in blocks.iter().filter(|&&block| loops.innermost(body, block).is_some()) {
            for &inst in body.insts(block) {
                if matches!(body.op(inst), Opcode::SExt | Opcode::ZExt | Opcode::ICmp) {
                    readers.add(body, inst);
                }
            }
        }
        readers
    }

    /// Lists an extension or a comparison, if it reads a narrow counter.
    #[inline]
    pub fn add(&mut self, body: &Body, inst: Inst) {
        if let Some(found) = self.0.get_mut(&body[inst].first()) {
            found.push(inst);
        }
    }

    fn of(&self, counter: &Counter) -> impl Iterator<Item = &Inst> + Clone + use<'_> {
        [counter.phi, counter.next].into_iter().filter_map(|inst| self.0.get(&inst.value())).flatten()
    }
}

/// The flags that a counter's step lacks, that would let it be widened, and that hold where the step is.
pub(super) fn guarded_flags(
    body: &Body,
    loops: &Loops,
    readers: &Readers,
    evolution: &mut Evolution<'_, '_>,
    counter: &Counter,
) -> Flags {
    let promise = |&user: &Inst| match body.op(user) {
        _ if body.ty(user) != Type::I64 || !loops.contains(body, counter.id, body.block_of(user)) => None,
        Opcode::SExt => Some(Extension::Sign.promise()),
        Opcode::ZExt if body[user].flags.contains(Flags::NNEG) => Some(Flags::NSW | Flags::NUW),
        Opcode::ZExt => Some(Extension::Zero.promise()),
        _ => None,
    };
    let wanted = readers.of(counter).filter_map(promise).fold(Flags::NONE, |all, each| all | each);
    if body.ty(counter.phi) != Type::I32 || wanted.is_empty() || body[counter.next].flags.intersects(wanted) {
        return Flags::NONE;
    }
    // The proof is dear, and an outer loop extends its counter too seldom to pay for it.
    if !loops.snapshot(body).is_innermost(counter.id) {
        return Flags::NONE;
    }
    // The place is the end of the block, and an assumption that is made there need not hold at the step.
    let block = body.block_of(counter.next);
    if body.insts(block).iter().any(|&inst| body[inst].intrinsic() == Intrinsic::Assume) {
        return Flags::NONE;
    }
    evolution.flags_at(counter.next.value(), Place::In(block)) & wanted
}

pub(super) struct Widening {
    counter: Counter,
    extension: Extension,
    /// The comparisons with invariants, which can use the wide counter too.
    tests: Vec<Inst>,
}

impl Widening {
    pub fn of(cx: &Context, body: &Body, loops: &Loops, readers: &Readers, counter: Counter) -> Option<Self> {
        if body.ty(counter.phi) != Type::I32 || !cx.layout.is_legal_int(64) {
            return None;
        }
        let in_loop =
            readers.of(&counter).copied().filter(|&user| loops.contains(body, counter.id, body.block_of(user)));
        let promises = |extension: Extension| body[counter.next].flags.contains(extension.promise());
        let extension = in_loop.clone().map(|user| &body[user]).find_map(|row| match row.op {
            _ if row.ty != Type::I64 => None,
            Opcode::SExt if promises(Extension::Sign) => Some(Extension::Sign),
            Opcode::ZExt if row.flags.contains(Flags::NNEG) && promises(Extension::Sign) => Some(Extension::Sign),
            Opcode::ZExt if promises(Extension::Zero) => Some(Extension::Zero),
            _ => None,
        })?;
        let is_widenable = |&test: &Inst| {
            let row = &body[test];
            row.op == Opcode::ICmp
                && [counter.phi.value(), counter.next.value()].contains(&row.first())
                && loops.is_invariant(body, counter.id, body.resolve(row.second()))
                // Extending the sign keeps both orders, and extending with zeros only the unsigned one.
                && (extension == Extension::Sign || !row.int_predicate().is_signed())
        };
        Some(Self { counter, extension, tests: in_loop.filter(is_widenable).collect() })
    }

    pub fn apply(self, unit: &mut Unit<'_>, loops: &Loops) {
        let Self { counter, extension, tests } = self;
        let mut site = Site { unit, loops, block: counter.entry.from };
        let widened = |value: Value| Row::new(extension.cast(), Type::I64, &[value]);
        let start = site.emit(widened(counter.start));
        let step = site.emit(widened(counter.step));
        let bounds: Vec<Value> = tests.iter().map(|&test| site.emit(widened(site.unit.body[test].second()))).collect();

        let body = &mut *unit.body;
        let header = body.target(counter.entry);
        let wide = body.insert_phi(header, Type::I64, &[]);
        let next = body.create(Row::new(Opcode::Add, Type::I64, &[wide.value(), step]).with_flags(extension.promise()));
        let block = body.block_of(counter.next);
        let position = body.insts(block).iter().rposition(|&inst| inst == counter.next).expect("it is in its block");
        body.set_location(next, body.location(counter.next));
        body.place_at(block, position, &[next]);
        let mut inputs = [next.value(); 2];
        inputs[body.pred_index(counter.entry)] = start;
        body.set_operands(wide, &inputs);
        for (test, bound) in tests.into_iter().zip(bounds) {
            let row = body[test];
            let subject = if row.first() == counter.phi.value() { wide } else { next };
            body[test] = Row::icmp(row.int_predicate(), row.ty, subject.value(), bound);
        }
        let narrowed = |wide: Inst| Row::new(Opcode::Trunc, Type::I32, &[wide.value()]).with_flags(extension.promise());
        body[counter.next] = narrowed(next);
        let current = body.create(narrowed(wide));
        edits::place_at_start(body, header, current);
        body.replace(counter.phi, current.value());
    }
}
