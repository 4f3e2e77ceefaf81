//! What the module passes know of a value, from the few operations that lead to it.

use phinery_analysis::{Facts, Program, stated_facts};
use phinery_ir::{
    Attr, AttrList, Block, Body, ConstKind, Edge, Flags, GlobalId, Inst, Linkage, MdKind, Module, Opcode, Row,
    ThreadLocal, Type, Value,
};

/// How many values one question looks at.
const MAX_STEPS: u32 = 10;
/// And how many edges before a use, for a test of the value.
const MAX_GUARDS: usize = 4;

/// Like facts, this holds unless the value is poison.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    /// No value has been seen to get here so far.
    Unseen,
    /// The same in every thread and function.
    Constant(Row),
    Within(Facts),
    Anything,
}

/// The width of the facts about values of this type, if there can be any.
pub(super) fn width_of(module: &Module, ty: Type) -> Option<u32> {
    let width = if ty == Type::PTR { Some(module.cx.layout.pointer_width(0)) } else { ty.int_width() };
    width.filter(|&width| width <= Facts::MAX_WIDTH)
}

fn is_somewhere(module: &Module, id: GlobalId) -> bool {
    let global = module.global(id);
    let is_object = global.as_variable().is_some() || global.as_function().is_some();
    is_object && global.linkage != Linkage::ExternWeak && global.attachment(MdKind::ABSOLUTE_SYMBOL).is_none()
}

impl Known {
    pub fn of_leaf(module: &Module, row: Row) -> Self {
        match row.as_global() {
            Some(id) if module.global(id).thread_local == ThreadLocal::None => Self::Constant(row),
            None if matches!(row.op, Opcode::Int | Opcode::Float | Opcode::Null) => Self::Constant(row),
            _ => Self::Anything,
        }
    }

    pub fn within(facts: Option<Facts>) -> Self {
        facts.filter(|facts| !facts.is_unknown()).map_or(Self::Anything, Self::Within)
    }

    /// `None` if nothing is known that facts can say.
    pub fn facts(self, module: &Module) -> Option<Facts> {
        match self {
            Self::Constant(row) => {
                let width = width_of(module, row.ty)?;
                match row.as_global() {
                    Some(id) => is_somewhere(module, id).then(|| Facts::non_zero(width)),
                    None => Some(Facts::constant(width, row.as_int().unwrap_or(0) as u64)),
                }
            }
            Self::Within(facts) => Some(facts),
            Self::Unseen | Self::Anything => None,
        }
    }

    /// What is known of a value that is either.
    pub fn meet(self, module: &Module, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, only) | (only, Self::Unseen) => only,
            _ if self == other => self,
            _ => Self::within(self.facts(module).zip(other.facts(module)).map(|(a, b)| a.or_else(&b))),
        }
    }
}

/// Where a value comes into a function.
#[derive(Clone, Copy)]
pub(super) enum Inflow {
    Parameter(usize),
    Result(GlobalId),
}

/// One question about a value that is used in `block` of `body`, whose function has the attributes `attrs`.
pub(super) fn evaluate(
    module: &Module,
    attrs: AttrList,
    body: &Body,
    value: Value,
    block: Block,
    inflow: impl FnMut(Inflow) -> Known,
) -> Known {
    Evaluator { module, attrs, body, inflow, steps: 0 }.after(value, body.only_pred(block))
}

struct Evaluator<'a, F> {
    module: &'a Module,
    attrs: AttrList,
    body: &'a Body,
    inflow: F,
    steps: u32,
}

