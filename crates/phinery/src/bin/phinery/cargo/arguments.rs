//! The little that phinery must know of cargo's command line.

use std::ffi::{OsStr, OsString};

use bstr::ByteSlice;

/// The options that may come before the subcommand, and take the next word.
const GLOBAL_WITH_VALUES: [&str; 4] = ["--config", "--color", "-Z", "-C"];

pub struct Arguments<'a> {
    /// Cargo's own words, and those from `--` on, which are the program's.
    own: &'a [OsString],
    passed_on: &'a [OsString],
    subcommand: usize,
}

impl<'a> Arguments<'a> {
    /// There are none without a subcommand.
    pub fn parse(words: &'a [OsString]) -> Option<Self> {
        let (own, passed_on) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
        let is_value = |index: usize| index > 0 && GLOBAL_WITH_VALUES.iter().any(|option| own[index - 1] == *option);
        let is_subcommand = |&index: &usize| !own[index].as_encoded_bytes().starts_with(b"-") && !is_value(index);
        let subcommand = (0..own.len()).find(is_subcommand).filter(|&index| own[index] != "help")?;
        Some(Self { own, passed_on, subcommand })
    }

    pub fn installs(&self) -> bool {
        self.own[self.subcommand] == "install"
    }

    /// Other subcommands, such as `tree` and those of other tools, may not know `--target-dir`.
    pub fn builds(&self) -> bool {
        const BUILDING: [&str; 17] = [
            "b", "bench", "build", "c", "check", "clean", "clippy", "d", "doc", "fix", "install", "r", "run", "rustc",
            "rustdoc", "t", "test",
        ];
        BUILDING.iter().any(|name| self.own[self.subcommand] == *name)
    }

    /// The value of a long option at `index`, and how many words the two take.
    fn value_at(&self, index: usize, option: &str) -> Option<(&'a OsStr, usize)> {
        match self.own[index].as_encoded_bytes().strip_prefix(option.as_bytes())? {
            [] => Some((self.own.get(index + 1)?, 2)),
            [b'=', value @ ..] => Some((value.to_os_str().ok()?, 1)),
            _ => None,
        }
    }

    pub fn values(&self, option: &str) -> impl DoubleEndedIterator<Item = &'a OsStr> {
        (0..self.own.len()).filter_map(move |index| Some(self.value_at(index, option)?.0))
    }

    pub fn value(&self, option: &str) -> Option<&'a OsStr> {
        self.values(option).next_back()
    }

    /// All the words but `--target-dir`, with `added` after the subcommand.
    pub fn with(&self, mut added: Vec<OsString>) -> Vec<OsString> {
        let mut words = Vec::new();
        let mut index = 0;
        while index < self.own.len() {
            if let Some((_, len)) = self.value_at(index, "--target-dir") {
                index += len;
                continue;
            }
            words.push(self.own[index].clone());
            if index == self.subcommand {
                words.append(&mut added);
            }
            index += 1;
        }
        words.extend_from_slice(self.passed_on);
        words
    }
}
