//! Replaces a loop with what it leaves behind: the closed forms of its values, and one `memset` or `memcpy` for a
//! store that fills memory without gaps. A loop that is sure to end and has no other effect is then not run at all.

use phinery_analysis::graph::Forest;
use phinery_analysis::{Aliases, Extent, Loop};
use phinery_ir::{Align, Block, Body, Edge, Inst, Intrinsic, Opcode, Row, Type, Value};
use phinery_scev::{Builder, Evolution, Expr};
use smallvec::{SmallVec, smallvec};

use super::expansion::Site;
use crate::tools::{Users, repeated_byte};
use crate::unit::Unit;

/// The most that one value's closed form may cost, in instructions.
const MAX_COST: u32 = 48;
/// A loop with more instructions is not looked at.
const MAX_SIZE: usize = 200;
const MAX_SOURCES: usize = 16;

/// A pointer, as an offset from one that is defined before the loop.
#[derive(Clone, Copy)]
struct Start {
    base: Value,
    offset: Expr,
}

struct Fill {
    dest: (Start, Align),
    /// Where to copy from, or else the byte.
    source: Result<(Start, Align), Value>,
    len: Expr,
    /// If this is false there may be gaps, or the two ranges may overlap, and the loop has to run.
    is_allowed: Expr,
}

struct Replacement {
    preheader: Block,
    exit: Edge,
    /// The values that are used after the loop, each with its base if it is a pointer.
    results: Vec<(Inst, Option<Value>, Expr)>,
    fill: Option<Fill>,
}

struct Planner<'a> {
    unit: &'a Unit<'a>,
    body: &'a Body,
    forest: &'a Forest<Block>,
    aliases: Aliases<'a>,
    users: std::cell::OnceCell<Users>,
}

pub(crate) fn replace_loops(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops) = (unit.dominators(), unit.loops());
    let (forest, mut evolution) =
        (loops.snapshot(unit.body), Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops));
    let planner = Planner { unit, body: unit.body, forest, aliases: unit.aliases(), users: Default::default() };
    let plan = |id| planner.plan(&mut evolution, id, loops.preheader(planner.body, id)?);
    let plans: Vec<_> = forest.iter().filter(|&id| forest.is_innermost(id)).filter_map(plan).collect();
    let (exprs, mut skips) = (evolution.into_exprs(), Vec::new());
    for Replacement { preheader: block, exit, results, fill } in plans {
        let address = |unit: &mut Unit<'_>, Start { base, offset }| {
            let [offset] = Site { unit, forest, block }.expand(&exprs, [offset]);
            let base = unit.body.resolve(base);
            let row = Row::gep(unit.body.ty(base), Type::I8, &[base, offset]);
            Site { unit, forest, block }.emit(row)
        };
        let final_value = |&(inst, base, offset): &(Inst, Option<Value>, Expr)| match base {
            Some(base) => (inst, address(unit, Start { base, offset })),
            None => (inst, Site { unit, forest, block }.expand(&exprs, [offset])[0]),
        };
        let values: Vec<(Inst, Value)> = results.iter().map(final_value).collect();
        let call = fill.map(|Fill { dest, source, len, is_allowed }| {
            let [len, is_allowed] = Site { unit, forest, block }.expand(&exprs, [len, is_allowed]);
            let to = (address(unit, dest.0), dest.1);
            let (intrinsic, from) = source.map_or_else(
                |byte| (Intrinsic::Memset, (byte, Align::ONE)),
                |(start, align)| (Intrinsic::Memcpy, (address(unit, start), align)),
            );
            (intrinsic, to, from, len, is_allowed)
        });
        skips.push((block, exit, values, call));
    }
    let changed = !skips.is_empty();
    let mut copies = crate::tools::Copies::default();
    // The way around each loop is a block that defines the loop's values anew, so that one repair serves every use.
    for (preheader, exit, values, call) in skips {
        let (module, body) = (unit.program.module, &mut *unit.body);
        let bypass = body.add_block();
        let mut is_allowed = body.bool(true);
        if let Some((intrinsic, to, mut from, len, test)) = call {
            if let Some(bits) = body.as_int(from.0) {
                from.0 = body.int(Type::I8, bits);
            } else if intrinsic == Intrinsic::Memset && body.is_constant(from.0) {
                from.0 = body.int(Type::I8, 0);
            }
            let row = unit.scratch.intrinsics.transfer(module, body, intrinsic, to, from, len);
            let call = body.append(bypass, row);
            body.set_location(call, body.location(body.terminator(preheader)));
            is_allowed = test;
        }
        body.append_jump(bypass, body.target(exit), &body.edge_args(exit));
        match body.as_int(is_allowed) {
            Some(1) => body.redirect(Edge::new(preheader, 0), bypass, &[]),
            _ => {
                let end = body.terminator(preheader);
                body[end] = Row::new(Opcode::Branch, Type::VOID, &[is_allowed]);
                body.add_edge(preheader, bypass, &[]);
                body.swap_successors(preheader, 0, 1);
            }
        }
        values.into_iter().for_each(|(original, value)| copies.stand_in(body, bypass, original, value));
    }
    if changed {
        unit.repair(copies);
    }
    changed
}

