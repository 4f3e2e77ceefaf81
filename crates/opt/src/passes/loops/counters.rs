//! Simplifies induction variables: it widens a counter that is extended in every iteration, merges counters that are
//! the same, and lets a test for the end say `!=`, which the code generator can turn into a count to zero.

use phinery_analysis::Loop;
use phinery_analysis::graph::Forest;
use phinery_ir::{Block, Body, Edge, Flags, Inst, IntPredicate, Opcode, Row, Type, Value};
use phinery_scev::Evolution;
use rustc_hash::FxHashMap;

use super::expansion::Site;
use crate::tools::Users;
use crate::unit::Unit;

/// How many phis of one header are looked at.
const MAX_PHIS: usize = 16;

/// A phi in a loop with a preheader and one back edge, to which each iteration adds a constant.
#[derive(Clone, Copy)]
struct Counter {
    phi: Inst,
    next: Inst,
    start: Value,
    step: Value,
}

fn counters(body: &Body, entry: Edge) -> impl Iterator<Item = Counter> {
    let (header, from_outside) = (body.target(entry), body.pred_index(entry));
    body.phis(header).take(MAX_PHIS).filter_map(move |phi| {
        let inputs: [Value; 2] = body.operands(phi).try_into().ok()?;
        let next = body
            .as_inst(inputs[1 - from_outside])
            .filter(|&next| body.op(next) == Opcode::Add && body[next].first() == phi.value())?;
        body.as_int(body[next].second()).map(|_| Counter {
            phi,
            next,
            start: inputs[from_outside],
            step: body[next].second(),
        })
    })
}

pub(crate) fn simplify_counters(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops) = (unit.dominators(), unit.loops());
    let (body, forest) = (&*unit.body, loops.snapshot(unit.body));
    let entry = |id| Some((id, Edge::new(loops.preheader(body, id)?, 0)));
    let found: Vec<(Loop, Edge, Counter)> = forest
        .iter()
        .filter(|&id| forest.depth(id) <= super::MAX_DEPTH)
        .filter_map(entry)
        .flat_map(|(id, entry)| counters(body, entry).map(move |counter| (id, entry, counter)))
        .collect();
    if found.is_empty() {
        return false;
    }
    let (users, mut evolution) =
        (Users::new(body), Evolution::new(unit.program, unit.attrs, body, &dominators, &loops));
    let tests: Vec<_> =
        found.iter().filter_map(|&(id, _, counter)| equality_test(body, &mut evolution, forest, id, counter)).collect();
    for &(test, predicate) in &tests {
        let row = unit.body[test];
        unit.body[test] = Row::icmp(predicate, row.ty, row.first(), row.second());
    }
    let (mut changed, mut firsts) = (!tests.is_empty(), FxHashMap::default());
    for (id, entry, counter) in found {
        let first: Counter = *firsts.entry((id, counter.start, counter.step)).or_insert(counter);
        if first.phi != counter.phi && unit.body.op(first.phi) == Opcode::Phi {
            // The kept counter now also stands for one that may wrap.
            let flags = unit.body[counter.next].flags;
            unit.body[first.next].flags &= flags;
            unit.body.replace(counter.phi, first.phi.value());
            changed = true;
        } else {
            changed |= widen(Site { unit, forest, block: entry.from }, &users, id, counter).is_some();
        }
    }
    unit.body.tidy();
    changed
}

