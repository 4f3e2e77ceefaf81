//! Variables, aliases, ifuncs and functions.
//!
//! Each is read in two steps. Its head gives all that other items need to know of it, such as its address space, and
//! names nothing but types. Its tail, which may name any global and any metadata, is read once every head is known.

use phinery_ir::{
    Align, Attr, AttrSet, Body, CodeModel, Const, Definition, DllStorage, Function, Global, GlobalKind, Linkage,
    Opcode, Places, Symbol, ThreadLocal, Type, UnnamedAddr, Variable, Visibility,
};

use super::cursor::{Cursor, Name};
use super::instructions::opcode_named;
use super::outline::{Item, ItemKind};
use super::types::TypeList;
use super::{Parser, Syntax};
use crate::Result;
use crate::keywords::SANITIZERS;

/// Where a global's tail starts, and what reading it needs from the head.
pub(super) struct Tail<'a> {
    pub start: usize,
    /// Whether an initializer or a body follows.
    is_definition: bool,
    /// Where each parameter stands, and its name.
    pub params: Vec<(usize, Option<Name<'a>>)>,
}

impl<'a> Cursor<'a> {
    /// A global's name, and where it stands.
    pub(super) fn global_name(&mut self, item: &Item, syntax: &dyn Syntax) -> Result<(usize, Name<'a>)> {
        if item.kind == ItemKind::OwnFunction {
            return syntax.own_function_name(*self);
        }
        // No global can be named before a function's own name, though a string may contain an `@`.
        while item.kind == ItemKind::Function && self.peek() != b'@' {
            let rest = &self.text()[self.offset()..item.end.max(self.offset())];
            let Some(length) = memchr::memchr3(b'@', b'"', b';', rest) else {
                return Err(self.error_at(item.start, "this function has no name"));
            };
            self.advance(length);
            if self.peek() == b'"' {
                self.raw_string()?;
            }
        }
        Ok((self.offset(), self.name(b'@')?))
    }
}

