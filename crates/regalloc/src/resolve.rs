//! Turns the bundles into locations and moves.
//!
//! A web needs a move wherever its location changes: within a block, along an edge, or from an argument to a parameter.
//! The moves from a register to its own slot are left to `stores`, since the slot may hold the value already.

use crate::assign::Assignment;
use crate::function::{Operand, Point};
use crate::hoist::hoist_edge_moves;
use crate::liveness::{Segment, covers, total_length};
use crate::min_cut::MinCut;
use crate::parallel::{Move, Sequencer};
use crate::webs::{Web, Webs};
use crate::{Allocation, Class, Function, Home, Location, Machine, Var};

/// A segment in which a web has one register.
#[derive(Clone, Copy)]
pub struct Stay {
    pub web: u32,
    pub points: Segment,
    pub location: Location,
}

/// The moves before an instruction run in these steps, each of them all at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// From the locations after the previous instruction to those at this one.
    Between,
    /// The instruction's own moves.
    Own,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    Before(u32, Step),
    Edge(u32),
}

impl Site {
    /// The last point before its moves, and the first after them.
    fn points_around(self, function: &Function) -> [Point; 2] {
        match self {
            Self::Before(inst, Step::Between) => [2 * inst - 1, 2 * inst],
            Self::Before(inst, Step::Own) => [2 * inst, 2 * inst + 1],
            Self::Edge(index) => {
                let edge = &function.edges[index as usize];
                [function.block(edge.from).end() - 1, function.block(edge.to).start()]
            }
        }
    }
}

pub struct Resolver<'a> {
    pub function: &'a Function,
    pub webs: &'a Webs,
    pub homes: Vec<Location>,
    pub locations: Vec<Location>,
    pub moves: Vec<(Site, Move)>,
    pub cut: MinCut,
}

/// The stays of one web that is not in one register throughout.
#[derive(Clone, Copy)]
pub struct Itinerary<'a> {
    pub id: u32,
    pub web: &'a Web,
    pub stays: &'a [Stay],
    pub home: Location,
}

impl Itinerary<'_> {
    pub fn location_at(&self, point: Point) -> Location {
        let stay = self.stays.get(self.stays.partition_point(|stay| stay.points.end <= point));
        stay.filter(|stay| stay.points.start <= point).map_or(self.home, |stay| stay.location)
    }

    pub fn moving(&self, from: Location, to: Location) -> Move {
        Move { from, to, class: self.web.class, bytes: self.web.bytes }
    }
}

pub fn resolve(function: &Function, machine: &Machine, webs: &Webs, assignment: Assignment) -> Allocation {
    // For a web that never leaves its register, that register stands in as its home.
    let mut homes = vec![Location::Nowhere; webs.all.len()];
    let mut stays = Vec::new();
    for bundle in &assignment.bundles {
        let web = &webs.all[bundle.web as usize];
        let Some(location) = bundle.location(web.class) else { continue };
        if bundle.segments == web.segments {
            homes[bundle.web as usize] = location;
        } else {
            stays.extend(bundle.segments.iter().map(|&points| Stay { web: bundle.web, points, location }));
        }
    }
    stays.sort_unstable_by_key(|stay| (stay.web, stay.points.start));

    let mut points_in_registers = vec![0; if stays.is_empty() { 0 } else { webs.all.len() }];
    stays.iter().for_each(|stay| points_in_registers[stay.web as usize] += stay.points.len());
    let mut spilled = Vec::new();
    for (id, web) in webs.all.iter().enumerate().filter(|(_, web)| !web.segments.is_empty()) {
        match web.home {
            _ if homes[id] != Location::Nowhere => {}
            Home::Constant(constant) | Home::InMemory(constant) => homes[id] = Location::Constant(constant),
            // It is in some register at every point.
            Home::Slot if points_in_registers.get(id).is_some_and(|&points| points == total_length(&web.segments)) => {}
            Home::Slot => spilled.push(id as u32),
        }
    }
    let slots = crate::slots::assign_slots(webs, spilled, !function.keeps_slots_apart, &mut homes);

    let mut resolver =
        Resolver { function, webs, homes, locations: Vec::new(), moves: Vec::new(), cut: MinCut::default() };
    resolver.locate_operands(&stays);
    resolver.add_copies();
    for stays in stays.chunk_by(|a, b| a.web == b.web) {
        let id = stays[0].web;
        let itinerary = Itinerary { id, web: &webs.all[id as usize], stays, home: resolver.homes[id as usize] };
        resolver.add_arrivals(itinerary);
        if matches!(itinerary.home, Location::Slot(_)) {
            resolver.add_stores(itinerary);
        }
    }
    resolver.finish(machine, &assignment, slots)
}

