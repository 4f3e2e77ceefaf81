//! Compares each `stages/STAGE-*.ll`, printed after that stage, with the `.out` beside it. `UPDATE_EXPECT=1` rewrites those.

use std::fs;
use std::path::Path;

use crate::shell::Project;

#[test]
fn printed_forms() {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/llc/stages")).unwrap();
    let paths: Vec<_> = folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "ll"))
        .collect();
    assert!(!paths.is_empty());
    for path in paths {
        let (stage, _) = path.file_name().unwrap().to_str().unwrap().split_once('-').unwrap();
        let line = match stage {
            "object" => "phinery llc -verify-each in.ll -o -".into(),
            _ => format!("phinery llc -verify-each -filetype=null -print-after={stage} in.ll 2>&1"),
        };
        let printed = Project::new().add("in.ll", &fs::read_to_string(&path).unwrap()).quietly(&line);
        if std::env::var_os("UPDATE_EXPECT").is_some() {
            fs::write(path.with_extension("out"), &printed).unwrap();
        }
        assert_eq!(printed, fs::read_to_string(path.with_extension("out")).unwrap(), "{}", path.display());
    }
}
