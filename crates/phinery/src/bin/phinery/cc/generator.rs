//! Decides whether phinery's own code generator serves a compilation, and with which options.

use phinery_codegen::{Options, RelocationModel};

use super::clang::Job;
use crate::assembler;
use crate::failure::{Failure, Outcome};

const SETTING: &str = "PHINERY_CODEGEN";
const ZLIB: &str = "--compress-debug-sections=zlib";

/// The starts of the compiler's options that go to the code generator by themselves, and not by way of the IR.
#[rustfmt::skip]
const UNIMPLEMENTED: &[&str] = &[
    "-m", "--compress-debug-sections", "--crel", "--gsframe", "-debug-info-macro", "-exception-model=",
    "-falign-loops", "-fbinutils-version", "-fbasic-block-", "-fcall-graph-section", "-femit-dwarf-unwind", "-femulated-tls",
    "-fexperimental-call-graph-section", "-fjmc", "-fms-hotpatch", "-fno-ident", "-fno-unique-section-names",
    "-fno-use-init-array", "-fno-zero-initialized-in-bss", "-fpartition-static-data-sections", "-fseparate-named-sections",
    "-fsplit-machine-functions", "-fstack-size-section", "-fforce-dwarf-frame", "-ftime-report", "-gcodeview", "-gdwarf64",
    "-gembed-source", "-ggnu-pubnames", "-gpubnames", "-gstrict-dwarf", "-no-integrated-as",
    "-split-dwarf-", "-stack-usage-file", "-Qn",
];

/// Those among them that are obeyed, or that the front end has put in the IR.
#[rustfmt::skip]
const IMPLEMENTED: &[&str] = &[
    "-main-file-name", "-mconstructor-aliases", "-mframe-pointer=", "-mrelocation-model", "-mreassociate", "-menable-no-",
    "-mcmodel=small", "-mms-bitfields", "-mlong-double-", "-mprefer-vector-width=", "-mstackrealign", "-mstack-probe-size=",
    "-mstack-protector-guard", "-mnoexecstack", "-mrelax-all", "-module-file-deps", ZLIB,
    "--compress-debug-sections=none", "-mfpmath", "-mrecip", "-mskip-rax-setup",
];

pub enum Generator {
    Own(Options<'static>),
    /// With the option that is the cause, if the user would expect phinery's.
    Clang(Option<String>),
}

pub fn is_llvm_chosen() -> Outcome<bool> {
    match std::env::var_os(SETTING).unwrap_or_default().to_str() {
        Some("" | "phinery") => Ok(false),
        Some("llvm") => Ok(true),
        _ => Err(Failure::wrong_call(format!("{SETTING} must be `phinery` or `llvm`"))),
    }
}

impl Generator {
    pub fn of(job: &Job, options: &[std::ffi::OsString]) -> Outcome<Self> {
        if is_llvm_chosen()? {
            return Ok(Self::Clang(None));
        }
        let value_of = |option| job.value_of(option).and_then(|value| value.to_str());
        if !job.has("-emit-obj") || !value_of("-triple").is_some_and(phinery_codegen::is_for) {
            return Ok(Self::Clang(None));
        }
        let is_among = |starts: &[&str], word: &str| starts.iter().any(|start| word.starts_with(start));
        // A feature that is off looks like an option, as `-movbe` does. It reaches the code generator in the IR.
        let pairs = options.array_windows().filter(|[before, _]| before != "-target-feature");
        let mut words = pairs.filter_map(|[_, option]| option.to_str());
        if let Some(option) = words.find(|word| is_among(UNIMPLEMENTED, word) && !is_among(IMPLEMENTED, word)) {
            return Ok(Self::Clang(Some(format!("phinery's code generator lacks `{option}`"))));
        }
        Ok(Self::Own(Options {
            optimizes: true,
            relocation_model: if value_of("-mrelocation-model") == Some("static") {
                RelocationModel::Static
            } else {
                RelocationModel::Pic
            },
            function_sections: job.has("-ffunction-sections"),
            data_sections: job.has("-fdata-sections"),
            compresses_debug_info: job.has(ZLIB),
            wants_tls_descriptors: job.has("-enable-tlsdesc"),
            assembler: Some(&assembler::assemble),
            ..Options::default()
        }))
    }
}
