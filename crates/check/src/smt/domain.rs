//! The domain's primitives as terms.

use phinery_semantics::domain::{BitOp, Domain, FloatOp, Format, Narrow, Rounding, Word};

use super::{Kind, Op, Sort, Term, Terms, roomy_fields};

impl Domain for Terms {
    type Bits = Term;
    type Bool = Term;

    fn truth(&self, value: bool) -> Term {
        if value { Term::TRUE } else { Term::FALSE }
    }

    fn not(&self, a: Term) -> Term {
        self.make(Op::Not, Sort::Bool, &[a])
    }

    fn both(&self, a: Term, b: Term) -> Term {
        self.make(Op::And, Sort::Bool, &[a, b])
    }

    fn either(&self, a: Term, b: Term) -> Term {
        self.make(Op::Or, Sort::Bool, &[a, b])
    }

    fn select_bool(&self, condition: Term, then: Term, otherwise: Term) -> Term {
        self.select(condition, then, otherwise)
    }

    fn constant(&self, width: u32, value: u128) -> Term {
        self.intern(Op::Constant(Word::new(width.min(128), value).unsigned()), Sort::Bits(width), &[])
    }

    fn width(&self, a: Term) -> u32 {
        match self.sort(a) {
            Sort::Bool => 1,
            Sort::Bits(width) => width,
            Sort::Float(format) | Sort::Roomy(format) => format.width(),
        }
    }

    fn bit_op(&self, op: BitOp, a: Term, b: Term) -> Term {
        debug_assert_eq!(self.sort(a), self.sort(b));
        self.make(Op::Bits(op), self.sort(a), &[a, b])
    }

    fn eq(&self, a: Term, b: Term) -> Term {
        debug_assert_eq!(self.sort(a), self.sort(b));
        self.make(Op::Eq, Sort::Bool, &[a, b])
    }

    fn ult(&self, a: Term, b: Term) -> Term {
        self.make(Op::Ult, Sort::Bool, &[a, b])
    }

    fn slt(&self, a: Term, b: Term) -> Term {
        self.make(Op::Slt, Sort::Bool, &[a, b])
    }

    fn select(&self, condition: Term, then: Term, otherwise: Term) -> Term {
        debug_assert_eq!(self.sort(then), self.sort(otherwise));
        self.make(Op::Ite, self.sort(then), &[condition, then, otherwise])
    }

    fn extract(&self, a: Term, low: u32, width: u32) -> Term {
        self.make(Op::Extract(low), Sort::Bits(width), &[a])
    }

    fn concat(&self, high: Term, low: Term) -> Term {
        self.make(Op::Concat, Sort::Bits(self.width(high) + self.width(low)), &[high, low])
    }

    fn extend(&self, a: Term, width: u32, signed: bool) -> Term {
        match width - self.width(a) {
            0 => a,
            _ if signed => self.make(Op::SignExtend, Sort::Bits(width), &[a]),
            extra => self.concat(self.constant(extra, 0), a),
        }
    }

    fn mul_overflows(&self, a: Term, b: Term, signed: bool) -> Term {
        self.make(Op::MulOverflows { signed }, Sort::Bool, &[a.min(b), a.max(b)])
    }

