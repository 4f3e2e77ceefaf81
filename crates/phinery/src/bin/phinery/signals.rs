//! What must be undone when a signal ends the program.

use std::io;
use std::sync::{Mutex, PoisonError};

static CLEAN_UPS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// Runs `clean_up` on a thread of its own if a signal comes, and then lets the signal do what it would have done.
pub fn on_fatal(clean_up: fn()) -> io::Result<()> {
    let mut clean_ups = CLEAN_UPS.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    if clean_ups.is_empty() {
        watch()?;
    }
    clean_ups.push(clean_up);
    Ok(())
}

#[cfg(unix)]
fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    // A handler for an ignored signal would undo `nohup`, and let Ctrl-C end a job in the background.
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
    let mut signals = signal_hook::iterator::Signals::new(fatal.into_iter().filter(|&signal| !is_ignored(signal)))?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let clean_ups = CLEAN_UPS.lock().unwrap_or_else(PoisonError::into_inner).clone();
            clean_ups.iter().for_each(|clean_up| clean_up());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "only `sigaction` tells what the parent has set")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: Zeros are a valid `sigaction`. With no new action, the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
