//! Looking at a function.

use std::borrow::Cow;
use std::fmt;

use phinery_ir as ir;

use crate::{Block, Edge, Global, Inst, Opcode, Predicate, Type, Value};

/// A view of a function that has a body. Its [`Display`](fmt::Display) is LLVM's text.
///
/// A phi can be seen in two ways at once, with no conversion: as an instruction with [`incoming`](Self::incoming) values, or
/// as one of a block's [`params`](Self::params), to which each edge passes [`edge_args`](Self::edge_args).
#[derive(Clone, Copy)]
pub struct Function<'m> {
    pub(crate) module: &'m ir::Module,
    pub(crate) id: ir::GlobalId,
    pub(crate) body: &'m ir::Body,
}

impl<'m> Function<'m> {
    /// The function as a global of its module.
    pub fn global(self) -> Global {
        Global(self.id)
    }

    /// Its name, without the `@`.
    pub fn name(self) -> Cow<'m, str> {
        String::from_utf8_lossy(self.module.name(self.id))
    }

    /// The type that it returns.
    pub fn result_type(self) -> Type {
        Type(self.module.cx.signature(self.module.global(self.id).value_type).result)
    }

    /// Its arguments.
    pub fn arguments(self) -> impl ExactSizeIterator<Item = Value> {
        self.body.args().map(Value)
    }

    /// The block where it starts.
    pub fn entry(self) -> Block {
        Block(self.body.entry())
    }

    /// Its blocks, in the order in which they are written.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        self.body.blocks().iter().map(|&block| Block(block))
    }

    /// A block's instructions: its phis first, its terminator last.
    pub fn insts(self, block: Block) -> impl DoubleEndedIterator<Item = Inst> {
        self.body.insts(block.0).iter().filter(move |&&inst| !self.body.op(inst).is_gone()).map(|&inst| Inst(inst))
    }

    /// All its instructions, block by block.
    pub fn all_insts(self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(move |block| self.insts(block))
    }

    /// The edges out of a block.
    pub fn successors(self, block: Block) -> impl ExactSizeIterator<Item = Edge> {
        self.body.out_edges(block.0).map(Edge)
    }

    /// The edges into a block.
    pub fn predecessors(self, block: Block) -> impl ExactSizeIterator<Item = Edge> {
        self.body.preds(block.0).iter().map(|&edge| Edge(edge))
    }

    /// The block that an edge leads to.
    pub fn target(self, edge: Edge) -> Block {
        Block(self.body.target(edge.0))
    }

    /// A block's phis, seen as its parameters.
    pub fn params(self, block: Block) -> impl Iterator<Item = Value> {
        self.body.phis(block.0).map(|phi| Value(phi.value()))
    }

    /// What an edge passes for the parameters of its target.
    pub fn edge_args(self, edge: Edge) -> impl Iterator<Item = Value> {
        self.body.edge_args(edge.0).into_iter().map(Value)
    }

    /// Each edge into a phi's block, with the value that arrives on it. Nothing for any other instruction.
    pub fn incoming(self, phi: Inst) -> impl Iterator<Item = (Edge, Value)> {
        self.predecessors(self.block_of(phi)).zip(self.operands(phi)).filter(move |_| self.opcode(phi) == Opcode::Phi)
    }

    /// The block that an instruction is in.
    pub fn block_of(self, inst: Inst) -> Block {
        Block(self.body.block_of(inst.0))
    }

    /// What an instruction does.
    pub fn opcode(self, inst: Inst) -> Opcode {
        Opcode::new(self.body.op(inst.0))
    }

    /// The values that an instruction uses. Blocks are not among them.
    pub fn operands(self, inst: Inst) -> impl ExactSizeIterator<Item = Value> {
        self.body.operands(inst.0).iter().map(move |&operand| Value(self.body.resolve(operand)))
    }

    /// What a comparison tests.
    pub fn predicate(self, inst: Inst) -> Option<Predicate> {
        Predicate::of(&self.body[inst.0])
    }

    /// The global that a call names as its callee; nothing for an indirect call or any other instruction.
    pub fn callee(self, inst: Inst) -> Option<Global> {
        self.operands(inst).next().filter(|_| self.opcode(inst).is_call()).and_then(|callee| self.as_global(callee))
    }

    /// What an `alloca` allocates, or what a `getelementptr` indexes into.
    pub fn element_type(self, inst: Inst) -> Option<Type> {
        matches!(self.opcode(inst), Opcode::Alloca | Opcode::Gep).then(|| Type(self.body[inst.0].element_type()))
    }

    /// Is this an access to memory that is volatile or atomic?
    pub fn is_volatile_or_atomic(self, inst: Inst) -> bool {
        self.body.op(inst.0).is_access() && !self.body[inst.0].is_plain_access()
    }

    /// The line and the column in the source that an instruction comes from, if the module has debug info.
    pub fn source_position(self, inst: Inst) -> Option<(u32, u32)> {
        self.module
            .cx
            .metadata
            .as_location(self.body.location(inst.0)?)
            .map(|location| (location.line, location.column.into()))
    }

    /// A value's type.
    pub fn type_of(self, value: Value) -> Type {
        Type(self.body.ty(value.0))
    }

    /// The instruction whose result a value is, if it is one.
    pub fn as_inst(self, value: Value) -> Option<Inst> {
        self.body.as_inst(value.0).map(Inst)
    }

    /// The global whose address a value is, if it is one.
    pub fn as_global(self, value: Value) -> Option<Global> {
        self.body[value.0].as_global().map(Global)
    }

    /// A constant integer of at most 128 bits, read as signed.
    pub fn as_int(self, value: Value) -> Option<i128> {
        self.body.as_signed(value.0)
    }

    /// Is a value a constant of any kind? A global's address is.
    pub fn is_constant(self, value: Value) -> bool {
        self.body.is_constant(value.0)
    }

    /// An argument's or a result's name, if it has more than a number.
    pub fn value_name(self, value: Value) -> Option<Cow<'m, str>> {
        self.body.name(value.0).map(String::from_utf8_lossy)
    }

    /// A block's name, if it has more than a number.
    pub fn block_name(self, block: Block) -> Option<Cow<'m, str>> {
        self.body.block_name(block.0).map(String::from_utf8_lossy)
    }

    /// One instruction as LLVM writes it. This numbers the whole function, so it is for messages.
    pub fn inst_text(self, inst: Inst) -> String {
        phinery_text::write::print_instruction(self.module, self.id, self.body, inst.0)
    }
}

impl fmt::Display for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&phinery_text::print_function(self.module, self.id, self.body)))
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.name()).finish()
    }
}
