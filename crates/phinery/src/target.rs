//! The machines that a module can be for.

use crate::{Error, ErrorKind, Result};

/// An architecture with its operating system, and how it lays out data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    triple: String,
    data_layout: String,
}

const X86_POINTERS: &str = "p270:32:32-p271:32:32-p272:64:64";

impl Target {
    /// The machine that this program runs on.
    pub fn host() -> Result<Self> {
        Self::from_triple(&target_lexicon::HOST.to_string())
    }

    /// A target by LLVM's or Rust's name for it. It knows x86-64 and AArch64 on Linux, the BSDs, macOS and Windows, and on
    /// Linux also x86, 32-bit Arm and RISC-V; and WebAssembly. [`Module::for_target`](crate::Module::for_target) takes any other.
    pub fn from_triple(triple: &str) -> Result<Self> {
        let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
        let is_any = |names: &[&str]| names.iter().any(|name| system.contains(name));
        // The letters are those of a data layout: Mach-O's, Windows's and ELF's.
        let mangling = if is_any(&["apple", "darwin"]) {
            'o'
        } else if is_any(&["windows", "mingw"]) {
            'w'
        } else {
            'e'
        };
        let data_layout = match (architecture, mangling) {
            ("x86_64" | "amd64", _) if !system.ends_with("x32") => {
                format!("e-m:{mangling}-{X86_POINTERS}-i64:64-i128:128-f80:128-n8:16:32:64-S128")
            }
            ("i386" | "i586" | "i686", 'e') => {
                format!("e-m:e-p:32:32-{X86_POINTERS}-i128:128-f64:32:64-f80:32-n8:16:32-S128")
            }
            ("aarch64" | "arm64", 'o') => format!("e-m:o-{X86_POINTERS}-i64:64-i128:128-n32:64-S128-Fn32"),
            ("aarch64", 'w') => format!("e-m:w-{X86_POINTERS}-p:64:64-i32:32-i64:64-i128:128-n32:64-S128-Fn32"),
            ("aarch64", _) if !system.ends_with("ilp32") => {
                format!("e-m:e-{X86_POINTERS}-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32")
            }
            ("arm" | "armv7", 'e') if system.contains("eabi") => {
                "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64".into()
            }
            ("riscv64" | "riscv64gc", 'e') => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128".into(),
            ("wasm32", 'e') if !system.contains("emscripten") => {
                "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20".into()
            }
            _ => return Err(Error::new(ErrorKind::Unsupported, format!("the data layout of `{triple}` is not known"))),
        };
        // LLVM has the extensions of RISC-V among the features.
        Ok(Self { triple: triple.replacen("riscv64gc", "riscv64", 1), data_layout })
    }

    /// As LLVM writes it after `target triple`.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// As LLVM writes it after `target datalayout`.
    pub fn data_layout(&self) -> &str {
        &self.data_layout
    }
}
