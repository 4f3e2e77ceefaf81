//! Reads a module from a path or from standard input, in whichever format its content shows.

use std::io::Read;
use std::path::Path;

use phinery_ir::Module;
use phinery_text::{Diagnostic, Loaded};

use crate::failure::{self, Failure, Outcome};

/// A file's name, as messages show it, and its content.
pub struct Source {
    pub name: String,
    pub text: Vec<u8>,
}

impl Source {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Outcome<Self> {
        let (name, text) = if path == "-" {
            let mut text = Vec::new();
            ("<stdin>".to_owned(), std::io::stdin().read_to_end(&mut text).map(|_| text))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let text = text.map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
        // PowerShell redirects output as UTF-16.
        let text = match encoding_rs::Encoding::for_bom(&text) {
            Some((encoding, length)) if encoding != encoding_rs::UTF_8 => {
                encoding.decode_without_bom_handling(&text[length..]).0.into_owned().into_bytes()
            }
            _ => text,
        };
        Ok(Self { name, text })
    }

    /// The module, verified and in SSA form.
    pub fn module(&self) -> Outcome<Module> {
        let mut module = self.module_as_written()?;
        if !phinery_bitcode::is_bitcode(&self.text) {
            phinery_forms::to_ssa(&mut module);
        }
        Ok(module)
    }

    /// The module, verified, with any mutable registers and phis without labels that the block notation gave it.
    pub fn module_as_written(&self) -> Outcome<Module> {
        let load = if phinery_bitcode::is_bitcode(&self.text) { phinery_bitcode::load } else { phinery_forms::load };
        let Loaded { mut module, warning } = load(&self.text).map_err(|error| self.refuse(&error))?;
        if let Some(Diagnostic { span, message, note }) = warning {
            failure::warn_at(&self.name, &self.text, span, &message, &note);
        }
        module.identifier = self.name.clone().into_bytes();
        Ok(module)
    }

    fn refuse(&self, error: &Diagnostic) -> Failure {
        match &error.span {
            Some(span) => Failure::at(&self.name, &self.text, span.clone(), &error.message, &error.note),
            None => Failure::new(format!("{}: {error}", self.name)),
        }
    }
}

/// The verified module in the file `path`.
pub fn load(path: &Path) -> Outcome<Module> {
    Source::read(path)?.module()
}

/// The modules in these files, as one.
pub fn load_merged(paths: &[std::path::PathBuf]) -> Outcome<Module> {
    if let [only] = paths {
        return load(only);
    }
    let modules = paths.iter().map(|path| load(path)).collect::<Outcome<_>>()?;
    phinery_link::merge(modules, None).map_err(Failure::new)
}
