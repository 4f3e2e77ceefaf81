//! Switches. The cases are gathered into ranges, jump tables and bit tests, and a tree of comparisons, balanced by
//! weight, chooses among those.

use phinery_ir::{Inst, IntPredicate, Opcode};
use phinery_x86::{self as x86, Cond, Size};
use rustc_hash::FxHashMap;

use super::control::Destination;
use super::{Lowered, Lowering};
use crate::anchor::Symbol;
use crate::low::{Node, Op, Ty, Value, Weight, above};

const MIN_TABLE_RANGES: usize = 4;
/// A table may have this many entries for each case, or fewer when size counts.
const ENTRIES_PER_CASE: i128 = 10;
const ENTRIES_PER_CASE_FOR_SIZE: i128 = 3;
/// How many ranges ahead the search for the end of a table looks.
const MAX_LOOKAHEAD: usize = 512;
/// A table starts at zero if that costs no more entries than this, which saves the subtraction.
const MAX_LEADING_ENTRIES: i128 = 8;
/// So few clusters are tested one after another.
const MAX_CHAIN: usize = 3;

/// Consecutive values with one destination.
#[derive(Clone, Copy)]
struct Range {
    low: i128,
    high: i128,
    destination: usize,
    weight: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Compare,
    Table,
    BitTests,
}

#[derive(Clone, Copy)]
struct Cluster<'a> {
    ranges: &'a [Range],
    method: Method,
}

impl Cluster<'_> {
    fn low(&self) -> i128 {
        self.ranges[0].low
    }

    fn high(&self) -> i128 {
        self.ranges[self.ranges.len() - 1].high
    }

    fn weight(&self) -> f32 {
        self.ranges.iter().map(|range| range.weight).sum()
    }
}

/// The values of a cluster that have one destination, as bits.
struct BitTest {
    destination: usize,
    bits: u64,
    weight: f32,
}

struct Switch {
    /// Extended to `size`.
    value: Value,
    size: Size,
    is_signed: bool,
    destinations: Vec<Destination>,
    /// `None` if it is unreachable.
    default: Option<Destination>,
    /// Of the kind that all its weights have.
    weight: Weight,
}

/// What is known where a part of the tree starts.
#[derive(Clone, Copy)]
struct Scope {
    low: i128,
    high: i128,
    default_weight: f32,
}

