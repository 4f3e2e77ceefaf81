//! Reuses the flags.
//!
//! Each user of a condition gets a test of its own, just before it. Going backwards, the earliest test so far is *wanted*
//! until something writes the flags. If that leaves the flags that the test would, the test is needless.

use phinery_x86::{self as x86, Cond, Size, Traits};

use super::Selector;
use crate::low::{Block, Op, Value};
use crate::machine::Kind;

/// What sets the flags for a condition.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Test {
    /// `cmp`
    Difference(Size, Value, Operand),
    /// `test`
    Bits(Size, Value, Operand),
    /// `bt`
    Bit(Size, Value, Operand),
    Instruction(x86::Op, Size, [Value; 3]),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Value(Value),
    Immediate(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TestId(u32);

#[derive(Clone, Copy)]
struct Wanted {
    test: Test,
    id: TestId,
    /// Whether a user reads more than ZF and SF.
    needs_all: bool,
}

/// What the current node's instructions do to the flags.
#[derive(Clone, Copy, Default)]
struct Effect {
    writes: bool,
    /// The test with which they first write them.
    first: Option<Wanted>,
    /// The test that wrote them last.
    last: Option<Test>,
    /// They end by computing the node so as to leave the flags of the wanted test.
    serves: bool,
}

pub struct Flags {
    /// The test whose instructions are being pushed.
    pub current: Option<TestId>,
    effect: Effect,
    wanted: Option<Wanted>,
    /// By block, the test that it starts with.
    wanted_by_block: Vec<Option<Wanted>>,
    inherited: Vec<bool>,
    is_needless: Vec<bool>,
}

impl Flags {
    pub fn new(blocks: usize) -> Self {
        Self {
            current: None,
            effect: Effect::default(),
            wanted: None,
            wanted_by_block: vec![None; blocks],
            inherited: vec![false; blocks],
            is_needless: Vec::new(),
        }
    }

    pub fn is_needless(&self, test: TestId) -> bool {
        self.is_needless[test.0 as usize]
    }

    pub fn are_inherited_by(&self, block: Block) -> bool {
        self.inherited[block.index()]
    }
}

impl Selector<'_> {
    pub fn start_block_flags(&mut self) {
        self.flags.wanted = None;
    }

    pub fn end_block_flags(&mut self) {
        self.flags.wanted_by_block[self.block.index()] = self.flags.wanted;
    }

    #[inline]
    pub fn note_flags_written(&mut self) {
        self.flags.effect.writes = true;
        self.flags.effect.last = None;
    }

    /// Pushes a test's instructions by `push`, for a user that reads `cond`.
    pub fn run_test(&mut self, test: Test, cond: Cond, push: impl FnOnce(&mut Self)) {
        // A test that needs another's carry has that one's instructions as its own.
        let is_outermost = self.flags.current.is_none();
        if is_outermost {
            let id = TestId(self.flags.is_needless.len() as u32);
            self.flags.is_needless.push(false);
            self.flags.current = Some(id);
            if !self.flags.effect.writes {
                self.flags.effect.first =
                    Some(Wanted { test, id, needs_all: !matches!(cond, Cond::E | Cond::Ne | Cond::S | Cond::Ns) });
            }
        }
        push(self);
        self.keep_last_flags();
        self.flags.effect.last = Some(test);
        if is_outermost {
            self.flags.current = None;
        }
    }

    /// The last test has an effect, so it neither stands in for another nor gives way to one.
    pub fn keep_test_apart(&mut self) {
        self.flags.effect.first = None;
        self.flags.effect.last = None;
    }

    fn keep_last_flags(&mut self) {
        let writes = |kind: &Kind| matches!(kind, Kind::Plain(inst) if inst.op.form().has(Traits::FLAGS));
        if let Some(writer) = self.pending.iter_mut().rfind(|selected| writes(&selected.inst.kind)) {
            writer.inst.keeps_flags = true;
        }
    }

    /// Lets the successors that start with the test of this block's branch do without it.
    pub fn share_flags_with_successors(&mut self) {
        // A sum may become `inc` or `dec` if its own block does not read the carry, and those leave it as it was.
        if matches!(self.flags.effect.last, Some(Test::Instruction(x86::Op::Add, ..))) {
            return;
        }
        for edge in &self.low[self.block].succs {
            let wanted = self.flags.wanted_by_block[edge.to.index()].filter(|_| self.low[edge.to].preds.len() == 1);
            if let Some(wanted) = wanted.filter(|wanted| Some(wanted.test) == self.flags.effect.last) {
                self.flags.is_needless[wanted.id.0 as usize] = true;
                self.flags.inherited[edge.to.index()] = true;
                self.flags.effect.first.iter_mut().for_each(|own| own.needs_all |= wanted.needs_all);
            }
        }
    }

    /// The subtrahend, if the wanted test is the difference of which `value` is the result.
    pub fn wanted_subtraction(&self, value: Value) -> Option<Operand> {
        let node = &self.low[value];
        let size = node.ty.size();
        let (left, right) = match self.flags.wanted?.test {
            Test::Difference(own, left, right) if own == size => (left, right),
            Test::Instruction(x86::Op::Sub, own, [left, right, _]) if own == size => (left, self.operand(right, size)),
            _ => return None,
        };
        let is_same = match (node.op, right) {
            (Op::Sub, Operand::Value(right)) => node.args[1] == right,
            (Op::Add, Operand::Immediate(right)) => self.immediate(node.args[1], size) == Some(-right),
            _ => false,
        };
        (is_same && node.args[0] == left).then_some(right)
    }

    /// Would `op`, which computes `value`, leave the flags that are wanted?
    pub fn serves_wanted_test(&self, value: Value, op: x86::Op) -> bool {
        let node = &self.low[value];
        let size = node.ty.size();
        let Some(wanted) = self.flags.wanted else { return false };
        match wanted.test {
            Test::Difference(own, tested, Operand::Immediate(0)) if tested == value && own == size => {
                op.form().has(if wanted.needs_all { Traits::LOGIC } else { Traits::RESULT })
            }
            Test::Instruction(x86::Op::Neg, own, [operand, ..]) => {
                op == x86::Op::Neg && own == size && operand == node.args[1]
            }
            Test::Instruction(own_op, own, [left, right, carry])
                if own_op == op && own == size && carry == node.args[2] =>
            {
                [left, right] == node.args[..2] || op.form().has(Traits::COMMUTES) && [right, left] == node.args[..2]
            }
            _ => false,
        }
    }

    /// Says that the instruction that was pushed last leaves the flags that are wanted.
    pub fn serve_wanted_test(&mut self) {
        self.keep_last_flags();
        self.flags.effect.serves = true;
    }

    /// Settles what is wanted before the node whose instructions are pending.
    #[inline]
    pub fn reuse_flags(&mut self) {
        let flags = &mut self.flags;
        if !flags.effect.writes {
            return;
        }
        let Effect { mut first, last, serves, .. } = std::mem::take(&mut flags.effect);
        if let Some(wanted) = flags.wanted.filter(|wanted| serves || Some(wanted.test) == last) {
            flags.is_needless[wanted.id.0 as usize] = true;
            first.iter_mut().for_each(|own| own.needs_all |= wanted.needs_all);
        }
        flags.wanted = first;
    }
}
