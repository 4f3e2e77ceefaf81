//! An instruction as the operations of a DWARF expression, with which a debugger computes it from one operand.

use phinery_analysis::gep_offset;
use phinery_ir::dwarf::op;
use phinery_ir::{Body, Context, IntPredicate, Opcode, Row, low_bits, sign_extend};
use smallvec::{SmallVec, smallvec};

pub(super) type Words = SmallVec<[u64; 16]>;

/// DWARF's stack, whose entries are as wide as an address. Only the low bits of a narrower value are right there, so
/// an operation that looks at the others first extends it.
pub(super) struct Stack {
    width: u32,
}

impl Stack {
    pub fn new(cx: &Context) -> Self {
        Self { width: cx.layout.pointer_width(0) }
    }

    pub fn zero_extend(&self, width: u32) -> Option<Words> {
        match self.width.checked_sub(width)? {
            0 => Some(Words::new()),
            _ => Some(smallvec![op::CONSTU, low_bits(width) as u64, op::AND]),
        }
    }

    fn sign_extend(&self, width: u32) -> Option<Words> {
        match u64::from(self.width.checked_sub(width)?) {
            0 => Some(Words::new()),
            excess => Some(smallvec![op::CONSTU, excess, op::SHL, op::CONSTU, excess, op::SHRA]),
        }
    }

    /// What computes `row` from its second operand, if it subtracts that from a constant.
    pub fn subtraction_from_constant(&self, body: &Body, row: &Row) -> Option<Words> {
        if row.op != Opcode::Sub || row.ty.int_width()? > self.width.min(u64::BITS) {
            return None;
        }
        let constant = body.as_int(body.resolve(body.operands_of(row)[0]))?;
        Some(smallvec![op::CONSTU, constant as u64, op::SWAP, op::MINUS])
    }

    /// What computes `row` from its first operand, if all others are constants.
    pub fn operation(&self, cx: &Context, body: &Body, row: &Row) -> Option<Words> {
        if row.op == Opcode::Gep {
            return Some(match gep_offset(cx, body, row)? {
                offset @ 0.. => smallvec![op::PLUS_UCONST, offset as u64],
                offset => smallvec![op::CONSTU, offset.unsigned_abs(), op::MINUS],
            });
        }
        let &source = row.inline_operands()?.first().filter(|_| row.op.is_pure())?;
        let fits = |&width: &u32| width <= self.width.min(u64::BITS);
        let width = body.ty(source).int_width().filter(fits)?;
        row.ty.int_width().filter(fits)?;
        let constant = || body.as_int(body.resolve(row.second())).map(|bits| bits as u64);
        let (mut words, code) = match row.op {
            Opcode::Trunc | Opcode::Freeze => return Some(Words::new()),
            Opcode::ZExt => return self.zero_extend(width),
            Opcode::SExt => return self.sign_extend(width),
            Opcode::Add => return Some(smallvec![op::PLUS_UCONST, constant()?]),
            Opcode::Sub => (Words::new(), op::MINUS),
            Opcode::Mul => (Words::new(), op::MUL),
            Opcode::And => (Words::new(), op::AND),
            Opcode::Or => (Words::new(), op::OR),
            Opcode::Xor => (Words::new(), op::XOR),
            Opcode::Shl => (Words::new(), op::SHL),
            Opcode::LShr => (self.zero_extend(width)?, op::SHR),
            Opcode::AShr => (self.sign_extend(width)?, op::SHRA),
            Opcode::ICmp => return self.comparison(row.int_predicate(), width, &body[body.resolve(row.second())]),
            _ => return None,
        };
        words.extend([op::CONSTU, constant()?, code]);
        Some(words)
    }

    fn comparison(&self, predicate: IntPredicate, width: u32, constant: &Row) -> Option<Words> {
        use IntPredicate::*;
        let bits = constant.as_int()?;
        let mut words;
        if predicate.is_signed() {
            words = self.sign_extend(width)?;
            words.extend([op::CONSTS, sign_extend(bits, width) as u64]);
        } else if predicate.is_equality() || width < self.width {
            words = self.zero_extend(width)?;
            words.extend([op::CONSTU, bits as u64]);
        } else {
            // DWARF compares signed numbers.
            return None;
        }
        words.push(match predicate {
            Eq => op::EQ,
            Ne => op::NE,
            Ult | Slt => op::LT,
            Ule | Sle => op::LE,
            Ugt | Sgt => op::GT,
            Uge | Sge => op::GE,
        });
        Some(words)
    }
}
