//! The instruction-set extensions that one function may use.

use std::collections::BTreeSet;

use super::Architecture;
use super::vectors::{Level, VectorUnit};

/// Each of these x86 extensions needs all that come before it.
const X86_VECTOR_LEVELS: [&str; 9] = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f"];

/// A level of x86 vectors.
struct Generation {
    level: Level,
    extension: &'static str,
    /// The processors that stop at this level. Rust names only the processor.
    processors: &'static str,
}

/// From the highest down.
const X86_GENERATIONS: [Generation; 6] = [
    Generation {
        level: Level::Avx2,
        extension: "avx2",
        processors: "x86-64-v3 x86-64-v4 haswell core-avx2 broadwell skylake skylake-avx512 cascadelake cooperlake \
            cannonlake icelake-client icelake-server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids \
            alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s lunarlake pantherlake sierraforest \
            znver1 znver2 znver3 znver4 znver5",
    },
    Generation { level: Level::Avx, extension: "avx", processors: "sandybridge corei7-avx ivybridge core-avx-i" },
    Generation {
        level: Level::Sse42,
        extension: "sse4.2",
        processors: "x86-64-v2 nehalem corei7 westmere silvermont goldmont tremont",
    },
    Generation { level: Level::Sse41, extension: "sse4.1", processors: "penryn" },
    Generation { level: Level::Ssse3, extension: "ssse3", processors: "core2" },
    Generation { level: Level::Sse2, extension: "sse2", processors: "" },
];

#[derive(Debug)]
pub struct Features {
    architecture: Architecture,
    processor: Box<[u8]>,
    list: Box<[u8]>,
    enabled: BTreeSet<String>,
    disabled: BTreeSet<String>,
    pub(super) vector_unit: Option<VectorUnit>,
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
            vector_unit: None,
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
        features.vector_unit = features.find_vector_unit();
        features
    }

    /// Only costs follow from this, so it may go by what the processor's name implies.
    fn find_vector_unit(&self) -> Option<VectorUnit> {
        match self.architecture {
            _ if self.has("soft-float") => None,
            Architecture::AArch64 => {
                let has_neon = self.has("neon") && self.has("fp-armv8");
                has_neon.then_some(VectorUnit { bits: 128, has_fma: true, level: Level::Neon })
            }
            Architecture::X86_64 => {
                let is_named = |names: &str| names.split_whitespace().any(|name| *name.as_bytes() == *self.processor);
                let named = X86_GENERATIONS.iter().find(|generation| is_named(generation.processors));
                let implied = named.map_or(Level::Sse2, |generation| generation.level);
                let is_there = |&&Generation { level, extension, .. }: &&Generation| {
                    self.has(extension) || level <= implied && !self.disabled.contains(extension)
                };
                let level = X86_GENERATIONS.iter().find(is_there)?.level;
                let has_fma = self.has("fma") || level == Level::Avx2 && !self.disabled.contains("fma");
                // AVX alone has no wide integers.
                Some(VectorUnit { bits: if level == Level::Avx2 { 256 } else { 128 }, has_fma, level })
            }
            _ => None,
        }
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
