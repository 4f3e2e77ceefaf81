//! `cargo phinery`: cargo, with phinery as rustc's optimizer and code generator.
//!
//! Cargo runs as it always does, but in a target directory of its own and with phinery around each call of rustc (`rustc`).
//! Rustc then stops at unoptimized bitcode. In a library phinery replaces that with an object, so cargo's own record of what
//! is fresh is the only cache. For what is linked, phinery stands in for the linker (`linker`).

mod arguments;
mod invocation;
pub mod linker;
mod llvm;
pub mod rustc;
mod toolchain;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use self::arguments::Arguments;
use self::toolchain::Toolchain;
use crate::failure::{Failure, Outcome, note};
use crate::{output, process, temporary};

/// What the command tells the calls of rustc, through the environment.
mod setting {
    /// The directory of the build. A cargo that some test or build script starts elsewhere is left alone.
    pub const ROOT: &str = "PHINERY_CARGO_ROOT";
    /// The wrapper of rustc that the user has.
    pub const WRAPPER: &str = "PHINERY_CARGO_WRAPPER";
    /// The linker that comes with rustc, and has its LLVM.
    pub const LLD: &str = "PHINERY_CARGO_LLD";
    /// Which phinery this is. Cargo rebuilds what another has compiled.
    pub const BUILD: &str = "PHINERY_CARGO_BUILD";
}

/// The subdirectory of cargo's own directories.
const DIRECTORY: &str = "phinery";

const HELP: &str = "\
Cargo, with phinery as the optimizer and code generator of optimized builds

Usage: cargo phinery <build|run|test|bench|install|clean> [cargo's arguments]

Examples:
  cargo phinery build --release     The results are in target/phinery/release
  cargo phinery test --release
  cargo phinery install ripgrep
";

fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The program that cargo starts for `cargo phinery`, and for each call of rustc.
fn launcher() -> Outcome<PathBuf> {
    Ok(process::own_path()?.with_file_name(format!("cargo-phinery{}", std::env::consts::EXE_SUFFIX)))
}

pub fn run(words: &[OsString]) -> Outcome {
    let Some(arguments) = Arguments::parse(words) else {
        let wants_version = words.iter().any(|word| word == "--version" || word == "-V");
        let text = if wants_version { concat!("cargo-phinery ", env!("CARGO_PKG_VERSION"), "\n") } else { HELP };
        return output::print(text).map(|()| ExitCode::SUCCESS);
    };
    let mut command = cargo();
    let (target, build) = match directories(&arguments) {
        Directories::Known { target, build } => (target.join(DIRECTORY), build.join(DIRECTORY)),
        // Cargo has its own words for what is wrong.
        Directories::Unknown => return process::replace_with(command.args(words)),
        Directories::Temporary => {
            let home = temporary::directory().map_err(temporary::cannot_use)?;
            prepare(&mut command, &arguments, home.path().into(), home.path().into())?;
            return process::wait_for(&mut command);
        }
    };
    prepare(&mut command, &arguments, target, build)?;
    process::replace_with(&mut command)
}

fn prepare(command: &mut Command, arguments: &Arguments<'_>, target: PathBuf, build: PathBuf) -> Outcome<()> {
    let mut added = vec!["--target-dir".into(), target.clone().into_os_string()];
    if build != target {
        // JSON's strings are TOML's too.
        let path = serde_json::Value::from(build.to_string_lossy());
        added.extend(["--config".into(), format!("build.build-dir={path}").into()]);
    }
    if !arguments.builds() {
        added.clear();
        command.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &build);
    }
    command.args(arguments.with(added));
    let toolchain = match Toolchain::find(arguments) {
        Ok(toolchain) => toolchain,
        Err(lack) => {
            note(format!("{lack}, so rustc's own LLVM compiles everything"));
            return Ok(());
        }
    };
    let own = process::own_path()?.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
    let (size, time) = own.map_err(|error| Failure::new(format!("cannot read phinery's own file: {error}")))?;
    let age = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos();
    command.env("RUSTC_WRAPPER", launcher()?);
    command.env(setting::ROOT, build);
    let trial = std::env::var(crate::bisect::trial::SETTING).unwrap_or_default();
    command.env(setting::BUILD, format!("{}-{size}-{age}{trial}", env!("CARGO_PKG_VERSION")));
    command.env(setting::WRAPPER, toolchain.wrapper.unwrap_or_default());
    command.env(setting::LLD, toolchain.lld.unwrap_or_default());
    Ok(())
}

enum Directories {
    /// Where plain cargo would put the results, and all that leads to them.
    Known {
        target: PathBuf,
        build: PathBuf,
    },
    /// `cargo install` builds a package that it has fetched in a directory that it then removes.
    Temporary,
    Unknown,
}

fn directories(arguments: &Arguments<'_>) -> Directories {
    let stated = arguments.value("--target-dir").and_then(|path| std::path::absolute(path).ok());
    let mut query = cargo();
    query.args(["metadata", "--no-deps", "--format-version=1"]).stderr(Stdio::null());
    query.args(arguments.values("--config").flat_map(|value| ["--config".as_ref(), value]));
    query.envs(stated.iter().map(|path| ("CARGO_TARGET_DIR", path)));
    let manifest = match arguments.value("--path") {
        Some(package) if arguments.installs() => Some(PathBuf::from(package).join("Cargo.toml")),
        None if arguments.installs() => {
            let chosen = stated.or_else(|| std::path::absolute(std::env::var_os("CARGO_TARGET_DIR")?).ok());
            return chosen
                .map_or(Directories::Temporary, |path| Directories::Known { target: path.clone(), build: path });
        }
        _ => arguments.value("--manifest-path").map(PathBuf::from),
    };
    query.args(manifest.iter().flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()]));
    let answer = query.output().ok().and_then(|done| serde_json::from_slice::<serde_json::Value>(&done.stdout).ok());
    let path_of = |key: &str| Some(PathBuf::from(answer.as_ref()?[key].as_str()?));
    match path_of("target_directory") {
        Some(target) => Directories::Known { build: path_of("build_directory").unwrap_or(target.clone()), target },
        None => Directories::Unknown,
    }
}
