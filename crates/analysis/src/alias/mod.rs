//! May two accesses touch the same memory?
//!
//! They do not if they are based on different objects, lie apart within one, or have types that `!tbaa` keeps
//! apart. An object that is local to the function and does not escape is out of reach of loaded pointers and of
//! calls that are not handed it. Scopes carry the promises of `noalias` parameters that were inlined.
//!
//! A store also sets the type of its memory, so tags keep a load from an earlier store and nothing else. A caller that
//! moves or removes a store must ask about `untyped` bytes.
//!
//! A value that occurs in both addresses is taken to be the same in both. A caller that compares accesses of
//! different iterations must therefore use a location whose values the loop does not change, or a whole object.

mod address;
mod escape;
mod places;
mod scopes;
mod types;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use address::{Address, Base, Index, gep_offset, global_offset};
pub use escape::Escapes;
use phinery_ir::{
    Align, Attachments, Attr, AttrList, AttrSet, Attrs, Body, CaptureParts, Flags, GlobalId, GlobalKind, Inst,
    Intrinsic, Md, MdKind, MemoryKind, ModRef, Opcode, Value,
};
pub use places::EscapePlaces;
use rustc_hash::FxHashMap;
pub use scopes::{lasts_whole_call, listed_scopes, new_scope};
use smallvec::{SmallVec, smallvec};

use crate::{Program, Transfer, is_ordered};

/// How many phis and selects, and objects behind them, one question looks at.
const MAX_OBJECTS: usize = 8;

/// The attribute of a local variable whose address the program only loads from and stores to. It lives while the passes run.
pub const UNADDRESSED: &[u8] = b"phinery-unaddressed";

/// Some bytes of memory.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Bytes {
    pub address: Address,
    /// What the address is based on.
    pub object: Base,
    pub extent: Extent,
    pub tbaa: Option<Md>,
    /// The metadata of the access, if it may have alias scopes. They speak only of an access that runs.
    scopes: Attachments,
    index_flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extent {
    Exactly(u64),
    /// Any number of bytes from the address on.
    Onward,
    /// Any bytes of the object.
    Anywhere,
}

impl Bytes {
    /// Are all of `other`'s bytes among these? If so, how far in they start.
    #[inline]
    pub fn covers(&self, other: &Self) -> Option<u64> {
        let (Extent::Exactly(size), Extent::Exactly(inner)) = (self.extent, other.extent) else { return None };
        let distance = u64::try_from(self.address.distance_to(&other.address)?).ok()?;
        (distance.checked_add(inner)? <= size).then_some(distance)
    }

    /// The same number of bytes, `distance` further on.
    pub fn shifted(mut self, distance: i64) -> Self {
        self.address.offset = self.address.offset.wrapping_add(distance);
        self
    }

    /// The same bytes, whatever type they have.
    pub fn untyped(self) -> Self {
        Self { tbaa: None, ..self }
    }

    /// The same bytes, whether or not the access to them runs.
    pub fn unscoped(self) -> Self {
        Self { scopes: Attachments::EMPTY, ..self }
    }

    /// The same access, to the bytes of `other`.
    pub fn moved_to(self, other: Self) -> Self {
        Self { tbaa: self.tbaa, scopes: self.scopes, ..other }
    }

    /// The same bytes, with only the promises that the access to `other` makes too.
    pub fn with_shared_promises(self, other: &Self) -> Self {
        Self {
            tbaa: self.tbaa.filter(|_| self.tbaa == other.tbaa),
            scopes: if self.scopes == other.scopes { self.scopes } else { Attachments::EMPTY },
            index_flags: self.index_flags & other.index_flags,
            ..self
        }
    }

    pub fn with_extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// A stack slot, a fresh allocation, or a `noalias` or `byval` argument.
    Local,
    Global,
    Argument,
    /// Loaded, returned or made from an integer: it can be based on a local object only if that has escaped.
    Found,
    Null,
    Unknown,
}

/// Which `!tbaa` tags may alias. The answers hold throughout a module, and clones share them.
#[derive(Clone, Default)]
pub struct TypeAnswers(Rc<RefCell<FxHashMap<(Md, Md), bool>>>);

/// What escapes in one function, found when it is first asked for. Clones share it.
pub type SharedEscapes = Rc<OnceCell<Escapes>>;

pub struct Aliases<'a> {
    program: Program<'a>,
    /// The attributes of the function itself.
    attrs: AttrList,
    escapes: SharedEscapes,
    type_answers: TypeAnswers,
    /// A local object that is taken not to have escaped.
    private: Option<Value>,
}

