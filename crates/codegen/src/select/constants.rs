//! Puts constants in registers: before the loop if they are used often in it, and else just before their use.
//!
//! Either way the allocator knows how to make them again, so one that finds no register costs nothing extra.

use phinery_x86::{Reg, Size};
use rustc_hash::FxHashMap;

use super::Selector;
use crate::low::{self, Block, Op, Ty, Value};
use crate::machine::{Kind, Virtual};

/// A constant leaves a loop only from a block that runs in at least this share of its iterations.
const MIN_SHARE: f32 = 0.2;
/// And only for a block that runs at most this share as often.
const MAX_SHARE_OUTSIDE: f32 = 0.5;

pub struct Constants {
    /// By leaf, its register and the stretch of code for which that is good.
    local: Vec<(Reg, u32)>,
    stretch: u32,
    hoisted: FxHashMap<(Value, Block), Reg>,
    /// By block, the registers that it must define for loops after it.
    owed: Vec<Vec<Reg>>,
    is_defined: Vec<bool>,
}

impl Constants {
    pub fn new(low: &low::Function) -> Self {
        Self {
            local: vec![(Reg::NONE, 0); low.nodes.len()],
            stretch: 1,
            hoisted: FxHashMap::default(),
            owed: vec![Vec::new(); low.blocks.len()],
            is_defined: Vec::new(),
        }
    }

    /// Earlier code shares no register with what has been selected so far.
    pub fn forget(&mut self) {
        self.stretch += 1;
    }

    /// Every use has a definition before it, of which only the first is kept. They are shown here in order.
    pub fn is_first_definition(&mut self, register: Reg) -> bool {
        let index = register.as_virtual().expect("a virtual register") as usize;
        if index >= self.is_defined.len() {
            self.is_defined.resize(2 * index + 16, false);
        }
        !std::mem::replace(&mut self.is_defined[index], true)
    }
}

impl Selector<'_> {
    fn new_constant(&mut self, leaf: Value) -> Reg {
        self.virtuals.push(Virtual { ty: self.low[leaf].ty, constant: leaf, value: Value::NONE });
        Reg::from_virtual(self.virtuals.len() as u32 - 1)
    }

    /// The block in which to define the current block's constants, if that is outside its loop.
    pub fn block_for_constants(&self) -> Option<Block> {
        let flow = self.flow;
        let mut at = self.block;
        while let Some(id) = flow.forest.innermost(at).filter(|_| self.settings.optimizes) {
            let before = flow.before_loop(id);
            if flow.frequency(at) < MIN_SHARE * flow.frequency(flow.forest.header(id))
                || flow.frequency(before) > MAX_SHARE_OUTSIDE * flow.frequency(at)
            {
                break;
            }
            at = before;
        }
        (at != self.block).then_some(at)
    }

    pub fn constant_register(&mut self, leaf: Value) -> Reg {
        if let Some(block) = self.block_for_constants() {
            if let Some(&known) = self.constants.hoisted.get(&(leaf, block)) {
                return known;
            }
            let register = self.new_constant(leaf);
            self.constants.hoisted.insert((leaf, block), register);
            self.constants.owed[block.index()].push(register);
            return register;
        }
        let stretch = self.constants.stretch;
        if self.constants.local[leaf.index()].1 != stretch {
            self.constants.local[leaf.index()] = (self.new_constant(leaf), stretch);
        }
        let register = self.constants.local[leaf.index()].0;
        self.push_kind(Kind::Define(register));
        register
    }

    /// Asks for a value that the instruction overwrites. Making a constant afresh costs no more than copying it.
    pub fn expendable(&mut self, value: Value) -> Reg {
        if !self.low[value].is_leaf() {
            return self.destination(value);
        }
        let register = self.new_constant(value);
        self.push_kind(Kind::Define(register));
        register
    }

    pub fn define_hoisted_constants(&mut self) {
        for register in std::mem::take(&mut self.constants.owed[self.block.index()]) {
            self.push_kind(Kind::Define(register));
        }
    }

    /// A constant as the immediate of an instruction of this size.
    #[inline]
    pub fn immediate(&self, value: Value, size: Size) -> Option<i64> {
        let node = &self.low[value];
        let extended = low::signed(node.imm as u64, size.bits().min(64));
        (node.op == Op::Const && matches!(node.ty, Ty::I32 | Ty::I64) && i32::try_from(extended).is_ok())
            .then_some(extended)
    }
}
