//! Rewrites a callee's debug locations to say where it was inlined.

use phinery_ir::{Context, Location, Md};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MAX_KEPT_TABLE: usize = 512;

#[derive(Default)]
pub struct Relocation {
    /// The call's own location. Without one, the inlined code gets no debug info.
    call: Option<Md>,
    /// The call as an `inlinedAt`, made when first needed.
    site: Option<Md>,
    moved: FxHashMap<Md, Md>,
}

impl Relocation {
    pub fn start(&mut self, call: Option<Md>) {
        (self.call, self.site) = (call, None);
        // Clearing takes as long as the table is large.
        if self.moved.capacity() > MAX_KEPT_TABLE {
            self.moved = FxHashMap::default();
        }
        self.moved.clear();
    }

    pub fn call(&self) -> Option<Md> {
        self.call
    }

    /// `location` with this call at the end of its chain of inlined calls.
    pub fn apply(&mut self, cx: &Context, location: Md) -> Option<Md> {
        let call = *cx.metadata.as_location(self.call?)?;
        let mut outer = *self.site.get_or_insert_with(|| cx.metadata.distinct_location(call));
        let (mut chain, mut next) = (SmallVec::<[(Md, Location); 8]>::new(), Some(location));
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
            let data = Location { inlined_at: outer.into(), ..data };
            // The site is new, so only a location that loses its line can ever be equal to one of these.
            outer = match data.line {
                _ if cx.metadata.is_distinct(link) => cx.metadata.distinct_location(data),
                0 => cx.metadata.location(data),
                _ => cx.metadata.unprecedented_location(data),
            };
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
        if let Some(&moved) = self.moved.get(&hints) {
            return moved;
        }
        let operands: Vec<Md> = operands
            .filter_map(|operand| if is_location(&operand) { self.apply(cx, operand) } else { Some(operand) })
            .collect();
        *self.moved.entry(hints).or_insert(cx.metadata.self_referential(operands))
    }
}
