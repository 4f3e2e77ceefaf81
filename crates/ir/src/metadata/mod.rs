//! Metadata: tuples, strings, constants and debug info.
//!
//! Metadata never changes once it is made, so any thread may read it without a lock. Uniqued nodes are interned, and
//! equal ones have equal ids. A node that must be named before its operands exist, because it is part of a cycle, is
//! [reserved](MetadataStore::reserve) first and defined later. Numbers in debug info are operands like any other, so one
//! walk over operands serves every kind of node.

mod attachments;
mod debug;
pub mod dwarf;
mod schema;
mod uniqued;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use cranelift_entity::packed_option::PackedOption;
use num_bigint::BigInt;

pub use attachments::{Attachments, MdKind};
pub use debug::{ExprOp, Fragment, Location, expression_ops};
pub use schema::{
    Field, FieldInfo, FieldType, NodeKind, Presence, SP_FLAG_DEFINITION, SP_FLAG_LOCAL, SP_FLAG_OPTIMIZED,
    SP_FLAG_VIRTUALITY, Target,
};

use uniqued::UniquedNodes;

use crate::{Const, Interner};

/// A piece of metadata. The top bits say which table holds it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Md(u32);
cranelift_entity::entity_impl!(Md, "md");

/// An operand of a node, which may be `null`.
pub type MdOperand = PackedOption<Md>;

const INDEX_BITS: u32 = 28;
/// How many tables share the nodes, and how many the locations.
const NEIGHBOURHOODS: usize = 512;

/// The tables of nodes and locations come first: `is_node` and `NodeMap` rely on that.
mod table {
    pub const UNIQUED_NODE: u32 = 0;
    pub const RESERVED_NODE: u32 = 1;
    pub const UNIQUED_LOCATION: u32 = 2;
    pub const DISTINCT_LOCATION: u32 = 3;
    pub const EXPRESSION: u32 = 4;
    pub const STRING: u32 = 5;
    pub const CONSTANT: u32 = 6;
    pub const SMALL_INT: u32 = 7;
    pub const BIG_INT: u32 = 8;
    pub const PLACEHOLDER: u32 = 9;
}

impl Md {
    /// How many entries each table can hold.
    pub const TABLE_SIZE: usize = 1 << INDEX_BITS;

    #[inline]
    fn at(table: u32, index: u32) -> Self {
        assert!(index >> INDEX_BITS == 0, "too much metadata");
        Self(table << INDEX_BITS | index)
    }

    #[inline]
    fn split(self) -> (u32, u32) {
        (self.0 >> INDEX_BITS, self.0 & ((1 << INDEX_BITS) - 1))
    }

    /// The same for nodes that were made at about the same time, and so are mostly of one function.
    #[inline]
    fn neighbourhood(self) -> u32 {
        self.0 >> 7
    }

    /// A stand-in that a reader uses for a node it has not made yet. It must never reach the store.
    pub fn placeholder(index: u32) -> Self {
        Self::at(table::PLACEHOLDER, index)
    }

    pub fn as_placeholder(self) -> Option<u32> {
        let (table, index) = self.split();
        (table == table::PLACEHOLDER).then_some(index)
    }

    /// Whether this is a node or a location: what the text numbers, and what can refer to other metadata.
    #[inline]
    pub fn is_node(self) -> bool {
        self.split().0 <= table::DISTINCT_LOCATION
    }

    /// Whether this node had its id before its operands. Every cycle passes through such a node.
    #[inline]
    pub fn was_reserved(self) -> bool {
        self.split().0 == table::RESERVED_NODE
    }

    #[inline]
    pub fn is_location(self) -> bool {
        matches!(self.split().0, table::UNIQUED_LOCATION | table::DISTINCT_LOCATION)
    }

    #[inline]
    pub fn is_expression(self) -> bool {
        self.split().0 == table::EXPRESSION
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self.split().0 == table::CONSTANT
    }
}

/// A tuple or a debug-info node other than a location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    /// A distinct node has an identity of its own, whatever its operands.
    pub distinct: bool,
    /// A tuple's elements, or one operand for each of the kind's [fields](NodeKind::fields).
    pub operands: Box<[MdOperand]>,
}

