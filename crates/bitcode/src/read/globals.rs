//! The module's own records: its settings, comdats and globals.
//!
//! A global names its initializer by a number that a later block defines, so those are given out in a second step.

use phinery_ir::{
    AttrPlace, CallingConvention, CodeModel, Comdat, ComdatId, ComdatKind, Const, DllStorage, Function, Global,
    GlobalId, GlobalKind, Module, Sanitizers, Symbol, ThreadLocal, Type, Variable, Visibility,
};
use rustc_hash::FxHashSet;

use super::types::pointer_type;
use super::{Outline, Tables};
use crate::codes::{self, LINKAGES, MODULE_VERSION, UNNAMED_ADDRS, align_of, call, variable};
use crate::error::{ensure, look_up, unknown};
use crate::stream::Fields;
use crate::{Error, Result};

/// A global that waits for its constants.
struct Waiting {
    id: GlobalId,
    offset: usize,
    /// One more than the number of each, in the order of `Global::constants`, with zero for none.
    constants: [u64; 3],
}

#[derive(Default)]
pub(super) struct Globals {
    /// The functions that have bodies, in the order of those.
    pub definitions: Vec<GlobalId>,
    waiting: Vec<Waiting>,
}

struct GlobalReader<'r, 'a> {
    module: &'r mut Module,
    tables: &'r Tables<'a>,
    strings: &'a [u8],
    sections: Vec<Symbol>,
    collectors: Vec<Symbol>,
    comdats: Vec<ComdatId>,
    comdat_names: FxHashSet<Symbol>,
    data_layout: (usize, Vec<u8>),
    globals: Globals,
}

impl Globals {
    pub fn read<'a>(
        module: &mut Module,
        tables: &mut Tables<'a>,
        outline: &Outline,
        strings: &'a [u8],
    ) -> Result<Self> {
        let mut reader = GlobalReader {
            module,
            tables,
            strings,
            sections: Vec::new(),
            collectors: Vec::new(),
            comdats: Vec::new(),
            comdat_names: FxHashSet::default(),
            data_layout: (0, Vec::new()),
            globals: Self::default(),
        };
        for (offset, code, fields) in outline.records() {
            reader.record(offset, code, fields).map_err(|error| error.at(offset))?;
        }
        let GlobalReader { data_layout: (offset, text), globals, .. } = reader;
        let text =
            super::data_layout::upgraded(&String::from_utf8_lossy(&module.triple), &String::from_utf8_lossy(&text));
        phinery_reader::set_data_layout(module, text.as_bytes()).map_err(|message| Error::new(message).at(offset))?;
        tables.values = module.globals().iter().map(|&id| module.address(id)).collect();
        Ok(globals)
    }

    pub fn give_constants(&self, module: &mut Module, tables: &Tables) -> Result<()> {
        self.waiting
            .iter()
            .try_for_each(|waiting| waiting.give(module, tables).map_err(|error| error.at(waiting.offset)))
    }
}

impl Waiting {
    fn give(&self, module: &mut Module, tables: &Tables) -> Result<()> {
        let [first, second, third] = self.constants.map(|number| optional(&tables.values, number, "constant"));
        let first = first?;
        let has_own_type = |target| module.cx.constant(target).ty == module.global(self.id).pointer_type();
        let target = first.filter(|&target| has_own_type(target));
        match &mut module.global_mut(self.id).kind {
            GlobalKind::Variable(variable) => variable.initializer = first,
            GlobalKind::Function(function) => {
                function.personality = first;
                function.prefix = second?;
                function.prologue = third?;
            }
            GlobalKind::Alias(slot) | GlobalKind::IFunc(slot) => {
                *slot = target.ok_or_else(|| Error::new("an alias must have the type of what it stands for"))?;
            }
        }
        Ok(())
    }
}

/// The entry of `table` before `number`, or none for zero.
fn optional<T: Copy>(table: &[T], number: u64, what: &str) -> Result<Option<T>> {
    number.checked_sub(1).map(|index| look_up(table, index, what)).transpose()
}

