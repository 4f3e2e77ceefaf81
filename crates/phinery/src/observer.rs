//! Watching phinery's passes at work.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use phinery_ir as ir;

use crate::owner::{Locals, Owner, Scope};
use crate::{Function, Result};

/// Sees each run of a pass, as the options of `phinery opt` that print, bisect and check do.
pub trait Observer: Sync {
    /// May the pass run?
    fn allows(&self, _step: Step<'_>) -> bool {
        true
    }

    /// The pass has run. An error stops the pipeline.
    fn after(&self, _step: Step<'_>) -> Result<()> {
        Ok(())
    }
}

/// One run of one pass, on a function or on the module.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pass: &'a str,
    scope: Scope<'a>,
    function: Option<ir::GlobalId>,
    bodies: Option<[&'a ir::Body; 2]>,
}

impl<'a> Step<'a> {
    /// The pass's name.
    pub fn pass(self) -> &'a str {
        self.pass
    }

    /// The function's name, unless the pass is for the whole module.
    pub fn function_name(self) -> Option<Cow<'a, str>> {
        self.function.map(|id| String::from_utf8_lossy(self.scope.module.name(id)))
    }

    /// The function before and after a pass that has run on it.
    pub fn versions(self) -> Option<[Function<'a>; 2]> {
        let id = self.function?;
        Some(self.bodies?.map(|body| Function {
            scope: self.scope,
            id,
            body,
            locals: Locals::of(body, Owner::fresh()),
        }))
    }

    /// The module's text as it now is, for a pass that is for the whole module.
    pub fn module_text(self) -> Option<String> {
        self.function.is_none().then(|| String::from_utf8_lossy(&phinery_text::print(self.scope.module)).into_owned())
    }
}

/// Passes on what the optimizer tells.
pub(crate) struct Relay<'a> {
    observer: &'a dyn Observer,
    owner: Owner,
    has_objected: AtomicBool,
}

impl<'a> Relay<'a> {
    pub fn new(observer: &'a dyn Observer, owner: Owner) -> Self {
        Self { observer, owner, has_objected: AtomicBool::new(false) }
    }

    pub fn has_objected(&self) -> bool {
        self.has_objected.load(Ordering::Relaxed)
    }

    fn step<'s>(&self, pass: &'s str, module: &'s ir::Module, function: Option<ir::GlobalId>) -> Step<'s> {
        Step { pass, scope: Scope { module, owner: self.owner }, function, bodies: None }
    }

    fn after(&self, step: Step<'_>) -> Result<(), String> {
        self.observer.after(step).map_err(|error| {
            self.has_objected.store(true, Ordering::Relaxed);
            error.to_string()
        })
    }
}

impl phinery_opt::Observer for Relay<'_> {
    fn allows(&self, pass: &str, module: &ir::Module, function: Option<ir::GlobalId>) -> bool {
        self.observer.allows(self.step(pass, module, function))
    }

    fn after_function(
        &self,
        pass: &str,
        module: &ir::Module,
        id: ir::GlobalId,
        before: &ir::Body,
        after: &ir::Body,
    ) -> Result<(), String> {
        self.after(Step { bodies: Some([before, after]), ..self.step(pass, module, Some(id)) })
    }

    fn after_module(&self, pass: &str, module: &ir::Module) -> Result<(), String> {
        self.after(self.step(pass, module, None))
    }
}
