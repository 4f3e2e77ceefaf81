//! What the tasks of a bottom-up stage may see of each other.
//!
//! The functions stand in one line, callees before callers, which is cut into batches.
//! Threads take batches from the front, and a function may look at exactly those before its batch, waiting for one if
//! it must. So what it sees never depends on timing, and the first unfinished batch never waits.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use phinery_analysis::{Inferred, Program};
use phinery_ir::{Attr, AttrList, Body, Const, EntityRef, GlobalId, Module};

use super::line::Line;
use super::summary::Summary;
use crate::owners::inlining::differ_in_features;
use crate::tools::call_graph::cycles;
use crate::tools::{Mentions, References, Usage};

/// A function that its stage has finished.
pub(crate) struct Done {
    pub id: GlobalId,
    /// `None` once the last call to it has been inlined.
    pub body: Mutex<Option<Arc<Body>>>,
    pub attrs: AttrList,
    pub personality: Option<Const>,
    /// `None` if the stage has no thought of inlining it.
    pub summary: Option<Summary>,
    pub mentions: Option<Mentions>,
}

impl Done {
    pub fn body(&self) -> Arc<Body> {
        self.body
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
            .expect("a function that is called has its body")
    }

    /// No call to the function may be left.
    pub fn free_body(&self) {
        self.body.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn take_body(&mut self) -> Option<Box<Body>> {
        let body = self.body.get_mut().unwrap_or_else(PoisonError::into_inner).take()?;
        Some(Box::new(Arc::unwrap_or_clone(body)))
    }
}

/// What the module showed of a function when the stage began.
#[derive(Clone, Copy)]
struct Place {
    position: u32,
    /// The one function with all its uses, which are calls.
    only_caller: Option<GlobalId>,
    first_caller: Option<GlobalId>,
    is_sure_to_vanish: bool,
    travels: bool,
    is_called: bool,
    is_called_once: bool,
    is_used: bool,
    is_forced: bool,
    is_recursive: bool,
}

impl Place {
    /// That of a global without a body.
    const NONE: Self = Self {
        position: u32::MAX,
        only_caller: None,
        first_caller: None,
        is_sure_to_vanish: false,
        travels: false,
        is_called: false,
        is_called_once: false,
        is_used: false,
        is_forced: false,
        is_recursive: false,
    };
}

pub(crate) struct Schedule {
    pub order: Vec<GlobalId>,
    places: Vec<Place>,
    /// By position: where its batch starts.
    batch_starts: Vec<usize>,
    /// By position. `None` if the function's task failed.
    pub results: Vec<OnceLock<Option<Done>>>,
}

/// The functions before the batch of one position.
#[derive(Clone, Copy)]
pub(crate) struct Finished<'a> {
    schedule: &'a Schedule,
    position: usize,
    batch_start: usize,
}

impl<'a> Finished<'a> {
    #[inline]
    pub fn get(self, id: GlobalId) -> Option<&'a Done> {
        let position = self.schedule.places.get(id.index())?.position as usize;
        if position < self.batch_start { self.schedule.results[position].wait().as_ref() } else { None }
    }

    /// Did anything call this function directly when the stage began?
    pub fn is_called(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_called
    }

    /// Did anything in the module name this function when the stage began? Any other will hardly get a call.
    pub fn is_used(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_used
    }

    /// Was one call the only use of this local function when the stage began?
    pub fn is_called_once(self, id: GlobalId) -> bool {
        self.schedule.places[id.index()].is_called_once
    }

    /// Does the function, or any call to it, say `alwaysinline`?
    pub fn is_forced(self, id: GlobalId) -> bool {
        self.schedule.places.get(id.index()).is_some_and(|place| place.is_forced)
    }

    /// Is the function at this position on a cycle of direct calls?
    pub fn is_recursive(self) -> bool {
        self.own_place().is_recursive
    }

    /// Will the function at this position be forced into all that use it, and then go?
    pub fn is_sure_to_vanish(self) -> bool {
        self.own_place().is_sure_to_vanish
    }

    /// Will the function at this position be forced, sooner or later, into one with other target features?
    pub fn travels(self) -> bool {
        self.own_place().travels
    }

    /// Does the function at this position have all the uses of `callee`?
    ///
    /// No other task can come by one before this one has finished. So if it inlines them all, nobody will ask for `callee`.
    pub fn is_only_caller_of(self, callee: GlobalId) -> bool {
        let only_caller = self.schedule.places.get(callee.index()).and_then(|place| place.only_caller);
        only_caller == Some(self.schedule.order[self.position])
    }

    /// Did the function at this position have the first call to `callee` when the stage began?
    pub fn is_first_caller_of(self, callee: GlobalId) -> bool {
        self.schedule.places[callee.index()].first_caller == Some(self.schedule.order[self.position])
    }

    pub fn precedes(self, first: GlobalId, second: GlobalId) -> bool {
        let position = |id: GlobalId| self.schedule.places.get(id.index()).map_or(u32::MAX, |place| place.position);
        position(first) < position(second)
    }

    fn own_place(self) -> &'a Place {
        &self.schedule.places[self.schedule.order[self.position].index()]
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
        let cycle_of = cycles(&usage, &functions, module.global_bound());
        let Line { order, batch_starts, is_forced } = Line::new(module, references, &usage, &functions, &cycle_of);
        let mut places = vec![Place::NONE; module.global_bound()];
        let attrs = |id| Program::new(module).function_attrs(id);
        // From the back, since a forced function travels with its callers.
        for (position, &id) in order.iter().enumerate().rev() {
            let mut callers = usage.calls(id).iter().map(|&(caller, _)| caller);
            let first_caller = callers.clone().next();
            let is_own = usage.all_calls(module, id).is_some() && module.global(id).comdat.is_none();
            let only_caller = first_caller.filter(|&first| is_own && callers.clone().all(|caller| caller == first));
            let leads_away = |caller: GlobalId| {
                places[caller.index()].travels || differ_in_features(&module.cx, attrs(caller), attrs(id))
            };
            places[id.index()] = Place {
                position: position as u32,
                only_caller,
                first_caller,
                is_sure_to_vanish: module.cx.attributes.function(attrs(id)).has(Attr::AlwaysInline)
                    && usage.lives_by_calls(module, id),
                travels: is_forced[id.index()] && callers.any(leads_away),
                is_called: usage.is_called(id),
                is_called_once: usage.is_called_once(module, id),
                is_used: usage.is_called(id) || usage.is_mentioned(id),
                is_forced: is_forced[id.index()],
                is_recursive: usage.callees(id).iter().any(|callee| cycle_of[callee.index()] == cycle_of[id.index()]),
            };
        }
        Self { results: order.iter().map(|_| OnceLock::new()).collect(), order, places, batch_starts }
    }

    /// The positions of each batch.
    pub fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        self.batch_starts.chunk_by(|a, b| a == b).map(|batch| batch[0]..batch[0] + batch.len())
    }

    pub fn finished_before(&self, position: usize) -> Finished<'_> {
        Finished { schedule: self, position, batch_start: self.batch_starts[position] }
    }
}
