//! LLVM's tools take any option with one dash or two, as in `-passes=verify` and `--O2`. Clap wants one way for each.

use std::ffi::OsString;

use clap::Command;

/// The arguments of `command`, with the dashes that clap expects.
pub fn respelled(command: &Command, arguments: &[OsString]) -> Vec<OsString> {
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    let (options, rest) = arguments.split_at(end);
    let respell = |argument: &OsString| argument.to_str().and_then(|text| option(command, text)).map(OsString::from);
    options.iter().map(|argument| respell(argument).unwrap_or_else(|| argument.clone())).chain(rest.to_vec()).collect()
}

fn option(command: &Command, argument: &str) -> Option<String> {
    let bare = argument.strip_prefix("--").or(argument.strip_prefix('-'))?;
    let name = bare.split('=').next()?;
    if matches!(name, "help" | "version") || command.get_arguments().any(|known| known.get_long() == Some(name)) {
        return Some(format!("--{bare}"));
    }
    let mut letters = name.chars();
    let first = letters.next()?;
    let is_alone = letters.as_str().is_empty();
    let is_level = first == 'O' && name.len() == 2;
    let is_short = (is_alone || is_level) && command.get_arguments().any(|known| known.get_short() == Some(first));
    is_short.then(|| format!("-{bare}"))
}
