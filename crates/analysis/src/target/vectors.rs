//! What a function's vector registers can do, and at what cost.
//!
//! A cost counts machine instructions. It is what a good code generator needs for the usual case, and no promise.

use phinery_ir::{FloatPredicate, IntPredicate, Intrinsic, Opcode, Type};

/// Something that is done to each lane by itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LaneOp {
    /// A binary operation, a cast, `fneg`, `select` or `freeze`.
    Plain(Opcode),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Call(Intrinsic),
}

/// An operation with all that its cost depends on.
#[derive(Clone, Copy, Debug)]
pub struct LaneWork {
    pub op: LaneOp,
    /// The bits of a register that each lane of the result takes. A mask is as wide as what was compared.
    pub bits: u32,
    /// The same for the first operand. For a product, the bits that hold both factors.
    pub operand_bits: u32,
    /// A product's factors fit in `operand_bits` only with a sign.
    pub needs_sign: bool,
    /// The last operand is the same in all lanes.
    pub is_by_uniform: bool,
    /// It must raise the very exceptions that the scalar operation would.
    pub is_constrained: bool,
}

/// Each x86 level includes those before it. Neon can do all that any of them can, apart from masked accesses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Level {
    Sse2,
    Ssse3,
    Sse41,
    Sse42,
    Avx,
    Avx2,
    Neon,
}

#[derive(Clone, Copy, Debug)]
pub struct VectorUnit {
    /// The width of the registers that new code is to use.
    pub bits: u32,
    /// Whether `llvm.fmuladd` may round once.
    pub has_fma: bool,
    pub(super) level: Level,
}

impl VectorUnit {
    /// The bits in a lane of this type, if registers can hold it.
    pub fn lane_bits(&self, lane: Type) -> Option<u32> {
        match lane {
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => lane.int_width(),
            Type::FLOAT => Some(32),
            Type::DOUBLE | Type::PTR => Some(64),
            _ => None,
        }
    }

    pub fn registers(&self, bits: u32, lanes: u32) -> u32 {
        (bits * lanes).div_ceil(self.bits)
    }

    /// `None` if the lanes would have to be done one by one.
    pub fn cost(&self, work: LaneWork, lanes: u32) -> Option<u32> {
        use Opcode::*;
        let LaneWork { bits, operand_bits, .. } = work;
        // The spare lanes of a register would raise exceptions of their own.
        if work.is_constrained && bits.min(operand_bits) * lanes < 128 {
            return None;
        }
        let resize = self.resize_cost(operand_bits, bits, lanes);
        let each = match work.op {
            LaneOp::Plain(Freeze | BitCast | PtrToInt | IntToPtr) => 0,
            LaneOp::Plain(Trunc | ZExt | SExt) => return Some(resize.max(1)),
            LaneOp::Plain(FpExt | FpTrunc) => return Some(resize),
            LaneOp::Plain(op @ (SiToFp | UiToFp)) => {
                return Some(self.conversion_cost(work, op, operand_bits, lanes)? + resize);
            }
            LaneOp::Plain(op @ (FpToSi | FpToUi)) => {
                return Some(self.conversion_cost(work, op, bits, lanes)? + resize);
            }
            LaneOp::Plain(Select) => {
                return Some(self.since(Level::Sse41, 1, 3) * self.registers(bits, lanes) + resize);
            }
            LaneOp::Plain(op) => self.arithmetic_cost(op, work)?,
            LaneOp::ICmp(predicate) => self.comparison_cost(predicate, bits),
            LaneOp::FCmp(predicate) => self.float_comparison_cost(predicate, work)?,
            LaneOp::Call(intrinsic) => self.intrinsic_cost(intrinsic, work)?,
        };
        Some(each * self.registers(bits, lanes))
    }

    /// The cost of an operation on lanes of one width, which is taken to be possible.
    pub fn plain_cost(&self, op: LaneOp, bits: u32, lanes: u32) -> u32 {
        let work =
            LaneWork { op, bits, operand_bits: bits, needs_sign: false, is_by_uniform: false, is_constrained: false };
        self.cost(work, lanes).unwrap_or(3 * lanes)
    }

    /// Each halving or doubling takes an instruction or two for each of the wider registers.
    pub fn resize_cost(&self, from: u32, to: u32, lanes: u32) -> u32 {
        if to > from && self.level >= Level::Sse41 {
            return self.registers(to, lanes);
        }
        let widths = std::iter::successors(Some(from.max(to)), |bits| Some(bits / 2));
        widths.take_while(|&bits| bits > from.min(to)).map(|bits| (3 * self.registers(bits, lanes)).div_ceil(2)).sum()
    }

    /// Gathering `lanes` lanes from anywhere in so many registers.
    pub fn shuffle_cost(&self, bits: u32, lanes: u32, sources: u32) -> u32 {
        let results = self.registers(bits, lanes);
        let each = match bits {
            32.. => return sources.max(results),
            _ if self.level >= Level::Ssse3 => 2,
            16 => 3,
            _ if sources.is_power_of_two() => 3,
            _ => 7,
        };
        each * sources.max(results)
    }

    /// Moving one lane between a vector and a scalar register.
    pub fn transfer_cost(&self, bits: u32) -> u32 {
        if bits == 16 { 1 } else { self.since(Level::Sse41, 1, 2) }
    }

    pub fn splat_cost(&self, bits: u32) -> u32 {
        self.since(Level::Avx2, 1, if bits < 32 { 3 } else { 2 })
    }

    /// Combining all the lanes of a vector.
    pub fn reduction_cost(&self, op: LaneOp, bits: u32, lanes: u32) -> u32 {
        let in_register = lanes.min(self.bits / bits);
        let step = self.plain_cost(op, bits, in_register);
        (self.registers(bits, lanes) - 1) * step + in_register.ilog2() * (1 + step) + 1
    }

