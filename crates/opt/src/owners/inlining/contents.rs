//! What a callee holds that matters wherever it is inlined. One walk over its finished body finds it all.

use std::sync::OnceLock;

use phinery_analysis::{Call, Program};
use phinery_ir::{Attr, AttrList, AttrMask, Body, GlobalId, Inst, Intrinsic, Module, Opcode, TailKind, Type, Value};

use super::exclusions::Exclusions;
use super::obstacle::{Obstacle, Verdict};
use super::ties::Ties;
use crate::owners::control::returns_twice;
use crate::owners::metadata::scopes::has_scopes;

const SPECIAL_PARAMETERS: AttrMask = AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError]);

/// The starts of the intrinsics whose meaning lies in the frame that they run in.
const FRAME_INTRINSICS: [&[u8]; 9] = [
    b"llvm.coro.",
    b"llvm.eh.return",
    b"llvm.eh.sjlj.setjmp",
    b"llvm.experimental.deoptimize",
    b"llvm.experimental.guard",
    b"llvm.gcroot",
    b"llvm.icall.",
    b"llvm.localescape",
    b"llvm.va_start",
];

#[derive(Default)]
pub(crate) struct Contents {
    impossible: Option<Obstacle>,
    unwise: Option<Obstacle>,
    /// The bytes of its static slots and of its `byval` parameters, which become slots too.
    pub frame: u64,
    /// In the order of their ids.
    slots: Vec<Slot>,
    pub has_dynamic_slots: bool,
    pub resumes: bool,
    has_pads: bool,
    pub(super) exception_type: Option<Type>,
    pub(super) has_convergent_calls: bool,
    pub calls_indirectly: bool,
    pub has_forced_calls: bool,
    /// Few calls cross from one set of target features to another, and only those ask.
    ties: OnceLock<Ties>,
    pub has_scopes: bool,
    /// Most calls pass the caller's own slots, and do not ask.
    exclusions: OnceLock<Exclusions>,
}

/// A static slot, and which lifetime markers it has.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    alloca: Value,
    pub has_start: bool,
    pub has_end: bool,
}

/// Is this `alloca` a fixed part of the frame?
#[inline]
fn is_static_slot(body: &Body, alloca: Inst) -> bool {
    let row = &body[alloca];
    body.block_of(alloca) == body.entry() && body.op(row.first()) == Opcode::Int && !row.stack_slot().inalloca
}

impl Contents {
    /// What the function's declaration shows. Each instruction of its dense body is then to be noted, in order.
    pub fn of_declaration(program: Program<'_>, id: GlobalId, attrs: AttrList, body: &Body) -> Self {
        let cx = program.cx();
        let mut contents = Self::default();
        let function = cx.attributes.function(attrs);
        if function.has_any(AttrMask::of(&[Attr::Naked, Attr::PresplitCoroutine])) {
            contents.impossible = Some(Obstacle::TiedToFrame);
        }
        if function.has(Attr::ReturnsTwice) {
            contents.impossible = Some(Obstacle::ReturnsTwice);
        }
        // A `blockaddress` names the callee's block, and may have been stored anywhere.
        if body.blocks().iter().any(|&block| body.address_label(block).is_some()) {
            contents.impossible = Some(Obstacle::AddressOfBlock);
        }
        for &set in cx.attributes.param_sets(attrs) {
            let param = cx.attributes.get(set);
            if param.has(Attr::SwiftAsync) {
                contents.impossible = Some(Obstacle::TiedToFrame);
            }
            if param.has_any(SPECIAL_PARAMETERS) {
                contents.unwise = Some(Obstacle::SpecialEntry);
            }
            let copied = param.ty(Attr::ByVal).and_then(|ty| cx.alloc_size(ty));
            contents.frame = contents.frame.saturating_add(copied.unwrap_or(0));
        }
        if program.module.global(id).as_function().is_some_and(|function| function.prologue.is_some()) {
            contents.unwise = Some(Obstacle::SpecialEntry);
        }
        // Whoever forces a weak function has chosen this definition of it. Clang and gcc agree.
        if program.module.is_interposable(id) {
            contents.unwise = Some(Obstacle::Interposable);
        }
        contents
    }

