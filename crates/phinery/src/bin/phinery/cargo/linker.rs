//! Stands in for the linker that rustc calls, and passes it objects in the place of the bitcode.

use std::ffi::OsString;
use std::path::Path;

use bstr::ByteSlice;

use super::invocation::Invocation;
use super::llvm::RustLld;
use super::rustc::CALL_FILE;
use crate::backend::Backend;
use crate::failure::{Failure, Outcome};
use crate::lto::Link;
use crate::process;
use crate::threads::Threads;

/// The first word is the path by which rustc has called the stand-in.
pub fn run(words: &[OsString]) -> Outcome {
    let threads = Threads::from_make();
    let stand_in = words.first().map(Path::new).and_then(|path| path.parent()?.parent());
    let call = stand_in.and_then(|directory| Some((directory, std::fs::read(directory.join(CALL_FILE)).ok()?)));
    let (directory, call) = call.ok_or_else(|| Failure::wrong_call("only `cargo phinery` can set up this linker"))?;
    let call: Vec<OsString> = call.split_str("\0").map(|word| word.to_os_str_lossy().into_owned()).collect();
    let invocation = Invocation::parse(&call);

    let llvm = RustLld::new(&invocation, directory);
    let backend = Backend { level: invocation.level(), options: invocation.options(), threads: &threads, llvm: &llvm };
    let link = Link::new(invocation.codegen("linker").unwrap_or("cc").as_ref(), &words[1..], directory)?;
    let status = if invocation.merges() { link.run_merged(&backend) } else { link.run_apart(&backend) };
    status.map(process::exit_code)
}
