//! Internal to phinery: scalar evolution.
//!
//! An [`Expr`] says what an integer or an address is, in terms of unknown values and of the iterations of loops.
//! Invariant: a value is poison or equal to its expression, and if the expression is poison then so is the value.
//!
//! An [`Evolution`] describes one body for one run of a pass. No answer depends on the order of the questions.

mod affine;
mod algebra;
mod bitwise;
mod bound;
mod compare;
mod count;
mod display;
mod expand;
mod expr;
mod facts;
mod linear;
mod loops;
mod machine;
mod overlap;
mod pointers;
mod prove;
mod signedness;
mod substitute;
mod translate;

use std::cell::OnceCell;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use phinery_analysis::graph::{Forest, Tree};
use phinery_analysis::{Dominators, Loop, Loops, Program};
use phinery_ir::{AttrList, Block, Body, Edge, Value};
use rustc_hash::FxHashMap;

pub use crate::affine::Affine;
pub use crate::count::{Count, Exit, Limit};
pub use crate::expand::{Builder, Expander};
pub use crate::expr::{Expr, Exprs, Extreme, Node, Recurrence};
pub use crate::prove::Place;

/// How many phis of one header are searched for the one behind an expression.
const MAX_PHIS: usize = 32;

/// `'f` is how long the loops live, which is longer than the body is borrowed.
pub struct Evolution<'a, 'f> {
    program: Program<'a>,
    /// The function's own attributes.
    attrs: AttrList,
    body: &'a Body,
    tree: &'a Tree<Block>,
    forest: &'a Forest<Block>,
    pub exprs: Exprs<'f>,
    values: SecondaryMap<Value, PackedOption<Expr>>,
    counts: FxHashMap<Loop, Rc<Count>>,
    solutions: FxHashMap<Loop, Option<Rc<machine::Solution>>>,
    /// For a phi, read without a sign or with one.
    lemmas: FxHashMap<(Value, bool), Vec<linear::Linear>>,
    /// All that is known on an edge without lemmas, which each step of an induction asks for.
    on_edges: FxHashMap<Edge, prove::Known>,
    /// What these guards say in a block, with lemmas or without. Many questions in a row have the same.
    gathered: FxHashMap<(Block, bool, Vec<prove::Guard>), prove::Known>,
    /// Each value's place in its block, counted from one, for the blocks that have been asked about.
    positions: Vec<u32>,
    /// How many more comparisons may be settled for the loop that is being solved.
    settlements_left: u32,
    uses_guards: bool,
    /// If the module does not declare `llvm.assume`, no block is searched for it.
    may_have_assumptions: OnceCell<bool>,
}

impl<'a, 'f: 'a> Evolution<'a, 'f> {
    /// Every block must be reachable or have no bearing on one that is.
    pub fn new(
        program: Program<'a>,
        attrs: AttrList,
        body: &'a Body,
        dominators: &'a Dominators,
        loops: &'f Loops,
    ) -> Self {
        let tree = dominators.snapshot(body);
        // Expressions name their loops, and are expanded into the body afterwards.
        let forest = loops.across_edits(body);
        Self {
            program,
            attrs,
            body,
            tree,
            forest,
            exprs: Exprs::new(forest),
            values: SecondaryMap::new(),
            counts: FxHashMap::default(),
            solutions: FxHashMap::default(),
            lemmas: FxHashMap::default(),
            on_edges: FxHashMap::default(),
            gathered: FxHashMap::default(),
            positions: Vec::new(),
            settlements_left: u32::MAX,
            uses_guards: true,
            may_have_assumptions: OnceCell::new(),
        }
    }

    /// Lets go of the body, so that the expressions can be expanded into it.
    pub fn into_exprs(self) -> Exprs<'f> {
        self.exprs
    }

    /// Counts without asking what is known before each loop, which takes most of the time and adds no constant count.
    pub fn without_guards(self) -> Self {
        Self { uses_guards: false, ..self }
    }
}
