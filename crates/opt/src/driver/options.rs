//! What the caller of a run may ask for, and how it may watch.

use phinery_ir::{Body, GlobalId, Module};

use crate::unit::Remark;

/// Watches a run. With one present, the functions of a stage are taken one at a time, in a fixed order.
pub trait Observer: Sync {
    /// May this pass run, on this function or on the module?
    fn allows(&self, _pass: &str, _module: &Module, _function: Option<GlobalId>) -> bool {
        true
    }

    /// A function pass has run. The module's own bodies are out of it meanwhile. An error stops the run.
    fn after_function(
        &self,
        _pass: &str,
        _module: &Module,
        _function: GlobalId,
        _before: &Body,
        _after: &Body,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Why a function pass left things undone in `before`, which is the body that it was given.
    fn hear_remarks(&self, _pass: &str, _module: &Module, _function: GlobalId, _before: &Body, _remarks: &[Remark]) {}

    fn after_module(&self, _pass: &str, _module: &Module) -> Result<(), String> {
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub verify_each: bool,
    pub time_passes: bool,
    /// A constrained operation that is not `strict` may hand a signalling NaN back unchanged, as a plain one may.
    pub ignores_signalling_nans: bool,
    /// A loop is vectorized only if its hints ask for that.
    pub vectorizes_only_on_request: bool,
    /// `pack-lanes` does not run.
    pub packs_no_lanes: bool,
    pub observer: Option<&'a dyn Observer>,
}
