//! Variables: the section, the place and the symbol of each, and the lists of constructors.

use object::elf;
use phinery_ir::{
    CodeModel, Const, ConstKind, GlobalId, Linkage, Opcode, ThreadLocal, Type, TypeKind, UnnamedAddr, Variable,
};

use super::sections::merged_constants;
use super::symbols::is_defined_here;
use super::{Linker, Place, SectionKind, SymbolKind};

/// The small code model reaches 2 GB, and bytes that are not zeros must fit in memory here.
const MAX_INITIALIZED_SIZE: u64 = 1 << 31;
/// Constructors without a priority have this one.
const DEFAULT_PRIORITY: u128 = 65535;

impl Linker<'_> {
    pub fn add_variable(&mut self, id: GlobalId, variable: &Variable) -> Result<(), String> {
        let cx = &self.module.cx;
        let global = self.module.global(id);
        if variable.code_model.is_some_and(|model| model != CodeModel::Small) {
            return Err("a variable of a code model other than the small one".into());
        }
        let Some(initializer) = variable.initializer.filter(|_| global.linkage != Linkage::AvailableExternally) else {
            return Ok(());
        };
        match self.module.name(id) {
            b"llvm.global_ctors" => return self.add_initializers(".init_array", initializer),
            b"llvm.global_dtors" => return self.add_initializers(".fini_array", initializer),
            b"llvm.used" | b"llvm.compiler.used" => return Ok(()),
            _ if global.section.is_some_and(|name| cx.text(name) == b"llvm.metadata") => return Ok(()),
            _ if global.linkage == Linkage::Appending => return Err("a variable with `appending` linkage".into()),
            _ => {}
        }
        let size = cx.alloc_size(global.value_type).ok_or("a variable of no fixed size")?;
        // Large variables are aligned for vector instructions, as LLVM has them.
        let least = if size > 16 && global.section.is_none() { 16 } else { 1 };
        let natural = cx.preferred_align(global.value_type).bytes().max(least);
        let align = global.align.map_or(natural, |align| align.bytes());
        if global.linkage == Linkage::Common && global.thread_local == ThreadLocal::None {
            return self.define(id, Place::Common(align), size.max(1), SymbolKind::Data);
        }

        let is_zero = self.is_all_zeros(initializer);
        let (stem, kind, pragma) = match (global.thread_local != ThreadLocal::None, variable.is_constant) {
            (true, _) if is_zero => (".tbss".into(), SectionKind::THREAD_ZEROS, ""),
            (true, _) => (".tdata".into(), SectionKind::THREAD_DATA, ""),
            (_, false) if is_zero => (".bss".into(), SectionKind::ZEROS, "bss-section"),
            (_, false) => (".data".into(), SectionKind::DATA, "data-section"),
            _ if self.unit.is_position_independent && self.has_addresses(initializer) => {
                (".data.rel.ro".into(), SectionKind::DATA, "relro-section")
            }
            _ => {
                let may_merge =
                    global.unnamed_addr == UnnamedAddr::Global && global.linkage.is_local() && global.comdat.is_none();
                let (stem, kind) = may_merge
                    .then(|| self.mergeable(initializer, size, align))
                    .flatten()
                    .unwrap_or((".rodata".into(), SectionKind::READ_ONLY));
                (stem, kind, "rodata-section")
            }
        };
        let section = self.home_of(id, &stem, kind, cx.attributes.get(variable.attrs).string(pragma.as_bytes()))?;
        let holds_bytes = self.object.sections[section].kind.ty != elf::SHT_NOBITS;
        if holds_bytes && size > MAX_INITIALIZED_SIZE {
            return Err("an initialized variable of more than 2 GB".into());
        }
        if !holds_bytes && !is_zero {
            return Err("an initialized variable in a section of zeros".into());
        }
        // Two variables have different addresses even if one is empty, unless the user lays them out.
        let offset = self.object.sections[section].reserve(size.max(global.section.is_none().into()), align);
        self.define(id, Place::At(section, offset), size, SymbolKind::Data)?;
        if is_zero { Ok(()) } else { self.write_constant(section, offset, initializer) }
    }

    fn is_all_zeros(&self, constant: Const) -> bool {
        match &self.module.cx.constant(constant).kind {
            ConstKind::Undef | ConstKind::Poison => true,
            ConstKind::Aggregate(members) => members.iter().all(|&member| self.is_all_zeros(member)),
            kind => kind.is_zero(),
        }
    }

    /// Must the loader fill in some of it? The distance between two addresses is known before.
    fn has_addresses(&self, constant: Const) -> bool {
        let kind = &self.module.cx.constant(constant).kind;
        let has_addresses = |&part: &Const| self.has_addresses(part);
        match kind {
            ConstKind::Expr(expr) if expr.op == Opcode::Sub && expr.operands.iter().all(has_addresses) => false,
            _ => kind.global().is_some() || kind.parts().iter().any(has_addresses),
        }
    }

    /// The section for a string or a short constant, in which the linker keeps one of each.
    fn mergeable(&self, constant: Const, size: u64, align: u64) -> Option<(String, SectionKind)> {
        let data = self.module.cx.constant(constant);

        if let (TypeKind::Array { element: element @ (Type::I8 | Type::I16 | Type::I32), .. }, ConstKind::Data(bytes)) =
            (self.module.cx.type_kind(data.ty), &data.kind)
        {
            let width = element.int_width()? as usize / 8;
            // The linker cuts such a section at each zero.
            let first_zero = bytes.chunks(width).position(|letter| letter.iter().all(|&byte| byte == 0));
            if first_zero == Some(bytes.len() / width - 1) && align >= width as u64 {
                return Some((
                    format!(".rodata.str{width}.{align}"),
                    SectionKind {
                        entry_size: width as u64,
                        ..SectionKind::READ_ONLY.with(elf::SHF_MERGE).with(elf::SHF_STRINGS)
                    },
                ));
            }
        }
        let is_plain = !matches!(data.kind, ConstKind::Aggregate(_) | ConstKind::Expr(_) | ConstKind::Splat(_))
            && data.kind.global().is_none();
        (matches!(size, 4 | 8 | 16 | 32) && align <= size && is_plain).then(|| merged_constants(size))
    }

    /// Each entry of the list is a priority, a function, and the variable that it is for.
    fn add_initializers(&mut self, stem: &str, list: Const) -> Result<(), String> {
        let cx = &self.module.cx;
        let priority_of = |entry: &Const| match cx.const_member(*entry, 0).map(|priority| &cx.constant(priority).kind) {
            Some(&ConstKind::Int(priority)) => priority.min(DEFAULT_PRIORITY),
            _ => DEFAULT_PRIORITY,
        };
        for &entry in cx.constant(list).kind.parts() {
            let Some(function) = cx.const_member(entry, 1).filter(|&function| !cx.constant(function).kind.is_zero())
            else {
                continue;
            };
            // It runs only if the linker keeps this object's copy of the variable that it initializes.
            let key = cx.const_member(entry, 2).and_then(|key| cx.constant(key).kind.global());
            if key.is_some_and(|key| !is_defined_here(self.module, key)) {
                continue;
            }
            let group = key.map(|key| self.group_of(key)).transpose()?.flatten();
            let name = match priority_of(&entry) {
                DEFAULT_PRIORITY => stem.to_owned(),
                priority => format!("{stem}.{priority}"),
            };
            let section = self.section(name, SectionKind::by_name(stem.as_bytes()).expect("a known section"), group);
            let offset = self.object.sections[section].reserve(8, 8);
            self.write_constant(section, offset, function)?;
        }
        Ok(())
    }
}