    /// Without an instruction for it, each lane takes a test and a branch, and half of the time its access.
    pub fn masked_access_cost(&self, bits: u32, lanes: u32) -> u32 {
        let has_instruction = matches!(self.level, Level::Avx | Level::Avx2) && bits >= 32 && bits * lanes >= 128;
        if has_instruction { self.registers(bits, lanes) } else { 1 + lanes * (5 + self.transfer_cost(bits)) / 2 }
    }

    fn since(&self, level: Level, cost: u32, before: u32) -> u32 {
        if self.level >= level { cost } else { before }
    }

    fn conversion_cost(&self, work: LaneWork, op: Opcode, int_bits: u32, lanes: u32) -> Option<u32> {
        let registers = self.registers(work.bits.max(work.operand_bits), lanes);
        let is_signed = matches!(op, Opcode::SiToFp | Opcode::FpToSi);
        match int_bits {
            _ if self.level == Level::Neon => Some(registers),
            32 if is_signed => Some(registers),
            // The rest are made of several operations, which may raise more than the one.
            _ if work.is_constrained => None,
            ..32 => Some(registers),
            32 => Some(7 * registers),
            _ => None,
        }
    }

    fn arithmetic_cost(&self, op: Opcode, work: LaneWork) -> Option<u32> {
        use Opcode::*;
        Some(match (op, work.bits) {
            (Add | Sub | And | Or | Xor | FAdd | FSub | FMul | FDiv | FNeg, _) => 1,
            (Mul, 8) => self.since(Level::Neon, 1, 6),
            (Mul, 16) => 1,
            (Mul, 32) if work.operand_bits <= 16 => 1,
            (Mul, 32) => self.since(Level::Sse41, 1, 6),
            (Mul, _) if work.operand_bits <= 32 => self.since(Level::Sse41, 1, if work.needs_sign { 12 } else { 1 }),
            (Mul, _) => 9,
            (Shl | LShr | AShr, _) if self.level == Level::Neon => 1,
            (AShr, 8 | 64) if work.is_by_uniform => 4,
            (Shl | LShr, 8) if work.is_by_uniform => 2,
            (Shl | LShr | AShr, _) if work.is_by_uniform => 1,
            (AShr, 64) => self.since(Level::Avx2, 4, 10),
            (Shl | LShr | AShr, 32 | 64) => self.since(Level::Avx2, 1, 11),
            (Shl | LShr | AShr, _) => 16,
            // A constant divisor, which is the only kind that may run in spare lanes, becomes a product.
            (UDiv | SDiv | URem | SRem, 8..=32) if work.is_by_uniform => {
                let quotient = if work.bits == 16 { 4 } else { 10 };
                quotient + if matches!(op, URem | SRem) { 1 + self.arithmetic_cost(Mul, work)? } else { 0 }
            }
            _ => return None,
        })
    }

    fn comparison_cost(&self, predicate: IntPredicate, bits: u32) -> u32 {
        match bits {
            _ if self.level == Level::Neon => 1,
            64 if predicate.is_equality() => self.since(Level::Sse41, 1, 3),
            64 if self.level < Level::Sse42 => 9,
            _ if predicate.is_equality() || predicate.is_signed() => 1,
            _ => 2,
        }
    }

    fn float_comparison_cost(&self, predicate: FloatPredicate, work: LaneWork) -> Option<u32> {
        use FloatPredicate::*;
        match predicate {
            _ if !work.is_constrained => {
                Some(if matches!(predicate, One | Ueq) { self.since(Level::Avx, 1, 3) } else { 1 })
            }
            // LLVM takes Neon's constrained comparisons apart.
            _ if self.level == Level::Neon => None,
            _ => Some(self.since(Level::Avx, 1, 2)),
        }
    }

    fn intrinsic_cost(&self, intrinsic: Intrinsic, work: LaneWork) -> Option<u32> {
        use Intrinsic::*;
        Some(match (intrinsic, work.bits) {
            (FAbs | Sqrt, _) => 1,
            (CopySign, _) => 3,
            (FMulAdd | Fma, _) if self.has_fma => 1,
            (FMulAdd, _) => 2,
            (Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven, _) if self.level >= Level::Sse41 => 1,
            _ if work.is_constrained => return Option::None,
            (Round, _) if self.level >= Level::Sse41 => self.since(Level::Neon, 1, 4),
            (MinNum | MaxNum, _) => self.since(Level::Neon, 1, self.since(Level::Sse41, 3, 5)),
            (SMin | SMax | UMin | UMax | Abs, 64) => self.since(Level::Sse42, 3, 11),
            (UMin | UMax, 8) | (SMin | SMax, 16) => 1,
            (UMin | UMax, 16) => self.since(Level::Sse41, 1, 2),
            (SMin | SMax | UMin | UMax, _) => self.since(Level::Sse41, 1, 5),
            (Abs, _) => self.since(Level::Ssse3, 1, 3),
            (SAddSat | UAddSat | SSubSat | USubSat, 8 | 16) => 1,
            (UAddSat | USubSat, 32) => self.since(Level::Sse41, 3, 5),
            (SAddSat | UAddSat | SSubSat | USubSat, _) => self.since(Level::Neon, 1, 12),
            (BSwap, _) => self.since(Level::Ssse3, 1, 7),
            (CtPop, _) => self.since(Level::Ssse3, 10, 16),
            (FShl | FShr, 16..) if work.is_by_uniform => self.since(Level::Avx, 3, 4),
            _ => return Option::None,
        })
    }
}
