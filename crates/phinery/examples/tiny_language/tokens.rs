//! Cuts a text into tokens, each with its place.

use phinery::{Error, ErrorKind, Result};

const PAIRS: [&str; 2] = ["==", "->"];

#[derive(Clone, Copy)]
struct Token<'s> {
    text: &'s str,
    line: u32,
    column: u32,
}

pub struct Tokens<'s> {
    /// The last is empty.
    all: Vec<Token<'s>>,
    next: usize,
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The length of the token that a line's rest starts with.
fn length(rest: &str, first: char) -> usize {
    match first {
        '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
        _ if is_in_word(first) => rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()),
        _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    }
}

impl<'s> Tokens<'s> {
    pub fn new(text: &'s str) -> Self {
        let mut all = Vec::new();
        for (whole, line) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let mut rest = whole.trim_start();
            while let Some(first) = rest.chars().next() {
                let (text, after) = rest.split_at(length(rest, first));
                all.push(Token { text, line, column: (whole.len() - rest.len()) as u32 + 1 });
                rest = after.trim_start();
            }
        }
        all.push(Token { text: "", line: text.lines().count() as u32 + 1, column: 1 });
        Self { all, next: 0 }
    }

    pub fn peek(&self) -> &'s str {
        self.all[self.next].text
    }

    pub fn second(&self) -> &'s str {
        self.all.get(self.next + 1).map_or("", |token| token.text)
    }

    /// The line and the column of the next token.
    pub fn place(&self) -> (u32, u32) {
        (self.all[self.next].line, self.all[self.next].column)
    }

    pub fn take(&mut self) -> &'s str {
        let text = self.peek();
        self.next += usize::from(!text.is_empty());
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.peek() == text && self.take() == text
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.error(format!("expected `{text}`"))) }
    }

    pub fn name(&mut self) -> Result<&'s str> {
        if self.peek().starts_with(char::is_alphabetic) { Ok(self.take()) } else { Err(self.error("expected a name")) }
    }

    /// Does a list go on, which ends with `closer`, and of which `count` members have been read?
    pub fn has_more(&mut self, closer: &str, count: usize) -> Result<bool> {
        let has_more = !self.eat(closer);
        if has_more && count > 0 {
            self.expect(",")?;
        }
        Ok(has_more)
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        let (line, column) = self.place();
        Error::new(ErrorKind::Invalid, format!("{line}:{column}: {message}"))
    }
}
