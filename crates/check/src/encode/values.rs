//! Values, and the instructions that only compute them.
//!
//! A value that depends on `undef` is a term with variables of that kind. Each use after the first gets
//! a copy with new variables, which is how one value can look different to each of its users.

use phinery_ir::{EntityRef, Flags, Inst, Opcode, Type, Value};
use phinery_semantics::domain::{Domain, Format};
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Operation, Promises, Shape, World, constant, fast_math_result};

use super::Encoder;
use crate::memory::Location;
use crate::smt::{Kind, Term, Terms};
use crate::{Function, Unsupported};

/// A value with more lanes, or a lane with more bits, would only exhaust the solver.
const MAX_LANES: usize = 1024;
const MAX_WIDTH: u32 = 4096;
/// The flags that permit results other than the exact one.
const REWRITING: Flags = Flags::REASSOC.union(Flags::ARCP).union(Flags::CONTRACT).union(Flags::AFN);

/// A lane and its scalar type.
pub type Typed = (Type, Lane<Terms>);

/// May the target have `new` where the source has `old`? A pointer may gain provenance, and all null
/// pointers are alike.
pub fn is_refined_by(t: &Terms, (ty, old): Typed, (_, new): Typed) -> Term {
    let equal = if ty.is_pointer() {
        let old = Location::of(t, old.bits);
        let new = Location::of(t, new.bits);
        let keeps_block = t.any([t.eq(old.block, new.block), t.is_zero(old.block), t.is_zero(old.address)]);
        t.both(t.eq(old.address, new.address), keeps_block)
    } else {
        t.eq(old.bits, new.bits)
    };
    t.either(old.poison, if old.poison == new.poison { equal } else { t.both(t.not(new.poison), equal) })
}

/// `new` where `guard` holds, and elsewhere what there was before.
pub fn merge(t: &Terms, guard: Term, new: Vec<Typed>, before: &[Typed]) -> Vec<Typed> {
    if before.len() != new.len() || before.iter().zip(&new).any(|(a, b)| a.0 != b.0) {
        return new;
    }
    new.into_iter().zip(before).map(|((ty, new), &(_, old))| (ty, Lane::select(t, guard, new, old))).collect()
}

pub fn shape(function: Function, ty: Type) -> Result<Shape, Unsupported> {
    let shape = Shape::of(&function.module.cx, ty).filter(|shape| shape.lane_count() <= MAX_LANES);
    let shape = shape.ok_or("a value of a scalable, opaque or very large type")?;
    let problem = shape.lanes().find_map(|lane| match lane {
        _ if lane.is_pointer() && lane != Type::PTR => Some("an address space other than 0"),
        _ if lane.is_float() && Format::of(lane).is_none() => Some("`ppc_fp128`"),
        _ => lane.int_width().filter(|&width| width > MAX_WIDTH).map(|_| "an integer of more than 4096 bits"),
    });
    problem.map_or(Ok(shape), |problem| Err(problem.into()))
}

fn choose_again(t: &Terms, lanes: &[Lane<Terms>], kind: Kind) -> Vec<Lane<Terms>> {
    let mut terms: Vec<Term> = lanes.iter().flat_map(|lane| [lane.bits, lane.poison]).collect();
    t.choose_again(&mut terms, kind);
    terms.chunks(2).map(|lane| Lane { bits: lane[0], poison: lane[1] }).collect()
}

impl Encoder<'_, '_> {
    pub(super) fn shape(&self, ty: Type) -> Result<Shape, Unsupported> {
        shape(self.function, ty)
    }

    pub(super) fn define(&mut self, value: impl Into<Value>, lanes: Vec<Lane<Terms>>) {
        self.state.values[value.into().index()] = Some(lanes.into());
    }

