//! Reads several values as one operation on as many lanes, and lines up its operands.

use phinery_analysis::{LaneOp, Program};
use phinery_ir::{Body, Flags, Inst, Opcode, Type, Value};

use super::elements::Element;
use crate::passes::vector::lanes::{Operation, Scalar};

/// How far below two operands their likeness is judged.
const LOOK_AHEAD: u32 = 2;

pub struct Matched {
    pub operation: Operation,
    /// The lanes that subtract while the others add.
    pub subtracting: Vec<bool>,
    /// For each operand, its lanes. `None` stands for the operation's identity.
    pub operands: Vec<Vec<Option<Value>>>,
    /// The instructions whose work it does.
    pub covered: Vec<Inst>,
}

/// `read` gives the instructions that may be packed.
pub fn match_lanes(
    program: Program<'_>,
    body: &Body,
    values: &[Value],
    read: impl Fn(Value) -> Option<Scalar>,
) -> Option<Matched> {
    let mut scalars: Vec<Option<Scalar>> = values.iter().map(|&value| read(value)).collect();
    let alike = |op: LaneOp| scalars.iter().flatten().filter(|each| as_sum(each.operation).op == op).count();
    let sample = scalars.iter().flatten().max_by_key(|each| alike(as_sum(each.operation).op))?;
    let is_mixed = scalars.iter().flatten().any(|each| each.operation.op != sample.operation.op);
    let normal = |operation: Operation| if is_mixed { as_sum(operation) } else { operation };
    let mut operation = normal(sample.operation);
    let types: Vec<_> = sample.operands.iter().map(|&operand| body.ty(operand)).collect();
    // In one bit 1 is -1 too, and `mul nsw` by that can overflow.
    let is_number = |&last: &Value| body.as_int(last).is_some() && body.ty(last) != Type::I1;
    let has_identity = identity_of(operation.op).is_some() && sample.operands.last().is_some_and(is_number);

    let mut matched =
        Matched { operation, subtracting: Vec::new(), operands: vec![Vec::new(); types.len()], covered: Vec::new() };
    let mut previous: Option<[Value; 2]> = None;
    for (scalar, &value) in scalars.iter_mut().zip(values) {
        let fits = |scalar: &&mut Scalar| {
            let own = normal(scalar.operation);
            own.op == operation.op
                && own.constraint == operation.constraint
                && scalar.operands.iter().map(|&each| body.ty(each)).eq(types.iter().copied())
        };
        let Some(scalar) = scalar.as_mut().filter(fits) else {
            // `x` is also `x + 0`, `x * 1` or `x >> 0`.
            if !has_identity {
                return None;
            }
            matched.operands[0].push(Some(value));
            matched.operands[1].push(None);
            matched.subtracting.push(false);
            continue;
        };
        if let [a, b, ..] = scalar.operands[..] {
            let likeness = |pair: [Value; 2]| {
                previous.map(|[x, y]| {
                    likeness(program, body, x, pair[0], LOOK_AHEAD) + likeness(program, body, y, pair[1], LOOK_AHEAD)
                })
            };
            if scalar.operation.is_commutative() && likeness([b, a]) > likeness([a, b]) {
                scalar.operands.swap(0, 1);
            }
            previous = Some([scalar.operands[0], scalar.operands[1]]);
        }
        operation.flags &= normal(scalar.operation).flags;
        matched.subtracting.push(
            is_mixed
                && matches!(scalar.operation.op, LaneOp::Plain(Opcode::Sub | Opcode::FSub))
                && scalar.operation.constraint.is_none(),
        );
        matched.operands.iter_mut().zip(&scalar.operands).for_each(|(lanes, &operand)| lanes.push(Some(operand)));
        matched.covered.extend(body.as_inst(value));
    }
    (2 * matched.covered.len() >= values.len()).then_some(Matched { operation, ..matched })
}

/// The sum that can stand beside an operation in one vector. A constrained difference has none, since the lanes that do
/// both would raise more.
fn as_sum(operation: Operation) -> Operation {
    match operation.op {
        LaneOp::Plain(Opcode::Sub) => Opcode::Add.into(),
        LaneOp::Plain(Opcode::Or) if operation.flags.contains(Flags::DISJOINT) => Opcode::Add.into(),
        LaneOp::Plain(Opcode::FSub) if operation.constraint.is_none() => {
            Operation { op: LaneOp::Plain(Opcode::FAdd), ..operation }
        }
        _ => operation,
    }
}

/// The second operand with which an operation on integers gives its first.
pub fn identity_of(op: LaneOp) -> Option<u128> {
    use Opcode::*;
    match op {
        LaneOp::Plain(Add | Or | Xor | Shl | LShr | AShr) => Some(0),
        LaneOp::Plain(Mul) => Some(1),
        LaneOp::Plain(And) => Some(u128::MAX),
        _ => None,
    }
}

/// How well `b` would do in the lane after `a`.
fn likeness(program: Program<'_>, body: &Body, a: Value, b: Value, depth: u32) -> u32 {
    let first = &body[a];
    let second = &body[b];
    match first.op {
        _ if a == b => 4,
        op if op.is_constant() => 3 * u32::from(second.op.is_constant()),
        op if op != second.op => 0,
        Opcode::Load => {
            let element = |load: Value| Some(Element::of(program.cx(), body, body.as_inst(load)?));
            match element(a).zip(element(b)).and_then(|(from, to)| from.distance_to(to)) {
                Some(distance) if u64::try_from(distance).ok() == program.cx().store_size(first.ty) => 6,
                Some(_) => 3,
                None => 1,
            }
        }
        op if op.is_pure() && depth > 0 => {
            let best = |&own: &Value| {
                body.operands_of(second).iter().map(|&other| likeness(program, body, own, other, depth - 1)).max()
            };
            let below: u32 = body.operands_of(first).iter().filter_map(best).sum();
            2 + below / body.operands_of(first).len() as u32
        }
        _ => 2,
    }
}
