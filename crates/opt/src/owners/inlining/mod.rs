//! The Inlining owner: may this callee's body stand in place of this call?
//!
//! An [`Obstacle`] makes inlining *impossible*, or only *unwise*. `alwaysinline` is an order, on which programs rely to
//! link and to compile their inline assembly, so only the impossible stops it. Whether a call is worth inlining is the
//! inliner's own business.

mod attributes;
mod contents;
pub mod exclusions;
mod obstacle;
mod streaming;
mod ties;

use phinery_analysis::{Call, Program, Target};
use phinery_ir::{Attr, AttrList, AttrPlace, Body, Const, GlobalId, Inst, Linkage, Opcode, TailKind, Type};

use self::attributes::Pairing;
pub(crate) use self::attributes::{Pairings, differ_in_features, wants_inline_line_tables};
pub(crate) use self::contents::{Contents, exception_type, is_forced};
pub(crate) use self::obstacle::Obstacle;
use self::obstacle::Verdict;
use self::streaming::Change;

/// Every convergence token descends from a call of one of these.
const TOKEN_SOURCES: [&str; 2] = ["llvm.experimental.convergence.entry", "llvm.experimental.convergence.anchor"];

/// A function as it now is. The module may still have older attributes for it.
#[derive(Clone, Copy)]
pub(crate) struct Party<'a> {
    pub id: GlobalId,
    pub attrs: AttrList,
    pub personality: Option<Const>,
    pub body: &'a Body,
}

pub(crate) struct Inlining<'a> {
    pub program: Program<'a>,
    pub target: &'a Target,
    pub pairings: &'a Pairings,
    pub caller: Party<'a>,
    /// The caller will itself be forced into a function with other target features.
    pub caller_travels: bool,
    /// That of the caller's landing pads, with those of the callees that it is about to take in.
    pub exception_type: Option<Type>,
}

/// Leave to inline one call, and what the caller must become for it.
#[derive(Clone, Copy)]
pub(crate) struct Permit {
    pub attrs: AttrList,
    pub personality: Option<Const>,
    pub exception_type: Option<Type>,
    /// The caller may be able to inline calls that the callee could not.
    pub has_other_features: bool,
}

