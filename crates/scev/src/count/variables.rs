//! Finds how the unknown values in one exit's test change, where their own instructions say so.

use phinery_analysis::Loop;
use phinery_ir::{Flags, Opcode, Value};
use smallvec::SmallVec;

use super::Variable;
use crate::Evolution;
use crate::expr::{Expr, Node, Recurrence};
use crate::loops::LoopInputs;

impl Evolution<'_, '_> {
    pub(super) fn variables_in(&mut self, test: Expr, id: Loop) -> SmallVec<[Variable; 2]> {
        let mut variables = SmallVec::<[Variable; 2]>::new();
        let mut pending = SmallVec::<[Expr; 8]>::from_slice(&[test]);
        while let Some(expr) = pending.pop() {
            match *self.exprs.node(expr) {
                Node::Unknown(value, Some(home)) if self.forest.contains(id, home) => {
                    if variables.iter().all(|known| known.symbol != expr) {
                        variables.extend(self.carried(expr, value, id).or_else(|| self.shifted(expr, value, id)));
                    }
                }
                Node::Recurrence { .. } => {}
                ref node => pending.extend(node.operands()),
            }
        }
        variables
    }

    /// A phi of the loop's header.
    fn carried(&mut self, symbol: Expr, value: Value, id: Loop) -> Option<Variable> {
        let header = self.forest.header(id);
        let LoopInputs { start, next, .. } =
            self.loop_inputs(self.body.as_inst(value)?).filter(|inputs| inputs.id == id)?;
        Some(Variable { symbol, start: self.of_in(start, header)?, next: self.of_in(next, header)? })
    }

    /// An invariant that is shifted by a counter is shifted a little further in each iteration. The counter cannot
    /// come round again, because the shift is poison before that.
    fn shifted(&mut self, symbol: Expr, value: Value, id: Loop) -> Option<Variable> {
        let row = Some(&self.body[value]).filter(|row| matches!(row.op, Opcode::Shl | Opcode::LShr))?;
        let header = self.forest.header(id);
        let shifted = self.of_in(row.first(), header).filter(|&shifted| self.exprs.is_invariant(shifted, id))?;
        let amount = self.of_in(row.second(), header)?;
        let exprs = &mut self.exprs;
        let width = exprs.width(symbol);
        let Recurrence { start, step, .. } = exprs.as_recurrence(amount, id)?;
        // The step's power of two must be positive, or `nsw` on the product would say more than it does on the shift.
        let step = exprs.as_constant(step).filter(|&step| step < u128::from(width - 1))?;
        let power = exprs.constant(width, 1 << step);
        let next = match row.op {
            Opcode::Shl => exprs.flagged(Opcode::Mul, row.flags & (Flags::NUW | Flags::NSW), symbol, power),
            _ => exprs.div(symbol, power),
        };
        Some(Variable { symbol, start: exprs.bitwise(row.op, shifted, start), next })
    }
}
