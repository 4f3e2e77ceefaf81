//! The table in which a personality routine looks up what to do when a call unwinds, in the format of GCC's
//! `.gcc_except_table`: the call sites, the actions, the types, and the filters.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use phinery_ir::GlobalId;
use rustc_hash::FxHashMap;

use crate::low::{Block, Handler, Handlers};

pub struct CallSite {
    pub bytes: Range<u32>,
    /// Where its landing pad is, and the block whose clauses that has.
    pub pad: Option<(u32, Block)>,
}

pub struct ExceptionTable {
    pub bytes: Vec<u8>,
    /// The fields that hold the distance to a pointer to a type.
    pub types: Vec<(u32, GlobalId)>,
}

fn unsigned(out: &mut Vec<u8>, number: impl Into<u64>) {
    out.extend_from_slice(Leb128::unsigned(number.into()).bytes());
}

struct Actions<'a> {
    bytes: Vec<u8>,
    /// Where each filter starts among their bytes, by where it starts among their numbers.
    filter_offsets: &'a [usize],
    known: FxHashMap<(&'a [i32], bool), u32>,
}

impl<'a> Actions<'a> {
    /// One more than the offset of the handler's chain of actions. Zero means a cleanup alone.
    fn of(&mut self, handler: &'a Handler) -> u32 {
        if handler.actions.is_empty() {
            return 0;
        }
        *self.known.entry((&handler.actions, handler.is_cleanup)).or_insert_with(|| {
            let start = self.bytes.len() as u32;
            let count = handler.actions.len() + usize::from(handler.is_cleanup);
            for (index, action) in handler.actions.iter().copied().chain([0]).take(count).enumerate() {
                let number =
                    if action < 0 { -1 - self.filter_offsets[(-1 - action) as usize] as i64 } else { action.into() };
                self.bytes.extend_from_slice(Leb128::signed(number).bytes());
                // The distance from this byte to the next action.
                self.bytes.push(u8::from(index + 1 < count));
            }
            start + 1
        })
    }
}

impl ExceptionTable {
    pub fn new(handlers: &Handlers, calls: impl Iterator<Item = CallSite>) -> Self {
        let mut filters = Vec::new();
        let mut filter_offsets = Vec::new();
        for &number in &handlers.filters {
            filter_offsets.push(filters.len());
            unsigned(&mut filters, number);
        }
        // A call that is in no entry ends the program if it unwinds, so those without a pad are listed too.
        let mut calls: Vec<CallSite> = calls.collect();
        calls.dedup_by(|next, run| (next.pad == run.pad).then(|| run.bytes.end = next.bytes.end).is_some());
        let mut actions = Actions { bytes: Vec::new(), filter_offsets: &filter_offsets, known: FxHashMap::default() };
        let mut sites = Vec::new();
        for call in calls {
            let (pad, action) = call.pad.map_or((0, 0), |(offset, block)| (offset, actions.of(&handlers.pads[&block])));
            [call.bytes.start, call.bytes.end - call.bytes.start, pad, action]
                .into_iter()
                .for_each(|field| unsigned(&mut sites, field));
        }

        let mut rest = vec![DW_EH_PE_uleb128.0];
        unsigned(&mut rest, sites.len() as u64);
        rest.extend(sites.into_iter().chain(actions.bytes));
        // Landing pads count from the function's start.
        let mut bytes = vec![DW_EH_PE_omit.0];
        if handlers.types.is_empty() && filters.is_empty() {
            bytes.push(DW_EH_PE_omit.0);
        } else {
            bytes.push(DW_EH_PE_indirect.0 | DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
            unsigned(&mut bytes, (rest.len() + 4 * handlers.types.len()) as u64);
        }
        bytes.extend(rest);
        // Types count backwards from where the filters start.
        let mut types = Vec::new();
        for info in handlers.types.iter().rev() {
            types.extend(info.map(|id| (bytes.len() as u32, id)));
            bytes.extend_from_slice(&[0; 4]);
        }
        bytes.extend(filters);
        Self { bytes, types }
    }
}
