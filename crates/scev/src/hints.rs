//! What a front end says of a loop, in the `!llvm.loop` of its latch.

use phinery_ir::{Block, Body, Context, MdKind, MdOperand};

pub fn has_hint(cx: &Context, body: &Body, latch: Block, wanted: &[u8]) -> bool {
    let hints = cx.metadata.attachment(body.attachments(body.terminator(latch)), MdKind::LOOP);
    let name = |hint: &MdOperand| cx.metadata.as_string(cx.metadata.operand(hint.expand()?, 0)?);
    hints
        .and_then(|hints| cx.metadata.as_tuple(hints))
        .is_some_and(|hints| hints.iter().any(|hint| name(hint) == Some(wanted)))
}
