//! DWARF's expressions for where a variable is. What cannot be said exactly is left unsaid.

use gimli::write::Expression;
use gimli::{DwOp, Register};
use phinery_ir::dwarf::op;
use phinery_ir::{self as ir, ConstKind, DebugKind, EntityRef, ExprOp, Opcode, expression_ops};
use phinery_x86::{Address, Reg};
use smallvec::SmallVec;

use super::Subject;
use super::contents::Cell;
use super::records::Claim;
use crate::anchor::Referent;
use crate::low::{self, Op, Value, above};

/// Counting the value itself.
const MAX_STAND_INS: usize = 3;

/// The registers of a value of the source. `NONE` stands for a constant.
pub fn parts(subject: Subject<'_>, value: ir::Value) -> SmallVec<[Value; 2]> {
    let low = &subject.function.low;
    let lowered = low.sources[value.index()];
    match low[lowered].op {
        _ if subject.body.as_inst(value).is_none() && subject.body.op(value) != Opcode::Arg => {
            smallvec::smallvec![Value::NONE]
        }
        Op::Tuple if subject.body.ty(value).is_int() => low.operands(lowered).into(),
        _ => smallvec::smallvec![lowered],
    }
}

/// A value, and then those from which a debugger can compute it with a constant.
pub fn stand_ins(low: &low::Function, value: Value) -> impl Iterator<Item = Value> + Clone {
    let inner = |&value: &Value| {
        let node = &low[value];
        let has_constant = matches!(node.op, Op::Add | Op::And | Op::Or | Op::Xor | Op::Shl | Op::Mul)
            && low.constant(node.args[1]).is_some();
        (has_constant || matches!(node.op, Op::SignExtend(_))).then_some(node.args[0])
    };
    std::iter::successors(Some(value), inner).take(MAX_STAND_INS)
}

/// One register's worth of a record's operand.
#[derive(Clone, Copy)]
pub struct Operand {
    source: Option<ir::Value>,
    part: Value,
    /// How many of its bits count.
    width: u32,
    /// The part or a stand-in, and where that is.
    held: Option<(Value, Cell)>,
}

impl Operand {
    /// Can it be told without a cell?
    pub fn is_lasting(low: &low::Function, part: Value) -> bool {
        matches!(low[part].op, Op::Absent | Op::Const | Op::Address | Op::Fetch(_))
    }
}

