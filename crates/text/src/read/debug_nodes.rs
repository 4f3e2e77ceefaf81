//! Debug-info nodes, by their schema.

use phinery_ir::dwarf::{self, Names};
use phinery_ir::{
    Field, FieldInfo, FieldType, Location, Md, Node, NodeKind, Presence, SP_FLAG_DEFINITION, SP_FLAG_LOCAL,
    SP_FLAG_OPTIMIZED, SP_FLAG_VIRTUALITY, Target,
};
use phinery_reader::drafts::Draft;

use super::Parser;
use super::metadata::Operands;
use crate::Result;

/// The fields of a debug-info node as they are read.
struct Fields {
    kind: NodeKind,
    operands: Operands,
    /// A bit for each field that was written.
    written: u32,
    /// What the fields from before `spFlags` say.
    old_flags: u64,
}

impl Fields {
    fn has(&self, field: Field) -> bool {
        self.kind.position(field).is_some_and(|at| self.written >> at & 1 != 0)
    }

    fn get(&self, field: Field) -> Option<Md> {
        self.operands[self.kind.position(field)?].expand()
    }
}

impl Parser<'_, '_> {
    /// The fields, in parentheses, of the node that starts at `start`.
    #[inline]
    pub(super) fn debug_node(&mut self, kind: NodeKind, distinct: bool, start: usize) -> Result<Draft> {
        let mut fields = self.fields(kind, start)?;
        if let Err(message) = self.complete(&mut fields, distinct) {
            return Err(self.error_at(start, message));
        }
        Ok(match (kind, fields.get(Field::Scope)) {
            (NodeKind::Location, Some(scope)) => Draft::Location { location: self.location(&fields, scope), distinct },
            _ => Draft::Node(Node { kind, distinct, operands: fields.operands[..].into() }),
        })
    }

