//! Metadata: references, tuples, expressions, named lists and attachments.

use phinery_ir::{Attachments, Inst, Md, MdKind, MdOperand, NamedMetadata, Node, NodeKind, Type, dwarf};
use phinery_reader::drafts::Draft;
use phinery_reader::upgrade;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Parser;
use crate::Result;

/// It has room in place for the fields of any debug-info node.
pub(super) type Operands = SmallVec<[MdOperand; 28]>;
type AttachmentList = SmallVec<[(MdKind, Md); 2]>;

/// The lists that one thread has already interned.
#[derive(Default)]
pub(super) struct AttachmentCache(FxHashMap<AttachmentList, Attachments>);

impl Parser<'_, '_> {
    /// Any metadata that is not local to a function.
    pub(super) fn metadata(&mut self) -> Result<Md> {
        if self.peek() != b'!' {
            let start = self.offset();
            let ty =
                self.ty().map_err(|error| if self.offset() == start { self.expected("metadata") } else { error })?;
            if ty == Type::METADATA {
                return Err(self.error_at(start, "metadata is written without its type here"));
            }
            return Ok(self.cx.metadata.constant(self.constant(ty)?));
        }
        if self.peek_at(1) == b'"' {
            self.skip_sigil();
            return Ok(self.cx.metadata.string(&self.string()?));
        }
        self.node()
    }

    /// `!N`, or a node written in place.
    #[inline]
    pub(super) fn node(&mut self) -> Result<Md> {
        let start = self.offset();
        if self.peek() != b'!' || !self.peek_at(1).is_ascii_digit() {
            return self.inline_node();
        }
        self.skip_sigil();
        let number = self.number()?;
        self.symbols.metadata.get(number).ok_or_else(|| self.undefined(start))
    }

    fn inline_node(&mut self) -> Result<Md> {
        let mut after = self.cursor;
        if after.eat(b'!') && after.peek().is_ascii_digit() {
            self.cursor = after;
            return self.symbols.metadata.get(self.number()?).ok_or_else(|| self.undefined(after.offset()));
        }
        let draft = self.nested(|parser| parser.draft(false))?;
        Ok(self.symbols.metadata.add_inline(draft, &self.cx.metadata))
    }

    /// `!N = [distinct] node`
    pub(super) fn metadata_definition(&mut self) -> Result<Draft> {
        self.expect(b'!')?;
        self.number::<u32>()?;
        self.expect(b'=')?;
        let distinct = self.eat_word("distinct");
        self.draft(distinct)
    }

    /// `!name = !{!0, !1}`
    pub(super) fn named_metadata(&mut self) -> Result<NamedMetadata> {
        let mut list = NamedMetadata { name: self.cx.symbol(self.metadata_name()?), operands: Vec::new() };
        b"=!{".iter().try_for_each(|&byte| self.expect(byte))?;
        self.list(b'}', |parser| {
            if !parser.rest().starts_with(b"!DIExpression") && (parser.at_metadata_name() || parser.peek_at(1) == b'{')
            {
                return Err(parser.expected("a numbered node, such as `!0`"));
            }
            parser.node().map(|node| list.operands.push(node))
        })?;
        Ok(list)
    }

    fn draft(&mut self, distinct: bool) -> Result<Draft> {
        let start = self.offset();
        if self.peek() != b'!' {
            return Err(self.expected("a metadata node"));
        }
        self.advance(1);
        if self.peek() == b'{' {
            let mut operands = Operands::new();
            self.operand_list(&mut operands)?;
            return Ok(Draft::Node(Node { kind: NodeKind::Tuple, distinct, operands: operands[..].into() }));
        }
        let name = self.name_bytes();
        self.advance(name.len());
        if name == b"DIExpression" {
            return self.expression().map(Draft::Finished);
        }
        // The first kind is the tuple, whose name is empty.
        let kind = NodeKind::ALL[1..].iter().find(|kind| kind.name().as_bytes() == name);
        let &kind = kind.ok_or_else(|| match name {
            b"DIArgList" => self.error_at(start, "`!DIArgList` can only be the operand of a debug record"),
            _ => self.error_at(start, format!("expected a metadata node, found `{}`", self.token_at(start))),
        })?;
        self.debug_node(kind, distinct, start)
    }

    /// `{operand, operand}`
    pub(super) fn operand_list(&mut self, operands: &mut Operands) -> Result<()> {
        self.expect(b'{')?;
        self.list(b'}', |parser| parser.nullable_metadata().map(|operand| operands.push(operand.into())))
    }

    #[inline]
    pub(super) fn nullable_metadata(&mut self) -> Result<Option<Md>> {
        match self.peek() {
            b'!' if self.peek_at(1).is_ascii_digit() => self.node().map(Some),
            _ if self.eat_word("null") => Ok(None),
            _ => self.metadata().map(Some),
        }
    }

    fn expression(&mut self) -> Result<Md> {
        let mut words = SmallVec::<[u64; 8]>::new();
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let named = parser.keyword(|word| dwarf::OPS.value(word).or_else(|| dwarf::ENCODINGS.value(word)));
            words.push(named.map_or_else(|| parser.number(), |value| Ok(value.into()))?);
            Ok(())
        })?;
        Ok(self.cx.metadata.expression(&words))
    }

    /// `!kind node`
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(MdKind, Md)> {
        let start = self.offset();
        let kind = match self.rest() {
            [b'!', b'd', b'b', b'g', b' ', ..] => {
                self.advance("!dbg".len());
                MdKind::DBG
            }
            _ => self.cx.metadata.kind(&self.metadata_name()?, start),
        };
        Ok((kind, self.node()?))
    }

    /// Reads what is attached to `inst`, if anything.
    #[inline]
    pub fn attach_to(&mut self, inst: Inst) -> Result<()> {
        if self.eat(b',') { self.attachments(inst) } else { Ok(()) }
    }

    /// `!kind node, !kind node`
    pub fn attachments(&mut self, inst: Inst) -> Result<()> {
        let mut list = AttachmentList::new();
        let mut has_more = true;
        while has_more {
            match self.attachment()? {
                (MdKind::DBG, location) => self.body.set_location(inst, Some(location)),
                (kind, node) => {
                    list.retain(|(earlier, _)| *earlier != kind);
                    list.push((kind, node));
                }
            }
            has_more = self.eat(b',');
        }
        if !list.is_empty() {
            let cx = self.cx;
            let attachments = *self.attachment_cache.0.entry(list).or_insert_with_key(|list| {
                let upgraded: AttachmentList =
                    list.iter().map(|&(kind, node)| upgrade::attachment(cx, kind, node)).collect();
                cx.metadata.attachments(&upgraded)
            });
            self.body.set_attachments(inst, attachments);
        }
        Ok(())
    }
}
