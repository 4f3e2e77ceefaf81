//! Builds real programs file by file with `phinery cc`, through the tools that real builds use.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::programs::{self, Program, drivers};
use crate::shell::{Run, cargo, path_with, target_directory};
use crate::tools;

const PROGRAMS: [&str; 2] = ["lua", "zlib"];
const PHINERY: &str = "phinery cc";

/// A program's sources, beside a makefile and a CMake project.
struct Project {
    name: String,
    directory: TempDir,
    /// Holds `phinery`, where a server that has given up its privileges can run it too.
    tools: TempDir,
}

fn projects(phinery: &Path) -> Result<Vec<Project>> {
    let is_wanted = |program: &Program| PROGRAMS.contains(&&*program.name);
    programs::all()?.into_iter().filter(is_wanted).map(|program| Project::new(program, phinery)).collect()
}

impl Project {
    fn new(program: Program, phinery: &Path) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let tools = tempfile::tempdir()?;
        let (folder, sources) = program.sources()?;
        let others = fs::read_dir(folder)?.chain(fs::read_dir(drivers())?).map(|entry| Ok(entry?.path()));
        let headers =
            others.collect::<Result<Vec<_>>>()?.into_iter().filter(|path| path.extension() == Some("h".as_ref()));
        for path in headers.chain(sources).chain(["Makefile", "CMakeLists.txt"].map(|name| drivers().join(name))) {
            fs::copy(&path, directory.path().join(path.file_name().context("a file has a name")?))?;
        }
        fs::copy(phinery, tools.path().join("phinery"))?;
        fs::set_permissions(&tools, fs::Permissions::from_mode(0o755))?;
        Ok(Self { name: program.name, directory, tools })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let path = path_with(&self.tools.path().join("phinery"))?;
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env("PATH", path).env_remove("MAKEFLAGS");
        Ok(command)
    }

    /// Make, ready to build from nothing.
    fn make(&self, compiler: &str) -> Result<Command> {
        self.command("make")?.args(["--silent", "clean"]).run()?;
        let mut make = self.command("make")?;
        make.arg("--silent").arg(format!("CC={compiler}"));
        Ok(make)
    }

    fn output(&self, executable: &str) -> Result<Vec<u8>> {
        Command::new(self.path(executable)).read()
    }

    fn expect(&self, executable: &str, expected: &[u8], how: &str) -> Result<()> {
        ensure!(
            self.output(executable)? == expected,
            "{}, built {how}, prints something else than with clang",
            self.name
        );
        println!("{}, built {how}, prints the same as with clang", self.name);
        Ok(())
    }

    fn build_with_cmake(&self) -> Result<()> {
        let mut configure = self.command("cmake")?;
        configure.env("CC", PHINERY).args(["-B", "build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]).read()?;
        self.command("cmake")?.args(["--build", "build", "--parallel", "2"]).read().map(drop)
    }

    /// Builds twice. The second build must come wholly from the cache.
    fn build_under_ccache(&self) -> Result<()> {
        let check = "%compiler% cc --version";
        let settings = [("CCACHE_DIR", self.path("cache")), ("CCACHE_COMPILERCHECK", check.into())];
        for _ in 0..2 {
            self.make(&format!("ccache {PHINERY}"))?.arg("-j2").envs(settings.clone()).run()?;
        }
        let counts = String::from_utf8(self.command("ccache")?.arg("--print-stats").envs(settings).read()?)?;
        let count = |name: &str| counts.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok());
        let hits = count("direct_cache_hit").zip(count("preprocessed_cache_hit")).map(|(direct, other)| direct + other);
        ensure!(hits > Some(0) && hits == count("cache_miss"), "ccache did not serve the second build:\n{counts}");
        Ok(())
    }

    /// Builds with every compilation on a server on the loopback interface.
    fn build_under_distcc(&self) -> Result<()> {
        let host = Ipv4Addr::LOCALHOST;
        let compilers = self.tools.path().join("compilers");
        let port = TcpListener::bind((host, 0))?.local_addr()?.port();
        fs::write(&compilers, format!("{}\n", self.tools.path().join("phinery").display()))?;
        let mut distccd = self.command("distccd")?;
        distccd.args(["--daemon", "--no-detach", "--log-stderr", "--log-level=critical", "--jobs=2"]);
        distccd.args([format!("--listen={host}"), format!("--allow={host}"), format!("--port={port}")]);
        let mut server = Server(distccd.env("DISTCC_CMDLIST", compilers).spawn()?);
        while TcpStream::connect((host, port)).is_err() {
            ensure!(server.0.try_wait()?.is_none(), "distccd did not start");
            std::thread::sleep(Duration::from_millis(50));
        }
        let mut make = self.make(&format!("distcc {PHINERY}"))?;
        make.env("DISTCC_HOSTS", format!("{host}:{port}")).env("DISTCC_FALLBACK", "0");
        make.env("DISTCC_DIR", self.directory.path()).arg("-j2").run()
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Asked politely, it takes its workers with it.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = Command::new("sh").args(["-c", "kill \"$0\"", &self.0.id().to_string()]).run();
            let _ = self.0.wait();
        }
    }
}

pub fn check() -> Result<()> {
    tools::install(tools::FOR_BUILDS)?;
    // With the features of the whole workspace, this is the program that the tests have built.
    cargo().args(["build", "--workspace", "--locked", "--bins"]).run()?;
    for project in projects(&target_directory().join("debug/phinery"))? {
        project.make("clang-22")?.args(["-j2", "CFLAGS=-w"]).run()?;
        let expected = project.output("program")?;
        project.make(PHINERY)?.arg("-j2").run()?;
        project.expect("program", &expected, "with make")?;
        project.build_with_cmake()?;
        project.expect("build/program", &expected, "with CMake")?;
        if project.name == "zlib" {
            project.build_under_ccache()?;
            project.expect("program", &expected, "under ccache")?;
            project.build_under_distcc()?;
            project.expect("program", &expected, "under distcc")?;
        }
    }
    Ok(())
}
