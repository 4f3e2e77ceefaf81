//! The tokens of LLVM's text, read straight from the bytes.
//!
//! There is no token stream. The cursor always rests on the first byte of a token, and the grammar asks for what it
//! expects there, so most decisions take one byte and nothing is copied unless it has escapes.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2};
use phinery_ir::spelling::is_name_byte;

use crate::keywords::value_of;
use crate::{Error, Result};

/// The bytes of a keyword.
const WORD: u8 = 1;
/// The bytes of an unquoted name or label.
const NAME: u8 = 2;
/// The bytes that start a blank or a comment.
const BLANK: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD,
            b' ' | b'\t' | b'\n' | b'\r' | b';' | b'/' => BLANK,
            _ => 0,
        };
        if is_name_byte(byte as u8) {
            classes[byte] |= NAME;
        }
        byte += 1;
    }
    classes
};

/// What follows a `%` or an `@`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Numbered(u32),
    Named(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Numbered(number) => number.fmt(f),
            Self::Named(name) => String::from_utf8_lossy(name).fmt(f),
        }
    }
}

/// A place in a text.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor on the first token at or after `at`.
    pub fn new(text: &'a [u8], at: usize) -> Self {
        let mut cursor = Self { text, at };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// The next token's first byte, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    /// Steps over `length` bytes, and the blanks and comments after them.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        self.at += usize::from(self.peek() == b' ');
        if CLASSES[self.peek() as usize] & BLANK != 0 {
            self.skip_blanks();
        }
    }

    /// Moves to the first token after the line feed at `line_end`.
    #[inline(always)]
    pub(super) fn start_line_after(&mut self, line_end: usize) {
        self.at = line_end;
        match self.rest() {
            [_, b' ', b' ', b'%' | b'a'..=b'z', ..] => self.at += 3,
            _ => self.skip_blanks(),
        }
    }

    /// Steps over a byte that is part of the next token.
    #[inline]
    pub(super) fn skip_sigil(&mut self) {
        self.at += 1;
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        // Most blanks are the indentation of the next instruction.
        if let [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] = self.rest() {
            self.at += 3;
            return;
        }
        loop {
            match self.peek() {
                b' ' if self.rest().starts_with(b"        ") => self.at += 8,
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b';' => self.at += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                b'/' if self.peek_at(1) == b'*' => match memchr::memmem::find(&self.rest()[2..], b"*/") {
                    Some(length) => self.at += length + 4,
                    None => return,
                },
                _ => return,
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", byte as char))
    }

    /// Steps over a token of several punctuation marks, if it is next.
    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol.as_bytes());
        if found {
            self.advance(symbol.len());
        }
        found
    }

    #[inline]
    fn run(&self, class: u8) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| CLASSES[byte as usize] & class == 0).unwrap_or(rest.len())]
    }

    /// The keyword or bare name that is next, or nothing. A label is neither.
    #[inline]
    pub fn word(&self) -> &'a [u8] {
        let word = self.run(NAME);
        if self.peek_at(word.len()) == b':' { &[] } else { word }
    }

    /// The letters, digits and underscores that are next, whatever follows them.
    #[inline]
    pub fn letters(&self) -> &'a [u8] {
        self.run(WORD)
    }

    /// The bytes of a name that are next, whatever follows them.
    #[inline]
    pub(super) fn name_bytes(&self) -> &'a [u8] {
        self.run(NAME)
    }

    #[inline(always)]
    pub fn is_word(&self, word: &str) -> bool {
        self.rest().starts_with(word.as_bytes()) && {
            let next = self.peek_at(word.len());
            !is_name_byte(next) && next != b':'
        }
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.is_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Steps over the next keyword if `meaning` knows it.
    #[inline]
    pub fn keyword<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = meaning(word)?;
        self.advance(word.len());
        Some(found)
    }

    /// Steps over the next keyword if it is the name of one of `choices`.
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.keyword(|word| value_of(choices, word))
    }

    /// The value and the length of the digits that are next, unless there are none or too many.
    #[inline]
    pub fn digits(&self) -> Option<(u64, usize)> {
        let mut value = 0_u64;
        let mut length = 0;
        while let digit @ 0..=9 = self.peek_at(length).wrapping_sub(b'0') {
            value = value.checked_mul(10)?.checked_add(digit.into())?;
            length += 1;
        }
        (length > 0).then_some((value, length))
    }

    /// An unsigned number that fits in `T`.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let (value, length) = match self.digits() {
            Some(found) => found,
            None => self.hexadecimal()?,
        };
        let value = T::try_from(value).map_err(|_| self.error("this number is too large"))?;
        self.advance(length);
        Ok(value)
    }

    #[cold]
    fn hexadecimal(&self) -> Result<(u64, usize)> {
        let word = self.letters();
        let value = word.strip_prefix(b"u0x").and_then(|hex| u64::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        match value {
            Some(value) => Ok((value, word.len())),
            None if self.peek().is_ascii_digit() => Err(self.error("this number is too large")),
            None => Err(self.expected("a number")),
        }
    }

    pub fn signed(&mut self) -> Result<i64> {
        let start = *self;
        let negative = self.peek() == b'-';
        self.at += usize::from(negative);
        let size = i128::from(self.number::<u64>()?);
        i64::try_from(if negative { -size } else { size }).map_err(|_| start.error("this number is too large"))
    }

    /// `(number)`
    pub(super) fn number_in_parens<T: TryFrom<u64>>(&mut self) -> Result<T> {
        self.expect(b'(')?;
        let value = self.number()?;
        self.expect(b')')?;
        Ok(value)
    }

    /// The bytes between a pair of quotes, escapes and all.
    #[inline]
    pub(super) fn raw_string(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let rest = &self.rest()[1..];
        let length = memchr(b'"', rest).ok_or_else(|| self.error("this string never ends"))?;
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescape)
    }

    /// A name with its sigil.
    #[inline]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", sigil as char)));
        }
        self.skip_sigil();
        match self.peek() {
            b'0'..=b'9' => self.number().map(Name::Numbered),
            b'"' => self.quoted_name(),
            _ => match self.run(NAME) {
                [] => Err(self.error_at(self.at - 1, format!("expected a name after `{}`", sigil as char))),
                name => {
                    self.advance(name.len());
                    Ok(Name::Named(name.into()))
                }
            },
        }
    }

    pub(super) fn quoted_name(&mut self) -> Result<Name<'a>> {
        let start = self.at;
        let name = self.string()?;
        if memchr(0, &name).is_some() {
            return Err(self.error_at(start, "a name cannot contain a NUL character"));
        }
        Ok(Name::Named(name))
    }

    /// The name after a `!`, which has escapes but no quotes.
    #[inline]
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        if !self.at_metadata_name() {
            return Err(self.expected("a metadata name, such as `!dbg`"));
        }
        let rest = &self.rest()[1..];
        let name = &rest[..rest.iter().position(|&byte| !is_name_byte(byte) && byte != b'\\').unwrap_or(rest.len())];
        self.advance(name.len() + 1);
        Ok(if name.contains(&b'\\') { unescape(name) } else { name.into() })
    }

    #[inline]
    pub(super) fn at_metadata_name(&self) -> bool {
        let first = self.peek_at(1);
        self.peek() == b'!' && (is_name_byte(first) || first == b'\\') && !first.is_ascii_digit()
    }

    /// Steps over one token of any kind.
    pub fn skip_token(&mut self) {
        self.advance(self.token_span(self.at).len());
    }

    /// Steps over one token, or from an opening bracket to the one that closes it.
    pub fn skip_group(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.peek() {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.skip_token();
            if depth == 0 || self.at_end() {
                return;
            }
        }
    }

    /// The bytes of the token that starts at `start`.
    pub(super) fn token_span(&self, start: usize) -> Range<usize> {
        let mut token = Self { text: self.text, at: start.min(self.text.len()) };
        if matches!(token.peek(), b'%' | b'@' | b'!' | b'$' | b'#' | b'^') {
            token.skip_sigil();
        }
        token.at += match token.peek() {
            b'"' => memchr(b'"', &token.rest()[1..]).map_or(1, |length| length + 2),
            // One character of UTF-8.
            0x80.. => 1 + token.rest()[1..].iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count(),
            _ => token.run(NAME).len(),
        };
        start.min(self.text.len())..token.at.max(start + 1).min(self.text.len())
    }

    /// The token that starts at `start`, for a message.
    pub fn token_at(&self, start: usize) -> String {
        const LONGEST: usize = 60;
        let token = String::from_utf8_lossy(&self.text[self.token_span(start)]);
        let shown = token.chars().take(LONGEST);
        let mut text: String = shown.map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect();
        text.extend(token.chars().nth(LONGEST).map(|_| '…'));
        text
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(self.at, message)
    }

    #[cold]
    pub fn error_at(&self, start: usize, message: impl Into<String>) -> Error {
        Error::new(self.token_span(start), message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        if self.at_end() {
            let end = self.text.trim_ascii_end().len();
            Error::new(end..end, format!("expected {what}, but the file ends here"))
        } else {
            self.error(format!("expected {what}, found `{}`", self.token_at(self.at)))
        }
    }
}

/// Decodes `\\` and `\` with two hexadecimal digits. Any other backslash stands for itself.
#[inline]
fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', raw).is_none() {
        return raw.into();
    }
    let hex = |digit: &u8| (*digit as char).to_digit(16);
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some((&first, rest)) = raw.split_first() {
        let (byte, length) = match (first, rest) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [high, low, ..]) => {
                hex(high).zip(hex(low)).map_or((b'\\', 1), |(high, low)| ((high << 4 | low) as u8, 3))
            }
            _ => (first, 1),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
    bytes.into()
}
