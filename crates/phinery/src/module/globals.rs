//! Adding functions and variables, and giving functions their bodies.

use phinery_ir as ir;

use crate::{Builder, Constant, Error, Global, Linkage, Module, Result, Slot, Type, TypeKind, UnnamedAddr};

/// `name`, with a number after it if it is taken. An empty name stays empty.
pub(super) fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let name = name.replace('\0', "");
    if name.is_empty() || !is_taken(&name) {
        return name;
    }
    // Doubling and then halving finds the end of a run of numbers in few steps, however many there are.
    let numbered = |number: u64| format!("{name}.{number}");
    let mut free = std::iter::successors(Some(1), |number| Some(2 * number))
        .find(|&number| !is_taken(&numbered(number)))
        .unwrap_or(1);
    let mut taken = free / 2;
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if is_taken(&numbered(middle)) {
            taken = middle;
        } else {
            free = middle;
        }
    }
    numbered(free)
}

impl Module {
    /// Declares a function. [`edit`](Self::edit) can then give it a body.
    ///
    /// Other modules link to the name, so it is an error if that is taken; see [`unique_name`](Self::unique_name). With an
    /// empty name the function gets a number.
    pub fn declare(&mut self, name: &str, params: &[Type], result: Type) -> Result<Global> {
        self.add_global(name, self.function_type(params, result)?, 0)
    }

    /// Declares a function that takes more arguments after `params`, as `printf` does.
    pub fn declare_variadic(&mut self, name: &str, params: &[Type], result: Type) -> Result<Global> {
        self.add_global(
            name,
            self.make_type(TypeKind::Function { params: params.into(), result, is_variadic: true })?,
            0,
        )
    }

    /// Declares a variable that another module defines.
    pub fn declare_variable(&mut self, name: &str, ty: Type) -> Result<Global> {
        self.scope().sized(ty)?;
        self.add_global(name, ty, 0)
    }

    /// Declares a function if `ty` is a function type, and else a variable. [`update`](Self::update) can make anything of it.
    pub fn add_global(&mut self, name: &str, ty: Type, address_space: u32) -> Result<Global> {
        let ty = self.scope().open(ty)?;
        Type::pointer(address_space)?;
        if name.contains('\0') || self.find(name).is_some() {
            let cause = if name.contains('\0') { "holds a zero byte" } else { "is taken" };
            return Err(Error::invalid(format!("the name `@{}` {cause}", name.escape_debug())));
        }
        let kind = match ty.is_function() {
            true => ir::GlobalKind::Function(ir::Function::default()),
            false => ir::GlobalKind::Variable(ir::Variable::default()),
        };
        let id = self
            .inner
            .add_global(ir::Global { address_space, ..ir::Global::new(self.inner.cx.symbol(name), ty, kind) });
        if let Err(fault) = phinery_analysis::verify_global(&self.inner, id) {
            self.inner.retain_globals(|other, _| other != id);
            return Err(Error::invalid(format!("cannot declare `@{name}`: {fault}")));
        }
        self.changes += 1;
        Ok(self.scope().wrap(id))
    }

    /// `name` if no global has it, and else `name` with a number after it.
    pub fn unique_name(&self, name: &str) -> String {
        unique(name, |name| self.find(name).is_some())
    }

    /// Adds an internal constant that holds these bytes. A C string needs its `\0` among them.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<Global> {
        let global = self.add_initialized(&self.unique_name(name), self.const_bytes(bytes))?;
        self.update(global, |properties| {
            properties.is_constant = true;
            properties.linkage = Linkage::Internal;
        })?;
        Ok(global)
    }

    /// Adds a private constant, whose address need not differ from that of an equal one. Its name may be empty or taken.
    pub fn add_constant(&mut self, name: &str, value: Constant) -> Result<Global> {
        let global = self.add_initialized(&self.unique_name(name), value)?;
        self.update(global, |properties| {
            properties.is_constant = true;
            properties.linkage = Linkage::Private;
            properties.unnamed_addr = UnnamedAddr::Global;
        })?;
        Ok(global)
    }

    /// Adds a variable that starts as zero.
    pub fn add_variable(&mut self, name: &str, ty: Type) -> Result<Global> {
        let zero = self.inner.cx.zero_const(self.scope().sized(ty)?);
        self.add_initialized(name, self.scope().wrap(zero))
    }

    /// Adds a variable that starts as `value`.
    pub fn add_initialized(&mut self, name: &str, value: Constant) -> Result<Global> {
        let global = self.declare_variable(name, self.constant_type(value)?)?;
        let defined = self.update(global, |properties| properties.initializer = Some(value));
        defined.inspect_err(|_| self.take_back(global)).map(|()| global)
    }

    fn take_back(&mut self, global: Global) {
        let id = self.scope().open(global).ok();
        self.inner.retain_globals(|other, _| Some(other) != id);
    }

    /// Hides a definition from other modules, so that the optimizer may change its signature or remove it.
    pub fn make_internal(&mut self, global: Global) -> Result<()> {
        self.update(global, |properties| {
            properties.linkage = Linkage::Internal;
            properties.visibility = crate::Visibility::Default;
            properties.dll_storage = crate::DllStorage::None;
        })
    }

    /// Gives a function an attribute, by LLVM's spelling.
    ///
    /// ```
    /// use phinery::{Module, Slot, Type};
    ///
    /// let mut module = Module::new();
    /// let function = module.declare("f", &[Type::I8], Type::VOID)?;
    /// module.add_attribute(function, Slot::Param(0), "signext")?;
    /// assert!(module.to_string().contains("@f(i8 signext)"));
    /// assert!(module.add_attribute(function, Slot::Param(0), "nonnull").is_err());
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn add_attribute(&mut self, global: Global, slot: Slot, attribute: &str) -> Result<()> {
        let mut properties = self.properties(global)?;
        properties.attributes.add(slot, attribute)?;
        self.update(global, |old| *old = properties)
    }

    /// The function type of a function, or the type of what any other global holds.
    pub fn value_type(&self, global: Global) -> Result<Type> {
        Ok(self.scope().wrap(self.inner.global(self.scope().global(global)?).value_type))
    }

    /// The address space that a global is in.
    pub fn address_space(&self, global: Global) -> Result<u32> {
        Ok(self.inner.global(self.scope().global(global)?).address_space)
    }

    /// Declares a function and builds its body. If that fails, the function is not added. What `build` has added to the
    /// module stays, and then so does the declaration, which that may use.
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
        self.define_declared(function, build)
    }

    pub(crate) fn define_declared(
        &mut self,
        function: Global,
        build: impl FnOnce(&mut Builder) -> Result<()>,
    ) -> Result<Global> {
        let changes = self.changes;
        let built = self.edit(function, build);
        if built.is_err() && self.changes == changes {
            self.take_back(function);
        }
        built.map(|()| function)
    }

    /// Lets `change` edit a function's body, or build one if it has none. The result is verified, and if it is not valid or
    /// `change` fails, the function stays as it was.
    pub fn edit<T>(&mut self, function: Global, change: impl FnOnce(&mut Builder) -> Result<T>) -> Result<T> {
        let mut builder = Builder::new(self, function)?;
        let result = change(&mut builder);
        builder.finish(result)
    }

    /// Counts a change that has passed the verifier. With a new body, the handles into the old one are void.
    pub(super) fn note_change(&mut self, id: ir::GlobalId, has_new_body: bool) {
        self.changes += 1;
        if has_new_body {
            self.edited.insert(id, crate::owner::Owner::fresh());
        }
    }
}
