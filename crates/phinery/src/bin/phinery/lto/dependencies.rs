//! The linker's `--dependency-file` must name the real inputs, and not the files that stood in for them.

use std::fs;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

/// Linkers write one rule with a line for each input, and then an empty rule for each.
pub fn restore<'p>(file: &Path, stand_ins: &Path, inputs: impl Iterator<Item = &'p Path>) -> io::Result<()> {
    let escaped =
        |path: &Path| path.as_os_str().as_encoded_bytes().replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#");
    let text = fs::read(file)?;
    let (rule, empty_rules) = text.split_once_str("\n\n").unwrap_or((&text, b""));
    let is_real = |line: &&[u8]| {
        !line.contains_str(stand_ins.as_os_str().as_encoded_bytes()) && !line.contains_str(escaped(stand_ins))
    };
    let inputs: Vec<Vec<u8>> = inputs.map(escaped).collect();
    let listed = rule.lines().filter(is_real).map(|line| line.trim_end_with(|each| each == '\\').trim_ascii());
    let mut restored = bstr::join(" \\\n  ", listed.chain(inputs.iter().map(Vec::as_slice)));
    restored.extend(b"\n\n");
    restored.extend(empty_rules.lines_with_terminator().filter(is_real).flatten());
    restored.extend(inputs.iter().flat_map(|input| [b"\n", &input[..], b":\n"].concat()));
    fs::write(file, restored)
}
