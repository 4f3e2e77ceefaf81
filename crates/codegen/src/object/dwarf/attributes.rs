//! The attributes and the children that each kind of node has.

use gimli::write::{AttributeValue, Expression, UnitEntryId};
use phinery_ir::{ConstKind, Field, Md, MetadataStore, NodeKind};

use super::entries::Entries;

/// The bits of `flags` and `spFlags`.
mod flag {
    pub const ACCESS: u64 = 3;
    pub const DECLARATION: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const EXPLICIT: u64 = 1 << 7;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const OBJECT_POINTER: u64 = 1 << 10;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const LVALUE_REFERENCE: u64 = 1 << 13;
    pub const RVALUE_REFERENCE: u64 = 1 << 14;
    pub const EXPORTS_SYMBOLS: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const BY_VALUE: u64 = 1 << 22;
    pub const BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;

    pub const VIRTUALITY: u64 = 3;
    pub const LOCAL_TO_UNIT: u64 = 1 << 2;
    pub const DEFINITION: u64 = 1 << 3;
    pub const MAIN: u64 = 1 << 8;
}

const PLAIN_FLAGS: [(u64, gimli::DwAt); 11] = [
    (flag::DECLARATION | flag::STATIC_MEMBER, gimli::DW_AT_declaration),
    (flag::STATIC_MEMBER, gimli::DW_AT_external),
    (flag::ARTIFICIAL, gimli::DW_AT_artificial),
    (flag::EXPLICIT, gimli::DW_AT_explicit),
    (flag::PROTOTYPED, gimli::DW_AT_prototyped),
    (flag::VECTOR, gimli::DW_AT_GNU_vector),
    (flag::LVALUE_REFERENCE, gimli::DW_AT_reference),
    (flag::RVALUE_REFERENCE, gimli::DW_AT_rvalue_reference),
    (flag::EXPORTS_SYMBOLS, gimli::DW_AT_export_symbols),
    (flag::NO_RETURN, gimli::DW_AT_noreturn),
    (flag::ENUM_CLASS, gimli::DW_AT_enum_class),
];

/// A field's text, if it is not empty. DWARF's strings end at a zero.
pub fn text(metadata: &MetadataStore, node: Option<Md>, field: Field) -> Option<&[u8]> {
    metadata.as_string(metadata.field(node?, field)?)?.split(|&byte| byte == 0).next().filter(|text| !text.is_empty())
}

