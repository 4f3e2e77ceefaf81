//! Reads one iteration of a loop as expressions of its header's phis.
//!
//! A phi inside the body becomes a choice by the branches that lead to it. Those conditions leave out the exits: an
//! iteration that comes to the phi has passed them, and of one that leaves, only the first exit that it takes matters.

use phinery_analysis::Loop;
use phinery_ir::{Block, Edge, Inst, IntPredicate, Intrinsic, Opcode, Row, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::MAX_SIZE;
use crate::count::Variable;
use crate::expr::{Expr, Exprs, Extreme};
use crate::{Evolution, MAX_PHIS};

/// How many values and blocks are read for one loop. This bounds the depth of the recursion too.
const MAX_VISITS: u32 = 240;
/// A loop with more exits is not read.
const MAX_EXITS: usize = 12;
/// The most cases of a switch, or inputs of a phi, that are told apart.
const MAX_WAYS: usize = 8;

pub(super) struct Transition<'e, 'a, 'f> {
    evolution: &'e mut Evolution<'a, 'f>,
    id: Loop,
    header: Block,
    /// The last block that every iteration which goes round passes.
    latch: Block,
    values: FxHashMap<Value, Option<Expr>>,
    visits: u32,
}

impl<'e, 'a, 'f> Transition<'e, 'a, 'f> {
    pub fn new(evolution: &'e mut Evolution<'a, 'f>, id: Loop) -> Option<Self> {
        if evolution.forest.has_irreducible_region(id) {
            return None;
        }
        let header = evolution.forest.header(id);
        let latch = evolution.common_latch(id)?;
        Some(Self { evolution, id, header, latch, values: FxHashMap::default(), visits: 0 })
    }

    /// The condition for going round again, and the phis that depend on nothing but each other and invariants.
    pub fn read(mut self) -> Option<(Expr, Vec<Variable>)> {
        let body = self.evolution.body;
        let stay = self.stay()?;
        let mut variables: Vec<Variable> =
            body.phis(self.header).take(MAX_PHIS).filter_map(|phi| self.variable(phi)).collect();
        let exprs = &mut self.evolution.exprs;
        loop {
            let symbols: Vec<Expr> = variables.iter().map(|variable| variable.symbol).collect();
            variables.retain(|variable| exprs.varies_only_in(variable.next, &symbols, self.id));
            if variables.len() == symbols.len() {
                return exprs.varies_only_in(stay, &symbols, self.id).then_some((stay, variables));
            }
        }
    }