    fn float_op(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Term], nan: Term) -> Term {
        if let Some(words) = operands.iter().map(|&operand| self.word(operand)).collect::<Option<Vec<_>>>() {
            let marker = Word::new(format.width(), format.preferred_nan());
            let result = Narrow::default().float_op(op, format, rounding, &words, marker);
            return if result == marker { nan } else { self.constant(format.width(), result.unsigned()) };
        }
        let decode = |&operand: &Term| match op {
            FloatOp::FromSigned | FloatOp::FromUnsigned => operand,
            FloatOp::FromFloat(source) => self.decode(source, operand),
            _ => self.decode(format, operand),
        };
        let floats: Vec<_> = operands.iter().map(decode).collect();
        let result = match op {
            // z3 cannot do this one in so few bits. Both conversions are exact.
            FloatOp::RoundToIntegral if format == Format::BFloat => {
                let convert = |from, to, float| {
                    self.make(Op::Float(FloatOp::FromFloat(from), rounding), Sort::Float(to), &[float])
                };
                let wide = convert(format, Format::Single, floats[0]);
                convert(
                    Format::Single,
                    format,
                    self.make(Op::Float(op, rounding), Sort::Float(Format::Single), &[wide]),
                )
            }
            FloatOp::Rem => self.approximate("frem", &floats, Sort::Float(format)),
            _ => self.rounded(op, rounding, format, operands, Sort::Float(format), &floats),
        };
        self.encode(format, result, nan)
    }

    fn float_range(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Term]) -> [Term; 2] {
        if let Some(words) = operands.iter().map(|&operand| self.word(operand)).collect::<Option<Vec<_>>>() {
            return Narrow::default().float_range(op, format, rounding, &words).map(|holds| self.truth(holds));
        }
        let sort = Sort::Roomy(format);
        let widen = |bits| {
            self.make(Op::Float(FloatOp::FromFloat(format), Rounding::NearestEven), sort, &[self.decode(format, bits)])
        };
        let decode = |&operand: &Term| match op {
            FloatOp::FromSigned | FloatOp::FromUnsigned => operand,
            FloatOp::FromFloat(source) => self.decode(source, operand),
            _ => widen(operand),
        };
        // Rounded with more bits, and not to nearest, it is on the same side of each threshold as the exact result.
        let is_nearest = matches!(rounding, Rounding::NearestEven | Rounding::NearestAway);
        let direction = if is_nearest { Rounding::TowardZero } else { rounding };
        let result =
            self.rounded(op, direction, format, operands, sort, &operands.iter().map(decode).collect::<Vec<_>>());
        let less = |a, b| self.make(Op::FloatLess, Sort::Bool, &[a, b]);
        let rounds_past_binade = |exponent: i32| {
            self.any([(false, Rounding::Upward), (true, Rounding::Downward)].map(|(is_negative, away)| {
                let threshold = |exponent, ones| self.roomy_constant(format, is_negative, exponent, ones);
                let is_nearer_zero = |a, b| if is_negative { less(b, a) } else { less(a, b) };
                match is_nearest {
                    true => self.not(is_nearer_zero(result, threshold(exponent, format.fraction_width() + 1))),
                    false if rounding == away => is_nearer_zero(threshold(exponent, format.fraction_width()), result),
                    false => self.not(is_nearer_zero(result, threshold(exponent + 1, 0))),
                }
            }))
        };
        [rounds_past_binade(format.bias() as i32), self.not(rounds_past_binade(-(format.bias() as i32)))]
    }

    fn float_to_int(&self, format: Format, a: Term, width: u32, signed: bool) -> Term {
        match self.word(a) {
            Some(word) if width <= 128 => {
                self.constant(width, Narrow::default().float_to_int(format, word, width, signed).unsigned())
            }
            // z3 cannot convert to a single bit.
            _ if width == 1 => self.extract(self.float_to_int(format, a, 2, signed), 0, 1),
            _ => self.make(Op::FloatToInt { signed }, Sort::Bits(width), &[self.decode(format, a)]),
        }
    }

    fn is_nan(&self, format: Format, a: Term) -> Term {
        match self.word(a) {
            Some(word) => self.truth(Narrow::default().is_nan(format, word)),
            None => self.make(Op::IsNan, Sort::Bool, &[self.decode(format, a)]),
        }
    }

    fn float_less(&self, format: Format, a: Term, b: Term) -> Term {
        match (self.word(a), self.word(b)) {
            (Some(a), Some(b)) => self.truth(Narrow::default().float_less(format, a, b)),
            _ => self.make(Op::FloatLess, Sort::Bool, &[self.decode(format, a), self.decode(format, b)]),
        }
    }

    fn choose(&self, usual: Term) -> Term {
        self.choice(Kind::Choice, self.like(usual, 0), self.value(usual).map_or(self.like(usual, 0), |_| usual))
    }

    fn undefined_if(&self, condition: Term, reason: &'static str) {
        if condition != Term::FALSE {
            self.store.borrow_mut().undefined.push((condition, reason));
        }
    }
}