impl Node {
    /// A uniqued node whose fields all have their defaults.
    pub fn new(kind: NodeKind) -> Self {
        Self { kind, distinct: false, operands: vec![None.into(); kind.fields().len()].into() }
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<Md> {
        self.operands.get(self.kind.position(field)?)?.expand()
    }

    /// Sets a field that this kind of node has.
    pub fn set(&mut self, field: Field, value: Option<Md>) {
        let at = self.kind.position(field).expect("the node has this field");
        self.operands[at] = value.into();
    }
}

/// What an [`Md`] stands for.
#[derive(Clone, Copy, Debug)]
pub enum MdData<'a> {
    Node(&'a Node),
    Location(&'a Location),
    Expression(&'a [u64]),
    String(&'a [u8]),
    Const(Const),
    /// A number in a field of a debug-info node.
    Int(u32),
    BigInt(&'a BigInt),
}

/// All the metadata of a module.
#[derive(Default)]
pub struct MetadataStore {
    uniqued_nodes: UniquedNodes,
    reserved_nodes: boxcar::Vec<OnceLock<Node>>,
    uniqued_locations: Interner<Location, NEIGHBOURHOODS>,
    distinct_locations: boxcar::Vec<Location>,
    expressions: Interner<Box<[u64]>>,
    strings: Interner<Box<[u8]>>,
    big_ints: Interner<BigInt>,
    attachments: Interner<Box<[(MdKind, Md)]>>,
    custom_kinds: attachments::CustomKinds,
    has_alias_scopes: AtomicBool,
    has_type_tags: AtomicBool,
}

impl MetadataStore {
    /// The tables of debug info are too large to be worth moving.
    pub(crate) fn settle(&mut self) {
        self.attachments.settle();
    }

    #[inline]
    pub fn get(&self, md: Md) -> MdData<'_> {
        let (table, index) = md.split();
        match table {
            table::UNIQUED_NODE => MdData::Node(self.uniqued_nodes.get(index)),
            table::RESERVED_NODE => {
                MdData::Node(self.reserved_nodes[index as usize].get().expect("a reserved node is defined before use"))
            }
            table::UNIQUED_LOCATION => MdData::Location(&self.uniqued_locations[index]),
            table::DISTINCT_LOCATION => MdData::Location(&self.distinct_locations[index as usize]),
            table::EXPRESSION => MdData::Expression(&self.expressions[index]),
            table::STRING => MdData::String(&self.strings[index]),
            table::CONSTANT => MdData::Const(Const::from_u32(index)),
            table::SMALL_INT => MdData::Int(index),
            table::BIG_INT => MdData::BigInt(&self.big_ints[index]),
            _ => unreachable!("placeholders stay in the reader"),
        }
    }

    /// Interns a uniqued node, or gives a distinct one its identity.
    pub fn add(&self, node: Node) -> Md {
        debug_assert_ne!(node.kind, NodeKind::Location);
        if node.distinct {
            Md::at(table::RESERVED_NODE, self.reserved_nodes.push(node.into()) as u32)
        } else {
            Md::at(table::UNIQUED_NODE, self.uniqued_nodes.intern(node))
        }
    }

    /// Names a node that [`define`](Self::define) will supply, so that its operands can refer back to it.
    pub fn reserve(&self) -> Md {
        Md::at(table::RESERVED_NODE, self.reserved_nodes.push(OnceLock::new()) as u32)
    }

    pub fn define(&self, reserved: Md, node: Node) {
        let (table, index) = reserved.split();
        assert!(table == table::RESERVED_NODE && self.reserved_nodes[index as usize].set(node).is_ok());
    }

    pub fn tuple(&self, operands: impl IntoIterator<Item = impl Into<MdOperand>>) -> Md {
        let operands = operands.into_iter().map(Into::into).collect();
        self.add(Node { kind: NodeKind::Tuple, distinct: false, operands })
    }

    /// A distinct tuple of itself and then `rest`, as loop ids and alias scopes are.
    pub fn self_referential(&self, rest: impl IntoIterator<Item = impl Into<MdOperand>>) -> Md {
        let md = self.reserve();
        let operands = std::iter::once(md.into()).chain(rest.into_iter().map(Into::into)).collect();
        self.define(md, Node { kind: NodeKind::Tuple, distinct: true, operands });
        md
    }

    pub fn string(&self, text: &[u8]) -> Md {
        Md::at(table::STRING, self.strings.intern_ref(text))
    }

    pub fn constant(&self, value: Const) -> Md {
        Md::at(table::CONSTANT, value.as_u32())
    }

    /// A number for a field of a debug-info node.
    #[inline]
    pub fn int(&self, value: impl Into<i128>) -> Md {
        /// A number below this is its own index.
        const SMALL_LIMIT: i128 = Md::TABLE_SIZE as i128;
        match value.into() {
            small @ 0..SMALL_LIMIT => Md::at(table::SMALL_INT, small as u32),
            big => Md::at(table::BIG_INT, self.big_ints.intern(big.into())),
        }
    }

    pub fn big_int(&self, value: BigInt) -> Md {
        i128::try_from(&value).map_or_else(|_| Md::at(table::BIG_INT, self.big_ints.intern(value)), |n| self.int(n))
    }

    #[inline]
    pub fn as_node(&self, md: Md) -> Option<&Node> {
        if let MdData::Node(node) = self.get(md) { Some(node) } else { None }
    }

    #[inline]
    pub fn as_tuple(&self, md: Md) -> Option<&[MdOperand]> {
        self.as_node(md).filter(|node| node.kind == NodeKind::Tuple).map(|node| &*node.operands)
    }

    pub fn as_string(&self, md: Md) -> Option<&[u8]> {
        if let MdData::String(text) = self.get(md) { Some(text) } else { None }
    }

    #[inline]
    pub fn as_const(&self, md: Md) -> Option<Const> {
        md.is_constant().then(|| Const::from_u32(md.split().1))
    }

    pub fn as_int(&self, md: Md) -> Option<i128> {
        match self.get(md) {
            MdData::Int(value) => Some(value.into()),
            MdData::BigInt(value) => value.try_into().ok(),
            _ => None,
        }
    }

    /// Operand `index` of a tuple.
    #[inline]
    pub fn operand(&self, tuple: Md, index: usize) -> Option<Md> {
        self.as_tuple(tuple)?.get(index)?.expand()
    }

    pub fn node_kind(&self, md: Md) -> Option<NodeKind> {
        match self.get(md) {
            MdData::Node(node) => Some(node.kind),
            MdData::Location(_) => Some(NodeKind::Location),
            _ => None,
        }
    }

    /// Could anything in the module be debug info? If not, nobody need look.
    pub fn has_debug_nodes(&self) -> bool {
        let mut nodes = self.uniqued_nodes.iter().chain(self.reserved_nodes.iter().filter_map(|(_, node)| node.get()));
        !self.uniqued_locations.is_empty() || nodes.any(|node| node.kind != NodeKind::Tuple)
    }

    pub fn is_distinct(&self, md: Md) -> bool {
        md.split().0 == table::DISTINCT_LOCATION || self.as_node(md).is_some_and(|node| node.distinct)
    }

    /// A field of a debug-info node.
    pub fn field(&self, node: Md, field: Field) -> Option<Md> {
        self.as_node(node)?.get(field)
    }

    /// A numeric field of a debug-info node, or its default. `None` if there is no such field, or it is not a `u64`.
    pub fn int_field(&self, node: &Node, field: Field) -> Option<u64> {
        let at = node.kind.position(field)?;
        match node.operands[at].expand() {
            Some(value) => self.as_int(value)?.try_into().ok(),
            None => Some(node.kind.fields()[at].default),
        }
    }
}

/// A table with an entry for each node and location, kept in arrays.
#[derive(Clone, Default)]
pub struct NodeMap<T> {
    tables: [Vec<T>; table::DISTINCT_LOCATION as usize + 1],
}

impl<T: Copy + Default> NodeMap<T> {
    #[inline]
    pub fn get(&self, node: Md) -> T {
        let (table, index) = node.split();
        self.tables[table as usize].get(index as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn entry(&mut self, node: Md) -> &mut T {
        let (table, index) = node.split();
        let entries = &mut self.tables[table as usize];
        let index = index as usize;
        if index >= entries.len() {
            entries.resize((index + 1).max(2 * entries.len()), T::default());
        }
        &mut entries[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_uniqued_nodes_are_shared() {
        let store = MetadataStore::default();
        let name = store.string(b"int");
        assert_eq!(store.tuple([name]), store.tuple([name]));
        let distinct =
            || store.add(Node { kind: NodeKind::Tuple, distinct: true, operands: [name.into()].into_iter().collect() });
        assert_ne!(distinct(), distinct());
        let inner = store.tuple([name]);
        let users = [store.tuple([inner]), store.tuple([inner, name]), store.tuple([name, inner])];
        assert_eq!(users, [store.tuple([inner]), store.tuple([inner, name]), store.tuple([name, inner])]);
        assert!(users[0] != users[1] && users[1] != users[2]);
        let scope = store.self_referential([name]);
        assert_eq!((store.operand(scope, 0), store.operand(scope, 1)), (Some(scope), Some(name)));
    }

    #[test]
    fn numbers_keep_their_value() {
        let store = MetadataStore::default();
        for value in [0, (1 << 28) - 1, 1 << 28, -1, i128::from(u64::MAX)] {
            assert_eq!(store.as_int(store.int(value)), Some(value));
            assert_eq!(store.big_int(value.into()), store.int(value));
        }
    }
}
