//! Inline assembly: its constraints must be well formed, and fit the call's arguments, result and labels.

use phinery_ir::{Attr, Body, InlineAsm, Inst, Opcode, TypeKind};

use super::Checker;
use super::fault::{Check, ensure};

/// What one constraint stands for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Output,
    Input,
    Label,
    Clobber,
}

/// A constraint's role, and the codes that follow its mark.
fn split_constraint(constraint: &[u8]) -> Check<(Role, &[u8])> {
    let (role, codes) = match constraint {
        [b'=', codes @ ..] => (Role::Output, codes),
        [b'!', codes @ ..] => (Role::Label, codes),
        [b'~', codes @ ..] => (Role::Clobber, codes),
        codes => (Role::Input, codes),
    };
    let last = |brace: u8| codes.iter().rposition(|&byte| byte == brace);
    let is_closed = last(b'{') <= last(b'}');
    let has_more_than_modifiers = codes.iter().any(|byte| !b"*&%".contains(byte));
    ensure!(is_closed && has_more_than_modifiers, "`{}` is not a constraint", constraint.escape_ascii());
    Ok((role, codes))
}

impl Checker<'_> {
    pub(super) fn inline_asm(&self, body: &Body, call: Inst, asm: &InlineAsm) -> Check {
        let cx = self.cx;
        let site = cx.call_site(body[call].call_site());
        let text = cx.text(asm.constraints);
        let signature = cx.signature(site.signature);
        let args = body.call_args(cx, call);
        ensure!(asm.signature == site.signature, "inline assembly must be called with its own signature");
        ensure!(!signature.variadic, "inline assembly cannot take `...`");
        let mut results = 0;
        let mut arguments = 0;
        let mut labels = 0;
        let mut has_input = false;
        let mut has_clobber = false;
        for constraint in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
            let (role, codes) = split_constraint(constraint)?;
            let is_indirect = codes.starts_with(b"*");
            let is_in_order = match role {
                Role::Output => !has_input && !has_clobber && labels == 0,
                Role::Input | Role::Label => !has_clobber,
                Role::Clobber => codes.starts_with(b"{"),
            };
            ensure!(
                is_in_order,
                "the constraints must list the outputs, the inputs and labels, and then the clobbered registers"
            );
            match role {
                Role::Clobber => has_clobber = true,
                Role::Label => labels += 1,
                Role::Output if !is_indirect => results += 1,
                // An indirect output is written through an argument.
                Role::Output | Role::Input => {
                    let is_pointer = args.get(arguments).is_none_or(|&arg| body.ty(arg).is_pointer());
                    ensure!(!is_indirect || is_pointer, "an indirect constraint takes a pointer");
                    let has_type = cx.attributes.param(site.attrs, arguments).has(Attr::ElementType);
                    ensure!(
                        has_type == is_indirect,
                        "an argument has `elementtype` just if its constraint is indirect"
                    );
                    arguments += 1;
                    has_input |= role == Role::Input;
                }
            }
        }
        let fits = match cx.type_kind(signature.result) {
            TypeKind::Struct(body) => results > 1 && body.fields.len() == results,
            _ => results == usize::from(!signature.result.is_void()),
        };
        ensure!(fits, "the result's type does not fit the {results} output constraints");
        ensure!(arguments == args.len(), "the constraints ask for {arguments} arguments");
        let is_callbr = body.op(call) == Opcode::CallBr;
        let targets = if is_callbr { body.succs(body.block_of(call)).len() - 1 } else { 0 };
        ensure!(labels == targets, "there must be one label constraint for each indirect target of a `callbr`");
        ensure!(!is_callbr || !asm.unwinds, "a `callbr` cannot unwind");
        Ok(())
    }
}
