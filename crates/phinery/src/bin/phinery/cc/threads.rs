//! How many threads a compilation may use: its own, and one more for each job slot that make has to spare.

use std::num::NonZeroUsize;

use jobserver::Client;

use crate::failure::{Failure, Outcome};

/// Less bitcode than this is optimized in a few milliseconds, which more threads would not shorten.
const BYTES_PER_THREAD: usize = 128 << 10;

pub struct Threads(Option<Client>);

impl Threads {
    /// Connects to make's jobserver, if there is one. The program must call this before it opens any file.
    #[expect(unsafe_code, reason = "make passes its jobserver as bare file descriptors")]
    pub fn from_make() -> Self {
        // SAFETY: Nothing has been opened yet, so a descriptor that `MAKEFLAGS` names is inherited or closed, and nothing
        // else in this process owns it. The call checks that it is open and a pipe.
        Self(unsafe { Client::from_env_ext(true) }.client.ok())
    }

    /// Runs `work`, which optimizes `size` bytes of bitcode, on a pool of its own.
    pub fn run<T: Send>(&self, size: usize, work: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let spare_slot = |_| self.0.as_ref()?.try_acquire().ok()?;
        let slots: Vec<_> = (1..cores.min(size / BYTES_PER_THREAD)).map_while(spare_slot).collect();
        rayon::ThreadPoolBuilder::new().num_threads(1 + slots.len()).build().map_err(Failure::new)?.install(work)
    }
}
