//! The tokens that the notation adds to LLVM's: bare names, arrows and operators.

use phinery_ir::spelling::is_name_byte;
use phinery_ir::{Attr, Body, FloatFormat, FloatPredicate, IntPredicate, Opcode, Row, Type};
use phinery_text::Result;
use phinery_text::read::{Cursor, Name, Parser, opcode_named};

/// What an infix operator does to integers and to floats.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Binary(Opcode, Opcode),
    Compare(Option<IntPredicate>, Option<FloatPredicate>),
}

const fn compare(int: IntPredicate, float: FloatPredicate) -> Operation {
    Operation::Compare(Some(int), Some(float))
}

/// Each operator with how tightly it binds. One that starts another comes after it; of two spellings, the first is printed.
const OPERATORS: &[(&str, u8, Operation)] = {
    use {FloatPredicate as F, IntPredicate as I, Opcode::*, Operation::Binary};
    &[
        ("*", 7, Binary(Mul, FMul)),
        ("/", 7, Binary(SDiv, FDiv)),
        ("%", 7, Binary(SRem, FRem)),
        ("+", 6, Binary(Add, FAdd)),
        ("-", 6, Binary(Sub, FSub)),
        ("<<", 5, Binary(Shl, Shl)),
        (">>", 5, Binary(AShr, AShr)),
        ("&", 4, Binary(And, And)),
        ("^", 3, Binary(Xor, Xor)),
        ("|", 2, Binary(Or, Or)),
        ("==", 1, compare(I::Eq, F::Oeq)),
        ("=", 1, compare(I::Eq, F::Oeq)),
        ("!=", 1, compare(I::Ne, F::Une)),
        ("≠", 1, compare(I::Ne, F::Une)),
        ("<=", 1, compare(I::Sle, F::Ole)),
        ("≤", 1, compare(I::Sle, F::Ole)),
        (">=", 1, compare(I::Sge, F::Oge)),
        ("≥", 1, compare(I::Sge, F::Oge)),
        ("<", 1, compare(I::Slt, F::Olt)),
        (">", 1, compare(I::Sgt, F::Ogt)),
    ]
};

/// The infix operator that spells `row`.
pub fn operator_for(body: &Body, row: &Row) -> Option<&'static str> {
    let spells = |operation: &Operation| match (*operation, row.op) {
        (Operation::Binary(int, float), op) => op == int || op == float,
        (Operation::Compare(predicate, _), Opcode::ICmp) => predicate == Some(row.int_predicate()),
        (Operation::Compare(_, predicate), Opcode::FCmp) => predicate == Some(row.float_predicate()),
        _ => false,
    };
    let symbol = OPERATORS.iter().find(|(_, _, operation)| spells(operation))?.0;
    (row.flags.is_empty() && !body.ty(row.first()).is_vector()).then_some(symbol)
}

/// The constants that are words and have no type of their own.
pub const LITERALS: [&str; 5] = ["null", "undef", "poison", "zeroinitializer", "none"];

