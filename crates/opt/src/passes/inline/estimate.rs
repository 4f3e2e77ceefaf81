//! Costs a callee as it would be with one call's arguments. What constants fold and what the promotion of a stack slot
//! removes is free, and what they make unreachable is not even looked at.

use phinery_analysis::{Address, Base, gep_offset};
use phinery_ir::{Block, Body, ConstKind, Edge, GlobalId, Inst, Linkage, Module, Opcode, Row, Value, sign_extend};
use smallvec::SmallVec;

use super::walk::{Table, Walk};
use crate::owners::memory::constant_at;
use crate::tools::cost_of;
use crate::unit::{Position, Summary};

/// A call through an argument that becomes direct may be inlined in turn.
const DEVIRTUALIZATION_BONUS: i32 = 100;
/// An instruction that folds is free, but must still be copied. Without a limit on those, each call could walk the whole of
/// a long chain of tests. This many are looked at for each unit of cost that is allowed.
const INSTRUCTIONS_PER_COST: usize = 2;

/// What a value of the callee is, given the call.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Number(u64),
    /// A global, and an offset into it.
    Global(GlobalId, i32),
    /// A fixed place in one of the caller's stack slots.
    Stack,
}

/// What is left of a callee.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub cost: i32,
    /// The instructions that would be copied.
    pub size: usize,
    pub is_straight: bool,
}

#[derive(Default)]
pub struct Estimator {
    walk: Walk,
    values: Table<Known>,
}

/// One call, with its arguments in the caller's body.
pub struct Question<'a> {
    pub module: &'a Module,
    pub caller: &'a Body,
    pub args: &'a [Value],
    pub callee: &'a Body,
    pub summary: &'a Summary,
}

impl Estimate {
    pub fn of_whole(summary: &Summary) -> Self {
        Self { cost: summary.cost, size: summary.size, is_straight: summary.is_straight }
    }
}

impl Estimator {
    /// It stops counting once the cost has passed `limit`.
    pub fn estimate(&mut self, question: &Question<'_>, limit: i32) -> Estimate {
        let &Question { module, caller, args, callee, summary } = question;
        self.values.reset(callee.value_bound(), Known::Nothing);
        let mut knows_any = false;
        for (param, &arg) in callee.args().zip(args) {
            let known = of_argument(module, caller, arg);
            knows_any |= known != Known::Nothing;
            self.values.set(param, known);
        }
        if !knows_any {
            return Estimate::of_whole(summary);
        }

        let mut estimate = Estimate { cost: 0, size: 0, is_straight: true };
        let mut next = Some(self.walk.start(callee));
        while let Some(block) = next {
            estimate.size += callee.insts(block).len();
            if estimate.size > INSTRUCTIONS_PER_COST * limit as usize {
                return Estimate::of_whole(summary);
            }
            for &inst in callee.insts(block) {
                estimate.cost += self.visit(question, block, inst);
                if estimate.cost > limit {
                    return Estimate { is_straight: false, ..estimate };
                }
            }
            match self.decided_edge(question, block) {
                Some(edge) => self.walk.take(callee, edge),
                None => {
                    estimate.is_straight &= callee.succs(block).len() < 2;
                    callee.out_edges(block).for_each(|edge| self.walk.take(callee, edge));
                }
            }
            next = self.walk.next_block();
        }
        estimate
    }

    #[inline(always)]
    fn known(&self, body: &Body, value: Value) -> Known {
        self.values.get(value).unwrap_or_else(|| of_leaf(&body[value]))
    }

    fn decided_edge(&self, &Question { callee, summary, .. }: &Question<'_>, block: Block) -> Option<Edge> {
        let end = callee.terminator(block);
        if !matches!(callee.op(end), Opcode::Branch | Opcode::Switch) {
            return None;
        }
        let Known::Number(number) = self.known(callee, callee.operands(end)[0]) else { return None };
        Some(Edge::new(block, summary.edge_for(callee, block, number.into())))
    }