impl<F: FnMut(Inflow) -> Known> Evaluator<'_, F> {
    fn of(&mut self, value: Value) -> Known {
        let Self { module, body, .. } = *self;
        let row = &body[value];
        if row.op.is_constant() && row.op != Opcode::Const {
            return Known::of_leaf(module, *row);
        }
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Known::Anything;
        }
        let inflow = match (row.as_arg(), body.as_inst(value)) {
            (Some(position), _) => Some(Inflow::Parameter(position)),
            (_, Some(inst)) if row.op == Opcode::Phi => {
                let edges = body.preds(body.block_of(inst)).iter().copied().map(Some);
                return self.either(body.operands(inst).iter().copied().zip(edges));
            }
            (_, Some(inst)) if row.op == Opcode::Select => return self.choice(inst),
            (_, Some(inst)) if row.op.is_call() => Program::new(module).call(body, inst).callee.map(Inflow::Result),
            _ => None,
        };
        match inflow.map_or(Known::Anything, &mut self.inflow) {
            Known::Anything => width_of(module, row.ty).map_or(Known::Anything, |width| self.computed(value, width)),
            known => known,
        }
    }

    /// The same, with what the tests of it say that lead to `edge`.
    fn after(&mut self, value: Value, edge: Option<Edge>) -> Known {
        let Self { module, body, .. } = *self;
        let known = self.of(value);
        let (Known::Within(_) | Known::Anything, Some(width)) = (known, width_of(module, body.ty(value))) else {
            return known;
        };
        let mut facts = known.facts(module).unwrap_or(Facts::unknown(width));
        for edge in std::iter::successors(edge, |edge| body.only_pred(edge.from)).take(MAX_GUARDS) {
            let end = &body[body.terminator(edge.from)];
            if end.op == Opcode::Branch
                && let test = &body[end.first()]
                && test.op == Opcode::ICmp
                && test.first() == value
                && let Some(bound) = Known::of_leaf(module, body[test.second()]).facts(module)
            {
                facts = facts
                    .given(if edge.index == 0 { test.int_predicate() } else { test.int_predicate().inverse() }, &bound);
            }
        }
        Known::within(Some(facts))
    }

    fn either(&mut self, values: impl IntoIterator<Item = (Value, Option<Edge>)>) -> Known {
        let mut known = Known::Unseen;
        for (value, edge) in values {
            known = known.meet(self.module, self.after(value, edge));
            if known == Known::Anything {
                break;
            }
        }
        known
    }

    fn choice(&mut self, select: Inst) -> Known {
        let row = self.body[select];
        match self.of(row.first()) {
            Known::Unseen => Known::Unseen,
            condition => match condition.facts(self.module).and_then(|facts| facts.as_constant()) {
                Some(0) => self.of(row.third()),
                Some(_) => self.of(row.second()),
                None => self.either([(row.second(), None), (row.third(), None)]),
            },
        }
    }

    fn computed(&mut self, value: Value, width: u32) -> Known {
        let Self { module, body, attrs, .. } = *self;
        let row = &body[value];
        let stays_off_null = || !module.cx.attributes.function(attrs).has(Attr::NullPointerIsValid);
        let operands = match row.op {
            Opcode::Arg | Opcode::Load => &[][..],
            op if op.is_call() && !row.intrinsic().is_pure() => &[][..],
            Opcode::Alloca => return Known::within(stays_off_null().then(|| Facts::non_zero(width))),
            Opcode::Const => return Known::within(self.is_within_global(row).then(|| Facts::non_zero(width))),
            Opcode::Gep if row.flags.intersects(Flags::INBOUNDS | Flags::NUW) && stays_off_null() => {
                &body.operands_of(row)[..1]
            }
            Opcode::Call if matches!(body.operands_of(row).len(), 2 | 3) && row.ty.is_int() => {
                &body.operands_of(row)[1..]
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::ICmp => body.operands_of(row),
            op if op.is_binary() => body.operands_of(row),
            _ => return Known::Anything,
        };
        let mut facts = [Facts::unknown(width); 2];
        for (position, &operand) in operands.iter().enumerate() {
            let Some(operand_width) = width_of(module, body.ty(operand)) else { return Known::Anything };
            match self.of(operand) {
                Known::Unseen => return Known::Unseen,
                known => facts[position..].fill(known.facts(module).unwrap_or(Facts::unknown(operand_width))),
            }
        }
        let [a, b] = facts;
        Known::within(match row.op {
            _ if operands.is_empty() => Some(stated_facts(Program::new(module), attrs, body, value, width)),
            Opcode::Gep => (!a.may_be(0)).then(|| Facts::non_zero(width)),
            Opcode::Call => Some(Facts::intrinsic(row.intrinsic(), width, &a, &b)),
            Opcode::ICmp => a.compare(row.int_predicate(), &b).map(|answer| Facts::constant(1, answer.into())),
            op if op.is_binary() => Some(Facts::binary(op, row.flags, &a, &b)),
            op => Some(a.cast(op, row.flags, width)),
        })
    }

    fn is_within_global(&self, constant: &Row) -> bool {
        let cx = &self.module.cx;
        let Some(ConstKind::Expr(step)) = constant.as_const().map(|id| &cx.constant(id).kind) else { return false };
        step.op == Opcode::Gep
            && step.flags.contains(Flags::INBOUNDS)
            && matches!(cx.constant(step.operands[0]).kind, ConstKind::Global(id) if is_somewhere(self.module, id))
    }
}
