//! Finds the region of the control flow in which a bundle had best have one register that is not free everywhere.
//!
//! At the entry and at the exit of each block the web is either in that register or not. Mentions pull towards it, the
//! places where it is taken push away, and each change costs a move at that place's frequency. The cheapest choice is a
//! minimum cut. LLVM approximates the same problem with a Hopfield network.

use std::ops::Range;

use crate::assign::{Assigner, Hints};
use crate::bundle::Stage;
use crate::function::NONE;
use crate::liveness::{Segment, Segments, append};
use crate::matrix::members;
use crate::min_cut::MinCut;
use crate::webs::Mention;
use crate::{Function, Home};

/// How many registers are tried in full.
const CANDIDATES: usize = 2;

/// How many spans the searches may look at, for each instruction of the function.
const SPANS_PER_INST: usize = 200;

/// A search can save no more than the bundle's mentions cost. It is made only if they cost this share of an average
/// instruction for each span that it would look at.
const MIN_GAIN_PER_SPAN: f32 = 0.1;
/// So few spans are looked at whatever they may save.
const FEW_SPANS: u32 = 16;

/// What leaving the register costs, beside entering it, if the web's home is kept up to date for little.
const CHEAP_STORE: f32 = 0.1;
/// That is so if a bundle's mentions cost this many times as much as the web's definitions.
const MENTIONS_PER_CHEAP_DEF: f32 = 8.0;

/// The part of one segment in one block.
struct Span {
    block: u32,
    points: Segment,
    mentions: Range<usize>,
    frequency: f32,
    is_live_in: bool,
    is_live_out: bool,
    free: u16,
    /// From the first to the last instruction at which the candidate is taken.
    taken: Option<Range<u32>>,
}

/// The working memory of the search.
pub struct Regions {
    spans: Vec<Span>,
    /// For each block, the span that is live out of it.
    exits: Vec<u32>,
    cut: MinCut,
    budget: usize,
    /// Of the function's instructions.
    mean_frequency: f32,
}

impl Regions {
    pub fn new(function: &Function) -> Self {
        let executed: f32 = function.blocks.iter().map(|block| block.frequency * block.insts.len() as f32).sum();
        Self {
            spans: Vec::new(),
            exits: Vec::new(),
            cut: MinCut::default(),
            budget: SPANS_PER_INST * function.insts.len(),
            mean_frequency: executed / function.insts.len() as f32,
        }
    }
}

pub struct Region {
    register: u8,
    segments: Segments,
    /// Of the moves at its borders, and of the mentions outside it.
    pub cost: f32,
}

const fn entry_of(span: usize) -> u32 {
    2 * span as u32
}

const fn exit_of(span: usize) -> u32 {
    2 * span as u32 + 1
}

/// What it costs to serve some mentions of one block from home: at most one load.
fn load_cost(mentions: &[Mention], frequency: f32) -> f32 {
    mentions.iter().map(|mention| mention.cost).sum::<f32>().min(frequency)
}

