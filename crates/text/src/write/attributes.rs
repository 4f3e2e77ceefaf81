//! Attributes and calling conventions.

use phinery_ir::spelling::Output;
use phinery_ir::{
    AllocKind, Attr, Attrs, CallingConvention, CaptureParts, Captures, Context, MemoryEffects, MemoryKind, Payload,
    sign_extend_wide, unwind_table,
};

use crate::keywords::{
    ALLOC_KINDS, CALLING_CONVENTIONS, CAPTURE_PARTS, FLOAT_CLASSES, MEMORY_KINDS, MOD_REFS, RISCV_VLS_CONVENTIONS,
    name_of,
};

/// Each attribute, with a space before it.
pub(super) fn spell<'o>(out: &'o mut Vec<u8>, cx: &Context, attrs: &Attrs, is_group: bool) -> &'o mut Vec<u8> {
    spell_known(out, cx, attrs, is_group);
    for (key, value) in attrs.strings() {
        out.put(" ").quoted(key);
        if !value.is_empty() {
            out.put("=").quoted(value);
        }
    }
    out
}

/// The same, without the string attributes.
pub(super) fn spell_known(out: &mut Vec<u8>, cx: &Context, attrs: &Attrs, is_group: bool) {
    for attr in attrs.known().iter() {
        out.put(" ").put(attr.name());
        match (attr, attrs.payload(attr)) {
            (_, None) | (Attr::UwTable, Some(Payload::Int(unwind_table::ASYNC))) => continue,
            (Attr::Align | Attr::AlignStack, Some(&Payload::Int(bytes))) if is_group => out.put("=").number(bytes),
            (Attr::Align, Some(&Payload::Int(bytes))) => out.put(" ").number(bytes),
            (_, Some(&Payload::Int(bits))) => int_payload(out.put("("), attr, bits).put(")"),
            (_, Some(&Payload::Type(ty))) => out.put("(").spell_type(cx, ty).put(")"),
            (_, Some(Payload::Range(range))) => {
                let [start, end] =
                    [&range.start, &range.end].map(|bound| sign_extend_wide(bound.clone(), range.bits).to_string());
                out.put("(i").number(range.bits).put(" ").put(&start).put(", ").put(&end).put(")")
            }
            (_, Some(Payload::Intervals(intervals))) => out
                .put("(")
                .list(intervals, |out, &(start, end)| out.put("(").number(start).put(", ").number(end).put(")"))
                .put(")"),
        };
    }
}

fn int_payload(out: &mut Vec<u8>, attr: Attr, bits: u64) -> &mut Vec<u8> {
    let high = (bits >> 32) as u32;
    let low = bits as u32;
    match attr {
        Attr::UwTable => out.put("sync"),
        Attr::AllocSize if low == u32::MAX => out.number(high),
        Attr::AllocSize | Attr::VScaleRange => out.number(high).put(",").number(low),
        Attr::Memory => memory(out, MemoryEffects::from_bits(bits)),
        Attr::AllocKind => {
            let kinds =
                ALLOC_KINDS.iter().filter(|(_, kind)| AllocKind::from_bits_truncate(bits as u8).contains(*kind));
            out.quoted(kinds.map(|&(name, _)| name).collect::<Vec<_>>().join(",").as_bytes())
        }
        Attr::NoFpClass => {
            let classes = FLOAT_CLASSES.iter().map(|&(name, classes)| (name, classes.bits().into()));
            out.put(&cover(classes, bits).join(" "))
        }
        Attr::Captures => {
            let Captures { ret, other } = Captures::from_bits(bits);
            let parts = |parts: CaptureParts| match parts.bits() {
                0 => "none".into(),
                bits => {
                    cover(CAPTURE_PARTS.iter().map(|&(name, part)| (name, part.bits().into())), bits.into()).join(", ")
                }
            };
            match ret {
                _ if ret == other => out.put(&parts(other)),
                _ if other.is_empty() => out.put("ret: ").put(&parts(ret)),
                _ => out.put(&parts(other)).put(", ret: ").put(&parts(ret)),
            }
        }
        _ => out.number(bits),
    }
}

/// The names that make up `bits`, taking each that fits in turn.
fn cover(names: impl Iterator<Item = (&'static str, u64)>, mut bits: u64) -> Vec<&'static str> {
    let mut taken = Vec::new();
    for (name, mask) in names {
        if bits & mask == mask {
            bits &= !mask;
            taken.push(name);
        }
    }
    taken
}

fn memory(out: &mut Vec<u8>, effects: MemoryEffects) -> &mut Vec<u8> {
    let usual = effects.get(MemoryKind::Other);
    let default = (!usual.is_empty() || effects == MemoryEffects::NONE).then_some(("", usual));
    let exceptions =
        MEMORY_KINDS.iter().map(|&(name, kind)| (name, effects.get(kind))).filter(|&(_, access)| access != usual);
    out.list(default.into_iter().chain(exceptions), |out, (kind, access)| {
        out.put(kind).put_if(!kind.is_empty(), ": ").put(name_of(MOD_REFS, access).unwrap_or_default())
    })
}

/// A space and the convention, unless it is C's.
#[inline]
pub(super) fn convention(out: &mut Vec<u8>, convention: CallingConvention) {
    let CallingConvention(number @ 1..) = convention else { return };
    match name_of(CALLING_CONVENTIONS, number) {
        Some(name) => out.put(" ").put(name),
        None if RISCV_VLS_CONVENTIONS.contains(&number) => {
            out.put(" riscv_vls_cc(").number(32_u32 << (number - RISCV_VLS_CONVENTIONS.start())).put(")")
        }
        None => out.put(" cc").number(number),
    };
}
