//! Splits a file into rules, and makes one instance of a rule for each entry of its `for` lists.
//!
//! `for P Q in (eq ne) (ne eq)` puts words in for `P` and `Q`, and `_` puts in nothing. `let name = ...` names a
//! list. An indented line continues the one above.

use std::collections::{HashMap, HashSet};

use crate::{RuleError, lex};

pub struct Instance {
    pub name: String,
    pub line: usize,
    pub tokens: Vec<String>,
}

type Lists = HashMap<String, Vec<Vec<String>>>;

pub fn instances(source: &str) -> Result<Vec<Instance>, RuleError> {
    let mut lists = Lists::new();
    let mut names = HashSet::new();
    let mut instances = Vec::new();
    for (line, text) in statements(source) {
        let mut read = || {
            if let Some((name, list)) = text.strip_prefix("let ").and_then(|rest| rest.split_once('=')) {
                lists.insert(name.trim().to_owned(), entries(&lex::tokens(list)?, &lists)?);
                return Ok(());
            }
            let (name, rest) = text.split_once(':').ok_or("a rule starts with its name and a colon")?;
            if !names.insert(name.to_owned()) {
                return Err(format!("there is already a rule named `{name}`"));
            }
            instances.extend(expand(name, line, &lex::tokens(rest)?, &lists)?);
            Ok(())
        };
        read().map_err(|message| RuleError { line, message })?;
    }
    Ok(instances)
}

/// Each rule or `let` without its comments, with the number of its first line.
fn statements(source: &str) -> Vec<(usize, String)> {
    let mut statements: Vec<(usize, String)> = Vec::new();
    for (index, line) in source.trim_start_matches('\u{feff}').lines().enumerate() {
        let code = line.split(';').next().unwrap_or_default().trim_end();
        match statements.last_mut() {
            _ if code.is_empty() => {}
            Some((_, open)) if code.starts_with(char::is_whitespace) => open.push_str(code),
            _ => statements.push((index + 1, code.to_owned())),
        }
    }
    statements
}

/// The entries of a list: words, groups of words in parentheses, and those of the lists that it names.
fn entries(tokens: &[String], lists: &Lists) -> Result<Vec<Vec<String>>, String> {
    // A negative number is one word.
    let words: Vec<String> = tokens.chunk_by(|before, _| before == "-").map(<[String]>::concat).collect();
    let mut entries = Vec::new();
    let mut rest = &words[..];
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        if first == "(" {
            let end = rest.iter().position(|token| token == ")").ok_or("a `(` in a list is not closed")?;
            entries.push(rest[..end].to_vec());
            rest = &rest[end + 1..];
        } else {
            entries.extend(lists.get(first).cloned().unwrap_or_else(|| vec![vec![first.clone()]]));
        }
    }
    Ok(entries)
}

fn expand(name: &str, line: usize, tokens: &[String], lists: &Lists) -> Result<Vec<Instance>, String> {
    let mut parts = tokens.split(|token| token == "for");
    let tokens = parts.next().unwrap_or_default().to_vec();
    let mut instances = vec![Instance { name: name.to_owned(), line, tokens }];
    for clause in parts {
        let split = clause.iter().position(|token| token == "in").ok_or("`for` needs `in`")?;
        let holes = &clause[..split];
        let entries = entries(&clause[split + 1..], lists)?;
        if entries.is_empty() || entries.iter().any(|entry| entry.len() != holes.len()) {
            return Err(format!("each entry of the list needs {} words", holes.len()));
        }
        let fill = |instance: &Instance, entry: &Vec<String>| {
            let word = |token| holes.iter().position(|hole| hole == token).map_or(token, |hole| &entry[hole]);
            let tokens = instance.tokens.iter().map(word).filter(|word| *word != "_").cloned().collect();
            Instance { name: format!("{}[{}]", instance.name, entry.join(" ")), line, tokens }
        };
        instances = instances.iter().flat_map(|instance| entries.iter().map(|entry| fill(instance, entry))).collect();
    }
    Ok(instances)
}
