//! A translated function: a list of steps that name places instead of values.

use phinery_ir::{Constraint, RmwOp, Symbol, Type};

use super::exclusion::Sides;
use super::outcome::Stop;
use super::slots::Place;
use super::tags::Tag;
use crate::meaning::{Gep, LaneOp, Operation, Piece, Promises, Shape};

#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// The index of the first step's site.
    pub first_site: usize,
    /// The slots of the parameters, which come first in the frame.
    pub param_slots: usize,
    pub frame_slots: usize,
}

/// An edge: what its target's phis receive, and the step to go on with.
pub struct Jump {
    pub moves: Box<[(Place, Place)]>,
    pub target: usize,
}

pub struct Argument {
    pub place: Place,
    pub ty: Type,
    /// The size and alignment of what is passed `byval`.
    pub by_value: Option<(u64, u64)>,
}

pub struct Call {
    pub callee: Place,
    pub signature: Type,
    pub arguments: Box<[Argument]>,
    pub result: Place,
    /// For an `invoke`, its normal and its unwind edge.
    pub edges: Option<[Jump; 2]>,
}

pub enum Step {
    /// An operation on scalars of at most 128 bits.
    Scalar {
        op: LaneOp,
        count: u8,
        operands: [Place; 3],
        result: Place,
    },
    Gep {
        gep: Box<Gep>,
        operands: Box<[Place]>,
        result: Place,
    },
    General {
        operation: Box<Operation>,
        operands: Box<[Place]>,
        result: Place,
    },
    /// An operation that uses the floating-point environment.
    Constrained {
        op: LaneOp,
        constraint: Constraint,
        operands: Box<[Place]>,
        result: Place,
    },
    Copy {
        source: Place,
        result: Place,
    },
    /// Copies a value whose lanes have these types, and holds it to its promises.
    Promise {
        promises: Box<Promises>,
        lanes: Box<[Type]>,
        source: Place,
        result: Place,
    },

    Alloca {
        count: Place,
        size: u64,
        align: u64,
        starts_dead: bool,
        result: Place,
    },
    /// Points a `byval` parameter at a copy of its argument.
    CopyByValue {
        size: u64,
        align: u64,
        param: Place,
    },
    LoadScalar {
        address: Place,
        piece: Piece,
        align: u64,
        result: Place,
    },
    StoreScalar {
        address: Place,
        piece: Piece,
        align: u64,
        value: Place,
    },
    Load {
        address: Place,
        shape: Box<Shape>,
        align: u64,
        result: Place,
    },
    Store {
        address: Place,
        shape: Box<Shape>,
        align: u64,
        value: Place,
    },
    ReadModifyWrite {
        op: RmwOp,
        address: Place,
        shape: Box<Shape>,
        align: u64,
        value: Place,
        result: Place,
    },
    CompareExchange {
        address: Place,
        piece: Piece,
        align: u64,
        expected: Place,
        new: Place,
        result: Place,
    },
    /// Stands before an access that `noalias` keeps from others.
    CheckSides {
        address: Place,
        size: u64,
        writes: bool,
        sides: Sides,
    },
    /// Stands before a read that has a type tag.
    CheckTag {
        address: Place,
        size: u64,
        tag: Tag,
    },
    /// Stands after such a write.
    SetTag {
        address: Place,
        size: u64,
        tag: Tag,
    },
    /// Stands before a volatile access.
    Volatile {
        address: Place,
        size: Place,
        writes: bool,
    },
    NextVariadic {
        list: Place,
        shape: Box<Shape>,
        align: u64,
        result: Place,
    },

    /// Notes in `time` that a value has just been assigned.
    Assigned {
        time: Place,
    },
    NeverAssigned {
        time: Place,
    },
    /// Each candidate is a time and a value.
    Latest {
        candidates: Box<[(Place, Place)]>,
        result: Place,
    },

    Call(Box<Call>),
    /// The pointers are those that the pad catches. Null catches everything.
    LandingPad {
        catches: Box<[Place]>,
        result: Place,
    },
    Resume {
        exception: Place,
    },
    Return(Place),
    Jump(Jump),
    Branch {
        condition: Place,
        edges: Box<[Jump; 2]>,
    },
    /// The cases are sorted. Each is a constant's slots, highest first, and an index into `edges`.
    Switch {
        condition: Place,
        cases: Box<[(Box<[u128]>, usize)]>,
        edges: Box<[Jump]>,
    },
    IndirectBranch {
        address: Place,
        edges: Box<[(Option<Symbol>, Jump)]>,
    },
    /// An instruction that cannot run: `unreachable`, or one that the interpreter lacks.
    Stop(Stop),
}

impl Step {
    pub fn jumps(&mut self) -> Vec<&mut Jump> {
        match self {
            Step::Jump(jump) => vec![jump],
            Step::Branch { edges, .. } => edges.iter_mut().collect(),
            Step::Switch { edges, .. } => edges.iter_mut().collect(),
            Step::IndirectBranch { edges, .. } => edges.iter_mut().map(|(_, jump)| jump).collect(),
            Step::Call(call) => call.edges.iter_mut().flatten().collect(),
            _ => Vec::new(),
        }
    }
}
