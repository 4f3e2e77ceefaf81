//! Asks the kernel for huge pages, for as long as they come quickly.
//!
//! One huge page usually takes a tenth of the time of its 512 small ones. But the kernel may have to compact memory for
//! it, and a virtual machine may have given its large free blocks back to the host. It then takes seven times as long as
//! the small ones, and so will the next.

pub const SIZE: usize = 2 << 20;

/// Returns the block, with no byte changed.
#[inline]
pub fn request(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() && size >= SIZE {
        #[cfg(target_os = "linux")]
        linux::request(block, size);
    }
    block
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::{Duration, Instant};

    use super::SIZE;

    const SMALL_SIZE: usize = 4 << 10;
    /// About twice what the small pages take.
    const PATIENCE: Duration = Duration::from_micros(1500);

    static ARE_SLOW: AtomicBool = AtomicBool::new(false);

    #[inline(never)]
    pub fn request(block: *mut u8, size: usize) {
        if ARE_SLOW.load(Ordering::Relaxed) {
            return;
        }
        advise(block, size, libc::MADV_HUGEPAGE);
        let lead = block.addr().next_multiple_of(SIZE) - block.addr();
        if lead + SIZE > size {
            return;
        }
        let start = Instant::now();
        advise(block.wrapping_add(lead), SMALL_SIZE, libc::MADV_POPULATE_WRITE);
        if start.elapsed() > PATIENCE {
            ARE_SLOW.store(true, Ordering::Relaxed);
            advise(block, size, libc::MADV_NOHUGEPAGE);
        }
    }

    fn advise(block: *mut u8, size: usize, advice: c_int) {
        let lead = block.addr() % SMALL_SIZE;
        // SAFETY: no advice in this file changes the contents or the validity of memory, and failing is harmless.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), size + lead, advice) };
    }
}
