//! Joins what the records claim with what the machine holds, instruction by instruction.

use std::ops::Range;

use phinery_ir::{self as ir, EntityRef};
use smallvec::SmallVec;

use super::calls::{CallSite, Calls};
use super::contents::{Cell, Contents, Machine};
use super::expression::{self, Operand};
use super::lines::Scopes;
use super::records::{Claims, Records};
use super::{Subject, Variable, Whereabouts};
use crate::low::{Op, Value};
use crate::machine::{Block, Kind};

const DIRECT_CALL_BYTES: u32 = 5;

/// The claims of a variable that can be met, each with the cell of each register of its operands.
type Binding = SmallVec<[(u32, SmallVec<[Option<(Value, Cell)>; 1]>); 1]>;

struct Walk<'a> {
    subject: Subject<'a>,
    records: &'a Records<'a>,
    machine: Machine<'a>,
    calls: Calls,
    sites: Vec<CallSite>,
    /// By variable, what holds now.
    claims: Vec<Claims>,
    /// The variables that have any.
    active: Vec<usize>,
    /// By variable.
    histories: Vec<Vec<(Range<u32>, Binding)>>,
}

pub fn locate(subject: Subject<'_>, scopes: &mut Scopes<'_>) -> (Vec<Variable>, Vec<CallSite>) {
    let low = &subject.function.low;
    let is_fixed = |address: ir::Value| low[low.sources[address.index()]].op == Op::Address;
    let records = Records::new(subject.body, subject.metadata(), scopes, is_fixed);
    let mut is_wanted = vec![false; low.nodes.len()];
    for &operand in records.claims.iter().flat_map(|claim| claim.record.operand.values()) {
        let stand_ins =
            expression::parts(subject, operand).into_iter().flat_map(|part| expression::stand_ins(low, part));
        stand_ins.for_each(|value| is_wanted[value.index()] = true);
    }
    let calls = Calls::new(subject, scopes.all[0].node);
    calls
        .arguments(subject)
        .flat_map(|value| expression::stand_ins(low, value))
        .for_each(|value| is_wanted[value.index()] = true);
    let count = records.variables.len();
    let machine = Machine { subject, is_wanted };
    let mut entering = machine.entering();
    let mut walk = Walk {
        subject,
        records: &records,
        machine,
        calls,
        sites: Vec::new(),
        claims: vec![Claims::new(); count],
        active: Vec::new(),
        histories: vec![Vec::new(); count],
    };
    for (block, offsets) in subject.layout {
        walk.block(&subject.function.blocks[*block as usize], offsets, std::mem::take(&mut entering[*block as usize]));
    }

    let encode = |binding: &Binding| {
        let pieces = binding.iter().map(|(claim, cells)| (&records.claims[*claim as usize], &cells[..]));
        expression::encode(subject, pieces)
    };
    let mut variables = Vec::with_capacity(count);
    for (index, (&(declaration, scope), history)) in records.variables.iter().zip(&walk.histories).enumerate() {
        let Some((first, last)) = scopes.all[scope].ranges.first().zip(scopes.all[scope].ranges.last()) else {
            continue;
        };
        let is_in_scope = |range: &Range<u32>| range.start < last.end && first.start < range.end;
        let fixed: Binding = records.fixed[index].iter().map(|&claim| (claim, smallvec::smallvec![None])).collect();
        let mut history = history.iter().filter(|(range, _)| is_in_scope(range)).peekable();
        let covers_scope = history.peek().filter(|(range, _)| range.start <= first.start && last.end <= range.end);
        let whereabouts = match encode(covers_scope.map_or(&fixed, |(_, binding)| binding)) {
            Some(expression) => Whereabouts::Fixed(expression),
            None => Whereabouts::Changing(
                history.filter_map(|(range, binding)| Some((range.clone(), encode(binding)?))).collect(),
            ),
        };
        variables.push(Variable { declaration, scope, whereabouts });
    }
    (variables, walk.sites)
}

