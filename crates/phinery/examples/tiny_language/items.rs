//! Structs, functions and closures. The compiler makes one pass, and builds as it reads.

use std::collections::HashMap;
use std::path::Path;

use phinery::{Block, Builder, Global, Linkage, Module, Result, SourceFile, Target, Type, Value, Variable};

use crate::runtime::Runtime;
use crate::tokens::Tokens;
use crate::types::{Members, Ty, types_of};

/// What is known of the whole program so far.
pub struct Unit<'s> {
    pub tokens: Tokens<'s>,
    pub structs: HashMap<&'s str, Ty>,
    /// Each with its parameters and its result.
    pub functions: HashMap<&'s str, (Global, Vec<Ty>, Ty)>,
    pub runtime: Runtime,
    source: SourceFile,
}

/// The function that is being compiled.
pub struct Body<'a, 's, 'm> {
    pub unit: &'a mut Unit<'s>,
    pub builder: &'a mut Builder<'m>,
    /// Those in scope, the innermost last.
    pub variables: Vec<(String, Ty, Variable)>,
    pub result: Ty,
    /// Where an error goes from here.
    pub handler: Block,
}

struct Head<'a> {
    name: &'a str,
    line: u32,
    params: &'a Members,
    result: &'a Ty,
    /// A closure gets the address of a struct with these as its last argument.
    captured: Option<&'a Members>,
}

pub fn compile(path: &Path, text: &str) -> Result<Module> {
    let mut module = Module::with_target(&Target::host()?);
    let mut unit = Unit {
        tokens: Tokens::new(text),
        structs: HashMap::new(),
        functions: HashMap::new(),
        runtime: Runtime::declare(&mut module)?,
        source: module.add_source_file(path)?,
    };
    while !unit.tokens.peek().is_empty() {
        unit.item(&mut module)?;
    }
    match unit.functions.get("main") {
        Some((main, params, Ty::Int)) if params.is_empty() => unit.runtime.define_entry(&mut module, *main)?,
        _ => return Err(unit.tokens.error("there is no `fn main() -> int`")),
    };
    Ok(module)
}

pub fn type_of(module: &Module, ty: &Ty) -> Result<Type> {
    module.type_of_c(&ty.in_c())
}

impl Unit<'_> {
    fn item(&mut self, module: &mut Module) -> Result<()> {
        if self.tokens.eat("struct") {
            let name = self.tokens.name()?;
            let fields = self.members("{", "}")?;
            self.structs.insert(name, Ty::Struct(name.into(), fields));
            return Ok(());
        }
        let (line, _) = self.tokens.place();
        self.tokens.expect("fn")?;
        let name = self.tokens.name()?;
        let (params, result) = self.signature()?;
        let head = Head { name, line, params: &params, result: &result, captured: None };
        // It is known before its body, so that it can call itself.
        let function = head.declare(module)?;
        self.functions.insert(name, (function, types_of(&params), result.clone()));
        module.edit(function, |builder| self.define(builder, &head))
    }

    fn define(&mut self, builder: &mut Builder, head: &Head) -> Result<()> {
        builder.update(|properties| properties.linkage = Linkage::Internal)?;
        builder.describe(self.source, head.name, head.line)?;
        let failed = builder.block("failed");
        let mut body =
            Body { unit: self, builder, variables: Vec::new(), result: head.result.clone(), handler: failed };
        if let Some(captured) = head.captured {
            // A debugger stops at the first code that has a line, and by then the variables must be in place.
            body.builder.set_position(0, 0)?;
            body.unpack(captured, body.builder.argument(head.params.len()))?;
            body.builder.set_position(head.line, 0)?;
        }
        for ((name, ty), index) in head.params.iter().zip(0..) {
            let argument = body.builder.argument(index.into());
            let variable = body.builder.source_parameter(index, name, &ty.in_c(), argument)?;
            body.variables.push((name.clone(), ty.clone(), variable));
        }
        body.block()?;
        let message = body.builder.string(format!("`{}` has returned nothing", head.name))?;
        body.fail(message)?;

        // The caller looks at the error first, and never at this result.
        builder.switch_to(failed);
        let nothing = builder.zero(builder.function().result_type())?;
        builder.ret(Some(nothing))
    }
}

impl Head<'_> {
    fn declare(&self, module: &mut Module) -> Result<Global> {
        let mut params: Vec<Type> = self.params.iter().map(|(_, ty)| type_of(module, ty)).collect::<Result<_>>()?;
        params.extend(self.captured.map(|_| Type::PTR));
        let symbol = module.unique_name(&format!("tiny.{}", self.name));
        module.declare(&symbol, &params, type_of(module, self.result)?)
    }
}

impl Body<'_, '_, '_> {
    pub fn declare(&mut self, name: &str, ty: Ty, value: Value) -> Result<()> {
        let variable = self.builder.source_variable(name, &ty.in_c())?;
        self.variables.push((name.into(), ty, variable));
        self.builder.assign(variable, value)
    }

    /// A closure takes a copy of every variable in scope. Its function is built while this one waits.
    pub fn closure(&mut self) -> Result<(Ty, Value)> {
        let (line, _) = self.unit.tokens.place();
        let (params, result) = self.unit.signature()?;
        let captured: Members = self.variables.iter().map(|(name, ty, _)| (name.clone(), ty.clone())).collect();
        let head = Head { name: "closure", line, params: &params, result: &result, captured: Some(&captured) };
        let function = head.declare(self.builder.module())?;
        self.builder.module().edit(function, |inner| self.unit.define(inner, &head))?;

        let values: Vec<Value> =
            self.variables.iter().map(|&(_, _, each)| self.builder.read(each)).collect::<Result<_>>()?;
        let copies = self.aggregate(&Ty::Struct(String::new(), captured), &values)?;
        let parts = [self.builder.address_of(function), self.unit.runtime.boxed(self.builder, copies)?];
        let ty = Ty::Closure(types_of(&params), result.into());
        self.aggregate(&ty, &parts).map(|value| (ty, value))
    }

    fn unpack(&mut self, captured: &Members, address: Value) -> Result<()> {
        let ty = type_of(self.builder.module(), &Ty::Struct(String::new(), captured.clone()))?;
        let copies = self.builder.load(ty, address)?;
        for ((name, ty), index) in captured.iter().zip(0..) {
            let value = self.builder.extract(copies, index)?;
            self.declare(name, ty.clone(), value)?;
        }
        Ok(())
    }

    pub fn aggregate(&mut self, ty: &Ty, members: &[Value]) -> Result<Value> {
        let ty = type_of(self.builder.module(), ty)?;
        self.builder.aggregate(ty, members)
    }
}
