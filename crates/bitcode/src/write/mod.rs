//! Writes a module.
//!
//! A survey of the bodies finds what they share, and a plan numbers all of that by first use. So the bytes do not depend on
//! the order in which things were interned, and each function's block can be encoded on its own. Blocks start and end on a
//! word, so those that different threads made need only be put one after another.

mod attributes;
mod constants;
mod debug_nodes;
mod formats;
mod function;
mod globals;
mod instructions;
mod metadata;
mod numbering;
mod plan;
mod survey;
mod types;

use std::io::{self, Write};

use phinery_ir::{Body, GlobalId, Module};
use rayon::prelude::*;

use function::FunctionWriter;
use plan::Plan;

use crate::codes::{self, identification};
use crate::stream::Writer;

const USUAL_BYTES_PER_VALUE: usize = 7;

type Definition<'m> = (GlobalId, &'m Body);

/// The module's bitcode.
pub fn encode(module: &Module) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_to(module, &mut bytes).expect("a vector takes any write");
    bytes
}

/// Writes the module's bitcode, in pieces large enough to need no buffering.
pub fn write_to(module: &Module, out: &mut dyn Write) -> io::Result<()> {
    let definitions: Vec<Definition> = module.bodies().collect();
    let shares = shares(&definitions);
    let plan = Plan::new(module, &shares);
    let encode_share = |share: &&[Definition]| {
        let mut writer = FunctionWriter::new(&plan);
        writer.out.reserve(USUAL_BYTES_PER_VALUE * share.iter().map(|(_, body)| body.value_bound()).sum::<usize>());
        share.iter().for_each(|&(id, body)| module.while_busy("writing", id, || writer.function(id, body)));
        writer.out.finish()
    };
    let (mut pieces, metadata): (Vec<_>, _) =
        rayon::join(|| shares.par_iter().map(encode_share).collect(), || plan.encode_metadata());
    pieces.insert(0, metadata);

    let mut frame = Writer::default();
    let mut strings = Vec::new();
    frame.fixed(u32::from_le_bytes(codes::MAGIC).into(), 32);
    frame.block(&formats::IDENTIFICATION, |out| {
        out.text(identification::PRODUCER, &[], concat!("phinery", env!("CARGO_PKG_VERSION")).as_bytes());
        out.record(identification::EPOCH, &[codes::EPOCH]);
    });
    let gap = frame.block_around(&formats::MODULE, &pieces, |out| {
        out.record(codes::module::VERSION, &[codes::MODULE_VERSION]);
        out.share(&formats::SHARED);
        plan.write_types(out);
        plan.write_attributes(out);
        plan.write_globals(out, &mut strings);
        plan.write_constants(out);
        plan.write_names(out);
    });
    frame.block(&formats::STRING_TABLE, |out| out.text(codes::ENTRY, &[], &strings));
    let frame = frame.finish();
    out.write_all(&frame[..gap])?;
    pieces.iter().try_for_each(|piece| out.write_all(piece))?;
    out.write_all(&frame[gap..])
}

/// Cuts the functions into runs of about equal size, a few for each thread.
fn shares<'d, 'm>(definitions: &'d [Definition<'m>]) -> Vec<&'d [Definition<'m>]> {
    let threads = rayon::current_num_threads();
    let total: usize = definitions.iter().map(|(_, body)| body.value_bound()).sum();
    let share = total / if threads == 1 { 1 } else { 4 * threads };
    let mut size = 0;
    let ends_share = |(_, body): &Definition| {
        size = if size > share { 0 } else { size } + body.value_bound();
        size > share
    };
    definitions.split_inclusive(ends_share).collect()
}
