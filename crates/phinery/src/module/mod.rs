//! A module: making it, reading it and writing it.

mod constants;
mod globals;
pub(crate) mod metadata;
mod properties;
mod types;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use phinery_bitcode::Extent;
use phinery_ir as ir;

pub use self::constants::{ConstantKind, InlineAsm};
pub use self::metadata::{Location, MetadataKind};
pub use self::properties::Properties;
pub use self::types::TypeKind;
use crate::owner::{Locals, Owner, Scope, or_panic};
use crate::{Error, ErrorKind, Function, Global, Result, Target};

/// A unit of LLVM IR: functions, variables and metadata. It is always valid, and is `Send` and `Sync`.
///
/// Its [`Display`](fmt::Display) is LLVM's text.
pub struct Module {
    pub(crate) inner: ir::Module,
    pub(crate) owner: Owner,
    /// The owner of the bodies, from the last run of passes on, but for those that have been edited since.
    epoch: Owner,
    edited: HashMap<ir::GlobalId, Owner>,
    /// The functions that builders are at work on.
    pub(crate) open: Vec<ir::GlobalId>,
    /// How many times a global has been added or changed.
    changes: u64,
    /// The metadata that is reserved and not yet defined.
    undefined: HashSet<ir::Md>,
    comdats: HashMap<ir::Symbol, ir::ComdatId>,
    /// How the calls that builders have made pass each function its values.
    pub(crate) called_as: HashMap<ir::GlobalId, (ir::CallingConvention, ir::AttrList)>,
    notes: Mutex<Notes>,
}

/// What the calls that do not change a module must remember.
#[derive(Default)]
struct Notes {
    /// How deeply the types that were made here nest.
    depths: HashMap<ir::Type, u32>,
    /// The labels that constants name, in functions that have yet to get their bodies.
    labels: HashMap<ir::GlobalId, Vec<ir::Symbol>>,
}

/// A way to write a value that depends on a branch, in the block notation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// Stack slots, with loads and stores.
    Memory,
    /// Registers that are assigned many times.
    Mutable,
    /// Block parameters, with arguments on the edges.
    Params,
    /// Phis without labels: each is whichever of its operands was assigned most recently.
    Phi,
}

impl Form {
    pub(crate) fn inner(self) -> phinery_forms::Form {
        match self {
            Self::Memory => phinery_forms::Form::Memory,
            Self::Mutable => phinery_forms::Form::Mutable,
            Self::Params => phinery_forms::Form::Params,
            Self::Phi => phinery_forms::Form::Phi,
        }
    }
}

impl Default for Module {
    fn default() -> Self {
        Self::around(ir::Module::default())
    }
}

impl Module {
    pub(crate) fn around(inner: ir::Module) -> Self {
        Self {
            inner,
            owner: Owner::fresh(),
            epoch: Owner::fresh(),
            edited: HashMap::new(),
            open: Vec::new(),
            changes: 0,
            undefined: HashSet::new(),
            comdats: HashMap::new(),
            called_as: HashMap::new(),
            notes: Mutex::default(),
        }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An empty module for no particular target, with LLVM's default data layout. That is not C's: it aligns an `i64` to four bytes.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty module for a target.
    pub fn with_target(target: &Target) -> Self {
        Self::for_target(target.triple(), target.data_layout()).expect("a target's layout is valid")
    }

    /// An empty module for a target, given as clang prints it after `target triple` and `target datalayout`.
    pub fn for_target(triple: &str, data_layout: &str) -> Result<Self> {
        let mut inner = ir::Module::default();
        inner.triple = triple.into();
        phinery_reader::set_data_layout(&mut inner, data_layout.as_bytes()).map_err(Error::invalid)?;
        Ok(Self::around(inner))
    }

    /// Reads and verifies LLVM's text, its bitcode, or the block notation in any form. As LLVM does, it drops debug info
    /// that is invalid.
    ///
    /// ```
    /// let error = phinery::Module::parse("define i32 @f() {\n  ret i32 %x\n}").unwrap_err();
    /// assert_eq!(error.to_string(), "2:11: `%x` is not defined");
    /// ```
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse_with_warning(text).map(|(module, _)| module)
    }

    /// The same, with the reason if the debug info was dropped.
    pub fn parse_with_warning(text: impl AsRef<[u8]>) -> Result<(Self, Option<Error>)> {
        Self::read(text.as_ref(), Extent::All)
    }

    /// The same, but quicker for a module that is about to be optimized. Of bitcode it leaves out, unread and unverified, the
    /// globals that nothing visible from outside leads to.
    pub fn parse_reached(text: impl AsRef<[u8]>) -> Result<(Self, Option<Error>)> {
        Self::read(text.as_ref(), Extent::Reached)
    }

    fn read(text: &[u8], extent: Extent) -> Result<(Self, Option<Error>)> {
        let loaded = if phinery_bitcode::is_bitcode(text) {
            phinery_bitcode::load_part(text, extent)
        } else {
            phinery_forms::load_as_ssa(text)
        };
        let loaded = loaded.map_err(|diagnostic| Error::in_text(text, diagnostic))?;
        Ok((Self::around(loaded.module), loaded.warning.map(|warning| Error::in_text(text, warning))))
    }

