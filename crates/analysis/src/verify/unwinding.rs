//! Exception handling: landing pads, and the nesting of funclets.
//!
//! Funclet pads form a tree through their parent operands. An unwind edge may leave any number of pads but enters exactly
//! one, and all the edges that leave a pad must agree on where they go.

use phinery_ir::{Block, Body, Inst, Opcode, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::calls::bundles;
use super::fault::{Blame, Check, OrFault, ensure};
use super::function::Subject;

/// The instruction that must be the pad, if a block has one. The block notation's stand-ins for phis may come before it.
pub(super) fn leader(body: &Body, block: Block) -> Inst {
    let is_real = |&inst: &Inst| body.op(inst) != Opcode::Phi && !body.op(inst).is_notation();
    body.insts(block).iter().copied().find(is_real).unwrap_or(body.terminator(block))
}

/// The pad that encloses `pad`, unless it is outermost.
fn parent(body: &Body, pad: Inst) -> Option<Inst> {
    body.as_inst(body.operands(pad)[0])
}

/// Where a `catchswitch` or a `cleanupret` unwinds to, unless that is the caller.
fn unwind_block(body: &Body, terminator: Inst) -> Option<Block> {
    let has_block = body.op(terminator) != Opcode::CatchSwitch || body[terminator].has_unwind_block();
    body.succs(body.block_of(terminator)).last().copied().filter(|_| has_block)
}

fn is_funclet(op: Opcode) -> bool {
    matches!(op, Opcode::CatchPad | Opcode::CleanupPad)
}

impl Checker<'_> {
    /// What each instruction asks of its own operands and edges.
    pub(super) fn unwinding(&self, subject: &Subject, block: Block, inst: Inst) -> Check {
        use Opcode::*;
        let body = subject.body;
        let op = subject.body.op(inst);
        let name = op.name();
        let first = body.operands(inst).first().map(|&value| body.op(value));
        ensure!(
            subject.function.personality.is_some() || self.gains_personality || matches!(op, CatchRet | CleanupRet),
            "`{name}` needs a function with a `personality`"
        );
        if op.is_pad() {
            ensure!(
                leader(body, block) == inst && block != body.entry(),
                "`{name}` must be the first instruction, after any phis, of a block other than the entry"
            );
        }
        match op {
            LandingPad => {
                ensure!(first.is_some() || body[inst].is_cleanup(), "a landing pad needs a clause, or `cleanup`");
                let is_clause = |&clause: &Value| {
                    body.is_constant(clause) && (body.ty(clause).is_pointer() || body.ty(clause).is_array())
                };
                ensure!(
                    body.operands(inst).iter().all(is_clause),
                    "a clause must be a constant pointer, or an array for a filter"
                );
                let unwinds =
                    |edge: &phinery_ir::Edge| body.op(body.terminator(edge.from)) == Invoke && edge.index == 1;
                ensure!(
                    body.preds(block).iter().all(unwinds),
                    "only the unwind edge of an invoke can lead to a landing pad"
                );
            }
            CatchPad => ensure!(first == Some(CatchSwitch), "a `catchpad` must be within a `catchswitch`"),
            CleanupPad | CatchSwitch => ensure!(
                first.is_some_and(|op| op == Null || is_funclet(op)),
                "`{name}` must be within `none`, a `catchpad` or a `cleanuppad`"
            ),
            CatchRet => ensure!(first == Some(CatchPad), "`catchret` leaves a `catchpad`"),
            CleanupRet => ensure!(first == Some(CleanupPad), "`cleanupret` leaves a `cleanuppad`"),
            _ => {}
        }
        if matches!(op, CatchSwitch | CleanupRet) && !self.is_unfinished {
            let unwind = unwind_block(body, inst);
            let starts_with = |block| body.op(leader(body, block));
            ensure!(
                unwind.map(starts_with).is_none_or(|pad| pad.is_pad() && pad != LandingPad),
                "`{name}` must unwind to a funclet's pad"
            );
            let handlers = &body.succs(block)[..body.succs(block).len() - usize::from(unwind.is_some())];
            ensure!(
                handlers.iter().all(|&handler| starts_with(handler) == CatchPad),
                "each handler must start with a `catchpad`"
            );
        }
        Ok(())
    }

    /// What the pads of a function ask of each other.
    pub(super) fn pads(&self, subject: &Subject, has_funclets: bool) -> Check {
        let body = subject.body;
        if subject.function.personality.is_none() && !self.gains_personality {
            return Ok(());
        }
        let mut exception = None;
        for inst in body.blocks().iter().flat_map(|&block| [leader(body, block), body.terminator(block)]) {
            let ty = match body.op(inst) {
                Opcode::LandingPad => body.ty(inst),
                Opcode::Resume => body.ty(body[inst].first()),
                _ => continue,
            };
            same_exception(*exception.get_or_insert(ty), ty).at(subject.place(inst))?;
        }
        if !has_funclets {
            return Ok(());
        }
        let mut exits = FxHashMap::default();
        for &block in body.blocks() {
            let terminator = body.terminator(block);
            self.unwind_edge(body, terminator, &mut exits).at(subject.place(terminator))?;
        }
        let mut finished = FxHashSet::default();
        for pad in body.blocks().iter().map(|&block| leader(body, block)).filter(|&pad| body.op(pad).is_pad()) {
            catch_edges(body, pad, &exits)
                .and_then(|()| ends_outside(pad, &exits, &mut finished))
                .at(subject.place(pad))?;
        }
        Ok(())
    }

    /// Records in `exits` where each pad that `terminator` leaves unwinds to; `None` is the caller.
    fn unwind_edge(&self, body: &Body, terminator: Inst, exits: &mut FxHashMap<Inst, Option<Inst>>) -> Check {
        let successors = body.succs(body.block_of(terminator));
        let op = body.op(terminator);
        let (from, to) = match op {
            Opcode::Invoke => {
                let funclet = bundles(self.cx, body, terminator).find(|(tag, _)| *tag == b"funclet");
                (funclet.and_then(|(_, operands)| body.as_inst(operands[0])), Some(successors[1]))
            }
            Opcode::CleanupRet => (parent(body, terminator), unwind_block(body, terminator)),
            Opcode::CatchSwitch => (Some(terminator), unwind_block(body, terminator)),
            _ => (None, None),
        };
        let ordinary = &successors[..successors.len() - usize::from(to.is_some())];
        ensure!(
            op == Opcode::CatchSwitch || !ordinary.iter().any(|&block| body.op(leader(body, block)).is_pad()),
            "only an unwind edge can lead to a pad"
        );
        let to = to.map(|block| leader(body, block));
        // A `catchswitch` cannot be marked `nounwind`, so unwinding to the caller may be its way to say so.
        if to.map_or(op != Opcode::CleanupRet, |to| body.op(to) == Opcode::LandingPad) {
            return Ok(());
        }
        ensure!(
            to.is_none_or(|to| body.op(to) != Opcode::CatchPad),
            "only its `catchswitch` can lead to a `catchpad`, and not by unwinding"
        );
        let outside = to.and_then(|to| parent(body, to));
        ensure!(op != Opcode::CleanupRet || from != outside, "`cleanupret` must leave its cleanup");
        let mut pad = from;
        let mut depth = 0;
        while pad != outside {
            let left = pad.or_fault("an unwind edge can enter only one pad")?;
            ensure!(Some(left) != to, "a pad cannot handle the exceptions that are raised within it");
            ensure!(depth < body.block_bound(), "these pads are within each other in a circle");
            ensure!(*exits.entry(left).or_insert(to) == to, "all unwind edges out of a pad must lead to one place");
            pad = parent(body, left);
            depth += 1;
        }
        Ok(())
    }
}

