//! Constants of every type.

use phinery_ir::{self as ir, Const, ConstKind, EntityRef, FloatFormat, Opcode, Row, Type};
use smallvec::SmallVec;

use super::types::float_ty;
use super::{Lowering, Typed, Values};
use crate::anchor::Symbol;
use crate::low::{Ty, Value, above};

impl Lowering<'_> {
    /// A value that is not known yet: a constant, or a result that waits in the frame.
    #[inline(never)]
    pub fn first_value(&mut self, value: ir::Value) -> Value {
        let row = &self.body[value];
        let lowered = match row.op {
            Opcode::Int => self.integer_bits(row.ty.int_width().unwrap_or(0), row.bits()),
            Opcode::Metadata | Opcode::LocalMetadata => return Value::NONE,
            Opcode::CallBr => return self.load(row.ty, self.results_in_frame[&value], Default::default()),
            _ => self.constant(self.body.to_const(self.cx, value).expect("a value is defined before it is used")),
        };
        // Anything else is an instruction, which need not be available at the next use.
        if self.low[lowered].is_leaf() {
            self.values[value.index()] = lowered;
        }
        lowered
    }

    /// A number, sign-extended or cut to a width.
    pub fn integer(&mut self, width: u32, number: i128) -> Value {
        self.integer_of_words(width, |index| (number >> (64 * index).min(127)) as u64)
    }

    pub fn integer_bits(&mut self, width: u32, bits: u128) -> Value {
        self.integer_of_words(width, |index| bits.checked_shr(64 * index).unwrap_or(0) as u64)
    }

    pub fn integer_of_words(&mut self, width: u32, word: impl Fn(u32) -> u64) -> Value {
        let mut masked = |index| self.low.int(word(index) & !above(width - 64 * index));
        if width <= 64 {
            return masked(0);
        }
        let words: Values = (0..width.div_ceil(64)).map(masked).collect();
        self.low.tuple(&words)
    }

    /// The integer of this width whose lowest `count` bits are set.
    pub fn low_ones(&mut self, width: u32, count: u32) -> Value {
        self.integer_of_words(width, |index| !above(count.saturating_sub(64 * index)))
    }

    pub fn float_constant(&mut self, format: FloatFormat, bits: u128) -> Value {
        match float_ty(format) {
            Ty::I32 => self.low.int(bits as u64),
            ty => self.low.bytes(ty, &bits.to_le_bytes()[..ty.size().bytes().into()]),
        }
    }

    pub fn constant(&mut self, id: Const) -> Value {
        let data = self.cx.constant(id);
        let ty = data.ty;
        if let Err(refusal) = self.check_type(ty) {
            return self.refuse(refusal);
        }
        match &data.kind {
            ConstKind::Int(bits) => self.integer_bits(ty.int_width().unwrap_or(0), *bits),
            ConstKind::WideInt(number) => {
                let words = number.to_u64_digits();
                self.integer_of_words(ty.int_width().unwrap_or(0), |index| {
                    words.get(index as usize).copied().unwrap_or(0)
                })
            }
            ConstKind::Float(bits) => self.float_constant(ty.float_format().expect("a float"), *bits),
            ConstKind::Null => self.zero(ty),
            ConstKind::Undef => self.undef(ty),
            ConstKind::Poison => self.undefined(ty),
            ConstKind::Global(id) | ConstKind::DsoLocalEquivalent(id) | ConstKind::NoCfi(id) => {
                self.global_address(*id)
            }
            ConstKind::BlockAddress { function, label } => self.relative_address(Symbol::Label(*function, *label)),
            ConstKind::Aggregate(_) | ConstKind::Data(_) | ConstKind::Splat(_) => {
                let count = self.cx.member_count(ty).unwrap_or(0);
                let members: Values =
                    (0..count).map(|index| self.constant(self.cx.const_member(id, index).expect("a member"))).collect();
                if ty.is_vector() { self.vector_of(ty, &members) } else { self.low.tuple(&members) }
            }
            ConstKind::Expr(expr) => {
                let typed = |&operand: &Const| Typed::new(self.cx.constant(operand).ty, self.constant(operand));
                let operands: SmallVec<[Typed; 4]> = expr.operands.iter().map(typed).collect();
                let row = if expr.op == Opcode::Gep {
                    Row::gep(ty, expr.source_type, &[])
                } else {
                    Row::new(expr.op, ty, &[])
                };
                self.operation(&row, &operands).unwrap_or_else(|refusal| self.refuse(refusal))
            }
            ConstKind::PtrAuth(_) => self.refuse("a signed pointer".into()),
            ConstKind::InlineAsm(_) => self.refuse("assembly as a value".into()),
        }
    }

    /// Notes what cannot be compiled, and gives a stand-in.
    pub fn refuse(&mut self, refusal: String) -> Value {
        self.refusal.get_or_insert(refusal);
        self.low.int(0)
    }

    pub fn typed_int(&mut self, ty: Type, number: i128) -> Typed {
        Typed::new(ty, self.integer(ty.int_width().unwrap_or(64), number))
    }
}
