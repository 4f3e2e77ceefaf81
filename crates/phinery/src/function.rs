//! Looking at a function.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use phinery_ir as ir;

use crate::owner::{Locals, Scope};
use crate::{
    Block, Constant, DebugOperand, DebugRecord, Edge, Global, Inst, Metadata, Opcode, Operation, Predicate, RecordKind,
    Type, Value,
};

/// A view of a function that has a body. Its [`Display`](fmt::Display) is LLVM's text.
///
/// A phi can be seen in two ways at once, with no conversion: as an instruction with [`incoming`](Self::incoming) values, or
/// as one of a block's [`params`](Self::params), to which each edge passes [`edge_args`](Self::edge_args).
#[derive(Clone, Copy)]
pub struct Function<'m> {
    pub(crate) scope: Scope<'m>,
    pub(crate) locals: Locals,
    pub(crate) id: ir::GlobalId,
    pub(crate) body: &'m ir::Body,
}

impl<'m> Function<'m> {
    /// The function as a global of its module.
    pub fn global(self) -> Global {
        self.scope.wrap(self.id)
    }

    /// Its name, without the `@`.
    pub fn name(self) -> Cow<'m, str> {
        String::from_utf8_lossy(self.scope.module.name(self.id))
    }

    /// Its name in the source, if the module has debug info.
    pub fn source_name(self) -> Option<Cow<'m, str>> {
        phinery_forms::source_name(self.scope.module, self.id).map(String::from_utf8_lossy)
    }

    /// The function in the block notation, if that can express it.
    pub fn to_notation(self, form: crate::Form) -> Option<String> {
        let text = phinery_forms::print_function_in_form(self.scope.module, self.id, self.body, form.inner())?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }

    /// The type that it returns.
    pub fn result_type(self) -> Type {
        self.scope.wrap(self.scope.module.cx.signature(self.scope.module.global(self.id).value_type).result)
    }

    /// Its arguments.
    pub fn arguments(self) -> impl ExactSizeIterator<Item = Value> {
        self.body.args().map(move |each| self.locals.wrap(each))
    }

    /// The block where it starts.
    pub fn entry(self) -> Block {
        self.locals.wrap(self.body.entry())
    }

    /// Its blocks, in the order in which they are written.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        self.body.blocks().iter().map(move |&block| self.locals.wrap(block))
    }

    /// A block's instructions: its phis first, its terminator last.
    pub fn insts(self, block: Block) -> impl DoubleEndedIterator<Item = Inst> {
        self.body
            .insts(self.locals.expect(block))
            .iter()
            .filter(move |&&inst| !self.body.op(inst).is_gone())
            .map(move |&inst| self.locals.wrap(inst))
    }

    /// All its instructions, block by block.
    pub fn all_insts(self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(move |block| self.insts(block))
    }

    /// The edges out of a block.
    pub fn successors(self, block: Block) -> impl ExactSizeIterator<Item = Edge> {
        self.body.out_edges(self.locals.expect(block)).map(move |each| self.locals.wrap(each))
    }

    /// The edges into a block.
    pub fn predecessors(self, block: Block) -> impl ExactSizeIterator<Item = Edge> {
        self.body.preds(self.locals.expect(block)).iter().map(move |&edge| self.locals.wrap(edge))
    }

    /// The block that an edge leads to.
    pub fn target(self, edge: Edge) -> Block {
        self.locals.wrap(self.body.target(self.open_edge(edge)))
    }

    /// A block's phis, seen as its parameters.
    pub fn params(self, block: Block) -> impl Iterator<Item = Value> {
        self.body.phis(self.locals.expect(block)).map(move |phi| self.locals.wrap(phi.value()))
    }

    /// What an edge passes for the parameters of its target.
    pub fn edge_args(self, edge: Edge) -> impl Iterator<Item = Value> {
        self.body.edge_args(self.open_edge(edge)).into_iter().map(move |each| self.locals.wrap(each))
    }

    /// Each edge into a phi's block, with the value that arrives on it. Nothing for any other instruction.
    pub fn incoming(self, phi: Inst) -> impl Iterator<Item = (Edge, Value)> {
        self.predecessors(self.block_of(phi)).zip(self.operands(phi)).filter(move |_| self.opcode(phi) == Opcode::Phi)
    }

    /// The block that an instruction is in.
    pub fn block_of(self, inst: Inst) -> Block {
        self.locals.wrap(self.body.block_of(self.locals.expect(inst)))
    }

    /// What an instruction does.
    pub fn opcode(self, inst: Inst) -> Opcode {
        Opcode::new(self.body.op(self.locals.expect(inst)))
    }

    /// The values that an instruction uses. Blocks are not among them.
    pub fn operands(self, inst: Inst) -> impl ExactSizeIterator<Item = Value> {
        self.body
            .operands(self.locals.expect(inst))
            .iter()
            .map(move |&operand| self.locals.wrap(self.body.resolve(operand)))
    }

    /// What a comparison tests.
    pub fn predicate(self, inst: Inst) -> Option<Predicate> {
        Predicate::of(&self.body[self.locals.expect(inst)])
    }

    /// The global that a call names as its callee; nothing for an indirect call or any other instruction.
    pub fn callee(self, inst: Inst) -> Option<Global> {
        self.operands(inst).next().filter(|_| self.opcode(inst).is_call()).and_then(|callee| self.as_global(callee))
    }

    /// What an `alloca` allocates, or what a `getelementptr` indexes into.
    pub fn element_type(self, inst: Inst) -> Option<Type> {
        matches!(self.opcode(inst), Opcode::Alloca | Opcode::Gep)
            .then(|| self.scope.wrap(self.body[self.locals.expect(inst)].element_type()))
    }

    /// Is this an access to memory that is volatile or atomic?
    pub fn is_volatile_or_atomic(self, inst: Inst) -> bool {
        self.body.op(self.locals.expect(inst)).is_access() && !self.body[self.locals.expect(inst)].is_plain_access()
    }

    /// The line and the column in the source that an instruction comes from, if the module has debug info.
    pub fn source_position(self, inst: Inst) -> Option<(u32, u32)> {
        self.scope
            .module
            .cx
            .metadata
            .as_location(self.body.location(self.locals.expect(inst))?)
            .map(|location| (location.line, location.column.into()))
    }

    /// A value's type.
    pub fn type_of(self, value: Value) -> Type {
        self.scope.wrap(self.body.ty(self.locals.expect(value)))
    }

    /// The instruction whose result a value is, if it is one.
    pub fn as_inst(self, value: Value) -> Option<Inst> {
        self.body.as_inst(self.locals.expect(value)).map(move |each| self.locals.wrap(each))
    }

    /// The global whose address a value is, if it is one.
    pub fn as_global(self, value: Value) -> Option<Global> {
        self.body[self.locals.expect(value)].as_global().map(|id| self.scope.wrap(id))
    }

    /// A constant integer of at most 128 bits, read as signed.
    pub fn as_int(self, value: Value) -> Option<i128> {
        self.body.as_signed(self.locals.expect(value))
    }

    /// Is a value a constant of any kind? A global's address is.
    pub fn is_constant(self, value: Value) -> bool {
        self.body.is_constant(self.locals.expect(value))
    }

    /// An argument's or a result's name, if it has more than a number.
    pub fn value_name(self, value: Value) -> Option<Cow<'m, str>> {
        self.body.name(self.locals.expect(value)).map(String::from_utf8_lossy)
    }

    /// A block's name, if it has more than a number.
    pub fn block_name(self, block: Block) -> Option<Cow<'m, str>> {
        self.body.block_name(self.locals.expect(block)).map(String::from_utf8_lossy)
    }

    /// All that an instruction says besides its operands and its successors.
    pub fn operation(self, inst: Inst) -> Operation {
        Operation::of(self.scope, &self.body[self.locals.expect(inst)])
    }

    /// A value as a constant of the module, if it is one.
    pub fn as_constant(self, value: Value) -> Option<Constant> {
        let cx = self.scope.cx();
        let constant = self.body.to_const(cx, self.locals.expect(value))?;
        // A debug record does not keep a global alive.
        let lost = |_| cx.intern_const(cx.constant(constant).ty, ir::ConstKind::Poison);
        Some(self.scope.wrap(self.scope.live_constant(self.scope.wrap(constant)).unwrap_or_else(lost)))
    }

    /// The metadata that a value passes to an intrinsic, if it does.
    pub fn as_metadata(self, value: Value) -> Option<Metadata> {
        self.body[self.locals.expect(value)].as_metadata().map(|md| self.scope.wrap(md))
    }

    /// The value that one of type `metadata` wraps, if it does.
    pub fn as_wrapped(self, value: Value) -> Option<Value> {
        let row = &self.body[self.locals.expect(value)];
        (row.op == ir::Opcode::LocalMetadata).then(|| self.locals.wrap(row.first()))
    }

    /// An instruction's `DILocation`.
    pub fn location(self, inst: Inst) -> Option<Metadata> {
        self.body.location(self.locals.expect(inst)).map(|location| self.scope.wrap(location))
    }

    /// An instruction's other metadata, by the names of their kinds.
    pub fn attachments(self, inst: Inst) -> Vec<(String, Metadata)> {
        let list = self.scope.cx().metadata.attached(self.body.attachments(self.locals.expect(inst)));
        crate::module::metadata::attachments_of(self.scope, list)
    }

    /// The debug records that stand before an instruction.
    pub fn records(self, inst: Inst) -> impl Iterator<Item = DebugRecord> {
        let value = move |&value: &ir::Value| self.locals.wrap(self.body.resolve(value));
        let operand = move |operand: &ir::DebugOperand| match operand {
            ir::DebugOperand::Value(only) => DebugOperand::Value(value(only)),
            ir::DebugOperand::List(values) => DebugOperand::List(values.iter().map(value).collect()),
            ir::DebugOperand::Node(node) => DebugOperand::Node(self.scope.wrap(*node)),
            ir::DebugOperand::None => DebugOperand::None,
        };
        let wrap = move |md| self.scope.wrap(md);
        self.body.records(self.locals.expect(inst)).map(move |record| DebugRecord {
            kind: RecordKind::new(record.kind),
            operand: operand(&record.operand),
            variable: wrap(record.variable),
            expression: record.expression.map(wrap),
            location: wrap(record.location),
            assignment: record
                .link
                .as_ref()
                .map(|link| (wrap(link.id), operand(&link.address), wrap(link.address_expression))),
        })
    }

    /// What `blockaddress` constants call a block, if any does.
    pub fn label(self, block: Block) -> Option<String> {
        self.body.address_label(self.locals.expect(block)).map(|label| self.scope.text(label))
    }

    /// What LLVM's text calls each argument, result and block, with the `%`.
    pub fn printed_names(self) -> (HashMap<Value, String>, HashMap<Block, String>) {
        let mut labels = phinery_text::write::Labels::default();
        labels.assign(self.body);
        let text = |label: &[u8]| String::from_utf8_lossy(label).into_owned();
        let results = self.all_insts().map(Inst::value).filter(|&value| self.type_of(value) != Type::VOID);
        let values =
            self.arguments().chain(results).map(|value| (value, text(labels.value(self.locals.expect(value)))));
        let blocks = self.blocks().map(|block| (block, text(labels.block(self.locals.expect(block)))));
        (values.collect(), blocks.collect())
    }

    /// Is a value this function's, as it now is? Any other question about one that is not panics.
    pub fn contains(self, value: Value) -> bool {
        self.locals.open(value).is_ok()
    }

    /// The same for a block.
    pub fn contains_block(self, block: Block) -> bool {
        self.locals.open(block).is_ok()
    }

    /// See [`Module::as_internal`](crate::Module::as_internal).
    #[doc(hidden)]
    pub fn as_internal(self) -> (ir::GlobalId, &'m ir::Body) {
        (self.id, self.body)
    }

    #[track_caller]
    pub(crate) fn open_edge(self, edge: Edge) -> ir::Edge {
        let inner = self.locals.expect(edge);
        assert!(edge.index() < self.body.succs(inner.from).len(), "this edge has been removed");
        inner
    }

    /// One instruction as LLVM writes it. This numbers the whole function, so it is for messages.
    pub fn inst_text(self, inst: Inst) -> String {
        phinery_text::write::print_instruction(self.scope.module, self.id, self.body, self.locals.expect(inst))
    }
}

impl fmt::Display for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&phinery_text::print_function(self.scope.module, self.id, self.body)))
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.name()).finish()
    }
}
