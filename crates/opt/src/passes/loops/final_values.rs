//! The closed form of a value in its loop's last iteration.

use phinery_ir::{Body, Inst, Opcode, Row, Value};
use phinery_scev::{Builder, Evolution, Expr, Exprs, Node};

use super::expansion::{Site, Start};
use crate::owners::loops::LoopShape;

/// The most that all the closed forms of one loop may cost, in instructions.
const MAX_COST: u32 = 72;

enum ClosedForm {
    Number(Expr),
    /// A value from before the loop, plus a number that does not depend on it. The result is poison whenever that value
    /// is, since it differs for each number in its place. So it needs no `freeze`, which would hide an outer loop's sum.
    Sum(Value, Expr),
    Pointer(Start),
}

#[derive(Default)]
pub(super) struct FinalValues(Vec<(Inst, ClosedForm)>);

impl ClosedForm {
    fn sum(body: &Body, evolution: &mut Evolution<'_, '_>, shape: &LoopShape, inst: Inst, last: Expr) -> Option<Self> {
        let starts = body.phis(shape.header()).map(|phi| body.incoming(phi, shape.entry()));
        starts.filter(|&start| body.ty(start) == body.ty(inst)).find_map(|start| {
            let base = evolution.of_in(start, shape.header())?;
            let is_itself = matches!(*evolution.exprs.node(base), Node::Unknown(value, _) if value == start);
            evolution.exprs.added_to(last, base).filter(|_| is_itself).map(|added| Self::Sum(start, added))
        })
    }
}

impl FinalValues {
    /// The loop's count must be exact, and its last iteration must compute each of `insts`.
    pub fn of(body: &Body, evolution: &mut Evolution<'_, '_>, shape: &LoopShape, insts: &[Inst]) -> Option<Self> {
        let mut forms = Vec::new();
        let mut numbers = Vec::new();
        for &inst in insts {
            let last = evolution.last_value(inst.value(), shape.id)?;
            let form = match body.ty(inst).is_pointer() {
                true => ClosedForm::Pointer(Start::of(evolution, shape, inst.value(), last)?),
                false => ClosedForm::sum(body, evolution, shape, inst, last).unwrap_or(ClosedForm::Number(last)),
            };
            numbers.push(last);
            forms.push((inst, form));
        }
        (evolution.exprs.shared_cost(numbers)? <= MAX_COST).then_some(Self(forms))
    }

    pub fn expand(self, site: &mut Site<'_, '_>, exprs: &Exprs<'_>) -> Vec<(Inst, Value)> {
        let mut values = Vec::new();
        let mut expander = site.expander(exprs);
        for (inst, form) in &self.0 {
            let value = match *form {
                ClosedForm::Number(expr) => expander.expand(expr),
                ClosedForm::Sum(base, added) => {
                    let added = expander.expand(added);
                    let ty = expander.builder.unit.body.ty(base);
                    expander.builder.emit(Row::new(Opcode::Add, ty, &[base, added]))
                }
                ClosedForm::Pointer(_) => continue,
            };
            values.push((*inst, value));
        }
        for (inst, form) in self.0 {
            if let ClosedForm::Pointer(start) = form {
                values.push((inst, start.expand(site, exprs)));
            }
        }
        values
    }
}
