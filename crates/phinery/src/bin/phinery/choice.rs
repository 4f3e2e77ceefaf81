//! Finds the functions that `--function` means.

use phinery::{Function, Module};

use crate::failure::{Failure, Outcome};

/// How many functions an error suggests.
const MAX_SUGGESTED: usize = 8;

/// All the functions that have this name in the source, as overloads and instances do, or else the one with this symbol.
pub fn named<'m>(module: &'m Module, name: &str) -> Outcome<Vec<Function<'m>>> {
    let unqualified = name.rsplit("::").next().unwrap_or(name);
    let is_it =
        |known: &str| known.strip_prefix(unqualified).is_some_and(|rest| rest.is_empty() || rest.starts_with('<'));
    // A symbol has the names of its scopes in it.
    let is_in_scopes = |function: &Function<'_>| name.rsplit("::").skip(1).all(|scope| function.name().contains(scope));
    let by_source = module.functions().filter(|function| function.source_name().is_some_and(|known| is_it(&known)));
    let mut found: Vec<_> = by_source.filter(is_in_scopes).collect();
    let by_symbol = |name: &str| module.function(module.find(name)?);
    if let Some(function) = by_symbol(name).or_else(|| by_symbol(name.strip_prefix('@')?))
        && (found.is_empty() || function.source_name().is_some())
    {
        found = vec![function];
    }
    if found.is_empty() {
        return Err(suggest(format!("the module defines no function `{name}`"), module.functions(), name));
    }
    Ok(found)
}

/// The one that is named, or else `main`, or else the only one.
pub fn one<'m>(module: &'m Module, name: Option<&str>) -> Outcome<Function<'m>> {
    let candidates = match name {
        Some(name) => named(module, name)?,
        None => named(module, "main").unwrap_or_else(|_| module.functions().collect()),
    };
    match candidates[..] {
        [] => Err(Failure::new("the module defines no function")),
        [only] => Ok(only),
        _ if let Some(name) = name => {
            let symbols: Vec<_> = candidates.into_iter().map(Function::name).collect();
            Err(Failure::wrong_call(format!("`{name}` means several functions; choose among {}", symbols.join(", "))))
        }
        _ => Err(suggest("choose a function with `--function`".into(), candidates.into_iter(), "")),
    }
}

fn suggest<'m>(complaint: String, functions: impl Iterator<Item = Function<'m>>, part: &str) -> Failure {
    let mut names: Vec<_> = functions.map(|function| function.source_name().unwrap_or(function.name())).collect();
    names.sort_by_key(|name| !name.contains(part));
    let more = if names.len() > MAX_SUGGESTED { ", and more" } else { "" };
    names.truncate(MAX_SUGGESTED);
    let offer = if names.is_empty() { String::new() } else { format!("; it has {}{more}", names.join(", ")) };
    Failure::wrong_call(complaint + &offer)
}
