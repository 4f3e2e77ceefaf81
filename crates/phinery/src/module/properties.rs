//! All that a global says of itself besides its name, its type and its body.

use phinery_ir::{self as ir, GlobalKind};

use crate::{
    Attribute, Attributes, CodeModel, ComdatKind, Constant, Convention, DllStorage, Error, Global, Linkage, Metadata,
    Module, Result, Sanitizer, ThreadLocal, UnnamedAddr, Visibility,
};

/// What [`Module::update`] can change of a global. LLVM's language reference gives each field's meaning. Those that are for
/// another kind of global are ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// Only a definition can be other than external or `extern_weak`.
    pub linkage: Linkage,
    /// Whether other libraries see it.
    pub visibility: Visibility,
    /// For Windows.
    pub dll_storage: DllStorage,
    /// Whether its address matters.
    pub unnamed_addr: UnnamedAddr,
    /// It is sure to be in the same program or library as this module. Linkage and visibility may imply it.
    pub is_dso_local: bool,
    /// In bytes, if not its type's.
    pub align: Option<u64>,
    /// The section, if not the usual one.
    pub section: Option<String>,
    /// The partition, if not the main one.
    pub partition: Option<String>,
    /// The comdat's name and kind.
    pub comdat: Option<(String, ComdatKind)>,
    /// By the names of their kinds, such as `dbg`.
    pub attachments: Vec<(String, Metadata)>,
    /// A variable has only those of the first list.
    pub attributes: Attributes,

    /// A variable's first value. With one it is defined here, and stays so.
    pub initializer: Option<Constant>,
    /// A variable is never written.
    pub is_constant: bool,
    /// Each thread has a copy of a variable. [`Builder::address_of`](crate::Builder::address_of) gives its own.
    pub thread_local: ThreadLocal,
    /// Something outside the program may write a variable before that starts.
    pub is_externally_initialized: bool,
    /// A variable's own code model.
    pub code_model: Option<CodeModel>,
    /// What sanitizers are to do with a variable.
    pub sanitizers: Vec<Sanitizer>,

    /// A function's calling convention.
    pub convention: Convention,
    /// The routine that finds a function's landing pads.
    pub personality: Option<Constant>,
    /// A function's garbage collector.
    pub collector: Option<String>,
    /// Data before a function's address.
    pub prefix: Option<Constant>,
    /// Data at a function's address.
    pub prologue: Option<Constant>,

    /// Makes a declaration an alias of this.
    pub aliasee: Option<Constant>,
    /// Makes a declaration an ifunc, which this function resolves.
    pub resolver: Option<Constant>,
}

impl Module {
    /// A global's properties.
    pub fn properties(&self, global: Global) -> Result<Properties> {
        let scope = self.scope();
        let global = self.inner.global(scope.global(global)?);
        let text = |symbol: Option<ir::Symbol>| symbol.map(|symbol| scope.text(symbol));
        let constant = |constant: Option<ir::Const>| constant.map(|constant| scope.wrap(constant));
        let comdat = global.comdat.map(|id| self.inner.comdats[id]);
        let mut properties = Properties {
            linkage: Linkage::new(global.linkage),
            visibility: Visibility::new(global.visibility),
            dll_storage: DllStorage::new(global.dll_storage),
            unnamed_addr: UnnamedAddr::new(global.unnamed_addr),
            is_dso_local: global.dso_local,
            align: global.align.map(ir::Align::bytes),
            section: text(global.section),
            partition: text(global.partition),
            comdat: comdat.map(|comdat| (scope.text(comdat.name), ComdatKind::new(comdat.kind))),
            attachments: super::metadata::attachments_of(scope, &global.attachments),
            thread_local: ThreadLocal::new(global.thread_local),
            ..Properties::default()
        };
        match &global.kind {
            GlobalKind::Variable(variable) => {
                properties.attributes.function = Attribute::all_of(scope, scope.cx().attributes.get(variable.attrs));
                properties.initializer = constant(variable.initializer);
                properties.is_constant = variable.is_constant;
                properties.is_externally_initialized = variable.externally_initialized;
                properties.sanitizers = Sanitizer::all_of(variable.sanitizers);
                properties.code_model = variable.code_model.map(CodeModel::new);
            }
            GlobalKind::Function(function) => {
                properties.attributes = Attributes::new(scope, function.attrs);
                properties.convention = Convention(function.convention.0);
                properties.personality = constant(function.personality);
                properties.collector = text(function.gc);
                properties.prefix = constant(function.prefix);
                properties.prologue = constant(function.prologue);
            }
            GlobalKind::Alias(aliasee) => properties.aliasee = Some(scope.wrap(*aliasee)),
            GlobalKind::IFunc(resolver) => properties.resolver = Some(scope.wrap(*resolver)),
        }
        Ok(properties)
    }