impl<'a> Parser<'a, '_> {
    fn symbol_of(&self, name: &Name) -> Symbol {
        match name {
            Name::Named(name) => self.cx.symbol(name),
            Name::Numbered(_) => Symbol::EMPTY,
        }
    }

    /// What the linker is told. Returns whether a linkage was written.
    fn linkage(&mut self, global: &mut Global) -> Result<bool> {
        let start = self.offset();
        let linkage = self.keyword(Linkage::from_name);
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = self.one_of(&[("dso_local", true), ("dso_preemptable", false)]).unwrap_or(false);
        global.visibility = self.keyword(Visibility::from_name).unwrap_or(Visibility::Default);
        global.dll_storage = self.keyword(DllStorage::from_name).unwrap_or(DllStorage::None);
        if global.dso_local && global.dll_storage == DllStorage::Import {
            return Err(self.error_at(start, "a `dllimport` global cannot be `dso_local`"));
        }
        global.dso_local |= global.is_implicitly_dso_local();
        Ok(linkage.is_some())
    }

    fn unnamed_addr(&mut self) -> UnnamedAddr {
        self.keyword(UnnamedAddr::from_name).unwrap_or(UnnamedAddr::None)
    }

    fn thread_local(&mut self) -> Result<ThreadLocal> {
        if !self.eat_word("thread_local") {
            return Ok(ThreadLocal::None);
        }
        if self.peek() != b'(' {
            return Ok(ThreadLocal::GeneralDynamic);
        }
        self.in_parens(|parser| {
            let is_written = |model: &ThreadLocal| !matches!(model, ThreadLocal::None | ThreadLocal::GeneralDynamic);
            let model = parser.keyword(|word| ThreadLocal::from_name(word).filter(is_written));
            model.ok_or_else(|| parser.expected("`localdynamic`, `initialexec` or `localexec`"))
        })
    }

    pub(super) fn global_head(&mut self) -> Result<(Global, Tail<'a>)> {
        let name = self.name(b'@')?;
        self.expect(b'=')?;
        let mut global = Global::new(self.symbol_of(&name), Type::VOID, GlobalKind::Variable(Variable::default()));
        let is_external =
            self.linkage(&mut global)? && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        global.thread_local = self.thread_local()?;
        global.unnamed_addr = self.unnamed_addr();
        if let Some(is_alias) = self.one_of(&[("alias", true), ("ifunc", false)]) {
            global.value_type = self.ty()?;
            self.expect(b',')?;
            let tail = Tail { start: self.offset(), is_definition: true, params: Vec::new() };
            let target = self.alias_target()?;
            let space = self.cx.constant(target).ty.address_space();
            global.address_space = space.ok_or_else(|| self.error_at(tail.start, "this must be a pointer"))?;
            global.kind = if is_alias { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) };
            return Ok((global, tail));
        }
        global.address_space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.eat_word("externally_initialized");
        let is_constant = self.one_of(&[("global", false), ("constant", true)]);
        let is_constant = is_constant.ok_or_else(|| self.expected("`global` or `constant`"))?;
        global.kind = GlobalKind::Variable(Variable { is_constant, externally_initialized, ..Variable::default() });
        global.value_type = self.ty()?;
        Ok((global, Tail { start: self.offset(), is_definition: !is_external, params: Vec::new() }))
    }

    /// What an alias stands for. An expression is written without its type.
    fn alias_target(&mut self) -> Result<Const> {
        match opcode_named(self.word()) {
            Some(op @ (Opcode::BitCast | Opcode::Gep | Opcode::AddrSpaceCast | Opcode::IntToPtr)) => {
                self.constant_expression(op)
            }
            _ => self.typed_constant(),
        }
    }

    pub(super) fn function_head(&mut self) -> Result<(Global, Tail<'a>)> {
        let is_definition = self.eat_word("define");
        if !is_definition {
            self.expect_word("declare")?;
            while self.at_metadata_name() {
                self.attachment()?;
            }
        }
        let mut global = Global::new(Symbol::EMPTY, Type::VOID, GlobalKind::Function(Function::default()));
        self.linkage(&mut global)?;
        let convention = self.calling_convention()?;
        let result_attrs = self.value_attrs(Places::RETURN)?;
        let result_start = self.offset();
        let result = self.result_type()?;
        self.check_result_type(result_start, result)?;
        let name = self.name(b'@')?;
        global.name = self.symbol_of(&name);

        let mut types = TypeList::new();
        let mut sets = smallvec::SmallVec::<[AttrSet; 8]>::new();
        let mut params = Vec::new();
        let variadic = self.parameter_list(|parser| {
            types.push(parser.param_type()?);
            sets.push(parser.value_attrs(Places::PARAM)?);
            params.push((parser.offset(), (parser.peek() == b'%').then(|| parser.name(b'%')).transpose()?));
            Ok(())
        })?;
        global.value_type = self.cx.function_type(result, &types, variadic);
        global.unnamed_addr = self.unnamed_addr();
        global.address_space = self.address_space()?.unwrap_or(self.cx.layout.program_address_space());

        let store = &self.cx.attributes;
        let mut function_attrs = self.function_attrs()?;
        if let Some(bytes) = store.get(function_attrs).int(Attr::Align) {
            global.align = Align::new(bytes);
            function_attrs = store.edit_set(function_attrs, |attrs| attrs.remove(Attr::Align));
        }
        let attrs = store.list(function_attrs, result_attrs, &sets);
        global.kind = GlobalKind::Function(Function { attrs, convention, ..Function::default() });
        Ok((global, Tail { start: self.offset(), is_definition, params }))
    }

    /// A function whose signature the syntax supplies later.
    pub(super) fn own_function_head(&mut self, item: &Item, syntax: &dyn Syntax) -> Result<(Global, Tail<'a>)> {
        let (_, name) = self.global_name(item, syntax)?;
        let signature = self.cx.function_type(Type::VOID, &[], false);
        let kind = GlobalKind::Function(Function::default());
        let global = Global {
            address_space: self.cx.layout.program_address_space(),
            ..Global::new(self.symbol_of(&name), signature, kind)
        };
        Ok((global, Tail { start: item.start, is_definition: true, params: Vec::new() }))
    }

    /// `word "text"`, if that is next.
    fn symbol_after(&mut self, word: &str) -> Result<Option<Symbol>> {
        Ok(if self.eat_word(word) { Some(self.cx.symbol(self.string()?)) } else { None })
    }

    fn constant_after(&mut self, word: &str) -> Result<Option<Const>> {
        self.eat_word(word).then(|| self.typed_constant()).transpose()
    }

    /// Reads a property that variables and functions share, if one is next.
    fn placement(&mut self, global: &mut Global) -> Result<bool> {
        let start = self.offset();
        if let Some(section) = self.symbol_after("section")? {
            global.section = Some(section).filter(|&section| section != Symbol::EMPTY);
        } else if let Some(partition) = self.symbol_after("partition")? {
            global.partition = Some(partition).filter(|&partition| partition != Symbol::EMPTY);
        } else if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.eat_word("comdat") {
            let name = match self.peek() {
                b'(' => self.in_parens(Self::comdat_name)?,
                _ => self.cx.text(global.name).to_vec().into(),
            };
            let missing = || self.error_at(start, format!("there is no comdat `${}`", String::from_utf8_lossy(&name)));
            global.comdat = Some(*self.symbols.comdats.get(&*name).ok_or_else(missing)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn comdat_name(&mut self) -> Result<std::borrow::Cow<'a, [u8]>> {
        match (self.offset(), self.name(b'$')?) {
            (_, Name::Named(name)) => Ok(name),
            (start, Name::Numbered(_)) => Err(self.error_at(start, "a comdat needs a name, not a number")),
        }
    }

    /// The whole global, from its head and the tail that is next.
    pub(super) fn tail(
        &mut self,
        mut global: Global,
        item: &Item,
        tail: &Tail<'a>,
        syntax: &dyn Syntax,
    ) -> Result<Global> {
        match &mut global.kind {
            GlobalKind::Function(_) => return self.function_tail(global, item, tail, syntax),
            GlobalKind::Variable(variable) if tail.is_definition => {
                variable.initializer = Some(self.constant(global.value_type)?);
            }
            GlobalKind::Variable(_) => {}
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => *target = self.alias_target()?,
        }
        while self.eat(b',') {
            let is_variable = global.as_variable().is_some();
            if (is_variable || self.is_word("partition")) && self.placement(&mut global)? {
                continue;
            }
            match &mut global.kind {
                GlobalKind::Variable(_) | GlobalKind::IFunc(_) if self.at_metadata_name() => {
                    global.attachments.push(self.attachment()?);
                }
                GlobalKind::Variable(variable) => self.variable_property(variable)?,
                _ => return Err(self.expected("`partition`")),
            }
        }
        if let Some(variable) = global.as_variable_mut() {
            // LLVM takes `align` here, where it means nothing, and bitcode has no place for it.
            let attrs = self.function_attrs()?;
            variable.attrs = self.cx.attributes.edit_set(attrs, |attrs| attrs.remove(Attr::Align));
        }
        Ok(global)
    }

    fn variable_property(&mut self, variable: &mut Variable) -> Result<()> {
        if self.eat_word("code_model") {
            let start = self.offset();
            let model = CodeModel::from_name(&self.string()?);
            variable.code_model = Some(model.ok_or_else(|| self.error_at(start, "there is no such code model"))?);
        } else {
            variable.sanitizers |=
                self.one_of(SANITIZERS).ok_or_else(|| self.expected("a property, such as `align`"))?;
        }
        Ok(())
    }

    /// What stands between a function's attributes and its body.
    fn function_properties(&mut self, global: &mut Global, item: &Item, tail: &Tail<'a>) -> Result<()> {
        while self.placement(global)? {}
        if let Some(function) = global.as_function_mut() {
            function.gc = self.symbol_after("gc")?;
            function.prefix = self.constant_after("prefix")?;
            function.prologue = self.constant_after("prologue")?;
            function.personality = self.constant_after("personality")?;
        }
        // A declaration has its attachments in front.
        let end_of_header = self.cursor;
        if !tail.is_definition {
            self.seek(item.start + "declare".len());
        }
        while self.at_metadata_name() {
            global.attachments.push(self.attachment()?);
        }
        if !tail.is_definition {
            self.cursor = end_of_header;
        }
        Ok(())
    }

    fn function_tail(
        &mut self,
        mut global: Global,
        item: &Item,
        tail: &Tail<'a>,
        syntax: &dyn Syntax,
    ) -> Result<Global> {
        if item.kind == ItemKind::Function {
            self.function_properties(&mut global, item, tail)?;
        }
        let (GlobalKind::Function(function), true) = (&mut global.kind, tail.is_definition) else { return Ok(global) };

        /// Seldom do fewer bytes of text make one value.
        const BYTES_PER_VALUE: usize = 32;
        let signature = self.cx.signature(global.value_type);
        let length = item.end.saturating_sub(item.start);
        self.body = Body::with_capacity(&signature.params, length / BYTES_PER_VALUE + 4);
        self.start_body(length, signature.variadic);
        self.state.has_locations = global.attachments.iter().any(|&(kind, _)| kind == phinery_ir::MdKind::DBG);
        for ((start, name), argument) in tail.params.iter().zip(self.body.args()) {
            self.define_argument(*start, name.clone(), argument)?;
        }
        syntax.body(self, signature.result)?;
        self.body.shrink();
        function.definition = Definition::Present(std::mem::take(&mut self.body).into());
        Ok(global)
    }
}
