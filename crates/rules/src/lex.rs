//! Cuts a rule's text into words and signs.

/// Longer signs stand before their prefixes.
const SIGNS: &[&str] = &[
    "u<=", "u>=", "s<=", "s>=", "u<", "u>", "s<", "s>", "=>", "==", "!=", "<<", ">>", "(", ")", ",", ":", "=", "+",
    "-", "*", "&", "|", "^", "~",
];

pub fn tokens(text: &str) -> Result<Vec<String>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
        let len = match SIGNS.iter().find(|sign| rest.starts_with(**sign)) {
            Some(sign) => sign.len(),
            None if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            None => return Err(format!("`{first}` has no meaning in a rule")),
        };
        tokens.push(rest[..len].to_owned());
        rest = rest[len..].trim_start();
    }
    Ok(tokens)
}
