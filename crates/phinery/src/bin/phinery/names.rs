//! The name `phinery-c++`, which is a link to this program.

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use crate::failure::{Failure, Outcome};
use crate::process;

const NAME: &str = "phinery-c++";

pub fn is_for_c_plus_plus(program: &OsStr) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == NAME)
}

pub fn install() -> Outcome {
    let own = process::own_path()?;
    let name = own.with_file_name(format!("{NAME}{}", std::env::consts::EXE_SUFFIX));
    if !same_file::is_same_file(&own, &name).unwrap_or(false) {
        process::link_to(&own, &name)
            .map_err(|error| Failure::new(format!("cannot make {}: {error}", name.display())))?;
    }
    Ok(ExitCode::SUCCESS)
}
