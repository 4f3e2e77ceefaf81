//! What stands to the right of an arrow: an expression, an operation by name, or an instruction as LLVM spells it.

use phinery_ir::{Flags, FloatPredicate, GlobalId, IntPredicate, MAX_NESTING, Opcode, Type};
use phinery_text::Result;
use phinery_text::read::{Cursor, decimal_length, opcode_named};
use smallvec::SmallVec;

use super::infer::Guess;
use super::sketch::{RegisterId, Sketcher};
use super::tokens::{self, LITERALS, Operation, Tokens};

pub type NodeId = usize;

pub struct Node {
    pub start: usize,
    pub kind: Kind,
    pub flags: Flags,
    pub args: SmallVec<[NodeId; 2]>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Register(RegisterId),
    /// A constant whose type is to be inferred.
    Literal(Guess),
    /// A value as LLVM spells it, of a known type.
    Typed(Type),
    Operation(Operation),
    Negate,
    Cast(Opcode),
    Select,
    Load,
    Store,
    /// With the type of its cells, if that is stated.
    Alloca(Option<Type>),
    Mutable(Option<Type>),
    Latest,
    Call(GlobalId),
    Terminator(Opcode),
    /// An instruction as LLVM spells it, with its result's type.
    Llvm(Opcode, Type),
}

