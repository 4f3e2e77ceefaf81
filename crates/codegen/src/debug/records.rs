//! Which of the source's debug records are in force where each of its blocks starts.

use std::ops::Range;

use phinery_analysis::graph::Order;
use phinery_ir::{self as ir, Body, DebugKind, DebugRecord, EntityRef, Fragment, Md, MetadataStore, Opcode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lines::Scopes;

/// How many blocks the variables may visit together, for each instruction. Later ones are known only in the blocks that
/// have their records.
const STEPS_PER_INST: usize = 300;

/// What a record says. Records that say the same share one.
pub struct Claim<'a> {
    pub variable: usize,
    pub record: &'a DebugRecord,
    pub fragment: Option<Fragment>,
}

/// The claims that hold for one variable, in the order of their fragments.
pub type Claims = SmallVec<[u32; 2]>;

#[derive(Default)]
pub struct Records<'a> {
    /// Each variable's declaration and scope.
    pub variables: Vec<(Md, usize)>,
    pub claims: Vec<Claim<'a>>,
    /// By instruction, its position in its block.
    pub positions: Vec<u32>,
    /// By block, the claims in it, each with the position of the instruction that it stands before.
    pub within: Vec<Vec<(u32, u32)>>,
    /// By block, the claims that hold at its start.
    pub entering: Vec<Vec<u32>>,
    /// By variable, the claims that hold throughout its scope.
    pub fixed: Vec<Claims>,
}

impl<'a> Records<'a> {
    /// `is_fixed` says whether a declared address is the same throughout the function.
    pub fn new(
        body: &'a Body,
        metadata: &MetadataStore,
        scopes: &mut Scopes<'_>,
        is_fixed: impl Fn(ir::Value) -> bool,
    ) -> Self {
        let order: Vec<ir::Block> = Order::new(body, body.entry()).postorder.into_iter().rev().collect();
        let mut records = Self {
            positions: vec![0; body.value_bound()],
            within: vec![Vec::new(); body.block_bound()],
            entering: vec![Vec::new(); body.block_bound()],
            ..Self::default()
        };
        let mut numbers = FxHashMap::default();
        let mut known = FxHashMap::default();
        // By variable, its claims with the ranks of their blocks; and by scope, the ranks of the blocks that it has code in.
        let mut events: Vec<Vec<(u32, u32)>> = Vec::new();
        let mut spans: Vec<Range<u32>> = Vec::new();
        for (&block, rank) in order.iter().zip(0..) {
            let mut last = None;
            for (&inst, position) in body.insts(block).iter().zip(0..) {
                records.positions[inst.index()] = position;
                let place = body
                    .location(inst)
                    .and_then(|location| metadata.as_location(location))
                    .filter(|_| body.op(inst) != Opcode::Phi);
                if let Some(place) = place
                    .map(|place| (place.scope, place.inlined_at.expand()))
                    .filter(|&place| last.replace(place) != Some(place))
                {
                    widen(&mut spans, scopes.find(place.0, place.1), rank..rank + 1);
                }
                for record in body.records(inst).filter(|record| record.kind != DebugKind::Label) {
                    let inlined_at =
                        metadata.as_location(record.location).and_then(|location| location.inlined_at.expand());
                    let variable = *numbers.entry((record.variable, inlined_at)).or_insert_with(|| {
                        let scope = metadata
                            .field(record.variable, ir::Field::Scope)
                            .map_or(0, |scope| scopes.find(scope, inlined_at));
                        records.variables.push((record.variable, scope));
                        records.fixed.push(Claims::new());
                        events.push(Vec::new());
                        events.len() - 1
                    });
                    let key = (variable, record.kind as u8, record.operand.values(), record.expression);
                    let claim = *known.entry(key).or_insert_with(|| {
                        let fragment = record.expression.and_then(|expression| metadata.fragment(expression));
                        records.claims.push(Claim { variable, record, fragment });
                        records.claims.len() as u32 - 1
                    });
                    if record.kind == DebugKind::Declare
                        && record.operand.values().first().is_some_and(|&address| is_fixed(address))
                    {
                        let mut fixed = std::mem::take(&mut records.fixed[variable]);
                        records.apply(&mut fixed, claim);
                        records.fixed[variable] = fixed;
                    } else {
                        records.within[block.index()].push((position, claim));
                        events[variable].push((rank, claim));
                    }
                }
            }
        }
        include_inner_scopes(&mut spans, scopes);
        records.spread_all(body, &order, &events, &spans);
        records
    }

