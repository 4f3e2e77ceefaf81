//! Where the cases of a switch only pass their own numbers on, passes the subject instead, along one way for them all.

use phinery_ir::{Block, Body, Context, Edge, Opcode, Value};
use smallvec::SmallVec;

use crate::owners::debug;

/// A switch with more cases is left as it is.
const MAX_CASES: usize = 64;

/// A case whose own block only jumps.
struct Echo {
    case: Edge,
    join: Block,
    /// What it passes, with the subject for its number.
    args: SmallVec<[Value; 8]>,
}

pub(super) fn pass_subject(cx: &Context, body: &mut Body, block: Block) -> bool {
    let operands = body.operands(body.terminator(block));
    let subject = operands[0];
    if operands.len() > MAX_CASES {
        return false;
    }
    let echo = |(case, &number): (Edge, &Value)| {
        let own = body.target(case);
        let only_jumps = matches!(*body.insts(own), [jump] if body.op(jump) == Opcode::Jump);
        // No other number may come the same way.
        let onward = (only_jumps && body.preds(own).len() == 1).then(|| Edge::new(own, 0))?;
        let passed = Some(body.edge_args(onward)).filter(|passed| passed.contains(&number))?;
        let args = passed.into_iter().map(|arg| if arg == number { subject } else { arg }).collect();
        Some(Echo { case, join: body.target(onward), args })
    };
    let echoes: Vec<Echo> = body.out_edges(block).zip(operands).skip(1).filter_map(echo).collect();
    let Some((first, rest)) = echoes.split_first() else { return false };
    let alike: Vec<&Echo> = rest.iter().filter(|echo| echo.join == first.join && echo.args == first.args).collect();
    // A single case gains nothing, and a constant is cheaper than a register.
    if alike.is_empty() {
        return false;
    }
    let shared = body.add_block();
    let jump = body.append_jump(shared, first.join, &first.args);
    let cases = || alike.iter().chain([&first]).map(|echo| echo.case);
    let skipped: Vec<Block> = cases().map(|case| body.target(case)).collect();
    debug::bypass(cx, body, &skipped, jump);
    cases().for_each(|case| body.redirect(case, shared, &[]));
    true
}
