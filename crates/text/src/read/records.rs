//! Debug records, and the calls to `llvm.dbg.*` that they replaced. Both wait for the instruction that follows them.

use phinery_ir::{AssignmentLink, DebugKind, DebugOperand, DebugRecord, Inst, Md, MdKind, Type, Value};
use phinery_reader::upgrade;

use super::Parser;
use crate::Result;

impl Parser<'_, '_> {
    /// Puts the records that were just read before `inst`.
    #[inline]
    pub(super) fn hand_records_to(&mut self, inst: Inst) {
        if !self.state.records.is_empty() {
            self.state.records.drain(..).for_each(|record| self.body.add_record(inst, record));
        }
    }

    /// Reads the records that are next, for the instruction that follows them.
    #[inline]
    pub fn debug_records(&mut self) -> Result<()> {
        while self.peek() == b'#' {
            let start = self.offset();
            self.skip_sigil();
            let kind = self.keyword(DebugKind::from_name);
            let kind = kind.ok_or_else(|| self.error_at(start, "expected a debug record, such as `#dbg_value`"))?;
            self.expect(b'(')?;
            let mut record = self.record_operands(kind, |_| Ok(()))?;
            self.expect(b',')?;
            record.location = self.node()?;
            self.expect(b')')?;
            self.state.records.push(record);
        }
        Ok(())
    }

    /// A record but for its location, for which the variable stands in. `prefix` reads what stands before each operand.
    fn record_operands(&mut self, kind: DebugKind, prefix: fn(&mut Self) -> Result<()>) -> Result<DebugRecord> {
        let next_node = |parser: &mut Self| -> Result<Md> {
            parser.expect(b',')?;
            prefix(parser)?;
            parser.node()
        };
        prefix(self)?;
        let (operand, variable, expression) = match kind {
            DebugKind::Label => (DebugOperand::None, self.node()?, None),
            _ => (self.debug_operand()?, next_node(self)?, Some(next_node(self)?)),
        };
        let mut link = None;
        if kind == DebugKind::Assign {
            let id = next_node(self)?;
            self.expect(b',')?;
            prefix(self)?;
            link = Some(
                AssignmentLink { id, address: self.debug_operand()?, address_expression: next_node(self)? }.into(),
            );
        }
        Ok(DebugRecord { kind, operand, variable, expression, location: variable, link })
    }

    fn debug_operand(&mut self) -> Result<DebugOperand> {
        if self.peek() != b'!' {
            return self.wrapped_value().map(DebugOperand::Value);
        }
        if !self.eat_symbol("!DIArgList") {
            return self.metadata().map(DebugOperand::Node);
        }
        let mut values = Vec::new();
        self.expect(b'(')?;
        self.list(b')', |parser| parser.wrapped_value().map(|value| values.push(value)))?;
        Ok(DebugOperand::List(values.into()))
    }

    /// A typed value where metadata is expected.
    pub(super) fn wrapped_value(&mut self) -> Result<Value> {
        match (self.offset(), self.ty()?) {
            (start, Type::METADATA) => Err(self.error_at(start, "metadata cannot wrap metadata")),
            (_, ty) => self.value(ty),
        }
    }

    /// Steps over the name of an `llvm.dbg.*` intrinsic, if that is next.
    pub(super) fn debug_intrinsic(&mut self) -> Option<DebugKind> {
        let mut after = self.cursor;
        after.skip_sigil();
        let kind = after.keyword(upgrade::record_kind)?;
        self.cursor = after;
        Some(kind)
    }

    /// The rest of a call to an `llvm.dbg.*` intrinsic.
    pub(super) fn record_from_call(&mut self, start: usize, kind: DebugKind) -> Result<()> {
        self.expect(b'(')?;
        let mut record = self.record_operands(kind, |parser| {
            // Before LLVM 6, `llvm.dbg.value` also took an offset, which was always zero.
            if parser.eat_word("i64") {
                parser.number::<u64>()?;
                parser.expect(b',')?;
            }
            parser.expect_word("metadata")
        })?;
        self.expect(b')')?;
        self.function_attrs()?;
        let mut location = None;
        while self.eat(b',') {
            if let (MdKind::DBG, node) = self.attachment()? {
                location = Some(node);
            }
        }
        if self.text()[start..].starts_with(b"@llvm.dbg.addr") {
            record.expression = record.expression.map(|expression| upgrade::dereferenced(self.cx, expression));
        }
        // Without a location the record means nothing, and LLVM drops it.
        self.state.records.extend(location.map(|location| DebugRecord { location, ..record }));
        Ok(())
    }
}
