//! Which attributes suit which types, and which exclude each other.

use phinery_ir::{AllocKind, Attr, AttrList, AttrMask, AttrPlace, AttrSet, Attrs, MemoryKind, ModRef, Places, Type};

use super::Checker;
use super::fault::{Check, ensure, refuse};
use super::types::{TypeTraits, holds_floats};

use Attr::*;

const FOR_INTEGERS: AttrMask = AttrMask::of(&[AllocAlign, SignExt, ZeroExt]);
const FOR_POINTERS: AttrMask = AttrMask::of(&[
    NoAlias,
    NonNull,
    ReadNone,
    ReadOnly,
    Dereferenceable,
    DereferenceableOrNull,
    Writable,
    DeadOnUnwind,
    Initializes,
    Captures,
    DeadOnReturn,
    Nest,
    SwiftError,
    Preallocated,
    InAlloca,
    ByVal,
    SRet,
    ByRef,
    ElementType,
    AllocPtr,
]);

/// A parameter or a result has at most one attribute of each of these groups.
const EXCLUSIVE_ON_VALUES: [AttrMask; 7] = [
    AttrMask::of(&[ByVal, InAlloca, Preallocated, SRet, Nest, ByRef]),
    AttrMask::of(&[ByVal, InAlloca, Preallocated, InReg, Nest, ByRef]),
    AttrMask::of(&[InAlloca, ReadOnly]),
    AttrMask::of(&[SRet, Returned]),
    AttrMask::of(&[ZeroExt, SignExt, NoExt]),
    AttrMask::of(&[ReadNone, ReadOnly, WriteOnly]),
    AttrMask::of(&[ReadNone, ReadOnly, Writable]),
];

const EXCLUSIVE_ON_FUNCTIONS: [AttrMask; 5] = [
    AttrMask::of(&[NoInline, AlwaysInline]),
    AttrMask::of(&[OptNone, OptSize, OptDebug]),
    AttrMask::of(&[OptNone, MinSize, OptDebug]),
    AttrMask::of(&[SanitizeRealtime, SanitizeRealtimeBlocking]),
    AttrMask::of(&[OptNone, AlwaysInline]),
];

/// At most one parameter has each of these.
const ONCE_PER_SIGNATURE: AttrMask = AttrMask::of(&[Nest, Returned, SRet, SwiftSelf, SwiftAsync, SwiftError]);

fn exclusive(attrs: &Attrs, groups: &[AttrMask]) -> Check {
    for &group in groups {
        let mut present = attrs.known().intersection(group).iter();
        if let (Some(first), Some(second)) = (present.next(), present.next()) {
            refuse!("`{}` and `{}` exclude each other", first.name(), second.name());
        }
    }
    Ok(())
}

fn applies(attrs: &Attrs, place: Places, what: &str) -> Check {
    for attr in attrs.known().iter() {
        ensure!(attr.places().intersects(place), "`{}` does not apply to {what}", attr.name());
    }
    Ok(())
}

fn string_value(key: &[u8], value: &[u8]) -> Check {
    let one_of = |choices: &[&str]| choices.iter().any(|choice| choice.as_bytes() == value);
    let is_valid = match key {
        b"less-precise-fpmad"
        | b"no-infs-fp-math"
        | b"no-nans-fp-math"
        | b"no-signed-zeros-fp-math"
        | b"no-jump-tables"
        | b"no-inline-line-tables"
        | b"profile-sample-accurate"
        | b"use-sample-profile"
        | b"loader-replaceable" => one_of(&["", "true", "false"]),
        b"branch-target-enforcement" | b"branch-protection-pauth-lr" | b"guarded-control-stack" => {
            one_of(&["", "true", "false"])
        }
        b"frame-pointer" => one_of(&["all", "non-leaf", "none", "reserved", "non-leaf-no-reserve"]),
        b"sign-return-address" => one_of(&["none", "all", "non-leaf"]),
        b"sign-return-address-key" => one_of(&["a_key", "b_key"]),
        b"patchable-function-prefix" | b"patchable-function-entry" | b"warn-stack-size" => {
            str::from_utf8(value).is_ok_and(|text| text.parse::<u32>().is_ok())
        }
        b"denormal-fp-math" | b"denormal-fp-math-f32" => {
            let is_mode =
                |mode: &[u8]| matches!(mode, b"" | b"ieee" | b"preserve-sign" | b"positive-zero" | b"dynamic");
            value.splitn(2, |&byte| byte == b',').all(is_mode)
        }
        _ => true,
    };
    ensure!(is_valid, "\"{}\" is not a value of \"{}\"", value.escape_ascii(), key.escape_ascii());
    Ok(())
}

