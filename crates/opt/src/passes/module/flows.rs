//! Follows constants and ranges through arguments and results, to a fixed point.
//!
//! Each parameter whose calls are all in sight, and each result, has a cell. A cell starts with no value, and takes in
//! those of the arguments or the returned values that flow into it. A flow is looked at again whenever a cell that it has
//! read changes, so in the end each cell holds all that can reach it.

use std::collections::VecDeque;

use phinery_analysis::{Facts, Program};
use phinery_ir::{
    Attr, AttrList, AttrMask, AttrPlace, AttrRange, Attrs, Block, EntityRef, GlobalId, Module, Opcode, Payload, Row,
    Type, Value,
};
use smallvec::SmallVec;

use super::known::{Inflow, Known, evaluate, width_of};
use crate::owners::control::has_guard;
use crate::tools::Usage;

/// A range that grows around a cycle of calls would otherwise grow by one step at a time.
const MAX_REVISIONS: u8 = 8;

const KEPT_AS_WRITTEN: AttrMask = AttrMask::of(&[Attr::OptNone, Attr::Naked, Attr::PresplitCoroutine]);

struct Cell {
    known: Known,
    /// How often a second look at a flow has changed it.
    revisions: u8,
    is_stated_non_null: bool,
    /// The flows that have read it since it last changed.
    readers: SmallVec<[u32; 2]>,
}

#[derive(Clone, Copy)]
struct Flow {
    function: GlobalId,
    value: Value,
    /// That of the call or of the `ret`.
    block: Block,
    cell: u32,
    is_waiting: bool,
}

pub(super) struct Flows {
    /// By function: the cell of its result, which those of its parameters follow. The first cell is that of no function.
    first_cells: Vec<u32>,
    cells: Vec<Cell>,
}

impl Flows {
    /// `takes_constants` says whether a function's signature can be rewritten, which needs all its calls in sight.
    pub fn solve(module: &Module, usage: &Usage, takes_constants: impl Fn(GlobalId) -> bool) -> Self {
        let mut solution = Self { first_cells: vec![0; module.global_bound()], cells: Vec::new() };
        solution.add_cell(false, &Attrs::default());
        let mut flows = Vec::new();
        for (id, body) in module.bodies().filter(|&(id, _)| usage.is_called(id) && module.has_exact_definition(id)) {
            let attrs = Program::new(module).function_attrs(id);
            if module.cx.attributes.function(attrs).has_any(KEPT_AS_WRITTEN) {
                continue;
            }
            let has_result =
                module.cx.signature(module.global(id).value_type).result.is_scalar() && !has_guard(module, body);
            let cell = solution.add_cell(has_result, module.cx.attributes.ret(attrs));
            solution.first_cells[id.index()] = cell;
            for &block in body.blocks().iter().filter(|_| has_result) {
                let end = &body[body.terminator(block)];
                if end.op == Opcode::Ret {
                    flows.push(Flow { function: id, value: end.first(), block, cell, is_waiting: true });
                }
            }
            let is_open = takes_constants(id);
            for (position, param) in body.args().enumerate() {
                let stated = module.cx.attributes.param(attrs, position);
                let is_followed = is_open && !stated.has(Attr::ByVal) && body.ty(param).is_scalar();
                let cell = solution.add_cell(is_followed, stated);
                for &(function, call) in usage.calls(id).iter().filter(|_| is_followed) {
                    let caller = module.body(function).expect("a caller has a body");
                    let value = caller.operands(call.inst)[position + 1];
                    flows.push(Flow { function, value, block: caller.block_of(call.inst), cell, is_waiting: true });
                }
            }
        }
        solution.settle(module, flows);
        solution
    }

    fn add_cell(&mut self, is_followed: bool, stated: &Attrs) -> u32 {
        let is_stated_non_null = stated.has(Attr::NonNull) || stated.has(Attr::Dereferenceable);
        let known = if is_followed { Known::Unseen } else { Known::Anything };
        self.cells.push(Cell { known, revisions: 0, is_stated_non_null, readers: SmallVec::new() });
        self.cells.len() as u32 - 1
    }

