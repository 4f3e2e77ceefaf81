//! Expressions, hash-consed, each with what is known of its value.

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashTable;
use phinery_analysis::graph::Forest;
use phinery_analysis::{Facts, Loop};
use phinery_ir::{Block, Flags, IntPredicate, Intrinsic, Opcode, Value, hash_of, low_bits, sign_extend};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expr(u32);
entity_impl!(Expr, "e");

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Extreme {
    UMin,
    UMax,
    SMin,
    SMax,
}

impl Extreme {
    pub fn intrinsic(self) -> Intrinsic {
        [Intrinsic::UMin, Intrinsic::UMax, Intrinsic::SMin, Intrinsic::SMax][self as usize]
    }

    /// What holds of the chosen operand against the other.
    pub fn predicate(self) -> IntPredicate {
        [IntPredicate::Ule, IntPredicate::Uge, IntPredicate::Sle, IntPredicate::Sge][self as usize]
    }
}

/// The flag of an address to which a negative constant is added: it is poison if it passes zero.
pub(crate) const DESCENDS: Flags = Flags::INBOUNDS;

/// A value that is `start` in a loop's first iteration, and `step` more in each that follows.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub start: Expr,
    pub step: Expr,
    pub flags: Flags,
}

/// Each is a factor and what it multiplies.
pub type Terms = SmallVec<[(u128, Expr); 2]>;

/// Arithmetic is modulo two to the width.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Node {
    Constant(u128),
    /// A value, or a pointer's address, with the block that defines it.
    Unknown(Value, Option<Block>),
    /// `trunc`, `zext` or `sext`.
    Cast(Opcode, Expr),
    /// A constant plus multiples of terms that are no sums.
    Sum(u128, Terms),
    Product(Expr, Expr),
    /// `and`, `xor`, `shl` or `lshr`. A shift by the width or more gives zero.
    Bitwise(Opcode, Expr, Expr),
    /// Unsigned. Dividing by zero is dividing by one, so that no expression traps.
    Quotient(Expr, Expr),
    Remainder(Expr, Expr),
    Extreme(Extreme, Expr, Expr),
    /// `umin`, but if the first is zero the second may be poison.
    SequentialMin(Expr, Expr),
    /// `ctpop`, `ctlz` or `cttz`.
    BitCount(Intrinsic, Expr),
    Compare(IntPredicate, Expr, Expr),
    Select(Expr, Expr, Expr),
    /// `start` in the loop's first iteration, and `step` more after each.
    Recurrence {
        id: Loop,
        start: Expr,
        step: Expr,
    },
    /// `plain`, but poison if `op` overflows. For a recurrence `op` is `Phi`, the operands are its start and its step,
    /// and it is poison from its first overflow on.
    Flagged {
        op: Opcode,
        flags: Flags,
        left: Expr,
        right: Expr,
        plain: Expr,
    },
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Expr; 3]> {
        match *self {
            Self::Constant(_) | Self::Unknown(..) => smallvec![],
            Self::Cast(_, a) | Self::BitCount(_, a) | Self::Flagged { plain: a, .. } => smallvec![a],
            Self::Sum(_, ref terms) => terms.iter().map(|term| term.1).collect(),
            Self::Product(a, b)
            | Self::Bitwise(_, a, b)
            | Self::Quotient(a, b)
            | Self::Remainder(a, b)
            | Self::Extreme(_, a, b)
            | Self::SequentialMin(a, b)
            | Self::Compare(_, a, b)
            | Self::Recurrence { start: a, step: b, .. } => smallvec![a, b],
            Self::Select(a, b, c) => smallvec![a, b, c],
        }
    }
}

/// Some unknown values and loops, as a set that may hold others too: each stands for one bit, by its hash.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Subjects(u128);

impl Subjects {
    pub const ALL: Self = Self(u128::MAX);

    /// The modulus is a prime, so that every bit of the hash counts.
    fn one(identity: u64) -> Self {
        Self(1 << (hash_of(&identity) % 127))
    }

    pub fn of_loop(id: Loop) -> Self {
        Self::one(hash_of(&id))
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

struct Entry {
    node: Node,
    width: u32,
    /// Its size as a tree.
    size: u32,
    /// Orders operands by structure, so that the order does not depend on which was asked for first.
    rank: u64,
    subjects: Subjects,
    facts: Option<Facts>,
}

pub struct Exprs<'a> {
    pub(crate) forest: &'a Forest<Block>,
    entries: PrimaryMap<Expr, Entry>,
    /// Each expression, with the hash of its node and its width.
    ids: HashTable<(u64, Expr)>,
}

/// Room for so many expressions serves most functions, and growing moves every entry.
const USUAL_COUNT: usize = 112;

impl<'a> Exprs<'a> {
    pub const MAX_WIDTH: u32 = 128;

    pub fn new(forest: &'a Forest<Block>) -> Self {
        Self { forest, entries: PrimaryMap::with_capacity(USUAL_COUNT), ids: HashTable::with_capacity(USUAL_COUNT) }
    }

    pub fn node(&self, expr: Expr) -> &Node {
        &self.entries[expr].node
    }

    pub fn width(&self, expr: Expr) -> u32 {
        self.entries[expr].width
    }

    pub fn size(&self, expr: Expr) -> u32 {
        self.entries[expr].size
    }

    /// Its place among the operands of an operation that commutes. Constants come last.
    pub(crate) fn rank(&self, expr: Expr) -> (bool, u64) {
        (self.as_constant(expr).is_some(), self.entries[expr].rank)
    }

