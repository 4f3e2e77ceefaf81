//! The module's block of metadata, which holds all but what wraps a function's values.
//!
//! Strings, constants and expressions come first, then the distinct nodes, and last the uniqued ones, each after its
//! operands. A reader can name a distinct node before it has its operands, so it seldom has to wait for anything.

use phinery_ir::{Const, Context, Location, Md, MdData, Module, NodeMap};

use super::debug_nodes::encode_node;
use super::formats;
use super::numbering::Numbering;
use super::plan::Plan;
use crate::codes::metadata::*;
use crate::stream::Writer;

/// In place of a number, for a node that has been met. It only has to differ from zero.
const MET: u32 = 1;

#[derive(Default)]
pub(super) struct MetadataNumbers {
    strings: Numbering<Md>,
    /// The constants and the expressions.
    leaves: Numbering<Md>,
    nodes: Vec<Md>,
    /// One more than each node's number.
    node_numbers: NodeMap<u32>,
}

impl MetadataNumbers {
    /// Numbers all that `roots` reach.
    pub fn new(module: &Module, roots: impl Iterator<Item = Md>) -> Self {
        let cx = &module.cx;
        let mut numbers = Self::default();
        let mut uniqued = Vec::new();
        let mut stack = Vec::new();
        let mut fields = Vec::new();
        // The operands of a distinct node wait, so that it never comes between a uniqued node and its operands.
        let mut waiting = Vec::new();
        for root in roots {
            numbers.meet(module, root, &mut stack, &mut waiting);
            while let Some((md, is_expanded)) = stack.pop().or_else(|| waiting.pop().map(|md| (md, false))) {
                if is_expanded {
                    uniqued.push(md);
                    continue;
                }
                if !cx.metadata.is_distinct(md) {
                    if std::mem::replace(numbers.node_numbers.entry(md), MET) != 0 {
                        continue;
                    }
                    stack.push((md, true));
                }
                // Only encoding finds all of its operands, since it makes some. The fields are not used.
                encode(cx, md, &mut fields, |operand| {
                    numbers.meet(module, operand, &mut stack, &mut waiting);
                    1
                });
            }
        }
        numbers.nodes.append(&mut uniqued);
        let first = (numbers.strings.len() + numbers.leaves.len()) as u32;
        (first + 1..).zip(&numbers.nodes).for_each(|(number, &node)| *numbers.node_numbers.entry(node) = number);
        numbers
    }

    #[inline]
    fn meet(&mut self, module: &Module, md: Md, stack: &mut Vec<(Md, bool)>, waiting: &mut Vec<Md>) {
        let store = &module.cx.metadata;
        if !md.is_node() {
            match store.get(md) {
                MdData::String(_) => _ = self.strings.add(md),
                MdData::Const(constant) if module.names_removed_global(constant) => {}
                _ => _ = self.leaves.add(md),
            }
        } else if self.node_numbers.get(md) == 0 {
            if store.is_distinct(md) {
                *self.node_numbers.entry(md) = MET;
                self.nodes.push(md);
                waiting.push(md);
            } else {
                stack.push((md, false));
            }
        }
    }

    pub fn constants(&self, cx: &Context) -> impl Iterator<Item = Const> {
        self.leaves.items().iter().filter_map(|&md| cx.metadata.as_const(md))
    }

    pub fn count(&self) -> u64 {
        self.strings.len() + self.leaves.len() + self.nodes.len() as u64
    }

    /// One more than its number, or zero for a constant whose global is gone.
    #[inline]
    pub fn reference(&self, md: Md) -> u64 {
        if md.is_node() {
            self.node_numbers.get(md).into()
        } else if md.is_constant() || md.is_expression() {
            self.leaves.get(md).map_or(0, |number| self.strings.len() + number + 1)
        } else {
            self.strings.number(md) + 1
        }
    }

    #[inline]
    pub fn number(&self, md: Md) -> u64 {
        self.reference(md).wrapping_sub(1)
    }
}

/// Puts the fields of a node or a location in `fields`, and returns its code.
#[inline]
fn encode(cx: &Context, md: Md, fields: &mut Vec<u64>, mut reference: impl FnMut(Md) -> u64) -> u32 {
    fields.clear();
    match cx.metadata.get(md) {
        MdData::Node(node) => encode_node(cx, node, fields, reference),
        MdData::Location(location) => {
            fields.extend([u64::from(cx.metadata.is_distinct(md)), location.line.into(), location.column.into()]);
            fields.extend([reference(location.scope) - 1, location.inlined_at.expand().map_or(0, reference)]);
            push_rare_fields(fields, location);
            LOCATION
        }
        _ => unreachable!("only nodes have operands"),
    }
}

/// The last fields of a location, if it needs them.
#[inline]
pub(super) fn push_rare_fields(fields: &mut Vec<u64>, location: &Location) {
    let rare = [location.is_implicit_code.into(), location.atom_group, location.atom_rank.into()];
    if rare != [0; 3] {
        fields.extend(rare);
    }
}

impl Plan<'_> {
    /// The block, to be put into the module's.
    pub(super) fn encode_metadata(&self) -> Vec<u8> {
        let cx = self.cx;
        let numbers = &self.metadata;
        let mut fields = Vec::new();
        let mut out = Writer::inside(&formats::MODULE);
        out.block(&formats::METADATA, |out| {
            self.write_strings(out);
            numbers.leaves.items().iter().for_each(|&leaf| self.write_leaf(out, leaf));
            for &node in &numbers.nodes {
                let code = encode(cx, node, &mut fields, |operand| numbers.reference(operand));
                out.record(code, &fields);
            }
            for list in &self.module.named_metadata {
                out.text(NAME, &[], cx.text(list.name));
                out.record(NAMED_LIST, &list.operands.iter().map(|&node| numbers.number(node)).collect::<Vec<_>>());
            }
            // A function's body has the attachments of its function.
            for (number, global) in (0..).zip(self.globals.iter().map(|&id| self.module.global(id))) {
                if global.body().is_none() && !global.attachments.is_empty() {
                    fields.clear();
                    fields.push(number);
                    self.push_attachments(&mut fields, &global.attachments);
                    out.record(GLOBAL_ATTACHMENT, &fields);
                }
            }
        });
        out.finish()
    }

    /// One record has all the strings' lengths, and from an offset on their characters.
    fn write_strings(&self, out: &mut Writer) {
        let strings = || self.metadata.strings.items().iter().filter_map(|&md| self.cx.metadata.as_string(md));
        let mut lengths = Writer::default();
        strings().for_each(|text| lengths.variable(text.len() as u64, LENGTH_WIDTH));
        let mut blob = lengths.finish();
        let offset = blob.len() as u64;
        strings().for_each(|text| blob.extend_from_slice(text));
        if offset > 0 {
            out.text(STRINGS, &[self.metadata.strings.len(), offset], &blob);
        }
    }

    fn write_leaf(&self, out: &mut Writer, leaf: Md) {
        match self.cx.metadata.get(leaf) {
            MdData::Const(constant) => {
                let ty = self.types.number(self.cx.constant(constant).ty);
                out.record(VALUE, &[ty, self.constants.number(self, constant)]);
            }
            MdData::Expression(words) => out.record(EXPRESSION, &[&[EXPRESSION_VERSION << 1], words].concat()),
            _ => unreachable!("numbers are written within their nodes"),
        }
    }
}
