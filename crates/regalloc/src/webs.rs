//! Coalescing. A *web* is a set of values that are never live at once, and so can share a register and a slot.
//!
//! The copies are taken hottest first, and each joins two webs unless they overlap. What stays a copy becomes a hint.

use std::ops::Range;

use crate::function::{NONE, Point, ValueData};
use crate::liveness::{LiveRange, Segment, Segments, append};
use crate::{Class, Constraint, Function, Home, Tie, Var};

/// How many segments the joins may look at or shift, for each instruction of the function.
const WORK_PER_INST: usize = 400;

/// What an operand in memory costs beside a load of its own, which is 1. It adds no instruction, but takes longer.
const FOLDED_COST: f32 = 0.4;

/// A use or a definition of a web.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub point: Point,
    pub operand: u32,
    /// An operand whose register it had better share.
    pub partner: u32,
    /// What it costs if the web is at home.
    pub cost: f32,
    /// What it costs if the web is not in the partner's register.
    pub hint: f32,
    pub constraint: Constraint,
    pub is_def: bool,
}

impl Mention {
    #[inline]
    pub fn inst(&self) -> u32 {
        self.point / 2
    }
}

pub struct Web {
    pub segments: Segments,
    /// In the order of their instructions. A parameter and its arguments from the same web are not among them.
    pub mentions: Range<u32>,
    pub class: Class,
    pub bytes: u8,
    pub home: Home,
    /// It may have a register only within a block.
    pub stays_home: bool,
    has_parameter: bool,
}

pub struct Webs {
    /// By value. A value that has joined another's web has no segments.
    pub all: Vec<Web>,
    pub mentions: Vec<Mention>,
    /// For each value, the web that it is in.
    leaders: Vec<u32>,
}

/// Two operands that had better share a register.
#[derive(Clone, Copy)]
struct Copy {
    destination: u32,
    source: u32,
    frequency: f32,
    /// `None` for an argument and its parameter.
    tie: Option<Tie>,
}

impl Copy {
    /// A tie that fails may be mended by exchanging the operands, and an edge's move may need a jump besides.
    fn weight(&self) -> f32 {
        self.frequency
            * match self.tie {
                None => 2.5,
                Some(Tie::Copy) => 1.0,
                Some(Tie::Commutative) => 0.9,
                Some(Tie::Slight) => 0.05,
            }
    }
}

impl Webs {
    pub fn new(function: &Function, ranges: Vec<LiveRange>) -> Self {
        let web = |(range, value): (LiveRange, &ValueData)| Web {
            segments: range.segments,
            mentions: 0..0,
            class: value.class,
            bytes: value.bytes,
            home: value.home,
            stays_home: range.is_estimate,
            has_parameter: false,
        };
        let all: Vec<Web> = ranges.into_iter().zip(&function.values).map(web).collect();
        let mut webs = Self { leaders: (0..all.len() as u32).collect(), all, mentions: Vec::new() };
        let copies = copies(function);
        if !function.keeps_slots_apart {
            webs.coalesce(function, &copies);
        }
        for value in 0..webs.leaders.len() {
            webs.leaders[value] = webs.find(value as u32);
        }
        webs.list_mentions(function, &copies);
        webs
    }

    /// The web of an operand that is a value.
    #[inline]
    pub fn of(&self, var: Var) -> Option<u32> {
        if let Var::Value(value) = var { Some(self.leaders[value as usize]) } else { None }
    }

    pub fn mentions_of(&self, web: &Web) -> &[Mention] {
        &self.mentions[web.mentions.start as usize..web.mentions.end as usize]
    }

    fn find(&mut self, mut value: u32) -> u32 {
        while self.leaders[value as usize] != value {
            self.leaders[value as usize] = self.leaders[self.leaders[value as usize] as usize];
            value = self.leaders[value as usize];
        }
        value
    }