    /// What it speaks of.
    pub(crate) fn subjects(&self, expr: Expr) -> Subjects {
        self.entries[expr].subjects
    }

    /// Its known bits and range, if it has at most 64 bits.
    pub fn facts(&self, expr: Expr) -> Option<Facts> {
        self.entries[expr].facts
    }

    /// The least and the most that it can be, as an unsigned number.
    pub fn unsigned_bounds(&self, expr: Expr) -> (u128, u128) {
        match (self.node(expr), self.facts(expr)) {
            (&Node::Constant(bits), _) => (bits, bits),
            (_, Some(facts)) => (facts.range.umin().into(), facts.range.umax().into()),
            (&Node::Cast(Opcode::ZExt, inner), _) => self.unsigned_bounds(inner),
            _ => (0, low_bits(self.width(expr))),
        }
    }

    pub fn as_constant(&self, expr: Expr) -> Option<u128> {
        if let Node::Constant(bits) = *self.node(expr) { Some(bits) } else { None }
    }

    pub fn as_signed(&self, expr: Expr) -> Option<i128> {
        Some(sign_extend(self.as_constant(expr)?, self.width(expr)))
    }

    pub fn is_true(&self, expr: Expr) -> bool {
        self.as_constant(expr) == Some(1)
    }

    /// The same number without the flags on top.
    pub fn plain(&self, expr: Expr) -> Expr {
        if let Node::Flagged { plain, .. } = *self.node(expr) { plain } else { expr }
    }

    /// The parts of a recurrence of this loop.
    pub fn as_recurrence(&self, expr: Expr, of: Loop) -> Option<Recurrence> {
        let flags =
            if let Node::Flagged { op: Opcode::Phi, flags, .. } = *self.node(expr) { flags } else { Flags::NONE };
        match *self.node(self.plain(expr)) {
            Node::Recurrence { id, start, step } if id == of => Some(Recurrence { start, step, flags }),
            _ => None,
        }
    }

    /// Is it the same throughout one run of the loop?
    pub fn is_invariant(&self, expr: Expr, of: Loop) -> bool {
        match *self.node(expr) {
            Node::Unknown(_, home) => home.is_none_or(|home| !self.forest.contains(of, home)),
            // Only the recurrence of a loop further out stands still.
            Node::Recurrence { id, .. } => id != of && self.forest.encloses(id, of),
            ref node => node.operands().iter().all(|&operand| self.is_invariant(operand, of)),
        }
    }

    pub fn constant(&mut self, width: u32, bits: u128) -> Expr {
        self.intern(Node::Constant(bits & low_bits(width)), width)
    }

    pub fn truth(&mut self, truth: bool) -> Expr {
        self.constant(1, truth.into())
    }

    /// The expression with this node, or else the hash under which to add it.
    fn look_up(&self, node: &Node, width: u32) -> Result<Expr, u64> {
        let hash = hash_of(&(node, width));
        let is_same =
            |&(known, expr): &(u64, Expr)| known == hash && self.width(expr) == width && self.node(expr) == node;
        self.ids.find(hash, is_same).map(|&(_, expr)| expr).ok_or(hash)
    }

    fn add_entry(&mut self, hash: u64, entry: Entry) -> Expr {
        let expr = self.entries.push(entry);
        self.ids.insert_unique(hash, (hash, expr), |&(hash, _)| hash);
        expr
    }

    /// `identity` stands for the value in its rank. A constant's own id would not do: debug info can change it.
    pub(crate) fn unknown(
        &mut self,
        value: Value,
        home: Option<Block>,
        width: u32,
        facts: Option<Facts>,
        identity: u64,
    ) -> Expr {
        let node = Node::Unknown(value, home);
        self.look_up(&node, width).unwrap_or_else(|hash| {
            // Induction ties a value of a loop to all the others there.
            let around = home.and_then(|home| self.forest.innermost(home));
            let subjects = Subjects::one(identity).with(around.map_or(Subjects::default(), Subjects::of_loop));
            self.add_entry(hash, Entry { node, width, size: 1, rank: identity, subjects, facts })
        })
    }

    pub(crate) fn intern(&mut self, node: Node, width: u32) -> Expr {
        self.look_up(&node, width).unwrap_or_else(|hash| self.add_entry(hash, self.entry(node, width)))
    }

    fn entry(&self, node: Node, width: u32) -> Entry {
        let operands = node.operands();
        let size = operands.iter().fold(1u32, |size, &operand| size.saturating_add(self.size(operand)));
        let detail = match &node {
            Node::Constant(bits) => hash_of(bits),
            Node::Sum(constant, terms) => terms.iter().fold(hash_of(constant), |all, term| hash_of(&(all, term.0))),
            Node::Cast(op, _) | Node::Bitwise(op, ..) => *op as u64,
            Node::Extreme(kind, ..) => *kind as u64,
            Node::BitCount(kind, _) => *kind as u64,
            Node::Compare(predicate, ..) => *predicate as u64,
            Node::Recurrence { id, .. } => hash_of(id),
            _ => 0,
        };
        let seed = hash_of(&(std::mem::discriminant(&node), detail, width));
        let rank = operands.iter().fold(seed, |rank, &operand| hash_of(&(rank, self.entries[operand].rank)));
        let facts =
            (width <= Facts::MAX_WIDTH).then(|| self.derive_facts(&node, width).unwrap_or(Facts::unknown(width)));
        let own = if let Node::Recurrence { id, .. } = node { Subjects::of_loop(id) } else { Subjects::default() };
        let subjects = operands.iter().fold(own, |all, &operand| all.with(self.subjects(operand)));
        Entry { node, width, size, rank, subjects, facts }
    }
}
