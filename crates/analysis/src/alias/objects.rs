//! The objects that pointers are based on: where each comes from, who can reach it, and which two cannot be one.

use phinery_ir::{
    Align, Attr, AttrSet, Attrs, Body, CaptureParts, GlobalId, GlobalKind, Linkage, ModRef, Opcode, Type, Value,
};
use smallvec::{SmallVec, smallvec};

use super::{Address, Aliases, Base, pointer_sources};

/// How many phis and selects, and objects behind them, one question looks at.
const MAX_OBJECTS: usize = 8;

/// The attribute of a local variable whose address the program only loads from and stores to. It lives while the passes run.
pub const UNADDRESSED: &[u8] = b"phinery-unaddressed";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A stack slot, a fresh allocation, or a `noalias` or `byval` argument.
    Local,
    /// A global variable.
    Global,
    /// It was there before the function ran, so it is not based on a local object.
    Argument,
    /// Loaded, returned or made from an integer: it can be based on a local object only if that has escaped.
    Found,
    /// A null at which there is no object.
    Null,
    Unknown,
}

impl<'a> Aliases<'a> {
    /// Is it a constant, or an argument that nothing writes while the function runs?
    pub fn is_unchanging(&self, body: &Body, object: Base) -> bool {
        match object {
            Base::Global(id) => {
                self.program.module.global(id).as_variable().is_some_and(|variable| variable.is_constant)
            }
            Base::Value(value) => {
                self.arg_attrs(body, value).is_some_and(|attrs| attrs.has(Attr::NoAlias) && attrs.has(Attr::ReadOnly))
            }
        }
    }

    /// Can only pointers that this function derives from the object reach it?
    pub fn is_private(&self, body: &Body, object: Base) -> bool {
        self.shared_access(body, object).is_empty()
    }

    /// Is it a null at which there is no object?
    pub fn is_nowhere(&self, body: &Body, object: Base) -> bool {
        self.origin(body, object) == Origin::Null
    }

    /// Do `size` bytes at `pointer` lie within one object, with this alignment? The object need not be alive.
    pub fn is_within_object(&self, body: &Body, pointer: Value, size: u64, align: Align) -> bool {
        let address = Address::of(self.program.cx(), body, pointer);
        let Some((limit, base_align)) = self.object_extent(body, address.stem) else { return false };
        let Ok(offset) = u64::try_from(address.offset) else { return false };
        address.index.is_none() && offset.saturating_add(size) <= limit && base_align.at_offset(offset) >= align
    }