    #[inline]
    pub fn note(&mut self, program: Program<'_>, id: GlobalId, body: &Body, inst: Inst) {
        let row = &body[inst];
        self.has_scopes = self.has_scopes || has_scopes(program.cx(), body.attachments(inst));
        match row.op {
            Opcode::Alloca => self.note_slot(program, body, inst),
            Opcode::Resume => {
                self.resumes = true;
                self.exception_type = Some(body.ty(row.first()));
            }
            Opcode::LandingPad => {
                self.has_pads = true;
                self.exception_type = Some(row.ty);
            }
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                self.has_pads = true;
                self.unwise = Some(Obstacle::Funclets);
            }
            Opcode::IndirectBr => self.impossible = Some(Obstacle::AddressOfBlock),
            op if op.is_call() && row.intrinsic().is_lifetime() => self.note_marker(body, inst),
            op if op.is_call() && !row.intrinsic().is_pure() => self.note_call(program, id, body, inst),
            _ => {}
        }
    }

    fn note_slot(&mut self, program: Program<'_>, body: &Body, alloca: Inst) {
        if !is_static_slot(body, alloca) {
            self.has_dynamic_slots = true;
            self.unwise = Some(Obstacle::DynamicSlot);
            return;
        }
        let count = body.as_int(body[alloca].first()).and_then(|count| u64::try_from(count).ok());
        match program.cx().alloc_size(body[alloca].element_type()).zip(count) {
            Some((size, count)) => self.frame = self.frame.saturating_add(size.saturating_mul(count)),
            // A scalable slot has its place in the frame, but nothing bounds its size.
            None => self.unwise = Some(Obstacle::DynamicSlot),
        }
        self.slots.push(Slot { alloca: alloca.value(), has_start: false, has_end: false });
    }

    fn note_marker(&mut self, body: &Body, marker: Inst) {
        let Some(index) = body.operands(marker).last().and_then(|&alloca| self.position_of(alloca)) else { return };
        match body[marker].intrinsic() {
            Intrinsic::LifetimeStart => self.slots[index].has_start = true,
            _ => self.slots[index].has_end = true,
        }
    }

    fn note_call(&mut self, program: Program<'_>, id: GlobalId, body: &Body, inst: Inst) {
        let call = program.call(body, inst);
        self.calls_indirectly |= call.callee.is_none();
        self.has_forced_calls |= is_forced(&call);
        self.has_convergent_calls |= call.has(Attr::Convergent);
        if call.callee == Some(id) {
            self.impossible = Some(Obstacle::Recursive);
        }
        // The second return would come into a caller that was compiled without a thought of it.
        if call.has(Attr::ReturnsTwice) || call.callee.is_none() && returns_twice(program, body, inst) {
            self.impossible = Some(Obstacle::ReturnsTwice);
        }
        if !matches!(call.intrinsic, Intrinsic::None | Intrinsic::Memcpy | Intrinsic::Memset | Intrinsic::Assume)
            && let Some(name) = call.callee.map(|callee| program.module.name(callee))
            && FRAME_INTRINSICS.iter().any(|start| name.starts_with(start))
        {
            self.impossible = Some(Obstacle::TiedToFrame);
        }
        if call.has(Attr::NoDuplicate) {
            self.unwise = Some(Obstacle::NoDuplicate);
        }
        if !call.site.bundles.is_empty() && call.intrinsic != Intrinsic::Assume {
            self.unwise = Some(Obstacle::Bundles);
        }
        if call.site.tail == TailKind::MustTail {
            self.unwise = Some(Obstacle::MustTail);
            // Such a call hands on the variable arguments of its frame.
            if program.cx().signature(call.site.signature).variadic {
                self.impossible = Some(Obstacle::TiedToFrame);
            }
        }
    }

    fn position_of(&self, alloca: Value) -> Option<usize> {
        self.slots.binary_search_by_key(&alloca, |slot| slot.alloca).ok()
    }

    /// What is known of an `alloca`, if it is a static slot.
    pub fn slot(&self, alloca: Inst) -> Option<Slot> {
        self.position_of(alloca.value()).map(|index| self.slots[index])
    }

    pub(super) fn handles_exceptions(&self) -> bool {
        self.has_pads || self.resumes
    }

    pub(super) fn judge(&self, verdict: Verdict) -> Result<(), Obstacle> {
        self.impossible.or(self.unwise.filter(|_| !verdict.is_forced)).map_or(Ok(()), Err)
    }

    /// It goes by the module alone, since what has been inferred so far depends on which caller asks first.
    pub fn exclusions(&self, module: &Module, attrs: AttrList, body: &Body) -> &Exclusions {
        self.exclusions.get_or_init(|| Exclusions::of(Program::new(module), attrs, body))
    }

    pub(super) fn ties(&self, program: Program<'_>, body: &Body) -> &Ties {
        self.ties.get_or_init(|| Ties::of(program, body))
    }
}

/// The one type that all of a function's landing pads give, and that it resumes with.
pub(crate) fn exception_type(body: &Body) -> Option<Type> {
    body.blocks().iter().find_map(|&block| {
        let leader = &body[body.leader(block)];
        let end = &body[body.terminator(block)];
        match (leader.op, end.op) {
            (Opcode::LandingPad, _) => Some(leader.ty),
            (_, Opcode::Resume) => Some(body.ty(end.first())),
            _ => None,
        }
    })
}

/// Does the call, or its callee, order it to be inlined? What the call says wins.
#[inline]
pub(crate) fn is_forced(call: &Call<'_>) -> bool {
    let [site, callee] = call.function_attrs();
    (site.has(Attr::AlwaysInline) || callee.has(Attr::AlwaysInline)) && !site.has(Attr::NoInline)
}
