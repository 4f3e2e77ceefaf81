//! Compiles `rules/*.rules` into the matcher that `simplify` includes.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut files = fs::read_dir("rules")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rules"));
    files.sort();
    let mut rules = Vec::new();
    for file in files {
        let parsed = phinery_rules::parse(&fs::read_to_string(&file)?);
        rules.extend(parsed.map_err(|error| format!("{}, {error}", file.display()))?);
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.rs"), phinery_rules::generate(&rules))?;
    Ok(())
}
