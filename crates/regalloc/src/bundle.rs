//! A bundle: a part of a web that gets one register, or none.

use std::ops::Range;

use crate::liveness::{Segment, Segments, total_length};
use crate::webs::Mention;
use crate::{Class, Location};

/// Added to every length, so that very short bundles do not differ wildly in density.
const LENGTH_BIAS: f32 = 6.0;

/// What is still open to a bundle that finds no register. Stages only advance, which is why allocation ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Stage {
    /// It waits until all others have had their turn, so that it sees the gaps that they leave.
    New,
    /// It may be split across blocks, and has been this many times.
    Global(u8),
    /// It may be split within blocks.
    Local,
    /// It covers one instruction, which needs the register.
    Minimal,
}

pub struct Bundle {
    pub web: u32,
    pub segments: Segments,
    pub mentions: Range<u32>,
    /// What it costs to have no register at all.
    pub cost: f32,
    /// That, for each point at which it holds one. A denser bundle may evict it.
    pub density: f32,
    pub length: u32,
    pub stage: Stage,
    /// The number of its register within its class.
    pub register: Option<u8>,
}

impl Bundle {
    pub fn new(web: u32, segments: Segments, mentions: Range<u32>, all: &[Mention], stage: Stage) -> Self {
        let cost = all[mentions.start as usize..mentions.end as usize].iter().map(|mention| mention.cost).sum();
        let length = total_length(&segments);
        let density = if stage == Stage::Minimal { f32::INFINITY } else { cost / (length as f32 + LENGTH_BIAS) };
        Self { web, segments, mentions, cost, density, length, stage, register: None }
    }

    #[inline]
    pub fn mentions<'a>(&self, all: &'a [Mention]) -> &'a [Mention] {
        &all[self.mentions.start as usize..self.mentions.end as usize]
    }

    pub fn location(&self, class: Class) -> Option<Location> {
        self.register.map(|number| Location::Register(class.first() + number))
    }

    /// From its first point to its last.
    #[inline]
    pub fn hull(&self) -> Segment {
        Segment { start: self.segments[0].start, end: self.segments[self.segments.len() - 1].end }
    }
}
