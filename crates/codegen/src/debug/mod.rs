//! What a debugger needs to know of one function's code: its lines, its scopes, and where its variables are.
//!
//! All of it is read off the finished code, so it changes no instruction. A variable's place comes from two analyses that
//! know nothing of each other: `records` says which value it has at each point of the source, and `contents` says which
//! values the machine holds at each instruction. Each claims only what is true on every path.

mod calls;
mod contents;
mod expression;
mod lines;
mod records;
mod variables;

use std::ops::Range;

use gimli::write::Expression;
use phinery_ir::{Body, Md, MetadataStore, Module};

pub use calls::CallSite;
pub use contents::{Cell, Note};
pub use expression::append_operations;
pub use lines::{Row, Scope, scope_itself};

use crate::emit::Frame;
use crate::machine::Function;

pub struct Description {
    pub subprogram: Md,
    pub rows: Vec<Row>,
    /// The function's own is first, and each comes after its parent.
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
    pub calls: Vec<CallSite>,
}

pub struct Variable {
    pub declaration: Md,
    pub scope: usize,
    pub whereabouts: Whereabouts,
}

pub enum Whereabouts {
    Fixed(Expression),
    Changing(Vec<(Range<u32>, Expression)>),
}

/// A function whose code is finished.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub function: &'a Function,
    pub frame: &'a Frame,
    /// The blocks in the order of the code, each with the offsets of its instructions and of its end.
    pub layout: &'a [(u32, Vec<u32>)],
}

impl<'a> Subject<'a> {
    fn metadata(&self) -> &'a MetadataStore {
        &self.module.cx.metadata
    }
}

pub fn describe(subject: Subject<'_>, subprogram: Md, length: u32) -> Description {
    let rows = lines::rows(subject, subprogram);
    let mut scopes = lines::Scopes::new(subject.metadata(), subprogram);
    scopes.cover(&rows, length);
    let (variables, calls) =
        if subject.body.has_records() { variables::locate(subject, &mut scopes) } else { Default::default() };
    Description { subprogram, rows, scopes: scopes.all, variables, calls }
}
