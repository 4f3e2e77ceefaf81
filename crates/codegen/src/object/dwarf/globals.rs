//! What a compile unit lists: its variables, and the types and imports that it keeps although nothing needs them.

use gimli::write::{AttributeValue, Expression};
use phinery_ir::dwarf::op;
use phinery_ir::{Field, GlobalKind, Md, MdKind, ThreadLocal, expression_ops};
use rustc_hash::FxHashMap;

use super::entries::Entries;
use crate::debug::append_operations;
use crate::object::frames::address_of;
use crate::object::symbols::is_defined_here;
use crate::object::{Linker, SymbolId};

/// A global that holds a variable or a part of it.
pub struct Storage {
    symbol: SymbolId,
    is_thread_local: bool,
    expression: Md,
}

/// By the variable's node.
pub type Addresses = FxHashMap<Md, Vec<Storage>>;

impl Linker<'_> {
    pub fn addresses_of_variables(&mut self) -> Addresses {
        let module = self.module;
        let metadata = &module.cx.metadata;
        let mut addresses = Addresses::default();
        for &id in module.globals() {
            let global = module.global(id);
            if !matches!(global.kind, GlobalKind::Variable(_)) || !is_defined_here(module, id) {
                continue;
            }
            for &(_, pair) in global.attachments.iter().filter(|(kind, _)| *kind == MdKind::DBG) {
                let Some((variable, expression)) =
                    metadata.field(pair, Field::Var).zip(metadata.field(pair, Field::Expr))
                else {
                    continue;
                };
                let storage = Storage {
                    symbol: self.symbol_of(id),
                    is_thread_local: global.thread_local != ThreadLocal::None,
                    expression,
                };
                addresses.entry(variable).or_default().push(storage);
            }
        }
        addresses.values_mut().for_each(|parts| {
            parts.sort_by_key(|part| metadata.fragment(part.expression).map(|fragment| fragment.offset))
        });
        addresses
    }
}

impl Entries<'_> {
    pub fn add_globals(&mut self, unit: Md, addresses: &Addresses) {
        if !self.is_full {
            return;
        }
        for pair in self.list(unit, Field::Globals) {
            let Some(variable) = self.metadata.field(pair, Field::Var) else { continue };
            let Some(entry) = self.entry(variable) else { continue };
            let words =
                self.metadata.field(pair, Field::Expr).and_then(|expression| self.metadata.as_expression(expression));
            match (addresses.get(&variable).and_then(|parts| self.location_in(parts)), words) {
                (Some(location), _) => self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location)),
                (None, Some(&[op::CONSTU | op::CONSTS, bits, op::STACK_VALUE])) => {
                    let value = if self.is_unsigned(variable) {
                        AttributeValue::Udata(bits)
                    } else {
                        AttributeValue::Sdata(bits as i64)
                    };
                    self.set(entry, gimli::DW_AT_const_value, value);
                }
                _ => {}
            }
        }
        for field in [Field::Enums, Field::RetainedTypes, Field::Imports] {
            self.list(unit, field).for_each(|node| _ = self.entry(node));
        }
    }

    fn location_in(&self, parts: &[Storage]) -> Option<Expression> {
        let mut location = Expression::new();
        let mut end = 0;
        for part in parts {
            let fragment = self.metadata.fragment(part.expression);
            if let Some(gap @ 1..) = fragment.map(|fragment| fragment.offset.saturating_sub(end)) {
                location.op_bit_piece(gap, 0);
            }
            location.op_addr(address_of(part.symbol));
            if part.is_thread_local {
                location.op(gimli::DW_OP_form_tls_address);
            }
            let operations = expression_ops(self.metadata.as_expression(part.expression)?)
                .filter(|operation| operation.code != op::LLVM_FRAGMENT);
            append_operations(&mut location, &operations.collect::<Vec<_>>())?;
            let Some(fragment) = fragment else { break };
            location.op_bit_piece(fragment.size, 0);
            end = fragment.offset + fragment.size;
        }
        Some(location)
    }
}
