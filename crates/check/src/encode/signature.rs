//! Entering and leaving the function, and the attributes that speak of it as a whole.
//!
//! An attribute that the model does not enforce is a promise that the optimizer may have used. In the
//! source it puts a counterexample in doubt. In the target it needs a proof, unless the source has it too.

use phinery_ir::{Attr, AttrMask, Attrs, Value};
use phinery_semantics::domain::{Domain, Format};
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Promises, World};

use super::values::{Typed, is_refined_by, merge, shape};
use super::{Encoder, Exit};
use crate::memory::{BLOCK_WIDTH, Change, Location, Memory, OUTSIDE_BLOCK_WIDTH, Outside, Tag};
use crate::smt::{Kind, Sort, Term};
use crate::{Function, Unsupported};

/// What a parameter promises about everyone who gets the pointer.
const RESTRICTIONS: AttrMask =
    AttrMask::of(&[Attr::Captures, Attr::ReadOnly, Attr::ReadNone, Attr::WriteOnly, Attr::NoFree]);
/// What a parameter promises about memory, beyond the model.
const MEMORY_PROMISES: AttrMask = AttrMask::of(&[Attr::Initializes, Attr::DeadOnReturn, Attr::DeadOnUnwind]);
const FUNCTION_PROMISES: AttrMask = AttrMask::of(&[
    Attr::NoFree,
    Attr::NoSync,
    Attr::NoRecurse,
    Attr::NoCallback,
    Attr::Speculatable,
    Attr::NullPointerIsValid,
    Attr::NoCreateUndefOrPoison,
    Attr::AllocKind,
    Attr::AllocSize,
]);

/// How a value travels between caller and callee. The model knows only the value, so any change leaves the verdict unknown.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Passing {
    attributes: AttrMask,
    /// The alignment of its place on the stack, if that is stated.
    align: Option<u64>,
}

impl Passing {
    pub fn of(sets: &[&Attrs]) -> Self {
        let all = sets.iter().fold(AttrMask::default(), |all, attrs| all.union(attrs.known()));
        let stated = |attr| sets.iter().find_map(|attrs| attrs.int(attr));
        let of_copy = stated(Attr::Align).filter(|_| all.contains(Attr::ByVal));
        Self { attributes: all.intersection(AttrMask::PASSING), align: stated(Attr::AlignStack).or(of_copy) }
    }
}

/// One argument, as the caller passes it to both functions.
pub struct Input {
    pub lanes: Vec<Typed>,
    /// Whether it is `undef` instead.
    pub is_undef: Term,
}

/// Any arguments for `source`, apart from some for which it plainly has undefined behaviour.
pub fn inputs(outside: &Outside, source: Function, may_be_undef: &[bool]) -> Result<Vec<Input>, Unsupported> {
    let t = outside.t;
    let attributes = &source.module.cx.attributes;
    let input = |(index, arg)| {
        let may_be_ill = !Promises::default().with_attrs(attributes.param(source.attrs(), index)).well_defined;
        let flag = |possible: bool| if possible { t.input(Sort::Bool) } else { Term::FALSE };
        let lane = |ty: phinery_ir::Type| {
            let bits = if ty.is_pointer() {
                let block = t.extend(t.input(Sort::Bits(OUTSIDE_BLOCK_WIDTH)), BLOCK_WIDTH, false);
                let address = t.extend(t.input(Sort::Bits(outside.address_width)), ADDRESS_WIDTH, false);
                Location { block, address }.pointer(t, [])
            } else {
                t.input(Sort::Bits(Memory::lane_width(ty)))
            };
            // An x87 argument has the leading bit that its exponent implies, as whatever arithmetic gives does.
            if Format::of(ty) == Some(Format::Extended) {
                outside.assume(t.eq(t.bit(bits, 63), t.not(t.is_zero(t.extract(bits, 64, 15)))));
            }
            (ty, Lane { bits, poison: flag(may_be_ill) })
        };
        let lanes = shape(source, source.body.ty(arg))?.lanes().map(lane).collect();
        Ok(Input { lanes, is_undef: flag(may_be_ill && may_be_undef[index]) })
    };
    source.body.args().enumerate().map(input).collect()
}