    /// One use of a value.
    pub(super) fn value(&mut self, value: Value) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let value = self.body.resolve(value);
        if let Some(id) = self.body.to_const(self.cx, value) {
            self.shape(self.body.ty(value))?;
            let lanes = constant(self.t, &self.out.memory, self.cx, id);
            return Ok(lanes.ok_or("an alias, a weak symbol or a block's address")?.into_vec());
        } else if self.body.ty(value) == Type::METADATA {
            return Ok(Vec::new());
        }
        let lanes = self.state.values[value.index()].clone().ok_or("a use that its definition does not dominate")?;
        Ok(if self.used.insert(value) { lanes.to_vec() } else { choose_again(self.t, &lanes, Kind::Undef) })
    }

    pub(super) fn typed(&mut self, value: Value) -> Result<Vec<Typed>, Unsupported> {
        Ok(self.shape(self.body.ty(value))?.lanes().zip(self.value(value)?).collect())
    }

    /// Makes it undefined behaviour, where `applies` holds, if the lanes are poison or could look
    /// different to two users. Returns them as they look.
    pub(super) fn settle(&mut self, lanes: &[Lane<Terms>], applies: Term, reason: &'static str) -> Vec<Lane<Terms>> {
        let t = self.t;
        let first = choose_again(t, lanes, Kind::Choice);
        let second = choose_again(t, lanes, Kind::Choice);
        let unsettled = t.any(first.iter().zip(&second).map(|(a, b)| t.either(a.poison, t.ne(a.bits, b.bits))));
        self.undefined_if(t.both(applies, unsettled), reason);
        first.into_iter().map(|lane| Lane::defined(t, lane.bits)).collect()
    }

    /// The bits of a scalar that must be neither poison nor `undef`.
    pub(super) fn well_defined(&mut self, value: Value, reason: &'static str) -> Result<Term, Unsupported> {
        let lanes = self.value(value)?;
        let settled = self.settle(&lanes, Term::TRUE, reason);
        let bits = settled[0].bits;
        let value = self.body.resolve(value);
        if !self.body.is_constant(value) {
            self.define(value, settled);
        }
        Ok(bits)
    }

    /// Holds a value of type `ty` to its promises.
    pub(super) fn promise(
        &mut self,
        promises: &Promises,
        ty: Type,
        lanes: Vec<Lane<Terms>>,
    ) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let mut lanes: Vec<_> =
            self.shape(ty)?.lanes().zip(lanes).map(|(ty, lane)| promises.apply(t, ty, lane)).collect();
        if promises.well_defined {
            lanes = self.settle(&lanes, Term::TRUE, "a value that must be well defined is poison or `undef`");
        }
        if ty.is_pointer() {
            let at = Location::of(t, lanes[0].bits);
            for (bytes, applies) in [
                (promises.dereferenceable, Term::TRUE),
                (promises.dereferenceable_or_null, t.not(t.is_zero(at.address))),
            ] {
                if bytes > 0 {
                    let holds = self.is_accessible(at, t.constant(ADDRESS_WIDTH, bytes.into()));
                    self.undefined_if(t.both(applies, t.not(holds)), "a pointer is not as dereferenceable as promised");
                }
            }
        }
        Ok(lanes)
    }

    /// Runs an instruction that does not choose a successor.
    pub(super) fn compute(&mut self, inst: Inst) -> Result<(), Unsupported> {
        let t = self.t;
        let body = self.body;
        let row = &self.body[inst];
        let shape = self.shape(row.ty)?;
        self.note_fast_math(row.flags);
        let lanes = match row.op {
            Opcode::Phi if row.flags.is_empty() => return Ok(()),
            Opcode::Phi => {
                let relax =
                    |(ty, lane)| Format::of(ty).map_or(lane, |format| fast_math_result(t, format, row.flags, lane));
                self.typed(inst.value())?.into_iter().map(relax).collect()
            }
            Opcode::Mutable => {
                let undef = self.cx.intern_const(row.ty, phinery_ir::ConstKind::Undef);
                constant(t, &self.out.memory, self.cx, undef).ok_or("a register of this type")?.into_vec()
            }
            Opcode::Assign => return self.value(row.second()).map(|lanes| self.define(row.first(), lanes)),
            Opcode::Read => self.value(row.first())?,
            Opcode::Alloca => self.alloca(inst)?,
            Opcode::Load if row.is_plain_access() => self.load(inst)?,
            Opcode::Store if row.is_plain_access() => return self.store(inst),
            Opcode::LandingPad => self.landing_pad(inst)?,
            op if op.is_access() || op == Opcode::VaArg => self.opaque_access(inst)?,
            op if op.is_call() => self.call(inst)?,
            op => {
                let missing = || Unsupported(format!("this `{}`", op.name()));
                let (operation, operands) = Operation::of(self.function.module, body, inst).ok_or_else(missing)?;
                let values = operands.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
                self.apply(inst, &operation, values).ok_or_else(missing)?
            }
        };
        debug_assert_eq!(lanes.len(), shape.lane_count());
        self.define(inst, lanes);
        Ok(())
    }

    pub(super) fn apply(
        &mut self,
        inst: Inst,
        operation: &Operation,
        mut values: Vec<Vec<Lane<Terms>>>,
    ) -> Option<Vec<Lane<Terms>>> {
        let t = self.t;
        if self.body.op(inst) == Opcode::Freeze {
            values[0] = choose_again(t, &values[0], Kind::Choice);
            // A pointer that is frozen out of poison is based on nothing, like `undef`.
            let types = self.shape(self.body.ty(inst)).ok()?;
            for (lane, ty) in values[0].iter_mut().zip(types.lanes()).filter(|(_, ty)| ty.is_pointer()) {
                let any = choose_again(
                    t,
                    &[Lane::defined(t, self.out.memory.undef(t, ty, t.width(lane.bits)))],
                    Kind::Choice,
                );
                *lane = Lane::select(t, lane.poison, any[0], Lane::defined(t, lane.bits));
            }
        }
        let compares_with_null =
            || self.body.operands(inst).iter().any(|&operand| self.body.op(operand) == Opcode::Null);
        if matches!(operation, Operation::CompareAddresses(..) | Operation::PointerToInt { .. })
            && !compares_with_null()
        {
            self.outside.observe_addresses();
        }
        let lanes = operation.apply(t, &self.out.memory, &values.iter().map(Vec::as_slice).collect::<Vec<_>>());
        for (condition, reason) in t.take_undefined() {
            self.undefined_if(condition, reason);
        }
        // A shuffle uses its operands once for each lane.
        let own_use = |lane| {
            if matches!(operation, Operation::Shuffle(_)) { choose_again(t, &[lane], Kind::Undef)[0] } else { lane }
        };
        Some(lanes?.into_iter().map(own_use).collect())
    }

    /// The model computes exactly, whatever rewriting the flags permit.
    fn note_fast_math(&self, flags: Flags) {
        let permitted = flags & REWRITING;
        let source_permits =
            |source: Function| source.body.all_insts().any(|inst| source.body[inst].flags.contains(permitted));
        if !permitted.is_empty() {
            self.out.memory.doubt(Term::TRUE, "the rewrites that fast-math flags permit");
            if !self.source.is_none_or(source_permits) {
                self.out
                    .memory
                    .unmodelled(Term::TRUE, "because the target adds fast-math flags that permit rewriting".into());
            }
        }
    }
}
