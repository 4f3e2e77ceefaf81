//! Which values the registers and the spill slots hold, by running the finished code on symbols.
//!
//! A value stays where it is until it is overwritten, which may be long after its last use.

use phinery_x86::{self as x86, Op, Reg, RegSet, Role};
use smallvec::SmallVec;

use super::Subject;
use crate::anchor::Referent;
use crate::emit::written_by;
use crate::low::{Block, Value};
use crate::machine::{Exit, Inst, Kind};

/// The blocks are run at most this often. If that does not settle it, nothing is known where a block starts.
const MAX_ROUNDS: usize = 12;
/// How many places of values are kept track of at once.
const MAX_HELD: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Cell {
    /// A register as it was when the function was called, which the caller may still be able to tell.
    AtEntry(u8),
    Register(u8),
    Spill(u32),
}

/// A value has just been computed into a cell.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    pub value: Value,
    pub cell: Cell,
}

/// In order.
#[derive(Clone, Default, PartialEq)]
pub struct Contents(Vec<(Value, Cell)>);

impl Contents {
    pub fn cells_of(&self, value: Value) -> impl DoubleEndedIterator<Item = Cell> {
        self.0[self.0.partition_point(|held| held.0 < value)..self.0.partition_point(|held| held.0 <= value)]
            .iter()
            .map(|held| held.1)
    }

    fn add(&mut self, value: Value, cell: Cell) {
        if let Err(index) = self.0.binary_search(&(value, cell))
            && self.0.len() < MAX_HELD
        {
            self.0.insert(index, (value, cell));
        }
    }
}

pub struct Machine<'a> {
    pub subject: Subject<'a>,
    /// By value, whether some variable needs it.
    pub is_wanted: Vec<bool>,
}

impl Machine<'_> {
    /// What holds where the function starts.
    fn arguments(&self) -> Contents {
        let function = self.subject.function;
        let mut arguments = Contents::default();
        // By way of tail calls, the caller on the stack may be that of an earlier call of this function.
        let has_own_caller = function.blocks.iter().all(|block| block.exit != Exit::TailCall);
        for &(value, register) in
            function.low[Block::ENTRY].arrivals.iter().filter(|(value, _)| self.is_wanted[value.index()])
        {
            let Some(index) = register.as_physical() else { continue };
            arguments.add(value, Cell::Register(index));
            if has_own_caller && register.is_general() {
                arguments.add(value, Cell::AtEntry(index));
            }
        }
        arguments
    }

    /// By block, what holds where it starts.
    pub fn entering(&self) -> Vec<Contents> {
        let function = self.subject.function;
        let mut entering: Vec<Option<Contents>> = vec![None; function.blocks.len()];
        let mut is_stale = vec![false; function.blocks.len()];
        entering[0] = Some(self.arguments());
        is_stale[0] = true;
        // A copy of an indirect jump lists no successors, and goes where the original does.
        let is_indirect = |block: &&crate::machine::Block| block.exit == Exit::Indirect;
        let labels =
            function.blocks.iter().filter(is_indirect).map(|block| &block.succs).find(|succs| !succs.is_empty());
        // The original blocks are in reverse postorder, and each added one runs as soon as it is reached.
        let mut pending = Vec::new();
        for _ in 0..MAX_ROUNDS {
            for first in 0..function.blocks.len() {
                pending.push(first);
                while let Some(index) = pending.pop() {
                    let block = &function.blocks[index];
                    if !std::mem::take(&mut is_stale[index]) {
                        continue;
                    }
                    let Some(mut contents) = entering[index].clone() else { continue };
                    for inst in &block.insts {
                        self.take_notes(&mut contents, inst);
                        self.run(&mut contents, inst);
                    }
                    let succs = labels.filter(|_| is_indirect(&block)).unwrap_or(&block.succs);
                    for next in succs.iter().map(|edge| edge.to as usize) {
                        let count = entering[next].as_ref().map(|known| known.0.len());
                        let known = entering[next].get_or_insert_with(|| contents.clone());
                        known.0.retain(|held| contents.0.binary_search(held).is_ok());
                        is_stale[next] |= count != Some(known.0.len());
                        pending.extend((next >= function.selected_blocks as usize).then_some(next));
                    }
                }
            }
            if !is_stale.contains(&true) {
                return entering.into_iter().map(Option::unwrap_or_default).collect();
            }
        }
        vec![Contents::default(); function.blocks.len()]
    }

    /// Goes from just after the previous instruction to just before this one. Returns whether anything has changed.
    pub fn take_notes(&self, contents: &mut Contents, inst: &Inst) -> bool {
        let notes = &self.subject.function.notes[inst.notes.start as usize..inst.notes.end as usize];
        let mut has_changed = false;
        for note in notes.iter().filter(|note| self.is_wanted[note.value.index()]) {
            // Any other is the value of an earlier round of a loop.
            contents.0.retain(|held| held.0 != note.value || matches!(held.1, Cell::AtEntry(_)));
            contents.add(note.value, note.cell);
            has_changed = true;
        }
        has_changed
    }

    fn cell(&self, inst: &x86::Inst, role: Role) -> Option<Cell> {
        match inst.memory.filter(|_| inst.op.form().rm_role == role) {
            None => inst.register(role).as_physical().map(Cell::Register),
            Some(address) => match self.subject.function.low.anchors.get(address.anchor) {
                Some(Referent::Spill(slot)) => Some(Cell::Spill(slot)),
                _ => None,
            },
        }
    }

    /// Returns whether anything has been overwritten or copied.
    pub fn run(&self, contents: &mut Contents, inst: &Inst) -> bool {
        if contents.0.is_empty() {
            return false;
        }
        let function = self.subject.function;
        let (registers, destination) = match &inst.kind {
            // The probes may take `r11`.
            Kind::Prologue => (RegSet::of(&[Reg::R11, Reg::RBP]), None),
            Kind::Epilogue => (self.subject.frame.saved.with(Reg::RBP), None),
            kind => (
                written_by(function, kind, false),
                kind.instruction().and_then(|inst| self.cell(inst, Role::Destination)),
            ),
        };
        let mut copies = SmallVec::<[(Value, Cell); 4]>::new();
        if let Kind::Plain(plain) = &inst.kind
            && let Some((bytes, to)) = bytes_copied(plain).zip(destination)
        {
            let from = self.cell(plain, Role::Source(0));
            let is_copied =
                |held: &&(Value, Cell)| Some(held.1) == from && function.low[held.0].ty.size().bytes() <= bytes;
            copies.extend(contents.0.iter().filter(is_copied).map(|held| (held.0, to)));
        }
        let count = contents.0.len();
        contents.0.retain(|&(_, cell)| match cell {
            Cell::AtEntry(_) => true,
            Cell::Register(index) => !registers.contains(Reg::physical(index)),
            Cell::Spill(_) => Some(cell) != destination && !matches!(inst.kind, Kind::Epilogue),
        });
        let has_changed = contents.0.len() != count || !copies.is_empty();
        copies.into_iter().for_each(|(value, cell)| contents.add(value, cell));
        has_changed
    }
}

fn bytes_copied(inst: &x86::Inst) -> Option<u8> {
    match inst.op {
        Op::Mov | Op::MovMr | Op::Movaps | Op::Movups | Op::MovupsMr => Some(inst.size.bytes()),
        Op::Movss | Op::MovssMr | Op::Movsd | Op::MovsdMr => inst.memory.and(inst.op.form().memory_bytes(inst.size)),
        _ => None,
    }
}
