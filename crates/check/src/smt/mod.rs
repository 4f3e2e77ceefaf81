//! Solver terms, and the solver.
//!
//! [`Terms`] is the symbolic [`Domain`](phinery_semantics::domain::Domain): running an operation's
//! meaning in it yields the formula for that operation. Terms are hash-consed and simplified as they
//! are built, so equal computations in source and target are usually the same term. Variables and
//! functions are numbered, never named, so no text of the input reaches the solver.

mod domain;
mod print;
mod simplify;
mod solver;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use num_bigint::BigUint;
use phinery_semantics::domain::{BitOp, Domain, FloatOp, Format, Rounding};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use solver::{Answer, Solver, SolverError};

/// A term of a [`Terms`]. Its operands have lower numbers than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Bits(u32),
    Float(Format),
    /// A float with more precision than the format, and room in its exponent for the result of any one operation.
    Roomy(Format),
}

/// The bits of the exponent and of the fraction of `Sort::Roomy`. z3 wants no more of the first than of the second.
fn roomy_fields(format: Format) -> (u32, u32) {
    let exponent = format.exponent_width() + 2;
    (exponent, exponent.max(format.fraction_width() + 1))
}

/// Who decides a variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The world outside the function.
    Input,
    /// The execution, once.
    Choice,
    /// The execution, anew at each use.
    Undef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    Truth(bool),
    Constant(u128),
    Variable(Kind, u32),
    /// An uninterpreted function.
    Apply(u32),
    Not,
    And,
    Or,
    Eq,
    Ult,
    Slt,
    Ite,
    Bits(BitOp),
    /// From this bit upwards.
    Extract(u32),
    Concat,
    SignExtend,
    MulOverflows {
        signed: bool,
    },
    /// The float that some bits encode.
    Decode,
    /// The bits of a float, or the second operand if it is a NaN.
    Encode,
    Float(FloatOp, Rounding),
    FloatToInt {
        signed: bool,
    },
    IsNan,
    FloatLess,
    /// The operands are the variables, then the formula.
    ForAll,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    op: Op,
    sort: Sort,
    operands: SmallVec<[Term; 3]>,
}

/// A variable that the execution decides.
#[derive(Clone, Copy)]
pub struct Choice {
    pub variable: Term,
    /// What it is a choice about. Source and target tend to make like choices about like things.
    pub subject: Term,
    /// What the interpreter would choose.
    pub usual: Term,
}