/// The first of `mask` that `new` has, and that `old` lacks or has with another value.
fn added(new: &Attrs, old: &Attrs, mask: AttrMask) -> Option<Attr> {
    new.known().intersection(mask).iter().find(|&attr| !old.has(attr) || old.payload(attr) != new.payload(attr))
}

impl<'a> Encoder<'a, '_> {
    fn refuse_added(&self, attr: Option<Attr>) {
        if let Some(attr) = attr {
            self.out.memory.unmodelled(Term::TRUE, format!("because the target adds or changes `{}`", attr.name()));
        }
    }

    fn refuse_other_passing(&self, new: &Attrs, old: &Attrs) {
        if Passing::of(&[new]) != Passing::of(&[old]) {
            self.out.memory.unmodelled(Term::TRUE, "because the target changes how a value is passed".into());
        }
    }

    /// Is this the target, and has it a function attribute that the source lacks?
    pub(super) fn adds(&self, attr: Attr) -> bool {
        let lacks_it = |source: Function| !source.module.cx.attributes.function(source.attrs()).has(attr);
        self.attrs.has(attr) && self.source.is_some_and(lacks_it)
    }

    pub(super) fn enter(&mut self, inputs: &[Input]) -> Result<(), Unsupported> {
        let memory = &self.out.memory;
        let attributes = &self.cx.attributes;
        let non_ieee = |mode: &[u8]| !matches!(mode, b"ieee" | b"ieee,ieee");
        if self.attrs.strings().any(|(key, mode)| key.starts_with(b"denormal-fp-math") && non_ieee(mode)) {
            return Err("a function that flushes subnormal numbers".into());
        }
        memory.doubt(self.t.truth(self.attrs.has(Attr::NullPointerIsValid)), "what lies at address 0");
        if let Some(source) = self.source {
            let theirs = &source.module.cx.attributes;
            self.refuse_added(added(self.attrs, theirs.function(source.attrs()), FUNCTION_PROMISES));
            let result = attributes.ret(self.function.attrs());
            self.refuse_added(added(result, theirs.ret(source.attrs()), Attr::NoAlias.into()));
            self.refuse_other_passing(result, theirs.ret(source.attrs()));
            if self.function.convention() != source.convention() {
                self.out.memory.unmodelled(Term::TRUE, "because the target changes the calling convention".into());
            }
        }
        for ((index, arg), input) in self.body.args().enumerate().zip(inputs) {
            let attrs = self.cx.attributes.param(self.function.attrs(), index);
            let before = self.source.map_or(attrs, |source| source.module.cx.attributes.param(source.attrs(), index));
            self.refuse_added(added(attrs, before, MEMORY_PROMISES.union(Attr::NoAlias.into())));
            self.refuse_other_passing(attrs, before);
            self.out.memory.doubt(self.t.truth(attrs.has_any(MEMORY_PROMISES)), "which memory is dead or initialized");
            self.parameter(arg, input, attrs, added(attrs, before, RESTRICTIONS).is_some())?;
        }
        Ok(())
    }

    fn parameter(
        &mut self,
        arg: Value,
        input: &Input,
        attrs: &Attrs,
        is_newly_restricted: bool,
    ) -> Result<(), Unsupported> {
        let t = self.t;
        let tags = [
            (Tag::Argument, true),
            (Tag::NoRead, attrs.has(Attr::ReadNone) || attrs.has(Attr::WriteOnly)),
            (Tag::NoWrite, attrs.has(Attr::ReadNone) || attrs.has(Attr::ReadOnly)),
            (Tag::NoAlias, attrs.has(Attr::NoAlias)),
            (Tag::Restricted, attrs.has_any(RESTRICTIONS)),
            (Tag::NewlyRestricted, is_newly_restricted),
        ];
        let tags = tags.into_iter().filter_map(|(tag, applies)| applies.then_some(tag));
        let or_undef = |bits: Term| match input.is_undef {
            Term::FALSE => bits,
            is_undef => t.select(is_undef, t.choice(Kind::Undef, bits, bits), bits),
        };
        let lane = |&(ty, lane): &Typed| match ty.is_pointer().then(|| Location::of(t, lane.bits)) {
            Some(at) => {
                let block = t.select(input.is_undef, t.like(at.block, 0), at.block);
                let address =
                    t.extend(or_undef(t.extract(at.address, 0, self.outside.address_width)), ADDRESS_WIDTH, false);
                Lane { bits: Location { block, address }.pointer(t, tags.clone()), ..lane }
            }
            None => Lane { bits: or_undef(lane.bits), ..lane },
        };
        let promises = Promises::default().with_attrs(attrs);
        let lanes = input.lanes.iter().map(lane).collect();
        let mut lanes = self.promise(&promises, self.body.ty(arg), lanes)?;
        if self.body.ty(arg).is_pointer() {
            let at = Location::of(t, lanes[0].bits);
            if promises.dereferenceable.max(promises.dereferenceable_or_null) > 0 && self.source.is_none() {
                self.undefined_if(self.outside.is_freeable(at.block), "a `dereferenceable` parameter is freed");
            }
            if attrs.has(Attr::Writable) && promises.dereferenceable > 0 {
                self.undefined_if(t.not(self.out.memory.is_writable(at.block)), "a parameter is not `writable`");
            }
            if attrs.has(Attr::NoAlias) {
                let aliases = t.any(self.unaliased.iter().map(|&other| t.eq(other, at.block)));
                self.out.memory.doubt(aliases, "`noalias`");
                self.unaliased.push(at.block);
            }
            if let Some(ty) = attrs.ty(Attr::ByVal) {
                let size = t.constant(ADDRESS_WIDTH, self.cx.alloc_size(ty).ok_or("a scalable `byval` type")?.into());
                let align_log2 = attrs.int(Attr::Align).map_or(self.cx.abi_align(ty).log2(), u64::ilog2);
                let to = self.out.memory.allocate(Some(b"byval"), size, align_log2, false);
                self.out.memory.record(Change::Start { block: to.block, is_zeroed: true });
                self.out.memory.record(Change::Copy { to, from: Location::of(t, input.lanes[0].1.bits), size });
                self.out.memory.doubt(t.truth(self.attrs.has(Attr::Memory)), "whether a `byval` copy counts as memory");
                lanes = vec![Lane::defined(t, to.pointer(t, tags))];
            }
        }
        self.define(arg, lanes);
        Ok(())
    }

    pub(super) fn leave(&mut self, value: Option<Value>) -> Result<(), Unsupported> {
        let t = self.t;
        let attributes = &self.cx.attributes;
        let list = self.function.attrs();
        // The stack is gone before the caller sees the result.
        let stack: Vec<_> =
            self.out.memory.locals.borrow().iter().filter(|local| !local.is_heap).map(|local| local.block).collect();
        if let Some(value) = value {
            let promises = Promises::default().with_attrs(attributes.ret(list));
            let lanes = self.value(value)?;
            if promises.dereferenceable.max(promises.dereferenceable_or_null) > 0 {
                stack.into_iter().for_each(|block| self.out.memory.record(Change::End { block }));
            }
            let lanes = self.promise(&promises, self.body.ty(value), lanes)?;
            let result: Vec<Typed> = self.shape(self.body.ty(value))?.lanes().zip(lanes).collect();
            let returned =
                self.body.args().enumerate().find(|&(index, _)| attributes.param(list, index).has(Attr::Returned));
            if let Some((_, arg)) =
                returned.filter(|&(_, arg)| arg != value && self.body.ty(arg) == self.body.ty(value))
            {
                let same = t
                    .all(self.typed(arg)?.into_iter().zip(&result).map(|(arg, &result)| is_refined_by(t, arg, result)));
                self.undefined_if(t.not(same), "it does not return its `returned` parameter");
            }
            for &(_, lane) in result.iter().filter(|(ty, _)| ty.is_pointer()) {
                self.out.memory.escape(lane.bits, t.not(lane.poison));
            }
            self.out.result = merge(t, self.state.guard, result, &self.out.result);
        }
        self.exit(Exit::Returns, Term::TRUE);
        Ok(())
    }
}
