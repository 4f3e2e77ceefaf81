//! A loop in the form that the loop passes work on.

use phinery_analysis::{Loop, LoopHints, Loops};
use phinery_ir::{Block, Body, Context, Edge, Inst};
use smallvec::SmallVec;

/// Loops nested deeper are left alone, since the work on a nest grows with its depth times its size.
pub const MAX_DEPTH: u32 = 12;

/// A loop that has a preheader. This is plain data, so a pass can keep it while it edits other loops.
pub struct LoopShape {
    pub id: Loop,
    /// The only block outside the loop that leads into it, and to nothing else.
    pub preheader: Block,
    /// With those of the loops inside, in reverse postorder.
    pub blocks: Vec<Block>,
    pub back_edges: SmallVec<[Edge; 2]>,
}

impl LoopShape {
    pub fn of(body: &Body, loops: &Loops, id: Loop) -> Option<Self> {
        Some(Self {
            id,
            preheader: loops.preheader(body, id)?,
            blocks: loops.blocks(body, id),
            back_edges: loops.back_edges(body, id).collect(),
        })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn entry(&self) -> Edge {
        Edge::new(self.preheader, 0)
    }

    /// The edge from the latch to the header, if there is just one.
    pub fn back_edge(&self) -> Option<Edge> {
        match self.back_edges[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    pub fn exits(&self, body: &Body, loops: &Loops) -> Vec<Edge> {
        let edges = self.blocks.iter().flat_map(|&block| body.out_edges(block));
        edges.filter(|&edge| !loops.contains(body, self.id, body.target(edge))).collect()
    }

    pub fn insts<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = Inst> + Clone {
        self.blocks.iter().flat_map(|&block| body.insts(block)).copied()
    }

    /// Does the programmer promise that `access` depends on no other such access in another iteration?
    pub fn is_parallel(&self, cx: &Context, body: &Body, access: Inst) -> bool {
        LoopHints::is_parallel(cx, body.loop_id(self.header()), body.attachments(access))
    }

    pub fn hints(&self, cx: &Context, body: &Body) -> LoopHints {
        LoopHints::at_header(cx, body, self.header())
    }
}