#[derive(Default)]
struct Store {
    nodes: Vec<Node>,
    has_undef: Vec<bool>,
    numbers: FxHashMap<Node, Term>,
    functions: FxHashMap<(&'static str, Sort, SmallVec<[Sort; 3]>), u32>,
    choices: Vec<Choice>,
    undefined: Vec<(Term, &'static str)>,
    approximated: Option<&'static str>,
}

/// The terms of one problem.
pub struct Terms {
    store: RefCell<Store>,
}

impl Default for Terms {
    fn default() -> Self {
        let terms = Terms { store: RefCell::default() };
        terms.intern(Op::Truth(false), Sort::Bool, &[]);
        terms.intern(Op::Truth(true), Sort::Bool, &[]);
        terms
    }
}

impl Terms {
    fn intern(&self, op: Op, sort: Sort, operands: &[Term]) -> Term {
        let store = &mut *self.store.borrow_mut();
        *store.numbers.entry(Node { op, sort, operands: operands.into() }).or_insert_with_key(|node| {
            let inherited = operands.iter().any(|operand| store.has_undef[operand.0 as usize]);
            store.has_undef.push(inherited || matches!(op, Op::Variable(Kind::Undef, _)));
            store.nodes.push(node.clone());
            Term(store.nodes.len() as u32 - 1)
        })
    }

    fn node(&self, term: Term) -> Node {
        self.store.borrow().nodes[term.0 as usize].clone()
    }

    fn op(&self, term: Term) -> Op {
        self.store.borrow().nodes[term.0 as usize].op
    }

    fn operand(&self, term: Term, index: usize) -> Term {
        self.store.borrow().nodes[term.0 as usize].operands[index]
    }

    pub fn sort(&self, term: Term) -> Sort {
        self.store.borrow().nodes[term.0 as usize].sort
    }

    /// How many terms there are.
    pub fn count(&self) -> usize {
        self.store.borrow().nodes.len()
    }

    /// The value of a constant.
    pub fn value(&self, term: Term) -> Option<u128> {
        match self.op(term) {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// A new variable for the outside world to decide.
    pub fn input(&self, sort: Sort) -> Term {
        self.intern(Op::Variable(Kind::Input, self.count() as u32), sort, &[])
    }

    /// A new variable for the execution to decide.
    pub fn choice(&self, kind: Kind, subject: Term, usual: Term) -> Term {
        let variable = self.intern(Op::Variable(kind, self.count() as u32), self.sort(usual), &[]);
        self.store.borrow_mut().choices.push(Choice { variable, subject, usual });
        variable
    }

    /// Every choice so far, oldest first.
    pub fn choices(&self) -> Vec<Choice> {
        self.store.borrow().choices.clone()
    }

    /// Applies the uninterpreted function that has this name and these sorts.
    pub fn apply(&self, name: &'static str, operands: &[Term], sort: Sort) -> Term {
        let signature = (name, sort, operands.iter().map(|&operand| self.sort(operand)).collect());
        let mut store = self.store.borrow_mut();
        let next = store.functions.len() as u32;
        let function = *store.functions.entry(signature).or_insert(next);
        drop(store);
        self.intern(Op::Apply(function), sort, operands)
    }

    /// Like [`apply`](Self::apply), for a function that has a meaning which the solver is not told.
    /// Proofs stay valid, but a counterexample may not be real.
    pub fn approximate(&self, name: &'static str, operands: &[Term], sort: Sort) -> Term {
        self.store.borrow_mut().approximated = Some(name);
        self.apply(name, operands, sort)
    }

    /// An operation that was approximated, if one was.
    pub fn approximated(&self) -> Option<&'static str> {
        self.store.borrow().approximated
    }

    /// The conditions of undefined behaviour noted since the last call.
    pub fn take_undefined(&self) -> Vec<(Term, &'static str)> {
        std::mem::take(&mut self.store.borrow_mut().undefined)
    }

    pub fn is_variable(&self, term: Term) -> bool {
        matches!(self.op(term), Op::Variable(..))
    }

    pub fn has_undef(&self, term: Term) -> bool {
        self.store.borrow().has_undef[term.0 as usize]
    }

    /// `formula` for every value of those of `variables` that occur in it.
    pub fn for_all(&self, variables: &[Term], formula: Term) -> Term {
        let mut operands = self.occurring(variables, formula);
        if operands.is_empty() {
            return formula;
        }
        operands.push(formula);
        self.intern(Op::ForAll, Sort::Bool, &operands)
    }

    /// Those of `variables` that occur in `formula`.
    pub fn occurring(&self, variables: &[Term], formula: Term) -> Vec<Term> {
        let subterms = self.subterms(&[formula], |_| true);
        variables.iter().copied().filter(|variable| subterms.binary_search(variable).is_ok()).collect()
    }

    pub fn has_floats(&self, formula: Term) -> bool {
        self.subterms(&[formula], |_| true)
            .into_iter()
            .any(|term| matches!(self.sort(term), Sort::Float(_) | Sort::Roomy(_)))
    }

    /// The variables and applications in `formula` that do not depend on any of `bound`.
    pub fn free_parts(&self, formula: Term, bound: &[Term]) -> Vec<Term> {
        let mut dependent: FxHashSet<Term> = bound.iter().copied().collect();
        let mut free = Vec::new();
        for term in self.subterms(&[formula], |_| true) {
            let Node { op, sort, operands } = self.node(term);
            if dependent.contains(&term) || operands.iter().any(|operand| dependent.contains(operand)) {
                dependent.insert(term);
            } else if matches!(op, Op::Variable(..) | Op::Apply(_)) && !matches!(sort, Sort::Float(_)) {
                free.push(term);
            }
        }
        free
    }

    /// `formula` with the values that the solver gave for `parts`.
    pub fn pinned(&self, mut formula: Term, parts: &[Term], values: &[BigUint]) -> Term {
        let constant = |(&part, value): (&Term, &BigUint)| match self.sort(part) {
            Sort::Bool => (part, self.truth(value.bits() > 0)),
            _ => (part, self.big_constant(self.width(part), value)),
        };
        self.substitute(std::slice::from_mut(&mut formula), &parts.iter().zip(values).map(constant).collect());
        formula
    }

    /// The terms under `roots` that can be reached through `wanted` ones, operands first.
    fn subterms(&self, roots: &[Term], wanted: impl Fn(Term) -> bool) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut work = roots.to_vec();
        while let Some(term) = work.pop() {
            if wanted(term) && seen.insert(term) {
                work.extend_from_slice(&self.store.borrow().nodes[term.0 as usize].operands);
            }
        }
        let mut subterms: Vec<_> = seen.into_iter().collect();
        subterms.sort_unstable();
        subterms
    }

    fn rebuild(&self, roots: &mut [Term], subterms: Vec<Term>, mut replace: impl FnMut(Term) -> Option<Term>) {
        let mut rebuilt = FxHashMap::default();
        for term in subterms {
            let new = replace(term).unwrap_or_else(|| {
                let Node { op, sort, operands: old } = self.node(term);
                let new: SmallVec<[Term; 3]> = old.iter().map(|old| *rebuilt.get(old).unwrap_or(old)).collect();
                if new == old { term } else { self.make(op, sort, &new) }
            });
            rebuilt.insert(term, new);
        }
        for root in roots {
            *root = *rebuilt.get(root).unwrap_or(root);
        }
    }

    /// Replaces variables in each of `roots`.
    pub fn substitute(&self, roots: &mut [Term], values: &FxHashMap<Term, Term>) {
        if let Some(&oldest) = values.keys().min() {
            self.rebuild(roots, self.subterms(roots, |term| term >= oldest), |term| values.get(&term).copied());
        }
    }

    /// Replaces each `undef` in `roots` by a new variable of the given kind.
    pub fn choose_again(&self, roots: &mut [Term], kind: Kind) {
        self.rebuild(roots, self.subterms(roots, |term| self.has_undef(term)), |term| {
            let store = self.store.borrow();
            let old = store.choices[store.choices.binary_search_by_key(&term, |choice| choice.variable).ok()?];
            drop(store);
            Some(self.choice(kind, old.subject, old.usual))
        });
    }

    /// Calls `found` with values of variables that would help to make `pattern` equal `goal`.
    pub fn match_up(&self, pattern: Term, goal: Term, mut found: impl FnMut(Term, Term)) {
        let mut seen = FxHashSet::default();
        let mut work = vec![(pattern, goal)];
        while let Some((pattern, goal)) = work.pop() {
            if pattern == goal || self.sort(pattern) != self.sort(goal) || !seen.insert(pattern) {
                continue;
            }
            let node = self.node(pattern);
            let other = self.node(goal);
            match node.op {
                Op::Variable(..) => found(pattern, goal),
                Op::Ite if other.op != Op::Ite || other.operands[0] != node.operands[0] => {
                    work.extend(node.operands[1..].iter().map(|&arm| (arm, goal)));
                }
                op if op == other.op => work.extend(node.operands.into_iter().zip(other.operands)),
                Op::Concat => {
                    let [high, low] = self.split_like(goal, pattern);
                    work.extend([(node.operands[0], high), (node.operands[1], low)]);
                }
                _ => {}
            }
        }
    }
}
