//! A function in the notation, before its types are known.
//!
//! An instruction that is spelled as in LLVM is read on a scratch body, only for its result's type and for the types that
//! it states of its operands. The sketch keeps its place, to read it again for real.

use std::ops::Range;

use phinery_ir::{Opcode, Type};
use phinery_text::Result;
use phinery_text::read::{Name, Parser, opcode_named};
use rustc_hash::FxHashMap;

use super::expression::{Kind, Node, NodeId};
use super::tokens::{self, Tokens};

pub type RegisterId = usize;

pub struct Register<'a> {
    pub name: Name<'a>,
    /// Where it is first named.
    pub start: usize,
    pub is_mutable: bool,
    pub is_defined: bool,
}

/// An edge out of a block.
pub struct Target<'a> {
    pub start: usize,
    pub name: Name<'a>,
    pub args: Vec<NodeId>,
}

pub struct Statement {
    /// Where the debug records before it start.
    pub records: usize,
    pub start: usize,
    /// Where its attachments start.
    pub end: usize,
    pub result: Option<RegisterId>,
    /// In the order of evaluation. The last is the statement's own.
    pub nodes: Range<NodeId>,
}

impl Statement {
    /// The node that is the statement's own.
    pub fn root(&self) -> NodeId {
        self.nodes.end - 1
    }
}

pub struct Param {
    pub start: usize,
    pub register: RegisterId,
    /// Where its flags and attachments start, if it has any.
    pub qualifiers: Option<usize>,
}

pub struct Block<'a> {
    pub start: usize,
    pub name: Name<'a>,
    pub params: Vec<Param>,
    /// The last is the terminator.
    pub statements: Vec<Statement>,
    pub targets: Vec<Target<'a>>,
}

#[derive(Default)]
pub struct Sketch<'a> {
    pub registers: Vec<Register<'a>>,
    pub params: Vec<RegisterId>,
    pub blocks: Vec<Block<'a>>,
    pub nodes: Vec<Node>,
    /// What the text says of registers' types, and where.
    pub stated_types: Vec<(usize, RegisterId, Type)>,
    register_ids: FxHashMap<Name<'a>, RegisterId>,
    block_ids: FxHashMap<Name<'a>, usize>,
}

/// Reads a sketch.
pub(super) struct Sketcher<'a, 'm, 'p> {
    pub parser: &'p mut Parser<'a, 'm>,
    pub sketch: Sketch<'a>,
    /// The edges of the terminator that is being read.
    pub targets: Vec<Target<'a>>,
    pub depth: u32,
}

