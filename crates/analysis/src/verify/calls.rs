//! Calls: their signatures, their arguments, their operand bundles, and guaranteed tail calls.

use phinery_ir::{
    Attr, AttrList, AttrMask, Attrs, Body, CallSiteData, ConstKind, Context, GlobalId, Inst, Intrinsic,
    IntrinsicSignature, Opcode, TailKind, Type, Use, Value,
};
use smallvec::SmallVec;

use super::fault::{Check, OrFault, ensure, fault, refuse};
use super::function::Subject;
use super::{Checker, conventions};

/// The attributes that change how an argument is passed.
const ABI: AttrMask = {
    use Attr::*;
    AttrMask::of(&[SRet, ByVal, InAlloca, InReg, AlignStack, SwiftSelf, SwiftAsync, SwiftError, Preallocated, ByRef])
};

/// The bundles of which a call may have only one.
const SINGLE_BUNDLES: [&str; 9] = [
    "deopt",
    "funclet",
    "gc-transition",
    "cfguardtarget",
    "preallocated",
    "gc-live",
    "clang.arc.attachedcall",
    "ptrauth",
    "kcfi",
];

/// Each bundle's tag and operands.
pub(super) fn bundles<'a>(
    cx: &'a Context,
    body: &'a Body,
    call: Inst,
) -> impl Iterator<Item = (&'a [u8], &'a [Value])> + Clone {
    let mut rest = &body.operands(call)[1 + body.call_args(cx, call).len()..];
    let bundles = cx.call_site(body[call].call_site()).bundles.iter();
    bundles.map(move |bundle| (cx.text(bundle.tag), rest.split_off(..bundle.len as usize).unwrap_or_default()))
}