impl Assigner<'_> {
    pub(super) fn best_region(&mut self, id: u32, registers: u16, hints: &Hints) -> Option<Region> {
        if self.regions.budget == 0 || !self.is_worth_a_search(id) {
            return None;
        }
        self.find_spans(id, registers);
        let class = self.web(id).class;
        let mut best: Option<Region> = None;
        for register in self.promising_registers(id, registers, hints) {
            let Some(mut region) = self.region_for(id, register) else { continue };
            region.cost -= self.hinted_gain(id, &region, hints);
            if self.unsaved(class) >> register & 1 != 0 {
                region.cost += super::FIRST_USERS_SHARE * self.machine.save_cost;
            }
            if best.as_ref().is_none_or(|best| region.cost < best.cost) {
                best = Some(region);
            }
        }
        for span in &self.regions.spans {
            self.regions.exits[span.block as usize] = NONE;
        }
        best
    }

    pub(super) fn split_off_region(&mut self, id: u32, region: Region, rounds: u8) {
        self.enqueue_rest(id, &region.segments, rounds);
        let inside = self.add_bundle(id, region.segments, Stage::Global(rounds));
        self.assign(inside, region.register);
    }

    fn is_worth_a_search(&self, id: u32) -> bool {
        let bundle = &self.bundles[id as usize];
        let blocks =
            |segment: &Segment| self.function.block_at(segment.end - 1) - self.function.block_at(segment.start) + 1;
        let spans: u32 = bundle.segments.iter().map(blocks).sum();
        spans <= FEW_SPANS || bundle.cost >= MIN_GAIN_PER_SPAN * self.regions.mean_frequency * spans as f32
    }

    /// A tenth of what its hints promise, since some of them lie outside the region.
    fn hinted_gain(&self, id: u32, region: &Region, hints: &Hints) -> f32 {
        (0.1 * hints.gains[usize::from(region.register)]).min(self.bundles[id as usize].cost)
    }

    fn find_spans(&mut self, id: u32, registers: u16) {
        let function = self.function;
        let matrix = &self.matrices[self.web(id).class as usize];
        let bundle = &self.bundles[id as usize];
        let mentions = bundle.mentions(&self.mentions);
        let Regions { spans, exits, budget, .. } = &mut self.regions;
        spans.clear();
        exits.resize(function.blocks.len(), NONE);
        let mut next = 0;
        for segment in &bundle.segments {
            for block in function.blocks_of(*segment) {
                let data = function.block(block);
                let points = segment.within(data.points());
                let first = next;
                next += mentions[first..].iter().take_while(|mention| mention.point < points.end).count();
                let is_live_out = points.end == data.end();
                if is_live_out {
                    exits[block as usize] = spans.len() as u32;
                }
                spans.push(Span {
                    block,
                    points,
                    mentions: first..next,
                    frequency: data.frequency,
                    is_live_in: points.start == data.start(),
                    is_live_out,
                    free: matrix.free(registers, &[points]),
                    taken: None,
                });
            }
        }
        *budget = budget.saturating_sub(spans.len());
    }

    /// The registers that are free at the most mentions, and taken in the fewest other places.
    fn promising_registers(&self, id: u32, registers: u16, hints: &Hints) -> impl Iterator<Item = u8> + use<> {
        let bundle = &self.bundles[id as usize];
        let mentions = bundle.mentions(&self.mentions);
        let class = self.web(id).class;
        let hottest = mentions.iter().map(|mention| mention.cost).fold(0.0, f32::max);
        let mut losses = hints.gains.map(|gain| -0.5 * gain);
        for span in &self.regions.spans {
            // A hot place without mentions is avoided at its border, which is no hotter than the mentions around it.
            let loss = load_cost(&mentions[span.mentions.clone()], span.frequency) + 0.25 * span.frequency.min(hottest);
            members(registers & !span.free).for_each(|register| losses[usize::from(register)] += loss);
        }
        members(self.unsaved(class)).for_each(|register| losses[usize::from(register)] += self.machine.save_cost);
        let mut ranked: smallvec::SmallVec<[u8; 16]> =
            self.machine.order[class as usize].into_iter().filter(|register| registers >> register & 1 != 0).collect();
        ranked.sort_by(|&a, &b| losses[usize::from(a)].total_cmp(&losses[usize::from(b)]));
        // Equal losses mostly mean that two registers are taken at the same places.
        ranked.dedup_by_key(|register| losses[usize::from(*register)]);
        ranked.into_iter().take(CANDIDATES)
    }

    fn region_for(&mut self, id: u32, register: u8) -> Option<Region> {
        let function = self.function;
        let web = self.web(id);
        let bundle = &self.bundles[id as usize];
        let mentions = bundle.mentions(&self.mentions);
        let Regions { spans, exits, cut, .. } = &mut self.regions;
        let def_cost: f32 =
            self.webs.mentions_of(web).iter().filter(|mention| mention.is_def).map(|mention| mention.cost).sum();
        let store =
            if web.home != Home::Slot || MENTIONS_PER_CHEAP_DEF * def_cost < bundle.cost { CHEAP_STORE } else { 1.0 };

        cut.reset(2 * spans.len());
        let mut cost_at_home = 0.0;
        for (index, span) in spans.iter_mut().enumerate() {
            let is_free = span.free >> register & 1 != 0;
            let taken =
                if is_free { None } else { self.matrices[web.class as usize].taken_within(register, span.points) };
            span.taken = taken.map(|points| points.start / 2..points.end.div_ceil(2));
            cost_at_home += add_terms(cut, index, span, &mentions[span.mentions.clone()], store, function);
            for &edge in function.in_edges(span.block).iter().filter(|_| span.is_live_in) {
                let edge = &function.edges[edge as usize];
                let pred = exits[edge.from as usize];
                if pred != NONE {
                    let cost = function.move_cost(edge);
                    cut.link(exit_of(pred as usize), entry_of(index), store * cost, cost);
                }
            }
        }
        let saving = cut.solve();

        let mut segments = Segments::new();
        for (index, span) in spans.iter().enumerate() {
            let at_entry = span.is_live_in && cut.is_on_source_side(entry_of(index));
            let at_exit = span.is_live_out && cut.is_on_source_side(exit_of(index));
            add_parts(&mut segments, span, &mentions[span.mentions.clone()], at_entry, at_exit);
        }
        (saving > 0.0 && !segments.is_empty()).then_some(Region { register, segments, cost: cost_at_home - saving })
    }
}

