//! Keeps each loop's `!llvm.loop` with that loop.
//!
//! LLVM's formats have it on the latches' branches, which nearly every pass rewrites, copies or skips. A header changes
//! in two places only: where a loop is rotated, and where an empty header is skipped. So the driver anchors the hints
//! at the headers before the passes run, and releases them to the latches that there are afterwards.

use phinery_analysis::graph::Order;
use phinery_analysis::{Analyses, LoopHints};
use phinery_ir::{Attachments, Block, Body, Context, Edge, EntityRef, Md, MdKind};
use smallvec::SmallVec;

/// Tells the edges that close cycles from the others.
struct BackEdges {
    /// By block: its place in the postorder. Unreachable blocks come after all others.
    numbers: Vec<u32>,
}

impl BackEdges {
    fn new(body: &Body, order: &Order<Block>) -> Self {
        let mut numbers = vec![u32::MAX; body.block_bound()];
        for (number, block) in (0..).zip(&order.postorder) {
            numbers[block.index()] = number;
        }
        Self { numbers }
    }

    fn number(&self, block: Block) -> u32 {
        self.numbers[block.index()]
    }

    fn ending_at(&self, body: &Body, header: Block) -> SmallVec<[Edge; 2]> {
        body.preds(header).iter().copied().filter(|edge| self.number(edge.from) <= self.number(header)).collect()
    }

    /// The header of the innermost loop that `latch` ends. The hints on its branch speak of that one.
    fn header_of(&self, body: &Body, latch: Block) -> Option<Block> {
        let headers = body.succs(latch).iter().copied().filter(|&next| self.number(next) >= self.number(latch));
        headers.min_by_key(|&header| self.number(header))
    }
}

fn headers(order: &Order<Block>) -> impl Iterator<Item = Block> {
    order.postorder.iter().copied().filter(|block| order.is_header[block.index()])
}

#[inline]
fn on_latch(cx: &Context, body: &Body, latch: Block) -> Option<Md> {
    cx.metadata.attachment(body.attachments(body.terminator(latch)), MdKind::LOOP)
}

/// Moves the hints from the latches to the headers.
pub fn anchor(cx: &Context, body: &mut Body, analyses: &mut Analyses) {
    let latches: Vec<Block> =
        body.blocks().iter().copied().filter(|&block| on_latch(cx, body, block).is_some()).collect();
    if latches.is_empty() {
        return;
    }
    let order = analyses.order(body);
    let back_edges = BackEdges::new(body, &order);
    for header in headers(&order) {
        let stated = |edge: &Edge| {
            on_latch(cx, body, edge.from).filter(|_| back_edges.header_of(body, edge.from) == Some(header))
        };
        let ids: SmallVec<[Option<Md>; 2]> = back_edges.ending_at(body, header).iter().map(stated).collect();
        // The locations that debug info adds must not decide which hints count.
        let all = || ids.iter().copied().flatten();
        let Some(id) = all().find(|&id| LoopHints::says_anything(cx, id)).or(all().next()) else { continue };
        // Two loops of the source may share the header, and the promise to end be about one of them.
        let must_progress = |id: &Option<Md>| LoopHints::read(cx, *id).must_progress;
        let loses_progress = ids.len() > 1 && must_progress(&Some(id)) && !ids.iter().all(must_progress);
        body.set_loop_id(header, Some(if loses_progress { LoopHints::without_progress(cx, id) } else { id }));
    }
    for latch in latches {
        let branch = body.terminator(latch);
        body.set_attachments(branch, cx.metadata.without(body.attachments(branch), MdKind::LOOP));
    }
}

pub fn are_anchored(body: &Body) -> bool {
    body.blocks().iter().any(|&block| body.loop_id(block).is_some())
}

/// Moves the hints from the headers to the latches.
pub fn release(cx: &Context, body: &mut Body, analyses: &mut Analyses) {
    if !are_anchored(body) {
        return;
    }
    let order = analyses.order(body);
    let back_edges = BackEdges::new(body, &order);
    let has_hints = |header: Block| body.loop_id(header).is_some_and(|id| LoopHints::says_anything(cx, id));
    let mut latches = Vec::new();
    let mut shared_edges = Vec::new();
    for header in headers(&order) {
        for edge in back_edges.ending_at(body, header) {
            let innermost = back_edges.header_of(body, edge.from).unwrap_or(header);
            if innermost == header {
                latches.push((edge.from, body.loop_id(header)));
            } else if (has_hints(header) || has_hints(innermost)) && body.can_split(edge) {
                // One branch ends two loops, and LLVM would take its hints for both.
                shared_edges.push((edge, body.loop_id(header)));
            }
        }
    }
    for (edge, id) in shared_edges {
        latches.push((body.split_edge(edge), id));
    }
    for (latch, id) in latches {
        if let Some(id) = id {
            let branch = body.terminator(latch);
            body.set_attachments(branch, cx.metadata.with(body.attachments(branch), MdKind::LOOP, id));
        }
    }
    for position in 0..body.blocks().len() {
        body.set_loop_id(body.blocks()[position], None);
    }
}

/// The metadata for a jump that stands for `edge`, in a body whose hints are on its latches and whose blocks are in
/// reverse postorder. Any edge but the one that the hints speak of may close another loop.
pub fn for_jump_along(cx: &Context, body: &Body, edge: Edge) -> Attachments {
    let innermost = body.succs(edge.from).iter().copied().filter(|&next| next <= edge.from).max();
    let id = on_latch(cx, body, edge.from).filter(|_| innermost == Some(body.target(edge)));
    id.map_or(Attachments::EMPTY, |id| cx.metadata.with(Attachments::EMPTY, MdKind::LOOP, id))
}

/// Another block heads the loop from now on.
pub fn move_to(body: &mut Body, old_header: Block, new_header: Block) {
    body.set_loop_id(new_header, body.loop_id(old_header));
}

/// What the programmer asked for has been done, and nothing is to unroll the loop further.
pub fn mark_unrolled(cx: &Context, body: &mut Body, header: Block) {
    // A loop that has a node only for its locations must fare as it would without debug info.
    if let Some(id) = body.loop_id(header).filter(|&id| LoopHints::says_anything(cx, id)) {
        body.set_loop_id(header, Some(LoopHints::after_unrolling(cx, id)));
    }
}

/// The loop at `header` is one of those that the loop with the hints `id` has been vectorized into.
pub fn mark_vectorized(cx: &Context, body: &mut Body, header: Block, id: Option<Md>) {
    body.set_loop_id(header, Some(LoopHints::after_vectorizing(cx, id)));
}
