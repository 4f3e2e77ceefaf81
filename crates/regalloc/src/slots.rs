//! Gives stack slots to the webs that need them. Webs of one size share a slot if one ends before the other starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Location;
use crate::function::Point;
use crate::webs::Webs;

/// Sets the home of each web in `spilled`, and returns the sizes of the slots.
pub fn assign_slots(webs: &Webs, mut spilled: Vec<u32>, may_share: bool, homes: &mut [Location]) -> Vec<u8> {
    spilled.sort_unstable_by_key(|&web| (webs.all[web as usize].segments[0].start, web));
    let mut sizes = Vec::new();
    // For each power of two, the slots of that size with the point from which they are free.
    let mut by_size: [BinaryHeap<Reverse<(Point, u32)>>; 8] = Default::default();
    for id in spilled {
        let web = &webs.all[id as usize];
        let slots = &mut by_size[web.bytes.ilog2() as usize];
        // A store may run just before the instruction at which its web was last in a register.
        let start = web.segments[0].start & !1;
        let slot = match slots.peek() {
            Some(&Reverse((free_from, slot))) if may_share && free_from <= start => {
                slots.pop();
                slot
            }
            _ => {
                sizes.push(web.bytes);
                sizes.len() as u32 - 1
            }
        };
        slots.push(Reverse((web.segments[web.segments.len() - 1].end, slot)));
        homes[id as usize] = Location::Slot(slot);
    }
    sizes
}
