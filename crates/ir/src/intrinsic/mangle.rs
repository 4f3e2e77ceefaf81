//! The suffixes that spell an overloaded intrinsic's types in its name.

use std::fmt::Write;

use crate::{Context, FloatFormat, Type, TypeKind};

/// Appends the suffix that spells `ty`.
pub(super) fn mangle(cx: &Context, ty: Type, name: &mut String) -> Option<()> {
    let text = |symbol| str::from_utf8(cx.text(symbol)).ok().filter(|text| !text.is_empty());
    let all = |types: &[Type], name: &mut String| types.iter().try_for_each(|&ty| mangle(cx, ty, name));
    if let Some(symbol) = cx.struct_name(ty) {
        return write!(name, "s_{}s", text(symbol)?).ok();
    }
    match cx.type_kind(ty) {
        TypeKind::Int(width) => write!(name, "i{width}").ok(),
        TypeKind::Pointer(space) => write!(name, "p{space}").ok(),
        TypeKind::Float(FloatFormat::BFloat) => name.write_str("bf16").ok(),
        TypeKind::Float(FloatFormat::PpcDoubleDouble) => name.write_str("ppcf128").ok(),
        TypeKind::Float(format) => write!(name, "f{}", format.bits()).ok(),
        TypeKind::Void => name.write_str("isVoid").ok(),
        TypeKind::Metadata => name.write_str("Metadata").ok(),
        TypeKind::X86Amx => name.write_str("x86amx").ok(),
        TypeKind::Array { element, len } => write!(name, "a{len}").ok().and_then(|()| mangle(cx, element, name)),
        TypeKind::Vector(vector) => {
            write!(name, "{}v{}", if vector.scalable { "nx" } else { "" }, vector.len).ok()?;
            mangle(cx, vector.element, name)
        }
        TypeKind::Struct(body) => {
            name.push_str("sl_");
            all(&body.fields, name).map(|()| name.push('s'))
        }
        TypeKind::Target(target) => {
            write!(name, "t{}", text(target.name)?).ok()?;
            for &ty in &target.types {
                name.push('_');
                mangle(cx, ty, name)?;
            }
            target.ints.iter().try_for_each(|int| write!(name, "_{int}")).ok().map(|()| name.push('t'))
        }
        TypeKind::Label | TypeKind::Token | TypeKind::Opaque | TypeKind::Function(_) => None,
    }
}

/// Is this one of the suffixes that spell an overloaded intrinsic's types, such as `i32`, `p0` or `v4f32`?
pub(super) fn is_type_suffix(part: &str) -> bool {
    ["i", "f", "p", "v", "nxv", "bf", "ppcf"]
        .iter()
        .any(|kind| part.strip_prefix(kind).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
}
