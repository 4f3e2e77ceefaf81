//! Internal to phinery: the four SSA forms and the block notation.
//!
//! The forms are four ways to let a value depend on a branch. The IR's own way is [`Form::Params`]: a phi has an input for
//! each edge, which is just what a block parameter has. Every conversion goes through it.

mod coalesce;
mod latest;
mod memory;
mod mutable;
mod names;
mod notation;
mod variables;

use phinery_ir::{Block, Body, Edge, GlobalId, Inst, Module, Opcode, Value};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use names::{name_after_variables, source_name};
pub use notation::{BARE_FUNCTION, load, load_as_ssa, write};
pub use variables::promote_registers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub const ALL: [Self; 4] = [Self::Memory, Self::Mutable, Self::Params, Self::Phi];
}

/// A function that the memory form cannot express.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inexpressible {
    pub function: String,
}

impl Inexpressible {
    fn new(module: &Module, function: GlobalId) -> Self {
        Self { function: module.name(function).escape_ascii().to_string() }
    }
}

impl std::fmt::Display for Inexpressible {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "`@{}` has no memory form: a value would have to be stored in the block of a `catchswitch`, or cannot be on the stack",
            self.function
        )
    }
}

impl std::error::Error for Inexpressible {}

/// Turns mutable registers, copies and phis without labels into what LLVM and the optimizer know. Stack slots stay.
pub fn to_ssa(module: &mut Module) {
    let uses_notation = |body: &Body| body.all_insts().any(|inst| body.op(inst).is_notation());
    edit_bodies(module, uses_notation, |_, body| body_to_ssa(body));
}

/// The same for one body.
pub fn body_to_ssa(body: &mut Body) {
    latest::lower(body);
    variables::promote_registers(body);
}

/// Converts every function to `form`, from any form or mix of forms. After an error, the module is valid and means the
/// same, in a mix of forms.
pub fn convert(module: &mut Module, form: Form) -> Result<(), Inexpressible> {
    let succeeded = edit_bodies(module, |_| true, |module, body| convert_body(module, body, form));
    succeeded
        .into_iter()
        .find(|&(_, succeeded)| !succeeded)
        .map_or(Ok(()), |(id, _)| Err(Inexpressible::new(module, id)))
}

/// The module's text in `form`, without changing the module.
pub fn print_in_form(module: &Module, form: Form) -> Result<Vec<u8>, Inexpressible> {
    let converted = |&id: &GlobalId| {
        let mut body = module.body(id)?.clone();
        Some(convert_body(module, &mut body, form).then_some((id, body)).ok_or_else(|| Inexpressible::new(module, id)))
    };
    let bodies: Vec<_> = module.globals().par_iter().filter_map(converted).collect();
    let bodies = bodies.into_iter().collect::<Result<FxHashMap<_, _>, _>>()?;
    let mut text = Vec::new();
    notation::write_bodies(module, &|id| bodies.get(&id), &mut text).expect("a vector takes any write");
    Ok(text)
}

/// One function's text in `form`, if that can express it. Its body may be out of the module.
pub fn print_function_in_form(module: &Module, id: GlobalId, body: &Body, form: Form) -> Option<Vec<u8>> {
    let mut body = body.clone();
    convert_body(module, &mut body, form)
        .then(|| phinery_text::write::print_function_as(module, id, &body, &notation::function))
}

/// Returns whether `form` can express the body.
fn convert_body(module: &Module, body: &mut Body, form: Form) -> bool {
    memory::slots_to_registers(body);
    body_to_ssa(body);
    match form {
        Form::Params => {}
        Form::Phi => latest::introduce(body),
        Form::Mutable | Form::Memory => mutable::introduce(module, body),
    }
    form != Form::Memory || memory::registers_to_slots(module, body)
}

fn edit_bodies<T: Send>(
    module: &mut Module,
    is_wanted: impl Fn(&Body) -> bool,
    edit: impl Fn(&Module, &mut Body) -> T + Sync,
) -> Vec<(GlobalId, T)> {
    let wanted: Vec<GlobalId> = module.bodies().filter(|(_, body)| is_wanted(body)).map(|(id, _)| id).collect();
    let mut bodies: Vec<_> = wanted.into_iter().filter_map(|id| Some((id, module.lend_body(id)?))).collect();
    let results = bodies.par_iter_mut().map(|(id, body)| (*id, edit(module, body))).collect();
    bodies.into_iter().for_each(|(id, body)| module.set_body(id, body));
    results
}

/// The operands of `inst`, and then the values in the debug records before it.
fn uses(body: &Body, inst: Inst) -> impl Iterator<Item = Value> {
    body.operands(inst).iter().copied().chain(body.records(inst).flat_map(|record| record.values()))
}

/// The value that `value` wraps as metadata, or else `value` itself.
fn unwrapped(body: &Body, value: Value) -> Value {
    if body.op(value) == Opcode::LocalMetadata { body[value].first() } else { value }
}

/// Puts what `replace` gives in the place of each value in the debug records before `inst`.
fn map_recorded_values(body: &mut Body, inst: Inst, mut replace: impl FnMut(&mut Body, Value) -> Value) {
    body.edit_records(inst, |body, record| {
        record.values_mut().for_each(|value| *value = replace(body, *value));
        true
    });
}

/// Rebuilds each block from what `expand` places for each of its instructions.
fn rebuild_blocks(body: &mut Body, mut expand: impl FnMut(&mut Body, Block, Inst)) {
    let mut insts = Vec::new();
    for block in body.blocks().to_vec() {
        body.take_insts(block, &mut insts);
        insts.iter().for_each(|&inst| expand(body, block, inst));
    }
}

/// A block on `edge`, which only that edge leads to, so that something can follow the terminator that it leaves.
fn landing_block(body: &mut Body, edge: Edge) -> Block {
    let target = body.target(edge);
    if body.only_pred(target).is_some() && body.phis(target).next().is_none() { target } else { body.split_edge(edge) }
}
