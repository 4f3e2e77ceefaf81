//! Puts the expander's instructions at the end of a block.

use phinery_analysis::{Loop, Loops};
use phinery_ir::{Block, Inst, Intrinsic, Opcode, Row, Type, Value};
use phinery_scev::{Builder, Evolution, Expander, Expr, Exprs};
use smallvec::SmallVec;

use crate::owners::loops::LoopShape;
use crate::owners::values::is_defined;
use crate::tools::edits;
use crate::unit::Unit;

/// The most that one closed form may cost, in instructions.
pub(super) const MAX_COST: u32 = 48;

/// An expression may need a counter in a loop around the block, so all are expanded before the control flow changes.
pub(crate) struct Site<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    pub loops: &'u Loops,
    pub block: Block,
}

impl<'a> Site<'_, 'a> {
    pub fn expand<const N: usize>(&mut self, exprs: &Exprs<'_>, wanted: [Expr; N]) -> [Value; N] {
        let mut expander = self.expander(exprs);
        wanted.map(|expr| expander.expand(expr))
    }

    pub fn expander<'s, 'e>(&'s mut self, exprs: &'s Exprs<'e>) -> Expander<'s, 'e, Site<'s, 'a>> {
        Expander::new(exprs, Site { unit: self.unit, loops: self.loops, block: self.block })
    }

    /// A predicate and what rests on it are expanded apart, and must see the same number in place of a poison input.
    fn emit_once(&mut self, row: Row) -> Value {
        let body = &*self.unit.body;
        let earlier = body.insts(self.block).iter().rev().find(|&&inst| body[inst] == row).copied();
        earlier.map_or_else(|| self.emit(row), Inst::value)
    }

    /// The site before the outermost loop around this one that leaves `value` as it is. A `freeze` within that loop
    /// would hide that the value is invariant.
    fn outermost_for(&mut self, value: Value) -> Site<'_, 'a> {
        let body = &*self.unit.body;
        let mut block = self.block;
        while let Some(id) = self.loops.innermost(body, block).filter(|&id| self.loops.is_invariant(body, id, value))
            && let Some(preheader) = self.loops.preheader(body, id)
        {
            block = preheader;
        }
        Site { unit: self.unit, loops: self.loops, block }
    }
}

impl Builder for Site<'_, '_> {
    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.unit.body.int(ty, bits)
    }

    fn emit(&mut self, row: Row) -> Value {
        let body = &mut *self.unit.body;
        let inst = body.insert_before_terminator(self.block, row);
        body.set_location(inst, body.location(body.terminator(self.block)));
        inst.value()
    }

    fn call(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        let row = self.unit.scratch.intrinsics.call(self.unit.program.module, self.unit.body, intrinsic, ty, args);
        self.emit(row)
    }

    fn frozen(&mut self, value: Value, ty: Type) -> Value {
        let mut value = self.unit.body.resolve(value);
        let is_defined = is_defined(self.unit.program, self.unit.attrs, self.unit.body, value);
        let mut site = self.outermost_for(value);
        if site.unit.body.ty(value) != ty {
            value = site.emit_once(Row::new(Opcode::PtrToInt, ty, &[value]));
        }
        if is_defined { value } else { site.emit_once(Row::new(Opcode::Freeze, ty, &[value])) }
    }

    /// A new counter that starts at zero whenever the loop is entered.
    fn iteration(&mut self, id: Loop, ty: Type) -> Value {
        let body = &mut *self.unit.body;
        let header = self.loops.header(body, id);
        let zero = body.int(ty, 0);
        let one = body.int(ty, 1);
        let phi = body.insert_phi(header, ty, &[]);
        let next = body.create(Row::new(Opcode::Add, ty, &[phi.value(), one]));
        edits::place_at_start(body, header, next);
        let input = |from: Block| if self.loops.contains(body, id, from) { next.value() } else { zero };
        let inputs: SmallVec<[Value; 2]> = body.preds(header).iter().map(|edge| input(edge.from)).collect();
        body.set_operands(phi, &inputs);
        phi.value()
    }
}

/// A pointer, as an offset from one that is defined before the loop. So it points into the same object.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    base: Value,
    offset: Expr,
}

impl Start {
    /// The invariant `address`, in terms of the pointer from before the loop that `pointer` is derived from.
    pub fn of(evolution: &mut Evolution<'_, '_>, shape: &LoopShape, pointer: Value, address: Expr) -> Option<Self> {
        let base = evolution.base_outside(pointer, shape.id)?;
        let origin = evolution.of_in(base, shape.header())?;
        let offset = evolution.exprs.sub(address, origin);
        (evolution.exprs.cost(offset)? <= MAX_COST).then_some(Self { base, offset })
    }

    pub fn expand(self, site: &mut Site<'_, '_>, exprs: &Exprs<'_>) -> Value {
        let [offset] = site.expand(exprs, [self.offset]);
        let base = site.unit.body.resolve(self.base);
        site.emit(Row::gep(site.unit.body.ty(base), Type::I8, &[base, offset]))
    }
}
