//! Ties each handle to the module or the body that gave it, so that one from elsewhere is noticed.

use std::sync::atomic::{AtomicU64, Ordering};

use phinery_ir::{self as ir, EntityRef};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Owner(u64);

impl Owner {
    /// Of what means the same in every module.
    pub const ANY: Self = Self(0);
    /// Of a handle that stands in for one that could not be made.
    pub const NOBODY: Self = Self(u64::MAX);

    /// The first of 2³² owners that nothing has had before.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed) << 32)
    }

    pub fn of_function(self, id: ir::GlobalId) -> Self {
        Self(self.0 | u64::from(id.as_u32()))
    }
}

/// A handle into a module. It goes with the [`Scope`] of that.
pub(crate) trait Shared: Copy {
    type Inner: Copy;
    const KIND: &str;
    fn new(inner: Self::Inner, owner: Owner) -> Self;
    fn parts(self) -> (Self::Inner, Owner);
}

/// A handle into a body. It goes with the [`Locals`] of that.
pub(crate) trait Local: Copy {
    type Inner: Copy;
    const KIND: &str;
    fn new(inner: Self::Inner, owner: Owner) -> Self;
    fn parts(self) -> (Self::Inner, Owner);
    fn anchor(inner: Self::Inner) -> Anchor;
}

/// The value or the block that a handle into a body depends on.
pub(crate) enum Anchor {
    Value(ir::Value),
    Block(ir::Block),
}

/// A module as its handles know it.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'m> {
    pub module: &'m ir::Module,
    pub owner: Owner,
}

impl<'m> Scope<'m> {
    pub fn cx(self) -> &'m ir::Context {
        &self.module.cx
    }

    pub fn wrap<H: Shared>(self, inner: H::Inner) -> H {
        H::new(inner, self.owner)
    }

    pub fn open<H: Shared>(self, handle: H) -> Result<H::Inner> {
        match handle.parts() {
            (inner, owner) if owner == self.owner || owner == Owner::ANY => Ok(inner),
            _ => Err(Error::invalid(format!("this {} belongs to another module", H::KIND))),
        }
    }

    pub fn open_all<H: Shared>(self, handles: &[H]) -> Result<Vec<H::Inner>> {
        handles.iter().map(|&handle| self.open(handle)).collect()
    }

    /// A global that is still in the module.
    pub fn global(self, global: crate::Global) -> Result<ir::GlobalId> {
        let id = self.open(global)?;
        if self.module.is_removed(id) {
            return Err(Error::invalid(format!("`@{}` has been removed", self.module.name(id).escape_ascii())));
        }
        Ok(id)
    }

    /// A constant that names nothing which the optimizer has removed since it was made.
    pub fn live_constant(self, constant: crate::Constant) -> Result<ir::Const> {
        let root = self.open(constant)?;
        let mut pending = vec![root];
        let mut seen = std::collections::HashSet::new();
        while let Some(part) = pending.pop() {
            let kind = &self.cx().constant(part).kind;
            if let Some(id) = kind.global() {
                self.global(self.wrap(id))?;
            }
            pending.extend(kind.parts().iter().filter(|&&part| seen.insert(part)));
        }
        Ok(root)
    }

    pub fn type_name(self, ty: ir::Type) -> String {
        self.cx().type_name(ty)
    }

    pub fn sized(self, ty: crate::Type) -> Result<ir::Type> {
        let ty = self.open(ty)?;
        if self.cx().is_sized(ty) {
            Ok(ty)
        } else {
            Err(Error::invalid(format!("`{}` has no size", self.type_name(ty))))
        }
    }

    pub fn text(self, symbol: ir::Symbol) -> String {
        String::from_utf8_lossy(self.cx().text(symbol)).into_owned()
    }
}

/// A body as its handles know it. What a builder adds has an owner of its own, which dies with it if it fails.
#[derive(Clone, Copy)]
pub(crate) struct Locals {
    old: Owner,
    new: Owner,
    old_values: usize,
    old_blocks: usize,
}

impl Locals {
    pub fn of(body: &ir::Body, owner: Owner) -> Self {
        Self { old: owner, new: Owner::ANY, old_values: body.value_bound(), old_blocks: body.block_bound() }
    }

    pub fn for_builder(body: Option<&ir::Body>, owner: Owner) -> Self {
        let old_values = body.map_or(0, ir::Body::value_bound);
        Self { old: owner, new: Owner::fresh(), old_values, old_blocks: body.map_or(0, ir::Body::block_bound) }
    }

    fn owner_of<H: Local>(self, inner: H::Inner) -> Owner {
        let is_old = match H::anchor(inner) {
            Anchor::Value(value) => value.index() < self.old_values,
            Anchor::Block(block) => block.index() < self.old_blocks,
        };
        if is_old { self.old } else { self.new }
    }

    pub fn wrap<H: Local>(self, inner: H::Inner) -> H {
        H::new(inner, self.owner_of::<H>(inner))
    }

    pub fn open<H: Local>(self, handle: H) -> Result<H::Inner> {
        let (inner, owner) = handle.parts();
        if owner != self.owner_of::<H>(inner) {
            let kind = H::KIND;
            return Err(Error::invalid(format!(
                "this {kind} belongs to another function, or to this one before a change"
            )));
        }
        Ok(inner)
    }

    /// For a question that has no way to fail.
    #[track_caller]
    pub fn expect<H: Local>(self, handle: H) -> H::Inner {
        or_panic(self.open(handle))
    }
}

/// A question about a foreign handle has no answer, and asking it is a fault of the caller's.
#[track_caller]
pub(crate) fn or_panic<T>(opened: Result<T>) -> T {
    match opened {
        Ok(inner) => inner,
        Err(error) => panic!("{error}"),
    }
}
