//! Reads a function's arguments from the command line.

use phinery::{Function, Lane, Module};

use crate::failure::{Failure, Outcome};

/// The lanes of the function's arguments. Words without a name go to the parameters that are left, in order.
pub fn bind(module: &Module, function: Function<'_>, words: &[String]) -> Outcome<Vec<Lane>> {
    let (printed, _) = function.printed_names();
    let names: Vec<&str> = function.arguments().map(|argument| &printed[&argument][1..]).collect();
    let mut texts = vec![None; names.len()];
    for (name, text) in words.iter().filter_map(|word| word.rsplit_once('=')) {
        let position = names.iter().position(|&known| known == name.trim_start_matches('%'));
        let position =
            position.ok_or_else(|| Failure::wrong_call(format!("the function has no parameter `{name}`")))?;
        if texts[position].replace(text).is_some() {
            return Err(Failure::wrong_call(format!("the parameter `{name}` is given twice")));
        }
    }
    let mut unnamed = words.iter().map(String::as_str).filter(|word| !word.contains('='));
    let mut lanes = Vec::new();
    for ((argument, name), text) in function.arguments().zip(&names).zip(texts) {
        let ty = module.type_name(function.type_of(argument));
        let missing =
            || Failure::wrong_call(format!("the parameter `{name}` needs a value of type {ty}: give it as `{name}=…`"));
        let text = text.or_else(|| unnamed.next()).ok_or_else(missing)?;
        let unfit =
            || Failure::wrong_call(format!("`{text}` is no value of type {ty}, which the parameter `{name}` has"));
        let types = module.lanes_of(function.type_of(argument));
        let types = types.filter(|types| types.len() == text.split(',').count()).ok_or_else(unfit)?;
        for (ty, text) in types.into_iter().zip(text.split(',')) {
            lanes.push(Lane::parse(ty, text.trim()).ok_or_else(unfit)?);
        }
    }
    match unnamed.next() {
        Some(extra) => Err(Failure::wrong_call(format!("the function has no parameter left for `{extra}`"))),
        None => Ok(lanes),
    }
}
