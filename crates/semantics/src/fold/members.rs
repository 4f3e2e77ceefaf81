//! Folds the operations that move a constant's members without looking at them.

use phinery_ir::{Const, ConstKind, Context, Opcode, Row};

use super::describe;
use crate::meaning::Operation;

/// Inserting into a larger aggregate is not folded, since a chain of insertions would copy it each time.
const MAX_MEMBERS: u64 = 256;

pub(super) fn fold(cx: &Context, row: &Row, operands: &[Const]) -> Option<Const> {
    let kind = |id: Const| &cx.constant(id).kind;
    let poison = |ty| cx.intern_const(ty, ConstKind::Poison);
    match (row.op, operands) {
        (Opcode::Select, &[condition, then, otherwise]) => match kind(condition) {
            ConstKind::Poison => Some(poison(row.ty)),
            ConstKind::Int(1) => Some(then),
            ConstKind::Int(0) | ConstKind::Null | ConstKind::Undef => Some(otherwise),
            _ => (then == otherwise).then_some(then),
        },
        (Opcode::Freeze, &[value]) => match kind(value) {
            ConstKind::Undef | ConstKind::Poison => (!row.ty.is_target()).then(|| cx.zero_const(row.ty)),
            ConstKind::Null | ConstKind::Global(_) | ConstKind::Data(_) => Some(value),
            _ => None,
        },
        (Opcode::BitCast, &[value]) => (cx.constant(value).ty == row.ty).then_some(value),
        (Opcode::ExtractValue, &[aggregate]) => {
            row.indices(cx).iter().try_fold(aggregate, |outer, &index| cx.const_member(outer, index.into()))
        }
        (Opcode::InsertValue, &[aggregate, member]) => insert(cx, aggregate, &row.indices(cx), member),
        (Opcode::ExtractElement, &[vector, index]) => match lane_index(cx, vector, index)? {
            Some(index) => cx.const_member(vector, index.into()),
            None => Some(poison(row.ty)),
        },
        (Opcode::InsertElement, &[vector, lane, index]) => match lane_index(cx, vector, index)? {
            Some(index) => insert(cx, vector, &[index], lane),
            None => Some(poison(row.ty)),
        },
        (Opcode::ShuffleVector, &[first, second, _]) => {
            let Operation::Shuffle(mask) = Operation::decode(cx, row, &describe(cx, operands))? else { return None };
            let count = cx.member_count(cx.constant(first).ty)?;
            let lane = |index: &Option<u32>| match index.map(u64::from) {
                Some(index) if index < count => cx.const_member(first, index),
                Some(index) => cx.const_member(second, index - count),
                None => Some(poison(cx.lane_type(row.ty))),
            };
            Some(cx.aggregate_const(row.ty, &mask.iter().map(lane).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

/// The lane that `index` names, if that is known: none if it is poison or out of range.
fn lane_index(cx: &Context, vector: Const, index: Const) -> Option<Option<u32>> {
    let count = cx.member_count(cx.constant(vector).ty)?;
    match cx.constant(index).kind {
        ConstKind::Int(index) => Some((index < count.into()).then_some(index as u32)),
        ConstKind::Undef => Some(Some(0)),
        ConstKind::Poison => Some(None),
        _ => None,
    }
}

fn insert(cx: &Context, aggregate: Const, path: &[u32], member: Const) -> Option<Const> {
    let mut levels = Vec::new();
    let mut inner = aggregate;
    for &index in path {
        levels.push((inner, index));
        inner = cx.const_member(inner, index.into())?;
    }
    levels.into_iter().try_rfold(member, |member, (outer, index)| {
        let ty = cx.constant(outer).ty;
        let count = cx.member_count(ty).filter(|&count| count <= MAX_MEMBERS)?;
        let mut members: Vec<_> = (0..count).map(|index| cx.const_member(outer, index)).collect::<Option<_>>()?;
        members[index as usize] = member;
        Some(cx.aggregate_const(ty, &members))
    })
}
