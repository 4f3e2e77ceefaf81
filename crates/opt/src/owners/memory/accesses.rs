//! The questions about a single load or store.

use phinery_analysis::{Address, Aliases, Base, Bytes, Extent, Program, Target, Transfer};
use phinery_ir::{Attachments, Attr, AttrList, AttrMask, Body, Const, Inst, MdKind, Module, Opcode, Type, Value};

use super::lifetimes::{Lifetimes, Point};
use super::permits::{LoadPermit, Location, RemovalPermit};
use crate::owners::control::always_continues;
use crate::owners::metadata;
use crate::owners::refusal::{Refusal, require};

/// These report an access to memory that is valid but not the program's to use, or a race that a load joins.
const CHECKS_LOADS: AttrMask = AttrMask::of(&[
    Attr::SanitizeAddress,
    Attr::SanitizeHwAddress,
    Attr::SanitizeMemTag,
    Attr::SanitizeThread,
    Attr::SanitizeType,
]);

/// A load moves up to its block's start only past so many instructions.
const MAX_DISTANCE: usize = 48;

/// The owner, for one function.
pub struct Memory<'a> {
    pub program: Program<'a>,
    pub aliases: Aliases<'a>,
    pub target: &'a Target,
    pub(super) attrs: AttrList,
    lifetimes: Lifetimes,
}

/// The access that last showed what some memory holds.
#[derive(Clone, Copy)]
pub struct Witness {
    attachments: Attachments,
    pub is_store: bool,
}

impl Witness {
    #[inline]
    pub fn of(body: &Body, access: Inst) -> Self {
        Self { attachments: body.attachments(access), is_store: body.op(access) == Opcode::Store }
    }
}

/// What a load of `ty` reads at a fixed place in a constant variable.
pub fn constant_at(module: &Module, address: Address, ty: Type) -> Option<Const> {
    let (Base::Global(id), None) = (address.stem, address.index) else { return None };
    module.global(id).as_variable().filter(|variable| variable.is_constant)?;
    phinery_semantics::fold_load(module, module.definitive_initializer(id)?, address.offset.try_into().ok()?, ty)
}

impl<'a> Memory<'a> {
    pub fn new(program: Program<'a>, target: &'a Target, attrs: AttrList, aliases: Aliases<'a>) -> Self {
        Self { program, aliases, target, attrs, lifetimes: Lifetimes::default() }
    }

    /// Is the location valid at `point`, whether or not the program accesses it there?
    pub(super) fn is_accessible(&self, body: &Body, point: Point, location: Location) -> Result<(), Refusal> {
        let cx = self.program.cx();
        let size = cx.store_size(location.ty).ok_or(Refusal::MayBeOutOfBounds)?;
        require(
            self.aliases.is_within_object(body, location.pointer, size, location.align),
            Refusal::MayBeOutOfBounds,
        )?;
        self.may_add_loads()?;
        self.is_alive(body, Base::under(cx, body, location.pointer), point)
    }

    pub(super) fn may_add_loads(&self) -> Result<(), Refusal> {
        require(!self.program.cx().attributes.function(self.attrs).has_any(CHECKS_LOADS), Refusal::Sanitized)
    }

    pub(super) fn is_alive(&self, body: &Body, object: Base, point: Point) -> Result<(), Refusal> {
        self.lifetimes.is_alive(self.program, &self.aliases, body, object, point)
    }

    /// Is it a slot that is sure to be outside its lifetime at `point`, so that another may have its address?
    pub fn is_dead(&self, body: &Body, object: Value, point: Point) -> bool {
        self.lifetimes.is_dead(body, object, point)
    }

    /// May a load be added at `point`, where the program makes none? It is to do the work of `original`.
    pub fn may_load_at(
        &self,
        body: &Body,
        point: Point,
        location: Location,
        original: Inst,
    ) -> Result<LoadPermit, Refusal> {
        self.is_accessible(body, point, location)?;
        let attachments =
            if body.op(original) == Opcode::Load { body.attachments(original) } else { Attachments::EMPTY };
        Ok(LoadPermit { location, attachments, is_speculative: true })
    }

    /// May `load` be made on an edge into its block, given that nothing in between writes its memory?
    ///
    /// To free the memory or to start its lifetime is to write it, so all that is left is that the load be reached.
    pub fn may_load_on_entry(&self, body: &Body, load: Inst) -> Result<LoadPermit, Refusal> {
        let earlier = body.insts(body.block_of(load)).iter().take_while(|&&inst| inst != load);
        for (distance, &inst) in earlier.enumerate() {
            require(distance < MAX_DISTANCE, Refusal::TooManyQuestions)?;
            require(always_continues(self.program, body, inst), Refusal::MayNotComeBack)?;
        }
        let attachments = metadata::moved(self.program.cx(), body, load);
        Ok(LoadPermit { location: Location::of(body, load), attachments, is_speculative: false })
    }

    /// Do none of `writes` change what a load of `bytes` sees?
    #[inline]
    pub fn is_spared(&self, body: &Body, bytes: &Bytes, mut writes: impl Iterator<Item = Inst>) -> bool {
        writes.all(|write| !self.aliases.may_write(body, write, bytes))
    }

    /// May some run of `store` write what some run of `load` reads, before or after? Tags do not tell, since a store may
    /// give memory that has been read another type.
    pub fn may_overlap_in_any_iterations(&self, body: &Body, store: Inst, load: Inst) -> bool {
        let [written, read] =
            [store, load].map(|access| self.aliases.accessed(body, access).untyped().with_extent(Extent::Anywhere));
        self.aliases.may_alias(body, &written, &read)
    }

    /// May a store go that writes the value which `witness` has shown to be there, with `writes` since?
    pub fn may_drop_same_value(
        &self,
        body: &Body,
        store: Inst,
        witness: Witness,
        writes: impl Iterator<Item = Inst>,
    ) -> Result<RemovalPermit, Refusal> {
        let tags = &self.program.cx().metadata;
        let bytes = self.aliases.accessed(body, store);
        // The memory must have the store's type already, or none, which only a store without a tag gives it.
        // A load does not show the type: one of `char` reads any.
        let earlier = tags.attachment(witness.attachments, MdKind::TBAA);
        let has_type = !tags.may_have_type_tags() || witness.is_store && (earlier.is_none() || earlier == bytes.tbaa);
        require(has_type, Refusal::WouldRetype)?;
        require(self.is_spared(body, &bytes.untyped(), writes), Refusal::MayBeWritten)?;
        Ok(RemovalPermit { write: store })
    }

    /// May a copy go whose destination already holds the same bytes?
    pub fn may_drop_idle_copy(&self, body: &Body, copy: Inst) -> Result<RemovalPermit, Refusal> {
        require(Transfer::of(body, copy).is_some(), Refusal::Ordered)?;
        // A copy leaves its destination without a type, and programs copy memory onto itself for just that.
        require(!self.program.cx().metadata.may_have_type_tags(), Refusal::WouldRetype)?;
        Ok(RemovalPermit { write: copy })
    }
}
