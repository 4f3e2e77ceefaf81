//! What a loop's `!llvm.loop` says, as typed fields. No other file knows the strings in it.

use phinery_ir::{Attachments, Block, Body, Context, Md, MdKind, Type};

const MUST_PROGRESS: &[u8] = b"llvm.loop.mustprogress";
const UNROLL: &[u8] = b"llvm.loop.unroll.";
const UNROLL_DISABLE: &[u8] = b"llvm.loop.unroll.disable";
const VECTORIZE: &[u8] = b"llvm.loop.vectorize.";
const INTERLEAVE_COUNT: &[u8] = b"llvm.loop.interleave.count";
const IS_VECTORIZED: &[u8] = b"llvm.loop.isvectorized";
/// How many lists of hints may lie within each other.
const MAX_NESTING: u32 = 4;

/// What the programmer asks. Of two requests, the later one here prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub enum Unrolling {
    /// It is left to the optimizer.
    #[default]
    Free,
    /// Fully if the trip count is a constant that is not huge, and else in part.
    Enabled,
    /// Fully, if the trip count is a constant.
    Full,
    /// So many iterations in each round.
    Count(u32),
    Disabled,
}

/// Of two requests, the later one here prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub enum Vectorizing {
    /// It is left to the optimizer.
    #[default]
    Free,
    /// Whatever it costs, and even if that reorders a sum of floats.
    Enabled,
    Disabled,
    /// The loop is the work of a vectorizer, or runs what that has left over.
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct LoopHints {
    pub unrolling: Unrolling,
    pub vectorizing: Vectorizing,
    /// The lanes that a vector is to have.
    pub vector_width: Option<u32>,
    /// The vectors that one round is to have.
    pub interleaving: Option<u32>,
    /// Unrolling may not add a second loop for the iterations that are left over.
    pub forbids_remainder: bool,
    pub forbids_versioning: bool,
    pub forbids_hoisting: bool,
    /// The loop may be taken to end, unless it does something that can be observed.
    pub must_progress: bool,
}

/// The entries of a list, without the node's reference to itself.
fn entries(cx: &Context, list: Md) -> impl Iterator<Item = Md> {
    cx.metadata.as_tuple(list).unwrap_or_default().iter().skip(1).filter_map(|entry| entry.expand())
}

/// A location has none.
fn name(cx: &Context, hint: Md) -> Option<&[u8]> {
    cx.metadata.as_string(cx.metadata.operand(hint, 0)?)
}

fn count(cx: &Context, hint: Md) -> Option<u32> {
    cx.int_in_metadata(cx.metadata.operand(hint, 1)?)?.try_into().ok()
}

impl LoopHints {
    pub fn read(cx: &Context, id: Option<Md>) -> Self {
        let mut hints = Self::default();
        let mut is_only_forced = false;
        if let Some(id) = id {
            hints.add_list(cx, id, &mut is_only_forced, MAX_NESTING);
        }
        if is_only_forced {
            hints.forbids_versioning = true;
            if hints.unrolling == Unrolling::Free {
                hints.unrolling = Unrolling::Disabled;
            }
            if hints.vectorizing == Vectorizing::Free {
                hints.vectorizing = Vectorizing::Disabled;
            }
        }
        hints
    }

    /// The hints of a loop that the optimizer is working on.
    pub fn at_header(cx: &Context, body: &Body, header: Block) -> Self {
        Self::read(cx, body.loop_id(header))
    }

    /// The hints of a loop as LLVM's formats have them.
    pub fn at_latch(cx: &Context, body: &Body, latch: Block) -> Self {
        Self::read(cx, cx.metadata.attachment(body.attachments(body.terminator(latch)), MdKind::LOOP))
    }

