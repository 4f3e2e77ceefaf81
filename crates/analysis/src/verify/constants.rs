//! Constants. Each is checked once as an operand, and once as metadata mentions it.

use phinery_ir::{Const, ConstData, ConstExpr, ConstKind, GlobalId, GlobalKind, Intrinsic, Opcode, Type};
use smallvec::SmallVec;

use super::Checker;
use super::fault::{Check, ensure};
use super::operations::{binary, cast, gep, lanes, uniform_int};

impl Checker<'_> {
    /// A global whose address is used as a value.
    #[inline]
    pub(super) fn address_taken(&self, id: GlobalId) -> Check {
        ensure!(
            !self.module.is_removed(id),
            "this names a global that was removed, or an intrinsic that can only be called"
        );
        let is_intrinsic =
            self.module.global(id).as_function().is_some_and(|function| function.intrinsic != Intrinsic::None);
        ensure!(!is_intrinsic, "an intrinsic can only be called");
        Ok(())
    }

    pub(super) fn constant(&mut self, constant: Const) -> Check {
        self.constant_as(constant, true)
    }

    /// A constant in metadata or in a debug record, which may name an intrinsic or a global that is gone.
    pub(super) fn mentioned_constant(&mut self, constant: Const) -> Check {
        self.constant_as(constant, false)
    }

    fn constant_as(&mut self, constant: Const, is_used: bool) -> Check {
        let cx = self.cx;
        let module = self.module;
        let ty = cx.constant(constant).ty;
        let kind = &cx.constant(constant).kind;
        ensure!(!matches!(kind, ConstKind::InlineAsm(_)), "inline assembly can only be called");
        let is_plain = kind.parts().is_empty() && kind.global().is_none() && !matches!(kind, ConstKind::Expr(_));
        if is_plain || !self.constants.insert((constant, is_used)) {
            return Ok(());
        }
        kind.parts().iter().try_for_each(|&part| self.constant_as(part, is_used))?;
        match *kind {
            ConstKind::Expr(ref expr) => self.expression(ty, expr)?,
            ConstKind::Global(_) | ConstKind::NoCfi(_) if !is_used => {}
            // The Objective-C runtime functions are intrinsics in name only.
            ConstKind::Global(id) | ConstKind::NoCfi(id) if !module.name(id).starts_with(b"llvm.objc.") => {
                self.address_taken(id)?
            }
            ConstKind::DsoLocalEquivalent(id) => {
                ensure!(module.global(id).value_type.is_function(), "`dso_local_equivalent` takes a function");
            }
            ConstKind::BlockAddress { function, label } => {
                let is_entry =
                    module.body(function).is_some_and(|body| body.address_label(body.entry()) == Some(label));
                ensure!(!is_entry, "the address of an entry block cannot be taken");
                ensure!(
                    matches!(module.global(function).kind, GlobalKind::Function(_)),
                    "`blockaddress` takes a function"
                );
            }
            ConstKind::PtrAuth(ref operands) => {
                let [pointer, key, discriminator, address, symbol] = operands.map(|operand| cx.constant(operand));
                let is_int = |data: &ConstData, ty| data.ty == ty && matches!(data.kind, ConstKind::Int(_));
                let fits = [pointer, address, symbol].iter().all(|data| data.ty.is_pointer());
                ensure!(
                    fits && is_int(key, Type::I32) && is_int(discriminator, Type::I64),
                    "`ptrauth` takes a pointer, an `i32`, an `i64` and pointers"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn expression(&self, ty: Type, expr: &ConstExpr) -> Check {
        let cx = self.cx;
        let types: SmallVec<[Type; 4]> = expr.operands.iter().map(|&operand| cx.constant(operand).ty).collect();
        match (expr.op, &types[..]) {
            (op, &[from]) if op.is_cast() => cast(cx, op, from, ty),
            (op, &[left, right]) if op.is_binary() => binary(cx, op, ty, left, right),
            (Opcode::Gep, &[base, ref indices @ ..]) => {
                let values = expr.operands[1..].iter().map(|&index| uniform_int(cx, index));
                gep(cx, ty, expr.source_type, base, indices.iter().copied().zip(values))
            }
            (op, types) => lanes(cx, op, ty, types, || expr.operands.last().copied()),
        }
    }
}