impl<'a> Aliases<'a> {
    pub fn new(program: Program<'a>, attrs: AttrList) -> Self {
        Self::remembering(program, attrs, TypeAnswers::default(), SharedEscapes::default())
    }

    pub fn remembering(
        program: Program<'a>,
        attrs: AttrList,
        type_answers: TypeAnswers,
        escapes: SharedEscapes,
    ) -> Self {
        Self { program, attrs, escapes, type_answers, private: None }
    }

    /// Takes every object to have escaped, as a function must that can be reentered through `setjmp`.
    pub fn assume_all_escape(self) -> Self {
        Self { escapes: Rc::new(Escapes::default().into()), ..self }
    }

    /// The answers for a place where `object` has yet to escape, if it is a local object that does so somewhere.
    pub fn before_escape_of(&self, body: &Body, object: Base) -> Option<Self> {
        let escapes = self.origin(body, object) == Origin::Local && !self.is_private(body, object);
        escapes.then(|| Self {
            escapes: self.escapes.clone(),
            type_answers: self.type_answers.clone(),
            private: object.as_value(),
            ..*self
        })
    }

    /// What may be learned or kept of a pointer. The first question must come while every instruction is in its block.
    pub fn captures(&self, body: &Body, pointer: Value) -> CaptureParts {
        self.escapes.get_or_init(|| Escapes::new(self.program, body)).of(pointer)
    }

    #[inline]
    pub fn bytes(&self, body: &Body, pointer: Value, extent: Extent) -> Bytes {
        let cx = self.program.cx();
        let (address, index_flags) = Address::with_flags(cx, body, pointer);
        let object = address.stem.as_value().map_or(address.stem, |stem| Base::under(cx, body, stem));
        Bytes { address, object, extent, tbaa: None, scopes: Attachments::EMPTY, index_flags }
    }

    /// The bytes that a load, a store or an atomic operation accesses.
    #[inline]
    pub fn accessed(&self, body: &Body, inst: Inst) -> Bytes {
        let cx = self.program.cx();
        let row = &body[inst];
        let ty = if row.op == Opcode::Load { row.ty } else { body.ty(row.second()) };
        let extent = cx.store_size(ty).map_or(Extent::Onward, Extent::Exactly);
        let mut bytes = self.bytes(body, row.address(), extent);
        let attachments = body.attachments(inst);
        if !attachments.is_empty() {
            for &(kind, node) in cx.metadata.attached(attachments) {
                match kind {
                    MdKind::TBAA => bytes.tbaa = Some(node),
                    MdKind::ALIAS_SCOPE | MdKind::NOALIAS => bytes.scopes = attachments,
                    _ => {}
                }
            }
        }
        bytes
    }

    /// The bytes at one of a transfer's two addresses.
    pub fn transferred(&self, body: &Body, transfer: &Transfer, pointer: Value) -> Bytes {
        self.bytes(body, pointer, transfer.size(body).map_or(Extent::Onward, Extent::Exactly))
    }

    pub fn may_alias(&self, body: &Body, a: &Bytes, b: &Bytes) -> bool {
        if a.address.stem == b.address.stem && a.extent != Extent::Anywhere && b.extent != Extent::Anywhere {
            if a.address.index == b.address.index {
                return overlap_at(a.extent, b.extent, b.address.offset.wrapping_sub(a.address.offset));
            }
            if lie_apart_whatever_the_indices(a, b) {
                return false;
            }
        }
        let types_differ = || a.tbaa.zip(b.tbaa).is_some_and(|(a, b)| a != b && !self.types_may_alias(a, b));
        !types_differ()
            && !self.objects_differ(body, a.object, b.object)
            && !scopes::keep_apart(self.program.cx(), a.scopes, b.scopes)
    }

