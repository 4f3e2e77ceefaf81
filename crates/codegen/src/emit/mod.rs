//! The fourth stage: gives the function its frame, lays out its blocks, and encodes them.

mod assemble;
mod buffer;
mod calls;
mod empty_blocks;
mod exceptions;
mod frame;
mod high_halves;
mod layout;
mod prologue;
mod tails;
mod wrap;

use gimli::write::CallFrameInstruction;
use phinery_ir::{self as ir, GlobalId, Module};

pub use exceptions::ExceptionTable;
pub use frame::{Frame, written_by};

use crate::anchor::Symbol;
use crate::machine::{FramePlan, Function};
use crate::object::{Object, RelocationKind};
use crate::settings::Settings;

/// A field of the code that depends on where a symbol ends up.
#[derive(Clone, Copy)]
pub struct Reference {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Symbol,
    pub addend: i64,
}

/// A statement of assembly. Its own code is among the function's bytes.
pub struct Inclusion {
    pub offset: u32,
    pub object: Object,
    /// Where its labels are in the function.
    pub labels: Vec<u32>,
}

/// A compiled function. All offsets are from its start.
pub struct Code {
    pub id: GlobalId,
    pub bytes: Vec<u8>,
    pub align: u64,
    pub frame_size: u64,
    pub references: Vec<Reference>,
    /// How to find the caller's frame, from each offset on.
    pub frame_rules: Vec<(u32, CallFrameInstruction)>,
    pub exception_table: Option<ExceptionTable>,
    pub jump_tables: Vec<Vec<u32>>,
    pub labels: Vec<(ir::Symbol, u32)>,
    pub pool: Vec<Box<[u8]>>,
    pub inclusions: Vec<Inclusion>,
    pub description: Option<crate::debug::Description>,
}

/// The code, and the order of its blocks.
pub fn emit(
    module: &Module,
    id: GlobalId,
    function: &mut Function,
    plan: FramePlan,
    settings: &Settings<'_>,
) -> Result<(Code, Vec<u32>), String> {
    let frame = Frame::new(function, plan, settings)?;
    high_halves::clear_high_halves(function, settings);
    empty_blocks::skip_empty_blocks(function);
    wrap::place_frame(function, &frame, settings);
    tails::merge_tails(function, settings);
    let order = layout::lay_out(function, settings);
    let code = assemble::assemble(module, id, function, &frame, &order, settings)?;
    Ok((code, order))
}
