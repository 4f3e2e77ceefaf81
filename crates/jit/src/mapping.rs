//! Pages of memory, which start out writable and may then become executable instead.

use std::io;
use std::ops::Range;

pub const PAGE: usize = 4096;

pub struct Mapping {
    start: usize,
    len: usize,
}

/// A mapping while it is being filled.
pub struct Writable(Mapping);

impl Writable {
    pub fn new(len: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: A new anonymous mapping at no fixed place touches no memory that is in use.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(Mapping { start: start.expose_provenance(), len }))
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// The bytes from an address within the mapping on.
    pub fn at(&mut self, address: usize) -> &mut [u8] {
        // SAFETY: The pages are mapped, writable and zeroed, and nothing else refers to them until they are sealed.
        let all =
            unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(self.0.start), self.0.len) };
        &mut all[address - self.0.start..]
    }

    /// Both ranges are of whole pages within the mapping. The rest stays writable.
    pub fn seal(self, code: Range<usize>, constants: Range<usize>) -> io::Result<Mapping> {
        for (range, protection) in [(code, libc::PROT_READ | libc::PROT_EXEC), (constants, libc::PROT_READ)] {
            assert!(self.0.start <= range.start && range.end <= self.0.start + self.0.len);
            // SAFETY: The pages are this mapping's, and no reference to them is left.
            if unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(range.start), range.len(), protection) }
                != 0
            {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(self.0)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: The pages are this mapping's alone, and whatever uses them borrows its owner.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.start), self.len) };
    }
}
