//! What another syntax for functions must tell the reader, and what the parser offers it in return.

use std::ops::Range;

use phinery_ir::{GlobalId, Type};

use super::{Cursor, Name, Parser};
use crate::Result;

/// The signature of a function that a [`Syntax`] writes in a way of its own.
pub struct Heading<'a> {
    pub result: Type,
    /// Each with where it stands.
    pub params: Vec<(usize, Name<'a>, Type)>,
    /// Where the body starts.
    pub body: usize,
}

/// A way to write functions. Everything else in a module is always written as LLVM writes it.
pub trait Syntax: Sync {
    /// Reads a body into `parser.body`, which has its arguments.
    fn body(&self, parser: &mut Parser, result: Type) -> Result<()>;

    /// If a function starts at `cursor` with something other than `define`, where it ends.
    fn own_function_end(&self, _cursor: Cursor, _is_first_item: bool) -> Option<usize> {
        None
    }

    /// Such a function's name, and where it stands.
    fn own_function_name<'a>(&self, cursor: Cursor<'a>) -> Result<(usize, Name<'a>)> {
        Err(cursor.expected("`define`"))
    }

    /// The signatures of all such functions. Everything else in the module is declared by then.
    fn own_headings<'a>(
        &self,
        _parser: &mut Parser<'a, '_>,
        _functions: &[(GlobalId, Range<usize>)],
    ) -> Result<Vec<Heading<'a>>> {
        Ok(Vec::new())
    }
}

/// LLVM's own syntax.
pub(crate) struct Llvm;

impl Syntax for Llvm {
    fn body(&self, parser: &mut Parser, _: Type) -> Result<()> {
        parser.llvm_body()
    }
}

impl<'a> Parser<'a, '_> {
    /// From here to the end of the body, a successor may be followed by arguments in parentheses, which the parser steps
    /// over, and a block may have the name of a value.
    pub fn allow_edge_arguments(&mut self) {
        self.state.edge_places = Some(Vec::new());
        self.locals.block_names = Some(Default::default());
    }

    /// Where each successor that was read since the last call is named.
    pub fn take_edge_places(&mut self) -> Vec<usize> {
        self.state.edge_places.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Runs `read` on an empty body that knows no names, for a text of `length` bytes. The real body is left as it was.
    pub fn on_scratch_body<T>(&mut self, length: Option<usize>, read: impl FnOnce(&mut Self) -> T) -> T {
        let length = length.unwrap_or(self.locals.dense_limit);
        let body = std::mem::take(&mut self.body);
        let locals = std::mem::take(&mut self.locals);
        let state = std::mem::take(&mut self.state);
        self.start_body(length, state.is_variadic);
        let result = read(self);
        self.body = body;
        self.locals = locals;
        self.state = state;
        result
    }

    /// The name and the type of each value that the body has named, and where it was used if it is not defined yet.
    pub fn named_values(&self) -> impl Iterator<Item = (Name<'a>, Type, Option<usize>)> {
        self.locals.values().into_iter().map(|(name, value, early_use)| (name, self.body.ty(value), early_use))
    }

    /// Another parser of the same module, at `offset`.
    pub fn at(&self, offset: usize) -> Parser<'a, '_> {
        Parser::new(Cursor::new(self.text(), offset), self.module, self.symbols)
    }

    /// The type that the module calls `%name`.
    pub fn named_type(&self, name: &Name<'a>) -> Option<Type> {
        self.symbols.types.get(name).copied()
    }

    pub fn named_global(&self, name: &Name<'a>) -> Option<GlobalId> {
        self.symbols.globals.get(name).copied()
    }
}