    fn coalesce(&mut self, function: &Function, copies: &[Copy]) {
        let value_of = |operand: u32| match function.operands[operand as usize].var {
            // A constant that shared a web could no longer be recomputed.
            Var::Value(value) if function.values[value as usize].home == Home::Slot => Some(value),
            _ => None,
        };
        let is_candidate = |copy: &Copy| {
            copy.tie != Some(Tie::Slight) && value_of(copy.source).is_some() && value_of(copy.destination).is_some()
        };
        // The bits of a positive float sort as it does. Among equals, the earlier copy comes first.
        let key = |(index, copy): (usize, &Copy)| u64::from(!copy.weight().to_bits()) << 32 | index as u64;
        let mut order: Vec<u64> = copies.iter().enumerate().filter(|(_, copy)| is_candidate(copy)).map(key).collect();
        order.sort_unstable();

        let mut budget = WORK_PER_INST * function.insts.len();
        for key in order {
            let index = key as u32 as usize;
            let copy = &copies[index];
            let (Some(destination), Some(source)) = (value_of(copy.destination), value_of(copy.source)) else {
                continue;
            };
            // Of two operands that commute, take the one that runs around a loop, so that its cycle needs no move.
            let other =
                copies.get(index + 1).filter(|other| other.destination == copy.destination && other.tie.is_some());
            if let Some(other) = other.and_then(|other| value_of(other.source)) {
                let other = self.find(other);
                let source = self.find(source);
                if self.all[other as usize].has_parameter && !self.all[source as usize].has_parameter {
                    self.join(destination, other, &mut budget);
                }
            }
            if let Some(web) = self.join(destination, source, &mut budget) {
                self.all[web as usize].has_parameter |= copy.tie.is_none();
            }
        }
    }

    /// Joins the webs of two values if they do not overlap, and returns the result.
    fn join(&mut self, first: u32, second: u32, budget: &mut usize) -> Option<u32> {
        let mut ids = [self.find(first) as usize, self.find(second) as usize];
        if ids[0] == ids[1] {
            return Some(ids[0] as u32);
        }
        ids.sort_by_key(|&id| self.all[id].segments.len());
        let [small, large] = self.all.get_disjoint_mut(ids).expect("two webs");
        if *budget == 0 || small.stays_home || large.stays_home {
            return None;
        }
        let place = |segment: &Segment| large.segments.partition_point(|other| other.end <= segment.start);
        let overlaps =
            |segment: &Segment| large.segments.get(place(segment)).is_some_and(|other| other.start < segment.end);
        *budget = budget.saturating_sub(small.segments.len());
        if small.segments.iter().any(overlaps) {
            return None;
        }
        let unmoved = place(&small.segments[0]).saturating_sub(1);
        // Shifting a segment is far quicker than searching for one.
        *budget = budget.saturating_sub((large.segments.len() - unmoved) / 4);
        merge(&mut large.segments, unmoved, &std::mem::take(&mut small.segments));
        large.bytes = large.bytes.max(small.bytes);
        large.has_parameter |= small.has_parameter;
        self.leaders[ids[0]] = ids[1] as u32;
        Some(ids[1] as u32)
    }

    /// What an operand allows, now that it is known to be of this web.
    #[inline]
    fn constraint_of(&self, function: &Function, index: usize, id: u32) -> Constraint {
        let operand = &function.operands[index];
        let web = &self.all[id as usize];
        match operand.constraint {
            // Only within one web do a source and its result have the same slot.
            Constraint::InPlace(_) if self.of(function.operands[index - 1].var) != Some(id) => Constraint::Register,
            // A load must stay within the slot, and a store must fill it.
            Constraint::Foldable(bytes) | Constraint::InPlace(bytes)
                if bytes > web.bytes
                    || operand.role.is_def() && bytes < web.bytes
                    || matches!(web.home, Home::Constant(_)) =>
            {
                Constraint::Register
            }
            constraint => constraint,
        }
    }

