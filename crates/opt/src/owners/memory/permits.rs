//! What the Memory owner hands out. Nothing outside this folder can make one.

use phinery_ir::{Align, Attachments, Body, Inst, Opcode, Type, Value};

/// Memory that is accessed as one value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub pointer: Value,
    pub ty: Type,
    pub align: Align,
}

impl Location {
    /// That of a load or a store.
    #[inline]
    pub fn of(body: &Body, access: Inst) -> Self {
        let row = &body[access];
        let ty = if row.op == Opcode::Load { row.ty } else { body.ty(row.stored_value()) };
        Self { pointer: row.address(), ty, align: row.align() }
    }
}

#[derive(Clone, Copy)]
pub struct LoadPermit {
    pub(super) location: Location,
    pub(super) attachments: Attachments,
    pub(super) is_speculative: bool,
}

impl LoadPermit {
    pub fn location(&self) -> Location {
        self.location
    }

    pub fn attachments(&self) -> Attachments {
        self.attachments
    }

    /// May the load run where the program makes none?
    pub fn is_speculative(&self) -> bool {
        self.is_speculative
    }

    /// The same, through a pointer that was computed in the same way at the place of the new load.
    pub fn through(self, pointer: Value) -> Self {
        Self { location: Location { pointer, ..self.location }, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct StorePermit {
    pub(super) location: Location,
    pub(super) attachments: Attachments,
}

impl StorePermit {
    pub fn location(&self) -> Location {
        self.location
    }

    pub fn attachments(&self) -> Attachments {
        self.attachments
    }
}

/// A store, a copy or a lifetime marker that may go.
#[derive(Clone, Copy)]
pub struct RemovalPermit {
    pub(super) write: Inst,
}

impl RemovalPermit {
    pub fn write(self) -> Inst {
        self.write
    }
}
