//! The main loop, after LLVM's greedy allocator: take a free register, or evict, or split and try again.

use std::collections::BinaryHeap;

use crate::bundle::{Bundle, Stage};
use crate::function::NONE;
use crate::liveness::{Segment, Segments};
use crate::matrix::{Matrix, members};
use crate::split::Regions;
use crate::webs::{Mention, Web, Webs};
use crate::{Class, Function, Machine, OutOfRegisters, Role, Var};

/// A register is not worth evicting from if that takes more than this many looks at its owners.
const MAX_OWNER_VISITS: usize = 400;

/// What it is worth, in moves, for a bundle to have the register that another part of its web has.
const SIBLING_GAIN: f32 = 0.25;

/// A bundle's place in the queue, where the greatest goes first. Its priority is in the high half. The low half is the
/// complement of its number, so that the oldest among equals goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u64);

impl Turn {
    const MAX_RANK: u32 = (1 << 29) - 1;
    const GLOBAL: u32 = 1 << 29;
    const HINTED: u32 = 1 << 30;
    const UNDELAYED: u32 = 1 << 31;

    fn new(priority: u32, bundle: u32) -> Self {
        Self(u64::from(Self::UNDELAYED | priority) << 32 | u64::from(!bundle))
    }

    /// The same turn, but after all that are not delayed.
    fn delayed(self) -> Self {
        Self(self.0 & !(u64::from(Self::UNDELAYED) << 32))
    }

    fn bundle(self) -> u32 {
        !self.0 as u32
    }
}

pub struct Assignment {
    pub bundles: Vec<Bundle>,
    pub matrices: [Matrix; 2],
}

pub struct Assigner<'a> {
    pub function: &'a Function,
    pub machine: &'a Machine,
    pub webs: &'a Webs,
    pub bundles: Vec<Bundle>,
    /// The webs' mentions, and then those of the bundles that splitting has made.
    pub mentions: Vec<Mention>,
    pub matrices: [Matrix; 2],
    /// For each instruction, whether one of its operands is in memory already.
    pub has_folded: Vec<bool>,
    pub regions: Regions,
    /// For each operand, the number of the register that it has for now.
    registers: Vec<Option<u8>>,
    /// For each web, the register that one of its bundles last got.
    last_registers: Vec<Option<u8>>,
    /// The callee-saved registers that nothing uses yet.
    unsaved: u32,
    /// Bundles that were evicted or split.
    queue: BinaryHeap<Turn>,
}

/// What a bundle would save in each register.
pub struct Hints {
    pub gains: [f32; 16],
    pub registers: u16,
}

pub fn assign(function: &Function, machine: &Machine, webs: &Webs) -> Result<Assignment, OutOfRegisters> {
    let register_of = |var| if let Var::Register(index) = var { Some(index % 16) } else { None };
    let mut assigner = Assigner {
        function,
        machine,
        webs,
        bundles: Vec::with_capacity(webs.all.len()),
        mentions: webs.mentions.clone(),
        matrices: fixed_registers(function, machine),
        has_folded: vec![false; function.insts.len()],
        regions: Regions::new(function),
        registers: function.operands.iter().map(|operand| register_of(operand.var)).collect(),
        last_registers: vec![None; webs.all.len()],
        unsaved: machine.callee_saved,
        queue: BinaryHeap::new(),
    };
    let mut first_turns = Vec::with_capacity(webs.all.len());
    for (id, web) in webs.all.iter().enumerate().filter(|(_, web)| !web.segments.is_empty()) {
        let bundle = Bundle::new(id as u32, web.segments.clone(), web.mentions.clone(), &webs.mentions, Stage::New);
        assigner.bundles.push(bundle);
        let id = assigner.bundles.len() as u32 - 1;
        if web.stays_home { assigner.split_by_block(id) } else { first_turns.push(assigner.turn(id)) }
    }
    // Most bundles have one turn only, and sorting those is quicker than a heap.
    first_turns.sort_unstable();
    loop {
        let turn = if assigner.queue.peek() > first_turns.last() { assigner.queue.pop() } else { first_turns.pop() };
        let Some(turn) = turn else { break };
        assigner.place(turn.bundle())?;
    }
    Ok(Assignment { bundles: assigner.bundles, matrices: assigner.matrices })
}

