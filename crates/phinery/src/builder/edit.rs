//! Changing the instructions that are there.

use phinery_ir as ir;

use crate::{Builder, DebugOperand, DebugRecord, Error, Flags, Inst, Metadata, Result, Slot, Use, Value};

impl Builder<'_> {
    /// Makes one operand another value of the same type.
    pub fn set_operand(&mut self, at: Use, value: Value) -> Result<()> {
        let user = self.open(at)?.user;
        let old = self.body().operands(user).get(at.index()).filter(|_| !self.body().op(user).is_gone());
        let old = *old.ok_or_else(|| Error::invalid("the instruction has no such operand"))?;
        let value = self.expect_type(value, self.body().ty(old), "the new operand")?;
        self.body_mut().operands_mut(user)[at.index()] = value;
        if at.index() == 0 && self.body().op(user).is_call() {
            self.edit_call(user, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Makes every use of `inst` a use of `value`, and removes `inst`.
    pub fn replace(&mut self, inst: Inst, value: Value) -> Result<()> {
        let inst = self.open(inst)?;
        let value = self.expect_type(value, self.body().ty(inst), "the replacement")?;
        let op = self.body().op(inst);
        if value == inst.value() || op.is_terminator() || op.is_gone() {
            return Err(Error::invalid(
                "only an instruction that is there and is not a terminator can be replaced, and not by itself",
            ));
        }
        self.body_mut().replace(inst, value);
        Ok(())
    }

    /// Removes an instruction, whose result must have no uses by the time that the builder finishes. A block whose
    /// terminator is removed loses its edges, and needs a new one.
    pub fn remove(&mut self, inst: Inst) {
        let Some(inst) = self.keep_error(self.open(inst)) else { return };
        let body = self.body_mut();
        if body.op(inst).is_terminator() {
            body.out_edges(body.block_of(inst)).rev().for_each(|edge| body.remove_edge(edge));
        }
        if !body.op(inst).is_gone() {
            body.remove(inst);
        }
    }

    /// Gives the instruction whose result this is other flags.
    pub fn set_flags(&mut self, result: Value, flags: Flags) -> Result<()> {
        let inst = self.definition(result)?;
        self.body_mut()[inst].flags = flags.for_opcode(self.body().op(inst))?;
        Ok(())
    }

    /// Gives a call an attribute, by LLVM's spelling.
    pub fn add_call_attribute(&mut self, call: Value, slot: Slot, attribute: &str) -> Result<()> {
        self.edit_call(self.definition(call)?, |site| site.attributes.add(slot, attribute))
    }

    fn edit_call(&mut self, call: ir::Inst, change: impl FnOnce(&mut crate::CallSite) -> Result<()>) -> Result<()> {
        let old = self.body()[call];
        let mut site =
            crate::Operation::of(self.scope(), &old).call.ok_or_else(|| Error::invalid("this is not a call"))?;
        change(&mut site)?;
        let operands = self.body().operands(call).to_vec();
        let row = crate::operation::call_row(self.scope(), self.body(), old.op, site.data(self.scope())?, operands[0]);
        let body = self.body_mut();
        body[call] = body.with_operands(row.with_flags(old.flags), &operands);
        Ok(())
    }

    /// The instruction that was added last at the builder's position, for the calls that do not return theirs.
    pub fn last_inst(&self) -> Option<Inst> {
        let body = self.body();
        let insts = body.insts(self.block);
        let end = self.before.and_then(|before| insts.iter().rposition(|&inst| inst == before)).unwrap_or(insts.len());
        insts[..end].iter().rfind(|&&inst| !body.op(inst).is_gone()).map(|&inst| self.locals.wrap(inst))
    }

    /// Attaches metadata of a kind such as `tbaa`, `range` or `llvm.loop` to an instruction.
    pub fn attach(&mut self, inst: Inst, kind: &str, node: Metadata) -> Result<()> {
        let inst = self.open(inst)?;
        let (kind, node) = self.module.open_attachments(&[(kind.into(), node)])?[0];
        if kind == ir::MdKind::DBG {
            return Err(Error::invalid("an instruction's location is set by `set_location`"));
        }
        let (module, body) = self.parts();
        body.set_attachments(inst, module.cx.metadata.with(body.attachments(inst), kind, node));
        Ok(())
    }

    /// Gives the instructions that are added from now on a `DILocation`, or none.
    pub fn set_location(&mut self, location: Option<Metadata>) -> Result<()> {
        self.location = location.map(|location| self.open_location(location)).transpose()?;
        Ok(())
    }

    fn open_location(&self, location: Metadata) -> Result<ir::Md> {
        let location = self.module.usable_node(location)?;
        if location.is_location() { Ok(location) } else { Err(Error::invalid("this metadata is no location")) }
    }

    /// Adds a debug record before an instruction, after those that are there.
    pub fn add_record(&mut self, before: Inst, record: &DebugRecord) -> Result<()> {
        let before = self.open(before)?;
        let record = self.open_record(record)?;
        self.body_mut().add_record(before, record);
        Ok(())
    }

    pub(crate) fn open_record(&self, record: &DebugRecord) -> Result<ir::DebugRecord> {
        let node = |node| self.module.usable_node(node);
        let operand = |operand: &DebugOperand| {
            Ok(match operand {
                DebugOperand::Value(value) => ir::DebugOperand::Value(self.open_value(*value)?),
                DebugOperand::List(values) => ir::DebugOperand::List(self.open_values(values)?.into()),
                DebugOperand::Node(metadata) => ir::DebugOperand::Node(node(*metadata)?),
                DebugOperand::None => ir::DebugOperand::None,
            })
        };
        let link = |(id, address, expression): &(Metadata, DebugOperand, Metadata)| {
            Ok(Box::new(ir::AssignmentLink {
                id: node(*id)?,
                address: operand(address)?,
                address_expression: node(*expression)?,
            }))
        };
        let kind = record.kind.inner();
        let is_label = kind == ir::DebugKind::Label;
        let has_its_parts =
            record.expression.is_none() == is_label && (record.operand == DebugOperand::None) == is_label;
        if !has_its_parts || record.assignment.is_some() != (kind == ir::DebugKind::Assign) {
            return Err(Error::invalid(format!("a `#{}` does not have these parts", kind.name())));
        }
        Ok(ir::DebugRecord {
            kind,
            operand: operand(&record.operand)?,
            variable: node(record.variable)?,
            expression: record.expression.map(node).transpose()?,
            location: self.open_location(record.location)?,
            link: record.assignment.as_ref().map(link).transpose()?,
        })
    }

    fn definition(&self, result: Value) -> Result<ir::Inst> {
        self.body()
            .as_inst(self.open_value(result)?)
            .ok_or_else(|| Error::invalid("this value is no instruction's result"))
    }
}

/// Drops what was replaced or removed, unless something still uses it.
pub(super) fn settle(body: &mut ir::Body) -> Result<()> {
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
    Ok(())
}
