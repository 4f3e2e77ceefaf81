//! Folds the arithmetic of each address into the access that uses it, across blocks too.
//!
//! A constant offset and a scale always fold: they cost the access nothing, and the sum can sink to its other users. A sum
//! of two registers folds only if nothing else needs it, since otherwise three would be live in place of one.

use phinery_x86::{Anchor, Size};

use super::Flow;
use crate::anchor::{MAX_SYMBOL_OFFSET, Referent, Via};
use crate::low::{Block, Builder, Node, Op, Place, Segment, Ty, Value};
use crate::settings::Unit;

/// How many operations deep an address is taken apart.
const MAX_DEPTH: u32 = 5;
/// The frame's offsets are added later, and the sum must fit 32 bits. They reach a little beyond a gigabyte.
const MAX_DISPLACEMENT: i64 = 1 << 29;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    OnlyInAddresses,
    AsValue,
    /// It is the next value of a parameter. Folding it would keep the old value live beside the new.
    AsArgument,
}

struct Matcher<'a> {
    low: &'a Builder,
    flow: &'a Flow,
    needs: &'a [Need],
    block: Block,
}

pub fn form_addresses(low: &mut Builder, flow: &Flow, unit: &Unit<'_>) {
    let needs = needs(low);
    for value in (0..needs.len()).map(Value::from_index) {
        let node = low[value];
        if !node.has_place() || node.args[0] == Value::NONE {
            continue;
        }
        let matcher =
            Matcher { low, flow, needs: &needs, block: low.homes[value.index()].expect("an access is in a block") };
        let mut place = Place { base: Value::NONE, ..node.place() };
        if matcher.add(&mut place, node.args[0], 0, MAX_DEPTH) {
            let place = with_anchor(low, place, unit);
            low[value].set_place(place);
        }
    }
}

/// Users come after what they use, so one pass backwards finds all but the edges' needs.
fn needs(low: &Builder) -> Vec<Need> {
    let mut needs = vec![Need::OnlyInAddresses; low.nodes.len()];
    for argument in low.blocks.iter().flat_map(|block| &block.succs).flat_map(|edge| low.list(&edge.args)) {
        needs[argument.index()] = Need::AsArgument;
    }
    for (index, node) in low.nodes.iter().enumerate().rev() {
        let operands = match node.op {
            Op::Tuple => continue,
            Op::Add if needs[index] == Need::OnlyInAddresses => continue,
            _ if node.has_place() => &node.args[2..],
            _ => low.operands(Value::from_index(index)),
        };
        operands.iter().for_each(|operand| needs[operand.index()] = needs[operand.index()].max(Need::AsValue));
    }
    needs
}

impl Matcher<'_> {
    /// Adds `value << shift` to the place, and returns whether it fits.
    fn add(&self, place: &mut Place, value: Value, shift: u32, depth: u32) -> bool {
        let before = *place;
        if depth > 0 && self.add_parts(place, value, shift, depth - 1) {
            return true;
        }
        *place = before;
        if shift == 0 && place.base == Value::NONE {
            place.base = value;
        } else if place.index == Value::NONE {
            place.index = value;
            place.scale = Size::ALL[shift as usize];
        } else {
            return false;
        }
        true
    }

    fn add_parts(&self, place: &mut Place, value: Value, shift: u32, depth: u32) -> bool {
        let node = &self.low[value];
        let [left, right, ..] = node.args;
        match node.op {
            Op::Const => {
                let sum =
                    node.imm.checked_mul(1 << shift).and_then(|offset| offset.checked_add(place.displacement.into()));
                let Some(sum) = sum.filter(|sum| sum.unsigned_abs() < MAX_DISPLACEMENT as u64) else { return false };
                place.displacement = sum as i32;
                true
            }
            // A narrower operation wraps where the address would not.
            _ if node.ty != Ty::I64 => false,
            Op::ThreadPointer if shift == 0 && place.segment == Segment::None => {
                place.segment = Segment::Fs;
                true
            }
            Op::Shl => match self.low.constant(right) {
                Some(count) if count + u64::from(shift) <= 3 => self.add(place, left, shift + count as u32, depth),
                _ => false,
            },
            // A constant that does not fit the displacement would take a register, and then nothing is gained.
            Op::Add if self.low.constant(right).is_some() => {
                self.needs[value.index()] != Need::AsArgument
                    && self.add(place, right, shift, 1)
                    && place.base != right
                    && place.index != right
                    && self.add(place, left, shift, depth)
            }
            Op::Add if shift == 0 && self.is_worth_splitting(value) => {
                // The scaled side goes first, so that the other cannot take the index from it.
                let before = *place;
                self.add(place, right, 0, depth) && self.add(place, left, 0, depth) || {
                    *place = before;
                    self.add(place, right, 0, 0) && self.add(place, left, 0, depth)
                }
            }
            _ => false,
        }
    }

    fn is_worth_splitting(&self, sum: Value) -> bool {
        let is_in_same_loop = self.low.homes[sum.index()].is_some_and(|home| self.flow.is_no_deeper(self.block, home));
        let has_free_part = self.low[sum].args[..2].iter().any(|&part| {
            let node = &self.low[part];
            node.op == Op::ThreadPointer
                || node.op == Op::Address
                    && self.low.anchors.get(node.place().anchor).is_some_and(Referent::is_in_frame)
        });
        has_free_part || self.needs[sum.index()] == Need::OnlyInAddresses && is_in_same_loop
    }
}

/// Turns a base that is the address of an anchor into the anchor itself, where the machine can add that for nothing.
fn with_anchor(low: &mut Builder, mut place: Place, unit: &Unit<'_>) -> Place {
    if place.scale == Size::Byte && low[place.index].op == Op::Address {
        std::mem::swap(&mut place.base, &mut place.index);
    }
    let base = low[place.base];
    let Some(referent) =
        low.anchors.get(base.place().anchor).filter(|_| base.op == Op::Address && place.anchor == Anchor::NONE)
    else {
        return place;
    };
    let displacement = place.displacement.saturating_add(base.place().displacement);
    let anchor = match referent {
        Referent::Symbol(..) if displacement.unsigned_abs() >= MAX_SYMBOL_OFFSET => return place,
        Referent::Symbol(symbol, Via::Relative) if place.index != Value::NONE => {
            if unit.is_position_independent {
                // All accesses to the symbol then share one register.
                let base = low.pure(Node::accessing(Op::Address, Ty::I64, Place::anchored(base.place().anchor), &[]));
                return Place { base, displacement, ..place };
            }
            low.anchors.of(Referent::Symbol(symbol, Via::Absolute))
        }
        _ => base.place().anchor,
    };
    Place { base: Value::NONE, anchor, displacement, ..place }
}