/// The matrices, with the registers that the instructions name or overwrite.
fn fixed_registers(function: &Function, machine: &Machine) -> [Matrix; 2] {
    let has_vectors = function.values.iter().any(|value| value.class == Class::Vector);
    let mut matrices =
        [Matrix::new(function.end()), if has_vectors { Matrix::new(function.end()) } else { Matrix::default() }];
    let mut fix = |registers: u32, start, end| {
        for class in [Class::General, Class::Vector] {
            let part = class.part_of(registers & machine.allocatable);
            if part != 0 && !matrices[class as usize].is_unused() {
                matrices[class as usize].fix(part, Segment { start, end });
            }
        }
    };
    for block in &function.blocks {
        fix(block.forbidden, block.start(), block.end());
        let mut live = 0;
        for inst in block.insts.clone().rev() {
            let mut written = function.insts[inst as usize].clobbers;
            let mut read = 0;
            for operand in &function.operands[function.operands_of(inst)] {
                if let Var::Register(index) = operand.var {
                    // A late use keeps the results out of its register, as a definition does.
                    written |= u32::from(operand.role != Role::Use) << index;
                    read |= u32::from(!operand.role.is_def()) << index;
                }
            }
            if live | written | read != 0 {
                fix(live | written, 2 * inst + 1, 2 * inst + 2);
                live = live & !written | read;
                fix(live, 2 * inst, 2 * inst + 1);
            }
        }
    }
    matrices
}

