//! Makes objects of a front end's bitcode, for the builds in which no front end is waiting: links, and Rust's crates.

use phinery_codegen::Options;
use phinery_ir::{Module, catch_panic};
use phinery_opt::{Level, Pipeline};

use crate::archive::Member;
use crate::bisect::trial::Trial;
use crate::failure::{self, Failure, Outcome};
use crate::needs_llvm;
use crate::threads::Threads;

/// Why phinery does not compile something, as the start of a note.
pub type Lack = String;

/// The LLVM that the front end has brought along.
pub trait Llvm: Sync {
    /// Optimizes and compiles what phinery could not, and tells the user why.
    fn take_over(&self, member: &Member, lack: &str) -> Outcome<Vec<u8>>;

    fn note(&self, text: &str) {
        failure::note(text);
    }

    /// The object of an optimized module, if the user has asked for LLVM's code generator.
    fn generate(&self, _module: &Module) -> Option<Outcome<Vec<u8>>> {
        None
    }
}

pub struct Backend<'a> {
    pub level: Level,
    pub options: Options<'static>,
    pub threads: &'a Threads,
    pub llvm: &'a dyn Llvm,
}

pub fn load(member: &Member) -> Result<Module, Lack> {
    let loaded = catch_panic(|| phinery_bitcode::load(&member.bytes).map_err(|error| error.to_string()));
    let mut module = loaded.flatten().map_err(|error| format!("phinery cannot read the bitcode ({error})"))?.module;
    module.identifier = member.name.clone().into_bytes();
    needs_llvm::feature_of(&module).map_or(Ok(module), |feature| Err(format!("{feature} needs LLVM's own pipeline")))
}

impl Backend<'_> {
    /// It runs on the current thread pool.
    pub fn compile(&self, module: Module) -> Outcome<Result<Vec<u8>, Lack>> {
        match Trial::current() {
            Some(trial) => trial.compile(self, module),
            None => self.compile_whole(module),
        }
    }

    pub fn compile_whole(&self, mut module: Module) -> Outcome<Result<Vec<u8>, Lack>> {
        if let Err(error) = phinery_opt::run(&mut module, &Pipeline::for_level(self.level), Default::default()) {
            return Ok(Err(format!("phinery's optimizer has stopped ({error})")));
        }
        self.llvm.generate(&module).map_or_else(|| self.generate(&module), |object| object.map(Ok))
    }

    pub fn generate(&self, module: &Module) -> Outcome<Result<Vec<u8>, Lack>> {
        let options = Options { optimizes: self.level != Level::O0, ..self.options };
        match catch_panic(|| phinery_codegen::compile(module, &options)) {
            Ok(Ok(compiled)) => report_remarks(module, &compiled.remarks).map(|()| Ok(compiled.object.to_bytes())),
            Ok(Err(refusal)) => Ok(Err(format!("phinery {refusal}"))),
            Err(message) => Ok(Err(format!("phinery's code generator has stopped ({message})"))),
        }
    }

    /// The object of one file of bitcode by itself, or why phinery cannot make it.
    pub fn try_object_of(&self, member: &Member) -> Outcome<Result<Vec<u8>, Lack>> {
        self.threads
            .run(member.bytes.len(), || load(member).map_or_else(|lack| Ok(Err(lack)), |module| self.compile(module)))
    }

    pub fn object_of(&self, member: &Member) -> Outcome<Vec<u8>> {
        self.try_object_of(member)?.or_else(|lack| self.llvm.take_over(member, &lack))
    }

    /// Replaces each member that is bitcode with its object.
    pub fn compile_each<'m>(&self, members: impl IntoIterator<Item = &'m mut Member>) -> Outcome<()> {
        for member in members.into_iter().filter(|member| member.is_bitcode()) {
            member.bytes = self.object_of(member)?;
        }
        Ok(())
    }
}

fn report_remarks(module: &Module, remarks: &[phinery_codegen::Remark]) -> Outcome<()> {
    remarks.iter().filter(|remark| !remark.is_error()).for_each(|remark| failure::warn(remark.describe(module)));
    remarks.iter().find(|remark| remark.is_error()).map_or(Ok(()), |remark| Err(Failure::new(remark.describe(module))))
}
