//! Globals of `appending` linkage, whose members are joined.
//!
//! The lists of one name must have elements of one shape. Their structs may differ in name, as those of separate
//! compilations do, and the first list's then serve for all.

use phinery_ir::{Const, ConstKind, Context, GlobalId, Module, Type, TypeKind};
use rustc_hash::FxHashSet;

/// A list, with the members that the modules so far have given it.
pub struct AppendedList {
    pub id: GlobalId,
    pub element: Type,
    pub members: Vec<Const>,
}

impl AppendedList {
    /// Gives the global its members, or removes it if there are none.
    pub fn finish(self, merged: &mut Module) {
        let Self { id, element, members } = self;
        let members: Vec<Const> = members.into_iter().map(|member| retyped(&merged.cx, member, element)).collect();
        let ty = merged.cx.array_type(element, members.len() as u64);
        let list = merged.cx.aggregate_const(ty, &members);
        let global = merged.global_mut(id);
        global.value_type = ty;
        global.as_variable_mut().expect("only a variable is appended to").initializer = Some(list);
        if members.is_empty() {
            merged.retain_globals(|other, _| other != id);
        }
    }
}

/// Do two arrays, each of its own context, have the same elements but for the names of structs?
pub fn have_like_elements(first: &Context, first_array: Type, second: &Context, second_array: Type) -> bool {
    let mut pending: Vec<(Type, Type)> = first.type_parts(first_array).zip(second.type_parts(second_array)).collect();
    let mut seen = FxHashSet::default();
    while let Some((left, right)) = pending.pop() {
        let is_alike = match (first.type_kind(left), second.type_kind(right)) {
            (TypeKind::Array { len: left, .. }, TypeKind::Array { len: right, .. }) => left == right,
            (TypeKind::Vector(left), TypeKind::Vector(right)) => {
                left.len == right.len && left.scalable == right.scalable
            }
            (TypeKind::Struct(left), TypeKind::Struct(right)) => {
                left.packed == right.packed && left.fields.len() == right.fields.len()
            }
            (TypeKind::Target(left), TypeKind::Target(right)) => {
                first.text(left.name) == second.text(right.name)
                    && left.ints == right.ints
                    && left.types.len() == right.types.len()
            }
            // A scalar has the same id in every context.
            _ => left.is_scalar() && left == right,
        };
        if !is_alike {
            return false;
        }
        pending.extend(first.type_parts(left).zip(second.type_parts(right)).filter(|&pair| seen.insert(pair)));
    }
    true
}

/// The same constant as a type of the same shape. It recurses as deep as constants nest, which the readers limit.
fn retyped(cx: &Context, constant: Const, ty: Type) -> Const {
    let data = cx.constant(constant);
    match &data.kind {
        _ if data.ty == ty => constant,
        ConstKind::Aggregate(members) => {
            let retype = |(&member, index)| retyped(cx, member, cx.member_type(ty, index).expect("the shapes agree"));
            cx.aggregate_const(ty, &members.iter().zip(0..).map(retype).collect::<Vec<_>>())
        }
        without_members => cx.intern_const(ty, without_members.clone()),
    }
}
