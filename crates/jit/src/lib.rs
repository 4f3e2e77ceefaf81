//! Internal to phinery: links objects into the running process, on x86-64 Linux.
//!
//! Each object is loaded as a shared library would be. It is one mapping, so its own parts are near each other, and it reaches
//! everything else through a table of addresses.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![expect(unsafe_code, reason = "mapping code and running it cannot be done without it")]

mod image;
mod layout;
mod libraries;
mod linker;
mod mapping;
mod per_thread;
mod prepare;
mod tools;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};

use phinery_codegen::model::Object;
use rustc_hash::FxHashMap;

use crate::image::Image;
use crate::libraries::Libraries;
pub use crate::prepare::prepare;

#[derive(Debug)]
pub enum Error {
    Undefined(String),
    Redefined(String),
    Unsupported(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined(name) => write!(f, "nothing defines `{name}`"),
            Self::Redefined(name) => write!(f, "`{name}` is defined already"),
            Self::Unsupported(what) => write!(f, "cannot load {what} into memory"),
        }
    }
}

/// What a symbol stands for.
#[derive(Clone, Copy)]
enum Definition {
    Address(usize),
    /// A place in each thread's copy of the `per_thread::Template` at this address.
    PerThread {
        template: usize,
        offset: usize,
    },
}

/// The objects that have been loaded together, and what they can refer to.
#[derive(Default)]
pub struct Process {
    images: Vec<Image>,
    symbols: FxHashMap<Vec<u8>, Definition>,
    libraries: Libraries,
    /// How many images have had their constructors run, and the lock that is held meanwhile.
    constructed: AtomicUsize,
    constructing: Mutex<()>,
    /// The thread that holds the lock.
    constructor: Mutex<Option<ThreadId>>,
    writes_perf_map: bool,
}

impl Process {
    pub fn write_perf_map(&mut self) {
        self.writes_perf_map = true;
    }

    pub fn define(&mut self, name: &[u8], address: usize) -> Result<(), Error> {
        if self.symbols.contains_key(name) {
            return Err(Error::Redefined(name.escape_ascii().to_string()));
        }
        self.symbols.insert(name.into(), Definition::Address(address));
        Ok(())
    }

    /// # Safety
    ///
    /// The library's constructors run.
    pub unsafe fn load_library(&mut self, name: &str) -> Result<(), String> {
        // SAFETY: The caller answers for them.
        unsafe { self.libraries.load(name) }
    }

    pub fn add(&mut self, mut object: Object) -> Result<(), Error> {
        let (image, exports) = Image::load(&mut object, &self.symbols, &self.libraries)?;
        if self.writes_perf_map || std::env::var_os("PHINERY_PERF_MAP").is_some() {
            tools::add_to_perf_map(&object);
        }
        self.symbols.extend(exports);
        self.images.push(image);
        Ok(())
    }

    pub fn address(&self, name: &[u8]) -> Option<usize> {
        if let Definition::Address(address) = *self.symbols.get(name)? { Some(address) } else { None }
    }

    /// # Safety
    ///
    /// The constructors must be safe to run now, and the destructors when this is dropped.
    #[inline]
    pub unsafe fn run_constructors(&self) {
        if self.constructed.load(Ordering::Acquire) == self.images.len() {
            return;
        }
        // A constructor may call the host, which may call back.
        let constructor = || self.constructor.lock().unwrap_or_else(PoisonError::into_inner);
        if *constructor() == Some(thread::current().id()) {
            return;
        }
        let _only_one = self.constructing.lock().unwrap_or_else(PoisonError::into_inner);
        *constructor() = Some(thread::current().id());
        for image in &self.images[self.constructed.load(Ordering::Acquire)..] {
            // SAFETY: The caller answers for them.
            unsafe { image.construct() };
            self.constructed.fetch_add(1, Ordering::Release);
        }
        *constructor() = None;
    }

    /// # Safety
    ///
    /// The destructors must be safe to run now.
    pub unsafe fn run_destructors(&self) {
        let constructed = self.constructed.swap(0, Ordering::AcqRel);
        for (index, image) in self.images.iter().enumerate().rev() {
            // SAFETY: The caller answers for them. Code that was called by its address may have left exit handlers too.
            unsafe { image.destruct(index < constructed) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // All are destructed before any is unmapped, since one may hold pointers into a later one.
        // SAFETY: Whoever has run the constructors has answered for the destructors.
        unsafe { self.run_destructors() };
        if self.images.iter().any(|image| image.hooks_threads) {
            std::mem::forget(std::mem::take(&mut self.images));
        }
        // The unwinder searches its list from the newest table on.
        while self.images.pop().is_some() {}
    }
}
