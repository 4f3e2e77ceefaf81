//! Tuples, and debug-info nodes by their layouts.

use num_bigint::{BigInt, BigUint};
use phinery_ir::dwarf::op;
use phinery_ir::{Context, Field, FieldType, Md, MdData, Node, Type, wrap_to_width};

use super::attributes::words;
use crate::codes::metadata::{DISTINCT_TUPLE, TUPLE};
use crate::nodes::{FLAG_BIT, LANGUAGE_IS_NAME, Layout, POINTER_AUTH, Slot};

/// Appends a node's fields, and returns its code. `reference` gives one more than the number of other metadata.
#[inline]
pub(super) fn encode_node(
    cx: &Context,
    node: &Node,
    fields: &mut Vec<u64>,
    mut reference: impl FnMut(Md) -> u64,
) -> u32 {
    let Some(layout) = Layout::of_kind(node.kind) else {
        fields.extend(node.operands.iter().map(|operand| operand.expand().map_or(0, &mut reference)));
        return if node.distinct { DISTINCT_TUPLE } else { TUPLE };
    };
    let store = &cx.metadata;
    let as_number = |md: Md| store.as_int(md).map(|number| number as u64);
    let stated = |field| node.get(field).and_then(as_number);
    // Sizes as plain numbers are shorter, and need no constants.
    let is_computed =
        |slot: &Slot| matches!(*slot, Slot::Extent(field) if node.get(field).is_some() && stated(field).is_none());
    let has_computed_extent = layout.extent_bit != 0 && layout.slots.iter().any(is_computed);
    let flag = layout.flag.and_then(stated).map_or(0, |flag| flag * FLAG_BIT);
    fields.push(
        u64::from(node.distinct) | layout.version | flag | if has_computed_extent { layout.extent_bit } else { 0 },
    );

    let as_constant = |md| as_number(md).map_or(md, |bits| store.constant(cx.int_const(Type::I64, bits.into())));
    let as_expression = |md| as_number(md).map_or(md, |bits| store.expression(&[op::CONSTS, bits]));
    for &slot in layout.slots {
        let field = match slot {
            Slot::Plain(field) => {
                let position = node.kind.position(field).expect("a layout has only its kind's fields");
                let info = &node.kind.fields()[position];
                let operand = node.operands[position];
                match info.ty {
                    FieldType::Text | FieldType::Ref(_) => operand.expand().map_or(0, &mut reference),
                    _ => operand.expand().and_then(as_number).unwrap_or(info.default),
                }
            }
            Slot::Extent(field) if !has_computed_extent => stated(field).unwrap_or(0),
            Slot::Extent(field) | Slot::Bound(field) => node.get(field).map(as_constant).map_or(0, &mut reference),
            Slot::Formula(field) => node.get(field).map(as_expression).map_or(0, &mut reference),
            Slot::Successor(field) => stated(field).map_or(0, |number| number + 1),
            Slot::Unless(field, none) => stated(field).unwrap_or(none),
            Slot::AnyLanguage => stated(Field::Language)
                .or(stated(Field::SourceLanguageName).map(|name| name | LANGUAGE_IS_NAME))
                .unwrap_or(0),
            Slot::PointerAuth => {
                POINTER_AUTH.iter().map(|&(field, shift, _)| stated(field).unwrap_or(0) << shift).sum()
            }
            Slot::Width => wide(cx, node, Field::Value).0,
            Slot::Unused => 0,
            Slot::Words => {
                fields.extend(words(&wide(cx, node, Field::Value).1));
                continue;
            }
            Slot::Wide(field) => {
                let (width, bits) = wide(cx, node, field);
                fields.extend([(words(&bits).len() as u64) << 32 | width].into_iter().chain(words(&bits)));
                continue;
            }
            Slot::References => {
                let rest = &node.operands[node.kind.fields().len() - 1..];
                fields.extend(rest.iter().map(|operand| operand.expand().map_or(0, &mut reference)));
                continue;
            }
        };
        fields.push(field);
    }
    layout.code
}

/// The width and the bits of an integer of any size: as many whole words as it needs.
fn wide(cx: &Context, node: &Node, field: Field) -> (u64, BigUint) {
    let value = match node.get(field).map(|md| cx.metadata.get(md)) {
        Some(MdData::Int(value)) => value.into(),
        Some(MdData::BigInt(value)) => value.clone(),
        _ => BigInt::ZERO,
    };
    let needed = match value < BigInt::ZERO {
        true => (!&value).bits() + 1,
        false => value.bits() + u64::from(node.get(Field::IsUnsigned).is_none()),
    };
    let width = needed.max(1).next_multiple_of(64);
    (width, wrap_to_width(value, width as u32))
}
