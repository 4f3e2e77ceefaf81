//! Building and editing a body.
//!
//! Each instruction's types are checked as it is added, so that the error points at the call that made it. What needs the
//! whole body, such as dominance, is checked when the builder finishes.

mod arithmetic;
mod calls;
mod control;
mod edit;
mod memory;
mod ssa;
mod values;

use std::collections::HashMap;
use std::sync::OnceLock;

use phinery_ir as ir;

pub(crate) use self::calls::passing_of;
use crate::owner::{Local, Locals, Owner, Scope};
use crate::{Block, Error, Function, Global, Inst, Module, Operation, Properties, Result, Type, Value};

/// Where an edge leads, and what it passes for the parameters there.
pub type Jump<'a> = (Block, &'a [Value]);

/// Builds or edits one function's body. [`Module::define`](crate::Module::define), [`Module::edit`](crate::Module::edit) and
/// [`Pipeline::custom`](crate::Pipeline::custom) lend one to a closure.
///
/// Instructions go to the builder's position, which starts at the end of the entry block. A value that depends on a branch
/// can be a [`variable`](Self::variable), a [`block_param`](Self::block_param) or a [`phi`](Self::phi), in any mix.
///
/// A call that returns no `Result` keeps its error until the closure returns, and the edit then fails.
///
/// ```
/// use phinery::{Module, Opcode, Type};
///
/// let error = Module::new().define("f", &[Type::I32, Type::DOUBLE], Type::I32, |builder| {
///     let sum = builder.binary(Opcode::Add, builder.argument(0), builder.argument(1))?;
///     builder.ret(Some(sum))
/// });
/// let message = "cannot build `add` of (i32, double): the operands of `add` must have the type of its result";
/// assert_eq!(error.unwrap_err().message(), message);
/// ```
pub struct Builder<'m> {
    module: &'m mut Module,
    /// The module's, which shows if another has been put in its place.
    owner: Owner,
    id: ir::GlobalId,
    /// Copied at the first change, so that a pass pays only for the functions that it changes.
    changed: Option<ir::Body>,
    properties: Option<Properties>,
    pub(crate) locals: Locals,
    block: ir::Block,
    /// The instruction that new ones go before, unless they go at the end of the block.
    before: Option<ir::Inst>,
    /// The phis whose inputs are given by predecessor, and not by the edges' arguments.
    labelled: HashMap<ir::Inst, Vec<(ir::Block, ir::Value)>>,
    /// The location of new instructions, and the records that wait for the next.
    pub(crate) location: Option<ir::Md>,
    pub(crate) records: Vec<ir::DebugRecord>,
    /// A constrained operation has been added.
    is_strict: bool,
    /// The first error of a call that could not return it.
    failure: OnceLock<Error>,
}

impl<'m> Builder<'m> {
    pub(crate) fn new(module: &'m mut Module, function: Global) -> Result<Self> {
        let id = module.scope().global(function)?;
        let global = module.inner.global(id);
        if global.as_function().is_none() || module.open.contains(&id) {
            let cause = if global.as_function().is_none() { "is not a function" } else { "is being built already" };
            return Err(Error::invalid(format!("`@{}` {cause}", module.name(function))));
        }
        let locals = Locals::for_builder(global.body(), module.owner_of(id));
        let changed = global.body().is_none().then(|| {
            let mut body = ir::Body::new(&module.inner.cx.signature(global.value_type).params);
            body.add_block();
            body
        });
        let block = changed.as_ref().or(global.body()).expect("one of them is there").entry();
        module.open.push(id);
        Ok(Self {
            owner: module.owner,
            module,
            id,
            changed,
            properties: None,
            locals,
            block,
            before: None,
            labelled: HashMap::new(),
            location: None,
            records: Vec::new(),
            is_strict: false,
            failure: OnceLock::new(),
        })
    }

    /// Puts the body in the module, in SSA form, if the closure that gave `result` has left it valid.
    pub(crate) fn finish<T>(mut self, result: Result<T>) -> Result<T> {
        // Any error of the closure's is likely to have followed from this one.
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let result = result?;
        self.require_own_module()?;
        if !self.records.is_empty() {
            return Err(Error::invalid("a source variable or a debug record is followed by no instruction"));
        }
        if self.is_strict {
            self.mark_calls_as_strict();
        }
        let mut body = self.changed.take();
        if let Some(body) = &mut body {
            let completed = require_terminators(body)
                .and_then(|()| ssa::fill_phis(body, &self.labelled))
                .and_then(|()| edit::settle(body));
            completed.map_err(|error| {
                Error::invalid(format!("{error}, in `@{}`", self.module.inner.name(self.id).escape_ascii()))
            })?;
        }
        if body.is_some() || self.properties.is_some() {
            self.module.commit(self.id, self.properties.as_ref(), body)?;
        }
        Ok(result)
    }

