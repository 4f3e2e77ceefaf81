//! The signatures and attributes of LLVM 22's target-independent intrinsics.
//!
//! `intrinsics.txt` groups them under their function attributes. Each line is `name = result <- parameters`, where a
//! result or a parameter is a pattern followed by its attributes:
//!
//! | Pattern | Matches |
//! |---|---|
//! | `i32`, `ptr`, `float`, … | Just that type. |
//! | `Any`, `Int`, `Float`, `Vector`, `Pointer` | Any type of the kind. It becomes the next overload, and part of the name. |
//! | `$0` | Overload 0 again. |
//! | `Element0` | Its element type. |
//! | `Lanes0:i1` | `i1`, in as many lanes as it has. |
//! | `Part0:2` | A vector with half its lanes. |
//! | `Pointers0` | A vector of as many pointers. This is an overload too. |
//! | `{a;b}` | A struct. |

use std::fmt::Write;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{Context, FloatFormat, Type, TypeKind};

/// What LLVM says about one intrinsic.
#[derive(Clone, Copy, Debug)]
pub struct IntrinsicSignature {
    /// The name between `llvm.` and the suffixes that spell its types.
    pub stem: &'static str,
    /// As LLVM's text writes them.
    pub function_attrs: &'static str,
    /// `result <- parameters`
    slots: &'static str,
}

static BY_STEM: LazyLock<FxHashMap<&[u8], IntrinsicSignature>> = LazyLock::new(|| {
    let mut function_attrs = "";
    let signature = |line: &'static str| {
        function_attrs = line.strip_prefix('[').map_or(function_attrs, |group| group.trim_end_matches(']'));
        let (stem, slots) = line.split_at(line.bytes().position(|byte| byte == b'=')?);
        Some(IntrinsicSignature { stem: stem.trim_end(), function_attrs, slots: &slots[2..] })
    };
    include_str!("intrinsics.txt").lines().filter_map(signature).map(|known| (known.stem.as_bytes(), known)).collect()
});

const OVERLOADS: [&str; 5] = ["Any", "Int", "Float", "Vector", "Pointer"];

impl IntrinsicSignature {
    /// The intrinsic that a function of this name is, if the table has it.
    pub fn of_name(name: &[u8]) -> Option<Self> {
        let whole = name.strip_prefix(b"llvm.")?;
        let dots = (0..whole.len()).filter(|&at| whole[at] == b'.').take(8);
        let known = dots.chain([whole.len()]).filter_map(|end| BY_STEM.get(&whole[..end])).last()?;
        (known.stem.len() == whole.len() || OVERLOADS.iter().any(|kind| known.slots.contains(kind))).then_some(*known)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        BY_STEM.values().copied()
    }

    /// The pattern and the attributes of the result, and then of each parameter.
    pub fn slots(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        let slots = self.slots.split([',', '<']).map(|slot| slot.trim_start_matches('-').trim());
        slots.filter(|slot| !matches!(*slot, "" | "...")).map(|slot| slot.split_once(' ').unwrap_or((slot, "")))
    }

    pub fn is_variadic(&self) -> bool {
        self.slots.ends_with("...")
    }

    /// The types that make `function` an instance of this intrinsic, or what is wrong with it.
    pub fn overloads(&self, cx: &Context, function: Type) -> Result<Vec<Type>, String> {
        let signature = cx.signature(function);
        let count = self.slots().count() - 1;
        if signature.params.len() != count || signature.variadic != self.is_variadic() {
            let dots = if self.is_variadic() { " and `...`" } else { "" };
            return Err(format!("`llvm.{}` takes {count} parameters{dots}", self.stem));
        }
        let types = || std::iter::once(signature.result).chain(signature.params.iter().copied());
        let mut overloads = Vec::new();
        self.slots().zip(types()).for_each(|((pattern, _), ty)| bind(cx, pattern, ty, &mut overloads));
        match self.slots().zip(types()).position(|((pattern, _), ty)| fits(cx, pattern, ty, &overloads) != Some(true)) {
            None => Ok(overloads),
            Some(0) => Err(format!("the result of `llvm.{}` has the wrong type", self.stem)),
            Some(position) => Err(format!("parameter {position} of `llvm.{}` has the wrong type", self.stem)),
        }
    }

