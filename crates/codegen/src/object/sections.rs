//! Chooses each global's section.

use object::elf;
use phinery_ir::{ComdatId, ComdatKind, ConstKind, GlobalId, MdKind, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Binding, Group, Linker, Place, Section, SectionId, SectionKind, Symbol};

pub struct Sections {
    by_key: FxHashMap<(Vec<u8>, SectionKind, Option<Group>), SectionId>,
    groups: FxHashMap<ComdatId, Group>,
    /// The globals of `llvm.used`, which the linker must keep even if nothing refers to them.
    retained: FxHashSet<GlobalId>,
}

impl Sections {
    pub fn new(module: &Module) -> Self {
        let list = module.find("llvm.used").and_then(|id| module.global(id).as_variable()?.initializer);
        let members = list.map_or(&[][..], |list| module.cx.constant(list).kind.parts());
        let retained = members.iter().filter_map(|&member| module.cx.constant(member).kind.global()).collect();
        Self { by_key: FxHashMap::default(), groups: FxHashMap::default(), retained }
    }
}

/// The name and the kind of the section in which the linker keeps one of each constant of this size.
pub fn merged_constants(size: u64) -> (String, SectionKind) {
    (format!(".rodata.cst{size}"), SectionKind { entry_size: size, ..SectionKind::READ_ONLY.with(elf::SHF_MERGE) })
}

impl Linker<'_> {
    pub fn section(&mut self, name: impl Into<Vec<u8>>, kind: SectionKind, group: Option<Group>) -> SectionId {
        let entry = self.sections.by_key.entry((name.into(), kind, group));
        *entry.or_insert_with_key(|(name, ..)| {
            let mut section = Section::new(name.clone(), kind);
            section.group = group;
            self.object.sections.push(section)
        })
    }

    pub fn group_of(&mut self, id: GlobalId) -> Result<Option<Group>, String> {
        let Some(comdat) = self.module.global(id).comdat else { return Ok(None) };
        if let Some(&known) = self.sections.groups.get(&comdat) {
            return Ok(Some(known));
        }
        let data = self.module.comdats[comdat];
        if !matches!(data.kind, ComdatKind::Any | ComdatKind::NoDeduplicate) {
            return Err(format!("a comdat of the kind `{}`", data.kind.name()));
        }
        let is_member = |&id: &GlobalId| {
            self.module.global(id).comdat == Some(comdat)
                && self.module.global(id).linkage != phinery_ir::Linkage::Private
        };
        let signature = match self.module.find_symbol(data.name).filter(is_member) {
            Some(id) => self.symbol_of(id),
            None => self.object.symbols.push(Symbol::new(
                self.module.cx.text(data.name),
                Binding::Local,
                Place::Absolute(0),
            )),
        };
        Ok(Some(
            *self.sections.groups.entry(comdat).or_insert(Group { signature, is_comdat: data.kind == ComdatKind::Any }),
        ))
    }

    fn own_section_name(&self, stem: &str, id: GlobalId) -> Vec<u8> {
        [stem.as_bytes(), b".", &super::symbol_name(self.module, id)].concat()
    }

    /// The section for a global, or for something that belongs to it. `stem` is the section's name if it is shared.
    pub fn section_for(&mut self, id: GlobalId, stem: &str, kind: SectionKind) -> Result<SectionId, String> {
        let group = self.group_of(id)?;
        let options = self.unit.options;
        let is_function = self.module.global(id).as_function().is_some();
        let is_separate =
            (if is_function { options.function_sections } else { options.data_sections }) && !kind.has(elf::SHF_MERGE);
        if group.is_none() && !is_separate {
            return Ok(self.section(stem, kind, None));
        }
        Ok(self.section(self.own_section_name(stem, id), kind, group))
    }

    /// The section of a global itself. `named` is the one that a pragma has chosen for its kind.
    pub fn home_of(
        &mut self,
        id: GlobalId,
        stem: &str,
        mut kind: SectionKind,
        named: Option<&[u8]>,
    ) -> Result<SectionId, String> {
        let global = self.module.global(id);
        let named = global.section.map(|name| self.module.cx.text(name)).or(named);
        if let Some(name) = named {
            // A section that is named holds bytes of any size, unless its name says otherwise.
            kind = SectionKind {
                ty: elf::SHT_PROGBITS,
                flags: elf::SectionFlags(kind.flags.0 & !(elf::SHF_MERGE.0 | elf::SHF_STRINGS.0)),
                entry_size: 0,
            };
            if let Some(conventional) = SectionKind::by_name(name) {
                kind = SectionKind { ty: conventional.ty, ..kind.with(conventional.flags) };
            }
        }
        if global.attachment(MdKind::EXCLUDE).is_some() {
            kind = SectionKind::UNLOADED.with(elf::SHF_EXCLUDE);
        }
        let companion = global.attachment(MdKind::ASSOCIATED).and_then(|node| {
            let metadata = &self.module.cx.metadata;
            let ConstKind::Global(id) = self.module.cx.constant(metadata.as_const(metadata.operand(node, 0)?)?).kind
            else {
                return None;
            };
            Some(id).filter(|&id| !self.module.is_removed(id))
        });
        let is_retained = self.sections.retained.contains(&id);
        if !is_retained && companion.is_none() {
            let group = self.group_of(id)?;
            return if let Some(name) = named {
                Ok(self.section(name, kind, group))
            } else {
                self.section_for(id, stem, kind)
            };
        }
        // The linker keeps or drops whole sections, so this one holds nothing else.
        let name = named.map_or_else(|| self.own_section_name(stem, id), <[u8]>::to_vec);
        let mut section = Section::new(name, if is_retained { kind.with(elf::SHF_GNU_RETAIN) } else { kind });
        section.group = self.group_of(id)?;
        section.companion = companion.map(|id| self.symbol_of(id));
        Ok(self.object.sections.push(section))
    }
}
