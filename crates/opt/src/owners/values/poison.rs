//! Is a value sure to be neither poison nor `undef`?

use phinery_analysis::Program;
use phinery_ir::{Attr, AttrList, Body, Flags, Intrinsic, MdKind, Opcode, Value};

/// How many operations deep the question is followed.
const MAX_DEPTH: u32 = 4;
/// It is not followed through a phi or an address with more operands.
const MAX_OPERANDS: usize = 3;

/// `attrs` are those of the function that `body` belongs to.
pub fn is_defined(program: Program<'_>, attrs: AttrList, body: &Body, value: Value) -> bool {
    is_defined_unless(program, attrs, body, value, &|_| false)
}

/// The same, if some instructions count as making poison whatever their flags say.
pub fn is_defined_unless(
    program: Program<'_>,
    attrs: AttrList,
    body: &Body,
    value: Value,
    may_poison: &impl Fn(Value) -> bool,
) -> bool {
    is_defined_within(program, attrs, body, value, may_poison, MAX_DEPTH)
}

fn is_defined_within(
    program: Program<'_>,
    attrs: AttrList,
    body: &Body,
    value: Value,
    may_poison: &impl Fn(Value) -> bool,
    depth: u32,
) -> bool {
    let cx = program.cx();
    let value = body.resolve(value);
    let row = &body[value];
    let Some(inst) = body.as_inst(value) else {
        return match row.as_arg() {
            Some(position) => cx.attributes.param(attrs, position).has(Attr::NoUndef),
            None => matches!(row.op, Opcode::Int | Opcode::Float | Opcode::Null | Opcode::Global),
        };
    };
    let operands_are_defined = || {
        let operands = body.operands(inst);
        depth > 0
            && operands.len() <= MAX_OPERANDS
            && !row.flags.intersects(Flags::POISONING)
            && !may_poison(value)
            && operands.iter().all(|&operand| is_defined_within(program, attrs, body, operand, may_poison, depth - 1))
    };
    match row.op {
        Opcode::Freeze | Opcode::Alloca => true,
        Opcode::Load => cx.metadata.attachment(body.attachments(inst), MdKind::NOUNDEF).is_some(),
        Opcode::Shl | Opcode::LShr | Opcode::AShr => {
            let amount = body.as_int(body.resolve(row.second()));
            amount.zip(row.ty.int_width()).is_some_and(|(amount, width)| amount < width.into())
                && operands_are_defined()
        }
        Opcode::FpToUi | Opcode::FpToSi | Opcode::AddrSpaceCast => false,
        Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => false,
        op if op.is_call() => {
            use Intrinsic::*;
            let call = program.call(body, inst);
            let is_total = matches!(call.intrinsic, UMin | UMax | SMin | SMax | CtPop | BSwap | USubSat | UAddSat);
            let is_plain = call.site.attrs == AttrList::EMPTY && body.attachments(inst).is_empty();
            call.returns(Attr::NoUndef) || is_total && is_plain && operands_are_defined()
        }
        op => (op.is_pure() || op == Opcode::Phi) && operands_are_defined(),
    }
}
