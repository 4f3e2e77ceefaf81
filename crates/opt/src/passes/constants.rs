//! Conditional constant propagation: assumes that no edge is taken and that every value is constant until shown
//! otherwise, and so finds what stays constant around a loop, which `simplify` cannot.
//!
//! It sweeps the blocks in reverse postorder until nothing changes. Only then are the assumptions true, so if that
//! takes too long it changes nothing.

use phinery_ir::{Block, Body, Edge, EntityRef, Inst, Module, Opcode, Value};

use crate::unit::Unit;

const MAX_SWEEPS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Lattice {
    Unseen,
    Constant(Value),
    Varying,
}

impl Lattice {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, only) | (only, Self::Unseen) => only,
            _ if self == other => self,
            _ => Self::Varying,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Unreached,
    Only(u32),
    Any,
}

struct Solver<'a> {
    module: &'a Module,
    body: &'a mut Body,
    values: Vec<Lattice>,
    exits: Vec<Exit>,
}

pub(crate) fn propagate_constants(unit: &mut Unit<'_>) -> bool {
    let order = unit.order();
    let body = &mut *unit.body;
    // A phi that counts is no constant, and most loops have no other.
    let may_stay = |phi: Inst| {
        let counts = |&input: &Value| {
            matches!(body.op(input), Opcode::Add | Opcode::Gep) && body.operands_of(&body[input])[0] == phi.value()
        };
        body.operands(phi).iter().any(|&input| is_number(body, input)) && !body.operands(phi).iter().any(counts)
    };
    if !order.postorder.iter().any(|&block| order.is_header[block.index()] && body.phis(block).any(may_stay)) {
        return false;
    }
    let values = vec![Lattice::Unseen; body.value_bound()];
    let exits = vec![Exit::Unreached; body.block_bound()];
    let mut solver = Solver { module: unit.program.module, body, values, exits };
    let mut sweep = || order.postorder.iter().rev().fold(false, |changed, &block| solver.visit(block) | changed);
    if (0..MAX_SWEEPS).all(|_| sweep()) {
        return false;
    }
    let constant = |inst: Inst| {
        if let Lattice::Constant(value) = solver.values[inst.index()] { Some((inst, value)) } else { None }
    };
    let found: Vec<_> = solver.body.all_insts().filter_map(constant).collect();
    found.iter().for_each(|&(inst, value)| solver.body.replace(inst, value));
    solver.body.tidy();
    !found.is_empty()
}

/// `undef` is not one: it may be another number each time.
fn is_number(body: &Body, value: Value) -> bool {
    matches!(body.op(value), Opcode::Int | Opcode::Float | Opcode::Null)
}

impl Solver<'_> {
    fn of(&self, value: Value) -> Lattice {
        match self.body.op(value).is_leaf() {
            true if is_number(self.body, value) => Lattice::Constant(value),
            true => Lattice::Varying,
            false => self.values[value.index()],
        }
    }

    fn is_taken(&self, edge: Edge) -> bool {
        [Exit::Any, Exit::Only(edge.index)].contains(&self.exits[edge.from.index()])
    }

    fn visit(&mut self, block: Block) -> bool {
        if block != self.body.entry() && !self.body.preds(block).iter().any(|&edge| self.is_taken(edge)) {
            return false;
        }
        let mut changed = false;
        for position in 0..self.body.insts(block).len() {
            let inst = self.body.insts(block)[position];
            let old = self.values[inst.index()];
            if old != Lattice::Varying {
                self.values[inst.index()] = old.meet(self.evaluate(inst, block));
                changed |= self.values[inst.index()] != old;
            }
        }
        let end = self.body.terminator(block);
        let old = self.exits[block.index()];
        let operands = self.body.operands(end);
        self.exits[block.index()] = match (self.body.op(end), operands.first().map(|&subject| self.of(subject))) {
            (Opcode::Branch, Some(Lattice::Constant(truth))) => Exit::Only((self.body.as_int(truth) == Some(0)).into()),
            (Opcode::Switch, Some(Lattice::Constant(number))) => {
                Exit::Only(operands[1..].iter().position(|&case| case == number).map_or(0, |case| case as u32 + 1))
            }
            _ => Exit::Any,
        };
        changed || self.exits[block.index()] != old
    }

    fn evaluate(&mut self, inst: Inst, block: Block) -> Lattice {
        let mut row = self.body[inst];
        if row.op == Opcode::Phi {
            let inputs =
                self.body.operands(inst).iter().zip(self.body.preds(block)).filter(|&(_, &edge)| self.is_taken(edge));
            return inputs.fold(Lattice::Unseen, |all, (&input, _)| all.meet(self.of(input)));
        }
        if row.op == Opcode::Select {
            return match self.of(row.first()) {
                Lattice::Constant(truth) => {
                    self.of(if self.body.as_int(truth) > Some(0) { row.second() } else { row.third() })
                }
                _ => self.of(row.second()).meet(self.of(row.third())),
            };
        }
        let is_pure = row.op.is_pure();
        let Some(operands) = row.inline_operands_mut().filter(|_| is_pure) else { return Lattice::Varying };
        for operand in operands {
            let Lattice::Constant(value) = self.of(*operand) else { return Lattice::Varying };
            *operand = value;
        }
        let folded = phinery_semantics::fold(self.module, self.body, &row);
        folded.filter(|&value| is_number(self.body, value)).map_or(Lattice::Varying, Lattice::Constant)
    }
}
