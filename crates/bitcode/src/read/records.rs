//! Locations and debug records, which are written after the instruction that they belong to.
//!
//! Before LLVM 19 a debug record was a call to an `llvm.dbg.*` intrinsic. Such a call waits for its location, and then for
//! the next instruction.

use phinery_ir::{AssignmentLink, DebugKind, DebugOperand, DebugRecord, Inst, Md};
use phinery_reader::upgrade;

use super::function::FunctionReader;
use super::metadata::{self, Local, as_node};
use crate::codes::{DEBUG_RECORDS, inst};
use crate::error::ensure;
use crate::stream::Fields;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Records {
    last_location: Option<Md>,
    /// The last call. Without a location it means nothing, and LLVM drops it.
    unlocated: Option<DebugRecord>,
    located: Vec<DebugRecord>,
}

impl FunctionReader<'_, '_> {
    fn last_instruction(&self) -> Result<Option<Inst>> {
        self.insts.last().copied().ok_or_else(|| Error::new("debug info comes before any instruction"))
    }

    #[inline]
    pub(super) fn location(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        if code == inst::LOCATION {
            let [line, column, scope, inlined_at] = fields.array()?;
            let scope = as_node(self.node(scope.wrapping_sub(1))?)?;
            let inlined_at = inlined_at.checked_sub(1).map(|number| as_node(self.node(number)?)).transpose()?;
            let location = metadata::location(line, column, scope, inlined_at, fields);
            self.records.last_location = Some(self.cx.metadata.location(location));
        }
        let last = self.last_instruction()?;
        let Records { last_location, unlocated, located } = &mut self.records;
        match last {
            Some(inst) => self.body.set_location(inst, *last_location),
            None => located.extend(
                unlocated.take().zip(*last_location).map(|(record, location)| DebugRecord { location, ..record }),
            ),
        }
        Ok(())
    }

    /// Puts the calls that have become records before `inst`.
    #[inline(always)]
    pub(super) fn hand_records_to(&mut self, inst: Inst) {
        if !self.records.located.is_empty() {
            self.records.located.drain(..).for_each(|record| self.body.add_record(inst, record));
        }
    }

    pub(super) fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let inst = self.last_instruction()?.ok_or_else(|| Error::new("a debug record follows a debug intrinsic"))?;
        let kind = DEBUG_RECORDS.decode(code.into())?;
        let location = self.next_node(&mut fields)?;
        let variable = self.next_node(&mut fields)?;
        let mut record =
            DebugRecord { kind, operand: DebugOperand::None, variable, expression: None, location, link: None };
        if kind != DebugKind::Label {
            record.expression = Some(self.next_node(&mut fields)?);
            record.operand = match code {
                inst::DEBUG_SIMPLE_VALUE => DebugOperand::Value(self.typed_value(&mut fields)?),
                _ => self.debug_operand(fields.next()?)?,
            };
        }
        if kind == DebugKind::Assign {
            let id = self.next_node(&mut fields)?;
            let address_expression = self.next_node(&mut fields)?;
            record.link =
                Some(AssignmentLink { id, address: self.debug_operand(fields.next()?)?, address_expression }.into());
        }
        self.body.add_record(inst, record);
        Ok(())
    }

    fn next_node(&self, fields: &mut Fields) -> Result<Md> {
        as_node(self.node(fields.next()?)?)
    }

    /// The arguments of a call to the intrinsic `name`.
    pub(super) fn record_from_call(&mut self, kind: DebugKind, name: &[u8], mut fields: Fields) -> Result<()> {
        let numbers = (0..fields.0.len()).map(|_| self.metadata_number(&mut fields)).collect::<Result<Vec<_>>>()?;
        let mut arguments = Fields(&numbers);
        let is_label = kind == DebugKind::Label;
        let operand = if is_label { DebugOperand::None } else { self.debug_operand(arguments.next()?)? };
        let variable = self.next_node(&mut arguments)?;
        let mut expression = (!is_label).then(|| self.next_node(&mut arguments)).transpose()?;
        if name == b"llvm.dbg.addr" {
            expression = expression.map(|expression| upgrade::dereferenced(self.cx, expression));
        }
        let mut link = None;
        if kind == DebugKind::Assign {
            let id = self.next_node(&mut arguments)?;
            let address = self.debug_operand(arguments.next()?)?;
            link = Some(AssignmentLink { id, address, address_expression: self.next_node(&mut arguments)? }.into());
        }
        self.records.unlocated = Some(DebugRecord { kind, operand, variable, expression, location: variable, link });
        Ok(())
    }

    /// The metadata with this number, with any constant or local value in it as a value of the function.
    pub(super) fn debug_operand(&mut self, number: u64) -> Result<DebugOperand> {
        let Some(Local::List(members)) = self.local(number) else { return self.lone_operand(number) };
        let value = |&member: &u64| match self.lone_operand(member)? {
            DebugOperand::Value(value) => Ok(value),
            _ => Err(Error::new("a `!DIArgList` can only hold values")),
        };
        members.iter().map(value).collect::<Result<_>>().map(DebugOperand::List)
    }

    fn local(&self, number: u64) -> Option<Local> {
        let index = usize::try_from(number).ok()?.checked_sub(self.tables.metadata.len())?;
        self.metadata.locals.get(index)?.clone()
    }

    fn lone_operand(&mut self, number: u64) -> Result<DebugOperand> {
        if let Some(Local::Value(ty, value)) = self.local(number) {
            ensure!(value <= u32::MAX.into(), "there is no such value");
            return Ok(DebugOperand::Value(self.numbered(value as u32, ty)));
        }
        let md = self.node(number)?;
        Ok(match self.cx.metadata.as_const(md) {
            Some(constant) => DebugOperand::Value(self.body.constant(self.cx, constant)),
            None => DebugOperand::Node(md),
        })
    }
}