/// The latch's test of a counter that rises by one, and the equality that says the same.
fn equality_test(
    body: &Body,
    evolution: &mut Evolution<'_, '_>,
    forest: &Forest<Block>,
    id: Loop,
    counter: Counter,
) -> Option<(Inst, IntPredicate)> {
    let back = body.preds(forest.header(id)).iter().find(|edge| forest.contains(id, edge.from))?;
    let branch = Some(&body[body.terminator(back.from)]).filter(|end| {
        end.op == Opcode::Branch && !forest.contains(id, body.succs(back.from)[1 - back.index as usize])
    })?;
    let test = body
        .as_inst(branch.first())
        .filter(|&test| body.op(test) == Opcode::ICmp && body[test].first() == counter.next.value())?;
    let (predicate, bound) = (body[test].int_predicate(), body[test].second());
    let stays = if back.index == 0 { predicate } else { predicate.inverse() };
    let is_fixed = body.home(bound).is_none_or(|home| !forest.contains(id, home));
    (matches!(stays, IntPredicate::Ult | IntPredicate::Slt) && is_fixed && body.as_int(counter.step) == Some(1))
        .then_some(())?;
    let (start, bound) =
        (evolution.of_in(counter.start, forest.header(id))?, evolution.of_in(bound, forest.header(id))?);
    let starts_below = evolution.exprs.compare(stays, start, bound);
    evolution
        .is_known_on_entry(starts_below, id)
        .then_some((test, if back.index == 0 { IntPredicate::Ne } else { IntPredicate::Eq }))
}

/// A counter whose overflow is poison is the low bits of a wide one, and extending it gives that one back.
fn widen(mut site: Site<'_, '_>, users: &Users, id: Loop, counter: Counter) -> Option<()> {
    use phinery_scev::Builder;
    let (cx, body) = (site.unit.cx(), &*site.unit.body);
    let flags = body[counter.next].flags;
    let extension = |&user: &Inst| match (body.op(user), body[user].flags.contains(Flags::NNEG)) {
        _ if body.ty(user) != Type::I64 || !site.forest.contains(id, body.block_of(user)) => None,
        (Opcode::SExt, _) | (Opcode::ZExt, true) if flags.contains(Flags::NSW) => Some((Opcode::SExt, Flags::NSW)),
        (Opcode::ZExt, _) if flags.contains(Flags::NUW) => Some((Opcode::ZExt, Flags::NUW)),
        _ => None,
    };
    let all_users = || users.of(counter.phi).iter().chain(users.of(counter.next));
    let (cast, promise) =
        all_users().find_map(extension).filter(|_| cx.layout.is_legal_int(64) && body.ty(counter.phi) == Type::I32)?;
    let is_steady = |value| body.home(body.resolve(value)).is_none_or(|home| !site.forest.contains(id, home));
    let is_widenable = |&&test: &&Inst| {
        let row = &body[test];
        row.op == Opcode::ICmp
            && is_steady(row.second())
            && (cast == Opcode::SExt || !row.int_predicate().is_signed())
            && site.forest.contains(id, body.block_of(test))
    };
    let tests: Vec<Inst> = all_users()
        .filter(is_widenable)
        .copied()
        .filter(|&test| [counter.phi.value(), counter.next.value()].contains(&body[test].first()))
        .collect();

    let [start, step] = [counter.start, counter.step].map(|value| site.emit(Row::new(cast, Type::I64, &[value])));
    let bounds: Vec<Value> =
        tests.iter().map(|&test| site.emit(Row::new(cast, Type::I64, &[site.unit.body[test].second()]))).collect();
    let (body, header) = (&mut *site.unit.body, site.forest.header(id));
    let (wide, block) = (body.insert_phi(header, Type::I64, &[]), body.block_of(counter.next));
    let next = body.create(Row::new(Opcode::Add, Type::I64, &[wide.value(), step]).with_flags(promise));
    body.set_location(next, body.location(counter.next));
    body.place_at(block, body.insts(block).iter().rposition(|&inst| inst == counter.next)?, &[next]);
    let inputs = [0, 1].map(|index| if body.preds(header)[index].from == site.block { start } else { next.value() });
    body.set_operands(wide, &inputs);
    for (test, bound) in tests.into_iter().zip(bounds) {
        let row = body[test];
        body[test] = Row::icmp(
            row.int_predicate(),
            row.ty,
            if row.first() == counter.phi.value() { wide.value() } else { next.value() },
            bound,
        );
    }
    let narrow = |wide: Inst| Row::new(Opcode::Trunc, Type::I32, &[wide.value()]).with_flags(promise);
    body[counter.next] = narrow(next);
    let current = body.create(narrow(wide));
    body.place_at(header, body.phi_prefix(header), &[current]);
    body.replace(counter.phi, current.value());
    Some(())
}
