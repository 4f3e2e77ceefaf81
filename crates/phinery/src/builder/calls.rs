//! Calls: of functions, of intrinsics, of assembly, and those that may unwind to a landing pad.

use phinery_ir::{self as ir, Attr, AttrMask, AttrPlace, AttrSet};

use super::Jump;
use crate::{
    Builder, CallSite, Constant, ConstantKind, Error, Exceptions, Global, InlineAsm, MetadataKind, Opcode, Operation,
    Result, Rounding, Type, Value,
};

const PASSING: AttrMask = AttrMask::PASSING.union(AttrMask::of(&[Attr::Align, Attr::AlignStack]));

fn only_passing(cx: &ir::Context, attrs: ir::AttrList) -> ir::AttrList {
    let store = &cx.attributes;
    let passing = |set| {
        let mut kept = ir::Attrs::default();
        for attr in store.get(set).known().intersection(PASSING).iter() {
            match store.get(set).payload(attr) {
                Some(payload) => kept.set(attr, payload.clone()),
                None => kept.add(attr),
            }
        }
        // Only the alignment of a copy is part of the convention.
        if !kept.has(Attr::ByVal) && !kept.has(Attr::ByRef) {
            kept.remove(Attr::Align);
        }
        store.intern(kept)
    };
    let params: Vec<AttrSet> = store.param_sets(attrs).iter().copied().map(passing).collect();
    store.list(AttrSet::EMPTY, passing(store.set_at(attrs, AttrPlace::Return)), &params)
}

/// What a call must say to pass a function its values. An alias is called as what it names.
pub(crate) fn passing_of<'m>(
    module: &'m ir::Module,
    mut global: &'m ir::Global,
) -> (ir::CallingConvention, ir::AttrList) {
    // A circle of aliases is refused only after this has been asked.
    for _ in module.globals() {
        let ir::GlobalKind::Alias(aliasee) = global.kind else { break };
        let Some(next) = module.cx.constant(aliasee).kind.global() else { break };
        global = module.global(next);
    }
    global
        .as_function()
        .map_or_else(Default::default, |function| (function.convention, only_passing(&module.cx, function.attrs)))
}

