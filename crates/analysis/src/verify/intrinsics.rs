//! What single intrinsics ask of their calls, beyond their signatures.

use phinery_ir::{
    Attr, AttrShape, Body, ExceptionBehaviour, FloatClasses, FloatPredicate, GlobalId, Inst, Intrinsic,
    IntrinsicSignature, Opcode, Places, Rounding, ThreadLocal, Type, Value,
};

use super::Checker;
use super::calls::bundles;
use super::fault::{Blame, Check, OrFault, ensure, fault};
use super::function::Subject;
use super::types::same_shape;

/// The intrinsics that may unwind, by the start of their names.
const INVOCABLE: [&str; 11] = [
    "donothing",
    "seh.",
    "experimental.patchpoint",
    "experimental.gc.statepoint",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend",
    "wasm.throw",
    "wasm.rethrow",
    "objc.clang.arc.noop.use",
    "amdgcn.kill",
];

impl Checker<'_> {
    pub(super) fn intrinsic_call(&mut self, subject: &Subject, call: Inst, id: GlobalId) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let module = self.module;
        let args = body.call_args(cx, call);
        let stem = *self
            .intrinsics
            .entry(id)
            .or_insert_with(|| IntrinsicSignature::of_name(module.name(id)).map(|known| known.stem));
        let declared =
            module.global(id).as_function().map_or(&[][..], |function| cx.attributes.param_sets(function.attrs));
        for (position, (&set, &arg)) in declared.iter().zip(args).enumerate() {
            let is_number = matches!(body.op(arg), Opcode::Int | Opcode::Float);
            ensure!(
                is_number || !cx.attributes.get(set).has(Attr::ImmArg),
                "argument {} of this intrinsic must be a constant",
                position + 1
            );
        }
        if body.op(call) != Opcode::Call {
            let name = &module.name(id)["llvm.".len()..];
            ensure!(
                INVOCABLE.iter().any(|start| name.starts_with(start.as_bytes())),
                "this intrinsic can only be called with `call`"
            );
        }
        if body[call].intrinsic().is_lifetime()
            && let &[slot] = args
        {
            ensure!(matches!(body.op(slot), Opcode::Alloca | Opcode::Poison), "a lifetime marker takes an `alloca`");
            return Ok(());
        }
        let Some(stem) = stem else { return Ok(()) };
        self.arguments(subject, call, stem, args)?;
        self.placement(subject, call, stem, args)
    }

    /// The demands on the values and types of the arguments.
    fn arguments(&mut self, subject: &Subject, call: Inst, stem: &str, args: &[Value]) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let result = body.ty(call);
        let ty = |value: Value| body.ty(value);
        let number = |value| body.as_int(value).unwrap_or(0);
        let width = |ty: Type| cx.lane_type(ty).int_width().unwrap_or(0);
        let lanes = |ty| cx.as_vector(ty).map_or(1, |vector| u128::from(vector.len));
        match (stem, args) {
            ("assume", &[condition]) => self.assumption(body, call, condition)?,
            ("experimental.noalias.scope.decl", &[list]) => {
                let scopes = body[list]
                    .as_metadata()
                    .filter(|&list| cx.metadata.as_tuple(list).is_some_and(|scopes| scopes.len() == 1));
                self.scope_list(scopes.or_fault("this intrinsic takes a list of one scope")?)?;
            }
            ("bswap", _) => ensure!(width(result) % 16 == 0, "`llvm.bswap` takes an even number of bytes"),
            ("scmp" | "ucmp", &[left, _]) => ensure!(
                width(result) >= 2 && same_shape(cx, result, ty(left)),
                "the result needs two bits for each lane"
            ),
            ("is.fpclass", &[_, classes]) => {
                ensure!(number(classes) <= FloatClasses::all().bits().into(), "there is no such class of floats")
            }
            ("prefetch", &[_, write, locality, cache]) => {
                ensure!(
                    number(write) < 2 && number(locality) < 4 && number(cache) < 2,
                    "an argument of `llvm.prefetch` is out of range"
                );
            }
            ("ptrmask", &[pointer, mask]) => {
                let is_pointer = cx.lane_type(ty(pointer)).is_pointer() && same_shape(cx, ty(pointer), ty(mask));
                ensure!(
                    is_pointer && cx.index_type(cx.lane_type(ty(pointer))) == cx.lane_type(ty(mask)),
                    "the mask must be as wide as the pointer's index"
                );
            }
            ("threadlocal.address", &[global]) => {
                let is_thread_local = |id| self.module.global(id).thread_local != ThreadLocal::None;
                ensure!(
                    body[global].as_global().is_some_and(is_thread_local),
                    "this intrinsic takes a thread-local global"
                );
            }
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                ensure!(same_shape(cx, result, ty(value)), "the result needs a lane for each of the argument's")
            }
            ("get.active.lane.mask", _) => {
                ensure!(cx.lane_type(result) == Type::I1, "the result must be a vector of `i1`")
            }
            ("stepvector", _) => {
                ensure!(width(result) >= 8, "the result must be a vector of integers of at least 8 bits")
            }
            ("vector.extract", &[whole, index]) => subvector(self, ty(whole), result, number(index))?,
            ("vector.insert", &[whole, part, index]) => subvector(self, ty(whole), ty(part), number(index))?,
            ("matrix.transpose", &[matrix, rows, columns]) => {
                ensure!(
                    ty(matrix) == result && lanes(result) == number(rows) * number(columns),
                    "the matrix does not have these dimensions"
                );
            }
            ("matrix.multiply", &[left, right, rows, inner, columns]) => {
                let [rows, inner, columns] = [rows, inner, columns].map(number);
                let sizes = [(result, rows * columns), (ty(left), rows * inner), (ty(right), inner * columns)];
                let fits = |&(matrix, size): &(Type, u128)| {
                    lanes(matrix) == size && cx.lane_type(matrix) == cx.lane_type(result)
                };
                ensure!(sizes.iter().all(fits), "the matrices do not have these dimensions and one element type");
            }
            ("matrix.column.major.load" | "matrix.column.major.store", &[first, .., stride, _, rows, columns]) => {
                let matrix = if result.is_void() { ty(first) } else { result };
                ensure!(lanes(matrix) == number(rows) * number(columns), "the matrix does not have these dimensions");
                ensure!(
                    body.as_int(stride).is_none_or(|stride| stride >= number(rows)),
                    "the stride is less than a column"
                );
            }
            (_, &[_, _, scale]) if stem.contains(".fix") => {
                ensure!(
                    number(scale) + u128::from(stem.starts_with('s')) <= width(result).into(),
                    "the scale is too large for the type"
                );
            }
            (_, &[.., size]) if stem.ends_with(".element.unordered.atomic") => {
                let attrs = cx.call_site(body[call].call_site()).attrs;
                let is_aligned = |at| {
                    cx.attributes
                        .param(attrs, at)
                        .int(Attr::Align)
                        .is_some_and(|align| u128::from(align) >= number(size))
                };
                let mut pointers = (0..2).filter(|&at| ty(args[at]).is_pointer());
                ensure!(
                    number(size).is_power_of_two() && pointers.all(is_aligned),
                    "the element size must be a power of two, to which the pointers are aligned"
                );
            }
            (_, &[.., vector]) if stem.starts_with("vector.reduce.") => {
                let lane = cx.lane_type(ty(vector));
                ensure!(
                    if stem.starts_with("vector.reduce.f") { lane.is_float() } else { lane.is_int() },
                    "this reduction cannot take such lanes"
                );
            }
            (_, &[source, _, _]) if let Some(cast) = stem.strip_prefix("vp.").and_then(cast_named) => {
                super::operations::cast(cx, cast, ty(source), result)?;
            }
            ("fptrunc.round", &[_, mode]) => {
                ensure!(
                    self.word(body, mode, "round.").and_then(Rounding::from_name).is_some(),
                    "this is not a fixed rounding mode"
                )
            }
            _ if let Some(name) = stem.strip_prefix("experimental.constrained.") => {
                self.constrained(body, name, result, args)?
            }
            _ => {}
        }
        Ok(())
    }

    /// A constrained operation ends with its exception behaviour, and may have a rounding mode or a predicate before that.
    fn constrained(&self, body: &Body, name: &str, result: Type, args: &[Value]) -> Check {
        let &[ref others @ .., behaviour] = args else { return Ok(()) };
        let behaviour = self.word(body, behaviour, "fpexcept.").and_then(ExceptionBehaviour::from_name);
        ensure!(behaviour.is_some(), "this is not an exception behaviour");
        if let Some(&mode) = others.last().filter(|&&mode| body.ty(mode) == Type::METADATA) {
            let is_taken = if name.starts_with("fcmp") {
                let predicate = self.word(body, mode, "").and_then(FloatPredicate::from_name);
                predicate.is_some_and(|each| !matches!(each, FloatPredicate::False | FloatPredicate::True))
            } else {
                let mode = self.word(body, mode, "round.");
                mode.is_some_and(|mode| mode == b"dynamic" || Rounding::from_name(mode).is_some())
            };
            ensure!(is_taken, "this is not a rounding mode or a predicate that the intrinsic takes");
        }
        // This `trunc` rounds a float, and is no cast.
        if let (Some(cast), Some(&source)) = (cast_named(name).filter(|_| name != "trunc"), others.first()) {
            super::operations::cast(self.cx, cast, body.ty(source), result)?;
        }
        Ok(())
    }

    /// The demands on where the call stands, and on what surrounds it.
    fn placement(&self, subject: &Subject, call: Inst, stem: &str, args: &[Value]) -> Check {
        let cx = self.cx;
        let body = subject.body;
        let deopt_count = || bundles(cx, body, call).filter(|(tag, _)| *tag == b"deopt").count();
        let base = |mut pointer: Value| {
            for _ in 0..body.value_bound() {
                match body.as_inst(pointer).map(|inst| (body.op(inst), body.operands(inst))) {
                    Some((Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Gep, &[source, ..])) => pointer = source,
                    _ => break,
                }
            }
            pointer
        };
        let is_slot = |pointer| body.op(base(pointer)) == Opcode::Alloca;
        match (stem, args) {
            ("experimental.guard", _) => ensure!(deopt_count() == 1, "a guard needs one \"deopt\" bundle"),
            ("experimental.deoptimize", _) => {
                ensure!(deopt_count() == 1, "this intrinsic needs one \"deopt\" bundle");
                let returns =
                    |ret| body.op(ret) == Opcode::Ret && body.operands(ret).iter().all(|&value| value == call.value());
                let is_returned = self.is_unfinished
                    || matches!(*subject.after(call), [ret] if returns(ret))
                        && body.ty(call) == cx.signature(subject.signature).result;
                ensure!(is_returned, "the result of this intrinsic must be returned at once");
            }
            (
                "gcroot" | "gcread" | "gcwrite" | "experimental.gc.statepoint" | "experimental.gc.result",
                &[first, ..],
            ) => {
                ensure!(
                    stem != "gcroot" || is_slot(first) && body.is_constant(args[1]),
                    "`llvm.gcroot` takes an `alloca` and a constant"
                );
                ensure!(
                    subject.function.gc.is_some() || self.is_unfinished,
                    "this intrinsic needs a function with a `gc`"
                );
            }
            ("stackprotector", &[_, slot]) => ensure!(is_slot(slot), "`llvm.stackprotector` takes an `alloca`"),
            ("localescape", slots) => {
                ensure!(body.block_of(call) == body.entry(), "`llvm.localescape` belongs in the entry block");
                ensure!(
                    slots.iter().all(|&slot| is_slot(slot) || body.op(slot) == Opcode::Null),
                    "`llvm.localescape` takes `alloca`s"
                );
            }
            ("localrecover", &[function, ..]) => {
                let is_defined =
                    |id| self.module.global(id).as_function().is_some() && !self.module.global(id).is_declaration();
                ensure!(
                    body[base(function)].as_global().is_some_and(is_defined),
                    "`llvm.localrecover` takes a function of this module"
                );
            }
            ("call.preallocated.setup", &[count]) => {
                ensure!(body.op(count) == Opcode::Int, "the number of arguments must be a constant")
            }
            ("call.preallocated.arg", _) => {
                let attrs = cx.attributes.function(cx.call_site(body[call].call_site()).attrs);
                ensure!(attrs.has(Attr::Preallocated), "this call needs the `preallocated` attribute");
            }
            _ => {}
        }
        Ok(())
    }

    /// What follows `prefix` in an operand that is a string.
    fn word(&self, body: &Body, value: Value, prefix: &str) -> Option<&[u8]> {
        self.cx.metadata.as_string(body[value].as_metadata()?)?.strip_prefix(prefix.as_bytes())
    }

    fn assumption(&self, body: &Body, call: Inst, condition: Value) -> Check {
        for (tag, operands) in bundles(self.cx, body, call) {
            ensure!(body.as_int(condition) == Some(1), "an assumption with bundles must have the condition `true`");
            let is_pointer = |&value: &Value| body.ty(value).is_pointer();
            let are_integers = |values: &[Value]| values.iter().all(|&value| body.ty(value).is_int());
            let fits = match (tag, operands) {
                (b"ignore", _) => true,
                (b"separate_storage", _) => operands.len() == 2 && operands.iter().all(is_pointer),
                (b"align", [pointer, rest @ ..]) => {
                    is_pointer(pointer) && matches!(rest.len(), 1 | 2) && are_integers(rest)
                }
                (b"dereferenceable", [pointer, size]) => is_pointer(pointer) && are_integers(&[*size]),
                _ => match Attr::ALL.iter().find(|attr| attr.name().as_bytes() == tag) {
                    None => return Err(fault("the tag of an assumption's bundle must be an attribute's name")),
                    Some(attr) if attr.shape() == AttrShape::Int => {
                        matches!(operands, &[_, number] if body.op(number) == Opcode::Int)
                    }
                    Some(attr) => {
                        operands.len() == usize::from(attr.places().contains(Places::PARAM)) || operands.is_empty()
                    }
                },
            };
            ensure!(fits, "the \"{}\" bundle has the wrong operands", tag.escape_ascii());
        }
        Ok(())
    }

    /// The intrinsics that a function may call only once.
    pub(super) fn once_per_function(&self, subject: &Subject) -> Check {
        let body = subject.body;
        let mut escapes =
            body.insts(body.entry()).iter().filter(|&&inst| body[inst].intrinsic() == Intrinsic::LocalEscape);
        escapes.nth(1).map_or(Ok(()), |&second| {
            Err(fault("a function can call `llvm.localescape` only once")).at(subject.place(second))
        })
    }
}

fn cast_named(name: &str) -> Option<Opcode> {
    Opcode::ALL.iter().copied().find(|op| op.is_cast() && op.name() == name)
}

fn subvector(checker: &Checker, whole: Type, part: Type, index: u128) -> Check {
    let (whole, part) =
        checker.cx.as_vector(whole).zip(checker.cx.as_vector(part)).or_fault("this intrinsic takes vectors")?;
    ensure!(whole.element == part.element, "the vector and its part must have one element type");
    ensure!(index.is_multiple_of(part.len.into()), "the index must be a multiple of the part's length");
    ensure!(
        whole.scalable != part.scalable || index + u128::from(part.len) <= whole.len.into(),
        "the part does not lie within the vector"
    );
    Ok(())
}
