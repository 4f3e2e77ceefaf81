//! A row of the table: finds it by name, matches a function type against it, and spells the instance's name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::attributes::{FunctionAttrs, SlotAttrs};
use super::mangle::mangle;
use super::pattern::Pattern;
use super::table::SIGNATURES;
use crate::{AttrList, AttrSet, Context, Type, TypeKind};

/// No stem has more parts, so a long name costs no more lookups than this.
const MOST_PARTS: usize = 8;

static BY_STEM: LazyLock<FxHashMap<&[u8], &IntrinsicSignature>> =
    LazyLock::new(|| SIGNATURES.iter().map(|known| (known.stem.as_bytes(), known)).collect());

/// What LLVM says about one intrinsic.
#[derive(Debug)]
pub struct IntrinsicSignature {
    /// The name between `llvm.` and the suffixes that spell its types.
    pub stem: &'static str,
    pub(super) function_attrs: FunctionAttrs,
    /// Several are the fields of a struct.
    pub results: &'static [Slot],
    pub params: &'static [Slot],
    pub is_variadic: bool,
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub pattern: Pattern,
    pub(super) attrs: SlotAttrs,
}

impl IntrinsicSignature {
    pub fn all() -> &'static [Self] {
        SIGNATURES
    }

    pub fn of_stem(stem: &str) -> Option<&'static Self> {
        BY_STEM.get(stem.as_bytes()).copied()
    }

    /// The intrinsic that a function of this name is, if the table has it.
    pub fn of_name(name: &[u8]) -> Option<&'static Self> {
        let whole = name.strip_prefix(b"llvm.")?;
        let dots = (0..whole.len()).filter(|&at| whole[at] == b'.').take(MOST_PARTS);
        let known = *dots.chain([whole.len()]).filter_map(|end| BY_STEM.get(&whole[..end])).last()?;
        (known.stem.len() == whole.len() || known.slots().any(|slot| slot.pattern.is_overload())).then_some(known)
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.results.iter().chain(self.params)
    }

    /// The types that make `function` an instance of this intrinsic, or what is wrong with it.
    pub fn overloads(&self, cx: &Context, function: Type) -> Result<Vec<Type>, String> {
        let signature = cx.signature(function);
        if signature.params.len() != self.params.len() || signature.variadic != self.is_variadic {
            let dots = if self.is_variadic { " and `...`" } else { "" };
            return Err(format!("`llvm.{}` takes {} parameters{dots}", self.stem, self.params.len()));
        }
        let wrong_result = || format!("the result of `llvm.{}` has the wrong type", self.stem);
        let results = match (self.results.len(), cx.type_kind(signature.result)) {
            (1, _) => std::slice::from_ref(&signature.result),
            (count, TypeKind::Struct(body)) if !body.packed && body.fields.len() == count => &body.fields,
            _ => return Err(wrong_result()),
        };
        let typed = || self.slots().map(|slot| slot.pattern).zip(results.iter().chain(&signature.params).copied());
        // A pattern may name an overload that comes after it, so all are bound first.
        let overloads: Vec<Type> = typed().filter(|(pattern, _)| pattern.is_overload()).map(|(_, ty)| ty).collect();
        match typed().position(|(pattern, ty)| pattern.fits(cx, ty, &overloads) != Some(true)) {
            None => Ok(overloads),
            Some(at) if at < results.len() => Err(wrong_result()),
            Some(at) => Err(format!("parameter {} of `llvm.{}` has the wrong type", at - results.len() + 1, self.stem)),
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

    /// The full name of the instance of type `function`, if there is one.
    pub fn name_for(&self, cx: &Context, function: Type) -> Option<Vec<u8>> {
        self.mangled_name(cx, &self.overloads(cx, function).ok()?)
    }

    /// The attributes of the instance of type `function`.
    pub fn attributes(&self, cx: &Context, function: Type) -> AttrList {
        let signature = cx.signature(function);
        let result = match self.results {
            [slot] => slot.attrs.intern(cx, signature.result),
            _ => AttrSet::EMPTY,
        };
        let params: Vec<AttrSet> =
            self.params.iter().zip(&signature.params).map(|(slot, &ty)| slot.attrs.intern(cx, ty)).collect();
        cx.attributes.list(self.function_attrs.intern(cx), result, &params)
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
