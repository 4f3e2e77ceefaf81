//! Joins narrow accesses of neighbouring bytes: loads that are put together, and stores of constants or of one number's parts.

use phinery_x86::{self as x86, Size};
use smallvec::SmallVec;

use crate::low::{Access, Block, Builder, Mobility, Node, Op, Place, Ty, Value};

/// How many stores in a row are looked at together.
const MAX_RUN: usize = 64;

struct Joiner<'a> {
    low: &'a mut Builder,
    block: Block,
    may_use_vectors: bool,
    /// New nodes, each with the one that it goes before.
    added: Vec<(Value, Value)>,
}

pub fn join_accesses(low: &mut Builder, blocks: &[Block], may_use_vectors: bool) {
    let mut joiner = Joiner { low, block: Block::ENTRY, may_use_vectors, added: Vec::new() };
    let (mut unions, mut run) = (Vec::new(), Vec::new());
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
            joiner.added.sort_unstable();
            let added = &joiner.added;
            let before = |user: Value| {
                added[added.partition_point(|pair| pair.0 < user)..].iter().take_while(move |pair| pair.0 == user)
            };
            nodes = nodes.into_iter().flat_map(|user| before(user).map(|pair| pair.1).chain([user])).collect();
            joiner.added.clear();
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
        for _ in 0..32 {
            let Some((value, shift, end)) = pending.pop() else { break };
            let node = &low[value];
            let end = end.min(shift + u64::from(node.ty.size().bytes()));
            match node.op {
                Op::Or => pending.extend([node.args[0], node.args[1]].map(|operand| (operand, shift, end))),
                Op::Shl => pending.push((
                    node.args[0],
                    shift + low.constant(node.args[1]).filter(|count| count % 8 == 0)? / 8,
                    end,
                )),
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
            let start = self.bytes_of(rest[0]).start;
            let mut attempt = |size: Size| {
                let count = 1 + rest
                    .iter()
                    .take(16)
                    .position(|&store| self.bytes_of(store).end - start == size.bytes().into())?;
                let has_no_gap = rest[..count].is_sorted_by(|&a, &b| self.bytes_of(a).end == self.bytes_of(b).start);
                (count > 1 && has_no_gap).then(|| self.join_adjacent(&rest[..count], size).map(|()| count))?
            };
            rest = &rest
                [[Size::Xmm, Size::Qword, Size::Dword, Size::Word].into_iter().find_map(&mut attempt).unwrap_or(1)..];
        }
        run.clear();
    }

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
                self.low.constant(self.low[store].args[2])?.to_le_bytes().get(..self.bytes_of(store).len())?,
            );
        }
        if size == Size::Xmm {
            return (self.may_use_vectors && bytes.iter().all(|&byte| byte == 0)).then(|| self.low.zero(Ty::V128));
        }
        Some(self.low.int(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))))
    }

    fn joined_number(&mut self, stores: &[Value], size: Size, last: Value) -> Option<Value> {
        let mut shared = None;
        let mut positions = SmallVec::<[u64; 16]>::new();
        for &store in stores {
            let stored = self.low[store].args[2];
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
