//! What an instruction does besides giving a value: to memory, and to the flow of control.

use phinery_ir::{
    Attr, AttrList, Attrs, Body, CallSiteData, Captures, Constrained, Context, GlobalId, Inst, Intrinsic,
    MemoryEffects, MemoryKind, ModRef, Module, Opcode, Ordering, Row, Value,
};

/// No object is this large. Below it, a size can be added to an offset without overflow.
const MAX_TRANSFER_SIZE: u64 = 1 << 62;

/// Attributes that were inferred for functions and are not in the module yet.
pub trait Inferred {
    fn attrs(&self, function: GlobalId) -> Option<AttrList>;
}

/// A module, as a pass over one of its functions sees it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub module: &'a Module,
    pub inferred: Option<&'a dyn Inferred>,
}

/// A call, with what its site and its callee say about it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    cx: &'a Context,
    pub site: &'a CallSiteData,
    pub intrinsic: Intrinsic,
    /// The function that is called, if it is known and has the call's type.
    pub callee: Option<GlobalId>,
    /// It is a `memcpy`, a `memmove` or a `memset` that counts as a volatile access.
    pub is_volatile: bool,
    callee_attrs: AttrList,
    /// Those of the site, and those of the callee. What either says holds.
    function_attrs: [&'a Attrs; 2],
}

impl<'a> Call<'a> {
    #[inline]
    pub fn function_attrs(&self) -> [&'a Attrs; 2] {
        self.function_attrs
    }

    #[inline]
    pub fn return_attrs(&self) -> [&'a Attrs; 2] {
        [self.cx.attributes.ret(self.site.attrs), self.cx.attributes.ret(self.callee_attrs)]
    }

    #[inline]
    pub fn param_attrs(&self, index: usize) -> [&'a Attrs; 2] {
        [self.cx.attributes.param(self.site.attrs, index), self.cx.attributes.param(self.callee_attrs, index)]
    }

    #[inline]
    pub fn has(&self, attr: Attr) -> bool {
        self.function_attrs[0].has(attr) | self.function_attrs[1].has(attr)
    }

    #[inline]
    pub fn returns(&self, attr: Attr) -> bool {
        self.return_attrs().iter().any(|attrs| attrs.has(attr))
    }

    #[inline]
    pub fn param_has(&self, index: usize, attr: Attr) -> bool {
        self.param_attrs(index).iter().any(|attrs| attrs.has(attr))
    }

    /// Is it an intrinsic that can neither unwind nor fail to return, whatever its declaration says?
    #[inline]
    fn is_well_behaved(&self) -> bool {
        use Intrinsic::*;
        self.intrinsic.is_pure()
            || matches!(self.intrinsic, LifetimeStart | LifetimeEnd | Assume | NoAliasScopeDecl | Expect | DoNothing)
    }

    #[inline]
    pub fn may_unwind(&self) -> bool {
        !self.is_well_behaved() && !self.has(Attr::NoUnwind)
    }

    /// May it read the rounding mode or raise an exception that somebody looks at, whatever it says of memory?
    #[inline]
    pub fn may_use_float_environment(&self) -> bool {
        use Intrinsic::*;
        (matches!(self.intrinsic, None | Unknown | GetRounding | SetRounding) || self.intrinsic.is_float_arithmetic())
            && self.has(Attr::StrictFp)
    }

    /// Does it return or unwind, sooner or later? A volatile access need not, whatever its declaration says.
    #[inline]
    pub fn will_return(&self) -> bool {
        self.is_well_behaved() || self.has(Attr::WillReturn) && !self.is_volatile
    }

    #[inline]
    pub fn memory(&self) -> MemoryEffects {
        match self.intrinsic {
            Intrinsic::Assume | Intrinsic::NoAliasScopeDecl | Intrinsic::Expect => MemoryEffects::NONE,
            // The attributes speak of the callee, and a bundle may do more.
            _ if !self.site.bundles.is_empty() || self.is_volatile => MemoryEffects::ANY,
            intrinsic if intrinsic.is_pure() => MemoryEffects::NONE,
            _ => {
                let [site, callee] = self.function_attrs();
                site.memory() & callee.memory()
            }
        }
    }

