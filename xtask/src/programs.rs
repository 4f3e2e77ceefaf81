//! Builds real programs into whole-program modules that no optimizer has touched.
//!
//! Each is a pinned crates.io package and a small driver, listed in `xtask/programs/programs.toml`. A module is built once,
//! and kept under `target/bench`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::published;
use crate::shell::{Run, cargo, root, target_directory};

#[derive(Clone)]
pub struct Program {
    pub name: String,
    has_debug_info: bool,
    recipe: toml::Value,
}

pub fn drivers() -> PathBuf {
    root().join("xtask/programs")
}

pub fn cache() -> Result<PathBuf> {
    let directory = target_directory().join("bench");
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

pub fn all() -> Result<Vec<Program>> {
    let recipes: toml::Table = fs::read_to_string(drivers().join("programs.toml"))?.parse()?;
    Ok(recipes.into_iter().map(|(name, recipe)| Program { name, has_debug_info: false, recipe }).collect())
}

/// Clang, stopped where it would hand its IR to the optimizer.
fn front_end(source: &Path, out: &Path) -> Command {
    let mut clang = Command::new("clang-22");
    clang.args(["-O2", "-w", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S"]).arg(source).arg("-o").arg(out);
    clang
}

/// LLVM's back end alone. It writes the module's object file beside it.
pub fn back_end(module: &Path) -> Command {
    let mut llc = Command::new("llc-22");
    llc.args(["-O2", "-relocation-model=pic", "-filetype=obj"]).arg(module).arg("-o").arg(module.with_extension("o"));
    llc
}

/// Makes an executable of what the back end wrote for a module.
pub fn link(module: &Path) -> Result<PathBuf> {
    let executable = module.with_extension("exe");
    Command::new("clang++-22").arg(module.with_extension("o")).args(["-lm", "-o"]).arg(&executable).run()?;
    Ok(executable)
}

impl Program {
    pub fn with_debug_info(&self) -> Self {
        Self { has_debug_info: true, ..self.clone() }
    }

    fn text(&self, key: &str) -> Result<&str> {
        published::text(&self.recipe, key).with_context(|| format!("reading the recipe of {}", self.name))
    }

    fn rust_driver(&self) -> PathBuf {
        drivers().join(&self.name).with_extension("rs")
    }

    pub fn is_rust(&self) -> bool {
        self.rust_driver().exists()
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        published::words(self.recipe.get(key))
    }

    /// The module, as LLVM's text.
    pub fn module(&self) -> Result<PathBuf> {
        let module = cache()?.join(format!("{}{}.ll", self.name, if self.has_debug_info { "-g" } else { "" }));
        if !module.exists() {
            eprintln!("building {}", self.name);
            let home = self.scratch_crate()?;
            let built = if self.is_rust() { self.build_rust(&home)? } else { self.build_native(&home)? };
            fs::rename(built, &module)?;
        }
        Ok(module)
    }

    /// The module, as bitcode.
    pub fn bitcode(&self) -> Result<PathBuf> {
        let text = self.module()?;
        let bitcode = text.with_extension("bc");
        if !bitcode.exists() {
            Command::new("llvm-as-22").arg(text).arg("-o").arg(&bitcode).run()?;
        }
        Ok(bitcode)
    }

    /// A crate that depends on the program's package.
    fn scratch_crate(&self) -> Result<PathBuf> {
        let home = cache()?.join(format!("crate-{}", self.name));
        let manifest = format!(
            "[package]\nname = \"program\"\nedition = \"2021\"\n[dependencies]\n{} = \"={}\"\n\
             [profile.release]\nopt-level = 2\nlto = \"fat\"\ncodegen-units = 1\n[workspace]\n",
            self.text("package")?,
            self.text("version")?
        );
        fs::create_dir_all(home.join("src"))?;
        fs::write(home.join("Cargo.toml"), manifest)?;
        fs::write(home.join("src/main.rs"), "fn main() {}\n")?;
        Ok(home)
    }

    /// The directory of a C or C++ program's headers, and its source files with the driver.
    pub fn sources(&self) -> Result<(PathBuf, Vec<PathBuf>)> {
        let home = self.scratch_crate()?;
        let folder = home.join("vendor").join(self.text("package")?).join(self.text("folder")?);
        if !folder.exists() {
            cargo().args(["vendor", "--quiet"]).current_dir(home).read()?;
        }
        let own = self.list("sources").map(|pattern| (folder.clone(), pattern.to_owned()));
        let driver = (drivers(), format!("{}.c*", self.name));
        let mut sources = Vec::new();
        for (directory, pattern) in own.chain([driver]) {
            for source in glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(&directory.to_string_lossy())))? {
                sources.push(source?);
            }
        }
        Ok((folder, sources))
    }

    fn build_native(&self, home: &Path) -> Result<PathBuf> {
        let (folder, sources) = self.sources()?;
        let mut parts = Vec::new();
        for source in sources {
            let part = home.join(format!("part{}.ll", parts.len()));
            let mut clang = front_end(&source, &part);
            clang.current_dir(&folder).arg("-I.").args(self.list("flags"));
            clang.args(self.has_debug_info.then_some("-g")).run()?;
            parts.push(part);
        }
        let whole = home.join("whole.ll");
        Command::new("llvm-link-22").args(parts).args(["-S", "-o"]).arg(&whole).run()?;
        Ok(whole)
    }

    fn build_rust(&self, home: &Path) -> Result<PathBuf> {
        fs::copy(self.rust_driver(), home.join("src/main.rs"))?;
        fs::copy(drivers().join("common.rs"), home.join("src/common.rs"))?;
        let mut rustc = cargo();
        rustc.current_dir(home).env("RUSTFLAGS", "-Cno-prepopulate-passes").env("CARGO_TARGET_DIR", "target");
        rustc.env("CARGO_PROFILE_RELEASE_DEBUG", self.has_debug_info.to_string());
        rustc.args(["rustc", "--quiet", "--release", "--", "--emit=llvm-bc=whole.bc"]).run()?;
        // The standard library brings debug info of its own.
        let strip = (!self.has_debug_info).then_some("-strip-debug");
        Command::new("opt-22").args(strip).args(["-S", "whole.bc", "-o", "whole.ll"]).current_dir(home).run()?;
        Ok(home.join("whole.ll"))
    }
}