    fn list_mentions(&mut self, function: &Function, copies: &[Copy]) {
        let web_at = |operand: u32| self.of(function.operands[operand as usize].var);
        let mut links = Links::new(function.operands.len());
        for copy in copies.iter().filter(|copy| web_at(copy.source) != web_at(copy.destination)) {
            links.add(copy.destination, copy.source, copy);
            links.add(copy.source, copy.destination, copy);
        }

        let mut unsorted = Vec::with_capacity(function.operands.len());
        let mut counts = vec![0u32; self.all.len()];
        for (index, operand) in function.operands.iter().enumerate() {
            let Some(id) = self.of(operand.var) else { continue };
            let web = &self.all[id as usize];
            let constraint = self.constraint_of(function, index, id);
            let block = function.block(function.block_at(operand.point));
            let is_on_edge = constraint == Constraint::Anywhere
                && (operand.point == block.start() || operand.point + 1 == block.end());
            let share = match constraint {
                _ if is_on_edge || operand.role.is_def() && web.home != Home::Slot => 0.0,
                Constraint::Foldable(_) | Constraint::InPlace(_) => FOLDED_COST,
                _ => 1.0,
            };
            let mut mention = Mention {
                point: operand.point,
                operand: index as u32,
                partner: NONE,
                cost: share * block.frequency,
                hint: 0.0,
                constraint,
                is_def: operand.role.is_def(),
            };
            let before = unsorted.len();
            for link in links.of(index) {
                let cost = if is_on_edge { link.frequency } else { std::mem::take(&mut mention.cost) };
                unsorted.push((id, Mention { partner: link.partner, hint: link.hint, cost, ..mention }));
            }
            if unsorted.len() == before && !is_on_edge {
                unsorted.push((id, mention));
            }
            counts[id as usize] += (unsorted.len() - before) as u32;
        }
        self.group_by_web(unsorted, counts);
    }

    /// A counting sort, which keeps each web's mentions in their order.
    fn group_by_web(&mut self, unsorted: Vec<(u32, Mention)>, counts: Vec<u32>) {
        let mut next = 0;
        for (web, count) in self.all.iter_mut().zip(counts) {
            web.mentions = next..next;
            next += count;
        }
        self.mentions = unsorted.iter().map(|&(_, mention)| mention).collect();
        for (id, mention) in unsorted {
            let web = &mut self.all[id as usize];
            self.mentions[web.mentions.end as usize] = mention;
            web.mentions.end += 1;
            web.stays_home |= mention.constraint == Constraint::Memory;
        }
    }
}

fn copies(function: &Function) -> Vec<Copy> {
    let mut copies = Vec::with_capacity(function.ties.len() + function.edges.len());
    for tie in &function.ties {
        let frequency = function.frequency_at(function.operands[tie.source as usize].point);
        copies.push(Copy { destination: tie.destination, source: tie.source, frequency, tie: Some(tie.kind) });
    }
    for edge in &function.edges {
        for (argument, parameter) in function.passings(edge) {
            copies.push(Copy {
                destination: parameter as u32,
                source: argument as u32,
                frequency: edge.frequency,
                tie: None,
            });
        }
    }
    copies
}

/// Adds segments that overlap none of those that are there, and that all lie after the first `unmoved`.
fn merge(segments: &mut Segments, unmoved: usize, added: &[Segment]) {
    let rest: Segments = segments.drain(unmoved..).collect();
    let mut rest = rest.iter().peekable();
    for segment in added {
        while let Some(earlier) = rest.next_if(|other| other.start < segment.start) {
            append(segments, earlier.start, earlier.end);
        }
        append(segments, segment.start, segment.end);
    }
    rest.for_each(|later| append(segments, later.start, later.end));
}

/// For each operand, a list of those that it is copied from or to.
struct Links {
    heads: Vec<u32>,
    all: Vec<Link>,
}

struct Link {
    partner: u32,
    frequency: f32,
    hint: f32,
    next: u32,
}

impl Links {
    fn new(operands: usize) -> Self {
        Self { heads: vec![NONE; operands], all: Vec::new() }
    }

    fn add(&mut self, operand: u32, partner: u32, copy: &Copy) {
        let next = std::mem::replace(&mut self.heads[operand as usize], self.all.len() as u32);
        let hint = if copy.tie.is_some() { copy.weight() } else { copy.frequency };
        self.all.push(Link { partner, frequency: copy.frequency, hint, next });
    }

    fn of(&self, operand: usize) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.all.get(self.heads[operand] as usize), |link| self.all.get(link.next as usize))
    }
}
