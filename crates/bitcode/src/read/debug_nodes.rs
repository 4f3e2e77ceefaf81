//! Debug-info nodes, by their layouts.

use num_bigint::BigInt;
use phinery_ir::{
    ConstKind, Field, FieldInfo, FieldType, Md, MdData, Node, NodeKind, Presence, SP_FLAG_DEFINITION, Target, Type,
    sign_extend_wide,
};

use super::metadata::MetadataReader;
use crate::error::ensure;
use crate::nodes::{FLAG_BIT, LANGUAGE_IS_NAME, Layout, POINTER_AUTH, Slot};
use crate::stream::Fields;
use crate::{Error, Result};

/// Where a node of this kind has `field`, and what the schema says about it.
#[inline]
fn place_of(kind: NodeKind, field: Field) -> (usize, &'static FieldInfo) {
    let position = kind.position(field).expect("a layout has only its kind's fields");
    (position, &kind.fields()[position])
}

impl MetadataReader<'_, '_> {
    pub(super) fn debug_node(&mut self, layout: &Layout, mut fields: Fields) -> Result<Node> {
        let header = fields.next()?;
        let mut width = 0;
        let mut node = Node { distinct: header & 1 != 0, ..Node::new(layout.kind) };
        ensure!(header & layout.version == layout.version, "this `!{}` is older than LLVM 15", layout.kind.name());
        if let Some(field) = layout.flag {
            self.number(&mut node, field, header & FLAG_BIT)?;
        }
        for &slot in layout.slots {
            if let Slot::References = slot {
                let mut operands = std::mem::take(&mut node.operands).into_vec();
                // The list takes the place of the last field.
                operands.pop();
                fields.rest().0.iter().try_for_each(|&each| self.reference(each).map(|md| operands.push(md.into())))?;
                node.operands = operands.into();
            } else if let Slot::Words = slot {
                self.wide(&mut node, Field::Value, width, fields.rest())?;
            }
            let Some(value) = fields.optional() else { continue };
            match slot {
                Slot::Plain(field) | Slot::Formula(field) => self.plain(&mut node, field, value)?,
                Slot::Extent(field) if header & layout.extent_bit == 0 => self.number(&mut node, field, value)?,
                Slot::Extent(field) | Slot::Bound(field) => self.bound(&mut node, field, value)?,
                Slot::Successor(field) if value != 0 => self.number(&mut node, field, value - 1)?,
                Slot::Unless(field, none) if value != none => self.number(&mut node, field, value)?,
                Slot::AnyLanguage if value & LANGUAGE_IS_NAME == 0 => self.number(&mut node, Field::Language, value)?,
                Slot::AnyLanguage => self.number(&mut node, Field::SourceLanguageName, value ^ LANGUAGE_IS_NAME)?,
                Slot::PointerAuth if value != 0 => {
                    for (field, shift, width) in POINTER_AUTH {
                        self.number(&mut node, field, value >> shift & ((1 << width) - 1))?;
                    }
                }
                Slot::Width => width = value,
                Slot::Wide(field) => self.wide(&mut node, field, value & 0xffff_ffff, fields.take(value >> 32)?)?,
                _ => {}
            }
        }
        ensure!(fields.is_empty(), "this `!{}` has more fields than LLVM 22 knows", layout.kind.name());
        self.complete(node)
    }

    /// Applies the rules that tie several fields together.
    fn complete(&self, mut node: Node) -> Result<Node> {
        let has = |field| node.get(field).is_some();
        let scope = node.kind.position(Field::Scope).map(|position| node.kind.fields()[position].ty);
        let is_whole = match node.kind {
            NodeKind::CompileUnit => has(Field::File) && (has(Field::Language) || has(Field::SourceLanguageName)),
            NodeKind::File => has(Field::Checksum) == has(Field::ChecksumKind),
            _ => has(Field::Scope) || !matches!(scope, Some(FieldType::Ref(Target::LocalScope))),
        };
        ensure!(is_whole, "this `!{}` lacks a field that it needs", node.kind.name());
        // As in LLVM, only a language that goes by its name has a version.
        if has(Field::Language) {
            node.set(Field::SourceLanguageVersion, None);
        }
        node.distinct |= matches!(node.kind, NodeKind::CompileUnit | NodeKind::AssignId)
            || self.cx.metadata.int_field(&node, Field::SpFlags).is_some_and(|flags| flags & SP_FLAG_DEFINITION != 0);
        Ok(node)
    }