    /// What `inst` may do to `bytes`.
    pub fn mod_ref(&self, body: &Body, inst: Inst, bytes: &Bytes) -> ModRef {
        let row = &body[inst];
        let if_aliased =
            |other: Bytes, access| if self.may_alias(body, &other, bytes) { access } else { ModRef::empty() };
        let access = match row.op {
            Opcode::Load if !is_ordered(row) => return if_aliased(self.accessed(body, inst), ModRef::READ),
            Opcode::Store if !is_ordered(row) => if_aliased(self.accessed(body, inst), ModRef::WRITE),
            Opcode::Fence => self.shared_access(body, bytes.object),
            op if op.is_access() => {
                self.shared_access(body, bytes.object) | if_aliased(self.accessed(body, inst), ModRef::all())
            }
            op if op.is_call() && scopes::keep_apart(self.program.cx(), bytes.scopes, body.attachments(inst)) => {
                ModRef::empty()
            }
            op if op.is_call() => match Transfer::of(body, inst) {
                Some(fill) if fill.is_fill() => if_aliased(self.transferred(body, &fill, fill.dest), ModRef::WRITE),
                Some(copy) => {
                    if_aliased(self.transferred(body, &copy, copy.dest), ModRef::WRITE)
                        | if_aliased(self.transferred(body, &copy, copy.source), ModRef::READ)
                }
                None if row.intrinsic().is_lifetime() => {
                    if_aliased(self.bytes(body, body.operands(inst)[1], Extent::Anywhere), ModRef::WRITE)
                }
                None => self.call_mod_ref(body, inst, bytes),
            },
            _ => self.program.mod_ref(body, inst),
        };
        if access.contains(ModRef::WRITE) && self.is_unchanging(body, bytes.object) {
            access - ModRef::WRITE
        } else {
            access
        }
    }

    #[inline]
    pub fn may_write(&self, body: &Body, inst: Inst, bytes: &Bytes) -> bool {
        self.mod_ref(body, inst, bytes).contains(ModRef::WRITE)
    }

    /// Is it a constant, or an argument that nothing writes while the function runs?
    pub fn is_unchanging(&self, body: &Body, object: Base) -> bool {
        match object {
            Base::Global(id) => {
                self.program.module.global(id).as_variable().is_some_and(|variable| variable.is_constant)
            }
            Base::Value(value) => {
                self.arg_attrs(body, value).is_some_and(|attrs| attrs.has(Attr::NoAlias) && attrs.has(Attr::ReadOnly))
            }
        }
    }

    /// Can only pointers that this function derives from the object reach it?
    pub fn is_private(&self, body: &Body, object: Base) -> bool {
        self.shared_access(body, object).is_empty()
    }

    /// Is it a null at which there is no object?
    pub fn is_nowhere(&self, body: &Body, object: Base) -> bool {
        self.origin(body, object) == Origin::Null
    }

    /// Do `size` bytes at `pointer` lie within one object, with this alignment? The object need not be alive.
    pub fn is_within_object(&self, body: &Body, pointer: Value, size: u64, align: Align) -> bool {
        let address = Address::of(self.program.cx(), body, pointer);
        let Some((limit, base_align)) = self.object_extent(body, address.stem) else { return false };
        let Ok(offset) = u64::try_from(address.offset) else { return false };
        address.index.is_none() && offset.saturating_add(size) <= limit && base_align.at_offset(offset) >= align
    }