/// Does it store a constant, a byte or what was just loaded?
fn may_fill(body: &Body, store: Inst) -> bool {
    let is_filling = |row: &Row| row.op.is_constant() || row.op == Opcode::Load || row.ty == Type::I8;
    body.op(store) == Opcode::Store && body[store].is_plain_access() && is_filling(&body[body[store].stored_value()])
}

/// Is a load in the loop among the first values that `result` is computed from?
fn depends_on_memory(body: &Body, forest: &Forest<Block>, id: Loop, result: Inst) -> bool {
    let (mut sources, mut next): (SmallVec<[Inst; MAX_SOURCES]>, _) = (smallvec![result], 0);
    while let Some(&source) = sources.get(next) {
        next += 1;
        if body.op(source) == Opcode::Load {
            return true;
        }
        for inst in body.operands(source).iter().filter_map(|&operand| body.as_inst(operand)) {
            if sources.len() < MAX_SOURCES && forest.contains(id, body.block_of(inst)) && !sources.contains(&inst) {
                sources.push(inst);
            }
        }
    }
    false
}

impl Planner<'_> {
    fn plan(&self, evolution: &mut Evolution<'_, '_>, id: Loop, preheader: Block) -> Option<Replacement> {
        let (body, program, blocks) = (self.body, self.unit.program, self.forest.blocks(id));
        let insts = || blocks.iter().flat_map(|&block| body.insts(block)).copied();
        let has_effect = |&inst: &Inst| {
            !matches!(body.op(inst), Opcode::Jump | Opcode::Branch | Opcode::Switch)
                && !program.is_removable(body, inst)
                && body[inst].intrinsic() != Intrinsic::Assume
        };
        let mut effects = insts().filter(has_effect);
        let (store, None) = (effects.next(), effects.next()) else { return None };
        (store.is_none_or(|store| blocks.len() == 1 && may_fill(body, store))
            && insts().nth(MAX_SIZE).is_none()
            && !self.forest.has_irreducible_region(id))
        .then_some(())?;
        let mut exits = blocks
            .iter()
            .flat_map(|&block| body.out_edges(block))
            .filter(|&edge| !self.forest.contains(id, body.target(edge)));
        let exit = exits.next()?;
        exits.all(|other| other.from == exit.from && body.target(other) == body.target(exit)).then_some(())?;

        let users = self.users.get_or_init(|| Users::new(body));
        let is_used_later =
            |&inst: &Inst| users.of(inst).iter().any(|&user| !self.forest.contains(id, body.block_of(user)));
        let used: Vec<Inst> = insts().filter(is_used_later).collect();
        // Counting is the dearest part, and most loops leave a value that comes from memory.
        if used.iter().any(|&inst| depends_on_memory(body, self.forest, id, inst)) {
            return None;
        }
        let count = evolution.count(id).exact;
        if used.is_empty() && store.is_none() {
            return (count.is_some() || evolution.must_end(id, &blocks)).then_some(Replacement {
                preheader,
                exit,
                results: Vec::new(),
                fill: None,
            });
        }
        let count = count?;
        let fill = store.map_or(Some(None), |store| self.fill(evolution, id, store, exit, count).map(Some))?;
        let result = |inst: Inst| {
            let expr = evolution.of(inst.value())?;
            let last = evolution.exprs.at_iteration(expr, id, count)?;
            let start =
                if body.ty(inst).is_pointer() { Some(self.start(evolution, id, inst.value(), last)?) } else { None };
            let expr = start.map_or(last, |start| start.offset);
            (evolution.exprs.cost(expr)? <= MAX_COST).then_some((inst, start.map(|start| start.base), expr))
        };
        Some(Replacement { preheader, exit, results: used.into_iter().map(result).collect::<Option<_>>()?, fill })
    }

    /// The invariant `address`, in terms of the pointer from before the loop that `pointer` is derived from.
    fn start(&self, evolution: &mut Evolution<'_, '_>, id: Loop, pointer: Value, address: Expr) -> Option<Start> {
        let base = evolution.base_outside(pointer, id)?;
        let origin = evolution.of_in(base, self.forest.header(id))?;
        let offset = evolution.exprs.sub(address, origin);
        (evolution.exprs.cost(offset)? <= MAX_COST).then_some(Start { base, offset })
    }

    /// The first address of an access that moves on by its own size if `predicate` holds, and that every iteration makes.
    fn sweep(
        &self,
        evolution: &mut Evolution<'_, '_>,
        id: Loop,
        access: Inst,
        size: u64,
        predicate: Expr,
    ) -> Option<(Expr, (Start, Align))> {
        let pointer = self.body[access].address();
        let address = evolution.of_in(pointer, self.body.block_of(access))?;
        let address = evolution.exprs.given(address, predicate);
        let (first, _, _) = evolution
            .exprs
            .as_recurrence(address, id)
            .filter(|&(_, step, _)| evolution.exprs.as_constant(step) == Some(size.into()))?;
        Some((first, (self.start(evolution, id, pointer, first)?, self.body[access].align())))
    }

    fn fill(&self, evolution: &mut Evolution<'_, '_>, id: Loop, store: Inst, exit: Edge, count: Expr) -> Option<Fill> {
        let (body, cx, value) = (self.body, self.unit.cx(), self.body[store].stored_value());
        let size = cx.store_size(body.ty(value)).filter(|&size| {
            cx.size_in_bits(body.ty(value)) == Some(8 * size) && size <= 16 && !body.ty(value).is_aggregate()
        })?;
        // The library's own `memset` must not call itself.
        let is_library = matches!(self.unit.program.module.name(self.unit.id), b"memset" | b"memcpy" | b"memmove")
            || self.unit.function_attrs().strings().any(|(key, _)| key.starts_with(b"no-builtin"));
        let width = evolution.width_of(body[store].address()).filter(|&width| width >= evolution.exprs.width(count))?;
        (!is_library).then_some(())?;
        let address = evolution.of_in(body[store].address(), exit.from)?;
        let is_dense = evolution
            .exprs
            .unit_stride(address, id)
            .filter(|_| matches!(self.unit.goal(), crate::unit::Level::O2 | crate::unit::Level::O3));
        let mut is_allowed = is_dense.unwrap_or(evolution.exprs.truth(true));
        let (to, dest) = self.sweep(evolution, id, store, size, is_allowed)?;
        let count = evolution.exprs.resize(count, width);
        let len = evolution.exprs.sum(width, size.into(), &[(size.into(), count)]);
        evolution.exprs.cost(len).filter(|&cost| cost <= MAX_COST)?;
        let row = &body[value];
        let source = match (row.op, body.as_inst(value)) {
            (Opcode::Null, _) => Err(value),
            (Opcode::Float, _) if row.bits() == 0 => Err(value),
            (Opcode::Int, _) if row.bits() == repeated_byte(row.bits() & 0xff) >> (128 - 8 * size) => Err(value),
            (Opcode::Load, Some(load)) if row.is_plain_access() && body.block_of(load) == exit.from => {
                let (from, source) = self.sweep(evolution, id, load, size, is_allowed)?;
                let [a, b] =
                    [store, load].map(|access| self.aliases.accessed(body, access).with_extent(Extent::Anywhere));
                if self.aliases.may_alias(body, &a, &b) {
                    // Most such loops overlap on purpose or are short, so only the highest level pays for a test.
                    let is_long = evolution.exprs.unsigned_bounds(count).1 >= u16::MAX.into()
                        && self.unit.goal() == crate::unit::Level::O3;
                    let are_apart = is_long.then(|| evolution.are_apart((to, len), (from, len)))?;
                    is_allowed = evolution.exprs.and(is_allowed, are_apart);
                }
                Ok(source)
            }
            _ if row.ty == Type::I8 && body.home(value) != Some(exit.from) && !row.op.is_constant() => Err(value),
            _ => return None,
        };
        Some(Fill { dest, source, len, is_allowed })
    }
}
