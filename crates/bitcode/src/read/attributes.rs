//! Attributes. A group is a set together with its place in a signature, and a list names its groups.

use phinery_ir::{
    Align, AllocKind, Attr, AttrRange, AttrSet, AttrShape, Attrs, CaptureParts, Captures, Context, FloatClasses,
    MemoryEffects, MemoryKind, Payload, Places, Type, unwind_table, wrap_to_width,
};
use rustc_hash::FxHashMap;

use super::{Outline, Tables};
use crate::codes::{attribute, attribute_of, block, old_attribute_of};
use crate::error::{ensure, unknown};
use crate::stream::Fields;
use crate::{Error, Result};

/// A list has a slot for each parameter up to the last that has attributes, so that number is bounded.
const MOST_PARAMETERS: u64 = 1 << 16;

impl Tables<'_> {
    pub(super) fn read_attributes(&mut self, cx: &Context, outline: &Outline) -> Result<()> {
        let store = &cx.attributes;
        let mut groups = FxHashMap::default();
        let mut buffer = Vec::new();
        for block in outline.blocks(block::ATTRIBUTE_GROUPS) {
            self.stream.records(block, &mut buffer, |code, mut fields, _| {
                ensure!(code == attribute::GROUP, "this is not a group of attributes");
                let number = fields.next()?;
                let (slot, place) = slot_of(fields.next()?)?;
                let mut attrs = Attrs::default();
                while !fields.is_empty() {
                    self.attribute(&mut fields, place, &mut attrs)?;
                }
                groups.insert(number, (slot, store.intern(attrs)));
                Ok(())
            })?;
        }
        let mut sets = Vec::new();
        for block in outline.blocks(block::ATTRIBUTE_LISTS) {
            self.stream.records(block, &mut buffer, |code, fields, _| {
                ensure!(code == attribute::LIST, "this is not a list of attributes");
                sets.clear();
                sets.resize(2, AttrSet::EMPTY);
                for number in fields.0 {
                    let &(slot, set) = groups.get(number).ok_or_else(|| unknown("group of attributes", *number))?;
                    sets.resize(sets.len().max(slot + 1), AttrSet::EMPTY);
                    ensure!(std::mem::replace(&mut sets[slot], set) == AttrSet::EMPTY, "two groups have one place");
                }
                self.attribute_lists.push(store.list(sets[0], sets[1], &sets[2..]));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Adds the next attribute to `attrs`.
    fn attribute(&self, fields: &mut Fields, place: Places, attrs: &mut Attrs) -> Result<()> {
        let form = fields.next()?;
        if let attribute::KEY | attribute::KEY_AND_VALUE = form {
            let key = fields.until_zero()?.text();
            attrs.set_string(&key, &if form == attribute::KEY { Vec::new() } else { fields.until_zero()?.text() });
            return Ok(());
        }
        let code = fields.next()?;
        if form == attribute::FLAG && old_attribute_of(code).is_some_and(|old| old.upgrade(place, attrs)) {
            return Ok(());
        }
        let attr = attribute_of(code).ok_or_else(|| unknown("attribute", code))?;
        ensure!(attr.places().intersects(place), "`{}` does not apply here", attr.name());
        let payload = match (form, attr.shape()) {
            (attribute::FLAG, AttrShape::Flag) => {
                attrs.add(attr);
                return Ok(());
            }
            (attribute::INT, AttrShape::Int) => int_payload(attr, fields.next()?).map(Payload::Int),
            (attribute::TYPE, AttrShape::Type) => Some(self.ty(fields)?).filter(|ty| !ty.is_void()).map(Payload::Type),
            (attribute::RANGE, AttrShape::Range) => {
                let range = range(fields)?;
                range.is_well_formed().then(|| Payload::Range(range.into()))
            }
            (attribute::INTERVALS, AttrShape::Intervals) => intervals(fields)?,
            _ => None,
        };
        attrs.set(attr, payload.ok_or_else(|| Error::new(format_args!("`{}` cannot have this value", attr.name())))?);
        Ok(())
    }
}

/// Where a group stands in a list: the function's set comes first, then the result's, then the parameters'.
fn slot_of(place: u64) -> Result<(usize, Places)> {
    Ok(match place {
        attribute::FUNCTION_PLACE => (0, Places::FUNCTION),
        attribute::RETURN_PLACE => (1, Places::RETURN),
        1..=MOST_PARAMETERS => (place as usize + 1, Places::PARAM),
        _ => return Err(Error::new("a parameter past the 65,536th has attributes, which is phinery's limit")),
    })
}

/// The number that `attr` carries, if it can carry this one.
fn int_payload(attr: Attr, value: u64) -> Option<u64> {
    let is_valid = match attr {
        Attr::Memory => return memory_effects(value).map(MemoryEffects::bits),
        Attr::Align | Attr::AlignStack => Align::new(value).is_some(),
        Attr::AllocKind => u8::try_from(value).ok().and_then(AllocKind::from_bits).is_some_and(|kind| !kind.is_empty()),
        // Its halves name two parameters, which must differ.
        Attr::AllocSize => value >> 32 != value & 0xffff_ffff,
        Attr::Captures => {
            // Each pair of bits has the weaker form in its low bit, and the stronger one sets both.
            let includes_weaker = |parts: CaptureParts| parts.bits() >> 1 & !parts.bits() & 0b101 == 0;
            let Captures { ret, other } = Captures::from_bits(value);
            value <= Captures::ALL.bits() && includes_weaker(ret) && includes_weaker(other)
        }
        Attr::NoFpClass => (1..=u64::from(FloatClasses::all().bits())).contains(&value),
        Attr::UwTable => matches!(value, unwind_table::SYNC | unwind_table::ASYNC),
        _ => value != 0,
    };
    is_valid.then_some(value)
}

fn memory_effects(value: u64) -> Option<MemoryEffects> {
    let effects = MemoryEffects::from_bits(value);
    match value >> attribute::MEMORY_VERSION_SHIFT {
        // Before LLVM 21, `errno` was part of the other memory, whose bits stood in its place.
        0 => {
            const THREE_KINDS: u64 = 0b11_11_11;
            Some(MemoryEffects::from_bits(value & THREE_KINDS).with(MemoryKind::Other, effects.get(MemoryKind::Errno)))
        }
        1 => Some(effects),
        _ => None,
    }
}

/// A width and two bounds.
pub(super) fn range(fields: &mut Fields) -> Result<AttrRange> {
    let bits = fields.small()?;
    ensure!((1..=Type::MAX_INT_WIDTH).contains(&bits), "a range has {bits} bits");
    let (start, end) = if bits <= 64 {
        (wrap_to_width(fields.signed()?.into(), bits), wrap_to_width(fields.signed()?.into(), bits))
    } else {
        let word_counts = fields.next()?;
        (fields.take(word_counts & 0xffff_ffff)?.wide(bits), fields.take(word_counts >> 32)?.wide(bits))
    };
    Ok(AttrRange { bits, start, end })
}

/// The intervals of `initializes`, if they are in order and apart.
fn intervals(fields: &mut Fields) -> Result<Option<Payload>> {
    let [count, bits] = fields.array()?;
    let mut bounds = fields.take(count.saturating_mul(2))?;
    let intervals = (0..count).map(|_| Ok((bounds.signed()?, bounds.signed()?))).collect::<Result<Box<[_]>>>()?;
    Ok(Payload::of_intervals(intervals).filter(|_| bits == u64::from(i64::BITS)))
}
