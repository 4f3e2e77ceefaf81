//! Turns a switch that only chooses constants into arithmetic or a lookup in a table.

use phinery_analysis::Range;
use phinery_ir::{Block, Body, Context, Edge, IntPredicate, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use super::cases;
use super::lookup::Plan;
use super::spacing::Spacing;
use super::subject::pass_subject;
use crate::owners::metadata::weights;
use crate::owners::{Refusal, debug, require};
use crate::tools::Emitter;
use crate::tools::edits::is_unreachable;
use crate::unit::{Topic, Unit};

const MIN_CASES: usize = 3;
/// The code generator compares fewer cases one by one, however they are spaced.
const MIN_JUMPS: usize = 5;
const MAX_ENTRIES: u64 = 4096;
/// At least this share of a table's entries, in percent, are cases.
const MIN_DENSITY: u64 = 40;
/// A table whose first case is no higher than this starts at zero, which saves a subtraction.
const MAX_PADDING: u64 = 2;

pub(crate) fn build_tables(unit: &mut Unit<'_>) -> bool {
    if unit.function_attrs().string(b"no-jump-tables") == Some(b"true") {
        return false;
    }
    let body = &*unit.body;
    let switches: Vec<_> =
        body.blocks().iter().copied().filter(|&block| body.op(body.terminator(block)) == Opcode::Switch).collect();
    let mut changed = false;
    for block in switches {
        changed |= close_up(unit, block);
        changed |= build_table(unit, block).is_some() || pass_subject(unit.cx(), unit.body, block);
    }
    if changed {
        unit.prune();
        unit.body.tidy();
    }
    changed
}

/// The edge that `edge` leads on to, if its target only jumps.
fn past_empty(body: &Body, edge: Edge) -> Edge {
    let next = body.target(edge);
    if matches!(*body.insts(next), [jump] if body.op(jump) == Opcode::Jump) { Edge::new(next, 0) } else { edge }
}

fn is_dense(cases: usize, span: u64) -> bool {
    span < MAX_ENTRIES && 100 * cases as u64 >= MIN_DENSITY * (span + 1)
}

/// Closes the gaps between evenly spaced cases, for a table of results or of jumps.
fn close_up(unit: &mut Unit<'_>, block: Block) -> bool {
    let body = &*unit.body;
    let cases = body.succs(block).len() - 1;
    let Some(spacing) =
        Spacing::of(body, block).filter(|spacing| cases >= MIN_CASES && is_dense(cases, spacing.span_after()))
    else {
        return false;
    };
    let join = body.target(past_empty(body, Edge::new(block, 1)));
    let chooses_constants = |edge: Edge| {
        let args = body.edge_args(edge);
        body.target(edge) == join && !args.is_empty() && args.iter().all(|&arg| body.is_constant(arg))
    };
    let is_worth_it = body.out_edges(block).skip(1).all(|edge| chooses_constants(past_empty(body, edge)))
        || cases >= MIN_JUMPS && !is_dense(cases, spacing.span_before());
    if is_worth_it {
        spacing.close_up(unit.cx(), unit.body, block);
    }
    is_worth_it
}

/// What a switch passes to the one block that all its cases lead to.
struct Table {
    join: Block,
    /// The subjects that have an entry.
    range: Range,
    /// Some of those are no cases.
    has_holes: bool,
    /// No subject outside the range can occur.
    is_total: bool,
    /// For each phi of `join`, its input by entry.
    columns: Vec<Vec<Value>>,
}

impl Table {
    fn of(body: &Body, block: Block) -> Option<Self> {
        let switch = body.terminator(block);
        let count = body.succs(block).len() - 1;
        if count < MIN_CASES {
            return None;
        }
        let mut range = cases::hull(body, switch)?;
        if range.umin() <= MAX_PADDING && range.umin() == range.first() {
            range = range.between(0, range.umax());
        }
        if !is_dense(count, range.span()) {
            return None;
        }

        let join = body.target(past_empty(body, Edge::new(block, 1)));
        let results = |edge| {
            let onward = past_empty(body, edge);
            (body.target(onward) == join).then(|| body.edge_args(onward))
        };
        let default = Edge::new(block, 0);
        let has_default = !is_unreachable(body, body.target(default));
        let has_holes = count as u64 <= range.span();
        let filler = results(if has_holes && has_default { default } else { Edge::new(block, 1) })?;
        let mut columns: Vec<Vec<Value>> = filler.iter().map(|&arg| vec![arg; range.span() as usize + 1]).collect();
        for (edge, number) in body.out_edges(block).skip(1).zip(cases::numbers(body, switch)) {
            let entry = cases::offset_in(range, number) as usize;
            columns.iter_mut().zip(results(edge)?).for_each(|(column, arg)| column[entry] = arg);
        }
        Some(Self { join, range, has_holes, is_total: !has_default || range.is_full(), columns })
    }

    /// Ends `block` with a test of the range, and a lookup by one plan for each column.
    fn replace_switch(&self, cx: &Context, body: &mut Body, block: Block, plans: Vec<Plan>) {
        let Self { join, range, has_holes, is_total, .. } = *self;
        let switch = body.terminator(block);
        let subject = body.operands(switch)[0];
        let default = Edge::new(block, 0);
        let otherwise = body.target(default);
        let otherwise_args = body.edge_args(default);
        let lookup = body.add_block();
        let mut emitter = Emitter::like(cx, body, switch);
        let index = emitter.with_constant(Opcode::Add, subject, range.first().wrapping_neg().into());
        let last = emitter.body.int(emitter.body.ty(subject), range.span().into());
        let is_inside = emitter.compare(IntPredicate::Ule, index, last);
        emitter.place_before_terminator(block);
        let mut emitter = Emitter::like(cx, body, switch);
        let args: SmallVec<[Value; 4]> = plans.into_iter().map(|plan| plan.emit(&mut emitter, index)).collect();
        emitter.body.append_jump(lookup, join, &args);
        emitter.place_before_terminator(lookup);
        let answered = body.out_edges(block).filter(|&edge| edge != default || has_holes || is_total);
        let mut skipped: Vec<Block> =
            answered.map(|edge| past_empty(body, edge).from).filter(|&case| case != block).collect();
        skipped.sort_unstable();
        skipped.dedup();
        debug::bypass(cx, body, &skipped, body.terminator(lookup));
        weights::set(cx, body, switch, None);
        if is_total {
            body.reset_terminator(block, Row::new(Opcode::Jump, Type::VOID, &[]));
            body.add_edge(block, lookup, &[]);
        } else {
            body.reset_terminator(block, Row::new(Opcode::Branch, Type::VOID, &[is_inside]));
            body.add_edge(block, lookup, &[]);
            body.add_edge(block, otherwise, &otherwise_args);
        }
    }
}

fn build_table(unit: &mut Unit<'_>, block: Block) -> Option<()> {
    let module = unit.program.module;
    let body = &mut *unit.body;
    let switch = body.terminator(block);
    let table = Table::of(body, block)?;
    let columns = &table.columns;
    let has_addresses = |column: &Vec<Value>| {
        let is_address = |&entry: &Value| matches!(body.op(entry), Opcode::Global | Opcode::Const);
        column.iter().any(is_address) && column.iter().any(|&entry| entry != column[0])
    };
    let is_relocated = unit.target.relocates_read_only_data() || !columns.iter().any(has_addresses);
    unit.remarks.heed(Topic::Memory, switch, require(is_relocated, Refusal::NotRelocated))?;
    let plans = columns.iter().map(|column| Plan::of(module, body, column)).collect::<Option<Vec<_>>>()?;
    if plans.is_empty() {
        return None;
    }
    table.replace_switch(&module.cx, body, block, plans);
    Some(())
}