impl Lowering<'_> {
    pub fn switch(&mut self, inst: Inst) -> Lowered<()> {
        let body = self.body;
        let (&condition, cases) = body.operands(inst).split_first().expect("a condition");
        let width = body.ty(condition).int_width().unwrap_or(0);
        let value = self.value(condition);
        if cases.is_empty() || width > 64 {
            return self.switch_by_chain(value, width, cases);
        }
        let stated = self.stated_weights(inst).filter(|weights| weights.iter().any(|&weight| weight > 0.0));
        // Edge 0 is the default. No weight is zero, so that each can be divided by a sum of others.
        let weight_of = |index: usize| stated.as_ref().map_or(1.0, |weights| weights[index] + 0.01);
        let span = |read: &dyn Fn(phinery_ir::Value) -> i128| {
            cases.iter().map(|&case| read(case)).max().unwrap_or(0)
                - cases.iter().map(|&case| read(case)).min().unwrap_or(0)
        };
        let signed = |case| body.as_signed(case).unwrap_or(0);
        let unsigned = |case| body.as_int(case).unwrap_or(0) as i128;
        // The cases are read in the way that leaves them closer together.
        let is_signed = span(&signed) < span(&unsigned);
        let key = |case| if is_signed { signed(case) } else { unsigned(case) };
        let (mut ranges, destinations) = self.ranges_of(cases, key, weight_of)?;

        let size = Ty::of_width(width).size();
        let is_exhaustive = body.op(body.leader(body.succs(self.block)[0])) == Opcode::Unreachable;
        let switch = Switch {
            value: self.extend(value, width, size.bits(), is_signed),
            size,
            is_signed,
            destinations,
            default: if is_exhaustive { None } else { Some(self.destination(0)?) },
            weight: if stated.is_some() { Weight::Stated(0.0) } else { Weight::Guessed(0.0) },
        };
        let (low, high) = match is_signed {
            true => (-1 << (width - 1), (1 << (width - 1)) - 1),
            false => (0, i128::from(!(self.low.zeros[switch.value.index()] | above(width)))),
        };
        ranges.retain(|range| range.low <= high);
        let clusters = self.clusters(&ranges);
        self.search(
            &switch,
            &clusters,
            Scope { low, high, default_weight: if is_exhaustive { 0.0 } else { weight_of(0) } },
        );
        Ok(())
    }

    /// The cases as ranges in order, and the destinations that those name by number.
    fn ranges_of(
        &mut self,
        cases: &[phinery_ir::Value],
        key: impl Fn(phinery_ir::Value) -> i128,
        weight_of: impl Fn(usize) -> f32,
    ) -> Lowered<(Vec<Range>, Vec<Destination>)> {
        let mut destinations = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut ranges = Vec::with_capacity(cases.len());
        for (&case, edge) in cases.iter().zip(1..) {
            let destination = *numbers.entry(self.destination(edge)?).or_insert_with_key(|destination| {
                destinations.push(destination.clone());
                destinations.len() - 1
            });
            let key = key(case);
            ranges.push(Range { low: key, high: key, destination, weight: weight_of(edge) });
        }
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let continues = next.low == range.high + 1 && next.destination == range.destination;
            if continues {
                range.high = next.high;
                range.weight += next.weight;
            }
            continues
        });
        Ok((ranges, destinations))
    }

    fn switch_by_chain(&mut self, value: Value, width: u32, cases: &[phinery_ir::Value]) -> Lowered<()> {
        for (index, &case) in cases.iter().enumerate() {
            let case = self.value(case);
            let is_it = self.compare(IntPredicate::Eq, width, value, case);
            let destination = self.destination(index + 1)?;
            let next = Destination::plain(self.low.add_inner_block());
            self.branch_on(is_it, Weight::Guessed(1.0 / (cases.len() + 1 - index) as f32), [&destination, &next], 0);
            self.low.block = next.block;
        }
        self.follow(0)
    }

    /// From the left, each cluster takes as many ranges as it can.
    fn clusters<'r>(&self, mut ranges: &'r [Range]) -> Vec<Cluster<'r>> {
        let entries_per_case = if self.settings.prefers_size { ENTRIES_PER_CASE_FOR_SIZE } else { ENTRIES_PER_CASE };
        let is_dense =
            |ranges: &[Range], cases: i128| ranges[ranges.len() - 1].high - ranges[0].low < entries_per_case * cases;
        let cases_in = |ranges: &[Range]| ranges.iter().map(|range| range.high - range.low + 1).sum::<i128>();
        let is_all_dense = !ranges.is_empty() && is_dense(ranges, cases_in(ranges));
        let mut clusters = Vec::new();
        while !ranges.is_empty() {
            let mut for_table = if is_all_dense { ranges.len() } else { 0 };
            let mut cases = 0;
            for count in 1..=ranges.len().min(MAX_LOOKAHEAD) {
                cases += cases_in(&ranges[count - 1..count]);
                if is_dense(&ranges[..count], cases) {
                    for_table = for_table.max(count);
                }
            }
            let for_bits = ranges_for_bit_tests(ranges);
            let (count, method) = match () {
                () if for_bits > 0 && for_bits >= for_table => (for_bits, Method::BitTests),
                () if for_table >= MIN_TABLE_RANGES && self.settings.uses_jump_tables => (for_table, Method::Table),
                () if for_bits > 0 => (for_bits, Method::BitTests),
                () => (1, Method::Compare),
            };
            let taken;
            (taken, ranges) = ranges.split_at(count);
            clusters.push(Cluster { ranges: taken, method });
        }
        clusters
    }

    fn search(&mut self, switch: &Switch, clusters: &[Cluster<'_>], scope: Scope) {
        if clusters.len() <= MAX_CHAIN {
            return self.test_in_turn(switch, clusters, scope);
        }
        let total: f32 = clusters.iter().map(Cluster::weight).sum();
        let mut left_weight = clusters[0].weight();
        let mut middle = 1;
        // Neither side gets less than an eighth, which keeps the tree shallow whatever the weights.
        let least = clusters.len().div_ceil(8);
        while middle < least || middle < clusters.len() - least && 2.0 * left_weight + clusters[middle].weight() < total
        {
            left_weight += clusters[middle].weight();
            middle += 1;
        }
        let pivot = clusters[middle].low();
        let is_less = self.low.compare_with(
            if switch.is_signed { Cond::L } else { Cond::B },
            switch.size,
            switch.value,
            pivot as u64,
        );
        let sides = [(); 2].map(|()| Destination::plain(self.low.add_inner_block()));
        let default_weight = scope.default_weight / 2.0;
        let chance = (left_weight + default_weight) / (total + scope.default_weight);
        self.branch_on(is_less, Weight::Stated(chance), sides.each_ref(), 0);
        self.low.block = sides[0].block;
        self.search(switch, &clusters[..middle], Scope { high: pivot - 1, default_weight, ..scope });
        self.low.block = sides[1].block;
        self.search(switch, &clusters[middle..], Scope { low: pivot, default_weight, ..scope });
    }

    fn test_in_turn(&mut self, switch: &Switch, clusters: &[Cluster<'_>], scope: Scope) {
        let mut clusters = clusters.to_vec();
        clusters.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        let covered: i128 = clusters.iter().map(|cluster| cluster.high().min(scope.high) - cluster.low() + 1).sum();
        // If the clusters leave no value out, the last needs no test.
        let default = switch.default.as_ref().filter(|_| covered <= scope.high - scope.low);
        let mut weight_left = clusters.iter().map(Cluster::weight).sum::<f32>() + scope.default_weight;
        for (position, cluster) in clusters.iter().enumerate() {
            let is_last = position + 1 == clusters.len();
            let next = if is_last { default.cloned() } else { Some(Destination::plain(self.low.add_inner_block())) };
            let weight = switch.weight.with((cluster.weight() / weight_left).min(1.0));
            self.test_cluster(switch, cluster, scope, next.as_ref().map(|next| (next, weight)), is_last);
            weight_left -= cluster.weight();
            if let Some(next) = next.filter(|_| !is_last) {
                self.low.block = next.block;
            }
        }
        if clusters.is_empty() {
            match default {
                Some(default) => self.jump_to(default),
                None => self.end_unreachably(),
            }
        }
    }

    /// `otherwise` is where a value outside the cluster goes, with the chance that it is inside. If the cluster is the
    /// last, that is the default, so the cluster may grow.
    fn test_cluster(
        &mut self,
        switch: &Switch,
        cluster: &Cluster<'_>,
        scope: Scope,
        otherwise: Option<(&Destination, Weight)>,
        is_last: bool,
    ) {
        let ty = Ty::of_size(switch.size);
        let limit = if cluster.method == Method::BitTests {
            63 - (cluster.high() - cluster.low())
        } else {
            MAX_LEADING_ENTRIES
        };
        let starts_at_zero = cluster.method != Method::Compare && is_last && (0..=limit).contains(&cluster.low());
        let origin = if starts_at_zero { 0 } else { cluster.low() };
        let index = self.low.with_constant(Op::Sub, ty, switch.value, origin as u64);
        let own = &switch.destinations[cluster.ranges[0].destination];
        if let Some((outside, weight)) = otherwise.filter(|_| origin > scope.low || cluster.high() < scope.high) {
            let is_inside = match () {
                () if origin == cluster.high() => {
                    self.low.compare_with(Cond::E, switch.size, switch.value, origin as u64)
                }
                () if origin <= scope.low && !switch.is_signed && cluster.method == Method::Compare => {
                    self.low.compare_with(Cond::Be, switch.size, switch.value, cluster.high() as u64)
                }
                () => self.low.compare_with(Cond::Be, switch.size, index, (cluster.high() - origin) as u64),
            };
            if cluster.method == Method::Compare {
                return self.branch_on(is_inside, weight, [own, outside], 0);
            }
            let inside = Destination::plain(self.low.add_inner_block());
            self.branch_on(is_inside, weight, [&inside, outside], 0);
            self.low.block = inside.block;
        }
        match cluster.method {
            Method::Compare => self.jump_to(own),
            Method::Table => self.jump_through_table(switch, cluster, index, origin, scope),
            Method::BitTests => self.test_bits(switch, cluster, index, origin, scope),
        }
    }

    fn jump_through_table(&mut self, switch: &Switch, cluster: &Cluster<'_>, index: Value, origin: i128, scope: Scope) {
        let mut successors: Vec<(&Destination, f32)> = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut table = Vec::new();
        let mut successor_of = |key: Option<usize>, weight: f32| {
            let destination = key.map(|key| &switch.destinations[key]).or(switch.default.as_ref())?;
            let number = *numbers.entry(key).or_insert_with(|| {
                successors.push((destination, 0.0));
                successors.len() - 1
            });
            successors[number].1 += weight;
            Some(number as u32)
        };
        for range in cluster.ranges {
            let own = successor_of(Some(range.destination), range.weight).expect("a case has a destination");
            let start = (range.low - origin) as usize;
            if table.len() < start {
                table.resize(
                    start,
                    successor_of(None, scope.default_weight / (2 * cluster.ranges.len()) as f32).unwrap_or(own),
                );
            }
            table.resize((range.high - origin) as usize + 1, own);
        }
        let index = self.resize(index, switch.size.bits(), 64);
        let number = self.low.jump_tables.len() as i64;
        self.low.jump_tables.push(table);
        let address = self.relative_address(Symbol::JumpTable(number as u32));
        self.low.append(Node::new(Op::JumpTable, Ty::Void, &[index, address]).with_imm(number));
        for (destination, weight) in successors {
            self.low.add_edge(destination.block, &destination.args, switch.weight.with(weight));
        }
    }

    fn test_bits(&mut self, switch: &Switch, cluster: &Cluster<'_>, index: Value, origin: i128, scope: Scope) {
        let mut tests: Vec<BitTest> = Vec::new();
        for &Range { low, high, destination, weight } in cluster.ranges {
            let bits = above((low - origin) as u32) & !above((high - origin) as u32 + 1);
            match tests.iter_mut().find(|test| test.destination == destination) {
                Some(test) => {
                    test.bits |= bits;
                    test.weight += weight;
                }
                None => tests.push(BitTest { destination, bits, weight }),
            }
        }
        tests.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let covered = tests.iter().fold(0, |all, test| all | test.bits);
        let has_gaps = covered != !above((cluster.high() - origin) as u32 + 1);
        // Unless some value goes to the default, the least likely destination needs no test.
        let last = match switch.default.as_ref().filter(|_| has_gaps) {
            Some(default) => default,
            None => &switch.destinations[tests.pop().expect("a test").destination],
        };
        let size = if cluster.high() - origin < 32 { Size::Dword } else { Size::Qword };
        let mut weight_left = cluster.weight() + scope.default_weight / 2.0;
        for BitTest { destination, bits, weight } in tests {
            let is_it = if bits.is_power_of_two() {
                self.low.compare_with(Cond::E, Size::Dword, index, bits.ilog2().into())
            } else {
                let bits = self.low.int(bits);
                self.low.flags(x86::Op::Bt, size, Cond::B, &[bits, index])
            };
            let next = Destination::plain(self.low.add_inner_block());
            self.branch_on(
                is_it,
                switch.weight.with((weight / weight_left).min(1.0)),
                [&switch.destinations[destination], &next],
                0,
            );
            weight_left -= weight;
            self.low.block = next.block;
        }
        self.jump_to(last);
    }
}

/// How many of the first ranges lie within one word and have so few destinations that bit tests beat comparisons.
fn ranges_for_bit_tests(ranges: &[Range]) -> usize {
    /// For one, two and three destinations.
    const COMPARISONS_TO_BEAT: [usize; 3] = [3, 5, 6];
    let mut destinations = smallvec::SmallVec::<[usize; 4]>::new();
    let mut comparisons = 0;
    let mut best = 0;
    for (index, range) in ranges.iter().take_while(|range| range.high - ranges[0].low < 64).enumerate() {
        if !destinations.contains(&range.destination) {
            destinations.push(range.destination);
        }
        comparisons += 1 + usize::from(range.low != range.high);
        match COMPARISONS_TO_BEAT.get(destinations.len() - 1) {
            Some(&needed) if comparisons >= needed => best = index + 1,
            Some(_) => {}
            None => break,
        }
    }
    best
}