    /// Makes one module of several by the linker's rules, in the order given. Their handles mean nothing to it.
    pub fn link(modules: impl IntoIterator<Item = Self>) -> Result<Self> {
        let modules = modules.into_iter().map(|module| module.inner).collect();
        phinery_link::merge(modules, None).map(Self::around).map_err(Error::invalid)
    }

    /// Writes LLVM's text, in pieces large enough to need no buffer.
    pub fn write_to(&self, mut out: impl io::Write) -> io::Result<()> {
        phinery_text::write_to(&self.inner, &mut out)
    }

    /// Writes bitcode, likewise.
    pub fn write_bitcode_to(&self, mut out: impl io::Write) -> io::Result<()> {
        phinery_bitcode::write_to(&self.inner, &mut out)
    }

    /// The module as bitcode, which LLVM 22 reads.
    ///
    /// ```
    /// use phinery::Module;
    ///
    /// let bitcode = Module::parse("@answer = constant i32 42")?.to_bitcode();
    /// assert!(Module::parse(bitcode)?.to_string().contains("@answer = constant i32 42"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn to_bitcode(&self) -> Vec<u8> {
        phinery_bitcode::encode(&self.inner)
    }

    /// The module in the block notation.
    pub fn to_notation(&self, form: Form) -> Result<String> {
        let text = phinery_forms::print_in_form(&self.inner, form.inner())
            .map_err(|error| Error::new(ErrorKind::Unsupported, error))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Runs the verifier over the whole module. Since a module is always valid, an error is a fault of phinery's.
    pub fn verify(&self) -> Result<()> {
        let describe =
            |fault: Box<_>| Error::invalid(format!("{fault}, {}", phinery_text::describe_place(&self.inner, &fault)));
        phinery_analysis::verify(&self.inner).map_err(describe)
    }

    /// Gives each value without a name that of the source's variable which it holds, as far as the debug info says.
    pub fn name_values_after_variables(&mut self) {
        phinery_forms::name_after_variables(&mut self.inner);
    }

    /// The target's triple, or nothing.
    pub fn triple(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.inner.triple)
    }

    /// The data layout, or nothing for the default one.
    pub fn data_layout(&self) -> &str {
        &self.inner.data_layout
    }

    /// What messages call the module, and its text gives as the `ModuleID`.
    pub fn identifier(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.inner.identifier)
    }

    /// Sets the [`identifier`](Self::identifier).
    pub fn set_identifier(&mut self, name: &str) {
        self.inner.identifier = name.into();
    }

    /// The name of the file that the module was compiled from.
    pub fn source_name(&self) -> Option<Cow<'_, str>> {
        self.inner.source_filename.as_deref().map(String::from_utf8_lossy)
    }

    /// Sets the [`source_name`](Self::source_name).
    pub fn set_source_name(&mut self, name: &str) {
        self.inner.source_filename = Some(name.into());
    }

    /// The assembly that stands outside the functions.
    pub fn assembly(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.inner.inline_asm)
    }

    /// Adds lines to the [`assembly`](Self::assembly).
    pub fn add_assembly(&mut self, text: &str) {
        text.lines().for_each(|line| self.inner.inline_asm.extend(line.bytes().chain([b'\n'])));
    }

    /// Every function, variable and alias, defined or only declared.
    pub fn globals(&self) -> impl Iterator<Item = Global> {
        self.inner.globals().iter().map(|&id| self.scope().wrap(id))
    }

    /// The global of this name, written without its `@`.
    pub fn find(&self, name: &str) -> Option<Global> {
        self.inner.find(name).map(|id| self.scope().wrap(id))
    }

    /// Is the global this module's, and still in it?
    pub fn contains(&self, global: Global) -> bool {
        self.scope().global(global).is_ok()
    }

    /// A global's name; empty if it has only a number.
    #[track_caller]
    pub fn name(&self, global: Global) -> Cow<'_, str> {
        String::from_utf8_lossy(self.inner.name(or_panic(self.scope().open(global))))
    }

    /// The functions that have bodies.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.inner.bodies().map(|(id, body)| self.view(id, body))
    }

    /// The body of `global`, if it is a function of this module that has one.
    pub fn function(&self, global: Global) -> Option<Function<'_>> {
        let id = self.scope().global(global).ok()?;
        self.inner.body(id).map(|body| self.view(id, body))
    }

    /// For the program's own views of the optimizer's insides. It is no part of the API.
    #[doc(hidden)]
    pub fn as_internal(&self) -> &ir::Module {
        &self.inner
    }

    #[doc(hidden)]
    pub fn into_internal(self) -> ir::Module {
        self.inner
    }

    fn view<'m>(&'m self, id: ir::GlobalId, body: &'m ir::Body) -> Function<'m> {
        Function { scope: self.scope(), id, body, locals: Locals::of(body, self.owner_of(id)) }
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope { module: &self.inner, owner: self.owner }
    }

    pub(crate) fn owner_of(&self, function: ir::GlobalId) -> Owner {
        self.edited.get(&function).copied().unwrap_or(self.epoch.of_function(function))
    }

    /// Passes have run, and every handle into a body is void.
    pub(crate) fn start_epoch(&mut self) {
        self.epoch = Owner::fresh();
        self.edited.clear();
        self.called_as.clear();
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&phinery_text::print(&self.inner)))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.globals().map(|global| self.name(global))).finish()
    }
}

impl std::str::FromStr for Module {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}