    /// How many bytes at `base` are there for as long as the object lives, and how `base` is aligned.
    pub fn object_extent(&self, body: &Body, base: Base) -> Option<(u64, Align)> {
        let cx = self.program.cx();
        match base {
            Base::Global(id) => {
                let global = self.program.module.global(id);
                global.as_variable().filter(|_| global.linkage != phinery_ir::Linkage::ExternWeak)?;
                Some((cx.alloc_size(global.value_type)?, global.align.unwrap_or(Align::ONE)))
            }
            Base::Value(value) if body.op(value) == Opcode::Alloca => {
                let row = &body[value];
                let count = u64::try_from(body.as_int(body.resolve(row.first()))?).ok()?;
                Some((cx.alloc_size(row.element_type())?.checked_mul(count)?, row.stack_slot().align))
            }
            Base::Value(value) => {
                let attrs = self.arg_attrs(body, value)?;
                let size = attrs.int(Attr::Dereferenceable).or_else(|| cx.alloc_size(attrs.ty(Attr::ByVal)?))?;
                Some((size, attrs.int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE)))
            }
        }
    }

    #[inline]
    pub fn arg_attrs(&self, body: &Body, value: Value) -> Option<&'a Attrs> {
        Some(self.program.cx().attributes.param(self.attrs, body[value].as_arg()?))
    }

    fn call_mod_ref(&self, body: &Body, inst: Inst, bytes: &Bytes) -> ModRef {
        let call = self.program.call(body, inst);
        if call.intrinsic == Intrinsic::StackRestore {
            return ModRef::all();
        }
        let memory = call.memory();
        let mut elsewhere = memory.without(MemoryKind::Argument).without(MemoryKind::Inaccessible);
        if !elsewhere.get(MemoryKind::Other).contains(elsewhere.get(MemoryKind::Errno))
            && !self.may_be_errno(body, bytes)
        {
            elsewhere = elsewhere.without(MemoryKind::Errno);
        }
        let mut access = elsewhere.access();
        if !access.is_empty() {
            access &= self.shared_access(body, bytes.object);
        }
        // An allocation writes what it returns: that is where the contents come from.
        if bytes.object == Base::Value(inst.value())
            || memory.may_write() && call.returns(Attr::NoAlias) && self.may_be(body, bytes.object, inst)
        {
            return ModRef::all();
        }
        let cx = self.program.cx();
        for (index, &arg) in body.operands(inst)[1..].iter().enumerate() {
            if access == ModRef::all() {
                break;
            }
            if cx.lane_type(body.ty(arg)).is_pointer() {
                let through = call.param_access(index, memory);
                if !access.contains(through) && !self.objects_differ(body, Base::under(cx, body, arg), bytes.object) {
                    access |= through;
                }
            }
        }
        access
    }

    /// `errno` is an `int` of the library's. The front end names the tag that an access to it would have.
    fn may_be_errno(&self, body: &Body, bytes: &Bytes) -> bool {
        let module = self.program.module;
        let is_own = match bytes.object {
            Base::Global(id) => module.global(id).linkage.is_local() && module.global(id).as_variable().is_some(),
            object => self.origin(body, object) == Origin::Local,
        };
        let has_other_type = |tag: Md| {
            let stated = module.named_nodes(b"llvm.errno.tbaa");
            !stated.is_empty() && stated.iter().all(|&errno| errno != tag && !self.types_may_alias(errno, tag))
        };
        !is_own && !matches!(bytes.extent, Extent::Exactly(5..)) && !bytes.tbaa.is_some_and(has_other_type)
    }

    fn may_be(&self, body: &Body, object: Base, inst: Inst) -> bool {
        self.origin(body, object) == Origin::Unknown && !self.objects_differ(body, object, Base::Value(inst.value()))
    }

    /// What code that is not handed a pointer to the object can do to it.
    fn shared_access(&self, body: &Body, object: Base) -> ModRef {
        let access = |object: Base| match object {
            Base::Value(value) if self.private == Some(value) => ModRef::empty(),
            Base::Value(value) if self.origin(body, object) == Origin::Local => {
                let parts = self.captures(body, value);
                match (parts.contains(CaptureParts::PROVENANCE), parts.contains(CaptureParts::READ_PROVENANCE)) {
                    (true, _) => ModRef::all(),
                    (false, true) => ModRef::READ,
                    (false, false) => ModRef::empty(),
                }
            }
            _ => ModRef::all(),
        };
        if as_merge(body, object).is_none() {
            return access(object);
        }
        self.candidates(body, object).into_iter().map(access).fold(ModRef::empty(), |all, each| all | each)
    }

    pub fn objects_differ(&self, body: &Body, a: Base, b: Base) -> bool {
        if a == b {
            return false;
        }
        if as_merge(body, a).is_none() && as_merge(body, b).is_none() {
            return self.single_objects_differ(body, a, b);
        }
        let others = self.candidates(body, b);
        self.candidates(body, a).iter().all(|&a| others.iter().all(|&b| self.single_objects_differ(body, a, b)))
    }

    fn single_objects_differ(&self, body: &Body, a: Base, b: Base) -> bool {
        use Origin::*;
        match (self.origin(body, a), self.origin(body, b)) {
            _ if a == b => false,
            (Null, _) | (_, Null) => true,
            (Local | Global, Local | Global) | (Local, Argument) | (Argument, Local) => true,
            (Local, Found) => self.is_private(body, a),
            (Found, Local) => self.is_private(body, b),
            (Global, Argument | Found) => self.is_unaddressed(a) && self.is_from_the_program(body, b),
            (Argument | Found, Global) => self.is_unaddressed(b) && self.is_from_the_program(body, a),
            _ => false,
        }
    }

    fn is_unaddressed(&self, object: Base) -> bool {
        let is_marked = |id: GlobalId| {
            let attrs = self.program.module.global(id).as_variable().map_or(AttrSet::EMPTY, |variable| variable.attrs);
            attrs != AttrSet::EMPTY && self.program.cx().attributes.get(attrs).string(UNADDRESSED).is_some()
        };
        matches!(object, Base::Global(id) if is_marked(id))
    }

    /// Is it a pointer that the program itself has passed or stored? A pass may put any address in a slot of its own, in
    /// a constant table, or in a number.
    fn is_from_the_program(&self, body: &Body, object: Base) -> bool {
        let Some(row) = object.as_value().map(|value| &body[value]) else { return true };
        let may_be_from_a_pass = |holder: &Base| match *holder {
            Base::Global(_) => self.is_unchanging(body, *holder),
            Base::Value(value) => matches!(body.op(value), Opcode::Alloca | Opcode::Phi | Opcode::Select | Opcode::Gep),
        };
        match row.op {
            Opcode::Load => {
                let holders = self.candidates(body, Base::under(self.program.cx(), body, row.address()));
                !holders.iter().any(may_be_from_a_pass)
            }
            op => op != Opcode::IntToPtr,
        }
    }

    /// The objects behind a phi or a select; `object` itself if it is neither, or if there are too many.
    #[inline]
    pub fn candidates(&self, body: &Body, object: Base) -> SmallVec<[Base; MAX_OBJECTS]> {
        let merged = |base| as_merge(body, base);
        let mut seen: SmallVec<[Base; MAX_OBJECTS]> = smallvec![object];
        if merged(object).is_none() {
            return seen;
        }
        let mut next = 0;
        while let Some(&base) = seen.get(next) {
            next += 1;
            let sources = merged(base).map_or(&[][..], |value| escape::sources(body, value));
            if sources.len() > MAX_OBJECTS {
                return smallvec![object];
            }
            for &source in sources {
                let source = Base::under(self.program.cx(), body, source);
                if !seen.contains(&source) {
                    if seen.len() == MAX_OBJECTS {
                        return smallvec![object];
                    }
                    seen.push(source);
                }
            }
        }
        seen.retain(|base| merged(*base).is_none());
        if seen.is_empty() { smallvec![object] } else { seen }
    }

    #[inline]
    fn origin(&self, body: &Body, object: Base) -> Origin {
        let value = match object {
            Base::Value(value) => value,
            Base::Global(id) if matches!(self.program.module.global(id).kind, GlobalKind::Variable(_)) => {
                return Origin::Global;
            }
            Base::Global(_) => return Origin::Argument,
        };
        match body.op(value) {
            Opcode::Alloca => Origin::Local,
            Opcode::Arg => match self.arg_attrs(body, value) {
                Some(attrs) if attrs.has(Attr::NoAlias) || attrs.has(Attr::ByVal) => Origin::Local,
                _ => Origin::Argument,
            },
            Opcode::Load | Opcode::IntToPtr | Opcode::ExtractValue => Origin::Found,
            Opcode::Null if body.ty(value) == phinery_ir::Type::PTR => {
                let is_valid = self.program.cx().attributes.function(self.attrs).has(Attr::NullPointerIsValid);
                if is_valid { Origin::Unknown } else { Origin::Null }
            }
            op if op.is_call() => match body.as_inst(value) {
                Some(call) if self.program.call(body, call).returns(Attr::NoAlias) => Origin::Local,
                _ => Origin::Found,
            },
            _ => Origin::Unknown,
        }
    }

    fn types_may_alias(&self, a: Md, b: Md) -> bool {
        *self.type_answers.0.borrow_mut().entry((a, b)).or_insert_with(|| types::may_alias(self.program.cx(), a, b))
    }
}

