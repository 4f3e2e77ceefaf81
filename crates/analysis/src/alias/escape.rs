//! Finds the pointers that escape: those that something other than their own derived pointers could access through.

use phinery_ir::{Body, CaptureParts, EntityRef, Flags, Inst, Intrinsic, Opcode, Row, Value};

use crate::Program;

/// For each pointer, what may be learned or kept of it anywhere in the function.
#[derive(Default)]
pub struct Escapes {
    parts: Vec<CaptureParts>,
}

impl Escapes {
    pub fn new(program: Program<'_>, body: &Body) -> Self {
        Self::among(program, body, |_| true)
    }

    /// What escapes by any other way than as the function's result.
    pub fn before_returning(program: Program<'_>, body: &Body) -> Self {
        Self::among(program, body, |inst| body.op(inst) != Opcode::Ret)
    }

    /// What escapes through the instructions that `counts` accepts.
    pub fn among(program: Program<'_>, body: &Body, counts: impl Fn(Inst) -> bool) -> Self {
        let mut escapes = Self { parts: vec![CaptureParts::empty(); body.value_bound()] };
        let mut pending = Vec::new();
        let is_only_accessed =
            |row: &Row| row.op == Opcode::Load && row.is_plain_access() || row.op == Opcode::Gep && row.ty.is_pointer();
        body.all_insts().for_each(|inst| {
            if is_only_accessed(&body[inst]) || !body.any_operand(inst, |operand| body.ty(operand).is_pointer()) {
                return;
            }
            if !counts(inst) {
                return;
            }
            for_each_capture(program, body, inst, |pointer, parts| pending.push((pointer, parts)));
            while let Some((pointer, parts)) = pending.pop() {
                let pointer = body.resolve(pointer);
                let known = &mut escapes.parts[pointer.index()];
                if !known.contains(parts) {
                    *known |= parts;
                    let parts = parts_of_source(&body[pointer], parts);
                    pending.extend(pointer_sources(body, pointer).iter().map(|&source| (source, parts)));
                }
            }
        });
        escapes
    }

    /// A value that is newer than the analysis has escaped in every way.
    #[inline]
    pub fn of(&self, pointer: Value) -> CaptureParts {
        self.parts.get(pointer.index()).copied().unwrap_or(CaptureParts::all())
    }
}

/// What is learned of a pointer when `parts` are learned of one that is `derived` from it.
#[inline]
fn parts_of_source(derived: &Row, parts: CaptureParts) -> CaptureParts {
    // A step that may leave its object is null when the base is minus the offset, which can be any address.
    let may_reach_null = derived.op == Opcode::Gep && !derived.flags.contains(Flags::INBOUNDS);
    if may_reach_null && parts.contains(CaptureParts::ADDRESS_IS_NULL) { parts | CaptureParts::ADDRESS } else { parts }
}

/// The pointers that `pointer` is directly derived from: the base of an offset, or the alternatives of a choice.
#[inline]
pub fn pointer_sources(body: &Body, pointer: Value) -> &[Value] {
    let row = &body[pointer];
    match row.op {
        Opcode::Gep => &body.operands_of(row)[..1],
        Opcode::Select => &body.operands_of(row)[1..],
        Opcode::Phi => body.operands_of(row),
        _ => &[],
    }
}

/// Calls `capture` with each pointer of which `inst` itself learns or keeps something.
#[inline]
pub(super) fn for_each_capture(
    program: Program<'_>,
    body: &Body,
    inst: Inst,
    mut capture: impl FnMut(Value, CaptureParts),
) {
    let row = &body[inst];
    let operands = body.operands(inst);
    let pointers = operands.iter().copied().enumerate().filter(|&(_, operand)| {
        let row = &body[operand];
        row.ty.is_pointer() && !row.op.is_constant()
    });
    match row.op {
        // These pass their operands on, which escape when the result does.
        Opcode::Gep | Opcode::Select | Opcode::Phi if row.ty.is_pointer() => {}
        Opcode::Forward => {}
        Opcode::ICmp => {
            let is_null_test = row.int_predicate().is_equality() && body.op(row.second()) == Opcode::Null;
            let parts = if is_null_test { CaptureParts::ADDRESS_IS_NULL } else { CaptureParts::ADDRESS };
            pointers.for_each(|(_, pointer)| capture(pointer, parts));
        }
        op if op.is_access() => {
            // The address comes first. That of a volatile access can be seen from outside the program.
            let is_only_accessed = |index| index == 0 && !row.access().volatile;
            pointers
                .filter(|&(index, _)| !is_only_accessed(index))
                .for_each(|(_, pointer)| capture(pointer, CaptureParts::all()));
        }
        op if op.is_call() => {
            let mut call = None;
            for (position, pointer) in pointers {
                let call = call.get_or_insert_with(|| program.call(body, inst));
                let is_argument = (1..operands.len() - call.site.bundle_operand_count()).contains(&position);
                if is_argument {
                    let captures = call.captures(position - 1);
                    capture(pointer, captures.ret | captures.other);
                } else if call.intrinsic != Intrinsic::Assume {
                    capture(pointer, CaptureParts::all());
                }
            }
        }
        _ => pointers.for_each(|(_, pointer)| capture(pointer, CaptureParts::all())),
    }
}