pub(super) fn check_name(name: &[u8]) -> Result<()> {
    ensure!(!name.contains(&0), "a name cannot hold a NUL");
    Ok(())
}

fn visibility(code: u64) -> Result<Visibility> {
    look_up(Visibility::ALL, code, "visibility")
}

fn dll_storage(code: u64) -> Result<DllStorage> {
    look_up(DllStorage::ALL, code, "kind of DLL storage")
}

fn thread_local(code: u64) -> Result<ThreadLocal> {
    look_up(ThreadLocal::ALL, code, "model of thread-local storage")
}

impl GlobalReader<'_, '_> {
    fn record(&mut self, offset: usize, code: u32, mut fields: Fields) -> Result<()> {
        use codes::module::*;
        match code {
            VERSION => {
                ensure!(fields.next()? == MODULE_VERSION, "this version of bitcode is not that of LLVM 15 to 22")
            }
            TRIPLE => self.module.triple = fields.text(),
            DATA_LAYOUT => self.data_layout = (offset, fields.text()),
            SOURCE_FILENAME => self.module.source_filename = Some(fields.text()),
            ASM => {
                self.module.inline_asm = fields.text();
                if fields.bytes().last().is_some_and(|last| last != b'\n') {
                    self.module.inline_asm.push(b'\n');
                }
            }
            SECTION_NAME => self.sections.push(self.module.cx.symbol(fields.text())),
            GC_NAME => self.collectors.push(self.module.cx.symbol(fields.text())),
            COMDAT => {
                let name = self.name(&mut fields)?;
                let kind = look_up(ComdatKind::ALL, fields.next()?.wrapping_sub(1), "kind of comdat")?;
                ensure!(name != Symbol::EMPTY && self.comdat_names.insert(name), "a comdat needs a name of its own");
                self.comdats.push(self.module.comdats.push(Comdat { name, kind }));
            }
            VARIABLE | FUNCTION | ALIAS | IFUNC => self.global(offset, code, fields)?,
            NAMES_OFFSET | HASH => {}
            _ => return Err(unknown("record", code)),
        }
        Ok(())
    }

    /// The part of the string table that the next two fields give.
    fn name(&self, fields: &mut Fields) -> Result<Symbol> {
        let start = fields.or_zero() as usize;
        let length = fields.or_zero() as usize;
        if length == 0 {
            return Ok(Symbol::EMPTY);
        }
        let text = self.strings.get(start..).and_then(|rest| rest.get(..length));
        let text = text.ok_or_else(|| Error::new("a name lies outside the string table"))?;
        check_name(text).map(|()| self.module.cx.symbol(text))
    }

    fn partition(&self, fields: &mut Fields) -> Result<Option<Symbol>> {
        Ok(Some(self.name(fields)?).filter(|&name| name != Symbol::EMPTY))
    }

    fn section(&self, number: u64) -> Result<Option<Symbol>> {
        Ok(optional(&self.sections, number, "section")?.filter(|&name| name != Symbol::EMPTY))
    }

    fn global(&mut self, offset: usize, code: u32, mut fields: Fields) -> Result<()> {
        let name = self.name(&mut fields)?;
        ensure!(
            self.module.find_symbol(name).is_none(),
            "two globals are called `@{}`",
            self.module.cx.text(name).escape_ascii()
        );
        let is_function = code == codes::module::FUNCTION;
        let ty = if is_function { self.tables.function_type(&mut fields) } else { self.tables.ty(&mut fields) }?;
        ensure!(!ty.is_void(), "a global cannot be `void`");
        let mut global = Global::new(name, ty, GlobalKind::Variable(Variable::default()));
        const IS_DEFINED: u64 = 0;
        let is_definition = is_function && matches!(*fields.0, [_convention, IS_DEFINED, ..]);
        let constants = match code {
            codes::module::VARIABLE => [self.variable(&mut global, fields)?, 0, 0],
            codes::module::FUNCTION => self.function(&mut global, fields)?,
            _ => [self.alias(&mut global, code == codes::module::ALIAS, fields)?, 0, 0],
        };
        global.dso_local |= global.is_implicitly_dso_local();
        let id = self.module.add_global(global);
        if is_definition {
            self.globals.definitions.push(id);
        }
        if constants != [0; 3] {
            self.globals.waiting.push(Waiting { id, offset, constants });
        }
        Ok(())
    }

