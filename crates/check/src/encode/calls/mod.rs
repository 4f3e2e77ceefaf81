//! Calls. What one does that the model does not know is left open, as far as its attributes allow.

mod claims;
mod history;
mod opaque;

use phinery_ir::{
    Attr, AttrList, AttrMask, Attrs, Captures, ConstKind, Edge, Inst, Intrinsic, MemoryEffects, MemoryKind, ModRef,
    Opcode, TailKind, Type, Value,
};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Operation, Promises, World};

pub use history::{Call, PureCall};

use self::claims::Claims;
use super::{Encoder, Exit, Typed, library};
use crate::Unsupported;
use crate::memory::{BLOCK_WIDTH, Location, Memory, Reach, is_local};
use crate::smt::{Sort, Term, Terms};

/// What a call hands to its callee.
struct Handed {
    /// As in `Call`, and so are the next two.
    kind: String,
    inputs: Vec<Typed>,
    reads: Reach,
    writes: Reach,
    /// The pointers that the callee may keep, and those that it only borrows.
    kept: Vec<Lane<Terms>>,
    lent: Vec<Lane<Terms>>,
    /// The argument that the call returns.
    returned: Option<Vec<Lane<Terms>>>,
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

    fn result(self) -> [&'a Attrs; 2] {
        self.lists.map(|list| self.cx.attributes.ret(list))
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
        let cx = self.cx;
        let body = self.body;
        let row = &self.body[inst];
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
        self.promise(&described.result().into_iter().fold(promises, Promises::with_attrs), row.ty, lanes)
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
        let t = self.t;
        let cx = self.cx;
        let module = self.function.module;
        let callee = self.body.callee(inst);
        if let Some(ConstKind::InlineAsm(asm)) = self.body[callee].as_const().map(|id| &cx.constant(id).kind) {
            self.out.memory.doubt(Term::TRUE, "what inline assembly does");
            let text = [asm.template, asm.constraints].map(|symbol| cx.text(symbol));
            return Ok((
                format!("{text:?} {:?}", (asm.side_effects, asm.align_stack, asm.intel_dialect, asm.unwinds)),
                Vec::new(),
            ));
        }
        let pointer = self.well_defined(callee, "the callee is poison or `undef`")?;
        let at = Location::of(t, pointer);
        let memory = &self.out.memory;
        match self.body.direct_callee(inst) {
            Some(id) => {
                let name = String::from_utf8_lossy(module.name(id));
                let global = module.global(id);
                let site = cx.call_site(self.body[inst].call_site());
                let allocates = [Attr::AllocSize, Attr::AllocKind].into_iter().any(|attr| described.has(attr))
                    || known(described.result()).contains(Attr::NoAlias);
                let is_certain = matches!(self.body[inst].intrinsic(), Intrinsic::Trap | Intrinsic::SideEffect)
                    || global.is_declaration() && !library::is_well_known(&name) && !allocates;
                let matches = global.value_type == site.signature
                    && global.as_function().is_some_and(|function| function.convention == site.convention);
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

    /// The callee and the arguments of a call with these `effects`, and what the callee can reach through them.
    fn hand_over(
        &mut self,
        inst: Inst,
        described: Described,
        arguments: Vec<Vec<Lane<Terms>>>,
        effects: MemoryEffects,
    ) -> Result<Handed, Unsupported> {
        let t = self.t;
        let body = self.body;
        let args = body.call_args(self.cx, inst);
        let (kind, inputs) = self.callee(inst, described)?;
        let elsewhere = effects.get(MemoryKind::Other) | effects.get(MemoryKind::Errno);
        let reach = |access| Reach {
            arguments: Vec::new(),
            everything: t.truth(elsewhere.contains(access)),
            escaped: Vec::new(),
        };
        let mut handed = Handed {
            kind,
            inputs,
            reads: reach(ModRef::READ),
            writes: reach(ModRef::WRITE),
            kept: Vec::new(),
            lent: Vec::new(),
            returned: None,
        };
        for (index, (&arg, lanes)) in args.iter().zip(arguments).enumerate() {
            let attrs = known(described.param(index));
            let typed: Vec<Typed> = self.shape(body.ty(arg))?.lanes().zip(lanes.iter().copied()).collect();
            let may = |access, denied| {
                effects.get(MemoryKind::Argument).contains(access)
                    && !attrs.contains(denied)
                    && !attrs.contains(Attr::ReadNone)
            };
            // The call itself reads what is passed `byval`, and the callee sees only the copy.
            let is_copied = attrs.contains(Attr::ByVal);
            let is_kept = !is_copied && described.param(index).iter().all(|attrs| attrs.captures() != Captures::NONE);
            for &(_, lane) in typed.iter().filter(|(ty, _)| ty.is_pointer()) {
                let block = Location::of(t, lane.bits).block;
                if is_copied || may(ModRef::READ, Attr::WriteOnly) {
                    handed.reads.arguments.push(block);
                }
                if !is_copied && may(ModRef::WRITE, Attr::ReadOnly) {
                    handed.writes.arguments.push(block);
                }
                if is_kept { handed.kept.push(lane) } else { handed.lent.push(lane) }
            }
            self.out.memory.doubt(t.truth(is_copied), "the copy that `byval` makes");
            handed.kind += &self.describe_argument(arg, described.param(index));
            if attrs.contains(Attr::Returned) && body.ty(arg) == body.ty(inst) {
                handed.returned.get_or_insert(lanes);
            }
            handed.inputs.extend(typed);
        }
        let in_bundles = &body.operands(inst)[1 + args.len()..];
        for &operand in in_bundles {
            let typed = self.typed(operand)?;
            handed.kept.extend(typed.iter().filter(|(ty, _)| ty.is_pointer()).map(|&(_, lane)| lane));
            handed.inputs.extend(typed);
        }
        Ok(handed)
    }

    fn unknown_call(
        &mut self,
        inst: Inst,
        described: Described,
        arguments: Vec<Vec<Lane<Terms>>>,
    ) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let cx = self.cx;
        let row = &self.body[inst];
        let site = cx.call_site(row.call_site());
        let claims = Claims::of(described, arguments.len());
        let [of_site, of_callee] = described.function().map(Attrs::memory);
        let effects = if site.bundles.is_empty() { of_site & of_callee } else { MemoryEffects::ANY };
        let Handed { mut kind, inputs, mut reads, mut writes, kept, lent, returned } =
            self.hand_over(inst, described, arguments, effects)?;
        let bundles: Vec<_> = site.bundles.iter().map(|bundle| (cx.text(bundle.tag), bundle.len)).collect();
        let results: Vec<Type> = self.shape(row.ty)?.lanes().collect();
        kind += &format!("{:?} {bundles:?} {:?} {results:?}", site.convention, row.flags);

        let memory = &self.out.memory;
        memory.doubt(t.truth(!bundles.is_empty()), "an operand bundle");
        kept.iter().for_each(|lane| memory.escape(lane.bits, t.not(lane.poison)));
        lent.iter().for_each(|lane| memory.lend(lane.bits, t.not(lane.poison)));
        reads.escaped = memory.escaped();
        writes.escaped = memory.escaped();
        self.note_effects(effects);
        // `tail` promises something only of stack slots that the callee could see.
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

    /// Lets the call unwind or never end, as far as its attributes allow, and goes on where it returns.
    fn come_back(&mut self, inst: Inst, described: Described, key: Term) -> Result<(), Unsupported> {
        let t = self.t;
        let stays_away = t.apply("stays away", &[key], Sort::Bool);
        let by_unwinding = t.apply("unwinds", &[key], Sort::Bool);
        let unwinds = t.both(stays_away, by_unwinding);
        let diverges = t.both(stays_away, t.not(by_unwinding));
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
            if self.adds(Attr::MustProgress) {
                self.out.memory.unmodelled(diverges, "because the target adds `mustprogress` around a call".into());
            }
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
        let t = self.t;
        let memory = &self.out.memory;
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
}
