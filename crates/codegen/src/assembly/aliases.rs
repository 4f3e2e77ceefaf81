//! The directives about symbols that the IR may define. An assembler that sees only the assembly would drop them in silence,
//! so they are taken out of the text and carried out once the whole object exists.

use super::Start;
use super::assembler::statements;
use super::expression::is_in_name;

#[derive(Clone, Debug)]
pub enum Demand {
    /// `.globl`
    Global(String),
    /// `.weak`
    Weak(String),
    /// `.set name, target`
    Alias { name: String, target: String },
    /// `.symver target, name@version`
    Version { name: String, target: String },
}

/// The text to assemble, and what it demands besides.
pub fn separate(text: &str, start: Start) -> Result<(String, Vec<Demand>), String> {
    let is_symbol = |word: &str| {
        word.chars().all(is_in_name) && word.starts_with(|first: char| first.is_alphabetic() || first == '_')
    };
    let statements = statements(text);
    let goes_back = statements.iter().any(|statement| statement.trim() == ".previous");
    let mut defined = rustc_hash::FxHashSet::default();
    let mut rest = String::new();
    let mut demands = Vec::new();
    for statement in &statements {
        defined.extend(statement.rsplit(':').skip(1).map(str::trim));
    }
    for statement in &statements {
        let (directive, arguments) = statement.trim().split_once(char::is_whitespace).unwrap_or((statement.trim(), ""));
        let arguments: Vec<&str> = arguments.split(',').map(str::trim).collect();
        defined.extend(statement.split_once('=').map(|(name, _)| name.trim()));
        let kept = match (directive, &arguments[..]) {
            (".subsection", _) => return Err("`.subsection` in assembly".into()),
            // To the assembler the statement itself is in `.text`, so a visit there needs another name.
            (".pushsection", [".text", ..]) if start == Start::Elsewhere => ".pushsection .text.visited",
            (".section", [".text", ..]) | (".text", [""]) if start == Start::Elsewhere && goes_back => {
                ".section .text.visited"
            }
            // The GNU assembler would take registers to need a `%`, and LLVM's does not.
            (".intel_syntax", [""]) => ".intel_syntax noprefix",
            (".symver", &[target, name, ..]) => {
                demands.push(Demand::Version { name: name.into(), target: target.into() });
                continue;
            }
            (".set" | ".equ", &[name, target]) if is_symbol(name) && is_symbol(target) && !defined.contains(target) => {
                demands.push(Demand::Alias { name: name.into(), target: target.into() });
                continue;
            }
            (".set" | ".equ", &[name, ..]) => {
                defined.insert(name);
                statement
            }
            (".globl" | ".global", names) => {
                demands.extend(names.iter().filter(|name| is_symbol(name)).map(|&name| Demand::Global(name.into())));
                statement
            }
            (".weak", names) => {
                demands.extend(names.iter().filter(|name| is_symbol(name)).map(|&name| Demand::Weak(name.into())));
                statement
            }
            _ => statement,
        };
        rest.extend([kept, "\n"]);
    }
    Ok((rest, demands))
}
