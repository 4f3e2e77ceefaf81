//! Places the stores of a web into its slot.
//!
//! After a definition in a register the web is *dirty*: its slot is stale. It must be clean wherever it leaves the
//! registers. So every path from such a definition to such a departure needs one store, and the cheapest set of places
//! is a minimum cut. Any cut is right, because each way from a dirty node to a clean one gets its store.

use crate::Location;
use crate::liveness::{Segment, covers};
use crate::resolve::{Itinerary, Resolver, Site, Step};

/// One end of a way along which the web flows in registers.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Definition,
    Node(u32),
    Departure,
}

/// A way, and the store that would make the web clean on it.
struct Way {
    from: End,
    to: End,
    cost: f32,
    site: Site,
    source: Location,
}

/// Where the web may have become dirty, and the first place after that at which it could be stored.
#[derive(Clone, Copy)]
struct Origin {
    end: End,
    site: Site,
    source: Location,
}

/// The blocks in which a web has a register at some point, in order. Each has two nodes: its entry and its exit.
struct Blocks(Vec<u32>);

impl Blocks {
    fn entry(&self, block: u32) -> End {
        End::Node(2 * self.0.partition_point(|&other| other < block) as u32)
    }

    fn exit(&self, block: u32) -> End {
        End::Node(2 * self.0.partition_point(|&other| other < block) as u32 + 1)
    }
}

impl Resolver<'_> {
    pub fn add_stores(&mut self, itinerary: Itinerary<'_>) {
        let function = self.function;
        let mut blocks = Blocks(Vec::new());
        for stay in itinerary.stays {
            blocks.0.extend(function.blocks_of(stay.points));
        }
        blocks.0.dedup();
        let ways = self.ways(itinerary, &blocks);

        self.cut.reset(2 * blocks.0.len());
        for way in &ways {
            match (way.from, way.to) {
                (End::Node(from), End::Node(to)) => self.cut.link(from, to, way.cost, 0.0),
                (End::Node(from), _) => self.cut.repel(from, way.cost),
                (_, End::Node(to)) => self.cut.attract(to, way.cost),
                _ => {}
            }
        }
        self.cut.solve();
        let is_dirty =
            |end| if let End::Node(node) = end { self.cut.is_on_source_side(node) } else { end == End::Definition };
        for way in ways.iter().filter(|way| is_dirty(way.from) && !is_dirty(way.to)) {
            self.moves.push((way.site, itinerary.moving(way.source, itinerary.home)));
        }
    }

    fn ways(&self, itinerary: Itinerary<'_>, blocks: &Blocks) -> Vec<Way> {
        let function = self.function;
        let mut ways = Vec::new();
        let mut defs = self.webs.mentions_of(itinerary.web).iter().filter(|mention| mention.is_def).peekable();
        // `None` while the web is known to be clean.
        let mut origin: Option<Origin> = None;
        for (index, stay) in itinerary.stays.iter().enumerate() {
            for block in function.blocks_of(stay.points) {
                let data = function.block(block);
                let Segment { start, end } = stay.points.within(data.points());
                let after = |inst: u32, end| {
                    Some(Origin { end, site: Site::Before(inst + 1, Step::Between), source: stay.location })
                };
                if start == data.start() {
                    self.add_ways_into(block, itinerary, blocks, &mut ways);
                    origin = after(data.insts.start, blocks.entry(block));
                }
                while let Some(def) = defs.next_if(|def| def.point < end) {
                    if def.point >= start && def.point != data.start() {
                        origin = after(def.inst(), End::Definition);
                    }
                }

                let mut add = |origin: Option<Origin>, to| {
                    let way = |Origin { end, site, source }| Way { from: end, to, cost: data.frequency, site, source };
                    ways.extend(origin.map(way));
                };
                if end == data.end() {
                    add(origin.take(), blocks.exit(block));
                    self.add_departures_from(block, itinerary, stay.location, blocks, &mut ways);
                } else if itinerary.stays.get(index + 1).is_none_or(|next| next.points.start != end) {
                    let lives_on = covers(&itinerary.web.segments, end) && !self.is_defined_at(itinerary.web, end);
                    add(origin.take().filter(|_| lives_on), End::Departure);
                }
            }
        }
        ways
    }

    /// The ways into a block at whose start the web has a register.
    fn add_ways_into(&self, block: u32, itinerary: Itinerary<'_>, blocks: &Blocks, ways: &mut Vec<Way>) {
        let function = self.function;
        let parameter = self.parameter_of(block, itinerary.id);
        for &index in function.in_edges(block) {
            let edge = &function.edges[index as usize];
            let way = |from, source| Way {
                from,
                to: blocks.entry(block),
                cost: function.move_cost(edge),
                site: Site::Edge(index),
                source,
            };
            let argument = parameter.map(|position| edge.first_argument as usize + position);
            match argument.filter(|&argument| self.webs.of(function.operands[argument].var) != Some(itinerary.id)) {
                // An undefined parameter is whatever its register happens to hold.
                Some(argument) if self.locations[argument] == Location::Nowhere => {
                    ways.push(way(End::Definition, itinerary.location_at(function.block(block).start())));
                }
                Some(argument) => ways.push(way(End::Definition, self.locations[argument])),
                None => {
                    let source = itinerary.location_at(function.block(edge.from).end() - 1);
                    if source != itinerary.home {
                        ways.push(way(blocks.exit(edge.from), source));
                    }
                }
            }
        }
    }

    /// The edges out of a block along which the web goes from `source` to its home.
    fn add_departures_from(
        &self,
        block: u32,
        itinerary: Itinerary<'_>,
        source: Location,
        blocks: &Blocks,
        ways: &mut Vec<Way>,
    ) {
        let function = self.function;
        for index in function.block(block).out_edges.clone() {
            let edge = &function.edges[index as usize];
            let start = function.block(edge.to).start();
            if itinerary.location_at(start) != itinerary.home || !covers(&itinerary.web.segments, start) {
                continue;
            }
            let argument =
                self.parameter_of(edge.to, itinerary.id).map(|position| edge.first_argument as usize + position);
            if argument.is_none_or(|argument| self.webs.of(function.operands[argument].var) == Some(itinerary.id)) {
                let cost = function.move_cost(edge);
                ways.push(Way { from: blocks.exit(block), to: End::Departure, cost, site: Site::Edge(index), source });
            }
        }
    }
}