/// The location of a variable, from claims in the order of their fragments.
pub fn encode<'a>(
    subject: Subject<'_>,
    claims: impl Iterator<Item = (&'a Claim<'a>, &'a [Option<(Value, Cell)>])>,
) -> Option<Expression> {
    let mut whole = Expression::new();
    let mut end = 0;
    for (claim, cells) in claims {
        let mut cells = cells.iter().copied();
        let mut operands = SmallVec::<[Operand; 2]>::new();
        for &source in claim.record.operand.values() {
            let ty = subject.body.ty(source);
            let width = ty.int_width().or(ty.float_format().map(|format| format.bits())).unwrap_or(64);
            for (part, start) in parts(subject, source).into_iter().zip((0..).step_by(64)) {
                operands.push(Operand { source: Some(source), part, width: width - start, held: cells.next()? });
            }
        }
        let words = subject.metadata().as_expression(claim.record.expression?)?;
        let operations: SmallVec<[ExprOp<'_>; 4]> =
            expression_ops(words).filter(|operation| operation.code != op::LLVM_FRAGMENT).collect();
        let is_split = operands.len() > claim.record.operand.values().len();
        let size = subject.metadata().variable_size(claim.record.variable);
        let mut longer = Writer { subject, out: whole.clone() };
        let Some(fragment) = claim.fragment.or(size.filter(|_| is_split).map(|size| ir::Fragment { offset: 0, size }))
        else {
            return longer.claim(claim, &operands, &operations, size).map(|()| longer.out);
        };
        longer.piece(fragment.offset.checked_sub(end)?);
        let mut left = fragment.size;
        let mut add = |operands: &[Operand]| {
            let size = if is_split { left.min(64) } else { left };
            left -= size;
            longer.claim(claim, operands, &operations, Some(size)).map(|()| longer.piece(size))
        };
        let is_told = if is_split {
            operations.is_empty() && operands.chunks(1).try_for_each(add).is_some()
        } else {
            add(&operands).is_some()
        };
        if is_told {
            whole = longer.out;
            end = fragment.offset + fragment.size - left;
        }
    }
    (end > 0).then_some(whole)
}

/// What computes an integer register's worth.
pub fn of_value(subject: Subject<'_>, value: Value, held: Option<(Value, Cell)>) -> Option<Expression> {
    let mut writer = Writer { subject, out: Expression::new() };
    writer.push(Operand { source: None, part: value, width: 64, held }).map(|()| writer.out)
}

/// Appends operations that name no operand.
pub fn append_operations(out: &mut Expression, operations: &[ExprOp<'_>]) -> Option<()> {
    // A conversion says first what it is from, and then what to.
    let mut converted: Option<(u64, bool)> = None;
    for operation in operations {
        match (operation.code, operation.args) {
            (op::CONSTU, &[number]) => out.op_constu(number),
            (op::CONSTS, &[number]) => out.op_consts(number as i64),
            (op::PLUS_UCONST, &[number]) => out.op_plus_uconst(number),
            (op::DEREF, _) => out.op_deref(),
            (op::DEREF_SIZE, &[bytes]) => out.op_deref_size(bytes.try_into().ok()?),
            (op::LLVM_CONVERT, &[bits @ 1..=64, encoding]) => {
                let is_signed = encoding == u64::from(gimli::DW_ATE_signed.0);
                let (from, was_signed) = converted.unwrap_or((64, is_signed));
                extend(out, bits.min(from) as u32, if bits < from { is_signed } else { was_signed });
                converted = Some((bits, is_signed));
                continue;
            }
            (
                code @ (op::DUP..=op::OVER
                | op::SWAP
                | op::ROT
                | op::ABS..=op::PLUS
                | op::SHL..=op::XOR
                | op::EQ..=op::NE),
                [],
            ) => out.op(DwOp(code as u8)),
            (code @ (op::LIT0..=op::LIT31 | op::STACK_VALUE), []) => out.op(DwOp(code as u8)),
            _ => return None,
        }
        converted = None;
    }
    Some(())
}

fn dwarf_register(index: u8) -> Register {
    Register(Reg::physical(index).dwarf_number())
}

fn extend(out: &mut Expression, from: u32, is_signed: bool) {
    match from {
        64.. => {}
        _ if is_signed => {
            for shift in [gimli::DW_OP_shl, gimli::DW_OP_shra] {
                out.op_constu((64 - from).into());
                out.op(shift);
            }
        }
        _ => {
            out.op_constu(!above(from));
            out.op(gimli::DW_OP_and);
        }
    }
}

struct Writer<'a> {
    subject: Subject<'a>,
    out: Expression,
}

impl Writer<'_> {
    fn piece(&mut self, bits: u64) {
        match bits {
            0 => {}
            _ if bits.is_multiple_of(8) => self.out.op_piece(bits / 8),
            _ => self.out.op_bit_piece(bits, 0),
        }
    }

    /// `size` is how many bits the debugger will read.
    fn claim(
        &mut self,
        claim: &Claim<'_>,
        operands: &[Operand],
        operations: &[ExprOp<'_>],
        size: Option<u64>,
    ) -> Option<()> {
        let last = operations.last().map(|operation| operation.code);
        let operations = match (claim.record.kind, last) {
            (DebugKind::Declare, _) | (DebugKind::Value, Some(op::STACK_VALUE)) => operations,
            (DebugKind::Value, Some(op::DEREF)) => &operations[..operations.len() - 1],
            (DebugKind::Value, None) => return self.location(*operands.first()?, size),
            _ => return None,
        };

        if operations.iter().all(|operation| operation.code != op::LLVM_ARG) {
            self.push(*operands.first()?)?;
        }
        for stretch in operations.split_inclusive(|operation| operation.code == op::LLVM_ARG) {
            let (argument, before) = match stretch.split_last() {
                Some((last, before)) if last.code == op::LLVM_ARG => (Some(*last.args.first()?), before),
                _ => (None, stretch),
            };
            append_operations(&mut self.out, before)?;
            if let Some(argument) = argument {
                self.push(*operands.get(argument as usize)?)?;
            }
        }
        Some(())
    }

    /// Where an operand is, or else what it is.
    fn location(&mut self, operand: Operand, size: Option<u64>) -> Option<()> {
        let low = &self.subject.function.low;
        let node = &low[operand.part];
        let size = size.unwrap_or(operand.width.into());
        let is_scalar = self.subject.body.ty(operand.source?).is_scalar();
        let is_whole = if is_scalar {
            size <= u64::from(operand.width).next_multiple_of(if node.ty.is_integer() { 1 } else { 128 })
        } else {
            !node.ty.is_integer()
        };
        let fills_slot = size <= node.ty.size().bits().into();
        match operand.held.filter(|held| held.0 == operand.part && is_whole).map(|held| held.1) {
            Some(Cell::Register(index)) if fills_slot || node.ty.is_integer() => self.out.op_reg(dwarf_register(index)),
            Some(Cell::Spill(slot)) if fills_slot => self.in_frame(Referent::Spill(slot), 0),
            _ if is_scalar && size <= 64 => {
                self.push(operand)?;
                self.out.op(gimli::DW_OP_stack_value);
            }
            _ => return None,
        }
        Some(())
    }

    /// Pushes an address. It is relative to the canonical frame address, unless realignment lies between.
    fn in_frame(&mut self, referent: Referent, displacement: i32) {
        let Subject { frame, function, .. } = self.subject;
        let address = frame.resolve(function, Address::at(Reg::NONE, displacement), referent, true);
        match frame.distance_to_caller(address.base) {
            Some(distance) => self.out.op_fbreg((address.displacement - distance).into()),
            None => self.out.op_breg(Register(address.base.dwarf_number()), address.displacement.into()),
        }
    }

    /// Pushes an operand's bits, with zeros above.
    fn push(&mut self, operand: Operand) -> Option<()> {
        let Subject { body, module, function, .. } = self.subject;
        let low = &function.low;
        let node = &low[operand.part];
        match operand.held {
            None if operand.part == Value::NONE => {
                let source = operand.source?;
                let bits = body.as_int(source).or_else(|| match module.cx.constant(body[source].as_const()?).kind {
                    ConstKind::Float(bits) => Some(bits),
                    ConstKind::Null => Some(0),
                    _ => None,
                });
                self.out.op_constu(bits?.try_into().ok()?);
                return Some(());
            }
            None if node.op == Op::Const => self.out.op_constu(node.imm as u64),
            None if !Operand::is_lasting(low, operand.part) => return None,
            None => {
                let referent = low.anchors.get(node.place().anchor).filter(|referent| referent.is_in_frame())?;
                self.in_frame(referent, node.place().displacement);
                if let Op::Fetch(size) = node.op {
                    self.out.op_deref_size(Some(size.bytes()).filter(|&bytes| bytes <= 8)?);
                }
            }
            Some((held, cell)) => {
                match cell {
                    _ if !low[held].ty.is_integer() => return None,
                    Cell::AtEntry(index) => {
                        let mut register = Expression::new();
                        register.op_reg(dwarf_register(index));
                        self.out.op_entry_value(register);
                    }
                    Cell::Register(index) => self.out.op_breg(dwarf_register(index), 0),
                    Cell::Spill(slot) => {
                        self.in_frame(Referent::Spill(slot), 0);
                        self.out.op_deref_size(low[held].ty.size().bytes());
                    }
                }
                let steps: SmallVec<[Value; 2]> =
                    stand_ins(low, operand.part).take_while(|&value| value != held).collect();
                steps.into_iter().rev().for_each(|step| self.compute(&low[step]));
            }
        }
        extend(&mut self.out, operand.width, false);
        Some(())
    }

    /// Does to the top of the stack what a node does to its first operand.
    fn compute(&mut self, node: &low::Node) {
        if let Op::SignExtend(from) = node.op {
            extend(&mut self.out, from.bits(), true);
        } else {
            self.out.op_consts(self.subject.function.low[node.args[1]].imm);
            self.out.op(match node.op {
                Op::Add => gimli::DW_OP_plus,
                Op::And => gimli::DW_OP_and,
                Op::Or => gimli::DW_OP_or,
                Op::Xor => gimli::DW_OP_xor,
                Op::Shl => gimli::DW_OP_shl,
                _ => gimli::DW_OP_mul,
            });
        }
        extend(&mut self.out, node.ty.size().bits(), false);
    }
}
