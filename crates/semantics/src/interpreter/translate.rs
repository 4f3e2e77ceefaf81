//! Translates a function into steps.
//!
//! An instruction that the interpreter lacks becomes a step that stops, so that it matters only if it
//! is reached.

use phinery_ir::{
    Attr, AttrList, Attrs, Body, Constrained, Context, Edge, EntityRef, GlobalId, Inst, Intrinsic, MdKind, Opcode,
    Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Argument, Call, Code, Jump, Step};
use super::exclusion::{Sides, divide};
use super::memory::is_scalar;
use super::outcome::Stop;
use super::slots::{Place, slot_count};
use super::{Machine, Site, library};
use crate::meaning::{LaneOp, Operation, Promises};

/// The registers that one frame may have.
const MAX_FRAME_SLOTS: usize = 1 << 24;

struct Translator<'t, 'a> {
    machine: &'t mut Machine<'a>,
    cx: &'a Context,
    body: &'a Body,
    attrs: AttrList,
    site: Site,
    code: Code,
    places: Vec<Option<Place>>,
    /// For each operand of a phi without labels, where the time of its assignment is kept.
    times: FxHashMap<Value, Place>,
    /// The stack objects whose lifetimes are marked.
    marked: FxHashSet<Value>,
    sides: FxHashMap<Inst, Sides>,
}

pub fn translate<'a>(machine: &mut Machine<'a>, function: GlobalId, body: &'a Body) -> Result<Code, Stop> {
    let module = machine.module;
    let attrs = module.global(function).as_function().map_or(AttrList::EMPTY, |function| function.attrs);
    let mut translator = Translator {
        cx: &module.cx,
        body,
        attrs,
        sides: divide(&module.cx, attrs, body),
        site: Site { function, inst: body.leader(body.entry()) },
        code: Code { first_site: machine.sites.len(), ..Code::default() },
        places: vec![None; body.value_bound()],
        times: FxHashMap::default(),
        marked: FxHashSet::default(),
        machine,
    };
    translator.prologue()?;
    let mut starts = vec![0; body.block_bound()];
    for &block in body.blocks() {
        starts[block.index()] = translator.code.steps.len();
        for &inst in body.insts(block).iter().filter(|&&inst| !body.op(inst).is_gone()) {
            translator.site.inst = inst;
            if let Err(stop) = translator.instruction(inst) {
                translator.emit(Step::Stop(stop));
            }
        }
    }
    let mut code = translator.code;
    for jump in code.steps.iter_mut().flat_map(Step::jumps) {
        jump.target = starts[jump.target];
    }
    Ok(code)
}

