//! Puts moves that are meant to happen at once in an order in which none overwrites what another still reads.

use crate::{Class, Edit, Function, Location, Machine};

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    pub bytes: u8,
}

/// Why a slot beyond the webs' own is needed.
#[derive(Clone, Copy)]
enum Spare {
    BreaksCycle,
    FreesRegister,
}

pub struct Sequencer<'a> {
    function: &'a Function,
    machine: &'a Machine,
    slots: Vec<u8>,
    spares: [Option<u32>; 2],
    /// For each pending move, how many others still read its destination.
    readers: Vec<u32>,
    ready: Vec<usize>,
}

impl<'a> Sequencer<'a> {
    pub fn new(function: &'a Function, machine: &'a Machine, slots: Vec<u8>) -> Self {
        Self { function, machine, slots, spares: [None; 2], readers: Vec::new(), ready: Vec::new() }
    }

    pub fn into_slots(self) -> Vec<u8> {
        self.slots
    }

    /// `taken` gives the registers that hold something before or after the moves. Destinations must differ.
    pub fn sequence(&mut self, moves: &mut [Move], taken: impl Fn() -> u32, out: &mut impl FnMut(Edit)) {
        const DONE: u32 = u32::MAX;
        if let [only] = *moves {
            return self.emit(only, &taken, out);
        }
        moves.sort_unstable_by_key(|each| each.to);
        let writer_of = |moves: &[Move], location| moves.binary_search_by_key(&location, |each| each.to).ok();
        self.readers.clear();
        self.readers.resize(moves.len(), 0);
        for each in moves.iter() {
            if let Some(writer) = writer_of(moves, each.from) {
                self.readers[writer] += 1;
            }
        }
        self.ready.extend((0..moves.len()).rev().filter(|&index| self.readers[index] == 0));
        while let Some(index) = self.ready.pop() {
            self.emit(moves[index], &taken, out);
            self.readers[index] = DONE;
            if let Some(writer) = writer_of(moves, moves[index].from) {
                self.readers[writer] -= 1;
                if self.readers[writer] == 0 {
                    self.ready.push(writer);
                }
            }
        }

        // Each move that is left has exactly one reader, so they form cycles.
        for first in 0..moves.len() {
            let mut cycle = smallvec::SmallVec::<[Move; 4]>::new();
            let mut index = first;
            while std::mem::replace(&mut self.readers[index], DONE) != DONE {
                cycle.push(moves[index]);
                index = writer_of(moves, moves[index].from).expect("a move in a cycle");
            }
            if !cycle.is_empty() {
                self.rotate(&cycle, &taken, out);
            }
        }
    }

    /// Each move of `cycle` reads what the next one writes.
    fn rotate(&mut self, cycle: &[Move], taken: &impl Fn() -> u32, out: &mut impl FnMut(Edit)) {
        let (&last, rest) = cycle.split_last().expect("a cycle");
        if last.class == Class::General && cycle.iter().all(|each| each.to.register().is_some()) {
            let pairs = rest.iter().filter_map(|each| each.to.register().zip(each.from.register()));
            return pairs.for_each(|(to, from)| out(Edit::Swap(to, from)));
        }
        let spare =
            self.scratch(last.class, taken()).map_or_else(|| self.spare(Spare::BreaksCycle), Location::Register);
        let taken = || taken() | spare.as_set();
        self.emit(Move { to: spare, ..last }, &taken, out);
        rest.iter().for_each(|&each| self.emit(each, &taken, out));
        self.emit(Move { from: spare, ..last }, &taken, out);
    }

    /// A register that can be overwritten for nothing.
    fn scratch(&self, class: Class, taken: u32) -> Option<u8> {
        let free = class.part_of(self.machine.allocatable & !self.machine.callee_saved & !taken);
        (free != 0).then(|| class.first() + free.trailing_zeros() as u8)
    }

    fn spare(&mut self, purpose: Spare) -> Location {
        Location::Slot(*self.spares[purpose as usize].get_or_insert_with(|| {
            self.slots.push(self.function.values.iter().map(|value| value.bytes).fold(16, u8::max));
            self.slots.len() as u32 - 1
        }))
    }

    /// Emits one move, by way of a register if neither end is one.
    fn emit(&mut self, each: Move, taken: &impl Fn() -> u32, out: &mut impl FnMut(Edit)) {
        let Move { from, to, class, bytes } = each;
        let is_storable =
            matches!(from, Location::Constant(constant) if self.function.storable_constants[constant as usize]);
        if from.register().is_some() || to.register().is_some() || is_storable {
            return out(self.sized(each));
        }
        if let Some(scratch) = self.scratch(class, taken()) {
            out(self.sized(Move { to: Location::Register(scratch), ..each }));
            return out(self.sized(Move { from: Location::Register(scratch), ..each }));
        }
        let first = class.first() + class.part_of(self.machine.allocatable).trailing_zeros() as u8;
        let borrowed = Location::Register(first);
        let backup = self.spare(Spare::FreesRegister);
        for (from, to) in [(borrowed, backup), (from, borrowed), (borrowed, to), (backup, borrowed)] {
            out(self.sized(Move { from, to, class, bytes }));
        }
    }

    /// A slot is always accessed whole, so that a load gives back just what was stored.
    fn sized(&self, Move { from, to, class, bytes }: Move) -> Edit {
        let bytes = match (from, to, class) {
            (Location::Slot(slot), _, Class::General) | (_, Location::Slot(slot), Class::General) => {
                self.slots[slot as usize].min(8)
            }
            (Location::Slot(slot), ..) | (_, Location::Slot(slot), _) => self.slots[slot as usize],
            _ => bytes,
        };
        Edit::Move { from, to, class, bytes }
    }
}