impl<'a> Sketch<'a> {
    /// Reads blocks, in braces or bare, for a function with these parameters whose text has about `length` bytes.
    pub fn read(
        parser: &mut Parser<'a, '_>,
        params: Vec<(usize, Name<'a>, Option<Type>)>,
        length: Option<usize>,
    ) -> Result<Self> {
        parser.on_scratch_body(length, |parser| {
            parser.allow_edge_arguments();
            let mut sketcher = Sketcher { parser, sketch: Sketch::default(), targets: Vec::new(), depth: 0 };
            for (start, name, ty) in params {
                let register = sketcher.sketch.register(start, name);
                sketcher.define(start, register, ty)?;
                sketcher.sketch.params.push(register);
            }
            sketcher.blocks()?;
            Ok(sketcher.sketch)
        })
    }

    pub(super) fn register(&mut self, start: usize, name: Name<'a>) -> RegisterId {
        let id = *self.register_ids.entry(name).or_insert_with_key(|name| {
            self.registers.push(Register { name: name.clone(), start, is_mutable: false, is_defined: false });
            self.registers.len() - 1
        });
        self.registers[id].start = self.registers[id].start.min(start);
        id
    }

    /// Makes a parameter of each name that nothing defines, in the order of their first uses.
    pub fn make_free_names_parameters(&mut self) {
        self.params.extend((0..self.registers.len()).filter(|&id| !self.registers[id].is_defined));
        self.params.sort_by_key(|&id| self.registers[id].start);
    }

    pub fn block_named(&self, name: &Name<'a>) -> Option<&Block<'a>> {
        self.block_ids.get(name).map(|&id| &self.blocks[id])
    }

    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.blocks.iter().flat_map(|block| &block.statements)
    }

    pub fn root(&self, statement: &Statement) -> &Node {
        &self.nodes[statement.root()]
    }
}

impl<'a> Sketcher<'a, '_, '_> {
    fn define(&mut self, start: usize, id: RegisterId, ty: Option<Type>) -> Result<()> {
        self.sketch.stated_types.extend(ty.map(|ty| (start, id, ty)));
        let register = &mut self.sketch.registers[id];
        if std::mem::replace(&mut register.is_defined, true) {
            let message =
                format!("`{}` is assigned twice, and only a register that is declared `mutable` can be", register.name);
            return Err(self.parser.error_at(start, message));
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        let has_braces = self.parser.eat(b'{');
        loop {
            self.block()?;
            let is_last = if has_braces { self.parser.eat(b'}') } else { !super::at_block(self.parser.cursor) };
            if is_last {
                break;
            }
        }
        for (name, ty, start) in self.parser.named_values().collect::<Vec<_>>() {
            let start = start.unwrap_or(self.parser.offset());
            let register = self.sketch.register(start, name);
            self.sketch.stated_types.push((start, register, ty));
        }
        self.check_assignments()?;
        self.check_edges()
    }

    /// Every statement that names a result defines it, unless it assigns a mutable register.
    fn check_assignments(&mut self) -> Result<()> {
        let sketch = &self.sketch;
        let defines = |statement: &&Statement| {
            statement.result.is_some_and(|id| {
                !sketch.registers[id].is_mutable || matches!(sketch.root(statement).kind, Kind::Mutable(_))
            })
        };
        let by_statements =
            sketch.statements().filter(defines).filter_map(|statement| Some((statement.start, statement.result?)));
        let params = sketch.blocks.iter().flat_map(|block| &block.params).map(|param| (param.start, param.register));
        let mut definitions: Vec<_> = by_statements.chain(params).collect();
        definitions.sort_unstable();
        definitions.into_iter().try_for_each(|(start, register)| self.define(start, register, None))
    }

    fn check_edges(&self) -> Result<()> {
        let sketch = &self.sketch;
        let parser = &*self.parser;
        if let Some(param) = sketch.blocks[0].params.first() {
            return Err(
                parser.error_at(param.start, "the first block cannot have parameters: give them to the function")
            );
        }
        for Target { start, name, args } in sketch.blocks.iter().flat_map(|block| &block.targets) {
            let block = sketch
                .block_named(name)
                .ok_or_else(|| parser.error_at(*start, format!("there is no block `{name}`")))?;
            let wanted = block.params.len();
            let given = args.len();
            if wanted != given {
                let noun = if wanted == 1 { "argument" } else { "arguments" };
                return Err(
                    parser.error_at(*start, format!("`{name}` takes {wanted} {noun}, but this edge passes {given}"))
                );
            }
        }
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        let start = self.parser.offset();
        let before = self.parser.cursor;
        let name = self.parser.local_name().map_err(|_| before.expected("a block"))?;
        if self.sketch.block_ids.insert(name.clone(), self.sketch.blocks.len()).is_some() {
            return Err(self.parser.error_at(start, format!("there is already a block `{name}`")));
        }
        let mut params = Vec::new();
        let mut statements = Vec::new();
        if self.parser.eat(b'(') {
            self.separated(b')', |sketcher| sketcher.param().map(|param| params.push(param)))?;
        }
        self.parser.expect(b'{')?;
        let records = loop {
            let records = self.parser.offset();
            self.parser.debug_records()?;
            if self.parser.eat(b'}') {
                break records;
            }
            statements.push(self.statement(records, false)?);
        };
        self.parser.expect(b'[').map_err(|_| self.parser.expected("a terminator in brackets, such as `[ret 0]`"))?;
        statements.push(self.statement(records, true)?);
        self.parser.expect(b']')?;
        self.sketch.blocks.push(Block { start, name, params, statements, targets: std::mem::take(&mut self.targets) });
        Ok(())
    }

    /// Items separated by commas, up to and including `close`.
    pub(super) fn separated(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut has_more = self.parser.peek() != close;
        while has_more {
            item(self)?;
            has_more = self.parser.eat(b',');
        }
        self.parser.expect(close)
    }

    /// `name: type [flags, attachments]`
    fn param(&mut self) -> Result<Param> {
        let start = self.parser.offset();
        let register = self.sketch.register(start, self.parser.local_name()?);
        self.sketch.stated_types.extend(tokens::annotation(self.parser)?.map(|ty| (start, register, ty)));
        let qualifiers = (self.parser.peek() == b'[').then_some(self.parser.offset() + 1);
        if qualifiers.is_some() {
            self.parser.skip_group();
        }
        Ok(Param { start, register, qualifiers })
    }

    /// `name: type ←` or `%name =`, if that is next. The latter is followed by LLVM's spelling.
    fn result(&mut self) -> Result<(Option<RegisterId>, bool)> {
        let start = self.parser.offset();
        let mut after = self.parser.cursor;
        let Ok(name) = after.local_name() else { return Ok((None, false)) };
        let is_llvm = self.parser.peek() == b'%' && after.eat(b'=');
        let mut ahead = after;
        if !is_llvm && after.peek() != b':' && !ahead.eat_arrow() {
            return Ok((None, false));
        }
        self.parser.cursor = after;
        let register = self.sketch.register(start, name);
        if !is_llvm {
            self.sketch.stated_types.extend(tokens::annotation(self.parser)?.map(|ty| (start, register, ty)));
            if !self.parser.eat_arrow() {
                return Err(self.parser.expected("`←` or `<-`"));
            }
        }
        Ok((Some(register), is_llvm))
    }

    fn statement(&mut self, records: usize, is_terminator: bool) -> Result<Statement> {
        let start = self.parser.offset();
        let first_node = self.sketch.nodes.len();
        let (result, is_llvm) = self.result()?;
        let root = match is_llvm {
            true => self.llvm_instruction()?,
            false if is_terminator => self.terminator()?,
            false => self.operation()?,
        };
        let root = &self.sketch.nodes[root];
        let end = self.parser.offset();
        let problem = match root.kind {
            Kind::Llvm(op, _) if op.is_terminator() && !is_terminator => {
                Some("a terminator goes in brackets, after the `}`")
            }
            Kind::Llvm(op, _) if !op.is_terminator() && is_terminator => Some("this is not a terminator"),
            Kind::Llvm(..) | Kind::Call(_) | Kind::Store | Kind::Terminator(_) => None,
            _ if result.is_none() => Some("expected a statement, such as `name ← value`"),
            _ => None,
        };
        if let Some(message) = problem {
            return Err(self.parser.error_at(start, message));
        }
        if let (Kind::Mutable(_), Some(register)) = (&root.kind, result) {
            self.sketch.registers[register].is_mutable = true;
        }
        // The attachments are only stepped over here.
        let scratch = self.parser.body.reserve(Type::VOID);
        self.parser.attach_to(scratch)?;
        Ok(Statement { records, start, end, result, nodes: first_node..self.sketch.nodes.len() })
    }

    /// An instruction as LLVM spells it, with any arguments on its edges.
    pub(super) fn llvm_instruction(&mut self) -> Result<NodeId> {
        let start = self.parser.offset();
        let row = self.parser.instruction()?;
        let row =
            row.ok_or_else(|| self.parser.error_at(start, "write a debug record here, such as `#dbg_value(…)`"))?;
        let end = self.parser.cursor;
        for place in self.parser.take_edge_places() {
            self.parser.seek(place);
            self.target()?;
        }
        self.parser.cursor = end;
        Ok(self.node(start, Kind::Llvm(row.op, row.ty), &[]))
    }

    /// `block` or `block(arguments)`
    fn target(&mut self) -> Result<()> {
        let start = self.parser.offset();
        let name = self.parser.local_name()?;
        let args = if self.parser.eat(b'(') { self.arguments()? } else { Vec::new() };
        self.targets.push(Target { start, name, args });
        Ok(())
    }

    fn terminator(&mut self) -> Result<NodeId> {
        let start = self.parser.offset();
        let before = self.parser.cursor;
        let keywords =
            [("jmp", Opcode::Jump), ("branch", Opcode::Branch), ("switch", Opcode::Switch), ("ret", Opcode::Ret)];
        let op = self.parser.one_of(&keywords);
        // LLVM has `switch` and `ret` too, but with a type after them.
        let Some(op) = op.filter(|op| {
            matches!(op, Opcode::Jump | Opcode::Branch) || !tokens::at_type(self.parser, tokens::is_value)
        }) else {
            self.parser.cursor = before;
            if opcode_named(before.word()).is_none() {
                return Err(before.expected("a terminator, such as `jmp`, `branch` or `ret`"));
            }
            return self.llvm_instruction();
        };
        let mut operands = Vec::new();
        if op == Opcode::Jump {
            self.target()?;
            while self.parser.eat_operand_comma() {
                let arg = self.expression()?;
                self.targets[0].args.push(arg);
            }
        } else if op != Opcode::Ret || !matches!(self.parser.peek(), b']' | b',') {
            operands.push(self.expression()?);
        }
        let fixed_targets = match op {
            Opcode::Branch => 2,
            Opcode::Switch => 1,
            _ => 0,
        };
        for _ in 0..fixed_targets {
            self.parser.expect(b',')?;
            self.target()?;
        }
        while op == Opcode::Switch && self.parser.eat_operand_comma() {
            operands.push(self.operand()?);
            self.parser.expect(b':')?;
            self.target()?;
        }
        Ok(self.node(start, Kind::Terminator(op), &operands))
    }
}
