//! Calls to functions that the model does not know.
//!
//! The calls that may write form a sequence. What the n-th of them returns, writes and frees is an
//! uninterpreted function of n, shared by source and target. That is right if the target's n-th call
//! refines the source's, which is what the query checks.
//!
//! A call that cannot write may be dropped or repeated, so it is not numbered. It gives the results of
//! an earlier call that has the same inputs, and otherwise new ones.

use phinery_ir::{
    Attr, AttrList, AttrMask, Attrs, Captures, ConstKind, Edge, Inst, Intrinsic, MemoryEffects, MemoryKind, ModRef,
    Opcode, TailKind, Type, Value,
};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Operation, Promises, World};

use super::values::{Typed, is_refined_by};
use super::{Encoder, Environment, Exit, library};
use crate::Unsupported;
use crate::memory::{BLOCK_WIDTH, Change, Location, Memory, Moment, Reach, is_local};
use crate::smt::{Sort, Term, Terms};

/// The count of calls must not wrap.
const MAX_CALLS: usize = 200;
/// What a call says about a pointer argument, beyond the model.
const ARGUMENT_CLAIMS: AttrMask = AttrMask::of(&[
    Attr::Captures,
    Attr::ReadOnly,
    Attr::ReadNone,
    Attr::WriteOnly,
    Attr::NoFree,
    Attr::NoAlias,
    Attr::Initializes,
    Attr::DeadOnReturn,
    Attr::DeadOnUnwind,
    Attr::Returned,
]);

/// What a callee is given.
#[derive(Clone)]
pub struct Call {
    pub guard: Term,
    /// How many calls with effects came before.
    pub number: Term,
    /// All that must be the same in another call, and is no value.
    pub kind: String,
    /// The callee, if it is a value, and the arguments.
    pub inputs: Vec<Typed>,
    pub moment: Moment,
    /// What it can see of the floating-point environment.
    pub environment: Option<Environment>,
    pub reads: Reach,
    pub effects: MemoryEffects,
    /// What the call says about the callee: attributes for each argument, then for the function.
    pub claims: Vec<AttrMask>,
    pub is_tail: bool,
    /// Whether it might be moved past another call, or merged with one.
    pub is_reorderable: bool,
}

impl Call {
    pub fn has_shape_of(&self, other: &Call) -> bool {
        self.kind == other.kind && self.inputs.iter().map(|input| input.0).eq(other.inputs.iter().map(|input| input.0))
    }

    pub fn inputs_are_refined_by(&self, t: &Terms, target: &Call) -> Term {
        match self.has_shape_of(target) {
            true => t.all(self.inputs.iter().zip(&target.inputs).map(|(&old, &new)| is_refined_by(t, old, new))),
            false => Term::FALSE,
        }
    }

    /// Does it find the floating-point environment as `source` may?
    pub fn finds_environment_of(&self, t: &Terms, source: &Call) -> Term {
        source.environment.zip(self.environment).map_or(Term::TRUE, |(old, new)| old.is_refined_by(t, new))
    }

    /// Does this say anything about the callee that `source` does not?
    pub fn claims_more_than(&self, source: &Call) -> bool {
        let adds = |(new, old): (&AttrMask, &AttrMask)| !new.difference(*old).is_empty();
        self.effects | source.effects != self.effects
            || self.claims.iter().zip(&source.claims).any(adds)
            || self.is_tail && !source.is_tail
    }
}

/// A call that cannot write, and the key to what it does.
pub struct PureCall {
    call: Call,
    key: Term,
}

/// What a call's own attributes and its callee's say together.
#[derive(Clone, Copy)]
struct Described<'a> {
    cx: &'a phinery_ir::Context,
    lists: [AttrList; 2],
}

impl<'a> Described<'a> {
    fn function(self) -> [&'a Attrs; 2] {
        self.lists.map(|list| self.cx.attributes.function(list))
    }

    fn param(self, index: usize) -> [&'a Attrs; 2] {
        self.lists.map(|list| self.cx.attributes.param(list, index))
    }

    fn has(self, attr: Attr) -> bool {
        self.function().iter().any(|attrs| attrs.has(attr))
    }
}

