//! Thread-local variables. The C library knows nothing of an image, so its code calls `address` as its `__tls_get_addr`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::Definition;
use crate::libraries::Libraries;

/// A key with this bit has the loader's number for a library above it. A template's address is even.
const OF_LIBRARY: usize = 1;

type Lookup = unsafe extern "C" fn(&[usize; 2]) -> usize;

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

/// The loader's own `__tls_get_addr`.
fn loaders_lookup() -> Option<Lookup> {
    static ADDRESS: OnceLock<Option<usize>> = OnceLock::new();
    let address = (*ADDRESS.get_or_init(|| Libraries::default().find(b"__tls_get_addr")))?;
    // SAFETY: The psABI gives it this signature.
    Some(unsafe { std::mem::transmute::<usize, Lookup>(address) })
}

/// The key and the offset of a library's or the program's variable, if `address` is that of this thread's copy of one.
pub fn pair_in_library(address: usize) -> Option<[usize; 2]> {
    struct Search {
        address: usize,
        found: Option<[usize; 2]>,
    }
    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
        // SAFETY: The loader passes a library's description.
        let library = unsafe { &*library };
        // SAFETY: It is the pointer that was given to the loader, and nothing else uses it meanwhile.
        let search = unsafe { &mut *search.cast::<Search>() };
        if library.dlpi_tls_data.is_null() {
            return 0;
        }
        // SAFETY: A loaded library has this many headers there.
        let headers = unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        let offset = search.address.wrapping_sub(library.dlpi_tls_data.addr());
        if headers.iter().any(|header| header.p_type == libc::PT_TLS && (offset as u64) < header.p_memsz) {
            search.found = Some([(library.dlpi_tls_modid << 1) | OF_LIBRARY, offset]);
        }
        0
    }
    loaders_lookup()?;
    let mut search = Search { address, found: None };
    // SAFETY: The search outlives the call, and is what `visit` expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}

/// # Safety
///
/// The pair must hold the key of a template that is alive and an offset, or come from `pair_in_library`.
pub unsafe extern "C" fn address(&[key, offset]: &[usize; 2]) -> usize {
    if key & OF_LIBRARY != 0
        && let Some(lookup) = loaders_lookup()
    {
        // SAFETY: The loader has given out this number, and the JIT closes no library.
        return unsafe { lookup(&[key >> 1, offset]) };
    }
    // SAFETY: The caller has promised it.
    let template = unsafe { &*std::ptr::with_exposed_provenance::<Template>(key) };
    if LAST.get().0 != template.number {
        LAST.set((template.number, template.own_copy()));
    }
    LAST.get().1 + offset
}
