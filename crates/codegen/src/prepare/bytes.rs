//! Joins narrow accesses of neighbouring bytes: loads that are put together, and stores of constants or of one number's parts.

use phinery_x86::{self as x86, Size};
use smallvec::SmallVec;

use crate::low::{Access, Block, Builder, Mobility, Node, Op, Place, Ty, Value, of_bytes};

/// How many stores in a row are looked at together.
const MAX_RUN: usize = 64;
/// How many nodes of one tree of `or`s and shifts are looked at.
const MAX_UNION_NODES: usize = 32;

struct Joiner<'a> {
    low: &'a mut Builder,
    block: Block,
    may_use_vectors: bool,
    /// New nodes, each with the one that it goes before.
    added: Vec<(Value, Value)>,
}

pub fn join_accesses(low: &mut Builder, blocks: &[Block], may_use_vectors: bool) {
    let mut joiner = Joiner { low, block: Block::ENTRY, may_use_vectors, added: Vec::new() };
    let mut unions = Vec::new();
    let mut run = Vec::new();
    for &block in blocks {
        joiner.block = block;
        let mut nodes = std::mem::take(&mut joiner.low[block].nodes);
        let mut last_effect = Value::NONE;
        for &value in &nodes {
            let node = joiner.low[value];
            let is_effect = node.mobility() == Mobility::Pinned;
            if node.op == Op::Or {
                unions.push((value, last_effect));
            } else if is_effect || matches!(node.op, Op::Load(_)) {
                let is_store = matches!(node.op, Op::Store(_)) && !node.is_strict;
                let goes_on = |&first: &Value| {
                    is_store && run.len() < MAX_RUN && are_near(joiner.low[first].place(), node.place())
                };
                if run.first().is_some_and(|first| !goes_on(first)) {
                    joiner.join_stores(&mut run);
                }
                run.extend(is_store.then_some(value));
                last_effect = if is_effect { value } else { last_effect };
            }
        }
        // The whole comes before its parts.
        for (union, last_effect) in unions.drain(..).rev() {
            joiner.join_loads(union, last_effect);
        }
        if !joiner.added.is_empty() {
            nodes = joiner.with_added(nodes);
        }
        joiner.low[block].nodes = nodes;
    }
}

/// Do they differ only in their displacements?
fn are_near(first: Place, second: Place) -> bool {
    Place { displacement: second.displacement, ..first } == second
}

/// Whether the bytes at rising addresses are those of a number from its lowest up, or from its highest down.
fn is_reversed(positions: &[u64]) -> Option<bool> {
    let rising = 0..positions.len() as u64;
    if positions.iter().copied().eq(rising.clone()) {
        Some(false)
    } else {
        positions.iter().copied().eq(rising.rev()).then_some(true)
    }
}

