//! Commands whose arguments may be too long for a command line, and go in a response file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::Command;

use bstr::ByteSlice;

/// What Linux allows however small the limit on the stack is.
const MAX_BYTES: usize = 128 << 10;

/// May the arguments be too long for a command line?
pub fn is_needed(arguments: &[impl AsRef<OsStr>]) -> bool {
    arguments.iter().map(|argument| argument.as_ref().len() + 1).sum::<usize>() > MAX_BYTES
}

/// The command must run before `file` serves another.
pub fn command(program: &OsStr, arguments: &[impl AsRef<OsStr>], file: &Path) -> Command {
    let mut command = Command::new(program);
    // If the file cannot be written, the command fails with the system's own words.
    if is_needed(arguments) && fs::write(file, quoted(arguments)).is_ok() {
        command.arg(OsString::from_iter(["@".as_ref(), file.as_os_str()]));
    } else {
        command.args(arguments);
    }
    command
}

fn quoted(arguments: &[impl AsRef<OsStr>]) -> Vec<u8> {
    let line = |argument: &OsStr| {
        [b"\"", &argument.as_encoded_bytes().replace("\\", "\\\\").replace("\"", "\\\"")[..], b"\"\n"].concat()
    };
    arguments.iter().map(AsRef::as_ref).flat_map(line).collect()
}

/// The arguments, with the words of each `@file` in its place, as GNU's tools read those.
pub fn expanded(arguments: &[OsString]) -> Vec<OsString> {
    const MAX_DEPTH: u32 = 8;
    let mut pending: Vec<(OsString, u32)> = arguments.iter().rev().map(|argument| (argument.clone(), 0)).collect();
    let mut words = Vec::new();
    while let Some((word, depth)) = pending.pop() {
        let path = word.as_encoded_bytes().strip_prefix(b"@").and_then(|path| path.to_path().ok());
        match path.filter(|path| depth < MAX_DEPTH && path.is_file()).and_then(|path| fs::read(path).ok()) {
            Some(text) => pending.extend(words_of(&text).into_iter().rev().map(|word| (word, depth + 1))),
            None => words.push(word),
        }
    }
    words
}

/// White space ends a word, unless it is in quotes of either kind or after a backslash.
fn words_of(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(|word| word.to_os_str_lossy().into_owned()).collect()
}
