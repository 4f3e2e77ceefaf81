//! Building and editing a body.
//!
//! Each instruction's types are checked as it is added, so that the error points at the call that made it. What needs the
//! whole body, such as dominance, is checked when the builder finishes.

mod instructions;

use std::borrow::Cow;
use std::collections::HashMap;

use phinery_ir as ir;

use crate::{Block, Error, Function, Inst, Result, Type, Use, Value};

/// Something that can be assigned many times. When the builder finishes, it becomes SSA values, with phis where needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(ir::Value);

/// Builds or edits one function's body. [`Module::define`](crate::Module::define), [`Module::edit`](crate::Module::edit) and
/// [`Pipeline::custom`](crate::Pipeline::custom) lend one to a closure.
///
/// Instructions go to the builder's position, which starts at the end of the entry block. A value that depends on a branch
/// can be a [`variable`](Self::variable), a [`block_param`](Self::block_param) or a [`phi`](Self::phi), in any mix.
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
    module: &'m ir::Module,
    id: ir::GlobalId,
    /// Borrowed until the first change, so that a pass pays only for the functions that it changes.
    body: Cow<'m, ir::Body>,
    block: ir::Block,
    /// The instruction that new ones go before, unless they go at the end of the block.
    before: Option<ir::Inst>,
    /// The phis whose inputs are given by predecessor, and not by the edges' arguments.
    labelled: HashMap<ir::Inst, HashMap<ir::Block, ir::Value>>,
}

impl<'m> Builder<'m> {
    pub(crate) fn new(module: &'m ir::Module, id: ir::GlobalId) -> Result<Self> {
        let global = module.global(id);
        let body = match (global.as_function(), global.body()) {
            (None, _) => {
                return Err(Error::invalid(format!("`@{}` is not a function", module.name(id).escape_ascii())));
            }
            (_, Some(body)) => Cow::Borrowed(body),
            (_, None) => {
                let mut body = ir::Body::new(&module.cx.signature(global.value_type).params);
                body.add_block();
                Cow::Owned(body)
            }
        };
        Ok(Self { module, id, block: body.entry(), body, before: None, labelled: HashMap::new() })
    }

    /// The valid body in SSA form, unless nothing has changed.
    pub(crate) fn finish(self) -> Result<Option<ir::Body>> {
        let Cow::Owned(mut body) = self.body else { return Ok(None) };
        let unfinished = body.blocks().iter().position(|&block| !is_terminated(&body, block));
        if let Some(position) = unfinished {
            let name = body.block_name(body.blocks()[position]).map(|name| format!("`{}`", name.escape_ascii()));
            return Err(Error::invalid(format!("block {} has no terminator", name.unwrap_or(position.to_string()))));
        }
        for (phi, inputs) in
            self.labelled.iter().filter(|&(&phi, _)| body.op(phi) == ir::Opcode::Phi).collect::<Vec<_>>()
        {
            let by_edge: Option<Vec<_>> =
                body.preds(body.block_of(*phi)).iter().map(|edge| inputs.get(&edge.from).copied()).collect();
            body.set_operands(
                *phi,
                &by_edge.ok_or_else(|| Error::invalid("a phi lacks an input for one of its block's predecessors"))?,
            );
        }
        let is_lost = |&operand: &ir::Value| body.op(body.resolve(operand)) == ir::Opcode::Removed;
        if let Some(user) =
            body.all_insts().find(|&inst| !body.op(inst).is_gone() && body.operands(inst).iter().any(is_lost))
        {
            return Err(Error::invalid(format!(
                "an instruction was removed, but a `{}` still uses it",
                body.op(user).name()
            )));
        }
        for inst in body.all_insts().collect::<Vec<_>>() {
            body.resolve_operands(inst);
        }
        body.tidy();
        phinery_analysis::verify_function(self.module, self.id, &body).map_err(|fault| {
            let inst = fault.places.iter().find_map(|place| {
                if let phinery_analysis::Place::Inst { inst, .. } = place { Some(*inst) } else { None }
            });
            let text = inst.map(|inst| phinery_text::write::print_instruction(self.module, self.id, &body, inst));
            Error::invalid(format!("{fault}{}", text.map(|text| format!(", at `{text}`")).unwrap_or_default()))
        })?;
        phinery_forms::body_to_ssa(&mut body);
        Ok(Some(body))
    }

