//! Integers of more than 64 bits, as tuples of words.

use phinery_ir::IntPredicate;
use phinery_x86::{self as x86, Cond, Size};

use super::integer::cond_of;
use super::{Kind, Lowering, Operation, Values};
use crate::low::{Node, Op, Ty, Value};

/// A carry is a condition that names the one before it. Every so many words it is put in a register, which ends the chain.
const CARRY_CHAIN: usize = 8;

/// A product of more words than this is a loop, since its code would grow with their square.
const MAX_UNROLLED_PRODUCT: usize = 16;

impl Lowering<'_> {
    pub fn of_words(&mut self, words: &[Value]) -> Value {
        if let [word] = *words { word } else { self.low.tuple(words) }
    }

    /// The words, with the last one extended to its full 64 bits.
    fn clean_words(&mut self, value: Value, width: u32, is_signed: bool) -> Values {
        let mut words = self.low.untuple(value);
        let last = words.len() - 1;
        words[last] = self.extend(words[last], width - 64 * last as u32, 64, is_signed);
        words
    }

    /// The word that goes on above clean words.
    fn filler(&mut self, words: &[Value], is_signed: bool) -> Value {
        if is_signed { self.low.with_constant(Op::AShr, Ty::I64, words[words.len() - 1], 63) } else { self.low.int(0) }
    }

    pub fn wide_extend(&mut self, value: Value, from: u32, to: u32, is_signed: bool) -> Value {
        let mut words = if to > from { self.clean_words(value, from, is_signed) } else { self.low.untuple(value) };
        let filler = self.filler(&words, is_signed && to > from);
        words.resize(to.div_ceil(64) as usize, filler);
        self.of_words(&words)
    }

    pub fn wide_binary(&mut self, op: Op, width: u32, left: Value, right: Value) -> Value {
        let lefts = if matches!(op, Op::LShr | Op::AShr) {
            self.clean_words(left, width, op == Op::AShr)
        } else {
            self.low.untuple(left)
        };
        let rights = self.low.untuple(right);
        let words = match op {
            Op::Add | Op::Sub => self.carrying(op, &lefts, &rights),
            Op::Mul if lefts.len() > MAX_UNROLLED_PRODUCT => return self.product_by_loop(width, left, right),
            Op::Mul => self.product(&lefts, &rights),
            Op::Shl | Op::LShr | Op::AShr => self.shift_words(op, lefts, rights[0]),
            _ => lefts.iter().zip(rights).map(|(&left, right)| self.low.binary(op, Ty::I64, left, right)).collect(),
        };
        self.low.tuple(&words)
    }

    /// One word of a sum or a difference, and the carry out of it.
    pub fn carry_step(
        &mut self,
        op: Op,
        ty: Ty,
        left: Value,
        right: Value,
        carry: Option<Value>,
    ) -> (Value, Option<Value>) {
        let is_sum = op == Op::Add;
        match carry.filter(|&carry| self.low.constant(carry) != Some(0)) {
            None if self.low.constant(right) == Some(0) => (left, None),
            None if is_sum && self.low.constant(left) == Some(0) => (right, None),
            None => {
                let word = self.low.binary(op, ty, left, right);
                let instruction = if is_sum { x86::Op::Add } else { x86::Op::Sub };
                (word, Some(self.low.flags(instruction, ty.size(), Cond::B, &[left, right])))
            }
            Some(carry) => {
                let (op, instruction) =
                    if is_sum { (Op::AddWithCarry, x86::Op::Adc) } else { (Op::SubWithBorrow, x86::Op::Sbb) };
                let word = self.low.pure(Node::new(op, ty, &[left, right, carry]));
                (word, Some(self.low.flags(instruction, ty.size(), Cond::B, &[left, right, carry])))
            }
        }
    }

    /// A condition as a plain integer, which selection does not compute again.
    fn settled(&mut self, condition: Value) -> Value {
        self.low.zero_extend(condition, 1, 32)
    }

    fn carrying(&mut self, op: Op, lefts: &[Value], rights: &[Value]) -> Values {
        let mut carry = None;
        let mut words = Values::new();
        for (index, (&left, &right)) in lefts.iter().zip(rights).enumerate() {
            if index % CARRY_CHAIN == 0 {
                carry = carry.map(|carry| self.settled(carry));
            }
            let word;
            (word, carry) = self.carry_step(op, Ty::I64, left, right, carry);
            words.push(word);
        }
        words
    }

    fn is_sign_of(&self, high: Value, low: Value) -> bool {
        let node = &self.low[high];
        let is_shifted = node.op == Op::AShr
            && node.ty == Ty::I64
            && node.args[0] == low
            && self.low.constant(node.args[1]) == Some(63);
        let is_constant =
            self.low.constant(low).is_some_and(|low| self.low.constant(high) == Some((low as i64 >> 63) as u64));
        is_shifted || is_constant
    }

    fn product(&mut self, lefts: &[Value], rights: &[Value]) -> Values {
        if lefts.len() == 2 && self.is_sign_of(lefts[1], lefts[0]) && self.is_sign_of(rights[1], rights[0]) {
            return self.low.pair(Op::WideMul { is_signed: true }, Ty::I64, lefts[0], rights[0]).into_iter().collect();
        }
        let count = lefts.len();
        let zero = self.low.int(0);
        let mut sum: Values = smallvec::smallvec![zero; count];
        for (row, &left) in lefts.iter().enumerate() {
            // The products of one row alternate between two numbers, in neither of which they overlap.
            let mut addends: [Values; 2] = [(); 2].map(|()| smallvec::smallvec![zero; count - row]);
            for (column, &right) in rights[..count - row].iter().enumerate() {
                let addend = &mut addends[column % 2][column..];
                if addend.len() == 1 || [left, right].iter().any(|&factor| self.low.constant(factor) == Some(0)) {
                    addend[0] = self.low.binary(Op::Mul, Ty::I64, left, right);
                } else {
                    addend[..2].copy_from_slice(&self.low.pair(Op::WideMul { is_signed: false }, Ty::I64, left, right));
                }
            }
            for addend in addends {
                let words = self.carrying(Op::Add, &sum[row..], &addend);
                sum[row..].copy_from_slice(&words);
            }
        }
        sum
    }

    /// Runs `step` on some integers once for each bit of the width.
    pub fn for_each_bit<const N: usize>(
        &mut self,
        width: u32,
        initial: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> [Value; N],
    ) -> [Value; N] {
        let count = width.div_ceil(64) as usize;
        let mut state: Vec<_> =
            initial.iter().flat_map(|&value| self.low.untuple(value)).map(|word| (Ty::I64, word)).collect();
        state.push((Ty::I32, self.low.int(width.into())));
        let gather = |lowering: &mut Self, words: &[Value]| {
            std::array::from_fn(|index| lowering.of_words(&words[index * count..][..count]))
        };
        let last = self.repeat(&state, |lowering, words| {
            let values = gather(lowering, words);
            let mut next: Values =
                step(lowering, values).iter().flat_map(|&value| lowering.low.untuple(value)).collect();
            let left = lowering.binary_with(Op::Sub, 32, words[N * count], 1);
            next.push(left);
            (next, lowering.compare_with(IntPredicate::Ne, 32, left, 0))
        });
        gather(self, &last)
    }

    fn product_by_loop(&mut self, width: u32, left: Value, right: Value) -> Value {
        let zero = self.integer(width, 0);
        let [product, ..] = self.for_each_bit(width, [zero, left, right], |lowering, [sum, left, right]| {
            let addend = lowering.select(phinery_ir::Type::int(width), lowering.low.operands(right)[0], left, zero);
            [
                lowering.binary(Op::Add, width, sum, addend),
                lowering.binary_with(Op::Shl, width, left, 1),
                lowering.binary_with(Op::LShr, width, right, 1),
            ]
        });
        product
    }

    /// Shifts by the bits within a word, and then by whole words.
    fn shift_words(&mut self, op: Op, mut words: Values, count: Value) -> Values {
        let filler = self.filler(&words, op == Op::AShr);
        // From here on, bits move towards the front.
        if op == Op::Shl {
            words.reverse();
        }
        let within = self.low.with_constant(Op::And, Ty::I32, count, 63);
        let mut shifted = Values::new();
        for pair in words.windows(2) {
            shifted.push(match self.low.constant(within) {
                Some(0) => pair[0],
                _ if op == Op::Shl => self.op(Operation::Fshl, Kind::Int(64), &[pair[0], pair[1], within]),
                _ => self.op(Operation::Fshr, Kind::Int(64), &[pair[1], pair[0], within]),
            });
        }
        shifted.push(self.low.binary(op, Ty::I64, words[words.len() - 1], within));
        for step in (0..).map(|log| 1 << log).take_while(|&step| step < words.len()) {
            let bit = self.low.with_constant(Op::And, Ty::I32, count, 64 * step as u64);
            let is_set = self.low.compare_with(Cond::Ne, Size::Dword, bit, 0);
            for index in 0..shifted.len() {
                shifted[index] = self.low.select(
                    Ty::I64,
                    is_set,
                    shifted.get(index + step).copied().unwrap_or(filler),
                    shifted[index],
                );
            }
        }
        if op == Op::Shl {
            shifted.reverse();
        }
        shifted
    }

    pub fn wide_compare(&mut self, predicate: IntPredicate, width: u32, left: Value, right: Value) -> Value {
        if matches!(predicate, IntPredicate::Ugt | IntPredicate::Ule | IntPredicate::Sgt | IntPredicate::Sle) {
            return self.wide_compare(predicate.swapped(), width, right, left);
        }
        let [lefts, rights] = [left, right].map(|value| self.clean_words(value, width, predicate.is_signed()));
        if predicate.is_equality() {
            let mut differences = self.low.int(0);
            for (&left, &right) in lefts.iter().zip(&rights) {
                let difference = self.low.binary(Op::Xor, Ty::I64, left, right);
                differences = self.low.binary(Op::Or, Ty::I64, differences, difference);
            }
            return self.low.compare_with(cond_of(predicate), Size::Qword, differences, 0);
        }
        // The flags of the last word of the difference tell less from not less.
        let mut borrow = self.low.compare(Cond::B, Size::Qword, lefts[0], rights[0]);
        for index in 1..lefts.len() {
            let cond = if index + 1 == lefts.len() { cond_of(predicate) } else { Cond::B };
            if index % CARRY_CHAIN == 0 {
                borrow = self.settled(borrow);
            }
            borrow = match self.low.constant(borrow) {
                Some(0) => self.low.compare(cond, Size::Qword, lefts[index], rights[index]),
                _ => self.low.flags(x86::Op::Sbb, Size::Qword, cond, &[lefts[index], rights[index], borrow]),
            };
        }
        borrow
    }
}