impl Joiner<'_> {
    fn add_before(&mut self, user: Value, node: Node) -> Value {
        let origin = self.low.origins[user.index()];
        let value = self.low.add_node(node, Some(self.block), origin);
        self.added.push((user, value));
        value
    }

    /// A block's nodes, with the new ones in their places.
    fn with_added(&mut self, nodes: Vec<Value>) -> Vec<Value> {
        self.added.sort_unstable();
        let added = &self.added;
        let before = |user: Value| {
            let rest = &added[added.partition_point(|&(other, _)| other < user)..];
            rest.iter().take_while(move |&&(other, _)| other == user).map(|&(_, new)| new)
        };
        let nodes = nodes.into_iter().flat_map(|user| before(user).chain([user])).collect();
        self.added.clear();
        nodes
    }

    /// A node for the low bytes of a number in reverse order, with zeros above.
    fn reversed(&mut self, user: Value, number: Value, size: Size) -> Node {
        let ty = Ty::of_size(size);
        let swap = Node::new(Op::Machine(x86::Op::Bswap, ty.size()), ty, &[number]);
        if size == Size::Word {
            Node::new(Op::LShr, ty, &[self.add_before(user, swap), self.low.int(16)])
        } else {
            swap
        }
    }

    /// The loads come after the last effect, so they would give the same where their union stands.
    fn join_loads(&mut self, union: Value, last_effect: Value) -> Option<()> {
        let low = &*self.low;
        // The displacement of each byte, and its position in the number.
        let mut bytes: SmallVec<[(i32, u64); 16]> = SmallVec::new();
        let mut shared = None;
        // Each with its shift, and the bytes that the operations on the way have kept.
        let mut pending: SmallVec<[(Value, u64, u64); 8]> = smallvec::smallvec![(union, 0, 8)];
        for _ in 0..MAX_UNION_NODES {
            let Some((value, shift, end)) = pending.pop() else { break };
            let node = &low[value];
            let end = end.min(shift + u64::from(node.ty.size().bytes()));
            match node.op {
                Op::Or => pending.extend([node.args[0], node.args[1]].map(|operand| (operand, shift, end))),
                Op::Shl => {
                    let count = low.constant(node.args[1]).filter(|count| count % 8 == 0)?;
                    pending.push((node.args[0], shift + count / 8, end));
                }
                // Within a block, nodes are numbered in the order in which they run.
                Op::Load(Access { size, .. })
                    if !node.is_strict && value > last_effect && low.homes[value.index()] == Some(self.block) =>
                {
                    let place = node.place();
                    if !are_near(*shared.get_or_insert(place), place) || shift + u64::from(size.bytes()) > end {
                        return None;
                    }
                    bytes.extend(
                        (0..size.bytes()).map(|byte| (place.displacement + i32::from(byte), shift + u64::from(byte))),
                    );
                }
                _ => return None,
            }
        }
        bytes.sort_unstable();
        let is_whole =
            pending.is_empty() && matches!(bytes.len(), 2 | 4 | 8) && bytes.is_sorted_by(|a, b| a.0 + 1 == b.0);
        let is_reversed =
            is_reversed(&bytes.iter().map(|byte| byte.1).collect::<SmallVec<[_; 16]>>()).filter(|_| is_whole)?;
        let size = Size::holding(bytes.len() as u32);
        let mut node = Node::accessing(
            Op::Load(Access { size, is_aligned: false }),
            Ty::of_size(size),
            Place { displacement: bytes[0].0, ..shared? },
            &[],
        );
        if is_reversed {
            let load = self.add_before(union, node);
            node = self.reversed(union, load, size);
        }
        self.low[union] = Node { ty: if is_reversed { node.ty } else { self.low[union].ty }, ..node };
        Some(())
    }

    fn bytes_of(&self, store: Value) -> std::ops::Range<i32> {
        let Op::Store(access) = self.low[store].op else { unreachable!("a run has only stores") };
        let start = self.low[store].place().displacement;
        start..start + i32::from(access.size.bytes())
    }

    /// Nothing reads between the stores of a run, so those that do not overlap may go in any order.
    fn join_stores(&mut self, run: &mut Vec<Value>) {
        run.sort_unstable_by_key(|&store| self.bytes_of(store).start);
        let mut rest =
            if run.is_sorted_by(|&a, &b| self.bytes_of(a).end <= self.bytes_of(b).start) { &run[..] } else { &[] };
        while rest.len() > 1 {
            let mut sizes = [Size::Xmm, Size::Qword, Size::Dword, Size::Word].into_iter();
            let joined = sizes.find_map(|size| self.join_leading(rest, size));
            rest = &rest[joined.unwrap_or(1)..];
        }
        run.clear();
    }

    /// Joins the first of some sorted stores, if they fill `size` without a gap. Returns how many they were.
    fn join_leading(&mut self, stores: &[Value], size: Size) -> Option<usize> {
        let start = self.bytes_of(stores[0]).start;
        let ends_there = |&store: &Value| self.bytes_of(store).end - start == size.bytes().into();
        let count = 1 + stores.iter().take(Size::Xmm.bytes().into()).position(ends_there)?;
        let stores = &stores[..count];
        if count == 1 || !stores.is_sorted_by(|&a, &b| self.bytes_of(a).end == self.bytes_of(b).start) {
            return None;
        }
        self.join_adjacent(stores, size)?;
        Some(count)
    }

    /// The joined store stands where the last one did, since all that it needs is available there.
    fn join_adjacent(&mut self, stores: &[Value], size: Size) -> Option<()> {
        let last = *stores.iter().max()?;
        let joined = self.joined_constant(stores, size).or_else(|| self.joined_number(stores, size, last))?;
        let place = self.low[stores[0]].place();
        stores.iter().for_each(|&store| self.low[store] = Node::new(Op::Absent, Ty::Void, &[]));
        self.low[last] = Node::accessing(Op::Store(Access { size, is_aligned: false }), Ty::Void, place, &[joined]);
        Some(())
    }

    fn joined_constant(&mut self, stores: &[Value], size: Size) -> Option<Value> {
        let mut bytes = SmallVec::<[u8; 16]>::new();
        for &store in stores {
            bytes.extend_from_slice(
                self.low.constant(self.low[store].stored_value())?.to_le_bytes().get(..self.bytes_of(store).len())?,
            );
        }
        if size == Size::Xmm {
            return (self.may_use_vectors && bytes.iter().all(|&byte| byte == 0)).then(|| self.low.zero(Ty::V128));
        }
        Some(self.low.int(of_bytes(&bytes)))
    }

    fn joined_number(&mut self, stores: &[Value], size: Size, last: Value) -> Option<Value> {
        let mut shared = None;
        let mut positions = SmallVec::<[u64; 16]>::new();
        for &store in stores {
            let stored = self.low[store].stored_value();
            let node = &self.low[stored];
            let shift = self
                .low
                .constant(node.args[1])
                .filter(|count| matches!(node.op, Op::LShr | Op::AShr) && count % 8 == 0);
            let (number, first) = shift.map_or((stored, 0), |count| (node.args[0], count / 8));
            let end = first + self.bytes_of(store).len() as u64;
            if *shared.get_or_insert(number) != number || !node.ty.is_integer() || end > node.ty.size().bytes().into() {
                return None;
            }
            positions.extend(first..end);
        }
        // A narrower value may lose its high half on its way through a stack slot.
        let number = shared.filter(|&number| self.low[number].ty.size() >= size)?;
        if !is_reversed(&positions)? {
            return Some(number);
        }
        let reversed = self.reversed(last, number, size);
        Some(self.add_before(last, reversed))
    }
}
