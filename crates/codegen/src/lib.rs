//! Internal to phinery: the code generator for x86-64 Linux.
//!
//! Each function goes by itself, in parallel with the others, through four stages:
//!
//! | Stage | From | To |
//! |---|---|---|
//! | `prepare` | the source's IR | `low` IR, in the order in which it will run |
//! | `select` | low IR | `machine` IR on virtual registers |
//! | `allocate` | that | machine IR on the machine's registers |
//! | `emit` | that | bytes, with the function's frame and exception tables |
//!
//! `debug` reads off the result what debuggers need, and `object` joins the functions and the data.
//! What cannot be compiled is refused by name, never guessed at.

mod allocate;
mod anchor;
mod assembly;
mod debug;
mod emit;
mod low;
mod machine;
mod object;
mod prepare;
mod select;
mod settings;

use std::fmt;
use std::time::{Duration, Instant};

use phinery_ir::{Body, GlobalId, Inst, Linkage, Module};
use rayon::prelude::*;

pub use object::model;
pub use object::{OUTLINE_SIZE, Object, declared_symbol, may_call, outline, with_bitcode};
pub use prepare::operation_names;
pub use settings::is_for;
use settings::{Settings, Unit};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum RelocationModel {
    /// The code may be loaded anywhere.
    #[default]
    Pic,
    /// The code is in the low 2 GB of an executable.
    Static,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    Prepare,
    Select,
    Allocate,
    Emit,
    Object,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Prepare, Self::Select, Self::Allocate, Self::Emit, Self::Object];

    pub const fn name(self) -> &'static str {
        ["prepare", "select", "allocate", "emit", "object"][self as usize]
    }

    pub const fn summary(self) -> &'static str {
        match self {
            Self::Prepare => "Low IR: every value fits a register, and stands where it will run",
            Self::Select => "The machine's instructions, on virtual registers",
            Self::Allocate => "The same on the machine's registers, with spills and moves",
            Self::Emit => "The blocks in their final order, with the frame",
            Self::Object => "Sections, symbols and relocations",
        }
    }
}

/// Turns assembly into the bytes of an ELF object, or says why not.
pub type Assembler<'a> = &'a (dyn Fn(&[u8]) -> Result<Vec<u8>, String> + Sync);

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Without it, the steps that only make the code better are skipped.
    pub optimizes: bool,
    pub relocation_model: RelocationModel,
    /// For the functions that name none.
    pub processor: Option<&'a str>,
    /// Such as `+avx2,-fma`, after each function's own.
    pub features: Option<&'a str>,
    pub function_sections: bool,
    pub data_sections: bool,
    /// With zlib.
    pub compresses_debug_info: bool,
    /// For the thread-locals of a shared library. Code that would need one is refused.
    pub wants_tls_descriptors: bool,
    /// Whether each allocation is proved right.
    pub verifies: bool,
    /// The stages after which each function is printed.
    pub printed: &'a [Stage],
    /// For the assembly that phinery cannot encode itself.
    pub assembler: Option<Assembler<'a>>,
}

/// A function's printed form after a stage.
pub struct Listing {
    pub function: GlobalId,
    pub stage: Stage,
    pub text: String,
}

/// Something that the source has asked to be told about its code.
#[derive(Debug)]
pub struct Remark {
    pub function: GlobalId,
    pub instruction: Option<Inst>,
    pub kind: RemarkKind,
}

#[derive(Debug)]
pub enum RemarkKind {
    /// A call is left to a function that is marked with C's `error` or `warning` attribute.
    ForbiddenCall { callee: GlobalId, text: Box<[u8]>, is_error: bool },
    /// The frame is larger than `-Wframe-larger-than` allows.
    LargeFrame { size: u64, limit: u64 },
}

impl Remark {
    pub fn is_error(&self) -> bool {
        matches!(self.kind, RemarkKind::ForbiddenCall { is_error: true, .. })
    }

    pub fn describe(&self, module: &Module) -> String {
        let name = |id| String::from_utf8_lossy(module.name(id));
        match &self.kind {
            RemarkKind::ForbiddenCall { callee, text, is_error } => {
                let attribute = if *is_error { "error" } else { "warning" };
                let text = String::from_utf8_lossy(text);
                format!("call to '{}' declared with '{attribute}' attribute: {text}", name(*callee))
            }
            RemarkKind::LargeFrame { size, limit } => {
                format!("stack frame size ({size}) exceeds limit ({limit}) in '{}'", name(self.function))
            }
        }
    }
}

