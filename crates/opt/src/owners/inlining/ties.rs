//! How a body depends on the target features that it is compiled with.
//!
//! The registers in which a call passes floats and vectors follow from the features of the function that the call stands
//! in, and not from those of the function that it calls. So a call that moves to other features can miss its callee.

use phinery_analysis::{Features, Program};
use phinery_ir::{Body, ConstKind, Context, Inst, Intrinsic, Type};
use rustc_hash::FxHashSet;

/// The bits of a vector register on every target that `Features` knows, whatever extensions are added.
const BASIC_VECTOR_WIDTH: u64 = 128;

#[derive(Default)]
pub(super) struct Ties {
    passes_floats: bool,
    /// The bits of the widest vector that a call passes or returns, or zero.
    widest_vector: u64,
    /// A call passes a scalable vector or a mask, whose registers depend on more than their width.
    passes_odd_vectors: bool,
    /// It calls an intrinsic that phinery does not know, which may be the target's own.
    pub has_intrinsics: bool,
    has_assembly: bool,
    reads_vector_length: bool,
}

impl Ties {
    pub fn of(program: Program<'_>, body: &Body) -> Self {
        let cx = program.cx();
        let mut ties = Self::default();
        let mut passed = Vec::new();
        for inst in body.all_insts() {
            let row = &body[inst];
            ties.reads_vector_length |= cx.as_vector(row.ty).is_some_and(|vector| vector.scalable);
            if !row.op.is_call() {
                continue;
            }
            match row.intrinsic() {
                Intrinsic::None if is_assembly(cx, body, inst) => ties.has_assembly = true,
                Intrinsic::None => {
                    passed.push(row.ty);
                    passed.extend(body.call_args(cx, inst).iter().map(|&arg| body.ty(arg)));
                }
                Intrinsic::Unknown => ties.has_intrinsics = true,
                Intrinsic::VScale => ties.reads_vector_length = true,
                // These become instructions, or calls that the code generator makes consistently.
                _ => {}
            }
        }
        ties.note_passed(cx, passed);
        ties
    }

    /// An aggregate is passed member by member.
    fn note_passed(&mut self, cx: &Context, mut pending: Vec<Type>) {
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            self.passes_floats |= ty.is_float();
            if let Some(vector) = cx.as_vector(ty) {
                self.passes_odd_vectors |= vector.scalable || vector.element == Type::I1;
                self.widest_vector = self.widest_vector.max(cx.size_in_bits(ty).unwrap_or(0));
            } else if ty.is_aggregate() && seen.insert(ty) {
                let kinds = if ty.is_struct() { cx.member_count(ty).unwrap_or(0) } else { 1 };
                pending.extend((0..kinds).filter_map(|index| cx.member_type(ty, index)));
            }
        }
    }

    /// Does every call use the same registers under both sets of features?
    pub fn passes_alike(&self, first: &Features, second: &Features) -> bool {
        let has_float_registers =
            |features: &Features| features.vector_width().is_some() && !features.has("soft-float");
        let floats_agree = has_float_registers(first) == has_float_registers(second);
        if self.widest_vector == 0 && !self.passes_odd_vectors {
            return floats_agree || !self.passes_floats;
        }
        // A vector that is wider than the registers is split, so the widths matter only up to its own.
        let piece = |features: &Features| features.vector_width().map(|width| self.widest_vector.min(width.into()));
        floats_agree && !self.passes_odd_vectors && piece(first).is_some() && piece(first) == piece(second)
    }

    /// Could adding or removing an extension make this body impossible to inline?
    pub fn depends_on_features(&self) -> bool {
        self.has_intrinsics || self.passes_odd_vectors || self.widest_vector > BASIC_VECTOR_WIDTH
    }

    /// Could the body tell which streaming mode it runs in, or touch the matrix storage?
    pub fn may_see_mode(&self) -> bool {
        self.has_intrinsics || self.has_assembly || self.reads_vector_length
    }
}

fn is_assembly(cx: &Context, body: &Body, call: Inst) -> bool {
    body[body.callee(call)].as_const().is_some_and(|callee| matches!(cx.constant(callee).kind, ConstKind::InlineAsm(_)))
}
