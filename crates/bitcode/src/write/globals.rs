//! The module's own records: its settings, comdats and globals. Their names go to the string table.

use phinery_ir::{ComdatId, Const, Function, Global, GlobalKind, Symbol, Variable};

use super::numbering::{Item, Numbering};
use super::plan::Plan;
use crate::codes::module::*;
use crate::codes::{LINKAGES, UNNAMED_ADDRS, align_code, variable};
use crate::stream::Writer;

struct GlobalWriter<'w, 'm> {
    plan: &'w Plan<'m>,
    out: &'w mut Writer,
    strings: &'w mut Vec<u8>,
    sections: Numbering<Symbol>,
    collectors: Numbering<Symbol>,
    comdats: Numbering<ComdatId>,
}

impl Plan<'_> {
    pub(super) fn write_globals(&self, out: &mut Writer, strings: &mut Vec<u8>) {
        let module = self.module;
        let settings = [
            (TRIPLE, &module.triple[..]),
            (DATA_LAYOUT, module.data_layout.as_bytes()),
            (ASM, &module.inline_asm),
            (SOURCE_FILENAME, module.source_filename.as_ref().unwrap_or(&module.identifier)),
        ];
        settings.into_iter().filter(|(_, text)| !text.is_empty()).for_each(|(code, text)| out.text(code, &[], text));
        let mut writer = GlobalWriter {
            plan: self,
            out,
            strings,
            sections: Numbering::default(),
            collectors: Numbering::default(),
            comdats: Numbering::default(),
        };
        self.globals.iter().for_each(|&id| writer.global(module.global(id)));
    }
}

/// One more than the number of `item`, or zero for none. A new item is first given to `define`.
fn optional<T: Item>(table: &mut Numbering<T>, item: Option<T>, define: impl FnOnce(T)) -> u64 {
    if let Some(new) = item.filter(|&item| table.get(item).is_none()) {
        define(new);
    }
    item.map_or(0, |item| table.add(item) + 1)
}

/// What variables and functions both say about where they go.
struct Placement {
    align: u64,
    section: u64,
    comdat: u64,
}

impl GlobalWriter<'_, '_> {
    /// Where a name stands in the string table, and its length.
    fn name(&mut self, name: Symbol) -> [u64; 2] {
        let start = self.strings.len();
        let text = self.plan.cx.text(name);
        self.strings.extend_from_slice(text);
        [start as u64, text.len() as u64]
    }

    fn constant(&self, constant: Option<Const>) -> u64 {
        constant.map_or(0, |constant| self.plan.constants.number(self.plan, constant) + 1)
    }

    fn global(&mut self, global: &Global) {
        let plan = self.plan;
        let name = self.name(global.name);
        let partition = global.partition.map(|partition| self.name(partition));
        let placement = self.placement(global, name);
        let mut fields = vec![name[0], name[1], plan.types.number(global.value_type)];
        let code = match &global.kind {
            GlobalKind::Variable(variable) => self.variable(&mut fields, global, variable, placement),
            GlobalKind::Function(function) => self.function(&mut fields, global, function, placement),
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => self.alias(&mut fields, global, *target),
        };
        // The fields from the partition on are seldom needed.
        let last = global.as_variable().map(|variable| {
            [variable.sanitizers.bits().into(), variable.code_model.map_or(0, |model| model as u64 + 1)]
        });
        if partition.is_some() || last.is_some_and(|last| last != [0; 2]) {
            fields.extend(partition.unwrap_or_default().into_iter().chain(last.into_iter().flatten()));
        }
        self.out.record(code, &fields);
    }

    fn placement(&mut self, global: &Global, own_name: [u64; 2]) -> Placement {
        let module = self.plan.module;
        let section =
            optional(&mut self.sections, global.section, |name| self.out.text(SECTION_NAME, &[], module.cx.text(name)));
        let mut comdats = std::mem::take(&mut self.comdats);
        let comdat = optional(&mut comdats, global.comdat, |id| {
            let comdat = module.comdats[id];
            let [start, length] = if comdat.name == global.name { own_name } else { self.name(comdat.name) };
            self.out.record(COMDAT, &[start, length, comdat.kind as u64 + 1]);
        });
        self.comdats = comdats;
        Placement { align: global.align.map_or(0, align_code), section, comdat }
    }

    fn variable(&self, fields: &mut Vec<u64>, global: &Global, variable: &Variable, placement: Placement) -> u32 {
        let constancy = if variable.is_constant { variable::IS_CONSTANT } else { 0 };
        fields.extend([
            u64::from(global.address_space) << variable::ADDRESS_SPACE_SHIFT | variable::HAS_VALUE_TYPE | constancy,
            self.constant(variable.initializer),
            LINKAGES.encode(global.linkage).into(),
            placement.align,
            placement.section,
            global.visibility as u64,
            global.thread_local as u64,
            UNNAMED_ADDRS.encode(global.unnamed_addr).into(),
            variable.externally_initialized.into(),
            global.dll_storage as u64,
            placement.comdat,
            self.plan.attribute_lists.number(self.plan.attributes_of(global)),
            global.dso_local.into(),
        ]);
        VARIABLE
    }

    fn function(&mut self, fields: &mut Vec<u64>, global: &Global, function: &Function, placement: Placement) -> u32 {
        let collector =
            optional(&mut self.collectors, function.gc, |name| self.out.text(GC_NAME, &[], self.plan.cx.text(name)));
        fields.extend([
            function.convention.0.into(),
            global.body().is_none().into(),
            LINKAGES.encode(global.linkage).into(),
            self.plan.attribute_lists.number(function.attrs),
            placement.align,
            placement.section,
            global.visibility as u64,
            collector,
            UNNAMED_ADDRS.encode(global.unnamed_addr).into(),
            self.constant(function.prologue),
            global.dll_storage as u64,
            placement.comdat,
            self.constant(function.prefix),
            self.constant(function.personality),
            global.dso_local.into(),
            global.address_space.into(),
        ]);
        FUNCTION
    }

    /// An alias or an ifunc.
    fn alias(&self, fields: &mut Vec<u64>, global: &Global, target: Const) -> u32 {
        let is_alias = matches!(global.kind, GlobalKind::Alias(_));
        let target = self.plan.constants.number(self.plan, target);
        let linkage = LINKAGES.encode(global.linkage);
        fields.extend([global.address_space.into(), target, linkage.into(), global.visibility as u64]);
        if is_alias {
            let unnamed_addr = UNNAMED_ADDRS.encode(global.unnamed_addr).into();
            fields.extend([global.dll_storage as u64, global.thread_local as u64, unnamed_addr]);
        }
        fields.push(global.dso_local.into());
        if is_alias { ALIAS } else { IFUNC }
    }
}
