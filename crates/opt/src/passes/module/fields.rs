//! Judges the places in one local variable whose accesses are all in sight, each by the accesses that overlap it.
//!
//! That gives what splitting the variable would, and leaves its layout as a debugger expects it.

use std::ops::Range;

use phinery_analysis::Facts;
use phinery_ir::{Body, Const, GlobalId, Inst, Module, Type};
use rustc_hash::FxHashMap;

use super::known::Known;

/// With more pairs of a place that is read and one that is written, the variable is judged as a whole.
const MAX_PAIRS: usize = 1 << 14;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub bytes: Range<u64>,
    /// That of a load or a store at exactly these bytes. Any other access may touch any of them.
    pub ty: Option<Type>,
}

impl Place {
    pub const WHOLE: Self = Self { bytes: 0..u64::MAX, ty: None };

    fn overlaps(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub function: GlobalId,
    pub inst: Inst,
}

#[derive(Clone, Copy)]
pub(super) enum Edit {
    Load(Const),
    LoadWithin(Facts),
    Remove,
}

#[derive(Default)]
pub(super) struct Fields {
    reads: Vec<(Site, Place)>,
    writes: Vec<(Site, Place)>,
    stored: FxHashMap<Place, Known>,
}

impl Fields {
    pub fn read(&mut self, site: Site, place: Place) {
        self.reads.push((site, place));
    }

    pub fn write(&mut self, module: &Module, site: Site, place: Place, value: Known) {
        let stored = self.stored.entry(place.clone()).or_insert(Known::Unseen);
        *stored = stored.meet(module, value);
        self.writes.push((site, place));
    }

    /// Lists the edits, and returns whether a write is left.
    pub fn judge(&self, module: &Module, initializer: Const, edits: &mut Vec<(Site, Edit)>) -> bool {
        let mut held: FxHashMap<&Place, Option<Edit>> = self.reads.iter().map(|(_, place)| (place, None)).collect();
        if held.len() * self.stored.len() > MAX_PAIRS {
            return true;
        }
        let mut scratch = Body::new(&[]);
        held.iter_mut().for_each(|(place, edit)| *edit = self.contents(module, &mut scratch, initializer, place));
        edits.extend(self.reads.iter().filter_map(|(site, place)| Some((*site, held[place]?))));
        held.retain(|_, edit| !matches!(edit, Some(Edit::Load(_))));

        let is_read: FxHashMap<&Place, bool> =
            self.stored.keys().map(|written| (written, held.keys().any(|read| read.overlaps(written)))).collect();
        edits.extend(self.writes.iter().filter(|(_, place)| !is_read[place]).map(|&(site, _)| (site, Edit::Remove)));
        is_read.values().any(|&is_read| is_read)
    }

    /// A load sees the initial value or a stored one, provided that no write covers just a part of it.
    fn contents(&self, module: &Module, scratch: &mut Body, initializer: Const, place: &Place) -> Option<Edit> {
        let initial = phinery_semantics::fold_load(module, initializer, place.bytes.start, place.ty?)?;
        if self.stored.keys().any(|written| written != place && written.overlaps(place)) {
            return None;
        }
        let Some(&stored) = self.stored.get(place) else { return Some(Edit::Load(initial)) };
        let leaf = scratch.constant(&module.cx, initial);
        match Known::of_leaf(module, scratch[leaf]).meet(module, stored) {
            Known::Constant(_) => Some(Edit::Load(initial)),
            Known::Within(facts) => Some(Edit::LoadWithin(facts)),
            Known::Unseen | Known::Anything => None,
        }
    }
}
