//! `undef` and `freeze`.
//!
//! Low IR has one kind of undefined register, whose every use may see other bits. That is too loose in two places. A
//! lane of a mask that is `undef` must still be all ones or all zeros. And what `freeze` gives must be the same at each
//! use, though a value may stand for a wider register of which only its own bytes are kept.

use phinery_ir::Type;
use phinery_x86::Size;
use smallvec::SmallVec;

use super::vector::Lane;
use super::{Kind, Lowering, Operation, Typed, Values};
use crate::low::{Ty, Value};

impl Lowering<'_> {
    /// The constant `undef`. Unlike poison, it must keep to the rule of masks.
    pub fn undef(&mut self, ty: Type) -> Value {
        if self.is_mask(ty) {
            return self.zero(ty);
        }
        if ty.is_scalar() || ty.is_vector() {
            return self.undefined(ty);
        }
        let types: SmallVec<[Type; 4]> = self.member_types(ty).collect();
        let members: Values = types.into_iter().map(|member| self.undef(member)).collect();
        self.low.tuple(&members)
    }

    pub fn freeze(&mut self, typed: Typed) -> Value {
        let Typed { ty, value } = typed;
        if self.is_mask(ty) {
            // A lane that is poison may hold any bits.
            let mask = self.mask_of_low_bits(self.vector(typed));
            return self.vector_value(ty, mask);
        }
        if ty.is_scalar() || self.shape(ty).is_some() {
            let parts = self.typed_parts(typed);
            let frozen = parts.into_iter().map(|(ty, register)| self.freeze_register(ty, register)).collect();
            return self.of_parts(ty, frozen);
        }
        let members: SmallVec<[Typed; 4]> =
            self.member_types(ty).zip(self.low.untuple(value)).map(|(ty, member)| Typed::new(ty, member)).collect();
        let frozen: Values = members.into_iter().map(|member| self.freeze(member)).collect();
        self.low.tuple(&frozen)
    }

    /// A register that holds one value in all the bytes of `ty`.
    fn freeze_register(&mut self, ty: Ty, register: Value) -> Value {
        if self.low.is_undefined(register) {
            return self.low.zero(ty);
        }
        let is_narrower = !ty.is_integer() && self.low[register].ty.size() < ty.size();
        if ty == Ty::V256 && (is_narrower || self.joined_halves(register).is_some()) {
            let halves = [self.low_half(register), self.high_half(register)];
            let [low, high] = halves.map(|half| self.freeze_register(Ty::V128, half));
            return self.join(low, high);
        }
        if is_narrower {
            // The result has the whole width, and so is spilled whole.
            return self.op(Operation::Or, Kind::Lanes(Lane::I32, Size::Xmm), &[register, register]);
        }
        register
    }
}