    #[inline]
    fn plain(&mut self, node: &mut Node, field: Field, value: u64) -> Result<()> {
        let (position, info) = place_of(node.kind, field);
        node.operands[position] = match info.ty {
            FieldType::Ref(_) | FieldType::IntOrRef(_) => self.reference(value)?,
            FieldType::Text => self.reference(value)?.map_or(Ok(None), |md| self.text(md, info))?,
            _ => self.checked_number(info, value)?,
        }
        .into();
        Ok(())
    }

    /// A string, which is absent if it is empty and that means the same.
    fn text(&self, md: Md, info: &FieldInfo) -> Result<Option<Md>> {
        match (!md.is_node() && md.as_placeholder().is_none()).then(|| self.cx.metadata.get(md)) {
            Some(MdData::String(text)) => Ok((!text.is_empty() || info.presence == Presence::Explicit).then_some(md)),
            _ => Err(Error::new(format_args!("`{}` must be a string", info.field.name()))),
        }
    }

    fn number(&self, node: &mut Node, field: Field, value: u64) -> Result<()> {
        let (position, info) = place_of(node.kind, field);
        node.operands[position] = self.checked_number(info, value)?.into();
        Ok(())
    }

    /// A number, which is absent if it is the field's default.
    #[inline]
    fn checked_number(&self, info: &FieldInfo, value: u64) -> Result<Option<Md>> {
        let is_explicit = info.presence == Presence::Explicit;
        if value == info.default && !is_explicit {
            return Ok(None);
        }
        let (number, largest): (i128, u64) = match info.ty {
            FieldType::Unsigned(largest) => (value.into(), largest),
            FieldType::Named(names) => (value.into(), names.largest().into()),
            FieldType::Flags(_) => (value.into(), u32::MAX.into()),
            FieldType::Bool => ((value != 0).into(), u64::MAX),
            FieldType::Signed => ((value as i32).into(), u64::MAX),
            _ if is_explicit => ((value as i64).into(), u64::MAX),
            _ => (value.into(), u64::MAX),
        };
        ensure!(value <= largest, "`{}` is at most {largest}", info.field.name());
        Ok(Some(self.cx.metadata.int(number)))
    }

    fn bound(&mut self, node: &mut Node, field: Field, value: u64) -> Result<()> {
        let operand = self.reference(value)?;
        let constant = operand.filter(|md| md.is_constant()).and_then(|md| self.cx.metadata.as_const(md));
        match constant.map(|constant| self.cx.constant(constant)) {
            Some(data) if let (Type::I64, ConstKind::Int(bits)) = (data.ty, &data.kind) => {
                self.number(node, field, *bits as u64)
            }
            _ => {
                node.set(field, operand);
                Ok(())
            }
        }
    }

    /// An integer of any size, whose sign depends on the node's other fields.
    fn wide(&self, node: &mut Node, field: Field, width: u64, words: Fields) -> Result<()> {
        /// `DW_ATE_signed_fixed`
        const SIGNED_FIXED: u64 = 0x0d;
        ensure!((1..=Type::MAX_INT_WIDTH.into()).contains(&width), "an integer cannot have {width} bits");
        let is_signed = match node.kind {
            NodeKind::Enumerator => node.get(Field::IsUnsigned).is_none(),
            _ => self.cx.metadata.int_field(node, Field::Encoding) == Some(SIGNED_FIXED),
        };
        let bits = words.wide(width as u32);
        let value = if is_signed { sign_extend_wide(bits, width as u32) } else { BigInt::from(bits) };
        node.set(field, (value.bits() != 0).then(|| self.cx.metadata.big_int(value)));
        Ok(())
    }
}
