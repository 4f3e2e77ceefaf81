//! Reads a module from a path or from standard input, in whichever format its content shows.

use std::io::Read;
use std::path::Path;

use phinery::{Error, Function, Module};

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
        self.accept(Module::parse_with_warning(&self.text))
    }

    /// The same, without what a level would drop first of all.
    pub fn reached_module(&self) -> Outcome<Module> {
        self.accept(Module::parse_reached(&self.text))
    }

    fn accept(&self, parsed: Result<(Module, Option<Error>), Error>) -> Outcome<Module> {
        let (mut module, warning) = parsed.map_err(|error| self.refuse(&error))?;
        if let Some(warning) = warning {
            match warning.excerpt() {
                Some((span, message, reason)) => failure::warn_at(&self.name, &self.text, span, message, reason),
                None => failure::warn(format!("{}: {warning}", self.name)),
            }
        }
        module.set_identifier(&self.name);
        Ok(module)
    }

    fn refuse(&self, error: &Error) -> Failure {
        match error.excerpt() {
            Some((span, message, reason)) => Failure::at(&self.name, &self.text, span, message, reason),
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
    let modules: Vec<Module> = paths.iter().map(|path| load(path)).collect::<Outcome<_>>()?;
    Module::link(modules).map_err(Failure::new)
}

/// Clang marks each function so unless it is asked to optimize, and the user then wonders why nothing happens.
pub fn hint_if_unoptimizable(module: &Module) {
    let is_marked = |function: Function<'_>| {
        let attributes = module.properties(function.global()).map(|properties| properties.attributes.function);
        attributes.is_ok_and(|attributes| attributes.iter().any(|attribute| attribute.name() == "optnone"))
    };
    if module.functions().next().is_some() && module.functions().all(is_marked) {
        failure::note(format!(
            "every function of {} is `optnone`, which no pass changes: give clang `-O2 -Xclang -disable-llvm-passes`",
            module.identifier()
        ));
    }
}
