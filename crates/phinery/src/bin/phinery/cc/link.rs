//! The link of a call with `-flto`, which phinery takes over from LLVM's plugin.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};

use bstr::ByteSlice;
use phinery_codegen::{Options, RelocationModel};
use phinery_ir::Module;
use phinery_opt::Level;

use super::clang::{Clang, Job};
use super::compilation::{NO_PASSES, level_of};
use super::{generator, jobs};
use crate::archive::Member;
use crate::backend::{Backend, Llvm};
use crate::failure::{Failure, Outcome, note, say};
use crate::lto::Link;
use crate::threads::Threads;
use crate::{assembler, process, temporary};

const PLUGIN_OPTION: &str = "-plugin-opt=";

/// The starts of the plugin's options that are obeyed, or that only tune how LLVM would go about it.
#[rustfmt::skip]
const KNOWN: [&str; 10] = [
    "O", "mcpu=", "thinlto", "jobs=", "cache-", "-function-sections", "-data-sections", "-debugger-tune=",
    "-vectorize-", "unified-lto",
];

fn plugin_options(job: &Job) -> impl DoubleEndedIterator<Item = &str> {
    job.arguments.iter().filter_map(|argument| argument.to_str()?.strip_prefix(PLUGIN_OPTION))
}

/// Is it a link with link-time optimization, for the target that phinery generates code for?
pub fn is_optimizing(job: &Job) -> bool {
    !job.is_compiler()
        && job.value_of("-m").is_some_and(|target| target == "elf_x86_64")
        && plugin_options(job).next().is_some()
}

pub fn unknown_option(job: &Job) -> Option<&str> {
    plugin_options(job).find(|option| !KNOWN.iter().any(|start| option.starts_with(start)))
}

pub fn run(job: &Job, clang: &Clang<'_>, threads: &Threads, scratch: &Path) -> Outcome<ExitStatus> {
    let link = Link::new(&job.program, &job.arguments, scratch)?;
    // The name is in the file's table of strings. Such a test speaks of the classes of the whole program.
    let has_type_test =
        |member: &Member| member.bytes.contains_str("type.test") || member.bytes.contains_str("llvm.type.checked");
    if link.bitcode().any(has_type_test) {
        note("a type test needs LLVM's own pipeline, so clang optimizes the link");
        return jobs::run(job, &mut job.command());
    }
    // As with LLVM, the linker can drop each function, whatever the options of the link say.
    let is_on = |name: &str| !plugin_options(job).any(|option| option == format!("{name}=0"));
    let is_movable = ["-pie", "-shared", "-r"].iter().any(|option| job.has(option));
    let options = Options {
        relocation_model: if is_movable { RelocationModel::Pic } else { RelocationModel::Static },
        function_sections: is_on("-function-sections"),
        data_sections: is_on("-data-sections"),
        assembler: Some(&assembler::assemble),
        ..Options::default()
    };
    // The sources' attributes say if they want less, so a link without a level gets the usual one, as from LLVM.
    let level =
        plugin_options(job).rev().find_map(|option| level_of(&format!("-{option}").into())).unwrap_or(Level::O2);
    let llvm = ClangsLlvm::new(clang.program(), scratch, options)?;
    let status = link.run_merged(&Backend { level, options, threads: &threads.for_link(), llvm: &llvm })?;
    jobs::explain_failure(job, status);
    Ok(status)
}

pub struct ClangsLlvm<'a> {
    program: &'a Path,
    scratch: &'a Path,
    options: Options<'static>,
    generates_all: bool,
}

impl<'a> ClangsLlvm<'a> {
    pub fn new(program: &'a Path, scratch: &'a Path, options: Options<'static>) -> Outcome<Self> {
        Ok(Self { program, scratch, options, generates_all: generator::is_llvm_chosen()? })
    }

    fn compile(&self, bitcode: &[u8], extra: &[&str]) -> Outcome<Vec<u8>> {
        let input = self.scratch.join("handed-over.bc");
        fs::write(&input, bitcode).map_err(temporary::cannot_use)?;
        let mut command = Command::new(self.program);
        command.args(["-O2", "-c", "-Wno-override-module", "-o", "-"]).args(extra).arg(input);
        command.arg(if self.options.relocation_model == RelocationModel::Pic { "-fPIC" } else { "-fno-pic" });
        command.args(code_model(bitcode).map(|model| format!("-mcmodel={model}")));
        command.args(self.options.function_sections.then_some("-ffunction-sections"));
        command.args(self.options.data_sections.then_some("-fdata-sections"));
        let done = process::capture(&mut command)?;
        say(done.stderr);
        if done.status.success() {
            Ok(done.stdout)
        } else {
            Err(Failure::new(format!("clang failed ({})", done.status)))
        }
    }
}

/// A module states its code model, but clang obeys only the option.
fn code_model(bitcode: &[u8]) -> Option<&'static str> {
    let module = phinery_bitcode::load(bitcode).ok()?.module;
    let number = module.cx.int_in_metadata(module.flag(b"Code Model")?)?;
    ["tiny", "small", "kernel", "medium", "large"].get(usize::try_from(number).ok()?).copied()
}

impl Llvm for ClangsLlvm<'_> {
    fn take_over(&self, member: &Member, lack: &str) -> Outcome<Vec<u8>> {
        note(format!("{lack}, so clang compiles {}", member.name));
        self.compile(&member.bytes, &[])
    }

    fn generate(&self, module: &Module) -> Option<Outcome<Vec<u8>>> {
        self.generates_all.then(|| self.compile(&phinery_bitcode::encode(module), &["-Xclang", NO_PASSES]))
    }
}
