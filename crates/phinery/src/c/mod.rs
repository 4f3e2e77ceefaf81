//! Functions that pass their values as C does, declared by their C types.

mod lowering;
mod types;

use self::lowering::{Lowered, Passing};
pub use self::types::CType;
use crate::{Builder, Error, Global, Jump, Module, Opcode, Result, Type, Value};

/// What a C function takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CSignature {
    /// Its fixed parameters.
    pub params: Vec<CType>,
    /// Its result, or [`CType::Void`].
    pub result: CType,
    /// It takes more arguments after those.
    pub is_variadic: bool,
}

impl CSignature {
    /// A function with only these parameters.
    pub fn new(params: impl Into<Vec<CType>>, result: CType) -> Self {
        Self { params: params.into(), result, is_variadic: false }
    }

    /// One that takes more, as `printf` does.
    pub fn variadic(params: impl Into<Vec<CType>>, result: CType) -> Self {
        Self { is_variadic: true, ..Self::new(params, result) }
    }
}

/// A function of a module, with its C signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CFunction {
    /// The function, whose own type is what the target's convention makes of the signature.
    pub global: Global,
    /// What it looks like in C.
    pub signature: CSignature,
}

impl Module {
    /// Declares a C function. The module must be for x86-64 with the System V convention, as on Linux and macOS.
    ///
    /// ```
    /// use phinery::{CSignature, CType, Module, Target};
    ///
    /// let mut module = Module::with_target(&Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// let point = CType::structure("point", [("x", CType::F64), ("y", CType::I32)]);
    /// module.declare_c("step", &CSignature::new([point.clone(), CType::I8], point))?;
    /// assert!(module.to_string().contains("declare { double, i64 } @step(double, i64, i8 signext)"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn declare_c(&mut self, name: &str, signature: &CSignature) -> Result<CFunction> {
        let lowered = Lowered::new(self, signature, &[])?;
        let global = self.add_global(name, lowered.site.signature, 0)?;
        self.update(global, |properties| properties.attributes = lowered.site.attributes)?;
        Ok(CFunction { global, signature: signature.clone() })
    }

    /// Defines a function that C can call. `build` gets the arguments, and gives the result, which is returned from wherever
    /// the builder then stands, unless that block has ended.
    pub fn define_c(
        &mut self,
        name: &str,
        signature: &CSignature,
        build: impl FnOnce(&mut Builder, &[Value]) -> Result<Option<Value>>,
    ) -> Result<CFunction> {
        let function = self.declare_c(name, signature)?;
        self.define_declared(function.global, |builder| builder.build_c(&function, build))?;
        Ok(function)
    }

    /// The same for a function that is declared already, so that several can call each other.
    pub fn edit_c(
        &mut self,
        function: &CFunction,
        build: impl FnOnce(&mut Builder, &[Value]) -> Result<Option<Value>>,
    ) -> Result<()> {
        self.edit(function.global, |builder| builder.build_c(function, build))
    }
}

