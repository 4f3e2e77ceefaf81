//! Lets a panic, which is a fault of phinery's, say what was being worked on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{GlobalId, Module};

/// Runs `work`, and gives the message of a panic in it. Whatever `work` was changing is then of no further use.
#[inline]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        text.unwrap_or("a panic").to_owned()
    })
}

impl Module {
    /// Runs `work`. A panic in it goes on, with `activity` and the global's name before its message.
    #[inline]
    pub fn while_busy<T>(&self, activity: &str, id: GlobalId, work: impl FnOnce() -> T) -> T {
        catch_panic(work).unwrap_or_else(|message| {
            resume_unwind(Box::new(format!("{activity} `@{}`: {message}", self.name(id).escape_ascii())))
        })
    }
}
