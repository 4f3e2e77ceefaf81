//! Calls to the C library whose meaning is simple enough to fold or to spell in the IR.

use phinery_analysis::{Address, Base};
use phinery_ir::{Align, Attr, ConstKind, Flags, Inst, Intrinsic, Opcode, Row, Type, Value};

use super::walk::Simplifier;
use crate::owners::library::{self, Known};

impl<'a> Simplifier<'a> {
    pub(super) fn simplify_library_call(&mut self, inst: Inst) -> Option<Value> {
        let callee = self.body.direct_callee(inst)?;
        let known = library::recognize(self.program.module, callee)?.known?;
        let call = self.program.call(self.body, inst);
        let is_forbidden = call.has(Attr::NoBuiltin) || call.has(Attr::StrictFp) || !call.site.bundles.is_empty();
        if call.callee.is_none() || is_forbidden || library::is_disabled_in(self.program.module, self.attrs, callee) {
            return None;
        }
        let ty = self.body.ty(inst);
        let module = self.program.module;
        match (known, self.body.operands(inst)) {
            (Known::Length, &[_, text]) => self.c_string(text).map(|text| self.body.int(ty, text.len() as u128)),
            (Known::CompareStrings, &[_, a, b]) => {
                let order = self.c_string(a)?.cmp(self.c_string(b)?);
                Some(self.body.int(ty, order as i128 as u128))
            }
            (Known::CompareBytes, &[_, a, b, len]) => self.compare_bytes(ty, a, b, len),
            (Known::Transfer(intrinsic), &[_, dest, mut source, len]) => {
                if intrinsic == Intrinsic::Memset {
                    source = self.emit_op(Opcode::Trunc, Type::I8, &[source]);
                }
                let row = self.intrinsics.transfer(
                    module,
                    self.body,
                    intrinsic,
                    (dest, Align::ONE),
                    (source, Align::ONE),
                    len,
                );
                let transfer = self.place(row);
                self.visit_call(transfer);
                Some(dest)
            }
            (Known::Magnitude, &[_, number]) => {
                let is_min_poison = self.body.bool(true);
                let row = self.intrinsics.call(module, self.body, Intrinsic::Abs, ty, &[number, is_min_poison]);
                Some(self.emit(row))
            }
            _ => None,
        }
    }

    /// The bytes from a constant pointer to the end of its constant array.
    fn constant_bytes(&self, pointer: Value) -> Option<&'a [u8]> {
        let address = Address::of(self.cx, self.body, pointer);
        let (Base::Global(id), None) = (address.stem, address.index) else { return None };
        let initializer = self
            .program
            .module
            .definitive_initializer(id)
            .filter(|_| self.memory.aliases.is_unchanging(self.body, address.stem))?;
        let constant = self.cx.constant(initializer);
        let ConstKind::Data(bytes) = &constant.kind else { return None };
        bytes
            .get(usize::try_from(address.offset).ok()?..)
            .filter(|_| self.cx.member_type(constant.ty, 0) == Some(Type::I8))
    }

    fn c_string(&self, pointer: Value) -> Option<&'a [u8]> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.constant_bytes(pointer)?).ok()?.to_bytes())
    }

    /// Longer comparisons are left to the code generator, which expands them well.
    fn compare_bytes(&mut self, ty: Type, a: Value, b: Value, len: Value) -> Option<Value> {
        let len = self.body.as_int(len);
        if a == b || len == Some(0) {
            return Some(self.body.int(ty, 0));
        }
        let len = usize::try_from(len?).ok()?;
        if let Some((a, b)) = self.constant_bytes(a).and_then(|a| a.get(..len).zip(self.constant_bytes(b)?.get(..len)))
        {
            return Some(self.body.int(ty, a.cmp(b) as i128 as u128));
        }
        if len != 1 || self.is_invalid_pointer(a) || self.is_invalid_pointer(b) {
            return None;
        }
        let [a, b] = [a, b].map(|pointer| {
            let load = self.place(Row::load(Type::I8, pointer, Align::ONE));
            self.visit_load(load);
            self.emit_op(Opcode::ZExt, ty, &[self.body.resolve(load.value())])
        });
        Some(self.emit(Row::new(Opcode::Sub, ty, &[a, b]).with_flags(Flags::NSW)))
    }
}