    /// The function as it is now.
    pub fn function(&self) -> Function<'_> {
        Function { scope: self.scope(), id: self.id, body: self.body(), locals: self.locals }
    }

    /// The module, to which anything can be added meanwhile, and in which other functions can be built. It cannot be
    /// optimized until this one is finished.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// Changes the function's properties, together with its body. This is the way to those that only a definition can have,
    /// such as a personality or internal linkage.
    pub fn update(&mut self, change: impl FnOnce(&mut Properties)) -> Result<()> {
        self.require_own_module()?;
        let mut properties = self.properties()?;
        change(&mut properties);
        self.properties = Some(properties);
        Ok(())
    }

    pub(crate) fn properties(&self) -> Result<Properties> {
        self.properties.clone().map_or_else(|| self.module.properties(self.scope().wrap(self.id)), Ok)
    }

    /// The function's argument number `index`.
    pub fn argument(&self, index: usize) -> Value {
        let missing = || Error::invalid(format!("the function has no argument {index}"));
        let argument = self.body().args().nth(index).ok_or_else(missing);
        self.keep_error(argument).map_or(Value::stand_in(), |argument| self.locals.wrap(argument))
    }

    /// Adds an empty block, without moving there. Names need not be unique, and may be empty.
    pub fn block(&mut self, name: &str) -> Block {
        let body = self.body_mut();
        let block = body.add_block();
        body.set_block_name(block, name.replace('\0', "").as_bytes());
        self.locals.wrap(block)
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        self.locals.wrap(self.block)
    }

    /// Has the current block its terminator?
    pub fn is_terminated(&self) -> bool {
        is_terminated(self.body(), self.block)
    }

    /// Moves to the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        if let Some(block) = self.keep_error(self.open(block)) {
            self.block = block;
            self.before = None;
        }
    }

    /// Moves to just before `inst`. New instructions get its location.
    pub fn position_before(&mut self, inst: Inst) {
        if let Some(inst) = self.keep_error(self.open(inst)) {
            self.block = self.body().block_of(inst);
            self.before = Some(inst);
            self.location = self.body().location(inst);
        }
    }

    /// Names an argument or an instruction's result. A constant has no name, and keeps none.
    pub fn set_name(&mut self, value: Value, name: &str) {
        let is_nameable = |&value: &ir::Value| {
            let row = &self.body()[value];
            !row.ty.is_void() && (row.op == ir::Opcode::Arg || !row.op.is_leaf())
        };
        if let Some(value) = self.keep_error(self.open(value)).filter(is_nameable) {
            self.body_mut().set_name(value, name.replace('\0', "").as_bytes());
        }
    }

    /// Names a block.
    pub fn set_block_name(&mut self, block: Block, name: &str) {
        if let Some(block) = self.keep_error(self.open(block)) {
            self.body_mut().set_block_name(block, name.replace('\0', "").as_bytes());
        }
    }

    /// Adds any instruction but a phi. The other calls are short ways to say this.
    ///
    /// ```
    /// use phinery::{Flags, Module, Opcode, Operation, Type};
    ///
    /// let mut module = Module::new();
    /// module.define("half", &[Type::I32], Type::I32, |builder| {
    ///     let mut shift = Operation::new(Opcode::AShr, Type::I32);
    ///     shift.flags = Flags::EXACT;
    ///     let one = builder.int(Type::I32, 1)?;
    ///     let half = builder.instruction(&shift, &[builder.argument(0), one], &[])?;
    ///     builder.ret(Some(half.value()))
    /// })?;
    /// assert!(module.to_string().contains("ashr exact i32 %0, 1"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn instruction(&mut self, operation: &Operation, operands: &[Value], successors: &[Jump<'_>]) -> Result<Inst> {
        let operands = self.open_values(operands)?;
        let row = operation.row(self.scope(), self.body(), &operands)?;
        self.place(row, &operands, successors).map(|inst| self.locals.wrap(inst))
    }

    /// A copy of the body as the analyses expect one.
    pub(crate) fn whole_body(&self) -> Result<ir::Body> {
        self.require_own_module()?;
        let mut body = self.body().clone();
        require_terminators(&body)?;
        if !self.labelled.is_empty() || body.all_insts().any(|inst| body.op(inst).is_notation()) {
            return Err(Error::invalid("the function has variables or phis that are not finished"));
        }
        edit::settle(&mut body).map(|()| body)
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        self.module.scope()
    }

    pub(crate) fn body(&self) -> &ir::Body {
        let own = || self.require_own_module().ok().and(self.module.inner.body(self.id));
        self.changed.as_ref().or_else(own).expect("a builder's module must not be replaced")
    }

    pub(crate) fn body_mut(&mut self) -> &mut ir::Body {
        self.parts().1
    }

    pub(crate) fn parts(&mut self) -> (&ir::Module, &mut ir::Body) {
        if self.changed.is_none() {
            self.changed = Some(self.body().clone());
        }
        (&self.module.inner, self.changed.as_mut().expect("it was just copied"))
    }

    fn require_own_module(&self) -> Result<()> {
        if self.module.owner == self.owner {
            Ok(())
        } else {
            Err(Error::invalid("the builder's module has been replaced"))
        }
    }

    fn keep_error<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failure.set(error)).ok()
    }

    pub(crate) fn open<H: Local>(&self, handle: H) -> Result<H::Inner> {
        self.require_own_module().and_then(|()| self.locals.open(handle))
    }

    pub(crate) fn open_value(&self, value: Value) -> Result<ir::Value> {
        self.open(value).map(|value| self.body().resolve(value))
    }

    fn open_values(&self, values: &[Value]) -> Result<Vec<ir::Value>> {
        self.require_own_module()?;
        values.iter().map(|&value| self.open_value(value)).collect()
    }

    pub(crate) fn type_of(&self, value: Value) -> Result<Type> {
        Ok(self.scope().wrap(self.body().ty(self.open(value)?)))
    }

    pub(crate) fn expect_type(&self, value: Value, expected: ir::Type, role: &str) -> Result<ir::Value> {
        let value = self.open_value(value)?;
        let found = self.body().ty(value);
        if found != expected {
            let [found, expected] = [found, expected].map(|ty| self.scope().type_name(ty));
            return Err(Error::invalid(format!("{role} has type `{found}`, but `{expected}` is expected")));
        }
        Ok(value)
    }

    /// The result of a new instruction that has no successors.
    fn add(&mut self, operation: Operation, operands: &[Value]) -> Result<Value> {
        self.instruction(&operation, operands, &[]).map(Inst::value)
    }

    /// Adds an instruction at the builder's position, unless it is ill-typed.
    pub(crate) fn place(&mut self, row: ir::Row, operands: &[ir::Value], successors: &[Jump<'_>]) -> Result<ir::Inst> {
        let block = self.block;
        let before = self.before.filter(|_| !row.op.is_terminator());
        if before.is_none() && self.is_terminated() {
            return Err(Error::invalid(format!(
                "cannot add `{}` to a block that already has its terminator",
                row.op.name()
            )));
        }
        if operands.iter().any(|&operand| self.body().ty(operand).is_void()) {
            return Err(Error::invalid(format!(
                "an operand of this `{}` is the result of something `void`",
                row.op.name()
            )));
        }
        control::require_successors(&row, operands.len(), successors.len())?;
        let edges = successors
            .iter()
            .map(|&(target, arguments)| self.edge_to(target, arguments))
            .collect::<Result<Vec<_>>>()?;

        let id = self.id;
        let location = self.location;
        let (module, body) = self.parts();
        let row = body.with_operands(row, operands);
        let inst = body.create(row);
        let insts = body.insts(block);
        let position =
            before.and_then(|before| insts.iter().rposition(|&other| other == before)).unwrap_or(insts.len());
        body.place_at(block, position, &[inst]);
        body.set_location(inst, location);
        for (target, inputs) in &edges {
            body.add_edge(block, *target, inputs);
        }
        if let Err(fault) = phinery_analysis::verify_types(module, id, body, inst) {
            body.out_edges(block).rev().take(edges.len()).for_each(|edge| body.remove_edge(edge));
            body.remove(inst);
            let shown = &operands[usize::from(row.op.is_call())..];
            let types: Vec<_> = shown.iter().map(|&operand| module.cx.type_name(body.ty(operand))).collect();
            return Err(Error::invalid(format!("cannot build `{}` of ({}): {fault}", row.op.name(), types.join(", "))));
        }
        for record in std::mem::take(&mut self.records) {
            self.body_mut().add_record(inst, record);
        }
        Ok(inst)
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        self.module.open.retain(|&id| id != self.id);
    }
}

fn is_terminated(body: &ir::Body, block: ir::Block) -> bool {
    let mut ops = body.insts(block).iter().map(|&inst| body.op(inst));
    ops.rfind(|op| !op.is_gone()).is_some_and(ir::Opcode::is_terminator)
}

fn require_terminators(body: &ir::Body) -> Result<()> {
    let Some(position) = body.blocks().iter().position(|&block| !is_terminated(body, block)) else { return Ok(()) };
    let name = body.block_name(body.blocks()[position]).map(|name| format!("`{}`", name.escape_ascii()));
    Err(Error::invalid(format!("block {} has no terminator", name.unwrap_or(position.to_string()))))
}
