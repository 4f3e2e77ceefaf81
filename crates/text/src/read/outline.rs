//! Finds where each top-level item of a module starts, so that items can be read in any order and in parallel.
//!
//! [`by_lines`] trusts the layout that every compiler prints, and hardly looks at the text. It is only a guess, but a safe
//! one: the reader checks that each item ends just where the next starts, and on any error starts again from
//! [`by_tokens`], which is right for any layout.

use memchr::{memchr, memmem};

use super::{Cursor, Syntax};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `target`, `source_filename` or `module asm`.
    Setting,
    Type,
    Comdat,
    /// A variable, an alias or an ifunc.
    Global,
    Function,
    /// A function that the [`Syntax`] writes in a way of its own.
    OwnFunction,
    Attributes,
    NamedMetadata,
    Metadata,
    /// `uselistorder`, or an entry of a ThinLTO summary.
    Hint,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub start: usize,
    /// Where the next item starts.
    pub end: usize,
}

/// The kind of item that would start at `cursor`.
fn kind_at(cursor: &Cursor) -> Option<ItemKind> {
    Some(match cursor.peek() {
        b'!' if cursor.at_metadata_name() => ItemKind::NamedMetadata,
        b'!' => ItemKind::Metadata,
        b'@' => ItemKind::Global,
        b'%' => ItemKind::Type,
        b'$' => ItemKind::Comdat,
        b'^' => ItemKind::Hint,
        _ => match cursor.word() {
            b"define" | b"declare" => ItemKind::Function,
            b"attributes" => ItemKind::Attributes,
            b"target" | b"source_filename" | b"module" => ItemKind::Setting,
            b"uselistorder" | b"uselistorder_bb" => ItemKind::Hint,
            _ => return None,
        },
    })
}

fn push(items: &mut Vec<Item>, kind: ItemKind, cursor: &Cursor) {
    if let Some(previous) = items.last_mut() {
        previous.end = cursor.offset();
    }
    items.push(Item { kind, start: cursor.offset(), end: cursor.text().len() });
}

/// The items, if each takes one line, or ends with the first `}` that starts a line.
pub fn by_lines(mut cursor: Cursor) -> Option<Vec<Item>> {
    let mut items = Vec::new();
    let closing_brace = memmem::Finder::new("\n}");
    while !cursor.at_end() {
        push(&mut items, kind_at(&cursor)?, &cursor);
        let rest = cursor.rest();
        let length = if cursor.is_word("define") {
            closing_brace.find(rest)? + 2
        } else {
            memchr(b'\n', rest).unwrap_or(rest.len())
        };
        cursor.advance(length);
    }
    Some(items)
}

/// The items, however they are laid out.
pub fn by_tokens(mut cursor: Cursor, syntax: &dyn Syntax) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let mut open_braces = Vec::new();
    let mut open_parens = 0_usize;
    while !cursor.at_end() {
        if open_braces.is_empty()
            && open_parens == 0
            && let Some(end) = syntax.own_function_end(cursor, items.is_empty())
        {
            push(&mut items, ItemKind::OwnFunction, &cursor);
            cursor = Cursor::new(cursor.text(), end);
            continue;
        }
        let token = cursor;
        open_parens = (open_parens + usize::from(token.peek() == b'(')).saturating_sub((token.peek() == b')').into());
        if cursor.at_metadata_name() {
            cursor.metadata_name()?;
        } else if cursor.peek() == b'"' {
            cursor.raw_string()?;
        } else {
            cursor.skip_token();
        }
        // An item that starts a line ends the one before it, even if that has lost a closing brace.
        let starts_line = || token.offset() == 0 || token.text()[token.offset() - 1] == b'\n';
        let is_start = |kind: &ItemKind| match kind {
            _ if !open_braces.is_empty() && !starts_line() => false,
            ItemKind::Function | ItemKind::Attributes => true,
            ItemKind::Setting => cursor.peek() != b'(',
            ItemKind::Hint if token.peek() != b'^' => open_braces.is_empty(),
            ItemKind::Type => cursor.peek() == b'=' && open_braces.is_empty(),
            _ => cursor.peek() == b'=',
        };
        if let Some(kind) = kind_at(&token).filter(is_start) {
            push(&mut items, kind, &token);
            open_braces.clear();
            open_parens = 0;
        } else if items.is_empty() {
            return Err(not_an_item(&token));
        } else if token.peek() == b'{' {
            open_braces.push(token.offset());
        } else if token.peek() == b'}' {
            open_braces.pop();
        }
    }
    // Say that a file is cut off, rather than that it lacks whatever came after the cut.
    match open_braces.first() {
        Some(&brace) => Err(cursor.error_at(brace, "the file ends before this `{` is closed")),
        None => Ok(items),
    }
}

pub fn not_an_item(cursor: &Cursor) -> crate::Error {
    cursor.expected("a function, a global, a type or metadata")
}
