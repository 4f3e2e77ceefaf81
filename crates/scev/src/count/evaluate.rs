//! Counts for a test of constants alone, which can simply be run.

use phinery_analysis::Loop;
use phinery_ir::{Const, ConstKind, IntPredicate, Module, Opcode, Type};

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Node};

/// How many iterations of a test with no closed form are tried.
const MAX_EVALUATED: u128 = 260;
/// Wide enough for a count up to that.
const COUNT_WIDTH: u32 = 16;

impl Evolution<'_, '_> {
    pub(super) fn evaluated_limit(&mut self, stay: Expr, id: Loop) -> Option<Limit> {
        for iteration in 0..MAX_EVALUATED {
            let count = self.exprs.constant(COUNT_WIDTH, iteration);
            let outcome = self.exprs.at_iteration(stay, id, count).or_else(|| self.table_test(stay, id, count))?;
            if self.exprs.as_constant(outcome)? == 0 {
                return Some(self.certain(count));
            }
        }
        None
    }

    /// Whether an entry of a constant table is zero, or is not, in one iteration.
    fn table_test(&mut self, test: Expr, id: Loop, count: Expr) -> Option<Expr> {
        let body = self.body;
        let module = self.program.module;
        let Node::Compare(predicate @ (IntPredicate::Eq | IntPredicate::Ne), entry, zero) = *self.exprs.node(test)
        else {
            return None;
        };
        let (&Node::Unknown(load, Some(block)), Some(0)) = (self.exprs.node(entry), self.exprs.as_constant(zero))
        else {
            return None;
        };
        if body.op(load) != Opcode::Load || !body[load].is_plain_access() {
            return None;
        }
        let pointer = body[load].address();
        let base = self.base_outside(pointer, id)?;
        let (table, lead) = phinery_analysis::global_offset(&module.cx, body.to_const(&module.cx, base)?)?;
        let contents = module
            .definitive_initializer(table)
            .filter(|_| module.global(table).as_variable().is_some_and(|table| table.is_constant))?;
        let address = self.of_in(pointer, block)?;
        let origin = self.of(base)?;
        let address = self.exprs.at_iteration(address, id, count)?;
        let offset = self.exprs.sub(address, origin);
        let offset = u64::try_from(self.exprs.as_signed(offset)? + i128::from(lead)).ok()?;
        let is_zero = entry_is_zero(module, contents, offset, body.ty(load))?;
        Some(self.exprs.truth(is_zero == (predicate == IntPredicate::Eq)))
    }
}

/// Is what a load of type `ty` finds at `offset` in a table zero? `None` if that is not known.
fn entry_is_zero(module: &Module, table: Const, offset: u64, ty: Type) -> Option<bool> {
    let entry = phinery_semantics::fold_load(module, table, offset, ty)?;
    match module.cx.constant(entry).kind {
        ref kind @ (ConstKind::Int(_) | ConstKind::Null) => Some(kind.is_zero()),
        // A declaration may be weak, and other address spaces may have an object at zero.
        ConstKind::Global(global) if !module.global(global).is_declaration() && ty == Type::PTR => Some(false),
        _ => None,
    }
}