    fn exprs(&mut self) -> &mut Exprs<'f> {
        &mut self.evolution.exprs
    }

    /// Counts one more visit, and says whether it is allowed.
    fn may_visit(&mut self) -> bool {
        self.visits += 1;
        self.visits <= MAX_VISITS
    }

    fn is_inside(&self, block: Block) -> bool {
        self.evolution.forest.contains(self.id, block)
    }

    fn stay(&mut self) -> Option<Expr> {
        let tree = self.evolution.tree;
        let mut exits = self.evolution.exit_edges(self.id);
        exits.retain(|&exit| !self.evolution.is_never_taken(exit));
        if exits.is_empty() || exits.len() > MAX_EXITS {
            return None;
        }
        let mut stay = self.exprs().truth(true);
        for exit in exits {
            let passed = tree.nearest_common_dominator(exit.from, self.latch)?;
            let is_reached = self.reaches(passed, exit.from)?;
            let is_chosen = self.chooses(exit)?;
            let exprs = self.exprs();
            let leaves = exprs.and(is_reached, is_chosen);
            let passes = exprs.not(leaves);
            stay = exprs.and(stay, passes);
        }
        Some(stay)
    }

    fn variable(&mut self, phi: Inst) -> Option<Variable> {
        let body = self.evolution.body;
        self.evolution.width_of(phi.value())?;
        let (back, entries): (SmallVec<[Edge; 2]>, SmallVec<[Edge; 2]>) =
            body.preds(self.header).iter().copied().partition(|edge| self.is_inside(edge.from));
        let first = body.incoming(phi, *entries.first()?);
        if entries.iter().any(|&entry| body.incoming(phi, entry) != first) {
            return None;
        }
        let next = self.merged(phi, self.latch, &back)?;
        Some(Variable { symbol: self.evolution.unknown(phi.value()), start: self.value(first)?, next })
    }

    pub fn value(&mut self, value: Value) -> Option<Expr> {
        self.evolution.width_of(value)?;
        let body = self.evolution.body;
        let Some(inst) = body.as_inst(value).filter(|&inst| self.is_inside(body.block_of(inst))) else {
            let invariant = self.evolution.of_in(value, self.header)?;
            return Some(self.exprs().plain(invariant));
        };
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        if !self.may_visit() {
            return None;
        }
        let expr = self.instruction(inst).map(|expr| self.exprs().plain(expr));
        let expr = expr.filter(|&expr| self.exprs().size(expr) <= MAX_SIZE);
        self.values.insert(value, expr);
        expr
    }

    fn instruction(&mut self, inst: Inst) -> Option<Expr> {
        let body = self.evolution.body;
        let row = &body[inst];
        let block = Some(body.block_of(inst)).filter(|&block| self.is_own(block))?;
        match row.op {
            Opcode::Phi if block == self.header => return Some(self.evolution.unknown(inst.value())),
            Opcode::Phi => return self.merged(inst, self.evolution.tree.idom(block)?, body.preds(block)),
            Opcode::ICmp if self.compares_object_with_null(row) => {
                return Some(self.exprs().truth(row.int_predicate() == IntPredicate::Ne));
            }
            _ => {}
        }
        let operands = self.evolution.arithmetic_operands(inst)?;
        let args = operands.iter().map(|&operand| self.value(operand)).collect::<Option<SmallVec<[Expr; 3]>>>()?;
        self.evolution.apply(inst, &args).or_else(|| by_cases(self.exprs(), row, &args))
    }

    /// Does it run at most once in an iteration?
    fn is_own(&self, block: Block) -> bool {
        self.evolution.forest.innermost(block) == Some(self.id)
    }

    /// What a phi receives along one of `edges`, all of which `top` dominates.
    fn merged(&mut self, phi: Inst, top: Block, edges: &[Edge]) -> Option<Expr> {
        let body = self.evolution.body;
        let (&last, others) = edges.split_last().filter(|_| edges.len() <= MAX_WAYS)?;
        let fallback = self.value(body.incoming(phi, last))?;
        let mut merged = fallback;
        for &edge in others {
            let input = self.value(body.incoming(phi, edge))?;
            if input != fallback {
                let is_taken = self.takes(top, edge)?;
                merged = self.exprs().select(is_taken, input, merged);
            }
        }
        Some(merged)
    }

    /// Does an iteration that has come to `top`, which dominates `block`, come to `block` unless it leaves?
    fn reaches(&mut self, top: Block, block: Block) -> Option<Expr> {
        if !self.may_visit() || !self.is_own(block) {
            return None;
        }
        let mut is_reached = self.exprs().truth(block == top);
        if block != top {
            let evolution = &*self.evolution;
            let tree = evolution.tree;
            for &edge in evolution.body.preds(block).iter().filter(|edge| tree.is_reachable(edge.from)) {
                let is_taken = self.takes(top, edge)?;
                let exprs = self.exprs();
                let is_other_way = exprs.not(is_taken) == is_reached;
                is_reached = if is_other_way { exprs.truth(true) } else { exprs.or(is_reached, is_taken) };
            }
        }
        Some(is_reached).filter(|&is_reached| self.exprs().size(is_reached) <= MAX_SIZE)
    }

    fn takes(&mut self, top: Block, edge: Edge) -> Option<Expr> {
        let is_reached = self.reaches(top, edge.from)?;
        // The other edges leave the loop, and exits are left out.
        if self.evolution.body.succs(edge.from).iter().filter(|&&next| self.is_inside(next)).count() == 1 {
            return Some(is_reached);
        }
        let is_chosen = self.chooses(edge)?;
        Some(self.exprs().and(is_reached, is_chosen))
    }

    /// The condition under which a terminator takes `edge`.
    fn chooses(&mut self, edge: Edge) -> Option<Expr> {
        let body = self.evolution.body;
        let end = body.terminator(edge.from);
        match (body.op(end), body.operands(end)) {
            (Opcode::Branch, &[condition]) => {
                let condition = self.value(condition)?;
                Some(if edge.index == 0 { condition } else { self.exprs().not(condition) })
            }
            (Opcode::Switch, [subject, cases @ ..]) if cases.len() <= MAX_WAYS => {
                // The first edge is the default, which is taken if no case is.
                let (is_listed, cases) = match edge.index as usize {
                    0 => (false, cases),
                    index => (true, &cases[index - 1..index]),
                };
                let is_among = self.is_among(*subject, cases)?;
                Some(if is_listed { is_among } else { self.exprs().not(is_among) })
            }
            _ => None,
        }
    }

    fn is_among(&mut self, subject: Value, cases: &[Value]) -> Option<Expr> {
        use IntPredicate::*;
        let body = self.evolution.body;
        let kind = body[subject].intrinsic();
        if let (Intrinsic::SCmp | Intrinsic::UCmp, &[_, a, b]) = (kind, body.operands_of(&body[subject])) {
            // Any set of the three orders is one comparison.
            let orders = [-1, 0, 1].map(|order| cases.iter().any(|&case| body.as_signed(case) == Some(order)));
            let predicate = match orders {
                [true, false, false] => Ult,
                [true, true, false] => Ule,
                [false, true, false] => Eq,
                [true, false, true] => Ne,
                [false, true, true] => Uge,
                [false, false, true] => Ugt,
                [all, ..] => return Some(self.exprs().truth(all)),
            };
            let is_signed = kind == Intrinsic::SCmp && !predicate.is_equality();
            let a = self.value(a)?;
            let b = self.value(b)?;
            return Some(self.exprs().compare(if is_signed { predicate.other_signedness() } else { predicate }, a, b));
        }
        let subject = self.value(subject)?;
        let mut is_among = self.exprs().truth(false);
        for &case in cases {
            let case = self.value(case)?;
            let is_equal = self.exprs().compare(Eq, subject, case);
            is_among = self.exprs().or(is_among, is_equal);
        }
        Some(is_among)
    }

    fn compares_object_with_null(&self, test: &Row) -> bool {
        let is_with_null = self.evolution.body.op(test.second()) == Opcode::Null;
        is_with_null && test.int_predicate().is_equality() && self.evolution.is_never_null(test.first())
    }
}

/// The operations that a value's own expression leaves unknown, because only a step or a test gains from their parts.
fn by_cases(exprs: &mut Exprs<'_>, row: &Row, args: &[Expr]) -> Option<Expr> {
    let &[a, b] = args else { return None };
    Some(match (row.op, row.intrinsic()) {
        (Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Shl | Opcode::LShr, _) => exprs.bitwise(row.op, a, b),
        (Opcode::AShr, _) => exprs.signed_shift(a, b),
        (Opcode::SDiv, _) if exprs.as_signed(b) > Some(0) => exprs.signed_div(a, b),
        (_, Intrinsic::Abs) => exprs.magnitude(a),
        (_, Intrinsic::UAddSat) => {
            let room = exprs.not(a);
            let added = exprs.extreme(Extreme::UMin, room, b);
            exprs.add(a, added)
        }
        _ => return None,
    })
}
