//! Runs blocks without cycles symbolically: the code before a loop, or one iteration of it.

use phinery_ir::{Block, Edge, Inst, Opcode, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{Lane, Lanes, Operand, Operation};
use rustc_hash::FxHashMap;

use crate::smt::{Sort, Term, Terms};
use crate::{Function, Unsupported};

/// The values of a block's phis, in their order.
pub(super) type State = Vec<Lane<Terms>>;

/// What comes of a run through some blocks.
pub(super) struct Passage {
    /// It takes an edge to the goal.
    pub arrives: Term,
    /// What the goal's phis receive then.
    pub state: State,
    pub is_undefined: Term,
}

pub(super) struct Run<'a> {
    pub t: &'a Terms,
    function: Function<'a>,
    arguments: Vec<Term>,
    /// What each instruction has computed when it last ran.
    values: FxHashMap<Value, Lanes<Terms>>,
}

impl<'a> Run<'a> {
    pub fn new(t: &'a Terms, function: Function<'a>) -> Result<Self, Unsupported> {
        let module = function.module;
        let mut run = Self { t, function, arguments: Vec::new(), values: FxHashMap::default() };
        for (position, ty) in module.cx.signature(module.global(function.id).value_type).params.iter().enumerate() {
            let bits = t.input(Sort::Bits(ty.int_width().ok_or("a parameter that is no integer")?));
            run.arguments.push(bits);
            run.values.insert(function.body.arg(position), smallvec::smallvec![Lane::defined(t, bits)]);
        }
        Ok(run)
    }

    pub fn arguments(&self) -> Vec<Term> {
        self.arguments.clone()
    }

    /// The bits of the values so far.
    pub fn values(&self) -> FxHashMap<Value, Term> {
        self.values.iter().map(|(&value, lanes)| (value, lanes[0].bits)).collect()
    }

    /// Runs `blocks`, which are in reverse postorder, from the first with `state` in its phis, as far as `goal`.
    pub fn pass(&mut self, blocks: &[Block], state: &State, goal: Block) -> Result<Passage, Unsupported> {
        let t = self.t;
        let body = self.function.body;
        let mut taken = FxHashMap::default();
        let mut is_undefined = Term::FALSE;
        for &block in blocks {
            let (is_reached, state) =
                if block == blocks[0] { (Term::TRUE, state.clone()) } else { self.join(block, &taken)? };
            self.values.extend(body.phis(block).zip(state).map(|(phi, lane)| (phi.value(), smallvec::smallvec![lane])));
            for &inst in body.insts(block).iter().filter(|&&inst| body.op(inst) != Opcode::Phi) {
                if body.op(inst).is_terminator() {
                    for edge in body.out_edges(block) {
                        taken.insert(edge, t.both(is_reached, self.chooses(inst, edge)?));
                    }
                } else {
                    let lanes = self.compute(inst)?;
                    self.values.insert(inst.value(), lanes);
                }
            }
            let traps = t.any(t.take_undefined().into_iter().map(|(condition, _)| condition));
            let ends_badly = t.truth(body.op(body.terminator(block)) == Opcode::Unreachable);
            is_undefined = t.either(is_undefined, t.both(is_reached, t.either(traps, ends_badly)));
        }
        let (arrives, state) = self.join(goal, &taken)?;
        Ok(Passage { arrives, state, is_undefined })
    }

    /// Whether one of the `taken` edges leads to `block`, and what its phis receive.
    fn join(&self, block: Block, taken: &FxHashMap<Edge, Term>) -> Result<(Term, State), Unsupported> {
        let t = self.t;
        let body = self.function.body;
        let edges = body.preds(block).iter().filter_map(|edge| Some((*edge, *taken.get(edge)?)));
        let mut state = State::new();
        for phi in body.phis(block) {
            let mut merged = Lane::poison(t, body.ty(phi).int_width().ok_or("a phi that is no integer")?);
            for (edge, is_taken) in edges.clone() {
                merged = Lane::select(t, is_taken, self.lanes(body.incoming(phi, edge))?[0], merged);
            }
            state.push(merged);
        }
        Ok((t.any(edges.map(|(_, is_taken)| is_taken)), state))
    }

    fn lanes(&self, value: Value) -> Result<Lanes<Terms>, Unsupported> {
        let row = &self.function.body[value];
        match row.as_int().zip(row.ty.int_width()) {
            Some((bits, width)) => Ok(smallvec::smallvec![Lane::defined(self.t, self.t.constant(width, bits))]),
            None => Ok(self.values.get(&value).ok_or("a constant that is no integer")?.clone()),
        }
    }

    fn compute(&self, inst: Inst) -> Result<Lanes<Terms>, Unsupported> {
        let body = self.function.body;
        let row = &body[inst];
        let inputs = &body.operands(inst)[usize::from(row.op == Opcode::Call)..];
        let operands: Vec<Operand> =
            inputs.iter().map(|&input| Operand { ty: body.ty(input), constant: None }).collect();
        let values = inputs.iter().map(|&input| self.lanes(input)).collect::<Result<Vec<_>, _>>()?;
        let values: Vec<&[Lane<Terms>]> = values.iter().map(|lanes| &lanes[..]).collect();
        let operation =
            Operation::decode(&self.function.module.cx, row, &operands).filter(|_| row.op != Opcode::Freeze);
        let result = operation.and_then(|operation| operation.apply_without_memory(self.t, &values));
        result.ok_or_else(|| Unsupported(format!("the instruction `{}`", row.op.name())))
    }

    /// The condition under which the terminator `end` takes `edge`.
    fn chooses(&self, end: Inst, edge: Edge) -> Result<Term, Unsupported> {
        let t = self.t;
        let body = self.function.body;
        let (subject, cases) = match (body.op(end), body.operands(end)) {
            (Opcode::Jump, _) => return Ok(Term::TRUE),
            (Opcode::Branch | Opcode::Switch, [subject, cases @ ..]) => (self.lanes(*subject)?[0], cases),
            (op, _) => return Err(Unsupported(format!("the instruction `{}`", op.name()))),
        };
        t.undefined_if(subject.poison, "a branch on poison");
        if body.op(end) == Opcode::Branch {
            return Ok(t.eq(subject.bits, t.constant(1, (edge.index == 0).into())));
        }
        let matches = cases.iter().map(|&case| Ok(t.eq(subject.bits, self.lanes(case)?[0].bits)));
        let matches = matches.collect::<Result<Vec<Term>, Unsupported>>()?;
        Ok(if edge.index == 0 { t.not(t.any(matches)) } else { matches[edge.index as usize - 1] })
    }
}
