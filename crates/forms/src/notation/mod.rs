//! The block notation: `name(params) { body } [terminator]`.
//!
//! It is LLVM's text with another way to write functions, so it is read and printed by LLVM's reader and printer, which
//! call back for those. Since types may be left out, a body is read twice: into a [sketch](Sketch), from which the
//! types are [inferred](infer), and then, with the types known, [into the IR](build).

mod build;
mod expression;
mod folding;
mod infer;
mod print;
mod sketch;
mod tokens;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use phinery_ir::{GlobalId, Type};
use phinery_reader::{Diagnostic, Loaded};
use phinery_text::read::{Cursor, Heading, Name, Parser, Syntax, opcode_named, parse_as};
use phinery_text::{Result, load_with};

pub use print::{function, write, write_bodies};
use sketch::Sketch;
use tokens::Tokens;

use crate::to_ssa;

/// The name of the function that a bare list of blocks is.
pub const BARE_FUNCTION: &str = "blocks";

/// Reads and verifies a module in the block notation, in LLVM's text, or in a mix. Its forms stay as they are written.
pub fn load(text: &[u8]) -> Result<Loaded, Diagnostic> {
    Notation::default().load(text)
}

/// The same, and then [`to_ssa`].
pub fn load_as_ssa(text: &[u8]) -> Result<Loaded, Diagnostic> {
    let notation = Notation::default();
    let mut loaded = notation.load(text)?;
    // LLVM's text has no word for the other forms, so it is spared a walk.
    if notation.was_used.into_inner() {
        to_ssa(&mut loaded.module);
    }
    Ok(loaded)
}

#[derive(Default)]
struct Notation {
    /// Whether some body was not in LLVM's text.
    was_used: AtomicBool,
}

impl Notation {
    fn load(&self, text: &[u8]) -> Result<Loaded, Diagnostic> {
        load_with(text, |tracks_places| parse_as(text, self, tracks_places))
    }
}

/// Does a block's name and then a bracket start at `cursor`?
fn at_block(mut cursor: Cursor) -> bool {
    cursor.local_name().is_ok() && matches!(cursor.peek(), b'{' | b'(')
}

fn at_fn(mut cursor: Cursor) -> bool {
    cursor.eat_word("fn") && (cursor.peek() == b'@' || !cursor.bare_name().is_empty())
}

/// The cursor after the block that starts at `cursor`, if it has all its parts.
fn after_block(mut cursor: Cursor) -> Option<Cursor> {
    cursor.local_name().ok()?;
    if cursor.peek() == b'(' {
        cursor.skip_group();
    }
    for open in [b'{', b'['] {
        if cursor.peek() != open {
            return None;
        }
        cursor.skip_group();
    }
    Some(cursor)
}

impl Syntax for Notation {
    fn body(&self, parser: &mut Parser, result: Type) -> Result<()> {
        let mut inside = parser.cursor;
        if inside.eat(b'{')
            && (!at_block(inside) || opcode_named(inside.word()).is_some() && after_block(inside).is_none())
        {
            return parser.llvm_body();
        }
        self.was_used.store(true, Ordering::Relaxed);
        let params: Vec<_> = parser.named_values().map(|(name, ty, _)| (parser.offset(), name, Some(ty))).collect();
        let sketch = Sketch::read(parser, params, None)?;
        let end = parser.cursor;
        let types = infer::types(parser, &sketch, result)?;
        build::body(parser, &sketch, &types)?;
        parser.cursor = end;
        Ok(())
    }

    fn own_function_end(&self, mut cursor: Cursor, is_first_item: bool) -> Option<usize> {
        if at_fn(cursor) {
            // The body is the first group in braces that is not a type.
            while !cursor.at_end() {
                let mut inside = cursor;
                cursor.skip_group();
                if inside.eat(b'{') && (at_block(inside) || cursor.peek() != b'{') {
                    break;
                }
            }
            return Some(cursor.offset());
        }
        let is_llvm = cursor.is_word("define") || cursor.is_word("declare");
        if is_llvm || !at_block(cursor) || !is_first_item && after_block(cursor).is_none() {
            return None;
        }
        while at_block(cursor) {
            // The reader will say what is wrong with a block that lacks a part.
            cursor = after_block(cursor).unwrap_or(Cursor::new(cursor.text(), cursor.text().len()));
        }
        Some(cursor.offset())
    }

    fn own_function_name<'a>(&self, mut cursor: Cursor<'a>) -> Result<(usize, Name<'a>)> {
        if !at_fn(cursor) {
            return Ok((cursor.offset(), Name::Named(BARE_FUNCTION.as_bytes().into())));
        }
        cursor.expect_word("fn")?;
        Ok((cursor.offset(), if cursor.peek() == b'@' { cursor.name(b'@')? } else { cursor.local_name()? }))
    }

    fn own_headings<'a>(
        &self,
        parser: &mut Parser<'a, '_>,
        functions: &[(GlobalId, Range<usize>)],
    ) -> Result<Vec<Heading<'a>>> {
        let mut drafts = Vec::new();
        for (id, span) in functions {
            parser.seek(span.start);
            let is_bare = !at_fn(parser.cursor);
            let mut params = Vec::new();
            let mut result = None;
            if !is_bare {
                // `fn` and the name.
                parser.skip_token();
                parser.skip_token();
                parser.expect(b'(')?;
                parser.list(b')', |parser| {
                    params.push((parser.offset(), parser.local_name()?, tokens::annotation(parser)?));
                    Ok(())
                })?;
                result = (parser.eat_symbol("->") || parser.eat_symbol("→"))
                    .then(|| tokens::light_type(parser))
                    .transpose()?;
            }
            let body = parser.offset();
            let mut sketch = Sketch::read(parser, params, Some(span.len()))?;
            if is_bare {
                sketch.make_free_names_parameters();
            }
            drafts.push(infer::Draft { id: *id, sketch, result, body });
        }
        infer::headings(parser, &drafts)
    }
}
