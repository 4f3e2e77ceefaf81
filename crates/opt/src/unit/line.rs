//! The line in which the functions of a bottom-up stage stand, and its batches.
//!
//! A cycle has to be cut somewhere. It is cut at calls to large functions, which would not be inlined anyway.
//! It is never cut at a call to an `alwaysinline` function, unless all its calls are such.

use phinery_analysis::reach::in_constant;
use phinery_ir::{Const, EntityRef, GlobalId, GlobalKind, Module};

use super::room::Room;
use crate::tools::call_graph::postorder;
use crate::tools::{Mentions, References, Usage};

/// A function with more instructions, and more than one call to it, is where cycles are cut.
const LARGE: usize = 120;

pub(super) struct Line {
    pub order: Vec<GlobalId>,
    /// By position: where its batch starts.
    pub batch_starts: Vec<usize>,
    /// By global: does the function, or any call to it, say `alwaysinline`?
    pub is_forced: Vec<bool>,
}

impl Line {
    pub fn new(
        module: &Module,
        references: &References,
        usage: &Usage,
        functions: &[GlobalId],
        cycle_of: &[Option<GlobalId>],
    ) -> Self {
        let mut is_large = vec![false; module.global_bound()];
        let mut is_forced = vec![false; module.global_bound()];
        for &id in functions {
            is_forced[id.index()] = usage.is_forced(module, id);
            let is_long = references.of(module, id).is_some_and(|mentions| mentions.inst_count > LARGE);
            is_large[id.index()] = is_long && !usage.is_called_once(module, id) && !is_forced[id.index()];
        }
        let is_followed = |caller: GlobalId, callee: GlobalId| {
            cycle_of[caller.index()] != cycle_of[callee.index()] || !is_large[callee.index()]
        };

        // A function's height is one more than its highest callee's. Functions of one height are independent.
        let mut roots = functions.to_vec();
        roots.sort_by_key(|id| !is_large[id.index()]);
        let mut order = postorder(&roots, module.global_bound(), |id| {
            usage.callees(id).iter().copied().filter(move |&callee| is_followed(id, callee))
        });
        let heights_above = |floor: &dyn Fn(GlobalId) -> u32| {
            let mut heights = vec![0u32; module.global_bound()];
            for &id in &order {
                let callees = usage.callees(id).iter().filter(|&&callee| is_followed(id, callee));
                heights[id.index()] = 1 + callees.map(|callee| heights[callee.index()]).fold(floor(id), u32::max);
            }
            heights
        };
        // A call through a pointer may become direct, so a function also waits for the small ones that it names.
        let named = named_heights(module, &is_large, heights_above(&|_| 0));
        let highest_named = |id| named_by(module, references, id).map(|other| named[other.index()]).max();
        let heights = heights_above(&|id| highest_named(id).unwrap_or(0));
        order.sort_by_key(|id| heights[id.index()]);

        let may_be_reached = |id: &GlobalId| is_forced[id.index()] && usage.is_mentioned(*id);
        if functions.iter().any(may_be_reached) {
            order = lift_forced(module, references, usage, &order, &heights, &is_forced);
        }

        // Where a cycle was cut at a forced call, the callee moves up to just before its caller.
        let order = postorder(&order, module.global_bound(), |id| {
            usage.callees(id).iter().copied().filter(|callee| is_forced[callee.index()])
        });

        let batch_starts = batch_starts(module, references, &order, &heights, may_be_reached);
        Self { order, batch_starts, is_forced }
    }
}

/// Moves each forced function that may be called through a pointer ahead of the functions that name it, with its
/// callees, however many tables and aliases lie on the way to it.
fn lift_forced(
    module: &Module,
    references: &References,
    usage: &Usage,
    order: &[GlobalId],
    heights: &[u32],
    is_forced: &[bool],
) -> Vec<GlobalId> {
    let leads_to_forced = |other: &GlobalId| is_forced[other.index()] || contents(module, *other).is_some();
    let mut order = postorder(order, module.global_bound(), |id| {
        let lower = usage.callees(id).iter().filter(move |callee| heights[callee.index()] < heights[id.index()]);
        let named = named_by(module, references, id).chain(holdings(module, id));
        lower.copied().chain(named.filter(leads_to_forced))
    });
    // The tables and the aliases were only the way there.
    order.retain(|&id| module.body(id).is_some());
    order
}

/// The globals that a function uses in other ways than by calling them.
fn named_by(module: &Module, references: &References, id: GlobalId) -> impl Iterator<Item = GlobalId> {
    references.of(module, id).into_iter().flat_map(|mentions| mentions.others.iter().copied())
}

/// A batch has one height, and ends before a function that names one of its members, as one on a cycle may. It also
/// ends after a function that `must_be_seen` by all that follow, whether they name it or not.
fn batch_starts(
    module: &Module,
    references: &References,
    order: &[GlobalId],
    heights: &[u32],
    must_be_seen: impl Fn(&GlobalId) -> bool,
) -> Vec<usize> {
    let mut batch_of = vec![None; module.global_bound()];
    let mut room = Room::NONE;
    let mut start = 0;
    let start_for = |(position, id): (usize, &GlobalId)| {
        let is_member = |other: GlobalId| batch_of[other.index()] == Some(start);
        let mentions = references.of(module, *id);
        let mut named = mentions.into_iter().flat_map(Mentions::globals);
        if heights[id.index()] != heights[order[start].index()] || named.any(is_member) {
            room = Room::NONE;
        }
        if mentions.is_none_or(|mentions| room.starts_anew(mentions.inst_count)) {
            start = position;
        }
        if must_be_seen(id) {
            room = Room::NONE;
        }
        batch_of[id.index()] = Some(start);
        start
    };
    order.iter().enumerate().map(start_for).collect()
}

/// What a constant table or an alias is made of.
fn contents(module: &Module, id: GlobalId) -> Option<Const> {
    match &module.global(id).kind {
        GlobalKind::Alias(aliasee) => Some(*aliasee),
        _ => module.global(id).as_variable().filter(|table| table.is_constant)?.initializer,
    }
}

/// The globals in those contents.
fn holdings(module: &Module, id: GlobalId) -> Vec<GlobalId> {
    let mut held = Vec::new();
    if let Some(contents) = contents(module, id) {
        in_constant(&module.cx, contents, &mut |found| held.push(found));
    }
    held
}

/// By global: the greatest height of a small function that it is, or that it holds.
fn named_heights(module: &Module, is_large: &[bool], mut heights: Vec<u32>) -> Vec<u32> {
    heights.iter_mut().zip(is_large).filter(|(_, is_large)| **is_large).for_each(|(height, _)| *height = 0);
    let mut named = heights.clone();
    for &id in module.globals() {
        let held = holdings(module, id).into_iter().map(|held| heights[held.index()]);
        named[id.index()] = held.fold(named[id.index()], u32::max);
    }
    named
}