/// The mentions before and after the instructions at which the register is taken. If there are none, all are both.
fn outside<'a>(mentions: &'a [Mention], span: &Span) -> (&'a [Mention], &'a [Mention]) {
    let Some(taken) = &span.taken else { return (mentions, mentions) };
    let before = mentions.partition_point(|mention| mention.inst() < taken.start);
    let after = mentions.partition_point(|mention| mention.inst() < taken.end);
    (&mentions[..before], &mentions[after..])
}

/// Tells the cut what one span prefers. Returns what the span costs if the web enters and leaves it at home.
fn add_terms(
    cut: &mut MinCut,
    index: usize,
    span: &Span,
    mentions: &[Mention],
    store: f32,
    function: &Function,
) -> f32 {
    let frequency = span.frequency;
    let entry = entry_of(index);
    let exit = exit_of(index);
    if span.taken.is_none() && mentions.is_empty() {
        if span.is_live_in && span.is_live_out {
            cut.link(entry, exit, store * frequency, frequency);
        }
        return 0.0;
    }
    let insts = &function.block(span.block).insts;
    let (leading, trailing) = outside(mentions, span);
    let mut cost = if span.taken.is_some() { load_cost(&mentions[leading.len()..], frequency) } else { 0.0 };
    if span.is_live_in {
        if span.taken.as_ref().is_some_and(|taken| taken.start == insts.start) {
            cut.repel(entry, f32::MAX);
        } else if leading.is_empty() {
            cut.repel(entry, store * frequency);
        } else {
            cost += load_cost(leading, frequency);
            cut.attract(entry, load_cost(leading, frequency));
        }
    }
    if span.is_live_out {
        if span.taken.as_ref().is_some_and(|taken| taken.end == insts.end) {
            cut.repel(exit, f32::MAX);
        } else if trailing.is_empty() {
            cut.repel(exit, frequency);
        } else {
            // The register holds the web after its last mention anyway, unless that could have read memory.
            let gain = store * load_cost(trailing, frequency);
            cost += gain;
            cut.attract(exit, gain);
        }
    }
    cost
}

/// Appends the parts of a span that have the register.
fn add_parts(segments: &mut Segments, span: &Span, mentions: &[Mention], at_entry: bool, at_exit: bool) {
    let Segment { start, end } = span.points;
    if span.taken.is_none() && at_entry && at_exit {
        return append(segments, start, end);
    }
    let (leading, trailing) = outside(mentions, span);
    if at_entry {
        let last_inst = leading.last().map_or(start / 2, Mention::inst);
        append(segments, start, end.min(2 * last_inst + 2));
    }
    if at_exit {
        let first_inst = trailing.first().map_or(end / 2 - 1, Mention::inst);
        append(segments, start.max(2 * first_inst), end);
    }
}
