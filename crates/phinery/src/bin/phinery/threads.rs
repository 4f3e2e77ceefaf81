//! How many threads a compilation may use: its own, and one more for each job slot that make or cargo has to spare.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use jobserver::{Acquired, Client};

use crate::failure::{Failure, Outcome};
use crate::signals;

/// Less bitcode than this is optimized in a few milliseconds, which more threads would not shorten.
const BYTES_PER_THREAD: usize = 128 << 10;

/// Dropping a slot gives it back. A build that has lost one runs with fewer jobs to its end.
static BORROWED: Mutex<Vec<Acquired>> = Mutex::new(Vec::new());

fn borrowed() -> MutexGuard<'static, Vec<Acquired>> {
    BORROWED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sizes the pool for a command that the user runs by itself. The default is a thread for each core.
pub fn set_count(count: Option<NonZeroUsize>) -> Outcome<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.map_or(0, NonZeroUsize::get));
    pool.use_current_thread().build_global().map_err(Failure::new)
}

pub struct Threads {
    server: Option<Client>,
    /// Whether it takes every core if there is no jobserver.
    is_alone: bool,
}

impl Threads {
    /// Connects to the jobserver, if there is one. The program must call this before it opens any file.
    #[expect(unsafe_code, reason = "make passes its jobserver as bare file descriptors")]
    pub fn from_make() -> Self {
        // SAFETY: Nothing has been opened yet, so a descriptor that `MAKEFLAGS` names is inherited or closed, and nothing
        // else in this process owns it. The call checks that it is open and a pipe.
        Self { server: unsafe { Client::from_env_ext(true) }.client.ok(), is_alone: false }
    }

    /// A link is the last step, and seldom has another beside it.
    pub fn for_link(&self) -> Self {
        Self { server: self.server.clone(), is_alone: true }
    }

    /// Runs `work`, which optimizes `size` bytes of bitcode, on a pool of its own.
    pub fn run<T: Send>(&self, size: usize, work: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
        let useful = match size / BYTES_PER_THREAD {
            0 | 1 => 1,
            shares => shares.min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get)),
        };
        let count = match &self.server {
            Some(server) => 1 + borrow(server, useful - 1),
            None if self.is_alone => useful,
            None => 1,
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
        let outcome = phinery_ir::catch_panic(|| pool.map_err(Failure::new)?.install(work));
        borrowed().clear();
        outcome.unwrap_or_else(|message| Err(Failure::new(message)))
    }
}

/// Takes up to `wanted` slots that are free now, and returns how many.
fn borrow(server: &Client, wanted: usize) -> usize {
    static WATCH: Once = Once::new();
    if wanted == 0 {
        return 0;
    }
    WATCH.call_once(|| _ = signals::on_fatal(give_back));
    // The lock keeps the clean-up from running between taking a slot and listing it.
    let mut slots = borrowed();
    slots.extend((0..wanted).map_while(|_| server.try_acquire().ok()?));
    slots.len()
}

fn give_back() {
    let mut slots = borrowed();
    slots.clear();
    // Held to the end, so that no more are taken.
    std::mem::forget(slots);
}
