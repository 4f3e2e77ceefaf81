//! Runs steps.

use phinery_ir::{Constraint, RmwOp, Type};
use smallvec::SmallVec;

use super::code::{Jump, Step};
use super::memory::Kind;
use super::outcome::Stop;
use super::slots::{NOT_POISON, Place, Slot, first_poison, from_lanes, to_lanes};
use super::{FaultKind, Machine};
use crate::domain::{Concrete, Domain, Narrow, Wide};
use crate::meaning::{Lane, LaneOp, Lanes, Operation, Promises, Shape, read_modify_write};

/// What follows a step.
pub enum Flow {
    Next,
    /// The step has set `pc`.
    Jumped,
    /// The step has set `pc`, perhaps in another frame.
    Transferred,
}

impl Machine<'_> {
    /// Runs until only `depth` frames are left.
    pub(super) fn execute(&mut self, depth: usize) -> Result<(), Stop> {
        while let Some(frame) = self.frames.last().filter(|_| self.frames.len() > depth) {
            let code = frame.code.clone();
            self.base = frame.base;
            self.first_site = code.first_site;
            loop {
                let Some(fuel) = self.fuel.checked_sub(1) else {
                    return Err(Stop::fault(FaultKind::LimitReached, "the program did not end within the step limit"));
                };
                self.fuel = fuel;
                match self.step(&code.steps[self.pc])? {
                    Flow::Next => self.pc += 1,
                    Flow::Jumped => {}
                    Flow::Transferred => break,
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn take(&mut self, jump: &Jump) -> Flow {
        match *jump.moves {
            [] => {}
            [(phi @ Place { len: 1, .. }, input)] => self.set_scalar(phi, self.scalar(input)),
            _ => self.copy_all(&jump.moves),
        }
        self.pc = jump.target;
        Flow::Jumped
    }

    /// The steps that programs spend their time in. The others are kept out of the loop.
    #[inline]
    fn step(&mut self, step: &Step) -> Result<Flow, Stop> {
        match *step {
            Step::Scalar { ref op, count, operands: [a, b, c], result } => {
                let d = Narrow::default();
                let slots = [self.scalar(a), self.scalar(b), self.scalar(c)];
                let lanes = [slots[0].lane(), slots[1].lane(), slots[2].lane()];
                let lane = op.apply(&d, &lanes[..count.into()]).ok_or_else(no_meaning)?;
                // A divisor's poison is the likelier cause, so it is looked at first.
                self.check_defined(&d, slots[1..].iter().chain(&slots))?;
                self.set_lane(result, lane, || first_poison(&slots));
            }
            Step::Gep { ref gep, ref operands, result } => {
                let indices = operands[1..].iter().map(|&index| self.scalar(index).lane());
                let lane = gep.apply(&Narrow::default(), self, self.scalar(operands[0]).lane(), indices);
                let origin = lane.poison.then(|| first_poison(operands.iter().flat_map(|&place| self.read(place))));
                self.set_lane(result, lane, || origin.flatten());
            }
            Step::LoadScalar { address, ref piece, align, result } => {
                let slot = self.memory.load_scalar(self.scalar(address).pointer()?, piece, align)?;
                self.set_scalar(result, slot);
            }
            Step::StoreScalar { address, ref piece, align, value } => {
                self.memory.store_scalar(self.scalar(address).pointer()?, piece, align, self.scalar(value))?;
            }
            Step::CheckTag { address, size, tag } => self.check_tag(self.scalar(address).pointer()?, size, tag)?,
            Step::SetTag { address, size, tag } => self.memory.set_tags(self.scalar(address).pointer()?, size, tag),
            Step::Jump(ref jump) => return Ok(self.take(jump)),
            Step::Branch { condition, ref edges } => {
                let holds = self.scalar(condition).defined("a branch on poison")? != 0;
                return Ok(self.take(&edges[usize::from(!holds)]));
            }
            _ => return self.rarer_step(step),
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn rarer_step(&mut self, step: &Step) -> Result<Flow, Stop> {
        match *step {
            Step::General { ref operation, ref operands, result } => self.general(operation, operands, result)?,
            Step::Constrained { op, constraint, ref operands, result } => {
                self.in_environment(op, constraint, operands, result)?
            }
            Step::Copy { source, result } => self.copy_all(&[(result, source)]),
            Step::Promise { ref promises, ref lanes, source, result } => match source.len as usize == lanes.len() {
                true => self.hold_to::<Narrow>(promises, lanes, source, result)?,
                false => self.hold_to::<Wide>(promises, lanes, source, result)?,
            },
            Step::Alloca { count, size, align, starts_dead, result } => {
                let count = u64::try_from(self.scalar(count).defined("the size of an `alloca` is poison")?);
                let pointer = self.allocate_on_stack(count.unwrap_or(u64::MAX).saturating_mul(size), align)?;
                self.memory.set_live(pointer, !starts_dead);
                self.set_scalar(result, pointer.into());
            }
            Step::CopyByValue { size, align, param } => {
                let copy = self.allocate_on_stack(size, align)?;
                self.memory.copy(copy, self.scalar(param).pointer()?, size)?;
                self.set_scalar(param, copy.into());
            }
            Step::Load { address, ref shape, align, result } => {
                let slots = self.memory.load(self.scalar(address).pointer()?, shape, align)?;
                self.write(result, &slots);
            }
            Step::Store { address, ref shape, align, value } => {
                let slots = SmallVec::<[Slot; 4]>::from_slice(self.read(value));
                self.memory.store(self.scalar(address).pointer()?, shape, align, &slots)?;
            }
            Step::ReadModifyWrite { op, address, ref shape, align, value, result } => {
                let old = self.modify(op, address, shape, align, value)?;
                self.write(result, &old);
            }
            Step::CompareExchange { address, ref piece, align, expected, new, result } => {
                let pointer = self.scalar(address).pointer()?;
                let reason = "`cmpxchg` compares poison";
                let old = self.memory.load_scalar(pointer, piece, align)?;
                let difference = old.defined(reason)? ^ self.scalar(expected).defined(reason)?;
                let matches = Slot::new(8 * piece.size, difference).bits == 0;
                self.memory.store_scalar(pointer, piece, align, if matches { self.scalar(new) } else { old })?;
                self.write(result, &[old, Slot::new(1, matches.into())]);
            }
            Step::Volatile { address, size, writes } => {
                let size = self.scalar(size).defined("the length of a volatile copy is poison")?;
                self.note_volatile(self.scalar(address).pointer()?, size as u64, writes)?;
            }
            Step::CheckSides { address, size, writes, sides } => {
                let address = self.scalar(address).pointer()?.address;
                self.frames.last_mut().expect("a function is running").footprints.note(address, size, writes, sides)?;
            }
            Step::NextVariadic { list, ref shape, align, result } => {
                let argument = self.next_variadic(self.scalar(list).pointer()?, shape.size, align)?;
                self.write(result, &self.memory.load(argument, shape, 1)?);
            }
            // The fuel only falls, so its complement is a clock that is never zero.
            Step::Assigned { time } => self.set_scalar(time, Slot::new(128, !u128::from(self.fuel))),
            Step::NeverAssigned { time } => self.set_scalar(time, Slot::new(128, 0)),
            Step::Latest { ref candidates, result } => {
                let times = candidates.iter().map(|&(time, value)| (self.scalar(time).bits, value));
                let latest = times.filter(|&(time, _)| time != 0).max_by_key(|&(time, _)| time);
                let (_, source) =
                    latest.ok_or_else(|| Stop::undefined("a phi runs before any of its operands is assigned"))?;
                self.copy_all(&[(result, source)]);
            }
            Step::Call(ref call) => return self.call(call),
            Step::LandingPad { ref catches, result } => {
                let landed = self.land(catches);
                self.write(result, &landed);
            }
            Step::Resume { exception } => {
                // Only the Itanium ABI's pair of a pointer and a selector says which exception it is.
                let exception = match *self.read(exception) {
                    [pointer, _] => pointer.pointer()?,
                    _ => self.library.in_flight,
                };
                return self.unwind(exception);
            }
            Step::Return(value) => return Ok(self.return_from_call(value)),
            Step::Switch { condition, ref cases, ref edges } => {
                self.scalar(condition).defined("a switch on poison")?;
                let digits = self.read(condition).iter().rev().map(|slot| slot.bits);
                let case = cases.binary_search_by(|(case, _)| case.iter().copied().cmp(digits.clone()));
                return Ok(self.take(&edges[case.map_or(0, |index| cases[index].1)]));
            }
            Step::IndirectBranch { address, ref edges } => {
                let target = self.memory.kind_at(self.scalar(address).pointer()?);
                let edge = edges.iter().find(|(label, _)| label.map(Kind::Label) == Some(target));
                let (_, jump) = edge.ok_or_else(|| Stop::undefined("`indirectbr` to a block that it does not list"))?;
                return Ok(self.take(jump));
            }
            Step::Stop(ref stop) => return Err(stop.clone()),
            _ => return self.step(step),
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn set_lane(&mut self, result: Place, lane: Lane<Narrow>, inherited: impl FnOnce() -> Option<u32>) {
        let poison = if lane.poison { inherited().unwrap_or(self.here()) } else { NOT_POISON };
        self.set_scalar(result, Slot { bits: lane.bits.unsigned(), width: Narrow::default().width(lane.bits), poison });
    }

    #[inline]
    fn check_defined<'s>(&self, d: &impl Concrete, suspects: impl IntoIterator<Item = &'s Slot>) -> Result<(), Stop> {
        d.undefined().map_or(Ok(()), |reason| Err(Stop::poisoned(reason, first_poison(suspects).unwrap_or(NOT_POISON))))
    }

    fn set_lanes<D: Concrete>(&mut self, d: &D, result: Place, lanes: &[Lane<D>], origin: u32) {
        let registers = &mut self.registers[self.base + result.start as usize..][..result.len as usize];
        registers.iter_mut().zip(from_lanes(d, lanes, origin)).for_each(|(register, slot)| *register = slot);
    }

    /// Runs an operation in the cheaper domain that holds its operands and its result.
    fn general(&mut self, operation: &Operation, operands: &[Place], result: Place) -> Result<(), Stop> {
        let is_narrow = operands.iter().flat_map(|&place| self.read(place)).all(|slot| slot.width <= 128);
        let stays_narrow = match *operation {
            Operation::Lanewise(op) => op.row.ty.int_width().is_none_or(|width| width <= 128),
            Operation::Regroup { lane_width: width, .. } | Operation::PointerToInt { width, .. } => width <= 128,
            _ => true,
        };
        match is_narrow && stays_narrow {
            true => self.compute::<Narrow>(operands, result, |machine, d, values| {
                operation.apply(d, machine, values).ok_or_else(no_meaning)
            }),
            false => self.compute::<Wide>(operands, result, |machine, d, values| {
                operation.apply(d, machine, values).ok_or_else(no_meaning)
            }),
        }
    }

    /// The same for a constrained operation.
    fn in_environment(
        &mut self,
        op: LaneOp,
        constraint: Constraint,
        operands: &[Place],
        result: Place,
    ) -> Result<(), Stop> {
        match [op.operand, op.row.ty].iter().all(|ty| ty.int_width().is_none_or(|width| width <= 128)) {
            true => self.compute::<Narrow>(operands, result, |machine, d, values| {
                machine.constrained(d, op, constraint, values)
            }),
            false => self
                .compute::<Wide>(operands, result, |machine, d, values| machine.constrained(d, op, constraint, values)),
        }
    }

    fn compute<D: Concrete>(
        &mut self,
        operands: &[Place],
        result: Place,
        apply: impl FnOnce(&mut Self, &D, &[&[Lane<D>]]) -> Result<Lanes<D>, Stop>,
    ) -> Result<(), Stop> {
        let d = D::default();
        let values: SmallVec<[Lanes<D>; 3]> = operands.iter().map(|&place| to_lanes(&d, self.read(place))).collect();
        let values: SmallVec<[&[Lane<D>]; 3]> = values.iter().map(|lanes| &lanes[..]).collect();
        let lanes = apply(self, &d, &values)?;
        let slots = operands.iter().flat_map(|&place| self.read(place));
        self.check_defined(&d, slots.clone().rev())?;
        // Vectors are built on a poison constant, so any other origin says more.
        let origin = slots.map(|slot| slot.poison).max().filter(|&origin| origin != NOT_POISON);
        self.set_lanes(&d, result, &lanes, origin.unwrap_or(self.here()));
        Ok(())
    }

    fn hold_to<D: Concrete>(
        &mut self,
        promises: &Promises,
        types: &[Type],
        source: Place,
        result: Place,
    ) -> Result<(), Stop> {
        let d = D::default();
        let origin = first_poison(self.read(source)).unwrap_or(self.here());
        let mut lanes = to_lanes(&d, self.read(source));
        lanes.iter_mut().zip(types).for_each(|(lane, &ty)| *lane = promises.apply(&d, ty, *lane));
        if promises.well_defined && lanes.iter().any(|lane| lane.poison) {
            return Err(Stop::poisoned("a value that must be well defined (`noundef`) is poison", origin));
        }
        if let [Type::PTR] = types {
            let pointer = self.scalar(source).pointer().unwrap_or_default();
            let size =
                promises.dereferenceable.max(if pointer.is_null() { 0 } else { promises.dereferenceable_or_null });
            if size > 0 && !self.memory.is_dereferenceable(pointer, size) {
                return Err(Stop::undefined(format!("a pointer is not `dereferenceable({size})`")));
            }
        }
        self.set_lanes(&d, result, &lanes, origin);
        Ok(())
    }

    /// Runs an `atomicrmw`, and returns what the memory held.
    fn modify(
        &mut self,
        op: RmwOp,
        address: Place,
        shape: &Shape,
        align: u64,
        value: Place,
    ) -> Result<Vec<Slot>, Stop> {
        let d = Wide::default();
        let pointer = self.scalar(address).pointer()?;
        let old = self.memory.load(pointer, shape, align)?;
        let pairs = shape.lanes().zip(to_lanes(&d, &old).into_iter().zip(to_lanes(&d, self.read(value))));
        let new: Option<Lanes<Wide>> =
            pairs.map(|(ty, (old, operand))| read_modify_write(&d, op, ty, old, operand)).collect();
        let origin = first_poison(self.read(value).iter().chain(&old)).unwrap_or(self.here());
        let slots: Vec<Slot> = from_lanes(&d, &new.ok_or_else(no_meaning)?, origin).collect();
        self.memory.store(pointer, shape, align, &slots)?;
        Ok(old)
    }
}

#[cold]
fn no_meaning() -> Stop {
    Stop::unsupported("this operation on operands of this type")
}