impl Translator<'_, '_> {
    fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
        self.machine.sites.push(self.site);
    }

    fn register(&mut self, ty: Type) -> Result<Place, Stop> {
        let start = self.code.frame_slots;
        let len = slot_count(&self.machine.shape(ty)?);
        if start + len > MAX_FRAME_SLOTS {
            return Err(Stop::unsupported("a function whose values have more than 2^24 lanes"));
        }
        self.code.frame_slots += len;
        Ok(Place { start: start as u32, len: len as u32, is_constant: false })
    }

    fn place(&mut self, value: impl Into<Value>) -> Result<Place, Stop> {
        let value = self.body.resolve(value.into());
        if let Some(place) = self.places[value.index()] {
            return Ok(place);
        }
        let place = match self.body.to_const(self.cx, value) {
            Some(constant) => self.machine.constant_place(constant)?,
            None => self.register(self.body.ty(value))?,
        };
        Ok(*self.places[value.index()].insert(place))
    }

    fn places(&mut self, values: &[Value]) -> Result<Box<[Place]>, Stop> {
        values.iter().map(|&value| self.place(value)).collect()
    }

    fn prologue(&mut self) -> Result<(), Stop> {
        let body = self.body;
        self.places(&body.args().collect::<Vec<_>>())?;
        self.code.param_slots = self.code.frame_slots;
        for (index, arg) in body.args().enumerate() {
            let attrs = self.cx.attributes.param(self.attrs, index);
            let param = self.place(arg)?;
            self.hold_to(Promises::default().with_attrs(attrs), body.ty(arg), param, Some(param))?;
            if let Some((size, align)) = self.by_value(attrs) {
                self.emit(Step::CopyByValue { size, align, param });
            }
        }
        for inst in body.all_insts() {
            if body[inst].intrinsic() == Intrinsic::LifetimeStart {
                self.marked.extend(body.operands(inst).last());
            }
            for &operand in body.operands(inst).iter().filter(|_| body.op(inst) == Opcode::Latest) {
                if !self.times.contains_key(&operand) {
                    let time = self.register(Type::I64)?;
                    self.times.insert(operand, time);
                    self.emit(if body.op(operand).is_leaf() {
                        Step::Assigned { time }
                    } else {
                        Step::NeverAssigned { time }
                    });
                }
            }
        }
        Ok(())
    }

    fn by_value(&self, attrs: &Attrs) -> Option<(u64, u64)> {
        let ty = attrs.ty(Attr::ByVal)?;
        Some((self.cx.alloc_size(ty)?, attrs.int(Attr::Align).unwrap_or(self.cx.abi_align(ty).bytes())))
    }

    /// The place of `source` after its promises: `result` if one is given.
    fn hold_to(&mut self, promises: Promises, ty: Type, source: Place, result: Option<Place>) -> Result<Place, Stop> {
        if promises.is_empty() {
            return Ok(source);
        }
        let result = result.map_or_else(|| self.register(ty), Ok)?;
        let lanes = self.machine.shape(ty)?.lanes().collect();
        self.emit(Step::Promise { promises: Box::new(promises), lanes, source, result });
        Ok(result)
    }

    /// Until the whole function is translated, a jump's target is a block's index.
    fn jump(&mut self, edge: Edge) -> Result<Jump, Stop> {
        let body = self.body;
        let target = body.target(edge);
        let moves = body.phis(target).map(|phi| Ok((self.place(phi)?, self.place(body.incoming(phi, edge))?)));
        Ok(Jump { moves: moves.collect::<Result<_, _>>()?, target: target.index() })
    }

    fn jumps(&mut self, terminator: Inst) -> Result<Vec<Jump>, Stop> {
        self.body.out_edges(self.body.block_of(terminator)).map(|edge| self.jump(edge)).collect()
    }

    fn two_jumps(&mut self, terminator: Inst) -> Result<[Jump; 2], Stop> {
        let block = self.body.block_of(terminator);
        Ok([self.jump(Edge::new(block, 0))?, self.jump(Edge::new(block, 1))?])
    }

    fn instruction(&mut self, inst: Inst) -> Result<(), Stop> {
        let body = self.body;
        let result = self.place(inst)?;
        // An invoke's result is assigned on its normal edge, so that is where its time is noted.
        let block = body.block_of(inst);
        if inst == body.insts(block)[0]
            && let Some(edge) = body.only_pred(block).filter(|edge| edge.index == 0)
            && let Some(&time) = self.times.get(&body.terminator(edge.from).value())
        {
            self.emit(Step::Assigned { time });
        }
        let step = match Operation::of(self.machine.module, body, inst) {
            Some((operation, operands)) if library::for_intrinsic(body[inst].intrinsic()).is_none() => {
                Some(self.operation(operation, operands, result)?)
            }
            _ if let Some(operation) = Constrained::of(self.machine.module, body, inst)
                && operation.row.intrinsic() != Intrinsic::Unknown
                && library::for_intrinsic(operation.row.intrinsic()).is_none() =>
            {
                let op = LaneOp::of_constrained(self.cx, body, &operation);
                let operands = self.places(operation.operands())?;
                Some(Step::Constrained { op, constraint: operation.constraint, operands, result })
            }
            _ if body.op(inst).is_call() => {
                self.announce_volatile_copy(inst)?;
                Some(self.call(inst, result)?)
            }
            _ if body.op(inst).is_terminator() => Some(self.terminator(inst)?),
            _ if body.op(inst).is_access() => self.access(inst, result)?,
            _ => self.other(inst, result)?,
        };
        if let Some(step) = step {
            self.emit(step);
        }
        if matches!(body.op(inst), Opcode::Load | Opcode::Call) {
            let promises = Promises::default().with_metadata(self.cx, body.attachments(inst));
            let promises =
                self.call_attrs(inst).map(|list| self.cx.attributes.ret(list)).fold(promises, Promises::with_attrs);
            self.hold_to(promises, body.ty(inst), result, Some(result))?;
        }
        if let Some(&time) = self.times.get(&inst.value()) {
            self.emit(Step::Assigned { time });
        }
        Ok(())
    }

    fn operation(&mut self, operation: Operation, operands: &[Value], result: Place) -> Result<Step, Stop> {
        let operands = self.places(operands)?;
        let all_scalars = result.len == 1 && operands.iter().all(|operand| operand.len == 1);
        Ok(match operation {
            Operation::Lanewise(op) if all_scalars && operands.len() <= 3 => {
                let places = std::array::from_fn(|index| *operands.get(index).unwrap_or(&operands[0]));
                Step::Scalar { op, count: operands.len() as u8, operands: places, result }
            }
            Operation::Gep(gep) if all_scalars => Step::Gep { gep: Box::new(gep), operands, result },
            _ => Step::General { operation: Box::new(operation), operands, result },
        })
    }

    /// The attributes of a call, and those of its callee unless that checks its own.
    fn call_attrs(&self, inst: Inst) -> impl Iterator<Item = AttrList> + Clone + use<> {
        let site = self.body.op(inst).is_call().then(|| self.cx.call_site(self.body[inst].call_site()));
        let callee = site.and_then(|site| {
            let callee = self.machine.module.global(self.body.direct_callee(inst)?);
            callee.as_function().filter(|_| callee.is_declaration() && callee.value_type == site.signature)
        });
        site.map(|site| site.attrs).into_iter().chain(callee.map(|callee| callee.attrs))
    }

    fn call(&mut self, inst: Inst, result: Place) -> Result<Step, Stop> {
        let body = self.body;
        let site = self.cx.call_site(body[inst].call_site());
        let callee = self.place(body.callee(inst))?;
        let mut arguments = Vec::new();
        let args = body.call_args(self.cx, inst).iter().enumerate();
        for (index, &arg) in args.filter(|&(_, &arg)| body.ty(arg) != Type::METADATA) {
            let cx = self.cx;
            let ty = body.ty(arg);
            let place = self.place(arg)?;
            let attrs = self.call_attrs(inst).map(|list| cx.attributes.param(list, index));
            let by_value = attrs.clone().find_map(|attrs| self.by_value(attrs));
            let place = self.hold_to(attrs.fold(Promises::default(), Promises::with_attrs), ty, place, None)?;
            arguments.push(Argument { place, ty, by_value });
        }
        let edges = if body.op(inst) == Opcode::Invoke { Some(self.two_jumps(inst)?) } else { None };
        Ok(Step::Call(Box::new(Call { callee, signature: site.signature, arguments: arguments.into(), result, edges })))
    }

    fn announce_volatile_copy(&mut self, call: Inst) -> Result<(), Stop> {
        let reads = match self.body[call].intrinsic() {
            Intrinsic::Memcpy | Intrinsic::MemcpyInline | Intrinsic::Memmove => true,
            Intrinsic::Memset | Intrinsic::MemsetInline => false,
            _ => return Ok(()),
        };
        if let &[dest, source, len, is_volatile] = self.body.call_args(self.cx, call)
            && self.body.as_int(is_volatile) == Some(1)
        {
            let size = self.place(len)?;
            if reads {
                let address = self.place(source)?;
                self.emit(Step::Volatile { address, size, writes: false });
            }
            let address = self.place(dest)?;
            self.emit(Step::Volatile { address, size, writes: true });
        }
        Ok(())
    }

    /// Emits an access with the steps around it, but for the last, which it returns.
    fn access(&mut self, inst: Inst, result: Place) -> Result<Option<Step>, Stop> {
        let row = self.body[inst];
        let operands = self.body.operands(inst);
        let Some(&address) = operands.first() else { return Ok(None) };
        let address = self.place(address)?;
        let ty = operands.get(1).map_or(row.ty, |&value| self.body.ty(value));
        let align = row.align().bytes();
        let shape = Box::new(self.machine.shape(ty)?);
        let size = shape.size;
        let scalar = shape.pieces.first().copied().filter(|piece| ty.is_scalar() && is_scalar(piece));
        let step = match (row.op, scalar, &self.places(&operands[1..])?[..]) {
            (Opcode::Load, Some(piece), _) => Step::LoadScalar { address, piece, align, result },
            (Opcode::Load, None, _) => Step::Load { address, shape, align, result },
            (Opcode::Store, Some(piece), &[value]) => Step::StoreScalar { address, piece, align, value },
            (Opcode::Store, None, &[value]) => Step::Store { address, shape, align, value },
            (Opcode::AtomicRmw, _, &[value]) => {
                Step::ReadModifyWrite { op: row.access().rmw, address, shape, align, value, result }
            }
            (Opcode::CmpXchg, Some(piece), &[expected, new]) => {
                Step::CompareExchange { address, piece, align, expected, new, result }
            }
            _ => return Err(Stop::unsupported("an atomic operation on more than 128 bits")),
        };

        let writes = row.op != Opcode::Load;
        if row.access().volatile {
            let size = self.machine.constant_place(self.cx.int_const(Type::I64, size.into()))?;
            self.emit(Step::Volatile { address, size, writes });
        }
        if let Some(&sides) = self.sides.get(&inst) {
            self.emit(Step::CheckSides { address, size, writes, sides });
        }
        let node = self.cx.metadata.attachment(self.body.attachments(inst), MdKind::TBAA).filter(|_| size > 0);
        let Some(tag) = node.and_then(|node| self.machine.tags.intern(self.cx, node)) else { return Ok(Some(step)) };
        if row.op != Opcode::Store {
            self.emit(Step::CheckTag { address, size, tag });
        }
        if !writes {
            return Ok(Some(step));
        }
        self.emit(step);
        Ok(Some(Step::SetTag { address, size, tag }))
    }

    fn other(&mut self, inst: Inst, result: Place) -> Result<Option<Step>, Stop> {
        let cx = self.cx;
        let row = self.body[inst];
        let operands = self.body.operands(inst);
        Ok(Some(match row.op {
            Opcode::Phi => return Ok(None),
            Opcode::Mutable => Step::Copy { source: self.machine.constant_place(cx.zero_const(row.ty))?, result },
            Opcode::Assign => Step::Copy { source: self.place(row.second())?, result: self.place(row.first())? },
            Opcode::Read | Opcode::Copy | Opcode::AddrSpaceCast => {
                Step::Copy { source: self.place(row.first())?, result }
            }
            Opcode::Latest => {
                let candidates = operands.iter().map(|operand| Ok((self.times[operand], self.place(*operand)?)));
                Step::Latest { candidates: candidates.collect::<Result<_, _>>()?, result }
            }
            Opcode::Alloca => Step::Alloca {
                count: self.place(row.first())?,
                size: cx
                    .alloc_size(row.element_type())
                    .ok_or_else(|| Stop::unsupported("a scalable or huge `alloca`"))?,
                align: row.stack_slot().align.bytes(),
                starts_dead: self.marked.contains(&inst.value()),
                result,
            },
            Opcode::VaArg => {
                let list = self.place(row.first())?;
                let shape = Box::new(self.machine.shape(row.ty)?);
                Step::NextVariadic { list, shape, align: cx.abi_align(row.ty).bytes(), result }
            }
            // Only the Itanium ABI's type says anything about the exception.
            Opcode::LandingPad if !self.machine.shape(row.ty)?.lanes().eq([Type::PTR, Type::I32]) => {
                Step::Copy { source: self.machine.constant_place(cx.zero_const(row.ty))?, result }
            }
            Opcode::LandingPad => {
                let catches: Vec<_> =
                    operands.iter().copied().filter(|&clause| self.body.ty(clause).is_pointer()).collect();
                Step::LandingPad { catches: self.places(&catches)?, result }
            }
            op => return Err(Stop::unsupported(format!("this `{}`", op.name()))),
        }))
    }

    fn terminator(&mut self, inst: Inst) -> Result<Step, Stop> {
        let body = self.body;
        let block = body.block_of(inst);
        Ok(match (body.op(inst), &self.places(body.operands(inst))?[..]) {
            (Opcode::Ret, []) => Step::Return(Place::default()),
            (Opcode::Ret, &[value]) => {
                let promises = Promises::default().with_attrs(self.cx.attributes.ret(self.attrs));
                Step::Return(self.hold_to(promises, body.ty(body[inst].first()), value, None)?)
            }
            (Opcode::Jump, _) => Step::Jump(self.jump(Edge::new(block, 0))?),
            (Opcode::Branch, &[condition]) => Step::Branch { condition, edges: Box::new(self.two_jumps(inst)?) },
            (Opcode::Switch, &[condition, ref constants @ ..]) => {
                let digits =
                    |&constant: &Place| self.machine.read(constant).iter().rev().map(|slot| slot.bits).collect();
                let mut cases: Box<[(Box<[u128]>, usize)]> = constants.iter().map(digits).zip(1..).collect();
                cases.sort();
                Step::Switch { condition, cases, edges: self.jumps(inst)?.into() }
            }
            (Opcode::IndirectBr, &[address]) => {
                let labels = body.succs(block).iter().map(|&target| body.address_label(target));
                Step::IndirectBranch { address, edges: labels.zip(self.jumps(inst)?).collect() }
            }
            (Opcode::Resume, &[exception]) => Step::Resume { exception },
            (Opcode::Unreachable, _) => Step::Stop(Stop::undefined("`unreachable` was reached")),
            (op, _) => return Err(Stop::unsupported(format!("`{}`", op.name()))),
        })
    }
}