    /// Finds the claims that hold where each block starts. A variable is followed from its first record to its scope's end.
    fn spread_all(&mut self, body: &Body, order: &[ir::Block], events: &[Vec<(u32, u32)>], spans: &[Range<u32>]) {
        let mut ranks = vec![u32::MAX; body.block_bound()];
        order.iter().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let mut flow = Flow { body, order, ranks: &ranks, budget: STEPS_PER_INST * body.inst_count() };
        for (variable, events) in events.iter().enumerate() {
            let Some(&(first_rank, _)) = events.first() else { continue };
            let (_, scope) = self.variables[variable];
            flow.spread(self, events, first_rank..spans[scope].end);
        }
    }

    /// A claim ends those on any of the same bits.
    pub fn apply(&self, claims: &mut Claims, claim: u32) {
        let fragment_of = |claim: u32| self.claims[claim as usize].fragment;
        let Some(new) = fragment_of(claim) else { return *claims = smallvec::smallvec![claim] };
        claims.retain(|old| {
            fragment_of(*old)
                .is_some_and(|old| old.offset + old.size <= new.offset || new.offset + new.size <= old.offset)
        });
        claims
            .insert(claims.partition_point(|&old| fragment_of(old).is_some_and(|old| old.offset < new.offset)), claim);
    }
}

/// Each scope comes after its parent, so one pass backwards does it.
fn include_inner_scopes(spans: &mut Vec<Range<u32>>, scopes: &Scopes<'_>) {
    spans.resize(scopes.all.len(), 0..0);
    for (index, scope) in scopes.all.iter().enumerate().skip(1).rev() {
        let span = spans[index].clone();
        widen(spans, scope.parent, span);
    }
}

fn widen(spans: &mut Vec<Range<u32>>, scope: usize, added: Range<u32>) {
    spans.resize(spans.len().max(scope + 1), 0..0);
    let span = &mut spans[scope];
    if !added.is_empty() {
        *span = if span.start == span.end { added } else { span.start.min(added.start)..span.end.max(added.end) };
    }
}

struct Flow<'a> {
    body: &'a Body,
    /// Reverse postorder, and each block's rank in it.
    order: &'a [ir::Block],
    ranks: &'a [u32],
    budget: usize,
}

impl Flow<'_> {
    /// Finds what all paths agree on, for one variable. Nothing is known to hold in the blocks outside `span`.
    fn spread(&mut self, records: &mut Records<'_>, events: &[(u32, u32)], span: Range<u32>) {
        if span.len() < 2 && span.start == 0 || self.budget < span.len() {
            return;
        }
        // `None` until a block is first reached.
        let mut leaving: Vec<Option<Claims>> = vec![None; span.len()];
        let entering = |leaving: &[Option<Claims>], rank: u32| {
            let mut agreed: Option<Claims> = None;
            for pred in self
                .body
                .preds(self.order[rank as usize])
                .iter()
                .map(|edge| self.ranks[edge.from.index()])
                .filter(|&pred| pred != u32::MAX)
            {
                match (leaving.get(pred.wrapping_sub(span.start) as usize), &mut agreed) {
                    (None, _) => return Claims::new(),
                    (Some(None), _) => {}
                    (Some(Some(claims)), None) => agreed = Some(claims.clone()),
                    (Some(Some(claims)), Some(agreed)) => agreed.retain(|claim| claims.contains(claim)),
                }
            }
            agreed.unwrap_or_default()
        };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let Some(left) = self.budget.checked_sub(span.len()) else { return };
            self.budget = left;
            let mut events = events.iter().peekable();
            for (index, rank) in span.clone().enumerate() {
                let mut claims = entering(&leaving, rank);
                while let Some(&(_, claim)) = events.next_if(|event| event.0 == rank) {
                    records.apply(&mut claims, claim);
                }
                has_changed |= leaving[index].as_ref() != Some(&claims);
                leaving[index] = Some(claims);
            }
        }
        for rank in span.clone() {
            records.entering[self.order[rank as usize].index()].extend(entering(&leaving, rank));
        }
    }
}
