//! The three ways to a value that depends on a branch: variables, block parameters and phis.

use std::collections::{HashMap, HashSet};

use phinery_ir as ir;

use crate::{Block, Builder, Error, Result, Type, Value, Variable};

impl Builder<'_> {
    /// Declares a variable, which is undefined until it is assigned.
    pub fn variable(&mut self, name: &str, ty: Type) -> Result<Variable> {
        self.require_own_module()?;
        let row = ir::Row::new(ir::Opcode::Mutable, self.scope().sized(ty)?, &[]);
        let body = self.body_mut();
        let register = body.create(row);
        body.place_at(body.entry(), 0, &[register]);
        self.set_name(self.locals.wrap(register.value()), name);
        Ok(self.locals.wrap(register.value()))
    }

    /// Gives a variable a new value.
    pub fn assign(&mut self, variable: Variable, value: Value) -> Result<()> {
        let home = self.open(variable)?;
        if let Some(ty) = self.slot_type(home) {
            self.expect_type(value, ty, "the variable's new value")?;
            return self.store(self.locals.wrap(home), value);
        }
        self.place(ir::Row::new(ir::Opcode::Assign, ir::Type::VOID, &[]), &[home, self.open_value(value)?], &[])
            .map(drop)
    }

    /// The value that a variable has here.
    pub fn read(&mut self, variable: Variable) -> Result<Value> {
        let home = self.open(variable)?;
        if let Some(ty) = self.slot_type(home) {
            return self.load(self.scope().wrap(ty), self.locals.wrap(home));
        }
        let read = self.place(ir::Row::new(ir::Opcode::Read, self.body().ty(home), &[]), &[home], &[])?;
        Ok(self.locals.wrap(read.value()))
    }

    /// A variable that a debugger can show lives in a stack slot until the optimizer has seen it.
    fn slot_type(&self, home: ir::Value) -> Option<ir::Type> {
        let row = &self.body()[home];
        (row.op == ir::Opcode::Alloca).then(|| row.element_type())
    }

    /// Gives a block that no edge leads to yet one more parameter. Each edge to it must then pass an argument.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Result<Value> {
        let block = self.open(block)?;
        if !self.body().preds(block).is_empty() || block == self.body().entry() {
            return Err(Error::invalid("a block gets its parameters before anything leads to it"));
        }
        self.new_phi(block, ty).map(|phi| self.locals.wrap(phi.value()))
    }

    /// Adds a phi to the current block. It needs an [`add_incoming`](Self::add_incoming) for each predecessor, in any order
    /// and at any time.
    pub fn phi(&mut self, ty: Type) -> Result<Value> {
        self.require_own_module()?;
        if self.block == self.body().entry() {
            return Err(Error::invalid("the entry block has no predecessors, and so no phis"));
        }
        let phi = self.new_phi(self.block, ty)?;
        self.labelled.insert(phi, Vec::new());
        Ok(self.locals.wrap(phi.value()))
    }

    /// Says what a [`phi`](Self::phi) is when control comes from `predecessor`.
    pub fn add_incoming(&mut self, phi: Value, predecessor: Block, value: Value) -> Result<()> {
        let phi = self.open(phi)?;
        let input = (self.open(predecessor)?, self.expect_type(value, self.body().ty(phi), "a phi's input")?);
        let inputs = self.body().as_inst(phi).and_then(|phi| self.labelled.get_mut(&phi));
        inputs.ok_or_else(|| Error::invalid("this is not a phi that `Builder::phi` made"))?.push(input);
        Ok(())
    }

    fn new_phi(&mut self, block: ir::Block, ty: Type) -> Result<ir::Inst> {
        let ty = self.scope().sized(ty)?;
        let location = self.location;
        let body = self.body_mut();
        let inputs = vec![body.poison(ty); body.preds(block).len()];
        let row = body.with_operands(ir::Row::new(ir::Opcode::Phi, ty, &[]), &inputs);
        let phi = body.create(row);
        let last_phi = body.insts(block).iter().rposition(|&inst| body.op(inst) == ir::Opcode::Phi);
        body.place_at(block, last_phi.map_or(0, |last| last + 1), &[phi]);
        body.set_location(phi, location);
        Ok(phi)
    }

    /// A new edge's target, and what it gives each phi there. Those that take inputs by predecessor get them at the end.
    pub(super) fn edge_to(&mut self, target: Block, arguments: &[Value]) -> Result<(ir::Block, Vec<ir::Value>)> {
        let target = self.open(target)?;
        let phis: Vec<_> = self.body().phis(target).collect();
        let wanted = phis.iter().filter(|phi| !self.labelled.contains_key(phi)).count();
        if wanted != arguments.len() {
            let passed = arguments.len();
            return Err(Error::invalid(format!(
                "the block has {wanted} parameters, but the edge passes {passed} arguments"
            )));
        }
        let mut arguments = arguments.iter();
        let input = |phi: ir::Inst| {
            let ty = self.body().ty(phi);
            match (!self.labelled.contains_key(&phi)).then(|| arguments.next()).flatten() {
                Some(&argument) => self.expect_type(argument, ty, "an edge's argument"),
                None => Ok(self.body_mut().poison(ty)),
            }
        };
        Ok((target, phis.into_iter().map(input).collect::<Result<_>>()?))
    }
}

/// Gives each phi its inputs, now that all edges are there.
pub(super) fn fill_phis(body: &mut ir::Body, labelled: &HashMap<ir::Inst, Vec<(ir::Block, ir::Value)>>) -> Result<()> {
    if labelled.is_empty() {
        return Ok(());
    }
    for block in body.blocks().to_vec() {
        let phis: Vec<ir::Inst> = body.phis(block).collect();
        if let Some(first) = phis.first().filter(|_| phis.iter().all(|phi| labelled.contains_key(phi))) {
            order_preds(body, block, &labelled[first]);
        }
        for (&phi, inputs) in phis.iter().filter_map(|phi| labelled.get_key_value(phi)) {
            let by_block: HashMap<ir::Block, ir::Value> = inputs.iter().copied().collect();
            let by_edge: Option<Vec<_>> =
                body.preds(block).iter().map(|edge| by_block.get(&edge.from).copied()).collect();
            let by_edge =
                by_edge.ok_or_else(|| Error::invalid("a phi lacks an input for one of its block's predecessors"))?;
            let sources: HashSet<ir::Block> = body.preds(block).iter().map(|edge| edge.from).collect();
            if inputs.iter().any(|(from, value)| by_block[from] != *value || !sources.contains(from)) {
                return Err(Error::invalid(
                    "a phi has two inputs from one block, or one from a block that does not lead to it",
                ));
            }
            body.set_operands(phi, &by_edge);
        }
    }
    Ok(())
}

/// As in LLVM, a phi is written with its inputs in the order in which they were added.
fn order_preds(body: &mut ir::Body, block: ir::Block, inputs: &[(ir::Block, ir::Value)]) {
    let mut positions: HashMap<ir::Block, Vec<usize>> = HashMap::new();
    for (position, &(from, _)) in inputs.iter().enumerate().rev() {
        positions.entry(from).or_default().push(position);
    }
    let mut preds = body.preds(block).to_vec();
    preds.sort_by_cached_key(|edge| positions.get_mut(&edge.from).and_then(Vec::pop).unwrap_or(usize::MAX));
    body.reorder_bare_preds(block, &preds);
}
