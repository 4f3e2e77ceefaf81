//! Thread-local variables. The C library knows nothing of an image, so its code calls `address` as its `__tls_get_addr`.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Definition;

/// What an image's variables start as, and each thread's copy of that. The copies last as long as the image.
pub struct Template {
    /// No other has had it, as one might have had this address.
    number: u64,
    bytes: Range<usize>,
    align: usize,
    copies: Mutex<FxHashMap<u64, Vec<u8>>>,
}

fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

thread_local! {
    /// Neither has a destructor, so both can still be used while the thread is ending.
    static THREAD: Cell<u64> = const { Cell::new(0) };
    /// The number of the template that was used last, and the address of this thread's copy.
    static LAST: Cell<(u64, usize)> = const { Cell::new((0, 0)) };
}

impl Template {
    pub fn new(bytes: Range<usize>, align: usize) -> Self {
        Self { number: fresh_number(), bytes, align, copies: Mutex::default() }
    }

    /// What the code passes to `address`. The template must not move afterwards.
    pub fn key(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    pub fn place_of(&self, address: usize) -> Definition {
        Definition::PerThread { template: self.key(), offset: address - self.bytes.start }
    }

    #[cold]
    fn own_copy(&self) -> usize {
        if THREAD.get() == 0 {
            THREAD.set(fresh_number());
        }
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = copies.entry(THREAD.get()).or_insert_with(|| {
            let mut room = vec![0; self.bytes.len() + self.align];
            let lead = room.as_ptr().align_offset(self.align);
            // SAFETY: These bytes are in the image's mapping, and nothing writes them once it is loaded.
            let first = unsafe {
                std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.bytes.start), self.bytes.len())
            };
            room[lead..][..first.len()].copy_from_slice(first);
            room
        });
        copy.as_mut_ptr().expose_provenance().next_multiple_of(self.align)
    }
}

/// # Safety
///
/// The pair must hold the key of a template that is alive, and an offset.
pub unsafe extern "C" fn address(&[key, offset]: &[usize; 2]) -> usize {
    // SAFETY: The caller has promised it.
    let template = unsafe { &*std::ptr::with_exposed_provenance::<Template>(key) };
    if LAST.get().0 != template.number {
        LAST.set((template.number, template.own_copy()));
    }
    LAST.get().1 + offset
}
