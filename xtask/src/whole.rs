//! The cost of whole builds, as a user waits for them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::measure::geometric_mean;
use crate::programs::{self, Program, cache};
use crate::published::{copy_of, suite, text, words};
use crate::shell::{Run, cargo, path_with};

/// Of a command and all that it starts. The memory is that of the largest process.
struct Usage {
    processor: f64,
    wall: f64,
    megabytes: f64,
}

fn usage(command: &Command) -> Result<Usage> {
    let report = cache()?.join("usage");
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%U %S %e %M", "-o"]).arg(&report).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().unwrap_or(Path::new("."))).run()?;
    let figures: Vec<f64> = fs::read_to_string(report)?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [user, system, wall, kilobytes] = figures[..] else { bail!("`time` has not given four figures") };
    Ok(Usage { processor: user + system, wall, megabytes: kilobytes / 1024.0 })
}

/// Compiles file by file, and links. Returns the processor time, and what the program prints.
fn build(program: &Program, [c, cxx]: [&str; 2], flags: &str, phinery: &Path) -> Result<(f64, Vec<u8>)> {
    const SCRIPT: &str = r#"n=0; for file; do n=$((n + 1))
        case $file in *.c) compiler=$CC;; *) compiler=$CXX;; esac
        $compiler $FLAGS -w -I. -c "$file" -o "$OUT/$n.o"
    done; $CXX $FLAGS -w "$OUT"/*.o -lm -o "$OUT/a.out""#;
    let (folder, sources) = program.sources()?;
    let directory = tempfile::tempdir()?;
    let flags = [flags].into_iter().chain(program.list("flags")).collect::<Vec<_>>().join(" ");
    let mut script = Command::new("sh");
    script.args(["-ec", SCRIPT, "sh"]).args(sources).current_dir(folder).env("PATH", path_with(phinery)?);
    script.env("CC", c).env("CXX", cxx).env("FLAGS", flags).env("OUT", directory.path());
    Ok((usage(&script)?.processor, Command::new(directory.path().join("a.out")).read()?))
}

pub fn c_table(phinery: &Path) -> Result<()> {
    const OWN: [&str; 2] = ["phinery cc", "phinery c++"];
    const CLANG: [&str; 2] = ["clang-22", "clang++-22"];
    println!("| Program | `phinery cc -O2` | `clang -O2` | `clang -O0` |\n|---|---|---|---|");
    let mut speeds = Vec::new();
    let mut shares = Vec::new();
    for program in programs::all()?.iter().filter(|program| !program.is_rust()) {
        let (own, output) = build(program, OWN, "-O2", phinery)?;
        let (optimized, expected) = build(program, CLANG, "-O2", phinery)?;
        let (plain, _) = build(program, CLANG, "-O0", phinery)?;
        ensure!(output == expected, "phinery's {} and clang's print different answers", program.name);
        println!("| {} | {own:.2} | {optimized:.2} | {plain:.2} |", program.name);
        speeds.push(optimized / own);
        shares.push(own / plain);
    }
    let [speed, share] = [speeds, shares].map(|ratios| geometric_mean(&ratios));
    println!(
        "\nProcessor seconds. Phinery is {speed:.2}x as fast as `clang -O2`, and takes {share:.2} of `-O0`'s time."
    );
    Ok(())
}

/// A clean build, and one after a statement is added to `main`.
fn cargo_builds(recipe: &toml::Value, subcommand: &[&str], phinery: &Path) -> Result<[Usage; 2]> {
    let copy = copy_of(text(recipe, "package")?)?;
    cargo().args(["fetch", "--quiet", "--locked"]).current_dir(&copy).run()?;
    let mut build = cargo();
    build.args(subcommand).args(["--quiet", "--release", "--locked"]).args(words(recipe.get("flags")));
    build.current_dir(&copy).env("PATH", path_with(phinery)?).env("CARGO_TARGET_DIR", "target");
    let clean = usage(&build)?;
    let main = copy.path().join(text(recipe, "main")?);
    let mut source = fs::read_to_string(&main)?;
    let start = source.find("fn main(").context("there is no `main`")?;
    let body = start + source[start..].find('{').context("`main` has no body")? + 1;
    source.insert_str(body, "std::hint::black_box(1);");
    fs::write(main, source)?;
    Ok([clean, usage(&build)?])
}

pub fn cargo_table(phinery: &Path) -> Result<()> {
    println!("| Program | Build | Processor seconds | Wall seconds | Peak MB |\n|---|---|---|---|---|");
    let mut speeds = [Vec::new(), Vec::new()];
    for (name, recipe) in &suite("applications.toml")? {
        let own = cargo_builds(recipe, &["phinery", "build"], phinery)?;
        let plain = cargo_builds(recipe, &["build"], phinery)?;
        for (index, kind) in ["clean", "after an edit"].into_iter().enumerate() {
            let cell = |figure: fn(&Usage) -> f64, decimals| {
                format!("{:.decimals$} / {:.decimals$}", figure(&own[index]), figure(&plain[index]))
            };
            let cells =
                [cell(|usage| usage.processor, 1), cell(|usage| usage.wall, 1), cell(|usage| usage.megabytes, 0)];
            println!("| {name} | {kind} | {} |", cells.join(" | "));
            speeds[index].push(plain[index].processor / own[index].processor);
        }
    }
    let [clean, edited] = speeds.map(|ratios| geometric_mean(&ratios));
    println!(
        "\nEach cell is phinery / cargo. In processor time phinery is {clean:.2}x as fast from clean, and {edited:.2}x after an edit."
    );
    Ok(())
}
