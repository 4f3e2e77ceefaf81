//! Turns `patterns/*.txt` into the enum `Operation` and a table of the patterns for each.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::iter::Peekable;
use std::path::PathBuf;

const FILES: [&str; 4] = ["integer", "float", "vector", "x86"];

fn main() {
    let mut patterns: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut mentioned = BTreeSet::new();
    for file in FILES {
        let path = format!("patterns/{file}.txt");
        println!("cargo::rerun-if-changed={path}");
        let text = std::fs::read_to_string(&path).expect("the patterns are readable").replace("\n    ", " ");
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (head, body) = line.split_once("=>").unwrap_or_else(|| panic!("no `=>` in `{line}`"));
            let (names, domains) = head.split_once(':').unwrap_or((head, "any"));
            let domains: Vec<_> =
                domains.split_whitespace().map(|word| format!("Domains::{}.bits()", word.to_uppercase())).collect();
            let pattern = pattern(&domains.join(" | "), body, &mut mentioned);
            names.split_whitespace().for_each(|name| patterns.entry(name.into()).or_default().push(pattern.clone()));
        }
    }
    for name in mentioned {
        patterns.entry(name).or_default();
    }

    let mut code = String::from("#[derive(Clone, Copy, PartialEq, Eq, Debug)]\npub enum Operation {\n");
    patterns.keys().for_each(|name| writeln!(code, "{},", camel_case(name)).unwrap());
    writeln!(code, "}}\nstatic TABLE: [Entry; {}] = [", patterns.len()).unwrap();
    for (name, all) in &patterns {
        let operation = camel_case(name);
        writeln!(
            code,
            "Entry {{ name: {name:?}, operation: Operation::{operation}, patterns: &[{}] }},",
            all.join(", ")
        )
        .unwrap();
    }
    code += "];\n";
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("patterns.rs"), code).expect("the output folder is writable");
}

fn camel_case(name: &str) -> String {
    name.split(['.', '_']).map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase()).collect()
}

fn pattern(domains: &str, body: &str, mentioned: &mut BTreeSet<String>) -> String {
    let (result, bindings) = body.split_once(" where ").unwrap_or((body, ""));
    let mut parser = Parser { variables: ["a", "b", "c", "d"].map(String::from).into(), mentioned };
    let mut steps = Vec::new();
    for (name, value) in bindings.split(';').filter_map(|binding| binding.split_once('=')) {
        steps.push(parser.whole(value));
        parser.variables.push(name.trim().into());
    }
    let result = parser.whole(result);
    format!(
        "Pattern {{ domains: Domains::from_bits_retain({domains}), bindings: &[{}], result: {result} }}",
        steps.join(", ")
    )
}

struct Parser<'a> {
    variables: Vec<String>,
    mentioned: &'a mut BTreeSet<String>,
}

impl Parser<'_> {
    fn whole(&mut self, text: &str) -> String {
        let spaced = text.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
        let mut tokens = spaced.split_whitespace().peekable();
        let expression = self.expression(&mut tokens);
        assert!(tokens.next().is_none(), "too much in `{text}`");
        expression
    }

    fn expression<'t>(&mut self, tokens: &mut Peekable<impl Iterator<Item = &'t str>>) -> String {
        let word = tokens.next().expect("an expression");
        if tokens.next_if_eq(&"(").is_none() {
            return self.atom(word);
        }
        let mut operands = Vec::new();
        while tokens.next_if_eq(&")").is_none() {
            operands.push(self.expression(tokens));
        }
        let operands = operands.join(", ");
        let (word, cond) = word
            .split_once('?')
            .map_or((word, "None".into()), |(word, cond)| (word, format!("Some(Cond::{})", camel_case(cond))));
        let (name, qualifier) = word.split_once('@').map_or((word, None), |(name, qualifier)| (name, Some(qualifier)));
        if name.starts_with(|letter: char| letter.is_ascii_uppercase()) {
            let size = qualifier.map_or("None".into(), |bits| format!("Some(Size::holding({bits} / 8))"));
            format!("Expr::Instruction(x86::Op::{}, {size}, {cond}, &[{operands}])", camel_case(name))
        } else {
            self.mentioned.insert(name.into());
            let domain = qualifier.map_or("None".into(), |domain| format!("Some(Domains::{})", domain.to_uppercase()));
            format!("Expr::Operation(Operation::{}, {domain}, &[{operands}])", camel_case(name))
        }
    }

    fn atom(&self, word: &str) -> String {
        if let Some(index) = self.variables.iter().position(|name| name == word) {
            format!("Expr::Variable({index})")
        } else if let Some(byte) = word.strip_suffix("..") {
            format!("Expr::Number(0x{}_u64 as i64)", byte.repeat(8))
        } else if word.contains('.') {
            format!("Expr::Real({word})")
        } else if word.starts_with(|letter: char| letter.is_ascii_uppercase()) {
            format!("Expr::{}", camel_case(word))
        } else {
            format!("Expr::Number({word})")
        }
    }
}
