//! The first stage: from the source's function to low IR whose nodes stand in the order in which they will run.

mod addresses;
mod bytes;
mod dead;
mod extensions;
mod flow;
mod lower;
mod schedule;
mod slots;

use phinery_ir::{Body, GlobalId, Module};

pub use flow::Flow;
pub use lower::{callee_saved, is_maths_function, operation_names};
pub use schedule::Schedule;

use crate::low;
use crate::settings::Settings;

pub struct Prepared {
    pub function: low::Function,
    pub flow: Flow,
    pub schedule: Schedule,
}

pub fn prepare(module: &Module, id: GlobalId, body: &Body, settings: &Settings<'_>) -> Result<Prepared, String> {
    let mut low = lower::lower(module, id, body, settings)?;
    let flow = Flow::new(&low);
    extensions::drop_redundant_extensions(&mut low, &flow);
    addresses::form_addresses(&mut low, &flow, settings.unit);
    if settings.optimizes {
        bytes::join_accesses(&mut low, &flow.order, !settings.avoids_vectors);
    }
    let mut function = low.function;
    let schedule = schedule::schedule(&mut function, &flow, settings.optimizes);
    Ok(Prepared { function, flow, schedule })
}

impl Prepared {
    pub fn print(&self, module: &Module) -> String {
        self.function.print(module, &self.flow.order, |block| format!(" ; frequency {:.3}", self.flow.frequency(block)))
    }
}
