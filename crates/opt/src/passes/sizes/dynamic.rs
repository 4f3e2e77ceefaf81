//! The room after a pointer, computed as the program runs.
//!
//! Beside each instruction that leads from an object to the pointer go two others, which carry the object's size and the
//! pointer's offset in it. Each stands just before the one that it shadows, so it is available wherever that is.

use phinery_ir::{Body, Inst, IntPredicate, Opcode, Row, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::origin::{MAX_VISITS, Origin, Question, choices};
use crate::tools::{Emitter, Insertions};

#[derive(Clone, Copy)]
struct Extent {
    size: Value,
    offset: Value,
}

/// The shadows in one function, which its questions share.
#[derive(Default)]
pub struct Shadows {
    extents: FxHashMap<Value, Extent>,
    pub insertions: Insertions,
}

/// Does every way to `pointer` start at an object whose size can be computed?
fn is_traceable(question: &Question<'_>, body: &Body, pointer: Value) -> bool {
    let cx = question.program.cx();
    let mut seen = FxHashSet::default();
    let mut pending = vec![pointer];
    while let Some(pointer) = pending.pop().map(|pointer| body.resolve(pointer)) {
        if !seen.insert(pointer) {
            continue;
        }
        match question.origin(body, pointer).filter(|_| seen.len() <= MAX_VISITS as usize) {
            Some(Origin::Object { .. }) => {}
            Some(Origin::Same(other)) => pending.push(other),
            Some(Origin::Step(gep)) if cx.alloc_size(body[gep].element_type()).is_some() => {
                pending.push(body.operands(gep)[0]);
            }
            Some(Origin::Choice(choice)) => pending.extend(choices(body, choice)),
            Some(Origin::Step(_)) | None => return false,
        }
    }
    true
}

impl Shadows {
    /// The answer to `call`, which has the width of an index.
    pub fn room_after(
        &mut self,
        question: &Question<'_>,
        body: &mut Body,
        call: Inst,
        pointer: Value,
    ) -> Option<Value> {
        let cx = question.program.cx();
        // The shadows are shared, so they must be exact. A lower bound would do only for the questions that want one.
        let question = &Question { wants_minimum: false, null_is_unknown: true, ..*question };
        let ty = body.ty(call);
        if ty != cx.index_type(body.ty(pointer)) || !is_traceable(question, body, pointer) {
            return None;
        }
        let Extent { size, offset } = self.extent(question, body, pointer);
        let mut emit = Emitter::like(cx, body, call);
        // An offset before the start is a large unsigned number too.
        let is_outside = emit.compare(IntPredicate::Ugt, offset, size);
        let rest = emit.binary(Opcode::Sub, size, offset);
        let zero = emit.body.int(ty, 0);
        let room = emit.value(Row::new(Opcode::Select, ty, &[is_outside, zero, rest]));
        self.insertions.before(call, emit.emitted);
        Some(room)
    }

    fn extent(&mut self, question: &Question<'_>, body: &mut Body, pointer: Value) -> Extent {
        let pointer = body.resolve(pointer);
        if let Some(&known) = self.extents.get(&pointer) {
            return known;
        }
        let cx = question.program.cx();
        let ty = cx.index_type(body.ty(pointer));
        let extent = match question.origin(body, pointer).expect("the pointer is traceable") {
            Origin::Object { unit, counts, offset } => {
                let mut size = body.int(ty, unit.into());
                if let Some(allocation) = body.as_inst(pointer) {
                    let mut emit = Emitter::like(cx, body, allocation);
                    for count in counts {
                        let count = resize(&mut emit, count, ty, Opcode::ZExt);
                        size = emit.binary(Opcode::Mul, count, size);
                    }
                    self.insertions.before(allocation, emit.emitted);
                }
                Extent { size, offset: body.int(ty, offset as u128) }
            }
            Origin::Same(other) => self.extent(question, body, other),
            Origin::Step(gep) => {
                let base = self.extent(question, body, body.operands(gep)[0]);
                let mut emit = Emitter::like(cx, body, gep);
                let offset = add_indices(&mut emit, gep, base.offset);
                self.insertions.before(gep, emit.emitted);
                Extent { offset, ..base }
            }
            Origin::Choice(choice) => self.shadow_choice(question, body, choice, ty),
        };
        self.extents.insert(pointer, extent);
        extent
    }

    fn shadow_choice(&mut self, question: &Question<'_>, body: &mut Body, choice: Inst, ty: Type) -> Extent {
        let mut emit = Emitter::like(question.program.cx(), body, choice);
        let op = emit.body.op(choice);
        let [size, offset] = [(); 2].map(|()| emit.inst(Row::new(op, ty, &[])));
        self.insertions.before(choice, emit.emitted);
        // A phi may lead back to itself, so its shadows are known before their operands are.
        let extent = Extent { size: size.value(), offset: offset.value() };
        self.extents.insert(choice.value(), extent);
        let mut sizes = body.operands(choice).to_vec();
        let mut offsets = sizes.clone();
        for index in sizes.len() - choices(body, choice).len()..sizes.len() {
            Extent { size: sizes[index], offset: offsets[index] } = self.extent(question, body, sizes[index]);
        }
        body.set_operands(size, &sizes);
        body.set_operands(offset, &offsets);
        extent
    }
}

/// `offset` plus the bytes that a `getelementptr` adds.
fn add_indices(emit: &mut Emitter<'_>, gep: Inst, mut offset: Value) -> Value {
    let cx = emit.cx;
    let ty = emit.body.ty(offset);
    // The first index steps over whole elements, as if they stood in an array.
    let mut outer = cx.array_type(emit.body[gep].element_type(), 0);
    for position in 1..emit.body.operands(gep).len() {
        let index = emit.body.resolve(emit.body.operands(gep)[position]);
        let field = emit.body.as_int(index).filter(|_| outer.is_struct()).map(|field| field as u64);
        let inner = cx.member_type(outer, field.unwrap_or(0)).expect("the indices are valid");
        let bytes = match field {
            Some(field) => emit.body.int(ty, cx.field_offset(outer, field).expect("the type is sized").into()),
            None => {
                let index = resize(emit, index, ty, Opcode::SExt);
                emit.with_constant(Opcode::Mul, index, cx.alloc_size(inner).expect("the type is sized").into())
            }
        };
        offset = emit.binary(Opcode::Add, offset, bytes);
        outer = inner;
    }
    offset
}

fn resize(emit: &mut Emitter<'_>, value: Value, ty: Type, extension: Opcode) -> Value {
    match emit.body.ty(value).int_width().cmp(&ty.int_width()) {
        std::cmp::Ordering::Less => emit.value(Row::new(extension, ty, &[value])),
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => emit.value(Row::new(Opcode::Trunc, ty, &[value])),
    }
}