impl Checker<'_> {
    pub(super) fn call(&mut self, subject: &Subject, inst: Inst) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let row = &body[inst];
        let operands = body.operands(inst);
        let site = cx.call_site(row.call_site());
        let signature = cx.signature(site.signature);
        ensure!(operands.len() > site.bundle_operand_count(), "the call lacks the operands of its bundles");
        let callee = &body[operands[0]];
        let args = body.call_args(cx, inst);
        ensure!(
            callee.ty.is_pointer() && row.ty == signature.result,
            "the call does not have the types of its signature"
        );
        let count = signature.params.len();
        ensure!(
            args.len() == count || signature.variadic && args.len() > count,
            "the call passes {} arguments for {count} parameters",
            args.len()
        );
        if let Some(position) = args.iter().zip(&signature.params).position(|(&arg, &param)| body.ty(arg) != param) {
            refuse!("argument {} does not have the type of its parameter", position + 1);
        }

        let function = callee.as_global().and_then(|id| Some((id, self.module.global(id).as_function()?)));
        let intrinsic = function.map_or(Intrinsic::None, |(_, function)| function.intrinsic);
        ensure!(row.intrinsic() == intrinsic, "the call's record of its intrinsic is out of date");
        let intrinsic = function.map(|(id, _)| id).filter(|_| intrinsic != Intrinsic::None);
        let asm = callee.as_const().and_then(|constant| match &cx.constant(constant).kind {
            ConstKind::InlineAsm(asm) => Some(&**asm),
            _ => None,
        });
        let key = (row.call_site(), intrinsic);
        if asm.is_some() || !self.call_sites.contains(&key) {
            let types: SmallVec<[Type; 8]> = args.iter().map(|&arg| body.ty(arg)).collect();
            self.call_site(site, &types, intrinsic, asm.is_some())?;
            // What a site says of a variadic argument has to suit that argument, and so is checked each time.
            if asm.is_some() || cx.attributes.param_sets(site.attrs).len() > count || self.depends_on_call(site.attrs) {
                self.passed_arguments(subject, inst, site)?;
            } else {
                self.call_sites.insert(key);
            }
        }

        if !site.bundles.is_empty() {
            self.operand_bundles(body, inst)?;
        }
        if site.tail == TailKind::MustTail {
            ensure!(asm.is_none(), "inline assembly cannot be a `musttail` call");
            if !self.is_unfinished {
                self.must_tail(subject, inst, site)?;
            }
        }
        match (intrinsic, asm) {
            (Some(id), _) => self.intrinsic_call(subject, inst, id)?,
            (_, Some(asm)) => self.inline_asm(body, inst, asm)?,
            _ => ensure!(row.op != Opcode::CallBr, "`callbr` takes inline assembly"),
        }
        if row.op == Opcode::Invoke && !self.is_unfinished {
            let unwind = body.succs(body.block_of(inst))[1];
            ensure!(
                body.op(super::unwinding::leader(body, unwind)).is_pad(),
                "an invoke must unwind to a block that starts with a pad"
            );
        }
        if subject.subprogram.is_some() && body.location(inst).is_none() {
            self.call_without_location(function.map(|(id, _)| id))?;
        }
        Ok(())
    }

    fn call_site(&mut self, site: &CallSiteData, args: &[Type], intrinsic: Option<GlobalId>, is_asm: bool) -> Check {
        self.attribute_list(site.attrs, site.signature, args, intrinsic.is_some(), is_asm)?;
        ensure!(
            !conventions::NOT_CALLABLE.contains(&site.convention),
            "a function of this calling convention cannot be called"
        );
        match intrinsic {
            Some(id) => {
                ensure!(
                    self.module.global(id).value_type == site.signature,
                    "an intrinsic must be called with its own signature"
                );
                let known = IntrinsicSignature::of_name(self.module.name(id));
                known.map(|known| known.overloads(self.cx, site.signature)).transpose().map_err(fault)?;
            }
            None if is_asm => {}
            None => super::globals::ordinary_signature(self.cx.signature(site.signature))?,
        }
        Ok(())
    }

    /// Do these attributes make demands on the callee or on the arguments' values?
    fn depends_on_call(&self, list: AttrList) -> bool {
        let store = &self.cx.attributes;
        let on_values = AttrMask::of(&[Attr::InAlloca, Attr::SwiftError, Attr::Preallocated, Attr::ImmArg]);
        store.function(list).has_any(AttrMask::of(&[Attr::Speculatable, Attr::Preallocated]))
            || store.param_sets(list).iter().any(|&set| store.get(set).has_any(on_values))
    }

    fn passed_arguments(&self, subject: &Subject, call: Inst, site: &CallSiteData) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let store = &self.cx.attributes;
        let callee = body.direct_callee(call);
        let declared = callee
            .and_then(|id| self.module.global(id).as_function())
            .map_or(AttrList::EMPTY, |function| function.attrs);
        let is_speculatable = |list| store.function(list).has(Attr::Speculatable);
        ensure!(
            !is_speculatable(site.attrs) || is_speculatable(declared),
            "a call can be `speculatable` only if its callee is"
        );
        let names_argument = callee.is_some_and(|id| self.module.name(id) == b"llvm.call.preallocated.arg");
        ensure!(
            names_argument || !store.function(site.attrs).has(Attr::Preallocated),
            "only `llvm.call.preallocated.arg` can be `preallocated`"
        );
        for (position, &arg) in body.call_args(cx, call).iter().enumerate() {
            let attrs = store.param(site.attrs, position);
            let is_plain_slot = body.op(arg) == Opcode::Alloca && !body[arg].stack_slot().inalloca;
            ensure!(!attrs.has(Attr::InAlloca) || !is_plain_slot, "an `inalloca` argument needs an `inalloca` slot");
            ensure!(
                !attrs.has(Attr::SwiftError) || self.is_swifterror(subject, arg),
                "a `swifterror` argument needs a `swifterror` slot or parameter"
            );
            ensure!(
                !attrs.has(Attr::ImmArg) || store.param(declared, position).has(Attr::ImmArg),
                "`immarg` must be on the declaration too"
            );
            let has_bundle = || bundles(cx, body, call).any(|(tag, _)| tag == b"preallocated");
            let is_provided = !attrs.has(Attr::Preallocated) || has_bundle() != (site.tail == TailKind::MustTail);
            ensure!(is_provided, "a `preallocated` argument needs either its bundle or a `musttail` call");
        }
        Ok(())
    }

    /// Is this operand in a `clang.arc.attachedcall` bundle, which may name an intrinsic?
    pub(super) fn is_attached_call(&self, body: &Body, at: Use) -> bool {
        body.op(at.user).is_call() && {
            let site = self.cx.call_site(body[at.user].call_site());
            site.bundles.iter().any(|bundle| self.cx.text(bundle.tag) == b"clang.arc.attachedcall")
        }
    }

    fn operand_bundles(&self, body: &Body, call: Inst) -> Check {
        let all = bundles(self.cx, body, call);
        for single in SINGLE_BUNDLES {
            ensure!(
                all.clone().filter(|(tag, _)| *tag == single.as_bytes()).count() <= 1,
                "a call can have only one \"{single}\" bundle"
            );
        }
        let is_i32 = |value| body.op(value) == Opcode::Int && body.ty(value) == Type::I32;
        let calls = |value, name: &[u8]| {
            let callee =
                body.as_inst(value).filter(|&inst| body.op(inst).is_call()).and_then(|inst| body.direct_callee(inst));
            callee.is_some_and(|id| self.module.name(id) == name)
        };
        for (tag, operands) in all {
            let fits = match (tag, operands) {
                (b"funclet", &[pad]) => matches!(body.op(pad), Opcode::CatchPad | Opcode::CleanupPad),
                (b"ptrauth", &[key, discriminator]) => {
                    is_i32(key) && body.ty(discriminator) == Type::I64 && body.direct_callee(call).is_none()
                }
                (b"kcfi", &[id]) => is_i32(id),
                (b"preallocated", &[token]) => calls(token, b"llvm.call.preallocated.setup"),
                (b"clang.arc.attachedcall", &[function]) => {
                    body.op(function) == Opcode::Global && (body.ty(call).is_pointer() || body.ty(call).is_void())
                }
                (b"cfguardtarget", [_]) => true,
                (
                    b"funclet" | b"ptrauth" | b"kcfi" | b"preallocated" | b"clang.arc.attachedcall" | b"cfguardtarget",
                    _,
                ) => false,
                _ => true,
            };
            ensure!(fits, "the \"{}\" bundle has the wrong operands for this call", tag.escape_ascii());
        }
        Ok(())
    }

    fn must_tail(&self, subject: &Subject, call: Inst, site: &CallSiteData) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let store = &self.cx.attributes;
        let caller = cx.signature(subject.signature);
        let callee = cx.signature(site.signature);
        ensure!(
            caller.variadic == callee.variadic,
            "a `musttail` call and its caller must both take `...`, or neither"
        );
        ensure!(caller.result == callee.result, "a `musttail` call must return its caller's type");
        ensure!(
            subject.function.convention == site.convention,
            "a `musttail` call must have its caller's calling convention"
        );
        let (result, ret) = match *subject.after(call) {
            [cast, ret] if body.op(cast) == Opcode::BitCast && body.operands(cast) == [call.value()] => {
                (cast, Some(ret))
            }
            [ret] => (call, Some(ret)),
            _ => (call, None),
        };
        let ret =
            ret.filter(|&ret| body.op(ret) == Opcode::Ret).or_fault("a `musttail` call must be followed by `ret`")?;
        let is_result =
            |&value: &Value| value == result.value() || matches!(body.op(value), Opcode::Undef | Opcode::Poison);
        ensure!(body.operands(ret).iter().all(is_result), "the result of a `musttail` call must be returned");

        if conventions::FOR_TAIL_CALLS.contains(&site.convention) {
            let barred =
                AttrMask::of(&[Attr::InAlloca, Attr::InReg, Attr::SwiftError, Attr::Preallocated, Attr::ByRef]);
            let mut sets = store.param_sets(site.attrs).iter().chain(store.param_sets(subject.function.attrs));
            ensure!(
                !callee.variadic && !sets.any(|&set| store.get(set).has_any(barred)),
                "this convention cannot pass such arguments in a `musttail` call"
            );
            return Ok(());
        }
        ensure!(
            body[call].intrinsic() != Intrinsic::None || caller.params == callee.params,
            "a `musttail` call must have its caller's parameter types"
        );
        let passed_alike = |a: &Attrs, b: &Attrs| {
            let abi = a.known().intersection(ABI);
            let is_copied = abi.contains(Attr::ByVal) || abi.contains(Attr::ByRef);
            abi == b.known().intersection(ABI)
                && abi.iter().chain(is_copied.then_some(Attr::Align)).all(|attr| a.payload(attr) == b.payload(attr))
        };
        let is_same =
            |position| passed_alike(store.param(subject.function.attrs, position), store.param(site.attrs, position));
        ensure!(
            (0..caller.params.len()).all(is_same),
            "a `musttail` call must pass each argument as its caller received it"
        );
        Ok(())
    }
}
