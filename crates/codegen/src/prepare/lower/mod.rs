//! Translates a function into low IR, and so legalizes its types, its intrinsics, its calls and its switches.
//!
//! Each value of the source becomes one value of low IR, which is a tuple if it needs several registers:
//!
//! | Type | In low IR |
//! |---|---|
//! | An integer of up to 64 bits, or a pointer | A register, with anything above its width |
//! | A wider integer | A tuple of words, the lowest first |
//! | `float`, `double`, `fp128`, `x86_fp80` | A vector register |
//! | `half`, `bfloat` | Their bits, as an integer |
//! | A vector | Vector registers (see `vector`), or a tuple of its lanes if the machine has no such lanes |
//! | A struct or an array | A tuple of its members |

mod abi;
mod assembly;
mod atomics;
mod bits;
mod calls;
mod classes;
mod comparisons;
mod constants;
mod constraints;
mod control;
mod convert;
mod divide;
mod entry;
mod environment;
mod float;
mod format;
mod frame;
mod globals;
mod integer;
mod intrinsics;
mod library;
mod memory;
mod numeric;
mod operation;
mod patterns;
mod switch;
mod transfer;
mod types;
mod undefined;
mod unwind;
mod variadic;
mod vector;
mod wide;
mod x86;

use phinery_analysis::graph::{Order, Tree};
use phinery_ir::{self as ir, Body, Context, EntityRef, GlobalId, Inst, Module, Opcode, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use abi::callee_saved;
pub use library::is_maths_function;
pub use patterns::operation_names;
use patterns::{Kind, Operation};

use super::slots::StackSlots;
use crate::low::{self, Block, Builder, Place, Value};
use crate::settings::Settings;

/// A value with its type in the source.
#[derive(Clone, Copy)]
struct Typed {
    ty: Type,
    value: Value,
}

impl Typed {
    fn new(ty: Type, value: Value) -> Self {
        Self { ty, value }
    }
}

type Values = SmallVec<[Value; 4]>;

/// What the code generator lacks, in words that complete "cannot compile".
type Lowered<T> = Result<T, String>;

struct Lowering<'a> {
    module: &'a Module,
    cx: &'a Context,
    id: GlobalId,
    body: &'a Body,
    settings: &'a Settings<'a>,
    low: Builder,
    dominators: Tree<ir::Block>,
    slots: StackSlots,
    /// By the source's values; `NONE` until they are needed or reached.
    values: Vec<Value>,
    use_counts: Vec<u32>,
    /// By the source's blocks, where each starts.
    blocks: Vec<Option<Block>>,
    /// The block and the position of the instruction that is being lowered.
    block: ir::Block,
    position: usize,
    /// A tail call has ended the block early.
    has_left: bool,
    entry: entry::Entry,
    /// How many `indirectbr`s the function has, once one has asked.
    indirect_jumps: Option<usize>,
    /// The landing pad of the `invoke` that is being lowered.
    unwinds_to: Option<control::Destination>,
    /// The results of `callbr` wait in the frame, since they arrive along several edges.
    results_in_frame: FxHashMap<ir::Value, Place>,
    /// A constant that cannot be compiled. It is reported once its instruction is done.
    refusal: Option<String>,
}

pub fn lower(module: &Module, id: GlobalId, body: &Body, settings: &Settings<'_>) -> Lowered<Builder> {
    let order = Order::new(body, body.entry());
    let dominators = Tree::along(body, &order);
    let mut low = Builder::new(settings.features, body.inst_count());
    let slots = StackSlots::new(module, body, dominators.rpo(), settings, &mut low.frame)?;
    let mut use_counts = Vec::new();
    body.count_uses(&mut use_counts);
    let mut lowering = Lowering {
        module,
        cx: &module.cx,
        id,
        body,
        settings,
        low,
        dominators,
        slots,
        values: vec![Value::NONE; body.value_bound()],
        use_counts,
        blocks: vec![None; body.block_bound()],
        block: body.entry(),
        position: 0,
        has_left: false,
        entry: entry::Entry::default(),
        indirect_jumps: None,
        unwinds_to: None,
        results_in_frame: FxHashMap::default(),
        refusal: None,
    };
    lowering.enter()?;
    lowering.lower_block(body.entry())?;
    // A block gets its start from the first edge into it. Where that edge has been dropped, as that of an `invoke` that
    // cannot unwind is, a later one may still come, and so the block waits for another round.
    let mut waiting: Vec<ir::Block> = order.postorder.iter().rev().skip(1).copied().collect();
    loop {
        let mut unreached = Vec::new();
        for &block in &waiting {
            match lowering.blocks[block.index()] {
                Some(start) => {
                    lowering.low.block = start;
                    lowering.lower_block(block)?;
                }
                None => unreached.push(block),
            }
        }
        if unreached.len() == waiting.len() {
            lowering.low.sources = lowering.values;
            return Ok(lowering.low);
        }
        waiting = unreached;
    }
}

