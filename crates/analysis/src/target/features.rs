//! The instruction-set extensions that one function may use.

use std::collections::BTreeSet;

use super::Architecture;

/// Each of these x86 extensions needs all that come before it.
const X86_VECTOR_LEVELS: [&str; 9] = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f"];

#[derive(Debug)]
pub struct Features {
    architecture: Architecture,
    processor: Box<[u8]>,
    list: Box<[u8]>,
    enabled: BTreeSet<String>,
    disabled: BTreeSet<String>,
}

impl Features {
    /// Reads `"target-features"`, in which a later entry overrules an earlier one.
    pub(super) fn parse(architecture: Architecture, processor: &[u8], list: &[u8]) -> Self {
        let mut features = Self {
            architecture,
            processor: processor.into(),
            list: list.into(),
            enabled: BTreeSet::new(),
            disabled: BTreeSet::new(),
        };
        // The code generator assumes these whatever the processor, so a function need not list them.
        let basic: &[&str] = match architecture {
            Architecture::X86_64 => &["sse2"],
            Architecture::AArch64 => &["fp-armv8", "neon"],
            _ => &[],
        };
        basic.iter().for_each(|name| features.enable(name));
        for entry in String::from_utf8_lossy(list).split(',') {
            match entry.split_at_checked(1) {
                Some(("+", name)) => features.enable(name),
                Some(("-", name)) => features.disable(name),
                _ => {}
            }
        }
        features
    }

    fn enable(&mut self, name: &str) {
        let level = X86_VECTOR_LEVELS.iter().position(|&level| level == name);
        for &name in X86_VECTOR_LEVELS[..level.unwrap_or(0)].iter().chain([&name]) {
            self.disabled.remove(name);
            self.enabled.insert(name.to_owned());
        }
    }

    fn disable(&mut self, name: &str) {
        let dependants = X86_VECTOR_LEVELS.iter().skip_while(|&&level| level != name);
        for &name in dependants.chain([&name]) {
            self.enabled.remove(name);
            self.disabled.insert(name.to_owned());
        }
    }

    pub(super) fn is_spelled(&self, processor: &[u8], list: &[u8]) -> bool {
        *self.processor == *processor && *self.list == *list
    }

    /// Is the extension, named as in `"avx2"`, sure to be there? What only the processor's name implies is not.
    pub fn has(&self, name: &str) -> bool {
        self.enabled.contains(name)
    }

    /// Can code that was written for `other` run wherever code with these features can?
    pub fn include(&self, other: &Self) -> bool {
        // The processor's own extensions are not listed, so one that is off here must be off there too.
        self.processor == other.processor
            && self.enabled.is_superset(&other.enabled)
            && self.disabled.is_subset(&other.disabled)
    }

    /// Is every extension on that `other` lists, whatever the processors?
    pub fn enable_all_of(&self, other: &Self) -> bool {
        self.enabled.is_superset(&other.enabled)
    }

    /// The bits in the widest vector register that is sure to be there.
    pub fn vector_width(&self) -> Option<u32> {
        let widths: &[(&str, u32)] = match self.architecture {
            Architecture::X86_32 | Architecture::X86_64 => &[("avx512f", 512), ("avx", 256), ("sse", 128)],
            Architecture::Arm | Architecture::AArch64 => &[("neon", 128)],
            Architecture::Device | Architecture::Other => &[],
        };
        widths.iter().find(|(name, _)| self.has(name)).map(|&(_, width)| width)
    }
}