impl Builder<'_> {
    fn lowered(&mut self, function: &CFunction) -> Result<Lowered> {
        let lowered = Lowered::new(self.module(), &function.signature, &[])?;
        if self.module().value_type(function.global)? != lowered.site.signature {
            return Err(Error::invalid(format!(
                "`@{}` does not have this signature",
                self.module().name(function.global)
            )));
        }
        Ok(lowered)
    }

    fn build_c(
        &mut self,
        function: &CFunction,
        build: impl FnOnce(&mut Builder, &[Value]) -> Result<Option<Value>>,
    ) -> Result<()> {
        let lowered = self.lowered(function)?;
        let has_result_address = matches!(lowered.result, Passing::InMemory(_));
        let mut raw = self.function().arguments().skip(has_result_address.into()).collect::<Vec<_>>().into_iter();
        let mut receive = |passing: &Passing| {
            let parts: Vec<Value> = raw.by_ref().take(passing.parts().len()).collect();
            self.join(passing, &parts)
        };
        let arguments: Vec<Value> = lowered.params.iter().map(&mut receive).collect::<Result<_>>()?;
        match build(self, &arguments)? {
            None if self.is_terminated() => Ok(()),
            result => self.ret_c(&function.signature, result),
        }
    }

    /// Returns early from a function that C can call, which has this signature.
    pub fn ret_c(&mut self, signature: &CSignature, result: Option<Value>) -> Result<()> {
        let passing = Lowered::new(self.module(), signature, &[])?.result;
        let address = matches!(passing, Passing::InMemory(_)).then(|| self.argument(0));
        self.return_to_c(&passing, result, address)
    }

    /// A [`call_c`](Self::call_c) that goes to the landing pad `unwind` if it throws, and else on in a new block.
    pub fn invoke_c(&mut self, function: &CFunction, arguments: &[Value], unwind: Jump<'_>) -> Result<Option<Value>> {
        self.lowered(function)?;
        let callee = self.try_address_of(function.global)?;
        self.any_c_call(&function.signature, callee, arguments, &[], Some(unwind))
    }

    /// Calls a C function. Each argument, and the result, has the [type](Module::type_of_c) of its C type, so a struct is one
    /// value. There is no result for `void`.
    pub fn call_c(&mut self, function: &CFunction, arguments: &[Value]) -> Result<Option<Value>> {
        self.call_c_variadic(function, arguments, &[])
    }

    /// The same with further arguments, which are promoted as in C.
    pub fn call_c_variadic(
        &mut self,
        function: &CFunction,
        arguments: &[Value],
        more: &[(CType, Value)],
    ) -> Result<Option<Value>> {
        self.lowered(function)?;
        let callee = self.try_address_of(function.global)?;
        self.call_c_indirect(&function.signature, callee, arguments, more)
    }

    /// The same for the function at an address.
    pub fn call_c_indirect(
        &mut self,
        signature: &CSignature,
        callee: Value,
        arguments: &[Value],
        more: &[(CType, Value)],
    ) -> Result<Option<Value>> {
        self.any_c_call(signature, callee, arguments, more, None)
    }

    fn any_c_call(
        &mut self,
        signature: &CSignature,
        callee: Value,
        arguments: &[Value],
        more: &[(CType, Value)],
        unwind: Option<Jump<'_>>,
    ) -> Result<Option<Value>> {
        if arguments.len() != signature.params.len() || !signature.is_variadic && !more.is_empty() {
            let [wanted, given] = [signature.params.len(), arguments.len() + more.len()];
            return Err(Error::invalid(format!("the function takes {wanted} arguments, but gets {given}")));
        }
        let promoted: Vec<(CType, Value)> =
            more.iter().map(|(ty, value)| self.promote(ty, *value)).collect::<Result<_>>()?;
        let (more_types, more_values): (Vec<CType>, Vec<Value>) = promoted.into_iter().unzip();
        let Lowered { site, params, result } = Lowered::new(self.module(), signature, &more_types)?;

        let result_slot = if let Passing::InMemory(ty) = result { Some(self.stack_slot(ty)?) } else { None };
        let mut operands = Vec::from_iter(result_slot);
        for (passing, &argument) in params.iter().zip(arguments.iter().chain(&more_values)) {
            operands.extend(self.split(passing, argument)?);
        }
        let raw = match unwind {
            None => self.call_with(&site, callee, &operands)?,
            Some(unwind) => {
                let next = self.block("");
                let raw = self.invoke_with(&site, callee, &operands, (next, &[]), unwind)?;
                self.switch_to(next);
                raw
            }
        };
        self.result_of_call(raw, &result, result_slot)
    }

    fn result_of_call(&mut self, raw: Value, result: &Passing, slot: Option<Value>) -> Result<Option<Value>> {
        let parts = match (result, result.parts().len()) {
            (Passing::Direct(Type::VOID), _) => return Ok(None),
            (Passing::InMemory(_), _) => Vec::from_iter(slot),
            (_, 2) => vec![self.extract(raw, 0)?, self.extract(raw, 1)?],
            (_, count) => vec![raw; count],
        };
        self.join(result, &parts).map(Some)
    }

    fn return_to_c(&mut self, passing: &Passing, result: Option<Value>, address: Option<Value>) -> Result<()> {
        let Some(result) = result else {
            let is_void = matches!(passing, Passing::Direct(Type::VOID));
            return if is_void { self.ret(None) } else { Err(Error::invalid("the function must give a result")) };
        };
        self.expect_c(passing.ty(), result)?;
        if let Some(address) = address {
            self.store(address, result)?;
            return self.ret(None);
        }
        let raw = match self.split(passing, result)?[..] {
            [] => None,
            [only] => Some(only),
            ref both => Some(self.aggregate(self.function().result_type(), both)?),
        };
        self.ret(raw)
    }

    fn promote(&mut self, ty: &CType, value: Value) -> Result<(CType, Value)> {
        let own = self.module().type_of_c(ty)?;
        self.expect_c(own, value)?;
        Ok(match ty {
            CType::Char | CType::I8 | CType::I16 => (CType::I32, self.cast(Opcode::SExt, value, Type::I32)?),
            CType::Bool | CType::U8 | CType::U16 => (CType::I32, self.cast(Opcode::ZExt, value, Type::I32)?),
            CType::F32 => (CType::F64, self.cast(Opcode::FpExt, value, Type::DOUBLE)?),
            _ => (ty.clone(), value),
        })
    }

    fn expect_c(&self, ty: Type, value: Value) -> Result<()> {
        self.expect_type(value, self.scope().open(ty)?, "a value for C").map(drop)
    }

    /// What stands for a value among the operands of a call.
    fn split(&mut self, passing: &Passing, value: Value) -> Result<Vec<Value>> {
        self.expect_c(passing.ty(), value)?;
        match passing {
            Passing::Direct(_) => Ok(vec![value]),
            Passing::InMemory(ty) => {
                // The callee's copy is aligned to eight, and the call says the same of the original.
                let holder = self.module().struct_type(&[*ty, Type::I64])?;
                let slot = self.stack_slot(holder)?;
                self.store(slot, value).map(|()| vec![slot])
            }
            Passing::InRegisters(_, parts) => {
                let places = self.register_images()?;
                // One field that is poison must not spoil the others in its word.
                let value = self.freeze(value)?;
                self.store(places[0], value)?;
                parts.iter().zip(places).map(|(&part, place)| self.load(part, place)).collect()
            }
        }
    }

    /// The value that these operands stand for.
    fn join(&mut self, passing: &Passing, parts: &[Value]) -> Result<Value> {
        match passing {
            Passing::Direct(_) => Ok(parts[0]),
            Passing::InMemory(ty) => self.load(*ty, parts[0]),
            Passing::InRegisters(ty, _) => {
                let places = self.register_images()?;
                parts.iter().zip(places).try_for_each(|(&part, place)| self.store(place, part))?;
                self.load(*ty, places[0])
            }
        }
    }

    /// The addresses of two words in a row on the stack.
    fn register_images(&mut self) -> Result<[Value; 2]> {
        let pair = self.module().struct_type(&[Type::I64; 2])?;
        let slot = self.stack_slot(pair)?;
        Ok([slot, self.field_address(pair, slot, 1)?])
    }
}
