//! Picks LLVM's text apart by its layout alone.

/// A label is not indented, and the cases of a `switch` are indented further.
pub fn is_instruction(line: &str) -> bool {
    matches!(line.as_bytes(), [b' ', b' ', b'%' | b'a'..=b'z', ..])
}

/// Each function that a module defines: its name, and its lines before the closing brace.
pub fn functions(module: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    module.split("\ndefine ").skip(1).filter_map(|definition| {
        let (_, named) = definition.split_once('@')?;
        let (name, _) = named.split_once('(')?;
        Some((name.trim_matches('"'), definition.lines().take_while(|&line| line != "}")))
    })
}
