//! The entries for code: functions, the calls that were inlined into them, their blocks and their variables.
//!
//! A subprogram that is inlined somewhere has *abstract* entries, to which those for each copy of its code refer. Any other
//! has the facts about its code in its own entries.

use std::ops::Range;

use gimli::write::{self, Address, AttributeValue, Expression, Location, LocationList, RangeList, UnitEntryId};
use phinery_ir::{EntityRef, Field, Md, NodeKind};
use rustc_hash::FxHashSet;

use super::Described;
use super::entries::Entries;
use crate::debug::{CallSite, Row, Scope, Whereabouts};
use crate::object::SymbolId;
use crate::object::frames::address_of;

impl Entries<'_> {
    pub fn add_functions(&mut self, functions: Vec<Described>) {
        let scopes = functions.iter().flat_map(|function| &function.description.scopes);
        let inlined: FxHashSet<Md> = scopes
            .filter(|scope| scope.inlined_at.is_some() && !scope.ranges.is_empty())
            .map(|scope| scope.node)
            .collect();
        let mut ranges = Vec::new();
        for function in functions {
            let length = function.description.scopes[0].ranges[0].end.into();
            ranges.push(write::Range::StartLength { begin: address_of(function.start), length });
            self.add_lines(function.start, &function.description.rows, length);
            let is_abstract = inlined.contains(&function.description.subprogram);
            self.add_function(function, is_abstract);
        }
        if !ranges.is_empty() {
            let root = self.unit.root();
            let ranges = self.unit.ranges.add(RangeList(ranges));
            self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        }
    }

    fn add_lines(&mut self, start: SymbolId, rows: &[Row], length: u64) {
        self.unit.line_program.begin_sequence(Some(address_of(start)));
        for row in rows {
            let file = self.file_of(row.location.scope);
            let next = self.unit.line_program.row();
            next.address_offset = row.offset.into();
            next.file = file;
            next.line = row.location.line.into();
            next.column = row.location.column.into();
            next.is_statement = row.is_statement;
            next.prologue_end = row.ends_prologue;
            self.unit.line_program.generate_row();
        }
        self.unit.line_program.end_sequence(length);
    }

    /// The entry that gets the facts about one copy of a node's code.
    fn instance(&mut self, node: Md, parent: UnitEntryId, is_abstract: bool) -> Option<UnitEntryId> {
        let own = self.entry(node)?;
        if !is_abstract {
            return Some(own);
        }
        let is_subprogram = self.metadata.node_kind(node) == Some(NodeKind::Subprogram);
        let tag = if is_subprogram && parent != self.unit.root() {
            gimli::DW_TAG_inlined_subroutine
        } else {
            self.tag(node)?
        };
        let instance = self.unit.add(parent, tag);
        self.set(instance, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(own));
        if is_subprogram {
            self.set(own, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        }
        Some(instance)
    }

    fn add_function(&mut self, Described { start, mut description }: Described, is_abstract: bool) {
        let variables = &mut description.variables;
        variables.retain(|_| self.is_full);
        // Parameters count from one and go first. Any other variable has zero.
        variables.sort_by_key(|variable| self.number(variable.declaration, Field::Arg).unwrap_or(0).wrapping_sub(1));
        let mut has_variables = vec![false; description.scopes.len()];
        variables.iter().for_each(|variable| has_variables[variable.scope] = true);

        // A block without variables has its parent's entry.
        let mut entries: Vec<UnitEntryId> = Vec::with_capacity(description.scopes.len());
        for (scope, has_variables) in description.scopes.iter().zip(has_variables) {
            let parent = entries.get(scope.parent).copied().unwrap_or(self.unit.root());
            let is_subprogram = self.metadata.node_kind(scope.node) == Some(NodeKind::Subprogram);
            let is_abstract = is_abstract || scope.inlined_at.is_some();
            let entry = match () {
                () if scope.ranges.is_empty() || !is_subprogram && !has_variables => None,
                () if is_subprogram || is_abstract => self.instance(scope.node, parent, is_abstract),
                () => self.entry_in(parent, scope.node),
            };
            entry.into_iter().for_each(|entry| self.place_scope(entry, scope, start, is_subprogram));
            entries.push(entry.unwrap_or(parent));
        }
        description.calls.into_iter().for_each(|call| self.add_call(entries[0], start, call));
        for variable in description.variables {
            let is_abstract = is_abstract || description.scopes[variable.scope].inlined_at.is_some();
            let Some(entry) = self.instance(variable.declaration, entries[variable.scope], is_abstract) else {
                continue;
            };
            match variable.whereabouts {
                Whereabouts::Fixed(expression) => {
                    self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(expression))
                }
                Whereabouts::Changing(list) if list.is_empty() => {}
                Whereabouts::Changing(list) => {
                    let pair = |(range, data): (Range<u32>, Expression)| Location::OffsetPair {
                        begin: range.start.into(),
                        end: range.end.into(),
                        data,
                    };
                    let list = [Location::BaseAddress { address: address_of(start) }]
                        .into_iter()
                        .chain(list.into_iter().map(pair));
                    let list = self.unit.locations.add(LocationList(list.collect()));
                    self.set(entry, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
                }
            }
        }
    }

    fn add_call(&mut self, function: UnitEntryId, start: SymbolId, call: CallSite) {
        if self.unit.version() < 5 {
            return;
        }
        let callee = self.declaration_of(call.callee);
        let site = self.unit.add(function, gimli::DW_TAG_call_site);
        let returns_to = Address::Symbol { symbol: start.index(), addend: call.returns_to.into() };
        self.set(site, gimli::DW_AT_call_origin, AttributeValue::UnitRef(callee));
        self.set(site, gimli::DW_AT_call_return_pc, AttributeValue::Address(returns_to));
        // LLVM's verifier wants one of these attributes beside any call, whatever its value.
        self.set(function, gimli::DW_AT_call_all_calls, AttributeValue::Flag(false));
        for (register, value) in call.arguments {
            let mut location = Expression::new();
            location.op_reg(gimli::Register(register.dwarf_number()));
            let parameter = self.unit.add(site, gimli::DW_TAG_call_site_parameter);
            self.set(parameter, gimli::DW_AT_location, AttributeValue::Exprloc(location));
            self.set(parameter, gimli::DW_AT_call_value, AttributeValue::Exprloc(value));
        }
    }

    fn place_scope(&mut self, entry: UnitEntryId, scope: &Scope, start: SymbolId, is_subprogram: bool) {
        if let [only] = &scope.ranges[..] {
            let address = Address::Symbol { symbol: start.index(), addend: only.start.into() };
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address));
            let end = Address::Symbol { symbol: start.index(), addend: only.end.into() };
            let end = if self.unit.version() < 4 {
                AttributeValue::Address(end)
            } else {
                AttributeValue::Data4(only.end - only.start)
            };
            self.set(entry, gimli::DW_AT_high_pc, end);
        } else {
            let pairs = scope
                .ranges
                .iter()
                .map(|range| write::Range::OffsetPair { begin: range.start.into(), end: range.end.into() });
            let list = self.unit.ranges.add(RangeList(
                [write::Range::BaseAddress { address: address_of(start) }].into_iter().chain(pairs).collect(),
            ));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
        match scope.inlined_at.and_then(|call| self.metadata.as_location(call)) {
            _ if !is_subprogram => {}
            Some(call) => {
                let file = self.file_of(call.scope);
                self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(call.line.into()));
                self.set(entry, gimli::DW_AT_call_column, AttributeValue::Udata(call.column.into()));
            }
            None => {
                let mut base = Expression::new();
                base.op(gimli::DW_OP_call_frame_cfa);
                self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
            }
        }
    }
}
