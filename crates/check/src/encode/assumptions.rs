//! `llvm.assume`: it is undefined behaviour if its condition, or what one of its bundles says, does not hold.

use phinery_ir::{Inst, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane};

use super::Encoder;
use crate::Unsupported;
use crate::memory::Location;
use crate::smt::{Term, Terms};

impl Encoder<'_, '_> {
    pub(super) fn assume(&mut self, inst: Inst, condition: Lane<Terms>) -> Result<(), Unsupported> {
        const BROKEN: &str = "an assumption does not hold";
        let t = self.t;
        let holds = t.bit(self.settle(&[condition], Term::TRUE, BROKEN)[0].bits, 0);
        self.undefined_if(t.not(holds), BROKEN);
        // The bundles' operands follow the callee and the condition.
        let mut operands: &[Value] = &self.body.operands(inst)[2..];
        for bundle in &self.cx.call_site(self.body[inst].call_site()).bundles {
            let tag = self.cx.text(bundle.tag);
            let values = operands.split_off(..bundle.len as usize).unwrap_or_default();
            if matches!(tag, b"ignore" | b"cold") {
                continue;
            }
            let lanes = values.iter().map(|&value| self.value(value)).collect::<Result<Vec<_>, _>>()?.concat();
            let bits: Vec<Term> = self.settle(&lanes, Term::TRUE, BROKEN).iter().map(|lane| lane.bits).collect();
            let number = |bits| t.resize(bits, ADDRESS_WIDTH, false);
            let is_pointer = values.first().is_some_and(|&value| self.body.ty(value).is_pointer());
            let holds = match (tag, &bits[..]) {
                (b"noundef", _) => Term::TRUE,
                (b"nonnull", &[pointer]) if is_pointer => t.not(t.is_zero(number(pointer))),
                (b"dereferenceable", &[pointer, size]) if is_pointer => {
                    t.either(t.is_zero(size), self.is_accessible(Location::of(t, pointer), number(size)))
                }
                (b"align", &[pointer, align, ref offset @ ..]) if is_pointer => {
                    let address = offset.iter().fold(number(pointer), |address, &offset| {
                        t.sub(address, t.resize(offset, ADDRESS_WIDTH, true))
                    });
                    // Only null has an alignment that is no power of two.
                    let align = number(align);
                    let is_null = t.is_zero(address);
                    let is_power = t.eq(t.count_ones(align), t.like(align, 1));
                    t.select(is_power, t.is_zero(t.and(address, t.sub(align, t.like(align, 1)))), is_null)
                }
                _ => return Err(Unsupported(format!("the assumption `{}`", tag.escape_ascii()))),
            };
            self.undefined_if(t.not(holds), BROKEN);
        }
        Ok(())
    }
}
