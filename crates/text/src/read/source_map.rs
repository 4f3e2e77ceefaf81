//! Where the parts of a module stand in its text, so that the verifier's errors can point there.

use std::ops::Range;

use phinery_ir::{EntityRef, GlobalId, Inst, Md, Symbol};
use rustc_hash::FxHashMap;

use super::cursor::Cursor;

#[derive(Default)]
pub struct SourceMap {
    globals: Vec<usize>,
    instructions: FxHashMap<(GlobalId, Inst), Range<usize>>,
    nodes: FxHashMap<Md, usize>,
    named_metadata: FxHashMap<Symbol, usize>,
}

impl SourceMap {
    pub(super) fn add_global(&mut self, start: usize) {
        self.globals.push(start);
    }

    pub(super) fn add_instructions(&mut self, function: GlobalId, places: Vec<(Inst, Range<usize>)>) {
        self.instructions.extend(places.into_iter().map(|(inst, span)| ((function, inst), span)));
    }

    pub(super) fn add_nodes(&mut self, nodes: impl Iterator<Item = (Md, usize)>) {
        for (node, start) in nodes {
            self.nodes.entry(node).or_insert(start);
        }
    }

    pub(super) fn add_named_metadata(&mut self, name: Symbol, start: usize) {
        self.named_metadata.insert(name, start);
    }

    pub fn global(&self, text: &[u8], id: GlobalId) -> Option<Range<usize>> {
        self.globals.get(id.index()).map(|&start| token(text, start))
    }

    pub fn node(&self, text: &[u8], node: Md) -> Option<Range<usize>> {
        self.nodes.get(&node).map(|&start| token(text, start))
    }

    pub fn named_metadata(&self, text: &[u8], name: Symbol) -> Option<Range<usize>> {
        self.named_metadata.get(&name).map(|&start| token(text, start))
    }

    /// An instruction's first line, without any comment.
    pub fn instruction(&self, text: &[u8], function: GlobalId, inst: Inst) -> Option<Range<usize>> {
        let span = self.instructions.get(&(function, inst))?;
        let line_end = memchr::memchr(b'\n', &text[span.clone()]).map_or(span.end, |length| span.start + length);
        Some(span.start..tokens(text, span.start..line_end).last()?.end)
    }

    /// Where `user` names the result of `definition`.
    pub fn use_of(&self, text: &[u8], function: GlobalId, user: Inst, definition: Inst) -> Option<Range<usize>> {
        let bare = |span: Range<usize>| text[span.clone()].strip_prefix(b"%").unwrap_or(&text[span]);
        let name = bare(token(text, self.instructions.get(&(function, definition))?.start));
        tokens(text, self.instructions.get(&(function, user))?.clone()).skip(1).find(|span| bare(span.clone()) == name)
    }
}

fn token(text: &[u8], start: usize) -> Range<usize> {
    Cursor::new(text, start).token_span(start)
}

fn tokens(text: &[u8], span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut cursor = Cursor::new(text, span.start);
    std::iter::from_fn(move || {
        let token = (cursor.offset() < span.end).then(|| cursor.token_span(cursor.offset()))?;
        cursor.skip_token();
        Some(token)
    })
}