    /// What the call may do through one argument.
    pub fn param_access(&self, index: usize, memory: MemoryEffects) -> ModRef {
        let mut access = memory.get(MemoryKind::Argument);
        for attrs in self.param_attrs(index) {
            // The call itself reads the original, and the callee sees only the copy.
            if attrs.has(Attr::ByVal) {
                return ModRef::READ;
            }
            if attrs.has(Attr::ReadOnly) || attrs.has(Attr::ReadNone) {
                access -= ModRef::WRITE;
            }
            if attrs.has(Attr::WriteOnly) || attrs.has(Attr::ReadNone) {
                access -= ModRef::READ;
            }
        }
        access
    }

    pub fn captures(&self, index: usize) -> Captures {
        use Intrinsic::*;
        // The address of a volatile access can be seen from outside the program.
        if self.is_volatile {
            return Captures::ALL;
        }
        let [site, callee] = self.param_attrs(index);
        let is_copied = site.has(Attr::ByVal) || callee.has(Attr::ByVal);
        if is_copied || matches!(self.intrinsic, Memcpy | Memmove | Memset | LifetimeStart | LifetimeEnd) {
            return Captures::NONE;
        }
        let site = site.captures();
        let callee = callee.captures();
        Captures { ret: site.ret & callee.ret, other: site.other & callee.other }
    }
}

/// A `memcpy`, a `memmove` or a `memset` that is not volatile.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub intrinsic: Intrinsic,
    pub dest: Value,
    /// The address to copy from, or the byte to fill with.
    pub source: Value,
    pub len: Value,
}

impl Transfer {
    #[inline(always)]
    pub fn of(body: &Body, inst: Inst) -> Option<Self> {
        let intrinsic = body[inst].intrinsic();
        let is_transfer = matches!(intrinsic, Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset);
        if is_transfer && body.op(inst) == Opcode::Call { Self::of_call(body, inst, intrinsic) } else { None }
    }

    fn of_call(body: &Body, inst: Inst, intrinsic: Intrinsic) -> Option<Self> {
        let &[_, dest, source, len, volatile] = body.operands(inst) else { return None };
        let dest = body.resolve(dest);
        let source = body.resolve(source);
        let len = body.resolve(len);
        (body.as_int(volatile) == Some(0)).then_some(Self { intrinsic, dest, source, len })
    }

    pub fn is_fill(&self) -> bool {
        self.intrinsic == Intrinsic::Memset
    }

    /// The number of bytes, if it is constant and no object is too small for it.
    pub fn size(&self, body: &Body) -> Option<u64> {
        body.as_int(self.len).and_then(|len| u64::try_from(len).ok()).filter(|&len| len < MAX_TRANSFER_SIZE)
    }
}

#[inline]
fn is_volatile_transfer(body: &Body, call: Inst) -> bool {
    use Intrinsic::*;
    matches!(body[call].intrinsic(), Memcpy | MemcpyInline | Memmove | Memset | MemsetInline)
        && !matches!(*body.operands(call), [_, _, _, _, is_volatile, ..] if body.as_int(is_volatile) == Some(0))
}