    fn add_list(&mut self, cx: &Context, list: Md, is_only_forced: &mut bool, nesting: u32) {
        for hint in entries(cx, list) {
            let mut unrolling = Unrolling::Free;
            let mut vectorizing = Vectorizing::Free;
            match name(cx, hint).unwrap_or_default() {
                MUST_PROGRESS => self.must_progress = true,
                UNROLL_DISABLE => unrolling = Unrolling::Disabled,
                b"llvm.loop.unroll.enable" => unrolling = Unrolling::Enabled,
                b"llvm.loop.unroll.full" => unrolling = Unrolling::Full,
                b"llvm.loop.unroll.count" => match count(cx, hint) {
                    Some(count @ 2..) => unrolling = Unrolling::Count(count),
                    Some(1) => unrolling = Unrolling::Disabled,
                    _ => {}
                },
                b"llvm.loop.vectorize.enable" if count(cx, hint) == Some(0) => vectorizing = Vectorizing::Disabled,
                b"llvm.loop.vectorize.enable" => vectorizing = Vectorizing::Enabled,
                b"llvm.loop.vectorize.width" => match count(cx, hint) {
                    Some(1) => vectorizing = Vectorizing::Disabled,
                    width => self.vector_width = width.filter(|width| width.is_power_of_two()),
                },
                INTERLEAVE_COUNT => self.interleaving = count(cx, hint).filter(|count| count.is_power_of_two()),
                IS_VECTORIZED if nesting == MAX_NESTING => vectorizing = Vectorizing::Done,
                b"llvm.loop.unroll.runtime.disable" => self.forbids_remainder = true,
                b"llvm.loop.licm_versioning.disable" => self.forbids_versioning = true,
                b"llvm.licm.disable" => self.forbids_hoisting = true,
                b"llvm.loop.disable_nonforced" => *is_only_forced = true,
                // These hold what is asked of the loop after a step that leaves it as it is here.
                b"llvm.loop.vectorize.followup_all" | b"llvm.loop.distribute.followup_all" if nesting > 0 => {
                    self.add_list(cx, hint, is_only_forced, nesting - 1);
                }
                _ => {}
            }
            self.unrolling = self.unrolling.max(unrolling);
            self.vectorizing = self.vectorizing.max(vectorizing);
        }
    }

    /// Does `id` hold more than the locations that debug info puts there?
    pub fn says_anything(cx: &Context, id: Md) -> bool {
        entries(cx, id).any(|entry| !entry.is_location())
    }

    /// The same hints, for a loop that has been unrolled and is not to be again.
    pub fn after_unrolling(cx: &Context, id: Md) -> Md {
        let others = entries(cx, id).filter(|&hint| !name(cx, hint).is_some_and(|name| name.starts_with(UNROLL)));
        let disable = cx.metadata.tuple([cx.metadata.string(UNROLL_DISABLE)]);
        cx.metadata.self_referential(others.chain([disable]))
    }

    /// The same hints, for each of the loops that a vectorized one has become. None is to be unrolled.
    pub fn after_vectorizing(cx: &Context, id: Option<Md>) -> Md {
        let is_spent =
            |name: &[u8]| name.starts_with(VECTORIZE) || name.starts_with(UNROLL) || name == INTERLEAVE_COUNT;
        let others =
            id.into_iter().flat_map(|id| entries(cx, id)).filter(|&hint| !name(cx, hint).is_some_and(is_spent));
        let one = cx.metadata.constant(cx.int_const(Type::I32, 1));
        let done = cx.metadata.tuple([cx.metadata.string(IS_VECTORIZED), one]);
        let disable = cx.metadata.tuple([cx.metadata.string(UNROLL_DISABLE)]);
        cx.metadata.self_referential(others.chain([done, disable]))
    }

    /// Does the programmer promise that `access` depends on no such access in another iteration of the loop?
    pub fn is_parallel(cx: &Context, id: Option<Md>, access: Attachments) -> bool {
        let Some((id, own)) = id.zip(cx.metadata.attachment(access, MdKind::ACCESS_GROUP)) else { return false };
        // An access names one group, which is an empty node, or a list of them.
        let listed = cx.metadata.as_tuple(own).unwrap_or_default().iter().filter_map(|group| group.expand());
        let lists = entries(cx, id).filter(|&hint| name(cx, hint) == Some(b"llvm.loop.parallel_accesses"));
        lists.flat_map(|list| entries(cx, list)).any(|group| group == own || listed.clone().any(|own| own == group))
    }

    /// The same hints, for a loop that may run for ever.
    pub fn without_progress(cx: &Context, id: Md) -> Md {
        cx.metadata.self_referential(entries(cx, id).filter(|&hint| name(cx, hint) != Some(MUST_PROGRESS)))
    }
}
