//! What one call of rustc asks for.

use std::ffi::OsString;
use std::path::PathBuf;

use phinery_codegen::{Options, RelocationModel};
use phinery_opt::Level;

use crate::assembler;
use crate::backend::Lack;

/// The options of rustc that take a value, in the next word or after `=`.
#[rustfmt::skip]
const WITH_VALUES: [&str; 12] = [
    "--crate-name", "--crate-type", "--out-dir", "--emit", "--target", "--print", "-o", "-C", "--codegen", "-Z", "--cfg",
    "--check-cfg",
];

/// The `-C` options that reach LLVM by themselves and not by way of the IR, each with the values that ask for nothing new.
const UNIMPLEMENTED: [(&str, &[&str]); 11] = [
    ("code-model", &["small"]),
    ("instrument-coverage", &NO),
    ("llvm-args", &[]),
    ("no-prepopulate-passes", &[]),
    ("passes", &[]),
    ("profile-generate", &[]),
    ("profile-use", &[]),
    ("relocation-model", &["pic", "pie", "static"]),
    ("remark", &[]),
    ("soft-float", &NO),
    ("split-debuginfo", &["off"]),
];

const NO: [&str; 4] = ["n", "no", "off", "false"];

/// The `-Z` options that cargo adds for its own ends, or that do not reach past the front end.
#[rustfmt::skip]
const HARMLESS_UNSTABLE: [&str; 8] = [
    "unstable-options", "threads", "share-generics", "macro-backtrace", "crate-attr", "allow-features",
    "force-unstable-if-unmarked", "checksum-hash-algorithm",
];

struct Setting {
    option: &'static str,
    value: String,
    words: std::ops::Range<usize>,
}

pub struct Invocation {
    /// Rustc, perhaps after a wrapper of the workspace's, and its arguments.
    pub words: Vec<OsString>,
    settings: Vec<Setting>,
}

impl Invocation {
    pub fn parse(words: &[OsString]) -> Self {
        // Rustc's response files have a word on each line.
        let expand = |word: &OsString| {
            let file = word.to_str().and_then(|word| word.strip_prefix('@'));
            match file.map(std::fs::read_to_string) {
                Some(Ok(text)) => text.lines().map(OsString::from).collect(),
                _ => vec![word.clone()],
            }
        };
        let words: Vec<OsString> = words.iter().flat_map(expand).collect();
        let mut settings = Vec::new();
        let mut index = 0;
        while index < words.len() {
            let setting = setting_at(&words, index);
            index = setting.as_ref().map_or(index + 1, |setting| setting.words.end);
            settings.extend(setting);
        }
        Self { words, settings }
    }

    fn values(&self, option: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.settings.iter().filter(move |setting| setting.option == option).map(|setting| &*setting.value)
    }

    /// The last value of a `-C` option, which is empty if it has only a name.
    pub fn codegen(&self, name: &str) -> Option<&str> {
        self.values("-C").rev().map(name_and_value).find(|(found, _)| found == name).map(|(_, value)| value)
    }

    fn is_on(&self, name: &str) -> bool {
        self.codegen(name).is_some_and(|value| !NO.contains(&value))
    }

    /// The words without the `-C` options of these names.
    pub fn words_without(&self, names: &[&str]) -> Vec<OsString> {
        let is_named =
            |setting: &&Setting| setting.option == "-C" && names.contains(&&*name_and_value(&setting.value).0);
        let mut words = self.words.clone();
        self.settings.iter().rev().filter(is_named).for_each(|setting| _ = words.drain(setting.words.clone()));
        words
    }

    pub fn name(&self) -> &str {
        self.values("--crate-name").next_back().unwrap_or_default()
    }

    pub fn directory(&self) -> Option<PathBuf> {
        self.values("--out-dir").next_back().map(PathBuf::from)
    }

    /// The path of one of the files that rustc writes.
    pub fn file(&self, prefix: &str, extension: &str) -> PathBuf {
        let suffix = self.codegen("extra-filename").unwrap_or_default();
        self.directory().unwrap_or_default().join(format!("{prefix}{}{suffix}.{extension}", self.name()))
    }

    fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.values("--crate-type").flat_map(|list| list.split(','))
    }

    /// The archives that rustc writes and that are to hold objects.
    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        self.crate_types().filter(|_| !self.is_test()).filter_map(|kind| match kind {
            "lib" | "rlib" if !self.is_on("linker-plugin-lto") => Some(self.file("lib", "rlib")),
            "staticlib" => Some(self.file("lib", "a")),
            _ => None,
        })
    }

    fn is_test(&self) -> bool {
        self.words.iter().any(|word| word == "--test")
    }

    pub fn links(&self) -> bool {
        let is_archive = |kind| matches!(kind, "lib" | "rlib" | "staticlib");
        self.is_test() || self.crate_types().next().is_none() || !self.crate_types().all(is_archive)
    }

    /// Is all the bitcode that reaches the link to be optimized as one module?
    pub fn merges(&self) -> bool {
        self.is_on("lto") || self.is_on("linker-plugin-lto")
    }

    /// Must its objects hold their bitcode too, for a later link that rustc optimizes itself?
    pub fn embeds_bitcode(&self) -> bool {
        !self.codegen("embed-bitcode").is_some_and(|value| NO.contains(&value)) && !self.merges()
    }

    pub fn level(&self) -> Level {
        let is_shorthand = self.words.iter().any(|word| word == "-O");
        let level = self.codegen("opt-level").and_then(Level::from_name);
        level.unwrap_or(if is_shorthand { Level::O3 } else { Level::O0 })
    }

    pub fn options(&self) -> Options<'static> {
        let is_static = self.codegen("relocation-model") == Some("static");
        Options {
            relocation_model: if is_static { RelocationModel::Static } else { RelocationModel::Pic },
            function_sections: true,
            data_sections: true,
            assembler: Some(&assembler::assemble),
            ..Options::default()
        }
    }

    /// Does it generate code that is to be optimized?
    pub fn is_optimizing(&self) -> bool {
        let emits_code = self.emitted().any(|kind| kind == "link")
            && self.values("--print").all(|what| what.contains("link") || what.contains("libs"));
        emits_code && self.values("-o").next().is_none() && (self.level() != Level::O0 || self.is_on("lto"))
    }

    fn emitted(&self) -> impl Iterator<Item = &str> {
        self.values("--emit").flat_map(|list| list.split(','))
    }

    /// What it asks for that only LLVM can do.
    pub fn lack(&self) -> Option<Lack> {
        let other_target =
            self.values("--target").find(|target| !phinery_codegen::is_for(target) || target.ends_with("-none"));
        let other_output = self.emitted().find(|kind| !["link", "metadata", "dep-info"].contains(kind));
        let is_lacking =
            |(name, idle): &&(&str, &[&str])| self.codegen(name).is_some_and(|value| !idle.contains(&value));
        let unstable = self.values("-Z").map(name_and_value).find(|(name, _)| !HARMLESS_UNSTABLE.contains(&&**name));
        let option = other_output
            .map(|kind| format!("--emit={kind}"))
            .or_else(|| UNIMPLEMENTED.iter().find(is_lacking).map(|(name, _)| format!("-C{name}")))
            .or_else(|| unstable.map(|(name, _)| format!("-Z{name}")));
        let of_target = other_target.map(|target| format!("phinery generates no code for `{target}`"));
        of_target.or(option.map(|option| format!("phinery lacks `{option}`")))
    }
}

fn setting_at(words: &[OsString], index: usize) -> Option<Setting> {
    let word = words[index].to_string_lossy();
    WITH_VALUES.iter().find_map(|&option| {
        let (value, len) = match word.strip_prefix(option)? {
            "" => (words.get(index + 1)?.to_string_lossy().into_owned(), 2),
            joined if option.len() == 2 => (joined.to_owned(), 1),
            joined => (joined.strip_prefix('=')?.to_owned(), 1),
        };
        Some(Setting { option: if option == "--codegen" { "-C" } else { option }, value, words: index..index + len })
    })
}

/// Rustc takes an underscore in a name for a dash.
fn name_and_value(setting: &str) -> (String, &str) {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    (name.replace('_', "-"), value)
}
