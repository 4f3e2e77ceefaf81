//! The programs from outside: two that write random programs, and LLVM and the processor as second judges.

use std::cell::Cell;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use phinery_ir::Module;
use tempfile::TempDir;

/// Clang, with its optimizer off.
const CLANG: &str = "clang-22 -w -Xclang -disable-llvm-passes";
const CSMITH_HEADERS: &str = "/usr/include/csmith";

/// A directory to run the tools in. Each thread has its own.
pub struct Tools {
    directory: TempDir,
    has_precompiled_header: Cell<bool>,
    has_host: Cell<bool>,
}

impl Tools {
    pub fn new() -> Result<Self> {
        Ok(Self {
            directory: tempfile::tempdir()?,
            has_precompiled_header: Cell::new(false),
            has_host: Cell::new(false),
        })
    }

    fn output_of(&self, line: &str) -> Result<Vec<u8>> {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        let output = command.args(words).current_dir(&self.directory).output();
        let output = output.with_context(|| format!("cannot run `{line}`; `cargo xtask test` installs the tools"))?;
        ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub fn csmith(&self, seed: u64, flags: &str) -> Result<String> {
        let clang = format!("{CLANG} -O2 -I{CSMITH_HEADERS}");
        if !self.has_precompiled_header.replace(true) {
            self.output_of(&format!("{clang} -x c-header {CSMITH_HEADERS}/csmith.h -o csmith.pch"))?;
        }
        // Csmith takes far longer over a program of its full size than all the rest does.
        let size = match seed % 16 {
            0 => "",
            1..=7 => "--max-funcs 4 --max-block-depth 3",
            _ => "--max-funcs 2 --max-block-depth 4 --max-array-len-per-dim 5",
        };
        self.output_of(&format!("csmith {size} --seed {seed} -o program.c"))?;
        Ok(String::from_utf8(
            self.output_of(&format!("{clang} {flags} -include-pch csmith.pch -S -emit-llvm -o - program.c"))?,
        )?)
    }

    /// The IR of a C program, in which no operations on floats are fused.
    pub fn front_end(&self, source: &str, processor: &str, flags: &str) -> Result<String> {
        fs::write(self.directory.path().join("program.c"), source)?;
        let options = format!("-O2 -march={processor} -ffp-contract=off -fno-math-errno {flags}");
        Ok(String::from_utf8(self.output_of(&format!("{CLANG} {options} -S -emit-llvm -o - program.c"))?)?)
    }

    pub fn llvm_stress(&self, seed: u64) -> Result<String> {
        let size = 25 << (seed % 6);
        let vectors = if seed.is_multiple_of(7) { "--enable-scalable-vectors" } else { "" };
        Ok(String::from_utf8(self.output_of(&format!("llvm-stress-22 --seed={seed} --size={size} {vectors}"))?)?)
    }

    /// Gives each instruction a line, and each value a variable.
    pub fn add_debug_info(&self, text: &str) -> Result<String> {
        fs::write(self.directory.path().join("program.ll"), text)?;
        Ok(String::from_utf8(self.output_of("opt-22 -passes=debugify -S program.ll")?)?)
    }

    pub fn verify_dwarf(&self, object: &[u8]) -> Result<()> {
        fs::write(self.directory.path().join("program.o"), object)?;
        self.output_of("llvm-dwarfdump-22 --verify --quiet program.o").map(drop)
    }

    pub fn verify_with_llvm(&self, module: &Module) -> Result<()> {
        fs::write(self.directory.path().join("program.bc"), phinery_bitcode::encode(module))?;
        self.output_of("opt-22 -passes=verify -disable-output program.bc").map(drop)
    }

    /// What `host.c` prints for an object.
    pub fn load_and_run(&self, object: &[u8], arguments: &str) -> Result<Vec<u8>> {
        if !self.has_host.replace(true) {
            fs::write(self.directory.path().join("host.c"), include_str!("host.c"))?;
            self.output_of("clang-22 host.c -rdynamic -Wl,--no-as-needed -lstdc++ -lm -lgcc_s -o host")?;
        }
        fs::write(self.directory.path().join("program.o"), object)?;
        let wrapped = "--wrap=_Unwind_RaiseException --wrap=aligned_alloc";
        self.output_of(&format!("ld -shared -Bsymbolic --eh-frame-hdr {wrapped} program.o -o program.so"))?;
        self.output_of(&format!("./host ./program.so {arguments}"))
    }

    /// What the program prints on the processor, with the code generator at `level`.
    pub fn compile_and_run(&self, text: &[u8], level: &str) -> Result<Vec<u8>> {
        fs::write(self.directory.path().join("program.ll"), text)?;
        self.output_of(&format!("{CLANG} {level} program.ll -lm -o program"))?;
        self.output_of("./program")
    }
}