pub struct Output {
    pub object: Object,
    pub listings: Vec<Listing>,
    pub remarks: Vec<Remark>,
    /// By stage, on all threads together.
    pub times: [Duration; 5],
}

/// What the code generator lacks, and the global that needs it.
#[derive(Debug)]
pub struct Unsupported {
    pub feature: String,
    pub global: Option<String>,
}

impl Unsupported {
    fn in_global(module: &Module, id: GlobalId, feature: String) -> Self {
        Self { feature, global: Some(module.name(id).escape_ascii().to_string()) }
    }
}

impl From<String> for Unsupported {
    fn from(feature: String) -> Self {
        Self { feature, global: None }
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot compile {}", self.feature)?;
        self.global.iter().try_for_each(|name| write!(f, ", in `@{name}`"))
    }
}

impl std::error::Error for Unsupported {}

struct Compiled {
    code: emit::Code,
    listings: Vec<Listing>,
    remarks: Vec<Remark>,
    times: [Duration; 5],
}

/// Compiles a module that has been verified. The object is the same at any thread count.
pub fn compile(module: &Module, options: &Options<'_>) -> Result<Output, Unsupported> {
    let unit = Unit::new(module, options)?;
    let bodies: Vec<(GlobalId, &Body)> =
        module.bodies().filter(|&(id, _)| module.global(id).linkage != Linkage::AvailableExternally).collect();
    let compile = |&(id, body): &(GlobalId, &Body)| {
        let compiled = module.while_busy("compiling", id, || compile_function(module, id, body, &unit));
        compiled.map_err(|feature| Unsupported::in_global(module, id, feature))
    };
    let results: Vec<Result<Compiled, Unsupported>> = bodies.par_iter().with_max_len(1).map(compile).collect();

    let start = Instant::now();
    let mut codes = Vec::with_capacity(results.len());
    let mut listings = Vec::new();
    let mut remarks = Vec::new();
    let mut times = [Duration::ZERO; 5];
    for result in results {
        let compiled = result?;
        codes.push(compiled.code);
        listings.extend(compiled.listings);
        remarks.extend(compiled.remarks);
        times.iter_mut().zip(compiled.times).for_each(|(total, time)| *total += time);
    }
    let object = object::build(module, &unit, codes)?;
    times[Stage::Object as usize] = start.elapsed();
    Ok(Output { object, listings, remarks, times })
}

/// One function's printed forms.
pub fn listings(
    module: &Module,
    id: GlobalId,
    body: &Body,
    options: &Options<'_>,
) -> Result<Vec<Listing>, Unsupported> {
    Ok(compile_function(module, id, body, &Unit::new(module, options)?)?.listings)
}

fn compile_function(module: &Module, id: GlobalId, body: &Body, unit: &Unit<'_>) -> Result<Compiled, String> {
    let settings = Settings::new(module, id, unit)?;
    let mut listings = Vec::new();
    let mut times = [Duration::ZERO; 5];
    let mut clock = Instant::now();
    let mut finish = |stage: Stage, print: &dyn Fn() -> String| {
        if unit.options.printed.contains(&stage) {
            listings.push(Listing { function: id, stage, text: print() });
        }
        let now = Instant::now();
        times[stage as usize] = now - std::mem::replace(&mut clock, now);
    };

    let prepared = prepare::prepare(module, id, body, &settings)?;
    finish(Stage::Prepare, &|| prepared.print(module));
    let mut function = select::select(prepared, &settings);
    finish(Stage::Select, &|| function.print(module, 0..function.blocks.len() as u32));
    let plan = allocate::allocate(&mut function, &settings)?;
    finish(Stage::Allocate, &|| function.print(module, 0..function.blocks.len() as u32));
    let (code, order) = emit::emit(module, id, &mut function, plan, &settings)?;
    finish(Stage::Emit, &|| function.print(module, order.iter().copied()));

    let as_remark = |call: low::ForbiddenCall| {
        let kind = RemarkKind::ForbiddenCall { callee: call.callee, text: call.text, is_error: call.is_error };
        Remark { function: id, instruction: Some(call.call), kind }
    };
    let mut remarks: Vec<Remark> = function.low.forbidden_calls.into_iter().map(as_remark).collect();
    if let Some(limit) = settings.frame_size_limit().filter(|&limit| code.frame_size > limit) {
        remarks.push(Remark {
            function: id,
            instruction: None,
            kind: RemarkKind::LargeFrame { size: code.frame_size, limit },
        });
    }
    Ok(Compiled { code, listings, remarks, times })
}