/// Does this access order others, or is it ordered among them?
#[inline]
pub fn is_ordered(row: &Row) -> bool {
    !row.is_plain_access() && !matches!(row.access().ordering, Ordering::NotAtomic | Ordering::Unordered)
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, inferred: None }
    }

    #[inline]
    pub fn cx(&self) -> &'a Context {
        &self.module.cx
    }

    #[inline]
    pub fn function_attrs(&self, function: GlobalId) -> AttrList {
        let declared = || self.module.global(function).as_function().map_or(AttrList::EMPTY, |function| function.attrs);
        self.inferred.and_then(|inferred| inferred.attrs(function)).unwrap_or_else(declared)
    }

    #[inline]
    pub fn call(&self, body: &Body, inst: Inst) -> Call<'a> {
        let cx = self.cx();
        let row = &body[inst];
        let site = cx.call_site(row.call_site());
        let callee = body.direct_callee(inst).filter(|&callee| {
            let global = self.module.global(callee);
            global.value_type == site.signature && global.as_function().is_some()
        });
        let callee_attrs = callee.map_or(AttrList::EMPTY, |callee| self.function_attrs(callee));
        let function_attrs = [cx.attributes.function(site.attrs), cx.attributes.function(callee_attrs)];
        let is_volatile = is_volatile_transfer(body, inst);
        Call { cx, site, intrinsic: row.intrinsic(), callee, is_volatile, callee_attrs, function_attrs }
    }

    /// May it read memory, or write it? Whatever must stay in order counts as writing.
    #[inline(always)]
    pub fn mod_ref(&self, body: &Body, inst: Inst) -> ModRef {
        let row = &body[inst];
        match row.op {
            Opcode::Load if row.is_plain_access() => ModRef::READ,
            Opcode::Store if row.is_plain_access() => ModRef::WRITE,
            Opcode::Call if row.intrinsic().is_lifetime() => ModRef::all(),
            op if op.is_call() => self.call_mod_ref(body, inst),
            Opcode::VaArg | Opcode::CatchPad | Opcode::CatchRet | Opcode::CleanupPad | Opcode::CleanupRet => {
                ModRef::all()
            }
            op if op.is_access() => ModRef::all(),
            _ => ModRef::empty(),
        }
    }

    fn call_mod_ref(&self, body: &Body, inst: Inst) -> ModRef {
        let call = self.call(body, inst);
        let memory = call.memory();
        // Passing an argument `byval` reads it, whatever the callee does.
        let copies = || (0..body.operands(inst).len() - 1).any(|index| call.param_has(index, Attr::ByVal));
        if memory.may_read() || call.intrinsic != Intrinsic::None || !copies() {
            memory.access()
        } else {
            memory.access() | ModRef::READ
        }
    }

    /// May it go if nothing uses its result?
    #[inline(always)]
    pub fn is_removable(&self, body: &Body, inst: Inst) -> bool {
        let row = &body[inst];
        match row.op {
            Opcode::Phi | Opcode::Alloca => true,
            Opcode::Load => row.is_plain_access() || !is_ordered(row) && !row.access().volatile,
            Opcode::Call => self.is_removable_call(body, inst),
            op => op.is_pure(),
        }
    }

    fn is_removable_call(&self, body: &Body, inst: Inst) -> bool {
        match body[inst].intrinsic() {
            Intrinsic::Assume | Intrinsic::NoAliasScopeDecl => false,
            Intrinsic::StackSave => true,
            Intrinsic::Unknown if let Some(operation) = Constrained::of(self.module, body, inst) => {
                !operation.constraint.is_strict()
            }
            _ => {
                let call = self.call(body, inst);
                call.will_return()
                    && !call.memory().may_write()
                    && !call.may_unwind()
                    && !call.may_use_float_environment()
            }
        }
    }

    /// May it run where the program would not have run it, whatever is in memory? A call first loses the
    /// attributes that make poison undefined behaviour.
    #[inline]
    pub fn is_speculatable(&self, body: &Body, inst: Inst) -> bool {
        let row = &body[inst];
        match row.op {
            Opcode::UDiv | Opcode::URem => body.as_int(body.resolve(row.second())).is_some_and(|divisor| divisor != 0),
            // Dividing the least number by -1 overflows, which is undefined behaviour too.
            Opcode::SDiv | Opcode::SRem => {
                body.as_signed(body.resolve(row.second())).is_some_and(|divisor| divisor != 0 && divisor != -1)
            }
            Opcode::Call => {
                row.intrinsic().is_pure() && {
                    let site = self.cx().call_site(row.call_site());
                    let is_strict = || self.cx().attributes.function(site.attrs).has(Attr::StrictFp);
                    site.bundles.is_empty() && !(row.intrinsic().is_float_arithmetic() && is_strict())
                }
            }
            op => op.is_pure(),
        }
    }
}