    /// How many bytes at `base` are there for as long as the object lives, and how `base` is aligned.
    pub fn object_extent(&self, body: &Body, base: Base) -> Option<(u64, Align)> {
        let cx = self.program.cx();
        match base {
            Base::Global(id) => {
                let global = self.program.module.global(id);
                global.as_variable().filter(|_| global.linkage != Linkage::ExternWeak)?;
                Some((cx.alloc_size(global.value_type)?, global.align.unwrap_or(Align::ONE)))
            }
            Base::Value(value) if body.op(value) == Opcode::Alloca => {
                let row = &body[value];
                let count = u64::try_from(body.as_int(body.resolve(row.first()))?).ok()?;
                Some((cx.alloc_size(row.element_type())?.checked_mul(count)?, row.stack_slot().align))
            }
            Base::Value(value) => {
                let attrs = self.arg_attrs(body, value)?;
                let size = attrs.int(Attr::Dereferenceable).or_else(|| cx.alloc_size(attrs.ty(Attr::ByVal)?))?;
                Some((size, attrs.int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE)))
            }
        }
    }

    #[inline]
    pub fn arg_attrs(&self, body: &Body, value: Value) -> Option<&'a Attrs> {
        Some(self.program.cx().attributes.param(self.attrs, body[value].as_arg()?))
    }

    /// What code that is not handed a pointer to the object can do to it.
    pub(super) fn shared_access(&self, body: &Body, object: Base) -> ModRef {
        let access = |object: Base| match object {
            Base::Value(value) if self.private == Some(value) => ModRef::empty(),
            Base::Value(value) if self.origin(body, object) == Origin::Local => {
                let parts = self.captures(body, value);
                match (parts.contains(CaptureParts::PROVENANCE), parts.contains(CaptureParts::READ_PROVENANCE)) {
                    (true, _) => ModRef::all(),
                    (false, true) => ModRef::READ,
                    (false, false) => ModRef::empty(),
                }
            }
            _ => ModRef::all(),
        };
        if as_merge(body, object).is_none() {
            return access(object);
        }
        self.candidates(body, object).into_iter().map(access).fold(ModRef::empty(), |all, each| all | each)
    }

    pub fn objects_differ(&self, body: &Body, a: Base, b: Base) -> bool {
        if a == b {
            return false;
        }
        if as_merge(body, a).is_none() && as_merge(body, b).is_none() {
            return self.single_objects_differ(body, a, b);
        }
        let others = self.candidates(body, b);
        self.candidates(body, a).iter().all(|&a| others.iter().all(|&b| self.single_objects_differ(body, a, b)))
    }

    fn single_objects_differ(&self, body: &Body, a: Base, b: Base) -> bool {
        use Origin::*;
        match (self.origin(body, a), self.origin(body, b)) {
            _ if a == b => false,
            (Null, _) | (_, Null) => true,
            (Local | Global, Local | Global) | (Local, Argument) | (Argument, Local) => true,
            (Local, Found) => self.is_private(body, a),
            (Found, Local) => self.is_private(body, b),
            (Global, Argument | Found) => self.is_unaddressed(a) && self.is_from_the_program(body, b),
            (Argument | Found, Global) => self.is_unaddressed(b) && self.is_from_the_program(body, a),
            _ => false,
        }
    }

    fn is_unaddressed(&self, object: Base) -> bool {
        let is_marked = |id: GlobalId| {
            let attrs = self.program.module.global(id).as_variable().map_or(AttrSet::EMPTY, |variable| variable.attrs);
            attrs != AttrSet::EMPTY && self.program.cx().attributes.get(attrs).string(UNADDRESSED).is_some()
        };
        matches!(object, Base::Global(id) if is_marked(id))
    }

    /// Is it a pointer that the program itself has passed or stored? A pass may put any address in a slot of its own, in
    /// a constant table, or in a number.
    fn is_from_the_program(&self, body: &Body, object: Base) -> bool {
        let Some(row) = object.as_value().map(|value| &body[value]) else { return true };
        let may_be_from_a_pass = |holder: &Base| match *holder {
            Base::Global(_) => self.is_unchanging(body, *holder),
            Base::Value(value) => matches!(body.op(value), Opcode::Alloca | Opcode::Phi | Opcode::Select | Opcode::Gep),
        };
        match row.op {
            Opcode::Load => {
                let holders = self.candidates(body, Base::under(self.program.cx(), body, row.address()));
                !holders.iter().any(may_be_from_a_pass)
            }
            op => op != Opcode::IntToPtr,
        }
    }

    /// The objects behind a phi or a select; `object` itself if it is neither, or if there are too many.
    #[inline]
    pub fn candidates(&self, body: &Body, object: Base) -> SmallVec<[Base; MAX_OBJECTS]> {
        let merged = |base| as_merge(body, base);
        let mut seen: SmallVec<[Base; MAX_OBJECTS]> = smallvec![object];
        if merged(object).is_none() {
            return seen;
        }
        let mut next = 0;
        while let Some(&base) = seen.get(next) {
            next += 1;
            let sources = merged(base).map_or(&[][..], |value| pointer_sources(body, value));
            if sources.len() > MAX_OBJECTS {
                return smallvec![object];
            }
            for &source in sources {
                let source = Base::under(self.program.cx(), body, source);
                if !seen.contains(&source) {
                    if seen.len() == MAX_OBJECTS {
                        return smallvec![object];
                    }
                    seen.push(source);
                }
            }
        }
        seen.retain(|base| merged(*base).is_none());
        if seen.is_empty() { smallvec![object] } else { seen }
    }

    #[inline]
    pub(super) fn origin(&self, body: &Body, object: Base) -> Origin {
        let value = match object {
            Base::Value(value) => value,
            Base::Global(id) if matches!(self.program.module.global(id).kind, GlobalKind::Variable(_)) => {
                return Origin::Global;
            }
            // An alias may stand for any other global.
            Base::Global(_) => return Origin::Argument,
        };
        match body.op(value) {
            Opcode::Alloca => Origin::Local,
            Opcode::Arg => match self.arg_attrs(body, value) {
                Some(attrs) if attrs.has(Attr::NoAlias) || attrs.has(Attr::ByVal) => Origin::Local,
                _ => Origin::Argument,
            },
            Opcode::Load | Opcode::IntToPtr | Opcode::ExtractValue => Origin::Found,
            Opcode::Null if body.ty(value) == Type::PTR => {
                let is_valid = self.program.cx().attributes.function(self.attrs).has(Attr::NullPointerIsValid);
                if is_valid { Origin::Unknown } else { Origin::Null }
            }
            op if op.is_call() => match body.as_inst(value) {
                Some(call) if self.program.call(body, call).returns(Attr::NoAlias) => Origin::Local,
                _ => Origin::Found,
            },
            _ => Origin::Unknown,
        }
    }
}

#[inline]
fn as_merge(body: &Body, base: Base) -> Option<Value> {
    base.as_value().filter(|&value| matches!(body.op(value), Opcode::Phi | Opcode::Select))
}