impl Entries<'_> {
    fn set_flag(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, is_set: bool) {
        if is_set {
            self.set(entry, attribute, AttributeValue::FlagPresent);
        }
    }

    fn flags(&self, node: Md) -> u64 {
        self.number(node, Field::Flags).unwrap_or(0)
    }

    pub fn fill(&mut self, node: Md, entry: UnitEntryId) {
        let metadata = self.metadata;
        let field = |field| metadata.field(node, field);
        let kind = metadata.node_kind(node);
        if kind == Some(NodeKind::LexicalBlock) {
            return;
        }
        for (name, attribute) in [(Field::Name, gimli::DW_AT_name), (Field::LinkageName, gimli::DW_AT_linkage_name)] {
            text(metadata, Some(node), name).into_iter().for_each(|text| self.set_text(entry, attribute, text));
        }
        if !self.is_full {
            return;
        }
        if let Some(line @ 1..) = self.number(node, Field::Line) {
            let file = self.file_of(node);
            self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, gimli::DW_AT_decl_line, AttributeValue::Udata(line));
        }
        self.fill_flags(node, entry);
        self.refer(entry, gimli::DW_AT_specification, field(Field::Declaration));
        self.refer(entry, gimli::DW_AT_containing_type, field(Field::VtableHolder).or(field(Field::ContainingType)));
        self.refer(entry, gimli::DW_AT_import, field(Field::Entity));
        if kind != Some(NodeKind::Subprogram) {
            self.refer(entry, gimli::DW_AT_type, field(Field::Type).or(field(Field::BaseType)));
        }
        self.list(node, Field::TemplateParams).for_each(|parameter| _ = self.add_child(entry, parameter));
        match kind {
            Some(NodeKind::Subprogram) => self.fill_subprogram(node, entry),
            Some(NodeKind::SubroutineType) => self.fill_signature(node, entry, true),
            Some(NodeKind::CompositeType) => self.fill_composite(node, entry),
            Some(NodeKind::DerivedType) => self.fill_derived(node, entry),
            Some(NodeKind::Subrange) => self.fill_subrange(node, entry),
            Some(NodeKind::Namespace) => {
                self.set_flag(entry, gimli::DW_AT_export_symbols, self.number(node, Field::ExportSymbols) == Some(1))
            }
            Some(NodeKind::Enumerator | NodeKind::TemplateValueParameter) => {
                self.set_constant(entry, gimli::DW_AT_const_value, field(Field::Value), self.is_unsigned(node));
                self.list(node, Field::Value).for_each(|member| _ = self.add_child(entry, member));
            }
            Some(NodeKind::GlobalVariable) => {
                self.set_flag(entry, gimli::DW_AT_external, self.number(node, Field::IsLocal) == Some(0));
                self.set_flag(entry, gimli::DW_AT_declaration, self.number(node, Field::IsDefinition) == Some(0));
            }
            _ => {
                if let Some(encoding @ 1..) = self.number(node, Field::Encoding) {
                    self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DwAte(encoding as u8)));
                    self.set_size(node, entry);
                }
            }
        }
    }

    fn fill_flags(&mut self, node: Md, entry: UnitEntryId) {
        let flags = self.flags(node);
        PLAIN_FLAGS.into_iter().for_each(|(bits, attribute)| self.set_flag(entry, attribute, flags & bits != 0));
        let access =
            [None, Some(gimli::DW_ACCESS_private), Some(gimli::DW_ACCESS_protected), Some(gimli::DW_ACCESS_public)];
        if let Some(access) = access[(flags & flag::ACCESS) as usize] {
            self.set(entry, gimli::DW_AT_accessibility, AttributeValue::Accessibility(access));
        }
        for (bit, convention) in
            [(flag::BY_VALUE, gimli::DW_CC_pass_by_value), (flag::BY_REFERENCE, gimli::DW_CC_pass_by_reference)]
        {
            if flags & bit != 0 {
                self.set(entry, gimli::DW_AT_calling_convention, AttributeValue::CallingConvention(convention));
            }
        }
        if let Some(bits @ 8..) = self.number(node, Field::Align) {
            self.set(entry, gimli::DW_AT_alignment, AttributeValue::Udata(bits / 8));
        }
    }

    fn set_size(&mut self, node: Md, entry: UnitEntryId) {
        if let Some(bits) = self.number(node, Field::Size) {
            self.set(entry, gimli::DW_AT_byte_size, AttributeValue::Udata(bits.div_ceil(8)));
        }
    }

    /// Of a node, or of the type that it comes down to.
    pub fn is_unsigned(&self, node: Md) -> bool {
        let inner = |&node: &Md| self.metadata.field(node, Field::Type).or(self.metadata.field(node, Field::BaseType));
        let signed = [gimli::DW_ATE_signed, gimli::DW_ATE_signed_char].map(|encoding| u64::from(encoding.0));
        let verdict = |node| {
            self.number(node, Field::IsUnsigned)
                .map(|truth| truth == 1)
                .or(self.number(node, Field::Encoding).map(|encoding| !signed.contains(&encoding)))
        };
        std::iter::successors(Some(node), inner).take(32).find_map(verdict).unwrap_or(true)
    }

    fn set_constant(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, value: Option<Md>, is_unsigned: bool) {
        let of_constant = |value| {
            let constant = self.module.cx.constant(self.metadata.as_const(value)?);
            match (&constant.kind, constant.ty.int_width()) {
                (&ConstKind::Int(bits), Some(width)) if !is_unsigned => Some(phinery_ir::sign_extend(bits, width)),
                (&ConstKind::Int(bits) | &ConstKind::Float(bits), _) => Some(bits as i128),
                _ => None,
            }
        };
        let Some(number) = value.and_then(|value| self.metadata.as_int(value).or_else(|| of_constant(value))) else {
            return;
        };
        let value = match (u64::try_from(number), i64::try_from(number)) {
            (_, Ok(signed)) if !is_unsigned => AttributeValue::Sdata(signed),
            (Ok(unsigned), _) => AttributeValue::Udata(unsigned),
            _ => AttributeValue::Block(number.to_le_bytes().into()),
        };
        self.set(entry, attribute, value);
    }

    fn fill_subprogram(&mut self, node: Md, entry: UnitEntryId) {
        let flags = self.number(node, Field::SpFlags).unwrap_or(0);
        let is_definition = flags & flag::DEFINITION != 0;
        self.set_flag(entry, gimli::DW_AT_declaration, !is_definition);
        self.set_flag(entry, gimli::DW_AT_external, flags & flag::LOCAL_TO_UNIT == 0);
        self.set_flag(entry, gimli::DW_AT_main_subprogram, flags & flag::MAIN != 0);
        if flags & flag::VIRTUALITY != 0 {
            let virtuality = gimli::DwVirtuality((flags & flag::VIRTUALITY) as u8);
            self.set(entry, gimli::DW_AT_virtuality, AttributeValue::Virtuality(virtuality));
            // gdb does not take the shorter `DW_OP_lit` here.
            let mut slot = vec![gimli::DW_OP_constu.0];
            let index = self.number(node, Field::VirtualIndex).unwrap_or(0);
            slot.extend(gimli::leb128::write::Leb128::unsigned(index).bytes());
            self.set(entry, gimli::DW_AT_vtable_elem_location, AttributeValue::Exprloc(Expression::raw(slot)));
        }
        if let Some(signature) = self.metadata.field(node, Field::Type) {
            self.fill_signature(signature, entry, !is_definition);
        }
        for retained in self.list(node, Field::RetainedNodes) {
            let scope = self.metadata.field(retained, Field::Scope);
            // A block that has no code must not lend its variables to the one around it.
            if scope == Some(node) || scope.is_some_and(|scope| self.is_known(scope)) {
                self.entry(retained);
            }
        }
    }

    /// A definition has its variables in place of the parameters' types.
    fn fill_signature(&mut self, signature: Md, entry: UnitEntryId, lists_parameters: bool) {
        let types = self.metadata.field(signature, Field::Types).and_then(|types| self.metadata.as_tuple(types));
        let Some((result, parameters)) = types.and_then(<[_]>::split_first) else { return };
        self.refer(entry, gimli::DW_AT_type, result.expand());
        if self.unit.get(entry).tag() == gimli::DW_TAG_subroutine_type {
            self.set_flag(entry, gimli::DW_AT_prototyped, !matches!(parameters, [only] if only.is_none()));
        }
        for parameter in parameters.iter().map(|parameter| parameter.expand()) {
            let Some(ty) = parameter else {
                self.unit.add(entry, gimli::DW_TAG_unspecified_parameters);
                continue;
            };
            if lists_parameters {
                let child = self.unit.add(entry, gimli::DW_TAG_formal_parameter);
                self.refer(child, gimli::DW_AT_type, Some(ty));
                self.set_flag(child, gimli::DW_AT_artificial, self.flags(ty) & flag::ARTIFICIAL != 0);
                if self.flags(ty) & flag::OBJECT_POINTER != 0 {
                    self.set(entry, gimli::DW_AT_object_pointer, AttributeValue::UnitRef(child));
                }
            }
        }
    }

    fn fill_composite(&mut self, node: Md, entry: UnitEntryId) {
        let tag = self.unit.get(entry).tag();
        let is_variant_part = tag == gimli::DW_TAG_variant_part;
        let has_no_size = is_variant_part || tag == gimli::DW_TAG_array_type && self.flags(node) & flag::VECTOR == 0;
        if !has_no_size && self.flags(node) & flag::DECLARATION == 0 {
            self.set_size(node, entry);
        }
        let discriminant = self.metadata.field(node, Field::Discriminator);
        if let Some(child) = discriminant.and_then(|discriminant| self.add_child(entry, discriminant)) {
            self.set(entry, gimli::DW_AT_discr, AttributeValue::UnitRef(child));
        }
        for element in self.list(node, Field::Elements) {
            let mut parent = entry;
            if is_variant_part {
                parent = self.unit.add(entry, gimli::DW_TAG_variant);
                let is_unsigned = discriminant.is_none_or(|discriminant| self.is_unsigned(discriminant));
                self.set_constant(
                    parent,
                    gimli::DW_AT_discr_value,
                    self.metadata.field(element, Field::ExtraData),
                    is_unsigned,
                );
            }
            // Others may refer to a method or to a static member.
            let is_named = self.metadata.node_kind(element) == Some(NodeKind::Subprogram)
                || self.flags(element) & flag::STATIC_MEMBER != 0;
            _ = if is_named { self.entry_in(parent, element) } else { self.add_child(parent, element) };
        }
    }

    fn fill_derived(&mut self, node: Md, entry: UnitEntryId) {
        let flags = self.flags(node);
        let offset = self.number(node, Field::Offset).unwrap_or(0);
        let extra = self.metadata.field(node, Field::ExtraData);
        match self.unit.get(entry).tag() {
            _ if flags & flag::STATIC_MEMBER != 0 => {
                self.set_constant(entry, gimli::DW_AT_const_value, extra, self.is_unsigned(node))
            }
            gimli::DW_TAG_member if flags & flag::BIT_FIELD != 0 => {
                self.set(
                    entry,
                    gimli::DW_AT_bit_size,
                    AttributeValue::Udata(self.number(node, Field::Size).unwrap_or(0)),
                );
                self.set(entry, gimli::DW_AT_data_bit_offset, AttributeValue::Udata(offset));
            }
            gimli::DW_TAG_inheritance if flags & flag::VIRTUAL != 0 => {
                // The base's offset is in the table of virtual functions, this many bytes before its start.
                let mut base = Expression::new();
                base.op(gimli::DW_OP_dup);
                base.op_deref();
                base.op_constu(offset);
                base.op(gimli::DW_OP_minus);
                base.op_deref();
                base.op(gimli::DW_OP_plus);
                self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Exprloc(base));
                self.set(entry, gimli::DW_AT_virtuality, AttributeValue::Virtuality(gimli::DW_VIRTUALITY_virtual));
            }
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Udata(offset / 8))
            }
            gimli::DW_TAG_ptr_to_member_type => self.refer(entry, gimli::DW_AT_containing_type, extra),
            _ => {}
        }
    }

    fn fill_subrange(&mut self, node: Md, entry: UnitEntryId) {
        let bounds = [
            (Field::Count, gimli::DW_AT_count),
            (Field::LowerBound, gimli::DW_AT_lower_bound),
            (Field::UpperBound, gimli::DW_AT_upper_bound),
        ];
        for (field, attribute) in bounds {
            let Some(bound) = self.metadata.field(node, field) else { continue };
            let is_unknown = field == Field::Count && self.metadata.as_int(bound) == Some(-1);
            if self.is_known(bound) {
                self.refer(entry, attribute, Some(bound));
            } else if !is_unknown {
                self.set_constant(entry, attribute, Some(bound), false);
            }
        }
    }
}
