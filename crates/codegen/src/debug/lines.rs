//! The source's line and scope for each stretch of the code.

use std::ops::Range;

use phinery_ir::{Field, Location, Md, MetadataStore, NodeKind};
use rustc_hash::FxHashMap;

use super::Subject;
use crate::machine::{Inst, Kind};

#[derive(Clone, Copy)]
pub struct Row {
    pub offset: u32,
    pub location: Location,
    /// It is a good place for a breakpoint.
    pub is_statement: bool,
    pub ends_prologue: bool,
}

pub fn rows(subject: Subject<'_>, subprogram: Md) -> Vec<Row> {
    let Subject { body, function, .. } = subject;
    let metadata = subject.metadata();
    let at_line = |line| Location::new(line, 0, subprogram, None);
    let first_line = metadata.field(subprogram, Field::ScopeLine).and_then(|line| metadata.as_int(line)).unwrap_or(0);
    let mut rows =
        vec![Row { offset: 0, location: at_line(first_line as u32), is_statement: true, ends_prologue: false }];
    let mut is_in_prologue = true;
    let mut last_statement = None;
    for (index, offsets) in subject.layout {
        let block = &function.blocks[*index as usize];
        let source = block.start.expand().map(|start| body.block_of(start));
        let location_of = |inst: &Inst| match inst.kind {
            Kind::Prologue => None,
            _ if inst.is_shared => Some(at_line(0)),
            _ => metadata.as_location(body.location(inst.origin.expand()?)?).copied(),
        };
        let own_line = |inst: &Inst| {
            location_of(inst).filter(|location| location.line != 0).map(|location| (location.line, location.inlined_at))
        };
        for (position, (inst, bytes)) in
            block.insts.iter().zip(offsets.windows(2)).enumerate().filter(|(_, (_, bytes))| bytes[0] < bytes[1])
        {
            // What stands before a block says nothing about it.
            let ahead = || block.insts.iter().find_map(location_of).filter(|_| position == 0 && *index != 0);
            let Some(location) = location_of(inst).or_else(ahead) else { continue };
            let has_moved =
                inst.origin.expand().is_some_and(|origin| source.is_some_and(|source| body.block_of(origin) != source));
            let is_new = position == 0 || own_line(inst) != last_statement;
            let is_statement = location.line != 0 && !has_moved && is_new;
            if is_statement {
                last_statement = Some((location.line, location.inlined_at));
            }
            if is_statement || rows.last().is_some_and(|last| last.location != location) {
                let ends_prologue = is_statement && std::mem::take(&mut is_in_prologue);
                rows.push(Row { offset: bytes[0], location, is_statement, ends_prologue });
            }
        }
    }
    rows
}

/// A subprogram or a lexical block, in one of the calls that were inlined or in the function itself.
pub struct Scope {
    pub node: Md,
    pub inlined_at: Option<Md>,
    pub parent: usize,
    pub ranges: Vec<Range<u32>>,
}

pub struct Scopes<'a> {
    metadata: &'a MetadataStore,
    pub all: Vec<Scope>,
    known: FxHashMap<(Md, Option<Md>), usize>,
}

/// The scope without any change of file around it.
pub fn scope_itself(metadata: &MetadataStore, scope: Md) -> Md {
    let inner = |&scope: &Md| {
        metadata.field(scope, Field::Scope).filter(|_| metadata.node_kind(scope) == Some(NodeKind::LexicalBlockFile))
    };
    std::iter::successors(Some(scope), inner).last().unwrap_or(scope)
}

impl<'a> Scopes<'a> {
    pub fn new(metadata: &'a MetadataStore, subprogram: Md) -> Self {
        let root = Scope { node: subprogram, inlined_at: None, parent: 0, ranges: Vec::new() };
        Self { metadata, all: vec![root], known: [((subprogram, None), 0)].into_iter().collect() }
    }

    pub fn find(&mut self, scope: Md, inlined_at: Option<Md>) -> usize {
        let metadata = self.metadata;
        let outer = |&(scope, inlined_at): &(Md, Option<Md>)| match metadata.node_kind(scope) {
            Some(NodeKind::Subprogram) => metadata
                .as_location(inlined_at?)
                .map(|call| (scope_itself(metadata, call.scope), call.inlined_at.expand())),
            _ => Some((scope_itself(metadata, metadata.field(scope, Field::Scope)?), inlined_at)),
        };
        let mut missing = Vec::new();
        let mut found = 0;
        for key in std::iter::successors(Some((scope_itself(metadata, scope), inlined_at)), outer) {
            if let Some(&known) = self.known.get(&key) {
                found = known;
                break;
            }
            missing.push(key);
        }
        for (node, inlined_at) in missing.into_iter().rev() {
            self.all.push(Scope { node, inlined_at, parent: found, ranges: Vec::new() });
            found = self.all.len() - 1;
            self.known.insert((node, inlined_at), found);
        }
        found
    }

    /// Gives each scope its code, with that of the scopes within it.
    pub fn cover(&mut self, rows: &[Row], end: u32) {
        let mut current = 0;
        self.all[0].ranges.push(0..end);
        for row in rows {
            let next = self.find(row.location.scope, row.location.inlined_at.expand());
            // A parent has the lower number, so the two climb until they meet.
            let mut left = current;
            let mut entered = next;
            while left != entered {
                let Scope { parent, ranges, .. } = &mut self.all[left.max(entered)];
                if left > entered {
                    ranges.last_mut().expect("it has been entered").end = row.offset;
                    ranges.pop_if(|range| range.start == range.end);
                    left = *parent;
                } else {
                    ranges.push(row.offset..end);
                    entered = *parent;
                }
            }
            current = next;
        }
    }
}