    fn fields(&mut self, kind: NodeKind, start: usize) -> Result<Fields> {
        let schema = kind.fields();
        let operands = Operands::from_elem(None.into(), schema.len());
        let mut fields = Fields { kind, operands, written: 0, old_flags: SP_FLAG_DEFINITION };
        // Fields nearly always come in the schema's order, so the search starts after the last one found.
        let mut next = 0;
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let at = parser.offset();
            let label = parser.letters();
            if parser.peek_at(label.len()) != b':' {
                return Err(parser.expected("a field's name and a colon"));
            }
            parser.advance(label.len() + 1);
            let is_label = |&index: &usize| schema[index].field.name().as_bytes() == label;
            let Some(index) = (next..schema.len()).find(is_label).or_else(|| (0..next).find(is_label)) else {
                return parser.old_field(&mut fields, at, label);
            };
            if fields.written >> index & 1 != 0 {
                return Err(parser.error_at(at, format!("`{}` is given twice", parser.token_at(at))));
            }
            fields.written |= 1 << index;
            next = index + 1;
            if let FieldType::Rest = schema[index].ty {
                fields.operands.truncate(index);
                return parser.operand_list(&mut fields.operands);
            }
            fields.operands[index] = parser.field(&schema[index])?.into();
            Ok(())
        })?;
        // A list that was not written has no operands, rather than one that is null.
        if schema.last().is_some_and(|last| matches!(last.ty, FieldType::Rest) && !fields.has(last.field)) {
            fields.operands.pop();
        }
        let is_missing =
            |&(at, info): &(usize, &FieldInfo)| info.presence == Presence::Required && fields.written >> at & 1 == 0;
        match schema.iter().enumerate().find(is_missing) {
            Some((_, info)) => Err(self.error_at(start, format!("this node needs a `{}` field", info.field.name()))),
            None => Ok(fields),
        }
    }

    /// One of the fields that `spFlags` replaced.
    fn old_field(&mut self, fields: &mut Fields, at: usize, label: &[u8]) -> Result<()> {
        let (mask, value) = match (fields.kind, label) {
            (NodeKind::Subprogram, b"virtuality") => {
                (SP_FLAG_VIRTUALITY, self.named_number(&dwarf::VIRTUALITIES)? & SP_FLAG_VIRTUALITY)
            }
            (NodeKind::Subprogram, b"isLocal") => (SP_FLAG_LOCAL, self.boolean()? * SP_FLAG_LOCAL),
            (NodeKind::Subprogram, b"isDefinition") => (SP_FLAG_DEFINITION, self.boolean()? * SP_FLAG_DEFINITION),
            (NodeKind::Subprogram, b"isOptimized") => (SP_FLAG_OPTIMIZED, self.boolean()? * SP_FLAG_OPTIMIZED),
            (kind, _) => {
                return Err(self.error_at(at, format!("`!{}` has no field `{}`", kind.name(), self.token_at(at))));
            }
        };
        fields.old_flags = fields.old_flags & !mask | value;
        Ok(())
    }

    /// Applies the rules that tie several fields together.
    fn complete(&self, fields: &mut Fields, distinct: bool) -> Result<(), &'static str> {
        let store = &self.cx.metadata;
        let require = |holds: bool, message| if holds { Ok(()) } else { Err(message) };
        match fields.kind {
            NodeKind::Subprogram => {
                if let Some(at) = fields.kind.position(Field::SpFlags).filter(|_| !fields.has(Field::SpFlags)) {
                    fields.operands[at] = (fields.old_flags != 0).then(|| store.int(fields.old_flags)).into();
                }
                let flags = fields.get(Field::SpFlags).and_then(|flags| store.as_int(flags)).unwrap_or(0) as u64;
                require(distinct || flags & SP_FLAG_DEFINITION == 0, "a subprogram's definition must be `distinct`")
            }
            NodeKind::CompileUnit => {
                require(distinct, "a compile unit must be `distinct`")?;
                require(fields.get(Field::File).is_some(), "a compile unit's `file` cannot be null")?;
                let has_name = fields.has(Field::SourceLanguageName);
                require(fields.has(Field::Language) != has_name, "give either `language` or `sourceLanguageName`")?;
                require(has_name || !fields.has(Field::SourceLanguageVersion), "a version needs `sourceLanguageName`")
            }
            NodeKind::AssignId => require(distinct, "`!DIAssignID` must be `distinct`"),
            NodeKind::File => require(
                fields.has(Field::Checksum) == fields.has(Field::ChecksumKind),
                "`checksum` and `checksumkind` go together",
            ),
            NodeKind::Enumerator => {
                let is_negative = fields.get(Field::Value).and_then(|value| store.as_int(value)).is_some_and(|n| n < 0);
                require(!is_negative || fields.get(Field::IsUnsigned).is_none(), "an unsigned value cannot be negative")
            }
            _ => Ok(()),
        }
    }

    fn location(&self, fields: &Fields, scope: Md) -> Location {
        let number = |field| fields.get(field).and_then(|value| self.cx.metadata.as_int(value)).unwrap_or(0);
        Location {
            is_implicit_code: number(Field::IsImplicitCode) != 0,
            atom_group: number(Field::AtomGroup) as u64,
            atom_rank: number(Field::AtomRank) as u8,
            ..Location::new(
                number(Field::Line) as u32,
                number(Field::Column) as u16,
                scope,
                fields.get(Field::InlinedAt),
            )
        }
    }

    /// A field's operand, which is absent if it has its default.
    #[inline]
    fn field(&mut self, info: &FieldInfo) -> Result<Option<Md>> {
        let start = self.offset();
        let store = &self.cx.metadata;
        let is_explicit = info.presence == Presence::Explicit;
        let is_number = matches!(self.peek(), b'0'..=b'9' | b'-');
        let number: i128 = match info.ty {
            FieldType::Unsigned(max) => match self.number::<u64>()? {
                number if number <= max => number.into(),
                _ => return Err(self.error_at(start, format!("`{}` is at most {max}", info.field.name()))),
            },
            FieldType::Signed => self.signed()?.into(),
            FieldType::Bool => self.boolean()?.into(),
            FieldType::Named(names) => self.named_number(names)?.into(),
            FieldType::Flags(names) => self.flag_set(names)?.into(),
            FieldType::IntOrRef(_) if is_number && is_explicit => self.signed()?.into(),
            FieldType::IntOrRef(_) if is_number => self.number::<u64>()?.into(),
            FieldType::Big => match self.short_integer() {
                Some(number) => number,
                None => return Ok(Some(store.big_int(self.big_integer()?))),
            },
            FieldType::Text => {
                let text = self.string()?;
                return Ok((is_explicit || !text.is_empty()).then(|| store.string(&text)));
            }
            FieldType::Ref(Target::LocalScope) if self.is_word("null") => {
                return Err(self.error("this node's `scope` cannot be null"));
            }
            FieldType::Ref(_) | FieldType::IntOrRef(_) | FieldType::Rest => return self.nullable_metadata(),
        };
        Ok((is_explicit || number != info.default.into()).then(|| store.int(number)))
    }

    fn boolean(&mut self) -> Result<u64> {
        self.one_of(&[("false", 0), ("true", 1)]).ok_or_else(|| self.expected("`true` or `false`"))
    }

    fn named_number(&mut self, names: &Names) -> Result<u64> {
        let start = self.offset();
        if let Some(value) = self.keyword(|word| names.value(word)) {
            return Ok(value.into());
        }
        if !self.peek().is_ascii_digit() {
            return Err(self.expected(&format!("a name such as `{}{}`", names.prefix, names.entries[1].0)));
        }
        let number = self.number::<u32>()?;
        let largest = names.largest();
        if number <= largest {
            Ok(number.into())
        } else {
            Err(self.error_at(start, format!("this is at most {largest}")))
        }
    }

    fn flag_set(&mut self, names: &Names) -> Result<u32> {
        let mut flags = 0;
        loop {
            flags |= match self.peek() {
                b'0'..=b'9' => self.number()?,
                _ => self.keyword(|word| names.value(word)).ok_or_else(|| self.expected("a debug-info flag"))?,
            };
            if !self.eat(b'|') {
                return Ok(flags);
            }
        }
    }
}