impl Resolver<'_> {
    fn locate_operands(&mut self, stays: &[Stay]) {
        // Operands come in the order of their instructions, so each web's next stay only moves forward.
        let mut next_stays = vec![u32::MAX; if stays.is_empty() { 0 } else { self.webs.all.len() }];
        stays.iter().enumerate().rev().for_each(|(index, stay)| next_stays[stay.web as usize] = index as u32);
        let mut locate = |web: u32, point: Point| {
            let next = next_stays.get_mut(web as usize)?;
            while stays.get(*next as usize).is_some_and(|stay| stay.web == web && stay.points.end <= point & !1) {
                *next += 1;
            }
            let holds = |stay: &&Stay| stay.web == web && stay.points.contains(point);
            stays.get(*next as usize..)?.iter().take(2).find(holds).map(|stay| stay.location)
        };
        let location = |operand: &Operand| match (operand.var, self.webs.of(operand.var)) {
            (_, Some(web)) => locate(web, operand.point).unwrap_or(self.homes[web as usize]),
            (Var::Register(index), _) => Location::Register(index),
            (Var::Constant(constant), _) => Location::Constant(constant),
            _ => Location::Nowhere,
        };
        self.locations = self.function.operands.iter().map(location).collect();
    }

    /// The move from one operand to another, if one is needed.
    pub fn copy(&self, source: usize, destination: usize) -> Option<Move> {
        let from = self.locations[source];
        let to = self.locations[destination];
        if from == to || from == Location::Nowhere || matches!(to, Location::Constant(_)) {
            return None;
        }
        let [source, destination] = [source, destination].map(|operand| self.function.operands[operand].var);
        let web = |var| self.webs.of(var).map(|web| &self.webs.all[web as usize]);
        let class = match (web(destination), destination) {
            (Some(web), _) => web.class,
            (_, Var::Register(16..)) => Class::Vector,
            _ => Class::General,
        };
        let sizes = [source, destination].into_iter().filter_map(web).map(|web| web.bytes);
        let bytes = sizes.min().unwrap_or(if class == Class::General { 8 } else { 16 });
        Some(Move { from, to, class, bytes })
    }

    /// Adds the moves that instructions and edges ask for.
    fn add_copies(&mut self) {
        let function = self.function;
        for inst in (0..function.insts.len() as u32).filter(|&inst| function.insts[inst as usize].is_moves) {
            for source in function.operands_of(inst).step_by(2) {
                let copy = self.copy(source, source + 1);
                self.moves.extend(copy.map(|copy| (Site::Before(inst, Step::Own), copy)));
            }
        }
        for (index, edge) in function.edges.iter().enumerate() {
            for (argument, parameter) in function.passings(edge) {
                let is_own_store = matches!(self.locations[parameter], Location::Slot(_))
                    && self.webs.of(function.operands[argument].var) == self.webs.of(function.operands[parameter].var);
                let copy = self.copy(argument, parameter).filter(|_| !is_own_store);
                self.moves.extend(copy.map(|copy| (Site::Edge(index as u32), copy)));
            }
        }
    }

    /// Which of a block's parameters is of this web.
    pub fn parameter_of(&self, block: u32, web: u32) -> Option<usize> {
        self.function.operands[self.function.parameters(block)]
            .iter()
            .position(|operand| self.webs.of(operand.var) == Some(web))
    }

    pub fn is_defined_at(&self, web: &Web, point: Point) -> bool {
        let mentions = self.webs.mentions_of(web);
        let first = mentions.partition_point(|mention| mention.inst() < point / 2);
        mentions[first..]
            .iter()
            .take_while(|mention| mention.inst() == point / 2)
            .any(|mention| mention.is_def && mention.point == point)
    }

    /// Adds the moves that bring a web into its registers.
    fn add_arrivals(&mut self, itinerary: Itinerary<'_>) {
        let function = self.function;
        for stay in itinerary.stays {
            let start = stay.points.start;
            let mut blocks = function.blocks_of(stay.points);
            if start != function.block(*blocks.start()).start() {
                blocks.next();
                if !self.is_defined_at(itinerary.web, start) {
                    debug_assert!(start % 2 == 0 && covers(&itinerary.web.segments, start - 1));
                    let arrival = itinerary.moving(itinerary.location_at(start - 1), stay.location);
                    self.moves.push((Site::Before(start / 2, Step::Between), arrival));
                }
            }
            for block in blocks {
                if self.parameter_of(block, itinerary.id).is_some() {
                    continue;
                }
                for &edge in function.in_edges(block) {
                    let exit = function.block(function.edges[edge as usize].from).end() - 1;
                    if !stay.points.contains(exit) {
                        self.moves
                            .push((Site::Edge(edge), itinerary.moving(itinerary.location_at(exit), stay.location)));
                    }
                }
            }
        }
    }

    fn finish(mut self, machine: &Machine, assignment: &Assignment, slots: Vec<u8>) -> Allocation {
        let function = self.function;
        self.moves.retain(|(_, each)| each.from != each.to);
        self.moves.sort_by_key(|&(site, _)| site);
        let mut sequencer = Sequencer::new(function, machine, slots);
        let mut before_insts = Vec::with_capacity(self.moves.len());
        let mut on_edges = Vec::new();
        let mut moves = Vec::new();
        for group in self.moves.chunk_by(|a, b| a.0 == b.0) {
            moves.clear();
            moves.extend(group.iter().map(|&(_, each)| each));
            let site = group[0].0;
            let (key, edits) = match site {
                Site::Before(inst, _) => (inst, &mut before_insts),
                Site::Edge(edge) => (edge, &mut on_edges),
            };
            let [before, after] = site.points_around(function);
            let taken = || assignment.taken_at(before) | assignment.taken_at(after);
            sequencer.sequence(&mut moves, taken, &mut |edit| edits.push((key, edit)));
        }
        let mut allocation =
            Allocation { locations: self.locations, before_insts, on_edges, slots: sequencer.into_slots() };
        hoist_edge_moves(function, assignment, &mut allocation);
        allocation
    }
}
