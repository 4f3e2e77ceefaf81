//! Finds where an object has escaped: at the instructions that give its address away, and at all that those lead to.
//!
//! Anywhere else it is as private as an object that never escapes.

use phinery_ir::{Block, Body, CaptureParts, EntityRef, Inst, Opcode, Value};
use rustc_hash::FxHashMap;

use super::escape::for_each_capture;
use super::{Aliases, Base, Origin};

/// For how many objects the blocks are searched.
const MAX_OBJECTS: usize = 32;

/// An instruction that gives a local object away.
#[derive(Clone, Copy)]
struct Capture {
    /// `None` stands for any object.
    object: Option<Value>,
    block: Block,
    position: u32,
}

/// It describes one state of the control flow.
pub struct EscapePlaces {
    /// For each instruction, its position in its block.
    positions: Vec<u32>,
    captures: Vec<Capture>,
    /// For each object so far, and each block: the position from which it has escaped.
    escaped_from: FxHashMap<Value, Vec<u32>>,
}

impl EscapePlaces {
    pub fn new(aliases: &Aliases<'_>, body: &Body) -> Self {
        let mut positions = vec![u32::MAX; body.value_bound()];
        let mut captures = Vec::new();
        for &block in body.blocks() {
            for (position, &inst) in (0..).zip(body.insts(block)) {
                positions[inst.index()] = position;
                if body.op(inst).is_gone() || !body.any_operand(inst, |operand| body.ty(operand).is_pointer()) {
                    continue;
                }
                for_each_capture(aliases.program, body, inst, |pointer, parts| {
                    if !parts.intersects(CaptureParts::PROVENANCE) {
                        return;
                    }
                    for object in aliases.candidates(body, Base::under(aliases.program.cx(), body, pointer)) {
                        let Base::Value(value) = object else { continue };
                        // The search for the objects behind the pointer has given up.
                        if matches!(body.op(value), Opcode::Phi | Opcode::Select | Opcode::Gep) {
                            captures.push(Capture { object: None, block, position });
                        } else if aliases.origin(body, object) == Origin::Local {
                            captures.push(Capture { object: Some(value), block, position });
                        }
                    }
                });
            }
        }
        Self { positions, captures, escaped_from: FxHashMap::default() }
    }

    /// Is the local object still private when `inst` has run?
    pub fn is_private_at(&mut self, body: &Body, object: Value, inst: Inst) -> bool {
        if !self.escaped_from.contains_key(&object) {
            if self.escaped_from.len() == MAX_OBJECTS {
                return false;
            }
            self.escaped_from.insert(object, self.spread(body, object));
        }
        let first = self.escaped_from[&object][body.block_of(inst).index()];
        self.positions.get(inst.index()).is_some_and(|&position| position < first)
    }

    /// For each block, the position from which `object` has escaped; `u32::MAX` if it never has there.
    fn spread(&self, body: &Body, object: Value) -> Vec<u32> {
        let mut escaped_from = vec![u32::MAX; body.block_bound()];
        let mut pending = Vec::new();
        for &Capture { object: captured, block, position } in &self.captures {
            let first = &mut escaped_from[block.index()];
            if captured.is_none_or(|captured| captured == object) && position < *first {
                *first = position;
                pending.push(block);
            }
        }
        while let Some(block) = pending.pop() {
            for &next in body.succs(block) {
                if std::mem::replace(&mut escaped_from[next.index()], 0) == u32::MAX {
                    pending.push(next);
                }
            }
        }
        escaped_from
    }
}
