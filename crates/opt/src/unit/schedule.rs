//! The order of a bottom-up stage, and what its tasks may see of each other.
//!
//! The functions stand in one line, callees before callers. Threads take them from the front, and a function may
//! look at exactly those before it, waiting for one if it must. So what it sees never depends on timing, and the
//! first unfinished function never waits.
//!
//! A cycle has to be cut somewhere. It is cut at calls to large functions, which would not be inlined anyway.

use std::sync::OnceLock;

use phinery_analysis::Inferred;
use phinery_ir::{AttrList, Body, Const, EntityRef, GlobalId, Module};

use crate::owners::inlining::Summary;
use crate::tools::references::in_constant;
use crate::tools::{Mentions, References, Usage};

/// A function with more instructions, and more than one call to it, is where cycles are cut.
const LARGE: usize = 120;

/// A function that its stage has finished.
pub(crate) struct Done {
    pub id: GlobalId,
    pub body: Box<Body>,
    pub attrs: AttrList,
    pub personality: Option<Const>,
    /// `None` if it cannot be inlined.
    pub summary: Option<Summary>,
    pub mentions: Option<Mentions>,
}

#[derive(Clone, Copy)]
struct Place {
    position: u32,
    is_called: bool,
    is_called_once: bool,
    is_forced: bool,
    is_recursive: bool,
}

pub(crate) struct Schedule {
    pub order: Vec<GlobalId>,
    places: Vec<Place>,
    /// By position. `None` if the function's task failed.
    pub results: Vec<OnceLock<Option<Done>>>,
}

/// The functions before one position.
#[derive(Clone, Copy)]
pub(crate) struct Finished<'a> {
    pub schedule: &'a Schedule,
    pub position: usize,
}

impl<'a> Finished<'a> {
    #[inline]
    pub fn get(self, id: GlobalId) -> Option<&'a Done> {
        let position = self.schedule.places.get(id.index())?.position as usize;
        if position < self.position { self.schedule.results[position].wait().as_ref() } else { None }
    }

    /// Did anything call this function directly when the stage began?
    pub fn is_called(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_called
    }

    /// Was one call the only use of this local function when the stage began?
    pub fn is_called_once(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_called_once
    }

    /// Does the function, or any call to it, say `alwaysinline`?
    pub fn is_forced(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_forced
    }

    /// Is the function at this position on a cycle of direct calls?
    pub fn is_recursive(self) -> bool {
        self.schedule.places[self.schedule.order[self.position].index()].is_recursive
    }
}

impl Inferred for Finished<'_> {
    #[inline]
    fn attrs(&self, function: GlobalId) -> Option<AttrList> {
        self.get(function).map(|done| done.attrs)
    }
}

impl Schedule {
    pub fn new(module: &Module, references: &References) -> Self {
        let usage = Usage::of(module, references);
        let functions: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
        let is_called_once = |id| usage.all_calls(module, id).is_some_and(|calls| calls.len() == 1);
        let cycle_of = cycles(&usage, &functions, module.global_bound());
        let mut is_large = vec![false; module.global_bound()];
        module.bodies().for_each(|(id, body)| is_large[id.index()] = body.inst_count() > LARGE && !is_called_once(id));
        let is_followed = |caller: GlobalId, callee: GlobalId| {
            cycle_of[caller.index()] != cycle_of[callee.index()] || !is_large[callee.index()]
        };

        // A function's height is one more than its highest callee's. Functions of one height are independent.
        let mut roots = functions.clone();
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
        let others = |id| references.of(module, id).into_iter().flat_map(|mentions| &mentions.others);
        let heights = heights_above(&|id| others(id).map(|other| named[other.index()]).max().unwrap_or(0));
        order.sort_by_key(|id| heights[id.index()]);

        let mut places = vec![
            Place {
                position: u32::MAX,
                is_called: false,
                is_called_once: false,
                is_forced: false,
                is_recursive: false
            };
            module.global_bound()
        ];
        for (position, &id) in order.iter().enumerate() {
            let is_recursive = usage.callees(id).iter().any(|callee| cycle_of[callee.index()] == cycle_of[id.index()]);
            places[id.index()] = Place {
                position: position as u32,
                is_called: usage.is_called(id),
                is_called_once: is_called_once(id),
                is_forced: usage.is_forced(module, id),
                is_recursive,
            };
        }
        Self { results: order.iter().map(|_| OnceLock::new()).collect(), order, places }
    }
}

/// By global: the greatest height of a small function that it is, or that it holds as a constant table.
fn named_heights(module: &Module, is_large: &[bool], mut heights: Vec<u32>) -> Vec<u32> {
    heights.iter_mut().zip(is_large).filter(|(_, is_large)| **is_large).for_each(|(height, _)| *height = 0);
    let mut named = heights.clone();
    for &id in module.globals() {
        if let Some(table) =
            module.global(id).as_variable().filter(|table| table.is_constant).and_then(|table| table.initializer)
        {
            in_constant(&module.cx, table, &mut |held| {
                named[id.index()] = named[id.index()].max(heights[held.index()])
            });
        }
    }
    named
}

fn postorder<I: Iterator<Item = GlobalId>>(
    roots: &[GlobalId],
    bound: usize,
    successors: impl Fn(GlobalId) -> I,
) -> Vec<GlobalId> {
    let (mut is_seen, mut order, mut path) = (vec![false; bound], Vec::new(), Vec::new());
    for &root in roots {
        if !std::mem::replace(&mut is_seen[root.index()], true) {
            path.push((root, successors(root)));
        }
        while let Some((id, rest)) = path.last_mut() {
            match rest.find(|next| !std::mem::replace(&mut is_seen[next.index()], true)) {
                Some(next) => path.push((next, successors(next))),
                None => {
                    order.push(*id);
                    path.pop();
                }
            }
        }
    }
    order
}

/// For each function, one that stands for its strongly connected component, by Kosaraju's method.
fn cycles(usage: &Usage, functions: &[GlobalId], bound: usize) -> Vec<Option<GlobalId>> {
    let mut callers = vec![Vec::new(); bound];
    functions.iter().for_each(|&id| usage.callees(id).iter().for_each(|callee| callers[callee.index()].push(id)));
    let (mut cycle_of, mut pending) = (vec![None; bound], Vec::new());
    for root in postorder(functions, bound, |id| usage.callees(id).iter().copied()).into_iter().rev() {
        pending.push(root);
        while let Some(id) = pending.pop() {
            if cycle_of[id.index()].is_none() {
                cycle_of[id.index()] = Some(root);
                pending.extend_from_slice(&callers[id.index()]);
            }
        }
    }
    cycle_of
}
