//! Finds symbols in the process and in shared libraries.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

/// The handles of libraries. They are never closed, since one may have left handlers and threads behind.
#[derive(Default)]
pub struct Libraries(Vec<usize>);

impl Libraries {
    /// # Safety
    ///
    /// The library's constructors run.
    pub unsafe fn load(&mut self, name: &str) -> Result<(), String> {
        let path = CString::new(name).map_err(|_| "a library's name cannot hold a zero byte")?;
        // SAFETY: The name is a C string, and the caller answers for the constructors.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        if handle.is_null() {
            // SAFETY: After a failure there is a message, which lasts until this thread's next call.
            return Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned());
        }
        self.0.push(handle.expose_provenance());
        Ok(())
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let name = CString::new(name).ok()?;
        let find_in = |handle: usize| {
            // SAFETY: The handle is an open library's, or stands for the process.
            let address = unsafe { libc::dlsym(std::ptr::with_exposed_provenance_mut(handle), name.as_ptr()) };
            Some(address.expose_provenance()).filter(|&address| address != 0)
        };
        let own = self.0.iter().copied().chain([libc::RTLD_DEFAULT.addr()]).find_map(find_in);
        own.or_else(|| support().iter().copied().find_map(find_in))
    }
}

/// The libraries that generated code may call without the source's saying so, as far as the system has them.
fn support() -> &'static [usize] {
    static HANDLES: OnceLock<Vec<usize>> = OnceLock::new();
    HANDLES.get_or_init(|| {
        let mut libraries = Libraries::default();
        for name in ["libm.so.6", "libgcc_s.so.1", "libatomic.so.1"] {
            // SAFETY: These belong to the system's runtime, which any program may load.
            let _ = unsafe { libraries.load(name) };
        }
        libraries.0
    })
}
