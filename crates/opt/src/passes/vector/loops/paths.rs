//! In which iterations each block of a loop runs, as a truth table over the loop's branch conditions.
//!
//! The conditions are taken to be independent, and no exit is taken, so tables that are equal or disjoint show that blocks
//! run together or never both.

use std::ops::{BitAnd, BitOr, Not};

use phinery_ir::{Block, Body, Edge, Opcode, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::candidate::Candidate;
use super::reason::{Reason, ensure};

/// A set of the ways in which the conditions can come out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Runs(u64);

impl Runs {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(u64::MAX);
    /// The ways in which each condition is true.
    const CONDITIONS: [Self; 6] = [
        Self(0xaaaa_aaaa_aaaa_aaaa),
        Self(0xcccc_cccc_cccc_cccc),
        Self(0xf0f0_f0f0_f0f0_f0f0),
        Self(0xff00_ff00_ff00_ff00),
        Self(0xffff_0000_ffff_0000),
        Self(0xffff_ffff_0000_0000),
    ];

    /// How many ways there are.
    pub const WAYS: u32 = u64::BITS;

    /// In how many of the `WAYS`.
    pub fn share(self) -> u32 {
        self.0.count_ones()
    }
}

impl BitAnd for Runs {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Runs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Runs {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// A truth value, or with a `case` whether a number equals it.
#[derive(Clone, Copy, PartialEq)]
pub struct Condition {
    pub subject: Value,
    pub case: Option<Value>,
}

/// A condition, with how it has come out.
pub type Literal = (Condition, bool);

pub struct Paths {
    conditions: Vec<Condition>,
    blocks: FxHashMap<Block, Runs>,
    /// For each edge within an iteration, when it is taken, and all that its branch needs for that.
    edges: FxHashMap<Edge, (Runs, SmallVec<[Literal; 1]>)>,
}

impl Paths {
    pub fn of(body: &Body, candidate: &Candidate) -> Result<Self, Reason> {
        let header = candidate.shape.header();
        let mut paths = Self { conditions: Vec::new(), blocks: FxHashMap::default(), edges: FxHashMap::default() };
        for &block in &candidate.shape.blocks {
            let mut runs = Runs::ALWAYS;
            if block != header {
                // In reverse postorder an edge is still unknown only if it closes a cycle.
                let join = |all: Runs, edge: &Edge| Some(all | paths.edges.get(edge)?.0);
                runs = body.preds(block).iter().try_fold(Runs::NEVER, join).ok_or(Reason::Shape)?;
            }
            paths.blocks.insert(block, runs);
            let is_exiting = candidate.is_exiting(body, block);
            for edge in body.out_edges(block) {
                let literals = if is_exiting { SmallVec::new() } else { literals_of(body, edge) };
                let mut taken = runs;
                for &(condition, holds) in &literals {
                    let table = paths.table_of(condition)?;
                    taken = taken & if holds { table } else { !table };
                }
                paths.edges.insert(edge, (taken, literals));
            }
        }
        Ok(paths)
    }

    fn table_of(&mut self, condition: Condition) -> Result<Runs, Reason> {
        let known = self.conditions.iter().position(|&known| known == condition);
        let number = known.unwrap_or(self.conditions.len());
        ensure(number < Runs::CONDITIONS.len(), Reason::Branches)?;
        if known.is_none() {
            self.conditions.push(condition);
        }
        Ok(Runs::CONDITIONS[number])
    }

    pub fn of_block(&self, block: Block) -> Runs {
        self.blocks[&block]
    }

    pub fn of_edge(&self, edge: Edge) -> Runs {
        self.edges[&edge].0
    }

    pub fn literals(&self, edge: Edge) -> &[Literal] {
        &self.edges[&edge].1
    }

    /// One literal that tells `part` from the rest of `whole`.
    ///
    /// It is branched on in every iteration of `whole`, and so is not poison there: on a path that does not test it, both
    /// its values would lead the same way.
    pub fn deciding(&self, part: Runs, whole: Runs) -> Option<Literal> {
        let is_proper = part != Runs::NEVER && part != whole;
        self.conditions.iter().zip(Runs::CONDITIONS).filter(|_| is_proper).find_map(|(&condition, table)| {
            [(table, true), (!table, false)]
                .into_iter()
                .find(|side| side.0 & whole == part)
                .map(|side| (condition, side.1))
        })
    }
}

fn literals_of(body: &Body, edge: Edge) -> SmallVec<[Literal; 1]> {
    let end = body.terminator(edge.from);
    match (body.op(end), body.operands(end)) {
        (Opcode::Branch, &[subject]) => [(Condition { subject, case: None }, edge.index == 0)].into(),
        // The cases are tried in turn, and the default is the first edge.
        (Opcode::Switch, &[subject, ref cases @ ..]) => {
            let tried = if edge.index == 0 { cases } else { &cases[..edge.index as usize] };
            let literal = |(&case, index)| (Condition { subject, case: Some(case) }, index == edge.index);
            tried.iter().zip(1..).map(literal).collect()
        }
        _ => SmallVec::new(),
    }
}
