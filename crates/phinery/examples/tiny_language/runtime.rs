//! What compiled programs need around them. All of it comes from the C library, and nothing is ever freed.

use phinery::{
    Builder, CFunction, CSignature, CType, Global, Module, Opcode, Predicate, Result, ThreadLocal, Type, Value,
};

pub struct Runtime {
    printf: CFunction,
    asprintf: CFunction,
    malloc: CFunction,
    /// The message of the error that is on its way to a handler, or null.
    pub error: Global,
}

fn text() -> CType {
    CType::pointer(CType::Char)
}

impl Runtime {
    pub fn declare(module: &mut Module) -> Result<Self> {
        let error = module.add_variable("tiny.error", Type::PTR)?;
        module.update(error, |properties| properties.thread_local = ThreadLocal::GeneralDynamic)?;
        module.make_internal(error)?;
        Ok(Self {
            printf: module.declare_c("printf", &CSignature::variadic([text()], CType::I32))?,
            asprintf: module
                .declare_c("asprintf", &CSignature::variadic([CType::pointer(text()), text()], CType::I32))?,
            malloc: module.declare_c("malloc", &CSignature::new([CType::U64], CType::pointer(CType::Void)))?,
            error,
        })
    }

    pub fn print(&self, builder: &mut Builder, format: &str, value: (CType, Value)) -> Result<()> {
        let format = builder.string(format)?;
        builder.call_c_variadic(&self.printf, &[format], &[value]).map(drop)
    }

    pub fn concatenate(&self, builder: &mut Builder, parts: [Value; 2]) -> Result<Value> {
        let result = builder.stack_slot(Type::PTR)?;
        let format = builder.string("%s%s")?;
        builder.call_c_variadic(&self.asprintf, &[result, format], &parts.map(|part| (text(), part)))?;
        builder.load(Type::PTR, result)
    }

    /// The address of a copy on the heap.
    pub fn boxed(&self, builder: &mut Builder, value: Value) -> Result<Value> {
        let ty = builder.function().type_of(value);
        let size = builder.module().size_of(ty).expect("a value has a size");
        let size = builder.int(Type::I64, size.into())?;
        let address = builder.call_c(&self.malloc, &[size])?.expect("it has a result");
        builder.store(address, value).map(|()| address)
    }

    /// Goes to `handler` if an error is on its way, and else on in a new block.
    pub fn check(&self, builder: &mut Builder, handler: phinery::Block) -> Result<()> {
        let address = builder.address_of(self.error);
        let message = builder.load(Type::PTR, address)?;
        let null = builder.zero(Type::PTR)?;
        let has_failed = builder.compare(Predicate::Ne, message, null)?;
        let next = builder.block("");
        builder.branch(has_failed, (handler, &[]), (next, &[]))?;
        builder.switch_to(next);
        Ok(())
    }

    /// The message of the error that is on its way, which thereby ends.
    pub fn take_error(&self, builder: &mut Builder) -> Result<Value> {
        let address = builder.address_of(self.error);
        let message = builder.load(Type::PTR, address)?;
        let null = builder.zero(Type::PTR)?;
        builder.store(address, null).map(|()| message)
    }

    /// C's `main`, which calls the program's and reports an error that nothing has caught.
    pub fn define_entry(&self, module: &mut Module, main: Global) -> Result<CFunction> {
        module.define_c("main", &CSignature::new([], CType::I32), |builder, _| {
            let status = builder.call(main, &[])?;
            let uncaught = builder.block("uncaught");
            self.check(builder, uncaught)?;
            let status = builder.cast(Opcode::Trunc, status, Type::I32)?;
            builder.ret(Some(status))?;

            builder.switch_to(uncaught);
            let message = self.take_error(builder)?;
            self.print(builder, "uncaught: %s\n", (text(), message))?;
            builder.int(Type::I32, 1).map(Some)
        })
    }
}
