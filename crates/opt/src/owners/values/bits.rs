//! When the bits of one type can be taken for a value of another.

use phinery_analysis::Target;
use phinery_ir::{Context, Opcode, Type};
use smallvec::SmallVec;

use crate::owners::refusal::{Refusal, require};

/// Does a value of this type keep whatever bits are put in it, through registers, phis and memory?
///
/// LangRef promises that of every type but for the NaNs of the x87, and for the encodings of `x86_fp80` and
/// `ppc_fp128` that stand for no number.
pub fn holds_any_bits(cx: &Context, target: &Target, ty: Type) -> bool {
    cx.lane_type(ty).float_format().is_none_or(|format| target.keeps_bits_of(format))
}

/// May a load of a `wanted` take its bits from a `held` that was stored to the same memory, or loaded from it?
pub fn may_read_as(cx: &Context, target: &Target, held: Type, wanted: Type, is_loaded: bool) -> Result<(), Refusal> {
    if held == wanted {
        return Ok(());
    }
    // A pointer made from an integer does not point into the object that the one in memory does.
    require(!wanted.is_pointer(), Refusal::LosesProvenance)?;
    // One poison byte spoils all of a loaded lane, but only the narrower lane that holds it.
    let [old_lane, new_lane] = [held, wanted].map(|ty| cx.size_in_bits(cx.lane_type(ty)).unwrap_or(0));
    require(!is_loaded || new_lane.is_multiple_of(old_lane), Refusal::SpreadsPoison)?;
    // What was stored is in memory as the value has it. What was loaded may have changed on the way.
    require(!is_loaded || holds_any_bits(cx, target, held), Refusal::LosesBits)
}

/// Can the bits of one type stand for a value of the other, with no padding in either?
pub fn can_reinterpret(cx: &Context, from: Type, to: Type) -> bool {
    let is_plain = |ty: Type| match cx.lane_type(ty) {
        lane if lane.is_pointer() => ty == lane && !cx.layout.is_non_integral(lane.address_space().unwrap_or(0)),
        lane => lane.is_scalar() && cx.size_in_bits(lane).is_some_and(|bits| bits % 8 == 0),
    };
    let same_size = || cx.size_in_bits(from).is_some_and(|bits| Some(bits) == cx.size_in_bits(to));
    from == to || is_plain(from) && is_plain(to) && !(from.is_pointer() && to.is_pointer()) && same_size()
}

/// The casts that reinterpret `from` as `to`. Lanes that become one are frozen, lest one's poison spoil the others.
pub fn reinterpret_steps(cx: &Context, from: Type, to: Type) -> SmallVec<[(Opcode, Type); 2]> {
    let mut steps = SmallVec::new();
    if from != to {
        let integer = Type::int(cx.size_in_bits(from).unwrap_or(0) as u32);
        let [start, end] = [from, to].map(|ty| if ty.is_pointer() { integer } else { ty });
        let [old_lane, new_lane] = [from, to].map(|ty| cx.size_in_bits(cx.lane_type(ty)).unwrap_or(0));
        steps.extend((!old_lane.is_multiple_of(new_lane)).then_some((Opcode::Freeze, from)));
        steps.extend(from.is_pointer().then_some((Opcode::PtrToInt, integer)));
        steps.extend((start != end).then_some((Opcode::BitCast, end)));
        steps.extend(to.is_pointer().then_some((Opcode::IntToPtr, to)));
    }
    steps
}