fn is_type_word(word: &[u8]) -> bool {
    matches!(word, b"ptr" | b"byte" | b"bool" | b"void" | b"token" | b"label" | b"metadata" | b"x86_amx" | b"target")
        || matches!(word, [b'i', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
        || FloatFormat::ALL.iter().any(|format| format.name().as_bytes() == word)
}

/// Can `name` be printed without its `%`? Not if anything before it could take it for a keyword.
pub fn can_be_bare(name: &[u8]) -> bool {
    const KEYWORDS: [&str; 36] = [
        "true",
        "false",
        "mutable",
        "jmp",
        "branch",
        "fn",
        "tail",
        "musttail",
        "notail",
        "cleanup",
        "catch",
        "filter",
        "addrspace",
        "atomic",
        "volatile",
        "nuw",
        "nsw",
        "exact",
        "disjoint",
        "nneg",
        "samesign",
        "fast",
        "reassoc",
        "nnan",
        "ninf",
        "nsz",
        "arcp",
        "contract",
        "afn",
        "argmemonly",
        "inaccessiblememonly",
        "inaccessiblemem_or_argmemonly",
        "syncscope",
        "uselistorder",
        "x86_mmx",
        "inalloca",
    ];
    let is_keyword = || {
        KEYWORDS
            .iter()
            .chain(&LITERALS)
            .copied()
            .chain(Attr::ALL.iter().map(|attr| attr.name()))
            .any(|word| word.as_bytes() == name)
    };
    Cursor::new(name, 0).bare_name() == name
        && !name.is_empty()
        && opcode_named(name).is_none()
        && !is_type_word(name)
        && !is_keyword()
}

pub trait Tokens<'a> {
    /// The name without a sigil that is next, or nothing.
    fn bare_name(&self) -> &'a [u8];
    /// The name of a register or a block: bare, or with a `%` as in LLVM.
    fn local_name(&mut self) -> Result<Name<'a>>;
    fn eat_arrow(&mut self) -> bool;
    /// Is the next token on the line of the one before it?
    fn continues_line(&self) -> bool;
    /// The infix operator that is next on this line.
    fn operator(&self) -> Option<(&'static str, u8, Operation)>;
}

impl<'a> Tokens<'a> for Cursor<'a> {
    fn bare_name(&self) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')).count();
        if matches!(self.peek(), b'0'..=b'9' | b'.') { &[] } else { &rest[..length] }
    }

    fn local_name(&mut self) -> Result<Name<'a>> {
        match self.bare_name() {
            [] if self.peek() == b'%' => self.name(b'%'),
            [] => Err(self.expected("a name")),
            name => {
                self.advance(name.len());
                Ok(Name::Named(name.into()))
            }
        }
    }

    fn eat_arrow(&mut self) -> bool {
        self.eat_symbol("←") || self.eat_symbol("<-")
    }

    fn continues_line(&self) -> bool {
        let before = self.text()[..self.offset()].iter().rev().find(|byte| !matches!(byte, b' ' | b'\t'));
        !self.at_end() && !matches!(before, Some(b'\n' | b'\r'))
    }

    fn operator(&self) -> Option<(&'static str, u8, Operation)> {
        // `%` before a name is its sigil.
        let is_sigil = self.peek() == b'%' && (is_name_byte(self.peek_at(1)) || self.peek_at(1) == b'"');
        let found = OPERATORS.iter().find(|(symbol, ..)| self.rest().starts_with(symbol.as_bytes()));
        found.copied().filter(|_| !is_sigil && self.continues_line())
    }
}

/// A type as LLVM writes it, or `byte` or `bool`.
pub fn light_type(parser: &mut Parser) -> Result<Type> {
    parser.one_of(&[("byte", Type::I8), ("bool", Type::I1)]).map_or_else(|| parser.plain_type(), Ok)
}

/// `: type`, if that is next.
pub fn annotation(parser: &mut Parser) -> Result<Option<Type>> {
    parser.eat(b':').then(|| value_type(parser)).transpose()
}

/// A type that a register can have.
pub fn value_type(parser: &mut Parser) -> Result<Type> {
    match (parser.offset(), light_type(parser)?) {
        (start, Type::VOID | Type::LABEL | Type::METADATA) => {
            Err(parser.error_at(start, "a register cannot have this type"))
        }
        (_, ty) => Ok(ty),
    }
}

/// Is a type next, rather than an operand? `%name` can be either, and is a type if the module defines one of that name and
/// what follows it is what `follows_type` expects.
pub fn at_type(parser: &Parser, follows_type: impl FnOnce(Cursor) -> bool) -> bool {
    let mut after = parser.cursor;
    match parser.peek() {
        b'[' | b'{' | b'<' => true,
        b'%' => after.name(b'%').is_ok_and(|name| parser.named_type(&name).is_some()) && follows_type(after),
        _ if parser.bare_name() == b"target" => after.eat_word("target") && after.peek() == b'(',
        _ => is_type_word(parser.bare_name()),
    }
}

/// Does a value start at `cursor`, on the line of the type before it?
pub fn is_value(cursor: Cursor) -> bool {
    cursor.continues_line()
        && !matches!(cursor.peek(), b',' | b')' | b']' | b'}')
        && (cursor.peek() == b'<' || cursor.operator().is_none())
}
