//! Memory in SSA form: the whole of memory is one variable, which each instruction that may write redefines.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use phinery_ir::{Block, Body, Inst, ModRef};

use crate::{Dominators, Program};

/// One version of memory. It is not a value, and cannot be used as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemoryState(u32);
entity_impl!(MemoryState, "m");

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MemoryDef {
    /// Memory as the caller left it.
    Entry,
    Write {
        inst: Inst,
        previous: MemoryState,
    },
    /// Where versions meet. Its inputs are the states at the ends of the predecessors. Every loop has one.
    Phi(Block),
}

pub struct MemorySsa {
    defs: PrimaryMap<MemoryState, MemoryDef>,
    at_start: SecondaryMap<Block, PackedOption<MemoryState>>,
    at_end: SecondaryMap<Block, PackedOption<MemoryState>>,
    before: SecondaryMap<Inst, PackedOption<MemoryState>>,
}

impl MemorySsa {
    pub fn new(program: Program<'_>, body: &Body, dominators: &Dominators) -> Self {
        let mut defs = PrimaryMap::with_capacity(body.value_bound() / 4);
        let entry = defs.push(MemoryDef::Entry);
        let mut memory =
            Self { defs, at_start: SecondaryMap::new(), at_end: SecondaryMap::new(), before: SecondaryMap::new() };
        memory.at_start.resize(body.block_bound());
        memory.at_end.resize(body.block_bound());
        memory.before.resize(body.value_bound());
        for &block in dominators.rpo(body) {
            let reachable = body.preds(block).iter().filter(|edge| dominators.is_reachable(body, edge.from));
            let mut inputs = reachable.map(|edge| memory.at_end(edge.from));
            let mut state = match inputs.next() {
                None => entry,
                Some(Some(first)) if inputs.all(|input| input == Some(first)) => first,
                Some(_) => memory.defs.push(MemoryDef::Phi(block)),
            };
            memory.at_start[block] = state.into();
            for &inst in body.insts(block) {
                let access = program.mod_ref(body, inst);
                if !access.is_empty() {
                    memory.before[inst] = state.into();
                }
                if access.contains(ModRef::WRITE) {
                    state = memory.defs.push(MemoryDef::Write { inst, previous: state });
                }
            }
            memory.at_end[block] = state.into();
        }
        memory
    }

    #[inline]
    pub fn def(&self, state: MemoryState) -> MemoryDef {
        self.defs[state]
    }

    pub fn states(&self) -> impl ExactSizeIterator<Item = MemoryState> {
        self.defs.keys()
    }

    /// `None` if the block is unreachable.
    pub fn at_start(&self, block: Block) -> Option<MemoryState> {
        self.at_start[block].expand()
    }

    #[inline]
    pub fn at_end(&self, block: Block) -> Option<MemoryState> {
        self.at_end[block].expand()
    }

    /// The version that a reachable instruction which touches memory sees.
    #[inline]
    pub fn before(&self, inst: Inst) -> Option<MemoryState> {
        self.before[inst].expand()
    }
}
