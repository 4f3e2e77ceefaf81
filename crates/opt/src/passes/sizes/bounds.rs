//! The room after a pointer, as a constant.

use phinery_analysis::gep_offset;
use phinery_ir::{Body, Opcode, Value};

use super::origin::{MAX_VISITS, Origin, Question, choices};

/// The bytes of an object on each side of a pointer. One of them is negative if the pointer has left the object.
///
/// Both are needed, since a later step may go backwards.
#[derive(Clone, Copy, PartialEq)]
struct Span {
    before: i64,
    after: i64,
}

pub struct Room {
    pub bytes: u64,
    /// Otherwise it is a bound, on the side that was asked for.
    pub is_exact: bool,
}

struct Search<'a> {
    question: &'a Question<'a>,
    body: &'a Body,
    /// A cycle of phis runs out of these too.
    visits_left: u32,
    is_exact: bool,
}

pub fn room_after(question: &Question<'_>, body: &Body, pointer: Value) -> Option<Room> {
    let mut search = Search { question, body, visits_left: MAX_VISITS, is_exact: true };
    let span = search.span(pointer)?;
    let bytes = if span.before < 0 { 0 } else { span.after.max(0) as u64 };
    Some(Room { bytes, is_exact: search.is_exact })
}

impl Search<'_> {
    fn span(&mut self, pointer: Value) -> Option<Span> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let body = self.body;
        match self.question.origin(body, body.resolve(pointer))? {
            Origin::Object { unit, counts, offset } => {
                let mut size = i64::try_from(unit).ok()?;
                for count in counts {
                    size = size.checked_mul(self.bound(count)?)?;
                }
                Span { before: 0, after: size }.moved(offset)
            }
            Origin::Same(other) => self.span(other),
            Origin::Step(gep) => {
                let offset = gep_offset(self.question.program.cx(), body, &body[gep])?;
                self.span(body.operands(gep)[0])?.moved(offset)
            }
            Origin::Choice(choice) => {
                let (&first, others) = choices(body, choice).split_first()?;
                others.iter().try_fold(self.span(first)?, |all, &other| {
                    let span = self.span(other)?;
                    Some(Span { before: self.join(all.before, span.before), after: self.join(all.after, span.after) })
                })
            }
        }
    }

    /// A count that is a constant, or a choice of constants.
    fn bound(&mut self, count: Value) -> Option<i64> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let body = self.body;
        let count = body.resolve(count);
        if !matches!(body.op(count), Opcode::Select | Opcode::Phi) {
            return body.as_int(count)?.try_into().ok();
        }
        let (&first, others) = choices(body, body.as_inst(count)?).split_first()?;
        others.iter().try_fold(self.bound(first)?, |all, &other| self.bound(other).map(|bound| self.join(all, bound)))
    }

    fn join(&mut self, first: i64, second: i64) -> i64 {
        self.is_exact &= first == second;
        if self.question.wants_minimum { first.min(second) } else { first.max(second) }
    }
}

impl Span {
    fn moved(self, offset: i64) -> Option<Self> {
        Some(Self { before: self.before.checked_add(offset)?, after: self.after.checked_sub(offset)? })
    }
}
