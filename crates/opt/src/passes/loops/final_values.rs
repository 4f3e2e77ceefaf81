//! The closed form of a value in its loop's last iteration.

use phinery_ir::{Body, Inst, Value};
use phinery_scev::{Evolution, Expr, Exprs};

use super::expansion::Site;
use super::idioms::Start;
use crate::owners::loops::LoopShape;

/// The most that all the closed forms of one loop may cost, in instructions.
const MAX_COST: u32 = 72;

enum ClosedForm {
    Number(Expr),
    Pointer(Start),
}

#[derive(Default)]
pub(super) struct FinalValues(Vec<(Inst, ClosedForm)>);

impl FinalValues {
    /// The loop's count must be exact, and its last iteration must compute each of `insts`.
    pub fn of(body: &Body, evolution: &mut Evolution<'_, '_>, shape: &LoopShape, insts: &[Inst]) -> Option<Self> {
        let mut forms = Vec::new();
        let mut numbers = Vec::new();
        for &inst in insts {
            let last = evolution.last_value(inst.value(), shape.id)?;
            numbers.push(last);
            let form = match body.ty(inst).is_pointer() {
                true => ClosedForm::Pointer(Start::of(evolution, shape, inst.value(), last)?),
                false => ClosedForm::Number(last),
            };
            forms.push((inst, form));
        }
        (evolution.exprs.shared_cost(numbers)? <= MAX_COST).then_some(Self(forms))
    }

    pub fn expand(self, site: &mut Site<'_, '_>, exprs: &Exprs<'_>) -> Vec<(Inst, Value)> {
        let mut values = Vec::new();
        let mut expander = site.expander(exprs);
        for (inst, form) in &self.0 {
            if let ClosedForm::Number(expr) = form {
                values.push((*inst, expander.expand(*expr)));
            }
        }
        for (inst, form) in self.0 {
            if let ClosedForm::Pointer(start) = form {
                values.push((inst, start.expand(site, exprs)));
            }
        }
        values
    }
}
