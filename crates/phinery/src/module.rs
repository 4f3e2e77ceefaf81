//! A module: reading it, adding to it, and writing it.

use std::borrow::Cow;
use std::{fmt, io};

use phinery_ir as ir;

use crate::{Builder, Error, ErrorKind, Function, Global, Result, Type};

/// A unit of LLVM IR: functions, variables and metadata. It is always valid, and is `Send` and `Sync`.
///
/// Its [`Display`](fmt::Display) is LLVM's text.
#[derive(Default)]
pub struct Module {
    pub(crate) inner: ir::Module,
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

impl Module {
    /// An empty module for no particular target, with LLVM's default data layout.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty module for a target, given as clang prints it after `target triple` and `target datalayout`.
    pub fn for_target(triple: &str, data_layout: &str) -> Result<Self> {
        let mut inner = ir::Module::default();
        inner.cx.layout = ir::DataLayout::parse(data_layout).map_err(Error::invalid)?;
        (inner.triple, inner.data_layout) = (triple.into(), data_layout.into());
        Ok(Self { inner })
    }

    /// Reads and verifies LLVM's text, its bitcode, or the block notation in any form. As LLVM does, it drops debug info
    /// that is invalid.
    ///
    /// ```
    /// let error = phinery::Module::parse("define i32 @f() {\n  ret i32 %x\n}").unwrap_err();
    /// assert_eq!(error.to_string(), "2:11: `%x` is not defined");
    /// ```
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        let text = text.as_ref();
        let load = if phinery_bitcode::is_bitcode(text) { phinery_bitcode::load } else { phinery_forms::load };
        let mut inner = load(text).map_err(|diagnostic| Error::in_text(text, &diagnostic))?.module;
        phinery_forms::to_ssa(&mut inner);
        Ok(Self { inner })
    }

    /// Writes LLVM's text, in pieces large enough to need no buffer.
    pub fn write_to(&self, mut out: impl io::Write) -> io::Result<()> {
        phinery_text::write_to(&self.inner, &mut out)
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
        let form = match form {
            Form::Memory => phinery_forms::Form::Memory,
            Form::Mutable => phinery_forms::Form::Mutable,
            Form::Params => phinery_forms::Form::Params,
            Form::Phi => phinery_forms::Form::Phi,
        };
        let text = phinery_forms::print_in_form(&self.inner, form)
            .map_err(|error| Error::new(ErrorKind::Unsupported, error))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Runs the verifier over the whole module. Since a module is always valid, an error is a fault of phinery's.
    pub fn verify(&self) -> Result<()> {
        let describe =
            |fault: Box<_>| Error::invalid(format!("{fault}, {}", phinery_text::describe_place(&self.inner, &fault)));
        phinery_analysis::verify(&self.inner).map_err(describe)
    }

    /// Every function, variable and alias, defined or only declared.
    pub fn globals(&self) -> impl Iterator<Item = Global> {
        self.inner.globals().iter().map(|&id| Global(id))
    }

    /// The global of this name, written without its `@`.
    pub fn find(&self, name: &str) -> Option<Global> {
        self.inner.find(name).map(Global)
    }

    /// A global's name; empty if it has only a number.
    pub fn name(&self, global: Global) -> Cow<'_, str> {
        String::from_utf8_lossy(self.inner.name(global.0))
    }

