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
mod bytes;
mod escape;
mod objects;
mod places;
mod scopes;
mod types;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use address::{Address, Base, Index, gep_offset, global_offset};
pub use bytes::{Bytes, Extent};
pub use escape::{Escapes, pointer_sources};
pub use objects::UNADDRESSED;
use phinery_ir::{
    Attachments, Attr, AttrList, Body, CaptureParts, Inst, Intrinsic, Md, MdKind, MemoryKind, ModRef, Opcode, Value,
};
pub use places::EscapePlaces;
use rustc_hash::FxHashMap;
pub use scopes::{lasts_whole_call, listed_scopes, new_scope};

use self::bytes::{lie_apart_whatever_the_indices, overlap_at};
use self::objects::Origin;
use crate::{Program, Transfer, is_ordered};

/// A wider access cannot be to `errno`, which is an `int`.
const ERRNO_SIZE: u64 = 4;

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
                let distance = b.address.offset.wrapping_sub(a.address.offset);
                return overlap_at(a.extent, b.extent, self.shortest_distance(body, a.address.stem, distance));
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

    /// Addresses wrap, so two offsets from `stem` that seem far apart may be close the other way round.
    #[inline]
    fn shortest_distance(&self, body: &Body, stem: Base, distance: i64) -> i64 {
        // No address space is narrower than this.
        if i16::try_from(distance).is_ok() {
            return distance;
        }
        let space = match stem {
            Base::Value(value) => body.ty(value).address_space().unwrap_or(0),
            Base::Global(id) => self.program.module.global(id).address_space,
        };
        let unused_bits = 64 - self.program.cx().layout.index_width(space).clamp(1, 64);
        distance << unused_bits >> unused_bits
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
            // An ordered access may make the writes of other threads visible, to whatever those can reach.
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
                // A marker makes the contents of its slot undefined.
                None if row.intrinsic().is_lifetime() => {
                    let slot = body.operands(inst)[1];
                    if_aliased(self.bytes(body, slot, Extent::Anywhere), ModRef::WRITE)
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

    fn call_mod_ref(&self, body: &Body, inst: Inst, bytes: &Bytes) -> ModRef {
        let call = self.program.call(body, inst);
        // It ends stack slots that it is not handed, even those that never escape.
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
        let is_wider = matches!(bytes.extent, Extent::Exactly(size) if size > ERRNO_SIZE);
        !is_own && !is_wider && !bytes.tbaa.is_some_and(has_other_type)
    }

    /// May an object of unknown origin be the result of `inst`?
    fn may_be(&self, body: &Body, object: Base, inst: Inst) -> bool {
        self.origin(body, object) == Origin::Unknown && !self.objects_differ(body, object, Base::Value(inst.value()))
    }

    fn types_may_alias(&self, a: Md, b: Md) -> bool {
        *self.type_answers.0.borrow_mut().entry((a, b)).or_insert_with(|| types::may_alias(self.program.cx(), a, b))
    }
}