impl Lowering<'_> {
    fn lower_block(&mut self, block: ir::Block) -> Lowered<()> {
        self.block = block;
        self.has_left = false;
        let start = self.low.block;
        self.low[start].start =
            self.body.insts(block).iter().copied().find(|&inst| self.body.op(inst) != Opcode::Phi).into();
        for (position, &inst) in self.body.insts(block).iter().enumerate() {
            self.position = position;
            self.low.origin = inst.into();
            let ty = self.body.ty(inst);
            if !ty.is_int() && ty != Type::PTR && !ty.is_void() {
                self.check_type(ty)?;
            }
            let value = self.instruction(inst)?;
            if value != Value::NONE {
                self.values[inst.index()] = value;
            }
            self.check_refusal()?;
            if self.has_left {
                break;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        Ok(match row.op {
            Opcode::Phi => Value::NONE,
            Opcode::Gep if row.ty.is_pointer() => self.element_address(inst),
            Opcode::Load => self.load_instruction(inst)?,
            Opcode::Store => self.store_instruction(inst)?,
            Opcode::Call => self.call_instruction(inst)?,
            Opcode::Alloca => self.allocate(inst)?,
            Opcode::CmpXchg => self.compare_exchange(inst)?,
            Opcode::AtomicRmw => self.read_modify_write(inst)?,
            Opcode::Fence => self.fence(row.access()),
            Opcode::VaArg => self.next_argument(inst)?,
            Opcode::LandingPad => self.landing_pad(inst)?,
            op if op.is_pure() => self.pure_instruction(inst)?,
            op if op.is_terminator() => self.terminator(inst)?,
            op => return Err(format!("`{}`", op.name())),
        })
    }

    /// Fails if a constant has been refused. Its stand-in need not have the shape of its type, and so must go no further.
    #[inline]
    fn check_refusal(&mut self) -> Lowered<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    #[inline]
    fn value(&mut self, value: ir::Value) -> Value {
        match self.values[value.index()] {
            Value::NONE => self.first_value(value),
            known => known,
        }
    }

    #[inline]
    fn typed(&mut self, value: ir::Value) -> Typed {
        Typed::new(self.body.ty(value), self.value(value))
    }

    fn all_typed(&mut self, values: &[ir::Value]) -> SmallVec<[Typed; 4]> {
        values.iter().map(|&value| self.typed(value)).collect()
    }

    /// The instruction behind a value, if it has this opcode.
    fn defined_by(&self, value: ir::Value, op: Opcode) -> Option<&ir::Row> {
        Some(&self.body[value]).filter(|row| row.op == op)
    }

    fn has_one_use(&self, value: impl Into<ir::Value>) -> bool {
        self.use_counts[value.into().index()] == 1
    }

    /// Runs `body` until the condition that it returns fails, with values that start as `initial`. Gives the last ones.
    fn repeat(
        &mut self,
        initial: &[(low::Ty, Value)],
        body: impl FnOnce(&mut Self, &[Value]) -> (Values, Value),
    ) -> Values {
        let before = self.low.block;
        let [header, after] = [(); 2].map(|()| self.low.add_inner_block());
        let params: Values = initial.iter().map(|&(ty, _)| self.low.param(header, ty)).collect();
        self.low.jump(header, &initial.iter().map(|&(_, value)| value).collect::<Values>());
        self.low.block = header;
        let (next, goes_on) = body(self, &params);
        self.low.branch(goes_on, 0.5, [(header, &next), (after, &[])]);
        self.low.continue_in(after, before);
        next
    }

    /// The values of `body` if a condition holds, which it does with this probability, and else those given.
    fn when(
        &mut self,
        condition: Value,
        probability: f32,
        otherwise: &[(low::Ty, Value)],
        body: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let before = self.low.block;
        let [inside, after] = [(); 2].map(|()| self.low.add_inner_block());
        let skipped: Values = otherwise.iter().map(|&(_, value)| value).collect();
        self.low.branch(condition, probability, [(inside, &[]), (after, &skipped)]);
        self.low.block = inside;
        let results = body(self);
        self.low.jump(after, &results);
        self.low.continue_in(after, before);
        otherwise.iter().map(|&(ty, _)| self.low.param(after, ty)).collect()
    }
}
