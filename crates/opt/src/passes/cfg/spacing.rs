//! Numbers the cases of a switch anew if they are evenly spaced, so that a table can serve them.

use phinery_analysis::Range;
use phinery_ir::{Block, Body, Context, Flags, Opcode, Row, Value, gcd};

use super::cases;
use crate::tools::Emitter;
use crate::tools::edits::is_unreachable;

/// The cases of a switch are the first number of `range`, plus multiples of `stride`.
pub(super) struct Spacing {
    range: Range,
    stride: u64,
}

impl Spacing {
    /// `None` if some cases are next to each other.
    pub fn of(body: &Body, block: Block) -> Option<Self> {
        let switch = body.terminator(block);
        let range = cases::hull(body, switch)?;
        let offsets = cases::numbers(body, switch).map(|number| cases::offset_in(range, number));
        let stride = offsets.fold(0, gcd);
        (stride > 1).then_some(Self { range, stride })
    }

    pub fn span_before(&self) -> u64 {
        self.range.span()
    }

    pub fn span_after(&self) -> u64 {
        self.range.span() / self.stride
    }

    pub fn close_up(&self, cx: &Context, body: &mut Body, block: Block) {
        let switch = body.terminator(block);
        let subject = body.operands(switch)[0];
        let ty = body.ty(subject);
        let is_total = is_unreachable(body, body.succs(block)[0]);
        let mut emitter = Emitter::like(cx, body, switch);
        let distance = emitter.with_constant(Opcode::Add, subject, self.range.first().wrapping_neg().into());
        let index = if is_total {
            let stride = emitter.body.int(ty, self.stride.into());
            emitter.value(Row::new(Opcode::UDiv, ty, &[distance, stride]).with_flags(Flags::EXACT))
        } else {
            self.permute(&mut emitter, distance)
        };
        emitter.place_before_terminator(block);
        body.operands_mut(switch)[0] = index;
        for position in 1..body.operands(switch).len() {
            let number = body[body.operands(switch)[position]].bits() as u64;
            let index = cases::offset_in(self.range, number) / self.stride;
            body.operands_mut(switch)[position] = body.int(ty, index.into());
        }
    }

    /// Multiplies by the inverse of the stride's odd part, and rotates its twos away. That takes each multiple of the
    /// stride to its quotient, and is one to one, so no other number lands on a case.
    fn permute(&self, emitter: &mut Emitter<'_>, distance: Value) -> Value {
        let twos = self.stride.trailing_zeros();
        let odd = self.stride >> twos;
        // Each step of Newton's method doubles the bits that are right, of which there are three to begin with.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        let product = emitter.with_constant(Opcode::Mul, distance, inverse.into());
        if twos == 0 {
            return product;
        }
        let high = emitter.with_constant(Opcode::LShr, product, twos.into());
        let low = emitter.with_constant(Opcode::Shl, product, (self.range.width() - twos).into());
        emitter.binary(Opcode::Or, high, low)
    }
}