impl Sketcher<'_, '_, '_> {
    pub(super) fn node(&mut self, start: usize, kind: Kind, args: &[NodeId]) -> NodeId {
        self.sketch.nodes.push(Node { start, kind, flags: Flags::NONE, args: args.into() });
        self.sketch.nodes.len() - 1
    }

    /// All that a statement does.
    pub(super) fn operation(&mut self) -> Result<NodeId> {
        let start = self.parser.offset();
        let before = self.parser.cursor;
        let word = self.parser.bare_name();
        let mut after = before;
        after.advance(word.len());
        if word == b"mutable" {
            self.parser.cursor = after;
            let ty = (after.continues_line() && tokens::at_type(self.parser, |_| true))
                .then(|| tokens::value_type(self.parser));
            return Ok(self.node(start, Kind::Mutable(ty.transpose()?), &[]));
        }
        let op = opcode_named(word);
        // A keyword that no operand follows is a register's name, or a function's.
        let has_operand = tokens::is_value(after) || after.peek() == b'-' && after.peek_at(1).is_ascii_digit();
        let is_keyword = op.is_some() || matches!(word, b"tail" | b"musttail" | b"notail");
        let stands_alone = matches!(op, Some(Opcode::Phi | Opcode::Unreachable));
        if !is_keyword || !has_operand && !stands_alone || self.callee(before).is_some() {
            return self.expression();
        }
        self.parser.cursor = after;
        if let Some(node) = op.map(|op| self.named_operation(start, op)).transpose()?.flatten() {
            return Ok(node);
        }
        self.parser.cursor = before;
        self.llvm_instruction()
    }

    /// An operation whose operands have no types, after its keyword; nothing if it is spelled as in LLVM.
    fn named_operation(&mut self, start: usize, op: Opcode) -> Result<Option<NodeId>> {
        let flags = if op == Opcode::Call { Flags::NONE } else { self.parser.flags(op) };
        let (kind, count) = match op {
            Opcode::Call => return self.callee(self.parser.cursor).map(|_| self.operand()).transpose(),
            Opcode::Alloca => return self.alloca(start),
            Opcode::ICmp => {
                (Kind::Operation(Operation::Compare(self.parser.keyword(IntPredicate::from_name), None)), 2)
            }
            Opcode::FCmp => {
                (Kind::Operation(Operation::Compare(None, self.parser.keyword(FloatPredicate::from_name))), 2)
            }
            Opcode::Select => (Kind::Select, 3),
            Opcode::Load => (Kind::Load, 1),
            Opcode::Store => (Kind::Store, 2),
            Opcode::Phi => (Kind::Latest, 0),
            _ if op.is_binary() => (Kind::Operation(Operation::Binary(op, op)), 2),
            _ if op.is_cast() => (Kind::Cast(op), 1),
            _ => return Ok(None),
        };
        let follows_type = |mut after: Cursor| {
            if op == Opcode::Load { after.eat(b',') && after.is_word("ptr") } else { tokens::is_value(after) }
        };
        let has_operands = self.parser.continues_line() && !matches!(self.parser.peek(), b'}' | b',');
        let has_type = tokens::at_type(self.parser, follows_type)
            || self.parser.is_word("volatile")
            || self.parser.is_word("atomic");
        if has_operands && has_type || matches!(kind, Kind::Operation(Operation::Compare(None, None))) {
            return Ok(None);
        }
        let mut args = Vec::new();
        if has_operands || op != Opcode::Phi {
            args.push(self.expression()?);
        }
        while args.len() < count {
            self.parser.expect(b',')?;
            args.push(self.expression()?);
        }
        while op == Opcode::Phi && self.parser.eat_operand_comma() {
            args.push(self.expression()?);
        }
        let node = self.node(start, kind, &args);
        self.sketch.nodes[node].flags = flags;
        Ok(Some(node))
    }

    /// `alloca count` or `alloca type`
    fn alloca(&mut self, start: usize) -> Result<Option<NodeId>> {
        if self.parser.is_word("inalloca") || self.parser.is_word("swifterror") {
            return Ok(None);
        }
        if !tokens::at_type(self.parser, |_| true) {
            let count = self.expression()?;
            return Ok(Some(self.node(start, Kind::Alloca(None), &[count])));
        }
        let ty = tokens::value_type(self.parser)?;
        Ok((!self.parser.eat_operand_comma()).then(|| self.node(start, Kind::Alloca(Some(ty)), &[])))
    }

    pub(super) fn expression(&mut self) -> Result<NodeId> {
        self.binding_tighter_than(0)
    }

    /// The expressions after a `(`, and the `)`.
    pub(super) fn arguments(&mut self) -> Result<Vec<NodeId>> {
        let mut args = Vec::new();
        self.separated(b')', |sketcher| sketcher.expression().map(|arg| args.push(arg)))?;
        Ok(args)
    }

    fn binding_tighter_than(&mut self, floor: u8) -> Result<NodeId> {
        let mut left = self.operand()?;
        while let Some((symbol, strength, operation)) =
            self.parser.operator().filter(|&(_, strength, _)| strength > floor)
        {
            let start = self.parser.offset();
            self.parser.advance(symbol.len());
            let right = self.binding_tighter_than(strength)?;
            left = self.node(start, Kind::Operation(operation), &[left, right]);
        }
        Ok(left)
    }

    /// The function whose name and a parenthesis are at `cursor`, with the cursor after them.
    fn callee(&self, cursor: Cursor) -> Option<(GlobalId, usize)> {
        let mut after = Cursor::new(self.parser.text(), cursor.offset());
        let name = if after.peek() == b'@' { after.name(b'@') } else { after.local_name() };
        let id = self.parser.named_global(&name.ok()?).filter(|_| cursor.peek() != b'%' && after.continues_line())?;
        (after.eat(b'(') && self.parser.module.global(id).as_function().is_some()).then(|| (id, after.offset()))
    }

    pub(super) fn operand(&mut self) -> Result<NodeId> {
        /// Each level of parentheses takes a frame for each strength of operator.
        const MAX_DEPTH: u32 = MAX_NESTING / 4;
        if self.depth == MAX_DEPTH {
            return Err(self
                .parser
                .error(format!("this expression is nested more than {MAX_DEPTH} deep, which is phinery's limit")));
        }
        self.depth += 1;
        let operand = self.plain_operand();
        self.depth -= 1;
        operand
    }

    fn plain_operand(&mut self) -> Result<NodeId> {
        let start = self.parser.offset();
        let word = self.parser.bare_name();
        if let Some((callee, arguments)) = self.callee(self.parser.cursor) {
            self.parser.seek(arguments);
            let args = self.arguments()?;
            return Ok(self.node(start, Kind::Call(callee), &args));
        }
        let kind = match self.parser.rest() {
            // A hexadecimal number has no sign of its own.
            rest @ ([b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) if !rest.starts_with(b"-0x") => self.number()?,
            [b'(', ..] => return self.parenthesized(),
            [b'-', ..] => {
                self.parser.advance(1);
                let operand = self.operand()?;
                return Ok(self.node(start, Kind::Negate, &[operand]));
            }
            [b'@', ..] => Kind::Typed(self.parser.module.global(self.parser.global()?).pointer_type()),
            _ if matches!(word, b"true" | b"false") || LITERALS.iter().any(|literal| literal.as_bytes() == word) => {
                self.parser.advance(word.len());
                match word {
                    b"true" | b"false" => Kind::Typed(Type::I1),
                    b"none" => Kind::Typed(Type::TOKEN),
                    _ => Kind::Literal(if word == b"null" { Guess::Pointer } else { Guess::Integer }),
                }
            }
            _ => {
                let before = self.parser.cursor;
                let name = self.parser.local_name().map_err(|_| before.expected("a value"))?;
                if self.parser.peek() == b'(' && self.parser.continues_line() {
                    return Err(self.parser.error_at(start, format!("there is no function `{name}`")));
                }
                Kind::Register(self.sketch.register(start, name))
            }
        };
        Ok(self.node(start, kind, &[]))
    }

    fn number(&mut self) -> Result<Kind> {
        let rest = self.parser.rest();
        let sign = usize::from(self.parser.peek() == b'-');
        let (length, guess) = match decimal_length(rest) {
            0 => (sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count(), Guess::Integer),
            length => (length, Guess::Float),
        };
        // LLVM's reader would stop at the first letter, and the rest would be lost.
        let is_number = match &rest[sign..length] {
            // The letter names a format of floats.
            [b'0', b'x', b'K' | b'L' | b'M' | b'H' | b'R', digits @ ..] | [b'0', b'x', digits @ ..] => {
                digits.iter().all(u8::is_ascii_hexdigit)
            }
            digits => guess == Guess::Float || digits.iter().all(u8::is_ascii_digit),
        };
        if !is_number {
            return Err(self.parser.error("expected a number, such as `7`, `0xff`, `2.5` or `1.0e3`"));
        }
        self.parser.advance(length);
        Ok(Kind::Literal(guess))
    }

    /// `(expression)`, or `(type value)` as LLVM spells it.
    fn parenthesized(&mut self) -> Result<NodeId> {
        self.parser.expect(b'(')?;
        let node = if tokens::at_type(self.parser, tokens::is_value) {
            let ty = tokens::value_type(self.parser)?;
            let start = self.parser.offset();
            self.parser.value(ty)?;
            self.node(start, Kind::Typed(ty), &[])
        } else {
            self.expression()?
        };
        self.parser.expect(b')').map(|()| node)
    }
}