impl Walk<'_> {
    fn apply(&mut self, claim: u32) {
        let variable = self.records.claims[claim as usize].variable;
        if self.claims[variable].is_empty() {
            self.active.push(variable);
        }
        self.records.apply(&mut self.claims[variable], claim);
    }

    /// The source is as far as the latest of its instructions that this block's code has come from.
    fn block(&mut self, block: &Block, offsets: &[u32], mut contents: Contents) {
        let body = self.subject.body;
        let records = self.records;
        let Some(start) = block.start.expand() else { return };
        let source = body.block_of(start);
        records.entering[source.index()].iter().for_each(|&claim| self.apply(claim));
        let mut ahead = records.within[source.index()].iter().peekable();
        let mut position = records.positions[start.index()];
        // Since when nothing has changed.
        let mut since = offsets[0];
        let mut bindings = Vec::new();
        let mut has_changed = true;
        for (inst, bytes) in block.insts.iter().zip(offsets.windows(2)) {
            if inst.is_shared || inst.is_copy {
                self.extend(&mut bindings, since..bytes[0]);
                break;
            }
            if let Some(origin) = inst.origin.expand().filter(|&origin| body.block_of(origin) == source) {
                position = position.max(records.positions[origin.index()]);
            }
            while let Some(&(_, claim)) = ahead.next_if(|next| next.0 <= position) {
                self.apply(claim);
                has_changed = true;
            }
            has_changed |= self.machine.take_notes(&mut contents, inst);
            // A caller's frame is looked at within its call, when the registers that the call may change are lost.
            if let Kind::Call { call, .. } = inst.kind
                && self.subject.function.is_stack_call(block, &inst.kind)
            {
                has_changed |= self.machine.run(&mut contents, inst);
                self.sites.extend(self.calls.describe(self.subject, call, bytes[0] + DIRECT_CALL_BYTES, &contents));
            }
            if has_changed && bytes[0] < bytes[1] {
                self.extend(&mut bindings, std::mem::replace(&mut since, bytes[0])..bytes[0]);
                bindings.extend(self.active.iter().map(|&variable| (variable, self.bind(variable, &contents))));
                has_changed = false;
            }
            has_changed |= self.machine.run(&mut contents, inst);
        }
        self.extend(&mut bindings, since..offsets[offsets.len() - 1]);
        self.active.drain(..).for_each(|variable| self.claims[variable].clear());
    }

    /// A value stays in the cell that it was last seen in for as long as it can, which keeps the lists short.
    fn bind(&self, variable: usize, contents: &Contents) -> Binding {
        let low = &self.subject.function.low;
        let earlier =
            self.histories[variable].last().into_iter().flat_map(|(_, binding)| binding).flat_map(|(_, cells)| cells);
        let find = |part: Value| {
            let in_cell = |value: Value| {
                let cells = || contents.cells_of(value).map(|cell| (value, cell));
                cells()
                    .find(|&held| {
                        !matches!(held.1, Cell::AtEntry(_)) && earlier.clone().any(|&known| known == Some(held))
                    })
                    .or_else(|| cells().next_back())
            };
            expression::stand_ins(low, part).find_map(in_cell)
        };
        let meet = |&claim: &u32| {
            let operands = self.records.claims[claim as usize].record.operand.values();
            let parts = operands.iter().flat_map(|&operand| expression::parts(self.subject, operand));
            let cell = |part: Value| find(part).map(Some).or(Operand::is_lasting(low, part).then_some(None));
            Some((claim, parts.map(cell).collect::<Option<_>>()?)).filter(|_| !operands.is_empty())
        };
        self.claims[variable].iter().filter_map(meet).collect()
    }

    fn extend(&mut self, bindings: &mut Vec<(usize, Binding)>, range: Range<u32>) {
        for (variable, binding) in bindings.drain(..).filter(|(_, binding)| !binding.is_empty() && !range.is_empty()) {
            match self.histories[variable].last_mut() {
                Some((last, known)) if last.end == range.start && *known == binding => last.end = range.end,
                _ => self.histories[variable].push((range.clone(), binding)),
            }
        }
    }
}
