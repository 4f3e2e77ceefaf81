//! Shows on a terminal that long work is going on. Short work shows nothing.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// A spinner, until this is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(message: String) -> Self {
        let (sender, receiver) = mpsc::channel();
        let spin = move || {
            let goes_on_after = |time| receiver.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on_after(PATIENCE) {
                let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("a valid template");
                let spinner = ProgressBar::new_spinner().with_style(style).with_message(message).with_elapsed(PATIENCE);
                while goes_on_after(TICK) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        };
        Self(std::io::stderr().is_terminal().then(|| (sender, thread::spawn(spin))))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