impl<'a> Assigner<'a> {
    pub fn web(&self, bundle: u32) -> &'a Web {
        &self.webs.all[self.bundles[bundle as usize].web as usize]
    }

    pub fn is_in_one_block(&self, bundle: &Bundle) -> bool {
        self.function.block_at(bundle.hull().start) == self.function.block_at(bundle.hull().end - 1)
    }

    /// Long bundles are hard to fit, so they go first. Those within a block go in order, which is optimal for intervals.
    /// One that is copied to or from a named register goes before others can take that.
    fn turn(&self, id: u32) -> Turn {
        let bundle = &self.bundles[id as usize];
        let is_named = |mention: &Mention| {
            mention.partner != NONE && matches!(self.function.operands[mention.partner as usize].var, Var::Register(_))
        };
        let priority = if self.is_in_one_block(bundle) {
            Turn::MAX_RANK.saturating_sub(bundle.hull().start)
        } else {
            Turn::GLOBAL | bundle.length.min(Turn::MAX_RANK)
        };
        let is_hinted = bundle.mentions(&self.mentions).iter().any(is_named);
        Turn::new(if is_hinted { Turn::HINTED | priority } else { priority }, id)
    }

    /// Makes a bundle of those of the parent's mentions that lie in `segments`. One without any stays at home.
    pub fn add_bundle(&mut self, parent: u32, segments: Segments, stage: Stage) -> u32 {
        let parent = &self.bundles[parent as usize];
        let inherited = parent.mentions(&self.mentions);
        let first = inherited.partition_point(|mention| mention.inst() < segments[0].start / 2);
        let start = self.mentions.len() as u32;
        let mut rest = &segments[..];
        for index in parent.mentions.start as usize + first..parent.mentions.end as usize {
            let mention = self.mentions[index];
            while rest.first().is_some_and(|segment| segment.end <= mention.point & !1) {
                rest = &rest[1..];
            }
            if rest.is_empty() {
                break;
            }
            // One segment may end where the instruction has read, and the next start where it writes.
            if rest.iter().take(2).any(|segment| segment.contains(mention.point)) {
                self.mentions.push(mention);
            }
        }
        let mentions = start..self.mentions.len() as u32;
        self.bundles.push(Bundle::new(parent.web, segments, mentions, &self.mentions, stage));
        self.bundles.len() as u32 - 1
    }

    pub fn enqueue(&mut self, id: u32) {
        if !self.bundles[id as usize].mentions.is_empty() {
            self.queue.push(self.turn(id));
        }
    }

    pub fn hints(&self, id: u32) -> Hints {
        let bundle = &self.bundles[id as usize];
        let mut hints = Hints { gains: [0.0; 16], registers: 0 };
        let mut add = |register: u8, gain: f32| {
            hints.gains[usize::from(register)] += gain;
            hints.registers |= 1 << register;
        };
        for mention in bundle.mentions(&self.mentions).iter().filter(|mention| mention.partner != NONE) {
            if let Some(register) = self.registers[mention.partner as usize] {
                add(register, mention.hint);
            }
        }
        if let Some(register) = self.last_registers[bundle.web as usize] {
            add(register, SIBLING_GAIN * self.function.frequency_at(bundle.hull().start));
        }
        hints
    }

    /// The callee-saved registers of a class that nothing uses yet.
    pub fn unsaved(&self, class: Class) -> u16 {
        class.part_of(self.unsaved)
    }

    /// The best of some registers, if there are any.
    fn choose(&self, class: Class, candidates: u16, hints: &Hints) -> Option<u8> {
        let gain = |register: &u8| hints.gains[usize::from(*register)];
        let hinted = members(candidates & hints.registers).max_by(|a, b| gain(a).total_cmp(&gain(b)));
        hinted
            .or_else(|| self.machine.order[class as usize].into_iter().find(|register| candidates >> register & 1 != 0))
    }

    fn place(&mut self, id: u32) -> Result<(), OutOfRegisters> {
        let class = self.web(id).class;
        let hints = self.hints(id);
        let bundle = &self.bundles[id as usize];
        let free = self.matrices[class as usize].free(class.part_of(self.machine.allocatable), &bundle.segments);
        if let Some(register) = self.choose(class, free & !self.unsaved(class), &hints) {
            self.assign(id, register);
        } else if let Some(register) = self.choose(class, free, &hints) {
            if !self.avoid_saving(id, &hints) {
                self.assign(id, register);
            }
        } else if let Some(register) = self.cheapest_to_evict(id, &hints) {
            self.evict(id, register);
            self.assign(id, register);
        } else {
            match bundle.stage {
                Stage::Minimal => return Err(OutOfRegisters),
                Stage::New => {
                    self.bundles[id as usize].stage = Stage::Global(0);
                    self.queue.push(self.turn(id).delayed());
                }
                _ => self.split(id, &hints),
            }
        }
        Ok(())
    }

    pub fn assign(&mut self, id: u32, register: u8) {
        let class = self.web(id).class;
        self.unsaved &= !(1 << (class.first() + register));
        self.set_register(id, Some(register));
        let bundle = &self.bundles[id as usize];
        self.last_registers[bundle.web as usize] = Some(register);
        self.matrices[class as usize].take(register, &bundle.segments, id);
    }

    fn set_register(&mut self, id: u32, register: Option<u8>) {
        let bundle = &mut self.bundles[id as usize];
        bundle.register = register;
        for mention in bundle.mentions(&self.mentions).iter().filter(|mention| mention.partner != NONE) {
            self.registers[mention.operand as usize] = register;
        }
    }

    /// The register whose densest owner is the least dense, if that is less than this bundle. Since evictions go strictly
    /// down in density, they cannot run in a circle.
    fn cheapest_to_evict(&self, id: u32, hints: &Hints) -> Option<u8> {
        let class = self.web(id).class;
        let bundle = &self.bundles[id as usize];
        let matrix = &self.matrices[class as usize];
        let mut best = None;
        let mut limit = bundle.density;
        let candidates = matrix.unfixed(class.part_of(self.machine.allocatable), &bundle.segments);
        for register in members(candidates & hints.registers).chain(members(candidates & !hints.registers)) {
            let mut densest = 0.0_f32;
            let mut visits = 0;
            let are_all_lighter = matrix.all_owners(register, &bundle.segments, |owner| {
                densest = densest.max(self.bundles[owner as usize].density);
                visits += 1;
                densest < limit && visits <= MAX_OWNER_VISITS
            });
            if are_all_lighter {
                best = Some(register);
                limit = densest;
            }
        }
        best
    }

    fn evict(&mut self, id: u32, register: u8) {
        let class = self.web(id).class;
        let mut victims = smallvec::SmallVec::<[u32; 8]>::new();
        self.matrices[class as usize].all_owners(register, &self.bundles[id as usize].segments, |owner| {
            victims.push(owner);
            true
        });
        for victim in victims {
            if self.bundles[victim as usize].register.is_some() {
                self.matrices[class as usize].release(register, &self.bundles[victim as usize].segments);
                self.set_register(victim, None);
                self.enqueue(victim);
            }
        }
    }
}

impl Assignment {
    /// The registers, of both classes, that are taken at a point.
    pub fn taken_at(&self, point: u32) -> u32 {
        let [general, vector] = &self.matrices;
        // Without a matrix nothing is known of the vector registers that the instructions name.
        let vectors = if vector.is_unused() { u16::MAX } else { vector.taken_at(point) };
        u32::from(general.taken_at(point)) | u32::from(vectors) << 16
    }
}
