//! The crates, and the optimizer's files, import each other in one direction only. Passes leave legality to the owners.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};

/// Each crate may depend on those in the rows before its own. The architecture page lists them from the other end.
const CRATES: &[&[&str]] = &[
    &["ir", "x86"],
    &["semantics", "analysis"],
    &["reader"],
    &["text", "bitcode"],
    &["forms", "scev", "rules"],
    &["check", "link"],
    &["opt", "regalloc"],
    &["codegen"],
    &["jit"],
    &["phinery"],
    &["audit"],
];

/// Each folder may import from those before it.
const LAYERS: [&str; 5] = ["owners", "tools", "unit", "passes", "driver"];

/// What only an owner may name, with the owner.
const OWNED_WORDS: [(&str, &str); 9] = [
    ("tbaa", "Memory"),
    ("TBAA", "Memory"),
    ("Attr::Sanitize", "Memory"),
    ("llvm.loop.", "Loop shape"),
    ("MdKind::LOOP", "Loop shape"),
    (".triple", "Target"),
    ("target-features", "Target"),
    ("Attr::ReturnsTwice", "Control"),
    (".remove_block(", "Debug records"),
];

/// A module's path from the crate's root.
type Name = Vec<String>;

/// The text of each file, by the module that it is.
fn read_modules(folder: &Path, name: &Name, modules: &mut BTreeMap<Name, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut inner = name.clone();
        if !matches!(stem, "mod" | "lib") {
            inner.push(stem.to_owned());
        }
        if path.is_dir() {
            read_modules(&path, &inner, modules);
        } else {
            modules.insert(inner, fs::read_to_string(&path).unwrap());
        }
    }
}

fn modules() -> BTreeMap<Name, String> {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Name::new(), &mut modules);
    modules
}

/// Collects every path in a file, from the crate's root.
struct Paths {
    module: Name,
    found: Vec<Name>,
}

impl Paths {
    fn add(&mut self, segments: &[String]) {
        let mut name = self.module.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => name.clear(),
                "super" => drop(name.pop()),
                "self" => {}
                _ => name.push(segment.clone()),
            }
        }
        self.found.push(name);
    }

    fn add_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |last: &syn::Ident| [prefix, &[last.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add(&with(&name.ident)),
            syn::UseTree::Rename(name) => self.add(&with(&name.ident)),
            syn::UseTree::Glob(_) => self.add(prefix),
            syn::UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix, item)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        }
        visit::visit_path(self, path);
    }

    /// `pub(in crate::…)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// For each file, the others that it names.
fn imports() -> BTreeMap<Name, BTreeSet<Name>> {
    let modules = modules();
    let file_of =
        |path: Name| (0..=path.len()).rev().map(|len| path[..len].to_vec()).find(|name| modules.contains_key(name));
    let imports_of = |(module, text): (&Name, &String)| {
        let mut paths = Paths { module: module.clone(), found: Vec::new() };
        paths.visit_file(&syn::parse_file(text).unwrap());
        (module.clone(), paths.found.into_iter().filter_map(file_of).filter(|file| file != module).collect())
    };
    modules.iter().map(imports_of).collect()
}

#[test]
fn crates_depend_only_on_earlier_ones() {
    let layer = |name: &str| CRATES.iter().position(|row| row.contains(&name)).expect("a row for each crate");
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap() {
        let folder = entry.unwrap().path();
        let name = folder.file_name().unwrap().to_str().unwrap();
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let tables = manifest.split("\n[").filter(|table| !table.starts_with("dev-dependencies"));
        for dependency in tables.flat_map(str::lines).filter_map(|line| line.strip_prefix("phinery-")) {
            let other = dependency.split(['.', ' ']).next().unwrap();
            assert!(layer(other) < layer(name), "{name} depends on {other}");
        }
    }
}

#[test]
fn no_folder_imports_from_a_later_one() {
    let layer =
        |name: &Name| name.first().map(|folder| LAYERS.iter().position(|layer| layer == folder).expect("a layer"));
    for (module, imported) in imports().iter().filter(|(module, _)| !module.is_empty()) {
        for other in imported {
            assert!(layer(other) <= layer(module), "{} imports {}", module.join("::"), other.join("::"));
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    // A file that imports none that is left, or that none imports, is on no circle.
    loop {
        let is_imported = |name: &Name| left.values().any(|imported| imported.contains(name));
        let is_free = |(name, imported): &(&Name, &BTreeSet<Name>)| {
            !is_imported(name) || imported.iter().all(|other| !left.contains_key(other))
        };
        let Some(free) = left.iter().find(is_free).map(|(name, _)| name.clone()) else { break };
        left.remove(&free);
    }
    let names: Vec<String> = left.keys().map(|name| name.join("::")).collect();
    assert!(names.is_empty(), "these files import each other: {}", names.join(", "));
}

#[test]
fn no_pass_names_what_an_owner_knows() {
    for (module, text) in modules().iter().filter(|(module, _)| module.first().is_some_and(|folder| folder == "passes"))
    {
        for (word, owner) in OWNED_WORDS {
            assert!(!text.contains(word), "{} names `{word}`, which is for the {owner} owner", module.join("::"));
        }
    }
}
