//! All that an instruction says besides its operands and its successors.

use phinery_ir::{self as ir, Row};

use crate::owner::Scope;
use crate::{
    AtomicOp, Attributes, Convention, Error, Flags, Metadata, Opcode, Ordering, Predicate, RecordKind, Result, Tail,
    Type, Value,
};

/// What an instruction does, in full. [`Function::operation`](crate::Function::operation) reads one, and
/// [`Builder::instruction`](crate::Builder::instruction) builds any. Fields that are for other opcodes are ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// The kind of instruction.
    pub opcode: Opcode,
    /// The type of its result, or [`Type::VOID`].
    pub ty: Type,
    /// Its promises.
    pub flags: Flags,
    /// What a comparison tests.
    pub predicate: Option<Predicate>,
    /// What an `alloca` allocates, or what a `getelementptr` indexes into.
    pub element_type: Option<Type>,
    /// The path of an `extractvalue` or an `insertvalue`.
    pub indices: Vec<u32>,
    /// How it touches memory. An `alloca` has only the alignment.
    pub access: Access,
    /// What a call says of itself.
    pub call: Option<CallSite>,
    /// A `landingpad` is entered for every exception.
    pub is_cleanup: bool,
    /// The last successor of a `catchswitch` is where it unwinds to.
    pub has_unwind_block: bool,
    /// An `alloca` is `inalloca`.
    pub is_in_alloca: bool,
    /// An `alloca` is `swifterror`.
    pub is_swift_error: bool,
}

/// How a load, a store, an atomic operation or a fence touches memory. The default is a plain access.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The bytes that the address is a multiple of, if not the alignment of the type.
    pub align: Option<u64>,
    /// It must happen just as written.
    pub is_volatile: bool,
    /// For a `cmpxchg`, that is when it succeeds.
    pub ordering: Ordering,
    /// That of a `cmpxchg` when it fails.
    pub failure_ordering: Ordering,
    /// A `cmpxchg` may fail for no reason.
    pub is_weak: bool,
    /// What an `atomicrmw` does.
    pub operation: AtomicOp,
    /// The `syncscope`, or nothing for all threads.
    pub scope: String,
}

impl Access {
    /// An atomic access.
    pub fn atomic(ordering: Ordering) -> Self {
        Self { ordering, ..Self::default() }
    }

    /// A volatile one.
    pub fn volatile() -> Self {
        Self { is_volatile: true, ..Self::default() }
    }
}

/// What a call says besides its callee and its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// A function type.
    pub signature: Type,
    /// It must be the callee's.
    pub convention: Convention,
    /// Those that say how an argument is passed, such as `signext` and `byval`, must be the callee's.
    pub attributes: Attributes,
    /// Whether it reuses the caller's frame.
    pub tail: Tail,
    /// Each operand bundle's tag, and how many of the operands after the arguments it takes.
    pub bundles: Vec<(String, u32)>,
}

impl CallSite {
    /// A call by C's convention, with no attributes.
    pub fn new(signature: Type) -> Self {
        Self {
            signature,
            convention: Convention::C,
            attributes: Attributes::default(),
            tail: Tail::None,
            bundles: Vec::new(),
        }
    }

    pub(crate) fn of(scope: Scope<'_>, site: &ir::CallSiteData) -> Self {
        Self {
            signature: scope.wrap(site.signature),
            convention: Convention(site.convention.0),
            attributes: Attributes::new(scope, site.attrs),
            tail: Tail::new(site.tail),
            bundles: site.bundles.iter().map(|bundle| (scope.text(bundle.tag), bundle.len)).collect(),
        }
    }

    pub(crate) fn data(&self, scope: Scope<'_>) -> Result<ir::CallSiteData> {
        let signature = scope.open(self.signature)?;
        if !signature.is_function() {
            return Err(Error::invalid(format!("`{}` is no function type", scope.type_name(signature))));
        }
        Ok(ir::CallSiteData {
            signature,
            attrs: self.attributes.intern(scope)?,
            convention: self.convention.inner()?,
            tail: self.tail.inner(),
            bundles: self
                .bundles
                .iter()
                .map(|(tag, len)| ir::Bundle { tag: scope.cx().symbol(tag), len: *len })
                .collect(),
        })
    }
}