    /// The full name of the instance with these overloads, unless one of them has no name.
    pub fn mangled_name(&self, cx: &Context, overloads: &[Type]) -> Option<Vec<u8>> {
        let mut name = format!("llvm.{}", self.stem);
        for &ty in overloads {
            name.push('.');
            mangle(cx, ty, &mut name)?;
        }
        Some(name.into_bytes())
    }
}

fn struct_patterns(pattern: &str) -> Option<impl Iterator<Item = &str> + Clone> {
    Some(pattern.strip_prefix('{')?.strip_suffix('}')?.split_terminator(';'))
}

fn bind(cx: &Context, pattern: &str, ty: Type, overloads: &mut Vec<Type>) {
    if let (Some(patterns), TypeKind::Struct(body)) = (struct_patterns(pattern), cx.type_kind(ty)) {
        patterns.zip(&body.fields).for_each(|(pattern, &field)| bind(cx, pattern, field, overloads));
    } else if OVERLOADS.iter().any(|kind| pattern.starts_with(kind)) {
        overloads.push(ty);
    }
}

fn fits(cx: &Context, pattern: &str, ty: Type, overloads: &[Type]) -> Option<bool> {
    if let Some(patterns) = struct_patterns(pattern) {
        let TypeKind::Struct(body) = cx.type_kind(ty) else { return None };
        let has_shape = !body.packed && patterns.clone().count() == body.fields.len();
        return Some(
            has_shape
                && patterns.zip(&body.fields).all(|(each, &field)| fits(cx, each, field, overloads) == Some(true)),
        );
    }
    let (head, detail) = pattern.split_once(':').unwrap_or((pattern, ""));
    let (kind, number) = head.split_at(head.find(|c: char| c.is_ascii_digit()).unwrap_or(head.len()));
    let lane = cx.lane_type(ty);
    let overload = || overloads.get(number.parse::<usize>().ok()?).copied();
    Some(match kind {
        "Any" => true,
        "Int" => lane.is_int(),
        "Float" => lane.is_float(),
        "Vector" => ty.is_vector(),
        "Pointer" => ty.is_pointer(),
        "$" => ty == overload()?,
        "Element" => ty == cx.as_vector(overload()?)?.element,
        "Lanes" => ty == cx.with_lane_type(overload()?, lane) && fits(cx, detail, lane, overloads)?,
        "Pointers" => ty.is_vector() && lane.is_pointer() && ty == cx.with_lane_type(overload()?, lane),
        "Part" => {
            let part = cx.as_vector(ty)?;
            overload()? == cx.vector_type(lane, part.len.checked_mul(detail.parse().ok()?)?, part.scalable)
        }
        "i" => ty.int_width() == number.parse().ok(),
        "ptr" => ty == Type::PTR,
        _ => !ty.is_pointer() && format!("{ty:?}") == pattern,
    })
}

/// Appends the suffix that spells `ty`.
fn mangle(cx: &Context, ty: Type, name: &mut String) -> Option<()> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_from_types() {
        let cx = Context::default();
        let lanes = cx.vector_type(Type::I32, 4, false);
        let flags = cx.vector_type(Type::I1, 4, false);
        let known = IntrinsicSignature::of_name(b"llvm.sadd.with.overflow.whatever").unwrap();
        let right = cx.function_type(cx.struct_type(&[lanes, flags], false), &[lanes, lanes], false);
        let overloads = known.overloads(&cx, right).unwrap();
        assert_eq!(known.mangled_name(&cx, &overloads).unwrap(), b"llvm.sadd.with.overflow.v4i32");
        let wrong = cx.function_type(cx.struct_type(&[lanes, Type::I1], false), &[lanes, lanes], false);
        assert!(known.overloads(&cx, wrong).is_err());
        assert!(IntrinsicSignature::of_name(b"llvm.trap.i32").is_none());
    }
}
