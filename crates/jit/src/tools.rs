//! Tells the unwinder, gdb and `perf` of code that is in no file.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use phinery_codegen::model::{Object, Place, SymbolKind};

unsafe extern "C" {
    fn __register_frame(table: usize);
    fn __deregister_frame(table: usize);
}

/// A table of frames that libgcc's unwinder knows of.
pub struct Frames(usize);

impl Frames {
    /// # Safety
    ///
    /// The address must be that of an `.eh_frame` section that ends with a zero, and stays there until this is dropped.
    pub unsafe fn register(table: usize) -> Self {
        // SAFETY: The caller has promised it.
        unsafe { __register_frame(table) };
        Self(table)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        // SAFETY: It was registered, and is still there.
        unsafe { __deregister_frame(self.0) }
    }
}

/// As in "JIT Compilation Interface" of gdb's manual, which reads these from outside.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

/// It is held while the descriptor or any entry is touched.
static LIST: Mutex<()> = Mutex::new(());

/// The debugger has a breakpoint here.
#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify() {
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// An object file in gdb's list.
pub struct DebuggerEntry {
    entry: usize,
    _file: Vec<u8>,
}

impl DebuggerEntry {
    /// The file's sections must have the addresses that they have in memory.
    pub fn register(file: Vec<u8>) -> Self {
        let _held = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: The lock is held, and each entry in the list is alive until it is taken out.
        let entry = unsafe {
            let next = DESCRIPTOR.first;
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous: null_mut(),
                file: file.as_ptr(),
                size: file.len() as u64,
            }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            DESCRIPTOR = Descriptor { version: 1, action: REGISTER, relevant: entry, first: entry };
            entry
        };
        notify();
        Self { entry: entry.expose_provenance(), _file: file }
    }
}

impl Drop for DebuggerEntry {
    fn drop(&mut self) {
        let _held = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = std::ptr::with_exposed_provenance_mut::<Entry>(self.entry);
        // SAFETY: The lock is held. The entry came from a box, and once the debugger has heard, nothing points to it.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            DESCRIPTOR.action = UNREGISTER;
            DESCRIPTOR.relevant = entry;
            notify();
            DESCRIPTOR.action = 0;
            DESCRIPTOR.relevant = null_mut();
            drop(Box::from_raw(entry));
        }
    }
}

/// A profile without the names is no reason to stop the program, so a failure goes unsaid.
pub fn add_to_perf_map(object: &Object) {
    let mut lines = String::new();
    for symbol in object.symbols.values().filter(|symbol| symbol.kind == SymbolKind::Function) {
        if let Place::At(section, offset) = symbol.place {
            let _ = writeln!(
                lines,
                "{:x} {:x} {}",
                object.sections[section].address + offset,
                symbol.size,
                symbol.name.escape_ascii()
            );
        }
    }
    // Anybody can write in that directory, and so could have put a link there.
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = File::options().create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(path);
    let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
}
