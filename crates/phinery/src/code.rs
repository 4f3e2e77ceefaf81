//! Generating machine code.

use std::io;
use std::time::Duration;

use phinery_codegen as codegen;
use phinery_ir::catch_panic;

use crate::{Error, ErrorKind, Global, Module, Result};

/// Turns assembly into the bytes of an ELF object, or says why not.
pub type Assembler = fn(&[u8]) -> Result<Vec<u8>, String>;

/// How code is generated. The default is optimized code that can be linked into anything.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodeOptions {
    /// Skips the steps that only make the code better.
    pub is_hasty: bool,
    /// The code is only for an executable at a fixed address.
    pub is_static: bool,
    /// For the functions that name none, such as `x86-64-v3` or `native`.
    pub processor: Option<String>,
    /// Such as `+avx2,-fma`, after each function's own.
    pub features: Option<String>,
    /// Each function gets a section of its own.
    pub function_sections: bool,
    /// Each variable does.
    pub data_sections: bool,
    /// Each register allocation is proved right.
    pub verifies: bool,
    /// The stages after which each function is listed: `prepare`, `select`, `allocate` or `emit`.
    pub listed: Vec<String>,
    /// For the inline assembly that phinery cannot encode itself, which is otherwise refused.
    pub assembler: Option<Assembler>,
}

/// A module's machine code, and what its generation has to tell.
pub struct Code {
    pub(crate) object: codegen::Object,
    listings: Vec<(Global, &'static str, String)>,
    warnings: Vec<String>,
    times: Vec<(&'static str, Duration)>,
}

impl Module {
    /// The bytes of an ELF object for x86-64 Linux, which any linker takes. The module is not optimized first.
    ///
    /// ```
    /// let module = phinery::Module::parse("define i32 @main() { ret i32 0 }")?;
    /// assert!(module.to_object()?.starts_with(b"\x7fELF"));
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn to_object(&self) -> Result<Vec<u8>> {
        self.generate(&CodeOptions::default()).map(|code| code.object.to_bytes())
    }

    /// The same with options. It uses the threads of the current `rayon` pool, and gives the same code on any number of them.
    pub fn generate(&self, options: &CodeOptions) -> Result<Code> {
        let stage = |name: &String| {
            let stage =
                codegen::Stage::ALL.into_iter().find(|&stage| stage != codegen::Stage::Object && stage.name() == name);
            stage.ok_or_else(|| Error::new(ErrorKind::NotFound, "the stages are prepare, select, allocate and emit"))
        };
        let printed: Vec<_> = options.listed.iter().map(stage).collect::<Result<_>>()?;
        let inner = codegen::Options {
            optimizes: !options.is_hasty,
            relocation_model: if options.is_static {
                codegen::RelocationModel::Static
            } else {
                codegen::RelocationModel::Pic
            },
            processor: options.processor.as_deref(),
            features: options.features.as_deref(),
            function_sections: options.function_sections,
            data_sections: options.data_sections,
            compresses_debug_info: false,
            wants_tls_descriptors: false,
            verifies: options.verifies,
            printed: &printed,
            assembler: options.assembler.as_ref().map(|assembler| assembler as _),
        };
        let output = catch_panic(|| codegen::compile(&self.inner, &inner))
            .map_err(|fault| Error::new(ErrorKind::Internal, fault))?;
        let output = output.map_err(|refusal| Error::new(ErrorKind::Unsupported, refusal))?;
        if let Some(remark) = output.remarks.iter().find(|remark| remark.is_error()) {
            return Err(Error::invalid(remark.describe(&self.inner)));
        }
        let listing =
            |listing: codegen::Listing| (self.scope().wrap(listing.function), listing.stage.name(), listing.text);
        Ok(Code {
            object: output.object,
            listings: output.listings.into_iter().map(listing).collect(),
            warnings: output.remarks.iter().map(|remark| remark.describe(&self.inner)).collect(),
            times: codegen::Stage::ALL.map(codegen::Stage::name).into_iter().zip(output.times).collect(),
        })
    }
}

impl Code {
    /// Writes the ELF object.
    pub fn write_object_to(&self, out: impl io::Write) -> io::Result<()> {
        self.object.write_to(out)
    }

    /// Writes a listing that is decoded from the object. It is for reading, and not for an assembler.
    pub fn write_assembly_to(&self, mut out: impl io::Write) -> io::Result<()> {
        self.object.write_assembly(&mut out)
    }

    /// Each function's text after each stage that was to be [listed](CodeOptions::listed).
    pub fn listings(&self) -> impl Iterator<Item = (Global, &str, &str)> {
        self.listings.iter().map(|(function, stage, text)| (*function, *stage, text.as_str()))
    }

    /// What the source has asked to be warned of, such as a frame that is too large.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// How long each stage took, on all threads together.
    pub fn times(&self) -> &[(&'static str, Duration)] {
        &self.times
    }
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Code").finish_non_exhaustive()
    }
}