fn same_exception(first: Type, this: Type) -> Check {
    ensure!(first == this, "all landing pads and `resume`s of a function must have one type");
    Ok(())
}

fn catch_edges(body: &Body, pad: Inst, exits: &FxHashMap<Inst, Option<Inst>>) -> Check {
    let Some(switch) = (body.op(pad) == Opcode::CatchPad).then(|| parent(body, pad)).flatten() else { return Ok(()) };
    let is_own = body.preds(body.block_of(pad)).iter().all(|edge| edge.from == body.block_of(switch));
    ensure!(is_own, "only its `catchswitch` can lead to a `catchpad`");
    let expected = unwind_block(body, switch).map(|block| leader(body, block));
    ensure!(
        exits.get(&pad).is_none_or(|&exit| exit == expected),
        "a catch must unwind to where its `catchswitch` does"
    );
    Ok(())
}

/// Unwinding from `pad` again and again must end at the caller.
fn ends_outside(pad: Inst, exits: &FxHashMap<Inst, Option<Inst>>, finished: &mut FxHashSet<Inst>) -> Check {
    let mut path = FxHashSet::default();
    for pad in std::iter::successors(Some(pad), |pad| *exits.get(pad)?).take_while(|pad| !finished.contains(pad)) {
        ensure!(path.insert(pad), "pads cannot handle each other's exceptions");
    }
    finished.extend(path);
    Ok(())
}
