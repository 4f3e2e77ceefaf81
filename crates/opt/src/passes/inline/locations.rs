//! Rewrites a callee's debug locations to say where it was inlined.
//!
//! A location holds the whole chain of calls that it was inlined through, and each inlining makes that chain anew. A line
//! of thin wrappers would thus take quadratic room, though its code stays small. What is inlined must not depend on debug
//! info, so the chain is cut instead: code beyond the cut counts as part of the last call before it.

use phinery_ir::{Context, Location, Md};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many inlined frames of a callee are kept.
const MAX_DEPTH: u32 = 100;
const MAX_KEPT_TABLE: usize = 512;

#[derive(Default)]
pub struct Relocation {
    /// The call's own location. Without one, the inlined code gets no debug info.
    call: Option<Md>,
    /// Without this, all inlined code takes the call's location, and its variables go.
    keeps_frames: bool,
    /// The call as an `inlinedAt`, made when first needed.
    site: Option<Md>,
    moved: FxHashMap<Md, Moved>,
}

#[derive(Clone, Copy)]
struct Moved {
    node: Md,
    /// The frames from the call down to the original.
    depth: u32,
}

impl Relocation {
    pub fn start(&mut self, call: Option<Md>, keeps_frames: bool) {
        self.call = call;
        self.keeps_frames = keeps_frames;
        self.site = None;
        // Clearing takes as long as the table is large.
        if self.moved.capacity() > MAX_KEPT_TABLE {
            self.moved = FxHashMap::default();
        }
        self.moved.clear();
    }

    pub fn call(&self) -> Option<Md> {
        self.call
    }

    /// The new location of an instruction.
    pub fn of_code(&mut self, cx: &Context, location: Md) -> Option<Md> {
        self.apply(cx, location).map(|moved| moved.node)
    }

    /// The new location of a debug record, unless its variable's frame is gone.
    pub fn of_record(&mut self, cx: &Context, location: Md) -> Option<Md> {
        self.apply(cx, location).filter(|moved| moved.depth <= MAX_DEPTH).map(|moved| moved.node)
    }

    /// `location` with this call at the end of its chain of inlined calls.
    fn apply(&mut self, cx: &Context, location: Md) -> Option<Moved> {
        let call = *cx.metadata.as_location(self.call.filter(|_| self.keeps_frames)?)?;
        let site = *self.site.get_or_insert_with(|| cx.metadata.distinct_location(call));
        let mut outer = Moved { node: site, depth: 0 };
        let mut chain = SmallVec::<[(Md, Location); 8]>::new();
        let mut next = Some(location);
        while let Some(link) = next {
            if let Some(&moved) = self.moved.get(&link) {
                outer = moved;
                break;
            }
            let data = *cx.metadata.as_location(link)?;
            chain.push((link, data));
            next = data.inlined_at.expand();
        }
        for (link, data) in chain.into_iter().rev() {
            let data = Location { inlined_at: outer.node.into(), ..data };
            let node = match data.line {
                _ if outer.depth >= MAX_DEPTH => outer.node,
                _ if cx.metadata.is_distinct(link) => cx.metadata.distinct_location(data),
                // The site is new, so only a location that loses its line can ever be equal to one of these.
                0 => cx.metadata.location(data),
                _ => cx.metadata.unprecedented_location(data),
            };
            outer = Moved { node, depth: outer.depth + 1 };
            self.moved.insert(link, outer);
        }
        Some(outer)
    }

    /// A loop's hints, with the locations among them moved.
    pub fn loop_hints(&mut self, cx: &Context, hints: Md) -> Md {
        let operands =
            cx.metadata.as_tuple(hints).unwrap_or_default().iter().skip(1).filter_map(|operand| operand.expand());
        let is_location = |&operand: &Md| cx.metadata.as_location(operand).is_some();
        if !operands.clone().any(|operand| is_location(&operand)) {
            return hints;
        }
        if let Some(moved) = self.moved.get(&hints) {
            return moved.node;
        }
        let operands: Vec<Md> = operands
            .filter_map(|operand| if is_location(&operand) { self.of_code(cx, operand) } else { Some(operand) })
            .collect();
        let node = cx.metadata.self_referential(operands);
        self.moved.insert(hints, Moved { node, depth: 0 });
        node
    }
}
