//! Globals: variables, functions, aliases and ifuncs, and what the linker is told about them.

use cranelift_entity::entity_impl;

use crate::modifier::keyword_enum;
use crate::{Align, AttrList, AttrSet, Body, CallingConvention, Const, Context, Intrinsic, Md, MdKind, Symbol, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ComdatId(u32);
entity_impl!(ComdatId, "comdat");

keyword_enum! {
    Linkage {
        External "external", AvailableExternally "available_externally", LinkOnce "linkonce",
        LinkOnceOdr "linkonce_odr", Weak "weak", WeakOdr "weak_odr", Appending "appending", Internal "internal",
        Private "private", ExternWeak "extern_weak", Common "common",
    }
}

impl Linkage {
    /// Can only this module name it?
    pub const fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// May the linker put in a definition that does something else?
    pub const fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::ExternWeak | Self::Common)
    }

    /// May the linker put in the same source, optimized differently?
    pub const fn is_odr(self) -> bool {
        matches!(self, Self::LinkOnceOdr | Self::WeakOdr | Self::AvailableExternally)
    }

    /// May it go if this module does not use it?
    pub const fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::LinkOnce | Self::LinkOnceOdr | Self::AvailableExternally)
    }
}

keyword_enum! { Visibility { Default "default", Hidden "hidden", Protected "protected", } }
keyword_enum! { DllStorage { None "", Import "dllimport", Export "dllexport", } }
keyword_enum! { UnnamedAddr { None "", Local "local_unnamed_addr", Global "unnamed_addr", } }
keyword_enum! {
    ThreadLocal {
        None "", GeneralDynamic "generaldynamic", LocalDynamic "localdynamic", InitialExec "initialexec",
        LocalExec "localexec",
    }
}
keyword_enum! { CodeModel { Tiny "tiny", Small "small", Kernel "kernel", Medium "medium", Large "large", } }
keyword_enum! {
    ComdatKind {
        Any "any", ExactMatch "exactmatch", Largest "largest", NoDeduplicate "nodeduplicate", SameSize "samesize",
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct Sanitizers: u8 {
        const NO_ADDRESS = 1;
        const NO_HWADDRESS = 2;
        const MEMTAG = 4;
        const ADDRESS_DYNINIT = 8;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Comdat {
    pub name: Symbol,
    pub kind: ComdatKind,
}

#[derive(Clone)]
pub struct Global {
    /// Empty for a numbered global.
    pub name: Symbol,
    /// The type of what it holds, or its function type.
    pub value_type: Type,
    pub address_space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dll_storage: DllStorage,
    pub thread_local: ThreadLocal,
    pub unnamed_addr: UnnamedAddr,
    pub dso_local: bool,
    pub align: Option<Align>,
    pub section: Option<Symbol>,
    pub partition: Option<Symbol>,
    pub comdat: Option<ComdatId>,
    /// Unlike an instruction, a global may have several of one kind.
    pub attachments: Vec<(MdKind, Md)>,
    pub kind: GlobalKind,
}

#[derive(Clone)]
pub enum GlobalKind {
    Variable(Variable),
    Function(Function),
    /// With the aliasee.
    Alias(Const),
    /// With the resolver.
    IFunc(Const),
}

#[derive(Clone, Default)]
pub struct Variable {
    pub initializer: Option<Const>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub code_model: Option<CodeModel>,
    pub sanitizers: Sanitizers,
    pub attrs: AttrSet,
}

#[derive(Clone, Default)]
pub enum Definition {
    #[default]
    Declared,
    Present(Box<Body>),
    /// The body is out of the module, so that a pass can edit it while others read the module.
    Lent,
}

#[derive(Clone)]
pub struct Function {
    pub attrs: AttrList,
    pub convention: CallingConvention,
    /// What the name means. `Module::add_global` and `set_global` fill it in.
    pub intrinsic: Intrinsic,
    pub gc: Option<Symbol>,
    pub personality: Option<Const>,
    pub prefix: Option<Const>,
    pub prologue: Option<Const>,
    pub definition: Definition,
}

impl Default for Function {
    fn default() -> Self {
        Self {
            attrs: AttrList::EMPTY,
            convention: CallingConvention::C,
            intrinsic: Intrinsic::None,
            gc: None,
            personality: None,
            prefix: None,
            prologue: None,
            definition: Definition::Declared,
        }
    }
}

impl Global {
    /// An external global with nothing else said about it.
    pub fn new(name: Symbol, value_type: Type, kind: GlobalKind) -> Self {
        Self {
            name,
            value_type,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dll_storage: DllStorage::None,
            thread_local: ThreadLocal::None,
            unnamed_addr: UnnamedAddr::None,
            dso_local: false,
            align: None,
            section: None,
            partition: None,
            comdat: None,
            attachments: Vec::new(),
            kind,
        }
    }

    /// An external function, in the address space of the program's code.
    pub fn declaration(cx: &Context, name: Symbol, signature: Type, attrs: AttrList) -> Self {
        let function = GlobalKind::Function(Function { attrs, ..Function::default() });
        Self { address_space: cx.layout.program_address_space(), ..Self::new(name, signature, function) }
    }

    /// The type of its address.
    pub fn pointer_type(&self) -> Type {
        Type::pointer(self.address_space)
    }

    #[inline]
    pub fn as_function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    pub fn as_function_mut(&mut self) -> Option<&mut Function> {
        if let GlobalKind::Function(function) = &mut self.kind { Some(function) } else { None }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    pub fn as_variable_mut(&mut self) -> Option<&mut Variable> {
        if let GlobalKind::Variable(variable) = &mut self.kind { Some(variable) } else { None }
    }

    pub fn body(&self) -> Option<&Body> {
        if let Definition::Present(body) = &self.as_function()?.definition { Some(body) } else { None }
    }

    pub fn body_mut(&mut self) -> Option<&mut Body> {
        if let Definition::Present(body) = &mut self.as_function_mut()?.definition { Some(body) } else { None }
    }

    /// Do its linkage or its visibility already say that it is `dso_local`?
    pub fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local() || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => matches!(function.definition, Definition::Declared),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    pub fn attachment(&self, kind: MdKind) -> Option<Md> {
        self.attachments.iter().find(|(each, _)| *each == kind).map(|&(_, md)| md)
    }

    /// The constants that it holds outside a body.
    pub fn constants(&self) -> impl Iterator<Item = Const> + use<> {
        let held = match &self.kind {
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Function(function) => [function.personality, function.prefix, function.prologue],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
        };
        held.into_iter().flatten()
    }
}