/// What a debugger is told, just before an instruction, of a variable or a label of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    /// Whether it gives the variable's value or its address.
    pub kind: RecordKind,
    /// That value or address.
    pub operand: DebugOperand,
    /// The `DILocalVariable` or the `DILabel`.
    pub variable: Metadata,
    /// The `DIExpression`, which a label lacks.
    pub expression: Option<Metadata>,
    /// The `DILocation`.
    pub location: Metadata,
    /// For a `#dbg_assign`: its `DIAssignID`, the address that is stored to, and the expression for that.
    pub assignment: Option<(Metadata, DebugOperand, Metadata)>,
}

/// What a [`DebugRecord`] speaks of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DebugOperand {
    /// One value.
    Value(Value),
    /// A `DIArgList`.
    List(Vec<Value>),
    /// Metadata in place of a value, such as `!{}`.
    Node(Metadata),
    /// Nothing, for a label.
    None,
}

pub(crate) fn alignment(bytes: u64) -> Result<ir::Align> {
    let align = ir::Align::new(bytes).filter(|&align| align <= ir::Align::MAX);
    align.ok_or_else(|| Error::invalid(format!("{bytes} is no alignment: that is a power of two up to 2³²")))
}

impl Operation {
    /// An operation with nothing else said of it.
    pub fn new(opcode: Opcode, ty: Type) -> Self {
        Self {
            opcode,
            ty,
            flags: Flags::NONE,
            predicate: None,
            element_type: None,
            indices: Vec::new(),
            access: Access::default(),
            call: None,
            is_cleanup: false,
            has_unwind_block: false,
            is_in_alloca: false,
            is_swift_error: false,
        }
    }

    pub(crate) fn of(scope: Scope<'_>, row: &Row) -> Self {
        let mut operation = Self::new(Opcode::new(row.op), scope.wrap(row.ty));
        operation.flags = Flags::new(row.flags);
        operation.predicate = Predicate::of(row);
        match row.op {
            ir::Opcode::Gep => operation.element_type = Some(scope.wrap(row.element_type())),
            ir::Opcode::Alloca => {
                operation.element_type = Some(scope.wrap(row.element_type()));
                operation.access.align = Some(row.stack_slot().align.bytes());
                operation.is_in_alloca = row.stack_slot().inalloca;
                operation.is_swift_error = row.stack_slot().swifterror;
            }
            ir::Opcode::ExtractValue | ir::Opcode::InsertValue => operation.indices = row.indices(scope.cx()).to_vec(),
            ir::Opcode::LandingPad => operation.is_cleanup = row.is_cleanup(),
            ir::Opcode::CatchSwitch => operation.has_unwind_block = row.has_unwind_block(),
            op if op.is_call() => operation.call = Some(CallSite::of(scope, scope.cx().call_site(row.call_site()))),
            op if op.is_access() => {
                let access = row.access();
                operation.access = Access {
                    align: Some(access.align.bytes()),
                    is_volatile: access.volatile,
                    ordering: Ordering::new(access.ordering),
                    failure_ordering: Ordering::new(access.failure_ordering),
                    is_weak: access.weak,
                    operation: AtomicOp::new(access.rmw),
                    scope: scope.text(scope.cx().sync_scope_name(access.scope)),
                };
            }
            _ => {}
        }
        operation
    }