    /// The function as it is now.
    pub fn function(&self) -> Function<'_> {
        Function { module: self.module, id: self.id, body: &self.body }
    }

    /// The function's argument number `index`.
    ///
    /// # Panics
    ///
    /// If it has no such argument.
    pub fn argument(&self, index: usize) -> Value {
        Value(self.body.arg(index))
    }

    /// Adds an empty block, without moving there. Names need not be unique, and may be empty.
    pub fn block(&mut self, name: &str) -> Block {
        let body = self.body.to_mut();
        let block = body.add_block();
        body.set_block_name(block, name.replace('\0', "").as_bytes());
        Block(block)
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        Block(self.block)
    }

    /// Moves to the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        (self.block, self.before) = (block.0, None);
    }

    /// Moves to just before `inst`.
    pub fn position_before(&mut self, inst: Inst) {
        (self.block, self.before) = (self.body.block_of(inst.0), Some(inst.0));
    }

    /// Names an argument or an instruction's result. A constant has no name, and keeps none.
    pub fn set_name(&mut self, value: Value, name: &str) {
        if !self.body.is_constant(value.0) {
            self.body.to_mut().set_name(value.0, name.replace('\0', "").as_bytes());
        }
    }

    /// Declares a variable, which is undefined until it is assigned.
    pub fn variable(&mut self, name: &str, ty: Type) -> Result<Variable> {
        let row = ir::Row::new(ir::Opcode::Mutable, self.value_type(ty)?, &[]);
        let body = self.body.to_mut();
        let register = body.create(row);
        body.place_at(body.entry(), 0, &[register]);
        self.set_name(Value(register.value()), name);
        Ok(Variable(register.value()))
    }

    /// Gives a variable a new value.
    pub fn assign(&mut self, variable: Variable, value: Value) -> Result<()> {
        self.add(ir::Row::new(ir::Opcode::Assign, ir::Type::VOID, &[]), &[Value(variable.0), value]).map(drop)
    }

    /// The value that a variable has here.
    pub fn read(&mut self, variable: Variable) -> Result<Value> {
        self.add(ir::Row::new(ir::Opcode::Read, self.body.ty(variable.0), &[]), &[Value(variable.0)])
    }

    /// Gives a block that no edge leads to yet one more parameter. Each edge to it must then pass an argument.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Result<Value> {
        if !self.body.preds(block.0).is_empty() || block.0 == self.body.entry() {
            return Err(Error::invalid("a block gets its parameters before anything leads to it"));
        }
        self.new_phi(block.0, ty).map(|phi| Value(phi.value()))
    }

    /// Adds a phi to the current block. It needs an [`add_incoming`](Self::add_incoming) for each predecessor, in any order
    /// and at any time.
    pub fn phi(&mut self, ty: Type) -> Result<Value> {
        if self.block == self.body.entry() {
            return Err(Error::invalid("the entry block has no predecessors, and so no phis"));
        }
        let phi = self.new_phi(self.block, ty)?;
        self.labelled.insert(phi, HashMap::new());
        Ok(Value(phi.value()))
    }

    /// Says what a [`phi`](Self::phi) is when control comes from `predecessor`.
    pub fn add_incoming(&mut self, phi: Value, predecessor: Block, value: Value) -> Result<()> {
        self.expect_type(value, self.body.ty(phi.0), "a phi's input")?;
        let inputs = self.body.as_inst(phi.0).and_then(|phi| self.labelled.get_mut(&phi));
        inputs
            .ok_or_else(|| Error::invalid("this is not a phi that `Builder::phi` made"))?
            .insert(predecessor.0, value.0);
        Ok(())
    }

    fn new_phi(&mut self, block: ir::Block, ty: Type) -> Result<ir::Inst> {
        let (ty, body) = (self.value_type(ty)?, self.body.to_mut());
        let inputs = vec![body.poison(ty); body.preds(block).len()];
        let row = body.with_operands(ir::Row::new(ir::Opcode::Phi, ty, &[]), &inputs);
        let phi = body.create(row);
        let after_phis =
            body.insts(block).iter().rposition(|&inst| body.op(inst) == ir::Opcode::Phi).map_or(0, |last| last + 1);
        body.place_at(block, after_phis, &[phi]);
        Ok(phi)
    }

    /// Makes one operand another value of the same type.
    pub fn set_operand(&mut self, at: Use, value: Value) -> Result<()> {
        let old = self
            .function()
            .operands(at.user())
            .nth(at.index())
            .ok_or_else(|| Error::invalid("the instruction has no such operand"))?;
        self.expect_type(value, self.body.ty(old.0), "the new operand")?;
        self.body.to_mut().operands_mut(at.0.user)[at.index()] = value.0;
        Ok(())
    }

    /// Makes every use of `inst` a use of `value`, and removes `inst`.
    pub fn replace(&mut self, inst: Inst, value: Value) -> Result<()> {
        self.expect_type(value, self.body.ty(inst.0), "the replacement")?;
        let op = self.body.op(inst.0);
        if self.body.resolve(value.0) == inst.0.value() || op.is_terminator() || op.is_gone() {
            return Err(Error::invalid(
                "only an instruction that is there and is not a terminator can be replaced, and not by itself",
            ));
        }
        self.body.to_mut().replace(inst.0, value.0);
        Ok(())
    }

    /// Removes an instruction, whose result must have no uses by the time that the builder finishes. A block whose
    /// terminator is removed loses its edges, and needs a new one.
    pub fn remove(&mut self, inst: Inst) {
        let body = self.body.to_mut();
        if body.op(inst.0).is_terminator() {
            body.out_edges(body.block_of(inst.0)).rev().for_each(|edge| body.remove_edge(edge));
        }
        if !body.op(inst.0).is_gone() {
            body.remove(inst.0);
        }
    }

    fn type_name(&self, ty: ir::Type) -> String {
        phinery_text::type_name(&self.module.cx, ty)
    }

    fn value_type(&self, ty: Type) -> Result<ir::Type> {
        Some(ty.0)
            .filter(|&ty| self.module.cx.is_sized(ty))
            .ok_or_else(|| Error::invalid(format!("no value has type `{}`", self.type_name(ty.0))))
    }

    fn expect_type(&self, value: Value, expected: ir::Type, role: &str) -> Result<()> {
        match self.body.ty(value.0) {
            found if found == expected => Ok(()),
            found => Err(Error::invalid(format!(
                "{role} has type `{}`, but `{}` is expected",
                self.type_name(found),
                self.type_name(expected)
            ))),
        }
    }

    /// Adds an instruction at the builder's position, unless it is ill-typed.
    fn add(&mut self, row: ir::Row, operands: &[Value]) -> Result<Value> {
        let (block, body) = (self.block, self.body.to_mut());
        let before = self.before.filter(|_| !row.op.is_terminator());
        if before.is_none() && is_terminated(body, block) {
            return Err(Error::invalid(format!(
                "cannot add `{}` to a block that already has its terminator",
                row.op.name()
            )));
        }
        let operands: Vec<_> = operands.iter().map(|operand| body.resolve(operand.0)).collect();
        let row = body.with_operands(row, &operands);
        let (inst, insts) = (body.create(row), body.insts(block));
        let position =
            before.and_then(|before| insts.iter().rposition(|&other| other == before)).unwrap_or(insts.len());
        body.place_at(block, position, &[inst]);
        body.set_location(inst, self.before.and_then(|before| body.location(before)));
        if let Err(fault) = phinery_analysis::verify_types(self.module, self.id, body, inst) {
            body.remove(inst);
            let types: Vec<_> = operands[usize::from(row.op.is_call())..]
                .iter()
                .map(|&operand| self.type_name(self.body.ty(operand)))
                .collect();
            return Err(Error::invalid(format!("cannot build `{}` of ({}): {fault}", row.op.name(), types.join(", "))));
        }
        Ok(Value(inst.value()))
    }
}

fn is_terminated(body: &ir::Body, block: ir::Block) -> bool {
    body.insts(block)
        .iter()
        .rev()
        .map(|&inst| body.op(inst))
        .find(|op| !op.is_gone())
        .is_some_and(ir::Opcode::is_terminator)
}
