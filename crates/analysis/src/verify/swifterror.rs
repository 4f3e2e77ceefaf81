//! `swifterror` slots and parameters. They become a register, so their addresses may be put to few uses.

use phinery_ir::{Attr, Inst, Opcode, Value};

use super::Checker;
use super::fault::{Check, ensure};
use super::function::Subject;

impl Checker<'_> {
    pub(super) fn is_swifterror(&self, subject: &Subject, value: Value) -> bool {
        match subject.body[value].as_arg() {
            Some(position) => {
                self.is_unfinished || self.cx.attributes.param(subject.function.attrs, position).has(Attr::SwiftError)
            }
            None => subject.body.op(value) == Opcode::Alloca && subject.body[value].stack_slot().swifterror,
        }
    }

    pub(super) fn swifterror_uses(&self, subject: &Subject, inst: Inst) -> Check {
        let body = subject.body;
        let store = &self.cx.attributes;
        for (index, _) in
            body.operands(inst).iter().enumerate().filter(|&(_, &operand)| self.is_swifterror(subject, operand))
        {
            // The first operand is an access's address or a call's callee, and the arguments follow it.
            let is_allowed = match (body.op(inst), index.checked_sub(1)) {
                (Opcode::Load | Opcode::Store, None) => true,
                (Opcode::Call | Opcode::Invoke, Some(position)) => {
                    let declared = body
                        .direct_callee(inst)
                        .and_then(|id| self.module.global(id).as_function())
                        .map(|callee| callee.attrs);
                    let mut lists = declared.into_iter().chain([self.cx.call_site(body[inst].call_site()).attrs]);
                    lists.any(|list| store.param(list, position).has(Attr::SwiftError))
                }
                _ => false,
            };
            ensure!(is_allowed, "a `swifterror` value can only be loaded from, stored to, or passed as `swifterror`");
        }
        Ok(())
    }
}
