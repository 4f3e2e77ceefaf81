//! A function's plain loads by address, and which of them could have their value at hand.

use std::ops::Range;

use phinery_analysis::graph::Tree;
use phinery_analysis::{Address, Base, Program, Transfer};
use phinery_ir::{Block, Body, EntityRef, Inst, Opcode};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::owners::memory::Allocation;

#[derive(Clone, Default)]
struct Group {
    accesses: u32,
    /// Where its loads are listed. While they are counted, it starts at zero.
    loads: Range<u32>,
}

struct Load {
    inst: Inst,
    group: u32,
    address: Address,
    /// An access to its address comes earlier, or can along an edge back to its block.
    may_be_known: bool,
}

pub(super) struct Accesses {
    by_address: FxHashMap<Address, u32>,
    groups: Vec<Group>,
    /// Group by group, and in reverse postorder within one.
    loads: Vec<Inst>,
    /// For each load, how many come before it.
    ranks: Vec<u32>,
}

impl Accesses {
    /// Also returns the loads that are worth a search, in reverse postorder.
    pub fn survey(program: Program<'_>, body: &Body, tree: &Tree<Block>, is_header: &[bool]) -> (Self, Vec<Inst>) {
        let cx = program.cx();
        let usual_count = body.value_bound() / 4;
        let mut by_address = FxHashMap::with_capacity_and_hasher(usual_count, Default::default());
        let mut groups = Vec::<Group>::with_capacity(usual_count);
        let mut loads = Vec::with_capacity(usual_count);
        let mut in_bulk = FxHashSet::default();
        for &block in tree.rpo() {
            for &inst in body.insts(block) {
                let row = &body[inst];
                if matches!(row.op, Opcode::Load | Opcode::Store) && row.is_plain_access() {
                    let address = Address::of(cx, body, row.address());
                    let group = *by_address.entry(address).or_insert_with(|| {
                        groups.push(Group::default());
                        groups.len() as u32 - 1
                    });
                    let counts = &mut groups[group as usize];
                    if row.op == Opcode::Load {
                        let may_be_known = counts.accesses > 0 || is_header[block.index()];
                        loads.push(Load { inst, group, address, may_be_known });
                        counts.loads.end += 1;
                    }
                    counts.accesses += 1;
                } else if let Some(transfer) = Transfer::of(body, inst) {
                    in_bulk.insert(Address::of(cx, body, transfer.dest).stem);
                } else if row.op.is_call() && Allocation::of(program, body, inst).is_some_and(|new| new.is_zeroed(body))
                {
                    in_bulk.insert(Base::Value(inst.value()));
                }
            }
        }
        let is_promising = |load: &&Load| {
            let stem = load.address.stem;
            // A phi may translate to another address, a slot may be undefined, and a transfer covers many addresses.
            load.may_be_known && groups[load.group as usize].accesses > 1
                || stem.as_value().is_some_and(|stem| matches!(body.op(stem), Opcode::Phi | Opcode::Alloca))
                || in_bulk.contains(&stem)
        };
        let promising = loads.iter().filter(is_promising).map(|load| load.inst).collect();
        let mut accesses = Self { by_address, groups, loads: Vec::new(), ranks: vec![0; body.value_bound()] };
        accesses.list(&loads);
        (accesses, promising)
    }

    fn list(&mut self, loads: &[Load]) {
        let mut start = 0;
        for group in &mut self.groups {
            start += std::mem::replace(&mut group.loads, start..start).end;
        }
        self.loads.resize(loads.len(), Inst::new(0));
        for (rank, load) in (0..).zip(loads) {
            let end = &mut self.groups[load.group as usize].loads.end;
            self.loads[*end as usize] = load.inst;
            self.ranks[load.inst.index()] = rank;
            *end += 1;
        }
    }

    /// Where the loads of `address` are listed.
    pub fn of(&self, address: &Address) -> Range<usize> {
        let loads = self.by_address.get(address).map_or(&(0..0), |&group| &self.groups[group as usize].loads);
        loads.start as usize..loads.end as usize
    }

    pub fn loads(&self, listed: Range<usize>) -> &[Inst] {
        &self.loads[listed]
    }

    pub fn comes_before(&self, load: Inst, other: Inst) -> bool {
        self.ranks[load.index()] < self.ranks[other.index()]
    }
}