    /// This and the next two return what `Waiting::constants` holds.
    fn variable(&self, global: &mut Global, mut fields: Fields) -> Result<u64> {
        let [bits, initializer, linkage, align, section] = fields.array()?;
        global.address_space = address_space(bits >> variable::ADDRESS_SPACE_SHIFT)?;
        global.linkage = LINKAGES.decode(linkage)?;
        global.align = align_of(align)?;
        global.section = self.section(section)?;
        global.visibility = visibility(fields.or_zero())?;
        global.thread_local = thread_local(fields.or_zero())?;
        global.unnamed_addr = UNNAMED_ADDRS.decode(fields.or_zero())?;
        let externally_initialized = fields.or_zero() != 0;
        global.dll_storage = dll_storage(fields.or_zero())?;
        global.comdat = optional(&self.comdats, fields.or_zero(), "comdat")?;
        let attrs =
            self.module.cx.attributes.set_at(self.tables.attribute_list(fields.or_zero())?, AttrPlace::Function);
        global.dso_local = fields.or_zero() != 0;
        global.partition = self.partition(&mut fields)?;
        global.kind = GlobalKind::Variable(Variable {
            initializer: None,
            is_constant: bits & variable::IS_CONSTANT != 0,
            externally_initialized,
            sanitizers: Sanitizers::from_bits_truncate(fields.or_zero() as u8),
            code_model: optional(CodeModel::ALL, fields.or_zero(), "code model")?,
            attrs,
        });
        Ok(initializer)
    }

    fn function(&self, global: &mut Global, mut fields: Fields) -> Result<[u64; 3]> {
        let [convention, _is_declaration, linkage, attrs, align, section, seen_by, collector] = fields.array()?;
        let [unnamed_addr, prologue, dll, comdat, prefix, personality, dso_local, space] = fields.array()?;
        ensure!(convention <= call::CONVENTION_MASK, "there is no such calling convention");
        global.linkage = LINKAGES.decode(linkage)?;
        global.align = align_of(align)?;
        global.section = self.section(section)?;
        global.visibility = visibility(seen_by)?;
        global.dll_storage = dll_storage(dll)?;
        global.unnamed_addr = UNNAMED_ADDRS.decode(unnamed_addr)?;
        global.dso_local = dso_local != 0;
        global.comdat = optional(&self.comdats, comdat, "comdat")?;
        global.address_space = address_space(space)?;
        global.partition = self.partition(&mut fields)?;
        global.kind = GlobalKind::Function(Function {
            attrs: self.tables.attribute_list(attrs)?,
            convention: CallingConvention(convention as u16),
            gc: optional(&self.collectors, collector, "garbage collector")?,
            ..Function::default()
        });
        Ok([personality, prefix, prologue])
    }

    /// An alias, or else an ifunc.
    fn alias(&self, global: &mut Global, is_alias: bool, mut fields: Fields) -> Result<u64> {
        let [space, target, linkage, seen_by] = fields.array()?;
        global.address_space = address_space(space)?;
        global.linkage = LINKAGES.decode(linkage)?;
        global.visibility = visibility(seen_by)?;
        if is_alias {
            global.dll_storage = dll_storage(fields.or_zero())?;
            global.thread_local = thread_local(fields.or_zero())?;
            global.unnamed_addr = UNNAMED_ADDRS.decode(fields.or_zero())?;
        }
        global.dso_local = fields.or_zero() != 0;
        global.partition = self.partition(&mut fields)?;
        let for_now: Const = self.module.cx.zero_const(Type::PTR);
        global.kind = if is_alias { GlobalKind::Alias(for_now) } else { GlobalKind::IFunc(for_now) };
        Ok(target.saturating_add(1))
    }
}

fn address_space(field: u64) -> Result<u32> {
    pointer_type(field).map(|_| field as u32)
}
