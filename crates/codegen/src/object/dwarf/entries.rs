//! One entry for each node of the metadata, made when it is first asked for and filled in later.

use gimli::write::{AttributeValue, Dwarf, FileId, LineString, Unit, UnitEntryId};
use gimli::{DwAt, DwTag};
use phinery_ir::{Field, GlobalId, Md, MetadataStore, Module, NodeKind};
use rustc_hash::FxHashMap;

use super::attributes::text;
use crate::debug::scope_itself;

pub struct Entries<'a> {
    pub module: &'a Module,
    pub metadata: &'a MetadataStore,
    pub unit: Unit,
    dwarf: &'a mut Dwarf,
    /// Otherwise it has only lines, and the names of inlined functions.
    pub is_full: bool,
    known: FxHashMap<Md, UnitEntryId>,
    files: FxHashMap<Option<Md>, FileId>,
    declarations: FxHashMap<GlobalId, UnitEntryId>,
    own_file: Option<Md>,
    unfilled: Vec<(Md, UnitEntryId)>,
}

impl<'a> Entries<'a> {
    pub fn new(module: &'a Module, node: Md, unit: Unit, dwarf: &'a mut Dwarf, is_full: bool) -> Self {
        let metadata = &module.cx.metadata;
        Self {
            module,
            metadata,
            unit,
            dwarf,
            is_full,
            known: FxHashMap::default(),
            files: FxHashMap::default(),
            declarations: FxHashMap::default(),
            own_file: metadata.field(node, Field::File),
            unfilled: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Unit {
        while let Some((node, entry)) = self.unfilled.pop() {
            self.fill(node, entry);
        }
        self.unit
    }

    pub fn number(&self, node: Md, field: Field) -> Option<u64> {
        self.metadata.int_field(self.metadata.as_node(node)?, field)
    }

    /// The nodes of a field that is a tuple.
    pub fn list(&self, node: Md, field: Field) -> impl Iterator<Item = Md> + use<'a> {
        let tuple = self.metadata.field(node, field).and_then(|tuple| self.metadata.as_tuple(tuple));
        tuple.unwrap_or_default().iter().filter_map(|operand| operand.expand())
    }

    pub fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    pub fn set_text(&mut self, entry: UnitEntryId, attribute: DwAt, text: &[u8]) {
        let string = self.dwarf.strings.add(text);
        self.set(entry, attribute, AttributeValue::StringRef(string));
    }

    pub fn refer(&mut self, entry: UnitEntryId, attribute: DwAt, target: Option<Md>) {
        if let Some(target) = target.and_then(|target| self.entry(target)) {
            self.set(entry, attribute, AttributeValue::UnitRef(target));
        }
    }

    /// The file of a node that has one.
    pub fn file_of(&mut self, node: Md) -> FileId {
        let file = self.metadata.field(node, Field::File).or(self.own_file);
        *self.files.entry(file).or_insert_with(|| {
            let program = &mut self.unit.line_program;
            let encoding = program.encoding();
            let mut line_string = |text: &[u8]| LineString::new(text, encoding, &mut self.dwarf.line_strings);
            let directory = text(self.metadata, file, Field::Directory)
                .map(|directory| program.add_directory(line_string(directory)));
            let name = line_string(text(self.metadata, file, Field::Filename).unwrap_or(b"<unknown>"));
            program.add_file(name, directory.unwrap_or(program.default_directory()), None)
        })
    }

    pub fn tag(&self, node: Md) -> Option<DwTag> {
        let own = DwTag(self.number(node, Field::Tag).unwrap_or(0) as u16);
        Some(match self.metadata.node_kind(node)? {
            NodeKind::LocalVariable if self.number(node, Field::Arg) != Some(0) => gimli::DW_TAG_formal_parameter,
            NodeKind::LocalVariable | NodeKind::GlobalVariable => gimli::DW_TAG_variable,
            NodeKind::LexicalBlock => gimli::DW_TAG_lexical_block,
            NodeKind::Subprogram => gimli::DW_TAG_subprogram,
            NodeKind::SubroutineType => gimli::DW_TAG_subroutine_type,
            NodeKind::TemplateTypeParameter => gimli::DW_TAG_template_type_parameter,
            NodeKind::Enumerator => gimli::DW_TAG_enumerator,
            NodeKind::Namespace => gimli::DW_TAG_namespace,
            NodeKind::Module => gimli::DW_TAG_module,
            NodeKind::Subrange | NodeKind::SubrangeType => gimli::DW_TAG_subrange_type,
            _ if own == gimli::DW_TAG_null => return None,
            _ => own,
        })
    }

    /// The scope that a node's entry stands in. A definition of what a class declares stands outside.
    fn context(&self, node: Md) -> Option<Md> {
        let is_outside = !self.is_full || self.metadata.field(node, Field::Declaration).is_some();
        let scope = self.metadata.field(node, Field::Scope).filter(|_| !is_outside);
        scope.map(|scope| scope_itself(self.metadata, scope)).filter(|&scope| self.tag(scope).is_some())
    }

    /// An entry that names a function's symbol.
    pub fn declaration_of(&mut self, function: GlobalId) -> UnitEntryId {
        self.declarations.get(&function).copied().unwrap_or_else(|| {
            let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
            let name = crate::object::symbol_name(self.module, function);
            self.set_text(entry, gimli::DW_AT_linkage_name, name.split(|&byte| byte == 0).next().unwrap_or_default());
            self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent);
            *self.declarations.entry(function).or_insert(entry)
        })
    }

    pub fn is_known(&self, node: Md) -> bool {
        self.known.contains_key(&node)
    }

    pub fn entry(&mut self, node: Md) -> Option<UnitEntryId> {
        const MAX_DEPTH: usize = 1000;
        let mut missing = Vec::new();
        let mut parent = self.unit.root();
        for node in std::iter::successors(Some(node), |&node| self.context(node)).take(MAX_DEPTH) {
            if let Some(&known) = self.known.get(&node) {
                parent = known;
                break;
            }
            missing.push(node);
        }
        missing.into_iter().rev().try_fold(parent, |parent, node| self.entry_in(parent, node))
    }

    /// The same for a node whose parent is known.
    pub fn entry_in(&mut self, parent: UnitEntryId, node: Md) -> Option<UnitEntryId> {
        if let Some(&known) = self.known.get(&node) {
            return Some(known);
        }
        let entry = self.add_child(parent, node)?;
        self.known.insert(node, entry);
        // The order of parameters matters, so they come before anything can ask for one.
        if self.is_full {
            let mut parameters: Vec<(u64, Md)> = self
                .list(node, Field::RetainedNodes)
                .filter_map(|each| Some((self.number(each, Field::Arg)?, each)))
                .collect();
            parameters.sort_by_key(|&(number, _)| number);
            parameters
                .into_iter()
                .filter(|&(number, _)| number > 0)
                .for_each(|(_, parameter)| _ = self.entry_in(entry, parameter));
        }
        Some(entry)
    }

    /// An entry of its own for a node that several parents may list.
    pub fn add_child(&mut self, parent: UnitEntryId, node: Md) -> Option<UnitEntryId> {
        let entry = self.unit.add(parent, self.tag(node)?);
        self.unfilled.push((node, entry));
        Some(entry)
    }
}