impl Inlining<'_> {
    pub fn may_inline(&self, inst: Inst, callee: Party<'_>, contents: &Contents) -> Result<Permit, Obstacle> {
        let cx = self.program.cx();
        let call = self.program.call(self.caller.body, inst);
        let verdict = Verdict { is_forced: is_forced(&call) };
        verdict.unwise_if(call.has(Attr::NoInline), Obstacle::NoInline)?;
        contents.judge(verdict)?;
        self.judge_site(inst, &call, callee, contents, verdict)?;

        // A function has one personality, which gives its pads their meaning.
        let needed = callee.personality.filter(|_| contents.handles_exceptions());
        let personality = self.caller.personality.or(needed);
        verdict.impossible_if(needed.is_some() && needed != personality, Obstacle::OtherPersonality)?;
        // Its pads all have one type, too.
        let exception_type = contents.exception_type.or(self.exception_type);
        let has_two_types = self.exception_type.is_some() && self.exception_type != exception_type;
        verdict.impossible_if(has_two_types, Obstacle::OtherExceptionType)?;

        let pairing = self.pairings.of(cx, self.caller.attrs, callee.attrs);
        verdict.impossible_if(pairing.awaits_hooks, Obstacle::PendingHooks)?;
        verdict.unwise_if(!pairing.agrees, Obstacle::OtherAttributes)?;
        verdict.unwise_if(contents.frame > pairing.max_frame, Obstacle::FrameTooLarge)?;
        self.judge_machine(&pairing, callee, contents, verdict)?;
        Ok(Permit {
            attrs: cx.attributes.with_set(self.caller.attrs, AttrPlace::Function, pairing.merged),
            personality,
            exception_type,
            has_other_features: pairing.has_other_features,
        })
    }

    fn judge_site(
        &self,
        inst: Inst,
        call: &Call<'_>,
        callee: Party<'_>,
        contents: &Contents,
        verdict: Verdict,
    ) -> Result<(), Obstacle> {
        let module = self.program.module;
        let body = self.caller.body;
        let function = |id| module.global(id).as_function().expect("a function has a body");
        verdict.impossible_if(function(callee.id).convention != call.site.convention, Obstacle::OtherConvention)?;
        let collector = function(callee.id).gc;
        verdict
            .impossible_if(collector.is_some() && collector != function(self.caller.id).gc, Obstacle::OtherCollector)?;
        verdict.unwise_if(call.site.tail == TailKind::MustTail, Obstacle::MustTail)?;
        verdict.impossible_if(self.precedes_frame_escape(inst), Obstacle::BeforeFrameEscape)?;
        // A function has tokens for all its convergent calls or for none, and the entry's token stands for its own call.
        let mixes_tokens = contents.has_convergent_calls
            && (self.has_convergence_tokens(callee.body) || self.has_convergence_tokens(body));
        verdict.impossible_if(mixes_tokens, Obstacle::ConvergenceTokens)?;

        // Other bundles say something of the call itself, which would be lost with it.
        let is_in_funclet = !call.site.bundles.is_empty();
        let has_other_bundle = call.site.bundles.iter().any(|bundle| module.cx.text(bundle.tag) != b"funclet");
        verdict.impossible_if(has_other_bundle, Obstacle::Bundles)?;
        let pad = (body.op(inst) == Opcode::Invoke).then(|| &body[body.leader(body.succs(body.block_of(inst))[1])]);
        let unwinds_to_funclet = pad.is_some_and(|pad| pad.op != Opcode::LandingPad);
        if is_in_funclet || unwinds_to_funclet {
            verdict.unwise_if(true, Obstacle::Funclets)?;
            verdict.impossible_if(contents.handles_exceptions(), Obstacle::NestedFunclets)?;
        } else if pad.is_some_and(|pad| pad.ty == Type::TOKEN) {
            // Either leads a second way into the handler, and no phi can merge two tokens.
            verdict.impossible_if(contents.resumes || contents.has_dynamic_slots, Obstacle::TokenPad)?;
        }
        Ok(())
    }

    fn has_convergence_tokens(&self, body: &Body) -> bool {
        let is_called = |source: GlobalId| {
            body.all_insts().any(|inst| body.op(inst) == Opcode::Call && body.direct_callee(inst) == Some(source))
        };
        TOKEN_SOURCES.into_iter().filter_map(|name| self.program.module.find(name)).any(is_called)
    }

    /// What follows a call goes to a new block, but `llvm.localescape` must stay in the entry.
    fn precedes_frame_escape(&self, call: Inst) -> bool {
        let body = self.caller.body;
        let follows = |escape: GlobalId| {
            let mut later = body.insts(body.entry()).iter().rev().take_while(|&&inst| inst != call);
            later.any(|&inst| body.op(inst) == Opcode::Call && body.direct_callee(inst) == Some(escape))
        };
        body.block_of(call) == body.entry() && self.program.module.find("llvm.localescape").is_some_and(follows)
    }

    /// The callee's code is about to be compiled for the caller's processor, in the caller's mode.
    fn judge_machine(
        &self,
        pairing: &Pairing,
        callee: Party<'_>,
        contents: &Contents,
        verdict: Verdict,
    ) -> Result<(), Obstacle> {
        let cx = self.program.cx();
        let ties = || contents.ties(self.program, callee.body);
        match pairing.streaming {
            Change::None => {}
            Change::OfMode => {
                verdict.unwise_if(true, Obstacle::OtherStreamingMode)?;
                verdict.impossible_if(ties().may_see_mode(), Obstacle::OtherStreamingMode)?;
            }
            Change::NewState => verdict.impossible_if(true, Obstacle::OtherStreamingMode)?,
        }
        if pairing.has_other_features {
            let ours = self.target.features(cx, self.caller.attrs);
            let theirs = self.target.features(cx, callee.attrs);
            verdict.unwise_if(!ours.include(theirs), Obstacle::MissingFeatures)?;
            // An intrinsic may need what is missing. But a body that is only on loan has no copy to call instead.
            let is_on_loan = self.program.module.global(callee.id).linkage == Linkage::AvailableExternally;
            let may_not_compile = !ours.enable_all_of(theirs) && ties().has_intrinsics && !is_on_loan;
            verdict.impossible_if(may_not_compile, Obstacle::MissingFeatures)?;
            verdict.impossible_if(!ties().passes_alike(ours, theirs), Obstacle::WouldChangeAbi)?;
        }
        // What the caller takes in now could make its own inlining impossible, so that waits until it has arrived.
        verdict.unwise_if(self.caller_travels && ties().depends_on_features(), Obstacle::CallerTravels)
    }
}
