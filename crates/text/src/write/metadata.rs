//! Metadata: references, numbered nodes by their schema, attachments and debug records.

use phinery_ir::dwarf::{self, Names, op};
use phinery_ir::spelling::Output;
use phinery_ir::{
    Body, DebugOperand, DebugRecord, Field, FieldInfo, FieldType, Inst, Location, Md, MdData, MdKind, Node, NodeKind,
    Presence, SP_FLAG_VIRTUALITY, Value, expression_ops,
};

use super::Printer;

impl Printer<'_> {
    /// Metadata as an operand.
    #[inline]
    pub(super) fn metadata(&mut self, md: Option<Md>) -> &mut Self {
        match md {
            Some(node) if node.is_node() => {
                let number = self.plan.node_number(node);
                self.put("!").number(number)
            }
            Some(leaf) => self.metadata_leaf(leaf),
            None => self.put("null"),
        }
    }

    /// A node has `null` where a global was removed. An instruction cannot have that, and gets an empty node.
    #[inline]
    fn node_operand(&mut self, md: Option<Md>) -> &mut Self {
        let constant = md.filter(|md| !md.is_node()).and_then(|leaf| self.cx.metadata.as_const(leaf));
        let is_gone = constant.is_some_and(|constant| self.module.names_removed_global(constant));
        self.metadata(md.filter(|_| !is_gone))
    }

    fn metadata_leaf(&mut self, md: Md) -> &mut Self {
        match self.cx.metadata.get(md) {
            MdData::String(text) => self.put("!").quoted(text),
            MdData::Const(constant) if self.module.names_removed_global(constant) => self.put("!{}"),
            MdData::Const(constant) => self.typed_constant(constant),
            MdData::Expression(words) => self.dwarf_expression(words),
            MdData::Int(number) => self.number(number),
            MdData::BigInt(number) => self.put(&number.to_string()),
            MdData::Node(_) | MdData::Location(_) => self.metadata(Some(md)),
        }
    }

    fn dwarf_expression(&mut self, words: &[u64]) -> &mut Self {
        self.put("!DIExpression(").list(expression_ops(words), |out, operation| {
            out.named(&dwarf::OPS, operation.code);
            for (index, &arg) in operation.args.iter().enumerate() {
                out.put(", ");
                if (operation.code, index) == (op::LLVM_CONVERT, 1) {
                    out.named(&dwarf::ENCODINGS, arg)
                } else {
                    out.number(arg)
                };
            }
            out
        });
        self.put(")")
    }

    fn named(&mut self, names: &Names, value: u64) -> &mut Self {
        match names.name(value) {
            Some(name) => self.put(names.prefix).put(name),
            None => self.number(value),
        }
    }

    fn flag_set(&mut self, names: &Names, flags: u64) -> &mut Self {
        /// The access and the kind of inheritance, which are numbers among the bits of `flags`.
        const TWO_BIT_FIELDS: [u64; 2] = [3, 3 << 16];
        /// Two flags that have a name of their own together.
        const INDIRECT_VIRTUAL_BASE: u64 = 0x24;
        let groups: &[u64] = if names.prefix == dwarf::FLAGS.prefix { &TWO_BIT_FIELDS } else { &[] };
        let compound = Some(INDIRECT_VIRTUAL_BASE).filter(|&both| !groups.is_empty() && flags & both == both);
        let mut rest = flags;
        let mut separator = "";
        let single_bits = (0..u64::BITS - flags.leading_zeros()).map(|bit| 1 << bit);
        for mask in groups.iter().copied().chain(compound).chain(single_bits) {
            if let Some(name) = Some(rest & mask).filter(|&bits| bits != 0).and_then(|bits| names.name(bits)) {
                self.put(separator).put(names.prefix).put(name);
                rest &= !mask;
                separator = " | ";
            }
        }
        if rest != 0 || flags == 0 { self.put(separator).number(rest) } else { self }
    }

    /// `!N = node`
    pub(super) fn node_definition(&mut self, md: Md) {
        let store = &self.cx.metadata;
        self.metadata(Some(md)).put(" = ").put_if(store.is_distinct(md), "distinct ");
        match store.get(md) {
            MdData::Location(location) => self.location(location),
            MdData::Node(node) if node.kind == NodeKind::Tuple => {
                self.put("!{").list(&node.operands, |out, operand| out.node_operand(operand.expand())).put("}")
            }
            MdData::Node(node) => self.debug_node(node),
            _ => unreachable!("only nodes are numbered"),
        };
        self.put("\n");
    }

    fn location(&mut self, location: &Location) -> &mut Self {
        self.put("!DILocation(line: ").number(location.line);
        if location.column != 0 {
            self.put(", column: ").number(location.column);
        }
        self.put(", scope: ").metadata(Some(location.scope));
        if location.inlined_at.is_some() {
            self.put(", inlinedAt: ").metadata(location.inlined_at.expand());
        }
        self.put_if(location.is_implicit_code, ", isImplicitCode: true");
        if location.atom_group != 0 {
            self.put(", atomGroup: ").number(location.atom_group);
        }
        if location.atom_rank != 0 {
            self.put(", atomRank: ").number(location.atom_rank);
        }
        self.put(")")
    }

    fn debug_node(&mut self, node: &Node) -> &mut Self {
        let store = &self.cx.metadata;
        let is_virtual = || store.int_field(node, Field::SpFlags).is_some_and(|flags| flags & SP_FLAG_VIRTUALITY != 0);
        let is_shown = |&(at, info): &(usize, &FieldInfo)| match info.ty {
            FieldType::Rest => at < node.operands.len(),
            _ => {
                node.operands[at].is_some()
                    || matches!(info.presence, Presence::Printed | Presence::Required)
                    || info.field == Field::VirtualIndex && is_virtual()
            }
        };
        self.put("!").put(node.kind.name()).put("(").list(
            node.kind.fields().iter().enumerate().filter(is_shown),
            |out, (at, info)| {
                out.put(info.field.name()).put(": ");
                match info.ty {
                    FieldType::Rest => {
                        out.put("{").list(&node.operands[at..], |out, each| out.node_operand(each.expand())).put("}")
                    }
                    _ => out.field(info, node.operands[at].expand()),
                }
            },
        );
        self.put(")")
    }

    fn field(&mut self, info: &FieldInfo, operand: Option<Md>) -> &mut Self {
        let store = &self.cx.metadata;
        let number = || operand.and_then(|md| store.as_int(md)).map_or(info.default, |number| number as u64);
        match info.ty {
            FieldType::Text => self.quoted(operand.and_then(|md| store.as_string(md)).unwrap_or_default()),
            FieldType::Bool => self.put(if number() != 0 { "true" } else { "false" }),
            FieldType::Named(names) => self.named(names, number()),
            FieldType::Flags(names) => self.flag_set(names, number()),
            FieldType::Unsigned(_) | FieldType::Signed | FieldType::Big if operand.is_none() => {
                self.number(info.default)
            }
            _ => self.node_operand(operand),
        }
    }

    /// Each attachment, after `separator`.
    pub(super) fn attachments(&mut self, separator: &str, attachments: &[(MdKind, Md)]) -> &mut Self {
        let store = &self.cx.metadata;
        for (kind, node) in store.in_written_order(attachments) {
            self.put(separator).metadata_name(store.kind_name(kind)).put(" ").metadata(Some(node));
        }
        self
    }

    /// What is attached to an instruction.
    #[inline]
    pub fn attachments_of(&mut self, body: &Body, inst: Inst) -> &mut Self {
        if let Some(location) = body.location(inst) {
            self.put(", !dbg ").metadata(Some(location));
        }
        if body.attachments(inst).is_empty() { self } else { self.instruction_attachments(body.attachments(inst)) }
    }

    pub fn record(&mut self, body: &Body, record: &DebugRecord) -> &mut Self {
        self.put("#")
            .put(record.kind.name())
            .put("(")
            .debug_operand(body, &record.operand)
            .metadata(Some(record.variable));
        if record.expression.is_some() {
            self.put(", ").metadata(record.expression);
        }
        if let Some(link) = &record.link {
            self.put(", ").metadata(Some(link.id)).put(", ");
            self.debug_operand(body, &link.address).metadata(Some(link.address_expression));
        }
        self.put(", ").metadata(Some(record.location)).put(")")
    }

    /// The operand and a comma, if there is one.
    fn debug_operand(&mut self, body: &Body, operand: &DebugOperand) -> &mut Self {
        match operand {
            DebugOperand::None => return self,
            DebugOperand::Value(value) => self.debug_value(body, *value),
            DebugOperand::List(values) => {
                self.put("!DIArgList(").list(values, |out, &value| out.debug_value(body, value)).put(")")
            }
            DebugOperand::Node(node) => self.metadata(Some(*node)),
        };
        self.put(", ")
    }

    /// A record does not keep a global alive.
    fn debug_value(&mut self, body: &Body, value: Value) -> &mut Self {
        let row = &body[value];
        let is_gone = row.as_global().is_some_and(|id| self.module.is_removed(id))
            || row.as_const().is_some_and(|constant| self.module.names_removed_global(constant));
        if is_gone { self.ty(row.ty).put(" poison") } else { self.typed_value(body, value) }
    }
}