    /// Notes what is known of the instruction's result, and returns its cost.
    #[inline]
    fn visit(&mut self, question: &Question<'_>, block: Block, inst: Inst) -> i32 {
        let body = question.callee;
        let row = &body[inst];
        let operands = body.operands(inst);
        let known = |value| self.known(body, value);
        let full_cost = || cost_of(&question.module.cx, body, inst);
        let result = match (row.op, operands.first().map_or(Known::Nothing, |&first| known(first))) {
            (Opcode::Phi, _) if question.summary.position(block) == Position::Header => return 0,
            (Opcode::Phi, _) => {
                let mut inputs = self.walk.arrivals(block).map(|edge| known(body.incoming(inst, edge)));
                inputs.next().filter(|&first| inputs.all(|input| input == first)).unwrap_or(Known::Nothing)
            }
            (_, Known::Nothing) => return full_cost(),
            (Opcode::Branch | Opcode::Switch, Known::Number(_)) => return 0,
            (Opcode::Select, Known::Number(0)) => known(row.third()),
            (Opcode::Select, Known::Number(_)) => known(row.second()),
            (Opcode::Load | Opcode::Store, Known::Stack) if row.is_plain_access() => return 0,
            (Opcode::Gep, Known::Stack)
                if operands[1..].iter().all(|&index| matches!(known(index), Known::Number(_))) =>
            {
                Known::Stack
            }
            (Opcode::ICmp, object @ (Known::Stack | Known::Global(_, 0)))
                if known(row.second()) == Known::Number(0)
                    && row.int_predicate().is_equality()
                    && !may_be_null(question.module, object) =>
            {
                Known::Number((!row.int_predicate().holds_when_equal()).into())
            }
            (Opcode::Gep, Known::Global(id, offset)) if let Some(step) = step(question, row, known) => {
                Known::Global(id, offset.saturating_add(step))
            }
            (Opcode::Load, Known::Global(id, offset)) if let Some(value) = loaded(question.module, row, id, offset) => {
                value
            }
            (Opcode::Call | Opcode::Invoke, Known::Global(_, 0)) if !body.is_constant(operands[0]) => {
                return full_cost() - DEVIRTUALIZATION_BONUS;
            }
            (op, Known::Number(_))
                if (op.is_binary() || matches!(op, Opcode::ICmp | Opcode::Trunc | Opcode::ZExt | Opcode::SExt))
                    && let Some(number) = evaluate(body, row, known) =>
            {
                Known::Number(number)
            }
            _ => return full_cost(),
        };
        self.values.set(inst.value(), result);
        0
    }
}

fn of_argument(module: &Module, body: &Body, arg: Value) -> Known {
    if !matches!(body.op(arg), Opcode::Alloca | Opcode::Gep | Opcode::Const) {
        return of_leaf(&body[arg]);
    }
    let address = Address::of(&module.cx, body, arg);
    match (address.stem, address.offset.try_into()) {
        _ if address.index.is_some() => Known::Nothing,
        (Base::Global(id), Ok(offset)) if body.is_constant(arg) => Known::Global(id, offset),
        (stem, _) if stem.as_alloca(body).is_some() => Known::Stack,
        _ => Known::Nothing,
    }
}

/// The offset that a `getelementptr` with constant indices, or with one known index, adds.
fn step(question: &Question<'_>, gep: &Row, known: impl Fn(Value) -> Known) -> Option<i32> {
    if let Some(offset) = gep_offset(&question.module.cx, question.callee, gep) {
        return offset.try_into().ok();
    }
    let &[_, index] = gep.inline_operands()? else { return None };
    let Known::Number(number) = known(index) else { return None };
    let number = sign_extend(number.into(), question.callee.ty(index).int_width()?);
    number.checked_mul(question.module.cx.alloc_size(gep.element_type())?.into())?.try_into().ok()
}

/// What a load from a global gives, if that is constant.
fn loaded(module: &Module, load: &Row, id: GlobalId, offset: i32) -> Option<Known> {
    let address = Address { stem: Base::Global(id), index: None, offset: offset.into() };
    let constant = constant_at(module, address, load.ty).filter(|_| load.is_plain_access())?;
    Some(match module.cx.constant(constant).kind {
        ConstKind::Int(bits) => u64::try_from(bits).map_or(Known::Nothing, Known::Number),
        ConstKind::Null if load.ty.is_pointer() => Known::Number(0),
        ConstKind::Global(id) => Known::Global(id, 0),
        _ => Known::Nothing,
    })
}

#[inline]
fn of_leaf(row: &Row) -> Known {
    match row.op {
        Opcode::Int => u64::try_from(row.bits()).map_or(Known::Nothing, Known::Number),
        Opcode::Null if row.ty.is_pointer() => Known::Number(0),
        Opcode::Global => row.as_global().map_or(Known::Nothing, |id| Known::Global(id, 0)),
        _ => Known::Nothing,
    }
}

fn may_be_null(module: &Module, object: Known) -> bool {
    matches!(object, Known::Global(id, _) if module.global(id).linkage == Linkage::ExternWeak)
}

fn evaluate(body: &Body, row: &Row, known: impl Fn(Value) -> Known) -> Option<u64> {
    let number = |&operand: &Value| match known(operand) {
        Known::Number(number) => Some((body.ty(operand).int_width().unwrap_or(64), u128::from(number))),
        _ => None,
    };
    row.ty.int_width().filter(|&width| width <= 64)?;
    let numbers = row.inline_operands()?.iter().map(number).collect::<Option<SmallVec<[_; 3]>>>()?;
    phinery_semantics::evaluate_int(row, &numbers).map(|bits| bits as u64)
}