impl Builder<'_> {
    /// Calls a function of the module, with its own signature, its calling convention, and the attributes that say how
    /// values are passed.
    pub fn call(&mut self, function: Global, arguments: &[Value]) -> Result<Value> {
        self.call_directly(ir::Opcode::Call, function, arguments, &[])
    }

    /// Calls the C function at `address`, whose parameters have the types of `arguments`. For small integers and structs
    /// there is [`call_c`](Self::call_c).
    pub fn call_indirect(&mut self, address: Value, arguments: &[Value], result: Type) -> Result<Value> {
        let site = CallSite::new(self.signature_for(arguments, result)?);
        self.call_with(&site, address, arguments)
    }

    /// Any call.
    pub fn call_with(&mut self, site: &CallSite, callee: Value, arguments: &[Value]) -> Result<Value> {
        let operation = Operation { call: Some(site.clone()), ..Operation::new(Opcode::Call, Type::VOID) };
        self.add(operation, &[&[callee], arguments].concat())
    }

    /// The call site that [`call`](Self::call) would use, to change for [`call_with`](Self::call_with).
    pub fn call_site_of(&self, function: Global) -> Result<CallSite> {
        Ok(CallSite::of(self.scope(), &self.site_of(function)?))
    }

    /// Ends the block with a call that goes on at `normal`, or at the landing pad `unwind` if it throws. The function needs
    /// a [personality](Self::set_personality).
    pub fn invoke(
        &mut self,
        function: Global,
        arguments: &[Value],
        normal: Jump<'_>,
        unwind: Jump<'_>,
    ) -> Result<Value> {
        self.call_directly(ir::Opcode::Invoke, function, arguments, &[normal, unwind])
    }

    /// The same for any callee.
    pub fn invoke_with(
        &mut self,
        site: &CallSite,
        callee: Value,
        arguments: &[Value],
        normal: Jump<'_>,
        unwind: Jump<'_>,
    ) -> Result<Value> {
        let operation = Operation { call: Some(site.clone()), ..Operation::new(Opcode::Invoke, Type::VOID) };
        self.instruction(&operation, &[&[callee], arguments].concat(), &[normal, unwind]).map(crate::Inst::value)
    }

    /// Names the routine that finds the function's landing pads, such as C++'s `__gxx_personality_v0`.
    pub fn set_personality(&mut self, routine: Global) -> Result<()> {
        let address = self.module.const_address(routine)?;
        self.update(|properties| properties.personality = Some(address))
    }

    /// Starts a block that invokes unwind to. It is entered for the types of exception in `clauses`, where `null` stands for
    /// all, and if it `is_cleanup` for any other too. It gives `{ ptr, i32 }`: the exception, and which clause has caught it.
    pub fn landing_pad(&mut self, clauses: &[Constant], is_cleanup: bool) -> Result<Value> {
        let ty = self.module.struct_type(&[Type::PTR, Type::I32])?;
        let clauses: Vec<Value> = clauses.iter().map(|&clause| self.constant(clause)).collect::<Result<_>>()?;
        self.add(Operation { is_cleanup, ..Operation::new(Opcode::LandingPad, ty) }, &clauses)
    }

    /// Calls an intrinsic, which it declares if need be. `name` is without `llvm.` and without the suffixes for types.
    ///
    /// ```
    /// use phinery::{Module, Type};
    ///
    /// let mut module = Module::new();
    /// module.define("root", &[Type::DOUBLE], Type::DOUBLE, |builder| {
    ///     let root = builder.intrinsic("sqrt", &[builder.argument(0)], Type::DOUBLE)?;
    ///     builder.ret(Some(root))
    /// })?;
    /// assert!(module.find("llvm.sqrt.f64").is_some());
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn intrinsic(&mut self, name: &str, arguments: &[Value], result: Type) -> Result<Value> {
        let function = self.declare_intrinsic(name, arguments, result)?;
        self.call(function, arguments)
    }

    fn declare_intrinsic(&mut self, name: &str, arguments: &[Value], result: Type) -> Result<Global> {
        let signature = self.scope().open(self.signature_for(arguments, result)?)?;
        let name = format!("llvm.{}", name.strip_prefix("llvm.").unwrap_or(name));
        let id = phinery_reader::upgrade::declare_intrinsic(&self.module.inner, name.as_bytes(), signature);
        self.module.inner.settle();
        Ok(self.scope().wrap(id.map_err(|cause| Error::invalid(format!("`{name}`: {cause}")))?))
    }

    /// A floating-point operation that heeds the rounding mode and raises its exceptions, such as `fadd`, `fptosi` or `sqrt`.
    /// `rounding` promises which mode is in force, if that is known. It makes the function and its calls `strictfp`,
    /// and all of its arithmetic should then be constrained.
    pub fn constrained(
        &mut self,
        name: &str,
        arguments: &[Value],
        result: Type,
        rounding: Option<Rounding>,
        exceptions: Exceptions,
    ) -> Result<Value> {
        let mode = format!("round.{}", rounding.map_or("dynamic", |mode| mode.inner().name()));
        // Those that cannot round, or have a mode of their own, have no parameter for it.
        let known = ir::IntrinsicSignature::of_name(format!("{}{name}", ir::Constrained::PREFIX).as_bytes());
        let names_mode = known.is_some_and(|known| known.params.len() > arguments.len() + 1);
        self.call_constrained(name, arguments, names_mode.then_some(&mode), result, exceptions)
    }

    /// A constrained comparison of floats. One that `signals` raises *invalid* for a quiet NaN too, as C's `<` does.
    pub fn constrained_compare(
        &mut self,
        predicate: crate::Predicate,
        [left, right]: [Value; 2],
        signals: bool,
        exceptions: Exceptions,
    ) -> Result<Value> {
        let operand = self.open_value(left)?;
        let ty = self.scope().cx().with_lane_type(self.body().ty(operand), ir::Type::I1);
        let row = predicate.row(ty, operand, operand);
        if row.op != ir::Opcode::FCmp {
            return Err(Error::invalid("a constrained comparison is one of floats"));
        }
        let name = if signals { "fcmps" } else { "fcmp" };
        self.call_constrained(
            name,
            &[left, right],
            Some(row.float_predicate().name()),
            self.scope().wrap(ty),
            exceptions,
        )
    }

    fn call_constrained(
        &mut self,
        name: &str,
        operands: &[Value],
        word: Option<&str>,
        result: Type,
        exceptions: Exceptions,
    ) -> Result<Value> {
        let mut arguments = operands.to_vec();
        for word in word.into_iter().chain([&*format!("fpexcept.{}", exceptions.inner().name())]) {
            arguments.push(self.metadata(self.module.metadata(MetadataKind::String(word.into()))?)?);
        }
        let function = self.declare_intrinsic(&format!("{}{name}", ir::Constrained::PREFIX), &arguments, result)?;
        let strict: crate::Attribute = "strictfp".parse()?;
        self.update(|properties| {
            if !properties.attributes.function.contains(&strict) {
                properties.attributes.function.push(strict);
            }
        })?;
        self.is_strict = true;
        self.call(function, &arguments)
    }

    /// Runs assembly in AT&T's syntax, which may have side effects. `constraints` are LLVM's, such as `=r,r,~{memory}`.
    pub fn assembly(&mut self, template: &str, constraints: &str, arguments: &[Value], result: Type) -> Result<Value> {
        let signature = self.signature_for(arguments, result)?;
        let assembly = InlineAsm {
            signature,
            template: template.into(),
            constraints: constraints.into(),
            has_side_effects: true,
            aligns_stack: false,
            is_intel: false,
            unwinds: false,
        };
        let callee = self.constant(self.module.constant(Type::PTR, ConstantKind::InlineAsm(assembly))?)?;
        self.call_with(&CallSite::new(signature), callee, arguments)
    }

    fn signature_for(&self, arguments: &[Value], result: Type) -> Result<Type> {
        let params: Vec<Type> = arguments.iter().map(|&argument| self.type_of(argument)).collect::<Result<_>>()?;
        self.module.function_type(&params, result)
    }

    fn site_of(&self, function: Global) -> Result<ir::CallSiteData> {
        self.require_own_module()?;
        let module = &self.module.inner;
        let id = self.scope().global(function)?;
        let global = module.global(id);
        if !global.value_type.is_function() {
            return Err(Error::invalid(format!("`@{}` is not a function", module.name(id).escape_ascii())));
        }
        // The function that is being built may have properties that the module has yet to hear of.
        let (convention, attrs) = match self.properties.as_ref().filter(|_| id == self.id) {
            Some(own) => (own.convention.inner()?, only_passing(&module.cx, own.attributes.intern(self.scope())?)),
            None => passing_of(module, global),
        };
        Ok(ir::CallSiteData { attrs, convention, ..ir::CallSiteData::plain(global.value_type) })
    }

    /// In a function that has constrained operations, no call may be taken to leave the environment alone.
    pub(super) fn mark_calls_as_strict(&mut self) {
        let (module, body) = self.parts();
        let cx = &module.cx;
        for call in body.all_insts().filter(|&inst| body.op(inst).is_call()).collect::<Vec<_>>() {
            let old = body[call];
            let site = cx.call_site(old.call_site());
            let attrs = cx.attributes.edit(site.attrs, AttrPlace::Function, |attrs| attrs.add(Attr::StrictFp));
            let site = cx.intern_call_site(ir::CallSiteData { attrs, ..site.clone() });
            let operands = body.operands(call).to_vec();
            let row = ir::Row::call(old.op, old.ty, site, old.intrinsic()).with_flags(old.flags);
            body[call] = body.with_operands(row, &operands);
        }
    }

    fn call_directly(
        &mut self,
        op: ir::Opcode,
        function: Global,
        arguments: &[Value],
        successors: &[Jump<'_>],
    ) -> Result<Value> {
        let site = self.site_of(function)?;
        let callee = self.try_address_of(function)?;
        let id = self.scope().global(function)?;
        self.module.called_as.entry(id).or_insert((site.convention, site.attrs));
        let operands = self.open_values(&[&[callee], arguments].concat())?;
        let row = crate::operation::call_row(self.scope(), self.body(), op, site, operands[0]);
        self.place(row, &operands, successors).map(|call| self.locals.wrap(call.value()))
    }
}