    /// The functions that have bodies.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.inner.bodies().map(|(id, body)| Function { module: &self.inner, id, body })
    }

    /// The body of `global`, if it is a function that has one.
    pub fn function(&self, global: Global) -> Option<Function<'_>> {
        self.inner.body(global.0).map(|body| Function { module: &self.inner, id: global.0, body })
    }

    /// The type `[len x element]`.
    pub fn array_type(&self, element: Type, len: u64) -> Result<Type> {
        Ok(Type(self.inner.cx.array_type(self.sized(element)?, len)))
    }

    /// The type `{ fields }`.
    pub fn struct_type(&self, fields: &[Type]) -> Result<Type> {
        let fields: Vec<_> = fields.iter().map(|&field| self.sized(field)).collect::<Result<_>>()?;
        Ok(Type(self.inner.cx.struct_type(&fields, false)))
    }

    /// The type `<len x lane>`.
    pub fn vector_type(&self, lane: Type, len: u32) -> Result<Type> {
        let is_valid = lane.0.is_scalar() && len > 0;
        is_valid
            .then(|| Type(self.inner.cx.vector_type(lane.0, len, false)))
            .ok_or_else(|| Error::invalid("a vector has one or more scalars"))
    }

    fn sized(&self, ty: Type) -> Result<ir::Type> {
        Some(ty.0)
            .filter(|&ty| self.inner.cx.is_sized(ty))
            .ok_or_else(|| Error::invalid(format!("`{}` has no size", self.type_name(ty))))
    }

    /// A type as LLVM writes it.
    pub fn type_name(&self, ty: Type) -> String {
        phinery_text::type_name(&self.inner.cx, ty.0)
    }

    /// The bytes that a value of this type takes in an array, if that is a fixed number.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        self.inner.cx.alloc_size(ty.0)
    }

    /// Declares a function. [`edit`](Self::edit) can then give it a body.
    pub fn declare(&mut self, name: &str, params: &[Type], result: Type) -> Result<Global> {
        self.add_function(name, params, result, false)
    }

    /// Declares a function that takes more arguments after `params`, as `printf` does.
    pub fn declare_variadic(&mut self, name: &str, params: &[Type], result: Type) -> Result<Global> {
        self.add_function(name, params, result, true)
    }

    fn add_function(&mut self, name: &str, params: &[Type], result: Type, variadic: bool) -> Result<Global> {
        let params: Vec<_> = params.iter().map(|&param| self.sized(param)).collect::<Result<_>>()?;
        let result = if result == Type::VOID { result.0 } else { self.sized(result)? };
        let signature = self.inner.cx.function_type(result, &params, variadic);
        self.add(name, signature, ir::GlobalKind::Function(ir::Function::default()))
    }

    /// Adds a private constant that holds these bytes. A C string needs its `\0` among them.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<Global> {
        let ty = self.inner.cx.array_type(ir::Type::I8, bytes.len() as u64);
        let initializer = Some(self.inner.cx.data_const(ty, bytes.into()));
        let global = self.add(
            name,
            ty,
            ir::GlobalKind::Variable(ir::Variable { initializer, is_constant: true, ..Default::default() }),
        )?;
        self.make_internal(global)?;
        Ok(global)
    }

    /// Adds a variable that starts as zero.
    pub fn add_variable(&mut self, name: &str, ty: Type) -> Result<Global> {
        let initializer = Some(self.inner.cx.zero_const(self.sized(ty)?));
        self.add(name, ty.0, ir::GlobalKind::Variable(ir::Variable { initializer, ..Default::default() }))
    }

    fn add(&mut self, name: &str, ty: ir::Type, kind: ir::GlobalKind) -> Result<Global> {
        let is_reserved = name.starts_with("llvm.") && !ty.is_function();
        if name.is_empty() || name.contains('\0') || is_reserved || self.find(name).is_some() {
            return Err(Error::invalid(format!("`@{}` is taken, or is not a name", name.escape_debug())));
        }
        Ok(Global(self.inner.add_global(ir::Global::new(self.inner.cx.symbol(name), ty, kind))))
    }

    /// Hides a definition from other modules, so that the optimizer may change its signature or remove it.
    pub fn make_internal(&mut self, global: Global) -> Result<()> {
        if self.inner.global(global.0).is_declaration() || self.name(global).starts_with("llvm.") {
            return Err(Error::invalid(format!("`@{}` is not a definition that can be internal", self.name(global))));
        }
        let global = self.inner.global_mut(global.0);
        (global.linkage, global.dso_local) = (ir::Linkage::Internal, true);
        (global.visibility, global.dll_storage) = (ir::Visibility::Default, ir::DllStorage::None);
        Ok(())
    }

    /// Declares a function and builds its body. If that fails, the function is not added.
    ///
    /// ```
    /// use phinery::{Module, Opcode, Type};
    ///
    /// let mut module = Module::new();
    /// module.define("square", &[Type::I64], Type::I64, |builder| {
    ///     let x = builder.argument(0);
    ///     let square = builder.binary(Opcode::Mul, x, x)?;
    ///     builder.ret(Some(square))
    /// })?;
    /// assert!(module.to_string().contains("mul i64 %0, %0"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn define(
        &mut self,
        name: &str,
        params: &[Type],
        result: Type,
        build: impl FnOnce(&mut Builder) -> Result<()>,
    ) -> Result<Global> {
        let function = self.declare(name, params, result)?;
        self.edit(function, build).inspect_err(|_| self.inner.retain_globals(|id, _| id != function.0))?;
        Ok(function)
    }

    /// Lets `change` edit a function's body, or build one if it has none. The result is verified, and if it is not valid or
    /// `change` fails, the function stays as it was.
    pub fn edit<T>(&mut self, function: Global, change: impl FnOnce(&mut Builder) -> Result<T>) -> Result<T> {
        let mut builder = Builder::new(&self.inner, function.0)?;
        let result = change(&mut builder)?;
        if let Some(body) = builder.finish()? {
            self.inner.set_body(function.0, body.into());
        }
        Ok(result)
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