#[inline]
fn as_merge(body: &Body, base: Base) -> Option<Value> {
    base.as_value().filter(|&value| matches!(body.op(value), Opcode::Phi | Opcode::Select))
}

/// Do two extents overlap if the second starts `distance` after the first?
#[inline]
fn overlap_at(first: Extent, second: Extent, distance: i64) -> bool {
    let earlier = if distance >= 0 { first } else { second };
    !matches!(earlier, Extent::Exactly(size) if size <= distance.unsigned_abs())
}

/// For one stem with different indices: are these different fields of an array's elements, or an array and a
/// field before it?
fn lie_apart_whatever_the_indices(a: &Bytes, b: &Bytes) -> bool {
    let Some(distance) = b.address.offset.checked_sub(a.address.offset) else { return false };
    let only_grows = |bytes: &Bytes| bytes.index_flags.contains(Flags::NUW | Flags::NSW);
    let (earlier, later) = if distance >= 0 { (a, b) } else { (b, a) };
    if earlier.address.index.is_none() && only_grows(later) && !overlap_at(a.extent, b.extent, distance) {
        return true;
    }
    // Where scaling may wrap, only the stride's power of two still divides the offset.
    let period = |bytes: &Bytes| match bytes.address.index {
        Some(index) if bytes.index_flags.contains(Flags::NSW) => index.stride.unsigned_abs(),
        Some(index) => 1 << index.stride.trailing_zeros(),
        None => 0,
    };
    let (mut period, mut other) = (period(a), period(b));
    while other != 0 {
        (period, other) = (other, period % other);
    }
    let (Extent::Exactly(first), Extent::Exactly(second)) = (a.extent, b.extent) else { return false };
    let lead = i128::from(distance).rem_euclid(period.into()) as u64;
    lead >= first && period - lead >= second
}
