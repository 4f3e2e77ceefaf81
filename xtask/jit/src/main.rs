//! Three JITs on the same kernels: the time from IR in memory to code that can be called, and that code's speed.
//!
//! All start from the front end's IR with its variables promoted, and use one thread. Each time is the best of several.

mod translate;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncOrDataId, Module as _, default_libcall_names};
use phinery::{Jit, Level, Module, Pipeline};

const KERNELS: [(&str, i64); 5] =
    [("fibonacci", 38), ("sieve", 30_000_000), ("multiply", 600), ("mandelbrot", 900), ("sort", 2_000_000)];
const ROUNDS: usize = 5;

type Kernel = unsafe extern "C" fn(*mut u64, i64) -> i64;

/// The seconds until the code was ready, and each kernel's result and seconds.
type Round = (f64, Vec<(i64, f64)>);

fn printed_by(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.output().with_context(|| format!("running {command:?}"))?;
    ensure!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    Ok(done.stdout)
}

fn front_end(flags: &[&str]) -> Result<Vec<u8>> {
    let mut clang = Command::new("clang-22");
    clang.args("-O2 -march=native -ffp-contract=off -Xclang -disable-llvm-passes -emit-llvm -c -o -".split(' '));
    let mut module =
        Module::parse(printed_by(clang.args(flags).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels.c")))?)?;
    Pipeline::new().passes("sroa")?.run(&mut module)?;
    Ok(module.to_bitcode())
}

fn run_all(address_of: impl Fn(&str) -> Option<*const ()>) -> Result<Vec<(i64, f64)>> {
    let run = |(name, size)| {
        let address = address_of(name).context("a kernel is missing")?;
        let mut memory = vec![0; 8 << 20];
        let start = Instant::now();
        // SAFETY: Each kernel has this signature, and for its size stays within this memory.
        let result = unsafe { std::mem::transmute::<*const (), Kernel>(address)(memory.as_mut_ptr(), size) };
        Ok((result, start.elapsed().as_secs_f64()))
    };
    KERNELS.into_iter().map(run).collect()
}

fn phinery(bitcode: &[u8], level: Level) -> Result<Round> {
    let mut module = Module::parse(bitcode)?;
    let start = Instant::now();
    module.optimize(level)?;
    let mut jit = Jit::new();
    jit.add(module)?;
    Ok((start.elapsed().as_secs_f64(), run_all(|name| Some(jit.address(name)?.cast_const()))?))
}

fn cranelift(bitcode: &[u8]) -> Result<Round> {
    let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
    let mut jit = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
    let bodies = translate::module(&Module::parse(bitcode)?, &mut jit)?;
    let start = Instant::now();
    let mut context = jit.make_context();
    for (id, body) in bodies {
        context.func = body;
        jit.define_function(id, &mut context)?;
        jit.clear_context(&mut context);
    }
    jit.finalize_definitions()?;
    let address_of = |name: &str| match jit.get_name(name)? {
        FuncOrDataId::Func(id) => Some(jit.get_finalized_function(id).cast()),
        FuncOrDataId::Data(_) => None,
    };
    Ok((start.elapsed().as_secs_f64(), run_all(address_of)?))
}

/// `lli` does not optimize the IR, so `opt` comes first. What the two take for an empty program is not counted.
fn llvm() -> Result<Round> {
    let directory = tempfile::tempdir()?;
    let run = |bitcode: &[u8], size: i64| {
        std::fs::write(directory.path().join("in.bc"), bitcode)?;
        let start = Instant::now();
        let line = format!("opt-22 -O2 in.bc -o out.bc && lli-22 -O2 out.bc {size}");
        let printed = printed_by(Command::new("sh").args(["-c", &line]).current_dir(&directory))?;
        anyhow::Ok((start.elapsed().as_secs_f64(), String::from_utf8(printed)?))
    };
    let (idle, _) = run(&Module::parse("define i32 @main() { ret i32 0 }")?.to_bitcode(), 0)?;
    let (ready, _) = run(&front_end(&["-DKERNEL=sieve"])?, 0)?;
    let mut results = Vec::new();
    for (name, size) in KERNELS {
        let (_, printed) = run(&front_end(&[&format!("-DKERNEL={name}")])?, size)?;
        let (result, seconds) = printed.split_once(' ').context("the kernel has printed nothing")?;
        results.push((result.parse()?, seconds.parse()?));
    }
    Ok((ready - idle, results))
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let bitcode = front_end(&[])?;
    let contestants: [(&str, &dyn Fn() -> Result<Round>); 4] = [
        ("phinery, `-O2`", &|| phinery(&bitcode, Level::O2)),
        ("phinery, `-O0`", &|| phinery(&bitcode, Level::O0)),
        ("`cranelift-jit`", &|| cranelift(&bitcode)),
        ("`opt-22 -O2`, `lli-22`", &llvm),
    ];
    println!(
        "| Milliseconds | To the first call | {} |\n|---|---|---|---|---|---|---|",
        KERNELS.map(|kernel| kernel.0).join(" | ")
    );
    let mut answers = None;
    for (name, contestant) in contestants {
        let mut best = [f64::INFINITY; 1 + KERNELS.len()];
        for _ in 0..ROUNDS {
            let (ready, runs) = contestant()?;
            let (results, times): (Vec<i64>, Vec<f64>) = runs.into_iter().unzip();
            ensure!(*answers.get_or_insert_with(|| results.clone()) == results, "{name} gives other answers");
            best.iter_mut().zip([ready].into_iter().chain(times)).for_each(|(best, time)| *best = best.min(time));
        }
        println!("| {name} | {} |", best.map(|seconds| format!("{:.1}", 1e3 * seconds)).join(" | "));
    }
    Ok(())
}
