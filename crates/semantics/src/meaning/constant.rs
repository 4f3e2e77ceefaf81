//! The value of a constant.

use phinery_ir::{Const, ConstData, ConstKind, Context, Opcode, Row};

use super::{Lane, Lanes, Operand, Operation, Shape, World};
use crate::domain::Domain;

/// The lanes of a constant, or `None` if a part of it has no meaning here.
pub fn constant<D: Domain, W: World<D>>(d: &D, world: &W, cx: &Context, id: Const) -> Option<Lanes<D>> {
    let ConstData { ty, kind } = cx.constant(id);
    let scalar = |bits| Some(Lanes::from_elem(Lane::defined(d, bits), 1));
    let uniform = |lane: &dyn Fn(_, u32) -> Lane<D>| {
        Some(Shape::of(cx, *ty)?.lanes().map(|ty| lane(ty, W::lane_width(ty))).collect())
    };
    match kind {
        ConstKind::Int(bits) | ConstKind::Float(bits) => scalar(d.constant(W::lane_width(*ty), *bits)),
        ConstKind::WideInt(value) => scalar(d.big_constant(W::lane_width(*ty), value)),
        ConstKind::Null => uniform(&|_, width| Lane::defined(d, d.constant(width, 0))),
        ConstKind::Undef => uniform(&|ty, width| Lane::defined(d, world.undef(d, ty, width))),
        ConstKind::Poison => uniform(&|_, width| Lane::poison(d, width)),
        ConstKind::Aggregate(_) | ConstKind::Data(_) | ConstKind::Splat(_) => {
            let mut lanes = Lanes::with_capacity(Shape::of(cx, *ty)?.lane_count());
            for index in 0..cx.member_count(*ty)? {
                lanes.extend(constant(d, world, cx, cx.const_member(id, index)?)?);
            }
            Some(lanes)
        }
        ConstKind::Expr(expr) => {
            let row =
                if expr.op == Opcode::Gep { Row::gep(*ty, expr.source_type, &[]) } else { Row::new(expr.op, *ty, &[]) };
            let describe = |&id: &Const| Operand { ty: cx.constant(id).ty, constant: Some(id) };
            let operands: Vec<_> = expr.operands.iter().map(describe).collect();
            let values: Vec<_> = expr.operands.iter().map(|&id| constant(d, world, cx, id)).collect::<Option<_>>()?;
            let values: Vec<_> = values.iter().map(|lanes| &lanes[..]).collect();
            Operation::decode(cx, &row.with_flags(expr.flags), &operands)?.apply(d, world, &values)
        }
        _ => scalar(world.symbol(d, kind)?),
    }
}