fn known(attrs: [&Attrs; 2]) -> AttrMask {
    attrs[0].known().union(attrs[1].known())
}

impl<'a> Encoder<'a, '_> {
    pub(super) fn call(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let (cx, body, row) = (self.cx, self.body, &self.body[inst]);
        let site = cx.call_site(row.call_site());
        let callee = body.direct_callee(inst).map(|id| self.function.module.global(id));
        let callee =
            callee.filter(|callee| callee.value_type == site.signature).and_then(|callee| callee.as_function());
        let described = Described { cx, lists: [site.attrs, callee.map_or(AttrList::EMPTY, |callee| callee.attrs)] };
        if described.has(Attr::ReturnsTwice) || row.intrinsic() == Intrinsic::StackRestore {
            return Err("a call that returns twice or shrinks the stack".into());
        }
        let mut arguments = Vec::new();
        for (index, &arg) in body.call_args(cx, inst).iter().enumerate() {
            let mut promises = described.param(index).into_iter().fold(Promises::default(), Promises::with_attrs);
            let by_value = described.param(index).iter().find_map(|attrs| cx.alloc_size(attrs.ty(Attr::ByVal)?));
            promises.dereferenceable = promises.dereferenceable.max(by_value.unwrap_or(0));
            promises.well_defined |= by_value.is_some();
            let lanes = self.value(arg)?;
            arguments.push(self.promise(&promises, body.ty(arg), lanes)?);
        }
        if matches!(site.tail, TailKind::Tail | TailKind::MustTail) {
            self.out
                .memory
                .doubt(self.passes_own_memory(inst, &arguments), "whether a `tail` call uses the caller's stack");
        }
        let operation = Operation::of(self.function.module, body, inst).filter(|_| site.bundles.is_empty());
        let computed = operation
            .and_then(|(operation, operands)| self.apply(inst, &operation, arguments[..operands.len()].to_vec()));
        let lanes = match computed.or_else(|| self.environment_call(inst, &arguments)) {
            Some(lanes) => lanes,
            None => match self.library_call(inst, &arguments)? {
                Some(lanes) => lanes,
                None => self.unknown_call(inst, described, arguments)?,
            },
        };
        let promises = Promises::default().with_metadata(cx, body.attachments(inst));
        self.promise(
            &described.lists.iter().map(|&list| cx.attributes.ret(list)).fold(promises, Promises::with_attrs),
            row.ty,
            lanes,
        )
    }

    fn passes_own_memory(&self, inst: Inst, arguments: &[Vec<Lane<Terms>>]) -> Term {
        let pointers = self
            .body
            .call_args(self.cx, inst)
            .iter()
            .zip(arguments)
            .filter(|(arg, _)| self.body.ty(**arg).is_pointer());
        self.t.any(pointers.map(|(_, lanes)| is_local(self.t, Location::of(self.t, lanes[0].bits).block)))
    }

    /// The callee as a value, or else as text. Also notes what LLVM may know about it.
    fn callee(&mut self, inst: Inst, described: Described) -> Result<(String, Vec<Typed>), Unsupported> {
        let (t, cx, module, callee) = (self.t, self.cx, self.function.module, self.body.callee(inst));
        if let Some(ConstKind::InlineAsm(asm)) = self.body[callee].as_const().map(|id| &cx.constant(id).kind) {
            self.out.memory.doubt(Term::TRUE, "what inline assembly does");
            let text = [asm.template, asm.constraints].map(|symbol| cx.text(symbol));
            return Ok((
                format!("{text:?} {:?}", (asm.side_effects, asm.align_stack, asm.intel_dialect, asm.unwinds)),
                Vec::new(),
            ));
        }
        let pointer = self.well_defined(callee, "the callee is poison or `undef`")?;
        let (at, memory) = (Location::of(t, pointer), &self.out.memory);
        match self.body.direct_callee(inst) {
            Some(id) => {
                let (name, global) = (String::from_utf8_lossy(module.name(id)), module.global(id));
                let site = cx.call_site(self.body[inst].call_site());
                let allocates = [Attr::AllocSize, Attr::AllocKind].into_iter().any(|attr| described.has(attr))
                    || described.lists.iter().any(|&list| cx.attributes.ret(list).has(Attr::NoAlias));
                let is_certain = matches!(self.body[inst].intrinsic(), Intrinsic::Trap | Intrinsic::SideEffect)
                    || global.is_declaration() && !library::is_well_known(&name) && !allocates;
                let matches = global.value_type == site.signature
                    && global.as_function().is_some_and(|f| f.convention == site.convention);
                memory.doubt(t.truth(!is_certain || !matches), &format!("what `{name}` does"));
            }
            None => {
                // Globals are numbered from 1, and only a few of them are ever mentioned.
                memory.doubt(
                    t.ult(at.block, t.constant(BLOCK_WIDTH, 1 << 10)),
                    "which function an indirect call reaches",
                );
                self.outside.observe_addresses();
                self.undefined_if(t.is_zero(at.address), "it calls a null pointer");
            }
        }
        Ok((String::new(), vec![(Type::I64, Lane::defined(t, at.address))]))
    }

    fn unknown_call(
        &mut self,
        inst: Inst,
        described: Described,
        arguments: Vec<Vec<Lane<Terms>>>,
    ) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let (t, cx, body, row) = (self.t, self.cx, self.body, &self.body[inst]);
        let (site, args) = (cx.call_site(row.call_site()), body.call_args(cx, inst));
        let (mut kind, mut inputs) = self.callee(inst, described)?;
        let effects = match site.bundles.is_empty() {
            true => described.function()[0].memory() & described.function()[1].memory(),
            false => MemoryEffects::ANY,
        };
        let elsewhere = effects.get(MemoryKind::Other) | effects.get(MemoryKind::Errno);
        let [mut reads, mut writes] = [ModRef::READ, ModRef::WRITE].map(|access| Reach {
            arguments: Vec::new(),
            everything: t.truth(elsewhere.contains(access)),
            escaped: Vec::new(),
        });
        let (mut claims, mut captured, mut returned) = (Vec::new(), Vec::new(), None);
        for (index, (&arg, lanes)) in args.iter().zip(arguments).enumerate() {
            let (attrs, typed): (_, Vec<Typed>) =
                (known(described.param(index)), self.shape(body.ty(arg))?.lanes().zip(lanes.iter().copied()).collect());
            let may = |access, denied| {
                effects.get(MemoryKind::Argument).contains(access)
                    && !attrs.contains(denied)
                    && !attrs.contains(Attr::ReadNone)
            };
            for &(_, lane) in typed.iter().filter(|(ty, _)| ty.is_pointer()) {
                let block = Location::of(t, lane.bits).block;
                reads
                    .arguments
                    .extend((may(ModRef::READ, Attr::WriteOnly) || attrs.contains(Attr::ByVal)).then_some(block));
                writes
                    .arguments
                    .extend((may(ModRef::WRITE, Attr::ReadOnly) && !attrs.contains(Attr::ByVal)).then_some(block));
                let is_kept = !attrs.contains(Attr::ByVal)
                    && described.param(index).iter().all(|attrs| attrs.captures() != Captures::NONE);
                captured.push((lane, is_kept));
            }
            self.out.memory.doubt(t.truth(attrs.contains(Attr::ByVal)), "the copy that `byval` makes");
            kind += &self.describe_argument(arg, described.param(index));
            returned = returned.or((attrs.contains(Attr::Returned) && body.ty(arg) == row.ty).then_some(lanes));
            claims.push(attrs.intersection(ARGUMENT_CLAIMS));
            inputs.extend(typed);
        }
        for &operand in &body.operands(inst)[1 + args.len()..] {
            let typed = self.typed(operand)?;
            captured.extend(typed.iter().filter(|(ty, _)| ty.is_pointer()).map(|&(_, lane)| (lane, true)));
            inputs.extend(typed);
        }
        let bundles: Vec<_> = site.bundles.iter().map(|bundle| (cx.text(bundle.tag), bundle.len)).collect();
        kind += &format!(
            "{:?} {bundles:?} {:?} {:?}",
            site.convention,
            row.flags,
            self.shape(row.ty)?.lanes().collect::<Vec<_>>()
        );
        claims.push(known(described.function()).intersection(AttrMask::of(&[
            Attr::NoFree,
            Attr::NoSync,
            Attr::Speculatable,
        ])));

        let memory = &self.out.memory;
        memory.doubt(t.truth(!bundles.is_empty()), "an operand bundle");
        captured
            .iter()
            .filter(|(_, is_kept)| *is_kept)
            .for_each(|(lane, _)| memory.escape(lane.bits, t.not(lane.poison)));
        captured
            .iter()
            .filter(|(_, is_kept)| !is_kept)
            .for_each(|(lane, _)| memory.lend(lane.bits, t.not(lane.poison)));
        (reads.escaped, writes.escaped) = (memory.escaped(), memory.escaped());
        self.note_effects(effects);
        let is_tail = matches!(site.tail, TailKind::Tail | TailKind::MustTail)
            && memory.locals.borrow().iter().any(|local| !local.is_private && !local.is_heap);
        let is_reorderable =
            effects != MemoryEffects::ANY && !described.has(Attr::NoReturn) && row.intrinsic() != Intrinsic::SideEffect;
        let uses = self.environment_use(inst, effects);
        let call = Call {
            guard: self.state.guard,
            number: self.state.call_count,
            kind,
            inputs,
            environment: self.state.environment.map(|environment| environment.as_seen(t, uses)),
            moment: self.now(),
            reads,
            effects,
            claims,
            is_tail,
            is_reorderable,
        };

        let key = if effects.may_write() {
            let may_free = !described.has(Attr::NoFree) && !self.attrs.has(Attr::NoFree);
            let frees = may_free.then(|| self.freeable_by(&writes, effects));
            self.effectful(call, writes, frees)?
        } else {
            self.pure(call, described.has(Attr::Speculatable))
        };
        self.change_environment(inst, uses, key);
        self.come_back(inst, described, key)?;
        returned.map_or_else(|| self.outputs("result", key, row.ty), Ok)
    }

    /// What an argument is besides its value: metadata, or attributes that change how it is passed.
    fn describe_argument(&self, arg: Value, attrs: [&Attrs; 2]) -> String {
        let metadata = self.body[arg].as_metadata().map(|node| self.cx.metadata.as_string(node).ok_or(node));
        let by_value = attrs.iter().find_map(|attrs| self.cx.alloc_size(attrs.ty(Attr::ByVal)?));
        format!("{metadata:?} {by_value:?},")
    }

    /// The function's own `memory` attribute binds its callees, and the model does not hold them to it.
    fn note_effects(&self, effects: MemoryEffects) {
        let own = self.attrs.memory();
        if own != MemoryEffects::ANY && effects != MemoryEffects::NONE {
            self.out
                .memory
                .doubt(self.t.truth(own | effects != own), "what the function's `memory` attribute leaves a callee");
            let before =
                self.source.map_or(own, |source| source.module.cx.attributes.function(source.attrs()).memory());
            if own | before != own {
                self.out.memory.unmodelled(Term::TRUE, "because the target narrows `memory` around a call".into());
            }
        }
    }

    /// LangRef leaves open whether a call that changes the allocator's state may free what it cannot write.
    fn freeable_by(&self, writes: &Reach, effects: MemoryEffects) -> Reach {
        let t = self.t;
        let is_open =
            t.both(t.truth(effects.get(MemoryKind::Inaccessible).contains(ModRef::WRITE)), t.not(writes.everything));
        let frees_anything = t.both(is_open, t.apply("frees what it cannot write", &[], Sort::Bool));
        self.out.memory.doubt(frees_anything, "whether a call frees memory that it cannot write");
        Reach { everything: t.either(writes.everything, frees_anything), ..writes.clone() }
    }

    /// Adds a call to the sequence, and returns the key to what it does.
    fn effectful(&mut self, call: Call, writes: Reach, frees: Option<Reach>) -> Result<Term, Unsupported> {
        if self.out.calls.len() == MAX_CALLS {
            return Err(Unsupported(format!("more than {MAX_CALLS} calls")));
        }
        let (t, number) = (self.t, call.number);
        self.out.calls.push(call);
        self.out.memory.record(Change::Call { number, writes, frees });
        self.state.call_count = t.add(number, t.like(number, 1));
        Ok(t.extend(number, 32, false))
    }

    /// The key of an earlier call, of either function, that has the same inputs; or else a new key.
    fn pure(&mut self, call: Call, is_speculatable: bool) -> Term {
        let t = self.t;
        let own = self.out.pure_calls.iter().map(|earlier| (earlier, &self.out.memory));
        let targets =
            self.target.iter().flat_map(|target| target.pure_calls.iter().map(|earlier| (earlier, &target.memory)));
        let candidates: Vec<_> = targets.chain(own).filter(|(earlier, _)| call.has_shape_of(&earlier.call)).collect();
        let fresh = t.constant(32, (1 << 16) + t.count() as u128);
        let key = candidates.into_iter().rfold(fresh, |otherwise, (earlier, memory)| {
            let same = self.has_same_inputs(&call, &earlier.call, memory);
            if !std::ptr::eq(memory, &self.out.memory) && earlier.call.claims_more_than(&call) {
                self.out.memory.unmodelled(
                    t.both(earlier.call.guard, same),
                    "because the target adds attributes to a call".into(),
                );
            }
            t.select(t.both(earlier.call.guard, same), earlier.key, otherwise)
        });
        self.out.memory.doubt(t.any(call.inputs.iter().map(|input| input.1.poison)), "what a callee makes of poison");
        self.out.pure_calls.push(PureCall { call, key });
        if !is_speculatable {
            self.undefined_if(t.apply("undefined", &[key], Sort::Bool), "a callee has undefined behaviour");
        }
        key
    }

    /// The solver picks the byte that is compared, and so finds one that differs if that helps it.
    fn has_same_inputs(&self, call: &Call, earlier: &Call, memory: &Memory) -> Term {
        let t = self.t;
        // The source may take a result that is more defined than its own. The target may not.
        let back = if self.target.is_some() { Term::TRUE } else { earlier.inputs_are_refined_by(t, call) };
        let arguments = t.all([call.inputs_are_refined_by(t, earlier), back, earlier.finds_environment_of(t, call)]);
        if arguments == Term::FALSE || !call.effects.may_read() {
            return arguments;
        }
        let at = Location { block: t.input(Sort::Bits(BLOCK_WIDTH)), address: t.input(Sort::Bits(ADDRESS_WIDTH)) };
        let (now, then) = (self.out.memory.read(&call.moment, at, 1, true), memory.read(&earlier.moment, at, 1, true));
        let back = if self.target.is_some() { Term::TRUE } else { then.is_refined_by(t, now) };
        let (alive, was_alive) =
            (self.out.memory.is_alive(&call.moment, at.block), memory.is_alive(&earlier.moment, at.block));
        let same_byte = t.all([now.is_refined_by(t, then), back, t.implies(alive, was_alive)]);
        let sees_calls = t.truth(call.effects.get(MemoryKind::Inaccessible).contains(ModRef::READ));
        let sees_byte = t.both(call.reads.contains(t, at.block), t.either(alive, t.truth(self.target.is_none())));
        t.all([arguments, t.implies(sees_byte, same_byte), t.implies(sees_calls, t.eq(call.number, earlier.number))])
    }

    /// Lets the call unwind or never end, as far as its attributes allow, and goes on where it returns.
    fn come_back(&mut self, inst: Inst, described: Described, key: Term) -> Result<(), Unsupported> {
        let t = self.t;
        let stays_away = t.apply("stays away", &[key], Sort::Bool);
        let unwinds = t.apply("unwinds", &[key], Sort::Bool);
        let (unwinds, diverges) = (t.both(stays_away, unwinds), t.both(stays_away, t.not(unwinds)));
        if described.has(Attr::NoUnwind) {
            self.undefined_if(unwinds, "a `nounwind` call unwinds");
        } else if self.body.op(inst) == Opcode::Invoke {
            self.follow(Edge::new(self.body.block_of(inst), 1), unwinds)?;
        } else {
            self.out.memory.doubt(unwinds, "whether a call unwinds");
            self.exit(Exit::Unwinds, unwinds);
        }
        if described.has(Attr::WillReturn) {
            self.undefined_if(diverges, "a `willreturn` call does not return");
        } else {
            let must_progress = self.attrs.has(Attr::MustProgress) || described.has(Attr::MustProgress);
            self.out.memory.doubt(t.both(diverges, t.truth(must_progress)), "`mustprogress`");
            self.exit(Exit::Diverges, diverges);
        }
        if !(described.has(Attr::NoUnwind) && described.has(Attr::WillReturn)) {
            self.restrict(t.not(stays_away));
        }
        if described.has(Attr::NoReturn) {
            self.undefined_if(Term::TRUE, "a `noreturn` call returns");
            self.restrict(Term::FALSE);
        }
        Ok(())
    }

    /// Any value of type `ty` that code outside can make, as a function of `key`.
    fn outputs(&self, name: &'static str, key: Term, ty: Type) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let (t, memory) = (self.t, &self.out.memory);
        let lane = |(index, ty): (usize, Type)| {
            let key = [key, t.constant(16, 2 * index as u128 + u128::from(name == "result"))];
            let width = if ty.is_pointer() { self.outside.address_width } else { Memory::lane_width(ty) };
            let mut bits = t.apply(name, &key, Sort::Bits(width));
            if ty.is_pointer() {
                let block = memory.foreign_block("block", &key, &memory.escaped());
                bits = Location { block, address: t.extend(bits, ADDRESS_WIDTH, false) }.pointer(t, []);
            }
            Lane { bits, poison: t.apply(name, &key, Sort::Bool) }
        };
        Ok(self.shape(ty)?.lanes().enumerate().map(lane).collect())
    }

    /// A volatile or atomic access, or `va_arg`, counts as a call that may do anything but stay away.
    pub(super) fn opaque_access(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let row = &self.body[inst];
        let access = row.op.is_access().then(|| row.access());
        self.out.memory.doubt(Term::TRUE, "the order of volatile or atomic accesses, or `va_arg`");
        let key = self.opaque(format!("{:?} {access:?}", row.op), self.body.operands(inst), row.ty)?;
        let promises = Promises::default().with_metadata(self.cx, self.body.attachments(inst));
        self.promise(&promises, row.ty, self.outputs("result", key, row.ty)?)
    }

    /// What a pad receives depends on the call that threw, and on the clauses.
    pub(super) fn landing_pad(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let (t, row) = (self.t, &self.body[inst]);
        self.out.memory.doubt(Term::TRUE, "which exceptions a `landingpad` catches");
        if self.body.operands(inst).is_empty() {
            return self.outputs("exception", t.extend(self.state.call_count, 32, false), row.ty);
        }
        let key = self.opaque("landingpad".into(), self.body.operands(inst), row.ty)?;
        self.outputs("exception", key, row.ty)
    }

    pub(super) fn opaque(&mut self, kind: String, operands: &[Value], ty: Type) -> Result<Term, Unsupported> {
        let inputs = operands.iter().map(|&operand| self.typed(operand)).collect::<Result<Vec<_>, _>>()?.concat();
        for (_, lane) in inputs.iter().filter(|(ty, _)| ty.is_pointer()) {
            self.out.memory.escape(lane.bits, Term::TRUE);
        }
        self.note_effects(MemoryEffects::ANY);
        let reach = Reach { arguments: Vec::new(), everything: Term::TRUE, escaped: self.out.memory.escaped() };
        let call = Call {
            guard: self.state.guard,
            number: self.state.call_count,
            kind: format!("{kind} {:?}", self.shape(ty)?.lanes().collect::<Vec<_>>()),
            inputs,
            environment: None,
            moment: self.now(),
            reads: reach.clone(),
            effects: MemoryEffects::ANY,
            claims: Vec::new(),
            is_tail: false,
            is_reorderable: true,
        };
        self.effectful(call, reach, None)
    }
}