impl Checker<'_> {
    /// The attributes of a function or a call that has these parameter or argument types.
    pub(super) fn attribute_list(
        &mut self,
        list: AttrList,
        signature: Type,
        params: &[Type],
        is_intrinsic: bool,
        is_asm: bool,
    ) -> Check {
        let store = &self.cx.attributes;
        let signature = self.cx.signature(signature);
        let function = store.function(list);
        let sets = store.param_sets(list);
        ensure!(sets.len() <= params.len(), "there are attributes for more parameters than exist");
        self.value_set(store.set_at(list, AttrPlace::Return), Places::RETURN, signature.result)?;

        let mut earlier = AttrMask::default();
        for (position, (&set, &ty)) in
            sets.iter().zip(params).enumerate().filter(|(_, (set, _))| **set != AttrSet::EMPTY)
        {
            let attrs = store.get(set);
            self.value_set(set, Places::PARAM, ty)?;
            if let Some(repeated) = attrs.known().intersection(earlier).intersection(ONCE_PER_SIGNATURE).iter().next() {
                refuse!("only one parameter can be `{}`", repeated.name());
            }
            earlier = earlier.union(attrs.known());
            ensure!(!attrs.has(ImmArg) || is_intrinsic, "only an intrinsic's parameter can be `immarg`");
            ensure!(
                !attrs.has(ElementType) || is_intrinsic || is_asm,
                "`elementtype` is for intrinsics and inline assembly"
            );
            ensure!(
                !attrs.has(SRet) || is_intrinsic || position < signature.params.len().min(2),
                "only the first or second parameter can be `sret`"
            );
            ensure!(!attrs.has(InAlloca) || position + 1 == params.len(), "only the last parameter can be `inalloca`");
            let same_bits = || {
                ty.is_vector()
                    && signature.result.is_vector()
                    && self.cx.size_in_bits(ty) == self.cx.size_in_bits(signature.result)
            };
            ensure!(
                !attrs.has(Returned) || ty == signature.result || same_bits(),
                "a `returned` parameter must have the result's type"
            );
        }
        let writes_arguments = function.memory().get(MemoryKind::Argument).contains(ModRef::WRITE);
        ensure!(writes_arguments || !earlier.contains(Writable), "`writable` needs a `memory` that writes `argmem`");
        // Only `allocsize` depends on the signature.
        let key = (store.set_at(list, AttrPlace::Function), Places::FUNCTION.bits(), Type::VOID);
        if self.attribute_sets.insert(key) || function.has(AllocSize) {
            function_attributes(function, &signature.params)?;
        }
        Ok(())
    }

    /// The attributes of a parameter or a result.
    fn value_set(&mut self, set: AttrSet, place: Places, ty: Type) -> Check {
        if set == AttrSet::EMPTY || !self.attribute_sets.insert((set, place.bits(), ty)) {
            return Ok(());
        }
        let attrs = self.cx.attributes.get(set);
        applies(attrs, place, if place == Places::RETURN { "results" } else { "parameters" })?;
        let cx = self.cx;
        let lane = self.cx.lane_type(ty);
        for attr in attrs.known().iter() {
            let suits = match attr {
                Align => lane.is_pointer(),
                NoUndef => !ty.is_void(),
                NoFpClass => holds_floats(cx, ty),
                Range => attrs.range().map(|range| range.bits) == lane.int_width(),
                _ => (ty.is_int() || !FOR_INTEGERS.contains(attr)) && (ty.is_pointer() || !FOR_POINTERS.contains(attr)),
            };
            ensure!(suits, "`{}` does not suit the type that it is on", attr.name());
            if let Some(pointee) = attrs.ty(attr).filter(|_| attr != ElementType) {
                ensure!(cx.is_sized(pointee), "`{}` needs a type that has a size", attr.name());
                let is_small = attr == SRet || cx.alloc_size(pointee).is_none_or(|size| size >> 32 == 0);
                ensure!(is_small, "a `{}` argument must be smaller than 4 GiB", attr.name());
                let is_barred = attr == ByVal && self.traits(pointee).contains(TypeTraits::BARRED_FROM_STACK);
                ensure!(!is_barred, "this target type cannot be passed `byval`");
            }
        }
        let others = attrs.known().difference(AttrMask::of(&[ImmArg, Range]));
        ensure!(!attrs.has(ImmArg) || others.is_empty(), "`immarg` excludes other attributes");
        exclusive(attrs, &EXCLUSIVE_ON_VALUES)
    }
}

fn function_attributes(attrs: &Attrs, params: &[Type]) -> Check {
    applies(attrs, Places::FUNCTION, "functions")?;
    exclusive(attrs, &EXCLUSIVE_ON_FUNCTIONS)?;
    attrs.strings().try_for_each(|(key, value)| string_value(key, value))?;
    ensure!(!attrs.has(OptNone) || attrs.has(NoInline), "`optnone` needs `noinline`");
    if let Some((size, count)) = attrs.alloc_size() {
        let is_integer = |index: u32| params.get(index as usize).is_some_and(|ty| ty.is_int());
        ensure!(is_integer(size) && count.is_none_or(is_integer), "`allocsize` must name integer parameters");
    }
    if attrs.has(Attr::AllocKind) {
        let kind = attrs.alloc_kind();
        let job = kind & (AllocKind::ALLOC | AllocKind::REALLOC | AllocKind::FREE);
        ensure!(job.bits().is_power_of_two(), "`allockind` needs exactly one of `alloc`, `realloc` and `free`");
        ensure!(job != AllocKind::FREE || kind == job, "`allockind(\"free\")` takes nothing else");
        ensure!(
            !kind.contains(AllocKind::ZEROED | AllocKind::UNINITIALIZED),
            "memory cannot be both zeroed and uninitialized"
        );
    }
    if let Some(range) = attrs.int(VScaleRange) {
        let min = (range >> 32) as u32;
        // Zero stands for no limit.
        let max = range as u32;
        let is_valid = min.is_power_of_two() && (max == 0 || max.is_power_of_two() && min <= max);
        ensure!(is_valid, "`vscale_range` takes powers of two, the smaller first");
    }
    Ok(())
}