    /// The row, without its operands.
    pub(crate) fn row(&self, scope: Scope<'_>, body: &ir::Body, operands: &[ir::Value]) -> Result<Row> {
        let cx = scope.cx();
        let op = self.opcode.inner();
        let ty = scope.open(self.ty)?;
        let lacks = |what| Error::invalid(format!("`{}` needs {what}", op.name()));
        if !operand_counts(op).contains(&operands.len()) {
            return Err(Error::invalid(format!("`{}` cannot have {} operands", op.name(), operands.len())));
        }
        let element = || scope.open(self.element_type.ok_or_else(|| lacks("an element type"))?);
        let row = match op {
            ir::Opcode::Phi | ir::Opcode::Mutable => {
                return Err(Error::invalid("a phi or a variable has its own call to make it"));
            }
            ir::Opcode::ICmp | ir::Opcode::FCmp => {
                let row = self.predicate.map(|predicate| predicate.row(ty, operands[0], operands[1]));
                row.filter(|row| row.op == op).ok_or_else(|| lacks("a predicate of its kind"))?
            }
            ir::Opcode::Gep => Row::gep(ty, element()?, &[]),
            ir::Opcode::Alloca => {
                let element = scope.sized(scope.wrap(element()?))?;
                let align = self.access.align.map_or(Ok(cx.preferred_align(element)), alignment)?;
                Row::alloca(
                    ty,
                    element,
                    operands[0],
                    ir::StackSlot { align, inalloca: self.is_in_alloca, swifterror: self.is_swift_error },
                )
            }
            ir::Opcode::ExtractValue | ir::Opcode::InsertValue if self.indices.is_empty() => {
                return Err(lacks("an index"));
            }
            ir::Opcode::ExtractValue | ir::Opcode::InsertValue => Row::member(cx, op, ty, &[], &self.indices),
            ir::Opcode::LandingPad => Row::landing_pad(ty, self.is_cleanup),
            ir::Opcode::CatchSwitch => Row::catch_switch(operands[0], self.has_unwind_block),
            _ if op.is_call() => {
                let site = self.call.as_ref().ok_or_else(|| lacks("a call site"))?.data(scope)?;
                if site.bundle_operand_count() >= operands.len() {
                    return Err(lacks("the operands of its bundles"));
                }
                call_row(scope, body, op, site, operands[0])
            }
            _ if op.is_access() => {
                let accessed = if op == ir::Opcode::Load {
                    ty
                } else {
                    operands.last().map_or(ir::Type::I8, |&last| body.ty(last))
                };
                Row::memory(op, ty, self.access.packed(scope, op, accessed)?, &[])
            }
            _ => Row::new(op, ty, &[]),
        };
        Ok(row.with_flags(self.flags.for_opcode(op)?))
    }
}

pub(crate) fn call_row(
    scope: Scope<'_>,
    body: &ir::Body,
    op: ir::Opcode,
    site: ir::CallSiteData,
    callee: ir::Value,
) -> Row {
    let function = body[callee].as_global().and_then(|id| scope.module.global(id).as_function());
    let intrinsic = function.map_or(ir::Intrinsic::None, |function| function.intrinsic);
    Row::call(op, scope.cx().signature(site.signature).result, scope.cx().intern_call_site(site), intrinsic)
}

impl Access {
    fn packed(&self, scope: Scope<'_>, op: ir::Opcode, accessed: ir::Type) -> Result<ir::Access> {
        let cx = scope.cx();
        let accessed = scope.sized(scope.wrap(accessed))?;
        // An atomic access must not straddle a multiple of its size.
        let whole = cx.store_size(accessed).and_then(ir::Align::new).filter(|_| self.ordering != Ordering::NotAtomic);
        let align = self.align.map_or(Ok(whole.unwrap_or(cx.abi_align(accessed))), alignment)?;
        let is_exchange = op == ir::Opcode::CmpXchg;
        Ok(ir::Access {
            align: if op == ir::Opcode::Fence { ir::Align::ONE } else { align },
            volatile: self.is_volatile,
            ordering: self.ordering.inner(),
            scope: cx.sync_scope(cx.symbol(&self.scope)).ok_or_else(|| Error::invalid("there are too many scopes"))?,
            failure_ordering: if is_exchange { self.failure_ordering.inner() } else { ir::Ordering::NotAtomic },
            weak: self.is_weak && is_exchange,
            rmw: if op == ir::Opcode::AtomicRmw { self.operation.inner() } else { ir::RmwOp::Xchg },
        })
    }
}

/// The readers see to this, and so the verifier does not.
fn operand_counts(op: ir::Opcode) -> std::ops::RangeInclusive<usize> {
    use ir::Opcode::*;
    match op {
        Fence | Jump | Unreachable => 0..=0,
        Ret => 0..=1,
        LandingPad | Phi => 0..=usize::MAX,
        Gep | Call | Invoke | CallBr | Switch | CatchPad | CleanupPad => 1..=usize::MAX,
        ICmp | FCmp | InsertValue | ExtractElement | Store | AtomicRmw => 2..=2,
        Select | InsertElement | ShuffleVector | CmpXchg => 3..=3,
        _ if op.is_binary() => 2..=2,
        _ => 1..=1,
    }
}
