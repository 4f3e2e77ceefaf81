//! The program's allocator: free lists by size for each thread, cut from huge pages.
//!
//! A run makes millions of small allocations and touches most of its memory once, so the system allocator's searching
//! and the kernel's page faults are a large share of it. `docs/benchmarks.md` has the measured gain.
//!
//! Why it is sound: a small block is cut once from a chunk that is never freed, and is at any time either with its
//! owner or on exactly one thread's list. Its class follows from its layout, which the caller repeats when it frees
//! it. Only a list's own thread touches it, and nothing here allocates, so it is never reentered.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// Every small block's size and address are multiples of this.
const GRAIN: usize = 16;
/// Larger blocks come from the system, which can give them back.
const MAX_SMALL: usize = 1 << 20;
const CLASSES: usize = 60;
#[cfg(target_os = "linux")]
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
const CHUNK: Layout = chunk(4 * HUGE_PAGE, HUGE_PAGE);
/// A thread that only waits for clang or for others needs no more, and clearing a huge page would be most of its work.
const FIRST_CHUNK: Layout = chunk(256 << 10, GRAIN);

const fn chunk(size: usize, align: usize) -> Layout {
    match Layout::from_size_align(size, align) {
        Ok(layout) => layout,
        Err(_) => panic!("the alignment is a power of two"),
    }
}

pub struct Allocator;

struct Heap {
    /// The first word of a free block points to the next.
    free: [Cell<*mut u8>; CLASSES],
    next: Cell<*mut u8>,
    left: Cell<usize>,
}

thread_local! {
    static HEAP: Heap = const { Heap { free: [const { Cell::new(null_mut()) }; CLASSES], next: Cell::new(null_mut()), left: Cell::new(0) } };
}

/// A small layout's class, and the size of that class: a step of `GRAIN` up to 128 bytes, then four for each doubling.
#[inline]
fn class_of(layout: Layout) -> Option<(usize, usize)> {
    let last = layout.size().saturating_sub(1);
    let shift = (last | 64).ilog2() as usize - 2;
    (last < MAX_SMALL && layout.align() <= GRAIN)
        .then(|| (4 * (shift - 4) + (last >> shift), ((last >> shift) + 1) << shift))
}

/// Asks for huge pages in a block that has just been allocated, and returns it.
#[inline(never)]
fn with_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if !block.is_null() && size >= HUGE_PAGE {
        let lead = block.addr() % PAGE;
        // SAFETY: this advice changes neither the contents nor the validity of memory, and failing is harmless.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), size + lead, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = size;
    block
}

/// A block that was freed long ago has left the cache, and the next allocation of its class starts by reading it.
#[inline]
fn prefetch(block: *const u8) {
    // SAFETY: a prefetch reads nothing that the program sees, and cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(block.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = block;
}

impl Heap {
    #[inline(never)]
    fn cut(&self, size: usize) -> *mut u8 {
        if self.left.get() < size {
            let is_first = self.next.get().is_null() && size <= FIRST_CHUNK.size();
            let layout = if is_first { FIRST_CHUNK } else { CHUNK };
            // SAFETY: the layout is not empty.
            let chunk = with_huge_pages(unsafe { System.alloc(layout) }, layout.size());
            if chunk.is_null() {
                return chunk;
            }
            self.next.set(chunk);
            self.left.set(layout.size());
        }
        self.left.set(self.left.get() - size);
        self.next.replace(self.next.get().wrapping_add(size))
    }
}

// SAFETY: see the top of the file.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((class, size)) = class_of(layout) else {
            // SAFETY: the caller's promises are the system allocator's.
            return with_huge_pages(unsafe { System.alloc(layout) }, layout.size());
        };
        HEAP.with(|heap| match heap.free[class].get() {
            block if block.is_null() => heap.cut(size),
            block => {
                // SAFETY: a block on a list is ours, is aligned, and starts with the next one's address.
                let next = unsafe { block.cast::<*mut u8>().read() };
                prefetch(next);
                heap.free[class].replace(next)
            }
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout) {
            // SAFETY: the caller gives up a block of at least `GRAIN` aligned bytes.
            Some((class, _)) => {
                HEAP.with(|heap| unsafe { block.cast::<*mut u8>().write(heap.free[class].replace(block)) })
            }
            // SAFETY: a layout without a class came from the system.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size makes a valid layout, and that `block` has the old one.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class_of(layout), class_of(wanted)) {
                (None, None) => with_huge_pages(System.realloc(block, layout, size), size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_which_holds_its_layouts() {
        let mut sizes = [None; CLASSES];
        for wanted in 1..=MAX_SMALL {
            let (class, size) = class_of(Layout::from_size_align(wanted, 8).unwrap()).unwrap();
            assert!(size >= wanted && size % GRAIN == 0 && *sizes[class].get_or_insert(size) == size);
        }
        assert_eq!(class_of(Layout::from_size_align(MAX_SMALL + 1, 8).unwrap()), None);
        assert_eq!(class_of(Layout::from_size_align(8, 2 * GRAIN).unwrap()), None);
    }
}
