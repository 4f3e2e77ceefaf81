//! The instructions that the model takes for calls to an unknown function.

use phinery_ir::{Inst, MemoryEffects, Type, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{Lane, Promises};

use super::{Call, Claims};
use crate::Unsupported;
use crate::encode::{Encoder, KEY_WIDTH};
use crate::memory::Reach;
use crate::smt::{Term, Terms};

impl Encoder<'_, '_> {
    /// A volatile or atomic access, or `va_arg`, counts as a call that may do anything but stay away.
    pub(in crate::encode) fn opaque_access(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let row = &self.body[inst];
        let access = row.op.is_access().then(|| row.access());
        self.out.memory.doubt(Term::TRUE, "the order of volatile or atomic accesses, or `va_arg`");
        let key = self.opaque(format!("{:?} {access:?}", row.op), self.body.operands(inst), row.ty)?;
        let promises = Promises::default().with_metadata(self.cx, self.body.attachments(inst));
        self.promise(&promises, row.ty, self.outputs("result", key, row.ty)?)
    }

    /// What a pad receives depends on the call that threw, and on the clauses.
    pub(in crate::encode) fn landing_pad(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        self.out.memory.doubt(Term::TRUE, "which exceptions a `landingpad` catches");
        if self.body.operands(inst).is_empty() {
            return self.outputs("exception", t.extend(self.state.call_count, KEY_WIDTH, false), row.ty);
        }
        let key = self.opaque("landingpad".into(), self.body.operands(inst), row.ty)?;
        self.outputs("exception", key, row.ty)
    }

    pub(in crate::encode) fn opaque(
        &mut self,
        kind: String,
        operands: &[Value],
        ty: Type,
    ) -> Result<Term, Unsupported> {
        let inputs = operands.iter().map(|&operand| self.typed(operand)).collect::<Result<Vec<_>, _>>()?.concat();
        for (_, lane) in inputs.iter().filter(|(ty, _)| ty.is_pointer()) {
            self.out.memory.escape(lane.bits, Term::TRUE);
        }
        self.note_effects(MemoryEffects::ANY);
        let reach = Reach { arguments: Vec::new(), everything: Term::TRUE, escaped: self.out.memory.escaped() };
        let call = Call {
            guard: self.state.guard,
            number: self.state.call_count,
            kind: format!("{kind} {:?}", self.shape(ty)?.lanes().collect::<Vec<_>>()),
            inputs,
            environment: None,
            moment: self.now(),
            reads: reach.clone(),
            effects: MemoryEffects::ANY,
            claims: Claims::default(),
            is_tail: false,
            is_reorderable: true,
        };
        self.effectful(call, reach, None)
    }
}