impl Terms {
    /// `op` on `floats`, which are of `sort` and have these `bits` in `format`.
    ///
    /// A solver is slow on a fused multiply-add, so two cases are spelled out from its definition, which rounds the
    /// exact `a * b + c` once: a factor of one leaves `a`, and adding zero changes only a product that is zero.
    fn rounded(
        &self,
        op: FloatOp,
        rounding: Rounding,
        format: Format,
        bits: &[Term],
        sort: Sort,
        floats: &[Term],
    ) -> Term {
        let apply = |op, operands: &[Term]| self.make(Op::Float(op, rounding), sort, operands);
        let (FloatOp::Fma, &[a, b, c]) = (op, floats) else { return apply(op, floats) };
        let is_zero = |bits| self.is_zero(self.magnitude(bits));
        // Under `nsz` a zero is a choice between two.
        let addends = self.operands_of(bits[2], Op::Ite).map_or([bits[2]; 2], |[_, then, otherwise]| [then, otherwise]);
        match self.value(bits[1]).map(|factor| factor ^ format.power_of_two(0)) {
            Some(0) => apply(FloatOp::Add, &[a, c]),
            Some(sign) if sign == format.sign_bit() => apply(FloatOp::Sub, &[c, a]),
            _ if addends.iter().all(|&addend| is_zero(addend) == Term::TRUE) => {
                let product = apply(FloatOp::Mul, &[a, b]);
                self.select(
                    self.either(is_zero(bits[0]), is_zero(bits[1])),
                    apply(FloatOp::Add, &[product, c]),
                    product,
                )
            }
            _ => apply(op, floats),
        }
    }

    /// The number of `Sort::Roomy(format)` with this exponent, whose fraction starts with so many ones.
    fn roomy_constant(&self, format: Format, is_negative: bool, exponent: i32, ones: u32) -> Term {
        let (exponent_width, fraction_width) = roomy_fields(format);
        let field = self.constant(exponent_width, (exponent + (1 << (exponent_width - 1)) - 1) as u128);
        let fraction = self.constant(fraction_width, ((1 << ones) - 1) << (fraction_width - ones));
        let bits = self.concat(self.concat(self.constant(1, is_negative.into()), field), fraction);
        self.make(Op::Decode, Sort::Roomy(format), &[bits])
    }

    /// A constant of up to 128 bits.
    pub(super) fn word(&self, term: Term) -> Option<Word> {
        self.value(term).filter(|_| self.width(term) <= 128).map(|value| Word::new(self.width(term), value))
    }

    /// Cuts `term` where `concatenation` is joined.
    pub(super) fn split_like(&self, term: Term, concatenation: Term) -> [Term; 2] {
        let low = self.width(self.operand(concatenation, 1));
        [self.extract(term, low, self.width(term) - low), self.extract(term, 0, low)]
    }

    /// SMT-LIB's floats never store the significand's leading bit, as the x87's do.
    fn without_leading_bit(&self, format: Format, bits: Term) -> Term {
        let above = self.extract(bits, format.significand_width(), format.exponent_width() + 1);
        self.concat(above, self.extract(bits, 0, format.fraction_width()))
    }

    fn decode(&self, format: Format, bits: Term) -> Term {
        self.make(Op::Decode, Sort::Float(format), &[self.without_leading_bit(format, bits)])
    }

    /// The encoding of `float`, or `nan` if it is a NaN.
    fn encode(&self, format: Format, float: Term, nan: Term) -> Term {
        let nan = self.without_leading_bit(format, nan);
        let bits = self.make(Op::Encode, self.sort(nan), &[float, nan]);
        if format != Format::Extended {
            return bits;
        }
        let fraction = format.fraction_width();
        let exponent = format.exponent_width();
        let leading_bit = self.to_bit(self.not(self.is_zero(self.extract(bits, fraction, exponent))));
        let above = self.concat(self.extract(bits, fraction, exponent + 1), leading_bit);
        self.concat(above, self.extract(bits, 0, fraction))
    }
}
