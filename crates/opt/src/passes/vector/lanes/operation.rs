//! Reads an instruction as something that can be done to each lane of a vector.

use phinery_analysis::{LaneOp, Program};
use phinery_ir::{Body, Constrained, Constraint, Flags, Inst, Intrinsic, Opcode, Row, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operation {
    pub op: LaneOp,
    pub flags: Flags,
    pub constraint: Option<Constraint>,
}

impl From<LaneOp> for Operation {
    fn from(op: LaneOp) -> Self {
        Self { op, flags: Flags::NONE, constraint: None }
    }
}

impl From<Opcode> for Operation {
    fn from(op: Opcode) -> Self {
        LaneOp::Plain(op).into()
    }
}

impl From<Intrinsic> for Operation {
    fn from(intrinsic: Intrinsic) -> Self {
        LaneOp::Call(intrinsic).into()
    }
}

impl Operation {
    pub fn is_commutative(self) -> bool {
        match self.op {
            LaneOp::Plain(op) => op.is_commutative(),
            LaneOp::Call(intrinsic) => intrinsic.is_commutative() || intrinsic == Intrinsic::FMulAdd,
            LaneOp::ICmp(_) | LaneOp::FCmp(_) => false,
        }
    }

    /// May a chain of it be taken in any order? The flags that forbid overflow must be dropped then.
    pub fn is_associative(self) -> bool {
        use {Intrinsic::*, Opcode::*};
        match self.op {
            _ if self.constraint.is_some() => false,
            LaneOp::Plain(Add | Mul | And | Or | Xor) | LaneOp::Call(SMin | SMax | UMin | UMax) => true,
            LaneOp::Plain(FAdd | FMul) => self.flags.contains(Flags::REASSOC),
            // Only NaNs and the signs of zeros could tell the orders apart.
            LaneOp::Call(MinNum | MaxNum) => self.flags.contains(Flags::NNAN | Flags::NSZ),
            _ => false,
        }
    }

    /// The operation for other operands than it had, which keeps only what it allows for floats.
    pub fn regrouped(self) -> Self {
        Self { flags: self.flags & Flags::FAST, ..self }
    }
}

/// An instruction as an operation on one lane.
pub struct Scalar {
    pub operation: Operation,
    pub operands: SmallVec<[Value; 3]>,
}

impl Scalar {
    /// `None` for anything that has an effect or may be undefined, unless it is constrained arithmetic.
    pub fn of(program: Program<'_>, body: &Body, inst: Inst) -> Option<Self> {
        let row = &body[inst];
        if let Some(constrained) = Constrained::of(program.module, body, inst) {
            return Self::of_row(&constrained.row, constrained.operands(), Some(constrained.constraint));
        }
        match row.op {
            _ if !program.is_speculatable(body, inst) => None,
            Opcode::Call => Self::of_row(row, &body.operands(inst)[1..], None),
            Opcode::ExtractValue if row.single_index() == Some(0) => Self::of_checked(body, body.as_inst(row.first())?),
            _ => Self::of_row(row, body.operands(inst), None),
        }
    }

    fn of_row(row: &Row, mut operands: &[Value], constraint: Option<Constraint>) -> Option<Self> {
        use Intrinsic::*;
        let op = match row.op {
            Opcode::ICmp => LaneOp::ICmp(row.int_predicate()),
            Opcode::FCmp => LaneOp::FCmp(row.float_predicate()),
            Opcode::Select | Opcode::Freeze | Opcode::FNeg => LaneOp::Plain(row.op),
            op if op.is_binary() || op.is_cast() => LaneOp::Plain(op),
            Opcode::Call => match row.intrinsic() {
                // Its second argument only allows poison.
                Abs => {
                    operands = &operands[..1];
                    LaneOp::Call(Abs)
                }
                // The graph spells these out.
                intrinsic @ (FpToSiSat | FpToUiSat) => LaneOp::Call(intrinsic),
                // Each of these is overloaded on one type, which all its operands have.
                intrinsic @ (SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat | BSwap | CtPop
                | FShl | FShr | FAbs | CopySign | Sqrt | Fma | FMulAdd | MinNum | MaxNum | Floor
                | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt) => LaneOp::Call(intrinsic),
                _ => return Option::None,
            },
            _ => return Option::None,
        };
        Some(Self { operation: Operation { op, flags: row.flags, constraint }, operands: operands.into() })
    }

    /// The wrapped result of an operation that also reports overflow.
    fn of_checked(body: &Body, call: Inst) -> Option<Self> {
        let op = match body[call].intrinsic() {
            Intrinsic::SAddOverflow | Intrinsic::UAddOverflow => Opcode::Add,
            Intrinsic::SSubOverflow | Intrinsic::USubOverflow => Opcode::Sub,
            Intrinsic::SMulOverflow | Intrinsic::UMulOverflow => Opcode::Mul,
            _ => return None,
        };
        Some(Self { operation: op.into(), operands: body.operands(call)[1..3].into() })
    }
}