    fn cell_of(&self, function: GlobalId, inflow: Inflow) -> usize {
        match inflow {
            Inflow::Result(callee) => self.first_cells[callee.index()] as usize,
            Inflow::Parameter(position) => match self.first_cells[function.index()] {
                0 => 0,
                first => first as usize + 1 + position,
            },
        }
    }

    fn settle(&mut self, module: &Module, mut flows: Vec<Flow>) {
        let mut waiting: VecDeque<u32> = (0..flows.len() as u32).collect();
        let mut looks = 0;
        while let Some(index) = waiting.pop_front() {
            looks += 1;
            flows[index as usize].is_waiting = false;
            let Flow { function, value, block, cell, .. } = flows[index as usize];
            let old = self.cells[cell as usize].known;
            if old == Known::Anything {
                continue;
            }
            let body = module.body(function).expect("a flow starts in a body");
            let arriving =
                evaluate(module, Program::new(module).function_attrs(function), body, value, block, |inflow| {
                    let read = self.cell_of(function, inflow);
                    let read = &mut self.cells[read];
                    if read.known != Known::Anything {
                        read.readers.push(index);
                    }
                    read.known
                });
            let new = match old.meet(module, arriving) {
                // Whoever reads the cell falls back on the attributes, and no further flow need be looked at.
                Known::Within(_) if self.cells[cell as usize].is_stated_non_null => Known::Anything,
                new => new,
            };
            if new == old {
                continue;
            }
            let cell = &mut self.cells[cell as usize];
            cell.revisions += u8::from(looks > flows.len());
            cell.known = if cell.revisions > MAX_REVISIONS { Known::Anything } else { new };
            for reader in cell.readers.drain(..) {
                if !std::mem::replace(&mut flows[reader as usize].is_waiting, true) {
                    waiting.push_back(reader);
                }
            }
        }
    }

    pub fn constant(&self, function: GlobalId, inflow: Inflow) -> Option<Row> {
        if let Known::Constant(row) = self.cells[self.cell_of(function, inflow)].known { Some(row) } else { None }
    }

    /// A function's attributes, with the ranges that were found. A value outside its range would be poison, and so was.
    pub fn attributes(&self, module: &Module, function: GlobalId) -> AttrList {
        let mut attrs = Program::new(module).function_attrs(function);
        if self.first_cells[function.index()] == 0 {
            return attrs;
        }
        let signature = module.cx.signature(module.global(function).value_type);
        let params = signature.params.iter().enumerate();
        let params = params.map(|(position, &ty)| (AttrPlace::Param(position), Inflow::Parameter(position), ty));
        for (place, inflow, ty) in params.chain([(AttrPlace::Return, Inflow::Result(function), signature.result)]) {
            if let Some(facts) = self.cells[self.cell_of(function, inflow)].known.facts(module) {
                attrs = with_facts(module, attrs, place, ty, facts);
            }
        }
        attrs
    }
}

fn with_facts(module: &Module, list: AttrList, place: AttrPlace, ty: Type, facts: Facts) -> AttrList {
    let store = &module.cx.attributes;
    let Some(width) = width_of(module, ty) else { return list };
    let stated = Facts::of_attrs(store.get(store.set_at(list, place)), width, false);
    if ty.is_pointer() {
        let is_news = stated.may_be(0) && !facts.may_be(0);
        return if is_news { store.edit(list, place, |attrs| attrs.add(Attr::NonNull)) } else { list };
    }
    let range = facts.and_also(&stated).range;
    if range.span() >= stated.range.span() {
        return list;
    }
    let end = range.last().wrapping_add(1) & range.mask();
    let payload = Payload::Range(Box::new(AttrRange { bits: width, start: range.first().into(), end: end.into() }));
    store.edit(list, place, |attrs| attrs.set(Attr::Range, payload))
}
