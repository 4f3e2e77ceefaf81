//! What an address does not say of a pointer: which object it points into, and that it is not null.

use phinery_analysis::{Loop, global_offset, pointer_sources};
use phinery_ir::{Attr, Flags, Opcode, Row, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::Evolution;

/// How many pointers are followed back.
const MAX_ORIGINS: usize = 16;

impl Evolution<'_, '_> {
    /// The pointer from before the loop that `pointer` is derived from, by offsets and the loop's own choices.
    pub fn base_outside(&self, pointer: Value, id: Loop) -> Option<Value> {
        let is_inside = |value| self.is_defined_in(value, id);
        match self.origins(pointer, |value, _| is_inside(value))?[..] {
            [only] if !is_inside(only) => Some(only),
            _ => None,
        }
    }

    /// Is it poison or not null? It is if it only ever moves up, without wrapping, from pointers that are.
    pub(crate) fn is_never_null(&self, pointer: Value) -> bool {
        let climbs = |_, row: &Row| row.op != Opcode::Gep || row.flags.contains(Flags::NUW);
        self.origins(pointer, climbs).is_some_and(|origins| origins.iter().all(|&origin| self.is_object(origin)))
    }

    /// The pointers that `pointer` comes from, through the offsets and the choices that are to be followed.
    fn origins(&self, pointer: Value, is_followed: impl Fn(Value, &Row) -> bool) -> Option<SmallVec<[Value; 2]>> {
        let mut seen: SmallVec<[Value; MAX_ORIGINS]> = smallvec![pointer];
        let mut origins = SmallVec::new();
        for position in 0..MAX_ORIGINS {
            let Some(&value) = seen.get(position) else { return Some(origins) };
            let sources = if is_followed(value, &self.body[value]) { pointer_sources(self.body, value) } else { &[] };
            if sources.len() > MAX_ORIGINS {
                return None;
            }
            if sources.is_empty() {
                origins.push(value);
            }
            for &source in sources {
                if !seen.contains(&source) {
                    seen.push(source);
                }
            }
        }
        None
    }

    /// Is it a `nonnull` parameter, or a constant address within a variable that the module defines?
    fn is_object(&self, pointer: Value) -> bool {
        let cx = self.program.cx();
        if let Some(position) = self.body[pointer].as_arg() {
            return cx.attributes.param(self.attrs, position).has(Attr::NonNull);
        }
        let Some((id, offset)) = self.body.to_const(cx, pointer).and_then(|address| global_offset(cx, address)) else {
            return false;
        };
        let global = self.program.module.global(id);
        let size = global.as_variable().and_then(|_| cx.alloc_size(global.value_type));
        let is_within = u64::try_from(offset).is_ok_and(|offset| size.is_some_and(|size| offset <= size));
        // In other address spaces a variable may live at null.
        is_within && !global.is_declaration() && self.body.ty(pointer) == Type::PTR
    }
}
