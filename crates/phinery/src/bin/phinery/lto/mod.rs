//! Links whose inputs are partly bitcode. The linker needs no plugin: it only ever sees objects.
//!
//! Phinery knows little of the linker's rules for archives, shared libraries and version scripts. It tries the link with an
//! outline of each module in its place, and reads the answers off the result.

mod assembly;
mod dependencies;
mod inputs;
mod references;
mod trial;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use bstr::ByteSlice;
use phinery_ir::Module;
use rayon::prelude::*;

use self::inputs::Inputs;
use crate::archive::Member;
use crate::backend::{self, Backend, Lack};
use crate::failure::{Failure, Outcome};
use crate::{process, response};

pub struct Link<'a> {
    program: &'a OsStr,
    /// Whether the program is a compiler's driver, which passes on the words after `-Wl,`.
    is_driver: bool,
    inputs: Inputs,
    scratch: &'a Path,
}

enum Attempt {
    /// The objects that stand for all the bitcode.
    Merged(Vec<Member>),
    Refused(Lack),
    /// The link with outlines has told nothing.
    Untried,
}

fn cannot_link(error: io::Error) -> Failure {
    Failure::new(format!("cannot prepare the link: {error}"))
}

impl<'a> Link<'a> {
    pub fn new(program: &'a OsStr, arguments: &[OsString], scratch: &'a Path) -> Outcome<Self> {
        let words = without_plugin(response::expanded(arguments));
        let is_driver = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"-Wl,"));
        Ok(Self { program, is_driver, inputs: Inputs::find(words).map_err(cannot_link)?, scratch })
    }

    pub fn bitcode(&self) -> impl Iterator<Item = &Member> {
        self.inputs.members().filter(|member| member.is_bitcode())
    }

    /// Compiles each file of bitcode by itself, and links.
    pub fn run_apart(mut self, backend: &Backend<'_>) -> Outcome<ExitStatus> {
        backend.compile_each(self.inputs.members_mut())?;
        self.finish(&[])
    }

    /// Compiles the bitcode as one module, and links.
    pub fn run_merged(mut self, backend: &Backend<'_>) -> Outcome<ExitStatus> {
        let mut attempt = self.attempt(backend)?;
        if let Attempt::Refused(_) = attempt {
            // Inlining hides where the cause came from, so each module is tried by itself.
            for member in self.inputs.members_mut().filter(|member| member.is_bitcode()) {
                if let Err(lack) = backend.try_object_of(member)? {
                    member.bytes = backend.llvm.take_over(member, &lack)?;
                }
            }
            attempt = self.attempt(backend)?;
        }
        match attempt {
            Attempt::Merged(objects) => self.finish(&objects),
            Attempt::Untried => {
                // If the fault is the user's, this link reports it.
                let status = self.run_apart(backend)?;
                if status.success() {
                    backend
                        .llvm
                        .note("the linker does not take phinery's trial, so the modules are compiled one by one");
                }
                Ok(status)
            }
            Attempt::Refused(lack) => {
                backend.llvm.note(&format!("{lack}, so the modules are compiled one by one"));
                self.run_apart(backend)
            }
        }
    }

    fn attempt(&mut self, backend: &Backend<'_>) -> Outcome<Attempt> {
        let size = self.bitcode().map(|member| member.bytes.len()).sum();
        backend.threads.run(size, || {
            let loaded: Vec<_> = self.bitcode().collect::<Vec<_>>().into_par_iter().map(backend::load).collect();
            let modules = self.set_aside(loaded, backend)?;
            if modules.is_empty() {
                return Ok(Attempt::Merged(Vec::new()));
            }
            let Some(findings) = trial::run(self, &modules)? else { return Ok(Attempt::Untried) };
            let ranked = |(index, module)| Some((findings.rank_of(index)?, module));
            let mut included: Vec<(u64, Module)> = modules.into_iter().enumerate().filter_map(ranked).collect();
            included.sort_by_key(|&(rank, _)| rank);
            let included: Vec<Module> = included.into_iter().map(|(_, module)| module).collect();
            let references =
                Member { name: "references.o".into(), bytes: references::object_for(&included, &findings) };
            let with_references = |bytes| Attempt::Merged(vec![Member { name: "lto.o".into(), bytes }, references]);
            let demands = |name: &[u8]| findings.demand_for(name);
            let merged = phinery_link::merge(included, findings.is_final.then_some(&demands));
            Ok(match merged {
                Ok(merged) => backend.compile(merged)?.map_or_else(Attempt::Refused, with_references),
                Err(conflict) => Attempt::Refused(conflict.to_string()),
            })
        })
    }

    /// Compiles the modules that cannot be merged, and returns the others. `loaded` is in the order of the bitcode.
    fn set_aside(&mut self, loaded: Vec<Result<Module, Lack>>, backend: &Backend<'_>) -> Outcome<Vec<Module>> {
        let wrapped = self.wrapped_names();
        let mut merged = Vec::new();
        for (member, module) in self.inputs.members_mut().filter(|member| member.is_bitcode()).zip(loaded) {
            let object = match module {
                // The linker wraps only the references that an object leaves undefined.
                Ok(module)
                    if assembly::names_symbols(&module) || wrapped.iter().any(|name| module.find(name).is_some()) =>
                {
                    backend.compile(module)?
                }
                Ok(module) => {
                    merged.push(module);
                    continue;
                }
                Err(lack) => Err(lack),
            };
            member.bytes = object.or_else(|lack| backend.llvm.take_over(member, &lack))?;
        }
        Ok(merged)
    }

    /// The words as the linker itself will get them.
    fn linker_words(&self) -> impl Iterator<Item = &[u8]> {
        self.inputs.words().iter().flat_map(|word| inputs::for_linker(word.as_encoded_bytes()))
    }

    /// The values of a long option, which has one dash or two, and its value after `=` or in the next word.
    fn values_of(&self, option: &str) -> Vec<&[u8]> {
        let words: Vec<&[u8]> = self.linker_words().collect();
        let value = |index: usize| {
            let word: &[u8] = words[index];
            match word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?.strip_prefix(option.as_bytes())? {
                [] => words.get(index + 1).copied(),
                rest => rest.strip_prefix(b"="),
            }
        };
        (0..words.len()).filter_map(value).collect()
    }

    fn wrapped_names(&self) -> Vec<Vec<u8>> {
        let names = self.values_of("wrap").into_iter();
        names.flat_map(|name| [&b""[..], b"__wrap_", b"__real_"].map(|start| [start, name].concat())).collect()
    }

    fn command(&self, words: &[OsString]) -> Command {
        response::command(self.program, words, &self.scratch.join("link-arguments"))
    }

    fn finish(self, merged: &[Member]) -> Outcome<ExitStatus> {
        let directory = self.scratch.join("link");
        let words = self.inputs.rewritten(&directory, merged, |_| None).map_err(cannot_link)?;
        let status = process::status_of(&mut self.command(&words))?;
        if let Some(file) = self.values_of("dependency-file").pop().filter(|_| status.success()) {
            dependencies::restore(&file.to_path_lossy(), &directory, self.inputs.paths()).map_err(cannot_link)?;
        }
        Ok(status)
    }
}

fn without_plugin(words: Vec<OsString>) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let bytes = word.as_encoded_bytes();
        if word == "-plugin" {
            words.next();
        } else if !bytes.strip_prefix(b"-Wl,").unwrap_or(bytes).starts_with(b"-plugin-opt=") {
            kept.push(word);
        }
    }
    kept
}
