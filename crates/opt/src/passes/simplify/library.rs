//! Calls to the C library whose meaning is simple enough to fold or to spell in the IR.

use phinery_ir::{Align, Attr, Inst, IntPredicate, Intrinsic, Opcode, Row, Type, Value};
use phinery_semantics::MathsFunction;
use smallvec::SmallVec;

use super::walk::Simplifier;
use crate::owners::library::{self, Known};

/// `strncpy` is spelled out only up to this many bytes.
const MAX_PADDED_LEN: u128 = 1 << 12;

impl Simplifier<'_> {
    pub(super) fn simplify_library_call(&mut self, inst: Inst) -> Option<Value> {
        let callee = self.body.direct_callee(inst)?;
        let entry = library::recognize(self.program.module, callee)?;
        let known = entry.known?;
        let call = self.program.call(self.body, inst);
        let is_forbidden = call.has(Attr::NoBuiltin) || call.has(Attr::StrictFp) || !call.site.bundles.is_empty();
        if call.callee.is_none() || is_forbidden || library::is_disabled_in(self.program.module, self.attrs, callee) {
            return None;
        }
        let ty = self.body.ty(inst);
        let mut args = SmallVec::<[Value; 4]>::from_slice(&self.body.operands(inst)[1..]);
        let room = if entry.is_checked() { args.pop() } else { None };
        match (known, &args[..]) {
            (Known::Transfer(intrinsic), &[dest, source, len]) if self.fits(len, room) => {
                self.emit_transfer(intrinsic, dest, source, len);
                Some(dest)
            }
            (Known::CopyToEnd, &[dest, source, len]) if self.fits(len, room) => {
                self.emit_transfer(Intrinsic::Memcpy, dest, source, len);
                Some(self.emit(Row::gep(ty, Type::I8, &[dest, len])))
            }
            (Known::CopyString { returns_end }, &[dest, source, ref bound @ ..]) => {
                let len = self.copy_string(dest, source, bound.first().copied(), room)?;
                Some(if returns_end { self.address_within(dest, len) } else { dest })
            }
            (Known::Magnitude, &[number]) => {
                let is_min_poison = self.body.bool(true);
                let module = self.program.module;
                let row = self.intrinsics.call(module, self.body, Intrinsic::Abs, ty, &[number, is_min_poison]);
                Some(self.emit(row))
            }
            (Known::Maths(function), _) => self.fold_maths(function, ty, &args),
            _ => self.fold_search(known, ty, &args),
        }
    }

    /// A call of `libm` or of one of its intrinsics, on constants.
    pub(super) fn fold_maths(&mut self, function: MathsFunction, ty: Type, args: &[Value]) -> Option<Value> {
        let constants: SmallVec<[Row; 2]> = args.iter().map(|&arg| self.body[arg]).collect();
        let bits = function.fold(ty, &constants).filter(|_| !self.floats.is_strict())?;
        Some(self.body.float(ty, bits))
    }

    /// Is the check of a `_chk` form, if it is one, sure to pass?
    fn fits(&self, len: Value, room: Option<Value>) -> bool {
        room.is_none_or(|room| {
            self.body.ty(len) == self.body.ty(room)
                && self.known.decide(self.body, IntPredicate::Ule, len, room) == Some(true)
        })
    }

    fn emit_transfer(&mut self, intrinsic: Intrinsic, dest: Value, mut source: Value, len: Value) {
        if intrinsic == Intrinsic::Memset {
            source = self.emit_op(Opcode::Trunc, Type::I8, &[source]);
        }
        let module = self.program.module;
        let row = self.intrinsics.transfer(module, self.body, intrinsic, (dest, Align::ONE), (source, Align::ONE), len);
        let transfer = self.place(row);
        self.visit_call(transfer);
    }

    /// Copies a constant string with its zero, or else exactly `bound` bytes of it and of zeros. Returns its length.
    fn copy_string(&mut self, dest: Value, source: Value, bound: Option<Value>, room: Option<Value>) -> Option<usize> {
        let len = self.c_string(source)?.len();
        let whole = len as u128 + 1;
        let total = match bound {
            Some(bound) => self.body.as_int(bound).filter(|&bound| bound <= MAX_PADDED_LEN)?,
            None => whole,
        };
        let written = self.body.int(self.index_type, total);
        if !self.fits(written, room) {
            return None;
        }
        let copied = self.body.int(self.index_type, total.min(whole));
        self.emit_transfer(Intrinsic::Memcpy, dest, source, copied);
        if total > whole {
            let rest = self.address_within(dest, len + 1);
            let zero = self.body.int(Type::I32, 0);
            let padding = self.body.int(self.index_type, total - whole);
            self.emit_transfer(Intrinsic::Memset, rest, zero, padding);
        }
        Some(len)
    }
}
