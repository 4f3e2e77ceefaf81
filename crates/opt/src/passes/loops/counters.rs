//! Simplifies induction variables: their tests for the end, those that are the same, and those that are too narrow.

use phinery_analysis::Loop;
use phinery_ir::{Body, Edge, EntityRef, Opcode};
use phinery_scev::Evolution;
use rustc_hash::FxHashMap;

use super::exit_tests::EqualityTest;
use super::induction::{Counter, counters};
use super::widen::{Readers, Widening, guarded_flags};
use crate::owners::loops::MAX_DEPTH;
use crate::unit::Unit;

pub(crate) fn simplify_counters(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let is_cold = unit.cold_blocks();
    let body = &*unit.body;
    let is_wanted = |&id: &Loop| loops.depth(body, id) <= MAX_DEPTH && !is_cold[loops.header(body, id).index()];
    let mut found: Vec<Counter> = Vec::new();
    for id in loops.all(body).filter(is_wanted) {
        if let Some(preheader) = loops.preheader(body, id) {
            found.extend(counters(body, id, Edge::new(preheader, 0)));
        }
    }
    if found.is_empty() {
        return false;
    }
    let mut readers = Readers::new(body, &loops, &found);
    let mut evolution = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
    let tests: Vec<_> =
        found.iter().filter_map(|counter| EqualityTest::of(body, &loops, &mut evolution, counter)).collect();
    let flags: Vec<_> =
        found.iter().map(|counter| guarded_flags(body, &loops, &readers, &mut evolution, counter)).collect();
    for test in &tests {
        if let Some(comparison) = test.apply(unit.body) {
            readers.add(unit.body, comparison);
        }
    }
    found.iter().zip(&flags).for_each(|(counter, &flags)| unit.body[counter.next].flags |= flags);

    let mut changed = !tests.is_empty() || flags.iter().any(|flags| !flags.is_empty());
    let mut firsts = FxHashMap::default();
    for counter in found {
        let first = *firsts.entry((counter.id, counter.start, counter.step)).or_insert(counter);
        // A counter that has been widened is no longer a phi.
        if first.phi != counter.phi && unit.body.op(first.phi) == Opcode::Phi {
            merge(unit.body, &first, &counter);
            changed = true;
        } else if let Some(widening) = Widening::of(unit.cx(), unit.body, &loops, &readers, counter) {
            widening.apply(unit, &loops);
            changed = true;
        }
    }
    unit.body.tidy();
    changed
}

fn merge(body: &mut Body, kept: &Counter, twin: &Counter) {
    // The kept counter now also stands for one that may wrap.
    let flags = body[twin.next].flags;
    body[kept.next].flags &= flags;
    body.replace(twin.phi, kept.phi.value());
}
