//! One call of rustc by cargo, with phinery behind it.
//!
//! Cargo counts a crate as built only once this has succeeded. So whatever is left by a call that is killed, or that runs
//! out of room, is built again before anything uses it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::invocation::Invocation;
use super::llvm::RustLld;
use super::{launcher, setting};
use crate::backend::Backend;
use crate::failure::{Failure, Outcome, note, say};
use crate::threads::Threads;
use crate::{archive, output, process, response, temporary};

/// With these, rustc's objects are bitcode that no pass has touched. One unit has one copy of each inlined function, where
/// sixteen may each have their own.
const ADDED: [&str; 4] = ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cembed-bitcode=yes"];
const REPLACED: [&str; 5] = ["lto", "linker-plugin-lto", "codegen-units", "embed-bitcode", "linker"];

/// For jemalloc, which rustc allocates with. Huge pages save most of its page faults, and with one arena the thread that
/// writes the bitcode reuses what the front end has freed.
const ALLOCATOR_SETTING: (&str, &str) = ("MALLOC_CONF", "thp:always,metadata_thp:always,narenas:1");

/// In the directory that the stand-in for the linker is in: the call's words, with a zero byte after each.
pub const CALL_FILE: &str = "call";

pub fn run(words: &[OsString]) -> Outcome {
    let threads = Threads::from_make();
    let invocation = Invocation::parse(words);
    let root = std::env::var_os(setting::ROOT).map(PathBuf::from);
    let is_ours = invocation.directory().zip(root).is_some_and(|(directory, root)| directory.starts_with(root));
    if !is_ours || !invocation.is_optimizing() {
        return process::replace_with(&mut rustc(words));
    }
    if let Some(lack) = invocation.lack() {
        // The cause is the same for every crate, so only the package that was asked for tells of it.
        if std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
            note(format!("{lack}, so rustc's own LLVM compiles `{}` and its dependencies", invocation.name()));
        }
        return process::replace_with(&mut rustc(words));
    }

    let directory = temporary::directory().map_err(temporary::cannot_use)?;
    let llvm = RustLld::new(&invocation, directory.path());
    let mut command = for_bitcode(&invocation, directory.path()).map_err(temporary::cannot_use)?;
    // Without another way to LLVM, rustc may have to start again. Cargo must then not have heard of the first run's
    // metadata, or the crates that it starts on that would not fit the second's.
    command.stderr(if llvm.is_present() { Stdio::inherit() } else { Stdio::piped() });
    let done = process::capture(command.stdin(Stdio::inherit()).stdout(Stdio::inherit()))?;
    let backend = Backend { level: invocation.level(), options: invocation.options(), threads: &threads, llvm: &llvm };
    let finished = if done.status.success() { finish(&invocation, &backend) } else { Ok(()) };
    llvm.show_notes();
    if llvm.was_missed() {
        return process::wait_for(&mut rustc(words));
    }
    say(&done.stderr);
    finished.map(|()| process::exit_code(done.status))
}

/// The call, within the user's own wrapper.
fn rustc(words: &[OsString]) -> Command {
    let wrapper = std::env::var_os(setting::WRAPPER).filter(|wrapper| !wrapper.is_empty());
    let mut words = wrapper.iter().chain(words);
    let mut command = Command::new(words.next().map_or("rustc".as_ref(), OsString::as_os_str));
    command.args(words);
    command
}

fn for_bitcode(invocation: &Invocation, directory: &Path) -> io::Result<Command> {
    let mut words = invocation.words_without(&REPLACED);
    words.extend(ADDED.map(OsString::from));
    if invocation.links() {
        // Rustc tells from a linker's name how to talk to it, so the stand-in has the same.
        let real = Path::new(invocation.codegen("linker").unwrap_or("cc"));
        let stand_in = directory.join("bin").join(real.file_name().unwrap_or_default());
        fs::create_dir(directory.join("bin"))?;
        process::link_to(&launcher().map_err(|failure| io::Error::other(failure.to_string()))?, &stand_in)?;
        let call = invocation.words.iter().flat_map(|word| word.as_encoded_bytes().iter().copied().chain([0]));
        fs::write(directory.join(CALL_FILE), call.collect::<Vec<u8>>())?;
        words.push(OsString::from_iter(["-Clinker=".as_ref(), stand_in.as_os_str()]));
    }
    if response::is_needed(&words) {
        let first_option = words.iter().position(|word| word.as_encoded_bytes().starts_with(b"-")).unwrap_or(1);
        let file = directory.join("arguments");
        fs::write(&file, words.split_off(first_option).join("\n".as_ref()).as_encoded_bytes())?;
        words.push(OsString::from_iter(["@".as_ref(), file.as_os_str()]));
    }
    let mut command = rustc(&words);
    let (variable, value) = ALLOCATOR_SETTING;
    if std::env::var_os(variable).is_none() {
        command.env(variable, value);
    }
    Ok(command)
}

/// Replaces the bitcode in the crate's archives.
fn finish(invocation: &Invocation, backend: &Backend<'_>) -> Outcome<()> {
    for path in invocation.archives() {
        let in_file = |error| Failure::new(format!("{}: {error}", path.display()));
        let Some(mut members) = archive::with_bitcode(&path).map_err(in_file)? else { continue };
        let embeds = invocation.embeds_bitcode() && path.extension().is_some_and(|end| end == "rlib");
        for member in members.iter_mut().filter(|member| member.is_bitcode()) {
            let object = backend.object_of(member)?;
            member.bytes = if embeds {
                phinery_codegen::with_bitcode(&object, &member.bytes).map_err(Failure::new)?
            } else {
                object
            };
        }
        let bytes = archive::to_bytes(&members).map_err(in_file)?;
        output::write(Some(&path), |out| out.write_all(&bytes))?;
    }
    depend_on_phinery(&invocation.file("", "d"))
        .map_err(|error| Failure::new(format!("cannot add to rustc's dependency file: {error}")))
}

/// Cargo builds a crate again if a variable that its dependency file names has changed.
fn depend_on_phinery(path: &Path) -> io::Result<()> {
    let Some(build) = std::env::var_os(setting::BUILD).filter(|_| path.is_file()) else { return Ok(()) };
    let line = format!("\n# env-dep:{}={}\n", setting::BUILD, build.as_encoded_bytes().to_str_lossy());
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}