    /// Lets `change` edit a global's properties. If the result is not valid, the global stays as it was.
    ///
    /// ```
    /// use phinery::{Module, ThreadLocal, Type};
    ///
    /// let mut module = Module::new();
    /// let depth = module.add_variable("depth", Type::I32)?;
    /// module.update(depth, |properties| properties.thread_local = ThreadLocal::GeneralDynamic)?;
    /// assert!(module.to_string().contains("@depth = thread_local global i32 0"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn update(&mut self, global: Global, change: impl FnOnce(&mut Properties)) -> Result<()> {
        let mut properties = self.properties(global)?;
        change(&mut properties);
        let id = self.scope().global(global)?;
        if self.open.contains(&id) {
            return Err(Error::invalid("a function that is being built is updated through its builder"));
        }
        self.commit(id, Some(&properties), None)
    }

    /// Gives a global new properties, a new body or both, if the verifier accepts that.
    pub(crate) fn commit(
        &mut self,
        id: ir::GlobalId,
        properties: Option<&Properties>,
        body: Option<ir::Body>,
    ) -> Result<()> {
        self.require_defined_metadata()?;
        let old_body = self.inner.lend_body(id);
        let old = self.inner.global(id).clone();
        let verdict = self.try_out(id, &old, properties, body.as_ref().or(old_body.as_deref()));
        let kept = match (&verdict, body) {
            (Ok(()), Some(mut body)) => {
                phinery_forms::body_to_ssa(&mut body);
                self.note_change(id, true);
                Some(Box::new(body))
            }
            (Ok(()), None) => {
                self.note_change(id, false);
                old_body
            }
            (Err(_), _) => {
                self.inner.set_global(id, old);
                old_body
            }
        };
        if let Some(body) = kept {
            self.inner.set_body(id, body);
        }
        verdict
    }

    fn try_out(
        &mut self,
        id: ir::GlobalId,
        old: &ir::Global,
        properties: Option<&Properties>,
        body: Option<&ir::Body>,
    ) -> Result<()> {
        let mut new = properties.map_or_else(|| Ok(old.clone()), |properties| self.changed(old, properties))?;
        if let Some(function) = new.as_function_mut().filter(|_| body.is_some()) {
            function.definition = ir::Definition::Lent;
        }
        let may_break_aliases =
            !old.is_declaration() && (new.linkage != old.linkage || matches!(new.kind, GlobalKind::Alias(_)));
        self.inner.set_global(id, new);
        let module = &self.inner;
        self.require_unchanged_passing(id)?;
        if let Some(body) = body {
            let labels = self.notes().labels.remove(&id).unwrap_or_default();
            labels.into_iter().try_for_each(|label| super::constants::require_label(self.scope(), body, label))?;
        }
        match body {
            Some(body) => phinery_analysis::verify_function(module, id, body)
                .map_err(|fault| in_body(module, id, body, &fault))?,
            None => phinery_analysis::verify_global(module, id).map_err(|fault| in_global(module, id, &fault))?,
        }
        // Of the linkages, only these are forbidden to what an alias or an ifunc names.
        let linkage = module.global(id).linkage;
        if may_break_aliases && (linkage.is_interposable() || linkage == ir::Linkage::AvailableExternally) {
            let is_indirect =
                |&&id: &&ir::GlobalId| matches!(module.global(id).kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_));
            for &alias in module.globals().iter().filter(is_indirect) {
                phinery_analysis::verify_global(module, alias).map_err(|fault| in_global(module, alias, &fault))?;
            }
        }
        Ok(())
    }

    fn require_unchanged_passing(&self, id: ir::GlobalId) -> Result<()> {
        let module = &self.inner;
        match self.called_as.get(&id) {
            Some(&called) if called != crate::builder::passing_of(module, module.global(id)) => {
                let name = module.name(id).escape_ascii();
                Err(Error::invalid(format!("calls of `@{name}` were built before it got this way to pass its values")))
            }
            _ => Ok(()),
        }
    }

    fn changed(&mut self, old: &ir::Global, properties: &Properties) -> Result<ir::Global> {
        let comdat = properties.comdat.as_ref().map(|(name, _)| name);
        let names = [properties.section.as_ref(), properties.partition.as_ref(), comdat];
        if names.into_iter().flatten().any(|name| name.is_empty() || name.contains('\0')) {
            return Err(Error::invalid("a section, a partition or a comdat needs a name, without a zero byte"));
        }
        let comdat = properties.comdat.as_ref().map(|(name, kind)| self.comdat(name, *kind)).transpose()?;
        let symbol = |text: &Option<String>| text.as_ref().map(|text| self.inner.cx.symbol(text));
        let was_per_thread = old.thread_local != ir::ThreadLocal::None;
        if was_per_thread && properties.thread_local == ThreadLocal::None {
            return Err(Error::invalid("a thread-local variable stays so, since code may rely on it"));
        }
        let mut new = ir::Global {
            linkage: properties.linkage.inner(),
            visibility: properties.visibility.inner(),
            dll_storage: properties.dll_storage.inner(),
            thread_local: if old.value_type.is_function() {
                ir::ThreadLocal::None
            } else {
                properties.thread_local.inner()
            },
            unnamed_addr: properties.unnamed_addr.inner(),
            dso_local: properties.is_dso_local,
            align: properties.align.map(crate::operation::alignment).transpose()?,
            section: symbol(&properties.section),
            partition: symbol(&properties.partition),
            comdat,
            attachments: self.open_attachments(&properties.attachments)?,
            kind: self.changed_kind(old, properties)?,
            ..*old
        };
        new.dso_local |= new.is_implicitly_dso_local();
        Ok(new)
    }

    fn changed_kind(&self, old: &ir::Global, properties: &Properties) -> Result<GlobalKind> {
        let scope = self.scope();
        let constant = |constant: Option<Constant>| constant.map(|constant| scope.live_constant(constant)).transpose();
        let is_open = old.is_declaration();
        Ok(match (&old.kind, constant(properties.aliasee)?, constant(properties.resolver)?) {
            (kind, Some(aliasee), None) if is_open || matches!(kind, GlobalKind::Alias(_)) => {
                GlobalKind::Alias(aliasee)
            }
            (kind, None, Some(resolver)) if is_open || matches!(kind, GlobalKind::IFunc(_)) => {
                GlobalKind::IFunc(resolver)
            }
            (GlobalKind::Function(function), None, None) => GlobalKind::Function(ir::Function {
                attrs: properties.attributes.intern(scope)?,
                convention: properties.convention.inner()?,
                gc: properties.collector.as_ref().map(|name| scope.cx().symbol(name)),
                personality: constant(properties.personality)?,
                prefix: constant(properties.prefix)?,
                prologue: constant(properties.prologue)?,
                ..function.clone()
            }),
            (GlobalKind::Variable(_), None, None) if is_open || properties.initializer.is_some() => {
                let initializer = constant(properties.initializer)?;
                if let Some(found) =
                    initializer.map(|value| scope.cx().constant(value).ty).filter(|&ty| ty != old.value_type)
                {
                    let [found, wanted] = [found, old.value_type].map(|ty| scope.type_name(ty));
                    return Err(Error::invalid(format!(
                        "the initializer has type `{found}`, but `{wanted}` is expected"
                    )));
                }
                GlobalKind::Variable(ir::Variable {
                    initializer,
                    is_constant: properties.is_constant,
                    externally_initialized: properties.is_externally_initialized,
                    code_model: properties.code_model.map(CodeModel::inner),
                    attrs: Attribute::intern(scope, &properties.attributes.function)?,
                    sanitizers: properties.sanitizers.iter().map(|sanitizer| sanitizer.inner()).collect(),
                })
            }
            _ => return Err(Error::invalid("a definition cannot become a declaration, or another kind of global")),
        })
    }

    fn comdat(&mut self, name: &str, kind: ComdatKind) -> Result<ir::ComdatId> {
        let comdats = &mut self.inner.comdats;
        if self.comdats.len() != comdats.len() {
            self.comdats = comdats.iter().map(|(id, comdat)| (comdat.name, id)).collect();
        }
        let comdat = ir::Comdat { name: self.inner.cx.symbol(name), kind: kind.inner() };
        let id = *self.comdats.entry(comdat.name).or_insert_with(|| comdats.push(comdat));
        if comdats[id].kind != comdat.kind {
            return Err(Error::invalid(format!("the comdat `{name}` is of another kind")));
        }
        Ok(id)
    }
}

fn in_global(module: &ir::Module, id: ir::GlobalId, fault: &phinery_analysis::Fault) -> Error {
    Error::invalid(format!("{fault}, in `@{}`", module.name(id).escape_ascii()))
}

fn in_body(module: &ir::Module, id: ir::GlobalId, body: &ir::Body, fault: &phinery_analysis::Fault) -> Error {
    let mut insts = fault.places.iter().filter_map(|place| match place {
        phinery_analysis::Place::Inst { inst, .. } => Some(*inst),
        _ => None,
    });
    match insts.next() {
        Some(inst) => {
            Error::invalid(format!("{fault}, at `{}`", phinery_text::write::print_instruction(module, id, body, inst)))
        }
        None => in_global(module, id, fault),
    }
}
